"""The network that comes with the package, on which the default methods build."""

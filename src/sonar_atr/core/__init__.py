"""Data types, geometry, errors and the model file: what every other folder shares."""

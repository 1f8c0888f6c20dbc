"""Image steps that prepare a sonar picture, each a plain function."""

"""Population representations: DEAP's lists of individuals, or one NumPy array."""

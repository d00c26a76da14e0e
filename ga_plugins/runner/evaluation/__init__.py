"""Calling the fitness, in this process or on workers, and validating its return values."""

"""Searching for the best settings of a problem."""

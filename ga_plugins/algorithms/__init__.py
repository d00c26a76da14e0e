"""Algorithms, each written once over an engine's population operations."""

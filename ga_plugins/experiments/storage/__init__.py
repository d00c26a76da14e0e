"""Saved comparisons and tunings."""

"""Utilities that are independent of optimization: files, values, options, RNGs and imports."""

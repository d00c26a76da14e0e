"""The built-in mutations, in one module for each kind of genome.

An array form is `f(genes, rows, rng, **parameters)`. It mutates the rows of `genes` at the distinct
indices `rows` in place, and draws from the NumPy generator `rng`.
"""

"""The built-in crossovers, in one module for each kind of genome.

An array form is `f(first, second, rng, **parameters)`. It crosses row i of `first` with row i of
`second` in place, and draws from the NumPy generator `rng`.
"""

"""The built-in operators, the operator registry, and the guards that validate operator output.

A built-in operator has a DEAP-style function and usually an array form, which produces the same
distribution of results for a whole population in one call. Gene arrays are C-contiguous, so
`ravel()` returns a writable view.
"""

"""The built-in selections, in one module for each family.

An array form is `f(costs, k, rng, **parameters)` and returns `k` row indices. `costs` has a column
for each objective, and lower is better. A proportional selection receives one weight per row.
"""

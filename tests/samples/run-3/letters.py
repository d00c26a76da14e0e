"""The problem of the saved samples beside this file. Changing it would stop them from resuming."""

from ga_plugins import Minimize, Permutation, hookimpl


@hookimpl
def ga_individual():
    return Permutation("abcde")


@hookimpl
def ga_fitness():
    return Minimize(lambda order: sum(abs(i - "abcde".index(x)) for i, x in enumerate(order)))

"""The built-in operators and algorithms, as an extension that every run has."""

from collections.abc import Sequence

from ga_plugins.plugins.hooks import hookimpl
lazy from ga_plugins.algorithms.builtin import BUILTIN_METHODS
lazy from ga_plugins.algorithms.method import SearchMethod
lazy from ga_plugins.operators.builtin import BUILTIN_OPERATORS
lazy from ga_plugins.operators.specs import OperatorSpec


@hookimpl
def ga_operators() -> Sequence[OperatorSpec]:
    return BUILTIN_OPERATORS


@hookimpl
def ga_algorithms() -> Sequence[type[SearchMethod]]:
    return BUILTIN_METHODS

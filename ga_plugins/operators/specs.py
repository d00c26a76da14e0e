"""`Operator`, which requests an operator, and the specs that describe one to the registry."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

from ga_plugins.exceptions import InputError, PluginError, truncate_repr
from ga_plugins.genomes.base import Genome
from ga_plugins.utils.values import convert_to_json, parse_number

PARAMETER_SEPARATOR = re.compile(r",(?![^\[]*\])")  # a comma outside square brackets


class Operator:
    """An operator with its `parameters`. `what` is a registered name or a function.

    A function is DEAP-style. With `vectorized=True` it is a mutation `f(genes, rng)` that changes
    a 2-D array with one individual per row, in place or by returning a new one.
    """

    def __init__(
        self, what: str | Callable[..., object], /, *, vectorized: bool = False, **parameters: Any
    ) -> None:
        if isinstance(what, str):
            what, label_parameters = parse_label(what)
            parameters = label_parameters | parameters
        elif isinstance(what, partial) and not what.args:
            parameters = what.keywords | parameters
            what = what.func
        elif not callable(what):
            raise PluginError(f"An operator is a name or a function, got {truncate_repr(what)}.")
        self.what = what
        self.vectorized = vectorized
        self.parameters = parameters

    @property
    def name(self) -> str:
        if isinstance(self.what, str):
            return self.what
        return getattr(self.what, "__name__", type(self.what).__name__).strip("<>")

    def __repr__(self) -> str:
        return format_label(self.name, self.parameters)


def parse_label(label: str) -> tuple[str, dict[str, Any]]:
    """Split `label`, of the form `name:key=value,key=value`, into its name and its parameters."""
    name, _, parameter_text = label.partition(":")
    assignments = PARAMETER_SEPARATOR.split(parameter_text) if parameter_text.strip() else []
    parameters = {}
    for assignment in assignments:
        key, equals_sign, value = (token.strip() for token in assignment.partition("="))
        if not equals_sign or key in parameters:
            raise InputError(
                f"Cannot read {assignment!r} in {label!r}. Write each parameter once, as in "
                "name:key=0.5,other=2, with a decimal point."
            )
        try:
            parameters[key] = json.loads(value.lower())
        except ValueError:
            parameters[key] = parse_number(value)
    return name.strip(), parameters


def format_label(name: str, parameters: Mapping[str, object]) -> str:
    """Join `name` and `parameters` into a label. This is the inverse of `parse_label`."""
    assignments = [
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in convert_to_json(parameters).items()
    ]
    return f"{name}:{','.join(assignments)}" if assignments else name


@dataclass(frozen=True, eq=False)
class OperatorSpec:
    """A named operator, as `ga_operators` returns it.

    The function's arguments `genome`, `low`, `up` and `pset` are supplied from the genome. Its
    other keyword arguments are the parameters that users may set.
    """

    role: ClassVar[str]
    name: str
    function: Callable[..., Any]
    _: KW_ONLY
    fits: Sequence[str | type[Genome]] = ()
    """The compatible genomes, as classes or by `kind`. Empty means all."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    """The default of each parameter: a value, or a function of the genome."""
    array: Callable[..., Any] | None = None
    """The implementation for the array engine."""
    min_size: int = 1
    """The minimum gene count on which the operator has an effect."""
    is_builtin: bool = False
    """Whether it is part of the framework, so that its results are not validated."""
    is_added_after_format_1: bool = False
    """If so, a saved label of this name means a user's function, and a saved `all` omits it."""

    @property
    def kinds(self) -> list[str]:
        return [genome if isinstance(genome, str) else genome.kind for genome in self.fits]


@dataclass(frozen=True, eq=False, kw_only=True)
class Variation(OperatorSpec):
    """The base class of `Crossover` and `Mutation`."""

    escapes: bool = False
    """Whether its children can exceed the bounds, and must be clipped."""
    adaptive: bool = False
    """Whether it uses the step sizes in `individual.strategy`."""
    vectorized: bool = False
    """Whether `function` itself is `f(genes, rng)` on an array."""
    is_guarded: bool = False
    """Whether `function` only calls guarded operators, and so needs no guard of its own."""


class Crossover(Variation):
    """`f(a, b)` recombines two individuals in place and returns them."""

    role = "crossover"


class Mutation(Variation):
    """`f(individual)` changes it in place and returns it, alone or in a tuple."""

    role = "mutation"


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection(OperatorSpec):
    """`f(individuals, k)` returns `k` of them."""

    role = "selection"
    objectives: Literal["one", "several", "any"] = "one"
    """The objective counts that it supports."""
    culls: bool = False
    """Whether it selects without replacement, and so has no effect if `k` is the population."""
    proportional: bool = False
    """Whether the selection probability is proportional to `fitness.values[0]`."""

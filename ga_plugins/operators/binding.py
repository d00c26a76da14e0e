"""Resolve and validate the parameters of an operator for a genome."""

import inspect
import math
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ga_plugins.exceptions import InputError, format_unknown_name, truncate_repr
from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.specs import OperatorSpec, Selection, Variation, format_label
from ga_plugins.utils.rng import bind_random
from ga_plugins.utils.values import convert_value

REQUIRED = inspect.Parameter.empty
INJECTED_ARGUMENTS = {"genome", "low", "up", "pset", "fit_attr"}
GENOME_ATTRIBUTES = {"low": "low", "up": "high", "pset": "pset"}  # by argument name
STEP_SIZE_PARAMETERS = ("first", "least")  # applied by the guard of a self-adaptive operator
MIN_BOUND_WIDTH = 1e-300  # DEAP divides by up - low
POSITIONAL_ARGUMENTS = {
    "crossover": ("a", "b"),
    "mutation": ("individual",),
    "selection": ("individuals", "k"),
}
VECTORIZED_ARGUMENTS = ("genes", "rng")
# The valid values of the built-in operators' parameters.
PARAMETER_RANGES: dict[str, tuple[float, float]] = {
    **dict.fromkeys(["indpb", "termpb"], (0, 1)),
    **dict.fromkeys(["sigma", "eta", "alpha", "epsilon", "p", "b", "beta"], (0, math.inf)),
    **dict.fromkeys(STEP_SIZE_PARAMETERS, (0, math.inf)),
    **dict.fromkeys(["tournsize", "fitness_size"], (1, 10_000)),
    **dict.fromkeys(["parsimony_size", "pressure"], (1, 2)),
    **dict.fromkeys(["c", "min_depth", "max_depth"], (0, 12)),
}
PARAMETER_CHOICES = {"mode": ["one", "all"], "nd": ["standard", "log"]}


@dataclass(frozen=True)
class FixedDefault:
    """A default that is used as it is, even if it is callable."""

    value: object


@dataclass
class MutationRecord:
    """The observed effect of a mutation. It is updated only until the first change."""

    unchanged_count: int = 0
    has_changed_genes: bool = False

    def add_observation(self, individual_count: int, has_changed_genes: bool) -> None:
        """Record whether a call on `individual_count` individuals `has_changed_genes`."""
        if has_changed_genes:
            self.has_changed_genes = True
        else:
            self.unchanged_count += individual_count


class MutationStep(NamedTuple):
    """One of the alternatives within a composite mutation, whose success a search can learn."""

    mutate: Callable[[Genes], object]
    weight: float
    """Its probability before any learning."""
    block: int | None = None
    """For a `Mixed` genome, the index of the block that it takes. None means all the genes."""


@dataclass(frozen=True)
class BoundOperator[Spec: OperatorSpec = Any]:
    """An operator spec with a value for each of its parameters."""

    spec: Spec
    parameters: dict[str, Any]
    """The settable parameters, and the arguments that are injected from the genome."""
    label: str
    """The text from which the registry binds the same operator again."""
    record: MutationRecord = field(default_factory=MutationRecord, compare=False, repr=False)
    steps: Sequence[MutationStep] = field(default=(), compare=False, repr=False)
    """The alternatives, if it is a list of mutations or has mutations for parts."""

    @property
    def function(self) -> Callable[..., Any]:
        """The function with `parameters` applied. A built-in one uses the active generator."""
        if not self.spec.is_builtin:
            return partial(self.spec.function, **self.parameters)
        arguments = {
            name: value
            for name, value in self.parameters.items()
            if name not in STEP_SIZE_PARAMETERS
        }
        return partial(bind_random(self.spec.function), **arguments)

    @property
    def is_no_op(self) -> bool:
        """Whether `parameters` prevent a built-in operator from changing any gene."""
        if not self.spec.is_builtin:
            return False
        has_step = np.any(self.parameters.get("sigma", 1)) or np.any(self.parameters.get("mu", 0))
        return bool(self.parameters.get("indpb") == 0 or not has_step)


@lru_cache(maxsize=256)
def get_keyword_arguments(spec: OperatorSpec) -> dict[str, object]:
    """Return the arguments of `spec` that follow the individuals, each with its default."""
    try:
        signature = inspect.signature(spec.function, annotation_format=Format.FORWARDREF)
    except TypeError, ValueError:  # a function written in C
        return dict(spec.defaults)
    arguments = list(signature.parameters.values())
    is_vectorized = isinstance(spec, Variation) and spec.vectorized and spec.role == "mutation"
    expected_names = VECTORIZED_ARGUMENTS if is_vectorized else POSITIONAL_ARGUMENTS[spec.role]
    is_variadic = any(argument.kind is argument.VAR_POSITIONAL for argument in arguments)
    if len(arguments) < len(expected_names) and not is_variadic:
        raise InputError(
            f"The {spec.role} {spec.name} must take ({', '.join(expected_names)}), "
            f"got ({', '.join(signature.parameters)})."
        )
    signature_defaults = {
        argument.name: argument.default
        for argument in arguments[len(expected_names) :]
        if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
    }
    return signature_defaults | dict(spec.defaults)


def get_settable_parameters(spec: OperatorSpec) -> dict[str, Any]:
    """Return the parameters of `spec` that users may set, each with its default."""
    injected_names = _list_injected_arguments(spec)
    return {
        name: default
        for name, default in get_keyword_arguments(spec).items()
        if name not in injected_names
    }


def _list_injected_arguments(spec: OperatorSpec) -> list[str]:
    """Return the names of the arguments of `spec` that the framework supplies."""
    return [
        name
        for name, default in get_keyword_arguments(spec).items()
        if (name in INJECTED_ARGUMENTS and (default is REQUIRED or spec.is_builtin))
        or (name == "spent" and spec.is_builtin)
    ]


def needs_bounds(spec: OperatorSpec) -> bool:
    """Return whether `spec` receives `low` or `up` from the genome."""
    injected_names = _list_injected_arguments(spec)
    return "low" in injected_names or "up" in injected_names


def bind_parameters[Spec: OperatorSpec](
    spec: Spec, user_parameters: Mapping[str, object], genome: Genome
) -> BoundOperator[Spec]:
    """Resolve the parameters of `spec` from `user_parameters`, its defaults and `genome`."""
    parameters = {
        name: _get_injected_value(name, genome) for name in _list_injected_arguments(spec)
    }
    defaults = get_settable_parameters(spec)
    for name, value in user_parameters.items():
        if name in ("low", "up") and name in parameters:
            if np.any(np.asarray(value) != getattr(genome, GENOME_ATTRIBUTES[name])):
                raise InputError(
                    f"{spec.name} takes {name} from the genome, got {name}={truncate_repr(value)}. "
                    "Omit the parameter."
                )
        elif name not in defaults and name not in parameters:
            raise InputError(format_unknown_name(f"parameter of {spec.name}:", name, defaults))
    label_parameters = {}
    for name, default in defaults.items():
        if name in spec.defaults and callable(default):
            default = default(genome)
        if isinstance(default, FixedDefault):
            default = default.value
        if name in user_parameters:
            parameters[name] = _parse_parameter(spec, name, user_parameters[name], default, genome)
            label_parameters[name] = parameters[name]
        elif default is REQUIRED:
            raise InputError(f"{spec.name} needs a value for its parameter {name}.")
        else:
            parameters[name] = default
            if isinstance(default, int | float) or (spec.is_builtin and isinstance(default, str)):
                label_parameters[name] = default
    return BoundOperator(spec, parameters, format_label(spec.name, label_parameters))


def _get_injected_value(name: str, genome: Genome) -> object:
    """Return the value that the framework supplies for the argument `name` on `genome`."""
    if name == "fit_attr":
        return "fitness.wvalues"  # the same order as the fitness itself, but compared in C
    if name == "spent":
        return float  # returns 0.0, until the engine substitutes its budget fraction
    if name == "genome":
        return genome
    if not hasattr(genome, GENOME_ATTRIBUTES[name]):
        raise InputError(
            f"The operator requires the argument {name}, but {genome!r} has no {name}."
        )
    if name == "up" and genome.kind == "reals" and isinstance(genome, Vector):
        # The children are clipped back to the true bound.
        min_upper_bound = np.nextafter(genome.low, np.inf) + MIN_BOUND_WIDTH
        return np.maximum(genome.high, min_upper_bound).tolist()
    return getattr(genome, GENOME_ATTRIBUTES[name])


def _parse_parameter(
    spec: OperatorSpec, name: str, value: Any, default: object, genome: Genome
) -> object:
    """Convert `value` to the type of `default`, and validate it as `name` of `spec` on `genome`."""
    description = f"{name} of {spec.name}"
    if not spec.is_builtin:
        needs_conversion = isinstance(default, int | float) and isinstance(value, str)
        return convert_value(value, type(default), description) if needs_conversion else value
    if name in ("mu", "sigma") and np.ndim(value) == 1:
        if len(value) != genome.size:
            raise InputError(
                f"{description} must be one number, or one for each of {genome.size} genes, "
                f"got {len(value)} numbers."
            )
        return [_parse_parameter(spec, name, item, 0.0, genome) for item in value]
    value_type = float if isinstance(default, list | None) else type(default)
    value = convert_value(value, value_type, description)
    if name in PARAMETER_CHOICES and value not in PARAMETER_CHOICES[name]:
        raise InputError(format_unknown_name(description, value, PARAMETER_CHOICES[name]))
    if name in PARAMETER_RANGES:
        low, high = PARAMETER_RANGES[name]
        if not low <= value <= high:
            constraint = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise InputError(f"{description} must be {constraint}, got {truncate_repr(value)}.")
    return value


def find_incompatibility(spec: OperatorSpec, genome: Genome, objective_count: int) -> str | None:
    """Return why `spec` does not support `genome` and `objective_count`, or None if it does."""
    genome_name = type(genome).__name__
    kinds = {genome.kind, "sequence"} if genome.kind == "list" else {genome.kind}
    if spec.fits and not any(
        supported in kinds if isinstance(supported, str) else isinstance(genome, supported)
        for supported in spec.fits
    ):
        consequence = " and would repeat or lose items" if genome.kind == "permutation" else ""
        return f"it is for {', '.join(spec.kinds)} genomes, not {genome_name}{consequence}"
    if isinstance(genome, Vector) and genome.size < spec.min_size:
        return f"it needs at least {spec.min_size} genes, got {genome.size}"
    if needs_bounds(spec) and not getattr(genome, "bounded", True):
        return "it needs bounds, and this genome is not bounded"
    if isinstance(spec, Variation) and spec.vectorized and not isinstance(genome, Vector):
        return f"it is vectorized, and {genome_name} has no array of genes"
    if isinstance(spec, Selection):
        if spec.objectives == "one" and objective_count > 1:
            return "it would rank on the first objective alone"
        if spec.objectives == "several" and objective_count == 1:
            return "it needs several objectives"
    return None

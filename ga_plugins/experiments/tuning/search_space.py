"""The search space of a tuning, from the user's ranges or from all compatible operators."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ga_plugins.algorithms.plan import Plan
from ga_plugins.exceptions import InputError, truncate_repr
from ga_plugins.experiments.records import Settings
from ga_plugins.experiments.storage.schema import (
    ChoiceSchema,
    IntegerRangeSchema,
    RangeSchema,
    RealRangeSchema,
)
from ga_plugins.genomes.scalars import Choice, Int, Real
from ga_plugins.operators.binding import REQUIRED, get_settable_parameters
from ga_plugins.operators.registry import ROLES
from ga_plugins.operators.specs import Operator, OperatorSpec, format_label, parse_label
from ga_plugins.settings import SEARCH_SETTINGS
from ga_plugins.utils.values import convert_to_json, parse_number

Dimension = Int | Real | Choice
COMPONENT_SETTINGS = (*ROLES, "algorithm")  # those whose value is a name with parameters
RANGE_PATTERN = re.compile(r"([^:]+?)\.\.([^:]+)(:log)?")
SIGNIFICANT_DIGITS = 3  # of a tuned real number
MIN_POPULATION = 4
MAX_POPULATION = 500
MIN_GENERATION_COUNT = 10  # which the largest population must allow
DEFAULT_PARAMETER_RANGES: dict[str, Dimension] = {
    "tournsize": Int(2, 20, log=True),
    "pressure": Real(1, 2),
    "eta": Real(0.5, 200, log=True),
    "alpha": Real(0, 1),
    "beta": Real(1.1, 3),
    "termpb": Real(0, 1),
    "c": Real(0.1, 3, log=True),
    "b": Real(0.5, 10, log=True),
}


class Component(NamedTuple):
    """An operator or an algorithm. Each of its parameters is a value or a `Dimension`."""

    target: str | Callable[..., object]
    parameters: Settings
    is_vectorized: bool = False


def _validate_dimension(dimension: Dimension) -> None:
    """Reject the arguments of `dimension` that a saved tuning cannot represent."""
    if dimension.when is not None:
        raise InputError(f"tune does not support when, got when={truncate_repr(dimension.when)}.")
    if isinstance(dimension, Int) and dimension.step > 1:
        raise InputError(f"tune requires step=1 for an Int, got {dimension!r}. Pass a list.")


def parse_range(value: object, is_integer: bool | None = None) -> object:
    """Convert a `value` such as "0..1" or "10..500:log" to a dimension, and return any other as is.

    If `is_integer` is None, the range is an `Int` if its bounds are integers and exceed 1.
    """
    if isinstance(value, Dimension):
        _validate_dimension(value)
    if not isinstance(value, str) or not (match := RANGE_PATTERN.fullmatch(value.strip())):
        return value
    low = parse_number(match[1])
    high = parse_number(match[2])
    if not isinstance(low, int | float) or not isinstance(high, int | float) or low > high:
        raise InputError(
            f"A range must be two ascending numbers, as in 0..1 or 10..500:log, got {value!r}."
        )
    if is_integer is None:
        is_integer = type(low) is int and type(high) is int and high > 1
    dimension_type: Callable[..., Dimension] = Int if is_integer else Real
    return dimension_type(low, high, log=bool(match[3]))


def format_range(value: object) -> object:
    """Convert the dimensions in `value` to their command-line form, which can be saved.

    That form has no step. `SearchSpace.restore_steps` takes it from the saved schema.
    """
    if isinstance(value, Choice):
        return format_range(list(value.options))
    if isinstance(value, Int | Real):
        return f"{value.low}..{value.high}{':log' if value.log else ''}"
    if isinstance(value, Operator):
        parameters: Settings = {name: format_range(item) for name, item in value.parameters.items()}
        return Operator(value.what, vectorized=value.vectorized, **parameters)
    return list(map(format_range, value)) if isinstance(value, list | tuple | range) else value


def serialize_range(dimension: Dimension) -> RangeSchema:
    """Convert `dimension` to its saved schema."""
    if isinstance(dimension, Choice):
        return ChoiceSchema(options=convert_to_json(dimension.options))
    if isinstance(dimension, Int):
        return IntegerRangeSchema(
            low=int(dimension.low), high=int(dimension.high), is_logarithmic=dimension.log
        )
    return RealRangeSchema(
        low=dimension.low, high=dimension.high, is_logarithmic=dimension.log, step=dimension.step
    )


class SearchSpace:
    """The dimensions to tune, and the settings that are fixed.

    A component's parameter is a conditional dimension, active only if that component is selected.
    """

    def __init__(self, settings: Settings) -> None:
        self.dimensions: dict[str, Dimension] = {}
        self.fixed_settings: Settings = {}
        self._components: dict[str, list[Component]] = {}
        self._wildcard_roles: list[str] = []  # those set to "all"
        for name, value in settings.items():
            self._add_setting(name, value)

    @property
    def is_empty(self) -> bool:
        return not (self.dimensions or self._wildcard_roles)

    def _add_setting(self, name: str, value: object) -> None:
        is_component = name in COMPONENT_SETTINGS
        if not is_component:
            value = parse_range(value, is_integer=name == "population")
        elif isinstance(value, Dimension):
            _validate_dimension(value)
        options = value.options if isinstance(value, Choice) else value
        values: list[Any] = (
            list(options) if isinstance(options, list | tuple | range) else [options]
        )
        if name == "start":
            self.fixed_settings[name] = value
        elif not is_component and len(values) == 1 and not isinstance(value, Dimension):
            self.fixed_settings[name] = values[0]
        elif name not in SEARCH_SETTINGS:
            raise InputError(
                f"{name} cannot be tuned and must be a single value, got {truncate_repr(value)}."
            )
        elif name in ROLES and values == ["all"]:
            self._wildcard_roles.append(name)
        elif is_component:
            self._add_components(name, list(map(_parse_component, values)))
            if len(values) == 1 and not any(key.startswith(name) for key in self.dimensions):
                self.fixed_settings[name] = values[0]
                del self._components[name]
        else:
            self.dimensions[name] = value if isinstance(value, Int | Real) else Choice(values)

    def _add_components(self, role: str, components: list[Component]) -> None:
        self._components[role] = components
        if len(components) > 1:
            self.dimensions[role] = Choice(range(len(components)))
        for index, component in enumerate(components):
            for name, value in component.parameters.items():
                if isinstance(value, Dimension):
                    self.dimensions[_format_dimension_name(role, index, name)] = value

    def add_default_dimensions(self, plan: Plan) -> None:
        """Expand "all" for `plan`. If no range was set, add every setting that `plan` uses."""
        if self.is_empty:
            free_names = plan.algorithm.uses - self.fixed_settings.keys()
            self._wildcard_roles = [role for role in ROLES if role in free_names]
            for name, dimension in _create_setting_ranges(plan).items():
                if name in free_names:
                    self.dimensions[name] = dimension
        registry = plan.operator_registry
        for role in self._wildcard_roles:
            specs = {spec.name: spec for spec in reversed(registry.specs) if spec.role == role}
            components = [
                Component(name, _create_parameter_ranges(name, role, plan))
                for name in registry.list_compatible_names(role)
                if _is_tunable(specs[name], plan)
            ]
            if components:
                self._add_components(role, components)
        if not self.dimensions:
            raise InputError(f"There is nothing to tune in {plan.algorithm.name}. Give a range.")

    def restore_steps(self, saved_ranges: Mapping[str, RangeSchema]) -> None:
        """Give each real dimension that has no step the step that it has in `saved_ranges`."""
        for name, dimension in self.dimensions.items():
            saved = saved_ranges.get(name)
            if not isinstance(saved, RealRangeSchema) or not isinstance(dimension, Real):
                continue
            if saved.step and not dimension.step:
                self.dimensions[name] = replace(dimension, step=saved.step)

    def decode_settings(self, solution: Settings) -> Settings:
        """Convert `solution`, which has a value for each dimension, to the settings of a run."""
        settings = {
            name: _round_value(solution[name])
            for name in self.dimensions
            if name in SEARCH_SETTINGS and name not in COMPONENT_SETTINGS
        }
        for role, components in self._components.items():
            index = solution.get(role, 0)
            target, declared_parameters, is_vectorized = components[index]
            parameters: Settings = {
                name: _round_value(solution.get(_format_dimension_name(role, index, name), value))
                for name, value in declared_parameters.items()
            }
            if isinstance(target, str):
                settings[role] = format_label(target, parameters)
            elif isinstance(target, Mapping):  # an operator for each part
                settings[role] = target
            else:
                settings[role] = Operator(target, vectorized=is_vectorized, **parameters)
        return settings


def _format_dimension_name(role: str, component_index: int, parameter_name: str) -> str:
    return f"{role} {component_index} {parameter_name}"


def _round_value(value: object) -> object:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value


def _parse_component(value: str | Operator | Callable[..., object]) -> Component:
    if isinstance(value, str):
        component = Component(*parse_label(value))
    elif isinstance(value, Operator):
        component = Component(value.what, value.parameters, value.vectorized)
    else:
        return Component(value, {})
    parameters = {name: parse_range(item) for name, item in component.parameters.items()}
    return component._replace(parameters=parameters)


def _is_tunable(spec: OperatorSpec, plan: Plan) -> bool:
    """Return whether "all" includes the operator `spec` under `plan`."""
    if getattr(spec, "culls", False) and not plan.algorithm.culls(plan.size):
        return False
    if getattr(spec, "adaptive", False) and plan.settings.engine == "array":
        return False
    if spec.name in ("selWorst", "selRandom") and plan.fitness.objective_count == 1:
        return False
    return REQUIRED not in get_settable_parameters(spec).values()


def _create_setting_ranges(plan: Plan) -> dict[str, Dimension]:
    """Return the default ranges of the rates and of the population, for the budget of `plan`."""
    max_population = min(MAX_POPULATION, (plan.settings.evaluations or 0) // MIN_GENERATION_COUNT)
    return {
        "cxpb": Real(0, 1),
        "mutpb": Real(0, 1),
        "population": Int(MIN_POPULATION, max(max_population, 2 * MIN_POPULATION), log=True),
    }


def _create_parameter_ranges(name: str, role: str, plan: Plan) -> dict[str, Dimension]:
    """Return the default ranges for the operator `name` in `role` of `plan`, if it is built in."""
    operator = plan.operator_registry.bind_operator(role, name)
    if not operator.spec.is_builtin:
        return {}
    ranges = dict(DEFAULT_PARAMETER_RANGES)
    if role == "crossover":
        ranges["indpb"] = Real(0.05, 0.95)
    else:  # from 0.3 to 10 mutated genes on average
        gene_count = plan.genome.size
        ranges["indpb"] = Real(0.3 / gene_count, min(10 / gene_count, 1), log=True)
    if isinstance(sigma := operator.parameters.get("sigma"), float) and sigma:
        ranges["sigma"] = Real(sigma / 100, sigma * 5, log=True)
    return {key: ranges[key] for key in operator.parameters if key in ranges}

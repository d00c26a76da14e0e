"""Expansion of the user's settings into axes, their levels, and instances."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ga_plugins.exceptions import InputError, format_unknown_name, truncate_repr
from ga_plugins.experiments.records import Settings
from ga_plugins.operators.composite import join_operators
from ga_plugins.operators.registry import MIXED_OPERATORS, ROLES, OperatorRegistry
from ga_plugins.operators.specs import Operator
from ga_plugins.settings import SEARCH_SETTINGS, SETTINGS, parse_settings
from ga_plugins.utils.options import Option
from ga_plugins.utils.values import convert_to_json, format_value

MAX_COMBINATIONS = 500
VARIANTS_AXIS = "variants"  # the named variants are one more axis
INTEGER_RANGE_PATTERN = re.compile(r" *(-?\d{1,18})\.\.(-?\d{1,18}) *")

type ValueLists = dict[str, list[object]]
"""The values of each setting or parameter that varies."""


class Level(NamedTuple):
    """One value of an axis."""

    axis: str
    label: str
    settings: Settings
    is_explicit: bool = True  # False if it comes only from the expansion of `all`


def partition_settings(
    settings: Settings, parameter_options: Mapping[str, Option]
) -> tuple[Settings, ValueLists, ValueLists]:
    """Split `settings` into the shared settings, the axes and the varied problem parameters.

    `parameter_options` describes the parameters of the problem.
    """
    shared_settings: Settings = {}
    axes: ValueLists = {}
    varied_parameters: ValueLists = {}
    options = {**SETTINGS, **parameter_options}
    for name, value in settings.items():
        if name not in options:
            valid_names = [*options, "runs", "race", VARIANTS_AXIS]
            raise InputError(format_unknown_name("setting", name, valid_names))
        is_parameter = name in parameter_options
        option = options[name]
        is_sequence = isinstance(value, list | tuple | range) or (
            name in SETTINGS and getattr(value, "ndim", 0) == 1
        )
        values = list(value) if is_sequence and not option.is_list else [value]
        if option.base_type is int and not option.is_list:
            values = [integer for item in values for integer in _expand_range(name, item)]
        if not values:
            raise InputError(f"{name} must have at least one value, got {truncate_repr(value)}.")
        if is_parameter:
            values = [option.parse_value(item) for item in values]
        elif any(item is None for item in values):
            raise InputError(f"{name} must not contain None, got {truncate_repr(value)}.")
        else:
            values = [_parse_setting(name, item) for item in values]

        if len(values) == 1 and not (name in ROLES and _is_all(values[0])):
            shared_settings[name] = values[0]
        elif is_parameter:
            varied_parameters[name] = values
        elif name in SEARCH_SETTINGS:
            axes[name] = values
        else:
            axis_names = ", ".join(setting for setting in SEARCH_SETTINGS if setting != "start")
            raise InputError(
                f"{name} must be the same for all variants, got {truncate_repr(value)}. "
                f"These settings can vary: {axis_names}."
            )
    return shared_settings, axes, varied_parameters


def _expand_range(name: str, value: object) -> Sequence[object]:
    """Return the integers of a `value` such as "1..24" for the option `name`, else `[value]`."""
    if not isinstance(value, str) or not (match := INTEGER_RANGE_PATTERN.fullmatch(value)):
        return [value]
    integers = range(int(match[1]), int(match[2]) + 1)
    if not 1 <= len(integers) <= MAX_COMBINATIONS:
        raise InputError(
            f"A range for {name} must be ascending and have at most {MAX_COMBINATIONS} values, "
            f"got {value}."
        )
    return integers


def create_levels(
    axis: str,
    values: Sequence[object],
    registry: OperatorRegistry,
    exclusion_reasons: dict[str, str],
) -> list[Level]:
    """Return a level of `axis` for each of `values`.

    "all" expands to the compatible operators of `registry`. The others are added to
    `exclusion_reasons`.
    """
    levels = [
        _create_level(axis, value) for value in values if not (axis in ROLES and _is_all(value))
    ]
    if len(levels) == len(values):
        return levels
    explicit_labels = {level.label for level in levels}
    operator_names = list(registry.list_names(axis))
    if axis != "selection":
        operator_names.append("none")
    for name in operator_names:
        if name != "none" and (reason := registry.find_incompatibility(axis, name)):
            exclusion_reasons[name] = reason
        elif (level := _create_level(axis, name)).label not in explicit_labels:
            levels.append(level._replace(is_explicit=False))
    for label in registry.list_problem_labels(axis):
        if label not in explicit_labels:
            levels.append(_create_level(axis, label)._replace(is_explicit=False))
    return levels


def create_variant_levels(variants: object, axes: ValueLists) -> list[Level]:
    """Return a level for each of the named `variants`, which must not set any of `axes`.

    `variants` is a list of tables that each have a `name`, or a table of tables by name.
    """
    if isinstance(variants, Mapping) and all(
        isinstance(table, Mapping) for table in variants.values()
    ):
        variants = [{"name": name, **table} for name, table in variants.items()]
    if not isinstance(variants, list | tuple) or not all(
        isinstance(table, Mapping) for table in variants
    ):
        raise InputError(
            "variants must be a list of tables, each with a name and settings, "
            f"got {truncate_repr(variants)}."
        )
    levels: list[Level] = []
    for table in variants:
        settings = dict(table)
        name = str(settings.pop("name", "")).strip()
        if not name or any(level.label == name for level in levels):
            raise InputError(f"Each variant must have a unique name, got {truncate_repr(table)}.")
        _validate_variant(name, settings, axes)
        parsed_settings = {
            key: _parse_setting(key, value) for key, value in settings.items() if value is not None
        }
        levels.append(Level(VARIANTS_AXIS, name, parsed_settings))
    return levels


def _validate_variant(name: str, settings: Settings, axes: ValueLists) -> None:
    """Require that the `settings` of variant `name` are single search settings outside `axes`."""
    for key, value in settings.items():
        if key not in SEARCH_SETTINGS:
            message = format_unknown_name("search setting", key, SEARCH_SETTINGS)
            raise InputError(f"Variant {name!r}: {message}")
        if key in axes:
            raise InputError(f"{key} is an axis, so variant {name!r} must not set it.")
        if key != "start" and (isinstance(value, list | tuple) or _is_all(value)):
            raise InputError(
                f"{key} of variant {name!r} must be a single value, got {truncate_repr(value)}. "
                "Define an axis outside the variants."
            )


def combine_levels[T](axes: Sequence[Sequence[T]], plural_noun: str) -> list[tuple[T, ...]]:
    """Return the Cartesian product of `axes`. An error calls its elements `plural_noun`."""
    if (count := math.prod(map(len, axes))) > MAX_COMBINATIONS:
        raise InputError(
            f"The settings produce {count:,} {plural_noun}, and the limit is {MAX_COMBINATIONS}."
        )
    return list(product(*axes))


def expand_instances(varied_parameters: ValueLists) -> list[tuple[str, Settings]]:
    """Return the name and the parameters of each combination of `varied_parameters`."""
    axes = [_create_parameter_levels(name, values) for name, values in varied_parameters.items()]
    return [
        (", ".join(level.label for level in levels), merge_level_settings(levels))
        for levels in combine_levels(axes, "instances")
    ]


def merge_level_settings(levels: Sequence[Level]) -> Settings:
    """Return the union of the settings of `levels`."""
    return {name: value for level in levels for name, value in level.settings.items()}


def _create_parameter_levels(name: str, values: Sequence[object]) -> list[Level]:
    """Return a level for each of the `values` of parameter `name`, with a short unique label."""
    resolved_values = [value.resolve() if isinstance(value, Path) else value for value in values]
    identities = [str(convert_to_json(value)) for value in resolved_values]
    if len(set(identities)) < len(identities):
        duplicate = max(identities, key=identities.count)
        raise InputError(f"{name} must not have the same value twice, got duplicate {duplicate}.")
    labels = [
        value.name if isinstance(value, Path) else str(convert_to_json(value)) for value in values
    ]
    if len(set(labels)) < len(labels):
        labels = list(map(str, values))
    return [
        Level(name, f"{name}={label}", {name: value})
        for label, value in zip(labels, values, strict=True)
    ]


def _parse_setting(name: str, value: object) -> object:
    """Convert `value` to the type of setting `name`. A function becomes a named `Operator`.

    A dict with an operator's name for each part becomes a label, which a command can repeat.
    """
    is_dict_of_labels = isinstance(value, Mapping) and set(map(type, value.values())) == {str}
    if name in MIXED_OPERATORS and isinstance(value, Mapping) and is_dict_of_labels:
        operators = {str(part_name): Operator(label) for part_name, label in value.items()}
        return repr(join_operators(MIXED_OPERATORS[name].name, operators))
    if name in ROLES and callable(value):
        return Operator(value)
    return parse_settings({name: value})[name]


def _create_level(axis: str, value: object) -> Level:
    label = str(convert_to_json(value))
    if axis in ROLES and isinstance(value, Mapping):
        label = format_value(value)
    elif label.lower() == "none":
        label = f"no {axis}"
    elif axis not in (*ROLES, "algorithm"):
        label = f"{axis}={label}"
    return Level(axis, label, {axis: value})


def _is_all(value: object) -> bool:
    return isinstance(value, str) and value.lower() == "all"

"""Validate the `when` conditions of the parts of `Mixed`, and resolve them to option indices."""

from collections.abc import Mapping
from collections.abc import Set as AbstractSet
from graphlib import CycleError, TopologicalSorter

from ga_plugins.exceptions import PluginError, format_unknown_name, truncate_repr
from ga_plugins.genomes.base import Condition, Genome
from ga_plugins.genomes.scalars import Choice, Int, Real

type Part = Int | Real | Choice | Genome
type Requirements = dict[str, frozenset[int]]
"""For the name of each `Choice`, the option indices for which a part is active."""


def get_condition(part: Part) -> Condition | None:
    """Return the `when` argument of `part`."""
    return part.active_when if isinstance(part, Genome) else part.when


def resolve_conditions(parts: Mapping[str, Part]) -> dict[str, Requirements]:
    """Return the requirements of each conditional part, including those that it inherits.

    A part is therefore active if all of its own entries hold, in any order of evaluation. It
    follows the parts that it depends on.
    """
    requirements = {name: _parse_condition(name, parts) for name in parts}
    try:
        sorted_names = list(TopologicalSorter(requirements).static_order())
    except CycleError as error:
        raise PluginError(
            f"The when conditions of Mixed must not form a cycle, got {' -> '.join(error.args[1])}."
        ) from None
    for name in sorted_names:
        entries = requirements[name]
        for parent_name in list(entries):
            for choice_name, indices in requirements[parent_name].items():
                entries[choice_name] = entries.get(choice_name, indices) & indices
                if not entries[choice_name]:
                    raise PluginError(
                        f"The part {name!r} of Mixed is never active: its when condition and that "
                        f"of {parent_name!r} have no value of {choice_name!r} in common."
                    )
    return {name: requirements[name] for name in sorted_names if requirements[name]}


def _parse_condition(name: str, parts: Mapping[str, Part]) -> Requirements:
    """Return the requirements that the part `name` of `parts` declares itself."""
    condition = get_condition(parts[name])
    if condition is None:
        return {}
    if not isinstance(condition, Mapping):
        raise PluginError(
            f"when of the part {name!r} must be a dict such as {{'kernel': ['rbf', 'poly']}}, "
            f"got {truncate_repr(condition)}."
        )
    requirements = {}
    for choice_name, values in condition.items():
        if choice_name not in parts:
            reason = format_unknown_name("part", str(choice_name), list(parts))
            raise PluginError(f"when of the part {name!r} is invalid. {reason}")
        if not isinstance(choice := parts[choice_name], Choice):
            raise PluginError(
                f"when of the part {name!r} must name a Choice, "
                f"got {choice_name}={truncate_repr(choice)}."
            )
        is_collection = isinstance(values, list | tuple | range | AbstractSet)
        try:
            indices = choice.find_option_indices(values if is_collection else [values])
        except ValueError:
            indices = frozenset()
        if not indices:
            raise PluginError(
                f"when of the part {name!r} must list one or more options of "
                f"{choice_name}={truncate_repr(choice)}, got {truncate_repr(values)}."
            )
        requirements[choice_name] = indices
    return requirements

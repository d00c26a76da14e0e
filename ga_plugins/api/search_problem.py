"""The problem of a `Search` over a space: create it, describe it, and restore it."""

from collections.abc import Mapping, Sequence
from typing import Any

from ga_plugins.api.functions import create_plugin_source, pop_fitness_options
from ga_plugins.api.resume_run import MANUAL_SEARCH_MESSAGE
from ga_plugins.core.fitness import Fitness, FitnessOptions, Pareto
from ga_plugins.exceptions import InputError, truncate_repr
from ga_plugins.genomes.base import Genome
from ga_plugins.storage.schema import SearchManifest

type Direction = str | Sequence[str] | Mapping[str, str]

CODE_SETTINGS = ("algorithm", "selection", "crossover", "mutation")


def is_space(space: object) -> bool:
    """Return whether `space` is a space as for `minimize`, and not a problem."""
    return (
        isinstance(space, Genome | Mapping | list | tuple)
        or hasattr(space, "shape")
        or hasattr(space, "lb")
    )


def _told(solution: object) -> None:
    """Stand in for the fitness function, which a search over a space does not have.

    Saved fingerprints digest the module and the name of this function, so neither may change.
    """
    raise InputError(MANUAL_SEARCH_MESSAGE)


def create_problem(space: object, direction: Direction | None, settings: dict[str, Any]) -> object:
    """Return the problem for `space` and `direction`. Remove its options from `settings`."""
    if not is_space(space):
        reject_direction(direction)
        return space
    return create_plugin_source("search", space, _create_fitness(direction, settings))


def reject_direction(direction: Direction | None) -> None:
    """Raise InputError if a `direction` was passed with a problem."""
    if direction is not None:
        raise InputError(
            "direction must be omitted for a problem, which defines its own, "
            f"got {truncate_repr(direction)}."
        )


def _create_fitness(direction: Direction | None, settings: dict[str, Any]) -> Fitness:
    options = pop_fitness_options(settings)
    directions = [direction] if isinstance(direction, str) else direction or []
    if len(directions) > 1:
        return Pareto(_told, directions, reference=settings.pop("reference", None), **options)
    fitness = Fitness(_told, directions, **options)
    if fitness.directions not in (["min"], ["max"]):
        raise InputError(
            'direction must be "min" or "max", or a list or a dict of those, '
            f"got {truncate_repr(direction)}."
        )
    return fitness


def find_object_settings(settings: Mapping[str, object]) -> list[str]:
    """Return the names of the `settings` that hold code, such as a function for `mutation`."""
    return [name for name in CODE_SETTINGS if not isinstance(settings.get(name), str | None)]


def describe_search(
    fitness: Fitness, object_settings: list[str], space_version: int = 0
) -> SearchManifest:
    """Return the directions and options of `fitness`, `object_settings` and `space_version`."""
    options = {name: getattr(fitness, name) for name in sorted(FitnessOptions.__optional_keys__)}
    if fitness.objective_count > 1:
        options["reference"] = fitness.reference
    options["tolerance"] = float(fitness.tolerance)
    function_names = [name for name, value in options.items() if callable(value)]
    return SearchManifest(
        directions=fitness.directions,
        objective_names=fitness.names if fitness.has_named_objectives else None,
        options={name: value for name, value in options.items() if not callable(value)},
        function_names=function_names,
        object_settings=object_settings,
        space_version=space_version,
    )


def restore_problem(
    space: object, direction: Direction | None, saved: SearchManifest, settings: dict[str, Any]
) -> object:
    """Return the `saved` problem over `space`.

    `direction`, unless it is None, and the options in `settings` must equal the saved ones.
    """
    if missing_functions := [name for name in saved.function_names if settings.get(name) is None]:
        missing_objects = [name for name in saved.object_settings if name not in settings]
        raise InputError(format_missing_functions(missing_functions + missing_objects))
    saved_options = {"residuals": False} | saved.options  # Formats 1 and 2 lack this option.
    for name, value in saved_options.items():
        settings.setdefault(name, value)
    saved_direction: Direction | None = saved.directions
    if saved.directions and saved.objective_names:
        saved_direction = dict(zip(saved.objective_names, saved.directions, strict=True))
    fitness = _create_fitness(saved_direction, settings)
    if direction is not None:
        requested = _create_fitness(direction, {})
        has_other_names = requested.has_named_objectives and requested.names != fitness.names
        if requested.directions != fitness.directions or has_other_names:
            raise InputError(
                f"Cannot change direction of a saved search: the saved value is "
                f"{saved_direction!r}, got {truncate_repr(direction)}."
            )
    for name, value in saved_options.items():
        if (actual := getattr(fitness, name)) != value:
            raise InputError(
                f"Cannot change {name} of a saved search: the saved value is {value!r}, "
                f"got {truncate_repr(actual)}."
            )
    return create_plugin_source("search", space, fitness)


def format_missing_functions(names: list[str]) -> str:
    """Return the advice to pass the keywords `names` again."""
    keywords = ", ".join(f"{name}=..." for name in names)
    return (
        f"A saved search holds no code, so pass {' and '.join(names)} again: "
        f"Search.open(path, space, {keywords})."
    )

"""`minimize` and `maximize`: optimize a function without writing a plugin."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ga_plugins.api.keywords import FunctionKeywords, list_keywords
from ga_plugins.api.resume_run import resume_run
from ga_plugins.api.run import run
from ga_plugins.core.fitness import Fitness, FitnessOptions, Maximize, Minimize
from ga_plugins.core.result import Result
from ga_plugins.exceptions import InputError, truncate_repr
from ga_plugins.genomes.base import Genome
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.reals import Box
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.plugins.hooks import hookimpl
from ga_plugins.settings import (
    BUDGET_SETTINGS,
    drop_overridden_settings,
    pop_extensions,
    read_config,
)
from ga_plugins.storage.store import RunStore


class ScipyBounds(Protocol):
    """The lower and upper bounds of `scipy.optimize.Bounds`."""

    @property
    def lb(self) -> ArrayLike: ...

    @property
    def ub(self) -> ArrayLike: ...


type Space = (
    Genome | Mapping[str, object] | Sequence[Sequence[float]] | NDArray[np.number] | ScipyBounds
)
type ObjectiveFunction = Callable[[Any], object]


@list_keywords(FunctionKeywords)
def minimize(
    function: ObjectiveFunction, space: Space, **settings: Unpack[FunctionKeywords]
) -> Result:
    """Find the solution in `space` that minimizes `function`.

    `space` is a list of (low, high) pairs, for which `function` receives a NumPy array; a dict of
    variables such as `Int` and `Real`, for which it receives a dict; or any genome. `settings` are
    the keywords of `Minimize` and of `run`. With `resume=True`, continue the run in `out` if there
    is one.
    """
    return _optimize_function(Minimize, function, space, dict(settings))


@list_keywords(FunctionKeywords)
def maximize(
    function: ObjectiveFunction, space: Space, **settings: Unpack[FunctionKeywords]
) -> Result:
    """Find the solution in `space` that maximizes `function`. `settings` are as for `minimize`."""
    return _optimize_function(Maximize, function, space, dict(settings))


def _optimize_function(
    fitness_class: type[Minimize | Maximize],
    function: ObjectiveFunction,
    space: Space,
    settings: dict[str, Any],
) -> Result:
    fitness = fitness_class(function, **pop_fitness_options(settings))
    problem_name = getattr(function, "__name__", "function").strip("<>")
    source = create_plugin_source(problem_name, space, fitness)
    allow_changes = bool(settings.pop("allow_changes", False))
    if settings.pop("resume", False):
        if settings.get("out") is None:
            raise InputError("resume=True requires out, the directory of the run, got out=None.")
        if RunStore.has_commit(Path(settings["out"])):
            return _resume_function(source, allow_changes, settings)
    elif allow_changes:
        raise InputError("allow_changes=True requires resume=True, got resume=False.")
    return run(source, **settings)


def _resume_function(source: PluginSource, allow_changes: bool, settings: dict[str, Any]) -> Result:
    """Resume the run in `settings["out"]`. Accept every keyword that could have started it."""
    directory = Path(settings.pop("out"))
    extensions = settings.pop("extensions", ())
    progress = settings.pop("progress", None)
    settings.pop("save", None)
    if config := settings.pop("config", None):
        config_settings = read_config(config)
        extensions = pop_extensions(config_settings, extensions)
        config_settings.pop("out", None)
        settings = {name: value for name, value in settings.items() if value is not None}
        if settings.keys() & BUDGET_SETTINGS:  # As in a new run, this overrides the file's budgets.
            for name in (*BUDGET_SETTINGS, "stagnation"):
                config_settings.pop(name, None)
        settings = drop_overridden_settings(config_settings, settings) | settings
    return resume_run(directory, source, allow_changes, extensions, progress, settings)


def pop_fitness_options(settings: dict[str, Any]) -> FitnessOptions:
    """Remove the options of `Fitness` from `settings`, and return them."""
    options: FitnessOptions = {}
    for name in FitnessOptions.__optional_keys__ & settings.keys():
        options[name] = settings.pop(name)  # type: ignore[literal-required]
    return options


class _FunctionProblem:
    """A problem plugin that consists of a genome and a fitness."""

    def __init__(self, genome: Genome, fitness: Fitness) -> None:
        self.genome = genome
        self.fitness = fitness

    @hookimpl
    def ga_individual(self) -> Genome:
        return self.genome

    @hookimpl
    def ga_fitness(self) -> Fitness:
        return self.fitness


def create_plugin_source(name: str, space: object, fitness: Fitness) -> PluginSource:
    """Return a problem called `name` that optimizes `fitness` over `space`."""
    return PluginSource(name, _FunctionProblem(_create_genome(space), fitness), None)


def _create_genome(space: object) -> Genome:
    if isinstance(space, Genome):
        return space
    if isinstance(space, Mapping):
        for name, variable in space.items():
            _validate_variable(name, variable)
        return Mixed(**space)
    try:
        if hasattr(space, "lb") and hasattr(space, "ub"):  # scipy.optimize.Bounds
            bounds = np.column_stack([space.lb, space.ub])
        else:
            bounds = np.array(space, float)
    except TypeError, ValueError:
        bounds = np.empty(0)
    if bounds.ndim != 2 or bounds.shape[1] != 2:
        raise InputError(
            "space must be a list with a (low, high) pair for each variable, a dict of variables "
            f"such as Int and Real, or a genome, got {truncate_repr(space, 80)}."
        )
    if not all(map(math.isfinite, bounds.flat)):
        raise InputError(
            f"space requires finite bounds for each variable, got {truncate_repr(space, 80)}. "
            "For an unbounded search, pass Reals(n, low, high, bounded=False) as the space."
        )
    lower_bounds, upper_bounds = bounds.T.tolist()
    return Box(len(bounds), lower_bounds, upper_bounds)


def _validate_variable(name: str, variable: object) -> None:
    if isinstance(variable, tuple | list):
        raise InputError(
            f"{name}={truncate_repr(variable, 60)} is ambiguous: it could be a range or a list of "
            "options. Use Real(low, high), Int(low, high) or Choice([...])."
        )

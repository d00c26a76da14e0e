"""Every setting, declared once. Its name is the option, the TOML key and the keyword."""

import json
import os
import sys
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta
lazy import tomli_w

from ga_plugins.exceptions import InputError, format_unknown_name, spell, truncate_repr
from ga_plugins.utils.files import read_text
from ga_plugins.utils.options import Option, get_options
from ga_plugins.utils.values import parse_number

MAX_POPULATION = 10_000_000
MAX_SEED = 2**63 - 1
MAX_WORKERS = 512
MAX_RETRIES = 100
MAX_CONFIG_BYTES = 50_000_000
MAX_EXACT_INTEGER = 2**53
EXECUTOR_SETTINGS = frozenset({"workers", "cluster"})
EXTENSIONS_KEY = "extensions"
TOML_HINT = 'Write lines such as mutation = "mutSwap", cxpb = 0.5 and cache = true.'
Count = Annotated[int, Meta(ge=1)]
Probability = Annotated[float, Meta(ge=0, le=1)]
Seconds = Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class Settings:
    """The settings of a run. None means that a setting is unspecified or does not apply."""

    algorithm: Annotated[Any, "Algorithm, as NAME or NAME:key=value,..."] = None
    population: Annotated[
        Annotated[int, Meta(ge=1, le=MAX_POPULATION)] | None, "Individuals in a generation."
    ] = None
    selection: Annotated[Any, "Selection, such as selTournament:tournsize=3."] = None
    crossover: Annotated[Any, "Crossover, such as cxTwoPoint, or none."] = None
    mutation: Annotated[Any, "Mutation, such as mutGaussian:sigma=0.3, or none."] = None
    cxpb: Annotated[Probability | None, "Probability of a crossover."] = None
    mutpb: Annotated[Probability | None, "Probability that a child is mutated."] = None
    improve: Annotated[
        Probability | None, "Fraction of the children that get the local search."
    ] = None
    start: Annotated[
        list[Any] | None, "A solution for the initial population, as JSON or text. Repeatable."
    ] = None

    generations: Annotated[Annotated[int, Meta(ge=0)] | None, "Budget in generations."] = None
    evaluations: Annotated[Count | None, "Budget in evaluations. It is exact."] = None
    seconds: Annotated[Seconds | None, "Budget in seconds."] = None
    local_searches: Annotated[Count | None, "Budget in local searches."] = None
    stagnation: Annotated[Count | None, "Stop after this many generations without improvement."] = (
        None
    )
    stop_fitness: Annotated[float | None, "Stop once the fitness reaches this value."] = None

    seed: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_SEED)] | None, "Seed. By default, a random one."
    ] = None
    engine: Annotated[
        Literal["deap", "array"] | None, "deap (the default) runs anything; array is much faster."
    ] = None
    workers: Annotated[Annotated[int, Meta(ge=1, le=MAX_WORKERS)] | None, "Local processes."] = None
    cluster: Annotated[Any, "Address of a Dask scheduler."] = None
    asynchronous: Annotated[bool | None, "Give each worker a new solution once it is idle."] = None
    timeout: Annotated[Seconds | None, "Seconds after which one evaluation has failed."] = None
    retries: Annotated[
        Annotated[int, Meta(ge=0, le=MAX_RETRIES)] | None, "Retries of a failed evaluation."
    ] = None
    on_error: Annotated[
        Literal["stop", "skip"] | None, "At a failure, stop (the default) or rank it last."
    ] = None
    cache: Annotated[bool | None, "Never evaluate a solution twice."] = None
    out: Annotated[Path | None, "Output directory. It must be new or empty."] = None


SETTINGS = get_options(Settings)
CLASSIC_SETTINGS = (
    "algorithm",
    "population",
    "selection",
    "crossover",
    "mutation",
    "cxpb",
    "mutpb",
)
SEARCH_SETTINGS = (*CLASSIC_SETTINGS, "improve", "start")
BUDGET_SETTINGS = ("generations", "evaluations", "seconds", "local_searches")
STOP_SETTINGS = (*BUDGET_SETTINGS, "stagnation", "stop_fitness")


def split_parameters[T](
    keywords: Mapping[str, T], parameters: Mapping[str, Option]
) -> tuple[dict[str, T], dict[str, T]]:
    """Split `keywords` into the values of the problem's `parameters` and the settings."""
    parameter_values = {}
    settings = {}
    for name, value in keywords.items():
        if name in parameters:
            parameter_values[name] = value
        elif name in SETTINGS:
            settings[name] = value
        elif isinstance(value, dict):
            raise InputError(f"Settings must be at the top of a file, not in a section [{name}].")
        else:
            raise InputError(format_unknown_name("setting", name, [*parameters, *SETTINGS]))
    return parameter_values, settings


def parse_settings(layer: Mapping[str, object]) -> dict[str, Any]:
    """Convert each setting in `layer` to its type, and omit those that are None or "null"."""
    _, settings = split_parameters(layer, {})
    parsed_settings = {
        name: _parse_setting(SETTINGS[name], value)
        for name, value in settings.items()
        if value is not None
    }
    return {name: value for name, value in parsed_settings.items() if value is not None}


def _parse_setting(option: Option, value: object) -> object:
    if option.name == "start":  # solutions may be any objects, so they are not converted
        is_sequence = isinstance(value, list | tuple) or hasattr(value, "ndim")
        return list(value) if is_sequence and isinstance(value, Iterable) else [value]
    if isinstance(value, list | tuple):
        advice = " To try several, use compare." if option.name in SEARCH_SETTINGS else ""
        raise InputError(
            f"A run takes one {spell(option.name)}, got {truncate_repr(value)}.{advice}"
        )
    if option.name == "stop_fitness":
        _require_representable_goal(parse_number(value) if isinstance(value, str) else value)
    return value if option.base_type is Any else option.parse_value(value)


def _require_representable_goal(goal: object) -> None:
    """Reject a `goal` beyond 2**53, unless it is a round float such as 1e30, a mere magnitude."""
    if isinstance(goal, float):
        is_round = float(f"{goal:.{sys.float_info.dig}g}") == goal
        is_ambiguous = not is_round and abs(goal) >= MAX_EXACT_INTEGER
    else:
        is_ambiguous = isinstance(goal, Integral) and abs(int(goal)) >= MAX_EXACT_INTEGER
    if is_ambiguous:
        raise InputError(
            f"The goal {goal} is beyond 2**53, where 64-bit float scores cannot distinguish "
            "adjacent integers. Return the distance from the goal, and set stop_fitness to 0."
        )


def drop_overridden_settings[T](
    lower: Mapping[str, T], higher: Mapping[str, object]
) -> dict[str, T]:
    """Return the layer `lower`, without workers and cluster if the layer `higher` has either."""
    if EXECUTOR_SETTINGS.isdisjoint(higher):
        return dict(lower)
    return {name: value for name, value in lower.items() if name not in EXECUTOR_SETTINGS}


def require_single_executor(settings: Mapping[str, object]) -> None:
    """Reject `settings` that specify both a cluster and several local workers."""
    if settings.get("cluster") is not None and settings.get("workers") not in (None, 1):
        raise InputError(f"Specify {spell('workers')} or {spell('cluster')}, not both.")


def read_config(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Read settings and parameters from the TOML file at `path`. Keys may use - for _."""
    try:
        table = tomllib.loads(read_text(path, limit=MAX_CONFIG_BYTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. {TOML_HINT}") from None
    config = {key.replace("-", "_"): value for key, value in table.items()}
    if len(config) < len(table):
        raise InputError(f"{path} specifies a setting twice, once with - and once with _.")
    return config


def format_toml(settings: Mapping[str, object]) -> str:
    """Format `settings` as TOML, which has no null: a value with None becomes a JSON string."""
    table = {name: value for name, value in settings.items() if value is not None}
    for name, value in table.items():
        if name == "start" and isinstance(value, Iterable):
            table[name] = [
                solution if isinstance(solution, str) else json.dumps(solution)
                for solution in value
            ]
        elif isinstance(value, list | dict) and "null" in (text := json.dumps(value)):
            table[name] = text if None in _list_leaves(value) else value
    return tomli_w.dumps(table)


def _list_leaves(value: object) -> list[object]:
    if not isinstance(value, list | dict):
        return [value]
    items = value.values() if isinstance(value, dict) else value
    return [leaf for item in items for leaf in _list_leaves(item)]


def pop_extensions[T](config: dict[str, object], extensions: T) -> T | list[str]:
    """Pop the extensions from `config`. Return them unless `extensions` overrides them."""
    references = config.pop(EXTENSIONS_KEY, [])
    if not isinstance(references, list) or not all(isinstance(item, str) for item in references):
        raise InputError(
            f"{EXTENSIONS_KEY} in a config file must be a list of file names, "
            f"got {truncate_repr(references)}."
        )
    return extensions or references


def add_extensions[T](
    settings: Mapping[str, T], references: Iterable[str | None]
) -> dict[str, T | list[str]]:
    """Return `settings` with the extensions `references` added. None is omitted."""
    loadable = [reference for reference in references if reference is not None]
    return {**settings, EXTENSIONS_KEY: loadable} if loadable else dict(settings)

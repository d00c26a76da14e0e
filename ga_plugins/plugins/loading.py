"""Loading of a problem from a name or an object, with fixed seeds and file tracking."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager, nullcontext
from typing import Any

from ga_plugins.plugins.data_files import record_opened_files
from ga_plugins.plugins.discovery import PluginSource, find_plugin
from ga_plugins.plugins.loaded_problem import LoadedProblem, get_parameters
from ga_plugins.settings import split_parameters
from ga_plugins.utils import rng

PathLike = str | os.PathLike[str]


@contextmanager
def _isolate_definition(opened_paths: set[str] | None) -> Iterator[None]:
    """Seed the global generators, so that a problem's random data is the same in every process.

    The working directory is restored on exit, so the user's relative paths keep their meaning.
    Files that are read are added to `opened_paths`, unless it is None.
    """
    with (
        rng.preserve_random_state(),
        chdir(os.curdir),
        nullcontext() if opened_paths is None else record_opened_files(opened_paths),
    ):
        rng.seed_globals()
        yield


def locate_problem(plugin: object, record_files: bool = False) -> PluginSource:
    """Import the problem `plugin`. With `record_files`, record the data files that it reads."""
    if isinstance(plugin, PluginSource):
        return plugin
    opened_paths: set[str] = set()
    origin = os.getcwd()
    with _isolate_definition(opened_paths if record_files else None):
        source = find_plugin(plugin)
        source.opened_paths = opened_paths
        source.working_directory = os.getcwd() if os.getcwd() != origin else None
    return source


def load_problem(
    plugin: object,
    layers: Iterable[Mapping[str, object]],
    extensions: object = (),
    record_files: bool = False,
) -> tuple[LoadedProblem, list[dict[str, Any]]]:
    """Load the problem `plugin` with `extensions`, and return it with the settings of each layer.

    `layers` contain its parameters and the settings, in descending priority. With `record_files`,
    record the data files that the problem reads.
    """
    source = locate_problem(plugin, record_files)
    origin = os.getcwd()
    split_layers = [split_parameters(layer, get_parameters(source)) for layer in layers]
    user_parameters: dict[str, object] = {}
    for parameters, _ in reversed(split_layers):
        user_parameters |= parameters
    extension_list = extensions if isinstance(extensions, list | tuple) else [extensions]
    with _isolate_definition(source.opened_paths if record_files else None):
        extension_sources = [find_plugin(extension, "extensions") for extension in extension_list]
        with chdir(source.working_directory or origin):
            problem = LoadedProblem(source, user_parameters, origin)
        problem.add_extensions(extension_sources)
    return problem, [settings for _, settings in split_layers]

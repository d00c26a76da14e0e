"""Discovery of plugins by entry point, by file path or as module:Class."""

import ast
import importlib
import importlib.util
import inspect
import os
import sys
from dataclasses import dataclass, field, is_dataclass, replace
from functools import lru_cache, reduce
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
lazy from importlib.metadata import EntryPoint, EntryPoints, entry_points

lazy from deap.base import Toolbox

from ga_plugins.exceptions import InputError, PluginError, format_unknown_name
from ga_plugins.runner.executors.reducers import Reduction
from ga_plugins.runner.executors.serialization import Portable
from ga_plugins.utils.modules import FILE_MODULE_PREFIX, load_file
lazy from ga_plugins.plugins.toolbox_problem import create_toolbox_problem, load_toolbox_problem

_PLAIN_FUNCTION_MESSAGE = (
    "{name} is a plain function, and not a plugin. To optimise it, call "
    "minimize({name}, [(low, high), ...]) or maximize(...) in Python. With out=DIR they save the "
    "run, and with resume=True they continue it."
)
_UNREADABLE_SUMMARY = "(cannot be read)"
OVERRIDABLE_ENTRY_POINTS = dict.fromkeys(["bbob", "pbo"], "ga_problems.suites")
"""Problems bundled after the first release, with their module. A user's problem overrides them."""

type _PathTimestamps = tuple[tuple[str, int], ...]


@dataclass
class PluginSource(Portable):
    """A plugin's module, class or instance, and the reference that loads it again."""

    name: str
    target: Any
    reference: str | None
    """The argument of `find_plugin` that loads it in another process, if there is one."""
    is_in_memory: bool = False
    """Whether the caller passed the object itself, which may then differ from its file."""
    opened_paths: set[str] = field(default_factory=set)
    """The files that it has opened for reading."""
    working_directory: str | None = None
    """The working directory after its import, if the import changed it."""

    def get_portable_form(self, include_state: bool) -> tuple[ModuleType | None, Reduction]:
        target = self.target
        if isinstance(target, ModuleType):
            if not target.__name__.startswith(FILE_MODULE_PREFIX):
                hooks = {name: getattr(target, name) for name in get_hook_names(target)}
                target = SimpleNamespace(**hooks)
        elif not include_state and is_dataclass(target) and not isinstance(target, type):
            target = replace(target)  # a copy without the cached data
        module = inspect.getmodule(self.target) if self.is_in_memory else None
        return module, (PluginSource, (self.name, target, self.reference))


def get_entry_points(group: str) -> dict[str, list[EntryPoint]]:
    """Return the entry points of `ga_plugins.<group>` by name. Packages may share a name."""
    # A scan takes longer than a small run, so it is repeated only after an installation.
    timestamps = tuple(
        (path, os.stat(path).st_mtime_ns) for path in sys.path if os.path.isdir(path)
    )
    return _select_entry_points(timestamps, group)


@lru_cache(maxsize=1)
def _scan_entry_points(timestamps: _PathTimestamps) -> EntryPoints:
    """Return all installed entry points. `timestamps` is only the cache key."""
    return entry_points()


@lru_cache(maxsize=4)
def _select_entry_points(timestamps: _PathTimestamps, group: str) -> dict[str, list[EntryPoint]]:
    entries_by_name: dict[str, list[EntryPoint]] = {}
    entries = _scan_entry_points(timestamps).select(group=f"ga_plugins.{group}")
    for entry in sorted(entries, key=lambda entry: entry.name):
        entries_by_name.setdefault(entry.name, []).append(entry)
    for name, bundled_module in OVERRIDABLE_ENTRY_POINTS.items():
        candidates = entries_by_name.get(name, [])
        if overrides := [entry for entry in candidates if entry.module != bundled_module]:
            entries_by_name[name] = overrides
    return entries_by_name


def get_single_entry_point(entries: list[EntryPoint]) -> EntryPoint:
    """Return the only item of `entries`. Raise PluginError if two packages share the name."""
    if len(entries) > 1:
        packages = " and ".join(
            f"{entry.dist.name if entry.dist else '?'} ({entry.value})" for entry in entries
        )
        raise PluginError(f"{packages} both register {entries[0].name!r}. Uninstall one.")
    return entries[0]


def find_plugin(plugin: object, group: str = "problems") -> PluginSource:
    """Load `plugin`: a name in `group`, a path, `module:Class`, a module, class or instance.

    A DEAP toolbox, or `module:toolbox`, becomes a problem plugin.
    """
    if isinstance(plugin, PluginSource):
        return plugin
    if isinstance(plugin, str | os.PathLike):
        return _load_reference(str(plugin), group)
    if isinstance(plugin, Toolbox):
        return PluginSource("toolbox", create_toolbox_problem(plugin), None, is_in_memory=True)
    if callable(plugin) and not isinstance(plugin, type) and not get_hook_names(plugin):
        function_name = getattr(plugin, "__name__", "f").replace("<lambda>", "f")
        raise InputError(_PLAIN_FUNCTION_MESSAGE.format(name=function_name))
    return replace(_wrap_object(plugin), is_in_memory=True)


def _load_reference(reference: str, group: str) -> PluginSource:
    if entries := get_entry_points(group).get(reference):
        return PluginSource(reference, get_single_entry_point(entries).load(), reference)
    location, colon, attribute = reference.rpartition(":")
    if not colon or not all(part.isidentifier() for part in attribute.split(".")):
        location, attribute = reference, ""
    if location.endswith(".py"):
        path = Path(location).expanduser().resolve()
        module = load_file(path)
        location = str(path)
        if not attribute:
            plugin = _find_single_plugin(module)
            _reject_unnamed_toolbox(plugin, reference)
            return PluginSource(path.stem, plugin, location)
    elif attribute:
        module = _import_module(location)
    else:
        message = format_unknown_name(group.removesuffix("s"), reference, get_entry_points(group))
        raise InputError(f"{message} Or give a .py file, or module:Class.")
    try:
        target = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        class_names = [name for name, value in vars(module).items() if isinstance(value, type)]
        message = format_unknown_name(f"name in {location}:", attribute, class_names)
        raise InputError(message) from None
    if inspect.isfunction(target):
        raise InputError(_PLAIN_FUNCTION_MESSAGE.format(name=attribute))
    if isinstance(target, Toolbox):
        plugin_name = Path(location).stem if location.endswith(".py") else location
        problem = load_toolbox_problem(module, attribute)
        return PluginSource(plugin_name, problem, f"{location}:{attribute}")
    return PluginSource(attribute, target, f"{location}:{attribute}")


def _reject_unnamed_toolbox(plugin: ModuleType | type, reference: str) -> None:
    """Raise InputError if `plugin`, loaded from the file `reference`, has a toolbox but no hook."""
    if get_hook_names(plugin):
        return
    for name, value in vars(plugin).items():
        if isinstance(value, Toolbox):
            raise InputError(
                f"{reference} has no hook. To run its toolbox, give {reference}:{name}."
            )


def _wrap_object(target: object) -> PluginSource:
    if isinstance(target, ModuleType):
        file = getattr(target, "__file__", None) if target.__name__ != "__main__" else None
        name = Path(file).stem if file else target.__name__.strip("_")
        return PluginSource(name, _find_single_plugin(target), file and os.path.abspath(file))
    cls = target if isinstance(target, type) else type(target)
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None)
    # Importing a script would run it, and only a dataclass instance can be reconstructed.
    is_reconstructible = target is cls or hasattr(cls, "__dataclass_fields__")
    resolved: object = module
    for name in cls.__qualname__.split("."):
        resolved = getattr(resolved, name, None)
    if not file or not is_reconstructible or cls.__module__ == "__main__" or resolved is None:
        return PluginSource(cls.__name__, target, None)
    location = cls.__module__ if "." in cls.__module__ else os.path.abspath(file)
    return PluginSource(cls.__name__, target, f"{location}:{cls.__qualname__}")


def _import_module(name: str) -> ModuleType:
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # the module exists, and one of its imports is missing
        raise InputError(f"There is no module named {name!r}.") from None


def get_hook_names(plugin: object) -> list[str]:
    """Return the `ga_*` attribute names of `plugin`, except modules such as `ga_plugins`."""
    names = [name for name in dir(plugin) if name.startswith("ga_")]
    return [name for name in names if not isinstance(getattr(plugin, name), ModuleType)]


def _find_single_plugin(module: ModuleType) -> ModuleType | type:
    """Return `module` if it has hooks, or else its only class that has hooks."""
    if get_hook_names(module):
        return module
    classes = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and value.__module__ == module.__name__ and get_hook_names(value)
    ]
    if len(classes) > 1:
        class_names = ", ".join(cls.__name__ for cls in classes)
        raise InputError(
            f"{module.__file__} defines several plugins: {class_names}. "
            f"Select one, as in {Path(str(module.__file__)).name}:{classes[0].__name__}."
        )
    return classes[0] if classes else module


def read_summary_line(entry: EntryPoint) -> str:
    """Return the first line of the docstring of `entry`, without importing its module."""
    try:
        top_name, *submodule_names = entry.module.split(".")
        spec = importlib.util.find_spec(top_name)
        for name in submodule_names:
            spec = spec and PathFinder.find_spec(name, spec.submodule_search_locations)
        if not spec or not spec.origin:
            return _UNREADABLE_SUMMARY
        tree = ast.parse(Path(spec.origin).read_bytes())
    except OSError, SyntaxError, ValueError:
        return _UNREADABLE_SUMMARY
    definitions = [
        node
        for node in tree.body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name == entry.attr
    ]
    docstrings = [*map(ast.get_docstring, definitions), ast.get_docstring(tree)]
    return next((docstring.splitlines()[0] for docstring in docstrings if docstring), "")

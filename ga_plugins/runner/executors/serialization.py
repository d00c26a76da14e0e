"""Serialization of code for workers, including lambdas, notebooks and plugin files."""

import io
import os
import pickle
import sys
from abc import ABC, abstractmethod
from contextlib import ExitStack, suppress
from functools import partial
from importlib import import_module
from importlib.machinery import PathFinder
from operator import attrgetter
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeAliasType

lazy import cloudpickle

from ga_plugins import exceptions
from ga_plugins.exceptions import InputError
from ga_plugins.runner.executors.reducers import (
    REDUCERS,
    Reduction,
    copy_with_string_annotations,
    reduce_type_alias,
)
from ga_plugins.utils.modules import (
    FILE_MODULE_PREFIX,
    get_system_directories,
    import_seeded,
    is_user_module,
    load_file,
    seeded_imports,
)
lazy from ga_plugins.runner.executors.deap_reducers import DEAP_REDUCERS
lazy from ga_plugins.utils.rng import seed_globals

# A copy of a global generator would ignore the seed, and MISSING is compared by identity.
SINGLETONS = [
    ("random", "random.__self__"),
    ("numpy.random", "random.__self__"),
    ("dataclasses", "MISSING"),
]


class Portable(ABC):
    """An object that can be serialized with or without the state that it has loaded."""

    @abstractmethod
    def get_portable_form(self, include_state: bool) -> tuple[ModuleType | None, Reduction]:
        """Return a module that may differ from its file, and the value of `__reduce__`.

        Without `include_state`, omit the state that a worker can load again.
        """


def serialize_object(value: object) -> bytes:
    """Serialize `value`, with the code that another process needs to deserialize it.

    The user's code and data are serialized from memory. If a part cannot be pickled, such as an
    open connection, the worker imports and loads them again.
    """
    try:
        return _pickle_object(value, include_state=True)
    except TypeError, pickle.PicklingError:
        pass
    try:
        return _pickle_object(value, include_state=False)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(
            f"The problem cannot be sent to a worker: {error}. "
            "Create such objects inside a hook, or put the problem in a separate file."
        ) from None


def _pickle_object(value: object, include_state: bool) -> bytes:
    plugin_files: dict[str, tuple[str, bytes]] = {}
    visited_modules: set[ModuleType] = set()
    aliases: set[TypeAliasType] = set()
    lazy_module_names: set[str] = set()
    exit_stack = ExitStack()
    singletons = {id(_get_singleton(*location)): location for location in SINGLETONS}

    def register_by_value(module: ModuleType | None, force: bool) -> None:
        if module and module not in visited_modules and _is_local_module(module):
            visited_modules.add(module)
            if force or not _is_importable(module):
                cloudpickle.register_pickle_by_value(module)
                exit_stack.callback(cloudpickle.unregister_pickle_by_value, module)

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> object:
            if id(item) in singletons:
                return _get_singleton, singletons[id(item)]
            if isinstance(item, TypeAliasType) and not _is_installed(item.__module__):
                is_recursive = item in aliases
                aliases.add(item)
                return reduce_type_alias(item, is_recursive)
            if reducer := REDUCERS.get(type(item)) or DEAP_REDUCERS.get(type(item)):
                return reducer(item)
            if Portable in type(item).__mro__:
                module, reduction = item.get_portable_form(include_state)
                register_by_value(module, force=include_state)
                return reduction
            if callable(item) or isinstance(item, ModuleType):
                module_name = item.__name__ if isinstance(item, ModuleType) else None
                module = sys.modules.get(module_name or getattr(item, "__module__", None) or "")
                if module and module.__name__.startswith(FILE_MODULE_PREFIX):
                    plugin_files[module.__name__] = str(module.__file__), module.__ga_code__
                else:
                    register_by_value(module, force=False)
                if module and module.__name__ in seeded_imports and _is_local_module(module):
                    lazy_module_names.add(seeded_imports[module.__name__])
            try:
                return super().reducer_override(item)
            except Exception:
                if not isinstance(item, FunctionType):
                    raise
                # cloudpickle evaluates annotations, whose names may exist only for type checkers.
                return super().reducer_override(copy_with_string_annotations(item))

    body = io.BytesIO()
    with exit_stack:
        Pickler(body).dump(value)
    imports = [name for name in seeded_imports if name in lazy_module_names]
    return pickle.dumps(
        (os.getcwd(), sys.path, exceptions.is_command_line, plugin_files, imports, body.getvalue())
    )


def deserialize_object(data: bytes) -> Any:
    """Restore the environment and the object that `serialize_object` wrote to `data`."""
    working_directory, import_path, exceptions.is_command_line, plugin_files, imports, body = (
        pickle.loads(data)
    )
    if os.path.isdir(working_directory):
        os.chdir(working_directory)
    sys.path += [entry for entry in import_path if entry not in sys.path]
    # Use the source from the start of the run, so a worker needs no file and ignores later edits.
    for file, code in plugin_files.values():
        seed_globals()
        load_file(Path(file), code)
    for name in imports:  # each under seed 0, as in the main process
        with suppress(ImportError):  # what a worker cannot import is sent by value
            import_seeded(partial(import_module, name))
    seed_globals()
    return pickle.loads(body)


def _is_local_module(module: ModuleType) -> bool:
    """Return whether `module` is user code other than the main script or a plugin file."""
    file = getattr(module, "__file__", None)
    is_entry_module = module.__name__ == "__main__" or module.__name__.startswith(
        FILE_MODULE_PREFIX
    )
    return bool(file and not is_entry_module and not file.startswith(get_system_directories()))


def _is_installed(module_name: str | None) -> bool:
    module = sys.modules.get(module_name or "")
    return module is not None and not is_user_module(module)


def _is_importable(module: ModuleType) -> bool:
    """Return whether importing the name of `module` in a new process would load the same file."""
    top_name, *submodule_names = module.__name__.split(".")
    spec = next(filter(None, (finder.find_spec(top_name, None) for finder in sys.meta_path)), None)
    for name in submodule_names:
        spec = spec and PathFinder.find_spec(name, spec.submodule_search_locations or [])
    return bool(spec and spec.origin == module.__file__)


def _get_singleton(module_name: str, attribute_path: str) -> object:
    return attrgetter(attribute_path)(import_module(module_name))

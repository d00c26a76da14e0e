"""The variables of a problem, collected and digested exactly as formats 1 and 2 did."""

import dis
import inspect
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace

import numpy as np

from ga_plugins.plugins.fingerprint_schema import compute_digest
from ga_plugins.plugins.value_digests import get_framework_attribute_names, is_framework_class
from ga_plugins.utils.modules import FILE_MODULE_PREFIX, get_system_directories

WRAPPER_TYPES = (property, cached_property, partial, staticmethod, classmethod, MethodType)
SCALAR_TYPES = (int, float, str, bytes, type(None))
COLLECTION_TYPES = (list, tuple, dict)
SAVED_FILE_MODULE_PREFIX = "ga_plugins.modules."
"""The value of `FILE_MODULE_PREFIX` in formats 1 and 2. The repr of a class contains it."""
FRAMEWORK_CLASS_PATTERN = re.compile(r"<class 'ga_plugins\.(?!modules\.)")

type NamedValues = list[tuple[str, object]]


class LegacyVariables:
    """The digests of the variables that are reachable from `roots`, by their saved names.

    The traversal enters no library, and no user module other than `module` and the main script.
    """

    def __init__(self, roots: Iterable[object], module: ModuleType | None) -> None:
        self.scalar_digests: dict[str, str] = {}
        self.collection_digests: dict[str, str] = {}
        self.source_files: set[Path] = set()
        """The files of the other user modules that are reachable."""
        self.incomparable_names: set[str] = set()
        """The variables whose repr contains a module name of ga_plugins, which may have moved."""
        self.has_framework_subclass = False
        """Whether a class inherits from ga_plugins, so that saved names may no longer exist."""
        self._module = module
        pending = [("self", root) for root in roots if not isinstance(root, ModuleType)]
        visited: dict[int, object] = {}  # holds each value, so that its id is not reused
        while pending:
            name, value = pending.pop()
            if isinstance(value, SCALAR_TYPES + COLLECTION_TYPES) or _is_array(value):
                self._add_digest(name, value)
            elif id(value) not in visited:
                visited[id(value)] = value
                pending += self._get_children(name, value)

    def _add_digest(self, name: str, value: object) -> None:
        if isinstance(value, SCALAR_TYPES):
            self.scalar_digests[name] = compute_digest(repr(value))
        elif isinstance(value, COLLECTION_TYPES):
            with suppress(RecursionError):
                text = _format_value(value)
                if FRAMEWORK_CLASS_PATTERN.search(text):
                    self.incomparable_names.add(name)
                elif " at 0x" not in text:
                    self.collection_digests[name] = compute_digest(text)
        else:
            with suppress(Exception):  # such as a tensor on a GPU
                array = np.asarray(value)
                content = (
                    _format_value(array.tolist()) if array.dtype.hasobject else array.tobytes()
                )
                self.collection_digests[name] = compute_digest(content)

    def _get_children(self, name: str, value: object) -> NamedValues:
        if isinstance(value, WRAPPER_TYPES):
            functions = [getattr(value, key, None) for key in ("fget", "func", "__func__")]
            return [(name, function) for function in functions if function is not None]
        if not isinstance(value, FunctionType | type | ModuleType):
            if not isinstance(value, SimpleNamespace) and self._is_library_code(type(value)):
                return []
            framework_names = get_framework_attribute_names(type(value))
            self.has_framework_subclass |= bool(framework_names)
            attributes = [
                (f"{name}.{key}", item)
                for key, item in getattr(value, "__dict__", {}).items()
                if not (key in framework_names and key.startswith("_"))
            ]
            return [(name, type(value)), *attributes]
        if self._is_library_code(value):
            return []
        module = inspect.getmodule(value)
        if module and module is not self._module and module.__name__ != "__main__":
            self.source_files.add(Path(str(module.__file__)))
            # The digest of the file does not cover the contents of a closure.
            if not getattr(value, "__closure__", None):
                return []
        if isinstance(value, type):
            self.has_framework_subclass |= any(map(is_framework_class, value.__mro__))
            return [
                (key, member)
                for base in value.__mro__[:-1]
                if not is_framework_class(base)
                for key, member in vars(base).items()
                if not key.startswith(("__", "_abc"))
            ]
        return _get_read_variables(value) if isinstance(value, FunctionType) else []

    def _is_library_code(self, value: object) -> bool:
        module = inspect.getmodule(value)
        if module is None or module.__name__ == "__main__":
            return False
        if module is self._module and not module.__name__.startswith("ga_plugins.api"):
            return False
        file = getattr(module, "__file__", None)
        return not file or file.startswith(get_system_directories())


def _is_array(value: object) -> bool:
    return hasattr(type(value), "__array__")


def _get_read_variables(function: FunctionType) -> NamedValues:
    """Return the globals and closure variables that `function` reads and never assigns."""
    instructions = _list_instructions(function.__code__)
    assigned_names = {
        name for opname, name in instructions if opname in ("STORE_GLOBAL", "STORE_DEREF")
    }
    loaded_names = [str(name) for opname, name in instructions if opname == "LOAD_GLOBAL"]
    namespace = function.__globals__
    variables = {name: namespace[name] for name in loaded_names if name in namespace}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            variables[name] = cell.cell_contents
    return [(name, value) for name, value in variables.items() if name not in assigned_names]


@lru_cache(maxsize=1024)
def _list_instructions(code: CodeType) -> NamedValues:
    """Return `(opname, argument)` for each instruction of `code` and of its nested code."""
    instructions: NamedValues = []
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            instructions += _list_instructions(instruction.argval)
        else:
            instructions.append((instruction.opname, instruction.argval))
    return instructions


def _format_value(value: object) -> str:
    """Return a repr of `value` that does not depend on the hash seed."""
    if isinstance(value, set | frozenset):
        return repr(sorted(map(_format_value, value)))
    if isinstance(value, dict):
        return repr(sorted(map(_format_value, value.items())))
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    return repr(value).replace(FILE_MODULE_PREFIX, SAVED_FILE_MODULE_PREFIX)

"""Digests of Python values that do not depend on addresses or on the hash seed."""

import array
import datetime
import inspect
import itertools
import os
import random
import re
import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from contextlib import AbstractContextManager, suppress
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cached_property, partial, partialmethod
from pathlib import PurePath
from types import (
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import NamedTuple, cast

import numpy as np

from ga_plugins.plugins.fingerprint_schema import compute_digest
from ga_plugins.utils.modules import FILE_MODULE_PREFIX, get_system_directories, is_user_module

VALUE_METHOD = "value"
SCALAR_TYPES = frozenset({type(None), bool, int, float, complex, str, bytes})
MAPPING_TYPES = (dict, frozendict, MappingProxyType, ChainMap, UserDict)
_SEQUENCE_TYPES = (list, tuple, deque, UserList, array.array, ValuesView)
_SET_TYPES = (set, frozenset, KeysView, ItemsView)
_PRINTABLE_TYPES = (
    *(int, float, complex, str, bytes, Decimal, Fraction, range, slice, itertools.repeat),
    *(datetime.date, datetime.time, datetime.timedelta),
)
_RANDOM_TYPES = (random.Random, np.random.Generator, np.random.RandomState, np.random.BitGenerator)
_MAX_DEPTH = 50
_MAX_SEARCHED_LENGTH = 64
"""A longer container is not searched for code while only imports are being resolved."""
_PICKLE_PROTOCOL = 4


class ValueDigest(NamedTuple):
    value: str
    library_state: str = ""
    """A digest of the internals of library objects, which a library's next version may change."""
    is_collection: bool = False
    is_resource: bool = False
    """Whether it holds something like a lock or a connection, which belongs to one process."""


def is_user_code(value: object) -> bool:
    """Return whether `value` is a function, class or module from outside any installation."""
    if isinstance(value, FunctionType):
        return not value.__code__.co_filename.startswith((*get_system_directories(), "<frozen "))
    if isinstance(value, type):
        # A notebook or `exec` can define a class in a namespace that is no module.
        if (module := sys.modules.get(value.__module__)) and is_user_module(module):
            return True
        if value.__module__.partition(".")[0] == "ga_plugins":
            return False
        members = vars(value).values()
        return any(
            type(member) is FunctionType
            and is_user_code(member)
            and member.__code__.co_filename != "<string>"
            for member in members
        )
    return isinstance(value, ModuleType) and is_user_module(value)


def is_record(value: object) -> bool:
    """Return whether the attributes of `value` are the user's data, and all of its data."""
    if type(value) is SimpleNamespace:
        return True
    is_builtin = any(
        base.__module__ in ("builtins", "enum", "random") for base in type(value).__mro__[:-1]
    )
    is_container = isinstance(value, (*MAPPING_TYPES, *_SEQUENCE_TYPES))
    if is_builtin or is_container or hasattr(type(value), "__array__"):
        return False
    return is_user_code(type(value))


def is_resource(value: object) -> bool:
    """Return whether `value` is a library object like a file, a lock, a pool or an iterator."""
    is_stateful = isinstance(value, AbstractContextManager | Iterator) or value is os.environ
    return is_stateful and not is_user_code(type(value))


def get_attributes(value: object) -> dict[str, object]:
    """Return the attributes of the instance `value`, from its `__dict__` and its slots."""
    attributes = {}
    with suppress(AttributeError):
        attributes = dict(object.__getattribute__(value, "__dict__"))
    for base in type(value).__mro__:
        for name, member in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(member, MemberDescriptorType):
                with suppress(AttributeError):  # not yet assigned
                    attributes[name] = member.__get__(value)
    return attributes


def is_framework_class(cls: type) -> bool:
    """Return whether ga_plugins itself defines `cls`."""
    module_name = cls.__module__
    return module_name.startswith("ga_plugins.") and not module_name.startswith(FILE_MODULE_PREFIX)


def get_framework_attribute_names(cls: type) -> set[str]:
    """Return the attribute names that `cls` has only from its base classes in ga_plugins."""
    framework_names: set[str] = set()
    user_names: set[str] = set()
    for base in cls.__mro__:
        names = framework_names if is_framework_class(base) else user_names
        names.update(vars(base), vars(base).get("__static_attributes__", ()))
    return framework_names - user_names


def get_record_fields(record: object) -> dict[str, object]:
    """Return the attributes of `record`, without those that a release of ga_plugins may rename.

    The settings of a base class from ga_plugins, such as a genome, are represented by its repr.
    """
    attributes = get_attributes(record)
    framework_base = next(filter(is_framework_class, type(record).__mro__), None)
    if framework_base is None:
        return attributes
    excluded_names = get_framework_attribute_names(type(record))
    fields = {name: item for name, item in attributes.items() if name not in excluded_names}
    base_repr = inspect.getattr_static(framework_base, "__repr__")
    if base_repr is not object.__repr__:
        fields["__repr__"] = base_repr(record)
    return fields


class ValueDigester:
    """Digest values recursively, and pass the user's code in them to `on_user_code`.

    With `skip_data`, only search for code.
    """

    def __init__(
        self, on_user_code: Callable[[FunctionType | type | ModuleType], None], skip_data: bool
    ) -> None:
        self.package_versions = {f"python {sys.version_info.major}.{sys.version_info.minor}"}
        """What the digests of library state depend on."""
        self._on_user_code = on_user_code
        self._skip_data = skip_data
        self._memo: dict[int, tuple[object, ValueDigest]] = {}
        self._depth = 0

    def hash_value(self, value: object) -> ValueDigest:
        if type(value) in SCALAR_TYPES:
            return ValueDigest("" if self._skip_data else compute_digest(_format_scalar(value)))
        if id(value) in self._memo:
            return self._memo[id(value)][1]
        if self._depth > _MAX_DEPTH:
            return ValueDigest("too deep")
        # The memo holds `value` so that its id is not reused.
        self._memo[id(value)] = value, ValueDigest("cycle")
        self._depth += 1
        try:
            digest = self._hash_object(value)
        except Exception:  # it cannot be inspected, like a tensor on a GPU or a connection
            digest = ValueDigest(type(value).__name__, is_resource=True)
        self._depth -= 1
        self._memo[id(value)] = value, digest
        return digest

    def search_inherited_attributes(self, record: object) -> None:
        """Search the attributes that `get_record_fields(record)` omits for the user's code."""
        if any(map(is_framework_class, type(record).__mro__)):
            self.hash_value(get_attributes(record))

    def _hash_object(self, value: object) -> ValueDigest:
        if isinstance(value, FunctionType | type | ModuleType):
            return self._hash_code(value)
        if type(value) in (list, tuple, dict, np.ndarray):  # the common types skip the tests below
            return cast(ValueDigest, self._hash_data(value))
        if is_user_code(type(value)):
            self._on_user_code(type(value))
        if isinstance(value, _RANDOM_TYPES):
            return ValueDigest("random generator")
        if parts := _unwrap_callable(value):
            return self._combine_digests("callable", parts)
        if isinstance(value, Enum):
            return self._combine_digests("enum", [value.name, value.value])
        if is_record(value):
            self.search_inherited_attributes(value)
            return self._combine_digests(type(value).__name__, [get_record_fields(value)])
        if (digest := self._hash_data(value)) is None:
            return self._hash_library_object(value)
        if is_user_code(type(value)):  # a subclass of a container can have attributes too
            attributes = self.hash_value(get_attributes(value))
            return digest._replace(value=compute_digest(digest.value + attributes.value))
        return digest

    def _hash_code(self, value: FunctionType | type | ModuleType) -> ValueDigest:
        if is_user_code(value):
            self._on_user_code(value)
            return ValueDigest("user code")
        if isinstance(value, FunctionType) and value.__closure__:
            # A library's decorator or factory holds the user's function and arguments.
            contents = [cell.cell_contents for cell in value.__closure__]
            return self._hash_internals(value.__code__.co_name, value.__globals__, contents)
        return ValueDigest(compute_digest(value.__name__))

    def _hash_data(self, value: object) -> ValueDigest | None:
        """Return the digest of a container, an array or a standard value type, or else None."""
        if isinstance(value, PurePath):
            # An absolute path differs when a project moves, and for each temporary directory.
            file_name = value.name if value.suffix else ""
            return self.hash_value(file_name if value.is_absolute() else value.as_posix())
        if isinstance(value, re.Pattern):
            return self._combine_digests("pattern", [value.pattern, value.flags])
        if isinstance(value, bytearray | memoryview):
            return self.hash_value(bytes(value))._replace(is_collection=True)
        if isinstance(value, _PRINTABLE_TYPES):
            return self.hash_value(str(value))
        if isinstance(value, MAPPING_TYPES):
            self.hash_value(getattr(value, "default_factory", None))
            return self._hash_items("mapping", value.items(), len(value), is_ordered=False)
        if isinstance(value, _SET_TYPES):
            return self._hash_items("set", value, len(value), is_ordered=False)
        if isinstance(value, _SEQUENCE_TYPES):
            return self._hash_items("sequence", value, len(value), is_ordered=True)
        if hasattr(type(value), "__array__"):
            return self._hash_array(value)
        return None

    def _hash_items(
        self, label: str, items: Iterable[object], length: int, is_ordered: bool
    ) -> ValueDigest:
        if self._skip_data and length > _MAX_SEARCHED_LENGTH:
            return ValueDigest(label)
        items = list(items)
        if self._skip_data:
            for item in items:
                self.hash_value(item)
            return ValueDigest(label)
        if set(map(type, items)) <= SCALAR_TYPES:
            texts = list(map(_format_scalar, items))
            digest = ValueDigest(compute_digest(f"{label}{texts if is_ordered else sorted(texts)}"))
        else:
            if label == "set":  # functions are reported in an order that addresses do not decide
                items.sort(
                    key=lambda item: (
                        item.__code__.co_firstlineno if type(item) is FunctionType else 0
                    )
                )
            digest = self._combine_digests(label, items, is_ordered)
        return digest._replace(is_collection=True)

    def _hash_array(self, value: object) -> ValueDigest:
        if self._skip_data:
            return ValueDigest("array")
        ndarray = np.asarray(value)
        content = ndarray.tolist() if ndarray.dtype.hasobject else compute_digest(ndarray.tobytes())
        parts = [ndarray.shape, ndarray.dtype.str, content]
        if isinstance(value, np.ma.MaskedArray):
            parts.append(np.ma.getmaskarray(value))
        # The row and column labels of a data frame, and the field names of a structured array.
        labels = [list(axis) for axis in getattr(value, "axes", ())] or ndarray.dtype.names
        return self._combine_digests("array", [*parts, labels])._replace(
            is_collection=ndarray.ndim > 0
        )

    def _hash_library_object(self, value: object) -> ValueDigest:
        name = type(value).__name__
        if type(value).__module__.partition(".")[0] == "ga_plugins":
            # A genome or an operator is compared by its settings, and here only searched for code.
            self.hash_value(get_attributes(value))
            return ValueDigest("ga_plugins")
        if self._skip_data or is_resource(value):
            return ValueDigest(name, is_resource=True)
        reduced = value.__reduce_ex__(_PICKLE_PROTOCOL)
        if isinstance(reduced, str):  # a global, such as `math.sin` or `numpy.sin`
            return self.hash_value(reduced)
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced]
        return self._hash_internals(name, {"__name__": type(value).__module__}, parts)

    def _hash_internals(
        self, name: str, namespace: Mapping[str, object], parts: list[object]
    ) -> ValueDigest:
        package = str(namespace.get("__name__")).partition(".")[0]
        state = self._combine_digests(name, parts)
        if package == "ga_plugins":  # a release may rename the function
            return ValueDigest(package, is_resource=state.is_resource)
        if state.is_resource:
            return ValueDigest(name, is_resource=state.is_resource)
        if package not in sys.stdlib_module_names:
            version = getattr(sys.modules.get(package), "__version__", "")
            self.package_versions.add(f"{package} {version}")
        return ValueDigest(name, compute_digest(state.value + state.library_state))

    def _combine_digests(
        self, label: str, parts: Iterable[object], is_ordered: bool = True
    ) -> ValueDigest:
        digests = list(map(self.hash_value, parts))
        if not is_ordered:
            digests.sort()
        states = "".join(digest.library_state for digest in digests)
        return ValueDigest(
            compute_digest(f"{label}{[digest.value for digest in digests]}"),
            compute_digest(states) if states else "",
            is_resource=any(digest.is_resource for digest in digests),
        )


def _format_scalar(value: object) -> str:
    return hex(value) if type(value) is int else ascii(value)  # `repr` limits an int's digits


def _unwrap_callable(value: object) -> list[object]:
    """Return what a wrapper of a function holds, or an empty list if `value` is no wrapper."""
    if isinstance(value, partial | partialmethod):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if callable(value) and not is_user_code(type(value)):
        attributes = get_attributes(value)
        if "__wrapped__" in attributes:  # such as `lru_cache`, `numpy.vectorize` or `numba.njit`
            return [attributes["__wrapped__"]]
    return []

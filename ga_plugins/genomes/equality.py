"""Decide when two options, or two genes of any type, are the same."""

import io
import itertools
import pickle
from collections.abc import Hashable, Iterable
from types import FunctionType
from weakref import WeakKeyDictionary

from ga_plugins.exceptions import PluginError

MAX_NESTING_DEPTH = 8  # deeper containers, and therefore cyclic ones, compare by identity

_serial_numbers: WeakKeyDictionary[object, int] = WeakKeyDictionary()
_serial_counter = itertools.count()


def get_equality_key(value: object, depth: int = 0) -> Hashable:
    """Return a key that is equal only for values that equal `value` and have the same types.

    `depth` is the nesting depth of `value` in a recursive call.
    """
    if isinstance(value, list | tuple | dict):
        if depth == MAX_NESTING_DEPTH:
            return id(value)
        items = value.items() if isinstance(value, dict) else value
        return type(value), tuple(get_equality_key(item, depth + 1) for item in items)
    if isinstance(value, frozenset):
        return type(value), frozenset(get_equality_key(item, depth + 1) for item in value)
    try:
        hash(value)
    except TypeError:
        return id(value)
    return type(value), value


def find_first_equal_indices(items: Iterable[object]) -> list[int] | None:
    """Return the index of each item's first equal item, or None if all `items` are distinct."""
    first_indices: dict[Hashable, int] = {}
    indices = [
        first_indices.setdefault(get_equality_key(item), index) for index, item in enumerate(items)
    ]
    return indices if len(first_indices) < len(indices) else None


class _StatePickler(pickle.Pickler):
    """Write classes and functions as serial numbers, so that local ones are accepted too."""

    def persistent_id(self, value: object) -> int | None:
        if isinstance(value, type | FunctionType):
            return _serial_numbers.setdefault(value, next(_serial_counter))
        return None


def encode_state(gene: object) -> dict[str, str]:
    """Return the type and state of `gene` in JSON types, for comparison within this process."""
    buffer = io.BytesIO()
    try:
        _StatePickler(buffer).dump(gene)
    except (pickle.PicklingError, TypeError) as error:
        raise PluginError(
            f"Genes of type {type(gene).__name__} cannot be compared: {error}. "
            "Define the methods dump and load on the genome."
        ) from None
    return {"state": buffer.getvalue().hex()}

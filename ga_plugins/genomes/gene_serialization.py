"""Convert the genes of a custom genome to JSON types and back."""

import math
from collections.abc import Callable, Iterable
from typing import NoReturn

import numpy as np

from ga_plugins.exceptions import PluginError, truncate_repr

# The tags are part of the saved format.
_FLOAT_TAG = "float"
_TYPES_BY_TAG: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


def serialize_gene(gene: object, serialize_other: Callable[[object], object]) -> object:
    """Return `gene` in JSON types. A tuple, set, dict or non-finite float becomes `{tag: data}`.

    `serialize_other` is called for an object of any other type, including a subclass.
    """
    if gene is None or type(gene) in (bool, int, str):
        return gene
    if type(gene) is float:
        return gene if math.isfinite(gene) else {_FLOAT_TAG: str(gene)}
    if type(gene) is list:
        return [serialize_gene(item, serialize_other) for item in gene]
    if type(gene) in _TYPES_BY_TAG.values() and isinstance(gene, Iterable):
        items = convert_to_ordered_list(gene.items() if type(gene) is dict else gene, "A gene")
        return {type(gene).__name__: serialize_gene(items, serialize_other)}
    if getattr(gene, "ndim", None) == 0 and hasattr(gene, "item"):
        # No Python number holds NumPy's extended precision.
        is_extended_precision = isinstance(gene, np.longdouble | np.clongdouble)
        if not is_extended_precision:
            return serialize_gene(gene.item(), serialize_other)
    return serialize_other(gene)


def deserialize_gene(data: object) -> object:
    """Return the gene that `serialize_gene` converted to `data`."""
    if isinstance(data, dict):
        ((tag, content),) = data.items()
        if tag == _FLOAT_TAG:
            return float(content)
        return _TYPES_BY_TAG[tag](deserialize_gene(content))
    if isinstance(data, list):
        return [deserialize_gene(item) for item in data]
    return data


def reject_gene(gene: object) -> NoReturn:
    """Raise the error for a `gene` that has no JSON representation."""
    raise PluginError(
        f"A gene of type {type(gene).__name__} cannot be saved or sent to a worker. "
        "Define the methods dump and load on the genome."
    )


def convert_to_ordered_list[T](items: Iterable[T], parameter: str) -> list[T]:
    """Return `items` as a list. `parameter` names them in an error.

    A set is sorted, because its order differs between processes and would change seeded results.
    """
    if not isinstance(items, Iterable):
        raise PluginError(f"{parameter} must be a list, got {truncate_repr(items)}.")
    return sorted(items, key=repr) if isinstance(items, set | frozenset) else list(items)

"""Labels: the options or items that the genes of a categorical genome refer to by index."""

from collections.abc import Iterable, Mapping, Sequence

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Genome, Scalar
from ga_plugins.genomes.gene_serialization import convert_to_ordered_list
from ga_plugins.utils.values import convert_to_json

_CONTAINER_TYPES = (Mapping, list, tuple, set, frozenset)
_MAX_REPR_LENGTH = 80


def find_label_index(item: object, labels: Sequence[object]) -> int:
    """Return the index of `item` in `labels`, matched by identity or else by its JSON form."""
    for index, label in enumerate(labels):
        if label is item:
            return index
    item_json = convert_to_json(item)
    matches = [index for index, label in enumerate(labels) if convert_to_json(label) == item_json]
    if not matches:
        raise ValueError(f"{item!r} is not one of the options")
    # True equals 1, so a match of the same type takes precedence.
    return next((index for index in matches if type(labels[index]) is type(item)), matches[0])


def read_labels[T](items: Iterable[T], parameter: str) -> list[T]:
    """Return `items` as a list. `parameter` names them in an error.

    Reject an item that is or contains a part or a genome, because it would never be sampled.
    """
    labels = convert_to_ordered_list(items, parameter)
    pending_values: list[object] = list(labels)
    visited_ids = set()
    while pending_values:
        value = pending_values.pop()
        if isinstance(value, Scalar | Genome):
            raise PluginError(
                f"{parameter} must be fixed values, got {truncate_repr(value, _MAX_REPR_LENGTH)} "
                "among them. Make it a separate part of Mixed, with a Choice that selects "
                "whether it is used."
            )
        if isinstance(value, _CONTAINER_TYPES) and id(value) not in visited_ids:
            visited_ids.add(id(value))
            pending_values.extend(value.values() if isinstance(value, Mapping) else value)
    return labels

"""Digests of parts of an array, so that a write to one element does not hide an edit of another."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ga_plugins.plugins.fingerprint_schema import compute_digest

ELEMENT_SEPARATOR = "#element"
MAX_SPLIT_SIZE = 64


def compute_partial_digests(
    array: NDArray[np.generic], written_indices: Sequence[Any]
) -> dict[str, str]:
    """Return digests of the parts of `array` that may be constant, by the suffix of their keys.

    `written_indices` has the index of each assignment to `array`, or None where it is computed.
    If all are known, the other elements share one digest. Otherwise each element of a small array
    has its own, which is dropped once the element is seen to change.
    """
    if array.dtype.hasobject:
        return {}
    if written_indices and None not in written_indices:
        is_constant = np.ones(array.shape, dtype=bool)
        with suppress(IndexError):  # The index is a field name, or is out of range.
            for index in written_indices:
                is_constant[index] = False
            return {"#constant": compute_digest(array[is_constant].tobytes())}
    if array.size > MAX_SPLIT_SIZE:
        return {}
    return {
        f"{ELEMENT_SEPARATOR}{index}": compute_digest(element.tobytes())
        for index, element in enumerate(array.flat)
    }

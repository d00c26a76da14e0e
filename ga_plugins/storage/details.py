"""An evaluation's constraints and `info` in a compact binary form."""

import json
import operator
import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise, takewhile

import numpy as np

from ga_plugins.core.scores import NO_DETAIL, EvaluationDetail
from ga_plugins.storage.schema import SavedDetail
from ga_plugins.utils.values import convert_to_json

type Names = tuple[tuple[str, ...], ...]

SCALAR_TYPES = frozenset({float, int, str, bool, type(None)})
MAX_ITEM_BYTES = 8


def create_detail(
    inequalities: Mapping[str, float], equalities: Mapping[str, float], info: Mapping[str, object]
) -> SavedDetail:
    """Return the saved form of the named `inequalities`, `equalities` and `info`."""
    values = [*inequalities.values(), *equalities.values()]
    return SavedDetail(
        names=_compress_names((tuple(inequalities), tuple(equalities), tuple(info))),
        constraints=struct.pack(f"<{len(values)}d", *values),
        info=[_convert_info(value) for value in info.values()],
    )


def dump_detail(detail: EvaluationDetail) -> SavedDetail | None:
    """Return the saved form of `detail`, which is None if it is empty."""
    if detail is NO_DETAIL:
        return None
    return create_detail(detail.violation, detail.equality, detail.info)


def load_detail(saved: SavedDetail | None) -> EvaluationDetail:
    """Return the detail that `saved` holds."""
    if saved is None:
        return NO_DETAIL
    inequality_names, equality_names, info_names = _decompress_names(saved.names)
    inequality_count = len(inequality_names)
    values = struct.unpack(f"<{inequality_count + len(equality_names)}d", saved.constraints)
    return EvaluationDetail(
        violation=dict(zip(inequality_names, values[:inequality_count], strict=True)),
        equality=dict(zip(equality_names, values[inequality_count:], strict=True)),
        info=dict(zip(info_names, saved.info, strict=True)),
    )


@lru_cache(maxsize=16)
def _compress_names(names: Names) -> bytes:
    return zlib.compress(json.dumps([list(_remove_prefixes(group)) for group in names]).encode())


@lru_cache(maxsize=16)
def _decompress_names(data: bytes) -> Names:
    return tuple(tuple(_restore_prefixes(group)) for group in json.loads(zlib.decompress(data)))


def _remove_prefixes(names: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yield the length of the prefix that each name shares with the one before, and its suffix.

    Numbered names then repeat, and compress ten times as well.
    """
    for previous, name in pairwise(["", *names]):
        length = len(list(takewhile(bool, map(operator.eq, previous, name, strict=False))))
        yield length, name[length:]


def _restore_prefixes(pairs: Iterable[tuple[int, str]]) -> Iterator[str]:
    name = ""
    for length, suffix in pairs:
        name = name[:length] + suffix
        yield name


def _convert_info(value: object) -> object:
    """Return `value` in JSON's types, except that arrays of numbers and infinities are kept."""
    if type(value) in SCALAR_TYPES:
        return value
    if type(value) is np.ndarray and value.ndim and value.dtype.kind in "biuf":
        return value if value.itemsize <= MAX_ITEM_BYTES else value.astype(float)
    if isinstance(value, Mapping):
        return {str(key): _convert_info(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if SCALAR_TYPES.issuperset(map(type, value)):
            return list(value)
        return [_convert_info(item) for item in value]
    return float(value) if isinstance(value, np.floating) else convert_to_json(value)

"""The base class of genomes with a fixed count of numeric genes, which both engines support."""

import math
import operator
import struct
from array import array
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import (
    Batch,
    Condition,
    Genes,
    Genome,
    Individual,
    Rows,
    compute_key,
)
from ga_plugins.genomes.equality import find_first_equal_indices, get_equality_key
from ga_plugins.utils.rng import get_random

MAX_GENES = 10_000_000
MAX_INTEGER_BOUND = 2**62
MAX_REAL_BOUND = 1e300  # so that the arithmetic of the operators cannot overflow
DECODE_PROBE_COUNT = 20

type Shape = int | tuple[int, ...]
type Bound[T] = T | Sequence[Bound[T]] | Rows
"""One number for all genes, or one per gene or per column."""


class Vector(Genome, builtin=True):
    """`n` genes between `low` and `high`. Each bound is a number, or a list with one per gene.

    If `n` is a tuple, the solution is nested lists of that shape. The genes remain a flat list.
    """

    dtype: np.dtype
    """The element type of an array of genes."""
    labels: Sequence[object] | None = None
    """The items that the genes refer to, or None if the genes are the items."""
    bounded = True
    gene_type: ClassVar[type] = Integral
    """The abstract type of a valid gene."""

    def __init__(
        self,
        n: Shape,
        low: Bound[float],
        high: Bound[float],
        dtype: DTypeLike,
        *,
        when: Condition | None = None,
    ) -> None:
        super().__init__(when=when)
        # These attribute names are in the saved fingerprints of problems that hold a subclass.
        dimensions = n if isinstance(n, tuple) and n else [n]
        self.shape = tuple(map(self._validate_gene_count, dimensions))
        self.n = self._validate_gene_count(math.prod(self.shape))
        self._shown = self.shape if len(self.shape) > 1 else self.n  # `n` as the repr prints it
        self.dtype = np.dtype(dtype)
        self.low = self._parse_bound(low)
        self.high = self._parse_bound(high)
        self._low = np.asarray(self.low)
        self._high = np.asarray(self.high)
        self._uniform = self._low.ndim == self._high.ndim == 0  # all genes have the same bounds
        if np.any(self._low > self._high):
            raise PluginError(
                f"{type(self).__name__} requires low <= high, "
                f"got low={truncate_repr(low)}, high={truncate_repr(high)}."
            )

    def _validate_gene_count(self, gene_count: object) -> int:
        if not isinstance(gene_count, Integral) or not 1 <= int(gene_count) <= MAX_GENES:
            raise PluginError(
                f"{type(self).__name__} requires from 1 to {MAX_GENES:,} genes, "
                f"got {truncate_repr(gene_count)}."
            )
        return int(gene_count)

    def _parse_bound(self, bound: object) -> Any:
        """Validate `bound`. Return one number if all genes share it, or else one per gene."""
        class_name = type(self).__name__
        values: Genes = [bound]
        if isinstance(bound, Iterable) and getattr(bound, "ndim", 1) > 0:
            values = list(bound)
            if len(self.shape) > 1:
                with suppress(ValueError):  # one bound per column, or one per element
                    values = np.broadcast_to(np.array(values, object), self.shape).ravel().tolist()
            if len(values) != self.n:
                raise PluginError(
                    f"{class_name} requires one bound for each of its {self.n} genes, "
                    f"got {len(values)} bounds."
                )
        for value in values:
            if constraint := self._find_violated_constraint(value):
                raise PluginError(
                    f"{class_name}: bounds must be {constraint}, got {truncate_repr(value)}."
                )
        # DEAP's operators require built-in numbers and lists.
        numbers = list(map(int if self.gene_type is Integral else float, values))
        return numbers if len(set(numbers)) > 1 else numbers[0]

    def _find_violated_constraint(self, bound: float) -> str | None:
        is_number = isinstance(bound, self.gene_type)
        if self.gene_type is Integral:
            is_valid = is_number and abs(int(bound)) < MAX_INTEGER_BOUND
            return None if is_valid else "integers between -2**62 and 2**62"
        if not is_number or not abs(bound) < math.inf:
            return "finite numbers"
        if int(abs(bound)) >= MAX_REAL_BOUND:
            return f"between {-MAX_REAL_BOUND} and {MAX_REAL_BOUND}, or the operators overflow"
        return None

    @property
    def size(self) -> int:
        return self.n

    @property
    def is_value_equal_to_genes(self) -> bool:
        return type(self).decode is Vector.decode and len(self.shape) == 1

    @cached_property
    def wide_dtype(self) -> np.dtype:
        """The dtype that a vectorized fitness receives, wide enough that sums cannot overflow."""
        return np.dtype(np.int64 if self.gene_type is Integral else np.float64)

    def iter_bounds(self) -> Iterable[tuple[Any, Any]]:
        """Iterate over the `(low, high)` of each gene."""
        if self._uniform:
            return [(self.low, self.high)] * self.n
        lows, highs = np.broadcast_arrays(self._low, self._high)
        return zip(lows.tolist(), highs.tolist(), strict=True)

    def sample(self) -> Genes:
        randint = get_random().randint
        return [randint(low, high) for low, high in self.iter_bounds()]

    def sample_rows(self, count: int, rng: np.random.Generator) -> Rows:
        """Return `count` random individuals, drawn from `rng`, as the rows of an array."""
        return rng.integers(self.low, self.high, (count, self.n), self.dtype.type, endpoint=True)

    def probe_uniform_sampling(self) -> bool:
        return self._has_builtin_samples()

    def decode(self, genes: Genes) -> Any:
        return genes[:] if len(self.shape) == 1 else self._nest_items(genes)

    def encode(self, value: Iterable[object]) -> Genes:
        return [operator.index(item) for item in self._flatten_solution(value)]

    def decode_rows(self, rows: Rows) -> Rows:
        """Return a copy of `rows` in the genome's shape, as a vectorized fitness receives it."""
        wide_rows = rows.astype(self.wide_dtype)
        return wide_rows if len(self.shape) == 1 else wide_rows.reshape(len(rows), *self.shape)

    def _nest_items(self, items: Genes) -> Genes:
        for size in reversed(self.shape[1:]):
            items = [items[start : start + size] for start in range(0, len(items), size)]
        return items

    def _flatten_solution(self, value: Iterable[object]) -> Genes:
        items: Genes = list(value)
        for size in self.shape[1:]:
            if any(not hasattr(row, "__len__") or len(row) != size for row in items):
                raise ValueError(f"it must be nested lists of the shape {self.shape}")
            items = [item for row in items for item in row]
        return items

    def copy(self, genes: Genes) -> Individual:
        return Individual(genes)

    def dump(self, genes: Genes) -> Genes:
        return genes[:]

    def load(self, data: Iterable[object]) -> Genes:
        return list(data)

    def compute_keys(self, batch: Batch) -> list[bytes]:
        rows = self._pack_key_rows(batch)
        if self.canonical_indices is None:
            return [compute_key(row.tobytes()) for row in rows]
        return [
            compute_key(row.tobytes()) for row in self._map_labels(rows, self.canonical_indices)
        ]

    def _pack_key_rows(self, batch: Batch) -> Rows:
        """Return the rows that `compute_keys` digests for `batch`."""
        return self.pack_genes(batch)

    def _map_labels(self, rows: Rows, indices: Rows) -> Iterable[Rows]:
        """Return the items of each solution in `rows`, each as its entry in `indices`."""
        return indices[rows].astype(self.dtype)

    @cached_property
    def canonical_indices(self) -> Rows | None:
        """For each label, the index of the first equal one. None if no two are interchangeable."""
        indices = find_first_equal_indices(self.labels or ())
        if indices is None:
            return None
        if self._is_overridden("decode"):  # it may distinguish equal labels by their indices
            for genes in self.sample_rows(DECODE_PROBE_COUNT, np.random.default_rng(0)).tolist():
                expected, actual = self._builtin_type.decode(self, genes), self.decode(genes)
                if get_equality_key(actual) != get_equality_key(expected):
                    return None
        return np.array(indices)

    def distinguish_equal_labels(self) -> Self:
        """Return the genome for a vectorized fitness, which receives indices and not labels."""
        if self.canonical_indices is None:
            return self
        genome = copy(self)
        genome.canonical_indices = None
        return genome

    def pack_genes(self, individuals: Batch) -> Rows:
        """Return `individuals` as the rows of an array."""
        if isinstance(individuals, np.ndarray):
            return individuals
        if individuals and all(isinstance(genes, array) for genes in individuals):
            buffer = bytearray().join(individuals)  # type: ignore[arg-type]
        elif self.dtype.itemsize == 1:  # [:] returns a built-in list, which converts fastest
            buffer = bytearray().join([bytearray(genes[:]) for genes in individuals])
        else:
            pack_row = struct.Struct(f"{self.n}{self.dtype.char}").pack
            buffer = bytearray().join([pack_row(*genes) for genes in individuals])
        return np.frombuffer(buffer, self.dtype).reshape(-1, self.n)

    def fault(self, genes: Genes) -> str | None:
        if len(genes) != self.n:
            return f"it has {len(genes)} genes, not {self.n}"
        if not all(issubclass(gene_type, self.gene_type) for gene_type in set(map(type, genes))):
            invalid_gene = next(gene for gene in genes if not isinstance(gene, self.gene_type))
            expected_type = "a whole number" if self.gene_type is Integral else "a number"
            return f"the gene {invalid_gene!r} is not {expected_type}"
        return self._find_range_fault(genes)

    def _find_range_fault(self, genes: Genes) -> str | None:
        if self._uniform and min(genes) >= self.low and max(genes) <= self.high:
            return None
        for index, (gene, (low, high)) in enumerate(zip(genes, self.iter_bounds(), strict=True)):
            if not low <= gene <= high:
                return f"gene {index} is {gene}, outside {low}..{high}"
        return None

    def has_valid_rows(self, rows: Rows) -> bool:
        """Return whether all `rows` are valid."""
        if self._uniform:
            # argmin and argmax both return the index of a NaN, and are faster than min and max.
            return bool(
                self.low <= rows.item(rows.argmin()) <= rows.item(rows.argmax()) <= self.high
            )
        return bool((rows >= self._low).all() and (rows <= self._high).all())

    def revert_invalid_rows(self, children: Rows, parents: Rows) -> None:
        """Repair `children` in place. Replace a row that stays invalid with that of `parents`."""
        for index, genes in enumerate(children.tolist()):
            self.repair(genes)
            children[index] = parents[index] if self.fault(genes) else genes

    def repair(self, genes: Genes) -> None:
        self.clip_genes(genes)

    def clip_genes(self, genes: Genes) -> None:
        """Clip `genes` to the bounds, in place."""

    def clip_rows(self, rows: Rows) -> None:
        """Clip all `rows` to the bounds, in place."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._shown}, {self.low}, {self.high})"

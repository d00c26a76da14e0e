"""A selection of items with a bounded size."""

from collections.abc import Iterable, Sequence
from numbers import Integral

import numpy as np

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Condition, Genes, Rows
from ga_plugins.genomes.labels import find_label_index, read_labels
from ga_plugins.genomes.vector import Vector
from ga_plugins.utils.rng import get_random
from ga_plugins.utils.values import convert_to_json


class Subset(Vector, builtin=True):
    """`k` of the `items`, or of 0..n-1. `k` may be a range, (low, high).

    The solution lists the selected items in their original order. The genes are one bit per item.
    """

    kind = "subset"

    def __init__(
        self,
        items: int | Iterable[object],
        k: int | Sequence[int],
        *,
        when: Condition | None = None,
    ) -> None:
        if isinstance(items, Iterable):
            self.labels = read_labels(items, "Subset's items")
        item_count = self._validate_gene_count(items if self.labels is None else len(self.labels))
        super().__init__(item_count, 0, 1, np.int8, when=when)
        size_bounds: list[object] = list(k) if isinstance(k, tuple | list) else [k, k]
        match size_bounds:
            case [Integral() as low, Integral() as high] if 0 <= int(low) <= int(high) <= self.n:
                self.min_size = int(low)
                self.max_size = int(high)
            case _:
                raise PluginError(
                    f"Subset's k must be a count or (low, high) within 0..{self.n}, "
                    f"got {truncate_repr(k)}."
                )

    def sample(self) -> Genes:
        generator = get_random()
        size = generator.randint(self.min_size, self.max_size)
        return self._create_mask(generator.sample(range(self.n), size))

    def sample_rows(self, count: int, rng: np.random.Generator) -> Rows:
        sizes = rng.integers(self.min_size, self.max_size, (count, 1), endpoint=True)
        return rng.permuted((np.arange(self.n) < sizes).astype(self.dtype), axis=1)

    def _create_mask(self, indices: Iterable[int]) -> Genes:
        genes = [0] * self.n
        for index in indices:
            genes[index] += 1
        return genes

    def decode(self, genes: Genes) -> Genes:
        return [item for item, bit in zip(self.labels or range(self.n), genes, strict=True) if bit]

    def _map_labels(self, rows: Rows, indices: Rows) -> Iterable[Rows]:
        return [indices[mask] for mask in rows.astype(bool)]

    def encode(self, value: Iterable[object]) -> Genes:
        unused_items = dict(enumerate(self.labels or range(self.n)))
        selected_indices = []
        for item in value:  # equal items are assigned successive indices
            position = find_label_index(item, list(unused_items.values()))
            index = list(unused_items)[position]
            selected_indices.append(index)
            del unused_items[index]
        return self._create_mask(selected_indices)

    def _find_range_fault(self, genes: Genes) -> str | None:
        if (fault := super()._find_range_fault(genes)) or self.min_size <= sum(
            genes
        ) <= self.max_size:
            return fault
        return f"it has {sum(genes)} items, not {self._format_size_range()}"

    def has_valid_rows(self, rows: Rows) -> bool:
        sizes = rows.sum(axis=1)
        return (
            super().has_valid_rows(rows)
            and self.min_size <= sizes.min() <= sizes.max() <= self.max_size
        )

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxSubset", "mutation": "mutSubset", "population": 30}

    def _format_size_range(self) -> str:
        if self.min_size == self.max_size:
            return str(self.max_size)
        return f"({self.min_size}, {self.max_size})"

    def __repr__(self) -> str:
        items = self.n if self.labels is None else convert_to_json(self.labels)
        return f"Subset({items}, {self._format_size_range()})"

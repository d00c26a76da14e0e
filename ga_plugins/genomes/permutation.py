"""An ordering of items."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from ga_plugins.genomes.base import Condition, Genes, Rows
from ga_plugins.genomes.labels import find_label_index, read_labels
from ga_plugins.genomes.vector import Vector
from ga_plugins.utils.rng import get_random
from ga_plugins.utils.values import convert_to_json


class Permutation(Vector, builtin=True):
    """An ordering of `items`, or of 0..n-1. The solution lists the items; genes are 0..n-1."""

    kind = "permutation"

    def __init__(self, items: int | Iterable[object], *, when: Condition | None = None) -> None:
        if isinstance(items, Iterable):
            self.labels = read_labels(items, "Permutation's items")
        item_count = self._validate_gene_count(items if self.labels is None else len(self.labels))
        dtype = np.int16 if item_count <= np.iinfo(np.int16).max else np.int32
        super().__init__(item_count, 0, item_count - 1, dtype, when=when)

    def sample(self) -> Genes:
        return get_random().sample(range(self.n), self.n)

    def sample_rows(self, count: int, rng: np.random.Generator) -> Rows:
        rows = np.tile(np.arange(self.n, dtype=self.dtype), (count, 1))
        return rng.permuted(rows, axis=1, out=rows)

    def decode(self, genes: Genes) -> Genes:
        labels = self.labels
        return genes[:] if labels is None else [labels[gene] for gene in genes]

    def encode(self, value: Iterable[object]) -> Genes:
        if self.labels is None:
            return super().encode(value)
        # Equal items are assigned successive indices.
        indices_by_label: dict[str, list[int]] = {}
        for index, label in enumerate(self.labels):
            indices_by_label.setdefault(repr(convert_to_json(label)), []).append(index)
        genes = []
        for item in value:
            unused_indices = indices_by_label.get(repr(convert_to_json(item)), [])
            gene = (
                unused_indices[0]
                if len(unused_indices) == 1
                else find_label_index(item, self.labels)
            )
            if len(unused_indices) > 1:
                gene = gene if gene in unused_indices else unused_indices[0]
                unused_indices.remove(gene)
            genes.append(gene)
        return genes

    def _find_range_fault(self, genes: Genes) -> str | None:
        if (fault := super()._find_range_fault(genes)) or len(set(genes)) == self.n:
            return fault
        duplicate_gene = Counter(genes).most_common(1)[0][0]
        missing_gene = min(set(range(self.n)) - set(genes))
        duplicate_item, missing_item = self.decode([duplicate_gene, missing_gene])
        return f"it repeats {duplicate_item!r} and lacks {missing_item!r}"

    def has_valid_rows(self, rows: Rows) -> bool:
        return bool((np.sort(rows, axis=1) == np.arange(self.n, dtype=rows.dtype)).all())

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxOrdered", "mutation": "mutReorder", "population": 30}

    def __repr__(self) -> str:
        return f"Permutation({self.n if self.labels is None else convert_to_json(self.labels)})"

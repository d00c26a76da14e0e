"""Non-negative fractions that sum to 1."""

import math
from collections.abc import Iterable

import numpy as np

from ga_plugins.genomes.base import Batch, Condition, Genes, Rows, convert_to_list
from ga_plugins.genomes.reals import Reals

SUM_TOLERANCE = 1e-6


class Simplex(Reals, builtin=True):
    """`n` non-negative fractions that sum to 1.

    The genes are weights from 0 to 1, and `decode` divides them by their sum, so every operator
    for reals preserves validity.
    """

    def __init__(self, n: int, *, when: Condition | None = None) -> None:
        super().__init__(self._validate_gene_count(n), 0.0, 1.0, when=when)

    def decode(self, genes: Genes) -> list[float]:
        total = math.fsum(genes)
        return [gene / total for gene in genes] if total else [1 / self.n] * self.n

    def encode(self, value: Iterable[object]) -> Genes:
        fractions = super().encode(value)
        if abs(sum(fractions) - 1) > SUM_TOLERANCE:
            raise ValueError(f"its fractions sum to {sum(fractions):g}, not 1")
        return fractions

    def expose_genes(self, genes: Genes) -> list[float]:
        return self.decode(genes)

    def decode_rows(self, rows: Rows) -> Rows:
        totals = rows.sum(axis=1, keepdims=True)
        fractions = np.full(rows.shape, 1 / self.n)
        np.divide(rows, totals, out=fractions, where=totals > 0)
        return fractions

    def compute_keys(self, batch: Batch) -> list[bytes]:
        # Use the exact sum of `decode`: genes that differ by rounding may have equal fractions.
        return super().compute_keys(
            [Simplex.decode(self, genes) for genes in convert_to_list(batch)]
        )

    def __repr__(self) -> str:
        return f"Simplex({self.n})"

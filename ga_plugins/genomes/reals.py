"""A vector of floats, decoded as a list or as a NumPy array."""

import math
from array import array
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Batch, Condition, Genes, Rows
from ga_plugins.genomes.log_scale import decode_logarithm, encode_logarithm
from ga_plugins.genomes.vector import Bound, Shape, Vector
from ga_plugins.utils.rng import get_random


def _encode_bound(bound: float | list[float]) -> float | list[float]:
    return list(map(math.log, bound)) if isinstance(bound, list) else math.log(bound)


class Reals(Vector, builtin=True):
    """`n` floats from `low` to `high`. The solution is a list.

    With `bounded=False`, the range applies only to the initial population. With `log`, all orders
    of magnitude are equally likely, and the genes and their bounds are natural logarithms.
    """

    kind = "reals"
    gene_type = Real
    is_logarithmic = False

    def __init__(
        self,
        n: Shape,
        low: Bound[float],
        high: Bound[float],
        bounded: bool = True,
        *,
        log: bool = False,
        when: Condition | None = None,
    ) -> None:
        super().__init__(n, low, high, np.float64, when=when)
        self.bounded = bounded
        if log:
            self._apply_log_scale()

    def _apply_log_scale(self) -> None:
        """Replace the bounds of the genes with their logarithms."""
        if not self.bounded:
            raise PluginError("Reals with log=True requires bounded=True, got bounded=False.")
        if np.any(self._low <= 0):
            raise PluginError(
                f"Reals with log=True requires low above 0, got {truncate_repr(self.low)}."
            )
        self.is_logarithmic = True
        self._value_low, self._value_high = self.low, self.high
        self._value_bounds = list(self.iter_bounds())
        self.low, self.high = _encode_bound(self.low), _encode_bound(self.high)
        self._low, self._high = np.asarray(self.low), np.asarray(self.high)

    def scale_ranges(self, fraction: float) -> float | list[float]:
        """Return `fraction` of each gene's range: one float, or a list with one per gene."""
        scaled_ranges: float | list[float] = ((self._high - self._low) * fraction).tolist()
        return scaled_ranges

    def sample(self) -> Genes:
        # The same genes as random.uniform returns, in half the time.
        draw_fraction = get_random().random
        return [low + (high - low) * draw_fraction() for low, high in self.iter_bounds()]

    def sample_rows(self, count: int, rng: np.random.Generator) -> Rows:
        return rng.uniform(self.low, self.high, (count, self.n))

    def encode(self, value: Iterable[object]) -> Genes:
        values = [float(item) for item in self._flatten_solution(value)]
        return list(map(encode_logarithm, values)) if self.is_logarithmic else values

    def decode(self, genes: Genes) -> Any:
        return super().decode(self._decode_logarithms(genes) if self.is_logarithmic else genes)

    def _decode_logarithms(self, genes: Genes) -> list[float]:
        return [
            decode_logarithm(gene, low, high)
            for gene, (low, high) in zip(genes, self._value_bounds, strict=True)
        ]

    def _compute_value_rows(self, rows: Rows) -> Rows:
        if not self.is_logarithmic:
            return rows
        return np.array(list(map(self._decode_logarithms, rows.tolist()))).reshape(rows.shape)

    def decode_rows(self, rows: Rows) -> Rows:
        return super().decode_rows(self._compute_value_rows(rows))

    def _pack_key_rows(self, batch: Batch) -> Rows:
        return self._compute_value_rows(self.pack_genes(batch))

    @property
    def is_value_equal_to_genes(self) -> bool:
        has_plain_decode = type(self).decode is Reals.decode and not self.is_logarithmic
        return has_plain_decode and len(self.shape) == 1

    def clip_genes(self, genes: Genes) -> None:
        if isinstance(genes, array):
            return self.clip_rows(np.frombuffer(genes))
        if not self.bounded:
            return
        if self._uniform and self.low <= min(genes) <= max(genes) <= self.high:
            return
        clipped_genes = [
            low if gene < low else high if gene > high else gene
            for gene, (low, high) in zip(genes, self.iter_bounds(), strict=False)
        ]
        genes[:] = clipped_genes + genes[self.n :]  # `fault` reports any surplus genes

    def clip_rows(self, rows: Rows) -> None:
        if self.bounded:
            np.minimum(np.maximum(rows, self._low, out=rows), self._high, out=rows)

    def _find_range_fault(self, genes: Genes) -> str | None:
        if not all(map(math.isfinite, genes)):
            return "a gene is not finite"
        if not self.is_logarithmic:
            return super()._find_range_fault(genes) if self.bounded else None
        for index, (gene, (low, high)) in enumerate(zip(genes, self.iter_bounds(), strict=True)):
            if not low <= gene <= high:
                low_value, high_value = self._value_bounds[index]
                return f"element {index} is outside {low_value}..{high_value}"
        return None

    def has_valid_rows(self, rows: Rows) -> bool:
        return super().has_valid_rows(rows) if self.bounded else bool(np.isfinite(rows).all())

    def defaults(self) -> dict[str, object]:
        mutation = "mutPolynomialBounded" if self.bounded else "mutGaussian"
        return {"crossover": "cxBlend", "mutation": mutation}

    def __repr__(self) -> str:
        if self.is_logarithmic:
            bounds = f"{self._value_low}, {self._value_high}"
            return f"{type(self).__name__}({self._shown}, {bounds}, log=True)"
        if self.bounded:
            return super().__repr__()
        return f"{super().__repr__().removesuffix(')')}, bounded=False)"


class Box(Reals, builtin=True):
    """Reals whose solution is a NumPy array, as a function written for SciPy expects."""

    def decode(self, genes: Genes) -> Rows:
        return np.array(genes, float)

    @property
    def is_value_equal_to_genes(self) -> bool:
        return True

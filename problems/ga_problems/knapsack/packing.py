"""The genome of `knapsack` and its mutation."""

import numpy as np
from numpy.typing import NDArray

from ga_plugins import Bits
from ga_problems.knapsack.reader import Items

CAPACITY_TOLERANCE = 1e-14  # relative, so that 0.1 + 0.2 fits a capacity of 0.3
INT32_LIMIT = 2**31


class Packing(Bits):
    """One bit per item. The genes request items, and the solution is those of them that fit.

    Items are packed in descending order of value per weight, so every solution is feasible.
    """

    def __init__(self, items: Items) -> None:
        super().__init__(len(items.values))
        self.items = items
        with np.errstate(all="ignore"):
            self.order = np.argsort(-items.values / items.weights, kind="stable")
        self._values, self._weights = items.values[self.order], items.weights[self.order]
        self._capacity = items.capacity * (1 + CAPACITY_TOLERANCE)
        if not (self._weights % 1).any() and max(self._weights.sum(), self._capacity) < INT32_LIMIT:
            self._weights = self._weights.astype(np.int32)  # ten times faster to sum than floats

    def select_items(self, genes: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Return a mask of the packed items for each row of `genes`, ordered by `self.order`."""
        requested = genes.astype(bool).take(self.order, axis=1)
        return self._pack_items(requested, np.zeros_like(requested))

    def _pack_items(
        self, requested: NDArray[np.bool_], packed: NDArray[np.bool_]
    ) -> NDArray[np.bool_]:
        """Add to `packed` each `requested` item that fits. Both are in the order `self.order`."""
        weights = self._weights
        remaining_capacity = np.full((len(packed), 1), self._capacity).astype(weights.dtype)
        remaining_capacity -= np.einsum("ij,j->i", packed, weights)[:, None]
        row_indices = np.arange(len(packed))
        pending = requested & ~packed & (weights <= remaining_capacity)
        # Each iteration packs the pending items up to the first that does not fit.
        while len(row_indices):
            cumulative_weights = (pending * weights).cumsum(axis=1, dtype=weights.dtype)
            fits = cumulative_weights <= remaining_capacity
            remaining_capacity -= cumulative_weights[
                np.arange(len(row_indices)), fits.argmin(axis=1) - 1, None
            ]
            packed[row_indices] |= pending & fits
            pending &= ~fits & (weights <= remaining_capacity)
            has_pending = pending.any(axis=1)
            row_indices, pending, remaining_capacity = (
                row_indices[has_pending],
                pending[has_pending],
                remaining_capacity[has_pending],
            )
        return packed

    def exchange_items(self, genes: NDArray[np.integer], rng: np.random.Generator) -> None:
        """Insert and remove about one random item in each row of `genes`, then refill it.

        Inserted items are packed first, so they displace items of any value per weight. The genes
        of items that are not packed are cleared, since they would refill the space that is freed.
        """
        packed = self.select_items(genes)
        packed_counts = packed.sum(axis=1, keepdims=True)
        group_sizes = np.where(packed, packed_counts, self.n - packed_counts)
        flipped = rng.random(packed.shape) * (group_sizes + 1) < 1
        children = self._pack_items(flipped & ~packed, np.zeros_like(packed))
        children = self._pack_items(packed & ~flipped, children)
        genes[:, self.order] = self._pack_items(~flipped, children)

    def compute_values(self, genes: NDArray[np.integer]) -> NDArray[np.float64]:
        """Return the total value of the packed items for each row of `genes`."""
        return np.asarray(np.einsum("ij,j->i", self.select_items(genes), self._values))

    def decode(self, genes: list[int]) -> list[int]:
        packed = np.zeros(self.n, int)
        packed[self.order] = self.select_items(np.array([genes]))[0]
        return list(packed.tolist())

"""The numeric genes of a genome as coordinates in the unit cube."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Genes, Genome, Rows
from ga_plugins.genomes.bits import Bits
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.subset import Subset
from ga_plugins.genomes.vector import Vector

NUMERIC_KINDS = ("reals", "ints", "bits", "text")
UNORDERED_KINDS = ("bits", "text")
MAX_EXACT_INTEGER = 2**52
MAX_UNBOUNDED_GENE = 1e150


class UnitCube:
    """Each value of an integer gene has an equal interval. A constant gene has no coordinate.

    `dimension` is 0 for a genome that is more than numbers, such as a permutation or a tree.
    With `relaxes_subsets`, a `Subset` has the coordinates of `Bits`, and its size is not enforced.
    """

    def __init__(self, genome: Genome, relaxes_subsets: bool = False) -> None:
        self._is_mixed = isinstance(genome, Mixed)
        self._conditional_genome = (
            genome if isinstance(genome, Mixed) and genome.requirements else None
        )
        parts = genome.blocks if isinstance(genome, Mixed) else [genome]
        if relaxes_subsets:
            parts = [Bits(part.n) if isinstance(part, Subset) else part for part in parts]
        blocks = [part for part in parts if isinstance(part, Vector) and part.kind in NUMERIC_KINDS]
        self.dimension = self.real_count = self.unordered_count = 0
        if len(blocks) < len(parts):
            return

        def collect_values(get_value: Callable[[Vector], object], dtype: type) -> Rows:
            return np.concatenate(
                [np.broadcast_to(np.array(get_value(block), dtype), block.n) for block in blocks]
            )

        column_ranges = pairwise(accumulate([block.n for block in blocks], initial=0))
        self._blocks = list(zip(blocks, column_ranges, strict=True))
        self._gene_lows = low = collect_values(lambda block: block.low, float)
        high = collect_values(lambda block: block.high, float)
        is_integer = collect_values(lambda block: block.kind != "reals", bool)
        if np.abs([low, high])[:, is_integer].max(initial=0) >= MAX_EXACT_INTEGER:
            return
        self._free_columns = free = np.flatnonzero(high > low)
        self.dimension = len(free)
        self.is_integer = is_integer[free]
        self.is_unordered = collect_values(lambda block: block.kind in UNORDERED_KINDS, bool)[free]
        self.is_bounded = collect_values(lambda block: block.bounded, bool)[free]
        self.real_count = int(np.count_nonzero(~self.is_integer))
        self.unordered_count = int(np.count_nonzero(self.is_unordered))
        padding = np.where(self.is_integer, 0.5, 0.0)
        self.width = (high - low)[free] + 2 * padding
        """The range of a real gene, or the count of values of an integer gene."""
        self._origin = low[free] - padding
        self._min_genes = np.where(self.is_bounded, low[free], -MAX_UNBOUNDED_GENE)
        self._max_genes = np.where(self.is_bounded, high[free], MAX_UNBOUNDED_GENE)
        self.low = np.where(self.is_bounded, 0.0, -np.inf)
        self.high = np.where(self.is_bounded, 1.0, np.inf)

    def encode(self, individuals: Sequence[EvaluatedIndividual]) -> Rows:
        """Return a row of coordinates for each of `individuals`."""
        return self._encode_genes([individual.genes for individual in individuals])

    def _encode_genes(self, rows: Sequence[Genes | Rows]) -> Rows:
        if self._is_mixed:
            rows = [[gene for block in genes for gene in block] for genes in rows]
        genes = np.array(rows, float)
        if self.dimension < len(self._gene_lows):
            genes = genes[:, self._free_columns]
        return np.asarray((genes - self._origin) / self.width)

    def _compute_genes(self, coordinates: Rows) -> Rows:
        genes: Rows = self._origin + coordinates * self.width
        if self.real_count < self.dimension:
            genes = np.where(self.is_integer, np.rint(genes), genes)
        return np.minimum(np.maximum(genes, self._min_genes, out=genes), self._max_genes, out=genes)

    def round_coordinates(self, coordinates: Rows) -> Rows:
        """Return the coordinates of the valid solutions that `coordinates` decode to."""
        return np.asarray((self._compute_genes(coordinates) - self._origin) / self.width)

    def _compute_all_genes(self, coordinates: Rows) -> Rows:
        """Return the genes of each row of `coordinates`, including the constant ones."""
        rows = genes = self._compute_genes(coordinates)
        if self.dimension < len(self._gene_lows):
            rows = np.tile(self._gene_lows, (len(genes), 1))
            rows[:, self._free_columns] = genes
        return rows

    def find_active_coordinates(self, coordinates: Rows) -> Rows:
        """Return a mask of the rows `coordinates` that is false where a part is inactive."""
        if not self._conditional_genome:
            return np.ones(coordinates.shape, bool)
        genes = self._compute_all_genes(coordinates)
        is_active = np.ones(genes.shape, bool)
        column_ranges = [column_range for _, column_range in self._blocks]
        for location, requirements in self._conditional_genome.requirements.items():
            start, stop = column_ranges[location.block_index]
            if location.gene_index is not None:
                start, stop = start + location.gene_index, start + location.gene_index + 1
            for block_index, gene_index, option_indices in requirements:
                options = genes[:, column_ranges[block_index][0] + gene_index, None]
                is_active[:, start:stop] &= (options == list(option_indices)).any(1, keepdims=True)
        return is_active[:, self._free_columns]

    def reset_inactive_coordinates(self, coordinates: Rows) -> Rows:
        """Return the rows `coordinates` with a constant in each inactive part.

        Equal solutions then have equal coordinates, so a model sees no variance in those parts.
        """
        if not self._conditional_genome:
            return coordinates
        defaults = self._encode_genes([self._conditional_genome.default_genes])
        return np.where(self.find_active_coordinates(coordinates), coordinates, defaults)

    def decode(self, coordinates: Rows) -> Batch:
        """Return valid genes for each row of `coordinates`."""
        rows = self._compute_all_genes(coordinates)
        parts = [
            rows[:, start:stop].astype(block.dtype, copy=False)
            for block, (start, stop) in self._blocks
        ]
        if not self._is_mixed:
            return parts[0]
        return list(map(list, zip(*(part.tolist() for part in parts), strict=True)))

    def sample_latin_hypercube(self, count: int, rng: np.random.Generator) -> Rows:
        """Return `count` rows that cover each coordinate's range evenly."""
        strata = rng.permuted(np.tile(np.arange(count), (self.dimension, 1)), axis=1).T
        return np.ascontiguousarray((strata + rng.random(strata.shape)) / count)

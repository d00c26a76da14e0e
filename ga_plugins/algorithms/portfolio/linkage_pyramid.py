"""The parameter-less population pyramid (P3) of Goldman and Punch, 2014.

A *climber* is a random solution that is improved by hill climbing, and then by copying clusters of
linked genes from the solutions of each level. Whenever it has improved, it joins the next level.
"""

from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np
lazy from scipy.cluster import hierarchy
lazy from scipy.special import entr

from ga_plugins.genomes.base import Rows

HILL_CLIMBING_LEVEL = -1
MAX_TRIED_VALUES = 8
MAX_INDICATOR_COLUMNS, MAX_LEVEL_SIZE = 600, 1000
DISTANCE_JITTER = 1e-9


class Climber(TypedDict):
    row: Rows
    scores: list[float]
    """Empty until `row` is evaluated."""
    level: int
    has_improved: bool
    changes: list[list[int]]
    """What is left to try, from the end: `[gene, value]` in hill climbing, or else clusters."""


@dataclass
class PyramidState:
    levels: list[Rows] = field(default_factory=list)
    climbers: list[Climber] = field(default_factory=list)
    finished_count: int = 0


class Pyramid:
    """Asks for rows of value indices, one for each climber, and is told their scores."""

    def __init__(
        self, option_counts: list[int], rng: np.random.Generator, state: PyramidState
    ) -> None:
        self._option_counts, self._rng, self.state = option_counts, rng, state

    def add_climber(self, row: Rows) -> None:
        """Start a climber at `row`."""
        self.state.climbers.append(
            Climber(row=row, scores=[], level=HILL_CLIMBING_LEVEL, has_improved=True, changes=[])
        )

    def ask(self, count: int) -> Rows:
        state, rows = self.state, list[Rows]()
        while len(rows) < max(count, len(state.climbers)):
            if len(rows) == len(state.climbers):
                self.add_climber(self._rng.integers(self._option_counts))
            if (row := self._create_candidate(state.climbers[len(rows)])) is None:
                del state.climbers[len(rows)]
                state.finished_count += 1
            else:
                rows.append(row)
        return np.array(rows)

    def tell(self, rows: Rows, score_rows: list[list[float]]) -> None:
        for climber, row, scores in zip(self.state.climbers, rows, score_rows, strict=True):
            if not climber["scores"] or scores < climber["scores"]:
                climber["row"], climber["scores"], climber["has_improved"] = row, scores, True
            elif scores == climber["scores"] and climber["level"] != HILL_CLIMBING_LEVEL:
                climber["row"] = row

    def _create_candidate(self, climber: Climber) -> Rows | None:
        """Return the next row that `climber` tries, or None if it has passed the top level."""
        row = climber["row"].copy()
        if not climber["scores"]:
            return row
        while climber["changes"] or self._advance_climber(climber):
            if not climber["changes"]:
                continue
            change = climber["changes"].pop()
            if climber["level"] == HILL_CLIMBING_LEVEL:
                gene, row[gene] = change
                return row
            donors = self.state.levels[climber["level"]][:, change]
            differing = (donors != row[change]).any(axis=1).nonzero()[0]
            if len(differing):
                row[change] = donors[differing[int(self._rng.random() * len(differing))]]
                return row
        return None

    def _advance_climber(self, climber: Climber) -> bool:
        """Give `climber` its next changes. Return False if it has passed the top level."""
        levels, row = self.state.levels, climber["row"]
        has_improved, climber["has_improved"] = climber["has_improved"], False
        if climber["level"] == HILL_CLIMBING_LEVEL and has_improved:
            climber["changes"] = self._list_single_changes(row.tolist())
            return True
        level = climber["level"] = climber["level"] + 1
        if has_improved or not level:
            if level == len(levels):
                levels.append(row[None])
            elif not (levels[level] == row).all(axis=1).any():
                levels[level] = np.vstack([levels[level][1 - MAX_LEVEL_SIZE :], row])
        if level == len(levels):
            return False
        climber["changes"] = find_clusters(levels[level], self._rng)
        return True

    def _list_single_changes(self, values: list[int]) -> list[list[int]]:
        """List the other values of each gene. Of many, take steps of log-uniform length."""
        changes = []
        for gene in self._rng.permutation(len(values)).tolist():
            count, value = self._option_counts[gene], values[gene]
            steps = list(range(1, count)) if count <= MAX_TRIED_VALUES else []
            if not steps:
                lengths = (count ** self._rng.random(MAX_TRIED_VALUES // 2)).astype(int).tolist()
                steps = sorted({*lengths, *(count - length for length in lengths)})
            changes += [[gene, (value + step) % count] for step in steps]
        return changes


def find_clusters(rows: Rows, rng: np.random.Generator) -> list[list[int]]:
    """Return the clusters of a linkage tree over the columns of `rows`, the largest first.

    Genes that always vary together are never split, and single genes are left to hill climbing.
    """
    genes = np.flatnonzero((rows != rows[0]).any(axis=0))
    if len(genes) <= 1:
        return []
    distances = compute_distances(rows[:, genes])
    distances += DISTANCE_JITTER * rng.random(len(distances))
    clusters = [[gene] for gene in genes.tolist()]
    is_useful = [False] * len(clusters)
    for first, second, distance, _ in hierarchy.linkage(distances, "average").tolist():
        clusters.append(clusters[int(first)] + clusters[int(second)])
        is_useful.append(True)
        if distance <= 2 * DISTANCE_JITTER:
            is_useful[int(first)] = is_useful[int(second)] = False
    useful = [clusters[index] for index in rng.permutation(len(clusters) - 1) if is_useful[index]]
    return sorted(useful, key=len, reverse=True)


def compute_distances(rows: Rows) -> Rows:
    """Return, for each pair of columns, 1 less their mutual information over their joint entropy.

    The result is condensed, as SciPy's `pdist` gives it. Many values are folded into a few bins.
    """
    row_count, gene_count = rows.shape
    bin_count = min(int(rows.max()) + 1, max(MAX_INDICATOR_COLUMNS // gene_count, 2))
    indicators = np.hstack([rows % bin_count == value for value in range(bin_count)])
    indicators = indicators.astype(np.float32)
    counts = (indicators.T @ indicators).astype(np.intp)
    terms = entr(np.arange(row_count + 1) / row_count)[counts]
    joint = terms.reshape(bin_count, gene_count, bin_count, gene_count).sum(axis=(0, 2))
    first, second = np.triu_indices(gene_count, 1)
    entropies, pairs = joint.diagonal(), joint[first, second]
    ratios = np.divide(
        entropies[first] + entropies[second], pairs, out=np.ones(len(pairs)), where=pairs > 0
    )
    return np.asarray(np.maximum(2 - ratios, 0))

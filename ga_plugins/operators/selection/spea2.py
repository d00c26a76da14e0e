"""The survivor selection of SPEA2."""

import math

import numpy as np
from deap import tools
from numpy.random import Generator
lazy from scipy.spatial.distance import cdist

from ga_plugins.core.fronts import Indices, rank_fronts
from ga_plugins.core.scores import Scores
from ga_plugins.operators.draws import Floats
from ga_plugins.operators.specs import Selection

BLOCK_SIZE = 256  # rows whose distances to all other rows are held in memory at once
MAX_TIED_ROWS = 8  # rows that one truncation step compares
MAX_COMPARED_NEIGHBOURS = 10


def _truncate_front(distances: Floats, k: int) -> Indices:
    """Remove the row nearest to its neighbours until `k` remain. `distances` is overwritten."""
    np.fill_diagonal(distances, np.inf)
    is_retained = np.ones(len(distances), bool)
    nearest_distances = distances.min(axis=1)
    for _ in range(len(distances) - k):
        is_tied = (nearest_distances == nearest_distances.min()) & is_retained
        tied_rows = np.flatnonzero(is_tied)[:MAX_TIED_ROWS]
        sort_keys = np.sort(distances[tied_rows], axis=1)[:, :MAX_COMPARED_NEIGHBOURS].tolist()
        removed_row = tied_rows[sort_keys.index(min(sort_keys))]
        affected_rows = np.flatnonzero(distances[:, removed_row] == nearest_distances)
        is_retained[removed_row] = False
        distances[:, removed_row] = distances[removed_row] = np.inf
        nearest_distances[affected_rows] = distances[affected_rows].min(axis=1)
        nearest_distances[removed_row] = np.inf
    return np.flatnonzero(is_retained)


def select_spea2_rows(costs: Scores, k: int, rng: Generator) -> Indices:
    """Truncate the first front of `costs` to `k` rows, or fill it by strength. `rng` is unused."""
    front = np.flatnonzero(rank_fronts(costs) == 0)
    if len(front) >= k:
        return front[_truncate_front(cdist(costs[front], costs[front], "sqeuclidean"), k)]
    row_count = len(costs)
    is_no_worse = np.ones((row_count, row_count), bool)
    for column in costs.T:
        is_no_worse &= column[:, None] <= column
    dominates = is_no_worse & ~is_no_worse.T
    strengths = dominates.sum(axis=1)
    neighbour_rank = min(math.isqrt(row_count), row_count - 1)
    fitness_blocks = []
    for start in range(0, row_count, BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        distances = np.partition(cdist(costs[block], costs), neighbour_rank, axis=1)
        densities = 1 / (distances[:, neighbour_rank] + 2)
        fitness_blocks.append(strengths @ dominates[:, block] + densities)
    return np.concatenate(fitness_blocks).argsort(kind="stable")[:k]


SPEA2 = Selection(
    "selSPEA2",
    tools.selSPEA2,
    array=select_spea2_rows,
    objectives="several",
    culls=True,
    is_builtin=True,
)

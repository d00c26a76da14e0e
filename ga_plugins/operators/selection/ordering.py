"""Selections that only compare fitnesses: truncation, tournaments and uniform sampling."""

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import Scores
from ga_plugins.operators.draws import draw_integers
from ga_plugins.operators.specs import Selection

PARTITION_RATIO = 4  # partitioning is faster than sorting above this many rows per selected row


def compute_sort_keys(costs: Scores) -> Scores | Indices:
    """Return one key per row of `costs`, in DEAP's lexicographic order. Equal rows tie."""
    if costs.shape[1] == 1:
        return costs[:, 0]
    return np.unique(costs, axis=0, return_inverse=True)[1].ravel()


def _find_smallest_keys(keys: Scores | Indices, k: int) -> Indices:
    """Return the indices of the `k` smallest `keys` in ascending order, breaking ties by index."""
    if not 0 < PARTITION_RATIO * k < len(keys):
        return keys.argsort(kind="stable")[:k]
    contiguous_keys = np.ascontiguousarray(keys)
    partitioned = contiguous_keys.copy()
    partitioned.partition(k - 1)
    indices: Indices = (contiguous_keys <= partitioned.item(k - 1)).nonzero()[0]
    order: Indices = contiguous_keys[indices].argsort(kind="stable")[:k]
    return indices[order]


def select_best_rows(costs: Scores, k: int, rng: Generator) -> Indices:
    """Select the `k` best rows of `costs`, best first. `rng` is unused."""
    return _find_smallest_keys(compute_sort_keys(costs), k)


BEST = Selection("selBest", tools.selBest, array=select_best_rows, culls=True, is_builtin=True)


def select_worst_rows(costs: Scores, k: int, rng: Generator) -> Indices:
    """Select the `k` worst rows of `costs`, worst first. `rng` is unused."""
    return _find_smallest_keys(-compute_sort_keys(costs), k)


WORST = Selection("selWorst", tools.selWorst, array=select_worst_rows, culls=True, is_builtin=True)


def select_random_rows(costs: Scores, k: int, rng: Generator) -> Indices:
    """Draw `k` rows of `costs` uniformly from `rng`, with replacement."""
    return draw_integers(rng, len(costs), k)


RANDOM = Selection(
    "selRandom", tools.selRandom, array=select_random_rows, objectives="any", is_builtin=True
)


def select_tournament_rows(costs: Scores, k: int, rng: Generator, tournsize: int) -> Indices:
    """Select the winners of `k` tournaments of `tournsize` rows of `costs`, drawn from `rng`."""
    contestants = draw_integers(rng, len(costs), (k, tournsize))
    winner_offsets = compute_sort_keys(costs)[contestants].argmin(axis=1)
    winner_offsets += np.arange(0, contestants.size, tournsize)
    winners: Indices = contestants.take(winner_offsets)
    return winners


TOURNAMENT = Selection(
    "selTournament",
    tools.selTournament,
    array=select_tournament_rows,
    defaults={"tournsize": 3},
    is_builtin=True,
)
DOUBLE_TOURNAMENT = Selection(
    "selDoubleTournament",
    tools.selDoubleTournament,
    fits=["tree", "sequence", "custom"],
    defaults={"fitness_size": 3, "parsimony_size": 1.4, "fitness_first": True},
    is_builtin=True,
)

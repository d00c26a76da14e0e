"""The survivor selection and the parent selection of NSGA-II."""

import math

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices, rank_fronts
from ga_plugins.core.scores import Scores
from ga_plugins.genomes.base import Individual
from ga_plugins.operators.draws import Floats
from ga_plugins.operators.specs import Selection
from ga_plugins.utils.rng import bind_random

GROUP_SIZE = 4  # DEAP's selTournamentDCD takes this many individuals from a shuffle at a time


def _compute_crowding_distances(costs: Scores) -> tuple[Indices, Floats]:
    """Return the rows of `costs` sorted by the last objective, and their crowding distances.

    The distances are computed over all rows, and are not divided by the objective count.
    """
    order, distances = np.arange(len(costs)), np.zeros(len(costs))
    for objective in range(costs.shape[1]):
        # As in DEAP, ties keep the order of the previous objective.
        values = costs[:, objective][order]
        permutation = values.argsort(kind="stable")
        order, distances, values = order[permutation], distances[permutation], values[permutation]
        if value_range := values[-1] - values[0]:
            inner_distances = distances[1:-1]
            inner_distances += (values[2:] - values[:-2]) / value_range
        distances[0] = distances[-1] = np.inf
    return order, distances


def select_nsga2_rows(costs: Scores, k: int, rng: Generator, nd: str = "log") -> Indices:
    """Select `k` rows of `costs` by front, then by crowding distance. `rng` and `nd` are unused."""
    ranks = rank_fronts(costs)
    selected: Indices = ranks.argsort(kind="stable")
    if 0 < k < len(costs):
        ranks = ranks[selected]
        start, end = ranks.searchsorted((ranks[k - 1], ranks[k - 1] + 1)).tolist()
        last_front = selected[start:end]
        order, distances = _compute_crowding_distances(costs.take(last_front, axis=0))
        least_crowded = distances.argpartition(end - k)[end - k :]
        least_crowded.sort()  # a front that stays ordered sorts faster in the next generation
        selected[start:k] = last_front[order[least_crowded]]
    return selected[:k]


NSGA2 = Selection(
    "selNSGA2",
    tools.selNSGA2,
    array=select_nsga2_rows,
    objectives="several",
    culls=True,
    is_builtin=True,
)


def select_crowded_tournament(individuals: list[Individual], k: int) -> list[Individual]:
    """Select `k` of `individuals` by binary tournaments on dominance, then crowding distance."""
    tools.emo.assignCrowdingDist(individuals)
    contestants = individuals * GROUP_SIZE if len(individuals) < GROUP_SIZE else individuals
    batch_size = len(contestants) // GROUP_SIZE * GROUP_SIZE
    selected: list[Individual] = []
    while len(selected) < k:
        selected += bind_random(tools.selTournamentDCD)(contestants, batch_size)
    return selected[:k]


def select_crowded_tournament_rows(costs: Scores, k: int, rng: Generator) -> Indices:
    """Apply `select_crowded_tournament` with `k` to the rows of `costs`, drawing from `rng`."""
    order, distances = _compute_crowding_distances(costs)
    # Two sequences of shuffles alternate in providing a group of contestants.
    group_count = math.ceil(k / GROUP_SIZE)
    sequence_length = GROUP_SIZE * group_count
    shuffle_count = math.ceil(sequence_length / len(costs))
    sequences = rng.random((2, shuffle_count, len(costs))).argsort().reshape(2, -1)
    groups = sequences[:, :sequence_length].reshape(2, group_count, GROUP_SIZE)
    contestants = groups.swapaxes(0, 1).ravel()[: 2 * k]
    rows, distances = order[contestants], distances[contestants]
    contestant_costs = costs.T.take(rows, axis=1)
    differences = contestant_costs[:, ::2] - contestant_costs[:, 1::2]
    is_better = np.logical_or.reduce(differences < 0)
    is_worse = np.logical_or.reduce(differences > 0)
    # A complete tie needs no further draw, because each pair is already in random order.
    first_wins = np.where(is_better == is_worse, distances[::2] >= distances[1::2], is_better)
    return np.where(first_wins, rows[::2], rows[1::2])


CROWDED_TOURNAMENT = Selection(
    "selTournamentDCD",
    select_crowded_tournament,
    array=select_crowded_tournament_rows,
    objectives="several",
    is_builtin=True,
)

"""Survivor selection for several objectives."""

import heapq
import math

import numpy as np

from ga_plugins.core.fronts import rank_fronts
from ga_plugins.core.scores import LARGE_COST, EvaluatedIndividual, compress_costs, stack_scores
from ga_plugins.genomes.base import Rows

MAX_NORMALIZED_COST = 1e9


def select_survivors(scores: Rows, count: int, tolerance: float = 0.0) -> list[int]:
    """Return `count` rows of `scores`: feasible ones by rank, then the others by violation.

    A row with a violation of at most `tolerance` counts as feasible.
    """
    is_feasible = (scores[:, 0] <= tolerance) & np.isfinite(scores).all(axis=1)
    feasible, infeasible = np.flatnonzero(is_feasible), np.flatnonzero(~is_feasible)
    if len(feasible) <= count:
        infeasible = infeasible[scores[infeasible, 0].argsort(kind="stable")]
        return [*feasible.tolist(), *infeasible.tolist()][:count]
    costs = compress_costs(scores[feasible, 1:])
    ranks = rank_fronts(costs)
    last_rank = np.partition(ranks, count - 1)[count - 1]
    accepted, contested = feasible[ranks < last_rank], feasible[ranks == last_rank]
    normalized = normalize_costs(costs[ranks == last_rank], costs[ranks <= last_rank])
    prune = _prune_by_hypervolume if costs.shape[1] == 2 else _prune_by_shifted_distance
    return [*accepted.tolist(), *contested[prune(normalized, count - len(accepted))].tolist()]


@np.errstate(over="ignore")  # The quotients are clipped.
def normalize_costs(costs: Rows, reference_costs: Rows) -> Rows:
    """Scale `costs` so that each column of `reference_costs` ranges from 0 to 1."""
    minima = reference_costs.min(axis=0)
    ranges = reference_costs.max(axis=0) - minima
    normalized: Rows = (costs - minima) / np.where(ranges > 0, ranges, 1)
    return np.maximum(np.minimum(normalized, MAX_NORMALIZED_COST), -MAX_NORMALIZED_COST)


def compute_margins(costs: Rows, front_costs: Rows) -> Rows:
    """Return how much each row of `costs` can increase before `front_costs` dominates it.

    This is the additive epsilon indicator. It is negative for a dominated row.
    """
    margins = front_costs[:, 0] - costs[:, :1]
    for column in range(1, costs.shape[1]):
        np.maximum(margins, front_costs[:, column] - costs[:, column, None], out=margins)
    return np.asarray(margins.min(axis=1))


def filter_promising(
    individuals: list[EvaluatedIndividual], population: list[EvaluatedIndividual]
) -> list[EvaluatedIndividual]:
    """Return the infeasible `individuals` that no feasible member of `population` dominates."""
    infeasible = [individual for individual in individuals if individual.violation]
    feasible = [individual for individual in population if not individual.violation]
    if not (feasible and infeasible):
        return infeasible
    costs = np.clip(stack_scores([*infeasible, *feasible])[:, 1:], -LARGE_COST, LARGE_COST)
    margins = compute_margins(costs[: len(infeasible)], costs[len(infeasible) :])
    return [infeasible[row] for row in np.flatnonzero(margins > 0).tolist()]


def _prune_by_hypervolume(costs: Rows, count: int) -> Rows:
    """Return a mask of `count` rows of the bi-objective front `costs`, as SMS-EMOA selects them."""
    order = costs[:, 0].argsort(kind="stable")
    first_costs, second_costs = costs[order].T.tolist()
    size = len(costs)
    predecessors, successors = list(range(-1, size - 1)), list(range(1, size + 1))

    def compute_contribution(index: int) -> float:
        predecessor, successor = predecessors[index], successors[index]
        if predecessor < 0 or successor == size:
            return math.inf
        width: float = first_costs[successor] - first_costs[index]
        return width * float(second_costs[predecessor] - second_costs[index])

    # A removal only increases the other contributions, so the heap holds lower bounds.
    heap = sorted((compute_contribution(index), index) for index in range(size))
    while len(heap) > count:
        bound, index = heapq.heappop(heap)
        if (contribution := compute_contribution(index)) > bound:
            heapq.heappush(heap, (contribution, index))
            continue
        if predecessors[index] >= 0:
            successors[predecessors[index]] = successors[index]
        if successors[index] < size:
            predecessors[successors[index]] = predecessors[index]
    is_kept = np.zeros(size, bool)
    is_kept[order[[index for _, index in heap]]] = True
    return is_kept


def _prune_by_shifted_distance(costs: Rows, count: int) -> Rows:
    """Return a mask of `count` rows of `costs`, dropping the one with the least lead each time."""
    leads = np.zeros((len(costs), len(costs)))
    for column in costs.T:
        leads += np.maximum(column - column[:, None], 0) ** 2
    np.fill_diagonal(leads, np.inf)
    rivals, min_leads = leads.argmin(axis=1), leads.min(axis=1)
    is_kept = np.ones(len(costs), bool)
    for _ in range(len(costs) - count):
        row = int(min_leads.argmin())
        while not is_kept[rivals[row]]:  # Its rival was dropped, so its lead has grown.
            rivals[row] = rival = leads[row].argmin()
            min_leads[row] = leads[row, rival]
            row = int(min_leads.argmin())
        is_kept[row], min_leads[row], leads[:, row] = False, np.inf, np.inf
    return is_kept

"""The survivor selection of NSGA-III."""

import math
from functools import lru_cache

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices, rank_fronts
from ga_plugins.core.scores import Scores
from ga_plugins.exceptions import InputError
from ga_plugins.genomes.base import Individual
from ga_plugins.operators.draws import Floats
from ga_plugins.operators.ranking import choose_sort_method
from ga_plugins.operators.specs import Selection

BLOCK_SIZE = 256  # rows that are projected onto the reference directions at once
MAX_REFERENCE_POINTS = 10_000
OFF_AXIS_WEIGHT = 1e6  # in the achievement scalarizing function that finds the extreme points
MIN_INTERCEPT = 1e-6


@lru_cache(maxsize=4)
def _create_reference_points(objective_count: int, k: int, p: int) -> Floats:
    """Return points with `p` divisions on `objective_count` axes. For `p=0`, at most `k` points."""
    if p and math.comb(objective_count + p - 1, p) > MAX_REFERENCE_POINTS:
        raise InputError(
            f"p must give at most {MAX_REFERENCE_POINTS:,} reference points for "
            f"{objective_count} objectives, got p={p}."
        )
    if not p:
        p = 1
        while math.comb(objective_count + p, p + 1) <= k:
            p += 1
    return np.asarray(tools.uniform_reference_points(objective_count, p))


def select_nsga3(individuals: list[Individual], k: int, p: int = 0) -> list[Individual]:
    """Select `k` of `individuals`, with `p` divisions per objective (0: as many as `k` allows)."""
    wvalues = np.array([individual.fitness.wvalues for individual in individuals])
    # DEAP's normalization is correct only if the ideal point is the origin.
    for individual, row in zip(individuals, wvalues - wvalues.max(axis=0), strict=True):
        individual.fitness.wvalues = tuple(row.tolist())
    objective_count = wvalues.shape[1]
    reference_points = _create_reference_points(objective_count, k, p)
    with np.errstate(all="ignore"):
        return list(
            tools.selNSGA3(individuals, k, reference_points, nd=choose_sort_method(objective_count))
        )


def _normalize_costs(costs: Scores) -> Scores:
    """Scale `costs` by the hyperplane through the extreme points, or else by the worst costs."""
    costs = costs - costs.min(axis=0)
    weights = np.where(np.eye(costs.shape[1]), 1, OFF_AXIS_WEIGHT)
    extreme_points = costs[[(costs * row).max(axis=1).argmin() for row in weights]]
    scales = costs.max(axis=0)
    with np.errstate(all="ignore"):
        if np.linalg.det(extreme_points):
            intercepts = 1 / np.linalg.solve(extreme_points, np.ones(len(scales)))
            if ((intercepts > MIN_INTERCEPT) & (intercepts <= scales)).all():
                scales = intercepts
    return np.asarray(costs / (scales + np.finfo(float).eps))


def select_nsga3_rows(costs: Scores, k: int, rng: Generator, p: int = 0) -> Indices:
    """Select `k` rows of `costs` by front, then by niche count on `p` divisions, using `rng`."""
    if not 0 < k < len(costs):
        return np.arange(len(costs))[:k]
    ranks = rank_fronts(costs)
    last_rank = np.partition(ranks, k - 1)[k - 1]
    accepted, last_front = np.flatnonzero(ranks < last_rank), np.flatnonzero(ranks == last_rank)
    normalized = _normalize_costs(costs[np.concatenate([accepted, last_front])])
    directions = _create_reference_points(costs.shape[1], k, p)
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    niches = np.concatenate(
        [
            (normalized[start : start + BLOCK_SIZE] @ directions.T).argmax(axis=1)
            for start in range(0, len(normalized), BLOCK_SIZE)
        ]
    )
    niche_counts = np.bincount(niches[: len(accepted)], minlength=len(directions))
    niches, normalized = niches[len(accepted) :], normalized[len(accepted) :]
    projections = (normalized * directions[niches]).sum(axis=1)
    squared_distances = (normalized**2).sum(axis=1) - projections**2
    # An empty niche takes its closest row first. All other rows of a niche are in random order.
    by_distance = np.lexsort([squared_distances, niches])
    closest = by_distance[np.diff(niches[by_distance], prepend=-1) > 0]
    priorities = rng.random(len(niches))
    priorities[closest[niche_counts[niches[closest]] == 0]] = -1
    order = np.lexsort([priorities, niches])
    sorted_niches = niches[order]
    ranks_in_niche = np.arange(len(order)) - sorted_niches.searchsorted(sorted_niches)
    counts_at_selection = niche_counts[sorted_niches] + ranks_in_niche
    selected = order[(counts_at_selection + rng.random(len(order))).argsort()[: k - len(accepted)]]
    return np.concatenate([accepted, last_front[selected]])


NSGA3 = Selection(
    "selNSGA3",
    select_nsga3,
    array=select_nsga3_rows,
    objectives="several",
    culls=True,
    is_builtin=True,
)

"""Convert between scores, DEAP fitnesses, and the costs or weights that a selection receives."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
from deap import base

from ga_plugins.core.fitness import Fitness
from ga_plugins.core.scores import LARGE_COST, Scores, compress_costs
from ga_plugins.genomes.base import Individual

MAX_LOG_SORT_OBJECTIVES = 100  # DEAP's "log" sort recurses once or twice for each objective
VIOLATION_WEIGHT = -1.0
MIN_RELATIVE_PENALTY = 1e-6  # of the worst cost, so that rounding does not absorb the penalty


def choose_sort_method(objective_count: int) -> str:
    """Return the `nd` argument of DEAP's non-dominated sorting for `objective_count`."""
    return "log" if objective_count <= MAX_LOG_SORT_OBJECTIVES else "standard"


class DeapFitness(base.Fitness):  # type: ignore[misc]
    """DEAP's fitness with its weights on the instance, so that no class is created per problem."""

    def __init__(self, weights: tuple[float, ...], wvalues: tuple[float, ...] = ()) -> None:
        self.weights = weights
        self.wvalues = wvalues

    def __deepcopy__(self, memo: dict[int, object]) -> DeapFitness:
        return DeapFitness(self.weights, self.wvalues)


def get_fitness_weights(fitness: Fitness, is_constrained: bool) -> tuple[float, ...]:
    """Return DEAP's weights for `fitness`, preceded by that of the violation if `is_constrained`.

    DEAP compares lexicographically, so every feasible individual then ranks above the others.
    """
    weights = tuple(-sign for sign in fitness.signs)
    return (VIOLATION_WEIGHT, *weights) if is_constrained else weights


def extract_scores(individuals: Sequence[Individual], objective_count: int) -> Scores:
    """Return a row for each of `individuals`: its violation, then `objective_count` costs.

    The fitness of an individual that was evaluated before any constraint appeared has no violation.
    """
    all_wvalues = [individual.fitness.wvalues for individual in individuals]
    flat_wvalues = np.fromiter(chain.from_iterable(all_wvalues), np.float64)
    scores = np.zeros((len(all_wvalues), 1 + objective_count))
    if len(flat_wvalues) == scores.size:
        return 0.0 - flat_wvalues.reshape(scores.shape)
    if len(flat_wvalues) == len(all_wvalues) * objective_count:
        np.negative(flat_wvalues.reshape(-1, objective_count), out=scores[:, 1:])
    else:
        for row, wvalues in zip(scores, all_wvalues, strict=True):
            row[:] = np.inf if wvalues[-1] == -np.inf else 0
            row[-len(wvalues) :] = np.subtract(0.0, wvalues)
    return scores


def compute_selection_costs(scores: Scores, is_constrained: bool) -> Scores:
    """Return a column per objective of `scores`, with infeasible rows last if `is_constrained`."""
    costs = scores[:, 1:]
    if is_constrained or costs.shape[1] > 1:
        return _compute_finite_costs(scores, is_constrained)
    return costs


def _compute_finite_costs(scores: Scores, is_constrained: bool) -> Scores:
    """Rank the infinite and, if `is_constrained`, infeasible rows of `scores` last by violation."""
    costs = scores[:, 1:]
    min_score, max_score = scores.item(scores.argmin()), scores.item(scores.argmax())
    if not -LARGE_COST <= min_score <= max_score <= LARGE_COST:
        costs = compress_costs(costs)
    elif not is_constrained:
        return costs
    violations = scores[:, 0] if is_constrained else np.zeros(len(scores))
    is_valid = (violations == 0) & np.isfinite(costs).all(axis=1)
    costs = costs.copy()
    if not is_valid.all():
        valid_costs = costs[is_valid] if is_valid.any() else np.zeros((1, costs.shape[1]))
        worst_costs = valid_costs.max(axis=0)
        cost_ranges = worst_costs - valid_costs.min(axis=0)
        penalties = np.maximum(cost_ranges, np.abs(worst_costs) * MIN_RELATIVE_PENALTY)
        ranks = np.unique(violations[~is_valid], return_inverse=True)[1] + 1.0
        costs[~is_valid] = worst_costs + np.where(penalties > 0, penalties, 1.0) * ranks[:, None]
    return costs


def compute_selection_probabilities(
    scores: Scores, fitness: Fitness, is_constrained: bool
) -> Scores:
    """Return a positive, unnormalized weight for each row of `scores`, larger for a better row.

    If `fitness` maximizes positive scores, they are the weights, as in DEAP. Otherwise a weight is
    the distance from the worst cost plus a small offset. With `is_constrained`, infeasible rows
    have the smallest weights.
    """
    costs = _compute_finite_costs(scores, is_constrained)[:, 0]
    worst_cost = costs.max()
    if fitness.signs[0] < 0 and worst_cost < 0:
        return -costs
    cost_range = worst_cost - costs.min()
    if not cost_range:
        return np.ones(len(costs))
    return np.asarray((worst_cost - costs) / cost_range + 1 / len(costs))

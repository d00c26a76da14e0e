"""Non-dominated sorting and the hypervolume of Pareto fronts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
lazy import moocore

from ga_plugins.core.fitness import Fitness
from ga_plugins.core.scores import LARGE_COST, Scores

Indices = NDArray[np.intp]
BI_OBJECTIVE_COLUMNS = 3  # the violation and two costs
MAX_OBJECTIVES = 8  # for a hypervolume
MAX_EXACT_POINT_COUNTS = {5: 2000, 6: 300, 7: 100, 8: 50}
"""By objective count, the largest front whose hypervolume is exact. Time grows exponentially."""
HYPERVOLUME_SAMPLE_COUNT = 20_000
MAX_MOOCORE_OBJECTIVES = 255
MIN_FILTERED_CANDIDATES = 8  # fewer rows are faster to compare in all objectives at once
REFERENCE_MARGIN_DIVISOR = 10  # the reference point is a tenth of the range beyond the nadir


def find_front(scores: Scores) -> Indices:
    """Return the non-dominated rows of `scores` among those with the least violation.

    The rows are in lexicographic order, without duplicates and without infinite scores.
    """
    weights = np.full(scores.shape[1], 0.5 / scores.shape[1])  # finite scores cannot overflow
    rows = np.flatnonzero(scores @ weights < np.inf)
    violations = scores[:, 0][rows]
    rows = rows[violations == violations.min(initial=np.inf)]
    if scores.shape[1] == BI_OBJECTIVE_COLUMNS:
        return np.asarray(rows[_find_bi_objective_front(scores[:, 1][rows], scores[:, 2][rows])])
    costs = scores.take(rows, axis=0)[:, 1:]
    if len(rows) and costs.shape[1] <= MAX_OBJECTIVES:
        rows = rows[moocore.is_nondominated(costs, keep_weakly=True)]
    else:
        rows = rows[~find_dominated(costs, costs)]
    rows = rows[np.lexsort(scores[rows].T[::-1])]
    is_distinct = np.ones(len(rows), bool)
    is_distinct[1:] = (scores[rows[1:]] != scores[rows[:-1]]).any(axis=1)
    return np.asarray(rows[is_distinct], np.intp)


def rank_fronts(costs: Scores) -> Indices:
    """Return the Pareto rank of each row of `costs`, which is 0 for a non-dominated row."""
    if costs.shape[1] <= MAX_MOOCORE_OBJECTIVES:
        return np.asarray(moocore.pareto_rank(costs))
    ranks = np.zeros(len(costs), np.intp)
    remaining_rows = np.arange(len(costs))
    while len(remaining_rows):
        remaining_costs = costs[remaining_rows]
        remaining_rows = remaining_rows[find_dominated(remaining_costs, remaining_costs)]
        ranks[remaining_rows] += 1
    return ranks


@np.errstate(over="ignore")  # only the signs of the differences are used
def _find_bi_objective_front(first_costs: Scores, second_costs: Scores) -> Indices:
    """Return the non-dominated rows of the columns `first_costs` and `second_costs`."""
    rows = first_costs.argsort(kind="stable")  # linear time if they are sorted already
    rows = rows[np.diff(np.minimum.accumulate(second_costs[rows]), prepend=np.inf) < 0]
    return rows[np.diff(first_costs[rows], append=np.inf) > 0]


def find_dominated(costs: Scores, other_costs: Scores) -> NDArray[np.bool_]:
    """Return a mask of the rows of `costs` that a row of `other_costs` dominates."""
    is_dominated = np.zeros(len(costs), bool)
    other_columns = other_costs.T.copy()
    for row, row_costs in enumerate(costs):
        # Each objective filters the rows that can still dominate this one.
        candidates = np.flatnonzero(other_columns[0] <= row_costs[0])
        for objective in range(1, len(row_costs)):
            if len(candidates) < MIN_FILTERED_CANDIDATES:
                break
            candidates = candidates[other_columns[objective, candidates] <= row_costs[objective]]
        candidate_costs = other_costs[candidates]
        is_never_worse = (candidate_costs <= row_costs).all(axis=1)
        is_dominated[row] = (is_never_worse & (candidate_costs < row_costs).any(axis=1)).any()
    return is_dominated


def compute_reference_point(scores: Scores, fitness: Fitness) -> list[float] | None:
    """Return the reference point of `fitness`, or else one beyond the feasible rows of `scores`.

    A row with a penalty is ignored, as the volume up to it would overflow.
    """
    costs = scores[(scores[:, 0] == 0) & (np.abs(scores) <= LARGE_COST).all(axis=1), 1:]
    if fitness.reference or not len(costs):
        return fitness.reference
    ranges = np.ptp(costs, axis=0)
    margins = np.where(ranges > 0, ranges / REFERENCE_MARGIN_DIVISOR, 1.0)
    return [float(value) for value in (costs.max(axis=0) + margins) * fitness.signs]


def is_hypervolume_estimated(point_count: int, objective_count: int) -> bool:
    """Return whether `point_count` points of `objective_count` objectives need an estimate."""
    return point_count > MAX_EXACT_POINT_COUNTS.get(objective_count, point_count)


def compute_hypervolume(
    scores: Scores, fitness: Fitness, reference: Sequence[float] | None
) -> float | None:
    """Return the hypervolume of the feasible rows of `scores`.

    `reference` is in the units and directions of `fitness`. Without it, or with more than
    `MAX_OBJECTIVES` objectives, the result is None.
    """
    if reference is None or fitness.objective_count > MAX_OBJECTIVES:
        return None
    reference_costs = np.multiply(reference, fitness.signs)
    costs = scores[(scores[:, 0] == 0) & (scores[:, 1:] < reference_costs).all(axis=1), 1:]
    if not len(costs):
        return 0.0
    if is_hypervolume_estimated(len(scores), fitness.objective_count):
        # After normalisation, the sampled directions cover all objectives equally.
        ideal_costs = costs.min(axis=0)
        ranges = reference_costs - ideal_costs
        fraction = moocore.hv_approx(
            (costs - ideal_costs) / ranges,
            ref=np.ones(len(ranges)),
            nsamples=HYPERVOLUME_SAMPLE_COUNT,
        )
        return float(fraction * ranges.prod())
    return float(moocore.hypervolume(costs, ref=reference_costs))

"""Selecting a few rows of a large Pareto front: evenly spaced, or with the most hypervolume."""

import heapq
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
lazy import moocore

from ga_plugins.core.fronts import MAX_OBJECTIVES, REFERENCE_MARGIN_DIVISOR, Indices
from ga_plugins.core.scores import Scores, compress_costs

type Thinning = Callable[[Scores, int], Indices]

MAX_CANDIDATES = 2500  # rows of a matrix of distances or of ray lengths
SCALE_PERCENTILES = (2, 98)  # not the extremes, which may be barely non-dominated outliers
MAX_MEDOID_COST = 1e15  # so that sums of squares fit in a float32
BETTER_COST_WEIGHT = 0.4  # in a distance, of an objective in which the medoid is better
MEDOID_REFINEMENT_COUNT = CURVE_REFINEMENT_COUNT = 4
MAX_SCALED_COST = 2.0  # so that outliers do not move the reference point far away
MAX_CONTRIBUTION_OBJECTIVES = 3  # with more, exact hypervolume contributions are too slow
REMOVAL_DIVISOR = 20  # each pass removes up to a twentieth of the excess rows
RAY_COUNT, RAY_SEED = 3000, 0


def thin_by_spacing(costs: Scores, max_size: int) -> Indices:
    """Select up to `max_size` representative rows of the front `costs`, sorted by column 0."""
    if len(costs) <= max_size:
        return np.arange(len(costs))
    costs = compress_costs(costs)
    if costs.shape[1] == 2:
        return _select_along_curve(costs, max_size)
    candidate_count = min(len(costs), max(max_size, MAX_CANDIDATES))
    candidates = np.linspace(0, len(costs) - 1, candidate_count).astype(np.intp)
    if candidate_count == max_size:
        return candidates
    ranges = np.ptp(np.percentile(costs, SCALE_PERCENTILES, axis=0), axis=0)
    scaled_costs = (costs[candidates] - costs.min(axis=0)) / np.where(ranges > 0, ranges, 1)
    scaled_costs = np.minimum(scaled_costs, MAX_MEDOID_COST)
    return candidates[_select_medoids(scaled_costs.astype(np.float32), max_size)]


def _select_along_curve(costs: Scores, count: int) -> Indices:
    """Select `count` rows of the bi-objective front `costs`: both ends, and equal steps between.

    The length of a step is the square root of the area that it spans.
    """
    step_lengths = np.sqrt(np.abs(np.diff(costs, axis=0)) / np.ptp(costs, axis=0)).prod(axis=1)
    positions = np.concatenate([[0], step_lengths.cumsum()])
    target_positions = np.linspace(0, positions[-1], count)
    nearest_rows = np.rint(np.interp(target_positions, positions, np.arange(len(positions))))
    # If two targets have the same nearest row, the second takes the next row.
    ranks = np.arange(count)
    offsets = np.minimum(np.maximum.accumulate(nearest_rows - ranks), len(costs) - count)
    return np.asarray(offsets + ranks, np.intp)


def _compute_distances(costs: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return the asymmetric distances between rows of `costs`, from medoid to represented row."""
    distances = np.zeros((len(costs), len(costs)), np.float32)
    for column in costs.T:
        differences = column[:, None] - column
        np.maximum(differences, -BETTER_COST_WEIGHT * differences, out=differences)
        distances += np.square(differences, out=differences)
    np.sqrt(distances, out=distances)
    return distances


def _select_medoids(costs: NDArray[np.float32], count: int) -> Indices:
    """Select up to `count` rows of `costs` by k-medoids, with a lazy greedy initialisation."""
    distances = _compute_distances(costs)
    medoids = [int(distances.sum(axis=1).argmin())]
    nearest_distances = distances[medoids[0]].copy()
    # For each row, a lower bound of the change in total distance if it becomes a medoid.
    heap = [(-np.inf, row) for row in range(len(costs)) if row != medoids[0]]
    while len(medoids) < count:
        row = heapq.heappop(heap)[1]
        entry = float(np.minimum(distances[row] - nearest_distances, 0).sum()), row
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            medoids.append(row)
            np.minimum(nearest_distances, distances[row], out=nearest_distances)
    for _ in range(MEDOID_REFINEMENT_COUNT):
        assignments = distances[medoids].argmin(axis=0)
        for cluster in range(count):
            if len(members := np.flatnonzero(assignments == cluster)):
                total_distances = distances[np.ix_(members, members)].sum(axis=1)
                medoids[cluster] = int(members[total_distances.argmin()])
    return np.unique(medoids)


def thin_by_hypervolume(costs: Scores, max_size: int) -> Indices:
    """Select up to `max_size` rows of the front `costs`, sorted by column 0, by hypervolume."""
    if len(costs) <= max_size:
        return np.arange(len(costs))
    costs = compress_costs(costs)
    if costs.shape[1] == 2:
        return _refine_curve_selection(costs, _select_along_curve(costs, max_size))
    ranges = np.percentile(costs, SCALE_PERCENTILES[1], axis=0) - costs.min(axis=0)
    ranges = np.where(ranges > 0, ranges, np.ptp(costs, axis=0))
    offsets = np.minimum(costs - costs.min(axis=0), MAX_SCALED_COST * ranges)
    scaled_costs = offsets / np.where(ranges > 0, ranges, 1)
    reference = scaled_costs.max(axis=0) + 1 / REFERENCE_MARGIN_DIVISOR
    if costs.shape[1] <= MAX_CONTRIBUTION_OBJECTIVES:
        return _remove_least_contributors(scaled_costs, reference, max_size)
    candidate_count = min(len(costs), max(max_size, MAX_CANDIDATES))
    candidates = np.linspace(0, len(costs) - 1, candidate_count).astype(np.intp)
    if candidate_count == max_size:
        return candidates
    return candidates[_select_by_rays(reference - scaled_costs[candidates], max_size)]


def _refine_curve_selection(costs: Scores, rows: Indices) -> Indices:
    """Move each of `rows` between its neighbours to the row that adds the most hypervolume."""
    first_costs, second_costs = costs.T
    for parity in [0, 1] * CURVE_REFINEMENT_COUNT:
        fixed_rows = rows[parity::2]
        if len(fixed_rows) < 2:
            break
        lengths, span = np.diff(fixed_rows), slice(fixed_rows[0], fixed_rows[-1])
        areas = first_costs[fixed_rows[1:]].repeat(lengths) - first_costs[span]
        areas *= second_costs[fixed_rows[:-1]].repeat(lengths) - second_costs[span]
        starts = fixed_rows[:-1] - fixed_rows[0]
        areas[starts] = -np.inf
        maxima = np.flatnonzero(areas == np.maximum.reduceat(areas, starts).repeat(lengths))
        rows[parity + 1 : -1 : 2] = fixed_rows[0] + maxima[maxima.searchsorted(starts)]
    return rows


def _remove_least_contributors(costs: Scores, reference: Scores, count: int) -> Indices:
    """Select `count` rows of `costs` by removing those that add the least hypervolume."""
    rows = np.arange(len(costs))
    while len(rows) > count:
        remaining_costs = costs[rows]
        order = moocore.hv_contributions(remaining_costs, ref=reference).argsort(kind="stable")
        batch = order[: 1 + min(len(rows) - count, MAX_CANDIDATES) // REMOVAL_DIVISOR]
        # Close rows lower each other's contributions, so the better of two stays for this pass.
        distances = np.square(remaining_costs).sum(axis=1)
        distances = distances - 2 * remaining_costs[batch] @ remaining_costs.T
        distances[np.arange(len(batch)), batch] = np.inf
        ranks = order.argsort()
        rows = np.delete(rows, batch[ranks[distances.argmin(axis=1)] > ranks[batch]])
    return rows


def _select_by_rays(margins: Scores, count: int) -> Indices:
    """Select `count` rows greedily by an estimate of the hypervolume (Deng and Zhang, 2019).

    `margins` are the distances of the costs from the reference point. The estimate is the mean
    power of the lengths, inside the dominated region, of fixed rays from that point.
    """
    objective_count = margins.shape[1]
    directions = np.abs(np.random.default_rng(RAY_SEED).normal(size=(objective_count, RAY_COUNT)))
    directions /= np.linalg.norm(directions, axis=0)
    volumes = np.full((len(margins), RAY_COUNT), np.inf, np.float32)
    for column, direction in zip(margins.T, directions, strict=True):
        np.minimum(volumes, np.divide.outer(column, direction, dtype=np.float32), out=volumes)
    volumes **= min(objective_count, MAX_OBJECTIVES)
    selected_rows: list[int] = []
    selected_volumes = np.zeros(RAY_COUNT, np.float32)
    # For each row, a lower bound of the negated gain if it is selected.
    heap = [(-np.inf, row) for row in range(len(margins))]
    while len(selected_rows) < count:
        row = heapq.heappop(heap)[1]
        entry = float(np.minimum(selected_volumes - volumes[row], 0).sum()), row
        if entry > heap[0]:
            heapq.heappush(heap, entry)
        else:
            selected_rows.append(row)
            np.maximum(selected_volumes, volumes[row], out=selected_volumes)
    return np.sort(selected_rows)

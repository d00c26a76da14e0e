"""The model of `surrogate`: a cubic radial basis function with a quadratic trend."""

import numpy as np

from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.core.scores import compress_costs
from ga_plugins.genomes.base import Rows

OPTION_GAP = 0.1
PENALTY_RATIO = 1e20
TYPICAL_COST_QUANTILE = 0.9
MAX_INTERACTION_DIMENSION = 10
# The linear terms are all but free. The others are shrunk, as few points may be known.
LINEAR_WEIGHT, INTERACTION_WEIGHT, TREND_VARIANCE = 100, 0.3, 1000


def compute_distances(
    cube: UnitCube, first: Rows, second: Rows, option_gap: float = OPTION_GAP
) -> Rows:
    """Return the distance between each row of `first` and each of `second`.

    `option_gap` is the squared distance between two options of an unordered gene.
    """
    is_ordered = ~cube.is_unordered
    origin = first[0, is_ordered]
    left, right = first[:, is_ordered] - origin, second[:, is_ordered] - origin
    squares = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1) - 2 * left @ right.T
    for gene in np.flatnonzero(cube.is_unordered):
        squares += np.where(first[:, gene, None] != second[:, gene], option_gap, 0)
    return np.asarray(np.sqrt(np.maximum(squares, 0)))


def scale_targets(table: Rows) -> Rows:
    """Scale a `table` of costs and constraints to at most 1, and compress the high costs.

    A failure, or a penalty that dwarfs every real value, becomes the worst real value.
    """
    table = compress_costs(table)
    is_real = table < PENALTY_RATIO * np.maximum(np.abs(table.min(axis=0)), 1)
    worst = np.where(is_real, table, -np.inf).max(axis=0)
    table = np.where(is_real, table, np.where(np.isfinite(worst), worst, 0))
    costs = table[:, 0] - table[:, 0].min()
    typical_cost = float(np.quantile(costs, TYPICAL_COST_QUANTILE)) or float(costs.max()) or 1.0
    table[:, 0] = np.log1p(costs / typical_cost)
    magnitudes = np.abs(table).max(axis=0)
    return np.asarray(table / np.where(magnitudes > 0, magnitudes, 1))


def predict_targets(
    cube: UnitCube, known: Rows, targets: Rows, centre: Rows, queries: Rows, smoothing: float
) -> Rows:
    """Fit `targets` at the `known` points around `centre`, and return their values at `queries`."""
    points = np.vstack([known, queries])
    distances = compute_distances(cube, points, known)
    scale = float(distances[0].max()) or 1.0
    offsets = (points - centre)[:, ~cube.is_unordered] / scale
    terms = [np.full((len(points), 1), LINEAR_WEIGHT), LINEAR_WEIGHT * offsets, offsets**2]
    if offsets.shape[1] <= MAX_INTERACTION_DIMENSION:
        first, second = np.triu_indices(offsets.shape[1], 1)
        terms.append(INTERACTION_WEIGHT * offsets[:, first] * offsets[:, second])
    for gene in np.flatnonzero(cube.is_unordered):
        terms.append((points[:, gene, None] == np.unique(known[:, gene])).astype(float))
    trend = np.hstack(terms)
    kernel = (distances / scale) ** 3 + TREND_VARIANCE * trend @ trend[: len(known)].T
    system = kernel[: len(known)] + smoothing * np.eye(len(known))
    try:
        return np.asarray(kernel[len(known) :] @ np.linalg.solve(system, targets))
    except np.linalg.LinAlgError:
        return np.zeros((len(queries), 1))

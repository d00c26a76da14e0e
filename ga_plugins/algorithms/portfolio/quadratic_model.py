"""A linear-quadratic regression of the costs near a search distribution."""

from functools import cache
from typing import NamedTuple

import numpy as np

from ga_plugins.genomes.base import Rows

MIN_POINTS_PER_TERM = 1.1
WEIGHT_RATIO = 100.0
"""The weights of the residuals fall geometrically by this factor from the best to the worst."""
RIDGE = 1e-13
MIN_CURVATURE = 1e-100
MAX_BOUND_ITERATIONS = 4
FIT_OVERHEAD_SECONDS, SECONDS_PER_FIT_OPERATION = 1.2e-3, 1e-10


class QuadraticModel(NamedTuple):
    """A quadratic in `z = (point - center) @ whitening` that increases with the cost."""

    center: Rows
    whitening: Rows
    gradient: Rows
    hessian: Rows

    def predict_costs(self, points: Rows) -> Rows:
        """Return the model's value for each row of `points`, relative to that of `center`."""
        z = (points - self.center) @ self.whitening
        return np.asarray(((self.gradient + z @ self.hessian / 2) * z).sum(axis=1))

    def find_minimum(self, max_step: float, low: Rows, high: Rows) -> Rows:
        """Return the minimum between `low` and `high`.

        The curvature along each principal axis is raised until `z` moves by at most `max_step`.
        """
        curvatures, axes = np.linalg.eigh(self.hessian)
        slopes = self.gradient @ axes
        curvatures = np.maximum(np.abs(curvatures), np.abs(slopes) / max_step + MIN_CURVATURE)
        directions = np.linalg.inv(self.whitening @ axes)
        point = free_minimum = self.center - (slopes / curvatures) @ directions
        is_active, shifts = np.zeros(len(point), bool), np.zeros(len(point))
        for _ in range(MAX_BOUND_ITERATIONS):
            is_violated = ((point < low) | (point > high)) & ~is_active
            if not is_violated.any():
                break
            shifts[is_violated] = (np.clip(point, low, high) - free_minimum)[is_violated]
            is_active |= is_violated
            inverse_rows = (directions[:, is_active].T / curvatures) @ directions
            multipliers = np.linalg.solve(inverse_rows[:, is_active], shifts[is_active])
            point = free_minimum + multipliers @ inverse_rows
        return np.asarray(np.clip(point, low, high))


def count_terms(dimension: int, is_full: bool) -> int:
    """Return the count of coefficients of a model with all products if `is_full`, or squares."""
    return (dimension + 1) * (dimension + 2) // 2 if is_full else 2 * dimension + 2


def estimate_fit_seconds(point_count: int, term_count: int) -> float:
    """Return the typical CPU time of a fit of `term_count` coefficients to `point_count` points."""
    return FIT_OVERHEAD_SECONDS + SECONDS_PER_FIT_OPERATION * point_count * term_count**2


@cache
def get_product_indices(dimension: int) -> tuple[Rows, ...]:
    """Return the two factors' indices for each product of `dimension` variables."""
    return np.triu_indices(dimension)


def transform_costs(costs: Rows) -> Rows:
    """Return a column for each increasing transformation of the ascending, distinct `costs`.

    A cone is a quadratic when it is squared, and so is a quartic under a square root.
    """
    linear = (costs - costs[0]) / (costs[len(costs) // 2] - costs[0])
    near, far = linear + linear[2], linear + 0.5
    return np.array([linear, near**0.5, far**0.5, near**0.25, near**2, far**2]).T


def fit_quadratic(
    points: Rows, costs: Rows, whitening: Rows, test_rows: Rows, allows_products: bool
) -> tuple[QuadraticModel, float]:
    """Fit `points`, sorted by their distinct `costs`, and return the model and its accuracy.

    The model has as many terms as the points determine: a sphere under `whitening`, then the square
    of each coordinate, and then, if `allows_products`, every product. The accuracy is Kendall's tau
    of the leave-one-out predictions of `test_rows`. It also selects among `transform_costs`.
    """
    (point_count, dimension), offsets = points.shape, points - points[0]
    z = offsets @ whitening
    squared_norms = (z * z).sum(axis=1)
    radius = np.sqrt(np.sort(squared_norms)[point_count // 2])
    z, whitening = z / radius, whitening / radius
    max_term_count = (point_count - 1) / MIN_POINTS_PER_TERM
    is_full = allows_products and count_terms(dimension, is_full=True) <= max_term_count
    has_squares = count_terms(dimension, is_full=False) <= max_term_count
    if is_full:
        first, second = get_product_indices(dimension)
        columns = [z[:, first] * z[:, second]]
    else:
        columns = [squared_norms[:, None], offsets**2] if has_squares else [squared_norms[:, None]]
    weights = WEIGHT_RATIO ** (np.arange(point_count)[:, None] / -point_count)
    design = np.concatenate([np.ones((point_count, 1)), z, *columns], axis=1) * weights
    gram, targets, test_design = design.T @ design, transform_costs(costs), design[test_rows]
    gram.flat[:: len(gram) + 1] *= 1 + RIDGE
    right_sides = np.concatenate([design.T @ (targets * weights), test_design.T], axis=1)
    solutions = np.linalg.solve(gram, right_sides)
    coefficients, influences = solutions[:, : -len(test_rows)], solutions[:, -len(test_rows) :]
    leverages = (test_design * influences.T).sum(axis=1, keepdims=True)
    residuals = targets[test_rows] - test_design @ coefficients / weights[test_rows]
    taus = _compute_taus(targets[test_rows] - residuals / (1 - leverages), test_rows)
    selected = coefficients[:, taus.argmax()]
    gradient, curvatures = selected[1 : dimension + 1].copy(), selected[dimension + 1 :]
    if is_full:
        half_hessian = np.zeros((dimension, dimension))
        half_hessian[first, second] = curvatures
    else:
        half_hessian = curvatures[0] * radius**2 * np.eye(dimension)
        if has_squares:
            inverse = np.linalg.inv(whitening)
            half_hessian += (inverse * curvatures[1:]) @ inverse.T
    arrays = points[0], whitening, gradient, half_hessian + half_hessian.T
    return QuadraticModel(*map(np.ascontiguousarray, arrays)), float(taus.max())


def _compute_taus(predictions: Rows, ranks: Rows) -> Rows:
    """Return Kendall's tau between each column of `predictions` and the distinct `ranks`."""
    is_concordant = (predictions[:, None] < predictions)[ranks[:, None] < ranks]
    return np.asarray(2 * is_concordant.sum(axis=0) / len(is_concordant) - 1)

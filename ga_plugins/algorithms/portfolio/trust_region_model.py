"""A local quadratic model, and its minimum within a ball and the bounds."""

import numpy as np

from ga_plugins.genomes.base import Rows

CUBIC_ERROR = 1e-3
"""The expected third-order term at distance 1, relative to the expected change of the Hessian."""
KERNEL_RIDGE, LINEAR_RIDGE = 1e-10, 1e-14
MAX_SECULAR_ITERATIONS, RADIUS_TOLERANCE = 30, 0.01
MIN_SHIFT = 1e-12


class LeastChangeFit:
    """Powell's quadratic whose Hessian changes least, with more tolerance for distant points.

    It is a Gaussian process with a quadratic kernel and a linear trend, in which the neglected
    cubic term is the noise. Distant or degenerate points therefore need not be replaced.
    """

    def __init__(self, offsets: Rows) -> None:
        """`offsets` has a row for each point, in units of the trust region's radius."""
        point_count, dimension = offsets.shape
        squared_distances = (offsets**2).sum(axis=1)
        self._offsets, self._weights = offsets, 1 / np.maximum(squared_distances, 1)
        self._scaled = offsets * np.sqrt(self._weights)[:, None]
        trend = np.column_stack([self._weights, offsets * self._weights[:, None]])
        self._system = system = np.zeros((point_count + dimension + 1,) * 2)
        system[:point_count, :point_count] = (self._scaled @ self._scaled.T) ** 2
        system[:point_count, point_count:], system[point_count:, :point_count] = trend, trend.T
        errors = CUBIC_ERROR**2 * squared_distances**3 * self._weights**2 + KERNEL_RIDGE
        system.flat[:: len(system) + 1] += np.append(errors, np.full(dimension + 1, -LINEAR_RIDGE))

    def fit_costs(self, costs: Rows, hessian: Rows) -> tuple[Rows, Rows]:
        """Return the gradient and the Hessian that fit `costs`, given the previous `hessian`."""
        offsets, point_count = self._offsets, len(costs)
        residuals = np.zeros(len(self._system))
        residuals[:point_count] = costs - ((offsets @ hessian) * offsets).sum(axis=1) / 2
        residuals[:point_count] *= self._weights
        solution = np.linalg.solve(self._system, residuals)
        change = 2 * (self._scaled.T * solution[:point_count]) @ self._scaled
        return solution[point_count + 1 :], hessian + change

    def compute_variances(self, offsets: Rows) -> Rows:
        """Return the uncertainty of the model at each row of `offsets`, in arbitrary units."""
        columns = np.vstack([(self._scaled @ offsets.T) ** 2, np.ones(len(offsets)), offsets.T])
        explained = (columns * np.linalg.solve(self._system, columns)).sum(axis=0)
        return np.asarray((offsets**2).sum(axis=1) ** 2 - explained)


def minimize_in_ball(gradient: Rows, hessian: Rows, radius: float) -> Rows:
    """Return the step of at most `radius` that minimises the quadratic (Moré and Sorensen)."""
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    slopes = gradient @ eigenvectors
    scale = max(np.abs(eigenvalues).max(), np.abs(slopes).max() / radius)
    if not scale > 0:
        return np.zeros(len(gradient))
    slopes, curvatures = slopes / scale, eigenvalues / scale
    curvatures += max(-curvatures[0], 0) + MIN_SHIFT
    for _ in range(MAX_SECULAR_ITERATIONS):
        step = -slopes / curvatures
        length = float(step @ step) ** 0.5
        if length <= radius * (1 + RADIUS_TOLERANCE):
            break
        curvatures += (length / radius - 1) * length**2 / (step @ (step / curvatures))
    return np.asarray(eigenvectors @ step * (radius / max(length, radius)))


def minimize_in_bounds(gradient: Rows, hessian: Rows, axes: Rows, low: Rows, high: Rows) -> Rows:
    """Minimise the quadratic over steps in the unit ball with `low <= axes @ step <= high`.

    It moves towards the minimum until a bound blocks it, fixes that variable, and repeats.
    """
    step, target = np.zeros(len(gradient)), minimize_in_ball(gradient, hessian, 1)
    is_fixed = np.zeros(len(gradient), bool)
    while True:
        position, end = axes @ step, axes @ target
        is_blocked = ((end < low) | (end > high)) & ~is_fixed & (end != position)
        if not is_blocked.any():
            return target
        fractions = (np.clip(end, low, high) - position)[is_blocked] / (end - position)[is_blocked]
        fraction = max(fractions.min(), 0)
        step = step + fraction * (target - step)
        is_fixed[np.flatnonzero(is_blocked)[fractions <= fraction + MIN_SHIFT]] = True
        free_axes = np.linalg.qr(axes[is_fixed].T, mode="complete").Q[:, is_fixed.sum() :]
        origin = step - free_axes @ (step @ free_axes)
        if is_fixed.all() or origin @ origin >= 1:
            return step
        target = origin + free_axes @ minimize_in_ball(
            (gradient + hessian @ origin) @ free_axes,
            free_axes.T @ hessian @ free_axes,
            float(1 - origin @ origin) ** 0.5,
        )

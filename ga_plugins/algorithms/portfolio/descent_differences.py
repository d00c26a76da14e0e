"""Finite differences whose steps fit the measured precision of the objective."""

from collections.abc import Callable

import numpy as np

from ga_plugins.genomes.base import Rows

MAX_PRECISE_STEP, MIN_PRECISE_STEP, STEP_PER_MOVE = 1e-8, 1e-11, 1e-5
CENTRAL_DIFFERENCE_MOVE = 1e-7
PROBE_POSITIONS = np.array([0, 0.17, 0.41, 0.56, 0.83, 1])
"""They are irregular, because the rounding errors of equally spaced points can be collinear."""
PROBE_LENGTHS = (1e-6, 1e-4, 3e-3, 1e-1)
MIN_DISTINCT_COSTS = 4
MAX_PRECISE_NOISE = 1e-12
"""An objective is precise if its noise is below this fraction of its slope in the unit cube."""
SIGNAL_TO_NOISE = 300
"""The second difference that a step aims for, as a multiple of the noise."""
MAX_STEP, MAX_STEP_CHANGE = 0.03, 10
CENTRAL_DIFFERENCE_INTERVAL = 4
REMEASUREMENT_FACTOR = 30
"""The noise is measured again when the cost has shrunk by this factor, as rounding is relative."""


class FiniteDifferences:
    """The Jacobians along one descent, from a function that gives each point's cost first.

    A precise objective gets tiny forward steps. An imprecise one gets steps that are long enough
    to show the curvature, which then corrects the forward differences.
    """

    def __init__(self, evaluate_points: Callable[[Rows], Rows], low: Rows, high: Rows) -> None:
        self._evaluate_points, self._low, self._high = evaluate_points, low, high
        self.noise = 0.0
        """The standard deviation of the cost's error, or 0 for a precise objective."""
        self.steps = np.full(len(low), MAX_PRECISE_STEP)
        self._curvatures = np.empty(0)
        self._max_step = MAX_STEP
        self._measured_cost = 0.0
        self._jacobian_count = 0
        self._uses_central_differences = False

    def compute_jacobian(self, point: Rows, values: Rows, move: float) -> Rows:
        """Return a row for each gene at `point`, which has `values` and ends a step of `move`."""
        has_shrunk = REMEASUREMENT_FACTOR * abs(values[0]) < abs(self._measured_cost)
        if not self._jacobian_count or (self.noise and has_shrunk):
            self._measure_noise(point, float(values[0]), is_constrained=len(values) > 1)
        if self.noise:
            is_due = self._jacobian_count % CENTRAL_DIFFERENCE_INTERVAL == 0
            is_central = is_due or move < self.steps.min()
        else:
            self.steps = np.minimum(self.steps, max(STEP_PER_MOVE * move, MIN_PRECISE_STEP))
            self._uses_central_differences |= move < CENTRAL_DIFFERENCE_MOVE
            is_central = self._uses_central_differences
        self._jacobian_count += 1
        jacobian = self._compute_differences(point, values, is_central)
        return np.where(np.isfinite(jacobian), jacobian, 0)

    def _compute_differences(self, point: Rows, values: Rows, is_central: bool) -> Rows:
        steps = self.steps * np.maximum(np.abs(point), 1)
        forward = np.where(point + steps > self._high, point - steps, point + steps) - point
        if not is_central:
            slopes = (self._evaluate_points(point + np.diag(forward)) - values) / forward[:, None]
            bias = self._curvatures * forward[:, None] / 2 if self.noise else 0
            return np.asarray(slopes - bias)
        is_outside = (point - forward < self._low) | (point - forward > self._high)
        backward = np.where(is_outside, point + 2 * forward, point - forward) - point
        both = self._evaluate_points(point + np.vstack([np.diag(forward), np.diag(backward)]))
        slopes, backward_slopes = np.split((both - values) / np.r_[forward, backward][:, None], 2)
        curvatures = 2 * (slopes - backward_slopes) / (forward - backward)[:, None]
        self._curvatures = np.where(np.isfinite(curvatures), curvatures, 0)
        if self.noise:
            ideal = np.sqrt(SIGNAL_TO_NOISE * self.noise / np.abs(self._curvatures[:, 0]))
            ideal = np.clip(ideal, self.steps / MAX_STEP_CHANGE, self.steps * MAX_STEP_CHANGE)
            self.steps = np.clip(ideal, MIN_PRECISE_STEP, self._max_step)
        slopes = np.where(np.isfinite(slopes), slopes, backward_slopes)
        return np.asarray(slopes - self._curvatures * forward[:, None] / 2)

    def _measure_noise(self, point: Rows, cost: float, is_constrained: bool) -> None:
        """Fit a parabola to the costs on a short line, and take its residuals as the noise.

        The line is lengthened until the costs differ (Moré and Wild, 2011).
        """
        direction = np.sqrt(np.arange(1, len(point) + 1)) * np.where(point > 0.5, -1, 1)
        direction *= np.maximum(np.abs(point), 1) / np.linalg.norm(direction)
        self._measured_cost = cost
        for length in PROBE_LENGTHS:
            points = point + length * PROBE_POSITIONS[1:, None] * direction
            changes = np.append(0, self._evaluate_points(points)[:, 0] - cost)
            if not np.isfinite(changes**2).all():
                return
            if len(set(changes.tolist())) >= MIN_DISTINCT_COSTS:
                break
        basis = np.vander(PROBE_POSITIONS, 3)
        residuals = changes - basis @ np.linalg.lstsq(basis, changes)[0]
        noise = float(residuals @ residuals / (len(basis) - basis.shape[1])) ** 0.5
        slope = float(np.ptp(changes)) / length
        if self.noise and noise:
            self.steps = np.clip(
                self.steps * (noise / self.noise) ** 0.5, MIN_PRECISE_STEP, MAX_STEP
            )
            self.noise = noise
        elif not self._jacobian_count and noise > MAX_PRECISE_NOISE * slope:
            self.noise = noise
            # The curvature of the cost says nothing about that of a constraint.
            exponent = 1 / 2 if is_constrained else 1 / 3
            self._max_step = min(MAX_STEP_CHANGE * (noise / slope) ** exponent, MAX_STEP)
            step = min((SIGNAL_TO_NOISE * noise / slope) ** 0.5, self._max_step)
            self.steps = np.full(len(point), step)

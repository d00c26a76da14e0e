"""One call of SciPy's `least_squares`, in a greenlet, on residuals of a reduced length.

A Gauss-Newton step does not change when the residuals and their Jacobian are rotated. So SciPy
sees the rotation in which only the first residual is not 0, and the Jacobian is triangular. What
it is told then has a size that is independent of the count of residuals.
"""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from greenlet import greenlet
lazy from scipy.optimize import least_squares

from ga_plugins.algorithms.portfolio.descent import DescentEnded
from ga_plugins.genomes.base import Rows

MAX_ITERATIONS, MAX_TRIALS_PER_ITERATION = 100, 12
COST_TOLERANCE, STEP_TOLERANCE = 1e-10, 1e-13
COST_WINDOW, MIN_PROGRESS_PER_LAG = 4, 0.01
"""Over this many iterations, a descent must close this fraction of its lag to the rival cost."""
MIN_LEADING_PROGRESS, MIN_LAGGING_PROGRESS = 1e-6, 1e-3
"""The least gain over that window, relative to the cost, ahead of the rival cost and behind it."""


class Query(NamedTuple):
    """What a descent waits for: the cost at `point`, or the reduced Jacobian there."""

    point: Rows
    needs_jacobian: bool


def reduce_jacobian(residuals: Rows, jacobian: Rows) -> Rows:
    """Return `jacobian`, rotated so that `residuals` point along the first axis.

    `jacobian` has a row for each residual. The result has one more row than it has columns.
    """
    factor = np.asarray(np.linalg.qr(np.column_stack([residuals, jacobian]), mode="r"))
    reduced = np.zeros((jacobian.shape[1] + 1, jacobian.shape[1]))
    reduced[: len(factor)] = math.copysign(1, factor[0, 0]) * factor[:, 1:]
    return reduced


class LeastSquaresDescent:
    """It is suspended at each `Query`, and is resumed with the answer as an array."""

    def __init__(self, low: Rows, high: Rows, rival_cost: float) -> None:
        """The descent stays within `low` and `high`, and ends if it cannot reach `rival_cost`."""
        self._bounds, self._rival_cost = (low, high), rival_cost
        self._costs: list[float] = []
        """The cost at the start of each iteration."""
        self._trial_cost = self._scale = math.inf
        self._trial_count = 0
        self._last_point = np.full(len(low), math.inf)

    @property
    def converged_cost(self) -> float:
        """The cost at which it has ended, or infinity if it has run out of iterations."""
        if len(self._costs) > MAX_ITERATIONS:
            return math.inf
        return min([*self._costs, self._trial_cost])

    def run_descent(self, start: Rows) -> None:
        """Descend from `start`. This is the body of the greenlet."""
        np.seterr(all="ignore")  # This is local to the greenlet's context.
        with suppress(DescentEnded, np.linalg.LinAlgError):
            least_squares(
                self._get_residuals,
                np.clip(start, *self._bounds),
                jac=self._get_jacobian,
                bounds=self._bounds,
                ftol=COST_TOLERANCE,
                xtol=STEP_TOLERANCE,
                gtol=None,
                max_nfev=MAX_ITERATIONS * MAX_TRIALS_PER_ITERATION,
            )

    def _send_query(self, point: Rows, needs_jacobian: bool) -> Rows:
        answer: Rows = greenlet.getcurrent().parent.switch(Query(point.copy(), needs_jacobian))
        return answer

    def _get_residuals(self, point: Rows) -> Rows:
        self._trial_count += 1
        if self._trial_count > MAX_TRIALS_PER_ITERATION or not np.isfinite(point).all():
            raise DescentEnded
        self._trial_cost = self._send_query(point, needs_jacobian=False).item()
        if not self._costs:
            self._scale = math.sqrt(self._trial_cost)
        if self._trial_cost == 0 or self._scale == math.inf:
            raise DescentEnded
        residuals = np.zeros(len(point) + 1)
        residuals[0] = math.sqrt(self._trial_cost) / self._scale
        return residuals

    def _get_jacobian(self, point: Rows) -> Rows:
        """SciPy calls it at each trial point that it accepts."""
        self._costs.append(self._trial_cost)
        if self._has_ended() or np.abs(point - self._last_point).max() < STEP_TOLERANCE:
            raise DescentEnded
        self._trial_count, self._last_point = 0, point.copy()
        jacobian = self._send_query(point, needs_jacobian=True) / self._scale
        if not (np.isfinite(jacobian**2).all() and jacobian[0].any()):
            raise DescentEnded
        return jacobian

    def _has_ended(self) -> bool:
        """Return whether it has converged, is too long, or will not reach the rival cost."""
        costs, cost = self._costs, self._costs[-1]
        has_converged = len(costs) > 1 and costs[-2] - cost < COST_TOLERANCE * cost
        lag = cost - self._rival_cost
        min_fraction = MIN_LEADING_PROGRESS if lag < 0 else MIN_LAGGING_PROGRESS
        min_progress = max(MIN_PROGRESS_PER_LAG * lag, min_fraction * cost)
        is_slow = len(costs) >= COST_WINDOW and costs[-COST_WINDOW] - cost < min_progress
        return has_converged or is_slow or len(costs) > MAX_ITERATIONS

"""One call of SciPy's gradient minimizer, in a greenlet, with finite-difference gradients."""

import numpy as np
from greenlet import greenlet
lazy from scipy.optimize import minimize

from ga_plugins.algorithms.portfolio.descent_constraints import ClippedConstraints
from ga_plugins.algorithms.portfolio.descent_differences import FiniteDifferences
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.genomes.base import Rows

MAX_SLSQP_DIMENSION = 60
"""Above this, and without constraints, L-BFGS-B is used, whose iterations cost less."""
UNCONSTRAINED_FIRST_STEP = 30
"""A first step that is too long is soon corrected, and one that is too short is not."""
FAILURE_PENALTY, FEASIBILITY_MARGIN = 1e3, 1e-13
RESTORATION_OVERSHOOTS, MAX_RESTORATION_DISTANCE = (0.1, 1, 3, 10), 1e-2
MAX_ITERATIONS, BASE_ITERATION_LIMIT, ITERATION_LIMIT_PER_GENE = 1000, 100, 3
MAX_LINE_SEARCH_EVALUATIONS = 25
SMALL_MOVE, MIN_MOVE, MAX_SMALL_MOVES = 1e-8, 1e-13, 3
SAME_OPTIMUM_DISTANCE = 1e-3
COST_WINDOW, COST_TOLERANCE, MIN_PROGRESS_PER_LAG = 5, 1e-13, 0.01
DISABLED_TOLERANCE = 1e-30
NEIGHBOUR_RESTART_PROBABILITY, RANDOM_RESTART_PROBABILITY = 0.8, 0.5
REDRAW_STOP_PROBABILITY = 0.3
MIN_PERTURBATION, MAX_PERTURBATION = 0.05, 0.5


def choose_restart_point(cube: UnitCube, best: Rows, rng: np.random.Generator) -> Rows:
    """Return a random point of `cube`, or the coordinates `best` with a few or all perturbed."""
    dimension = cube.dimension
    point = rng.random(dimension)
    if cube.real_count < dimension and rng.random() < NEIGHBOUR_RESTART_PROBABILITY:
        integers = np.flatnonzero(cube.is_integer)
        moved = rng.choice(integers, min(rng.geometric(0.5), len(integers)), replace=False)
        neighbour = best + rng.choice([-1, 1], dimension) / cube.width
        redrawn, point = point, best.copy()
        point[moved] = np.where(cube.is_unordered, redrawn, neighbour)[moved]
    elif rng.random() >= RANDOM_RESTART_PROBABILITY:
        point = _perturb_point(cube, best, rng)
    return cube.round_coordinates(point)


def _perturb_point(cube: UnitCube, point: Rows, rng: np.random.Generator) -> Rows:
    """Redraw a few coordinates of `point`, or add normal noise of a random size to all."""
    dimension = cube.dimension
    if rng.random() < 0.5:
        is_redrawn = rng.permutation(dimension) < rng.geometric(REDRAW_STOP_PROBABILITY)
        # A descent from a small distance would return to the bound that it left.
        is_on_bound = np.minimum(np.abs(point), np.abs(1 - point)) < SAME_OPTIMUM_DISTANCE
        redrawn: Rows = np.where(is_on_bound, 1 - point, rng.random(dimension))
        return np.asarray(np.where(is_redrawn, redrawn, point))
    deviation = MIN_PERTURBATION * (MAX_PERTURBATION / MIN_PERTURBATION) ** rng.random()
    point = point + deviation * rng.standard_normal(dimension)
    return np.asarray(np.where(cube.is_bounded, 1 - np.abs(1 - np.abs(point)), point))


class DescentEnded(Exception):
    """Leaves SciPy's loop."""


class KnownOptimumReached(Exception):
    """Leaves SciPy's loop at a point that an earlier descent has found."""


class Descent:
    """It is suspended wherever it needs values: for each point the cost, then each constraint."""

    def __init__(self, low: Rows, high: Rows, rival_cost: float, rival_point: Rows | None) -> None:
        """The descent ends if it cannot reach `rival_cost`, or arrives at `rival_point`."""
        self._rival_point = rival_point
        self._differences = FiniteDifferences(self._evaluate_points, low, high)
        self._low, self._high, self._rival_cost = low, high, rival_cost
        self._value_point = self._values = self._jacobian_point = self._jacobian = np.empty(0)
        self._jacobian_values = np.empty(0)
        self._costs: list[float] = []
        self._line_search_count = self._small_move_count = 0

    def run_descent(self, start: Rows) -> None:
        """Descend from `start`. This is the body of the greenlet."""
        # A suspended greenlet may be garbage collected, so it must hold no context manager.
        np.seterr(all="ignore")  # This is local to the greenlet's context.
        try:
            self._call_minimizer(start)
        except KnownOptimumReached:
            return
        except DescentEnded:
            pass
        self._restore_feasibility()

    def _restore_feasibility(self) -> None:
        """Step inside the constraints, as SLSQP approaches their boundary from outside."""
        point, amounts = self._jacobian_point, self._jacobian_values[1:]
        if not len(amounts) or self._costs[-1] >= self._rival_cost:
            return
        is_free = (point > self._low + MIN_MOVE) & (point < self._high - MIN_MOVE)
        gradients = self._jacobian[is_free, 1:].T
        norms = np.nan_to_num(np.linalg.norm(gradients, axis=1), posinf=0)
        for overshoot in RESTORATION_OVERSHOOTS:
            distances = np.where(norms > 0, amounts / norms, -np.inf)
            if not 0 < distances.max() < MAX_RESTORATION_DISTANCE:
                return
            margin = overshoot * distances.max()
            is_active = distances > -margin
            normals = gradients[is_active] / norms[is_active, None]
            point = point.copy()
            point[is_free] -= np.linalg.lstsq(normals, distances[is_active] + margin)[0]
            point = np.clip(point, self._low, self._high)
            if not np.isfinite(point).all():
                return
            amounts = self._evaluate_points(point[None])[0, 1:]

    def _call_minimizer(self, start: Rows) -> None:
        initial_values = self._get_values(start)
        self._clipped = ClippedConstraints(len(start), len(initial_values))
        norms = np.linalg.norm(self._get_jacobian(start), axis=0)
        if not norms.any():
            return
        is_constrained = len(initial_values) > 1
        scales = np.where(norms > 0, norms, 1.0)
        if not is_constrained:
            scales[0] /= UNCONSTRAINED_FIRST_STEP
        failure_values = initial_values + FAILURE_PENALTY * scales

        def get_scaled_values(point: Rows) -> Rows:
            values = self._clipped.extend_values(point, self._get_values(point))
            return np.asarray(np.where(np.isfinite(values), values, failure_values) / scales)

        def get_scaled_jacobian(point: Rows) -> Rows:
            return np.ascontiguousarray((self._get_jacobian(point) / scales).T)

        def get_slacks(point: Rows) -> Rows:
            # A constraint such as max(0, x) is never negative, so it cannot be given a margin.
            amounts = get_scaled_values(point)[1:]
            return np.where(amounts == 0, 0, -amounts - FEASIBILITY_MARGIN)

        constraints = {
            "type": "ineq",
            "fun": get_slacks,
            "jac": lambda point: -get_scaled_jacobian(point)[1:],
        }
        uses_slsqp = is_constrained or len(start) <= MAX_SLSQP_DIMENSION
        options = {"maxiter": MAX_ITERATIONS, "ftol": DISABLED_TOLERANCE}
        minimize(  # type: ignore[call-overload]
            lambda point: get_scaled_values(point)[0],
            start,
            jac=lambda point: get_scaled_jacobian(point)[0],
            method="SLSQP" if uses_slsqp else "L-BFGS-B",
            bounds=list(zip(self._low, self._high, strict=True)),
            constraints=[constraints] if is_constrained else (),
            options=options if uses_slsqp else options | {"gtol": 0},
        )

    def _evaluate_points(self, points: Rows) -> Rows:
        if not np.isfinite(points).all():
            raise DescentEnded
        values: Rows = greenlet.getcurrent().parent.switch(points)
        return values

    def _get_values(self, point: Rows) -> Rows:
        if point.tobytes() != self._value_point.tobytes():
            self._line_search_count += 1
            if self._line_search_count > MAX_LINE_SEARCH_EVALUATIONS:
                raise DescentEnded
            self._value_point, self._values = point.copy(), self._evaluate_points(point[None])[0]
        return self._values

    def _get_jacobian(self, point: Rows) -> Rows:
        if point.tobytes() == self._jacobian_point.tobytes():
            return self._jacobian
        values = self._get_values(point)
        move = float(np.abs(point - self._jacobian_point).max()) if self._costs else np.inf
        self._check_progress(point, values, move)
        jacobian = self._differences.compute_jacobian(point, values, move)
        steps = self._differences.steps
        self._jacobian = self._clipped.extend_jacobian(point, values, jacobian, steps)
        self._jacobian_point, self._jacobian_values = point.copy(), values
        self._line_search_count = 0
        return self._jacobian

    def _check_progress(self, point: Rows, values: Rows, move: float) -> None:
        """End a descent that has converged, is too slow, or will not reach the rival cost."""
        costs, cost = self._costs, float(values[0])
        costs.append(cost)
        if not np.isfinite(values).all():
            raise DescentEnded
        if len(costs) == 1:
            return
        if self._rival_point is not None and (cost >= self._rival_cost or (values[1:] > 0).any()):
            distance = np.abs(point - self._rival_point).max()
            if distance < SAME_OPTIMUM_DISTANCE:
                raise KnownOptimumReached
        if move < SMALL_MOVE:
            self._small_move_count += 1
        window = costs[-COST_WINDOW:]
        min_progress = max(
            COST_TOLERANCE * abs(cost),
            MIN_PROGRESS_PER_LAG * (cost - self._rival_cost),
            self._differences.noise,
        )
        has_settled = len(costs) >= COST_WINDOW and max(window) - min(window) <= min_progress
        is_too_long = len(costs) > BASE_ITERATION_LIMIT + ITERATION_LIMIT_PER_GENE * len(point)
        if (
            move < MIN_MOVE
            or self._small_move_count > MAX_SMALL_MOVES
            or has_settled
            or is_too_long
        ):
            raise DescentEnded

"""`trust-region`: a derivative-free descent on a quadratic model of the nearby evaluations."""

import math
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.descent import choose_restart_point
from ga_plugins.algorithms.portfolio.trust_region_model import LeastChangeFit, minimize_in_bounds
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Rows

MAX_REAL_COUNT = 60
INITIAL_RADIUS, MAX_RADIUS, MIN_RADIUS = 0.15, 1.0, 1e-11
POINTS_PER_COEFFICIENT, MAX_POINTS_PER_GENE, MAX_POINTS = 1.2, 8, 150
POOR_RATIO, GOOD_RATIO = 0.1, 0.7
"""The limits on the actual reduction of a step, as a fraction of the predicted one."""
EXPANSION, CONTRACTION = 2.0, 0.6
NEAR_DISTANCE = 4.0
"""The model is trusted when more points than genes lie within this many radii."""
MIN_STEP_LENGTH = 1e-3
SHAPE_LEARNING_RATE, MAX_CURVATURE_RATIO, MAX_AXIS_RATIO = 0.3, 10.0, 1e5
BASE_STALL_LIMIT, STALL_LIMIT_PER_GENE = 15, 5
COST_TOLERANCE, MIN_PROGRESS_PER_LAG = 1e-12, 0.01
MAX_COST = 1e100
"""A cost of a larger magnitude is a penalty, which the model leaves out."""
BASE_SECONDS, SECONDS_PER_SYSTEM_ENTRY = 3e-4, 2.5e-8


@dataclass
class TrustRegionState:
    start: Rows | None = None
    """The coordinates at which the current descent began, or None between descents."""
    points: Rows = field(default_factory=lambda: np.empty((0, 0)))
    scores: Rows = field(default_factory=lambda: np.empty((0, 2)))
    """The real coordinates and the scores of the model's points. The first row is the best."""
    axes: Rows = field(default_factory=lambda: np.empty((0, 0)))
    """The trust region is the image of the ball of `radius` under this matrix."""
    radius: float = INITIAL_RADIUS
    hessian: Rows = field(default_factory=lambda: np.empty((0, 0)))
    """In the coordinates of `axes`."""
    predicted_reduction: float = 0.0
    step_length: float = 0.0
    """Both describe the pending step, and are 0 if the pending points only improve the model."""
    needs_geometry_step: bool = False
    stall_count: int = 0
    reference_scores: list[float] = field(default_factory=lambda: [math.inf, math.inf])
    """The scores after the last significant improvement."""
    known_best_scores: list[float] = field(default_factory=list)
    """The best scores of the run at the last `tell`."""
    restart_count: int = 0


class TrustRegion(BuiltinOptimizer):
    """Steps to the minimum of a local quadratic model, for smooth but imprecise functions.

    Its points are far apart, so rounding and ripples hardly disturb it. The region is an ellipsoid
    that follows the model's curvature. It minimises the violation until it has a feasible point,
    and then treats infeasible points as failed steps.
    """

    name = "trust-region"

    def check(self, plan: Plan) -> None:
        count = self.require_numeric_genes(plan).real_count
        self.require(0 < count <= MAX_REAL_COUNT, f"1 to {MAX_REAL_COUNT} reals", str(count))

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: TrustRegionState = TrustRegionState()
        dimension, self._is_real = self.cube.real_count, ~self.cube.is_integer
        self._low, self._high = self.cube.low[self._is_real], self.cube.high[self._is_real]
        coefficient_count = (dimension + 1) * (dimension + 2) // 2
        self._capacity = min(
            math.ceil(POINTS_PER_COEFFICIENT * coefficient_count),
            MAX_POINTS_PER_GENE * dimension,
            MAX_POINTS,
        )

    def estimate_candidate_seconds(self) -> float:
        """Return the CPU time for each candidate, most of which solves the model's system."""
        size = self._capacity + self.cube.real_count
        return BASE_SECONDS + SECONDS_PER_SYSTEM_ENTRY * size**2

    def ask(self, count: int) -> Batch:
        state = self.state
        if not state.known_best_scores or self.best.scores < tuple(state.known_best_scores):
            self._move_to(self.best)
        elif state.start is None:
            best_point = self.cube.encode([self.best])[0]
            self._start_descent(choose_restart_point(self.cube, best_point, self.rng))
        state.predicted_reduction = state.step_length = 0.0
        assert state.start is not None
        if len(state.points) > 1:
            points = self._propose_points(count)
        else:
            points = self._create_stencil(state.start[self._is_real])
        rows = np.tile(state.start, (len(points), 1))
        rows[:, self._is_real] = points
        return self.cube.decode(rows)

    def _start_descent(self, start: Rows) -> None:
        state, dimension = self.state, self.cube.real_count
        state.start, state.radius, state.needs_geometry_step = start, INITIAL_RADIUS, False
        state.points, state.scores = np.empty((0, dimension)), np.empty((0, 2))
        state.axes, state.hessian = np.eye(dimension), np.zeros((dimension, dimension))
        state.stall_count, state.reference_scores = 0, [math.inf, math.inf]

    def _move_to(self, individual: EvaluatedIndividual) -> None:
        """Centre the region on `individual`. The model is kept if the integers are the same."""
        state, start = self.state, self.cube.encode([individual])[0]
        point = start[self._is_real]
        if (
            state.start is None
            or len(state.points) < 2
            or any((start != state.start)[~self._is_real])
        ):
            self._start_descent(start)
        else:
            distance = float(np.linalg.norm(np.linalg.solve(state.axes, point - state.points[0])))
            state.radius = max(state.radius, min(distance / NEAR_DISTANCE, INITIAL_RADIUS))
        self._add_points(point[None], np.array([individual.scores]))

    def _create_stencil(self, centre: Rows) -> Rows:
        """Return two points along each axis, and `centre` unless it is known."""
        radius = self.state.radius
        forward = np.where(centre + radius > self._high, -2 * radius, radius)
        backward = np.where(centre - radius < self._low, 2 * radius, -radius)
        points = centre + np.vstack([np.diag(forward), np.diag(backward)])
        return points if len(self.state.points) else np.vstack([centre, points])

    def _get_costs(self, scores: Rows) -> Rows:
        """Return what the model minimises, with infinity for the rows that it cannot use."""
        if self.state.scores[0, 0] > 0:
            costs = scores[:, 0]
        else:
            costs = np.where(scores[:, 0] > 0, np.inf, scores[:, 1])
        return np.where(np.abs(costs) < MAX_COST, costs, np.inf)

    def _compute_offsets(self, points: Rows) -> Rows:
        state = self.state
        return np.asarray((points - state.points[0]) @ np.linalg.inv(state.axes).T / state.radius)

    def _propose_points(self, count: int) -> Rows:
        """Return the model's minimum if it is worth a step, and points that improve the model."""
        state, costs = self.state, self._get_costs(self.state.scores)
        is_usable = np.isfinite(costs)
        fit = LeastChangeFit(self._compute_offsets(state.points[is_usable]))
        points = np.empty((0, self.cube.real_count))
        if is_usable[0] and not state.needs_geometry_step:
            points = self._compute_step(fit, costs[is_usable] - costs[0])
        if len(points) < count:
            points = np.vstack([points, self._sample_geometry_points(fit, count - len(points))])
        if state.step_length:
            self._adapt_axes()
        return points

    def _compute_step(self, fit: LeastChangeFit, costs: Rows) -> Rows:
        """Refit the model to `costs`, and return its minimum as one row, or no row."""
        state, centre = self.state, self.state.points[0]
        gradient, hessian = fit.fit_costs(costs, state.hessian * state.radius**2)
        state.hessian, axes = hessian / state.radius**2, state.axes * state.radius
        step = minimize_in_bounds(gradient, hessian, axes, self._low - centre, self._high - centre)
        reduction = -float(gradient @ step + step @ hessian @ step / 2)
        length = float(step @ step) ** 0.5
        if reduction <= 0 or length < MIN_STEP_LENGTH:
            state.radius *= CONTRACTION**2
            return np.empty((0, len(centre)))
        state.predicted_reduction, state.step_length = reduction, length * state.radius
        return np.asarray(centre + axes @ step)[None]

    def _sample_geometry_points(self, fit: LeastChangeFit, count: int) -> Rows:
        """Return `count` points on the boundary of the region at which the model is uncertain."""
        state, dimension = self.state, self.cube.real_count
        directions = self.rng.standard_normal((2 * count + dimension, dimension))
        directions *= state.radius / np.linalg.norm(directions, axis=1, keepdims=True)
        points = np.clip(state.points[0] + directions @ state.axes.T, self._low, self._high)
        variances = fit.compute_variances(self._compute_offsets(points))
        return np.asarray(points[np.argsort(-variances, kind="stable")[:count]])

    def _adapt_axes(self) -> None:
        """Stretch the region a little along the directions of low curvature, at equal volume."""
        state = self.state
        eigenvalues, eigenvectors = np.linalg.eigh(state.hessian)
        if not eigenvalues.any():
            return
        magnitudes = np.abs(eigenvalues)
        logarithms = np.log(np.maximum(magnitudes / magnitudes.max(), MAX_CURVATURE_RATIO**-2))
        rate = SHAPE_LEARNING_RATE / (len(eigenvalues) + 1)
        stretch = eigenvectors * np.exp(-rate / 2 * (logarithms - logarithms.mean()))
        axes = state.axes @ stretch
        if np.linalg.norm(axes) * np.linalg.norm(np.linalg.inv(axes)) < MAX_AXIS_RATIO:
            state.axes, state.hessian = axes, stretch.T @ state.hessian @ stretch

    def _add_points(self, points: Rows, scores: Rows) -> int:
        """Keep the best point and those nearest to it, and return how many of them are near."""
        state = self.state
        had_violation = len(state.scores) and state.scores[0, 0] > 0
        points, scores = np.vstack([state.points, points]), np.vstack([state.scores, scores])
        order = np.lexsort(scores.T[::-1])
        state.points, state.scores = points[order], scores[order]
        if had_violation and not state.scores[0, 0]:  # The model was one of the violation.
            state.hessian = np.zeros_like(state.hessian)
        distances = np.linalg.norm(self._compute_offsets(state.points), axis=1)
        distances[1:][np.isinf(self._get_costs(state.scores)[1:])] = np.inf
        kept = np.argsort(distances, kind="stable")[: self._capacity]
        state.points, state.scores = state.points[kept], state.scores[kept]
        return int(np.count_nonzero(distances < NEAR_DISTANCE))

    def tell(self, results: Results) -> None:
        state, scores = self.state, results.result.scores
        reduction, has_failed = 0.0, False
        if len(state.points) > 1:
            centre_cost, cost = self._get_costs(np.array([state.scores[0], scores[0]])).tolist()
            reduction, has_failed = centre_cost - cost, math.isinf(cost)
        near_count = self._add_points(self.cube.encode(results)[:, self._is_real], scores)
        state.needs_geometry_step = False
        if state.step_length:
            is_trusted = has_failed or near_count > self.cube.real_count
            self._update_radius(reduction / state.predicted_reduction, is_trusted)
        state.known_best_scores = list(self.best.scores)
        if self._has_stalled(len(results)) or state.radius < MIN_RADIUS:
            state.start, state.restart_count = None, state.restart_count + 1

    def _update_radius(self, ratio: float, is_trusted: bool) -> None:
        state = self.state
        if ratio > GOOD_RATIO:
            state.radius = max(CONTRACTION * state.radius, EXPANSION * state.step_length)
            state.radius = min(state.radius, MAX_RADIUS)
        elif ratio > POOR_RATIO:
            state.radius = max(CONTRACTION * state.radius, state.step_length)
        elif is_trusted:
            state.radius *= CONTRACTION
        else:
            state.needs_geometry_step = True

    def _has_stalled(self, point_count: int) -> bool:
        """Count `point_count` more points, unless the descent has improved significantly."""
        state, dimension = self.state, self.cube.real_count
        violation, cost = state.scores[0].tolist()
        reference_violation, reference_cost = state.reference_scores
        lag = cost - self.best.scores[1]
        min_progress = max(COST_TOLERANCE * abs(cost), MIN_PROGRESS_PER_LAG * lag)
        state.stall_count += min(point_count, dimension)
        if violation < (1 - MIN_PROGRESS_PER_LAG) * reference_violation or (
            not violation and cost < reference_cost - min_progress
        ):
            state.stall_count, state.reference_scores = 0, [violation, cost]
        return state.stall_count > BASE_STALL_LIMIT + STALL_LIMIT_PER_GENE * dimension

"""`lq-cma`: CMA-ES that lets a linear-quadratic model rank most of each generation."""

import math
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.method import Environment, SearchMethod
from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import get_feasible_cost
from ga_plugins.algorithms.portfolio.cma_es import (
    MAX_FULL_COVARIANCE_DIMENSION,
    RestartingCMA,
    RestartingCMAState,
)
from ga_plugins.algorithms.portfolio.cma_strategies import (
    ActiveStrategy,
    get_fold_signs,
    unfold_from_bounds,
)
from ga_plugins.algorithms.portfolio.quadratic_model import (
    QuadraticModel,
    count_terms,
    estimate_fit_seconds,
    fit_quadratic,
)
from ga_plugins.genomes.base import Batch, Rows

POINTS_PER_TERM, MIN_FIT_POINTS, MIN_SPARE_POINTS = 1.5, 16, 4
NEIGHBORS_PER_FIT_POINT, ARCHIVE_ROWS_PER_FIT_POINT = 4 / 3, 2
"""A fit takes the nearest points of the archive, and of those the ones with the lowest costs."""
MAX_INITIAL_SAMPLE = 30
TEST_POINT_COUNT = 15
LOW_ACCURACY, HIGH_ACCURACY, ACCURACY_LEARNING_RATE = 0.1, 0.6, 0.5
"""Between these values of Kendall's tau, the evaluated part falls from all samples to one."""
MAX_STEP, MAX_EXACT_STEP, EXACT_ACCURACY = 0.7, 10.0, 0.95
"""How far the model's minimum may lie, in median distances of its points."""
HESSIAN_LEARNING_RATE, MIN_HESSIAN_ACCURACY, MIN_CURVATURE_RATIO = 0.35, 0.5, 1e-4
MIN_INJECTED_NORM = 1e-9
MAX_FIT_INTERVAL = 16
MIN_AFFORDABLE_FITS = 100
SAMPLE_SECONDS = 2e-5


@dataclass
class QuadraticCMAState(RestartingCMAState):
    archive: Rows | None = None
    """This restart's last feasible evaluations, oldest first: the coordinates, then the cost."""
    model: list[Rows] = field(default_factory=list)
    """The fields of the `QuadraticModel` of the last generation, if it had one."""
    accuracy: float = HIGH_ACCURACY
    pending_points: Rows | None = None
    pending_rows: Rows | None = None
    """The generation in the unit cube, and those of its rows that are being evaluated."""
    fit_interval: int = 1
    generations_since_fit: int = 0
    fit_seconds: float = 0.0
    """The estimated CPU time of the fits of all restarts."""


@dataclass
class QuadraticCMA(RestartingCMA):
    """IPOP-CMA-ES that evaluates only the samples that a quadratic model cannot rank.

    It evaluates at least `batch` solutions at once (0: the workers). It continues without the model
    after an estimated `model_seconds` of CPU time. `sigma` is the widest gene's first step.
    """

    name = "lq-cma"
    batch: int = 0
    model_seconds: float = 30.0
    sigma: float = 0.0

    def __post_init__(self) -> None:
        super().__init__(self.sigma)

    def resolve_parameters(self, environment: Environment) -> SearchMethod:
        self.batch = self.batch_size = self.batch or environment.count_workers()
        return self

    def check(self, plan: Plan) -> None:
        super().check(plan)
        self.require(self.batch >= 0, "batch >= 0", f"batch={self.batch}")
        self.require(
            self.model_seconds >= 0, "model_seconds >= 0", f"model_seconds={self.model_seconds}"
        )

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: QuadraticCMAState = QuadraticCMAState(self.state.population_size)
        self.initial_sample_size = min(self.cube.dimension + MIN_SPARE_POINTS, MAX_INITIAL_SAMPLE)
        term_count = count_terms(self.cube.dimension, is_full=True)
        fit_seconds = estimate_fit_seconds(int(POINTS_PER_TERM * term_count), term_count)
        self._allows_products = MIN_AFFORDABLE_FITS * fit_seconds <= self.model_seconds
        self._term_count = count_terms(self.cube.dimension, self._allows_products)

    def _can_fit(self) -> bool:
        return (
            self.state.fit_seconds < self.model_seconds
            and self.cube.dimension <= MAX_FULL_COVARIANCE_DIMENSION
            and not self.context.is_noisy
        )

    def _count_fit_points(self) -> int:
        return max(
            int(POINTS_PER_TERM * self._term_count) + MIN_SPARE_POINTS,
            2 * self.state.population_size,
            MIN_FIT_POINTS,
        )

    def _count_evaluated_samples(self) -> int:
        size = self.state.population_size
        if not self.state.model:
            return size
        fraction = (HIGH_ACCURACY - self.state.accuracy) / (HIGH_ACCURACY - LOW_ACCURACY)
        return min(max(round(fraction * size), 1), size)

    def estimate_candidate_seconds(self) -> float:
        """Return the typical CPU time for each candidate, at the model's current accuracy."""
        if not self._can_fit():
            return SAMPLE_SECONDS
        fit_seconds = estimate_fit_seconds(self._count_fit_points(), self._term_count)
        candidate_count = self._count_evaluated_samples() * self.state.fit_interval
        return SAMPLE_SECONDS + fit_seconds / candidate_count

    def ask(self, count: int) -> Batch:
        state = self.state
        strategy, points = self._start_generation(count)
        if state.archive is None and not state.restart_count and self._can_fit():
            self._fit_elite()
        state.pending_rows = np.arange(len(points))
        if state.model:
            assert isinstance(strategy, ActiveStrategy)
            model = QuadraticModel(*state.model)
            with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
                self._inject_minimum(strategy, model, points)
                order = model.predict_costs(points).argsort()
                state.pending_rows = order[: max(self._count_evaluated_samples(), count)]
        state.pending_points = points
        return self.cube.decode(points[state.pending_rows])

    @np.errstate(all="ignore")
    def _fit_elite(self) -> None:
        """Start the archive and the model from the best evaluations of the run."""
        if elite := [x for x in self.context.elite if math.isfinite(get_feasible_cost(x))]:
            costs = np.array([get_feasible_cost(individual) for individual in elite])
            self._extend_archive(self.cube.encode(elite), costs)
            self._update_model()

    def _inject_minimum(
        self, strategy: ActiveStrategy, model: QuadraticModel, points: Rows
    ) -> None:
        """Replace the last of `points` by the minimum of `model`, and its pending sample.

        The sample is shortened to a typical length (Hansen, arXiv:1110.4181).
        """
        cube, mean, samples = self.cube, strategy.centroid, self.state.pending_samples
        assert samples is not None
        max_step = MAX_EXACT_STEP if self.state.accuracy > EXACT_ACCURACY else MAX_STEP
        minimum = model.find_minimum(max_step, cube.low, cube.high)
        ends = np.array([self._fold_points(mean), minimum])
        start, end = np.where(cube.is_bounded, unfold_from_bounds(ends), ends)
        sample = (end - start) @ self._compute_whitening(strategy)
        norm, max_norm = math.sqrt(sample @ sample), len(mean) ** 0.5 + 2 / (1 + 2 / len(mean))
        if MIN_INJECTED_NORM < norm < math.inf:
            samples[-1], points[-1] = sample * min(max_norm / norm, 1), minimum
            if self.state.pending_overshoots is not None:
                self.state.pending_overshoots[-1] = 0

    def _compute_whitening(self, strategy: ActiveStrategy) -> Rows:
        """Return the matrix that maps steps in the unit cube to standard normal samples."""
        signs = np.where(self.cube.is_bounded, get_fold_signs(strategy.centroid), 1)
        return np.asarray(signs[:, None] * strategy.B / (strategy.sigma * strategy.diagD))

    def tell(self, results: Results) -> None:
        state, scores = self.state, results.result.scores
        points, rows = state.pending_points, state.pending_rows
        assert points is not None and rows is not None
        state.pending_points = state.pending_rows = None
        evaluated_order = np.lexsort(scores.T[::-1])
        order = rows[evaluated_order]
        best, median = scores[evaluated_order[[0, len(rows) // 2]]].tolist()
        is_valid = ((scores[:, 0] == 0) & np.isfinite(scores[:, 1]))[evaluated_order]
        previous_model, state.model = state.model, []
        with np.errstate(all="ignore"):
            if self._can_fit():
                costs = scores[evaluated_order[is_valid], 1]
                is_mispredicted = not is_valid.all() or self._is_outlier(costs[-1], len(rows))
                self._extend_archive(points[order[is_valid]], costs)
                if is_mispredicted:
                    self._suspend_model()
                else:
                    self._update_model()
            if len(rows) < len(points):
                model = QuadraticModel(*(state.model or previous_model))
                predictions = model.predict_costs(points)
                predictions[order] = np.where(is_valid, np.sort(predictions[order]), np.inf)
                order = predictions.argsort(kind="stable")
                if state.archive is not None and is_valid.all():
                    recent_costs = np.sort(state.archive[-len(points) :, -1])
                    median = [0.0, float(recent_costs[len(recent_costs) // 2])]
        self._finish_generation(order, best, median)
        self.state.fit_seconds = state.fit_seconds

    def _is_outlier(self, cost: float, evaluated_count: int) -> bool:
        """Return whether `cost` repeats the archive's worst, or exceeds it though preselected."""
        state = self.state
        worst_cost = math.inf if state.archive is None else state.archive[:, -1].max()
        is_preselected = evaluated_count < state.population_size
        return bool(cost == worst_cost or (is_preselected and cost > worst_cost))

    def _suspend_model(self) -> None:
        """Evaluate whole generations, since a quadratic predicts no failure or constant penalty."""
        state = self.state
        state.accuracy, state.generations_since_fit = min(state.accuracy, LOW_ACCURACY), 0
        state.fit_interval = min(2 * state.fit_interval, MAX_FIT_INTERVAL)

    def _extend_archive(self, points: Rows, costs: Rows) -> None:
        """Append `points` and their ascending `costs`, so that the best is the last to expire."""
        state = self.state
        if self.cube.real_count < self.cube.dimension:
            points = self.cube.round_coordinates(points)
        rows = np.concatenate([points, costs[:, None]], axis=1)[::-1]
        rows = rows.copy() if state.archive is None else np.concatenate([state.archive, rows])
        state.archive = rows[-ARCHIVE_ROWS_PER_FIT_POINT * self._count_fit_points() :]

    def _update_model(self) -> None:
        """Fit the archive. While the model is inaccurate, double the interval between fits."""
        state, strategy, archive = self.state, self._strategy, self.state.archive
        assert isinstance(strategy, ActiveStrategy) and archive is not None
        state.generations_since_fit += 1
        if state.generations_since_fit < state.fit_interval:
            return
        state.generations_since_fit = 0
        whitening, point_count = self._compute_whitening(strategy), self._count_fit_points()
        samples = (archive[:, :-1] - self._fold_points(strategy.centroid)) @ whitening
        rows = (samples**2).sum(axis=1).argsort()[: int(NEIGHBORS_PER_FIT_POINT * point_count)]
        rows = rows[np.unique(archive[rows, -1], return_index=True)[1][:point_count]]
        if len(rows) < self.cube.dimension + MIN_SPARE_POINTS:
            return
        state.fit_seconds += estimate_fit_seconds(len(rows), min(self._term_count, len(rows)))
        test_rows = rows.argsort()[-TEST_POINT_COUNT:]
        try:
            model, accuracy = fit_quadratic(
                archive[rows, :-1], archive[rows, -1], whitening, test_rows, self._allows_products
            )
        except np.linalg.LinAlgError:
            return
        if not np.isfinite(model.hessian).all():
            return
        state.model = list(model)
        state.accuracy += ACCURACY_LEARNING_RATE * (accuracy - state.accuracy)
        is_useless = state.accuracy < LOW_ACCURACY and len(rows) == point_count
        state.fit_interval = min(2 * state.fit_interval, MAX_FIT_INTERVAL) if is_useless else 1
        if state.accuracy > MIN_HESSIAN_ACCURACY and len(rows) == point_count:
            self._learn_hessian(strategy, model.hessian)

    def _learn_hessian(self, strategy: ActiveStrategy, hessian: Rows) -> None:
        """Move the covariance towards the inverse of the whitened `hessian`, at equal volume."""
        curvatures, axes = np.linalg.eigh(hessian)
        curvatures = np.abs(curvatures) / np.abs(curvatures).max()
        log_curvatures = np.log(np.fmax(curvatures, MIN_CURVATURE_RATIO))
        confidence = (self.state.accuracy - MIN_HESSIAN_ACCURACY) / (1 - MIN_HESSIAN_ACCURACY)
        exponents = HESSIAN_LEARNING_RATE * confidence * (log_curvatures.mean() - log_curvatures)
        directions = strategy.BD @ axes
        strategy.C = (directions * np.exp(exponents)) @ directions.T

"""`least-squares`: one Gauss-Newton descent after another on the real genes."""

import math
import warnings
import weakref
from dataclasses import dataclass, field

import numpy as np
from greenlet import greenlet

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer, get_feasible_cost
from ga_plugins.algorithms.portfolio.descent import choose_restart_point
from ga_plugins.algorithms.portfolio.least_squares_descent import (
    LeastSquaresDescent,
    Query,
    reduce_jacobian,
)
from ga_plugins.core.scores import Residuals
from ga_plugins.genomes.base import Batch, Rows

MAX_REAL_COUNT = 200
MIN_RELATIVE_IMPROVEMENT = 1e-6
MAX_CONSECUTIVE_REFINEMENTS = 3
DIFFERENCE_STEPS = (1e-8, 3e-7, 1e-5, 3e-4, 1e-2)
"""In the unit cube. Residuals that are rounded or noisy require one of the longer steps."""
MIN_PROBE_STEPS, MAX_PROBE_STEPS, MAX_PROBE_ERROR = 1.2, 1.8, 0.02
"""A step is long enough if its Jacobian predicts the change at one more point this accurately."""
REQUIRED_CLEARANCE = 1 + MAX_PROBE_STEPS
"""The count of steps that must fit between a point and the bound that the differences approach."""


@dataclass
class LeastSquaresState:
    start: Rows | None = None
    """The coordinates at which the current descent began, or None between descents."""
    answers: list[Rows] = field(default_factory=list)
    """The answer to each query of the descent."""
    rival_cost: float = math.inf
    base_point: Rows | None = None
    base_residuals: Residuals | None = None
    """The real coordinates and the residuals of the last trial. A cached score has no residuals."""
    step_index: int = 0
    is_step_verified: bool = False
    converged_cost: float = math.inf
    """The lowest cost at which a descent has ended."""
    refinement_count: int = 0
    restart_count: int = 0


class LeastSquares(BuiltinOptimizer):
    """SciPy's least_squares from one start after another, for a fitness with residuals=True.

    SciPy cannot export its state, so its answers are saved, and a resumed run replays them.
    """

    name = "least-squares"
    state_version = 1

    def __init__(self) -> None:
        self._query: Query | None = None

    def check(self, plan: Plan) -> None:
        self.require(plan.fitness.residuals, "a fitness with residuals=True", "residuals=False")
        count = self.require_numeric_genes(plan).real_count
        self.require(0 < count <= MAX_REAL_COUNT, f"1 to {MAX_REAL_COUNT} reals", str(count))
        self.require(not plan.settings.improve, "improve=0", f"improve={plan.settings.improve}")

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: LeastSquaresState = LeastSquaresState()
        self._is_real = ~self.cube.is_integer
        # SciPy is suspended inside a context manager, which cannot exit once the cycle collector
        # has cleared it. The finalizer keeps the greenlet out of the optimizer's reference cycle.
        self._greenlets: list[greenlet] = []
        weakref.finalize(self, self._greenlets.clear)

    def _choose_start(self) -> Rows:
        """Return the best solution if no descent has ended there, or else another point."""
        state, best_cost = self.state, get_feasible_cost(self.best)
        best_point: Rows = self.cube.encode([self.best])[0]
        is_new = best_cost < (1 - MIN_RELATIVE_IMPROVEMENT) * state.converged_cost
        if is_new and state.refinement_count < MAX_CONSECUTIVE_REFINEMENTS:
            state.refinement_count += 1
            return best_point
        state.refinement_count, state.rival_cost = 0, best_cost
        return choose_restart_point(self.cube, best_point, self.rng)

    def ask(self, count: int) -> Batch:
        state = self.state
        if state.start is None:
            state.start = self._choose_start()
        point, needs_jacobian = self._get_query()
        points = self._create_difference_points(point) if needs_jacobian else point[None]
        rows = np.tile(state.start, (len(points), 1))
        rows[:, self._is_real] = points
        return self.cube.decode(rows)

    def _create_difference_points(self, point: Rows) -> Rows:
        """Return a base if `point` has no residuals, a step for each gene, and any probe."""
        state, dimension = self.state, len(point)
        steps = DIFFERENCE_STEPS[state.step_index] * np.maximum(np.abs(point), 1)
        steps[point + REQUIRED_CLEARANCE * steps > self.cube.high[self._is_real]] *= -1
        offsets = [np.eye(dimension)]
        if not state.is_step_verified:
            offsets.append(self.rng.uniform(MIN_PROBE_STEPS, MAX_PROBE_STEPS, (1, dimension)))
        if state.base_residuals is None:  # `point` itself would be answered from the cache again.
            point = point + steps * self.rng.random(dimension)
            offsets.insert(0, np.zeros((1, dimension)))
        return np.asarray(point + steps * np.vstack(offsets))

    def _get_query(self) -> Query:
        """Return what SciPy waits for, after starting it or replaying its answers."""
        state, cube, is_real = self.state, self.cube, self._is_real
        while self._query is None:
            assert state.start is not None
            self._descent = LeastSquaresDescent(
                cube.low[is_real], cube.high[is_real], state.rival_cost
            )
            self._greenlets[:] = [greenlet(self._descent.run_descent)]
            self._resume_descent(state.start[is_real])
            for answer in state.answers:
                self._send_answer(answer)
            if self._query is None:  # Another machine has rounded differently.
                state.answers = []
        return self._query

    def _resume_descent(self, argument: Rows) -> None:
        [descent_greenlet] = self._greenlets
        descent_greenlet.parent = greenlet.getcurrent()
        with warnings.catch_warnings(action="ignore"):
            self._query = descent_greenlet.switch(argument)

    def _send_answer(self, answer: Rows) -> None:
        is_jacobian = answer.ndim > 1
        if self._query and self._query.needs_jacobian == is_jacobian:
            self._resume_descent(answer)
        else:
            self._query = None

    def tell(self, results: Results) -> None:
        state, query = self.state, self._get_query()
        points = self.cube.encode(results.individuals)[:, self._is_real]
        vectors = _get_finite_residuals(results)
        if query.needs_jacobian:
            if (answer := self._estimate_jacobian(query.point, points, vectors)) is None:
                return
        else:
            state.base_point, state.base_residuals = points[0].copy(), vectors[0]
            answer = np.array([get_feasible_cost(results[0])])
        state.answers.append(answer)
        self._send_answer(answer)
        if self._query is None:
            self.state = LeastSquaresState(
                step_index=max(state.step_index - 1, 0),
                converged_cost=min(state.converged_cost, self._descent.converged_cost),
                refinement_count=state.refinement_count,
                restart_count=state.restart_count + 1,
            )

    @np.errstate(all="ignore")
    def _estimate_jacobian(
        self, point: Rows, points: Rows, vectors: list[Residuals | None]
    ) -> Rows | None:
        """Return the reduced Jacobian at `point`, or None if it requires a longer step.

        It is fitted to the residuals `vectors` at `points`, which a repair may have moved.
        """
        state, dimension = self.state, len(point)
        if state.base_residuals is None:
            state.base_point, state.base_residuals = points[0].copy(), vectors[0]
            points, vectors = points[1:], vectors[1:]
        base_residuals = state.base_residuals
        if base_residuals is None:
            return np.zeros((dimension + 1, dimension))
        moves = np.zeros((len(points), dimension))
        changes = np.zeros((len(points), len(base_residuals)))
        for row, vector in enumerate(vectors):
            if vector is not None and vector.shape == base_residuals.shape:
                moves[row], changes[row] = points[row] - state.base_point, vector - base_residuals
        slopes = np.linalg.pinv(moves[:dimension]) @ changes[:dimension]
        if not state.is_step_verified and state.step_index < len(DIFFERENCE_STEPS) - 1:
            error = np.linalg.norm(moves[-1] @ slopes - changes[-1])
            if not error < MAX_PROBE_ERROR * np.linalg.norm(changes[:dimension]):
                state.step_index += 1
                return None
        state.is_step_verified = True
        return reduce_jacobian(base_residuals + (point - state.base_point) @ slopes, slopes.T)


def _get_finite_residuals(results: Results) -> list[Residuals | None]:
    """Return the residuals of each of `results`, or None if they are unknown or not finite."""
    vectors = results.result.residuals or [None] * len(results)
    return [
        vector if math.isfinite(individual.costs[0]) else None
        for individual, vector in zip(results, vectors, strict=True)
    ]

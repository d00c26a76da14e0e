"""`slsqp`: one gradient descent after another on the real genes."""

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from greenlet import greenlet

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import (
    BuiltinOptimizer,
    get_feasible_cost,
    get_inequalities,
)
from ga_plugins.algorithms.portfolio.descent import Descent, choose_restart_point
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Rows

MAX_REAL_COUNT = 1000
MIN_RELATIVE_IMPROVEMENT = 1e-9
MAX_CONSECUTIVE_REFINEMENTS = 3
"""After this many descents from the best, one begins elsewhere, as small gains can be endless."""
EQUALITY_SAFETY_FACTOR = 0.999


@dataclass
class SLSQPState:
    start: Rows | None = None
    """The coordinates at which the current descent began, or None between descents."""
    answers: list[Rows] = field(default_factory=list)
    """For each batch of the descent, a row per point: the cost, then each constraint."""
    constraint_names: list[str] = field(default_factory=list)
    last_best_scores: list[float] = field(default_factory=list)
    """The scores of the last best solution from which a descent began."""
    rival_cost: float = math.inf
    """The cost that the descent must approach to be worth finishing."""
    rival_point: Rows | None = None
    """The real coordinates of the known optimum, at which the descent need not go on."""
    refinement_count: int = 0
    restart_count: int = 0


class SLSQP(BuiltinOptimizer):
    """SciPy's SLSQP from one start after another, for smooth functions and constraints.

    SciPy cannot export its state, so its answers are saved, and a resumed run replays them.
    """

    name = "slsqp"
    state_version = 3

    def __init__(self) -> None:
        self._greenlet: greenlet | None = None
        self._requested_points: Rows | None = None

    def check(self, plan: Plan) -> None:
        count = self.require_numeric_genes(plan).real_count
        self.require(0 < count <= MAX_REAL_COUNT, f"1 to {MAX_REAL_COUNT} reals", str(count))

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: SLSQPState = SLSQPState()

    def _choose_start(self) -> Rows:
        """Return the best solution if it is new, or else another point."""
        state, cube = self.state, self.cube
        best_point: Rows = cube.encode([self.best])[0]
        may_refine = state.refinement_count < MAX_CONSECUTIVE_REFINEMENTS
        if may_refine and _is_improvement(self.best.scores, state.last_best_scores):
            state.refinement_count += 1
            state.last_best_scores = list(self.best.scores)
            return best_point
        state.refinement_count = 0
        start = choose_restart_point(cube, best_point, self.rng)
        state.rival_cost = get_feasible_cost(self.best)
        if np.array_equal(start[cube.is_integer], best_point[cube.is_integer]):
            state.rival_point = best_point[~cube.is_integer]
        return start

    def ask(self, count: int) -> Batch:
        state = self.state
        if state.start is None:
            state.start, state.answers = self._choose_start(), []
            state.constraint_names = _merge_names(state.constraint_names, [self.best])
        points = self._get_requested_points()
        rows = np.tile(state.start, (len(points), 1))
        rows[:, ~self.cube.is_integer] = points
        return self.cube.decode(rows)

    def _get_requested_points(self) -> Rows:
        """Return the points that SciPy waits for, after starting it or replaying its answers."""
        state, cube = self.state, self.cube
        while self._requested_points is None:
            assert state.start is not None
            is_real = ~cube.is_integer
            descent = Descent(
                cube.low[is_real], cube.high[is_real], state.rival_cost, state.rival_point
            )
            self._greenlet = greenlet(descent.run_descent)
            self._resume_descent(state.start[is_real])
            for answer in state.answers:
                self._send_answer(answer)
            if self._requested_points is None:  # Another machine has rounded differently.
                state.answers = []
        return self._requested_points

    def _resume_descent(self, argument: Rows) -> None:
        assert self._greenlet is not None
        self._greenlet.parent = greenlet.getcurrent()
        with warnings.catch_warnings(action="ignore"):
            self._requested_points = self._greenlet.switch(argument)

    def _send_answer(self, answer: Rows) -> None:
        if self._requested_points is not None and len(answer) == len(self._requested_points):
            self._resume_descent(answer)
        else:
            self._requested_points = None

    def tell(self, results: Results) -> None:
        state = self.state
        self._get_requested_points()
        answer = results.result.scores[:, 1:]
        if state.constraint_names:
            tolerance = EQUALITY_SAFETY_FACTOR * self.context.plan.fitness.tolerance
            inequalities = (get_inequalities(individual, tolerance) for individual in results)
            rows = [
                [amounts.get(name, 0) for name in state.constraint_names]
                for amounts in inequalities
            ]
            answer = np.hstack([answer, np.where(np.isfinite(answer), rows, math.inf)])
        state.answers.append(np.array(answer))
        self._send_answer(state.answers[-1])
        names = state.constraint_names
        if results.result.scores[:, 0].any():  # A constraint may appear only where it is violated.
            names = _merge_names(names, results)
        if self._requested_points is None or names != state.constraint_names:
            self._greenlet = self._requested_points = None
            self.state = SLSQPState(
                constraint_names=names,
                refinement_count=state.refinement_count,
                last_best_scores=state.last_best_scores if names == state.constraint_names else [],
                restart_count=state.restart_count + 1,
            )


def _merge_names(names: list[str], individuals: Iterable[EvaluatedIndividual]) -> list[str]:
    """Return `names`, followed by those of the other inequalities of `individuals`."""
    merged = dict.fromkeys(names, 0.0)
    for individual in individuals:
        merged |= get_inequalities(individual, 0)
    return list(merged)


def _is_improvement(scores: tuple[float, ...], previous_scores: list[float]) -> bool:
    """Whether `scores` are so much better than `previous_scores` that a new descent may gain."""
    violation, cost = scores
    if not previous_scores:
        return True
    if previous_scores[0]:
        return violation <= previous_scores[0] / 2 and violation < math.inf
    return cost + MIN_RELATIVE_IMPROVEMENT * abs(cost) < previous_scores[1]

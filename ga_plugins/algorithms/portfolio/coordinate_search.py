"""`coordinates`: a line search along each gene, for a fitness whose genes hardly interact."""

from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer, get_feasible_cost
from ga_plugins.genomes.base import Batch, Rows

MAX_BATCH_GENES = 200_000
MAX_INTERACTION_FRACTION = 0.01
MIN_RELATIVE_IMPROVEMENT = 1e-6
BASE_SWEEP_LIMIT, SWEEP_LIMIT_FACTOR, MAX_SWEEPS = 40, 1.5, 300
PARABOLA_POINT_COUNT = 3
TARGET_IMPROVEMENT_FRACTION = 1e-3
"""STEP aims for this fraction of a line's median cost below its best."""
HUGE, TINY = 1e300, 1e-300


def _create_empty_table() -> Rows:
    return np.empty((0, 0))


@dataclass
class CoordinateSearchState:
    is_testing_separability: bool
    base: Rows | None = None
    positions: Rows = field(default_factory=_create_empty_table)
    costs: Rows = field(default_factory=_create_empty_table)
    """For each gene, the positions that were tried, in ascending order, and their costs."""
    next_positions: Rows = field(default_factory=_create_empty_table)
    sweep_costs: list[float] = field(default_factory=list)
    """The costs of `next_positions`, as far as they are known."""
    best_cost: float = np.inf
    last_improved_sweep: int = 0
    restart_count: int = 0


class CoordinateSearch(BuiltinOptimizer):
    """A search along each gene on its own, for genes that hardly interact.

    All lines pass through one base, and after each sweep the best positions are combined. On a
    line it alternates between the minimum of a parabola, and the interval in which a better cost
    would need the least curvature (STEP, by Swarzberg, Seront and Bersini).
    """

    name = "coordinates"

    def __init__(self, tests_separability: bool = False) -> None:
        """With `tests_separability`, it counts a restart at once unless the effects add up."""
        self._tests_separability = tests_separability

    def check(self, plan: Plan) -> None:
        self.require_numeric_genes(plan)

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: CoordinateSearchState = CoordinateSearchState(self._tests_separability)

    def ask(self, count: int) -> Batch:
        state, cube, dimension = self.state, self.cube, self.cube.dimension
        if state.is_testing_separability:
            first, second = self.rng.random((2, dimension))
            masks = np.array([self.rng.permutation(dimension) < dimension / 2 for _ in range(2)])
            crossed = np.where(np.vstack([masks, ~masks]), first, second)
            return cube.decode(np.vstack([first, second, crossed]))
        if state.base is None:
            state.base, state.best_cost = cube.encode([self.best])[0], get_feasible_cost(self.best)
            state.positions = state.base[:, None]
            state.costs = np.full((dimension, 1), state.best_cost)
            state.last_improved_sweep, state.next_positions = 0, self._choose_positions()
        done_count = len(state.sweep_costs)
        if done_count == dimension:
            best_positions = state.positions[np.arange(dimension), state.costs.argmin(axis=1)]
            return cube.decode(best_positions[None])
        batch_size = max(MAX_BATCH_GENES // dimension, count)
        genes = np.arange(done_count, min(done_count + batch_size, dimension))
        rows = np.tile(state.base, (len(genes), 1))
        rows[genes - done_count, genes] = state.next_positions[genes]
        return cube.decode(rows)

    def tell(self, results: Results) -> None:
        state = self.state
        if state.is_testing_separability:
            state.is_testing_separability = False
            if not _is_separable(results.result.scores[:, 1]):
                state.restart_count += 1
        elif len(state.sweep_costs) == self.cube.dimension:
            self._finish_sweep(get_feasible_cost(results[0]))
        else:
            state.sweep_costs += map(get_feasible_cost, results)
            if len(state.sweep_costs) == self.cube.dimension:
                positions = np.column_stack([state.positions, state.next_positions])
                costs = np.column_stack([state.costs, state.sweep_costs])
                order = positions.argsort(axis=1, kind="stable")
                state.positions = np.take_along_axis(positions, order, axis=1)
                state.costs = np.take_along_axis(costs, order, axis=1)

    def _finish_sweep(self, combined_cost: float) -> None:
        state = self.state
        sweep_count, state.sweep_costs = state.positions.shape[1], []
        if combined_cost < state.best_cost - MIN_RELATIVE_IMPROVEMENT * abs(combined_cost):
            state.best_cost, state.last_improved_sweep = combined_cost, sweep_count
        sweep_limit = BASE_SWEEP_LIMIT + SWEEP_LIMIT_FACTOR * state.last_improved_sweep
        if sweep_count > min(sweep_limit, MAX_SWEEPS):
            state.restart_count, state.base = state.restart_count + 1, None
        else:
            state.next_positions = self._choose_positions()

    @np.errstate(all="ignore")
    def _choose_positions(self) -> Rows:
        positions = self.state.positions
        dimension, point_count = positions.shape
        if point_count < PARABOLA_POINT_COUNT:  # First the lower bound, then the upper one.
            return np.full(dimension, point_count - 1.0)
        costs = self.state.costs - self.state.costs.min(axis=1, keepdims=True)
        widths = np.diff(positions, axis=1)
        slopes = np.diff(costs, axis=1) / widths
        curvatures = np.diff(slopes, axis=1) / (widths[:, 1:] + widths[:, :-1])
        vertices = (positions[:, :-2] + positions[:, 1:-1]) / 2 - slopes[:, :-1] / (2 * curvatures)
        vertex_costs = costs[:, 1:-1] - curvatures * (vertices - positions[:, 1:-1]) ** 2
        is_valley = (slopes[:, :-1] < 0) & (slopes[:, 1:] > 0)
        if point_count == PARABOLA_POINT_COUNT:
            is_valley |= curvatures > 0
        vertex_costs = np.where(is_valley & (vertices > 0) & (vertices < 1), vertex_costs, np.inf)
        targets = TARGET_IMPROVEMENT_FRACTION * np.fmin(np.median(costs, axis=1), HUGE)
        roots = np.sqrt(costs + targets[:, None])
        inverse_difficulties = np.nan_to_num(widths / (roots[:, 1:] + roots[:, :-1]), posinf=0)
        lines = np.arange(dimension)
        intervals = (inverse_difficulties + TINY * widths).argmax(axis=1)
        midpoints: Rows = positions[lines, intervals] + widths[lines, intervals] / 2
        if (point_count + 1) % PARABOLA_POINT_COUNT == 0:  # Every third sweep explores.
            return midpoints
        valleys = vertex_costs.argmin(axis=1)
        is_promising = vertex_costs[lines, valleys] < -MIN_RELATIVE_IMPROVEMENT * targets
        return np.where(is_promising, vertices[lines, valleys], midpoints)


@np.errstate(all="ignore")
def _is_separable(costs: Rows) -> bool:
    """Whether two parents' costs add up to those of each pair of complementary children."""
    parents, children, complements = costs.reshape(3, 2)
    interaction = np.abs(children + complements - parents.sum()).max()
    return bool(interaction < MAX_INTERACTION_FRACTION * np.ptp(costs))

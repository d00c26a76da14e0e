"""`cma:restarts=ipop`: CMA-ES that restarts with twice the population when it converges."""

import math
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results, StateData
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.cma_strategies import (
    BOUND_MARGIN,
    ActiveStrategy,
    LimitedMemoryStrategy,
    Strategy,
    fold_into_bounds,
    get_default_population,
    get_strategy_fields,
    measure_overshoots,
    unfold_from_bounds,
)
from ga_plugins.genomes.base import Batch, Genes, Genome, Rows, convert_to_list

MAX_FULL_COVARIANCE_DIMENSION = 100
MIN_POPULATION = 4
DEFAULT_SIGMA = 0.2
RESTART_MARGIN = 0.1
OVERSHOOT_PENALTY = 2.0
"""The ranks that a sample loses for each range beyond the bounds, in population sizes."""
MIN_GENERATIONS_PER_RESTART, MAX_GENERATION_GENES = 100, 200_000
AVERAGING_RATE = 8
"""Under noise, the averages cover about one in this many of a restart's generations."""

MIN_STEP, MAX_STEP, MAX_AXIS_RATIO = 1e-14, 1e12, 1e7
COST_TOLERANCE = 1e-13
MIN_SPREAD_PER_LAG = 0.05
"""A restart ends once its costs differ by less than this fraction of its lag behind the best."""
MAX_STAGNATION_WINDOW, STAGNATION_TEST_INTERVAL = 150, 10


@dataclass
class RestartingCMAState:
    population_size: int
    strategy: dict[str, object] = field(default_factory=dict)
    """The result of `get_strategy_fields` at the last `dump_state`. Empty between restarts."""
    pending_samples: Rows | None = None
    pending_overshoots: Rows | None = None
    """How far each pending sample lies beyond the bounds, or None if all are within them."""
    cost_history: list[tuple[float, float]] = field(default_factory=list)
    """The best and the median cost of this restart's last generations."""
    restart_count: int = 0
    average_mean: Rows | None = None
    average_cost: float = math.inf
    """Under noise: the mean of the distribution and the median cost, averaged over this restart."""
    best_average_mean: Rows | None = None
    best_average_cost: float = math.inf
    """The same for the best restart that has ended."""


class RestartingCMA(BuiltinOptimizer):
    """IPOP-CMA-ES with the active update and mirrored sampling."""

    name = "cma"
    uses = frozenset({"population"})
    state_version = 3
    max_full_covariance_dimension = MAX_FULL_COVARIANCE_DIMENSION

    def __init__(
        self, sigma: float = 0.0, population_size: int = 0, is_local: bool = False
    ) -> None:
        """`sigma` is the first step, in the units of the widest gene.

        If `is_local`, each restart begins at the best solution, with the same population.
        """
        self._sigma, self._population_size, self._is_local = sigma, population_size, is_local
        self._strategy: Strategy | None = None

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return {"population": get_default_population(genome.size)}

    def check(self, plan: Plan) -> None:
        self.require_numeric_genes(plan)
        self.require_population(plan, MIN_POPULATION)
        self.require(self._sigma >= 0, "a positive sigma", f"sigma={self._sigma}")

    def setup(self, context: Context) -> None:
        super().setup(context)
        size = self._population_size or context.plan.settings.population
        self.state: RestartingCMAState = RestartingCMAState(
            size or get_default_population(self.cube.dimension)
        )

    def _create_strategy(self, mean: Rows) -> Strategy:
        sigma = self._sigma / float(self.cube.width.max()) or DEFAULT_SIGMA
        is_large = self.cube.dimension > self.max_full_covariance_dimension
        strategy_class = LimitedMemoryStrategy if is_large else ActiveStrategy
        return strategy_class(mean, sigma, self.state.population_size)

    def _choose_initial_mean(self) -> Rows:
        cube, elite = self.cube, self.context.elite
        if self._is_local or (self.context.plan.start and not self.restart_count):
            mean = cube.encode(elite[:1])[0]
        elif self.restart_count:
            mean = self.rng.uniform(RESTART_MARGIN, 1 - RESTART_MARGIN, cube.dimension)
        else:
            mean = cube.encode(elite[: len(elite) // 2 + 1]).mean(axis=0)
        return np.where(cube.is_bounded, unfold_from_bounds(mean), mean)

    def _fold_points(self, points: Rows) -> Rows:
        if points.min() > BOUND_MARGIN and points.max() < 1 - BOUND_MARGIN:
            return points
        return np.where(self.cube.is_bounded, fold_into_bounds(points), points)

    def _start_generation(self, count: int) -> tuple[Strategy, Rows]:
        """Return the strategy and a generation of mirrored samples in the unit cube."""
        state = self.state
        if self._strategy is None:
            state.population_size = max(state.population_size, count)
            self._strategy = self._create_strategy(self._choose_initial_mean())
            self._normalize_layout()
        half = self.rng.standard_normal((math.ceil(state.population_size / 2), self.cube.dimension))
        state.pending_samples = np.concatenate([half, -half])[: state.population_size]
        points = self._strategy.transform_samples(state.pending_samples)
        folded_points = self._fold_points(points)
        if folded_points is not points:
            state.pending_overshoots = measure_overshoots(points[:, self.cube.is_bounded])
        return self._strategy, folded_points

    def ask(self, count: int) -> Batch:
        return self.cube.decode(self._start_generation(count)[1])

    def _normalize_layout(self) -> None:
        """Give the matrices the layout that a saved run gives back, so that both round alike."""
        attributes = vars(self._strategy)
        for name in attributes.keys() & {"B", "BD", "C"}:
            attributes[name] = np.ascontiguousarray(attributes[name])

    def tell(self, results: Results) -> None:
        scores = results.result.scores
        order = np.lexsort(scores.T[::-1])
        self._finish_generation(order, *scores[order[[0, len(order) // 2]]].tolist())

    def _finish_generation(self, order: Rows, best: list[float], median: list[float]) -> None:
        """Update with the pending samples in `order`, whose scores are `best` and `median`."""
        state, strategy = self.state, self._strategy
        assert strategy
        column = 0 if best[0] else 1
        state.cost_history.append((best[column], median[column]))
        del state.cost_history[: -2 * MAX_STAGNATION_WINDOW]
        self._update_strategy(strategy, order)
        if self.context.is_noisy:
            self._update_averages(strategy.centroid, math.inf if median[0] else median[1])
        if self._has_converged(strategy, best):
            self._restart_search()

    def _update_strategy(self, strategy: Strategy, order: Rows) -> None:
        """Update `strategy` with the pending samples in `order`, less those far out of bounds.

        Otherwise the mean can stay on a bound, between an optimum and its mirror image.
        """
        state = self.state
        assert state.pending_samples is not None
        if state.pending_overshoots is not None:
            ranks = (
                np.arange(len(order))
                + OVERSHOOT_PENALTY * len(order) * state.pending_overshoots[order]
            )
            order = order[ranks.argsort(kind="stable")]
        with np.errstate(all="ignore"):
            strategy.update_distribution(state.pending_samples[order])
        state.pending_samples = state.pending_overshoots = None
        self._normalize_layout()

    def _update_averages(self, mean: Rows, median_cost: float) -> None:
        state, mean = self.state, self._fold_points(mean)
        weight = min(AVERAGING_RATE / len(state.cost_history), 1)
        if state.average_mean is None or not math.isfinite(state.average_cost + median_cost):
            state.average_mean, state.average_cost = mean, median_cost
        else:
            state.average_mean = state.average_mean + weight * (mean - state.average_mean)
            state.average_cost += weight * (median_cost - state.average_cost)

    def _is_degenerate(self, strategy: Strategy) -> bool:
        """Return whether the steps are too short, too long or too unequal for floating point."""
        longest_axis, shortest_axis = float(strategy.diagD.max()), float(strategy.diagD.min())
        step = strategy.sigma * longest_axis
        return not (MIN_STEP < step < MAX_STEP and longest_axis < MAX_AXIS_RATIO * shortest_axis)

    def _has_converged(self, strategy: Strategy, best: list[float]) -> bool:
        history, size = self.state.cost_history, self.state.population_size
        if self._is_degenerate(strategy):
            return True
        # Both window lengths follow the termination criteria of Hansen's tutorial.
        window = 5 + 10 * self.cube.dimension // size
        if len(history) < window:
            return False
        recent = history[-window:]
        spread = max(median for _, median in recent) - min(lowest for lowest, _ in recent)
        run_best = self.best.scores
        lag = best[1] - run_best[1] if best[0] == run_best[0] == 0 else 0
        if not spread > max(COST_TOLERANCE * abs(recent[-1][0]), MIN_SPREAD_PER_LAG * lag):
            return True
        window = min(30 + 30 * self.cube.dimension // size, MAX_STAGNATION_WINDOW)
        if len(history) < 2 * window or strategy.update_count % STAGNATION_TEST_INTERVAL:
            return False
        with np.errstate(over="ignore"):
            before, after = np.median([history[-2 * window : -window], history[-window:]], axis=1)
        return bool((after >= before).all())

    def _restart_search(self) -> None:
        state, size = self.state, self.state.population_size
        if not self._is_local:
            affordable_size = min(
                self.context.remaining_budget // MIN_GENERATIONS_PER_RESTART,
                MAX_GENERATION_GENES // self.cube.dimension,
            )
            size = max(min(2 * size, affordable_size), size)
        self._strategy = None
        self.state = type(state)(
            size,
            restart_count=state.restart_count + 1,
            best_average_mean=self._get_best_mean(),
            best_average_cost=min(state.best_average_cost, state.average_cost),
        )

    def _get_best_mean(self) -> Rows | None:
        state = self.state
        is_current_best = state.average_cost < state.best_average_cost
        return state.average_mean if is_current_best else state.best_average_mean

    def recommend(self) -> list[Genes]:
        """Return the averaged mean of the restart whose samples had the lowest cost."""
        mean = self._get_best_mean()
        return [] if mean is None else convert_to_list(self.cube.decode(mean[None]))

    def dump_state(self) -> StateData:
        self.state.strategy = get_strategy_fields(self._strategy) if self._strategy else {}
        return super().dump_state()

    def load_state(self, data: StateData) -> None:
        super().load_state(data)
        if self.state.strategy:
            self._strategy = self._create_strategy(np.asarray(self.state.strategy["centroid"]))
            vars(self._strategy).update(self.state.strategy)

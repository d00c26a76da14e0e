"""`de`: current-to-pbest/1/bin, with rates that follow their success (JADE)."""

from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.core.scores import stack_scores
from ga_plugins.genomes.base import Batch, Genome, Rows

DEFAULT_POPULATION, MIN_POPULATION, MAX_POPULATION = 40, 4, 500
POPULATION_GROWTH = 1.5
INITIAL_SCALE_FACTOR, INITIAL_CROSSOVER_RATE = 0.6, 0.8
MIN_SCALE_FACTOR, PARAMETER_SPREAD, LEARNING_RATE = 0.1, 0.1, 0.05
LEADER_FRACTION, MIN_LEADER_COUNT = 0.2, 2
RANDOM_OPTIONS_PER_CHILD = 0.3
CONVERGENCE_TOLERANCE = 1e-9
STALL_LIMIT_PER_INDIVIDUAL = 20
TOLERATED_QUANTILE, STRICT_PROGRESS = 0.3, 0.7
"""Violations up to this quantile of the population's are ignored, until this much of the run."""
REDUCTION_PROGRESS, FINAL_POPULATION = 0.5, 12
"""From this fraction of the run on, the population shrinks linearly to this size."""
SHARING_PROGRESS = 0.7
"""From this fraction of the run on, the run's best joins the population."""


@dataclass
class DifferentialEvolutionState:
    initial_size: int
    population_size: int
    coordinates: Rows
    scores: Rows = field(default_factory=lambda: np.empty((0, 2)))
    scale_factor: float = INITIAL_SCALE_FACTOR
    crossover_rate: float = INITIAL_CROSSOVER_RATE
    tolerated_violation: float = 0.0
    next_target: int = 0
    stall_count: int = 0
    restart_count: int = 0
    pending_trials: dict[int, list[Rows]] = field(default_factory=dict)
    """By request: the target rows, scale factors and crossover rates. A sample has no entry."""


class DifferentialEvolution(BuiltinOptimizer):
    """Differential evolution that adapts its rates and restarts, for numbers and constraints.

    Early in the run it ignores small violations. Late in the run its population shrinks, and takes
    in the run's best.
    """

    name = "de"
    state_version = 3
    uses = frozenset({"population"})
    supports_pending = True

    def __init__(self, population_size: int = 0) -> None:
        self._population_size = population_size

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return {"population": DEFAULT_POPULATION}

    def check(self, plan: Plan) -> None:
        self.require_numeric_genes(plan)
        self.require_population(plan, MIN_POPULATION)

    def setup(self, context: Context) -> None:
        super().setup(context)
        self._start_population(self._population_size or context.plan.size, restart_count=0)

    def _start_population(self, size: int, restart_count: int) -> None:
        self.state: DifferentialEvolutionState = DifferentialEvolutionState(
            size, size, np.empty((0, self.cube.dimension)), restart_count=restart_count
        )

    def ask(self, count: int) -> Batch:
        state, cube, rng = self.state, self.cube, self.rng
        is_incomplete = len(state.coordinates) < state.population_size
        if not is_incomplete:
            self._follow_schedule()
        population, size = state.coordinates, len(state.coordinates)
        if not self.context.is_batched:
            count = max(count, state.population_size - size if is_incomplete else size // 2)
        if is_incomplete:
            return cube.decode(cube.sample_latin_hypercube(count, rng))
        target_rows = (state.next_target + np.arange(count)) % size
        state.next_target = int(target_rows[-1]) + 1
        factors = state.scale_factor + PARAMETER_SPREAD * rng.standard_cauchy(count)
        factors = np.clip(factors, MIN_SCALE_FACTOR, 1)
        rates = np.clip(rng.normal(state.crossover_rate, PARAMETER_SPREAD, count), 0, 1)
        targets = population[target_rows]
        donors = self._create_donors(targets, factors)
        is_crossed = rng.random(targets.shape) < rates[:, None]
        is_crossed[np.arange(count), rng.integers(cube.dimension, size=count)] = True
        trials = np.where(is_crossed, donors, targets)
        clipped = np.minimum(np.maximum(trials, cube.low), cube.high)
        state.pending_trials[self.context.request_id] = [target_rows, factors, rates]
        return cube.decode(np.where(clipped == trials, trials, (targets + clipped) / 2))

    def _follow_schedule(self) -> None:
        """Adapt the tolerated violation and the population to the progress of the run."""
        state, context = self.state, self.context
        progress = min(context.evaluation_count / context.budget, 1)
        state.tolerated_violation = 0.0
        if context.is_constrained and progress < STRICT_PROGRESS:
            rank = int(TOLERATED_QUANTILE * (1 - progress / STRICT_PROGRESS) * len(state.scores))
            violation = float(np.sort(state.scores[:, 0])[rank])
            state.tolerated_violation = violation if rank and violation < np.inf else 0.0
        if progress > SHARING_PROGRESS and not context.is_noisy:
            ranking = self._rank_population()
            if self.best.scores < tuple(state.scores[ranking[0]]):
                state.coordinates[ranking[-1]] = self.cube.encode([self.best])[0]
                state.scores[ranking[-1]] = self.best.scores
        remaining = (1 - progress) / (1 - REDUCTION_PROGRESS)
        size = round(FINAL_POPULATION + remaining * (state.initial_size - FINAL_POPULATION))
        if remaining < 1 and size < state.population_size and not state.pending_trials:
            kept = self._rank_population()[:size]
            state.coordinates, state.scores = state.coordinates[kept], state.scores[kept]
            state.population_size = size

    def _relax_scores(self, scores: Rows) -> Rows:
        """Return `scores` without the tolerated violations (Takahama and Sakai's epsilon order)."""
        tolerated = self.state.tolerated_violation
        if not tolerated:
            return scores
        return np.column_stack([np.where(scores[:, 0] > tolerated, scores[:, 0], 0), scores[:, 1]])

    def _rank_population(self) -> Rows:
        return np.lexsort(self._relax_scores(self.state.scores).T[::-1])

    def _create_donors(self, targets: Rows, factors: Rows) -> Rows:
        cube, rng, population = self.cube, self.rng, self.state.coordinates
        size, count = len(population), len(targets)
        leader_count = max(int(LEADER_FRACTION * size), MIN_LEADER_COUNT)
        ranking = self._rank_population()
        leaders = population[ranking[rng.integers(leader_count, size=count)]]
        first = rng.integers(size, size=count)
        second = (first + rng.integers(1, size, count)) % size
        differences = leaders - targets + population[first] - population[second]
        donors: Rows = targets + factors[:, None] * differences
        if not cube.unordered_count:
            return donors
        # Options have no differences, so they are copied from other individuals, or rarely drawn.
        options = np.where(rng.random(targets.shape) < 0.5, leaders, population[first])
        is_drawn = rng.random(targets.shape) < RANDOM_OPTIONS_PER_CHILD / cube.dimension
        options = np.where(is_drawn, rng.random(targets.shape), options)
        return np.where(cube.is_unordered, options, donors)

    def tell(self, results: Results) -> None:
        state = self.state
        coordinates, scores = self.cube.encode(results), results.result.scores
        if trials := state.pending_trials.pop(results.request_id, None):
            self._replace_targets(coordinates, scores, *trials)
            return
        start = self.context.elite[: len(self.context.plan.start)]
        if start and not state.restart_count and not len(state.coordinates):
            coordinates = np.vstack([self.cube.encode(start), coordinates])
            scores = np.vstack([stack_scores(start), scores])
        state.coordinates = np.vstack([state.coordinates, coordinates])[: state.population_size]
        state.scores = np.vstack([state.scores, scores])[: state.population_size]

    def _replace_targets(
        self, coordinates: Rows, scores: Rows, target_rows: Rows, factors: Rows, rates: Rows
    ) -> None:
        state = self.state
        violations, costs = self._relax_scores(scores).T
        old_violations, old_costs = self._relax_scores(state.scores[target_rows]).T
        is_tied = violations == old_violations
        is_better = (violations < old_violations) | is_tied & (costs < old_costs)
        is_accepted = is_better | is_tied & (costs == old_costs)
        state.coordinates[target_rows[is_accepted]] = coordinates[is_accepted]
        state.scores[target_rows[is_accepted]] = scores[is_accepted]
        state.stall_count += len(scores)
        if is_better.any():
            state.stall_count = 0
            lehmer_mean = float((factors[is_better] ** 2).sum() / factors[is_better].sum())
            state.scale_factor += LEARNING_RATE * (lehmer_mean - state.scale_factor)
            mean_rate = float(rates[is_better].mean())
            state.crossover_rate += LEARNING_RATE * (mean_rate - state.crossover_rate)
        if self._has_converged():
            size = min(int(POPULATION_GROWTH * state.initial_size), MAX_POPULATION)
            self._start_population(size, state.restart_count + 1)

    def _has_converged(self) -> bool:
        state = self.state
        if state.stall_count >= state.population_size:
            return state.stall_count > STALL_LIMIT_PER_INDIVIDUAL * state.population_size
        ranges = zip(
            state.scores.min(axis=0).tolist(), state.scores.max(axis=0).tolist(), strict=True
        )
        return all(high - low <= CONVERGENCE_TOLERANCE * abs(low) for low, high in ranges)

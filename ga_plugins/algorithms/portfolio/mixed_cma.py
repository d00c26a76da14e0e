"""`catcma`: CMA-ES for reals and integers, together with a distribution over each choice."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.cma_strategies import (
    STRATEGY_FIELDS,
    ActiveStrategy,
    fold_into_bounds,
    get_default_population,
    unfold_from_bounds,
)
from ga_plugins.genomes.base import Batch, Rows

MAX_ORDERED_COUNT, MAX_OPTION_COUNT = 100, 10_000
INITIAL_SIGMA, LOCAL_SIGMA, MIN_SIGMA, MAX_SIGMA = 0.2, 0.05, 1e-12, 1e6
MAX_AXIS_RATIO = 1e7
UNMUTATED_FRACTION = 0.73
"""After convergence, this fraction of the candidates keeps every integer and choice."""
MAX_CORRECTION = 4.0
"""The most standard deviations by which rounding, or a repair, may move a sample."""
SIGNAL_TO_NOISE = 1.5
POPULATION_GROWTH, MAX_POPULATION = 1.5, 200
BASE_STALL_GENERATIONS, STALL_CANDIDATES_PER_GENE = 20, 30
MIN_PENALTY = 1e100
"""A cost from here on marks a failure, which gives no direction to search in."""
COST_TOLERANCE, MIN_PROGRESS_PER_LAG = 1e-10, 0.01


@dataclass
class CatCMAState:
    population_size: int = 0
    """It is 0 between two searches."""
    mean: Rows = field(default_factory=lambda: np.empty(0))
    strategy: dict[str, object] = field(default_factory=dict)
    """The `STRATEGY_FIELDS` of the normal distribution of the steps from `mean`."""
    probabilities: Rows = field(default_factory=lambda: np.empty(0))
    """For each option of each choice, in one row."""
    gradient_path: Rows = field(default_factory=lambda: np.empty(0))
    path_variance: float = 0.0
    trust_radius: float = 1.0
    """These three adapt the step of `probabilities` (Akimoto et al., 2019)."""
    samples: Rows = field(default_factory=lambda: np.empty(0))
    """The standard normal samples behind the pending generation."""
    reference_scores: list[float] = field(default_factory=lambda: [math.inf, math.inf])
    """The scores after the last significant improvement."""
    stall_count: int = 0
    restart_count: int = 0


class CatCMA(BuiltinOptimizer):
    """CMA-ES with a probability for each option, for reals, integers and choices together.

    It follows CatCMA with Margin (Hamano et al., 2025): every integer and choice keeps a minimum
    probability of changing. Restarts alternate between the best solution and a random one.
    """

    name = "catcma"

    def check(self, plan: Plan) -> None:
        cube = self.require_numeric_genes(plan)
        count = cube.dimension - cube.unordered_count
        requirement = f"1 to {MAX_ORDERED_COUNT} reals or integers"
        self.require(0 < count <= MAX_ORDERED_COUNT, requirement, str(count))
        self.require(cube.real_count < cube.dimension, "an integer or a choice", repr(plan.genome))
        count = int(cube.width[cube.is_unordered].sum())
        self.require(count <= MAX_OPTION_COUNT, f"at most {MAX_OPTION_COUNT:,} options", str(count))

    def setup(self, context: Context) -> None:
        super().setup(context)
        cube = self.cube
        self.state: CatCMAState = CatCMAState()
        self._strategy: ActiveStrategy | None = None
        self._is_ordered = is_ordered = ~cube.is_unordered
        self._is_integer, self._widths = cube.is_integer[is_ordered], cube.width[is_ordered]
        self._is_folded = (cube.is_bounded & ~cube.is_integer)[is_ordered]
        self._option_counts = counts = cube.width[cube.is_unordered].astype(int)
        self._first_options = counts.cumsum() - counts
        margin = 1 - UNMUTATED_FRACTION ** (1 / (cube.dimension - cube.real_count))
        self._min_probabilities = np.repeat(margin / (counts - 1), counts)
        min_deviation = 0.5 / NormalDist().inv_cdf(1 - margin / 2)
        self._min_deviations = np.where(self._is_integer, min_deviation / self._widths, 0)

    def _get_options(self, points: Rows) -> Rows:
        """Return the index into `probabilities` of each choice of `points`."""
        options = points[..., self.cube.is_unordered] * self._option_counts
        return np.asarray(options.astype(int) + self._first_options)

    def _start_search(self, min_population: int) -> None:
        restart_count, cube, counts = self.state.restart_count, self.cube, self._option_counts
        is_local = restart_count % 2 == 1 and self.best.scores[1] < MIN_PENALTY
        is_random = restart_count > 0 and not is_local
        start = self.rng.random(cube.dimension) if is_random else cube.encode([self.best])[0]
        mean, probabilities = start[self._is_ordered], np.repeat(1 / counts, counts)
        mean[self._is_folded] = unfold_from_bounds(mean[self._is_folded])
        if is_local:
            probabilities /= 2
            probabilities[self._get_options(start)] += 0.5
        size = get_default_population(cube.dimension)
        growth_count = restart_count // 2 if self.best.scores[1] < MIN_PENALTY else 0
        for _ in range(growth_count):
            size = min(int(POPULATION_GROWTH * size), MAX_POPULATION)
        size, sigma = max(size, min_population), LOCAL_SIGMA if is_local else INITIAL_SIGMA
        self._strategy = ActiveStrategy(np.zeros(len(mean)), sigma, size)
        self.state = CatCMAState(
            size,
            mean,
            {name: getattr(self._strategy, name) for name in STRATEGY_FIELDS},
            probabilities,
            np.zeros(len(probabilities)),
            restart_count=restart_count,
        )

    def _get_strategy(self) -> ActiveStrategy:
        if self._strategy is None:
            state = self.state
            self._strategy = ActiveStrategy(np.zeros(len(state.mean)), 1, state.population_size)
            self._strategy.__dict__.update(state.strategy)
        return self._strategy

    def _compute_stretches(self) -> Rows:
        """Return the factor on each gene's steps that keeps an integer's minimum deviation."""
        strategy = self._get_strategy()
        deviations = strategy.sigma * np.sqrt(strategy.C.diagonal())
        return np.asarray(np.maximum(self._min_deviations / deviations, 1))

    def ask(self, count: int) -> Batch:
        if not self.state.population_size:
            self._start_search(count if self.context.is_batched else 0)
        state, cube, counts = self.state, self.cube, self._option_counts
        state.samples = self.rng.standard_normal((state.population_size, len(state.mean)))
        steps = self._get_strategy().transform_samples(state.samples)
        numbers = state.mean + self._compute_stretches() * steps
        points = np.empty((state.population_size, cube.dimension))
        points[:, self._is_ordered] = np.where(self._is_folded, fold_into_bounds(numbers), numbers)
        draws = self.rng.random((state.population_size, len(counts))) + np.arange(len(counts))
        options = state.probabilities.cumsum().searchsorted(draws) - self._first_options
        points[:, cube.is_unordered] = (options + 0.5) / counts
        return cube.decode(points)

    def tell(self, results: Results) -> None:
        state, strategy, scores = self.state, self._get_strategy(), results.result.scores
        order = np.lexsort(scores.T[::-1])
        parents = self.cube.encode(results)[order[: strategy.mu]]
        with np.errstate(all="ignore"):
            self._update_numbers(state.samples[order], parents[:, self._is_ordered])
        if self.cube.unordered_count:
            self._update_probabilities(self._get_options(parents), strategy.weights)
        longest, shortest = strategy.diagD.max(), strategy.diagD.min()
        is_valid = MIN_SIGMA < strategy.sigma * longest < MAX_SIGMA
        if self._has_stalled(*scores[order[0]].tolist()) or not (
            is_valid and longest < MAX_AXIS_RATIO * shortest
        ):
            self.state = CatCMAState(restart_count=state.restart_count + 1)

    def _update_numbers(self, samples: Rows, parents: Rows) -> None:
        """Learn from the sorted `samples`, of which the first gave the coordinates `parents`."""
        state, strategy, stretches = self.state, self._get_strategy(), self._compute_stretches()
        centres = (np.floor(state.mean * self._widths) + 0.5) / self._widths
        # A changed integer is learnt as the value that was evaluated, not as the unrounded sample.
        is_changed = self._is_integer & (np.abs(parents - centres) * self._widths > 0.5)
        steps = strategy.transform_samples(samples[: len(parents)])
        shifts = np.where(is_changed, (parents - state.mean) / stretches - steps, 0)
        corrections = shifts @ strategy.B / (strategy.sigma * strategy.diagD)
        samples[: len(parents)] += np.clip(corrections, -MAX_CORRECTION, MAX_CORRECTION)
        strategy.update_distribution(samples)
        # An integer at its minimum deviation would drift to a value's edge, and change too often.
        is_settled = (stretches > 1) & ~is_changed.any(axis=0)
        mean = state.mean + stretches * strategy.centroid
        mean = np.where(is_settled, (state.mean + centres) / 2, mean)
        is_clipped = self._is_integer & self.cube.is_bounded[self._is_ordered]
        edges = 0.5 / self._widths
        state.mean = np.where(is_clipped, np.clip(mean, edges, 1 - edges), mean)
        strategy.centroid = np.zeros(len(mean))
        for name in ("B", "BD", "C"):  # A resumed run has this layout, on which rounding depends.
            setattr(strategy, name, np.ascontiguousarray(getattr(strategy, name)))
        state.strategy = {name: getattr(strategy, name) for name in STRATEGY_FIELDS}

    def _update_probabilities(self, options: Rows, weights: Rows) -> None:
        """Take a natural gradient step towards the `options` of the parents, with `weights`."""
        state, counts, minima = self.state, self._option_counts, self._min_probabilities
        frequencies = np.bincount(options.ravel(), np.repeat(weights, len(counts)), len(minima))
        gradient = frequencies - state.probabilities
        whitened = gradient / np.sqrt(state.probabilities)
        norm = float(np.linalg.norm(whitened))
        if not norm:
            return
        excess = np.maximum(state.probabilities + state.trust_radius / norm * gradient - minima, 0)
        free_mass = 1 - np.add.reduceat(minima, self._first_options)
        factors = free_mass / np.add.reduceat(excess, self._first_options)
        state.probabilities = minima + excess * np.repeat(factors, counts)
        max_radius = math.sqrt(len(minima) - len(counts))
        rate = state.trust_radius / max_radius
        state.gradient_path *= 1 - rate
        state.gradient_path += math.sqrt(rate * (2 - rate)) * whitened / norm
        state.path_variance = (1 - rate) ** 2 * state.path_variance + rate * (2 - rate)
        signal = float(state.gradient_path @ state.gradient_path) / SIGNAL_TO_NOISE
        growth = math.exp(rate * (signal - state.path_variance))
        state.trust_radius = min(state.trust_radius * growth, max_radius)

    def _has_stalled(self, violation: float, cost: float) -> bool:
        """Count a generation whose best has `violation` and `cost`, unless it is an improvement."""
        state = self.state
        lag = cost - self.best.scores[1]
        min_progress = max(COST_TOLERANCE * abs(cost), MIN_PROGRESS_PER_LAG * lag)
        if cost >= MIN_PENALTY and violation in (0, math.inf):
            return True
        state.stall_count += 1
        if [violation, cost + min_progress] < state.reference_scores:
            state.stall_count, state.reference_scores = 0, [violation, cost]
        extra_generations = STALL_CANDIDATES_PER_GENE * self.cube.dimension / state.population_size
        return state.stall_count > BASE_STALL_GENERATIONS + extra_generations

"""`noisy-es`: CMA-ES whose steps stay above the noise, and whose population grows as it stalls."""

import math
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.portfolio.cma_es import (
    MAX_GENERATION_GENES,
    RestartingCMA,
    RestartingCMAState,
)
from ga_plugins.algorithms.portfolio.cma_strategies import Strategy, get_strategy_fields
from ga_plugins.genomes.base import Batch, Genes, Rows, convert_to_list

SAMPLES_PER_MEAN_EVALUATION = 8
TARGET_EXCESS = 1.6
"""How much more than the mean a sample should cost, in standard deviations of the noise."""
EXCESS_DECAY_EXPONENT, EXCESS_DECAY_EVALUATIONS_PER_GENE = 0.15, 100
"""The target falls slowly, because long steps bias the mean on an asymmetric function."""
SUCCESS_RATE_GAIN, MAX_BOUNDED_STEP = 0.8, 0.3
WINDOW_GENERATIONS = 6
MIN_PROGRESS_RATE = 0.85
"""A window has made progress if its generations beat this fraction of the previous window's."""
MIN_MEAN_PROGRESS_RATE, AVERAGE_SHORTENING = 0.6, 4
"""Shorter steps alone also lower the samples' costs, so the mean must have improved too."""
POPULATION_GROWTH, MIN_GENERATIONS, MAX_POPULATION = 1.4, 120, 1000
AVERAGING_RATE = 2
"""A mean's weight in the average is proportional to its time since the last progress."""


@dataclass
class NoisyESState(RestartingCMAState):
    median_scores: list[list[float]] = field(default_factory=list)
    mean_scores: list[list[list[float]]] = field(default_factory=list)
    """For each generation in the last two windows: its median scores, and those of its mean."""
    averaged_count: int = 0
    """The count of evaluations that `average_mean` covers."""


class NoisyES(RestartingCMA):
    """CMA-ES for a noisy fitness. It recommends the average of its means.

    Each generation also evaluates the mean. The step size keeps the samples measurably worse than
    the mean, so that their ranks stay informative. Without noise it is `cma:restarts=ipop`.
    """

    name = "noisy-es"
    tests_noise = True
    initial_sample_size = 16

    def __init__(self) -> None:
        super().__init__()

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: NoisyESState = NoisyESState(self.state.population_size)

    def ask(self, count: int) -> Batch:
        strategy, points = self._start_generation(count)
        if self.context.is_noisy:
            mean_count = math.ceil(len(points) / SAMPLES_PER_MEAN_EVALUATION)
            means = np.tile(self._fold_points(strategy.centroid), (mean_count, 1))
            points = np.concatenate([points, means])
        return self.cube.decode(points)

    def tell(self, results: Results) -> None:
        state, strategy, scores = self.state, self._strategy, results.result.scores
        size = state.population_size
        if len(scores) == size:
            super().tell(results)
            return
        assert strategy
        order, sigma = np.lexsort(scores[:size].T[::-1]), strategy.sigma
        self._update_strategy(strategy, order)
        # This replaces cumulative step-size adaptation, which shrinks the steps into the noise.
        strategy.sigma = sigma
        self._adapt_step_size(strategy, compute_win_rate(scores[:size], scores[size:]))
        self._update_average_mean(strategy.centroid, len(scores))
        state.median_scores.append(scores[order[size // 2]].tolist())
        state.mean_scores.append(scores[size:].tolist())
        if self._is_degenerate(strategy):
            self._restart_search()
        elif len(state.median_scores) == 2 * WINDOW_GENERATIONS:
            self._adapt_population(strategy)

    def _adapt_step_size(self, strategy: Strategy, success_rate: float) -> None:
        """Lengthen the steps if `success_rate`, of samples against the mean, exceeds its target."""
        decay_count = EXCESS_DECAY_EVALUATIONS_PER_GENE * self.cube.dimension
        decay = (1 + self.state.averaged_count / decay_count) ** EXCESS_DECAY_EXPONENT
        target_rate = math.erfc(TARGET_EXCESS / decay / 2) / 2
        strategy.sigma *= math.exp(SUCCESS_RATE_GAIN * (success_rate - target_rate))
        if self.cube.is_bounded.any():
            typical_axis = math.sqrt(np.mean(strategy.diagD**2))
            strategy.sigma = min(strategy.sigma, MAX_BOUNDED_STEP / typical_axis)

    def _update_average_mean(self, mean: Rows, evaluation_count: int) -> None:
        state = self.state
        state.averaged_count += evaluation_count
        weight = min(AVERAGING_RATE * evaluation_count / state.averaged_count, 1)
        previous = mean if state.average_mean is None else state.average_mean
        state.average_mean = previous + weight * (mean - previous)

    def _adapt_population(self, strategy: Strategy) -> None:
        """After progress, shorten the average. Otherwise enlarge the population."""
        state = self.state
        before, after = np.split(np.array(state.median_scores), 2)
        means_before = np.concatenate(state.mean_scores[:WINDOW_GENERATIONS])
        means_after = np.concatenate(state.mean_scores[WINDOW_GENERATIONS:])
        del state.median_scores[:WINDOW_GENERATIONS], state.mean_scores[:WINDOW_GENERATIONS]
        if compute_win_rate(after, before) > MIN_PROGRESS_RATE:
            if compute_win_rate(means_after, means_before) > MIN_MEAN_PROGRESS_RATE:
                state.averaged_count //= AVERAGE_SHORTENING
            return
        size = min(
            POPULATION_GROWTH * state.population_size + 1,
            self.context.budget / MIN_GENERATIONS,
            MAX_GENERATION_GENES / self.cube.dimension,
            MAX_POPULATION,
        )
        state.population_size = max(2 * int(size / 2), state.population_size)
        self._strategy = self._create_strategy(strategy.centroid)
        vars(self._strategy).update(get_strategy_fields(strategy))

    def recommend(self) -> list[Genes]:
        """Return the average of the means since the last progress."""
        if self.state.average_mean is None:
            return []
        return convert_to_list(self.cube.decode(self._fold_points(self.state.average_mean[None])))


def compute_win_rate(scores: Rows, other_scores: Rows) -> float:
    """Return the fraction of pairs in which a row of `scores` beats one of `other_scores`.

    A row is a violation and a cost. A tie counts as half.
    """
    first, second = scores[:, None], other_scores[None]
    is_same_violation = first[..., 0] == second[..., 0]
    win_count, loss_count = (
        np.count_nonzero(np.where(is_same_violation, is_lower[..., 1], is_lower[..., 0]))
        for is_lower in (first < second, second < first)
    )
    return float(0.5 + (win_count - loss_count) / (2 * is_same_violation.size))

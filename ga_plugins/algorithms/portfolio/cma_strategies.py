"""The update rules of CMA-ES, and the map that keeps its samples within bounds."""

import math

import numpy as np
from deap import cma
from numpy.typing import ArrayLike

from ga_plugins.genomes.base import Rows

BOUND_MARGIN = 0.05
STRATEGY_FIELDS = ("centroid", "sigma", "C", "B", "BD", "diagD", "pc", "ps", "update_count")
"""The attributes of DEAP's `Strategy` that change during a run."""
ALL_STRATEGY_FIELDS = (*STRATEGY_FIELDS, "paths")
PATH_RATE_BASE, STRETCH_RATE_BASE = 4.0, 1.5
MAX_PATH_RATE, MIN_STRETCH_DIMENSION = 0.5, 30
"""The published rates assume many variables. These limits keep them stable for few."""
VARIANCE_RATE_FACTOR = 0.5
"""The variances learn more slowly than alone, because their noise disturbs the paths."""


def get_default_population(dimension: int) -> int:
    """Return Hansen's default population size for `dimension` variables."""
    return 4 + int(3 * math.log(dimension))


class _SortedPopulation:
    """Points that are in order already, in the form that `Strategy.update` expects."""

    def __init__(self, points: Rows) -> None:
        self._points = points

    def sort(self, **options: object) -> None:
        pass

    def __getitem__(self, rows: slice) -> Rows:
        return self._points[rows]


class ActiveStrategy(cma.Strategy):  # type: ignore[misc]
    """DEAP's strategy, which also shrinks the covariance towards the worse half of the samples.

    The learning rates are those of Hansen's tutorial (arXiv:1604.00772), in its notation.
    """

    C: Rows

    def __init__(self, centroid: Rows, sigma: float, population_size: int) -> None:
        super().__init__(centroid, sigma, lambda_=population_size)
        n, mueff = self.dim, self.mueff
        self.cc = (4 + mueff / n) / (n + 4 + 2 * mueff / n)
        self.ccovmu = min(1 - self.ccov1, 2 * (mueff - 1.75 + 1 / mueff) / ((n + 2) ** 2 + mueff))
        ranks = np.arange(population_size - self.mu + 1, population_size + 1)
        weights = np.log(ranks) - np.log((population_size + 1) / 2)
        limits = (
            1 + self.ccov1 / self.ccovmu,
            1 + 2 * weights.sum() ** 2 / (weights**2).sum() / (mueff + 2),
            (1 - self.ccov1 - self.ccovmu) / (n * self.ccovmu),  # C must stay positive definite.
        )
        self.negative_weights = self.ccovmu * min(limits) * weights / weights.sum()

    def transform_samples(self, samples: Rows) -> Rows:
        """Return the points of the distribution for standard normal `samples`."""
        return np.asarray(self.centroid + self.sigma * samples @ self.BD.T)

    def update_distribution(self, samples: Rows) -> None:
        """Learn from the standard normal `samples` behind a generation, sorted best first."""
        worse = samples[-self.mu :]
        steps = worse @ self.BD.T
        weights = self.negative_weights * self.dim / (worse**2).sum(axis=1)
        self.C = (1 + self.negative_weights.sum()) * self.C - (weights * steps.T) @ steps
        self.update(_SortedPopulation(self.transform_samples(samples[: self.mu])))


class LimitedMemoryStrategy:
    """LM-MA-ES (Loshchilov, Glasmachers and Beyer, 2019), with a variance for each variable.

    It stretches the samples along a few evolution paths, each with its own time horizon, and then
    scales each variable (Ros and Hansen, 2008). A sample costs O(n log n) for n variables.
    """

    def __init__(self, centroid: Rows, sigma: float, population_size: int) -> None:
        n, parent_count = len(centroid), population_size // 2
        indices = np.arange(get_default_population(n))
        self.centroid, self.sigma, self.update_count = centroid, sigma, 0
        self.diagD, self.ps, self.paths = np.ones(n), np.zeros(n), np.zeros((len(indices), n))
        weights = np.log(parent_count + 0.5) - np.log(np.arange(1, parent_count + 1))
        self.weights = weights / weights.sum()
        self.mueff = 1 / (self.weights**2).sum()
        self.cs = (self.mueff + 2) / (n + self.mueff + 3)
        self.variance_rate = VARIANCE_RATE_FACTOR * self.mueff / (n + 4 * n**0.5 + self.mueff)
        self.path_rates = min(population_size / n, MAX_PATH_RATE) / PATH_RATE_BASE**indices
        self.stretch_rates = 1 / (max(n, MIN_STRETCH_DIMENSION) * STRETCH_RATE_BASE**indices)

    def transform_samples(self, samples: Rows) -> Rows:
        """Return the points of the distribution for standard normal `samples`.

        One triangular system applies all the maps `(1 - rate) I + rate path path^T` in turn.
        """
        paths, rates = self.paths, self.stretch_rates
        scaled_paths = (rates / (1 - rates))[:, None] * paths
        system = np.eye(len(paths)) - np.tril(paths @ scaled_paths.T, -1)
        steps = samples + np.linalg.solve(system, paths @ samples.T).T @ scaled_paths
        return np.asarray(self.centroid + steps * ((1 - rates).prod() * self.sigma * self.diagD))

    def update_distribution(self, samples: Rows) -> None:
        """Learn from the standard normal `samples` behind a generation, sorted best first."""
        parents, cs, rates = samples[: len(self.weights)], self.cs, self.path_rates[:, None]
        mean = self.weights @ parents
        self.centroid = self.transform_samples(mean)
        # Mirrored parents cancel, which biases the paths towards short steps. The geometric mean
        # of the nominal and the measured normalization removes half of that bias.
        step = mean * (self.mueff * len(mean) / (mean @ mean)) ** 0.25
        self.ps = (1 - cs) * self.ps + (cs * (2 - cs)) ** 0.5 * step
        self.paths = (1 - rates) * self.paths + np.sqrt(rates * (2 - rates)) * step
        self.diagD = self.diagD * np.sqrt(1 + self.variance_rate * (self.weights @ parents**2 - 1))
        self.update_count += 1
        expected_norm = len(mean) * (1 - (1 - cs) ** (2 * self.update_count))
        log_change = cs**0.5 * (self.ps @ self.ps / expected_norm - 1) / 4
        self.sigma = self.sigma * np.exp(min(log_change, 1))


type Strategy = ActiveStrategy | LimitedMemoryStrategy


def get_strategy_fields(strategy: Strategy) -> dict[str, object]:
    """Return the attributes of `strategy` that change during a run."""
    return {name: value for name, value in vars(strategy).items() if name in ALL_STRATEGY_FIELDS}


def get_fold_signs(point: Rows) -> Rows:
    """Return -1 for each coordinate of `point` that `fold_into_bounds` mirrors, and otherwise 1."""
    span = 1 + 2 * BOUND_MARGIN
    return np.where(np.mod(point + BOUND_MARGIN, 2 * span) < span, 1.0, -1.0)


def measure_overshoots(points: Rows) -> Rows:
    """Return each row's distance from the box outside which `fold_into_bounds` mirrors."""
    excesses = np.maximum(np.abs(points - 0.5) - (0.5 + BOUND_MARGIN), 0)
    return np.asarray(np.sqrt((excesses * excesses).sum(axis=1)))


def fold_into_bounds(points: ArrayLike) -> Rows:
    """Mirror `points` into 0..1, by a parabola near each bound.

    Clipping would leave a flat region outside, and a plain mirror a kink that stalls the search.
    """
    span = 1 + 2 * BOUND_MARGIN
    mirrored = span - np.abs(np.mod(np.add(points, BOUND_MARGIN), 2 * span) - span)
    gap = np.minimum(mirrored, span - mirrored)
    gap = np.where(gap < 2 * BOUND_MARGIN, gap**2 / (4 * BOUND_MARGIN), gap - BOUND_MARGIN)
    return np.asarray(np.where(mirrored < span / 2, gap, 1 - gap))


def unfold_from_bounds(point: Rows) -> Rows:
    """Return a point that `fold_into_bounds` maps to `point`."""
    gap = np.minimum(point, 1 - point)
    gap = np.where(gap < BOUND_MARGIN, 2 * np.sqrt(BOUND_MARGIN * np.abs(gap)) - BOUND_MARGIN, gap)
    return np.asarray(np.where(point < 0.5, gap, 1 - gap))

"""The acquisition function of `gaussian-process`: how much a candidate is expected to gain."""

import math

import numpy as np
lazy from scipy import special

from ga_plugins.algorithms.portfolio.gaussian_process_model import Posterior
from ga_plugins.core.fronts import find_front
from ga_plugins.genomes.base import Rows

ASYMPTOTIC_DEVIATE = -1e3
MAX_BOX_COUNT = 300
FRONT_MARGIN, DATA_MARGIN = 0.15, 0.3
"""The reference point exceeds the nadir by a fraction of the front's range or of the data's."""
MAX_SCALED_REFERENCE = 5
TRADE_OFF_LIMIT = 0.03
"""A point that gains less than this for each unit that it loses does not define the nadir."""
MAX_PENDING_FEATURE = 1
"""A model's box spans -0.5..0.5, and its predictions are arbitrary far outside."""
TINY, MIN_CELL_WIDTH = 1e-300, 1e-9


def compute_log_improvement(means: Rows, deviations: Rows, threshold: Rows | float) -> Rows:
    """Return the logarithm of the expected amount by which normal values are below `threshold`."""
    deviates = (threshold - means) / deviations
    tail = -np.abs(deviates)
    bounded = np.maximum(tail, ASYMPTOTIC_DEVIATE)
    factors = 1 + bounded * math.sqrt(math.pi / 2) * special.erfcx(-bounded / math.sqrt(2))
    log_tails = np.log(factors) - (tail**2 + math.log(2 * math.pi)) / 2
    logarithms = np.where(deviates > 0, np.log(np.abs(deviates) + np.exp(log_tails)), log_tails)
    return np.asarray(logarithms + np.log(deviations))


def partition_nondominated_region(front: Rows, limits: Rows) -> tuple[Rows, Rows]:
    """Return the lower and upper corners of disjoint boxes that no row of `front` dominates.

    The boxes fill the region from 0 to `limits`. Beyond `MAX_BOX_COUNT`, the smallest are dropped.
    """
    lows, highs = np.zeros_like(limits)[None], limits[None]
    for point in front:
        is_cut = (point < highs).all(axis=1)
        cut_lows, cut_highs = lows[is_cut], highs[is_cut]
        low_parts, high_parts = [lows[~is_cut]], [highs[~is_cut]]
        for objective, value in enumerate(point):
            has_part = cut_lows[:, objective] < value
            low_parts.append(cut_lows[has_part])
            high_parts.append(cut_highs[has_part])
            high_parts[-1][:, objective] = value
            cut_lows[has_part, objective] = value
        lows, highs = np.vstack(low_parts), np.vstack(high_parts)
        if len(lows) > MAX_BOX_COUNT:
            largest = np.argsort(-np.log(highs - lows).sum(axis=1), kind="stable")[:MAX_BOX_COUNT]
            lows, highs = lows[largest], highs[largest]
    return lows, highs


def find_nondominated_rows(costs: Rows) -> Rows:
    return find_front(np.column_stack([np.zeros(len(costs)), costs]))


class HypervolumeImprovement:
    """The expected gain in the hypervolume of the warped `costs`, measured in unwarped units.

    It is exact where the warp is linear between the costs of neighbouring members of the front.
    Unless `extends_front`, only the volume between the front's extremes counts.
    """

    def __init__(self, models: list[Posterior], costs: Rows, extends_front: bool) -> None:
        values = [np.unique(model.data.values) for model in models]
        scales = [model.data.scale_values(x) for model, x in zip(models, values, strict=True)]
        warps = [model.warp_values(x) for model, x in zip(models, values, strict=True)]
        front = costs[find_nondominated_rows(costs)]
        front = np.column_stack(list(map(np.interp, front.T, warps, scales, strict=True)))
        core = front[find_nondominated_rows(front + TRADE_OFF_LIMIT * front.sum(axis=1)[:, None])]
        is_degenerate = len(core) <= len(models)
        is_open = [(extends_front or is_degenerate) and not x.data.has_floor for x in models]
        # A lower value of one objective costs higher values of the others.
        is_wide = is_degenerate | (np.count_nonzero(is_open) > np.array(is_open, int))
        nadir = core.max(axis=0)
        worst_values = np.minimum([x[-1] for x in scales], MAX_SCALED_REFERENCE)
        reference = np.where(
            is_wide,
            np.maximum(nadir + DATA_MARGIN, worst_values),
            nadir + np.maximum(FRONT_MARGIN * np.ptp(core, axis=0), MIN_CELL_WIDTH),
        )
        front = front[(front < reference).all(axis=1)]
        self._edges, self._slopes, ranks = [], [], []
        for objective, (model, column) in enumerate(zip(models, front.T, strict=True)):
            levels = np.unique(np.append(column, reference[objective]))
            edges = model.warp_scaled_values(levels)
            midpoints = np.append(levels[0], (levels[1:] + levels[:-1]) / 2)
            slopes = 1 / model.compute_warp_slopes(midpoints)
            if not is_open[objective]:
                slopes[0] = 0
            self._edges.append(edges)
            self._slopes.append(slopes)
            ranks.append(np.searchsorted(levels, column) + 1)
        limits = np.array([len(edges) for edges in self._edges])
        self._lows, self._highs = partition_nondominated_region(np.column_stack(ranks), limits)

    def compute_logarithms(self, predictions: list[tuple[Rows, Rows]]) -> Rows:
        """Return the log improvements, given each objective's means and deviations."""
        volumes = np.ones((len(predictions[0][0]), len(self._lows)))
        for objective, (means, deviations) in enumerate(predictions):
            deviates = (self._edges[objective] - means[:, None]) / deviations[:, None]
            densities = np.exp(-(deviates**2) / 2) / math.sqrt(2 * math.pi)
            improvements = deviations[:, None] * (deviates * special.ndtr(deviates) + densities)
            cells = np.diff(improvements, axis=1, prepend=0) * self._slopes[objective]
            integrals = np.cumulative_sum(cells, axis=1, include_initial=True)
            lows, highs = self._lows[:, objective], self._highs[:, objective]
            volumes *= integrals[:, highs] - integrals[:, lows]
        return np.asarray(np.log(np.maximum(volumes.sum(axis=1), TINY)))


class Acquisition:
    """The logarithm of the expected improvement times the probability of feasibility.

    `incumbents` are the features of the feasible points to improve on. Without any, only the
    probability counts. Each of `constraints` must be at most 0.
    """

    def __init__(
        self,
        objectives: list[Posterior],
        constraints: list[Posterior],
        incumbents: Rows,
        extends_front: bool,
    ) -> None:
        self.objectives, self._constraints = objectives, constraints
        self._extends_front = extends_front
        self._limits = [model.warp_values(np.zeros(1)) for model in constraints]
        self._costs = np.empty((0, len(objectives)))
        self._hypervolume: HypervolumeImprovement | None = None
        self._add_incumbents(incumbents)

    def _add_incumbents(self, features: Rows) -> None:
        if not (len(features) and self.objectives):
            return
        means = [model.predict_outputs(features)[0] for model in self.objectives]
        self._costs = np.vstack([self._costs, np.column_stack(means)])
        if len(self.objectives) > 1:
            self._hypervolume = HypervolumeImprovement(
                self.objectives, self._costs, self._extends_front
            )

    def add_pending(self, features: Rows) -> None:
        """Assume that the candidates with `features` will be evaluated as predicted."""
        features = features[np.abs(features).max(axis=1) <= MAX_PENDING_FEATURE]
        self._add_incumbents(features[self.compute_log_feasibility(features) > math.log(0.5)])
        for model in self.objectives + self._constraints:
            model.add_pending(features)

    def compute_log_feasibility(self, features: Rows) -> Rows:
        """Return the log probability that each row of `features` satisfies every constraint."""
        logarithms = np.zeros(len(features))
        for model, limit in zip(self._constraints, self._limits, strict=True):
            means, deviations = model.predict_outputs(features)
            logarithms += special.log_ndtr((limit - means) / deviations)
        return logarithms

    def compute_values(self, features: Rows) -> Rows:
        """Return the acquisition value of each row of `features`. Higher is better."""
        logarithms = self.compute_log_feasibility(features)
        if not len(self._costs):
            return logarithms
        predictions = [model.predict_outputs(features) for model in self.objectives]
        if self._hypervolume:
            return np.asarray(logarithms + self._hypervolume.compute_logarithms(predictions))
        [(means, deviations)], noise = predictions, self.objectives[0].noise_deviation
        # Augmented expected improvement: an evaluation teaches little where the noise dominates.
        totals = np.hypot(deviations, noise)
        logarithms += np.log(deviations / totals) + np.log(deviations / (totals + noise))
        improvements = compute_log_improvement(means, deviations, self._costs.min())
        return np.asarray(logarithms + improvements)

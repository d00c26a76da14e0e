"""Gaussian process regression of one output, with fitted length scales, trend, noise and warp.

The kernel is a Matérn 5/2 with a length scale for each gene, plus a quadratic trend. The output
passes through a shifted Box-Cox transform. The constant mean and the signal variance have closed
forms, and the other hyperparameters maximise the posterior density.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy import linalg, optimize, special

from ga_plugins.genomes.base import Rows


class Prior(NamedTuple):
    """A normal distribution that is truncated to `low`..`high`."""

    mean: float
    deviation: float
    low: float
    high: float


# A vector of hyperparameters has the logarithms of the variances of the trends and of the noise,
# then the warp, then the logarithms of the length scales.
TREND, NOISE, WARP_POWER, WARP_SHIFT, LENGTH_SCALES = slice(0, 4), 4, 5, 6, slice(7, None)
TREND_PRIORS = (*[Prior(-3, 3, -10, 12)] * 3, Prior(-1, 2, -10, 12))
"""For the linear terms, the squares, all quadratic terms, and the sum of the squares."""
NUGGET_PRIOR, NOISE_PRIOR = Prior(-12, 5, -22, 1), Prior(-3, 2, -12, 3)
WARP_POWER_PRIOR, WARP_SHIFT_PRIOR = Prior(1, 0.7, -1, 2), Prior(-1, 2, -7, 4)
FRONT_SHIFT_PRIOR, FLOOR_SHIFT_PRIOR = Prior(0, 2, -2, 4), Prior(1, 2, 1, 4)
"""Where many values are at the minimum, the likelihood grows without limit as the shift falls."""
TIE_TOLERANCE, MIN_FLOOR_COUNT = 1e-12, 3
LENGTH_SCALE_PRIOR = Prior(-1, 1.2, -5, 4)
"""For one gene. The length scales grow with the square root of the gene count."""
RELATIVE_JITTER = 1e-13
MAX_SCALED_VALUE = 1e12
WARP_SCALE_QUANTILE = 0.75
MIN_VARIANCE = 1e-30
MAX_FIT_EVALUATIONS, FIT_TOLERANCE = 22, 1e-4
MIN_POWER_MAGNITUDE = 1e-6


def compute_kernel(first: Rows, second: Rows, trend_variances: Rows) -> tuple[Rows, Rows, Rows]:
    """Return the covariances between the scaled features `first` and `second`, and two parts.

    The parts are the inner products, and the decay of the Matérn kernel with the squared distance.
    """
    linear, separable, quadratic, spherical = trend_variances
    products, first_squares, second_squares = first @ second.T, first**2, second**2
    first_norms = first_squares.sum(axis=1)[:, None]
    squares = np.abs(5 * first_norms + 5 * second_squares.sum(axis=1) - 10 * products)
    distances = np.sqrt(squares)
    exponentials = np.exp(-distances)
    decays = (1 + distances) * exponentials
    covariances = (separable * first_squares + spherical * first_norms) @ second_squares.T
    covariances += products * (linear + quadratic * products)
    covariances += decays + squares * exponentials * (1 / 3)
    return covariances, products, decays


def invert_cholesky_factor(covariances: Rows, noise_variance: float) -> Rows:
    """Add `noise_variance` to the diagonal of `covariances`, and invert their lower factor."""
    jitters = RELATIVE_JITTER * len(covariances) * covariances.diagonal()
    covariances.flat[:: len(covariances) + 1] += noise_variance + jitters
    return np.asarray(linalg.lapack.dtrtri(np.linalg.cholesky(covariances), lower=True)[0])


def solve_mean(inverse_factor: Rows, targets: Rows) -> tuple[float, float, Rows]:
    """Return the most likely mean and signal variance of `targets`, and the kernel's weights."""
    whitened_ones, whitened = inverse_factor.sum(axis=1), inverse_factor @ targets
    mean = float(whitened_ones @ whitened / (whitened_ones @ whitened_ones))
    residuals = whitened - mean * whitened_ones
    variance = max(float(residuals @ residuals) / len(targets), MIN_VARIANCE)
    return mean, variance, residuals @ inverse_factor


@dataclass
class TrainingData:
    """The finite `values` of one output at the rows of `features`."""

    features: Rows
    gene_indices: Rows
    """For each column of `features`, the gene whose length scale it has."""
    values: Rows
    minimum: float
    """The lowest value that the warp must accept."""
    is_noisy: bool
    is_front_objective: bool = False
    """Whether it is one of several objectives, whose values accumulate at the minimum."""

    @cached_property
    def _value_scale(self) -> float:
        excesses = self.values - self.minimum
        return float(np.quantile(excesses, WARP_SCALE_QUANTILE) or excesses.max() or 1)

    def scale_values(self, values: Rows) -> Rows:
        """Map `values` linearly, so that `minimum` is 0 and a typical value is 1."""
        excesses = np.clip(values - self.minimum, 0, MAX_SCALED_VALUE * self._value_scale)
        return np.asarray(excesses / self._value_scale)

    @cached_property
    def _scaled_values(self) -> Rows:
        return self.scale_values(self.values)

    @cached_property
    def has_floor(self) -> bool:
        """Whether several values are at the minimum, which suggests that none can be lower."""
        return bool(np.count_nonzero(self._scaled_values < TIE_TOLERANCE) >= MIN_FLOOR_COUNT)

    @cached_property
    def priors(self) -> Rows:
        """A row for each field of `Prior`, and a column for each hyperparameter."""
        gene_count = int(self.gene_indices.max()) + 1
        length_scale = LENGTH_SCALE_PRIOR._replace(
            mean=LENGTH_SCALE_PRIOR.mean + math.log(gene_count) / 2
        )
        noise = NOISE_PRIOR if self.is_noisy else NUGGET_PRIOR
        shift = FRONT_SHIFT_PRIOR if self.is_front_objective else WARP_SHIFT_PRIOR
        if self.has_floor:
            shift = FLOOR_SHIFT_PRIOR
        shared = [*TREND_PRIORS, noise, WARP_POWER_PRIOR, shift]
        return np.array([*shared, *[length_scale] * gene_count], float).T

    def compute_loss(self, hyperparameters: Rows) -> tuple[float, Rows]:
        """Return the negative log posterior density of `hyperparameters`, and its gradient."""
        trend_variances, noise = np.exp(hyperparameters[TREND]), math.exp(hyperparameters[NOISE])
        power, shift = hyperparameters[WARP_POWER], math.exp(hyperparameters[WARP_SHIFT])
        scaled = self.features * np.exp(-hyperparameters[LENGTH_SCALES])[self.gene_indices]
        covariances, products, decays = compute_kernel(scaled, scaled, trend_variances)
        inverse_factor = invert_cholesky_factor(covariances, noise)
        shifted = self._scaled_values + shift
        logarithms, targets = np.log(shifted), special.boxcox(shifted, power)
        _, variance, weights = solve_mean(inverse_factor, targets)
        loss = len(targets) * math.log(variance) / 2 - np.log(inverse_factor.diagonal()).sum()
        loss -= (power - 1) * logarithms.sum()  # The Jacobian of the warp.

        gradient, target_slopes = np.empty_like(hyperparameters), weights / variance
        slopes = (inverse_factor.T @ inverse_factor - np.outer(weights, target_slopes)) / 2
        squares, weighted_products = scaled**2, slopes * products
        norms, weighted_squares = squares.sum(axis=1), slopes @ squares
        weighted_norms = weighted_squares.sum(axis=1)
        gradient[TREND] = trend_variances * [
            weighted_products.sum(),
            np.vdot(squares, weighted_squares),
            np.vdot(products, weighted_products),
            norms @ weighted_norms,
        ]
        gradient[NOISE] = noise * slopes.trace()
        powers, power_slopes = shifted**power, logarithms**2 / 2
        if abs(power) > MIN_POWER_MAGNITUDE:
            power_slopes = (powers * logarithms - targets) / power
        gradient[WARP_POWER] = target_slopes @ power_slopes - logarithms.sum()
        gradient[WARP_SHIFT] = shift * ((target_slopes * powers - (power - 1)) / shifted).sum()
        linear, separable, quadratic, spherical = trend_variances
        radial_slopes = (5 / 3) * slopes * decays
        product_slopes = radial_slopes + linear * slopes + 2 * quadratic * weighted_products
        square_slopes = separable * weighted_squares + spherical * weighted_norms[:, None]
        column_slopes = 2 * radial_slopes.sum(axis=1) @ squares - (
            2 * scaled * (product_slopes @ scaled) + 4 * squares * square_slopes
        ).sum(axis=0)
        gradient[LENGTH_SCALES] = np.bincount(self.gene_indices, column_slopes)

        means, deviations = self.priors[:2]
        deviates = (hyperparameters - means) / deviations
        return float(loss + deviates @ deviates / 2), gradient + deviates / deviations

    def fit_hyperparameters(self, starts: list[Rows]) -> Rows:
        """Return the best hyperparameters that a short descent from each of `starts` finds."""
        means, deviations, lows, highs = self.priors
        if self.values.min() == self.values.max():
            return np.array(means)

        def compute_scaled_loss(deviates: Rows) -> tuple[float, Rows]:
            loss, gradient = self.compute_loss(deviates * deviations)
            return loss, gradient * deviations

        results = [
            optimize.minimize(
                compute_scaled_loss,
                start / deviations,
                jac=True,
                method="L-BFGS-B",
                bounds=optimize.Bounds(lows / deviations, highs / deviations),
                options={"maxfun": MAX_FIT_EVALUATIONS, "ftol": FIT_TOLERANCE},
            )
            for start in starts
        ]
        return np.asarray(min(results, key=lambda result: result.fun).x * deviations)


class Posterior:
    """The distribution of the warped output, given `data` and `hyperparameters`."""

    def __init__(self, data: TrainingData, hyperparameters: Rows) -> None:
        self.data = data
        self._power, self._shift = hyperparameters[WARP_POWER], np.exp(hyperparameters[WARP_SHIFT])
        self.length_scales = np.exp(hyperparameters[LENGTH_SCALES])
        self._column_scales = self.length_scales[data.gene_indices]
        self._trend_variances = np.exp(hyperparameters[TREND])
        self._relative_noise = math.exp(hyperparameters[NOISE])
        self._factorize(data.features / self._column_scales)
        self._mean, self._variance, self._weights = solve_mean(
            self._inverse_factor, self.warp_values(data.values)
        )
        self.noise_deviation = math.sqrt(self._relative_noise * self._variance)

    def _factorize(self, scaled: Rows) -> None:
        self._scaled = scaled
        covariances = compute_kernel(scaled, scaled, self._trend_variances)[0]
        self._inverse_factor = invert_cholesky_factor(covariances, self._relative_noise)

    def warp_values(self, values: Rows) -> Rows:
        """Return `values` on the scale of the predictions."""
        return self.warp_scaled_values(self.data.scale_values(values))

    def warp_scaled_values(self, scaled_values: Rows) -> Rows:
        """Return `scaled_values`, from `data.scale_values`, on the scale of the predictions."""
        return np.asarray(special.boxcox(scaled_values + self._shift, self._power))

    def compute_warp_slopes(self, scaled_values: Rows) -> Rows:
        """Return the derivative of `warp_scaled_values` at `scaled_values`."""
        return np.asarray((scaled_values + self._shift) ** (self._power - 1))

    def add_pending(self, features: Rows) -> None:
        """Condition on the predicted means at `features`, which only lowers the deviations."""
        if len(features):
            self._factorize(np.vstack([self._scaled, features / self._column_scales]))

    def predict_outputs(self, features: Rows) -> tuple[Rows, Rows]:
        """Return the mean and the standard deviation, without the noise, at each of `features`."""
        scaled = features / self._column_scales
        covariances = compute_kernel(scaled, self._scaled, self._trend_variances)[0]
        means = self._mean + covariances[:, : len(self._weights)] @ self._weights
        linear, separable, quadratic, spherical = self._trend_variances
        squares = scaled**2
        norms = squares.sum(axis=1)
        priors = 1 + norms * (linear + (quadratic + spherical) * norms)
        priors += separable * (squares**2).sum(axis=1)
        variances = priors - ((covariances @ self._inverse_factor.T) ** 2).sum(axis=1)
        return means, np.sqrt(self._variance * np.maximum(variances, RELATIVE_JITTER * priors))

"""The hypothesis tests that decide whether one variant beats another.

Lower scores are better. Leading dimensions of the arrays hold independent comparisons.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
lazy from scipy import stats

ALPHA = 0.05
NEUTRAL_A12 = 0.5
# For each stage of a race, the fraction of the runs and the fraction of ALPHA.
RACE_STAGES = ((0.25, 0.2), (0.5, 0.2), (1, 0.6))
A12_INTEGER_SCALE = 2**30
PERMUTATION_BATCH_SIZE = 256

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool_]


class PairwiseTests(NamedTuple):
    """Effect sizes and p-values, as square matrices over the variants."""

    a12: Floats  # the probability that a run of the row beats one of the column; a tie counts half
    p_values: Floats  # two-sided

    def find_wins(self, level: float) -> Mask:
        """Return where the row beats the column in a one-sided test at `level`."""
        return self.adjust_p_values(level) <= ALPHA

    def adjust_p_values(self, level: float) -> Floats:
        """Return the one-sided p-values that the row is better, scaled so that `level` is ALPHA."""
        scaled_p_values = np.minimum(self.p_values / 2 / level * ALPHA, 1)
        return np.where(self.a12 > NEUTRAL_A12, scaled_p_values, 1)


def format_p_value(p_value: float) -> str:
    """Format `p_value` with enough digits that rounding does not move it across ALPHA."""
    texts = (f"{p_value:.{digit_count}g}" for digit_count in count(2))
    return next(text for text in texts if (float(text) <= ALPHA) == (p_value <= ALPHA))


def compare_runs(samples: Sequence[Floats]) -> PairwiseTests:
    """Test every pair of variants on one instance. `samples` holds each variant's scores."""
    shape = (*samples[0].shape[:-1], len(samples), len(samples))
    a12 = np.full(shape, NEUTRAL_A12)
    p_values = np.ones(shape)
    # After a race the samples differ in size. All pairs of the same sizes share one call.
    pairs_by_sizes = defaultdict(list)
    for first, second in combinations(range(len(samples)), 2):
        pairs_by_sizes[samples[first].shape[-1], samples[second].shape[-1]].append((first, second))
    # Resolved first, so that the import does not run while warnings are ignored.
    mann_whitney, brunner_munzel = stats.mannwhitneyu, stats.brunnermunzel
    for sizes, pairs in pairs_by_sizes.items():
        rows, columns = zip(*pairs, strict=True)
        row_samples = np.stack([samples[index] for index in rows], axis=-2)
        column_samples = np.stack([samples[index] for index in columns], axis=-2)
        # A test whose variance is zero warns and returns NaN.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            u_test = mann_whitney(row_samples, column_samples, method="asymptotic", axis=-1)
            munzel_test = brunner_munzel(row_samples, column_samples, axis=-1)
        # Mann-Whitney alone has too many false positives when the variances differ.
        larger_p_values = np.nan_to_num(np.fmax(u_test.pvalue, munzel_test.pvalue), nan=1.0)
        p_values[..., rows, columns] = p_values[..., columns, rows] = larger_p_values
        loss_fractions = u_test.statistic / math.prod(sizes)
        a12[..., rows, columns] = 1 - loss_fractions
        a12[..., columns, rows] = loss_fractions
    return PairwiseTests(a12, p_values)


def compare_instances(a12: Floats) -> PairwiseTests:
    """Test every pair of variants over several instances. `a12` holds a matrix for each."""
    rows, columns = np.triu_indices(a12.shape[-1], 1)
    p_values = np.ones(a12.shape[1:])
    if len(a12) > 1:
        # Integers keep sums that are equal from differing by rounding.
        differences = np.rint((a12[..., rows, columns] - NEUTRAL_A12) * A12_INTEGER_SCALE)
        # The test is exact up to 13 instances. Beyond that it samples signs with a fixed seed.
        test = stats.permutation_test(
            (differences,),
            np.sum,
            permutation_type="samples",
            vectorized=True,
            axis=0,
            batch=PERMUTATION_BATCH_SIZE,
            rng=0,
        )
        p_values[..., rows, columns] = p_values[..., columns, rows] = test.pvalue
    return PairwiseTests(a12.mean(axis=0), p_values)


def find_unbeaten(beats: Mask, is_active: Mask) -> Mask:
    """Return the variants of `is_active` that no active variant `beats`.

    If a cycle of wins leaves none, return all of `is_active`.
    """
    is_unbeaten = is_active & ~(beats & is_active[..., :, None]).any(axis=-2)
    return np.where(is_unbeaten.any(axis=-1, keepdims=True), is_unbeaten, is_active)


def find_winners(beats: Mask) -> Mask:
    """Return where a variant `beats` every other one."""
    return np.asarray(np.count_nonzero(beats, axis=-1) == beats.shape[-1] - 1)


def compute_min_run_count(level: float) -> int:
    """Return the smallest sample size at which two variants can differ at significance `level`."""
    return next(size for size in count(2) if _compute_min_p_value(size) <= level)


def _compute_min_p_value(size: int) -> float:
    """Return the one-sided Mann-Whitney p-value for two non-overlapping samples of `size`."""
    z_score = (size**2 - 1) / 2 / math.sqrt(size**2 * (2 * size + 1) / 12)
    return math.erfc(z_score / math.sqrt(2)) / 2


def compute_min_problem_count(variant_count: int) -> int:
    """Return the fewest problems on which one of `variant_count` variants can beat another."""
    return math.ceil(math.log2(variant_count / ALPHA))


def compute_race_schedule(run_count: int, variant_count: int) -> dict[int, float]:
    """Map the run count of each stage to its significance level.

    The race has `variant_count` variants, with at most `run_count` runs each.
    """
    _, first_alpha_fraction = RACE_STAGES[0]
    min_run_count = compute_min_run_count(first_alpha_fraction * ALPHA / variant_count)
    levels: dict[int, float] = defaultdict(float)
    for run_fraction, alpha_fraction in RACE_STAGES:
        stage_run_count = min(run_count, max(min_run_count, math.ceil(run_fraction * run_count)))
        levels[stage_run_count] += alpha_fraction * ALPHA / variant_count
    return dict(levels)


def apply_holm_correction(p_values: Floats) -> Floats:
    """Adjust the symmetric matrix `p_values` for the number of pairs in it."""
    rows, columns = np.triu_indices(len(p_values), 1)
    order = np.argsort(p_values[rows, columns])
    rows, columns = rows[order], columns[order]
    steps = np.maximum.accumulate(p_values[rows, columns] * np.arange(len(order), 0, -1))
    adjusted = np.ones_like(p_values)
    adjusted[rows, columns] = adjusted[columns, rows] = np.minimum(steps, 1)
    return adjusted


def compute_wilson_interval(hit_count: int, run_count: int) -> tuple[float, float]:
    """Return the 95% confidence interval of the success rate `hit_count / run_count`."""
    low, high = stats.binomtest(hit_count, run_count).proportion_ci(1 - ALPHA, method="wilson")
    return float(low), float(high)


def compute_quartiles(values: Floats) -> Floats:
    """Return the quartiles of `values` along the first axis, with NaN for a non-finite one."""
    sorted_values = np.sort(values, axis=0)
    positions = np.array([0.25, 0.5, 0.75]) * (len(values) - 1)
    lower = sorted_values[np.floor(positions).astype(int)]
    upper = sorted_values[np.ceil(positions).astype(int)]
    weights = np.expand_dims(positions % 1, tuple(range(1, values.ndim)))
    with np.errstate(invalid="ignore"):
        quartiles = lower + weights * (upper - lower)
    return np.where(np.isfinite(quartiles), quartiles, np.nan)

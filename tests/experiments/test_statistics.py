"""The hypothesis tests, against SciPy and against simulations."""

from itertools import product

import numpy as np
import pytest
from benchmarks.error_rates import simulate_comparisons
from scipy import stats

from ga_plugins.experiments.analysis.statistics import (
    ALPHA,
    apply_holm_correction,
    compare_instances,
    compare_runs,
    compute_min_problem_count,
    compute_min_run_count,
    compute_quartiles,
    compute_race_schedule,
    compute_wilson_interval,
    find_unbeaten,
)

SIMULATION_COUNT = 4000


@pytest.mark.parametrize("race", [False, True])
def test_simulated_error_rates_and_power(race):
    """Each limit is the method's 5%, plus three standard errors of the simulation."""
    for case in ("2 identical", "2 identical, 84% of runs tied at the optimum"):
        winner_rate, retention_rate, _ = simulate_comparisons(case, race, 400)
        assert 0 < winner_rate < 0.083
        assert retention_rate > 0.94
    assert simulate_comparisons("8 identical", race, 60)[0] < 0.02
    winner_rate, retention_rate, saved_fraction = simulate_comparisons(
        "8, one best by 2 sd", race, 30
    )
    assert (winner_rate, retention_rate) == (1, 1)
    assert saved_fraction == pytest.approx(0.55 if race else 0, abs=0.06)


def test_unequal_spreads_name_few_false_winners():
    rng = np.random.default_rng(1)
    narrow, wide = (
        rng.normal(0, 1, (SIMULATION_COUNT, 30)),
        rng.normal(0, 10, (SIMULATION_COUNT, 30)),
    )
    assert compare_runs([narrow, wide]).find_wins(ALPHA / 2).any(axis=(1, 2)).mean() < 0.06
    assert (stats.mannwhitneyu(narrow, wide, axis=1).pvalue <= ALPHA).mean() > 0.075


def test_pairs_equal_one_sided_tests_and_counted_wins():
    rng = np.random.default_rng(2)
    samples = [
        rng.integers(0, 9, size) + shift for size, shift in [(8, 2.0), (30, 0), (15, 1), (30, 1)]
    ]
    pairs = compare_runs(samples)
    for (i, first), (j, second) in product(enumerate(samples), repeat=2):
        wins = np.mean([(1 + np.sign(b - a)) / 2 for a in first for b in second])
        assert pairs.a12[i, j] == pytest.approx(wins)
        if wins > 0.5:
            u_test_p_value = stats.mannwhitneyu(
                first, second, alternative="less", method="asymptotic"
            ).pvalue
            p_value = max(
                u_test_p_value, stats.brunnermunzel(first, second, alternative="less").pvalue
            )
            assert pairs.find_wins(p_value * 1.001)[i, j]
            assert not pairs.find_wins(p_value * 0.999)[i, j]


@pytest.mark.filterwarnings("error")
def test_samples_without_variance():
    low, high = np.arange(8.0), np.arange(8.0) + 10
    u_test_p_value = stats.mannwhitneyu(low, high, method="asymptotic").pvalue
    assert compare_runs([low, high]).p_values[0, 1] == pytest.approx(u_test_p_value)
    assert compare_runs([np.ones(8), np.ones(8)]).p_values[0, 1] == 1
    assert compare_runs([np.ones(1), np.zeros(1)]).p_values[0, 1] == 1


@pytest.mark.parametrize("level", [0.025, 0.05 / 8, 0.01 / 21, 0.01 / 22, 0.01 / 500])
def test_disjoint_samples_are_significant_from_the_min_run_count(level):
    def is_significant(size):
        return compare_runs([np.arange(size), np.arange(size) + size]).find_wins(level)[0, 1]

    assert is_significant(compute_min_run_count(level))
    assert not is_significant(compute_min_run_count(level) - 1)


def test_a_race_starts_later_with_more_variants_and_spends_alpha_once():
    assert list(compute_race_schedule(30, 21)) == [8, 15, 30]
    assert list(compute_race_schedule(30, 22)) == [9, 15, 30]
    assert list(compute_race_schedule(100, 4)) == [25, 50, 100]
    for runs, variant_count in product([1, 5, 12, 30], [2, 40]):
        assert sum(compute_race_schedule(runs, variant_count).values()) == pytest.approx(
            ALPHA / variant_count
        )
        assert max(compute_race_schedule(runs, variant_count)) == runs


def create_a12_matrices(differences):
    return np.array(
        [[[0.5, 0.5 + difference], [0.5 - difference, 0.5]] for difference in differences]
    )


def test_instances_are_tested_by_flipping_signs():
    differences = np.array([3, 1, -1, 4, 2, 2, -2, 3])
    flips = [
        np.dot(signs, differences) >= differences.sum() for signs in product([1, -1], repeat=8)
    ]
    assert compare_instances(create_a12_matrices(differences / 10)).p_values[
        0, 1
    ] / 2 == pytest.approx(np.mean(flips))


def test_winning_every_problem_is_significant_from_the_min_problem_count():
    size = compute_min_problem_count(2)
    assert compare_instances(create_a12_matrices([0.5] * size)).find_wins(ALPHA / 2)[0, 1]
    assert not compare_instances(create_a12_matrices([0.5] * (size - 1))).find_wins(ALPHA / 2).any()


def test_a_cycle_of_wins_eliminates_no_variant():
    cycle = np.roll(np.eye(3, dtype=bool), 1, axis=1)
    assert find_unbeaten(cycle, np.ones(3, bool)).all()
    assert find_unbeaten(cycle, np.array([True, True, False])).tolist() == [True, False, False]


def test_holm_correction_scales_the_sorted_p_values():
    p_values = np.array([[1, 0.01, 0.04], [0.01, 1, 0.03], [0.04, 0.03, 1]])
    assert apply_holm_correction(p_values) == pytest.approx(
        np.array([[1, 0.03, 0.06], [0.03, 1, 0.06], [0.06, 0.06, 1]])
    )


def test_wilson_interval_matches_the_closed_form():
    assert compute_wilson_interval(0, 30) == pytest.approx((0, 1.96**2 / (30 + 1.96**2)), abs=1e-4)


def test_quartiles_count_runs_without_a_value():
    values = np.random.default_rng(3).normal(size=(30, 4))
    assert compute_quartiles(values) == pytest.approx(
        np.quantile(values, [0.25, 0.5, 0.75], axis=0)
    )
    with_failures = compute_quartiles(np.array([1, 2, 3, np.inf, np.inf]))
    assert with_failures == pytest.approx([2, 3, np.nan], nan_ok=True)

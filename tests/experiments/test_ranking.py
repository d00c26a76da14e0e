"""Rankings and verdicts, on runs with fixed results."""

import numpy as np
import pytest
from scipy import stats

from ga_plugins import Comparison
from ga_plugins.experiments.analysis import suites
from ga_plugins.experiments.analysis.effects import compute_axis_effects
from ga_plugins.experiments.analysis.statistics import format_p_value
from ga_plugins.experiments.records import Design, Instance, Trial, Variant
from ga_plugins.experiments.reports import figures


def create_trial(indices, run):
    fields = run if isinstance(run, dict) else {"fitness": run}
    return Trial(*indices, 100, 0.0, "evaluations", **fields)


def create_comparison(*instances, directions=("min",), goal=None, reference=None, **design_fields):
    """Each of `instances` maps a variant's name to its runs: fitnesses, or fields of a trial."""
    trials = [
        create_trial((instance_index, variant_index, run_index), run)
        for instance_index, runs_by_name in enumerate(instances)
        for variant_index, runs in enumerate(runs_by_name.values())
        for run_index, run in enumerate(runs)
    ]
    design_fields.setdefault("variants", [Variant(name, {}) for name in instances[0]])
    instance_records = [
        Instance(f"i{index}", {}, 100, list(directions), 0, goal, reference)
        for index in range(len(instances))
    ]
    run_count = max(map(len, instances[0].values()))
    design = Design("p", instances=instance_records, run_count=run_count, seed=0, **design_fields)
    return Comparison(design, trials)


def get_ranked_names(comparison):
    return [row["name"] for row in comparison.variants]


@pytest.mark.parametrize(("direction", "sign"), [("min", 1), ("max", -1)])
def test_runs_rank_by_hit_then_violation_and_value_then_failure(direction, sign):
    order = {
        "early hit": {"hitting_time": 10, "fitness": 0},
        "late hit": {"hitting_time": 20, "fitness": -5 * sign},
        "near miss": {"fitness": 1 * sign},
        "far miss": {"fitness": 9 * sign},
        "infinite": {"fitness": None},
        "slightly infeasible": {"fitness": -7 * sign, "violation": 1},
        "very infeasible": {"fitness": -9 * sign, "violation": 2},
        "failed": {"error": "boom"},
    }
    runs = {name: [run] * 10 for name, run in reversed(order.items())}
    comparison = create_comparison(runs, directions=[direction], goal=0)
    assert get_ranked_names(comparison) == list(order)
    assert [row["median"] for row in comparison.variants[4:]] == [None] * 4
    assert "10 of 80 runs failed" in comparison.notes[0]


def test_the_ert_includes_the_evaluations_of_misses():
    mixed = [
        {"hitting_time": 30, "fitness": 0},
        {"hitting_time": 50, "fitness": 0},
        3.0,
        {"error": "boom"},
    ]
    row = create_comparison({"a": mixed, "b": [5.0] * 4}, goal=0).variants[0]
    assert (row["hits"], row["expected_evaluations"]) == (2, (30 + 50 + 100 + 100) / 2)
    assert (row["median"], row["q3"], row["failed"]) == (1.5, None, 1)


def test_the_verdict_states_only_significant_differences():
    base = np.arange(30.0)
    decided = create_comparison({"b": base + 40, "a": base, "c": base + 80})
    assert (decided.winner, decided.could_be_best) == ("a", ["a"])

    tied = create_comparison({"a": base, "b": base + 1, "c": base + 80})
    assert (tied.winner, tied.could_be_best) == (None, ["a", "b"])
    assert "a and b are not significantly different" in tied.verdict

    # a beats b and b beats c, but a, with its wide spread, does not.
    intransitive = create_comparison(
        {"a": [0.0] * 22 + [9.0] * 8, "b": [1.0] * 30, "c": [2.0] * 22 + [-1.0] * 8}
    )
    assert (intransitive.winner, intransitive.could_be_best) == (None, ["a"])
    assert "not significantly different from c" in intransitive.verdict

    underpowered = create_comparison({"a": base[:3], "b": base[:3] + 40})
    assert (underpowered.winner, underpowered.could_be_best) == (None, ["a", "b"])
    assert "Too few runs" in underpowered.verdict


def test_rounding_error_is_not_significant_and_a_tie_is_reported():
    comparison = create_comparison({"a": [0.1 + 0.2 + 0.3] * 30, "b": [0.3 + 0.2 + 0.1] * 30})
    assert comparison.winner is None
    assert comparison.notes[0].endswith(f"stop_fitness={0.1 + 0.2 + 0.3}")


def test_instances_count_once_each_whatever_their_scale():
    base = np.arange(10.0)
    wins = [{"a": base + 100 * i, "b": base + 100 * i + 2} for i in range(6)]
    overall = create_comparison(*wins)
    assert overall.winner == "a"
    assert [instance["winner"] for instance in overall.instances] == [None] * 6
    assert overall.variants[0]["median"] is None

    underpowered = create_comparison(*[{"a": base, "b": base + 50}] * 5)
    assert (underpowered.winner, underpowered.could_be_best) == (None, ["a", "b"])
    assert "Too few instances" in underpowered.verdict
    assert [instance["winner"] for instance in underpowered.instances] == ["a"] * 5


def test_hypervolumes_share_one_reference():
    runs = {
        "near": [{"fronts": [(100, [[0, 10], [1, 20]])]}] * 5,
        "far": [{"fronts": [(100, [[10, 0]])]}] * 5,
    }
    derived = create_comparison(runs, directions=["min", "max"])
    assert derived.reference == [11, -2]
    assert [row["median"] for row in derived.variants] == [11 * 12 + 10 * 10, 1 * 2]
    declared = create_comparison(runs, directions=["min", "max"], reference=[20, -1])
    assert [row["median"] for row in declared.variants] == [20 * 11 + 19 * 10, 10 * 1]
    # A point that no run gets inside would give every run 0.
    assert create_comparison(runs, directions=["min", "max"], reference=[-1, 50]).reference == [
        11,
        -2,
    ]


def test_an_axis_is_judged_between_variants_that_agree_on_the_rest():
    grid = {"a1": 0.0, "b1": 1.0, "a2": 10.0, "b2": 11.0}
    variants = [Variant(name, {"letter": name[0], "digit": name[1]}) for name in grid]
    runs = {name: [value] * 3 for name, value in grid.items()}
    assert compute_axis_effects(
        create_comparison(runs, variants=variants, axes=["letter", "digit"]).overall
    ) == {
        "letter": {"a": [1, 1], "b": [0, 0]},
        "digit": {"1": [1, 1], "2": [0, 0]},
    }


@pytest.mark.parametrize("direction", ["min", "max"])
@pytest.mark.parametrize("run_count", [4, 5])
@pytest.mark.parametrize("noise", [0, 3])
def test_the_table_and_the_figures_show_the_same_median(direction, run_count, noise):
    values = [1.0, 10.0, 40.0, 90.0, 200.0][:run_count]
    runs = [{"fitness": value, "curve": [(1, value + noise)]} for value in values]
    comparison = create_comparison({"a": runs, "b": runs}, directions=[direction])
    progress_line = figures.plot_convergence(comparison.overall).axes[0].lines[0]
    median_bars = figures.plot_runs(comparison.overall).axes[0].lines[-1]
    assert comparison.variants[0]["median"] == np.median(values)
    assert progress_line.get_ydata()[-1] == median_bars.get_xdata()[0] == np.median(values)


@pytest.mark.parametrize(("direction", "sign"), [("min", 1), ("max", -1)])
@pytest.mark.parametrize("goal", [0, -450])
def test_targets_are_logarithmic_in_the_distance_to_the_goal(direction, sign, goal):
    def create_run(error):
        value = goal + sign * error
        return {"fitness": value, "curve": [(1, goal + sign * 1000), (50, value)]}

    runs = {"coarse": [create_run(1e-1)], "fine": [create_run(1e-3)], "best": [create_run(1e-7)]}
    rankings = create_comparison(runs, directions=[direction], goal=goal).rankings
    fractions = suites.compute_final_ecdf(rankings)
    assert fractions == pytest.approx([4 / 10, 6 / 10, 10 / 10], abs=0.025)  # of 10 decades
    assert fractions.max() < 1  # no run reached the goal


@pytest.mark.parametrize(("instance_count", "race"), [(1, False), (1, True), (8, False)])
def test_the_p_value_of_a_pair_decides_whether_it_is_significant(instance_count, race):
    generator, pairs = np.random.default_rng(0), []
    for _ in range(8):
        instances = [
            {str(index): generator.normal(index / 4, 1, 20) for index in range(4)}
            for _ in range(instance_count)
        ]
        comparison = create_comparison(*instances, is_race=race)
        pairs += comparison.pairs
        beaten = {pair["second"] for pair in comparison.pairs if pair["p_value"] <= 0.05}
        assert set(comparison.could_be_best) == set(instances[0]) - beaten
    assert {pair["separated"] for pair in pairs} == {True, False}
    assert all(pair["separated"] == (pair["p_value"] <= 0.05) for pair in pairs)
    assert all(pair["separated"] for pair in pairs if pair["p_holm"] <= 0.05)


def test_the_p_value_of_a_pair_is_the_one_sided_one_times_the_variant_count():
    first, second = np.arange(20.0), np.arange(20.0) + 4.5
    tests = (stats.mannwhitneyu, stats.brunnermunzel)
    expected = 3 * max(test(first, second, alternative="less").pvalue for test in tests)
    pair = create_comparison({"a": first, "b": second, "c": second + 50}).pairs[0]
    assert pair["p_value"] == pytest.approx(expected)


def test_rounding_does_not_make_a_p_value_significant():
    assert list(map(format_p_value, [0.05004, 0.04996, 0.123])) == ["0.05004", "0.05", "0.12"]

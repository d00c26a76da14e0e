"""Diagnostics, suites, truncation and time budgets of comparisons."""

import json
import random
from pathlib import Path

import ioh
import numpy as np
import pytest
from helpers import ENGINES, compute_sphere, create_problem, get_outcome, run_cli

import ga_plugins as ga
from ga_plugins import InputError, Minimize, Reals, compare, run
from ga_plugins.experiments.analysis.trial_statistics import compute_median_hitting_time
from ga_plugins.experiments.records import Trial
from ga_plugins.experiments.reports import figures
from ga_plugins.runner import diagnostics

FAST_SETTINGS = {"seed": 1, "workers": 1, "engine": "array"}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("algorithm", ["simple", "mu-plus-lambda"])
def test_diagnostics_match_the_exact_probabilities_and_change_no_run(
    engine, algorithm, monkeypatch
):
    settings = {
        "algorithm": algorithm,
        "engine": engine,
        "population": 100,
        "generations": 1,
        "seed": 1,
    }
    settings |= {
        "selection": "selRandom",
        "crossover": "none",
        "mutation": "mutFlipOne",
        "mutpb": 1,
    }
    result = run("onemax", **settings)
    first, second = result.diagnostics
    assert first["diversity"] == pytest.approx(0.5, abs=0.02)
    assert (second["mutation_children"], second["mutation_equal"]) == (100, 0)
    assert second["mutation_better"] == pytest.approx(50, abs=17)
    monkeypatch.setattr(diagnostics, "is_sampled", lambda *_: False)
    assert get_outcome(run("onemax", **settings)) == get_outcome(result)


def test_metrics_join_the_history_and_a_collapse_is_named():
    class Sized(create_problem(Reals(3, -1, 1), Minimize(compute_sphere))):
        ga_metrics = ga.hookimpl(lambda self, progress: {"twice": 2 * progress.generation})

    run(Sized, population=10, mutation="none", generations=200, seed=1, out="run")
    assert ga.open_run("run").history[7]["twice"] == 14
    run_cli("report", "run")
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert "collapsed early" in page and ">twice<" in page


def test_a_warning_names_unequal_duplicate_fractions():
    comparison = compare(
        "onemax", crossover=["none", "cxOnePoint"], mutpb=0.2, runs=8, **FAST_SETTINGS
    )
    duplicate_fractions = {row["name"]: row["repeats"] for row in comparison.variants}
    assert duplicate_fractions["cxOnePoint"] > 0.7 > duplicate_fractions["no crossover"]
    assert "Duplicates may decide" in comparison.notes[0]


def test_an_axis_can_win_where_no_variant_does():
    axes = {"mutation": ["mutFlipOne", "mutFlipBit:indpb=0.3"], "cxpb": [0.8, 0.81]}
    comparison = compare("onemax", runs=10, evaluations=900, **axes, **FAST_SETTINGS)
    assert (comparison.winner, comparison.axis_winners) == (None, {"mutation": "mutFlipOne"})
    assert comparison.verdict.startswith("mutFlipOne wins the mutation axis")


def test_the_median_of_every_run_counts_the_misses():
    trials = [
        Trial(0, 0, run, 99, 1, fitness=float(run), hitting_time=run + 1 if run < 5 else None)
        for run in range(12)
    ]
    assert np.isnan(compute_median_hitting_time(trials))
    assert figures._compute_miss_median(trials, is_maximized=False) == 5.5


def test_a_suite_is_one_screen_and_its_export_keeps_its_names():
    options = "--function 1..6 --instance 1..2 --dimensions 2 --algorithm de --algorithm random"
    output = run_cli(
        "compare",
        "bbob",
        *options.split(),
        "--runs",
        2,
        "--evaluations",
        150,
        "--seed",
        1,
        "--out",
        "c",
    ).stdout
    assert len(output.splitlines()) < 30
    assert "function=6" in output
    comparison = ga.open_comparison("c")
    assert (
        comparison.overall.tests.p_values[0, 1] >= 2 / 2**6
    )  # six functions, and not twelve instances
    run_cli("report", "c", "--format", "ioh")
    exported = json.loads(Path("c/ioh/IOHprofiler_f6_1-de.json").read_text())
    [scenario] = exported["scenarios"]
    assert (exported["function_id"], scenario["dimension"]) == (6, 2)
    assert [entry["instance"] for entry in scenario["runs"]] == [1, 1, 2, 2]
    run_cli("report", "c", "--format", "figures")
    assert Path("c/figures/1-ecdf.pdf").read_bytes().startswith(b"%PDF")


def test_the_suites_score_as_ioh_does():
    result = run("bbob", function=15, instance=3, dimensions=4, evaluations=50)
    assert result.fitness == ioh.get_problem(15, 3, 4)(result.best)
    assert run("pbo", function=2, length=20).fitness == 20


def test_a_truncated_comparison_equals_one_with_the_smaller_budget():
    settings = {"population": [10, 100], "runs": 6, **FAST_SETTINGS}
    truncated = compare("function", evaluations=2000, **settings).at(300)
    shorter = compare("function", evaluations=300, **settings)
    assert [row["value"] for row in truncated.runs] == [row["value"] for row in shorter.runs]
    with pytest.raises(InputError, match="1 to 300"):
        shorter.at(301)


def test_equal_seconds_give_the_cheaper_operator_more_evaluations():
    def mutate_slowly(genes):
        sum(range(20_000))
        genes[random.randrange(len(genes))] ^= 1

    comparison = compare(
        "onemax",
        length=2000,
        mutation=["mutFlipOne", mutate_slowly],
        crossover="none",
        seconds=0.05,
        runs=2,
        **FAST_SETTINGS,
    )
    evaluation_counts = [row["evaluations"] for row in comparison.runs]
    assert min(evaluation_counts[:2]) > 2 * max(evaluation_counts[2:])

"""Planning and executing a comparison."""

import os
import random
from dataclasses import dataclass
from pathlib import Path

import moocore
import pandas as pd
import pytest
from helpers import ENGINES, compute_sphere, create_problem, record_calls

import ga_plugins as ga
from ga_plugins import Bits, InputError, Maximize, Minimize, Permutation, Reals, Stop, compare

ONEMAX = create_problem(Bits(30), Maximize(sum))
FAST_SETTINGS = {"runs": 2, "evaluations": 60, "population": 10, "workers": 1, "seed": 1}


def get_variant_names(comparison):
    return [variant.name for variant in comparison.design.variants]


def get_reproducible_results(comparison):
    return [run | {"seconds": 0} for run in comparison.runs], comparison.curves, comparison.verdict


@dataclass(frozen=True)
class Ones:
    length: int = 10

    @ga.hookimpl
    def ga_individual(self):
        return Bits(self.length)

    @ga.hookimpl
    def ga_fitness(self):
        return Maximize(sum)


@pytest.mark.parametrize("engine", ENGINES)
def test_runs_are_fair_and_their_curves_match_the_evaluation_log(engine):
    fitness, log = record_calls(compute_sphere)
    # The problem's own budget and stagnation rule would end these runs at once.
    stop = Stop(generations=1, stagnation=1)
    plugin = create_problem(Reals(3, -1, 1), Minimize(fitness, noisy=False), termination=stop)
    comparison = compare(
        plugin, mutpb=[0.1, 1], crossover=["cxBlend", "none"], engine=engine, **FAST_SETTINGS
    )

    assert len(log) == 2 * 4 * 60
    logs = [log[start : start + 60] for start in range(0, len(log), 60)]  # seed by seed
    assert all(run_log[:10] == logs[0][:10] for run_log in logs[:4])
    assert logs[4][:10] != logs[0][:10]
    curves = pd.DataFrame(comparison.curves).groupby(["seed", "variant"])
    seeds = sorted({run["seed"] for run in comparison.runs})
    keys = [(seed, name) for seed in seeds for name in get_variant_names(comparison)]
    for key, run_log in zip(keys, logs, strict=True):
        scores = [score for _, score in run_log]
        improvements = [
            (index + 1, score)
            for index, score in enumerate(scores)
            if score < min(scores[:index], default=9)
        ]
        curve = curves.get_group(key)[["evaluations", "value"]]
        assert list(curve.itertuples(False)) == improvements


def test_a_hit_is_the_evaluation_that_reached_the_goal():
    fitness, log = record_calls(sum)
    settings = FAST_SETTINGS | {"runs": 1, "evaluations": 2000, "stop_fitness": 25}
    run = compare(create_problem(Bits(30), Maximize(fitness)), cxpb=[0.5, 0.9], **settings).runs[0]
    assert run["hit"] == next(index for index, (_, score) in enumerate(log, 1) if score >= 25)


def test_an_outlier_of_a_noisy_fitness_is_no_hit():
    noise = create_problem(Bits(5), Maximize(lambda x: random.gauss(0, 1), noisy=True))
    comparison = compare(noise, cxpb=[0.5, 0.9], stop_fitness=1.5, **FAST_SETTINGS)
    assert {run["stop_reason"] for run in comparison.runs} == {"evaluations"}
    assert [row["hits"] for row in comparison.variants] == [0, 0]


def test_variants_that_differ_in_name_only_get_no_winner():
    variants = [{"name": name, "mutation": "mutFlipBit"} for name in "abc"]
    comparison = compare(ONEMAX, variants=variants, **FAST_SETTINGS | {"runs": 30})
    assert (comparison.winner, comparison.could_be_best) == (None, ["a", "b", "c"])


def test_one_seed_gives_one_result_for_any_number_of_workers():
    noisy = create_problem(Reals(2, -1, 1), Minimize(lambda x: compute_sphere(x) + random.random()))
    mutations = ["mutGaussian", lambda individual: (individual,)]
    serial = compare(noisy, mutation=mutations, **FAST_SETTINGS)
    parallel = compare(noisy, mutation=mutations, **FAST_SETTINGS | {"workers": 2})
    assert get_reproducible_results(serial) == get_reproducible_results(parallel)
    assert serial.design.variants[1].command is None
    other = compare(noisy, mutation=mutations, **FAST_SETTINGS | {"seed": 2})
    assert not {run["seed"] for run in serial.runs} & {run["seed"] for run in other.runs}


def test_all_expands_to_the_compatible_operators_with_none_as_the_control():
    def rotate_tour(tour):
        tour.append(tour.pop(0))
        return (tour,)

    class Extension:
        @ga.hookimpl
        def ga_operators(self):
            return [ga.Crossover("cxIdle", lambda a, b: (a, b), fits=["permutation"])]

    tours = create_problem(Permutation(6), Minimize(lambda x: x.index(0)), mutation=rotate_tour)
    settings = FAST_SETTINGS | {"runs": 1, "evaluations": 20, "extensions": [Extension]}
    comparison = compare(tours, crossover="all", mutation="all", **settings)
    for name in ["cxIdle + rotate_tour", "cxOrdered + no mutation", "no crossover + mutInversion"]:
        assert name in get_variant_names(comparison)
    assert "repeat or lose items" in comparison.left_out["cxTwoPoint"]
    assert "cannot vary" in comparison.left_out["no crossover + no mutation"]
    assert "selects nothing" in compare(tours, selection="all", **settings).left_out["selBest"]


@pytest.mark.parametrize("problem_name", ["parrot", "weasel"])
def test_with_no_axis_the_mutations_are_compared(problem_name):
    comparison = compare(problem_name, runs=1, evaluations=200, workers=1)
    default_mutation = ga.run(problem_name, generations=0).settings["mutation"].partition(":")[0]
    assert default_mutation in get_variant_names(comparison)
    assert comparison.design.axes == ["mutation"]


def test_the_budget_defaults_to_compare_evaluations():
    plugin = create_problem(Bits(9), Maximize(sum), defaults={"compare_evaluations": 123})
    assert {run["evaluations"] for run in compare(plugin, runs=1, workers=1).runs} == {123}


def test_an_algorithm_that_ignores_an_axis_runs_once():
    comparison = compare(
        ONEMAX,
        algorithm=["truncation", "simple"],
        selection=["selRandom", "selRank"],
        **FAST_SETTINGS,
    )
    assert get_variant_names(comparison) == ["truncation", "simple + selRandom", "simple + selRank"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mutation": ["mutFlipBit", "mutGaussian"]}, "mutGaussian does not fit"),
        ({"mutation": "all", "crossover": ["cxUniform", "cxOrdered"]}, "cxOrdered does not fit"),
        ({"mutation": "mutFlipBit"}, "nothing to compare"),
        ({"mutation": []}, "must have at least one value"),
        ({"cxpb": [0.5, 2]}, "cxpb cannot be 2"),
        ({"generations": 5}, "cannot stop by generations"),
        ({"evaluations": [10, 20]}, "evaluations must be the same for all variants"),
        ({"popsize": [10, 20]}, "Did you mean 'population'"),
        ({"runs": 0}, "runs cannot be 0"),
        ({"population": range(2, 2000)}, "the limit is 500"),
        (
            {"algorithm": ["truncation", "brood"], "selection": "selRank"},
            "algorithm uses selection",
        ),
        (
            {"algorithm": "truncation", "selection": ["selRank", "selRandom"]},
            "algorithm uses selection",
        ),
        ({"variants": [{"name": "a"}, {"name": "a"}]}, "a unique name"),
        ({"variants": [{"name": "a"}]}, "at least two variants"),
        ({"variants": {"a": {}, "b": {"seed": 1}}}, "Unknown search setting 'seed'"),
        ({"variants": {"a": {}, "b": {"cxpb": 1}}, "cxpb": [0, 1]}, "cxpb is an axis"),
        ({"variants": "ab"}, "list of tables"),
    ],
)
def test_invalid_settings_are_rejected_before_the_first_evaluation(settings, message):
    fitness, log = record_calls(sum)
    with pytest.raises(InputError, match=message):
        compare(create_problem(Bits(9), Maximize(fitness)), **FAST_SETTINGS | settings, out="saved")
    assert not log
    assert not Path("saved").exists()


def test_a_parameter_given_twice_makes_instances():
    comparison = compare(Ones, length=[3, 40], cxpb=[0.5, 0.9], **FAST_SETTINGS)
    short, long = comparison.instances
    assert (short["name"], short["variants"][0]["median"]) == ("length=3", 3)
    assert long["variants"][0]["median"] > 20
    with pytest.raises(InputError, match="same value twice"):
        compare(Ones, length=[3, "3"], **FAST_SETTINGS)
    with pytest.raises(InputError, match="race requires one instance"):
        compare(Ones, length=[3, 4], race=True, **FAST_SETTINGS)
    with pytest.raises(InputError, match="at least 2 genes"):
        compare(Ones, length=[9, 1], crossover=["cxUniform", "cxOnePoint"], **FAST_SETTINGS)


def test_a_file_holds_axes_and_named_variants_and_keywords_override_it():
    Path("c.toml").write_text(
        'runs = 5\nlength = 7\nmutpb = [0.2, 1]\n[[variants]]\nname = "default"\n'
        '[[variants]]\nname = "large"\npopulation = 30\n'
    )
    comparison = compare(Ones, config="c.toml", **FAST_SETTINGS)
    assert get_variant_names(comparison)[1:3] == ["default + mutpb=1.0", "large + mutpb=0.2"]
    assert "--population 30" in comparison.design.variants[2].command
    assert len(comparison.runs) == 4 * 2
    Path("again.toml").write_text(comparison.config)
    assert get_reproducible_results(
        compare(Ones, config="again.toml", workers=1)
    ) == get_reproducible_results(comparison)


def test_a_race_eliminates_beaten_variants():
    fitness, log = record_calls(sum)
    variants = {
        "good": {},
        "identical": {},
        "bad": {"selection": "selRandom", "algorithm": "simple"},
    }
    settings = FAST_SETTINGS | {"runs": 30, "evaluations": 200, "race": True}
    plugin = create_problem(Bits(60), Maximize(fitness, noisy=False))
    comparison = compare(plugin, variants=variants, **settings)
    assert [(row["runs"], row["dropped_after"]) for row in comparison.variants] == [
        (30, None),
        (30, None),
        (8, 8),
    ]
    assert (comparison.could_be_best, len(log)) == (["good", "identical"], 68 * 200)
    del variants["identical"]
    two_variant_race = compare(
        create_problem(Bits(60), Maximize(sum)), variants=variants, **settings
    )
    assert (two_variant_race.winner, len(two_variant_race.runs)) == ("good", 16)


def test_failed_runs_rank_last_and_are_reported():
    def raise_error(individual):
        raise KeyError("oops")

    def exit_process(individual):
        os._exit(3)

    def return_invalid_tour(individual):
        return (individual[:1] * len(individual),)

    tours = create_problem(Permutation(6), Minimize(sum))
    mutations = [raise_error, exit_process, return_invalid_tour, "mutSwap"]
    comparison = compare(tours, mutation=mutations, **FAST_SETTINGS | {"workers": 2})
    failed = {row["name"]: row["failed"] for row in comparison.variants}
    assert failed == {"mutSwap": 0, "raise_error": 2, "exit_process": 2, "return_invalid_tour": 2}
    assert comparison.variants[0]["name"] == "mutSwap"
    errors = {run["variant"]: run["error"] for run in comparison.runs}
    assert "oops" in errors["raise_error"]
    assert "exit code 3" in errors["exit_process"]
    assert "return_invalid_tour" in errors["return_invalid_tour"]


def test_it_is_an_error_when_every_run_fails():
    with pytest.raises(ga.RunError, match="All 4 runs failed") as error_info:
        compare(
            create_problem(Bits(9), Maximize(lambda x: 1 / 0)),
            cxpb=[0.5, 0.9],
            **FAST_SETTINGS,
            out="saved",
        )
    assert "ZeroDivisionError" in error_info.value.result.notes[0]
    assert "ZeroDivisionError" in Path("saved/report.html").read_text()


@pytest.mark.parametrize("engine", ENGINES)
def test_fronts_are_measured_against_the_reported_reference(engine):
    biobjective = create_problem(
        Reals(3, 0, 1), ga.Pareto(lambda x: (x[0] + x[1], x[0] - x[2]), ["min", "max"])
    )
    comparison = compare(biobjective, algorithm=["nsga2", "simple"], engine=engine, **FAST_SETTINGS)
    for run in comparison.runs:
        settings = {"algorithm": run["variant"], "seed": run["seed"], "engine": engine}
        front = [
            row["fitness"]
            for row in ga.run(biobjective, population=10, evaluations=60, **settings).front
        ]
        volume = moocore.hypervolume(front, ref=comparison.reference, maximise=[False, True])
        assert run["value"] == pytest.approx(volume)


def test_inversion_beats_shuffling_on_berlin52(data):
    comparison = compare(
        "tsp",
        file=data / "tsplib" / "berlin52.tsp",
        crossover=["cxOrdered", "cxPartialyMatched"],
        mutation=["mutInversion", "mutShuffleIndexes"],
        evaluations=30_000,
        runs=8,
        engine="array",
        seed=1,
        workers=1,
    )
    mutations = [row["settings"]["mutation"] for row in comparison.variants]
    assert mutations == ["mutInversion"] * 2 + ["mutShuffleIndexes"] * 2
    assert all("mutInversion" in name for name in comparison.could_be_best)

"""Tuning: its results, its error rate and its resumption."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, run_cli_json

import ga_plugins as ga
from ga_plugins import InputError, Minimize, Reals, tune
from ga_plugins.experiments.records import Instance, Trial
from ga_plugins.experiments.tuning.race import Race
from ga_plugins.experiments.tuning.search_space import SearchSpace

FAST_SETTINGS = {"seed": 1, "workers": 1, "engine": "array"}


def test_tune_finds_a_gain_writes_it_and_resumes():
    options = [
        "--length",
        40,
        "--population",
        "2..100:log",
        "--mutation",
        "mutFlipBit:indpb=0.005..0.3:log",
    ]
    tuned = run_cli_json(
        "tune",
        "onemax",
        *options,
        "--cxpb",
        0,
        "--budget",
        160,
        "--engine",
        "array",
        "--seed",
        1,
        "--out",
        "t",
    )
    assert tuned["improved"] and 150 < tuned["runs"] <= 160 and tuned["settings"]["population"] < 20
    assert (
        run_cli_json("run", "onemax", "--config", "t/settings.toml")["settings"]["mutation"]
        == tuned["settings"]["mutation"]
    )
    assert run_cli_json("resume", "t", "--workers", 1) == tuned


def test_tune_takes_instances_fronts_and_all_compatible_operators():
    tuning = tune("function", 80, dimensions=[2, 3], evaluations=300, **FAST_SETTINGS)
    assert tuning.candidate.keys() >= {"selection", "cxpb", "mutpb", "population"}
    for operator_name, rate_name in [("crossover", "cxpb"), ("mutation", "mutpb")]:
        assert (operator_name in tuning.candidate) == (tuning.candidate[rate_name] > 0)
    assert (
        tune("zdt", 40, evaluations=300, mutpb=ga.Real(0, 1), population=20, **FAST_SETTINGS).runs
        <= 40
    )
    with pytest.raises(InputError, match="must be two ascending numbers"):
        tune("onemax", cxpb="1..0")


@pytest.mark.parametrize("instance_count", [1, 3])
def test_tune_claims_a_false_gain_at_most_one_time_in_twenty(instance_count):
    rng, instances = random.Random(0), [Instance("", {}, 9, ["min"], 0)] * instance_count

    def execute_jobs(jobs):
        return [
            Trial(index % instance_count, 0, index, 9, 0, fitness=rng.gauss(0, 1))
            for _, index in jobs
        ]

    race = Race(instances, execute_jobs)
    assert (
        sum(
            race.tune_settings(SearchSpace({"cxpb": "0..1"}), 40, seed, bool).is_improved
            for seed in range(20)
        )
        <= 3
    )
    assert (
        0.005
        < np.mean([race._confirm_candidate({"cxpb": 1}, 12).is_improved for _ in range(1500)])
        < 0.06
    )


def test_tunes_budget_overrides_the_config_file():
    Path("tune.toml").write_text("budget = 90")
    settings = {"config": "tune.toml", "cxpb": "0..1", "evaluations": 100, **FAST_SETTINGS}
    assert tune("onemax", 40, **settings).runs <= 40 < tune("onemax", **settings).runs


def test_a_resumed_tuning_notices_that_the_scores_have_changed(monkeypatch):
    shifted = create_problem(
        Reals(2, 0, 1), Minimize(lambda x: compute_sphere(x) + int(os.environ["SHIFT"]))
    )
    monkeypatch.setenv("SHIFT", "0")
    tune(shifted, 30, cxpb="0..1", evaluations=150, out="tuned", **FAST_SETTINGS)
    monkeypatch.setenv("SHIFT", "1")
    with pytest.raises(InputError, match="the environment variable SHIFT"):
        ga.resume("tuned", shifted)


def test_a_tuned_vectorized_operator_stays_vectorized():
    def flip_bits(genes, rng, rate):
        genes[rng.random(genes.shape) < rate] ^= 1

    mutation = ga.Operator(flip_bits, vectorized=True, rate=ga.Real(0.01, 0.3))
    tuning = tune("onemax", 30, mutation=mutation, evaluations=30, population=10, **FAST_SETTINGS)
    assert tuning.candidate["mutation"].vectorized


@pytest.mark.parametrize(
    "ranges",
    [
        {"cxpb": ga.Real(0, 1, step=0.25)},
        {"mutation": ga.Operator("mutFlipBit", indpb=ga.Real(0.01, 0.3))},
        {"mutation": ["mutFlipOne", ga.Operator("mutFlipBit", indpb=ga.Real(0.1, 0.5, step=0.1))]},
    ],
)
def test_a_tuning_resumes_with_ranges_that_were_passed_as_objects(ranges):
    settings = {"evaluations": 30, "population": 10, **ranges, **FAST_SETTINGS}
    expected = tune("onemax", 30, out="saved", **settings)
    assert ga.resume("saved") == expected

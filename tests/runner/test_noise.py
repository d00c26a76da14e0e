"""A fitness is noisy if it is declared so, or if the same genes receive different scores."""

import math
import os
import random
import sys
import warnings
import zlib

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, get_outcome, record_calls

from ga_plugins import Bits, Minimize, Pareto, Permutation, Reals, Search, minimize, run

SETTINGS = [{}, {"population": 10}, {"population": 10, "engine": "array"}, {"algorithm": "ga"}]

pytestmark = pytest.mark.usefixtures("short_model_time")


def compute_himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def create_external_noise():
    """Return uniform noise in [-5, 5] that comes from no generator."""
    calls = iter(range(10**9))
    return lambda: zlib.crc32(repr(next(calls) ** 2).encode()) / 2**32 * 10 - 5


@pytest.mark.parametrize("seed", range(10))
def test_the_result_is_never_an_average_of_several_minima(seed):
    result = minimize(
        lambda x: compute_himmelblau(x) + random.gauss(0, 0.01),
        [(-5, 5)] * 2,
        evaluations=2000,
        seed=seed,
    )
    assert result.noisy and compute_himmelblau(result.best) < 0.05


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("genome", [Bits(20), Reals(3, -1, 1), Permutation(8)], ids=repr)
def test_external_noise_is_reported_as_a_mean_on_a_small_budget(genome, settings):
    noise = create_external_noise()
    function, log = record_calls(lambda x: x[0] + noise())
    result = minimize(function, genome, evaluations=100, seed=1, **settings)
    assert result.noisy and len(log) == 100 + result.rescored
    reevaluations = [score for value, score in log[100:] if value == result.best][-10:]
    assert len(reevaluations) == 10 and result.fitness == pytest.approx(np.mean(reevaluations))


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_random_draw_that_does_not_change_the_score_is_not_noise(settings):
    def reseed_and_score(x):
        np.random.seed(42)
        return compute_sphere(x) + 0 * random.random()

    results = [
        run(
            create_problem(Reals(3, -1, 1), Minimize(function)), evaluations=300, seed=1, **settings
        )
        for function in (compute_sphere, reseed_and_score)
    ]
    assert not results[1].noisy and get_outcome(results[0]) == get_outcome(results[1])


@pytest.mark.parametrize("settings", SETTINGS)
@pytest.mark.parametrize("noisy", [None, False])
def test_the_noise_test_costs_at_most_three_calls(settings, noisy):
    function, log = record_calls(compute_sphere)
    result = minimize(function, Reals(3, -1, 1), evaluations=400, noisy=noisy, seed=1, **settings)
    is_outside_budget = settings and noisy is None
    assert result.rescored == (3 if is_outside_budget else 0) == len(log) - 400
    if not settings:
        duplicate_count = len(log) - len({tuple(value) for value, _ in log})
        assert duplicate_count == (3 if noisy is None else 0)


@pytest.mark.parametrize(
    ("offset", "amplitude", "dtype", "expected"),
    [
        (1, 1e-14, float, False),
        (1, 3e-7, np.float32, False),
        (1e6, 0.01, float, True),
        (0, 1e-9, float, True),
    ],
)
def test_rounding_is_not_noise_but_small_noise_is(offset, amplitude, dtype, expected):
    def compute_fitness(x):
        return dtype(offset + compute_sphere(x) + amplitude * random.random())

    assert minimize(compute_fitness, Reals(2, -1, 1), evaluations=200, seed=1).noisy is expected


@pytest.mark.parametrize("settings", SETTINGS)
def test_a_favourable_noise_sample_does_not_reach_the_goal(settings):
    noise = create_external_noise()
    result = minimize(
        lambda x: noise(), Bits(20), evaluations=300, stop_fitness=-4, seed=1, **settings
    )
    assert result.noisy and result.stop_reason == "evaluations" and result.fitness > -4


def test_noise_in_a_constraint_or_in_one_of_several_objectives_is_detected():
    violation = lambda x: random.random() + 1  # noqa: E731
    assert minimize(sum, Bits(20), violation=violation, evaluations=60, seed=1).noisy
    fitness = Pareto(lambda x: (x[0], -x[0] + os.urandom(4)[0] + random.random()), ["min"] * 2)
    assert run(create_problem(Reals(2, 0, 1), fitness), evaluations=60, seed=1).noisy


@pytest.mark.parametrize("scores", [(5, 9), (9, 5)])
@pytest.mark.parametrize("settings", [{"noisy": True}, {}, {"population": 4}])
def test_a_search_reports_the_mean_of_the_measurements_of_one_solution(scores, settings):
    search = Search([(0, 1)], "min", out="lab", **settings)
    search.add([0.5], scores[0])
    search = Search.open("lab", [(0, 1)])
    search.add([0.5], scores[1])
    for result in (search.result, Search.open("lab", [(0, 1)]).result):
        assert (result.fitness, result.noisy) == (7, True)


@pytest.mark.parametrize("direction", ["min", ["min", "min"]])
def test_a_search_detects_noise_and_averages_on_a_large_budget(direction):
    noise, search = random.Random(0), Search([(-1, 1)] * 2, direction, evaluations=600, seed=1)
    while candidates := search.ask(4):
        for candidate in candidates:
            score = compute_sphere(candidate.value) + noise.gauss(0, 1)
            search.tell(candidate.id, score if direction == "min" else (score, 0))
    row = search.result.rows()[0]
    estimate = row[search.result.objectives[0]]
    assert (
        search.result.noisy and abs(estimate - compute_sphere(row["value"])) < 1.5
    )  # The minimum sample is about -3.


def test_auto_samples_until_an_evaluation_succeeds():
    def compute_fitness(x):
        return math.sqrt(x[0] - 0.85) + compute_sphere(x)

    settings = {"algorithm": "auto:exclude=gaussian-process", "on_error": "skip", "evaluations": 60}
    for seed in range(20):
        result = minimize(compute_fitness, [(0, 1)] * 5, seed=seed, **settings)
        assert result.failures < 60


@pytest.mark.parametrize("evaluations", [60, 1500])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_largest_float_is_a_valid_penalty(evaluations, noise):
    def compute_fitness(x):
        return sys.float_info.max if x[0] < 0.5 else compute_sphere(x[1:]) + noise * random.random()

    with warnings.catch_warnings(action="error"):
        result = run(
            create_problem(Reals(3, -1, 1), Minimize(compute_fitness)),
            evaluations=evaluations,
            seed=1,
        )
    assert result.fitness < 0.3


@pytest.mark.parametrize("seed", range(6))
def test_wins_and_losses_are_detected_as_noise(seed):
    def play_game(bits):
        return -float(random.random() < 0.7 + 0.25 * np.mean(bits))

    assert minimize(play_game, Bits(10), evaluations=300, seed=seed).noisy


def test_a_noisy_constraint_is_judged_by_its_mean():
    function, calls = record_calls(lambda x: x[0] - 0.5 + random.gauss(0, 0.1))
    result = minimize(
        lambda x: -x[0], [(0, 1)], violation=function, population=10, evaluations=200, seed=1
    )
    mean = np.mean([amount for _, amount in calls[-10:]])
    assert result.constraints == {"constraint": pytest.approx(mean)}
    assert result.violation == pytest.approx(max(mean, 0))

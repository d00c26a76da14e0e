"""Budgets, invalid scores, failures, the cache and noise."""

import math
import random
import sys
from collections import Counter
from decimal import Decimal

import numpy as np
import pytest
from helpers import ENGINES, compute_sphere, create_problem, get_outcome, record_calls

from ga_plugins import Bits, Ints, Maximize, Minimize, PluginError, Reals, RunError, resume, run

pytestmark = pytest.mark.parametrize("engine", ENGINES)
DIGIT = Ints(1, 0, 9)


@pytest.mark.parametrize("algorithm", ["simple", "mu-plus-lambda", "truncation", "brood"])
@pytest.mark.parametrize("budget", [1, 29, 30, 100])
def test_an_evaluation_budget_is_exact(engine, algorithm, budget):
    function, log = record_calls(compute_sphere)
    settings = {"algorithm": algorithm, "engine": engine, "population": 30, "seed": 1}
    result = run(
        create_problem(Reals(3, -1, 1), Minimize(function)), evaluations=budget, **settings
    )
    assert len(log) - result.rescored == result.evaluations == budget and result.rescored <= 3
    assert result.fitness == min(score for _, score in log)
    assert all(row["evaluations"] <= budget for row in result.history)


@pytest.mark.parametrize(
    "wrap", [lambda x: (x,), lambda x: [x], np.float32, np.array, lambda x: np.array([x]), Decimal]
)
def test_any_kind_of_number_is_a_score(engine, wrap):
    result = run(
        create_problem(DIGIT, Maximize(lambda x: wrap(x[0]))), engine=engine, generations=1
    )
    assert result.fitness == 9 and type(result.fitness) is float


@pytest.mark.parametrize(
    ("score", "reason"),
    [
        (math.nan, "NaN"),
        (-math.inf, "infinity"),
        (None, "None, not a number"),
        ("3", "'3', not a number"),
        (1j, "not a number"),
        ((1, 2), "not a number"),
    ],
)
def test_a_score_that_cannot_be_ranked_names_the_solution(engine, score, reason):
    plugin = create_problem(DIGIT, Minimize(lambda x: score if x == [7] else 0))
    with pytest.raises(RunError, match=rf"{reason}.*\nThe value was \[7\]"):
        run(plugin, engine=engine, seed=1)


def test_infinity_in_the_worst_direction_ranks_last(engine):
    plugin = create_problem(DIGIT, Maximize(lambda x: -math.inf if x[0] > 4 else x[0]))
    result = run(plugin, engine=engine, generations=3, seed=1)
    assert (result.best, result.failures) == ([4], 0) and 0 < result.history[0]["mean"] < 4


def test_a_vectorized_failure_is_traced_to_its_row(engine):
    def score_rows(genes):
        if (genes == 4).any():
            raise ValueError("four")
        return np.where(genes[:, 0] == 5, np.nan, (genes[:, 0] - 3.0) ** 2)

    plugin = create_problem(DIGIT, Minimize(score_rows, vectorized=True))
    result = run(plugin, engine=engine, on_error="skip", generations=3, seed=1)
    reasons = {failure["value"][0]: failure["reason"] for failure in result.failed}
    assert result.best == [3] and reasons == {4: "raised ValueError: four", 5: "returned NaN"}
    with pytest.raises(PluginError, match=r"must return numbers of shape \(9,\)"):
        run(create_problem(DIGIT, Minimize(np.sum, vectorized=True)), engine=engine, population=9)


def create_flaky_problem():
    calls = Counter()

    def score_digit(x):
        calls[x[0]] += 1
        if x == [4] or (x == [3] and calls[3] == 1):
            raise ValueError(f"cannot score {x[0]}")
        return math.nan if x == [5] else (x[0] - 3) ** 2

    return create_problem(DIGIT, Minimize(score_digit))


def test_by_default_a_failure_stops_the_run_and_shows_the_traceback(engine):
    with pytest.raises(
        RunError, match=r"(?s)Traceback.*in score_digit.*cannot score.*was \[4\]"
    ) as raised:
        run(create_flaky_problem(), engine=engine, start=[[0], [4]], seed=1)
    assert (raised.value.result.best, raised.value.result.stop_reason) == ([0], "failed")


def test_skipped_failures_are_listed_and_excluded_from_the_mean(engine):
    digits = [[digit] for digit in range(10)]
    settings = {"on_error": "skip", "retries": 1, "start": digits, "population": 10}
    result = run(create_flaky_problem(), engine=engine, generations=0, **settings)
    assert (result.best, result.failures, result.evaluations) == ([3], 2, 10)
    assert result.failed == [
        {"value": [4], "reason": "raised ValueError: cannot score 4", "count": 1},
        {"value": [5], "reason": "returned NaN", "count": 1},
    ]
    assert result.history[0]["mean"] == np.mean([(x - 3) ** 2 for x in (0, 1, 2, 3, 6, 7, 8, 9)])


@pytest.mark.parametrize(("budget", "failure_count"), [(5, "5"), (10**6, r"50\d")])
def test_a_run_in_which_everything_fails_stops_early(engine, budget, failure_count):
    plugin = create_problem(DIGIT, Minimize(lambda x: sys.exit(3)))
    with pytest.raises(RunError, match=rf"All {failure_count} evaluations failed.*SystemExit"):
        run(plugin, engine=engine, on_error="skip", population=10, evaluations=budget)


def test_the_cache_evaluates_no_solution_twice_even_across_a_resume(engine):
    function, log = record_calls(sum)
    plugin = create_problem(Bits(4), Maximize(function, noisy=False))
    settings = {"engine": engine, "cache": True, "seed": 1}
    assert run(plugin, population=5, generations=1, out="run", **settings).evaluations < 12
    result = resume("run", plugin, generations=400)
    assert result.evaluations == len({tuple(solution) for solution, _ in log}) <= 16
    assert len(log) == result.evaluations + 1  # resuming scores the saved best again
    result = run(plugin, population=30, evaluations=1000, **settings)
    assert (result.stop_reason, result.evaluations) == ("exhausted", 16)


def test_a_noisy_fitness_is_scored_again_and_its_result_is_a_fresh_mean(engine):
    function, log = record_calls(lambda x: random.gauss(0, 1))
    plugin = create_problem(Bits(2), Minimize(function, noisy=True))
    settings = {"algorithm": "mu-plus-lambda", "population": 10, "cache": True, "seed": 1}
    result = run(plugin, engine=engine, generations=20, **settings)
    assert result.evaluations == 10 + 20 * 20 == len(log) - result.rescored
    assert [solution for solution, _ in log[-result.rescored :]] == [result.best] * 10
    assert result.fitness == pytest.approx(np.mean([score for _, score in log[-10:]]))
    assert result.fitness > result.history[-1]["best_so_far"] + 1


def test_the_fitness_and_observers_leave_the_random_state_unchanged(engine):
    def score_with_draws(x):
        random.seed(0)
        return compute_sphere(x) + 0 * np.random.normal()

    def score_with_late_draws(x):
        return score_with_draws(x) if compute_sphere(x) < 1e-3 else compute_sphere(x)

    random.seed(5)
    np.random.seed(5)
    initial_state = random.getstate(), np.random.get_state()[1].tolist()
    results = [
        run(create_problem(Reals(3, -1, 1), fitness), engine=engine, generations=12, seed=1)
        for fitness in (
            Minimize(function, noisy=False)
            for function in (compute_sphere, score_with_draws, score_with_late_draws)
        )
    ]
    assert get_outcome(results[0]) == get_outcome(results[1]) == get_outcome(results[2])
    assert initial_state == (random.getstate(), np.random.get_state()[1].tolist())

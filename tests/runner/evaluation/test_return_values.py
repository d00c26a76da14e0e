"""Scores on infeasible solutions, and the outputs in `Evaluation.info`."""

import math
import threading

import numpy as np
import pytest
from helpers import create_problem

from ga_plugins import Evaluation, Minimize, Pareto, Reals, RunError, minimize, run
from ga_plugins.runner.evaluation.return_values import (
    InvalidScoreError,
    copy_info,
    evaluate_solution,
)

SPACE = Reals(2, -1, 1)


@pytest.mark.parametrize("score", ["7.5", b"7.5", [1, 2], {"cost": 1}, object()])
def test_a_non_numeric_score_is_rejected_on_an_infeasible_solution(score):
    with pytest.raises(InvalidScoreError, match="not a number"):
        evaluate_solution(Minimize(sum), lambda _: Evaluation(score, violation=0.2), list)
    with pytest.raises(InvalidScoreError, match="not a number"):
        evaluate_solution(Minimize(sum, violation=lambda _: 0.2), lambda _: score, list)


@pytest.mark.parametrize("score", [None, math.nan, -math.inf, (-1) ** 0.5])
def test_an_undefined_score_is_accepted_only_on_an_infeasible_solution(score):
    row, *_ = evaluate_solution(Minimize(sum), lambda _: Evaluation(score, violation=0.2), list)
    assert row == [0.2, math.inf]
    row, *_ = evaluate_solution(
        Pareto(sum, ["min", "max"]), lambda _: Evaluation(score, violation=0.2), list
    )
    assert row == [0.2, math.inf, math.inf]
    with pytest.raises(InvalidScoreError):
        evaluate_solution(Minimize(sum), lambda _: Evaluation(score, violation=0), list)


def raise_name_error(solution):
    raise NameError("name 'wieght' is not defined")


@pytest.mark.parametrize("algorithm", ["auto", "simple"])
@pytest.mark.parametrize("vectorized", [False, True])
def test_a_fitness_that_raises_in_every_call_fails_the_run(algorithm, vectorized):
    def compute_violation(genes):
        return np.square(genes).sum(axis=-1) + 1

    fitness = Minimize(raise_name_error, violation=compute_violation, vectorized=vectorized)
    with pytest.raises(RunError, match=r"(?s)in raise_name_error.*NameError: name 'wieght'"):
        run(create_problem(SPACE, fitness), algorithm=algorithm, evaluations=100, seed=1)


def test_a_pareto_fitness_that_raises_in_every_call_fails_the_run():
    fitness = Pareto(raise_name_error, ["min", "min"], violation=lambda x: x[0] + 2)
    with pytest.raises(RunError, match="NameError: name 'wieght'"):
        run(create_problem(SPACE, fitness), evaluations=100, seed=1)


@pytest.mark.parametrize("algorithm", ["auto", "simple"])
def test_a_fitness_that_is_defined_only_in_a_small_feasible_region_works(algorithm):
    def compute_violation(x):
        return math.hypot(*x) - 0.05

    result = minimize(
        lambda x: -math.sqrt(-compute_violation(x)),
        SPACE,
        violation=compute_violation,
        algorithm=algorithm,
        evaluations=1000,
        seed=1,
    )
    assert result.feasible and result.failures == 0
    assert result.fitness == -math.sqrt(-compute_violation(result.best))


def test_a_constraint_that_is_never_met_is_no_error_if_the_fitness_has_scores():
    result = minimize(
        lambda x: math.sqrt(x[0]), SPACE, violation=lambda x: x[0] + 2, evaluations=100, seed=1
    )
    assert not result.feasible and result.failures == 0


@pytest.mark.parametrize("algorithm", ["auto", "simple"])
@pytest.mark.parametrize("buffer", [np.zeros(2), [0.0, 0.0]], ids=["array", "list"])
def test_info_is_copied_from_a_reused_buffer(algorithm, buffer):
    def run_simulation(x):
        buffer[:] = x
        return Evaluation(x[0] ** 2, info={"state": buffer, "nested": {"state": buffer}})

    result = minimize(run_simulation, SPACE, algorithm=algorithm, evaluations=100, seed=1)
    assert list(result.info["state"]) == list(result.info["nested"]["state"]) == list(result.best)


def test_vectorized_info_is_copied_from_a_reused_buffer():
    buffer = np.zeros((100, 2))

    def run_simulation(rows):
        buffer[: len(rows)] = rows
        return Evaluation(rows[:, 0] ** 2, info={"state": buffer[: len(rows)]})

    fitness = Minimize(run_simulation, vectorized=True)
    result = run(create_problem(SPACE, fitness), population=20, generations=5, seed=1)
    buffer.fill(0)
    assert list(result.info["state"]) == result.best


def test_info_that_cannot_be_copied_is_kept_in_its_saved_form():
    evaluation = Evaluation(0, info={"outputs": [1.5, threading.Lock()]})
    assert copy_info(evaluation) == {"outputs": [1.5, "<lock>"]}

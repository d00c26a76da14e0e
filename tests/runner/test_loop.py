"""Stop rules, observers, the history and the toolbox."""

import pickle
import random
import time
from contextvars import ContextVar
from itertools import pairwise

import numpy as np
import pytest
from deap import algorithms, tools
from helpers import ENGINES, compute_sphere, create_problem, get_outcome, record_calls

from ga_plugins import (
    Bits,
    InputError,
    Ints,
    Maximize,
    Minimize,
    Pareto,
    Reals,
    Stop,
    hookimpl,
    run,
    toolbox,
)
from ga_plugins.runner import display


@pytest.mark.parametrize("engine", ENGINES)
def test_each_stop_rule_ends_the_run_when_it_is_first_met(engine):
    def run_with_stop_rules(**rules):
        problem_class = create_problem(Bits(30), Maximize(sum), termination=Stop(**rules))
        return run(problem_class, engine=engine, population=20, seed=1)

    result = run_with_stop_rules(fitness=27, generations=500)
    assert result.stop_reason == "fitness"
    assert result.history[-2]["best_so_far"] < 27 <= result.fitness
    result = run_with_stop_rules(fitness=31, generations=4)
    assert (result.stop_reason, result.generations, len(result.history)) == ("generations", 4, 5)
    result = run_with_stop_rules(stagnation=6, generations=500)
    best_scores = [row["best_so_far"] for row in result.history]
    assert (
        result.stop_reason == "stagnation" and best_scores[-8] < best_scores[-7] == best_scores[-1]
    )
    result = run_with_stop_rules(
        when=lambda progress: progress.generation == 3 and len(progress.best) == 30
    )
    assert (result.stop_reason, result.generations) == ("when", 3)
    result = run_with_stop_rules(seconds=0.05)
    assert result.stop_reason == "seconds" and result.seconds >= 0.05


def test_a_time_limit_interrupts_a_slow_generation():
    problem_class = create_problem(Bits(3), Maximize(lambda x: time.sleep(0.02) or 1))
    result = run(problem_class, seconds=0.1, population=1000)
    assert result.stop_reason == "seconds" and 1 <= result.evaluations <= 6


@pytest.mark.parametrize("limit", [{"evaluations": 3}, {"seconds": 0.05}])
def test_an_incomplete_first_generation_still_yields_a_front(limit):
    fitness = Pareto(lambda x: time.sleep(0.01) or (x[0], x[0]), ["min", "max"])
    result = run(create_problem(Reals(1, 0, 1), fitness), population=100, **limit)
    assert 0 < len(result.front) == result.evaluations < 100


def test_an_infeasible_solution_does_not_meet_the_goal():
    fitness = Minimize(sum, violation=lambda x: 3 - x[0])
    result = run(create_problem(Ints(1, 0, 9), fitness), stop_fitness=1, generations=5, seed=1)
    assert (result.stop_reason, result.best) == ("generations", [3])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_front_can_stagnate(engine):
    problem_class = create_problem(Ints(1, 0, 9), Pareto(lambda x: (x[0], x[0]), ["min", "max"]))
    result = run(problem_class, algorithm="nsga2", engine=engine, stagnation=4, seed=1)
    assert (result.stop_reason, result.generations, len(result.front)) == ("stagnation", 4, 10)


@pytest.mark.parametrize("engine", ENGINES)
def test_observers_see_each_generation_and_change_nothing(engine, caplog):
    mean_scores = []

    class MutatingObserver:
        @hookimpl
        def ga_generation(self, progress):
            assert progress.scores == [compute_sphere(x) for x in progress.population]
            mean_scores.append(np.mean(progress.scores))
            progress.best[0] = progress.population[0][0] = random.random() + np.random.rand()

    class FailingObserver:
        @hookimpl
        def ga_generation(self):
            raise ValueError("observer_error")

    problem_class = create_problem(Reals(3, -1, 1), Minimize(compute_sphere))
    settings = {"engine": engine, "generations": 9, "seed": 1}
    observed_result = run(problem_class, extensions=[MutatingObserver, FailingObserver], **settings)
    assert get_outcome(observed_result) == get_outcome(run(problem_class, **settings))
    assert mean_scores == pytest.approx([row["mean"] for row in observed_result.history])
    assert caplog.text.count("ValueError: observer_error") == 1


def test_the_history_matches_the_log_of_fitness_calls():
    function, log = record_calls(sum)
    result = run(
        create_problem(Bits(50), Maximize(function)), population=10, generations=20, seed=1
    )
    for row in result.history:
        assert row["best_so_far"] == max(score for _, score in log[: row["evaluations"]])
    assert all(
        row["generation"] == previous["generation"] + 1
        for previous, row in pairwise(result.history)
    )
    assert get_outcome(pickle.loads(pickle.dumps(result))) == get_outcome(result)


def test_a_plot_shows_in_a_notebook_without_pyplot():
    assert run("weasel", target="ab").plot()._repr_png_().startswith(b"\x89PNG")


def test_a_long_run_suggests_the_array_engine_once(monkeypatch, caplog):
    monkeypatch.setattr(display, "SUGGESTION_DELAY_SECONDS", 0.01)
    monkeypatch.setattr(display, "_has_suggested_array_engine", False)
    for engine in ("array", "deap", "deap"):
        run("weasel", engine=engine)
        assert caplog.text.count("engine='array'") == (1 if engine == "deap" else 0)


def test_the_toolbox_drives_deaps_own_loop_to_the_result_of_a_run():
    problem_class = create_problem(Bits(30), Maximize(sum))
    deap_toolbox, hall_of_fame = toolbox(problem_class, crossover="cxTwoPoint"), tools.HallOfFame(1)
    random.seed(4)
    population, _ = algorithms.eaSimple(
        deap_toolbox.population(20), deap_toolbox, 0.6, 0.3, 9, None, hall_of_fame, verbose=False
    )
    settings = {"population": 20, "cxpb": 0.6, "mutpb": 0.3, "generations": 9, "seed": 4}
    result = run(problem_class, algorithm="simple", crossover="cxTwoPoint", **settings)
    assert population == result.population and hall_of_fame[0].fitness.values == (result.fitness,)
    assert (
        pickle.loads(pickle.dumps(deap_toolbox.evaluate))(population[0])
        == population[0].fitness.values
    )
    population[0].age = [1]
    for copy in (deap_toolbox.clone(population[0]), pickle.loads(pickle.dumps(population[0]))):
        assert (copy, copy.age, copy.fitness) == (population[0], [1], population[0].fitness)
        assert copy.age is not population[0].age
    with pytest.raises(InputError, match="no use for generations"):
        toolbox(problem_class, generations=5)


def test_the_toolbox_of_a_problem_with_its_own_algorithm_is_complete():
    deap_toolbox = toolbox("weasel", target="abc")
    random.seed(1)
    population, _ = algorithms.eaSimple(
        deap_toolbox.population(60), deap_toolbox, 0.5, 0.5, 25, verbose=False
    )
    assert deap_toolbox.value(tools.selBest(population, 1)[0]) == "abc"


@pytest.mark.parametrize("settings", [{}, {"population": 4}])
def test_an_operator_runs_in_the_context_of_the_caller(settings):
    variable, observed = ContextVar("variable", default="unset"), set()

    def flip_first_gene(genes):
        observed.add((variable.get(), np.geterr()["divide"]))
        genes[0] = 1 - genes[0]

    variable.set("set")
    with np.errstate(divide="raise"):
        run(
            create_problem(Bits(20), Minimize(sum), mutation=flip_first_gene),
            evaluations=40,
            **settings,
        )
    assert observed == {("set", "raise")}

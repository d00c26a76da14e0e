"""The other algorithms, constraints, start solutions and elites."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pytest
from helpers import ENGINES, compute_sphere, create_problem, record_calls

from ga_plugins import (
    Algorithm,
    Bits,
    InputError,
    Ints,
    Maximize,
    Minimize,
    Pareto,
    Reals,
    hookimpl,
    run,
)

SINGLE_OBJECTIVE_ALGORITHMS = [
    "simple",
    "mu-plus-lambda",
    "mu-comma-lambda",
    "truncation",
    "brood:children=10",
]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_result_is_the_best_ever_scored_though_the_fitness_edits_its_argument(engine):
    log = []

    def score_and_overwrite(solution):
        log.append((compute_sphere(solution), list(solution)))
        solution[:] = [0.0] * len(solution)
        return log[-1][0]

    settings = {"mutation": "mutGaussian:sigma=3,indpb=1", "mutpb": 1, "engine": engine, "seed": 1}
    plugin = create_problem(Reals(5, -5, 5), Minimize(score_and_overwrite))
    result = run(plugin, algorithm="simple", generations=30, population=20, **settings)
    assert (result.fitness, result.best) == min(log)
    assert result.history[-1]["best"] > result.fitness
    elitist = run(plugin, algorithm="simple:elites=1", generations=30, population=20, **settings)
    assert all(later["best"] <= earlier["best"] for earlier, later in pairwise(elitist.history))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_vectorized_fitness_may_edit_its_argument_and_cannot_overflow(engine):
    def score_and_overwrite(genes):
        scores = (genes * 100 * 100).sum(axis=1)
        genes[:] = 1
        return scores

    result = run(
        create_problem(Bits(40), Maximize(score_and_overwrite, vectorized=True)),
        engine=engine,
        generations=2,
    )
    assert result.fitness == 10_000 * sum(result.best) < 400_000


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("algorithm", SINGLE_OBJECTIVE_ALGORITHMS)
@pytest.mark.parametrize(("minimum", "best", "violation"), [(4, 4, 0), (20, 10, 10)])
def test_feasible_beats_infeasible_with_no_penalty(
    engine, vectorized, algorithm, minimum, best, violation
):
    get_first_gene = (
        (lambda solution: solution[:, 0]) if vectorized else (lambda solution: solution[0])
    )
    fitness = Minimize(
        lambda solution: 1e9 * get_first_gene(solution),
        violation=lambda solution: minimum - get_first_gene(solution),
        vectorized=vectorized,
    )
    settings = {"engine": engine, "algorithm": algorithm, "population": 20, "generations": 15}
    result = run(create_problem(Ints(1, 0, 10), fitness), seed=3, **settings)
    assert (result.best, result.fitness) == ([best], 1e9 * best)
    assert (result.feasible, result.violation) == (not violation, violation)


@pytest.mark.parametrize(
    ("algorithm", "engine"),
    [
        ("nsga2", "deap"),
        ("nsga2", "array"),
        ("nsga3", "deap"),
        ("spea2", "deap"),
        ("simple", "deap"),
    ],
)
def test_a_constrained_front_is_the_exact_one(algorithm, engine):
    fitness = Pareto(
        lambda solution: (solution[0], solution[0] ** 2 - solution[1]),
        ["min", "max"],
        violation=lambda solution: [3 - solution[0], solution[0] - 7],
        reference=[8, 0],
    )
    settings = {"algorithm": algorithm, "engine": engine, "population": 24, "generations": 25}
    result = run(create_problem(Ints(2, 0, 10), fitness), seed=1, **settings)
    assert [member["value"] for member in result.front] == [[gene, 0] for gene in range(3, 8)]
    assert [member["fitness"] for member in result.front] == [
        [gene, gene * gene] for gene in range(3, 8)
    ]
    assert result.hypervolume == sum(gene * gene for gene in range(3, 8))


def test_lexicase_takes_hundreds_of_cases():
    target = [case % 2 for case in range(10)]
    errors = Pareto(
        lambda solution: [abs(solution[i % 10] - target[i % 10]) for i in range(300)], ["min"] * 300
    )
    settings = {"algorithm": "simple", "selection": "selLexicase", "population": 12}
    result = run(create_problem(Bits(10), errors), generations=8, seed=1, **settings)
    assert [member["value"] for member in result.front] == [target]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("algorithm", SINGLE_OBJECTIVE_ALGORITHMS)
def test_start_solutions_are_in_the_first_population(engine, algorithm):
    start_solutions = [[0.1, 0.0, 0.0], [0.0, 0.01, 0.0], [0.0, 0.0, -0.2]]
    function, log = record_calls(compute_sphere)
    settings = {
        "engine": engine,
        "algorithm": algorithm,
        "population": 10,
        "start": start_solutions,
    }
    result = run(create_problem(Reals(3, -50, 50), Minimize(function)), generations=3, **settings)
    assert [solution for solution, _ in log[:3]] == start_solutions
    assert result.fitness <= 0.01**2


def test_cma_stays_within_bounds_and_stops_once_converged():
    function, log = record_calls(
        lambda solution: compute_sphere([solution[0] - 9, solution[1] - 0.002, solution[2]])
    )
    genome = Reals(3, [-1, 0, 5], [2, 0.01, 5])
    result = run(
        create_problem(genome, Minimize(function)), algorithm="cma", evaluations=10**6, seed=2
    )
    assert result.stop_reason == "converged"
    assert result.best == pytest.approx([2, 0.002, 5], abs=1e-6)
    solutions = np.array([solution for solution, _ in log])
    assert ((solutions >= genome.low) & (solutions <= genome.high)).all()


def test_cma_stops_in_a_local_minimum():
    settings = {"name": "rosenbrock", "algorithm": "cma:sigma=0.01", "seed": 1}
    result = run("function", start=[[-1] + [1] * 9], **settings)
    assert (result.stop_reason, result.fitness) == ("converged", pytest.approx(3.98658, abs=1e-5))


def test_cma_ends_cleanly_on_an_unbounded_linear_objective():
    plugin = create_problem(Reals(2, -1, 1, bounded=False), Minimize(sum))
    result = run(plugin, algorithm="cma", evaluations=10**6, seed=1)
    assert result.stop_reason == "diverged" and np.isfinite(result.best).all()


def test_self_adaptation_shrinks_its_steps():
    settings = {"algorithm": "mu-comma-lambda:offspring=70", "population": 10, "generations": 150}
    operators = {"mutation": "mutESLogNormal", "crossover": "none"}
    result = run(
        create_problem(Reals(5, -5, 5), Minimize(compute_sphere)), seed=1, **settings, **operators
    )
    assert result.fitness < 1e-10  # the initial step size, 1, would stall near 0.01


@pytest.mark.parametrize("engine", ENGINES)
def test_truncation_keeps_the_best_and_a_random_fraction(engine):
    plugin = create_problem(Reals(2, -1, 1), Minimize(compute_sphere))
    result = run(plugin, algorithm="truncation", engine=engine, generations=200, seed=1)
    assert (result.evaluations - 100) / 200 == pytest.approx(80 * 0.8, abs=1)
    assert all(later["best"] <= earlier["best"] for earlier, later in pairwise(result.history))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_extension_adds_an_algorithm_that_runs_on_both_engines(engine):
    @dataclass
    class HillClimber(Algorithm):
        name = "climb"
        child_count: int = 2

        def step(self, engine, population):
            best = engine.best(population, 1)
            children = engine.vary(engine.take(best, np.zeros(self.child_count, int)))
            return engine.best(engine.score(engine.join(best, children)), 1)

    class Extension:
        @hookimpl
        def ga_algorithms(self):
            return [HillClimber]

    settings = {"algorithm": "climb:child_count=5", "population": 1, "mutpb": 1, "engine": engine}
    plugin = create_problem(Bits(12), Maximize(sum))
    result = run(plugin, extensions=[Extension], generations=80, seed=1, **settings)
    assert (result.fitness, result.evaluations) == (12, 1 + 5 * 80)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "nsga2"}, "several objectives"),
        ({"algorithm": "cma"}, "needs Reals"),
        ({"algorithm": "simple:elites=100"}, "elites"),
        ({"algorithm": "mu-comma-lambda:offspring=5"}, "offspring >= population, got offspring=5"),
        ({"algorithm": "truncation:retain=1"}, "retain"),
        ({"algorithm": "brood", "mutation": "none", "crossover": "cxUniform"}, "a mutation"),
    ],
)
def test_unsupported_settings_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        run(create_problem(Bits(5), Maximize(sum)), **settings)

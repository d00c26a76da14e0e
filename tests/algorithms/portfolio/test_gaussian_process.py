"""`gaussian-process` on problems with known optima, on degenerate ones, and across a resume."""

import math
import random
from itertools import count

import moocore
import numpy as np
import pytest
from helpers import compute_sphere, create_problem, get_outcome
from scipy.spatial.distance import pdist

import ga_plugins as ga

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SETTINGS = {"algorithm": "gaussian-process", "seed": 1}
SQUARE = ga.Reals(2, -1, 2)


def run_search(genome, function, evaluations, **answers):
    problem = create_problem(genome, ga.Minimize(function), **answers)
    return ga.run(problem, evaluations=evaluations, **SETTINGS)


def test_it_solves_a_rotated_quadratic_with_irrelevant_genes():
    def compute_cost(x):
        return (x[0] + x[1] - 1) ** 2 + 30 * (x[0] - x[1]) ** 2

    assert run_search(ga.Reals(5, -1, 2), compute_cost, 35).fitness < 1e-4


def test_it_finds_an_optimum_on_a_constraint():
    result = run_search(
        SQUARE, lambda x: ga.Evaluation(sum(x), violation=compute_sphere(x) - 1), 25
    )
    assert result.fitness == pytest.approx(-math.sqrt(2), abs=1e-3)


def test_it_satisfies_an_equality():
    result = run_search(SQUARE, lambda x: ga.Evaluation(compute_sphere(x), equality=sum(x) - 1), 30)
    assert result.best == pytest.approx([0.5, 0.5], abs=0.02)
    assert sum(result.best) == pytest.approx(1, abs=1e-4)


def test_it_approaches_a_known_front():
    fitness = ga.Pareto(lambda x: (x[0], 1 - x[0] + (x[1] - 0.3) ** 2), ["min", "min"])
    result = ga.run(create_problem(ga.Reals(2, 0, 1), fitness), evaluations=26, **SETTINGS)
    costs = [fitness.function(member["value"]) for member in result.front]
    assert moocore.hypervolume(costs, ref=[1, 1]) > 0.45


def test_it_selects_a_subset_and_a_choice():
    genome = ga.Mixed(items=ga.Subset(10, 3), offset=ga.Choice([2, 0, 1]), x=ga.Real(-1, 1))
    result = run_search(genome, lambda x: sum(x["items"]) + x["offset"] + x["x"] ** 2, 40)
    assert (result.best["items"], result.best["offset"]) == ([0, 1, 2], 0)


def test_its_recommendation_is_more_accurate_than_the_noise():
    result = run_search(SQUARE, lambda x: compute_sphere(x) + random.gauss(0, 0.3), 45)
    assert compute_sphere(result.best) < 0.06


def test_pending_candidates_are_spread_out():
    search = ga.Search([(0, 1)] * 2, "min", evaluations=40, **SETTINGS)
    for candidate in search.ask(10):
        search.tell(candidate.id, np.sin(9 * candidate.value).sum())
    candidates = [*search.ask(3), *search.ask(3)]
    assert pdist([candidate.value for candidate in candidates]).min() > 0.005


@pytest.mark.parametrize(
    ("genome", "function", "expected"),
    [
        (SQUARE, lambda x: 7, 7),
        (SQUARE, lambda x: 1e308 if x[0] > 0.2 else compute_sphere(x), 0),
        (SQUARE, lambda x: math.inf if x[0] > 0.2 else compute_sphere(x), 0),
        (SQUARE, lambda x: -1e300 if x[0] > 1 else 1e300, -1e300),
        (SQUARE, lambda x: ga.Evaluation(compute_sphere(x), violation=1 if x[0] > 1 else None), 0),
        (ga.Reals(2, [0, -1], [0, 1]), compute_sphere, 0),
        (ga.Reals(1, 0, 1, bounded=False), lambda x: (x[0] - 20) ** 2, 0),
        (ga.Ints(2, -50, 50), compute_sphere, 0),
        (ga.Bits(3), sum, 0),
        (ga.Subset(6, 2), sum, 1),
    ],
)
def test_it_solves_degenerate_problems(genome, function, expected):
    assert run_search(genome, function, 28).fitness == pytest.approx(expected, abs=1e-3)


def test_it_models_the_candidates_before_their_repair():
    class Rounded(ga.Reals):
        def repair(self, genes):
            genes[:] = [round(gene, 1) for gene in genes]

    assert run_search(Rounded(2, -1, 2), compute_sphere, 16).fitness == 0


def test_it_refuses_a_permutation():
    with pytest.raises(ga.InputError, match="numbers, choices or subsets"):
        run_search(ga.Permutation(4), sum, 10)


@pytest.mark.parametrize("objective_count", [1, 2])
def test_it_resumes_exactly(objective_count):
    genome = ga.Mixed(x=ga.Real(0, 1), option=ga.Choice([0, 1, 2]), items=ga.Subset(5, 2))

    def create_interrupted_problem(interrupted_call):
        calls = count()

        def evaluate(solution):
            if next(calls) == interrupted_call:
                raise KeyboardInterrupt
            x = solution["x"]
            costs = x + solution["option"], sum(solution["items"]) - x
            return ga.Evaluation(
                costs if objective_count == 2 else sum(costs) + x * x, violation=0.3 - x
            )

        if objective_count == 1:
            return create_problem(genome, ga.Minimize(evaluate))
        return create_problem(genome, ga.Pareto(evaluate, ["min", "min"]))

    expected = ga.run(create_interrupted_problem(None), evaluations=22, **SETTINGS)
    problem = create_interrupted_problem(17)
    with pytest.raises(ga.Interrupted):
        ga.run(problem, evaluations=22, out="run", **SETTINGS)
    assert get_outcome(ga.resume("run", problem)) == get_outcome(expected)

"""`trust-region`, `slsqp`, `catcma` and `de` on imprecise, constrained and mixed problems."""

import gc
import itertools
import math
import sys

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, get_outcome
from scipy.optimize import minimize, minimize_scalar

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.descent_differences import FiniteDifferences
from ga_plugins.algorithms.portfolio.trust_region_model import (
    LeastChangeFit,
    minimize_in_ball,
    minimize_in_bounds,
)

pytestmark = pytest.mark.filterwarnings("error")

MEMBERS = ["trust-region", "slsqp", "catcma", "de"]
ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5))).Q
HESSIAN = ROTATION.T @ np.diag(np.logspace(0, 3, 5)) @ ROTATION
MIXED = ga.Mixed(x=ga.Reals(3, -5, 5), z=ga.Ints(2, -9, 9), c=ga.Choices(range(4), 4))


def compute_ellipsoid(x):
    offset = np.subtract(x, 1)
    return float(offset @ HESSIAN @ offset)


def compute_mixed_cost(solution):
    numbers = np.subtract([*solution["x"], *solution["z"]], 2)
    return float(numbers @ numbers + np.count_nonzero(np.subtract(solution["c"], range(4))))


def run_member(name, genome, function, evaluations, **settings):
    problem = create_problem(genome, ga.Minimize(function))
    return ga.run(problem, algorithm=name, evaluations=evaluations, seed=1, **settings)


def test_the_fit_recovers_a_quadratic():
    offsets, gradient = np.random.default_rng(1).uniform(-0.3, 0.3, (40, 5)), np.arange(5.0)
    costs = 7 + offsets @ gradient + ((offsets @ HESSIAN) * offsets).sum(axis=1) / 2
    fitted_gradient, hessian = LeastChangeFit(offsets).fit_costs(costs, np.zeros((5, 5)))
    assert fitted_gradient == pytest.approx(gradient, abs=1e-2)
    assert hessian == pytest.approx(HESSIAN, abs=0.1)


@pytest.mark.parametrize("shift", [0, -50])
@pytest.mark.parametrize("radius", [0.01, 10])
def test_the_step_in_a_ball_matches_the_lagrangian_dual(shift, radius):
    gradient, hessian = np.arange(1.0, 6), HESSIAN + shift * np.eye(5)

    def compute_model(step):
        return gradient @ step + step @ hessian @ step / 2

    def compute_dual(multiplier):
        step = np.linalg.solve(hessian + multiplier * np.eye(5), gradient)
        return (gradient @ step + multiplier * radius**2) / 2

    lowest = max(-np.linalg.eigvalsh(hessian)[0], 0)
    expected = -minimize_scalar(compute_dual, bounds=(lowest, 1e4)).fun
    step = minimize_in_ball(gradient, hessian, radius)
    assert np.linalg.norm(step) <= radius * (1 + 1e-12)
    assert compute_model(step) == pytest.approx(expected, rel=1e-3)


def test_a_blocked_step_continues_along_the_bound():
    bound = np.array([0.1, 1])
    step = minimize_in_bounds(np.array([-0.5, -0.5]), np.eye(2), np.eye(2), -bound, bound)
    assert step == pytest.approx([0.1, 0.5])


@pytest.mark.parametrize("decimals", [2, 6, 20])
def test_the_gradient_of_a_rounded_function_is_accurate(decimals):
    def evaluate_points(points):
        return np.array([[round(compute_ellipsoid(point), decimals)] for point in points])

    differences, point = FiniteDifferences(evaluate_points, np.zeros(5), np.ones(5)), np.zeros(5)
    jacobian = differences.compute_jacobian(point, evaluate_points([point])[0], math.inf)
    expected = 2 * HESSIAN @ (point - 1)
    assert np.linalg.norm(jacobian[:, 0] - expected) < 0.01 * np.linalg.norm(expected)
    assert (differences.noise == 0) == (decimals == 20)


@pytest.mark.parametrize(("name", "evaluations"), [("trust-region", 120), ("slsqp", 300)])
@pytest.mark.parametrize("distort", [lambda x: float(f"{x:.6g}"), lambda x: float(np.float32(x))])
def test_a_rounded_ellipsoid_is_solved(name, evaluations, distort):
    result = run_member(
        name, ga.Reals(5, -5, 5), lambda x: distort(1 + compute_ellipsoid(x)), evaluations
    )
    assert compute_ellipsoid(result.best) < 1e-4


def test_trust_region_finds_an_optimum_on_the_bounds():
    expected = minimize(compute_ellipsoid, np.zeros(5), bounds=[(-5, 0.5)] * 5, tol=1e-14).fun
    result = run_member("trust-region", ga.Reals(5, -5, 0.5), compute_ellipsoid, 150)
    assert result.fitness == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("distort", [float, lambda x: max(x, 0), lambda x: round(x, 6)])
def test_slsqp_ends_inside_an_active_constraint(distort):
    def evaluate(x):
        return ga.Evaluation(round(sum(x), 6), violation=distort(compute_sphere(x) - 4))

    result = run_member("slsqp", ga.Reals(4, -5, 5), evaluate, 500)
    assert evaluate(result.best).violation <= 0
    assert result.fitness == pytest.approx(-4, abs=1e-3)


def test_de_follows_an_equality():
    def evaluate(x):
        return ga.Evaluation(x[0] + x[1], equality=compute_sphere(x) - 2)

    result = run_member("de", ga.Reals(2, -5, 5), evaluate, 4000)
    assert abs(evaluate(result.best).equality) <= 1e-4
    assert result.fitness == pytest.approx(-2, abs=1e-2)


def test_catcma_finds_the_reals_integers_and_choices():
    best = run_member("catcma", MIXED, compute_mixed_cost, 1200).best
    assert (best["z"], best["c"]) == ([2, 2], [0, 1, 2, 3])
    assert best["x"] == pytest.approx([2, 2, 2], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "genome", "message"),
    [
        ("catcma", ga.Reals(3, 0, 1), "an integer or a choice"),
        ("catcma", ga.Bits(9), "1 to 100 reals or integers"),
        ("trust-region", ga.Reals(61, 0, 1), "1 to 60 reals"),
    ],
)
def test_an_unsupported_genome_is_refused(name, genome, message):
    with pytest.raises(ga.InputError, match=message):
        run_member(name, genome, sum, 10)


@pytest.mark.parametrize("name", MEMBERS)
def test_an_interrupted_run_resumes_exactly(name):
    call_indices, interrupts = itertools.count(), set()

    def evaluate(solution):
        if next(call_indices) in interrupts:
            raise KeyboardInterrupt
        return ga.Evaluation(round(compute_mixed_cost(solution), 5), violation=solution["x"][0] - 1)

    expected = get_outcome(run_member(name, MIXED, evaluate, 300))
    call_indices, interrupts = itertools.count(), {45, 230}
    problem = create_problem(MIXED, ga.Minimize(evaluate))
    with pytest.raises(ga.Interrupted):
        ga.run(problem, algorithm=name, evaluations=300, seed=1, out="run")
    with pytest.raises(ga.Interrupted):
        ga.resume("run", problem)
    assert get_outcome(ga.resume("run", problem)) == expected


DEGENERATE_FUNCTIONS = {
    "plateau": (lambda x: 0, 0),
    "failures": (lambda x: math.inf if x > 0.4 else abs(x - 0.3), 0),
    "penalties": (lambda x: 1e308 if x > 0.4 else (x - 0.3) ** 2, 0),
    "late constraint": (
        lambda x: ga.Evaluation(x * x, violation=0.1 - x if x < 0.2 else None),
        0.01,
    ),
}


@pytest.mark.parametrize("name", MEMBERS)
@pytest.mark.parametrize("kind", DEGENERATE_FUNCTIONS)
@pytest.mark.parametrize("bounded", [True, False])
def test_a_degenerate_function_is_minimised_without_warnings(name, kind, bounded):
    function, expected = DEGENERATE_FUNCTIONS[kind]
    genome = ga.Mixed(x=ga.Reals(1, 0, 1, bounded=bounded), z=ga.Int(0, 2), k=ga.Int(3, 3))
    result = run_member(name, genome, lambda solution: function(solution["x"][0]), 250)
    assert result.fitness == pytest.approx(expected, abs=0.02)


def test_an_unfinished_descent_is_collected_silently(monkeypatch):
    errors, settings = [], np.geterr()
    monkeypatch.setattr(sys, "unraisablehook", errors.append)
    run_member("slsqp", ga.Reals(5, -5, 5), compute_ellipsoid, 30)
    gc.collect()
    assert (errors, np.geterr()) == ([], settings)

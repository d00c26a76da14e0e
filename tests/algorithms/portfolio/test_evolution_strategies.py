"""`lq-cma`, `noisy-es` and `lm-ma-es`, against exact formulas and known optima."""

import itertools
import math
import random

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, get_outcome, record_calls
from scipy import optimize, stats

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.cma_strategies import LimitedMemoryStrategy
from ga_plugins.algorithms.portfolio.noisy_es import compute_win_rate
from ga_plugins.algorithms.portfolio.quadratic_model import (
    QuadraticModel,
    fit_quadratic,
)

ALGORITHMS = ["lq-cma", "noisy-es", "lm-ma-es"]


def create_ellipsoid(dimension, axis_ratio):
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.standard_normal((dimension, dimension)))[0]
    matrix = np.geomspace(1, axis_ratio, dimension)[:, None] * rotation
    shift = rng.uniform(-3, 3, dimension)
    return lambda x: float(np.sum((matrix @ (x - shift)) ** 2))


def minimize_in_box(function, dimension, algorithm, evaluations, **settings):
    bounds = [(-5.0, 5.0)] * dimension
    return ga.minimize(
        function, bounds, algorithm=algorithm, evaluations=evaluations, seed=1, **settings
    )


@pytest.mark.parametrize(("point_count", "has_products"), [(30, True), (14, False)])
def test_the_model_recovers_a_quadratic(point_count, has_products):
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((4, 4)) if has_products else np.diag([1.0, 2, 3, 4])
    minimum, points = rng.uniform(0.3, 0.7, 4), rng.random((point_count, 4))
    costs = (((points - minimum) @ matrix) ** 2).sum(axis=1)
    order, whitening = costs.argsort(), rng.standard_normal((4, 4))
    model, accuracy = fit_quadratic(points[order], costs[order], whitening, np.arange(10), True)
    assert accuracy == 1
    assert stats.pearsonr(model.predict_costs(points), costs).statistic == pytest.approx(1)
    assert model.find_minimum(100, np.zeros(4), np.ones(4)) == pytest.approx(minimum, abs=1e-6)


def test_the_minimum_of_the_model_respects_the_bounds():
    hessian, gradient = np.array([[2.0, 1, 0], [1, 2, 1], [0, 1, 2]]), np.array([-2.0, -1, 0])
    model = QuadraticModel(np.full(3, 0.5), np.eye(3), gradient, hessian)
    expected = optimize.minimize(
        lambda x: model.predict_costs(x[None])[0], model.center, bounds=[(0, 1)] * 3, tol=1e-12
    )
    assert model.find_minimum(100, np.zeros(3), np.ones(3)) == pytest.approx(expected.x, abs=1e-5)


@pytest.mark.parametrize(("exponent", "evaluations"), [(1, 80), (2, 250), (0.5, 400)])
def test_lq_cma_solves_powers_of_a_rotated_ellipsoid(exponent, evaluations):
    ellipsoid = create_ellipsoid(5, 1000)
    result = minimize_in_box(
        lambda x: ellipsoid(x) ** exponent, 5, "lq-cma", evaluations, stop_fitness=1e-6
    )
    assert ellipsoid(result.best) ** exponent <= 1e-6


def test_lq_cma_evaluates_at_least_its_batch_at_once():
    sizes = []

    def compute_rows(rows):
        sizes.append(len(rows))
        return np.abs(rows - 1).sum(axis=1)

    problem = create_problem(ga.Reals(4, -5, 5), ga.Minimize(compute_rows, vectorized=True))
    ga.run(problem, algorithm="lq-cma:batch=4", evaluations=200, seed=1)
    assert min(sizes[:20]) == 4


def test_lq_cma_refuses_a_negative_time_limit():
    with pytest.raises(ga.InputError, match=r"model_seconds >= 0.*model_seconds=-1"):
        minimize_in_box(compute_sphere, 2, "lq-cma:model_seconds=-1", 10)


def test_the_limited_memory_transformation_equals_the_published_loop():
    rng = np.random.default_rng(0)
    strategy = LimitedMemoryStrategy(np.zeros(50), 1.0, 10)
    strategy.paths = rng.standard_normal(strategy.paths.shape)
    expected = samples = rng.standard_normal((10, 50))
    for rate, path in zip(strategy.stretch_rates, strategy.paths, strict=True):
        expected = (1 - rate) * expected + rate * np.outer(expected @ path, path)
    assert strategy.transform_samples(samples) == pytest.approx(expected)


def test_lm_ma_es_follows_a_rotated_valley_in_float32():
    def compute_cigar(x):
        z = np.float32(x) - 2
        return float(1000 * np.sum((z - z.mean()) ** 2) + len(z) * z.mean() ** 2)

    assert (
        compute_cigar(
            minimize_in_box(compute_cigar, 30, "lm-ma-es", 20_000, stop_fitness=1e-5).best
        )
        < 1e-4
    )


def test_the_win_rate_is_the_mann_whitney_statistic_with_violations_first():
    rng = np.random.default_rng(0)
    first, second = rng.integers(3, size=(20, 2)), rng.integers(3, size=(7, 2))
    expected = stats.mannwhitneyu(second @ [10, 1], first @ [10, 1]).statistic / (20 * 7)
    assert compute_win_rate(first, second) == pytest.approx(expected)


def test_the_error_of_noisy_es_falls_far_below_additive_noise():
    sphere = create_ellipsoid(4, 1)
    errors = [
        sphere(minimize_in_box(lambda x: sphere(x) + random.gauss(), 4, "noisy-es", budget).best)
        for budget in (400, 6000)
    ]
    assert errors[1] < min(errors[0] / 3, 0.005)


def test_noisy_es_converges_under_multiplicative_noise():
    ellipsoid = create_ellipsoid(4, 30)
    result = minimize_in_box(
        lambda x: ellipsoid(x) * random.lognormvariate(0, 0.5), 4, "noisy-es", 3000
    )
    assert ellipsoid(result.best) < 1e-6


def test_a_large_population_does_not_stay_between_an_optimum_and_its_mirror_image():
    function, log = record_calls(lambda x: (x[0] - 3) ** 2)
    algorithm = "cma:restarts=ipop,sigma=3"
    minimize_in_box(function, 5, algorithm, 2000, start=[[5.0] * 5], population=200)
    assert np.median([cost for _, cost in log[-200:]]) < 1e-3


def compute_late_constraint(x):
    return ga.Evaluation(compute_sphere(x), violation=1 - x[0]) if x[0] < 1 else compute_sphere(x)


HARD_CASES = {
    "failures": (ga.Reals(3, -5, 5), lambda x: math.inf if x[0] < 1 else compute_sphere(x), 1),
    "penalty": (ga.Reals(3, -5, 5), lambda x: 1e308 if x[0] < 1 else compute_sphere(x), 1),
    "constraint": (ga.Reals(3, -5, 5), compute_late_constraint, 1),
    "plateau": (ga.Reals(3, -5, 5), lambda x: 2.0, 2),
    "one gene": (ga.Reals(1, -5, 5), compute_sphere, 0),
    "constant gene": (ga.Reals(3, [-5, 2, -5], [5, 2, 5]), compute_sphere, 4),
    "unbounded": (ga.Reals(2, 3, 4, bounded=False), compute_sphere, 0),
    "integers": (ga.Ints(4, -20, 30), compute_sphere, 0),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", HARD_CASES)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_finds_the_minimum_of_an_irregular_problem(algorithm, case):
    genome, function, expected = HARD_CASES[case]
    problem = create_problem(genome, ga.Minimize(function))
    stop_fitness = None if case == "plateau" else expected + 0.01
    result = ga.run(
        problem, algorithm=algorithm, evaluations=800, seed=1, stop_fitness=stop_fitness
    )
    assert result.fitness == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_resumes_exactly(algorithm, tmp_path):
    ellipsoid, noise = create_ellipsoid(3, 10), 5 if algorithm == "noisy-es" else 0

    def create_interrupted_problem(interrupted_calls):
        calls = itertools.count()

        def compute_cost(x):
            if next(calls) in interrupted_calls:
                raise KeyboardInterrupt
            return math.log1p(ellipsoid(x)) + (noise and noise * random.random())

        return create_problem(ga.Reals(3, -5, 5), ga.Minimize(compute_cost))

    settings = {"algorithm": algorithm, "evaluations": 1500 if noise else 300, "seed": 1}
    expected = ga.run(create_interrupted_problem(()), **settings)
    problem = create_interrupted_problem({25, settings["evaluations"] // 2})
    with pytest.raises(ga.Interrupted):
        ga.run(problem, out=tmp_path / "run", **settings)
    with pytest.raises(ga.Interrupted):
        ga.resume(tmp_path / "run", problem)
    assert get_outcome(ga.resume(tmp_path / "run", problem)) == get_outcome(expected)

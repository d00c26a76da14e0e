"""Functions of reals with additive, multiplicative and heavy-tailed noise."""

import random
from dataclasses import replace
from functools import partial

import numpy as np
lazy import cma
lazy import cmaes

import ga_plugins as ga

from ..problem import BenchmarkProblem
from .reals import (
    BOUND,
    CMA_SIGMA,
    compute_absolute_sum,
    compute_log_cosh,
    compute_rastrigin,
    compute_rosenbrock,
    compute_sphere,
    create_unit_decoder,
    draw_rotation,
)

DIMENSIONS = (2, 4, 6, 10, 20)
BUDGETS = (1000, 2000, 5000, 10_000)
LARGE_POPULATION = 100


def compute_skewed_bowl(z):
    return np.sum(np.expm1(z / 2) - z / 2) * 8


def add_gaussian_noise(cost, strength):
    return cost + random.gauss(0, strength)


def add_heavy_tailed_noise(cost, strength):
    return cost + strength * random.choice((-1, 1)) * (random.paretovariate(1.5) - 1)


def multiply_by_log_normal_noise(cost, strength):
    return cost * random.lognormvariate(0, strength)


def create_noisy(function, max_condition, apply_noise, seed):
    """Shift, rotate and scale the argument of `function`, and apply noise of a random strength."""
    rng = np.random.default_rng([seed, *function.__name__.encode(), *apply_noise.__name__.encode()])
    dimension, budget = int(rng.choice(DIMENSIONS)), int(rng.choice(BUDGETS))
    shift, strength = rng.uniform(-3, 3, dimension), 2 ** rng.uniform(-2, 0.5)
    axis_scales = max_condition ** (rng.uniform(0.25, 0.5) * np.linspace(0, 1, dimension))
    matrix = axis_scales[:, None] * draw_rotation(rng, dimension)

    def compute_true_cost(x):
        return float(function(matrix @ (x - shift)))

    problem = BenchmarkProblem(
        function.__name__,
        f"{dimension} reals",
        ga.Reals(dimension, -BOUND, BOUND),
        lambda x: apply_noise(compute_true_cost(x), strength),
        budget,
    )
    return replace(problem, true_function=compute_true_cost, optimum=0)


def create_random_scenario(seed):
    """Return a sphere of many genes around a random target, whose draw dominates the cost."""
    rng = np.random.default_rng([seed, 4])
    dimension = int(rng.integers(100, 400))
    shift = rng.uniform(-2, 2, dimension)

    def compute_true_cost(x):
        return float(compute_sphere(x - shift)) / dimension

    def compute_cost(x):
        target = shift + 0.5 * np.random.standard_normal(dimension)
        return float(compute_sphere(x - target)) / dimension + random.gauss(0, 1)

    genome, description = ga.Reals(dimension, -BOUND, BOUND), f"{dimension} reals"
    return BenchmarkProblem(
        "scenario", description, genome, compute_cost, 5000, 1, compute_true_cost, optimum=0
    )


FAMILIES = {
    "noise/sphere": partial(create_noisy, compute_sphere, 1, add_gaussian_noise),
    "noise/ellipsoid": partial(create_noisy, compute_sphere, 1e4, add_gaussian_noise),
    "noise/log-normal": partial(create_noisy, compute_sphere, 1e6, multiply_by_log_normal_noise),
    "noise/heavy-tailed": partial(create_noisy, compute_log_cosh, 1e2, add_heavy_tailed_noise),
    "noise/skewed": partial(create_noisy, compute_skewed_bowl, 10, add_gaussian_noise),
    "noise/rosenbrock": partial(create_noisy, compute_rosenbrock, 1, add_gaussian_noise),
    "noise/absolute": partial(create_noisy, compute_absolute_sum, 1e2, add_gaussian_noise),
    "noise/rastrigin": partial(create_noisy, compute_rastrigin, 1, add_gaussian_noise),
    "noise/scenario": create_random_scenario,
}


def run_learning_rate_adaptation(problem, budget, seed):
    """Run the `CMA` of cmaes with `lr_adapt`, and return its final mean."""
    decode_point, dimension = create_unit_decoder(problem), problem.genome.size
    if decode_point is None or not 2 <= dimension <= LARGE_POPULATION:
        return None
    bounds = np.tile([0.0, 1.0], (dimension, 1))
    optimizer = cmaes.CMA(np.full(dimension, 0.5), CMA_SIGMA, bounds, seed=seed, lr_adapt=True)
    for _ in range(budget // optimizer.population_size):
        points = [optimizer.ask() for _ in range(optimizer.population_size)]
        optimizer.tell([(point, problem.function(decode_point(point))) for point in points])
    return [decode_point(optimizer.mean)]


def run_large_population(problem, budget, seed):
    """Run pycma with `LARGE_POPULATION`, and return its final mean."""
    decode_point, dimension = create_unit_decoder(problem), problem.genome.size
    if decode_point is None or dimension < 2:
        return None
    options = {"bounds": [0, 1], "verbose": -9, "seed": seed + 1, "popsize": LARGE_POPULATION}
    options["CMA_diagonal"] = dimension > LARGE_POPULATION
    strategy = cma.CMAEvolutionStrategy(np.full(dimension, 0.5), CMA_SIGMA, options)
    for _ in range(budget // LARGE_POPULATION):
        points = strategy.ask()
        strategy.tell(points, [problem.function(decode_point(point)) for point in points])
    return [decode_point(strategy.result.xfavorite)]


RIVALS = {"cmaes-lr-adapt": run_learning_rate_adaptation, "pycma-100": run_large_population}

"""Smooth functions whose values are rounded, computed in float32, or rippled."""

from functools import partial

import numpy as np
lazy from scipy.optimize import minimize

import ga_plugins as ga

from ..problem import BenchmarkProblem

BOUND = 5
MAX_COBYQA_BUDGET = 2000
"""COBYQA takes over 2 ms for each evaluation."""


def compute_ellipsoid(z, weights):
    return weights @ z**2


def compute_quartic(z, weights):
    return (weights @ z**2) ** 2 / 100 + z @ z


def compute_rosenbrock(z, weights):
    z = z / 2 + 1
    return np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)


def compute_log_cosh(z, weights):
    return np.sum(np.logaddexp(np.sqrt(weights) * z, -np.sqrt(weights) * z) - np.log(2))


def round_to_digits(compute, z, offset, level):
    return float(f"{offset + compute(z):.{4 + level}g}")


def round_to_decimals(compute, z, offset, level):
    return round(float(offset + compute(z)), 2 + level)


def round_to_float32(compute, z, offset, level):
    return float(np.float32(offset + compute(z.astype(np.float32).astype(float))))


def add_ripple(compute, z, offset, level):
    return float(offset + compute(z) + 10.0 ** -(1 + level) * np.mean(np.sin(3e3 * z) ** 2))


def add_solver_error(compute, z, offset, level):
    """The error is relative and deterministic, like that of an adaptive integrator."""
    return float(offset + compute(z) * (1 + 10.0 ** -(2 + level) * np.sin(1e9 * z.sum())))


def create_problem(name, shape, distort, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    dimension, level = int(rng.choice([3, 5, 8, 10, 14])), int(rng.integers(4))
    rotation = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    shift = rng.uniform(-0.7 * BOUND, 0.7 * BOUND, dimension)
    offset = float(rng.choice([0, 1, 100]))
    compute = partial(shape, weights=np.logspace(0, rng.uniform(1, 4), dimension))
    return BenchmarkProblem(
        name,
        f"{shape.__name__} of {dimension} genes through {distort.__name__} at level {level}",
        ga.Reals(dimension, -BOUND, BOUND),
        lambda x: distort(compute, rotation @ (np.asarray(x) - shift), offset, level),
        dimension * int(rng.choice([20, 40, 100])),
        optimum=offset,
    )


def solve_with_cobyqa(problem, budget, seed):
    genome = problem.genome
    is_supported = isinstance(genome, ga.Reals) and problem.objective_count == 1
    if not is_supported or problem.is_constrained or budget > MAX_COBYQA_BUDGET or genome.n > 50:
        return None
    low, high = (np.broadcast_to(bound, genome.n) for bound in (genome.low, genome.high))
    rng, history = np.random.default_rng(seed), []

    def compute_cost(point):
        solution = genome.decode(np.clip(low + point * (high - low), low, high).tolist())
        history.append((problem.function(solution), solution))
        return history[-1][0]

    while len(history) < budget:
        options = {"initial_tr_radius": 0.2, "final_tr_radius": 1e-8}
        minimize(
            compute_cost,
            rng.random(genome.n) if history else np.full(genome.n, 0.5),
            method="COBYQA",
            bounds=[(0, 1)] * genome.n,
            options=options | {"maxfev": budget - len(history)},
        )
    return [min(history, key=lambda entry: entry[0])[1]]


FAMILIES = {
    name: partial(create_problem, name, shape, distort)
    for name, shape, distort in [
        ("rounded/digits-ellipsoid", compute_ellipsoid, round_to_digits),
        ("rounded/digits-rosenbrock", compute_rosenbrock, round_to_digits),
        ("rounded/decimals-quartic", compute_quartic, round_to_decimals),
        ("rounded/float32-log-cosh", compute_log_cosh, round_to_float32),
        ("rounded/float32-rosenbrock", compute_rosenbrock, round_to_float32),
        ("rounded/ripple-ellipsoid", compute_ellipsoid, add_ripple),
        ("rounded/solver-quartic", compute_quartic, add_solver_error),
    ]
}
RIVALS = {"cobyqa": solve_with_cobyqa}

"""Smooth, non-smooth, multimodal and composed functions of 2 to 1,000 reals."""

from contextlib import suppress
from functools import partial

import numpy as np
lazy import cma
lazy import ioh

import ga_plugins as ga

from ..common import BudgetExhausted
from ..problem import BenchmarkProblem

BOUND = 5.0
DIMENSIONS = (2, 3, 5, 6, 8, 10, 14, 20, 40)
BUDGETS_PER_GENE = (100, 200, 500, 1000)
MAX_BUDGET = 5000
CMA_SIGMA = 0.2
MAX_FULL_COVARIANCE_DIMENSION, MAX_MODEL_DIMENSION = 100, 20


def draw_size(rng, dimensions=DIMENSIONS):
    """Return a dimension and a budget."""
    dimension = int(rng.choice(dimensions))
    budgets = [x * dimension for x in BUDGETS_PER_GENE if x * dimension <= MAX_BUDGET]
    return dimension, int(rng.choice(budgets))


def draw_rotation(rng, dimension):
    return np.linalg.qr(rng.standard_normal((dimension, dimension)))[0]


def compute_sphere(z):
    return z @ z


def compute_quartic(z):
    return (z @ z) ** 2 + np.sum(z**4)


def compute_log_cosh(z):
    return np.sum(np.logaddexp(z, -z) - np.log(2))


def compute_rosenbrock(z):
    z = z / 2 + 1
    return np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2)


def compute_absolute_sum(z):
    return np.abs(z).sum()


def compute_absolute_maximum(z):
    return np.abs(z).max()


def compute_rastrigin(z):
    return z @ z + 10 * np.sum(1 - np.cos(2 * np.pi * z))


def compute_ackley(z):
    radial = 20 * (1 - np.exp(-0.8 * np.sqrt(z @ z / len(z))))
    return radial + np.e - np.exp(np.cos(4 * np.pi * z).mean())


def create_transformed(function, max_condition, is_rotated, seed, *, is_large=False):
    """Shift, rotate and scale the argument of `function`, whose minimum is 0 at the origin.

    A large problem is evaluated in float32 for odd seeds.
    """
    rng = np.random.default_rng([seed, *function.__name__.encode(), is_rotated])
    dimension, budget = draw_size(rng)
    if is_large:
        dimension, budget = int(rng.integers(120, 300 if is_rotated else 1000)), 8000
    dtype = np.float32 if is_large and seed % 2 else float
    shift = rng.uniform(-4, 4, dimension).astype(dtype)
    axis_scales = max_condition ** (rng.uniform(0.25, 0.5) * np.linspace(0, 1, dimension))
    axis_scales = rng.permutation(axis_scales).astype(dtype)
    rotation = draw_rotation(rng, dimension).astype(dtype) if is_rotated else None
    factor = 10 ** rng.uniform(-1, 1)

    def compute_cost(x):
        z = np.asarray(x, dtype) - shift
        return factor * float(function(axis_scales * (rotation @ z if is_rotated else z)))

    genome = ga.Reals(dimension, -BOUND, BOUND)
    description = f"{dimension} reals"
    return BenchmarkProblem(function.__name__, description, genome, compute_cost, budget, optimum=0)


def wrap_ioh_problem(problem, budget):
    dimension, bound = problem.meta_data.n_variables, float(problem.bounds.ub[0])
    name, genome = problem.meta_data.name, ga.Reals(dimension, -bound, bound)
    return BenchmarkProblem(
        name, f"{dimension} reals", genome, lambda x: problem(x), budget, optimum=problem.optimum.y
    )


def create_many_affine(seed):
    dimension, budget = draw_size(np.random.default_rng([seed, 1]), DIMENSIONS[:6])
    return wrap_ioh_problem(ioh.problem.ManyAffine(seed + 1, dimension), budget)


def create_cec_2022(seed):
    dimension, budget = draw_size(np.random.default_rng([seed, 2]), [10])
    problem = ioh.get_problem(1001 + seed % 12, 1, dimension, ioh.ProblemClass.CEC2022)
    return wrap_ioh_problem(problem, budget)


def create_bbob(function_ids, seed):
    rng = np.random.default_rng([seed, *function_ids])
    dimension, budget = draw_size(rng, DIMENSIONS[:-1])
    function_id = function_ids[seed % len(function_ids)]
    return wrap_ioh_problem(ioh.get_problem(function_id, 100 + seed, dimension), budget)


def create_bound_optimum(seed):
    """Return a rotated quadratic whose minimum has about half of its genes at a bound."""
    rng = np.random.default_rng([seed, 3])
    dimension, budget = draw_size(rng)
    optimum = np.clip(rng.uniform(-2 * BOUND, 2 * BOUND, dimension), -BOUND, BOUND)
    slope = -np.trunc(optimum / BOUND) * rng.uniform(1, 10, dimension)
    matrix = np.logspace(0, 1.5, dimension)[:, None] * draw_rotation(rng, dimension)

    def compute_cost(x):
        return float(compute_sphere(matrix @ (x - optimum)) + slope @ (x - optimum))

    genome = ga.Reals(dimension, -BOUND, BOUND)
    return BenchmarkProblem("bounds", f"{dimension} reals", genome, compute_cost, budget, optimum=0)


FAMILIES = {
    "reals/ellipsoid": partial(create_transformed, compute_sphere, 1e6, True),
    "reals/quartic": partial(create_transformed, compute_quartic, 1e3, True),
    "reals/log-cosh": partial(create_transformed, compute_log_cosh, 1e4, True),
    "reals/rosenbrock": partial(create_transformed, compute_rosenbrock, 1, True),
    "reals/absolute-sum": partial(create_transformed, compute_absolute_sum, 1e3, True),
    "reals/absolute-maximum": partial(create_transformed, compute_absolute_maximum, 1e2, False),
    "reals/rastrigin": partial(create_transformed, compute_rastrigin, 10, True),
    "reals/separable-rastrigin": partial(create_transformed, compute_rastrigin, 10, False),
    "reals/ackley": partial(create_transformed, compute_ackley, 10, True),
    "reals/bound-optimum": create_bound_optimum,
    "reals/many-affine": create_many_affine,
    "reals/cec-2022": create_cec_2022,
    "reals/bbob-unimodal": partial(create_bbob, (2, 6, 7, 8, 10, 11, 12, 13, 14)),
    "reals/bbob-multimodal": partial(create_bbob, tuple(range(15, 25))),
    "large/ellipsoid": partial(create_transformed, compute_sphere, 1e6, True, is_large=True),
    "large/separable": partial(create_transformed, compute_sphere, 1e6, False, is_large=True),
    "large/rosenbrock": partial(create_transformed, compute_rosenbrock, 1, False, is_large=True),
    "large/absolute": partial(create_transformed, compute_absolute_sum, 1e3, True, is_large=True),
}


def create_unit_decoder(problem):
    """Return a map from the unit cube to solutions, or None for more than unconstrained reals."""
    genome = problem.genome
    if type(genome) is not ga.Reals or problem.objective_count > 1 or problem.is_constrained:
        return None
    low, high = (np.broadcast_to(bound, genome.n) for bound in (genome.low, genome.high))
    return lambda point: genome.decode(np.clip(low + (high - low) * point, low, high).tolist())


def run_pycma(function_name, problem, budget, seed):
    """Run pycma's `function_name` with IPOP restarts, and return the best evaluated solution."""
    decode_point, dimension = create_unit_decoder(problem), problem.genome.size
    has_model = function_name == "fmin_lq_surr2"
    if decode_point is None or dimension < 2 or (has_model and dimension > MAX_MODEL_DIMENSION):
        return None
    costs, solutions = [], []

    def record_evaluation(point):
        if len(costs) == budget:
            raise BudgetExhausted
        solutions.append(decode_point(point))
        costs.append(problem.function(solutions[-1]))
        return costs[-1]

    options = {"bounds": [0, 1], "verbose": -9, "seed": seed + 1, "verb_log": 0}
    options["CMA_diagonal"] = dimension > MAX_FULL_COVARIANCE_DIMENSION
    sample_start = partial(np.random.default_rng(seed).uniform, 0.1, 0.9, dimension)
    with suppress(BudgetExhausted):
        minimize = getattr(cma, function_name)
        minimize(record_evaluation, sample_start, CMA_SIGMA, options, restarts=20)
    return [solutions[np.nanargmin(costs)]]


RIVALS = {
    "pycma-ipop": partial(run_pycma, "fmin2"),
    "pycma-lq": partial(run_pycma, "fmin_lq_surr2"),
}

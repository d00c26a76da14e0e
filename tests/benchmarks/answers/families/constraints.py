"""Constrained problems: a part of CEC 2006 under random transformations, and generated ones.

A CEC 2006 run counts as solved when its loss is at most 1e-4.
"""

from contextlib import suppress
from functools import partial

import numpy as np
from scipy.optimize import NonlinearConstraint, differential_evolution
lazy from pymoo.problems import get_problem

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.genomes.base import convert_to_list

from ..common import BudgetExhausted
from ..measurement import split_evaluation
from ..problem import BenchmarkProblem

TUNING_NUMBERS = (1, 4, 6, 7, 9, 10, 11, 13)
HELD_OUT_NUMBERS = (2, 3, 5, 8, 12, 14, 15, 16, 17, 18, 19, 21, 22, 23, 24)
"""These are for reports only. No feasible point of g20 is known."""
MIN_DE_POPULATION, MAX_DE_POPULATION = 8, 60


def create_cec_problem(number, seed, budget=None):
    """Shift, scale and mirror the genes of CEC 2006's g`number`, and scale its inequalities."""
    rng, source = np.random.default_rng([seed, number]), get_problem(f"g{number}")
    low, width = rng.uniform(-10, 10, source.n_var), 10 ** rng.uniform(-1, 2, source.n_var)
    is_mirrored = rng.random(source.n_var) < 0.5
    scales = 10 ** rng.uniform(-1, 1, source.n_ieq_constr)

    @np.errstate(all="ignore")
    def evaluate(x):
        unit = np.clip((np.asarray(x) - low) / width, 0, 1)
        point = source.xl + np.where(is_mirrored, 1 - unit, unit) * (source.xu - source.xl)
        outputs = {}
        source._evaluate(point[None], outputs)  # `evaluate` takes ten times as long.
        return ga.Evaluation(
            np.ravel(outputs["F"]).item(),
            violation=(scales * np.ravel(outputs["G"])).tolist() if "G" in outputs else None,
            equality=np.ravel(outputs["H"]).tolist() if "H" in outputs else None,
        )

    return BenchmarkProblem(
        f"constraints/g{number}",
        f"CEC 2006 g{number}",
        ga.Reals(source.n_var, low.tolist(), (low + width).tolist()),
        evaluate,
        budget or int(rng.choice([500, 1500, 4000])),
        is_constrained=True,
        optimum=float(source.pareto_front().min()),
    )


def create_generated_problem(kind, seed):
    """Build a convex problem around a point that meets the KKT conditions, and distort it."""
    rng = np.random.default_rng([seed, *kind.encode()])
    dimension = int(rng.integers(4, 16))
    active_count = int(rng.integers(1, dimension))
    optimum = rng.uniform(-3, 3, dimension)
    normals = rng.normal(size=(2 * active_count, dimension))
    slacks = np.r_[np.zeros(active_count), rng.uniform(1, 5, active_count)]
    curvatures = rng.uniform(0, 0.3, normals.shape)
    gradient = -rng.uniform(0.2, 2, active_count) @ normals[:active_count]
    factor = rng.normal(size=(dimension, dimension)) / dimension
    scales = 10 ** rng.uniform(-2, 3, len(normals))
    equality_count = (active_count + 1) // 2 if kind == "equalities" else 0
    # The genes of a badly scaled problem have ranges that are far wider than its features.
    widths = 5 * 10 ** rng.uniform(0, 3 if kind == "badly-scaled" else 0, dimension)

    def evaluate(x):
        z = np.asarray(x) - optimum
        cost = gradient @ z + np.sum((factor @ z) ** 2)
        amounts = normals @ z + curvatures @ z**2 - slacks
        if kind == "multimodal":
            cost += 2 * np.sum(1 - np.cos(3 * z))
        elif kind == "kinked":
            cost += np.abs(factor @ z).sum()
        elif kind == "clipped":
            amounts = np.maximum(amounts, 0)
        elif kind == "aggregated":
            amounts = np.full(1, amounts.max())
        inequalities = (scales[: len(amounts)] * amounts)[equality_count:]
        return ga.Evaluation(
            float(cost), violation=inequalities.tolist(), equality=amounts[:equality_count].tolist()
        )

    return BenchmarkProblem(
        f"constraints/{kind}",
        f"{dimension} genes with {active_count} active constraints, {kind}",
        ga.Reals(dimension, (-widths).tolist(), widths.tolist()),
        evaluate,
        int(rng.choice([1000, 3000, 10_000])),
        is_constrained=True,
        optimum=0.0,
    )


def solve_with_scipy_de(problem, budget, seed):
    """Run SciPy's differential evolution in the unit cube, with a population to suit `budget`."""
    cube, outcomes = UnitCube(problem.genome), {}
    if problem.objective_count > 1 or not cube.dimension or problem.true_function:
        return None

    def evaluate(point):  # SciPy requests the cost and the constraints in separate calls.
        if (key := point.tobytes()) not in outcomes:
            if len(outcomes) == budget:
                raise BudgetExhausted
            solution = problem.genome.decode(convert_to_list(cube.decode(point[None])[0]))
            cost, amounts = split_evaluation(problem.function(solution))
            outcomes[key] = sum(max(amount, 0) for amount in amounts), cost, solution
        return outcomes[key]

    size = min(max(round(budget**0.5 / 2), MIN_DE_POPULATION), MAX_DE_POPULATION)
    rng = np.random.default_rng(seed)
    with suppress(BudgetExhausted):
        for _ in range(budget):
            differential_evolution(
                lambda point: evaluate(point)[1],
                [(0, 1)] * cube.dimension,
                constraints=NonlinearConstraint(lambda point: evaluate(point)[0], -np.inf, 0),
                init=rng.random((size, cube.dimension)),
                tol=0,
                polish=False,
                rng=rng,
            )
    return [min(outcomes.values(), key=lambda outcome: outcome[:2])[2]]


RIVALS = {"scipy-de": solve_with_scipy_de}
GENERATED_KINDS = ("equalities", "badly-scaled", "multimodal", "kinked", "clipped", "aggregated")
FAMILIES = {
    f"constraints/g{number}": partial(create_cec_problem, number) for number in TUNING_NUMBERS
} | {f"constraints/{kind}": partial(create_generated_problem, kind) for kind in GENERATED_KINDS}

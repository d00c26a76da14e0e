"""CEC 2006 and three design problems: the fraction of runs within a relative error of 1e-4."""

import math
from collections import namedtuple
from contextlib import suppress
from functools import cache

import numpy as np
lazy from pymoo.algorithms.soo.nonconvex.sres import SRES
lazy from pymoo.core.problem import ElementwiseProblem
lazy from pymoo.optimize import minimize
lazy from pymoo.problems import get_problem
lazy from scipy.optimize import NonlinearConstraint, differential_evolution

import ga_plugins as ga

from .common import BudgetExhausted, average_problem_means

BUDGETS = (5000, 10_000, 20_000)
COLUMNS = [f"{budget:,}" for budget in BUDGETS]
RELATIVE_TOLERANCE = 1e-4
EQUALITY_TOLERANCE = 1e-4

Outputs = namedtuple("Outputs", "cost inequalities equalities")
# The first `integer_count` variables are integers.
Problem = namedtuple("Problem", "evaluate bounds integer_count optimum")


def evaluate_welded_beam(solution):
    weld, length, height, width = solution
    primary_shear = 6000 / (2**0.5 * weld * length)
    radius = math.hypot(length / 2, (weld + height) / 2)
    inertia = 2 * 2**0.5 * weld * length * (length**2 / 12 + ((weld + height) / 2) ** 2)
    torsional_shear = 6000 * (14 + length / 2) * radius / inertia
    shear = math.sqrt(
        primary_shear**2 + primary_shear * torsional_shear * length / radius + torsional_shear**2
    )
    buckling_load = (
        4.013 * 30e6 * height * width**3 / 6 / 196 * (1 - height / 28 * math.sqrt(30e6 / 48e6))
    )
    beam_cost = 0.04811 * height * width * (14 + length)
    inequalities = [
        shear - 13_600,
        504_000 / (width * height**2) - 30_000,
        weld - width,
        0.10471 * weld**2 + beam_cost - 5,
        0.125 - weld,
        2.1952 / (height**3 * width) - 0.25,
        6000 - buckling_load,
    ]
    return Outputs(1.10471 * weld**2 * length + beam_cost, inequalities, [])


def evaluate_pressure_vessel(solution):
    shell_sixteenths, head_sixteenths, radius, length = solution
    shell_thickness = shell_sixteenths / 16
    head_thickness = head_sixteenths / 16
    cost = (
        0.6224 * shell_thickness * radius * length
        + 1.7781 * head_thickness * radius**2
        + shell_thickness**2 * (3.1661 * length + 19.84 * radius)
    )
    volume = math.pi * radius**2 * (length + 4 / 3 * radius)
    inequalities = [
        0.0193 * radius - shell_thickness,
        0.00954 * radius - head_thickness,
        1_296_000 - volume,
    ]
    return Outputs(cost, inequalities, [])


def evaluate_sum_of_twelve(solution):
    cost = solution[0] ** 2 + 2 * solution[1] ** 2 + 3 * solution[2] ** 2
    return Outputs(cost, [], [sum(solution) - 12])


DESIGNS = {
    "welded beam": Problem(
        evaluate_welded_beam, [(0.1, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 0, 1.724852
    ),
    "pressure vessel": Problem(
        evaluate_pressure_vessel, [(1, 99)] * 2 + [(10, 200)] * 2, 2, 6059.714
    ),
    "sum of twelve": Problem(evaluate_sum_of_twelve, [(0, 12)] * 3, 0, 864 / 11),
}


@cache
def load_problem(name):
    if name in DESIGNS:
        return DESIGNS[name]
    pymoo_problem = get_problem(name)

    def evaluate_solution(solution):
        outputs = {}
        pymoo_problem._evaluate(np.array([solution], float), outputs)
        return Outputs(
            cost=float(np.ravel(outputs["F"])[0]),
            inequalities=np.ravel(outputs.get("G", [])).tolist(),
            equalities=np.ravel(outputs.get("H", [])).tolist(),
        )

    bounds = np.column_stack([pymoo_problem.xl, pymoo_problem.xu]).tolist()
    optimum = float(np.ravel(pymoo_problem.pareto_front())[0])
    return Problem(evaluate_solution, bounds, 0, optimum)


def list_cases(is_tuning):
    if is_tuning:
        names = [*(f"g{index}" for index in (2, 3, 5, 8, 14, 15, 18, 19, 24)), "pressure vessel"]
        seeds = range(100, 106)
    else:
        names = [*(f"g{index}" for index in (1, 4, 6, 7, 9, 10, 11, 13)), *DESIGNS]
        seeds = range(10)
    return [(name, seed) for name in names for seed in seeds]


def list_violations(outputs):
    """Return a value for each constraint in `outputs` that is positive if it is violated."""
    equality_violations = [abs(value) - EQUALITY_TOLERANCE for value in outputs.equalities]
    return [*outputs.inequalities, *equality_violations]


def run_auto(objective, bounds, integer_count, seed, goal):
    def evaluate_solution(solution):
        cost, inequalities, equalities = objective(
            list(solution.values()) if integer_count else solution
        )
        return ga.Evaluation(cost, violation=inequalities or None, equality=equalities or None)

    space = bounds
    if integer_count:
        space = {
            f"x{index}": ga.Int(low, high) if index < integer_count else ga.Real(low, high)
            for index, (low, high) in enumerate(bounds)
        }
    ga.minimize(evaluate_solution, space, evaluations=BUDGETS[-1], seed=seed, stop_fitness=goal)


def run_differential_evolution(objective, bounds, integer_count, seed, goal):
    # SciPy requests the cost and the constraints in separate calls.
    cached_objective = cache(objective)
    constraints = NonlinearConstraint(
        lambda solution: list_violations(cached_objective(tuple(solution))), -np.inf, 0
    )
    differential_evolution(
        lambda solution: cached_objective(tuple(solution)).cost,
        bounds,
        constraints=constraints,
        integrality=np.arange(len(bounds)) < integer_count,
        tol=0,
        polish=False,
        rng=seed,
    )


def run_sres(objective, bounds, integer_count, seed, goal):
    class PymooProblem(ElementwiseProblem):
        def _evaluate(self, solution, out):
            outputs = objective([*np.rint(solution[:integer_count]), *solution[integer_count:]])
            out["F"] = outputs.cost
            out["G"] = list_violations(outputs)

    low, high = np.transpose(bounds)
    constraint_count = len(list_violations(objective((low + high) / 2)))
    problem = PymooProblem(n_var=len(low), n_ieq_constr=constraint_count, xl=low, xu=high)
    minimize(problem, SRES(n_offsprings=200), ("n_eval", BUDGETS[-1]), seed=seed)


SOLVERS = {
    "auto": run_auto,
    "SciPy, differential evolution": run_differential_evolution,
    "pymoo, SRES": run_sres,
}


def measure(solver_name, problem_name, seed):
    problem = load_problem(problem_name)
    goal = problem.optimum + RELATIVE_TOLERANCE * abs(problem.optimum)
    successes = []

    def record_evaluation(solution):
        if len(successes) == BUDGETS[-1] and solver_name != "auto":
            raise BudgetExhausted
        outputs = problem.evaluate(solution)
        successes.append(outputs.cost <= goal and max(list_violations(outputs)) <= 0)
        return outputs

    with suppress(BudgetExhausted), np.errstate(all="ignore"):
        SOLVERS[solver_name](record_evaluation, problem.bounds, problem.integer_count, seed, goal)
    return [any(successes[:budget]) for budget in BUDGETS], len(successes)


def summarize_metrics(metrics_by_problem):
    return average_problem_means(metrics_by_problem)

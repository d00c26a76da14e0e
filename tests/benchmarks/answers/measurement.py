"""Running one solver on one problem, and judging what it returns."""

import math
import random
import time
import warnings
from typing import NamedTuple

import moocore
import numpy as np

import ga_plugins as ga

EQUALITY_TOLERANCE = 1e-4
MAX_FRONT_SIZE = 100


class Measurement(NamedTuple):
    """`loss` is lower for a better answer, and infinite if no feasible solution was found.

    It is the true value, or the negated hypervolume, less the optimum where that is known.
    """

    loss: float
    evaluation_count: int
    cpu_seconds: float
    method: str | None = None


def flatten_constraints(constraints):
    if constraints is None:
        return []
    return np.ravel(
        list(constraints.values()) if isinstance(constraints, dict) else constraints
    ).tolist()


def split_evaluation(returned):
    """Return the objectives in what a function `returned`, and its constraints as `amount <= 0`."""
    if not isinstance(returned, ga.Evaluation):
        return returned, []
    equalities = [abs(x) - EQUALITY_TOLERANCE for x in flatten_constraints(returned.equality)]
    return returned.fitness, flatten_constraints(returned.violation) + equalities


def compute_loss(problem, solutions):
    """Judge the `solutions` that a solver returns: one, or a front of at most `MAX_FRONT_SIZE`."""
    assert len(solutions) <= MAX_FRONT_SIZE
    evaluate = problem.true_function or problem.function
    outcomes = [split_evaluation(evaluate(solution)) for solution in solutions]
    values = [objectives for objectives, amounts in outcomes if max(amounts, default=0) <= 0]
    if not values:
        return math.inf
    if problem.objective_count == 1:
        return float(values[0]) - (problem.optimum or 0)
    return (problem.optimum or 0) - moocore.hypervolume(values, ref=problem.reference_point)


def solve_with_ga_plugins(problem, algorithm, budget, seed):
    """Return the solutions and the method line of a run with the label `algorithm`."""
    if problem.objective_count == 1:
        fitness = ga.Minimize(problem.function)
    else:
        fitness = ga.Pareto(problem.function, ["min"] * problem.objective_count)
    hooks = {
        "ga_individual": ga.hookimpl(lambda self: problem.genome),
        "ga_fitness": ga.hookimpl(lambda self: fitness),
    }
    result = ga.run(
        type("Benchmark", (), hooks), algorithm=algorithm, evaluations=budget, seed=seed
    )
    solutions = [result.best] if result.front is None else [x["value"] for x in result.front]
    return solutions, result.method


def measure_solver(problem, solver, budget, seed, rivals):
    """Run `solver` once. It is a key of `rivals`, or else the label of an algorithm of ours.

    A rival is a function of `(problem, budget, seed)` that returns a list of solutions, or None if
    it does not support the problem. The measurement is then None too.
    """
    random.seed(seed)
    np.random.seed(seed)
    start_time, method = time.process_time(), None
    with warnings.catch_warnings(action="ignore"):
        if solver in rivals:
            solutions = rivals[solver](problem, budget, seed)
        else:
            try:
                solutions, method = solve_with_ga_plugins(problem, solver, budget, seed)
            except ga.InputError:
                solutions = None
        if solutions is None:
            return None
        cpu_seconds = time.process_time() - start_time
        return Measurement(compute_loss(problem, solutions), budget, cpu_seconds, method)

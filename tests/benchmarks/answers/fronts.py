"""Multi-objective problems: the median IGD+ of about 100 solutions after 20,000 evaluations."""

from functools import cache

import moocore
import numpy as np
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions
lazy from pymoo.algorithms.moo.nsga2 import NSGA2
lazy from pymoo.algorithms.moo.nsga3 import NSGA3
lazy from pymoo.algorithms.moo.sms import SMSEMOA
lazy from pymoo.optimize import minimize

import ga_plugins as ga

from .common import compute_geometric_mean

BUDGET = 20_000
COLUMNS = ["IGD+"]
POPULATION_SIZE = 100
SMS_EMOA_MAX_OBJECTIVES = 4  # With more, its hypervolume computations would take hours.
# The Das-Dennis partition counts, by objective count, for about 100 and 1,000 directions.
POPULATION_PARTITIONS = {2: 99, 3: 12, 4: 6, 5: 5}
TRUE_FRONT_PARTITIONS = {3: 44, 4: 16, 5: 10}
# A name is a pymoo problem, followed by its objective count if that is variable.
REPORTED_PROBLEMS = ("zdt4", "dtlz1, 3", "dtlz2, 3", "wfg4, 3", "dtlz2, 5")
TUNING_PROBLEMS = (
    *("zdt1", "zdt2", "zdt3", "zdt6"),
    *("dtlz3, 3", "dtlz4, 3", "dtlz7, 3", "wfg6, 3", "wfg9, 3", "dtlz1, 4"),
)


def create_directions(objective_count, partition_counts):
    return get_reference_directions(
        "das-dennis", objective_count, n_partitions=partition_counts[objective_count]
    )


@cache
def load_problem(name):
    """Return the pymoo problem `name` and its true Pareto front."""
    family, _, suffix = name.partition(", ")
    if not suffix:
        problem = get_problem(family)
        return problem, problem.pareto_front()

    objective_count = int(suffix)
    directions = create_directions(objective_count, TRUE_FRONT_PARTITIONS)
    if family.startswith("wfg"):  # From WFG4 on, the front is an ellipsoid.
        unit_vectors = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        true_front = unit_vectors * 2 * np.arange(1, objective_count + 1)
        return get_problem(family, n_var=12, n_obj=objective_count), true_front

    position_count = objective_count - 1
    distance_count = 5 if family == "dtlz1" else 10
    problem = get_problem(family, n_var=position_count + distance_count, n_obj=objective_count)
    if family == "dtlz7":  # pymoo would download this front.
        positions = np.random.default_rng(0).random((5000, position_count))
        solutions = np.pad(positions, [(0, 0), (0, distance_count)])
        return problem, moocore.filter_dominated(problem.evaluate(solutions))
    return problem, problem.pareto_front(directions)


def list_cases(is_tuning):
    names = TUNING_PROBLEMS if is_tuning else REPORTED_PROBLEMS
    seeds = range(100, 107) if is_tuning else range(7)
    return [(name, seed) for name in names for seed in seeds]


def run_auto(problem, seed):
    class Plugin:
        @ga.hookimpl
        def ga_individual(self):
            return ga.Reals(problem.n_var, problem.xl, problem.xu)

        @ga.hookimpl
        def ga_fitness(self):
            return ga.Pareto(problem.evaluate, ["min"] * problem.n_obj, vectorized=True)

    return [member["fitness"] for member in ga.run(Plugin, evaluations=BUDGET, seed=seed).front]


def run_pymoo(problem, algorithm, seed):
    return minimize(problem, algorithm, ("n_eval", BUDGET), seed=seed).F


def run_nsga2(problem, seed):
    return run_pymoo(problem, NSGA2(POPULATION_SIZE), seed)


def run_nsga3(problem, seed):
    return run_pymoo(problem, NSGA3(create_directions(problem.n_obj, POPULATION_PARTITIONS)), seed)


def run_sms_emoa(problem, seed):
    if problem.n_obj > SMS_EMOA_MAX_OBJECTIVES:
        return [[np.nan] * problem.n_obj]
    return run_pymoo(problem, SMSEMOA(POPULATION_SIZE), seed)


SOLVERS = {
    "auto": run_auto,
    "pymoo, NSGA-II": run_nsga2,
    "pymoo, NSGA-III": run_nsga3,
    "pymoo, SMS-EMOA": run_sms_emoa,
}


def measure(solver_name, problem_name, seed):
    problem, true_front = load_problem(problem_name)
    front = np.array(SOLVERS[solver_name](problem, seed))
    if np.isnan(front).any():
        return [np.nan], BUDGET
    minima = true_front.min(axis=0)
    ranges = np.ptp(true_front, axis=0)
    return [moocore.igd_plus((front - minima) / ranges, (true_front - minima) / ranges)], BUDGET


def summarize_metrics(metrics_by_problem):
    return compute_geometric_mean([np.median(rows, axis=0) for rows in metrics_by_problem.values()])

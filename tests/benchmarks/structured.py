"""Compare `auto` on structured problems with a plain annealing loop that has twice the evaluations.

Usage: python tests/benchmarks/structured.py [FIRST_INSTANCE [INSTANCE_COUNT [SEED_COUNT]]]

Each ratio is the median cost of `auto` divided by that of the rival, so the goal is at most 1.
Instances from 100 were not used in development.
"""

import math
import random
import sys
from dataclasses import replace
from statistics import geometric_mean, median

from answers.families.orders import FAMILIES, solve_with_plain_annealing
from answers.measurement import split_evaluation

from ga_plugins import Partition, minimize

DEFAULT_ARGUMENTS = [100, 6, 3]
DEPOT = 0


def convert_to_routes(problem):
    """State the routing `problem`, an order with the depot as a separator, as a `Partition`."""
    stops = problem.genome.labels
    customers, vehicle_count = [stop for stop in stops if stop != DEPOT], stops.count(DEPOT) + 1

    def evaluate_routes(routes):
        return problem.function([stop for route in routes for stop in (*route, DEPOT)][:-1])

    genome = Partition(customers, (1, vehicle_count), ordered=True)
    return replace(problem, genome=genome, function=evaluate_routes)


def compute_feasible_cost(problem, solution):
    cost, violations = split_evaluation(problem.function(solution))
    return math.inf if any(violation > 0 for violation in violations) else cost


def run_auto(problem, seed):
    result = minimize(problem.function, problem.genome, evaluations=problem.budget // 2, seed=seed)
    return compute_feasible_cost(problem, result.best)


def run_rival(problem, seed):
    random.seed(seed)
    [solution] = solve_with_plain_annealing(problem, problem.budget, seed)
    return compute_feasible_cost(problem, solution)


def compare_family(family, convert_problem, instances, seeds):
    ratios = []
    for instance in instances:
        problem = FAMILIES[family](instance)
        cost = median(run_auto(convert_problem(problem), seed) for seed in seeds)
        rival_cost = median(run_rival(problem, seed) for seed in seeds)
        ratios.append(cost / rival_cost)
        print(
            f"{family} {instance}: auto {cost:.1f} in {problem.budget // 2} evaluations, "
            f"annealing {rival_cost:.1f} in {problem.budget}, ratio {ratios[-1]:.3f}"
        )
    print(f"{family}: geometric mean ratio {geometric_mean(ratios):.3f}")


def main():
    arguments = list(map(int, sys.argv[1:]))
    first_instance, instance_count, seed_count = arguments + DEFAULT_ARGUMENTS[len(arguments) :]
    instances, seeds = range(first_instance, first_instance + instance_count), range(seed_count)
    compare_family("orders/routing", convert_to_routes, instances, seeds)
    compare_family("orders/flexible_job_shop", lambda problem: problem, instances, seeds)


if __name__ == "__main__":
    main()

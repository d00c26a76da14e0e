"""BBOB: the ECDF of 51 targets from 1e2 to 1e-8, which is the fraction that the runs reach."""

from contextlib import suppress
from functools import partial

import ioh
import numpy as np
lazy import cma
lazy from scipy import optimize

import ga_plugins as ga

from .common import BudgetExhausted, average_problem_means

BUDGETS_PER_GENE = (100, 500, 1000)
COLUMNS = [f"{budget} per gene" for budget in BUDGETS_PER_GENE]
FINAL_TARGET = 1e-8
TARGETS = np.logspace(2, -8, 51)
BOUNDS = (-5, 5)
CMA_INITIAL_SIGMA = 2


def list_cases(is_tuning, gene_count=10):
    instance_ids = range(11, 17) if is_tuning else range(1, 5)
    return [
        (f"f{function_id}", function_id, instance_id, gene_count)
        for function_id in range(1, 25)
        for instance_id in instance_ids
    ]


def run_ga_plugins(objective, gene_count, budget, seed, goal, *, algorithm):
    ga.minimize(
        objective,
        [BOUNDS] * gene_count,
        algorithm=algorithm,
        evaluations=budget,
        seed=seed,
        stop_fitness=goal,
    )


def run_pycma(objective, gene_count, budget, seed, goal, *, function_name):
    rng = np.random.default_rng(seed)
    options = {"bounds": list(BOUNDS), "verbose": -9, "seed": seed, "ftarget": goal, "verb_log": 0}
    minimize = getattr(cma, function_name)
    sample_start = partial(rng.uniform, -4, 4, gene_count)
    minimize(objective, sample_start, CMA_INITIAL_SIGMA, options, restarts=20)


def run_scipy(objective, gene_count, budget, seed, goal, *, function_name, **options):
    minimize = getattr(optimize, function_name)
    minimize(objective, [BOUNDS] * gene_count, rng=seed, maxiter=10**6, **options)


GA_PLUGINS_SOLVERS = {
    name: partial(run_ga_plugins, algorithm=name) for name in ("auto", "cma:restarts=ipop")
}
SOLVERS = GA_PLUGINS_SOLVERS | {
    "pycma, IPOP": partial(run_pycma, function_name="fmin2"),
    "pycma, quadratic model": partial(run_pycma, function_name="fmin_lq_surr2"),
    "SciPy, dual annealing": partial(run_scipy, function_name="dual_annealing"),
    "SciPy, differential evolution": partial(
        run_scipy, function_name="differential_evolution", tol=0
    ),
}


def measure(solver_name, problem_name, function_id, instance_id, gene_count):
    problem = ioh.get_problem(function_id, instance_id, gene_count)
    budget = BUDGETS_PER_GENE[-1] * gene_count
    regrets = []

    def record_evaluation(solution):
        if len(regrets) == budget and solver_name not in GA_PLUGINS_SOLVERS:
            raise BudgetExhausted
        cost = problem(solution)
        regrets.append(cost - problem.optimum.y)
        return cost

    seed = 100 * function_id + instance_id
    goal = problem.optimum.y + FINAL_TARGET
    with suppress(BudgetExhausted):
        SOLVERS[solver_name](record_evaluation, gene_count, budget, seed, goal)
    best_regrets = [min(regrets[: per_gene * gene_count]) for per_gene in BUDGETS_PER_GENE]
    return [np.mean(regret <= TARGETS) for regret in best_regrets], len(regrets)


def summarize_metrics(metrics_by_problem):
    return average_problem_means(metrics_by_problem)

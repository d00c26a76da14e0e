"""ioh's 25 PBO functions on 100 bits, with 10,000 evaluations."""

import random
from functools import partial

import ioh
import numpy as np

import ga_plugins as ga

from .common import AnnealingSchedule, average_problem_means

BUDGET = 10_000
COLUMNS = ["success rate", "gap"]
TOLERANCE = 1e-9
# For functions with an unknown optimum: the best known merit factor, and an NK landscape's
# approximate optimum.
ESTIMATED_OPTIMA = {18: 8.65, 25: -0.25}
TRAP_FUNCTION_ID = 24
TRAP_BLOCK_LENGTH = 5
BASELINE_SAMPLE_SIZE = 200
POWER_LAW_EXPONENT = 1.5


def list_cases(is_tuning):
    length = 81 if is_tuning else 100
    seed_count = 8 if is_tuning else 10
    return [
        (f"f{function_id}", function_id, length, seed)
        for function_id in range(1, 26)
        for seed in range(seed_count)
    ]


def run_auto(objective, length, seed, goal):
    ga.maximize(objective, ga.Bits(length), evaluations=BUDGET, seed=seed, stop_fitness=goal)


def run_local_search(objective, length, seed, goal, *, sample_flip_count, temperature_factor=0.0):
    """Run a (1+1) search, which is simulated annealing if `temperature_factor` is positive."""
    random.seed(seed)
    schedule = AnnealingSchedule(temperature_factor, BUDGET)
    solution = [random.getrandbits(1) for _ in range(length)]
    score = objective(solution)
    for step in range(1, BUDGET):
        candidate = solution[:]
        for index in random.sample(range(length), sample_flip_count(length)):
            candidate[index] ^= 1
        gain = objective(candidate) - score
        if schedule.accept_change(-gain, step):
            solution = candidate
            score += gain
        if score >= goal:
            return


def sample_binomial_count(length):
    """Return a positive number of flips for standard bit mutation of `length` bits."""
    flip_count = 0
    while flip_count == 0:
        flip_count = np.random.default_rng(random.getrandbits(32)).binomial(length, 1 / length)
    return flip_count


def sample_power_law_count(length):
    """Return a number of flips for heavy-tailed mutation of `length` bits."""
    flip_counts = range(1, length // 2 + 1)
    return random.choices(flip_counts, [count**-POWER_LAW_EXPONENT for count in flip_counts])[0]


SOLVERS = {
    "auto": run_auto,
    "(1+1) EA": partial(run_local_search, sample_flip_count=sample_binomial_count),
    "fast GA": partial(run_local_search, sample_flip_count=sample_power_law_count),
    "annealing": partial(run_local_search, sample_flip_count=lambda _: 1, temperature_factor=1.0),
}


def measure(solver_name, problem_name, function_id, length, seed):
    if function_id == TRAP_FUNCTION_ID:
        length -= length % TRAP_BLOCK_LENGTH
    problem = ioh.get_problem(function_id, 1, length, ioh.ProblemClass.PBO)
    optimum = ESTIMATED_OPTIMA.get(function_id, problem.optimum.y)
    random_solutions = np.random.default_rng(0).integers(2, size=(BASELINE_SAMPLE_SIZE, length))
    baseline_score = np.median(problem(random_solutions.tolist()))
    problem.reset()

    goal = optimum - TOLERANCE
    SOLVERS[solver_name](problem, length, seed, goal)
    best_score = problem.state.current_best.y
    relative_gap = max((optimum - best_score) / (optimum - baseline_score), 0)
    return [best_score >= goal, relative_gap], problem.state.evaluations


def summarize_metrics(metrics_by_problem):
    return average_problem_means(metrics_by_problem)

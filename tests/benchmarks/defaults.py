"""Rank candidate default settings for each genome.

Every candidate runs on the same problems and seeds. Runs are ranked by their final cost, then by
their evaluation count. The output gives each candidate's mean rank, where lower is better.
"""

import argparse
import itertools
import logging
import math
from functools import partial

import numpy as np
from ga_problems.function import FUNCTIONS
from ga_problems.leadingones import count_leading_ones
from ga_problems.symbolic import ARITHMETIC
from ga_problems.tsp import TSP
from scipy.stats import rankdata

import ga_plugins as ga

SEEDS = range(3)


def create_problem(genome, compute_cost, goal=0, vectorized=True):
    class Problem:
        @ga.hookimpl
        def ga_individual(self):
            return genome

        @ga.hookimpl
        def ga_fitness(self):
            return ga.Minimize(compute_cost, vectorized=vectorized)

        @ga.hookimpl
        def ga_termination(self):
            return ga.Stop(fitness=goal)

    return Problem


def sample_integers(low, high, shape):
    return np.random.default_rng(0).integers(low, high, shape)


def generate_bit_problems():
    def compute_quadratic_form(couplings, genes):
        return np.vecdot(genes @ couplings, genes)

    for length in (30, 200):
        couplings = sample_integers(-9, 10, (length, length)).astype(float)
        yield create_problem(ga.Bits(length), lambda genes: (1 - genes).sum(axis=1))
        yield create_problem(
            ga.Bits(length), lambda genes: genes.shape[1] - count_leading_ones(genes)
        )
        yield create_problem(ga.Bits(length), partial(compute_quadratic_form, couplings), goal=None)


def generate_integer_problems():
    def compute_distance(target, genes):
        return abs(genes - target).sum(axis=1)

    def compute_coupled_distance(target, couplings, genes):
        return abs((genes - target) @ couplings).sum(axis=1)

    for length, high in ((5, 1000), (40, 20)):
        target = sample_integers(0, high, length)
        couplings = sample_integers(-3, 4, (length, length))
        for compute_cost in (
            partial(compute_distance, target),
            partial(compute_coupled_distance, target, couplings),
        ):
            yield create_problem(ga.Ints(length, 0, high), compute_cost)


def generate_text_problems():
    def count_mismatches(target, genes):
        return (genes != target).sum(axis=1)

    for length in (15, 40, 150):
        target = sample_integers(0, 27, length)
        yield create_problem(ga.Text(length), partial(count_mismatches, target))


def generate_real_problems():
    function_names = ("sphere", "rosenbrock", "rastrigin", "schwefel")
    for length, name in itertools.product((5, 30), function_names):
        function, bound = FUNCTIONS[name]
        # The bounds are asymmetric, so that a bias towards the centre is no advantage.
        yield create_problem(ga.Reals(length, -bound / 2, bound), function, goal=1e-8)


def generate_permutation_problems():
    def compute_weighted_completion_time(durations, weights, genes):
        return np.vecdot(durations[genes].cumsum(axis=1), weights[genes])

    def compute_assignment_cost(costs, genes):
        return costs[range(len(costs)), genes].sum(axis=1)

    for length in (20, 60):
        durations, weights = sample_integers(1, 100, (2, length))
        for compute_cost in (
            TSP(cities=length).map.compute_tour_lengths,
            partial(compute_weighted_completion_time, durations, weights),
            partial(compute_assignment_cost, sample_integers(0, 100, (length, length))),
        ):
            yield create_problem(ga.Permutation(length), compute_cost)


def generate_tree_problems():
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, 20))

    def compute_error(expected, formula):
        with np.errstate(all="ignore"):
            mean_error = np.abs(formula(x, y) - expected).mean()
            return np.nan_to_num(mean_error, nan=np.inf, posinf=np.inf)

    for expected in (x**4 + x**3 + x**2 + x, x * x * y - y + 0.5, np.exp(x) * y):
        genome = ga.Tree(ARITHMETIC, ["x", "y"], (-2, 2))
        yield create_problem(genome, partial(compute_error, expected), goal=1e-9, vectorized=False)


def generate_mixed_problems():
    # The first letter of a part's name selects its domain and its cost function.
    domains = {"n": ga.Int(1, 50), "r": ga.Real(1e-6, 1, log=True), "c": ga.Choice(list("abcde"))}
    cost_functions = {
        "n": lambda value: abs(value - 7),
        "r": lambda value: abs(math.log(value) + 5),
        "c": lambda value: 0 if value == "d" else 1,
    }

    def compute_cost(solution):
        return sum(cost_functions[name[0]](value) for name, value in solution.items())

    for copy_count in (1, 3, 8):
        parts = {
            f"{prefix}{index}": domain
            for prefix, domain in domains.items()
            for index in range(copy_count)
        }
        yield create_problem(ga.Mixed(**parts), compute_cost, goal=1e-3, vectorized=False)


PROBLEM_GENERATORS = {
    "bits": generate_bit_problems,
    "ints": generate_integer_problems,
    "text": generate_text_problems,
    "reals": generate_real_problems,
    "permutation": generate_permutation_problems,
    "tree": generate_tree_problems,
    "mixed": generate_mixed_problems,
}
COMMON_GRID = {"population": [30, 100], "mutpb": [0.5, 1.0]}
DISCRETE_CROSSOVER_GRID = {"crossover": ["cxUniform", "cxTwoPoint"]}
ELITISM_GRID = {"algorithm": ["simple", "simple:elites=1", "simple:elites=3"]}
GRIDS = {
    "bits": DISCRETE_CROSSOVER_GRID | COMMON_GRID,
    "ints": DISCRETE_CROSSOVER_GRID | {"mutation": ["mutStep", "mutUniformInt"]} | COMMON_GRID,
    "text": DISCRETE_CROSSOVER_GRID | COMMON_GRID,
    "reals": {"crossover": ["cxBlend", "cxSimulatedBinaryBounded", "cxUniform"]} | COMMON_GRID,
    "permutation": {
        "crossover": ["cxOrdered", "cxPartialyMatched"],
        "mutation": ["mutReorder", "mutInversion"],
        "population": [30, 100],
    },
    "tree": {"population": [100, 300]},
    "mixed": {"population": [20, 50], "mutpb": [0.5, 1.0]},
}
DEFAULT_RUN_SETTINGS = {"evaluations": 20_000, "engine": "array"}
RUN_SETTINGS = {"tree": {"evaluations": 10_000}, "mixed": {"evaluations": 2_000}}


def rank_candidates(problem, candidates, run_settings):
    """Return the mean normalized rank of each of `candidates` on `problem` with `run_settings`."""
    outcomes = []
    for candidate, seed in itertools.product(candidates, SEEDS):
        result = ga.run(problem, seed=seed, **run_settings, **candidate)
        goal = result.settings.get("stop_fitness")
        outcomes.append((max(result.fitness, goal or -math.inf), result.evaluations))
    sorted_outcomes = sorted(outcomes)
    ranks = rankdata([sorted_outcomes.index(outcome) for outcome in outcomes])
    return ranks.reshape(len(candidates), -1).mean(axis=1) / len(outcomes)


def report_grid(genome_name, grid):
    candidates = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    run_settings = RUN_SETTINGS.get(genome_name, DEFAULT_RUN_SETTINGS)
    problems = PROBLEM_GENERATORS[genome_name]()
    rank_table = np.array([rank_candidates(item, candidates, run_settings) for item in problems])
    for index in np.argsort(rank_table.mean(axis=0)):
        ranks = rank_table[:, index]
        print(f"{genome_name} {ranks.mean():.2f} {ranks.round(1)} {candidates[index]}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("genomes", nargs="*", choices=list(GRIDS), help="all by default")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for genome_name in arguments.genomes or GRIDS:
        report_grid(genome_name, GRIDS[genome_name])
        report_grid(genome_name, ELITISM_GRID)


if __name__ == "__main__":
    main()

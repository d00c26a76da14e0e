"""Time every operator, algorithm, genome and bundled problem, to find the slow code paths.

Print the microseconds per evaluation. An outlier also gets its ratio to the fastest in its group.
"""

import argparse
import itertools
import logging
import operator
import os
import subprocess
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

import ga_plugins as ga
from ga_plugins.api.functions import create_plugin_source
from ga_plugins.operators.binding import find_incompatibility
from ga_plugins.operators.builtin import BUILTIN_OPERATORS

SIZES = [(20, 40), (200, 400)]  # Each is a gene count and a population size.
REPETITIONS = 3  # The first run includes the imports.
FIXED_EVALUATIONS = 5000
OUTLIER_RATIO = 10
MULTI_OBJECTIVE_COUNT = 3
BROOD_SIZE = 10
GENERATIONAL_ALGORITHMS = ("simple", "mu-plus-lambda", "mu-comma-lambda", "truncation", "islands")
ADAPTIVE_ALGORITHMS = ("cma", "cma:restarts=ipop", "de", "ga")
INCREMENTAL_ALGORITHMS = ("steady-state", "one-plus-one", "annealing", "random", "coordinates")
MULTI_OBJECTIVE_ALGORITHMS = ("nsga2", "nsga3", "spea2", "front")
SIZE_PARAMETERS = {
    "onemax": "length",
    "leadingones": "length",
    "function": "dimensions",
    "tsp": "cities",
    "knapsack": "items",
    "zdt": "dimensions",
    "bbob": "dimensions",
    "pbo": "length",
}


def create_problem(genome, objective_count=1):
    if objective_count == 1:
        fitness = ga.Minimize(lambda genes: genes @ np.arange(genes.shape[1]), vectorized=True)
    else:
        fitness = ga.Pareto(
            lambda genes: (genes[:, 0], genes[:, 1], genes[:, 2] - genes[:, :2].sum(axis=1)),
            ["min"] * MULTI_OBJECTIVE_COUNT,
            vectorized=True,
        )
    return create_plugin_source("sample", genome, fitness)


def create_basic_genomes(gene_count):
    return [
        ga.Bits(gene_count),
        ga.Ints(gene_count, 0, 9),
        ga.Reals(gene_count, 0, 1),
        ga.Permutation(gene_count),
        ga.Subset(gene_count, 5),
    ]


def time_run(problem, **settings):
    """Return the minimum microseconds per evaluation of running `problem` with `settings`."""
    settings = {"evaluations": 10**8, "seconds": 0.1, "seed": 1} | settings
    results = [ga.run(problem, **settings) for _ in range(REPETITIONS)]
    return min(1e6 * result.seconds / result.evaluations for result in results)


def time_alternatives(problem, setting_name, values, **settings):
    """Time `problem` with `settings` for each of the `values` of `setting_name`."""
    return {value: time_run(problem, **{setting_name: value}, **settings) for value in values}


def time_command(problem_name, size_parameter, size):
    """Return the microseconds per evaluation of a process that runs `problem_name` at `size`."""
    command = [sys.executable, "-m", "ga_plugins", "run", problem_name, "--no-save"]
    options = [f"--evaluations={FIXED_EVALUATIONS}", f"--{size_parameter}={size}"]
    start_time = time.perf_counter()
    subprocess.run([*command, *options], check=True, capture_output=True)
    return 1e6 * (time.perf_counter() - start_time) / FIXED_EVALUATIONS


def list_compatible_operators(role, genome, objective_count):
    return [
        spec
        for spec in BUILTIN_OPERATORS
        if spec.role == role and not find_incompatibility(spec, genome, objective_count)
    ]


def time_operators(gene_count, settings):
    for genome, role in itertools.product(
        create_basic_genomes(gene_count), ("crossover", "mutation")
    ):
        specs = list_compatible_operators(role, genome, 1)
        names = [spec.name for spec in specs if not spec.adaptive]
        times = time_alternatives(create_problem(genome), role, names, **settings)
        yield f"{role}s on {genome.kind}", times
    genome = ga.Reals(gene_count, 0, 1)
    for objective_count in (1, MULTI_OBJECTIVE_COUNT):
        specs = list_compatible_operators("selection", genome, objective_count)
        names = [spec.name for spec in specs]
        problem = create_problem(genome, objective_count)
        times = time_alternatives(
            problem, "selection", names, algorithm="mu-plus-lambda", **settings
        )
        yield f"selections, {objective_count} objectives", times


def time_algorithms(gene_count, settings):
    genome = ga.Reals(gene_count, 0, 1)
    problem = create_problem(genome)
    times = time_alternatives(problem, "algorithm", GENERATIONAL_ALGORITHMS, **settings)
    brood_settings = settings | {"population": settings["population"] // BROOD_SIZE}
    times["brood"] = time_run(problem, algorithm=f"brood:children={BROOD_SIZE}", **brood_settings)
    yield "generational algorithms", times
    times = time_alternatives(problem, "algorithm", ADAPTIVE_ALGORITHMS, **settings)
    yield "adaptive algorithms", times
    times = time_alternatives(problem, "algorithm", INCREMENTAL_ALGORITHMS, engine="array")
    yield "incremental algorithms", times
    problem = create_problem(genome, MULTI_OBJECTIVE_COUNT)
    times = time_alternatives(problem, "algorithm", MULTI_OBJECTIVE_ALGORITHMS, **settings)
    yield "multi-objective algorithms", times


def time_genomes(gene_count, settings):
    genomes = create_basic_genomes(gene_count)
    genomes += [ga.Text(gene_count), ga.Simplex(gene_count), ga.Choices("abc", gene_count)]
    times = {
        type(genome).__name__: time_run(create_problem(genome), **settings) for genome in genomes
    }
    yield "genomes", times

    genomes += [
        ga.Mixed(a=ga.Bits(gene_count), b=ga.Real(0, 1)),
        ga.Tree([operator.add], constants=(0, 1)),
    ]
    scores = itertools.cycle(np.random.default_rng(1).random(10_007).tolist())
    fitness = ga.Minimize(lambda solution: next(scores), noisy=False)
    budget = {"evaluations": FIXED_EVALUATIONS, "seconds": None}
    times = {
        type(genome).__name__: time_run(create_plugin_source("sample", genome, fitness), **budget)
        for genome in genomes
    }
    yield "genomes under auto", times


def time_problems(gene_count, settings):
    problems = SIZE_PARAMETERS.items()
    times = {
        name: time_run(name, **{parameter: gene_count}, **settings) for name, parameter in problems
    }
    yield "problems", times
    times = {name: time_command(name, parameter, gene_count) for name, parameter in problems}
    yield "commands", times


def print_group(title, microseconds_by_name):
    minimum = min(microseconds_by_name.values())
    cells = []
    for name, microseconds in microseconds_by_name.items():
        cell = f"{name} {microseconds:.2g}"
        if microseconds > OUTLIER_RATIO * minimum:
            cell += f" ({microseconds / minimum:.0f}x)"
        cells.append(cell)
    print(f"  {title}: {', '.join(cells)}", flush=True)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    logging.disable()
    for gene_count, population_size in SIZES:
        print(f"\n{gene_count} genes, a population of {population_size}")
        settings = {"engine": "array", "population": population_size}
        for time_groups in (time_operators, time_algorithms, time_genomes, time_problems):
            for title, microseconds_by_name in time_groups(gene_count, settings):
                print_group(title, microseconds_by_name)


if __name__ == "__main__":
    main()

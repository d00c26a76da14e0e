"""ga-plugins through its public `run` function, with the history and stop rules enabled."""

from contextlib import redirect_stderr
from dataclasses import dataclass
from io import StringIO

from workloads import BOUNDS, CXPB, ETA, MUTPB, SIGMA, TOURNAMENT_SIZE

import ga_plugins as ga


def create_problem(workload, objective):
    gene_count = workload.gene_count

    @dataclass(frozen=True)
    class Benchmark:
        @ga.hookimpl
        def ga_individual(self):
            if workload.problem in BOUNDS:
                return ga.Reals(gene_count, *BOUNDS[workload.problem])
            return (
                ga.Bits(gene_count) if workload.problem == "onemax" else ga.Permutation(gene_count)
            )

        @ga.hookimpl
        def ga_fitness(self):
            if workload.problem == "zdt1":
                return ga.Pareto(objective, ["min", "min"], vectorized=True)
            fitness_class = ga.Maximize if workload.problem == "onemax" else ga.Minimize
            return fitness_class(objective, vectorized=True)

    return Benchmark()


def create_settings(workload, generations):
    gene_rate = 1 / workload.gene_count
    crossover, mutation = {
        "onemax": ("cxTwoPoint", f"mutFlipBit:indpb={gene_rate}"),
        "rosenbrock": ("cxUniform:indpb=0.5", f"mutGaussian:sigma={SIGMA},indpb={gene_rate}"),
        "tsp": ("cxOrdered", "mutInversion"),
        "zdt1": (
            f"cxSimulatedBinaryBounded:eta={ETA}",
            f"mutPolynomialBounded:eta={ETA},indpb={gene_rate}",
        ),
    }[workload.problem]
    shared_settings = {"crossover": crossover, "mutation": mutation, "cxpb": CXPB, "seed": 1}
    shared_settings |= {
        "population": workload.population_size,
        "generations": generations,
        "seconds": 3600,
    }
    if workload.problem == "zdt1":
        return shared_settings | {"algorithm": "nsga2", "mutpb": 1.0}
    return shared_settings | {
        "algorithm": "simple:elites=0",
        "selection": f"selTournament:tournsize={TOURNAMENT_SIZE}",
        "mutpb": MUTPB,
        # These rules are checked in every generation and never met.
        "stagnation": generations + 1,
        "stop_fitness": workload.gene_count + 1 if workload.problem == "onemax" else -1,
    }


def prepare_run(workload, engine):
    problem = create_problem(workload, workload.create_objective())

    def evolve(generations, **extra_settings):
        with redirect_stderr(StringIO()):  # Long runs print a hint about the array engine.
            result = ga.run(
                problem, engine=engine, **create_settings(workload, generations), **extra_settings
            )
        assert result.generations == generations
        if workload.problem == "zdt1":
            return min(sum(member["fitness"]) for member in result.front)
        return result.fitness

    return evolve

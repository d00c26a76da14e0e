"""Self-adaptive and non-uniform mutation, against reference results."""

import random

import numpy as np
import pytest
from deap import algorithms, base, tools
from helpers import ENGINES, compute_sphere, create_problem

from ga_plugins import Minimize, Reals, run

Individual = type("Individual", (list,), {})
Cost = type("Cost", (base.Fitness,), {"weights": (-1.0,)})


def test_deaps_evolution_strategy_example_gives_its_own_result():
    def clamp_step_sizes(children):
        for child in children:
            child.strategy = [max(step, 0.5) for step in child.strategy]
        return children

    def run_deap_example(seed):
        random.seed(seed)
        toolbox = base.Toolbox()
        toolbox.register("mate", lambda a, b: clamp_step_sizes(tools.cxESBlend(a, b, 0.1)))
        toolbox.register("mutate", lambda a: clamp_step_sizes(tools.mutESLogNormal(a, 1.0, 0.03)))
        toolbox.register("select", tools.selTournament, tournsize=3)
        toolbox.register("evaluate", lambda x: (compute_sphere(x),))
        population = [Individual(random.uniform(4, 5) for _ in range(30)) for _ in range(10)]
        for individual in population:
            individual.fitness, individual.strategy = (
                Cost(),
                [random.uniform(0.5, 3) for _ in range(30)],
            )
        population, _ = algorithms.eaMuCommaLambda(
            population, toolbox, 10, 100, 0.6, 0.3, 100, verbose=False
        )
        return min(map(compute_sphere, population))

    settings = {"algorithm": "mu-comma-lambda:offspring=100", "population": 10, "generations": 100}
    settings |= {"mutation": "mutESLogNormal:indpb=0.03,first=1.75,least=0.5", "mutpb": 0.3}
    settings |= {"crossover": "cxESBlend", "cxpb": 0.6, "selection": "selTournament"}
    plugin = create_problem(Reals(30, 4, 5, bounded=False), Minimize(compute_sphere))
    mean_fitness = np.mean([run(plugin, seed=seed, **settings).fitness for seed in range(3)])
    assert mean_fitness == pytest.approx(
        np.mean([run_deap_example(seed) for seed in range(3)]), rel=0.35
    )


def test_non_uniform_steps_shrink_with_the_budget():
    for engine in ENGINES:
        settings = {
            "crossover": "none",
            "population": 10,
            "evaluations": 4000,
            "engine": engine,
            "seed": 1,
        }
        assert (
            run(
                "function", dimensions=2, mutation="mutNonUniform", stop_fitness=-1, **settings
            ).fitness
            < 1e-12
        )

"""The engines repair genes before evaluation, and keep each score with its genes."""

import random
from dataclasses import dataclass

import pytest
from helpers import ENGINES, compute_sphere, create_problem, record_calls

import ga_plugins as ga
from ga_plugins import Bits, Minimize, Reals, run

CONFIGURATIONS = [{}, *({"engine": engine, "population": 20} for engine in ENGINES)]


class FiveOnes(Bits):
    def repair(self, genes):
        while sum(genes) != 5:
            genes[random.randrange(30)] = 1 if sum(genes) < 5 else 0


class NormalizedReals(Reals):
    def repair(self, genes):
        genes[:] = [gene / sum(genes) for gene in genes] if sum(genes) else [0.25] * 4


@pytest.mark.parametrize("settings", CONFIGURATIONS)
def test_every_evaluated_solution_is_repaired(settings):
    function, log = record_calls(sum)
    assert ga.maximize(function, FiveOnes(30), evaluations=300, **settings).fitness == 5
    ga.maximize(
        function,
        NormalizedReals(4, 0, 1),
        evaluations=300,
        **settings | ({"algorithm": "cma"} if settings else {}),
    )
    assert {round(score, 9) for _, score in log} == {5, 1}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(8))
def test_any_chain_of_engine_operations_gives_correct_scores(engine, seed):
    @dataclass
    class RandomOperations(ga.Algorithm):
        name = "chain"

        def step(self, engine, population):
            current = population
            for _ in range(5):
                current = random.choice(
                    [
                        lambda individuals: engine.breed(individuals, 9),
                        engine.vary,
                        lambda individuals: engine.vary_or(individuals, 8),
                        lambda individuals: engine.select(individuals, 7),
                        lambda individuals: engine.best(individuals, 5),
                        lambda individuals: engine.join(individuals, population),
                        lambda individuals: engine.take(individuals, [0, 2, 2, 1]),
                        engine.score,
                    ]
                )(current)
            current = engine.score(current)
            assert engine.scores(current)[:, 0].tolist() == list(
                map(compute_sphere, engine.genes(current))
            )
            return engine.best(engine.join(current, population), 10)

    plugin = create_problem(
        Reals(3, -1, 1), Minimize(compute_sphere), algorithms=[RandomOperations]
    )
    result = run(
        plugin,
        algorithm="chain",
        engine=engine,
        population=10,
        generations=15,
        cxpb=0.5,
        mutpb=0.3,
        seed=seed,
    )
    assert result.fitness == compute_sphere(result.best)

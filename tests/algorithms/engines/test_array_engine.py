"""The optimizations of the array engine preserve scores, genes and seeding."""

import numpy as np
import pytest
from helpers import create_problem

from ga_plugins import Bits, Maximize, Minimize, Permutation, Reals, Stop, run
from ga_plugins.utils.rng import RandomStreams

ALGORITHMS = ["simple:elites=2", "mu-plus-lambda", "mu-comma-lambda", "truncation", "brood"]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("population", [5, 12])
def test_every_score_belongs_to_its_genes(algorithm, population):
    score_matches = []

    def check_scores(progress):
        score_matches.append(progress.scores == [sum(solution) for solution in progress.population])

    plugin = create_problem(Reals(5, 0, 1), Maximize(sum), termination=Stop(when=check_scores))
    variation_settings = {"crossover": "cxBlend", "cxpb": 0.3, "mutpb": 0.4}
    run(
        plugin,
        engine="array",
        algorithm=algorithm,
        population=population,
        generations=9,
        seed=1,
        **variation_settings,
    )
    assert score_matches == [True] * 10


@pytest.mark.parametrize("genome", [Bits(300), Permutation(300)])
def test_a_fitness_gets_a_wide_copy(genome):
    def score_and_overwrite(genes):
        scores = (genes * 100_000).sum(axis=1)
        genes[:] = -1
        return scores

    plugin = create_problem(genome, Minimize(score_and_overwrite, vectorized=True))
    result = run(plugin, engine="array", population=400, generations=3, seed=1)
    assert result.fitness == 100_000 * sum(result.best)
    assert np.min(result.population) == 0


@pytest.mark.parametrize("population", [50, 200, 300])
def test_a_fitness_that_never_draws_is_seeded_only_at_first(monkeypatch, population):
    seed_calls, seed_evaluation = [], RandomStreams.seed_evaluation

    def record_seeding(*arguments):
        seed_calls.append(arguments)
        seed_evaluation(*arguments)

    monkeypatch.setattr(RandomStreams, "seed_evaluation", record_seeding)
    plugin = create_problem(Bits(20), Maximize(lambda bits: bits.sum(axis=1), vectorized=True))
    run(plugin, engine="array", population=population, generations=100, seed=1)
    assert 0 < len(seed_calls) < 50

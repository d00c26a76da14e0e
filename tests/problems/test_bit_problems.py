import itertools

import numpy as np
import pytest
from ga_problems.leadingones import count_leading_ones
from ga_problems.onemax import count_ones

import ga_plugins as ga


@pytest.mark.parametrize("length", [1, 2, 7])
def test_scores_of_every_short_string(length):
    strings = list(itertools.product([0, 1], repeat=length))
    assert count_ones(np.array(strings)).tolist() == [bits.count(1) for bits in strings]
    assert count_leading_ones(np.array(strings)).tolist() == [
        (*bits, 0).index(0) for bits in strings
    ]


@pytest.mark.parametrize("problem", ["onemax", "leadingones"])
@pytest.mark.parametrize("length", [1, 60])
def test_defaults_reach_the_optimum_and_stop(problem, length):
    result = ga.run(problem, length=length, seed=0)
    assert result.best == [1] * length
    assert result.evaluations < result.settings["evaluations"]


@pytest.mark.parametrize(
    ("problem", "mutation", "mean", "standard_deviation", "run_count"),
    [
        ("onemax", "mutFlipOne", 449.42, 126.10, 30),
        ("onemax", "mutFlipBit", 1069.54, 338.33, 16),
        ("leadingones", "mutFlipOne", 5000, 863.13, 6),
        ("leadingones", "mutFlipBit", 8573.40, 1542.42, 5),
    ],
)
def test_one_plus_one_takes_its_exact_mean_time(
    problem, mutation, mean, standard_deviation, run_count
):
    settings = {"algorithm": "mu-plus-lambda", "population": 1, "mutation": mutation}
    generation_counts = [
        ga.run(problem, seed=seed, **settings).generations for seed in range(run_count)
    ]
    assert np.mean(generation_counts) == pytest.approx(
        mean, abs=3 * standard_deviation / run_count**0.5
    )

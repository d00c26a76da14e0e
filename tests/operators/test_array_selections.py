"""The array form of a selection has the same distribution as its function."""

import random

import numpy as np
import pytest
from deap import base, tools
from helpers import compare_distributions

from ga_plugins.operators.builtin import BUILTIN_OPERATORS
from ga_plugins.operators.selection.nsga3 import select_nsga3

ARRAY_FORMS = {spec.name: spec.array for spec in BUILTIN_OPERATORS if spec.array}
FUNCTIONS = {spec.name: spec.function for spec in BUILTIN_OPERATORS}
SAMPLE_COUNT = 12_000
# The tests are seeded. At this level, a change of seed is unlikely to cause a false positive.
SIGNIFICANCE_LEVEL = 1e-5


@pytest.fixture(autouse=True)
def seed_random():
    random.seed(1)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def create_individuals(scores, sign=-1.0):
    """Return DEAP individuals with `scores` and the weight `sign`, each holding its row index."""
    fitness = type("Fitness", (base.Fitness,), {"weights": (sign,) * len(scores[0])})
    individuals = [type("Individual", (list,), {})([row]) for row in range(len(scores))]
    for individual, values in zip(individuals, scores, strict=True):
        individual.fitness = fitness(tuple(values))
    return individuals


def select_with_oracle(name, individuals, k, **parameters):
    """Return the indices that DEAP's function `name`, or else the built-in one, selects."""
    oracle = getattr(tools, name, None) or FUNCTIONS[name]
    return [individual[0] for individual in oracle(individuals, k, **parameters)]


SINGLE_OBJECTIVE_COSTS = [[3.0], [1.0], [np.inf], [1.0], [2.0]]
TWO_OBJECTIVE_COSTS = [[1, 5], [2, 3], [2, 3], [4, 1], [2, 6], [5, 5], [3, 2.5], [1, 7]]


@pytest.mark.parametrize(
    ("name", "costs", "k", "parameters"),
    [
        ("selRandom", SINGLE_OBJECTIVE_COSTS, 2, {}),
        ("selRank", SINGLE_OBJECTIVE_COSTS, 2, {"pressure": 2.0}),
        ("selRank", TWO_OBJECTIVE_COSTS, 2, {"pressure": 1.5}),
        ("selTournament", SINGLE_OBJECTIVE_COSTS, 2, {"tournsize": 3}),
        ("selTournament", TWO_OBJECTIVE_COSTS, 2, {"tournsize": 2}),
        ("selTournamentDCD", TWO_OBJECTIVE_COSTS, 4, {}),
        ("selTournamentDCD", TWO_OBJECTIVE_COSTS[:4], 4, {}),
    ],
)
def test_random_selection(rng, name, costs, k, parameters):
    individuals = create_individuals(costs)
    if name == "selTournamentDCD":
        tools.emo.assignCrowdingDist(individuals)
    actual = np.array(
        [ARRAY_FORMS[name](np.array(costs, float), k, rng, **parameters) for _ in range(5000)]
    )
    expected = np.array(
        [select_with_oracle(name, individuals, k, **parameters) for _ in range(5000)]
    )
    for start in range(k - 1):
        assert (
            compare_distributions(actual[:, start : start + 2], expected[:, start : start + 2])
            > SIGNIFICANCE_LEVEL
        )


@pytest.mark.parametrize("name", ["selRoulette", "selStochasticUniversalSampling"])
def test_selection_by_weight(rng, name):
    weights = np.array([0.0, 1.0, 4.0, 0.5, 2.5, 0.0])
    individuals = create_individuals(weights[:, None], sign=1.0)
    actual = [ARRAY_FORMS[name](weights, 3, rng) for _ in range(5000)]
    expected = [random.sample(select_with_oracle(name, individuals, 3), 3) for _ in range(5000)]
    assert compare_distributions(actual, expected) > SIGNIFICANCE_LEVEL
    assert weights[np.array(actual)].all()


@pytest.mark.parametrize("name", ["selBest", "selWorst"])
@pytest.mark.parametrize("objective_count", [1, 2])
def test_sorting_selection_is_exact(rng, name, objective_count):
    costs = rng.integers(0, 8, (60, objective_count)).astype(float)
    if objective_count == 1:
        costs[::7] = np.inf
    for k in (0, 1, 5, 14, 40, 60):
        assert ARRAY_FORMS[name](costs, k, rng).tolist() == select_with_oracle(
            name, create_individuals(costs), k
        )


@pytest.mark.parametrize("objective_count", [1, 2, 3])
def test_nsga2_keeps_the_same_individuals(rng, objective_count):
    for _ in range(10):
        costs = rng.random((60, objective_count))
        costs[:10] = costs[10:20]
        individuals = create_individuals(costs)
        for k in (1, 7, 30, 59, 60):
            actual, expected = (
                ARRAY_FORMS["selNSGA2"](costs, k, rng),
                select_with_oracle("selNSGA2", individuals, k),
            )
            assert len(set(actual)) == k
            # The ends of a front tie at an infinite distance, and either may be kept.
            for row in set(actual) ^ set(expected):
                assert (
                    individuals[row].fitness.crowding_dist
                    == individuals[expected[-1]].fitness.crowding_dist
                )


@pytest.mark.parametrize("size", [1, 2, 5, 8])
@pytest.mark.parametrize("k", [0, 1, 5, 8, 19])
def test_dcd_accepts_any_population_size_and_k(rng, size, k):
    selected = ARRAY_FORMS["selTournamentDCD"](np.array(TWO_OBJECTIVE_COSTS[:size], float), k, rng)
    assert len(selected) == k
    assert set(selected) <= set(range(size))


def test_spea2_truncates_a_front_as_deap_does(rng):
    costs = rng.dirichlet([1, 1, 1], 60)
    expected = sorted(index for (index,) in tools.selSPEA2(create_individuals(costs), 25))
    assert ARRAY_FORMS["selSPEA2"](costs, 25, rng).tolist() == expected
    layered_costs = np.concatenate([costs[:10] + shift for shift in (2, 0, 1)])
    assert sorted(ARRAY_FORMS["selSPEA2"](layered_costs, 20, rng)) == list(range(10, 30))


def test_nsga3_keeps_each_row_as_often_as_deap_does(rng):
    np.random.seed(1)
    costs = rng.dirichlet([1, 1, 1], 30) + rng.random((30, 1)) / 5
    actual = [ARRAY_FORMS["selNSGA3"](costs, 12, rng) for _ in range(600)]
    expected = [np.ravel(select_nsga3(create_individuals(costs), 12)) for _ in range(600)]
    frequencies = [np.bincount(np.ravel(rows), minlength=30) / 600 for rows in (actual, expected)]
    assert frequencies[0] == pytest.approx(frequencies[1], abs=0.1)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("selLexicase", {}),
        ("selEpsilonLexicase", {"epsilon": 1.0}),
        ("selAutomaticEpsilonLexicase", {}),
    ],
)
def test_lexicase_selects_each_row_as_often_as_deap_does(rng, name, parameters):
    costs = rng.integers(5, size=(40, 4)).astype(float)
    expected = getattr(tools, name)(create_individuals(costs), 3000, **parameters)
    assert (
        compare_distributions(
            ARRAY_FORMS[name](costs, SAMPLE_COUNT, rng, **parameters)[:, None], expected
        )
        > SIGNIFICANCE_LEVEL
    )

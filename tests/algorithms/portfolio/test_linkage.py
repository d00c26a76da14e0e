"""`linkage`: the additive model, its detection, and the pyramid."""

import math
from itertools import product

import numpy as np
import pytest
from helpers import create_problem, get_outcome
from sklearn.metrics import mutual_info_score

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.linkage_model import AdditiveModel
from ga_plugins.algorithms.portfolio.linkage_pyramid import compute_distances, find_clusters


def create_traps(count, size=4):
    groups = np.random.default_rng(0).permutation(count * size).reshape(count, size)

    def compute_cost(bits):
        ones = np.array(bits)[groups].sum(axis=1)
        return float(np.where(ones == size, 0, ones + 1).sum())

    return compute_cost


def test_the_model_reproduces_a_sum_of_tables_and_finds_its_minimum():
    rng, option_counts = np.random.default_rng(0), [2, 3, 2, 4, 3]
    scopes = [(0, 1, 2), (2, 3), (1, 3, 4)]
    tables = [rng.normal(size=[option_counts[gene] for gene in scope]) for scope in scopes]

    def compute_cost(row):
        return sum(
            table[tuple(row[gene] for gene in scope)]
            for scope, table in zip(scopes, tables, strict=True)
        )

    model = AdditiveModel(option_counts)
    model.add_cost((), compute_cost([0] * 5))
    for scope in scopes:
        for assignment in model.list_missing_assignments(scope):
            model.add_cost(assignment, compute_cost(dict.fromkeys(range(5), 0) | dict(assignment)))
    rows = list(product(*map(range, option_counts)))
    predictions = [model.predict_cost(np.array(row)) for row in rows]
    assert predictions == pytest.approx(list(map(compute_cost, rows)))
    row, is_exact = model.minimize_cost(np.zeros(5, int), rng)
    assert (tuple(row), is_exact) == (min(rows, key=compute_cost), True)


def test_the_distances_follow_from_the_mutual_information():
    rows = np.random.default_rng(0).integers(3, size=(40, 2))
    first, second = rows.T
    shared = mutual_info_score(first, second)
    joint = mutual_info_score(first, first) + mutual_info_score(second, second) - shared
    assert compute_distances(rows) == pytest.approx([1 - shared / joint])


def test_genes_that_vary_together_are_one_cluster():
    rng = np.random.default_rng(0)
    rows = rng.integers(2, size=(30, 2))[:, [0, 1, 0, 1, 0]]
    assert list(map(sorted, find_clusters(rows, rng))) == [[0, 2, 4], [1, 3]]


@pytest.mark.parametrize(("exponent", "count", "budget"), [(1, 15, 2000), (0.5, 6, 3000)])
def test_it_solves_shuffled_traps_whether_or_not_they_are_additive(exponent, count, budget):
    traps = create_traps(count)
    result = ga.minimize(
        lambda bits: traps(bits) ** exponent,
        ga.Bits(4 * count),
        algorithm="linkage",
        evaluations=budget,
        stop_fitness=0,
        seed=1,
    )
    assert result.best == [1] * (4 * count)


def test_it_solves_a_mixed_genome_with_a_constant_gene():
    genome = ga.Mixed(word=ga.Text(5, "abcde"), levels=ga.Ints(3, [-3, 7, 0], [3, 7, 4]))

    def compute_cost(value):
        errors = sum(a != b for a, b in zip(value["word"], "decab", strict=True))
        return errors + abs(value["levels"][0] * value["levels"][2] + 12)

    result = ga.minimize(compute_cost, genome, algorithm="linkage", evaluations=400, seed=1)
    assert result.best == {"word": "decab", "levels": [-3, 7, 4]}


@pytest.mark.parametrize(
    "penalty", [math.inf, 1e308, ga.Evaluation(0, violation=1)], ids=["inf", "large", "constraint"]
)
def test_it_avoids_penalized_solutions(penalty):
    result = ga.minimize(
        lambda bits: penalty if bits[0] and bits[1] else -sum(bits) - bits[0],
        ga.Bits(12),
        algorithm="linkage",
        evaluations=300,
        seed=1,
    )
    assert result.best == [1, 0] + [1] * 10


def test_it_exhausts_one_gene():
    result = ga.minimize(sum, ga.Ints(1, 3, 5), algorithm="linkage", evaluations=100, seed=1)
    assert result.best == [3]


@pytest.mark.parametrize("genome", [ga.Reals(3, 0, 1), ga.Permutation(4), ga.Ints(3, 0, 10**6)])
def test_it_refuses_other_genomes(genome):
    with pytest.raises(ga.InputError, match="linkage"):
        ga.minimize(sum, genome, algorithm="linkage")


@pytest.mark.parametrize("exponent", [1, 0.5])
def test_it_resumes_exactly(exponent):
    traps, calls = create_traps(5), iter(range(10**6))

    def compute_cost(bits):
        if next(calls) in (10, 70, 130, 350):
            raise KeyboardInterrupt
        return traps(bits) ** exponent

    problem = create_problem(ga.Bits(20), ga.Minimize(compute_cost))
    settings = {"algorithm": "linkage", "evaluations": 500, "seed": 1}
    with pytest.raises(ga.Interrupted):
        ga.run(problem, out="run", **settings)
    for _ in range(3):
        with pytest.raises(ga.Interrupted):
            ga.resume("run", problem)
    assert get_outcome(ga.resume("run", problem)) == get_outcome(ga.run(problem, **settings))

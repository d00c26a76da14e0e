"""`annealing`: its moves, its predictions, its penalty and its state."""

import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from helpers import create_problem, get_outcome, record_calls

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.annealing_moves import OrderMoves, create_move_kinds
from ga_plugins.algorithms.portfolio.annealing_proposals import Proposer

ADAPTIVE = "annealing:adaptive=true"


def compute_circle_tour(order):
    pairs = pairwise([*order, order[0]])
    return sum(2 * abs(math.sin(math.pi * (a - b) / len(order))) for a, b in pairs)


@pytest.mark.parametrize("items", [range(7), [0, 0, 0, 1, 2, 3, 4, 5]])
def test_an_order_move_changes_exactly_the_features_that_it_declares(items):
    genome, rng, item_count = ga.Permutation(items), random.Random(0), len(set(items))

    def count_features(genes, table):
        pairs = pairwise(genome.decode([*genes, genes[0]]))
        return Counter(
            a * item_count + b for a, b in (map(sorted, pairs) if table == "edges" else pairs)
        )

    for kind in OrderMoves(genome).list_kinds():
        for counter in range(200):
            genes = rng.sample(range(genome.n), genome.n)
            if proposal := kind.propose(genes, counter, rng.random):
                added, removed, arguments = proposal
                expected = count_features(genes, kind.table) + Counter(added) - Counter(removed)
                kind.apply(genes, *arguments)
                assert sorted(genes) == list(range(genome.n))
                assert not kind.table or count_features(genes, kind.table) == expected


def test_the_learnt_costs_of_a_linear_function_are_its_coefficients():
    proposer, rng = Proposer(create_move_kinds(ga.Subset(6, (1, 5)), None)), random.Random(0)
    coefficients, genes = np.array([3.0, -1, 4, -1, 5, -9]), [1, 1, 1, 0, 0, 0]
    for _ in range(600):
        old_cost = coefficients @ genes
        kind, added, removed, _, _ = proposer.apply_move(genes, math.inf, 0.0, rng.random)
        proposer.learn_loss(kind, added, removed, coefficients @ genes - old_cost)
        assert 1 <= sum(genes) <= 5
    assert proposer.state.tables["items"][0] == pytest.approx(coefficients)


def test_it_finds_the_shortest_tour_of_points_on_a_circle():
    result = ga.minimize(
        compute_circle_tour, ga.Permutation(25), algorithm=ADAPTIVE, evaluations=1500, seed=1
    )
    assert result.fitness == pytest.approx(compute_circle_tour(range(25)))


def test_it_crosses_infeasible_solutions():
    def evaluate(bits):  # Every neighbour of a feasible solution is infeasible.
        return ga.Evaluation(-sum(bits), violation=sum(bits) % 3)

    problem = create_problem(ga.Bits(60), ga.Minimize(evaluate))
    assert ga.run(problem, algorithm=ADAPTIVE, evaluations=1000, seed=1).fitness == -60


@pytest.mark.parametrize("penalty", [math.inf, 1e308])
def test_it_avoids_penalized_solutions(penalty):
    result = ga.minimize(
        lambda items: penalty if 0 in items else sum(items),
        ga.Subset(20, 4),
        algorithm=ADAPTIVE,
        evaluations=400,
        seed=1,
    )
    assert result.best == [1, 2, 3, 4]


def test_the_mutation_of_a_problem_is_its_only_step():
    def flip_first_half(genes):
        genes[random.randrange(20)] ^= 1
        return (genes,)

    function, calls = record_calls(sum)
    problem = create_problem(ga.Bits(40), ga.Minimize(function), mutation=flip_first_half)
    ga.run(problem, algorithm=ADAPTIVE, evaluations=100, seed=1)
    assert len({tuple(bits[20:]) for bits, _ in calls}) == 1


def test_it_resumes_exactly():
    calls = iter(range(10**6))

    def evaluate(value):
        if next(calls) in (10, 60, 250):
            raise KeyboardInterrupt
        cost = compute_circle_tour(value["order"]) + sum(value["items"]) - sum(value["levels"])
        return ga.Evaluation(cost, violation=sum(value["levels"]) - 7)

    genome = ga.Mixed(order=ga.Permutation(9), items=ga.Subset(9, (2, 4)), levels=ga.Ints(4, 0, 3))
    problem = create_problem(genome, ga.Minimize(evaluate))
    settings = {"algorithm": ADAPTIVE, "evaluations": 400, "seed": 1}
    with pytest.raises(ga.Interrupted):
        ga.run(problem, out="run", **settings)
    for _ in range(2):
        with pytest.raises(ga.Interrupted):
            ga.resume("run", problem)
    assert get_outcome(ga.resume("run", problem)) == get_outcome(ga.run(problem, **settings))

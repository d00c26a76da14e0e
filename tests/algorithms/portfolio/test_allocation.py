"""How `auto` divides its budget, and a seeded slice of the families that it is tuned on."""

import sys
from collections import Counter
from pathlib import Path

import pytest

from ga_plugins.algorithms.portfolio.allocation import MAX_BONUS, Account, Allocator

sys.path.insert(0, str(Path(__file__).parents[2] / "benchmarks"))
from answers.families import bits, constraints, noise, reals, rounded
from answers.measurement import measure_solver

FAMILIES = reals.FAMILIES | rounded.FAMILIES | noise.FAMILIES | constraints.FAMILIES | bits.FAMILIES
LOSS_FLOOR = 1e-8
TURN_COUNT = 3000


def count_candidates(priors, turn_sizes=None, improving_name=None, restarting_name=None):
    allocator = Allocator({name: Account() for name in priors}, gene_count=5)
    counts = Counter()
    for turn in range(TURN_COUNT):
        weights = allocator.compute_weights(priors, counts.total())
        name = allocator.choose_member(weights, busy_names=())
        size = (turn_sizes or {}).get(name, 1)
        counts[name] += size
        allocator.charge_turn(name, size, weights)
        if name == improving_name:
            allocator.record_best(name, (0.0, -float(turn)), counts.total(), min_improvement=0)
        if name == restarting_name:
            allocator.record_restarts(name, counts[name] // 10)
    return counts


def test_without_progress_the_priors_divide_the_budget_whatever_the_turn_sizes():
    counts = count_candidates({"a": 3, "b": 1}, turn_sizes={"a": 1, "b": 20})
    assert counts["a"] / counts["b"] == pytest.approx(3, rel=0.03)


def test_the_member_that_improves_gets_the_full_bonus():
    counts = count_candidates({"a": 1, "b": 1}, improving_name="a")
    assert counts["a"] / counts["b"] == pytest.approx(1 + MAX_BONUS, rel=0.03)


def test_a_member_that_restarts_without_improving_loses_its_share():
    counts = count_candidates({"a": 1, "b": 1}, restarting_name="a")
    assert counts["a"] < counts["b"] / 3


def measure_loss(family, algorithm, budget):
    loss = measure_solver(FAMILIES[family](0), algorithm, budget, seed=0, rivals={}).loss
    return max(loss, LOSS_FLOOR)


@pytest.mark.parametrize(
    ("family", "member", "budget"),
    [
        ("reals/ellipsoid", "lq-cma", 1000),
        ("reals/separable-rastrigin", "coordinates", 3000),
        ("rounded/digits-ellipsoid", "trust-region", 1000),
        ("noise/sphere", "noisy-es", 4000),
        ("constraints/badly-scaled", "slsqp", 1500),
        ("bits/traps", "linkage", 4000),
    ],
)
def test_it_is_about_as_good_as_its_best_member_with_half_the_budget(family, member, budget):
    assert measure_loss(family, "auto", budget) <= 2 * measure_loss(family, member, budget // 2)


def test_a_larger_budget_is_not_clearly_worse():
    losses = [measure_loss("reals/quartic", "auto", budget) for budget in (500, 501, 800, 1500)]
    for index, loss in enumerate(losses[1:], 1):
        assert loss <= 100 * min(losses[:index])
    assert losses[-1] == LOSS_FLOOR

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from ga_problems.knapsack import Knapsack
from ga_problems.knapsack.packing import Packing
from ga_problems.knapsack.reader import Items, read_knapsack
from matplotlib.figure import Figure

import ga_plugins as ga


@pytest.mark.parametrize("seed", range(5))
def test_packing_and_optimum_match_brute_force(seed):
    values, weights = np.random.default_rng(seed).integers(0, 12, (2, 8)).astype(float)
    packing = Packing(Items(values, weights, 10))
    all_genes = np.array(list(itertools.product([0, 1], repeat=8)))
    for genes, total_value in zip(
        all_genes.tolist(), packing.compute_values(all_genes), strict=True
    ):
        packed = [0] * 8
        for item in packing.order:
            packed[item] = int(genes[item] and weights @ packed + weights[item] <= 10)
        assert (packing.decode(genes), total_value) == (packed, values @ packed)
    np.savetxt("items", [[8, 10], *zip(values, weights, strict=True)])
    assert (
        Knapsack(file=Path("items")).optimum
        == (all_genes @ values)[all_genes @ weights <= 10].max()
    )


@pytest.mark.parametrize("name", ["1_100", "2_200", "3_100"])
def test_defaults_reach_the_published_optimum(data, name):
    path = data / "knapsack" / f"knapPI_{name}_1000_1"
    optimum, items = json.loads((data / "optima.json").read_text())[path.name], read_knapsack(path)
    assert Knapsack(file=path).optimum == optimum
    runs = [ga.run("knapsack", file=path, seed=seed) for seed in range(3)]
    for run in runs:
        assert items.values @ run.best == run.fitness == optimum
        assert items.weights @ run.best == run.summary["weight"] <= items.capacity


@pytest.mark.parametrize("engine", ["deap", "array"])
def test_a_run_stops_at_the_optimum_and_is_drawn(engine):
    result = ga.run("knapsack", items=20, seed=0, engine=engine)
    assert result.fitness == result.summary["optimum"]
    assert result.evaluations < 100_000
    axes = Figure().subplots()
    result.draw_solution(axes)
    assert axes.collections[1].get_offsets()[:, 1].sum() == result.fitness


@pytest.mark.parametrize("engine", ["deap", "array"])
def test_large_items_with_better_ratios_do_not_mask_small_ones(engine):
    large = [(9000 - 25 * index, 9001 - 25 * index) for index in range(18)]
    small = [(1001 + 27 * index, 1003 + 28 * index) for index in range(12)]
    np.savetxt("items", [(30, 10_100), *large, *small])
    # No two large items fit, so every packing is some small items and at most one large item.
    small_totals = np.array(list(itertools.product([0, 1], repeat=12))) @ small
    totals = np.concatenate([small_totals + item for item in [(0, 0), *large]])
    expected = totals[totals[:, 1] <= 10_100, 0].max()
    for seed in range(3):
        result = ga.run("knapsack", file="items", engine=engine, seed=seed, evaluations=5000)
        assert result.fitness == expected


def test_the_mutation_gives_feasible_genes():
    rng = np.random.default_rng(0)
    values, weights = rng.uniform(0, 5, (2, 20))
    genes = rng.integers(2, size=(200, 20), dtype=np.int8)
    Packing(Items(values, weights, 9.5)).exchange_items(genes, rng)
    assert (genes @ weights <= 9.5).all()
    assert genes.any(axis=0).all()


def test_a_table_of_items_takes_the_capacity_parameter():
    Path("items.csv").write_text("weight,value\n2,11\n6,14\n8,25\n")
    assert ga.run("knapsack", file="items.csv", capacity=10).fitness == 36


def test_an_optimum_that_floats_would_round_is_no_goal():
    Path("items").write_text("11 11\n" + "999999999999999 1\n" * 11)
    result = ga.run("knapsack", file="items", generations=2)
    assert result.best == [1] * 11
    assert result.settings["stop_fitness"] is None


def test_fractions_that_just_fit():
    Path("items").write_text("3 0.3\n1 0.1\n1 0.2\n1.5 0.3\n")
    result = ga.run("knapsack", file="items", generations=2, seed=0)
    assert result.best == [1, 1, 0]
    assert "optimum" not in result.summary

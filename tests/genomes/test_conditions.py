"""Conditional parts of `Mixed`."""

import csv
import itertools
import math
import operator
import random

import numpy as np
import pytest
from helpers import create_problem, get_outcome

import ga_plugins as ga
from ga_plugins import Bits, Choice, InputError, Int, Minimize, Mixed, PluginError, Real, Search
from ga_plugins.algorithms.portfolio.gaussian_process_space import SearchSpace
from ga_plugins.reports import part_importance
from ga_plugins.reports.importance import INACTIVE, estimate_importances
from ga_plugins.testing import check

KERNELS = ["linear", "rbf", "poly"]
ALGORITHMS = [
    *("auto", "simple", "mu-plus-lambda", "steady-state", "random", "annealing"),
    *("catcma", "surrogate", "gaussian-process"),
]


def create_parts():
    """Return a nested condition, which is declared before the parts that it depends on."""
    return {
        "gamma": Real(1e-4, 10, log=True, when={"scaling": "manual"}),
        "kernel": Choice(KERNELS),
        "scaling": Choice([None, "manual"], when={"kernel": ["rbf", "poly"]}),
        "degree": Int(2, 5, when={"kernel": ["poly"]}),
        "cost": Real(0, 1),
    }


def compute_loss(solution):
    expected_names = {"kernel", "cost"}
    if solution["kernel"] != "linear":
        expected_names |= {"scaling", "gamma"} if solution["scaling"] else {"scaling"}
    if solution["kernel"] == "poly":
        expected_names.add("degree")
    assert solution.keys() == expected_names
    gamma_loss = abs(math.log10(solution["gamma"]) + 1) / 4 if "gamma" in solution else 0.5
    return (solution["cost"] - 0.3) ** 2 + gamma_loss + abs(solution.get("degree", 4) - 3) / 4


def create_discrete_genome():
    return Mixed(
        kernel=Choice(KERNELS),
        scaling=Choice([None, "manual"], when={"kernel": ["rbf", "poly"]}),
        level=Int(1, 3, when={"scaling": ["manual"]}),
        mask=Bits(2, when={"kernel": ["poly"], "scaling": [None]}),
    )


DISCRETE_SOLUTIONS = [
    {"kernel": "linear"},
    {"kernel": "rbf", "scaling": None},
    *({"kernel": x, "scaling": "manual", "level": y} for x in KERNELS[1:] for y in (1, 2, 3)),
    *({"kernel": "poly", "scaling": None, "mask": [x, y]} for x in (0, 1) for y in (0, 1)),
]


def test_keys_are_equal_exactly_if_the_solutions_are():
    genome = create_discrete_genome()
    batch = [
        [[level], [kernel, scaling], list(mask)]
        for level, kernel, scaling, *mask in itertools.product((1, 2, 3), range(3), *[range(2)] * 3)
    ]
    solutions = [repr(genome.decode(genes)) for genes in batch]
    keys = genome.compute_keys(batch)
    assert set(solutions) == set(map(repr, DISCRETE_SOLUTIONS))
    assert len(set(zip(keys, solutions, strict=True))) == len(set(keys)) == len(DISCRETE_SOLUTIONS)
    assert genome.compute_keys([genome.encode(genome.decode(genes)) for genes in batch]) == keys


@pytest.mark.parametrize("algorithm", ["auto", "random"])
def test_each_solution_is_evaluated_once_until_exhaustion(algorithm):
    result = ga.minimize(
        len, create_discrete_genome(), algorithm=algorithm, evaluations=1000, seed=1
    )
    rows = result.evaluated
    assert result.stop_reason == "exhausted"
    assert len(set(map(repr, rows))) == len(DISCRETE_SOLUTIONS)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_the_fitness_receives_only_active_parts_and_a_run_resumes(algorithm):
    settings = {"algorithm": algorithm, "seed": 1}
    budget = 24 if algorithm in ("auto", "gaussian-process") else 120
    problem = create_problem(Mixed(**create_parts()), Minimize(compute_loss))
    ga.run(problem, evaluations=budget // 2, out="run", **settings)
    result = ga.resume("run", problem, evaluations=budget)
    assert (result.evaluations, result.failures) == (budget, 0)
    assert result.fitness == compute_loss(result.best)


def test_auto_finds_the_optimum_below_two_conditions():
    result = ga.minimize(compute_loss, create_parts(), evaluations=60, stop_fitness=0.02, seed=1)
    assert result.fitness < 0.02


def test_workers_give_the_serial_result():
    settings = {"algorithm": "simple", "generations": 2, "seed": 1}
    expected = ga.minimize(lambda x: len(repr(x)), create_parts(), **settings)
    actual = ga.minimize(lambda x: len(repr(x)), create_parts(), workers=2, **settings)
    assert get_outcome(actual) == get_outcome(expected)


def test_check_accepts_a_conditional_problem():
    assert check(create_problem(Mixed(**create_parts()), Minimize(compute_loss))) is None


class Coins(ga.Genome):
    def sample(self):
        return random.choices([1, 5], k=3)


@pytest.mark.parametrize(
    ("part_type", "arguments"),
    [
        (Bits, [3]),
        (ga.Ints, [2, 0, 5]),
        (ga.Reals, [2, 0, 5]),
        (ga.Text, [3]),
        (ga.Permutation, [4]),
        (ga.Subset, [5, 2]),
        (ga.Simplex, [3]),
        (ga.Choices, ["ab", 2]),
        (ga.Tree, [[operator.add]]),
        (ga.Partition, [5, 2]),
        (ga.ListOf, [Int(1, 3), (1, 4)]),
        (Coins, []),
        (lambda when: Mixed(depth=Int(1, 3), when=when), []),
    ],
)
@pytest.mark.parametrize("algorithm", ["simple", "annealing"])
def test_every_genome_can_be_conditional(part_type, arguments, algorithm):
    space = {"is_on": Choice([False, True]), "part": part_type(*arguments, when={"is_on": True})}
    solutions = []

    def compute_cost(solution):
        solutions.append(solution)
        return -len(solution)

    start = [{"is_on": False}]
    ga.minimize(compute_cost, space, algorithm=algorithm, evaluations=20, start=start, seed=1)
    assert {tuple(x) for x in solutions if x["is_on"]} == {("is_on", "part")}
    assert {tuple(x) for x in solutions if not x["is_on"]} == {("is_on",)}


def test_a_part_may_be_named_when():
    assert Mixed(when=Int(3, 3)).decode([[3]]) == {"when": 3}


def test_a_condition_covers_equal_options():
    genome = Mixed(mode=Choice(["a", "b", "a"]), size=Int(1, 1, when={"mode": ["a"]}))
    assert ["size" in genome.decode([[1], [index]]) for index in range(3)] == [True, False, True]


def test_the_rules_of_an_inactive_part_do_not_apply():
    class NonzeroBits(Bits):
        def fault(self, genes):
            return super().fault(genes) or (None if any(genes) else "it is zero")

    genome = Mixed(is_on=Choice([False, True]), mask=NonzeroBits(2, when={"is_on": True}))
    assert genome.fault([[0], [0, 0]]) is None
    assert genome.fault([[1], [0, 0]]) == "in mask, it is zero"


def test_a_mutation_may_activate_parts_without_supplying_them():
    def change_kernel(solution):
        compute_loss(solution)
        solution["kernel"] = random.choice(KERNELS)

    start = [{"kernel": "linear", "cost": 0.3}] * 6
    settings = {"mutation": change_kernel, "mutpb": 1.0, "population": 6, "generations": 3}
    result = ga.minimize(compute_loss, create_parts(), start=start, seed=1, **settings)
    assert result.best == {"kernel": "poly", "scaling": None, "degree": 3, "cost": 0.3}


def test_a_search_adds_data_and_reopens_with_pending_candidates():
    genome = create_discrete_genome()
    search = Search(genome, "min", evaluations=50, noisy=False, out="lab", seed=1)
    search.add({"kernel": "linear"}, 1)
    search.add({"kernel": "rbf", "scaling": None, "level": math.nan}, 2)
    with pytest.raises(InputError, match="exactly the keys kernel, scaling, level"):
        search.add({"kernel": "rbf", "scaling": "manual"}, 3)
    pending = search.ask(4)
    search = Search.open("lab", genome)
    assert search.pending == pending
    solutions = []
    while candidates := search.pending or search.ask(4):
        for candidate in candidates:
            solutions.append(candidate.value)
            search.tell(candidate.id, 3)
    assert sorted(map(repr, solutions)) == sorted(map(repr, DISCRETE_SOLUTIONS[2:]))


def test_the_description_has_the_conditions():
    genome = Mixed(mode=Choice(["a", "b", "c"]), mask=Bits(2, when={"mode": {"c", "a"}}))
    expected = "Mixed(mode=Choice(['a', 'b', 'c']), mask=Bits(2) when {'mode': ['a', 'c']})"
    assert repr(genome) == expected


def test_exports_and_reports_have_every_part():
    def compute_cost(solution):
        return compute_loss(solution) + (solution["kernel"] != "linear")

    ga.minimize(
        compute_cost,
        create_parts(),
        algorithm="random",
        cache=True,
        evaluations=60,
        out="run",
        seed=1,
    )
    with open("run/evaluations.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {(row["kernel"], row["degree"] != "") for row in rows} == {
        ("linear", False),
        ("rbf", False),
        ("poly", True),
    }
    result = ga.open_run("run")
    assert result.best.keys() == {"kernel", "cost"}
    *_, importance_table, figure = part_importance.create_blocks(result)
    assert {row[0] for row in importance_table.rows} == create_parts().keys()
    point_counts = {axes.get_xlabel(): len(axes.lines[0].get_xdata()) for axes in figure.axes}
    assert point_counts["scaling"] == sum(row["kernel"] != "linear" for row in rows)


def test_a_conditional_part_has_no_importance_from_its_condition():
    kernels, degrees = ["linear", "poly", "poly"] * 10, [INACTIVE, 2, 3] * 10
    importances = estimate_importances([kernels, degrees], np.array([0.0, 1, 1] * 10))
    assert importances == pytest.approx([1, 0])


def test_the_model_has_one_point_for_each_solution():
    genome = create_discrete_genome()
    space, rng = SearchSpace(genome), np.random.default_rng(1)
    box = space.get_global_box(np.full(space.cube.dimension, 0.5))
    points = space.sample_points(500, box, rng)
    points = np.unique(np.vstack([points, space.mutate_points(points, box, rng)]), axis=0)
    solutions = map(genome.decode, space.cube.decode(points))
    assert sorted(map(repr, solutions)) == sorted(map(repr, DISCRETE_SOLUTIONS))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"x": Int(1, 2, when={"kernal": ["rbf"]})}, "'x'.*Did you mean 'kernel'"),
        ({"x": Int(1, 2, when={"kernel": ["rfb"]})}, r"options of kernel=.*got \['rfb'\]"),
        ({"x": Int(1, 2, when={"kernel": []})}, "one or more options"),
        ({"x": Bits(2, when="kernel")}, "must be a dict"),
        ({"x": Int(1, 2), "y": Int(1, 2, when={"x": [1]})}, "must name a Choice"),
        ({"x": Choice([1], when={"x": [1]})}, "cycle, got x -> x"),
        ({"x": Choice([1], when={"y": 1}), "y": Choice([1], when={"x": 1})}, "x -> y -> x"),
        (
            {
                "x": Choice([1], when={"kernel": "rbf"}),
                "y": Int(1, 2, when={"x": 1, "kernel": "poly"}),
            },
            "'y' of Mixed is never active",
        ),
    ],
)
def test_an_invalid_condition_is_rejected(parts, message):
    with pytest.raises(PluginError, match=message):
        Mixed(kernel=Choice(KERNELS), **parts)


def test_a_condition_outside_mixed_is_rejected():
    with pytest.raises(PluginError, match="only to a part of Mixed"):
        ga.minimize(sum, Bits(3, when={"kernel": "rbf"}))
    with pytest.raises(InputError, match="tune does not support when"):
        ga.tune("onemax", cxpb=Real(0, 1, when={"crossover": "cxUniform"}))

"""Searches over subsets, simplexes and shaped genomes; repair, local search and islands."""

import random
from collections import Counter

import numpy as np
import pytest
from helpers import ENGINES, compute_sphere, create_problem, get_outcome, record_calls

import ga_plugins as ga
from ga_plugins import Bits, InputError, Minimize, Mixed, Reals, hookimpl, minimize, resume, run
from ga_plugins.operators.crossover.subsets import cross_subsets, cross_subsets_rows
from ga_plugins.operators.mutation.subsets import mutate_subset, mutate_subset_rows
from ga_plugins.reports import part_importance
from ga_plugins.testing import check

SEARCHES = [
    {},
    *(
        {"engine": engine, "algorithm": algorithm}
        for engine in ENGINES
        for algorithm in ("simple", "mu-plus-lambda")
    ),
]
VALIDITY_CHECKS = [
    (ga.Subset("abcdefg", 3), lambda x: len(set(x)) == len(x) == 3 and set(x) < set("abcdefg")),
    (ga.Subset(9, (0, 4)), lambda x: len(set(x)) == len(x) <= 4),
    (ga.Simplex(5), lambda x: min(x) >= 0 and sum(x) == pytest.approx(1)),
    (
        ga.Choices(["day", "night", None], (2, 3)),
        lambda x: np.shape(x) == (2, 3) and set(x[1]) <= {"day", "night", None},
    ),
    (Bits((2, 3, 2)), lambda x: np.shape(x) == (2, 3, 2)),
    (Reals((3, 2), [0, 10], [1, 11]), lambda x: all(0 <= a <= 1 and 10 <= b <= 11 for a, b in x)),
]


def compute_checksum(value):
    return sum(ord(character) * index % 7 for index, character in enumerate(str(value)))


@pytest.mark.parametrize("settings", SEARCHES)
@pytest.mark.parametrize(("genome", "is_valid"), VALIDITY_CHECKS)
@pytest.mark.usefixtures("short_model_time")
def test_every_solution_is_valid_alone_and_as_a_part(genome, is_valid, settings):
    function, log = record_calls(compute_checksum)
    best = minimize(function, genome, evaluations=300, out="run", **settings).best
    assert all(is_valid(value) for value, _ in log) and len({str(value) for value, _ in log}) > 20
    assert ga.open_run("run").best == best
    assert np.ravel(
        minimize(compute_checksum, genome, start=[best], evaluations=1).best
    ).tolist() == pytest.approx(np.ravel(best).tolist())
    if settings.get("engine") != "array":
        function, log = record_calls(compute_checksum)
        minimize(function, {"part": genome, "n": ga.Int(0, 3)}, evaluations=200, **settings)
        assert all(is_valid(value["part"]) for value, _ in log)


def test_a_vectorized_fitness_gets_fractions_and_shapes():
    assert (
        minimize(
            lambda x: abs(x.sum(axis=1) - 1), ga.Simplex(3), vectorized=True, evaluations=20
        ).history[0]["mean"]
        < 1e-15
    )
    assert (
        minimize(lambda x: x[:, 1, 2], ga.Ints((2, 3), 4, 9), vectorized=True, evaluations=99).best[
            1
        ][2]
        == 4
    )


def test_the_subset_operators_agree_with_their_array_forms():
    genome, rng, count = ga.Subset(4, (1, 3)), np.random.default_rng(0), 20_000
    random.seed(0)
    a, b, genes = (
        np.tile(np.array(x, np.int8), (count, 1))
        for x in ([1, 1, 1, 0], [0, 0, 1, 1], [1, 0, 1, 0])
    )
    cross_subsets_rows(a, b, rng)
    mutate_subset_rows(genes, np.arange(count), rng, genome)
    crossed_genes = [cross_subsets([1, 1, 1, 0], [0, 0, 1, 1])[0] for _ in range(count)]
    mutated_genes = [mutate_subset([1, 0, 1, 0], genome)[0] for _ in range(count)]
    for rows, lists in ((a, crossed_genes), (genes, mutated_genes)):
        assert Counter(map(tuple, rows.tolist())) == pytest.approx(
            Counter(map(tuple, lists)), rel=0.1
        )


def test_log_integers_and_stepped_reals():
    genome = Mixed(n=ga.Int(1, 1000, log=True), x=ga.Real(0, 1, step=0.1))
    rows = minimize(lambda x: 0, genome, population=3000, generations=0, seed=1).evaluated
    assert {row["x"] for row in rows} == {n / 10 for n in range(11)}
    assert np.mean([row["n"] <= 10 for row in rows]) == pytest.approx(
        np.log(21) / np.log(2001), abs=0.03
    )
    assert minimize(lambda x: 0, {"n": ga.Int(1, 9, log=True)}, noisy=False).evaluations == 9
    with pytest.raises(InputError, match=r"multiple of step=0\.1"):
        minimize(lambda x: 0, genome, start=[{"n": 5, "x": 0.15}])


def create_hill_climbing_problem(function):
    class HillClimbingProblem(create_problem(Bits(30), Minimize(function, noisy=False))):
        @hookimpl
        def ga_repair(self, genes):
            genes[0] = 1

        @hookimpl
        def ga_improve(self, genes, score):
            best = score(genes)
            for index in random.sample(range(30), random.randint(3, 9)):
                genes[index] ^= 1
                if (neighbour_score := score(genes)) > best:
                    genes[index] ^= 1
                best = min(best, neighbour_score)

    return HillClimbingProblem


@pytest.mark.parametrize(
    "settings",
    [*SEARCHES[1:], {"algorithm": "auto:batch=2"}, {"algorithm": "islands", "population": 5}],
)
def test_local_search_is_counted_repaired_and_reproducible(settings):
    function, log = record_calls(sum)
    settings = settings | {"evaluations": 1500, "improve": 0.5, "seed": 1}
    uninterrupted = run(create_hill_climbing_problem(function), **settings)
    assert uninterrupted.evaluations == len(log) == 1500 and all(value[0] for value, _ in log)
    assert get_outcome(
        run(create_hill_climbing_problem(sum), workers=2, **settings)
    ) == get_outcome(uninterrupted)
    call_counter = iter(range(10**6))

    def interrupt_once(x):
        if next(call_counter) == 777:
            raise KeyboardInterrupt
        return sum(x)

    subject = create_hill_climbing_problem(interrupt_once)
    with pytest.raises(ga.Interrupted):
        run(subject, out="run", **settings)
    assert get_outcome(resume("run", subject)) == get_outcome(uninterrupted)


def test_check_tests_the_local_search():
    class WorseningProblem(create_hill_climbing_problem(sum)):
        ga_improve = hookimpl(lambda self, genes: [1] * 30)

    check(create_hill_climbing_problem(sum))
    with pytest.raises(AssertionError, match="made a child worse"):
        check(WorseningProblem)


@pytest.mark.parametrize("engine", ENGINES)
def test_islands_are_isolated_until_their_best_individuals_migrate(engine):
    subject = create_problem(Reals(2, -1, 1), Minimize(compute_sphere), mutation=lambda genes: None)
    settings = {
        "algorithm": "islands:count=3,every=2,migrants=1,algorithm=mu-plus-lambda",
        "crossover": "none",
    }
    settings |= {"population": 5, "engine": engine, "seed": 1}

    def compute_island_minima(generations):
        scores = np.reshape(
            list(map(compute_sphere, run(subject, generations=generations, **settings).population)),
            (3, 5),
        )
        return scores.min(axis=1)

    initial_minima = compute_island_minima(0)
    assert compute_island_minima(2).tolist() == initial_minima.tolist()
    assert (
        compute_island_minima(3).tolist()
        == np.minimum(initial_minima, np.roll(initial_minima, 1)).tolist()
    )


@pytest.mark.parametrize("inner_algorithm", ["nsga2", "cma"])
def test_islands_resume_exactly(inner_algorithm):
    fitness = (
        Minimize(compute_sphere)
        if inner_algorithm == "cma"
        else ga.Pareto(lambda x: x[:2], ["min", "max"])
    )
    subject, settings = (
        create_problem(Reals(3, -1, 1), fitness),
        {"algorithm": f"islands:every=2,algorithm={inner_algorithm}", "population": 8, "seed": 1},
    )
    run(subject, generations=3, out="run", **settings)
    assert get_outcome(resume("run", subject, generations=7)) == get_outcome(
        run(subject, generations=7, **settings)
    )


def test_the_report_ranks_the_parts_by_importance():
    space = {"unused": ga.Real(0, 1), "large": ga.Real(0, 1), "small": ga.Choice([0, 1])}
    result = minimize(lambda x: 9 * x["large"] + 2 * x["small"], space, evaluations=300, seed=1)
    best_solutions, importance = (
        block for block in part_importance.create_blocks(result) if isinstance(block, ga.Table)
    )
    assert [row[0] for row in importance.rows] == ["large", "small", "unused"]
    assert best_solutions.rows[0][0] == result.fitness and len(best_solutions.rows) == 10

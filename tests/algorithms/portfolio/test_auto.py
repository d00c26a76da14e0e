"""What `auto` promises, on every kind of problem."""

import math
import operator
import os
import random
from itertools import pairwise

import numpy as np
import pytest
from benchmarks.answers import bits, constraints, few, orders, reals
from helpers import compute_sphere, create_problem, get_outcome, record_calls

import ga_plugins as ga
from ga_plugins import (
    Bits,
    Choice,
    Evaluation,
    Int,
    Minimize,
    Mixed,
    Pareto,
    Real,
    Reals,
    resume,
    run,
)
from ga_plugins.algorithms.portfolio.hill_climbing import OnePlusOne
from ga_plugins.utils.values import convert_to_json


class Coins(ga.Genome):
    kind = "sequence"

    def sample(self):
        return random.choices([1, 5, 10, 25], k=random.randint(1, 8))


def compute_weighted_sines(x):
    return sum(math.sin(i * gene) for i, gene in enumerate(x, 1))


def compute_rosenbrock(x):
    return sum(100 * (b - a * a) ** 2 + (1 - a) ** 2 for a, b in pairwise(x))


NOISE_TEST_COUNT = 3
MIXED = Mixed(a=Int(1, 50, log=True), b=Real(0, 1), c=Choice([0, 3, 1]), d=Real(0, 1, step=0.1))
KINDS = {
    "reals": (Reals(4, -2, 3), Minimize(compute_rosenbrock)),
    "separable": (Reals(3, -2, 3), Minimize(compute_weighted_sines)),
    "many reals": (Reals(150, -2, 3), Minimize(compute_rosenbrock)),
    "unbounded": (
        Reals(3, 0, 1, bounded=False),
        Minimize(lambda x: compute_sphere(np.subtract(x, 9))),
    ),
    "constrained": (
        Reals(3, 0, 9),
        Minimize(lambda x: Evaluation(compute_sphere(x), equality=sum(x) - 6)),
    ),
    "bits": (Bits(40), Minimize(compute_weighted_sines)),
    "ints": (ga.Ints(6, -9, 9), Minimize(compute_weighted_sines)),
    "order": (ga.Permutation([*range(8)] * 2), Minimize(compute_weighted_sines)),
    "subset": (ga.Subset(20, (3, 6)), Minimize(compute_weighted_sines)),
    "simplex": (ga.Simplex(4), Minimize(compute_weighted_sines)),
    "mixed": (MIXED, Minimize(lambda x: compute_weighted_sines(x.values()))),
    "mixed order": (
        Mixed(a=Real(0, 1), b=ga.Permutation(6)),
        Minimize(lambda x: x["a"] + compute_weighted_sines(x["b"])),
    ),
    "tree": (
        ga.Tree([operator.add, operator.mul], constants=(0, 1)),
        Minimize(lambda f: abs(f(0.5) - 3)),
    ),
    "own genome": (Coins(), Minimize(lambda x: abs(sum(x) - 187) + len(x) / 100)),
    "front": (
        Reals(4, 0, 1),
        Pareto(lambda x: (x[0], compute_sphere(x[1:]) - x[0] ** 0.5), ["min"] * 2),
    ),
    "bit front": (Bits(30), Pareto(lambda x: (sum(x), compute_weighted_sines(x)), ["min"] * 2)),
    "plateau": (Reals(3, 0, 1), Minimize(lambda x: 1)),
    "noisy reals": (Reals(3, -2, 3), Minimize(lambda x: compute_sphere(x) + random.random())),
    "noisy bits": (Bits(20), Minimize(lambda x: sum(x) + random.random())),
}


def create_interrupted_fitness(fitness, calls):
    count, function = iter(range(10**9)), fitness.function

    def compute_score(x):
        if next(count) in calls:
            raise KeyboardInterrupt
        return function(x)

    return (
        Pareto(compute_score, fitness.directions)
        if fitness.objective_count > 1
        else Minimize(compute_score)
    )


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("short_model_time")
def test_it_spends_its_budget_on_new_values_and_resumes_exactly(kind):
    genome, fitness = KINDS[kind]
    uninterrupted = run(create_problem(genome, fitness), evaluations=900, seed=1)
    assert (uninterrupted.settings["algorithm"], uninterrupted.evaluations) == ("auto:batch=1", 900)
    names = list(getattr(genome, "parts", ["value"]))
    distinct = {
        repr(convert_to_json([row[name] for name in names])) for row in uninterrupted.evaluated
    }
    assert len(distinct) == 900 - NOISE_TEST_COUNT or "noisy" in kind

    sample = create_problem(genome, create_interrupted_fitness(fitness, {3, 60, 333, 700}))
    with pytest.raises(ga.Interrupted):
        run(sample, evaluations=900, seed=1, out="run")
    for _ in range(3):
        with pytest.raises(ga.Interrupted):
            resume("run", sample)
    assert get_outcome(resume("run", sample)) == get_outcome(uninterrupted)
    longer = resume("run", sample, evaluations=1100)
    assert longer.evaluations == 1100
    assert longer.front or longer.noisy or longer.fitness <= uninterrupted.fitness


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.usefixtures("short_model_time")
def test_it_can_always_give_more_and_reopens(kind):
    genome, fitness = KINDS[kind]
    sample, rng = create_problem(genome, fitness), random.Random(0)
    search = ga.Search(sample, evaluations=50, seed=1, out="lab")
    while not search.done:
        candidates = search.ask(5)
        assert len(candidates) == 5 or len(search.pending) + search.result.evaluations == 50
        for candidate in rng.sample(search.pending, min(4, len(search.pending))):
            search.tell(candidate.id, fitness.function(candidate.value))
        if rng.random() < 0.2:
            search = ga.Search.open("lab", sample)
    assert search.result.evaluations == len(search.result.evaluated) == 50


@pytest.mark.parametrize("kind", ["reals", "bits", "mixed", "front"])
@pytest.mark.usefixtures("short_model_time")
def test_one_seed_and_batch_give_one_result_on_any_workers(kind):
    sample, settings = create_problem(*KINDS[kind]), {"evaluations": 500, "seed": 1}
    two = run(sample, workers=2, **settings)
    assert two.settings["algorithm"] == "auto:batch=2"
    assert get_outcome(two) == get_outcome(run(sample, algorithm="auto:batch=2", **settings))


@pytest.mark.parametrize("budget", [1, 2, 5, 17])
def test_a_tiny_budget_is_exact(budget):
    for genome, fitness in KINDS.values():
        assert run(create_problem(genome, fitness), evaluations=budget).evaluations == budget


@pytest.mark.parametrize(
    ("genome", "count"),
    [
        (Bits(1), 2),
        (Bits(9), 512),
        (ga.Permutation(5), 120),
        (ga.Subset(8, 3), 56),
        (Reals(2, 1, 1), 1),
    ],
)
def test_it_stops_only_when_every_value_is_scored(genome, count):
    result = ga.minimize(compute_weighted_sines, genome, noisy=False, seed=1)
    assert (result.stop_reason, result.evaluations) == ("exhausted", count)


def test_it_is_the_default_until_someone_names_the_search():
    def get_algorithm(settings, **hooks):
        sample = create_problem(Bits(9), Minimize(sum), **hooks)
        return run(sample, evaluations=20, **settings).settings["algorithm"].partition(":")[0]

    assert get_algorithm({"engine": "array", "stop_fitness": 0}, mutation="mutFlipOne") == "auto"
    for settings in ({"population": 9}, {"mutpb": 1}, {"generations": 9}):
        assert get_algorithm(settings) == "simple"
    assert get_algorithm({}, defaults={"population": 9}) == "simple"


def test_a_problems_mutation_is_its_only_step():
    def increment_first_gene(genes):
        genes[0] += 1

    function, log = record_calls(lambda x: -x[0])
    result = run(
        create_problem(
            Reals(1, 0, 1, bounded=False), Minimize(function), mutation=increment_first_gene
        ),
        evaluations=60,
    )
    assert result.best[0] > 20 and "slsqp" not in result.method and len(log) == 60


@pytest.mark.parametrize("noise", [lambda: random.gauss(0, 1), lambda: os.urandom(1)[0] / 74])
def test_it_sees_through_noise_of_any_source(noise):
    result = ga.minimize(
        lambda x: compute_sphere(x - 1) + noise(), [(-5, 5)] * 4, evaluations=4000, seed=1
    )
    assert result.noisy and compute_sphere(result.best - 1) < 0.3


@pytest.mark.usefixtures("short_model_time")
def test_it_copes_with_failures_start_values_and_many_genes():
    def compute_partial_function(x):
        return math.sqrt(x[0] - 0.5) ** 2 + compute_sphere(x[1:])

    assert (
        ga.minimize(
            compute_partial_function, [(-1, 1)] * 3, on_error="skip", evaluations=3000, seed=1
        ).fitness
        < 1e-6
    )
    needle = ga.minimize(
        lambda x: min(compute_sphere(x - 7), 1), [(-99, 99)] * 5, start=[[7.1] * 5], evaluations=500
    )
    assert needle.fitness < 1e-4
    large = ga.minimize(
        lambda x: ((x - 1) ** 2).sum(axis=1),
        Reals(10_000, -5, 5),
        vectorized=True,
        evaluations=1500,
    )
    assert large.fitness < large.history[0]["best"] * 0.7


@pytest.mark.parametrize(
    "algorithm",
    [
        "de",
        "slsqp",
        "coordinates",
        "surrogate",
        "one-plus-one",
        "annealing",
        "annealing:adaptive=true",
        "ga",
        "cma:restarts=ipop",
    ],
)
def test_each_part_runs_alone_and_beats_random_search(algorithm):
    sample, settings = (
        create_problem(Reals(5, -2, 3), Minimize(compute_sphere)),
        {"evaluations": 600, "seed": 1},
    )
    run(sample, algorithm=algorithm, **settings, out="run")
    assert (
        resume("run", sample, evaluations=900).fitness
        < run(sample, algorithm="random", **settings).fitness / 5
    )


def test_the_one_plus_one_takes_an_equal_child():
    def count_ring_changes(x):
        return sum(a != b for a, b in zip(x, x[1:] + x[:1], strict=True))

    assert (
        ga.minimize(
            count_ring_changes, Bits(24), algorithm="one-plus-one", stop_fitness=0, seed=1
        ).fitness
        == 0
    )


def test_the_quality_of_its_answers_has_not_slipped():
    """A seeded slice of each suite, against the best peer's figure for the same evaluations."""
    fractions = [reals.measure("auto", "", function, 1, 5)[0] for function in range(1, 25)]
    assert (np.mean(fractions, axis=0) > [0.42, 0.58, 0.65]).all()
    solved = [
        constraints.measure("auto", name, seed)[0][1]
        for name in constraints.DESIGNS
        for seed in range(3)
    ]
    assert sum(solved) >= 8
    regrets = [
        few.measure("auto", name, 0)[0][2]
        for name in ("hartmann", "branin", "ackley", "rosenbrock")
    ]
    assert math.prod(regrets) < 0.017 * 0.004 * 3.4 * 9.5
    assert all(bits.measure("auto", "", function, 100, 0)[0][0] for function in (1, 2, 8, 9, 20))
    spins = [orders.measure(solver, "spin glass", 0)[0][0] for solver in ("auto", "(1+1) EA")]
    assert spins[0] < spins[1]
    assert run("zdt", number=4, evaluations=20_000, seed=0).hypervolume > 0.865


@pytest.mark.parametrize("name", ["one-plus-one", "annealing"])
def test_a_search_with_moves_of_its_own_refuses_a_mutation(name):
    with pytest.raises(ga.InputError, match="adaptive=true has no use for mutation"):
        run("onemax", algorithm=f"{name}:adaptive=true", mutation="mutFlipOne")


def test_a_run_that_was_saved_with_an_idle_mutation_goes_on(monkeypatch):
    settings = {"algorithm": "one-plus-one:adaptive=true", "length": 300, "seed": 1}
    with monkeypatch.context() as patch:
        patch.setattr(OnePlusOne, "__post_init__", lambda x: setattr(x, "uses", {"mutation"}))
        assert run("onemax", evaluations=50, out="run", **settings).settings["mutation"]
    assert resume("run", evaluations=90).evaluations == 90


def test_a_problems_own_non_uniform_mutation_shrinks_under_auto():
    flat, log = record_calls(lambda x: 0.0)
    custom = create_problem(Reals(1, 0, 1), Minimize(flat), mutation=ga.Operator("mutNonUniform"))
    run(custom, algorithm="auto:exclude=ga", evaluations=2000, seed=1)
    nearest = [
        min(abs(x[0] - y[0]) for y, _ in log[i - 30 : i]) for i, (x, _) in enumerate(log) if i > 30
    ]
    assert np.median(nearest[-200:]) < np.median(nearest[:200]) / 100

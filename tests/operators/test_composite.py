"""A list of mutations for one problem, and an operator for each part of `Mixed`."""

import random
from collections import Counter

import pytest
from helpers import ENGINES, create_problem, get_outcome, record_calls, write_plugin

import ga_plugins as ga
from ga_plugins import Choice, InputError, Int, Mixed, Operator, Permutation, Real
from ga_plugins.experiments.tuning.search_space import SearchSpace
from ga_plugins.testing import check

SPACE = Mixed(order=Permutation(6), rate=Real(0, 1), gain=Real(1, 100, log=True), n=Int(1, 9))


def compute_cost(value):
    return sum(abs(item - index) for index, item in enumerate(value["order"])) + value["rate"]


def create_counted_mutations(counts):
    """Return a mutation that can lower a sum, one that raises it, and one without effect."""

    def step(genes):
        counts["step"] += 1
        index = random.randrange(len(genes))
        genes[index] = max(genes[index] - 1, 0)

    def spoil(genes):
        counts["spoil"] += 1
        genes[:] = [random.randint(900, 1000) for _ in genes]

    def skip(genes):
        counts["skip"] += 1

    return [step, spoil, skip]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_classic_algorithm_draws_each_mutation_equally_often(engine):
    counts = Counter()
    mutations = create_counted_mutations(counts)
    problem = create_problem(ga.Ints(8, 0, 1000), ga.Minimize(sum), mutation=mutations)
    result = ga.run(problem, algorithm="simple", engine=engine, evaluations=1500, seed=1)
    assert result.settings["mutation"] == "mutOneOf:1=step,2=spoil,3=skip"
    assert [count / counts.total() for count in counts.values()] == pytest.approx(
        [1 / 3] * 3, abs=0.05
    )


@pytest.mark.parametrize(
    "fitness",
    [ga.Minimize(sum), ga.Pareto(lambda x: (sum(x) + x[0], sum(x) + x[1]), ["min", "min"])],
)
def test_auto_favours_the_mutation_that_improves(fitness):
    counts = Counter()
    mutations = create_counted_mutations(counts)
    problem = create_problem(ga.Ints(30, 0, 1000), fitness, mutation=mutations)
    ga.run(problem, evaluations=1200, seed=1)
    assert counts["step"] > 1.5 * max(counts["spoil"], counts["skip"])


def test_a_list_may_mix_vectorized_and_builtin_mutations_with_a_vectorized_fitness():
    def halve(genes, rng):
        genes /= 2

    fitness = ga.Minimize(lambda rows: abs(rows).sum(axis=1), vectorized=True)
    mutations = [Operator(halve, vectorized=True), "mutGaussian:sigma=0.3"]
    problem = create_problem(ga.Reals(4, -1, 1), fitness, mutation=mutations)
    assert ga.run(problem, algorithm="simple", population=10, evaluations=600).fitness < 1e-3


PLUGIN = """
def swap_ends(genes):
    genes[0], genes[-1] = genes[-1], genes[0]

def rotate(genes):
    cut = random.randrange(1, len(genes))
    return genes[cut:] + genes[:cut]

@hookimpl
def ga_individual():
    from ga_plugins import Mixed, Real
    return Mixed(order=Permutation(8), rate=Real(0, 1))

@hookimpl
def ga_fitness():
    return Minimize(lambda x: sum(i * item for i, item in enumerate(x["order"])) + x["rate"])

@hookimpl
def ga_mutation():
    return [{"order": [swap_ends, rotate]}, Operator("mutGaussian", sigma=0.3), "mutSwap"]
"""


def test_a_comparison_has_a_variant_for_each_mutation_and_the_check_passes():
    plugin = write_plugin("shop.py", PLUGIN)
    comparison = ga.compare(plugin, runs=1, evaluations=8, population=4, seed=1)
    names = {variant.name for variant in comparison.design.variants}
    part_label = "mutMixed:order=mutOneOf,order.1=swap_ends,order.2=rotate"
    assert {part_label, "mutGaussian:sigma=0.3", "mutSwap", "mutOneOf"} <= names
    assert names.isdisjoint({"swap_ends", "rotate"})
    check(plugin)


def test_a_run_with_nested_mutations_resumes_from_its_label():
    plugin = write_plugin("shop.py", PLUGIN)
    options = {"population": 10, "seed": 1}
    ga.run(plugin, generations=3, out="run", **options)
    resumed = ga.resume("run", generations=8)
    assert get_outcome(resumed) == get_outcome(ga.run(plugin, generations=8, **options))


def test_dicts_are_variants_of_a_comparison():
    mutations = [{"order": "mutSwap"}, {"order": lambda genes: genes[::-1]}]
    problem = create_problem(SPACE, ga.Minimize(compute_cost))
    comparison = ga.compare(problem, mutation=mutations, runs=1, evaluations=60, seed=1)
    names = {variant.name for variant in comparison.design.variants}
    assert names == {"mutMixed:order=mutSwap", "order=<lambda>"}


def test_dicts_are_options_of_a_tuning():
    mutations = [{"order": "mutSwap"}, {"order": "mutInsertion"}]
    space = SearchSpace({"mutation": mutations})
    assert space.decode_settings({"mutation": 1}) == {"mutation": mutations[1]}


@pytest.mark.parametrize("algorithm", ["annealing:adaptive=true", "one-plus-one"])
def test_each_part_changes_only_by_its_own_mutation(algorithm):
    def double_gain(values):
        values[0] = 2 * values[0] if values[0] < 50 else 1.0

    mutation = {"order": lambda genes: genes[::-1], "gain": double_gain, "n": "none"}
    function, calls = record_calls(lambda value: abs(value["gain"] - 16) + value["rate"])
    problem = create_problem(SPACE, ga.Minimize(function), mutation=mutation)
    start = {"order": [0, 1, 2, 3, 4, 5], "rate": 0.5, "gain": 16.0, "n": 4}
    ga.run(problem, algorithm=algorithm, start=[start], evaluations=100, seed=1)
    solutions = [solution for solution, _ in calls]
    assert {tuple(x["order"]) for x in solutions} == {(0, 1, 2, 3, 4, 5), (5, 4, 3, 2, 1, 0)}
    assert {16, 32} <= {x["gain"] for x in solutions} <= {1, 2, 4, 8, 16, 32, 64}
    assert {x["n"] for x in solutions} == {4}
    assert len({x["rate"] for x in solutions}) > 10


def test_each_part_is_crossed_by_its_own_crossover():
    crossover = {"order": lambda a, b: (b, a), "rate": "cxArithmetic", "gain": "none", "n": "none"}
    tools = ga.toolbox(create_problem(SPACE, ga.Minimize(compute_cost)), crossover=crossover)
    random.seed(1)
    parents = tools.population(2)
    first, second = map(tools.value, parents)
    child, sibling = map(tools.value, tools.mate(*parents))
    assert child == first | {"order": second["order"], "rate": child["rate"]}
    assert child["rate"] != first["rate"]
    assert child["rate"] + sibling["rate"] == pytest.approx(first["rate"] + second["rate"])


def test_a_dict_and_its_label_give_the_same_run_and_reopen_a_search():
    mutation = {"order": "mutSwap", "rate": Operator("mutGaussian", sigma=0.05)}
    options = {"crossover": {"order": "cxPMX"}, "evaluations": 200, "seed": 1}
    result = ga.minimize(compute_cost, SPACE, mutation=mutation, **options)
    label = "mutMixed:order=mutSwap,rate=mutGaussian,rate.sigma=0.05"
    repeated = ga.minimize(compute_cost, SPACE, mutation=label, **options)
    assert get_outcome(repeated) == get_outcome(result)
    [pending] = ga.Search(SPACE, "min", out="search", mutation=mutation, **options).ask(1)
    reopened = ga.Search.open("search", SPACE)
    assert [candidate.value for candidate in reopened.pending] == [pending.value]


@pytest.mark.parametrize(
    ("space", "settings", "message"),
    [
        (SPACE, {"mutation": {"ordre": "mutSwap"}}, "ordre.*order"),
        (SPACE, {"mutation": {"order": "mutGaussian"}}, "part 'order'.*These fit.*mutSwap"),
        (SPACE, {"mutation": {"rate": "mutESLogNormal"}}, "part 'rate'.*step sizes"),
        (SPACE, {"mutation": {"rate": "mutNonUniform"}}, "part 'rate'.*step sizes"),
        (SPACE, {"mutation": dict.fromkeys(SPACE.parts, "none")}, "at least one part"),
        (SPACE, {"mutation": {}}, "neither may be empty"),
        (SPACE, {"mutation": "mutOneOf"}, "requires ga_mutation to return a list"),
        (SPACE, {"crossover": {"order": ["cxPMX", "cxCycle"]}}, "a list must be of mutations"),
        (SPACE, {"selection": {"order": "selRank"}}, "a crossover or a mutation"),
        (Permutation(4), {"mutation": {"order": "mutSwap"}}, "requires a Mixed genome"),
        ({"a,b": Choice([1, 2])}, {"mutation": {"a,b": "mutUniformInt"}}, "without a comma"),
    ],
)
def test_an_unsuitable_composite_operator_is_refused(space, settings, message):
    with pytest.raises(InputError, match=message):
        ga.minimize(len, space, evaluations=10, **settings)


@pytest.mark.parametrize(
    ("mutation", "message"),
    [([], "at least one mutation"), (["mutSwap", "mutFlipBit"], "mutFlipBit does not fit")],
)
def test_an_unsuitable_list_is_refused_before_any_evaluation(mutation, message):
    function, calls = record_calls(sum)
    with pytest.raises(InputError, match=message):
        ga.run(create_problem(Permutation(5), ga.Minimize(function), mutation=mutation))
    assert not calls

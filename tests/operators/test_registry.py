"""Every compatible operator produces valid solutions, and every other one is rejected."""

import math
import operator
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from deap import gp, tools
from helpers import ENGINES, compute_sphere, create_problem, record_calls

from ga_plugins import (
    Bits,
    Choice,
    Crossover,
    Genome,
    InputError,
    Int,
    Ints,
    Maximize,
    Minimize,
    Mixed,
    Mutation,
    Operator,
    Pareto,
    Permutation,
    PluginError,
    Real,
    Reals,
    Selection,
    Text,
    Tree,
    hookimpl,
    run,
    toolbox,
)
from ga_plugins.api.planning import create_operator_registry
from ga_plugins.operators.crossover.edges import cross_edges
from ga_plugins.operators.crossover.permutations import cross_cycles
from ga_plugins.plugins.loading import load_problem


class Word(Genome):
    kind = "sequence"

    def sample(self):
        return random.choices("ab", k=random.randint(1, 4))

    def fault(self, genes):
        return None if 1 <= len(genes) <= 6 else "it needs 1 to 6 letters"


def is_within_bounds(solution, gene_type, lows, highs):
    bounds = zip(solution, lows, highs, strict=True)
    return all(type(gene) is gene_type and low <= gene <= high for gene, low, high in bounds)


def create_genomes(n):
    """Return genomes of size `n`, each with an independent predicate for a valid solution."""
    lows, highs = [-3 * i for i in range(n)], [i * i for i in range(n)]  # gene 0 cannot move
    names = [f"c{i}" for i in range(n)]
    mixed = Mixed(
        a=Int(1, 12), r=Real(1e-6, 0.1, log=True), c=Choice(["x", "y", None]), p=Permutation(n)
    )
    return {
        "bits": (Bits(n), lambda solution: is_within_bounds(solution, int, [0] * n, [1] * n)),
        "ints": (
            Ints(n, lows, highs),
            lambda solution: is_within_bounds(solution, int, lows, highs),
        ),
        "reals": (
            Reals(n, lows, highs),
            lambda solution: is_within_bounds(solution, float, lows, highs),
        ),
        "unit": (
            Reals(n, 0, 1),
            lambda solution: is_within_bounds(solution, float, [0] * n, [1] * n),
        ),
        "free": (
            Reals(n, 0, 1, bounded=False),
            lambda solution: len(solution) == n and np.isfinite(solution).all(),
        ),
        "text": (
            Text(n, "aé中"),
            lambda solution: len(solution) == n and set(solution) <= set("aé中"),
        ),
        "order": (Permutation(names), lambda solution: sorted(solution) == sorted(names)),
        "mixed": (
            mixed,
            lambda solution: (
                is_within_bounds([solution["a"]], int, [1], [12])
                and is_within_bounds([solution["r"]], float, [1e-6], [0.1])
                and solution["c"] in ("x", "y", None)
                and sorted(solution["p"]) == list(range(n))
            ),
        ),
        "tree": (
            Tree([operator.add, operator.neg], ["x"], (-1, 1), max_depth=min(n, 6)),
            lambda formula: (
                formula.depth <= n
                and formula(0.5) == eval(str(formula), {"x": 0.5, "neg": operator.neg})
            ),
        ),
        "word": (Word(), lambda solution: 1 <= len(solution) <= 6 and set(solution) <= set("ab")),
    }


def list_compatible_names(plugin, role):
    return create_operator_registry(load_problem(plugin, [])[0])[0].list_compatible_names(role)


@pytest.mark.parametrize("n", [1, 2, 3, 8, 33])
@pytest.mark.parametrize("kind", create_genomes(2))
def test_every_compatible_operator_produces_only_valid_solutions(kind, n):
    genome, is_valid = create_genomes(n)[kind]
    function, log = record_calls(lambda solution: len(repr(solution)) % 7 - 3)
    plugin = create_problem(genome, Minimize(function))
    run_count = 0
    for role in ("crossover", "mutation", "selection"):
        for name in list_compatible_names(plugin, role):
            is_deap_only = kind in ("mixed", "tree", "word") or "ES" in name
            for engine in ["deap"] if is_deap_only else ENGINES:
                algorithm = "mu-plus-lambda" if name in ("selBest", "selWorst") else "simple"
                settings = {role: name, "engine": engine, "algorithm": algorithm, "seed": n}
                try:
                    run(plugin, population=9, generations=5, **settings)
                except InputError as error:
                    assert n == 1 and "cannot vary" in str(error)
                run_count += 1
    assert run_count >= 5
    assert [solution for solution, _ in log if not is_valid(solution)] == []


@pytest.mark.parametrize("engine", ENGINES)
def test_every_selection_for_several_objectives_handles_infinity_and_any_size(engine):
    plugin = create_problem(
        Ints(2, 0, 5),
        Pareto(
            lambda solution: (solution[0] or math.inf, solution[0] + solution[1]), ["min", "max"]
        ),
    )
    for name in list_compatible_names(plugin, "selection"):
        for size in (2, 3, 7, 10):
            settings = {"algorithm": "mu-plus-lambda", "population": size, "engine": engine}
            result = run(plugin, selection=name, generations=4, seed=size, **settings)
            assert len(result.population) == size and result.front


def test_no_operator_of_deap_is_missing_without_a_reason():
    plugin = create_problem(Bits(3), Maximize(sum))
    registered_names = {
        spec.name for spec in create_operator_registry(load_problem(plugin, [])[0])[0].specs
    }
    page = (Path(__file__).parents[2] / "docs/reference/operators.md").read_text(encoding="utf-8")
    included, excluded = page.split("## Left out")
    excluded_cells = [row.split("|")[1] for row in excluded.splitlines() if row.count("|") == 3]
    for module in (tools, gp):
        for name in dir(module):
            if name.startswith(("cx", "mut", "sel", "mig")) and callable(getattr(module, name)):
                assert name in registered_names or any(
                    f"`{name}`" in cell for cell in excluded_cells
                ), name
    assert [name for name in registered_names if f"`{name}`" not in included] == []


@pytest.mark.parametrize("selection", ["selRoulette", "selStochasticUniversalSampling", "selRank"])
@pytest.mark.parametrize("costs", [(1, 2, 97), (-97, -50, -1), (-5, 0, 50), (1, 2, math.inf)])
def test_weighted_selection_prefers_the_lowest_cost(selection, costs):
    deap_toolbox = toolbox(
        create_problem(Ints(1, 0, 2), Minimize(lambda solution: costs[solution[0]])),
        selection=selection,
    )
    population = [deap_toolbox.wrap([gene]) for gene in range(3)]
    for individual in population:
        individual.fitness.values = deap_toolbox.evaluate(individual)
    random.seed(1)
    selections = [deap_toolbox.select(population, 10) for _ in range(3000)]
    assert {len(selected) for selected in selections} == {10}
    counts = Counter(individual[0] for selected in selections for individual in selected)
    assert counts[0] > counts[1] > counts[2]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("selection", ["selRoulette", "selStochasticUniversalSampling"])
def test_weighted_selection_keeps_the_population_when_all_scores_are_zero(engine, selection):
    plugin = create_problem(Bits(20), Maximize(lambda solution: 0))
    result = run(plugin, selection=selection, engine=engine, population=10, generations=3, seed=1)
    assert len(result.population) == 10 and len(set(map(tuple, result.population))) > 3


CITIES = {f"city {i}": np.exp(2j * np.pi * i / 20) for i in range(20)}


def compute_tour_length(tour):
    return sum(
        abs(CITIES[start] - CITIES[end])
        for start, end in zip(tour, tour[1:] + tour[:1], strict=True)
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_tours_hold_each_city_once(engine):
    function, log = record_calls(compute_tour_length)
    plugin = create_problem(Permutation(CITIES), Minimize(function))
    assert run(plugin, engine=engine, seed=1).fitness == pytest.approx(6.25738, abs=1e-5)
    assert all(sorted(tour) == sorted(CITIES) and length > 6.257378 for tour, length in log)
    with pytest.raises(InputError, match=r"cxTwoPoint does not fit.*These fit: cxOrdered"):
        run(plugin, crossover="cxTwoPoint")
    with pytest.raises(InputError, match="cxTwoPoint does not fit"):
        run(plugin, crossover=tools.cxTwoPoint)

    def duplicate_city(tour):
        tour[0] = tour[1]
        return (tour,)

    def duplicate_city_rows(genes, rng):
        genes[:, 0] = genes[:, 1]

    for mutation in (duplicate_city, Operator(duplicate_city_rows, vectorized=True)):
        with pytest.raises(PluginError, match=r"mutation duplicate_city.* repeats 'city \d+'"):
            run(plugin, mutation=mutation, engine=engine)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "mutation",
    [
        lambda genes: ([genes[0] + 0.7],),
        lambda genes: [genes[0] + 0.7],
        lambda genes: np.array(genes) + 0.7,
        lambda genes: genes.__setitem__(0, genes[0] + 0.7),
        Operator(lambda genes, rng, offset: genes + offset, vectorized=True, offset=0.7),
    ],
)
def test_a_mutation_may_return_its_child_in_any_supported_form_and_is_clipped(engine, mutation):
    plugin = create_problem(Reals(1, 0, 1), Maximize(sum), mutation=mutation)
    assert run(plugin, engine=engine, crossover="none", generations=3, seed=1).best == [1.0]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("genome", "mutation", "message"),
    [
        (Bits(3), lambda genes: [2, 0, 0], "outside 0..1"),
        (Bits(3), lambda genes: [0, 0], "2 genes, not 3"),
        (Bits(3), lambda genes: 5, "must return its individual"),
        (Ints(2, 0, 9), lambda genes: [0.5, 1], "not a whole number"),
        (Text(2), lambda genes: ["a", "b"], "not a whole number"),
        (Reals(2, 0, 1), lambda genes: [0.5, math.nan], "not finite"),
        (
            Reals(2, 0, 1),
            Operator(lambda genes, rng: genes * math.nan, vectorized=True),
            "not finite",
        ),
        (Bits(2), Operator(lambda genes, rng: genes.astype(int) + 256, vectorized=True), "outside"),
        (Ints(2, 0, 9), Operator(lambda genes, rng: genes / 2, vectorized=True), "float64"),
    ],
)
def test_an_invalid_child_is_an_error(engine, genome, mutation, message):
    with pytest.raises(PluginError, match=message):
        run(create_problem(genome, Minimize(len), mutation=mutation), engine=engine)


@pytest.mark.parametrize(
    ("genome", "settings", "message"),
    [
        (Reals(3, 0, 1), {"mutation": "mutFlipBit"}, "it is for bits"),
        (Ints(3, 0, 9), {"mutation": "mutGaussian"}, "it is for reals"),
        (Reals(3, 0, 1, bounded=False), {"mutation": "mutPolynomialBounded"}, "needs bounds"),
        (Bits(1), {"crossover": "cxOnePoint"}, "at least 2 genes"),
        (Permutation(2), {"mutation": "mutInversion"}, "at least 3 genes"),
        (Bits(3), {"selection": "selBest"}, "selects nothing"),
        (Bits(3), {"selection": "selNSGA2"}, "several objectives"),
        (Bits(3), {"crossover": "cxMessyOnePoint"}, "it is for sequence"),
        (Bits(3), {"mutation": "mutFlipBit:indpb=2"}, "from 0 to 1"),
        (Bits(3), {"mutation": "mutFlipBit:indpb=0,5"}, "decimal point"),
        (Bits(3), {"mutation": "mutFlipBit:indpb=0", "crossover": "none"}, "cannot vary"),
        (Bits(3), {"selection": "selTournament:tournsize=2.5"}, "tournsize"),
        (Reals(3, 0, 1), {"mutation": "mutGaussian:sigma=[1,2]"}, "each of 3 genes"),
        (Ints(3, 0, 9), {"mutation": "mutUniformInt:up=20"}, "from the genome"),
        (Reals(3, 0, 1), {"mutation": "mutESLogNormal", "engine": "array"}, "step sizes"),
        (Mixed(a=Int(0, 3)), {"engine": "array"}, "Mixed is not"),
        (Mixed(a=Int(0, 3)), {"mutation": "mutGaussian"}, "none of the parts"),
    ],
)
def test_an_incompatible_operator_is_rejected_before_the_first_evaluation(
    genome, settings, message
):
    function, log = record_calls(len)
    with pytest.raises(InputError, match=message):
        run(create_problem(genome, Minimize(function)), **settings)
    assert log == []


def test_a_selection_that_would_rank_on_the_first_objective_is_rejected():
    plugin = create_problem(Bits(2), Pareto(tuple, ["min", "max"]))
    with pytest.raises(InputError, match="first objective"):
        run(plugin, selection="selTournament")


@pytest.mark.parametrize("engine", ENGINES)
def test_sigma_may_be_an_array_with_one_per_gene(engine):
    function, log = record_calls(compute_sphere)
    mutation = Operator("mutGaussian", sigma=np.array([0, 1]), indpb=1)
    plugin = create_problem(Reals(2, -9, 9), Minimize(function), mutation=mutation)
    run(plugin, start=[[5, 5]], population=1, algorithm="simple", generations=30, engine=engine)
    assert {first for (first, _), _ in log} == {5.0} and len({second for (_, second), _ in log}) > 3


@pytest.mark.parametrize("engine", ENGINES)
def test_an_extension_adds_operators(engine):
    def fill_genes(individual, up, fraction=1.0):
        individual[:] = [round(up * fraction)] * len(individual)

    class Extension:
        @hookimpl
        def ga_operators(self):
            return [
                Mutation("mutFill", fill_genes, fits=[Ints]),
                Crossover("cxFlip", lambda first, second: (second[::-1], first[::-1])),
                Selection("selFirst", lambda individuals, k: individuals[:1] * k),
                Selection("selShort", lambda individuals, k: individuals[:1]),
            ]

    plugin = create_problem(
        Ints(9, 0, 100), Minimize(lambda solution: compute_sphere([gene - 25 for gene in solution]))
    )
    settings = {"extensions": [Extension], "engine": engine, "generations": 1}
    operators = {
        "mutation": "mutFill:fraction=0.25",
        "crossover": "cxFlip",
        "selection": "selFirst",
    }
    assert run(plugin, **settings, **operators).best == [25] * 9
    with pytest.raises(PluginError, match="selShort must return"):
        run(plugin, selection="selShort", **settings)


def test_cycle_crossover_gives_the_textbook_children():
    first, second = [8, 4, 7, 3, 6, 2, 5, 1, 9, 0], list(range(10))
    children = [8, 1, 2, 3, 4, 5, 6, 7, 9, 0], [0, 4, 7, 3, 6, 2, 5, 1, 8, 9]
    assert cross_cycles(first, second) == children


def test_edge_recombination_keeps_nearly_all_edges():
    def get_edges(tour):
        return {frozenset(pair) for pair in zip(tour, tour[1:] + tour[:1], strict=True)}

    random.seed(0)
    new_edge_counts = []
    for _ in range(100):
        first, second = random.sample(range(50), 50), random.sample(range(50), 50)
        parent_edges = get_edges(first) | get_edges(second)
        new_edge_counts += [
            len(get_edges(child) - parent_edges) for child in cross_edges(first, second)
        ]
    assert np.mean(new_edge_counts) / 50 < 0.08
    assert get_edges(cross_edges(first[:], first[:])[0]) == get_edges(first)


def test_rank_selection_has_linear_probabilities():
    deap_toolbox = toolbox(
        create_problem(Ints(1, 0, 4), Maximize(sum)), selection="selRank:pressure=1.5"
    )
    population = [deap_toolbox.wrap([gene]) for gene in range(5)]
    for individual in population:
        individual.fitness.values = (10 ** individual[0],)
    random.seed(0)
    counts = np.bincount([individual[0] for individual in deap_toolbox.select(population, 50_000)])
    assert counts / 50_000 == pytest.approx([0.1, 0.15, 0.2, 0.25, 0.3], abs=0.006)

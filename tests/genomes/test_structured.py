"""`ListOf` and `Partition` stay valid under every operator, algorithm and way of running."""

import operator
import random
from itertools import chain, pairwise, permutations, product

import pytest
from helpers import create_problem, get_outcome, record_calls

import ga_plugins as ga
from ga_plugins import Choice, Int, ListOf, Mixed, Partition, PluginError, Real
from ga_plugins.algorithms.portfolio.partition_edges import find_changed_edges
from ga_plugins.operators.builtin import BUILTIN_OPERATORS
from ga_plugins.operators.guards import guard_variation
from ga_plugins.operators.mutation.partitions import exchange_segments, list_exchange_draws
from ga_plugins.operators.registry import OperatorRegistry
from ga_plugins.reports.run import create_blocks
from ga_plugins.testing import check


def is_partition(groups, items, low, high):
    return all(groups) and low <= len(groups) <= high and sorted(chain(*groups)) == sorted(items)


def is_list_of(elements, is_valid, low, high):
    return type(elements) is list and low <= len(elements) <= high and all(map(is_valid, elements))


NESTED = Mixed(
    routes=Partition("abcdefg", (2, 4), ordered=True),
    layers=ListOf({"width": Int(1, 64, log=True), "kind": Choice(["x", "y"])}, (0, 3)),
    inner=Mixed(depth=Int(1, 3)),
    rate=Real(0, 1),
)
GENOMES = {
    "routes": (Partition(9, 3, ordered=True), lambda x: is_partition(x, range(9), 3, 3)),
    "bins": (
        Partition([5, 5, 3, 3, 8, 9], (1, 6)),
        lambda x: is_partition(x, [5, 5, 3, 3, 8, 9], 1, 6),
    ),
    "numbers": (
        ListOf(Real(0.01, 1, log=True), (0, 5)),
        lambda x: is_list_of(x, lambda number: 0.01 <= number <= 1, 0, 5),
    ),
    "orders": (
        ListOf(ga.Permutation("abc"), (2, 4)),
        lambda x: is_list_of(x, lambda order: sorted(order) == list("abc"), 2, 4),
    ),
    "trees": (
        ListOf(ga.Tree([operator.add], ["x"], max_depth=3), (1, 3)),
        lambda x: is_list_of(x, lambda formula: formula.depth <= 3, 1, 3),
    ),
    "partitions": (
        ListOf(Partition(4, 2), 2),
        lambda x: is_list_of(x, lambda groups: is_partition(groups, range(4), 2, 2), 2, 2),
    ),
    "nested": (
        NESTED,
        lambda x: (
            is_partition(x["routes"], "abcdefg", 2, 4)
            and is_list_of(x["layers"], lambda layer: 1 <= layer["width"] <= 64, 0, 3)
        ),
    ),
}


def compute_checksum(solution):
    return sum(index * ord(character) for index, character in enumerate(str(solution))) % 101


def bind_guarded(genome, role, name):
    registry = OperatorRegistry(BUILTIN_OPERATORS, genome, 1)
    return guard_variation(registry.bind_operator(role, name), genome)


@pytest.mark.parametrize("name", GENOMES)
def test_every_compatible_operator_makes_valid_children_and_leaves_the_parents(name):
    genome, is_valid = GENOMES[name]
    registry = OperatorRegistry(BUILTIN_OPERATORS, genome, 1)
    random.seed(1)
    for role, parent_count in [("crossover", 2), ("mutation", 1)]:
        for operator_name in set(registry.list_compatible_names(role)) - {"mutNonUniform"}:
            vary = bind_guarded(genome, role, operator_name)
            parents = [genome.sample() for _ in range(parent_count)]
            for _ in range(25):
                expected_parents = list(map(genome.dump, parents))
                children = vary(*map(genome.copy, parents))
                assert all(is_valid(genome.decode(child)) for child in children), operator_name
                assert list(map(genome.dump, parents)) == expected_parents
                parents = [children[0], genome.sample()][:parent_count]


@pytest.mark.parametrize("name", GENOMES)
@pytest.mark.parametrize("algorithm", ["auto", "simple", "front"])
def test_the_fitness_receives_only_valid_solutions(name, algorithm):
    genome, is_valid = GENOMES[name]
    function, calls = record_calls(compute_checksum)
    fitness = ga.Minimize(function)
    if algorithm == "front":
        fitness = ga.Pareto(lambda x: (function(x), len(str(x))), ["min", "max"])
    ga.run(create_problem(genome, fitness), algorithm=algorithm, evaluations=80, seed=1)
    assert len(calls) > 30
    assert all(is_valid(solution) for solution, _ in calls)


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("groups", [(2, 2), (1, 4)])
def test_the_mutation_reaches_every_partition_and_equal_ones_have_one_key(groups, ordered):
    expected = set()
    for order, indices in product(permutations(range(4)), product(range(4), repeat=4)):
        lists = [[item for item in order if indices[item] == index] for index in range(4)]
        lists = [tuple(items if ordered else sorted(items)) for items in lists if items]
        if groups[0] <= len(lists) <= groups[1]:
            expected.add(tuple(lists))
    genome = Partition(4, groups, ordered)
    mutate = bind_guarded(genome, "mutation", "mutPartition")
    random.seed(1)
    parents, solutions, keys = [genome.sample()], set(), set()
    while parents:
        parent = parents.pop()
        for _ in range(25):
            [child] = mutate(genome.copy(parent))
            keys.update(genome.compute_keys([child]))
            if (solution := tuple(map(tuple, genome.decode(child)))) not in solutions:
                solutions.add(solution)
                parents.append(child)
    assert solutions == expected
    assert len(keys) == len(expected)


def test_the_partition_crossover_keeps_a_whole_group_and_copies_equal_parents():
    genome = Partition(12, (2, 5), ordered=True)
    cross = bind_guarded(genome, "crossover", "cxPartition")
    random.seed(1)
    for _ in range(200):
        parents = genome.sample(), genome.sample()
        for child, parent in zip(cross(*map(genome.copy, parents)), parents, strict=True):
            assert any(group in parent for group in child)
        assert cross(genome.copy(parent), genome.copy(parent)) == (parent, parent)


def test_the_changed_edges_of_an_exchange_explain_the_change_in_length():
    genome, depot = Partition(8, (1, 4), ordered=True), 8
    random.seed(1)
    weights = [random.randrange(1000) for _ in range(81)]
    weights[-1] = 0  # an unused route

    def compute_length(routes):
        legs = [sorted(leg) for route in routes for leg in pairwise([depot, *route, depot])]
        return sum(weights[9 * start + end] for start, end in legs)

    genes, exchange_count = genome.sample(), 0
    for draw_exchange in list_exchange_draws(genome) * 300:
        if exchange := draw_exchange(genes, genome, random.randrange(8), random.random):
            added, removed = find_changed_edges(genes, exchange, depot, is_directed=False)
            change = sum(weights[edge] for edge in added) - sum(weights[edge] for edge in removed)
            expected_length = compute_length(genes) + change
            exchange_segments(genes, *exchange)
            assert compute_length(genes) == expected_length
            exchange_count += 1
    assert exchange_count > 500


def test_auto_finds_a_planted_list_and_a_planted_partition():
    def count_differences(letters):
        matches = sum(first == second for first, second in zip(letters, "badge", strict=False))
        return max(len(letters), 5) - matches

    options = {"evaluations": 3000, "stop_fitness": 0, "seed": 1}
    letters = ListOf(Choice(list("abcdefg")), (0, 12))
    assert ga.minimize(count_differences, letters, **options).best == list("badge")

    def count_mixed_pairs(groups):
        return sum(first % 3 != second % 3 for group in groups for first, second in pairwise(group))

    result = ga.minimize(count_mixed_pairs, Partition(12, 3), **options)
    assert sorted(result.best) == [[0, 3, 6, 9], [1, 4, 7, 10], [2, 5, 8, 11]]


@pytest.mark.parametrize("genome", [Partition(1, 1), Partition(3, 1), ListOf(Choice([1]), 1)])
def test_a_space_with_one_solution_ends(genome):
    result = ga.minimize(compute_checksum, genome, evaluations=20, seed=1)
    assert result.best == genome.decode(genome.sample())


@pytest.mark.parametrize("algorithm", ["auto", "simple"])
def test_a_resumed_run_equals_an_uninterrupted_one(algorithm):
    options = {"algorithm": algorithm, "evaluations": 140, "seed": 1}
    function, calls = record_calls(compute_checksum)
    interrupt_indices = [90]

    def interrupt_once(solution):
        if len(calls) in interrupt_indices:
            interrupt_indices.clear()
            raise KeyboardInterrupt
        return function(solution)

    with pytest.raises(KeyboardInterrupt):
        ga.minimize(interrupt_once, NESTED, out="run", **options)
    resumed = ga.minimize(interrupt_once, NESTED, out="run", resume=True, **options)
    expected = ga.minimize(interrupt_once, NESTED, **options)
    assert get_outcome(resumed) == get_outcome(expected)


def test_workers_and_the_check_and_the_report_accept_structured_parts():
    problem = create_problem(NESTED, ga.Minimize(lambda solution: len(str(solution))))
    check(problem)
    options = {"algorithm": "simple", "evaluations": 60, "seed": 1}
    result = ga.run(problem, workers=2, **options)
    assert result.best == ga.run(problem, **options).best
    blocks = list(create_blocks(ga.run(problem, evaluations=30, seed=1)))
    assert any(isinstance(block, ga.Table) and "routes" in block.header for block in blocks)


def test_a_saved_search_returns_its_pending_solution():
    search = ga.Search(NESTED, "min", out="search", evaluations=1000, seed=1)
    for _ in range(8):
        [candidate] = search.ask(1)
        search.tell(candidate.id, compute_checksum(candidate.value))
    [pending] = search.ask(1)
    reopened = ga.Search.open("search", NESTED)
    assert [candidate.value for candidate in reopened.pending] == [pending.value]


@pytest.mark.parametrize(
    ("genome", "solution"),
    [
        (Partition("aabc", 2, ordered=True), [["a", "c"], ["b", "a"]]),
        (ListOf(Real(0.01, 1, log=True), (0, 3)), [0.5, 0.25]),
        (ListOf(Int(1, 5), (0, 3)), []),
    ],
)
def test_a_start_solution_is_evaluated_first(genome, solution):
    assert ga.minimize(len, genome, start=[solution], evaluations=1).best == solution


@pytest.mark.parametrize(
    ("genome", "solution", "message"),
    [
        (Partition(3, 2), [[0, 1], [1]], "repeats 1 and lacks 2"),
        (Partition(3, 2), [[0, 1, 2]], "1 groups, not 2"),
        (Partition(3, 2), [[0, 1, 2], []], "index 1 is empty"),
        (Partition(3, 2), [0, 1, 2], "list of lists"),
        (ListOf(Int(1, 5), (1, 2)), [1, 2, 3], r"3 elements, not \(1, 2\)"),
        (ListOf(Int(1, 5), (1, 2)), [1, 7], "index 1, it is not a value of Int"),
    ],
)
def test_an_invalid_start_solution_is_refused(genome, solution, message):
    with pytest.raises(ga.InputError, match=message):
        ga.minimize(len, genome, start=[solution], evaluations=1)


@pytest.mark.parametrize(
    ("create_genome", "message"),
    [
        (lambda: Partition(3, 4), "with 3 items Partition's groups .* got 4"),
        (lambda: Partition(3, (0, 2)), "1 <= low"),
        (lambda: Partition(5, (3, 2)), r"got \(3, 2\)"),
        (lambda: Partition([], 1), "non-empty list"),
        (lambda: Partition(5, 2, 4), "ordered must be True or False"),
        (lambda: ListOf(int, 3), "element must be an Int"),
        (lambda: ListOf(Int(1, 2), (-1, 2)), "ListOf's length"),
        (lambda: ListOf(Int(1, 2), 2.5), "got 2.5"),
        (lambda: ListOf(Int(1, 2), 0), "at least 1 element"),
        (lambda: ListOf(Int(1, 2, when={"a": [1]}), 2), "no condition"),
    ],
)
def test_a_wrong_declaration_is_refused(create_genome, message):
    with pytest.raises(PluginError, match=message):
        create_genome()


def test_a_users_mutation_receives_values_and_its_children_are_validated():
    def drop_last(letters):
        assert set(letters) <= {"a", "b"}
        return letters[:-1]

    problem = create_problem(
        ListOf(Choice(["a", "b"]), (0, 6)), ga.Minimize(len), mutation=drop_last
    )
    assert ga.run(problem, start=[list("abab")], evaluations=50, seed=1).best == []

    def lose_item(groups):
        max(groups, key=len).pop()

    with pytest.raises(PluginError, match="lose_item made an invalid child: it has 5 items, not 6"):
        ga.minimize(len, Partition(6, 2), mutation=lose_item, evaluations=100)

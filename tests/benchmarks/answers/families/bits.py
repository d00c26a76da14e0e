"""Families of bits, integers and choices, with and without a structure that can be learnt."""

import numpy as np

from ga_plugins import Bits, Choices, Evaluation, Ints, Mixed

from ..problem import BenchmarkProblem

FAMILIES = {}


def register_family(create_parts):
    """Register `create_parts`, which maps a generator to a genome, a function and an optimum."""
    name = "bits/" + create_parts.__name__.removeprefix("create_")

    def create_problem(seed):
        rng = np.random.default_rng([seed, *name.encode()])
        genome, function, optimum = create_parts(rng)
        return BenchmarkProblem(
            name,
            create_parts.__doc__,
            genome,
            function,
            budget=int(rng.choice([4000, 8000, 16_000])),
            is_constrained=name.endswith("knapsack"),
            optimum=optimum,
        )

    FAMILIES[name] = create_problem
    return create_parts


def create_table_sum(groups, tables, base=2):
    """Return the function that sums, for each row of `groups`, its genes' entry in `tables`."""
    powers = base ** np.arange(groups.shape[1])
    offsets, entries = np.arange(len(tables)) * tables.shape[1], tables.ravel()
    return lambda genes: float(entries[np.array(genes)[groups] @ powers + offsets].sum())


def create_trap_tables(rng, count, size, base=2):
    """Each table is 0 at a random target, and elsewhere falls with the distance from it."""
    values = np.arange(base**size)[:, None] // base ** np.arange(size) % base
    matches = (values == rng.integers(base, size=(count, 1, size))).sum(axis=2)
    return np.where(matches == size, 0, matches + 1)


@register_family
def create_traps(rng):
    """Shuffled deceptive traps."""
    count, size = int(rng.integers(10, 21)), int(rng.integers(4, 6))
    groups = rng.permutation(count * size).reshape(count, size)
    return Bits(count * size), create_table_sum(groups, create_trap_tables(rng, count, size)), 0


@register_family
def create_wrapped_traps(rng):
    """Weighted traps under a square root, so that no two genes are additive."""
    count, size = int(rng.integers(8, 14)), 4
    groups = rng.permutation(count * size).reshape(count, size)
    tables = create_trap_tables(rng, count, size) * rng.uniform(1, 3, (count, 1))
    compute_sum = create_table_sum(groups, tables)
    return Bits(count * size), lambda genes: compute_sum(genes) ** 0.5, 0


@register_family
def create_hiff(rng):
    """Shuffled hierarchical if-and-only-if."""
    depth = int(rng.integers(5, 8))
    size = 2**depth
    order, mask = rng.permutation(size), rng.integers(2, size=size)
    widths = np.concatenate([np.full(size >> level, 1 << level) for level in range(1, depth + 1)])
    stops = np.concatenate([np.arange(1 << k, size + 1, 1 << k) for k in range(1, depth + 1)])

    def compute_cost(genes):
        sums = np.zeros(size + 1, int)
        (np.array(genes)[order] ^ mask).cumsum(out=sums[1:])
        return float(widths @ ((sums[stops] - sums[stops - widths]) % widths > 0))

    return Bits(size), compute_cost, 0


@register_family
def create_adjacent_nk(rng):
    """A shuffled NK landscape on a chain, whose optimum dynamic programming gives."""
    size, width = int(rng.integers(40, 101)), int(rng.integers(4, 6))
    groups = rng.permutation(size)[np.arange(size - width + 1)[:, None] + np.arange(width)]
    tables = rng.random((len(groups), 2**width))
    costs = np.zeros(2 ** (width - 1))
    for table in tables:
        costs = (np.tile(costs, 2) + table).reshape(-1, 2).min(axis=1)
    return Bits(size), create_table_sum(groups, tables), float(costs.min())


@register_family
def create_random_nk(rng):
    """An NK landscape with random neighbours."""
    size = int(rng.integers(40, 101))
    groups = np.array([rng.choice(size, 4, replace=False) for _ in range(size)])
    return Bits(size), create_table_sum(groups, rng.random((size, 16))), None


@register_family
def create_spin_glass(rng):
    """An Ising spin glass on a shuffled torus."""
    side = int(rng.integers(8, 13))
    grid = rng.permutation(side * side).reshape(side, side)
    groups = np.concatenate(
        [np.stack([grid, np.roll(grid, 1, axis)], 2).reshape(-1, 2) for axis in (0, 1)]
    )
    tables = rng.choice([-1, 1], (len(groups), 1)) * np.array([1, -1, -1, 1])
    return Bits(side * side), create_table_sum(groups, tables), None


@register_family
def create_max_sat(rng):
    """Random 3-SAT with a planted solution."""
    size = int(rng.integers(60, 151))
    groups = np.array([rng.choice(size, 3, replace=False) for _ in range(int(4.3 * size))])
    planted = rng.integers(2, size=size)[groups] @ [1, 2, 4]
    violating = planted ^ rng.integers(1, 8, len(groups))
    return Bits(size), create_table_sum(groups, np.eye(8)[violating]), 0


@register_family
def create_dense_quadratic(rng):
    """A quadratic form in which every pair of bits interacts."""
    size = int(rng.integers(50, 121))
    matrix = rng.normal(size=(size, size))

    def compute_cost(genes):
        spins = np.array(genes) - 0.5
        return float(spins @ matrix @ spins)

    return Bits(size), compute_cost, None


@register_family
def create_knapsack(rng):
    """A knapsack with three capacities."""
    size = int(rng.integers(50, 121))
    weights = rng.uniform(1, 100, (3, size))
    values = weights.mean(axis=0) + rng.uniform(0, 50, size)
    capacities = rng.uniform(0.25, 0.5) * weights.sum(axis=1)

    def evaluate(genes):
        bits = np.array(genes)
        return Evaluation(-float(values @ bits), violation=(weights @ bits - capacities).tolist())

    return Bits(size), evaluate, None


@register_family
def create_choice_traps(rng):
    """Shuffled traps of three choices."""
    count, base = int(rng.integers(8, 16)), int(rng.integers(3, 5))
    groups = rng.permutation(3 * count).reshape(count, 3)
    function = create_table_sum(groups, create_trap_tables(rng, count, 3, base), base)
    return Choices(range(base), 3 * count), function, 0


@register_family
def create_mixed_tables(rng):
    """Random tables of three genes, which are integers or choices."""
    count, base = int(rng.integers(8, 16)), 5
    groups = rng.permutation(3 * count).reshape(count, 3)
    tables = rng.random((count, base**3))
    compute_sum = create_table_sum(groups, tables, base)
    genome = Mixed(levels=Ints(count, 0, base - 1), options=Choices(range(base), 2 * count))
    optimum = float(tables.min(axis=1).sum())
    return genome, lambda value: compute_sum(value["levels"] + value["options"]), optimum


@register_family
def create_colouring(rng):
    """The conflicts in a colouring of a graph with a planted solution."""
    size, colour_count = int(rng.integers(50, 101)), int(rng.integers(3, 6))
    planted = rng.integers(colour_count, size=size)
    edges = rng.integers(size, size=(int(size * colour_count**2 / 2.7), 2))
    edges = edges[planted[edges[:, 0]] != planted[edges[:, 1]]]
    tables = np.tile(np.eye(colour_count).ravel(), (len(edges), 1))
    return Choices(range(colour_count), size), create_table_sum(edges, tables, colour_count), 0

"""Problems with several objectives, scaled so that the hypervolume is at most about 1."""

import math
from functools import partial

import numpy as np
from scipy.stats import ortho_group

import ga_plugins as ga

from ..front_rivals import RIVALS
from ..problem import BenchmarkProblem

__all__ = ["FAMILIES", "RIVALS"]

LARGE_BUDGETS, SMALL_BUDGETS = (4000, 10_000), (200, 2000)
NEAR_REFERENCE = 1.1


def compute_convex_shape(position):
    return [position[0], 1 - math.sqrt(position[0])]


def compute_disconnected_shape(position):
    x = position[0]
    return [x, (1.8 - math.sqrt(x) - x * math.sin(10 * math.pi * x)) / 1.8]


def compute_product_shape(factors, complements):
    product, values = 1.0, []
    for factor, complement in zip(factors, complements, strict=True):
        values.append(product * complement)
        product *= factor
    return [*values, product]


def compute_linear_shape(position):
    return compute_product_shape(position, [1 - x for x in position])


def compute_spherical_shape(position):
    angles = [math.pi / 2 * x for x in position]
    return compute_product_shape(map(math.cos, angles), map(math.sin, angles))


def compute_inverted_shape(position):
    return [1 - value for value in compute_spherical_shape(position)]


def compute_biased_shape(position):
    return compute_spherical_shape([x**30 for x in position])


def create_distance(kind, rng, size):
    """Return a function of the position genes and `size` other genes, which is 0 on the front."""
    shift = rng.uniform(0.2, 0.8, size)
    matrix = ortho_group.rvs(size, random_state=rng) * np.geomspace(0.5, 5, size)[:, None]
    phases = rng.uniform(0, 2 * math.pi, size)

    def compute_squared_norm(vector):
        return float(vector @ vector)

    def compute_rastrigin(offsets):
        return float((4 * offsets**2 + 0.25 - 0.25 * np.cos(10 * math.pi * offsets)).sum())

    return {
        "sphere": lambda _, x: 2 * compute_squared_norm(x - shift),
        "bound": lambda _, x: 9 * float(np.abs(x - shift.round()).sum()) / size,
        "multimodal": lambda _, x: compute_rastrigin(x - shift),
        "rotated": lambda _, x: compute_squared_norm(matrix @ (x - shift)),
        "linked": lambda position, x: (
            8 / size * compute_squared_norm(x - 0.5 - 0.4 * np.sin(5 * position[0] + phases))
        ),
    }[kind]


def create_shaped(compute_shape, distance_kind, objective_count, rng):
    """Return a problem like those of ZDT, DTLZ and UF."""
    split, size = objective_count - 1, int(rng.integers(5, 16))
    compute_distance = create_distance(distance_kind, rng, size)

    def evaluate(genes):
        position = genes[:split]
        distance = compute_distance(position, np.array(genes[split:]))
        values = compute_shape(position)
        if objective_count == 2 and distance_kind in {"bound", "linked"}:
            return [values[0], values[1] + distance], None
        return [value * (1 + distance) + 0.1 * distance for value in values], None

    return ga.Reals(split + size, 0, 1), evaluate, [NEAR_REFERENCE] * objective_count


def create_ellipsoids(objective_count, is_constrained, rng):
    """Return objectives that are rotated ellipsoids with different centres, as in bbob-biobj."""
    size = int(rng.integers(4, 13))
    centres = rng.uniform(-3, 3, (objective_count, size))
    scales = np.geomspace(1, rng.choice([3, 10, 30]), size)[:, None]
    matrices = np.array([ortho_group.rvs(size, random_state=rng) * scales for _ in centres])
    normals = rng.standard_normal((3, size))
    limits = normals @ centres.mean(axis=0) - 0.3 * np.linalg.norm(normals, axis=1)

    def evaluate(genes):
        values = np.linalg.norm(np.matvec(matrices, genes - centres), axis=1).tolist()
        return values, (normals @ genes - limits).tolist() if is_constrained else None

    nadir = np.max([evaluate(centre)[0] for centre in centres], axis=0)
    return ga.Reals(size, -5, 5), evaluate, nadir


def create_mw(number, rng):
    """Return a problem of Ma and Wang (2019), with a random count of genes."""
    size = int(rng.integers(8, 16))
    fractions = np.arange(1, size) / size

    def compute_biased_distance(x):
        offsets = x[1:] ** (size - 2) - 0.5 - fractions / 2
        return size - float(np.exp(-10 * offsets**2).sum())

    def compute_multimodal_distance(x):
        z = 1 - np.exp(-10 * (x[1:] - fractions) ** 2)
        return 1 + float((0.1 / size * z * z + 1.5 - 1.5 * np.cos(2 * np.pi * z)).sum())

    def compute_linked_distance(x):
        return 1 + 2 * float(((x[1:] + (x[:-1] - 0.5) ** 2 - 1) ** 2).sum())

    def evaluate_mw2(genes):
        first, second = genes[0], compute_multimodal_distance(np.array(genes)) - genes[0]
        wave = math.sin(3 * math.pi * math.sqrt(2) * (second - first))
        return [first, second], [first + second - 1 - 0.5 * wave**8]

    def evaluate_mw3(genes):
        first, second = genes[0], compute_linked_distance(np.array(genes)) - genes[0]
        total, wave = first + second, math.sin(0.75 * math.pi * math.sqrt(2) * (second - first))
        return [first, second], [total - 1.05 - 0.45 * wave**6, 0.85 - total + 0.3 * wave**2]

    def evaluate_mw5(genes):
        radius, angle = compute_biased_distance(np.array(genes)), math.acos(genes[0])
        wave = math.sin(6 * (math.pi / 2 - 2 * abs(angle - math.pi / 4)) ** 3)
        return [radius * genes[0], radius * math.sin(angle)], [
            radius**2 - (1.7 - 0.2 * math.sin(2 * angle)) ** 2,
            (1 + 0.5 * wave) ** 2 - radius**2,
            (1 - 0.45 * wave) ** 2 - radius**2,
        ]

    def evaluate_mw7(genes):
        radius, angle = compute_linked_distance(np.array(genes)), math.acos(genes[0])
        wave = math.sin(4 * angle)
        return [radius * genes[0], radius * math.sin(angle)], [
            radius**2 - (1.2 + 0.4 * wave**16) ** 2,
            (1.15 - 0.2 * wave**8) ** 2 - radius**2,
        ]

    def evaluate_mw9(genes):
        distance = compute_biased_distance(np.array(genes))
        x, y = distance * genes[0], distance * (1 - genes[0] ** 0.6)
        inner = (1 - 0.64 * x * x - y) * (1 - 0.36 * x * x - y)
        outer = (1.35**2 - (x + 0.35) ** 2 - y) * (1.15**2 - (x + 0.15) ** 2 - y)
        return [x, y], [min(inner, outer)]

    functions = {2: evaluate_mw2, 3: evaluate_mw3, 5: evaluate_mw5, 7: evaluate_mw7}
    return ga.Reals(size, 0, 1), (functions | {9: evaluate_mw9})[number], [1.3, 1.3]


def create_knapsack(objective_count, rng):
    size = int(rng.integers(40, 150))
    profits, weights = rng.integers(10, 100, (2, objective_count, size))
    totals, capacities = profits.sum(axis=1), weights.sum(axis=1) / 2

    def evaluate(bits):
        bits = np.array(bits)
        return (totals - profits @ bits).tolist(), (weights @ bits - capacities).tolist()

    return ga.Bits(size), evaluate, totals * 0.55


def create_nk_landscapes(rng):
    size = int(rng.integers(30, 80))
    neighbours, tables = rng.integers(size, size=(2, size, 3)), rng.random((2, size, 8))
    neighbours[:, :, 0] = np.arange(size)
    offsets, powers = 8 * np.arange(2 * size).reshape(2, size), np.array([1, 2, 4])

    def evaluate(bits):
        indices = np.array(bits)[neighbours] @ powers + offsets
        return (tables.take(indices).sum(axis=1) / size - 0.2).tolist(), None

    return ga.Bits(size), evaluate, [0.3, 0.3]


def create_tours(rng):
    size = int(rng.integers(15, 40))
    cities = rng.random((2, size)) + 1j * rng.random((2, size))

    def evaluate(order):
        path = cities[:, [*order, order[0]]]
        return np.abs(path[:, 1:] - path[:, :-1]).sum(axis=1).tolist(), None

    return ga.Permutation(size), evaluate, [0.55 * size] * 2


def create_schedule(rng):
    """Return the weighted completion time and the tardiness of jobs on one machine."""
    size = int(rng.integers(15, 40))
    durations, weights = rng.uniform(1, 10, (2, size))
    due_times = rng.uniform(0.2, 0.9, size) * durations.sum()

    def evaluate(order):
        order = np.array(order)
        ends = durations[order].cumsum()
        return [weights[order] @ ends, np.maximum(ends - due_times[order], 0).sum()], None

    reference = np.mean([evaluate(rng.permutation(size))[0] for _ in range(20)], axis=0)
    return ga.Permutation(size), evaluate, reference


def create_mixed(rng):
    size = int(rng.integers(3, 8))
    centres, targets = rng.random((2, size)), rng.integers(20, size=(2, size))
    option_costs = rng.random((size, 5, 2)) / size
    choices = {f"choice{index}": ga.Choice(list(range(5))) for index in range(size)}

    def evaluate(solution):
        values = ((solution["reals"] - centres) ** 2).sum(axis=1) * 3 / size
        values += ((solution["counts"] - targets) ** 2).sum(axis=1) / (150 * size)
        values += option_costs[range(size), [solution[name] for name in choices]].sum(axis=0)
        return values.tolist(), None

    genome = ga.Mixed(reals=ga.Reals(size, 0, 1), counts=ga.Ints(size, 0, 19), **choices)
    return genome, evaluate, [1.5, 1.5]


def create_problem(name, create_parts, budgets, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    genome, evaluate, reference = create_parts(rng)
    exponents = rng.uniform(-1, 1, len(reference))
    reference_point = 10 ** (exponents - exponents.mean())
    scales = (reference_point / reference).tolist()

    def compute_fitness(solution):
        values, violations = evaluate(solution)
        objectives = tuple(value * scale for value, scale in zip(values, scales, strict=True))
        return objectives if violations is None else ga.Evaluation(objectives, violation=violations)

    return BenchmarkProblem(
        name,
        f"{name} on {genome!r}",
        genome,
        compute_fitness,
        round(math.exp(rng.uniform(*np.log(budgets)))),
        objective_count=len(reference),
        reference_point=tuple(reference_point.tolist()),
        is_constrained=isinstance(compute_fitness(genome.decode(genome.sample())), ga.Evaluation),
    )


GENERATORS = {
    "convex": partial(create_shaped, compute_convex_shape, "bound", 2),
    "disconnected": partial(create_shaped, compute_disconnected_shape, "sphere", 2),
    "multimodal": partial(create_shaped, compute_spherical_shape, "multimodal", 2),
    "rotated": partial(create_shaped, compute_spherical_shape, "rotated", 2),
    "linked": partial(create_shaped, compute_convex_shape, "linked", 2),
    "ellipsoids": partial(create_ellipsoids, 2, False),
    "ellipsoids-3": partial(create_ellipsoids, 3, False),
    "spherical-3": partial(create_shaped, compute_spherical_shape, "sphere", 3),
    "multimodal-3": partial(create_shaped, compute_linear_shape, "multimodal", 3),
    "biased-3": partial(create_shaped, compute_biased_shape, "sphere", 3),
    "inverted-3": partial(create_shaped, compute_inverted_shape, "linked", 3),
    "spherical-5": partial(create_shaped, compute_spherical_shape, "sphere", 5),
    "constrained": partial(create_ellipsoids, 2, True),
    **{f"mw{number}": partial(create_mw, number) for number in (2, 3, 5, 7, 9)},
    "knapsack": partial(create_knapsack, 2),
    "nk": create_nk_landscapes,
    "tours": create_tours,
    "schedule": create_schedule,
    "mixed": create_mixed,
}
SMALL_BUDGET_NAMES = (
    *("convex", "disconnected", "linked", "ellipsoids", "ellipsoids-3", "spherical-3"),
    *("constrained", "mw3", "knapsack", "schedule", "mixed"),
)
FAMILIES = {
    f"fronts/{name}": partial(create_problem, name, create_parts, LARGE_BUDGETS)
    for name, create_parts in GENERATORS.items()
} | {
    f"fronts/short-{name}": partial(create_problem, name, GENERATORS[name], SMALL_BUDGETS)
    for name in SMALL_BUDGET_NAMES
}

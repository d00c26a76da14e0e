"""Problems with reals, integers and choices together."""

from functools import partial

import numpy as np
lazy from cmaes import CatCMAwM

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube

from ..measurement import split_evaluation
from ..problem import BenchmarkProblem

CONSTRAINT_PENALTY = 1e6
MAX_INTEGER_VALUES = 10_000


def create_problem(kind, seed):
    rng = np.random.default_rng([seed, *kind.encode()])
    real_count, integer_count = rng.integers(3, 9, 2).tolist()
    choice_count, option_count = int(rng.integers(4, 13)), int(rng.integers(3, 7))
    size, limit = real_count + integer_count, int(rng.choice([5, 10, 50]))
    optimum = np.r_[rng.uniform(-3, 3, real_count), rng.integers(1 - limit, limit, integer_count)]
    units = np.r_[np.ones(real_count), np.full(integer_count, 5 / limit)]
    rotation = np.linalg.qr(rng.normal(size=(size, size)))[0]
    weights = rng.permutation(np.logspace(0, rng.uniform(1, 4 if kind == "ellipsoid" else 2), size))
    genes, best_options = np.arange(choice_count), rng.integers(option_count, size=choice_count)
    option_costs = rng.uniform(0.2, 2, (choice_count, option_count))
    option_shifts = rng.normal(0, 0.4, (choice_count, option_count, size))
    option_costs[genes, best_options] = option_shifts[genes, best_options] = 0

    def evaluate(solution):
        z = (np.r_[solution["reals"], solution["integers"]] - optimum) * units
        options = solution.get("choices", best_options)
        choice_cost = option_costs[genes, options].sum()
        if kind == "coupled":  # The best numbers depend on the choices.
            z = z - option_shifts[genes, options].sum(axis=0)
        if kind in ("rotated", "no-choices"):
            z = rotation @ z
        if kind == "leading":  # A choice counts only once all those before it are right.
            choice_cost = choice_count - np.cumprod(options == best_options).sum()
        if kind == "product":
            return float((1 + choice_cost) * (1 + weights @ z**2) - 1)
        if kind == "constrained":
            return ga.Evaluation(float(z @ z + choice_cost - z.sum()), violation=float(z.sum()))
        return float((z @ z if kind == "coupled" else weights @ z**2) + choice_cost)

    parts = {
        "reals": ga.Reals(real_count, -5, 5),
        "integers": ga.Ints(integer_count, -limit, limit),
    }
    if kind != "no-choices":
        parts["choices"] = ga.Choices(range(option_count), choice_count)
    return BenchmarkProblem(
        f"mixed/{kind}",
        f"{real_count} reals, {integer_count} integers, {choice_count} choices of {option_count}",
        ga.Mixed(**parts),
        evaluate,
        int(rng.choice([1500, 3000, 5000])),
        is_constrained=kind == "constrained",
        optimum=0.0,
    )


def solve_with_catcma(problem, budget, seed):
    """Run cmaes' `CatCMAwM` in the unit cube, with restarts and a penalty for constraints."""
    cube = UnitCube(problem.genome)
    if problem.objective_count > 1 or cube.dimension in (0, cube.unordered_count):
        return None
    is_integer = cube.is_integer & ~cube.is_unordered & (cube.width <= MAX_INTEGER_VALUES)
    is_real = ~is_integer & ~cube.is_unordered
    spaces = (
        [[0, 1]] * int(is_real.sum()) or None,
        [(np.arange(width) + 0.5) / width for width in cube.width[is_integer]] or None,
        cube.width[cube.is_unordered].astype(int).tolist() or None,
    )
    history, optimizer, generation = [], CatCMAwM(*spaces, seed=seed), []
    for index in range(budget):
        sample, point = optimizer.ask(), np.empty(cube.dimension)
        point[is_real], point[is_integer] = sample.x, sample.z
        if cube.unordered_count:
            options = sample.c.argmax(axis=1)
            point[cube.is_unordered] = (options + 0.5) / cube.width[cube.is_unordered]
        genes = cube.decode(point[None])[0]
        solution = problem.genome.decode(genes if isinstance(genes, list) else genes.tolist())
        cost, amounts = split_evaluation(problem.function(solution))
        violation = sum(max(amount, 0) for amount in amounts)
        history.append(((violation, cost), solution))
        generation.append((sample, min(cost + CONSTRAINT_PENALTY * violation, 1e100)))
        if len(generation) == optimizer.population_size:
            optimizer.tell(generation)
            generation = []
            if optimizer.should_stop():
                optimizer = CatCMAwM(*spaces, seed=seed + index)
    return [min(history, key=lambda entry: entry[0])[1]]


KINDS = ("ellipsoid", "rotated", "coupled", "leading", "product", "constrained", "no-choices")
FAMILIES = {f"mixed/{kind}": partial(create_problem, kind) for kind in KINDS}
RIVALS = {"catcmawm": solve_with_catcma}

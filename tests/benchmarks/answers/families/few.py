"""Problems with budgets of 20 to 200 evaluations, and Optuna's TPE as the rival."""

import math
import random

import moocore
import numpy as np
from scipy.optimize import minimize
from scipy.stats import ortho_group

import ga_plugins as ga

from ..measurement import MAX_FRONT_SIZE, split_evaluation
from ..problem import BenchmarkProblem

FAMILIES = {}


def register_family(create_fields):
    """Register `create_fields(rng)`, which returns the fields of a problem, as a family."""
    name = "few/" + create_fields.__name__.removeprefix("create_").replace("_", "-")

    def create_problem(seed):
        rng = np.random.default_rng([seed, *name.encode()])
        return BenchmarkProblem(name, create_fields.__doc__, **create_fields(rng))

    FAMILIES[name] = create_problem
    return create_fields


def draw_offset_function(rng, dimension, condition=1.0):
    """Return a function that shifts, rotates and stretches a point of the unit cube."""
    centre = rng.uniform(0.15, 0.85, dimension)
    scales = np.geomspace(1, math.sqrt(condition), dimension)
    matrix = scales[:, None] * ortho_group.rvs(dimension, random_state=rng)
    return lambda x: matrix @ (np.asarray(x) - centre)


def draw_wells(rng, dimension):
    """Return a sum of four Gaussian wells, like Hartmann's functions, and its minimum."""
    centres = rng.uniform(0.05, 0.95, (4, dimension))
    precisions = np.exp(rng.uniform(0, 3.5, (4, dimension))) * 3 / dimension
    depths = np.array([1, 1.5, 2.5, 3.2])

    def compute_wells(x):
        return float(-depths @ np.exp(-(precisions * (x[:dimension] - centres) ** 2).sum(axis=1)))

    return compute_wells, min(minimize(compute_wells, centre).fun for centre in centres)


def create_unit_fields(rng, dimension, function, budgets, optimum=0.0, **fields):
    budget = int(rng.integers(*budgets, endpoint=True))
    genome = ga.Reals(dimension, 0, 1)
    return {"genome": genome, "function": function, "budget": budget, "optimum": optimum} | fields


@register_family
def create_ellipsoid(rng):
    """A rotated ellipsoid."""
    dimension = int(rng.integers(3, 9))
    offset = draw_offset_function(rng, dimension, 10 ** rng.uniform(1, 3))
    return create_unit_fields(rng, dimension, lambda x: float(offset(x) @ offset(x)), (30, 60))


@register_family
def create_many_genes(rng):
    """A smooth bowl of 12 to 25 genes of unequal importance."""
    dimension = int(rng.integers(12, 26))
    centre, weights = rng.uniform(0.1, 0.9, dimension), 10 ** rng.uniform(-2, 0, dimension)
    return create_unit_fields(
        rng, dimension, lambda x: float(weights @ np.log(np.cosh(4 * (x - centre)))), (60, 120)
    )


@register_family
def create_wells(rng):
    """Gaussian wells in 2 to 6 genes, with up to 6 irrelevant genes."""
    dimension = int(rng.integers(2, 7))
    function, optimum = draw_wells(rng, dimension)
    return create_unit_fields(rng, dimension + int(rng.integers(7)), function, (30, 80), optimum)


@register_family
def create_noisy_wells(rng):
    """Gaussian wells with additive noise and irrelevant genes."""
    dimension, deviation = int(rng.integers(2, 5)), rng.uniform(0.05, 0.3)
    function, optimum = draw_wells(rng, dimension)
    return create_unit_fields(
        rng,
        dimension + int(rng.integers(5)),
        lambda x: function(x) + random.gauss(0, deviation),
        (50, 100),
        optimum,
        true_function=function,
    )


@register_family
def create_valley(rng):
    """A rotated Rosenbrock valley, whose values span orders of magnitude."""
    dimension = int(rng.integers(2, 6))
    offset = draw_offset_function(rng, dimension)

    def compute_valley(x):
        z = 4 * offset(x) + 1
        return float(np.sum(100 * (z[1:] - z[:-1] ** 2) ** 2 + (1 - z[:-1]) ** 2))

    return create_unit_fields(rng, dimension, compute_valley, (50, 120))


@register_family
def create_sharp_fit(rng):
    """The root mean square error of a damped oscillation fitted to exact data."""
    times, truth = np.linspace(0, 3, 25), rng.uniform(0.2, 0.8, 4)

    def compute_curve(x):
        return (1 + 2 * x[0]) * np.exp(-2 * x[1] * times) * np.cos((1 + 4 * x[2]) * times + x[3])

    data = compute_curve(truth)
    return create_unit_fields(
        rng, 4, lambda x: float(np.sqrt(np.mean((compute_curve(x) - data) ** 2))), (40, 100)
    )


@register_family
def create_ripples(rng):
    """A bowl with ripples, like Rastrigin's function."""
    dimension, frequency = int(rng.integers(2, 7)), rng.uniform(15, 50)
    offset = draw_offset_function(rng, dimension, 4)

    def compute_ripples(x):
        z = offset(x)
        return float(np.sum(10 * z**2 + 0.5 * (1 - np.cos(frequency * z))))

    return create_unit_fields(rng, dimension, compute_ripples, (50, 150))


@register_family
def create_failures(rng):
    """An exponential bowl that is infinite in one half-space and penalized in another."""
    dimension = int(rng.integers(3, 7))
    offset = draw_offset_function(rng, dimension, 5)

    def compute_cost(x):
        z = offset(x)
        if z[0] > 0.1:
            return math.inf
        return 1e12 if z[1] > 0.3 else math.expm1(3 * z @ z)

    return create_unit_fields(rng, dimension, compute_cost, (40, 80))


@register_family
def create_beam(rng):
    """A linear weight with a deflection constraint, like a cantilever of several sections."""
    dimension = int(rng.integers(3, 7))
    loads = rng.uniform(1, 60, dimension)

    def evaluate(x):
        sizes = 1 + 9 * np.asarray(x)
        return ga.Evaluation(float(sizes.sum() / 16), violation=float(loads @ sizes**-3 - 1))

    optimum = float((loads**0.25).sum() ** (4 / 3) / 16)
    return create_unit_fields(rng, dimension, evaluate, (40, 80), optimum, is_constrained=True)


@register_family
def create_small_region(rng):
    """A linear cost in the intersection of three balls, two of which bound the optimum."""
    dimension, radius = int(rng.integers(3, 7)), rng.uniform(0.25, 0.35)
    offset = draw_offset_function(rng, dimension)
    centres = np.zeros((3, dimension))
    centres[:, :2] = radius * np.array([[0.8, 0.6], [0.8, -0.6], [0.5, 0]])

    def evaluate(x):
        z = offset(1.5 * np.asarray(x) - 0.25)
        amounts = ((z - centres) ** 2).sum(axis=1) - radius**2
        return ga.Evaluation(float(z[0]), violation=amounts.tolist())

    return create_unit_fields(rng, dimension, evaluate, (40, 80), is_constrained=True)


@register_family
def create_hyperparameters(rng):
    """A loss of log-scaled reals, integers and choices, in which a choice moves the optimum."""
    centres, penalties = rng.uniform(0.2, 0.8, (3, 3)), rng.permutation([0, 0.05, 0.2])
    unit_penalties = rng.permutation([0, 0.03, 0.1, 0.3])
    depth = int(rng.integers(2, 12))
    genome = ga.Mixed(
        rate=ga.Real(1e-5, 1, log=True),
        decay=ga.Real(1e-6, 1e-1, log=True),
        dropout=ga.Real(0, 1),
        depth=ga.Int(1, 12),
        batch=ga.Int(8, 512, log=True),
        solver=ga.Choice([0, 1, 2]),
        unit=ga.Choice([0, 1, 2, 3]),
    )

    def compute_loss(x):
        point = [math.log10(x["rate"]) / 5 + 1, (math.log10(x["decay"]) + 6) / 5, x["dropout"]]
        squares = (point - 0.5 * (centres[0] + centres[x["solver"]])) ** 2 @ [8, 1, 2]
        total = squares + math.log(x["depth"] / depth) ** 2 / 5
        return math.tanh(total + penalties[x["solver"]] + unit_penalties[x["unit"]])

    budget = int(rng.integers(40, 101))
    return {"genome": genome, "function": compute_loss, "budget": budget, "optimum": 0.0}


@register_family
def create_features(rng):
    """A subset of features, of which some are useful, with two reals and a choice."""
    item_count = int(rng.integers(15, 36))
    gains = -rng.uniform(0.005, 0.03, item_count)
    gains[rng.choice(item_count, 6, replace=False)] = rng.uniform(0.05, 0.3, 6)
    offset, penalties = draw_offset_function(rng, 2, 10), rng.permutation([0, 0.1, 0.3])
    genome = ga.Mixed(
        a=ga.Real(0, 1),
        b=ga.Real(0, 1),
        kernel=ga.Choice([0, 1, 2]),
        features=ga.Subset(item_count, (2, item_count // 2)),
    )

    def compute_loss(x):
        z = offset([x["a"], x["b"]])
        missed = gains[gains > 0].sum() - gains[x["features"]].sum()
        return math.expm1(missed) + math.tanh(z @ z) / 2 + penalties[x["kernel"]]

    budget = int(rng.integers(60, 121))
    return {"genome": genome, "function": compute_loss, "budget": budget, "optimum": 0.0}


@register_family
def create_switches(rng):
    """A quadratic function of 12 to 24 bits with sparse interactions."""
    count = int(rng.integers(12, 25))
    matrix = rng.normal(size=(count, count)) * (rng.random((count, count)) < 2 / count)
    matrix += np.diag(rng.normal(size=count))
    return {
        "genome": ga.Bits(count),
        "function": lambda x: float(x @ matrix @ x),
        "budget": int(rng.integers(50, 121)),
    }


def draw_front_function(rng, dimension):
    """Return a function like ZDT1 or ZDT2 with a shifted optimum, and its largest hypervolume."""
    exponent, centre = rng.choice([0.5, 2]), rng.uniform(0, 0.6, dimension - 1)

    def compute_objectives(x):
        distance = 1 + 9 * float(np.mean(np.abs(x[1:] - centre) ** 1.5))
        return x[0], distance * (1 - (x[0] / distance) ** exponent)

    return compute_objectives, 0.21 + 1 / (exponent + 1)


@register_family
def create_front(rng):
    """Two objectives with a convex or concave front."""
    dimension = int(rng.integers(3, 7))
    function, optimum = draw_front_function(rng, dimension)
    fields = {"objective_count": 2, "reference_point": (1.1, 1.1)}
    return create_unit_fields(rng, dimension, function, (40, 100), optimum, **fields)


@register_family
def create_constrained_front(rng):
    """The squared distances from two points, on unequal scales, outside a ball between them."""
    dimension = int(rng.integers(2, 6))
    first, second = rng.uniform(0, 0.35, dimension), rng.uniform(0.65, 1, dimension)
    span = np.sum((first - second) ** 2)

    def evaluate(x):
        costs = np.sum((x - first) ** 2) / span, 1000 * np.sum((x - second) ** 2) / span
        return ga.Evaluation(costs, violation=0.06 - np.sum((x - (first + second) / 2) ** 2) / span)

    fields = {"objective_count": 2, "reference_point": (1.1, 1100), "is_constrained": True}
    return create_unit_fields(rng, dimension, evaluate, (40, 80), None, **fields)


@register_family
def create_three_objectives(rng):
    """A spherical front like DTLZ2's."""
    dimension = int(rng.integers(4, 7))
    centre = rng.uniform(0.2, 0.8, dimension - 2)

    def compute_objectives(x):
        radius = 1 + 3 * float(np.sum((x[2:] - centre) ** 2))
        (c0, c1), (s0, s1) = (
            np.cos(np.multiply(x[:2], np.pi / 2)),
            np.sin(np.multiply(x[:2], np.pi / 2)),
        )
        return radius * c0 * c1, radius * c0 * s1, radius * s0

    fields = {"objective_count": 3, "reference_point": (1.2,) * 3}
    optimum = 1.2**3 - math.pi / 6
    return create_unit_fields(rng, dimension, compute_objectives, (50, 100), optimum, **fields)


def suggest_solution(trial, part, name):
    """Return the value of the genome or scalar `part` in an Optuna `trial`."""
    if isinstance(part, ga.Mixed):
        return {key: suggest_solution(trial, item, key) for key, item in part.parts.items()}
    if isinstance(part, ga.Choice):
        low, high = part.get_gene_bounds()
        return part.decode(trial.suggest_categorical(name, list(range(low, high + 1))))
    if isinstance(part, ga.Int | ga.Real):
        low, high = part.get_gene_bounds()
        suggest = trial.suggest_float if part.block_type is ga.Reals else trial.suggest_int
        return part.decode(suggest(name, low, high))
    if getattr(part, "kind", None) not in (
        "reals",
        "ints",
        "bits",
        "text",
        "subset",
        "permutation",
    ):
        raise NotImplementedError(part)
    bounds = {f"{name}{index}": pair for index, pair in enumerate(part.iter_bounds())}
    if part.kind == "permutation":
        return part.decode(np.argsort([trial.suggest_float(key, 0, 1) for key in bounds]).tolist())
    if part.kind in ("reals", "ints"):
        suggest = trial.suggest_float if part.kind == "reals" else trial.suggest_int
        genes = [suggest(key, *pair) for key, pair in bounds.items()]
    else:
        genes = [
            trial.suggest_categorical(key, list(range(low, high + 1)))
            for key, (low, high) in bounds.items()
        ]
    if part.kind == "subset":
        while not part.min_size <= sum(genes) <= part.max_size:
            genes[random.randrange(part.n)] = int(sum(genes) < part.min_size)
    part.repair(genes)
    return part.decode(genes)


MAX_TPE_BUDGET = 500


def solve_with_tpe(problem, budget, seed):
    """Run Optuna's multivariate TPE, with its handling of constraints and of several objectives."""
    import optuna

    if budget > MAX_TPE_BUDGET:
        return None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True)
    study = optuna.create_study(directions=["minimize"] * problem.objective_count, sampler=sampler)
    solutions, costs = [], []
    for _ in range(budget):
        trial = study.ask()
        try:
            solution = suggest_solution(trial, problem.genome, "x")
        except NotImplementedError:
            return None
        objectives, amounts = split_evaluation(problem.function(solution))
        objectives = np.nan_to_num(np.ravel(objectives), nan=math.inf, posinf=math.inf)
        for index, amount in enumerate(amounts):
            trial.set_constraint(str(index), float(amount))
        study.tell(trial, objectives.tolist())
        if max(amounts, default=0) <= 0 and np.isfinite(objectives).all():
            solutions.append(solution)
            costs.append(objectives)
    if problem.objective_count == 1 or not costs:
        return [solutions[np.argmin(costs)]] if costs else []
    return [
        solutions[row] for row in np.flatnonzero(moocore.is_nondominated(costs))[:MAX_FRONT_SIZE]
    ]


RIVALS = {"tpe": solve_with_tpe}

"""Families of orders, subsets and packings, and the plain annealer that is their rival."""

import math
import random
from itertools import pairwise
from statistics import median

import numpy as np
from scipy.spatial.distance import cdist

from ga_plugins import Choices, Evaluation, Ints, Mixed, Permutation, Subset

from ..measurement import split_evaluation
from ..problem import BenchmarkProblem

FAMILIES = {}
CONSTRAINED_FAMILIES = ("orders/routing", "orders/time_windows", "orders/packing")


def register_family(create_parts):
    """Register `create_parts`, which maps a generator to a genome and a function."""
    name = "orders/" + create_parts.__name__.removeprefix("create_")

    def create_problem(seed):
        rng = np.random.default_rng([seed, *name.encode()])
        genome, function = create_parts(rng)
        budget = int(rng.choice([3000, 6000, 12_000]))
        is_constrained = name in CONSTRAINED_FAMILIES
        return BenchmarkProblem(
            name, create_parts.__doc__, genome, function, budget, is_constrained=is_constrained
        )

    FAMILIES[name] = create_problem
    return create_parts


def create_distances(rng, count):
    points = rng.uniform(0, 100, (count, 2))
    return cdist(points, points)


def compute_path_length(distances, path):
    return sum([distances[first][second] for first, second in pairwise(path)])


@register_family
def create_tour(rng):
    """A Euclidean tour."""
    size = int(rng.integers(30, 71))
    distances = create_distances(rng, size).tolist()
    return Permutation(size), lambda order: compute_path_length(distances, [*order, order[0]])


@register_family
def create_changeovers(rng):
    """A sequence with asymmetric changeover times."""
    size = int(rng.integers(20, 46))
    times = rng.integers(1, 100, (size, size)).tolist()
    return Permutation(size), lambda order: compute_path_length(times, order)


def compute_makespan(jobs, operations, job_count, machine_count):
    """`operations[job]` lists the `(machine, duration)` of each step of a job."""
    steps, job_ends, machine_ends = [0] * job_count, [0] * job_count, [0] * machine_count
    for job in jobs:
        machine, duration = operations[job][steps[job]]
        steps[job] += 1
        job_ends[job] = machine_ends[machine] = max(job_ends[job], machine_ends[machine]) + duration
    return max(job_ends)


@register_family
def create_job_shop(rng):
    """A job shop, as an order of repeated jobs."""
    job_count, machine_count = int(rng.integers(8, 13)), int(rng.integers(6, 11))
    operations = [
        [(int(machine), int(rng.integers(1, 100))) for machine in rng.permutation(machine_count)]
        for _ in range(job_count)
    ]
    genome = Permutation(list(range(job_count)) * machine_count)
    return genome, lambda jobs: compute_makespan(jobs, operations, job_count, machine_count)


@register_family
def create_flexible_job_shop(rng):
    """A job shop in which each step has three machines to choose from."""
    job_count, step_count, machine_count = int(rng.integers(8, 13)), int(rng.integers(4, 7)), 6
    options = [
        [(int(m), int(rng.integers(5, 40))) for m in rng.choice(machine_count, 3, replace=False)]
        for _ in range(job_count * step_count)
    ]

    def compute_cost(value):
        chosen = list(map(list.__getitem__, options, value["machines"], strict=True))
        operations = [chosen[job * step_count :] for job in range(job_count)]
        return compute_makespan(value["jobs"], operations, job_count, machine_count)

    jobs = Permutation(list(range(job_count)) * step_count)
    return Mixed(jobs=jobs, machines=Ints(len(options), 0, 2)), compute_cost


@register_family
def create_flow_shop(rng):
    """The makespan of a permutation flow shop."""
    size = int(rng.integers(20, 41))
    durations = rng.integers(1, 100, (int(rng.integers(6, 11)), size))

    def compute_cost(order):
        rows = durations[:, order]
        sums = rows.cumsum(axis=1)
        ends = sums[0]
        for row_sums, starts in zip(sums[1:], (sums - rows)[1:], strict=True):
            ends = row_sums + np.maximum.accumulate(ends - starts)
        return float(ends[-1])

    return Permutation(size), compute_cost


@register_family
def create_tardiness(rng):
    """The weighted tardiness on one machine."""
    size = int(rng.integers(40, 91))
    durations, weights = rng.integers(1, 100, size), rng.integers(1, 10, size)
    due_times = rng.uniform(0.1, 0.7, size) * durations.sum()

    def compute_cost(order):
        order = np.array(order)
        return float(weights[order] @ np.maximum(durations[order].cumsum() - due_times[order], 0))

    return Permutation(size), compute_cost


@register_family
def create_assignment(rng):
    """A quadratic assignment with sparse flows."""
    size = int(rng.integers(18, 36))
    distances = create_distances(rng, size)
    flows = (rng.integers(1, 10, (size, size)) * (rng.random((size, size)) < 0.3)).ravel()
    return Permutation(size), lambda order: float(distances[order][:, order].ravel() @ flows)


@register_family
def create_routing(rng):
    """Capacitated vehicle routing, with the depot 0 as the separator."""
    size, vehicle_count = int(rng.integers(22, 41)), int(rng.integers(4, 7))
    distances = create_distances(rng, size + 1).tolist()
    demands = [0, *rng.integers(1, 25, size).tolist()]
    capacity = sum(demands) / vehicle_count / rng.uniform(0.8, 0.93)

    def evaluate(order):
        load = excess = 0
        for stop in [*order, 0]:
            load += demands[stop]
            if not stop:
                load, excess = 0, excess + max(load - capacity, 0)
        return Evaluation(compute_path_length(distances, [0, *order, 0]), violation=[excess])

    return Permutation([*range(1, size + 1), *[0] * (vehicle_count - 1)]), evaluate


@register_family
def create_time_windows(rng):
    """A path with time windows around a planted solution."""
    size = int(rng.integers(20, 36))
    distances, planted = create_distances(rng, size), rng.permutation(size)
    arrivals = np.zeros(size)
    arrivals[planted] = distances[np.r_[0, planted[:-1]], planted].cumsum()
    opens, closes = (arrivals + [[-1], [1]] * rng.uniform(0, 400, (2, size))).tolist()
    distances = distances.tolist()

    def evaluate(order):
        time = lateness = length = 0
        for previous, stop in pairwise([0, *order]):
            length += distances[previous][stop]
            time = max(time + distances[previous][stop], opens[stop])
            lateness += max(time - closes[stop], 0)
        return Evaluation(length, violation=[lateness])

    return Permutation(size), evaluate


@register_family
def create_packing(rng):
    """A generalised assignment of items to bins with capacities."""
    size, bin_count = int(rng.integers(30, 61)), int(rng.integers(4, 8))
    weights = rng.integers(5, 26, (size, bin_count))
    costs = rng.integers(10, 51, (size, bin_count))
    capacities, items = 0.8 * weights.sum(axis=0) / bin_count, np.arange(size)

    def evaluate(bins):
        bins = np.array(bins)
        excess = np.bincount(bins, weights[items, bins], bin_count) - capacities
        return Evaluation(float(costs[items, bins].sum()), violation=excess.tolist())

    return Choices(range(bin_count), size), evaluate


@register_family
def create_medians(rng):
    """The subset of sites with the least total distance to the nearest one."""
    size = int(rng.integers(100, 201))
    distances = create_distances(rng, size)
    genome = Subset(size, int(rng.integers(10, 25)))
    return genome, lambda sites: float(distances[sites].min(axis=0).sum())


def apply_plain_move(genome, genes):
    """Swap, insert or reverse in an order, exchange an item of a subset, or change one gene."""
    first, second = sorted(random.choices(range(genome.n), k=2))
    if genome.kind == "permutation":
        draw = random.random()
        if draw < 1 / 3:
            genes[first], genes[second] = genes[second], genes[first]
        elif draw < 2 / 3:
            source, target = random.sample([first, second], 2)
            genes.insert(target, genes.pop(source))
        else:
            genes[first : second + 1] = genes[first : second + 1][::-1]
    elif genome.kind == "subset":
        for bit in random.choice([(0, 1), (0, 1), (0,), (1,)]):
            if indices := [index for index, gene in enumerate(genes) if gene == bit]:
                genes[random.choice(indices)] = 1 - bit
    else:
        index = random.randrange(genome.n)
        low, high = list(genome.iter_bounds())[index]
        is_step = genome.kind == "ints" and random.random() < 0.5
        gene = genes[index] + random.choice([-1, 1]) if is_step else random.randint(low, high)
        genes[index] = min(max(gene, low), high)


def solve_with_plain_annealing(problem, budget, seed):
    """Anneal geometrically with a penalty. A short descent measures the scales of both."""
    genome = problem.genome
    is_mixed = isinstance(genome, Mixed)
    blocks = genome.blocks if is_mixed else [genome]
    kinds = {"bits", "ints", "text", "permutation", "subset"}
    if problem.objective_count > 1 or any(block.kind not in kinds for block in blocks):
        return None
    sizes = [block.n for block in blocks]

    def evaluate(parts):
        value = genome.decode(parts if is_mixed else parts[0])
        cost, amounts = split_evaluation(problem.function(value))
        return sum(amount for amount in amounts if amount > 0), cost, value

    def create_neighbour(parts):
        for _ in range(100):
            [index] = random.choices(range(len(blocks)), sizes)
            block, genes = blocks[index], parts[index][:]
            apply_plain_move(block, genes)
            if genes != parts[index] and not (block.kind == "subset" and block.fault(genes)):
                return [*parts[:index], genes, *parts[index + 1 :]]
        return parts

    parts = [block.sample() for block in blocks]
    best = current = evaluate(parts)
    descent_length = max(budget // 25, 2)
    cost_steps, violation_steps, penalty, initial_temperature = [], [], 1.0, 0.0
    for step in range(1, budget):
        child_parts = create_neighbour(parts)
        child = evaluate(child_parts)
        best = child if child[:2] < best[:2] else best
        violation_step, cost_step = child[0] - current[0], child[1] - current[1]
        if step < descent_length:
            cost_steps += [abs(cost_step)] if 0 < abs(cost_step) < math.inf else []
            violation_steps += [abs(violation_step)] if 0 < abs(violation_step) < math.inf else []
            is_accepted = child[:2] <= current[:2]
        else:
            if step == descent_length:
                scale = median(cost_steps or violation_steps or [1.0])
                penalty = 2 * scale / median(violation_steps or [1.0])
                initial_temperature = 0.25 * scale
            if step % 100 == 0 and best[0]:
                penalty *= 1.1
            temperature = initial_temperature * 0.08 ** (step / budget)
            loss = cost_step + penalty * violation_step
            is_accepted = loss <= temperature * random.expovariate()
        if is_accepted:
            parts, current = child_parts, child
    return [best[2]]


RIVALS = {"plain-annealing": solve_with_plain_annealing}

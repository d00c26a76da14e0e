"""Combinatorial problems: the geometric mean of the mean costs after 10,000 evaluations.

Each `create_*` function returns a genome and a cost function.
"""

import random
from functools import cache, partial
from pathlib import Path

import numpy as np

import ga_plugins as ga

from .common import AnnealingSchedule, compute_geometric_mean

BUDGET = 10_000
COLUMNS = ["cost"]
FT10_PATH = Path(__file__).parents[4] / "shared" / "data" / "jobshop" / "ft10"
FT10_MACHINE_COUNT = 10
PERMUTATION_MOVES = ("swap", "insertion", "reversal")


def create_job_shop(jobs):
    """Create the problem for `jobs`, each of which is a list of (machine, duration) pairs."""

    def compute_makespan(order):
        pending_operations = list(map(iter, jobs))
        job_end_times = [0] * len(jobs)
        machine_end_times = [0] * len(jobs[0])
        for job in order:
            machine, duration = next(pending_operations[job])
            end_time = max(job_end_times[job], machine_end_times[machine]) + duration
            job_end_times[job] = machine_end_times[machine] = end_time
        return max(job_end_times)

    return ga.Permutation([job for job in range(len(jobs)) for _ in jobs[0]]), compute_makespan


def create_ft10(rng):
    lines = [line.split() for line in FT10_PATH.read_text().splitlines()]
    rows = [
        list(map(int, fields))
        for fields in lines
        if len(fields) == 2 * FT10_MACHINE_COUNT and fields[0].isdigit()
    ]
    return create_job_shop([list(zip(row[::2], row[1::2], strict=True)) for row in rows])


def create_random_job_shop(rng, job_count=11, machine_count=9):
    shape = (job_count, machine_count)
    # The jobs visit the machines in similar orders, which makes an instance hard.
    routes = (np.arange(machine_count) + rng.normal(0, 2, shape)).argsort(axis=1)
    return create_job_shop(np.stack([routes, rng.integers(1, 99, shape)], axis=2).tolist())


def create_flow_shop(rng, job_count=30, machine_count=10):
    durations = rng.integers(1, 99, (job_count, machine_count))

    def compute_makespan(order):
        end_times = np.zeros(job_count)
        for machine_durations in durations[order].T:
            busy_times = machine_durations.cumsum()
            idle_times = np.maximum.accumulate(end_times - busy_times + machine_durations)
            end_times = busy_times + idle_times
        return end_times[-1]

    return ga.Permutation(job_count), compute_makespan


def create_quadratic_assignment(rng, size=25):
    flows, distances = rng.integers(0, 10, (2, size, size)) ** 2
    return ga.Permutation(size), lambda order: (flows * distances[order][:, order]).sum()


def create_tsp(rng, city_count=50):
    cities = rng.random(city_count) + 1j * rng.random(city_count)

    def compute_tour_length(order):
        return np.abs(np.diff(cities[[*order, order[0]]])).sum()

    return ga.Permutation(city_count), compute_tour_length


def create_max_sat(rng, variable_count=100, clause_count=600):
    variables = rng.integers(variable_count, size=(3, clause_count))
    negations = rng.integers(2, size=(3, clause_count))

    def count_unsatisfied_clauses(bits):
        return (np.array(bits)[variables] == negations).all(axis=0).sum()

    return ga.Bits(variable_count), count_unsatisfied_clauses


def create_spin_glass(rng, node_count=100, edge_count=400):
    sources, targets = rng.integers(node_count, size=(2, edge_count))
    couplings = rng.normal(size=edge_count)

    def compute_energy(bits):
        spins = np.array(bits)
        is_frustrated = (spins[sources] != spins[targets]) == (couplings > 0)
        return np.where(is_frustrated, np.abs(couplings), 0).sum()

    return ga.Bits(node_count), compute_energy


def create_graph_colouring(rng, node_count=100, edge_count=400):
    sources, targets = rng.integers(node_count, size=(2, edge_count))

    def count_conflicts(solution):
        colours = np.array(solution)
        return (colours[sources] == colours[targets]).sum()

    return ga.Ints(node_count, 0, 2), count_conflicts


RANDOM_PROBLEM_FACTORIES = {
    "job shop": create_random_job_shop,
    "flow shop": create_flow_shop,
    "assignment": create_quadratic_assignment,
    "tour": create_tsp,
    "MaxSAT": create_max_sat,
    "spin glass": create_spin_glass,
    "colouring": create_graph_colouring,
}
PROBLEM_FACTORIES = RANDOM_PROBLEM_FACTORIES | {"ft10": create_ft10}


@cache
def load_problem(name, instance_seed):
    return PROBLEM_FACTORIES[name](np.random.default_rng(instance_seed))


def list_cases(is_tuning):
    names = list(RANDOM_PROBLEM_FACTORIES)
    if not is_tuning and FT10_PATH.exists():
        names.append("ft10")
    seeds = range(100, 124) if is_tuning else range(20)
    return [(name, seed) for name in names for seed in seeds]


def run_auto(genome, objective, seed):
    return ga.minimize(objective, genome, evaluations=BUDGET, seed=seed).fitness


def sample_neighbour(genome, genes):
    """Return a copy of `genes` with one permutation move or one changed gene, to suit `genome`."""
    neighbour = genes[:]
    first, second = random.sample(range(genome.n), 2)
    move = random.choice(PERMUTATION_MOVES)
    if genome.kind != "permutation":
        neighbour[first] = (neighbour[first] + random.randint(1, genome.high)) % (genome.high + 1)
    elif move == "swap":
        neighbour[first], neighbour[second] = neighbour[second], neighbour[first]
    elif move == "insertion":
        neighbour.insert(first, neighbour.pop(second))
    else:
        segment = slice(min(first, second), max(first, second) + 1)
        neighbour[segment] = neighbour[segment][::-1]
    return neighbour


def run_local_search(genome, objective, seed, *, temperature_factor):
    """Run a (1+1) search, which is simulated annealing if `temperature_factor` is positive."""
    random.seed(seed)
    schedule = AnnealingSchedule(temperature_factor, BUDGET)
    genes = genome.sample()
    best_cost = cost = objective(genome.decode(genes))
    for step in range(1, BUDGET):
        neighbour = sample_neighbour(genome, genes)
        cost_change = objective(genome.decode(neighbour)) - cost
        if schedule.accept_change(cost_change, step):
            genes = neighbour
            cost = cost + cost_change
            best_cost = min(best_cost, cost)
    return best_cost


SOLVERS = {
    "auto": run_auto,
    "annealing": partial(run_local_search, temperature_factor=0.4),
    "(1+1) EA": partial(run_local_search, temperature_factor=0),
}


def measure(solver_name, problem_name, seed):
    genome, objective = load_problem(problem_name, seed)
    return [float(SOLVERS[solver_name](genome, objective, seed))], BUDGET


def summarize_metrics(metrics_by_problem):
    return compute_geometric_mean([np.mean(rows, axis=0) for rows in metrics_by_problem.values()])

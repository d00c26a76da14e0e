"""pygmo on its built-in problems, so that a whole run stays in C++."""

import pygmo
from workloads import BOUNDS, CXPB, ETA, SIGMA, TOURNAMENT_SIZE


class OneMax:
    """OneMax on `gene_count` bits, which pygmo lacks. pygmo calls it once per child."""

    def __init__(self, gene_count):
        self.gene_count = gene_count

    def fitness(self, bits):
        return (-bits.sum(),)

    def get_bounds(self):
        return [0] * self.gene_count, [1] * self.gene_count

    def get_nix(self):
        return self.gene_count


def prepare_run(workload):
    if workload.problem == "tsp":
        return None
    shared_options = {"m": workload.gene_mutation_rate, "seed": 1}
    if workload.problem == "zdt1":
        problem = pygmo.zdt(1, workload.gene_count)
        algorithm_class = pygmo.nsga2
        options = {"cr": CXPB, "eta_c": ETA, "eta_m": ETA}
    elif workload.problem == "rosenbrock":
        low, high = BOUNDS["rosenbrock"]
        problem = pygmo.rosenbrock(workload.gene_count)
        algorithm_class = pygmo.sga
        # In its binomial crossover `cr` is the probability per gene.
        options = {"cr": 0.5, "crossover": "binomial", "mutation": "gaussian"}
        options |= {"param_m": SIGMA / (high - low), "param_s": TOURNAMENT_SIZE}
    else:
        problem = OneMax(workload.gene_count)
        algorithm_class = pygmo.sga
        options = {
            "cr": CXPB,
            "crossover": "single",
            "mutation": "uniform",
            "param_s": TOURNAMENT_SIZE,
        }

    def evolve(generations):
        initial_population = pygmo.population(problem, workload.population_size, seed=1)
        algorithm = pygmo.algorithm(algorithm_class(gen=generations, **shared_options, **options))
        final_population = algorithm.evolve(initial_population)
        return abs(final_population.get_f().sum(axis=1).min())

    return evolve

"""PyGAD with the whole population scored in one batch."""

import numpy as np
import pygad
from workloads import BOUNDS, CXPB, SIGMA, TOURNAMENT_SIZE


def prepare_run(workload):
    if workload.problem not in ("onemax", "rosenbrock"):
        return None
    objective = workload.create_objective()
    is_binary = workload.problem == "onemax"
    sign = 1 if is_binary else -1
    shape = (workload.population_size, workload.gene_count)

    def evolve(generations):
        rng = np.random.default_rng(1)
        initial_population = (
            rng.integers(0, 2, shape) if is_binary else rng.uniform(*BOUNDS["rosenbrock"], shape)
        )
        algorithm = pygad.GA(
            num_generations=generations,
            num_parents_mating=workload.population_size,
            fitness_func=lambda _, genes, __: sign * objective(genes),
            fitness_batch_size=workload.population_size,
            initial_population=initial_population,
            gene_type=int if is_binary else float,
            parent_selection_type="tournament",
            K_tournament=TOURNAMENT_SIZE,
            keep_parents=0,
            keep_elitism=0,
            crossover_type="two_points" if is_binary else "uniform",
            crossover_probability=CXPB,
            # In PyGAD, one mutation per child is much faster than a probability per gene.
            mutation_num_genes=1,
            mutation_by_replacement=is_binary,
            random_mutation_min_val=0 if is_binary else -2 * SIGMA,
            random_mutation_max_val=2 if is_binary else 2 * SIGMA,
            suppress_warnings=True,
            random_seed=1,
        )
        algorithm.run()
        return sign * max(algorithm.last_generation_fitness)

    return evolve

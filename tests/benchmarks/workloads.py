"""The problems and operator settings that all contenders share.

The peers' environments import this module, so it may require only NumPy and Python 3.10.
"""

import os
import random
from dataclasses import dataclass

import numpy as np

CXPB = 0.9
MUTPB = 0.5
TOURNAMENT_SIZE = 3
SIGMA = 0.1  # The standard deviation of Gaussian mutation.
ETA = 20.0  # The distribution index of NSGA-II's crossover and mutation.
BOUNDS = {"rosenbrock": (-5.0, 10.0), "zdt1": (0.0, 1.0)}
PROBLEM_TITLES = {"onemax": "OneMax", "rosenbrock": "Rosenbrock", "tsp": "TSP", "zdt1": "ZDT1"}


@dataclass(frozen=True)
class Workload:
    problem: str
    gene_count: int
    population_size: int

    def __str__(self):
        return f"{PROBLEM_TITLES[self.problem]} {self.gene_count} x {self.population_size}"

    @property
    def gene_mutation_rate(self):
        """The mutation probability per gene, for peers that have no probability per child."""
        child_mutation_rate = 1.0 if self.problem == "zdt1" else MUTPB
        return child_mutation_rate / self.gene_count

    def create_objective(self):
        """Return a function that scores a 2-D array of genes. Only OneMax is maximized."""
        if self.problem == "tsp":
            return create_tsp_objective(self.gene_count)
        return OBJECTIVES[self.problem]


def evaluate_onemax(genes):
    return genes.sum(axis=1)


def evaluate_rosenbrock(genes):
    # Here and below, flat arrays and einsum are faster than slices and sums of short rows.
    flat_genes = genes.ravel()
    residuals = flat_genes * flat_genes
    residuals[:-1] -= flat_genes[1:]
    residuals = residuals.reshape(genes.shape)[:, :-1]
    offsets = (genes - 1.0)[:, :-1]
    squared_residuals = np.einsum("ij,ij->i", residuals, residuals)
    return 100.0 * squared_residuals + np.einsum("ij,ij->i", offsets, offsets)


def create_tsp_objective(city_count):
    cities = np.random.default_rng(0).random((city_count, 2))
    distances = np.linalg.norm(cities[:, None] - cities, axis=2)

    def compute_tour_lengths(tours):
        edge_indices = tours.ravel() * city_count
        edge_indices[:-1] += tours.ravel()[1:]
        edge_indices = edge_indices.reshape(tours.shape)
        edge_indices[:, -1] = tours[:, -1] * city_count + tours[:, 0]
        return np.einsum("ij->i", distances.take(edge_indices))

    return compute_tour_lengths


def evaluate_zdt1(genes):
    first_objective = genes[:, 0]
    distance = 1.0 + 9.0 / (genes.shape[1] - 1) * np.einsum("ij->i", genes[:, 1:])
    return np.array((first_objective, distance - np.sqrt(first_objective * distance))).T


def sample_workloads():
    """Return a workload of random size per problem, as a check against tuning to fixed sizes."""
    # Child processes inherit the seed, so that every contender samples the same sizes.
    rng = random.Random(os.environ.setdefault("SIZES_SEED", str(random.randrange(10**6))))
    return [
        Workload(
            problem,
            gene_count=round(20 * 15 ** rng.random()),
            # DEAP's selTournamentDCD requires a multiple of 4.
            population_size=4 * round(8 * 15 ** rng.random()),
        )
        for problem in PROBLEM_TITLES
    ]


OBJECTIVES = {"onemax": evaluate_onemax, "rosenbrock": evaluate_rosenbrock, "zdt1": evaluate_zdt1}
WORKLOADS = [
    Workload("onemax", 100, 300),
    Workload("onemax", 1000, 1000),
    Workload("rosenbrock", 30, 200),
    Workload("rosenbrock", 1000, 1000),
    Workload("tsp", 100, 300),
    Workload("zdt1", 30, 100),
    Workload("zdt1", 30, 1000),
    *sample_workloads(),
]

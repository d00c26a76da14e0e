"""DEAP as its examples use it, and tuned with the two optimizations that its manual suggests."""

import array
import random

import numpy as np
from deap import algorithms, base, creator, tools
from workloads import BOUNDS, CXPB, ETA, MUTPB, SIGMA, TOURNAMENT_SIZE

WEIGHTS = {"onemax": (1.0,), "rosenbrock": (-1.0,), "tsp": (-1.0,), "zdt1": (-1.0, -1.0)}
TYPECODES = {"onemax": "b", "rosenbrock": "d", "tsp": "i", "zdt1": "d"}


def get_individual_class(problem, is_tuned):
    name = f"Individual_{problem}_{is_tuned}"
    if not hasattr(creator, name):
        fitness_class = type("Fitness", (base.Fitness,), {"weights": WEIGHTS[problem]})
        if is_tuned:
            creator.create(name, array.array, typecode=TYPECODES[problem], fitness=fitness_class)
        else:
            creator.create(name, list, fitness=fitness_class)
    return getattr(creator, name)


def create_toolbox(workload):
    gene_count = workload.gene_count
    toolbox = base.Toolbox()
    low, high = BOUNDS.get(workload.problem, (0, 1))
    toolbox.register("sample_genes", lambda: [random.uniform(low, high) for _ in range(gene_count)])
    toolbox.register("select", tools.selTournament, tournsize=TOURNAMENT_SIZE)
    if workload.problem == "onemax":
        toolbox.register("sample_genes", random.choices, (0, 1), k=gene_count)
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=1 / gene_count)
    elif workload.problem == "rosenbrock":
        toolbox.register("mate", tools.cxUniform, indpb=0.5)
        toolbox.register("mutate", tools.mutGaussian, mu=0.0, sigma=SIGMA, indpb=1 / gene_count)
    elif workload.problem == "tsp":
        toolbox.register("sample_genes", random.sample, range(gene_count), gene_count)
        toolbox.register("mate", tools.cxOrdered)
        toolbox.register("mutate", tools.mutInversion)
    else:
        toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=ETA, low=low, up=high)
        toolbox.register(
            "mutate", tools.mutPolynomialBounded, eta=ETA, low=low, up=high, indpb=1 / gene_count
        )
    return toolbox


def run_nsga2(population, toolbox, generations, sort_method):
    def assign_fitness(individuals):
        for individual, values in zip(individuals, toolbox.map(None, individuals), strict=True):
            individual.fitness.values = values
        return individuals

    population_size = len(population)
    population = tools.selNSGA2(assign_fitness(population), population_size, sort_method)
    for _ in range(generations):
        children = algorithms.varAnd(
            tools.selTournamentDCD(population, population_size), toolbox, CXPB, 1.0
        )
        population = tools.selNSGA2(
            population + assign_fitness(children), population_size, sort_method
        )
    return min(sum(individual.fitness.values) for individual in population)


def prepare_run(workload, is_tuned):
    individual_class = get_individual_class(workload.problem, is_tuned)
    toolbox = create_toolbox(workload)
    objective = workload.create_objective()
    typecode = TYPECODES[workload.problem]

    def evaluate_batch(evaluate, individuals):
        """Score all `individuals` in one vectorized call, in place of mapping `evaluate`."""
        genes = (
            np.frombuffer(b"".join(individuals), typecode)
            if is_tuned
            else np.array(individuals, typecode)
        )
        genes = genes.reshape(len(individuals), workload.gene_count)
        return objective(genes).reshape(len(individuals), -1).tolist() if individuals else []

    toolbox.register("evaluate", objective)
    toolbox.register("map", evaluate_batch)

    def evolve(generations):
        random.seed(1)
        population = [
            individual_class(toolbox.sample_genes()) for _ in range(workload.population_size)
        ]
        if workload.problem == "zdt1":
            return run_nsga2(population, toolbox, generations, "log" if is_tuned else "standard")
        algorithms.eaSimple(population, toolbox, CXPB, MUTPB, generations, verbose=False)
        return tools.selBest(population, 1)[0].fitness.values[0]

    return evolve

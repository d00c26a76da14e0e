"""geatpy's own algorithm templates and compiled operators, with logging disabled."""

import geatpy as ea
import numpy as np
from workloads import BOUNDS, CXPB, ETA, MUTPB, SIGMA, TOURNAMENT_SIZE

ENCODINGS = {"onemax": "BG", "rosenbrock": "RI", "tsp": "P", "zdt1": "RI"}
CONTINUOUS = 0
DISCRETE = 1


class Population(ea.Population):
    def decoding(self):
        # Each bit is a variable already, so skip geatpy's binary decoding.
        return self.Chrom


def create_operators(workload):
    gene_rate = workload.gene_mutation_rate
    return {
        "onemax": (ea.Xovdp(XOVR=CXPB), ea.Mutbin(Pm=gene_rate)),
        "rosenbrock": (ea.Xovud(XOVR=0.5), ea.Mutgau(Pm=gene_rate, Sigma3=3 * SIGMA)),
        "tsp": (ea.Xovox(XOVR=CXPB), ea.Mutinv(Pm=MUTPB)),
        "zdt1": (ea.Recsbx(XOVR=CXPB, n=ETA), ea.Mutpolyn(Pm=gene_rate, DisI=ETA)),
    }[workload.problem]


def prepare_run(workload):
    objective = workload.create_objective()
    gene_count = workload.gene_count
    low, high = BOUNDS.get(
        workload.problem, (0, gene_count - 1 if workload.problem == "tsp" else 1)
    )
    objective_count = 2 if workload.problem == "zdt1" else 1
    sign = -1 if workload.problem == "onemax" else 1
    problem = ea.Problem(
        name=workload.problem,
        M=objective_count,
        maxormins=[sign] * objective_count,
        Dim=gene_count,
        varTypes=[CONTINUOUS if workload.problem in BOUNDS else DISCRETE] * gene_count,
        lb=[low] * gene_count,
        ub=[high] * gene_count,
        evalVars=lambda genes: np.ascontiguousarray(
            objective(genes).reshape(len(genes), -1), float
        ),
    )
    template = ea.moea_NSGA2_templet if objective_count == 2 else ea.soea_SGA_templet
    tournament_size = 2 if objective_count == 2 else TOURNAMENT_SIZE
    # The templates pass no tournament size, so it would always be 2.
    ea.selecting = lambda name, scores, count: (
        ea.dup(scores, count) if name == "dup" else ea.tour(scores, count, tournament_size)
    )

    def evolve(generations):
        np.random.seed(1)
        population = Population(Encoding=ENCODINGS[workload.problem], NIND=workload.population_size)
        population.Field = ea.crtfld(
            population.Encoding, problem.varTypes, problem.ranges, problem.borders
        )
        algorithm = template(problem, population, MAXGEN=generations + 1, logTras=0, drawing=0)
        algorithm.recOper, algorithm.mutOper = create_operators(workload)
        _, final_population = algorithm.run()
        return sign * (sign * final_population.ObjV.sum(axis=1)).min()

    return evolve

"""pymoo's algorithms for several objectives, on any `BenchmarkProblem` that they support."""

from functools import partial
from itertools import count
from math import comb

import numpy as np
lazy from pymoo.algorithms.moo.nsga2 import NSGA2
lazy from pymoo.algorithms.moo.nsga3 import NSGA3
lazy from pymoo.algorithms.moo.sms import SMSEMOA
lazy from pymoo.core.problem import Problem
lazy from pymoo.operators.crossover.ox import OrderCrossover
lazy from pymoo.operators.crossover.ux import UniformCrossover
lazy from pymoo.operators.mutation.bitflip import BitflipMutation
lazy from pymoo.operators.mutation.inversion import InversionMutation
lazy from pymoo.operators.sampling.rnd import BinaryRandomSampling, PermutationRandomSampling
lazy from pymoo.util.ref_dirs import get_reference_directions

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.genomes.base import convert_to_list

from .measurement import MAX_FRONT_SIZE, split_evaluation

MIN_POPULATION, MIN_GENERATION_COUNT = 20, 40
SMS_EMOA_MAX_OBJECTIVES = 4  # With more, its hypervolume computations would take hours.


def create_encoding(genome):
    """Return the count of variables, their conversion to genes, and pymoo's operators for them."""
    if isinstance(genome, ga.Permutation):
        operators = PermutationRandomSampling(), OrderCrossover(), InversionMutation()
    elif isinstance(genome, ga.Bits):
        operators = BinaryRandomSampling(), UniformCrossover(), BitflipMutation()
    else:
        cube = UnitCube(genome)
        return cube.dimension, cube.decode, {}
    options = dict(zip(("sampling", "crossover", "mutation"), operators, strict=True))
    return genome.n, lambda rows: rows.astype(int), options


def create_algorithm(name, objective_count, size, options):
    if name != "nsga3":
        return {"nsga2": NSGA2, "sms-emoa": SMSEMOA}[name](size, **options)
    partitions = next(n for n in count(1) if comb(n + objective_count, objective_count - 1) > size)
    directions = get_reference_directions("das-dennis", objective_count, n_partitions=partitions)
    return NSGA3(directions, size, **options)


def run_pymoo(name, problem, budget, seed):
    genome, objective_count = problem.genome, problem.objective_count
    variable_count, decode_rows, options = create_encoding(genome)
    is_too_slow = name == "sms-emoa" and objective_count > SMS_EMOA_MAX_OBJECTIVES
    if objective_count == 1 or not variable_count or is_too_slow:
        return None

    def decode_solutions(rows):
        return [genome.decode(convert_to_list(genes)) for genes in decode_rows(rows)]

    class Adapter(Problem):
        def _evaluate(self, rows, out):
            outcomes = [split_evaluation(problem.function(x)) for x in decode_solutions(rows)]
            out["F"] = np.array([objectives for objectives, _ in outcomes], float)
            out["G"] = np.array([[sum(max(x, 0) for x in amounts)] for _, amounts in outcomes])

    size = min(max(budget // MIN_GENERATION_COUNT, MIN_POPULATION), MAX_FRONT_SIZE)
    algorithm = create_algorithm(name, objective_count, size, options)
    adapter = Adapter(n_var=variable_count, n_obj=objective_count, n_ieq_constr=1, xl=0, xu=1)
    algorithm.setup(adapter, termination=("n_eval", budget), seed=seed).run()
    return decode_solutions(algorithm.pop.get("X"))


RIVALS = {f"pymoo-{name}": partial(run_pymoo, name) for name in ("nsga2", "nsga3", "sms-emoa")}

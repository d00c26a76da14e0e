"""With one seed, the classic algorithms give the same population as a plain DEAP script."""

import random
from itertools import pairwise

import pytest
from deap import algorithms, base, tools
from helpers import compute_sphere, create_problem

from ga_plugins import Bits, Ints, Maximize, Minimize, Operator, Pareto, Permutation, Reals, run


def sum_differences(order):
    return sum(abs(left - right) for left, right in pairwise(order))


def compute_objectives(solution):
    return solution[0], 1 - solution[0] + compute_sphere(solution[1:])


CASES = {
    "bits": (Bits(30), lambda: [random.randint(0, 1) for _ in range(30)], Maximize(sum),
             ("cxTwoPoint", {}), ("mutFlipBit", {"indpb": 0.05})),
    "ints": (Ints(8, -5, 9), lambda: [random.randint(-5, 9) for _ in range(8)],
             Minimize(compute_sphere), ("cxOnePoint", {}),
             ("mutUniformInt", {"low": -5, "up": 9, "indpb": 0.2})),
    "reals": (Reals(6, -2, 2, bounded=False), lambda: [random.uniform(-2, 2) for _ in range(6)],
              Minimize(compute_sphere), ("cxBlend", {"alpha": 0.5}),
              ("mutGaussian", {"mu": 0, "sigma": 0.3, "indpb": 0.3})),
    "order": (Permutation(12), lambda: random.sample(range(12), 12), Minimize(sum_differences),
              ("cxOrdered", {}), ("mutShuffleIndexes", {"indpb": 0.1})),
    "pareto": (Reals(4, 0, 1), lambda: [random.uniform(0, 1) for _ in range(4)],
               Pareto(compute_objectives, ["min", "max"]),
               ("cxSimulatedBinaryBounded", {"eta": 20, "low": 0, "up": 1}),
               ("mutPolynomialBounded", {"eta": 20, "low": 0, "up": 1, "indpb": 0.25})),
}  # fmt: skip
DEAP_LOOPS = {
    "simple": lambda *arguments: algorithms.eaSimple(*arguments, 0.5, 0.3, 15, verbose=False),
    "mu-plus-lambda:offspring=45": lambda *arguments: algorithms.eaMuPlusLambda(
        *arguments, 21, 45, 0.5, 0.3, 15, verbose=False
    ),
    "mu-comma-lambda:offspring=45": lambda *arguments: algorithms.eaMuCommaLambda(
        *arguments, 21, 45, 0.5, 0.3, 15, verbose=False
    ),
}
CASE_ALGORITHM_PAIRS = [
    (case, loop) for case in CASES for loop in DEAP_LOOPS if (case, loop) != ("pareto", "simple")
]


@pytest.mark.parametrize("seed", [0, 7])
@pytest.mark.parametrize(("case", "algorithm"), CASE_ALGORITHM_PAIRS)
def test_a_run_equals_plain_deap_gene_for_gene(case, algorithm, seed):
    genome, sample_genes, fitness, crossover, mutation = CASES[case]
    selection = ("selNSGA2", {}) if case == "pareto" else ("selTournament", {"tournsize": 3})

    class Fitness(base.Fitness):
        weights = tuple(1.0 if direction == "max" else -1.0 for direction in fitness.directions)

    class Individual(list):
        def __init__(self, genes):
            super().__init__(genes)
            self.fitness = Fitness()

    toolbox = base.Toolbox()
    operators_by_alias = {"mate": crossover, "mutate": mutation, "select": selection}
    for alias, (name, parameters) in operators_by_alias.items():
        toolbox.register(alias, getattr(tools, name), **parameters)
    function = fitness.function
    toolbox.register("evaluate", function if case == "pareto" else lambda genes: (function(genes),))
    random.seed(seed)
    expected, logbook = DEAP_LOOPS[algorithm](
        [Individual(sample_genes()) for _ in range(21)], toolbox
    )

    operators = {"crossover": crossover, "mutation": mutation, "selection": selection}
    result = run(
        create_problem(genome, fitness),
        **{role: Operator(name, **parameters) for role, (name, parameters) in operators.items()},
        algorithm=algorithm,
        population=21,
        cxpb=0.5,
        mutpb=0.3,
        generations=15,
        seed=seed,
    )
    assert result.population == expected
    assert result.evaluations == sum(logbook.select("nevals"))

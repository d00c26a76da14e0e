"""pymoo with a vectorized problem, and without its expensive duplicate elimination."""

from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.crossover.sbx import SBX
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.gauss import GaussianMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.mutation.pm import PM
from pymoo.operators.sampling import rnd
from pymoo.operators.selection.tournament import TournamentSelection
from pymoo.optimize import minimize
from workloads import BOUNDS, CXPB, ETA, MUTPB, SIGMA, TOURNAMENT_SIZE


def select_winners(population, tournaments, **_):
    winner_columns = population.get("F")[tournaments, 0].argmin(axis=1)
    return tournaments[range(len(winner_columns)), winner_columns][:, None]


def create_algorithm(workload):
    gene_rate = 1 / workload.gene_count
    shared_options = {"pop_size": workload.population_size, "eliminate_duplicates": False}
    if workload.problem == "zdt1":
        mutation = PM(prob=1.0, prob_var=gene_rate, eta=ETA)
        return NSGA2(crossover=SBX(prob=CXPB, eta=ETA), mutation=mutation, **shared_options)
    if workload.problem == "onemax":
        sampling = rnd.BinaryRandomSampling()
        crossover = TwoPointCrossover(prob=CXPB)
        mutation = BitflipMutation(prob=MUTPB, prob_var=gene_rate)
    elif workload.problem == "rosenbrock":
        low, high = BOUNDS["rosenbrock"]
        sampling = rnd.FloatRandomSampling()
        crossover = UniformCrossover(prob=CXPB)
        mutation = GaussianMutation(sigma=SIGMA / (high - low), prob=MUTPB, prob_var=gene_rate)
    else:
        sampling = rnd.PermutationRandomSampling()
        crossover = OrderCrossover(prob=CXPB)
        mutation = InversionMutation(prob=MUTPB)
    selection = TournamentSelection(select_winners, pressure=TOURNAMENT_SIZE)
    return GA(
        sampling=sampling,
        selection=selection,
        crossover=crossover,
        mutation=mutation,
        **shared_options,
    )


def prepare_run(workload):
    objective = workload.create_objective()
    sign = -1 if workload.problem == "onemax" else 1
    low, high = BOUNDS.get(workload.problem, (0, 1))

    class VectorizedProblem(Problem):
        def _evaluate(self, genes, out, *_, **__):
            out["F"] = sign * objective(genes)

    problem = VectorizedProblem(
        workload.gene_count, 2 if workload.problem == "zdt1" else 1, xl=low, xu=high
    )

    def evolve(generations):
        # pymoo counts the first population as a generation.
        result = minimize(problem, create_algorithm(workload), ("n_gen", generations + 1), seed=1)
        return sign * result.pop.get("F").sum(axis=1).min()

    return evolve

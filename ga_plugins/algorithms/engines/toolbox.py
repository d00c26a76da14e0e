"""Build a DEAP toolbox from a plan."""

from collections.abc import Callable

from deap import base

from ga_plugins.algorithms.plan import Plan
from ga_plugins.genomes.base import Genes, Individual
from ga_plugins.operators.guards import guard_variation
from ga_plugins.operators.ranking import DeapFitness, get_fitness_weights
from ga_plugins.operators.selection_guards import guard_selection

type IndividualFactory = Callable[[Genes], Individual]


def create_toolbox(plan: Plan, individual_factory: IndividualFactory | None = None) -> base.Toolbox:
    """Register `wrap`, `individual`, `population`, `clone`, `mate`, `mutate` and `select`.

    The operators are those of `plan`. `individual_factory` copies genes into a new individual, and
    defaults to the genome's `copy`.
    """
    genome, fitness = plan.genome, plan.fitness
    weights = get_fitness_weights(fitness, fitness.is_constrained)
    copy_genes: IndividualFactory = individual_factory or genome.copy

    def create_individual(genes: Genes) -> Individual:
        individual = copy_genes(genes)
        individual.fitness = DeapFitness(weights)
        return individual

    def sample_individual() -> Individual:
        return create_individual(plan.problem.sample_genes())

    def create_population(n: int) -> list[Individual]:
        start_individuals = [create_individual(genes) for genes in plan.start[:n]]
        return start_individuals + [sample_individual() for _ in range(n - len(start_individuals))]

    def clone_individual(individual: Individual) -> Individual:
        clone = copy_genes(individual)
        clone.fitness = DeapFitness(weights, individual.fitness.wvalues)
        return clone

    def clone_with_strategy(individual: Individual) -> Individual:
        clone = clone_individual(individual)
        if hasattr(individual, "strategy"):
            clone.strategy = individual.strategy[:]
        return clone

    variations = {"mate": plan.crossover, "mutate": plan.mutation}
    is_adaptive = any(operator and operator.spec.adaptive for operator in variations.values())
    toolbox = base.Toolbox()
    toolbox.register("wrap", create_individual)
    toolbox.register("individual", sample_individual)
    toolbox.register("population", create_population)
    toolbox.register("clone", clone_with_strategy if is_adaptive else clone_individual)
    for alias, operator in variations.items():
        toolbox.register(alias, guard_variation(operator, genome) if operator else _skip_variation)
    if plan.selection:
        toolbox.register("select", guard_selection(plan.selection, fitness, fitness.is_constrained))
    return toolbox


def _skip_variation(*individuals: Individual) -> tuple[Individual, ...]:
    return individuals

"""Making children with a genome's own operators, in the same way on both engines."""

from typing import Self

import numpy as np

from ga_plugins.algorithms.engines.row_operators import bind_row_crossover, bind_row_mutation
from ga_plugins.algorithms.optimizer import Context
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.moves import MoveSet, create_moves, wrap_mutation, wrap_steps
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Genes, convert_to_list
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.guards import guard_variation
from ga_plugins.utils.rng import get_random

CROSSOVER_PROBABILITY = 0.9
MUTATION_PROBABILITY = 0.5
"""For a child that was crossed. Every other child is mutated."""


def get_default_operator(plan: Plan, role: str) -> BoundOperator | None:
    """Return the problem's own mutation, or the genome's default operator for `role`."""
    genome, registry = plan.genome, plan.operator_registry
    if role == "mutation" and plan.problem.mutation:
        return registry.bind_operator(role, plan.problem.mutation)
    operator = genome.get_default_operator(role) or "none"
    is_bounded = isinstance(genome, Vector) and genome.bounded
    if operator == "cxBlend" and plan.fitness.objective_count > 1 and is_bounded:
        operator = "cxSimulatedBinaryBounded"
    return registry.bind_if_compatible(role, operator)


def has_custom_mutation(plan: Plan) -> bool:
    """Return whether the user has given a mutation, which is then the only step to take."""
    return plan.problem.mutation is not None or plan.genome.has_custom_mutation


def sample_candidates(context: Context, count: int) -> Batch:
    """Return `count` random solutions."""
    genome, problem = context.genome, context.plan.problem
    if isinstance(genome, Vector) and problem.samples_uniformly:
        return genome.sample_rows(count, context.rng)
    return [problem.sample_genes() for _ in range(count)]


def select_by_tournament(
    ranked: list[EvaluatedIndividual], count: int, tournament_size: int
) -> list[EvaluatedIndividual]:
    """Return the winners of `count` tournaments among `ranked`, which is sorted best first."""
    draw = get_random().random
    quantiles = (1 - (1 - draw()) ** (1 / tournament_size) for _ in range(count))
    return [ranked[int(len(ranked) * quantile)] for quantile in quantiles]


class Variation:
    """The genome's crossover and one mutation."""

    def __init__(self, context: Context, mutation: BoundOperator | None, is_custom: bool) -> None:
        self._genome = genome = context.genome
        self._rng = context.rng
        self._registry = context.plan.operator_registry
        self.is_custom = is_custom
        """Whether `mutate` is the only step that may be taken."""
        mutation = context.engine.bind_budget_fraction(mutation)
        crossover = get_default_operator(context.plan, "crossover")
        self.mutate = guard_variation(mutation, genome) if mutation else None
        self.steps = mutation.steps if mutation and is_custom else ()
        """The alternatives within `mutate`, if the user has given several mutations."""
        self._cross = guard_variation(crossover, genome) if crossover else None
        self._row_operators = None
        has_step_sizes = any(
            operator.spec.adaptive for operator in (mutation, crossover) if operator
        )
        if isinstance(genome, Vector) and not has_step_sizes:
            self._dtype = genome.dtype
            self._row_operators = (
                bind_row_crossover(crossover, genome, self._rng),
                bind_row_mutation(mutation, genome, self._rng),
            )

    @classmethod
    def from_problem(cls, context: Context) -> Self:
        """Use the problem's mutation, or else the genome's."""
        plan = context.plan
        return cls(context, get_default_operator(plan, "mutation"), has_custom_mutation(plan))

    def create_moves(self) -> MoveSet:
        """Return the user's mutations as moves, or else the finest moves of the genome."""
        if self.steps:
            return wrap_steps(self.steps, self._genome.size)
        if self.is_custom:
            return wrap_mutation(self.mutate, self._genome.size)
        return create_moves(self._genome, self._registry)

    def copy_genes(self, individual: EvaluatedIndividual) -> Genes:
        genes: Genes = self._genome.copy(convert_to_list(individual.genes))
        return genes

    def create_children(self, parents: list[EvaluatedIndividual]) -> Batch:
        """Return a child of each of `parents`, which must be in random order."""
        count = len(parents)
        pair_count = (
            int(self._rng.binomial(count // 2, CROSSOVER_PROBABILITY)) if self._cross else 0
        )
        is_uncrossed = np.arange(count) >= 2 * pair_count
        mutated_rows = np.flatnonzero(
            (self._rng.random(count) < MUTATION_PROBABILITY) | is_uncrossed
        )
        if self._row_operators:
            cross_rows, mutate_rows = self._row_operators
            rows = np.array([parent.genes for parent in parents], self._dtype)
            if pair_count:
                cross_rows(rows[:pair_count], rows[pair_count : 2 * pair_count])
            if len(mutated_rows):
                mutate_rows(rows, mutated_rows)
            return rows
        children = list(map(self.copy_genes, parents))
        if self._cross:
            for first, second in zip(children[:pair_count], children[pair_count:], strict=False):
                self._cross(first, second)
        if self.mutate:
            for row in mutated_rows.tolist():
                self.mutate(children[row])
        return children

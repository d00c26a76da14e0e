"""The `deap` engine: DEAP's own functions, on a list of individuals."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from deap import algorithms

from ga_plugins.algorithms.engines.base import BatchEvaluator, Engine
from ga_plugins.algorithms.engines.toolbox import create_toolbox
from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import Scores
from ga_plugins.genomes.base import Batch, Genes, Individual, convert_to_list
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.guards import mutate_rows
from ga_plugins.operators.ranking import extract_scores, get_fitness_weights
from ga_plugins.operators.selection_guards import Select, guard_selection
from ga_plugins.operators.specs import Selection

type ListPopulation = list[Any]
"""Individuals with a `fitness`: lists, DEAP trees or `array.array` instances, by genome."""


@dataclass(slots=True)
class _ChildOrigin:
    """The operators that were applied to a child, and the fitness of its parent."""

    child: Individual  # the reference also prevents the reuse of its id
    parent_wvalues: tuple[float, ...]
    is_crossed: bool = False
    is_mutated: bool = False


class ListEngine(Engine[ListPopulation]):
    def __init__(
        self,
        plan: Plan,
        evaluate_batch: BatchEvaluator,
        holder: Callable[[Genes], Any] | None = None,
    ) -> None:
        """Run `plan`, evaluating through `ask`. `holder` copies genes into a new individual."""
        super().__init__(plan, evaluate_batch)
        self.toolbox = create_toolbox(self.plan, holder)
        self._pending_mutants: ListPopulation = []
        if plan.mutation and plan.mutation.spec.vectorized:
            # Mutation is the last step of varAnd and varOr, so it can be deferred and batched.
            self.toolbox.mutate = self._enqueue_mutation

    def first(self, count: int) -> ListPopulation:
        return list(self.toolbox.population(max(count, len(self.plan.start))))

    def adopt(self, genes: Batch, scores: Scores | None = None) -> ListPopulation:
        population = list(map(self.toolbox.wrap, convert_to_list(genes)))
        if scores is not None:
            self._assign_scores(population, scores)
        return population

    def score(self, population: ListPopulation) -> ListPopulation:
        if self.fitness.noisy:
            population = [self.toolbox.clone(individual) for individual in population]
            self._assign_scores(population, self._evaluate_individuals(population))
        return self.score_unscored(population)

    def score_unscored(self, population: ListPopulation) -> ListPopulation:
        if unscored := [individual for individual in population if not individual.fitness.wvalues]:
            self._assign_scores(unscored, self._evaluate_individuals(unscored))
        return population

    def _evaluate_individuals(self, individuals: ListPopulation) -> Scores:
        return self.evaluate(individuals).scores

    def _assign_scores(self, individuals: ListPopulation, scores: Scores) -> None:
        """Store each row of `scores` in the DEAP fitness of the matching one of `individuals`."""
        columns = scores.T if self.is_constrained else scores.T[1:]
        wvalue_tuples = zip(*(-columns).tolist(), strict=True)
        for individual, wvalues in zip(individuals, wvalue_tuples, strict=True):
            individual.fitness.wvalues = wvalues
        if self.is_constrained != self.fitness.is_constrained:
            weights = get_fitness_weights(self.fitness, is_constrained=True)
            for individual in individuals:
                individual.fitness.weights = weights

    def _vary_and(self, parents: ListPopulation) -> ListPopulation:
        return self._run_variation(partial(algorithms.varAnd, parents))

    def vary_or(self, population: ListPopulation, count: int) -> ListPopulation:
        return self._run_variation(partial(algorithms.varOr, population, lambda_=count))

    def _run_variation(self, vary: Callable[..., ListPopulation]) -> ListPopulation:
        """Call `vary`, which is DEAP's varAnd or varOr, and record the children if requested."""
        origins: dict[int, _ChildOrigin] = {}
        toolbox = self.toolbox if self.variation_records is None else self._track_origins(origins)
        children = vary(toolbox, cxpb=self.cxpb, mutpb=self.mutpb)
        self._apply_pending_mutations()
        if origins:
            self._record_origins([origins[id(child)] for child in children if id(child) in origins])
        return children

    def _track_origins(self, origins: dict[int, _ChildOrigin]) -> object:
        """Return a copy of the toolbox whose operators add each child to `origins`, by its id."""

        def get_origin(child: Individual) -> _ChildOrigin:
            # The child still has the fitness of its parent.
            return origins.setdefault(id(child), _ChildOrigin(child, child.fitness.wvalues))

        def cross_and_track(first: Individual, second: Individual) -> object:
            get_origin(first).is_crossed = get_origin(second).is_crossed = True
            return self.toolbox.mate(first, second)

        def mutate_and_track(individual: Individual) -> object:
            get_origin(individual).is_mutated = True
            return self.toolbox.mutate(individual)

        toolbox = copy(self.toolbox)
        toolbox.mate, toolbox.mutate = cross_and_track, mutate_and_track
        return toolbox

    def _record_origins(self, origins: Sequence[_ChildOrigin]) -> None:
        """Append a variation record for those of `origins` whose parent has a complete score."""
        assert self.variation_records is not None
        objective_count = self.fitness.objective_count
        wvalue_count = objective_count + 1 if self.is_constrained else objective_count
        origins = [origin for origin in origins if len(origin.parent_wvalues) == wvalue_count]
        if not origins:
            return
        parent_scores = np.zeros((len(origins), 1 + objective_count))
        parent_scores[:, -wvalue_count:] -= [origin.parent_wvalues for origin in origins]
        children: list[Genes] = [origin.child for origin in origins]
        is_crossed = [origin.is_crossed for origin in origins]
        is_mutated = [origin.is_mutated for origin in origins]
        self.variation_records.append((children, parent_scores, is_crossed, is_mutated))

    def _enqueue_mutation(self, individual: Individual) -> tuple[Individual]:
        self._pending_mutants.append(individual)
        return (individual,)

    def _apply_pending_mutations(self) -> None:
        """Apply the vectorized mutation to all enqueued individuals in one call."""
        mutants, self._pending_mutants = self._pending_mutants, []
        if mutants:
            assert self.plan.mutation and isinstance(self.genome, Vector)
            rows = self.genome.pack_genes(mutants)
            mutate_rows(self.plan.mutation, self.genome, rows, self.rng)
            for individual, genes in zip(mutants, rows.tolist(), strict=True):
                individual[:] = genes

    def _create_selector(self, operator: BoundOperator[Selection]) -> Select:
        return guard_selection(operator, self.fitness, self.is_constrained)

    def take(self, population: ListPopulation, indices: Indices) -> ListPopulation:
        return [population[index] for index in np.asarray(indices).tolist()]

    def join(self, first: ListPopulation, second: ListPopulation) -> ListPopulation:
        return first + second

    def genes(self, population: ListPopulation) -> list[Genes]:
        return population

    def get_score_rows(self, population: ListPopulation) -> Scores:
        return extract_scores(population, self.fitness.objective_count)

    def dump_population(self, population: ListPopulation) -> dict[str, object]:
        genes: Batch
        if isinstance(self.genome, Vector):
            genes = self.genome.pack_genes(population)
        else:
            genes = list(map(self.genome.dump, population))
        # varOr can put one object at several indices, which affects DEAP's crowding distance.
        first_index_by_id: dict[int, int] = {}
        first_indices = [
            first_index_by_id.setdefault(id(individual), index)
            for index, individual in enumerate(population)
        ]
        return {
            "genes": genes,
            "scores": self.get_score_rows(population),
            "same_as": first_indices,
            "steps": [getattr(individual, "strategy", None) for individual in population],
        }

    def load_population(self, data: dict[str, Any]) -> ListPopulation:
        genes = data["genes"]
        if not isinstance(genes, np.ndarray):
            genes = list(map(self.genome.load, genes))
        population = self.adopt(genes, data["scores"])
        for individual, step_sizes in zip(population, data["steps"], strict=True):
            if step_sizes is not None:
                individual.strategy = step_sizes
        return [population[index] for index in data["same_as"]]

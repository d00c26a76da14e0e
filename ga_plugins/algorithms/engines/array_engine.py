"""The `array` engine: the population is one NumPy array, and operators act on all rows at once."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ga_plugins.algorithms.engines.base import BatchEvaluator, Engine
from ga_plugins.algorithms.engines.row_operators import bind_row_crossover, bind_row_mutation
from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import Scores
from ga_plugins.genomes.base import Batch, Genes, Rows
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.ranking import compute_selection_costs, compute_selection_probabilities
from ga_plugins.operators.selection_guards import select_indices
from ga_plugins.operators.specs import Selection


class ArrayPopulation:
    """A population as the arrays `genes` and `scores`. An unscored row has a NaN violation.

    With `indices`, it consists of those rows, so that a selection copies no genes.
    """

    __slots__ = ("genes", "indices", "is_scored", "scores")

    def __init__(
        self, genes: Rows, scores: Scores, is_scored: bool, indices: Indices | None = None
    ) -> None:
        self.genes = genes
        self.scores = scores
        self.is_scored = is_scored
        """Whether every row is known to have a score."""
        self.indices = indices

    def __len__(self) -> int:
        return len(self.genes if self.indices is None else self.indices)

    def get_genes(self) -> Rows:
        """Return a row of genes for each individual."""
        return self.genes if self.indices is None else self.genes.take(self.indices, axis=0)

    def get_scores(self) -> Scores:
        """Return a row of scores for each individual."""
        return self.scores if self.indices is None else self.scores.take(self.indices, axis=0)


class ArrayEngine(Engine[ArrayPopulation]):
    genome: Vector

    def __init__(self, plan: Plan, evaluate_batch: BatchEvaluator) -> None:
        super().__init__(plan, evaluate_batch)
        self._cross_rows = bind_row_crossover(plan.crossover, self.genome, self.rng)
        self._mutate_rows = bind_row_mutation(self.plan.mutation, self.genome, self.rng)
        self._has_custom_sampling = not plan.problem.samples_uniformly
        operators = filter(None, (plan.selection, plan.crossover, plan.mutation))
        has_only_builtin_forms = all(
            operator.spec.is_builtin and operator.spec.array for operator in operators
        )
        self.uses_global_random = (
            not has_only_builtin_forms or self._has_custom_sampling or plan.problem.needs_repair
        )

    def _create_unscored_population(self, genes: Rows) -> ArrayPopulation:
        scores = np.empty((len(genes), 1 + self.fitness.objective_count))
        scores.fill(np.nan)
        return ArrayPopulation(genes, scores, is_scored=False)

    def first(self, count: int) -> ArrayPopulation:
        start_genes = self.plan.start
        sample_count = max(count - len(start_genes), 0)
        if self._has_custom_sampling:
            samples = [self.plan.problem.sample_genes() for _ in range(sample_count)]
            return self.adopt([*start_genes, *samples])
        genes = self.genome.sample_rows(sample_count, self.rng)
        if start_genes:
            genes = np.concatenate([self.genome.pack_genes(start_genes), genes])
        return self._create_unscored_population(genes)

    def adopt(self, genes: Batch, scores: Scores | None = None) -> ArrayPopulation:
        rows = np.array(genes, self.genome.dtype).reshape(-1, self.genome.n)
        if scores is None:
            return self._create_unscored_population(rows)
        return ArrayPopulation(rows, scores, is_scored=True)

    def score(self, population: ArrayPopulation) -> ArrayPopulation:
        if self.fitness.noisy:
            genes = population.get_genes().copy()
            return ArrayPopulation(genes, self.evaluate(genes).scores, is_scored=True)
        return self.score_unscored(population)

    def score_unscored(self, population: ArrayPopulation) -> ArrayPopulation:
        if population.is_scored:
            return population
        rows = np.isnan(population.scores[:, 0]).nonzero()[0]
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:  # contiguous, the common case
            row_slice = slice(rows[0], rows[-1] + 1)
            population.scores[row_slice] = self.evaluate(population.genes[row_slice]).scores
        elif len(rows):
            genes = population.genes[rows]
            population.scores[rows] = self.evaluate(genes).scores
            population.genes[rows] = genes  # a repair or a local search may have changed the copy
        population.is_scored = True
        return population

    def breed(self, population: ArrayPopulation, k: int) -> ArrayPopulation:
        parents = self.select(population, k)
        selection = self.plan.selection
        # A selection without replacement returns a sorted result, and a user's may do so too.
        is_shuffled = selection and selection.spec.is_builtin and not selection.spec.culls
        return self._vary_and(parents) if is_shuffled else self.vary(parents)

    def _vary_and(self, parents: ArrayPopulation) -> ArrayPopulation:
        # The parents are in random order, so the first rows are a uniform sample. Varying those
        # keeps the changed rows contiguous, which avoids indexed reads and writes.
        rng, count = self.rng, len(parents)
        indices = np.arange(count) if parents.indices is None else parents.indices
        genes = parents.genes.take(indices, axis=0)
        pair_count = rng.binomial(count // 2, self.cxpb) if self.cxpb else 0
        changed_count = crossed_count = 2 * pair_count
        if pair_count:
            self._cross_rows(genes[:pair_count], genes[pair_count:crossed_count])
        if self.mutpb == 1:
            mutated_rows = np.arange(count)
            self._mutate_rows(genes, mutated_rows)
            if self.variation_records is not None:
                parent_scores = parents.scores.take(indices, axis=0)
                self._record_variation(genes, parent_scores, crossed_count, mutated_rows)
            return self._create_unscored_population(genes)
        if self.mutpb:
            is_mutated = rng.random(count) < self.mutpb
            changed_count += int(np.count_nonzero(is_mutated[crossed_count:]))
            is_mutated[crossed_count:changed_count] = True
            mutated_rows = is_mutated[:changed_count].nonzero()[0]
            if len(mutated_rows):
                self._mutate_rows(genes, mutated_rows)
        else:
            mutated_rows = np.arange(0)
        scores = parents.scores.take(indices, axis=0)
        if self.variation_records is not None:
            self._record_variation(genes, scores, crossed_count, mutated_rows)
        scores[:changed_count] = np.nan
        return ArrayPopulation(genes, scores, is_scored=False)

    def vary_or(self, population: ArrayPopulation, count: int) -> ArrayPopulation:
        rng, size = self.rng, len(population)
        mutation_rate = min(self.mutpb, 1 - self.cxpb)  # as in DEAP, if the sum exceeds 1
        copy_rate = max(0.0, 1 - self.cxpb - self.mutpb)
        rates = (self.cxpb, mutation_rate, copy_rate)
        crossed_count, mutated_count, _ = rng.multinomial(count, rates).tolist()
        changed_count = crossed_count + mutated_count
        indices = rng.integers(size, size=count)
        parents = self.take(population, indices)
        genes, scores = parents.get_genes(), parents.get_scores()
        if crossed_count:
            offsets = rng.integers(1, size, size=crossed_count)
            mates = self.take(population, (indices[:crossed_count] + offsets) % size)
            self._cross_rows(genes[:crossed_count], mates.get_genes())
        mutated_rows = np.arange(crossed_count, changed_count)
        if mutated_count:
            self._mutate_rows(genes, mutated_rows)
        if self.variation_records is not None:
            self._record_variation(genes, scores, crossed_count, mutated_rows)
        scores[:changed_count] = np.nan
        return ArrayPopulation(genes, scores, is_scored=False)

    def _record_variation(
        self, genes: Rows, parent_scores: Scores, crossed_count: int, mutated_rows: Indices
    ) -> None:
        """Record `genes` with `parent_scores`, `mutated_rows` and the first `crossed_count`."""
        assert self.variation_records is not None
        is_crossed = np.arange(len(genes)) < crossed_count
        is_mutated = np.zeros(len(genes), bool)
        is_mutated[mutated_rows] = True
        record: Any = (genes, parent_scores.copy(), is_crossed, is_mutated)  # masks as sequences
        self.variation_records.append(record)

    def _create_selector(
        self, operator: BoundOperator[Selection]
    ) -> Callable[[ArrayPopulation, int], ArrayPopulation]:
        spec, fitness, is_constrained = operator.spec, self.fitness, self.is_constrained
        parameters = {
            name: value for name, value in operator.parameters.items() if name != "fit_attr"
        }
        array_form = partial(spec.array, **parameters) if spec.array else None

        def select_rows(population: ArrayPopulation, k: int) -> ArrayPopulation:
            scores = population.get_scores()
            if array_form is None:
                genes = self.genes(population)
                indices = select_indices(operator, fitness, is_constrained, genes, scores, k)
            elif spec.proportional:
                weights = compute_selection_probabilities(scores, fitness, is_constrained)
                indices = array_form(weights, k, self.rng)
            else:
                indices = array_form(compute_selection_costs(scores, is_constrained), k, self.rng)
            return self.take(population, indices)

        return select_rows

    def take(
        self, population: ArrayPopulation, indices: Indices | Sequence[int]
    ) -> ArrayPopulation:
        rows = np.asarray(indices, np.intp)
        if not population.is_scored:
            genes, scores = (
                population.genes.take(rows, axis=0),
                population.scores.take(rows, axis=0),
            )
            return ArrayPopulation(genes, scores, is_scored=False)
        if population.indices is not None:
            rows = population.indices.take(rows)
        return ArrayPopulation(population.genes, population.scores, is_scored=True, indices=rows)

    def join(self, first: ArrayPopulation, second: ArrayPopulation) -> ArrayPopulation:
        genes = np.empty((len(first) + len(second), self.genome.n), self.genome.dtype)
        for source, destination in ((first, genes[: len(first)]), (second, genes[len(first) :])):
            if source.indices is None:
                destination[:] = source.genes
            else:  # with mode="wrap", NumPy does not buffer the output
                source.genes.take(source.indices, axis=0, out=destination, mode="wrap")
        scores = np.concatenate([first.get_scores(), second.get_scores()])
        return ArrayPopulation(genes, scores, first.is_scored and second.is_scored)

    def genes(self, population: ArrayPopulation) -> list[Genes]:
        gene_lists: list[Genes] = population.get_genes().tolist()
        return gene_lists

    def get_score_rows(self, population: ArrayPopulation) -> Scores:
        return population.get_scores()

    def dump_population(self, population: ArrayPopulation) -> dict[str, Rows]:
        return {"genes": population.get_genes(), "scores": population.get_scores()}

    def load_population(self, data: dict[str, Rows]) -> ArrayPopulation:
        return self.adopt(data["genes"], data["scores"])

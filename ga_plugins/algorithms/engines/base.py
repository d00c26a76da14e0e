"""The population operations over which every algorithm is written."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import (
    BatchResult,
    EvaluatedIndividual,
    Scores,
    stack_scores,
)
from ga_plugins.genomes.base import Batch, Genes
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.ranking import choose_sort_method

type VariationRecord = tuple[Batch, Scores, Sequence[bool], Sequence[bool]]
"""Children, their parents' scores, and for each whether it was crossed and whether mutated."""
type BatchEvaluator = Callable[[Batch], BatchResult]
"""Repairs and improves genes in place, and returns their scores."""
type PopulationData = dict[str, Any]

ALLOCATOR_WARM_UP_BYTES = 8_000_000
HALF_SPENT_EVALUATIONS = 20_000
"""Without a budget that can be counted, this many evaluations count as half of one."""


@cache
def _warm_up_allocator() -> None:
    """Free one large block, never touched, from which glibc learns to hold on to smaller ones.

    Otherwise it may hand each generation's temporary arrays back to the system, and the page
    faults that follow can triple the time of a run.
    """
    np.empty(ALLOCATOR_WARM_UP_BYTES, np.uint8)


class Engine[P: Sized](ABC):
    """Holds populations in its own form `P`. No operation changes a scored individual."""

    uses_global_random = True
    """Whether it draws from `random` or `numpy.random`, and not only from `rng`."""

    def __init__(self, plan: Plan, evaluate_batch: BatchEvaluator) -> None:
        _warm_up_allocator()
        self.plan = replace(plan, mutation=self.bind_budget_fraction(plan.mutation))
        self.genome = plan.genome
        self.fitness = plan.fitness
        self.size = plan.size
        self.cxpb = plan.settings.cxpb or 0.0
        self.mutpb = plan.settings.mutpb or 0.0
        self.rng = np.random.default_rng(plan.settings.seed)
        self.is_constrained = plan.fitness.is_constrained
        """It becomes true when an evaluation returns a constraint."""
        self.evaluation_count = self.generation = 0
        self.variation_records: list[VariationRecord] | None = None
        """While it is a list, the children that are made are recorded in it."""
        self._evaluate_batch = evaluate_batch
        self._selectors: dict[tuple[str | None, bool], Callable[[P, int], P]] = {}

    def get_budget_fraction(self) -> float:
        """Return the fraction of the budget that is spent."""
        settings, evaluation_count = self.plan.settings, self.evaluation_count
        budgets = (evaluation_count, settings.evaluations), (self.generation, settings.generations)
        fractions = [count / budget for count, budget in budgets if budget]
        default = evaluation_count / (evaluation_count + HALF_SPENT_EVALUATIONS)
        return min(max(fractions, default=default), 1.0)

    def bind_budget_fraction(self, operator: BoundOperator | None) -> BoundOperator | None:
        """Return `operator` with access to `get_budget_fraction`, if its steps depend on that."""
        if operator and operator.spec.is_builtin and "spent" in operator.parameters:
            parameters = operator.parameters | {"spent": self.get_budget_fraction}
            return replace(operator, parameters=parameters)
        return operator

    def evaluate(self, batch: Batch) -> BatchResult:
        """Return the scores of `batch`. The algorithm is suspended until they are known."""
        if not len(batch):
            return BatchResult(np.empty((0, 1 + self.fitness.objective_count)))
        return self._evaluate_batch(batch)

    def select(self, population: P, k: int, selection: str | None = None) -> P:
        """Return `k` individuals of `population`, picked by `selection` or the run's own."""
        population = self.score_unscored(population)
        if (key := (selection, self.is_constrained)) not in self._selectors:
            operator = self.plan.selection
            if selection or not operator:
                operator = self.plan.operator_registry.bind_operator(
                    "selection", selection or "selRandom"
                )
            self._selectors[key] = self._create_selector(operator)
        return self._selectors[key](population, k)

    def best(self, population: P, k: int) -> P:
        """Return the `k` best of `population`: best first, or by rank and crowding distance."""
        if self.fitness.objective_count == 1:
            return self.select(population, k, "selBest")
        return self.select(
            population, k, f"selNSGA2:nd={choose_sort_method(self.fitness.objective_count)}"
        )

    def breed(self, population: P, k: int) -> P:
        """Return `k` children of the parents that the run's selection picks from `population`."""
        return self._vary_and(self.select(population, k))

    def vary(self, parents: P) -> P:
        """Return a child of each of `parents`, which are paired at random, crossed and mutated."""
        if self.cxpb or self.mutpb < 1:
            parents = self.take(parents, self.rng.permutation(len(parents)))
        return self._vary_and(parents)

    def scores(self, population: P) -> Scores:
        """Return a row for each of `population`: the violation if there is one, then the costs."""
        rows = self.get_score_rows(self.score_unscored(population))
        return rows if self.is_constrained else rows[:, 1:]

    def create_population(self, individuals: Sequence[EvaluatedIndividual]) -> P:
        """Return a population of `individuals`, with their scores."""
        return self.adopt([x.genes for x in individuals], stack_scores(individuals))

    @abstractmethod
    def first(self, count: int) -> P:
        """Return the `start` solutions, and random ones until there are `count`."""

    @abstractmethod
    def adopt(self, genes: Batch, scores: Scores | None = None) -> P:
        """Return a population of `genes`, which is unscored unless `scores` is given."""

    @abstractmethod
    def score(self, population: P) -> P:
        """Return `population` with each new individual scored. With `noisy=True`, every one is."""

    @abstractmethod
    def vary_or(self, population: P, count: int) -> P:
        """Return `count` children of `population` by DEAP's varOr: crossed, mutated or copied."""

    @abstractmethod
    def take(self, population: P, indices: Indices) -> P:
        """Return the individuals of `population` at `indices`."""

    @abstractmethod
    def join(self, first: P, second: P) -> P:
        """Return the individuals of `first`, followed by those of `second`."""

    @abstractmethod
    def genes(self, population: P) -> list[Genes]:
        """Return the genes of each individual of `population`. Do not edit them."""

    @abstractmethod
    def get_score_rows(self, population: P) -> Scores:
        """Return the scores of a scored `population`, always with the violation first."""

    @abstractmethod
    def dump_population(self, population: P) -> PopulationData:
        """Return a scored `population` as arrays and JSON values."""

    @abstractmethod
    def load_population(self, data: PopulationData) -> P:
        """Return the population that `dump_population` turned into `data`."""

    @abstractmethod
    def score_unscored(self, population: P) -> P:
        """Return `population` with a score for each individual that has none."""

    @abstractmethod
    def _vary_and(self, parents: P) -> P:
        """Apply DEAP's varAnd to `parents`, which are in random order."""

    @abstractmethod
    def _create_selector(self, operator: BoundOperator) -> Callable[[P, int], P]:
        """Return the selection `operator` as a function of a population and `k`."""

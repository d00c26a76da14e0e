"""An exact model of a cost that is a sum of terms, each of which depends on a few genes.

A solution is a row of *offsets* from a base solution: for each gene, 0 for the base's value, or
else the index of another value. A *term* adds its coefficient to the cost of each row that has all
its nonzero offsets. A *scope* is the sorted genes of a term.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np

from ga_plugins.genomes.base import Rows

MAX_ORDER = 8
"""The most genes in a scope."""
MAX_ELIMINATION_ENTRIES = 2**13
RELATIVE_TOLERANCE = 1e-10
TIE_BREAKING_IN_TOLERANCES = 100

type Scope = tuple[int, ...]
type Assignment = tuple[tuple[int, int], ...]
"""The `(gene, offset)` of each nonzero offset of a row, sorted."""
type Factor = tuple[Scope, Rows]
"""A table of costs with one axis for each gene of a scope."""


class AdditiveModel:
    """The terms that follow from the costs of assignments, by Möbius inversion."""

    def __init__(self, option_counts: list[int]) -> None:
        self.option_counts = option_counts
        self.neighbours: list[set[int]] = [set() for _ in option_counts]
        self.term_count = 0
        self._coefficients: dict[Assignment, float] = {}
        self._terms: dict[Scope, list[Assignment]] = defaultdict(list)
        self._cost_scale = 0.0
        # Each column is a term. Its unused entries test an extra gene whose offset is always 0.
        self._term_genes = np.empty((0, 0), np.intp)
        self._term_offsets = np.empty((0, 0), np.int64)
        self._term_coefficients = np.empty(0)
        self._unpacked_terms: list[Assignment] = []
        self._factors: list[Factor] | None = None

    @property
    def tolerance(self) -> float:
        """The difference of costs up to which it is a rounding error."""
        return RELATIVE_TOLERANCE * self._cost_scale

    def list_missing_assignments(self, scope: Scope) -> list[Assignment]:
        """Return the assignments within `scope` whose costs are unknown, the shortest first."""
        return [
            assignment
            for order in range(1, len(scope) + 1)
            for genes in combinations(scope, order)
            if tuple((gene, 1) for gene in genes) not in self._coefficients
            for offsets in product(*(range(1, self.option_counts[gene]) for gene in genes))
            for assignment in [tuple(zip(genes, offsets, strict=True))]
        ]

    def add_cost(self, assignment: Assignment, cost: float) -> bool:
        """Add the `cost` of `assignment`, after those of its subsets. Return if it is a term."""
        self._cost_scale = max(self._cost_scale, abs(cost))
        coefficient = cost - math.fsum(
            self._coefficients[subset]
            for order in range(len(assignment))
            for subset in combinations(assignment, order)
        )
        is_term = abs(coefficient) > self.tolerance
        self._coefficients[assignment] = coefficient if is_term else 0.0
        if is_term:
            scope = tuple(gene for gene, _ in assignment)
            self._terms[scope].append(assignment)
            self._unpacked_terms.append(assignment)
            self.term_count += 1
            self._factors = None
            for gene in scope:
                self.neighbours[gene].update(other for other in scope if other != gene)
        return is_term

    def predict_cost(self, row: Rows) -> float:
        """Return the sum of the terms that the offsets in `row` have."""
        if self._unpacked_terms:
            self._pack_terms()
        is_active = (np.append(row, 0)[self._term_genes] == self._term_offsets).all(axis=0)
        return float(self._term_coefficients[is_active].sum())

    def _pack_terms(self) -> None:
        terms, self._unpacked_terms = self._unpacked_terms, []
        old_order, old_count = self._term_genes.shape
        shape = max(old_order, *map(len, terms)), old_count + len(terms)
        genes, offsets = np.full(shape, len(self.option_counts)), np.zeros(shape, np.int64)
        genes[:old_order, :old_count] = self._term_genes
        offsets[:old_order, :old_count] = self._term_offsets
        for column, term in enumerate(terms, old_count):
            for index, (gene, offset) in enumerate(term):
                genes[index, column], offsets[index, column] = gene, offset
        self._term_genes, self._term_offsets = genes, offsets
        coefficients = [self._coefficients[term] for term in terms]
        self._term_coefficients = np.append(self._term_coefficients, coefficients)

    def _create_factors(self) -> list[Factor]:
        """Return a table for each scope that is in no other. The constant term is left out."""
        factors: list[Factor] = []
        factors_by_gene: list[list[Factor]] = [[] for _ in self.option_counts]
        for scope in sorted(filter(None, self._terms), key=len, reverse=True):
            supersets = (item for item in factors_by_gene[scope[0]] if set(scope) <= set(item[0]))
            if not (factor := next(supersets, None)):
                factor = scope, np.zeros([self.option_counts[gene] for gene in scope])
                factors.append(factor)
                for gene in scope:
                    factors_by_gene[gene].append(factor)
            for term in self._terms[scope]:
                offsets = dict(term)
                index = tuple(offsets.get(gene, slice(None)) for gene in factor[0])
                factor[1][index] += self._coefficients[term]
        return factors

    def minimize_cost(self, row: Rows, rng: np.random.Generator) -> tuple[Rows, bool]:
        """Return the best row that shares some random genes with `row`, and whether it shares none.

        It is variable elimination. Genes are fixed only where a table would be too large.
        """
        if self._factors is None:
            self._factors = self._create_factors()
        order = self._plan_elimination(rng)
        ranks = {gene: rank for rank, gene in enumerate(order)}
        offsets, counts = row.tolist(), self.option_counts
        noise = TIE_BREAKING_IN_TOLERANCES * self.tolerance
        buckets: list[list[Factor]] = [
            [((gene,), noise * rng.random(counts[gene]))] for gene in order
        ]
        for scope, table in self._factors:
            if free := tuple(gene for gene in scope if gene in ranks):
                index = tuple(slice(None) if gene in ranks else offsets[gene] for gene in scope)
                buckets[min(map(ranks.__getitem__, free))].append((free, table[index]))
        sums = []
        for gene, bucket in zip(order, buckets, strict=True):
            scope, table = self._add_factors(bucket)
            sums.append((gene, scope, table))
            if others := tuple(other for other in scope if other != gene):
                minima = table.min(axis=scope.index(gene))
                buckets[min(map(ranks.__getitem__, others))].append((others, minima))
        for gene, scope, table in reversed(sums):
            index = tuple(slice(None) if other == gene else offsets[other] for other in scope)
            offsets[gene] = int(table[index].argmin())
        return np.array(offsets), len(order) == len(counts)

    def _add_factors(self, factors: Sequence[Factor]) -> Factor:
        union = tuple(sorted({gene for scope, _ in factors for gene in scope}))
        total = np.zeros([1] * len(union))
        for scope, table in factors:
            shape = [self.option_counts[gene] if gene in scope else 1 for gene in union]
            total = total + table.reshape(shape)
        return union, total

    def count_entries(self, genes: Iterable[int]) -> int:
        """Return the size of a table over `genes`."""
        return math.prod(map(self.option_counts.__getitem__, genes))

    def _plan_elimination(self, rng: np.random.Generator) -> list[int]:
        """Return the genes to eliminate, in the order of least degree. The others are fixed."""
        graph = {gene: set(neighbours) for gene, neighbours in enumerate(self.neighbours)}
        tie_breakers = rng.random(len(graph))
        degrees = tie_breakers + [len(neighbours) for neighbours in self.neighbours]
        order = []
        while graph:
            gene = int(degrees.argmin())
            is_eliminated = self.count_entries([gene, *graph[gene]]) <= MAX_ELIMINATION_ENTRIES
            if is_eliminated:
                order.append(gene)
            else:
                gene = max(sorted([gene, *graph[gene]]), key=tie_breakers.item)
            neighbours, degrees[gene] = graph.pop(gene), math.inf
            for other in neighbours:
                if is_eliminated:
                    graph[other] |= neighbours
                graph[other] -= {gene, other}
                degrees[other] = len(graph[other]) + tie_breakers[other]
        return order

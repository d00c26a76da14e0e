"""Trees with least-squares coefficients, so that the search only has to find the terms."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ga_plugins import Formula, Tree
from ga_problems.tables import Dataset

MAX_TERMS = 6
MAX_SQUARED_NORM = 1e200  # of a term's values, so that the least-squares solution stays finite
MIN_RELATIVE_CONTRIBUTION = 1e-12  # of a term, relative to the largest output
RANK_TOLERANCE = 1e-9
SIGNIFICANT_DIGITS = 12  # of a coefficient, so that 37.49999999999999 becomes 37.5
ADDITIVE_OPERATORS = ("+", "-")

type Nodes = list[Any]  # DEAP's primitives and terminals, which are untyped
type Floats = NDArray[np.float64]


class LeastSquaresTree(Tree):
    """A tree that decodes to a linear combination of a constant, the inputs and its terms.

    The solution is therefore never worse than a linear fit. Redundant terms are omitted.
    """

    def __init__(self, functions: Mapping[str, Callable[..., object]], dataset: Dataset) -> None:
        """Build trees from `functions`, and factorise the linear terms of `dataset` once."""
        super().__init__(functions, dataset.inputs, constants=(-2, 2), max_depth=8)
        self.dataset = dataset
        constant_term: Nodes = []
        terms = [constant_term, *(self.load([name]) for name in dataset.inputs)]
        columns = np.column_stack([np.ones(len(dataset.y)), dataset.x])
        indices = _find_independent_columns(columns, np.linalg.norm(columns, axis=0))
        self._linear_terms = [terms[index] for index in indices]
        columns = columns[:, indices]
        self._linear_magnitudes = np.abs(columns).max(axis=0, initial=0)
        self._basis, triangular_factor = np.linalg.qr(columns)
        self._inverse_factor = np.linalg.inv(triangular_factor)
        self._linear_residuals = dataset.y - self._basis @ (self._basis.T @ dataset.y)

    def decode(self, genes: Nodes) -> Formula:
        """Return the least-squares combination of the linear terms and the terms of `genes`."""
        terms, columns = self._evaluate_terms(genes)
        outputs = self.dataset.y
        coefficients = np.empty(0)
        if terms:
            orthogonal_columns = columns - self._basis @ (self._basis.T @ columns)
            norms = np.linalg.norm(columns, axis=0)
            indices = _find_independent_columns(orthogonal_columns, norms)
            terms = [terms[index] for index in indices]
            columns, norms = columns[:, indices], norms[indices]
            scaled_columns = orthogonal_columns[:, indices] / norms
            coefficients = np.linalg.lstsq(scaled_columns, self._linear_residuals)[0] / norms
        residuals = outputs - columns @ coefficients
        linear_coefficients = self._inverse_factor @ (self._basis.T @ residuals)

        terms = [*self._linear_terms, *terms]
        coefficients = np.concatenate([linear_coefficients, coefficients])
        magnitudes = np.concatenate(
            [self._linear_magnitudes, np.abs(columns).max(axis=0, initial=0)]
        )
        threshold = MIN_RELATIVE_CONTRIBUTION * np.abs(outputs).max()
        significant_indices = np.flatnonzero(np.abs(coefficients) * magnitudes > threshold)
        return self._build_sum([(coefficients[i], terms[i]) for i in significant_indices])

    def _evaluate_terms(self, genes: Nodes) -> tuple[list[Nodes], Floats]:
        """Return the terms of `genes` that are finite on every row, and a column for each.

        The row count limits the term count, since too many coefficients would fit any data.
        """
        row_count = len(self.dataset.y)
        max_term_count = min(MAX_TERMS, row_count - len(self._linear_terms) - 1)
        terms: list[Nodes] = []
        columns = [np.empty((row_count, 0))]
        for term in _split_terms(list(genes)):
            if len(term) > 1 and len(terms) < max_term_count:
                with np.errstate(all="ignore"):
                    column = Formula(term, self.pset)(*self.dataset.x.T)
                    if np.ndim(column) and 0 < column @ column < MAX_SQUARED_NORM:
                        terms.append(term)
                        columns.append(column)
        return terms, np.column_stack(columns)

    def _build_sum(self, weighted_terms: list[tuple[float, Nodes]]) -> Formula:
        """Return the sum of `weighted_terms`, which are pairs of a coefficient and a term."""
        operators: Nodes = []
        operands: Nodes = []
        for coefficient, term in weighted_terms:
            if operands:
                operators += self.load(["+" if coefficient > 0 else "-"])
                coefficient = abs(coefficient)
            rounded_coefficient = float(f"{coefficient:.{SIGNIFICANT_DIGITS}g}")
            if not term:
                operands += self.load([[None, rounded_coefficient]])
            elif rounded_coefficient == 1:
                operands += term
            else:
                operands += [*self.load(["*", [None, rounded_coefficient]]), *term]
        return Formula([*operators[::-1], *operands] or self.load([[None, 0.0]]), self.pset)

    def encode(self, value: object) -> Nodes:
        """Return the genes of the formula `value`.

        A fitted formula may exceed the depth limit. The sum of its nonlinear terms without their
        coefficients decodes to the same formula, and is then returned instead.
        """
        genes = super().encode(value)
        if not self.oversized(genes):
            return genes
        terms = [term for term in map(_strip_coefficient, _split_terms(genes)) if len(term) > 1]
        if not terms:
            return genes[-1:]
        terms.sort(key=len, reverse=True)
        nodes: Nodes = []
        for term in terms[:-1]:
            nodes += [*self.load(["+"]), *term]
        return nodes + terms[-1]


def _strip_coefficient(term: Nodes) -> Nodes:
    """Return `term` without a leading constant factor."""
    has_coefficient = term[0].name == "*" and term[1].name == "<constant>"
    return term[2:] if has_coefficient else term


def _split_terms(nodes: Nodes) -> Iterator[Nodes]:
    """Yield the subtrees that `nodes`, a tree in prefix order, adds or subtracts."""
    start = 0
    while start < len(nodes):
        end = start + 1
        if nodes[start].name not in ADDITIVE_OPERATORS:
            missing_operand_count = nodes[start].arity
            while missing_operand_count:
                missing_operand_count += nodes[end].arity - 1
                end += 1
            yield nodes[start:end]
        start = end


def _find_independent_columns(columns: Floats, norms: Floats) -> list[int]:
    """Return the indices of the `columns` that are linearly independent of the preceding ones.

    The tolerance for each column is relative to its entry in `norms`.
    """
    indices: list[int] = []
    basis = np.empty((len(columns), 0))
    for index, column in enumerate(columns.T):
        for _ in range(2):  # the second Gram-Schmidt pass removes the rounding error of the first
            column = column - basis @ (basis.T @ column)
        if (norm := np.linalg.norm(column)) > RANK_TOLERANCE * norms[index]:
            indices.append(index)
            basis = np.column_stack([basis, column / norm])
    return indices

"""The internal representation of evaluations.

A row of scores is the total violation and then one cost per objective. Lower is better throughout,
and a failed evaluation is infinite in every column.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ga_plugins.exceptions import truncate_repr
from ga_plugins.genomes.base import Batch, Genes, convert_to_list

Scores = NDArray[np.float64]
type Residuals = NDArray[np.float64]

LARGE_COST = 1e100
"""Above this magnitude a cost is treated as a penalty, whose squares and sums may overflow."""


class Failure(NamedTuple):
    """Why an evaluation failed."""

    reason: str
    traceback: str = ""


class EvaluationDetail(NamedTuple):
    """The inequality constraints, equality constraints and `info` of an evaluation, by name."""

    violation: dict[str, float]
    equality: dict[str, float]
    info: dict[str, object]

    def get_violated_constraints(self, tolerance: float) -> dict[str, float]:
        """Return the violated constraints. An equality may deviate from 0 by `tolerance`."""
        equalities = {
            name: value for name, value in self.equality.items() if abs(value) > tolerance
        }
        inequalities = {name: value for name, value in self.violation.items() if value > 0}
        return inequalities | equalities


NO_DETAIL = EvaluationDetail({}, {}, {})


@dataclass(slots=True)
class BatchResult:
    """The evaluations of a batch."""

    scores: Scores
    details: Sequence[EvaluationDetail] | None = None
    failures: dict[int, Failure] = field(default_factory=dict)
    seconds: float = 0.0
    suppressed_error: Failure | None = None
    """The first error so far of the fitness on an infeasible solution, which is no failure."""
    residuals: list[Residuals | None] | None = None
    """With `residuals=True`, the vector of each row. A failure or a cached score has none.

    They may be large, so no individual, cache or retained record refers to them.
    """

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: slice) -> BatchResult:
        start, stop, _ = rows.indices(len(self))
        failures = {
            row - start: failure for row, failure in self.failures.items() if start <= row < stop
        }
        details = self.details[rows] if self.details else None
        seconds = self.seconds * (stop - start) / max(len(self), 1)
        residuals = self.residuals[rows] if self.residuals else None
        return BatchResult(
            self.scores[rows], details, failures, seconds, self.suppressed_error, residuals
        )

    def drop_residuals(self) -> BatchResult:
        """Return this result without its residuals."""
        return replace(self, residuals=None) if self.residuals else self

    def get_detail(self, row: int) -> EvaluationDetail:
        """Return the constraints and `info` of `row`."""
        return self.details[row] if self.details else NO_DETAIL

    @property
    def has_constraints(self) -> bool:
        return any(detail.violation or detail.equality for detail in self.details or ())

    @classmethod
    def from_failure(
        cls, failure: Failure, objective_count: int, seconds: float = 0.0
    ) -> BatchResult:
        """Create the result of one `failure` after `seconds`, with `objective_count` costs."""
        return cls(np.full((1, 1 + objective_count), np.inf), None, {0: failure}, seconds)

    @classmethod
    def concatenate(cls, parts: Sequence[BatchResult]) -> BatchResult:
        """Return the rows of all `parts` as one result."""
        if len(parts) == 1:
            return parts[0]
        combined = cls(np.concatenate([part.scores for part in parts]))
        if any(part.details for part in parts):
            combined.details = [
                detail for part in parts for detail in part.details or [NO_DETAIL] * len(part)
            ]
        if any(part.residuals for part in parts):
            combined.residuals = [
                vector for part in parts for vector in part.residuals or [None] * len(part)
            ]
        start = 0
        for part in parts:
            combined.failures |= {start + row: failure for row, failure in part.failures.items()}
            combined.seconds += part.seconds
            combined.suppressed_error = combined.suppressed_error or part.suppressed_error
            start += len(part.scores)
        return combined


class EvaluatedIndividual:
    """Genes with their scores. It is immutable, and may be part of an optimizer's saved state."""

    __slots__ = ("detail", "evaluation_index", "genes", "scores")

    def __init__(
        self,
        genes: Genes,
        scores: Sequence[float],
        detail: EvaluationDetail = NO_DETAIL,
        number: int = 0,
    ) -> None:
        self.genes = genes
        self.scores = tuple(scores)
        self.detail = detail
        self.evaluation_index = number
        """It starts at 0. Earlier data that a user adds is indexed from -1 down."""

    @property
    def costs(self) -> tuple[float, ...]:
        """One cost for each objective. Lower is better, and a failed evaluation is infinite."""
        return self.scores[1:]

    @property
    def violation(self) -> float:
        """The total constraint violation, which is 0 for a feasible individual."""
        return float(self.scores[0])

    @property
    def constraints(self) -> dict[str, float]:
        """A new dictionary of the values of the inequality and equality constraints, by name."""
        return self.detail.violation | self.detail.equality

    def __repr__(self) -> str:
        return (
            f"EvaluatedIndividual(genes={truncate_repr(self.genes)}, costs={self.costs}, "
            f"violation={self.violation}, evaluation_index={self.evaluation_index})"
        )

    @classmethod
    def from_batch(
        cls, batch: Batch, result: BatchResult, row: int, first_index: int = 0
    ) -> EvaluatedIndividual:
        """Create the individual in `row` of `batch` and `result`, which start at `first_index`."""
        return cls(
            convert_to_list(batch[row]),
            result.scores[row].tolist(),
            result.get_detail(row),
            first_index + row,
        )


class EvaluationRecord(NamedTuple):
    """Evaluations with consecutive indices, as a run stores them."""

    first_index: int
    result: BatchResult
    genes: Batch
    """The genes of the first rows, as far as they are retained."""
    keys: list[bytes] | None = None
    """The digest of each solution, if it was computed."""
    is_listed: bool = True
    """Whether users see it. Otherwise it only prevents re-evaluation after a resume."""
    values: list[object] | None = None
    """The solutions in JSON's types, if the record was loaded and they differ from the genes."""


def stack_scores(individuals: Sequence[EvaluatedIndividual]) -> Scores:
    """Return an array with a row of scores for each of `individuals`."""
    values = np.fromiter(
        chain.from_iterable([individual.scores for individual in individuals]), float
    )
    return values.reshape(len(individuals), -1)


def compress_costs(costs: Scores) -> Scores:
    """Return `costs` with magnitudes above `LARGE_COST` on a logarithmic scale, in the same order.

    Differences and squares of the finite results cannot overflow. Infinities are unchanged.
    """
    magnitudes = np.abs(costs)
    if not (is_large := magnitudes > LARGE_COST).any():
        return costs
    compressed = costs.copy()
    logarithms = np.log(magnitudes[is_large] / LARGE_COST)
    compressed[is_large] = np.copysign(LARGE_COST * (1 + logarithms), costs[is_large])
    return compressed


def find_best_row(scores: Scores) -> int:
    """Return the index of the first best row of single-objective `scores`."""
    row = int(scores[:, 1].argmin())
    return int(np.lexsort(scores.T[::-1])[0]) if scores.item(row, 0) else row

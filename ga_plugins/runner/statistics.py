"""Aggregate a run's evaluations: the counts, the best individual or front, and the failures."""

from collections.abc import Callable

import numpy as np

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.archive import MergedArchive
from ga_plugins.core.scores import (
    BatchResult,
    EvaluatedIndividual,
    EvaluationRecord,
    Scores,
    find_best_row,
)
from ga_plugins.core.state import RunState
from ga_plugins.core.thinning import thin_by_hypervolume, thin_by_spacing
from ga_plugins.genomes.base import Batch

MAX_LISTED_FAILURES = 1000
MAX_RETAINED_GENES = 2_000_000  # in the listed failures, and likewise in the archive
DEFAULT_ARCHIVE_SIZE = 2500
DEFAULT_TRIM_INTERVAL = 20_000  # evaluations

type Improvement = tuple[int, tuple[float, ...]]
"""An evaluation count, and the best scores after it."""


class RunStatistics:
    """Update `state` with the evaluations of `plan`.

    With `records_improvements`, also list each improvement.
    """

    def __init__(self, plan: Plan, state: RunState, records_improvements: bool = False) -> None:
        self.state = state
        self.is_multi_objective = plan.fitness.objective_count > 1
        self.improvements: list[Improvement] | None = [] if records_improvements else None
        self._front_size = plan.size
        is_classic = isinstance(plan.algorithm, Algorithm)
        self._thin_front = thin_by_spacing if is_classic else thin_by_hypervolume
        max_individuals = MAX_RETAINED_GENES // plan.genome.size
        self._max_failure_count = min(MAX_LISTED_FAILURES, max(max_individuals, 1))
        self._archive_size = max(2 * plan.size, min(max_individuals, DEFAULT_ARCHIVE_SIZE))
        self._trim_interval = max(
            2 * self._archive_size, min(max_individuals, DEFAULT_TRIM_INTERVAL)
        )
        self._unmerged_records: list[EvaluationRecord] = []

    def count_evaluations(self, first_index: int, batch: Batch, result: BatchResult) -> None:
        """Count the `result` of `batch`, whose first row is the evaluation `first_index`."""
        state = self.state
        state.evaluation_count += len(result.scores)
        if result.failures:
            state.failure_count += len(result.failures)
            remaining_count = self._max_failure_count - len(state.first_failures)
            state.first_failures = state.first_failures + [
                (EvaluatedIndividual.from_batch(batch, result, row, first_index), failure)
                for row, failure in list(result.failures.items())[:remaining_count]
            ]
        self.update_best(first_index, batch, result)

    def update_best(self, first_index: int, batch: Batch, result: BatchResult) -> None:
        """Update the best individual or the archive with `batch` and its `result`.

        The batch starts at the evaluation `first_index`. Of equal scores, the lower index wins.
        """
        state, scores = self.state, result.scores
        if not state.has_finite_score:
            state.has_finite_score = bool(np.isfinite(scores[:, 1:]).any())
            if (error := result.suppressed_error) and not state.suppressed_error:
                state.suppressed_error = f"{error.traceback}The fitness {error.reason}"
        if result.details and not state.is_constrained:
            state.is_constrained = result.has_constraints
        if self.is_multi_objective:
            self._unmerged_records.append(EvaluationRecord(first_index, result, batch))
        elif len(result.failures) < len(scores):
            row = find_best_row(scores)
            if row in result.failures:  # every row is infinite, and one of them did not fail
                row = next(row for row in range(len(scores)) if row not in result.failures)
            sort_key = tuple(scores[row].tolist()), first_index + row
            if (best := state.best) is None or sort_key < (best.scores, best.evaluation_index):
                if self.improvements is not None:
                    _append_improvements(self.improvements, first_index, scores[: row + 1])
                state.best = EvaluatedIndividual.from_batch(batch, result, row, first_index)

    def _create_merged_archive(self) -> MergedArchive:
        return MergedArchive(self.state.archive, self.state.dropped_scores, self._unmerged_records)

    def merge_archive(self) -> None:
        """Merge the new evaluations into the archive. The timing does not affect the result."""
        if self._unmerged_records:
            self.state.archive = self._create_merged_archive().get_individuals()
            self._unmerged_records = []

    def defer_archive(self) -> Callable[[], list[EvaluatedIndividual]]:
        """Return a function that merges the current archive, as few snapshots are ever saved."""
        archive, dropped_scores = self.state.archive, self.state.dropped_scores
        if not (records := self._unmerged_records.copy()):
            return lambda: archive
        return lambda: MergedArchive(archive, dropped_scores, records).get_individuals()

    def trim_archive(self, previous_evaluation_count: int) -> None:
        """Trim the archive if a trim interval has ended since `previous_evaluation_count`."""
        state, interval = self.state, self._trim_interval
        is_due = state.evaluation_count // interval > previous_evaluation_count // interval
        if self.is_multi_objective and is_due:
            merged_archive = self._create_merged_archive()
            state.archive, state.dropped_scores = merged_archive.trim_archive(self._archive_size)
            self._unmerged_records = []

    def get_front(self) -> list[EvaluatedIndividual]:
        """Return the non-dominated individuals, thinned to the size of the population."""
        return self._create_merged_archive().select_front(self._front_size, self._thin_front)


def _append_improvements(improvements: list[Improvement], first_index: int, scores: Scores) -> None:
    """Append to `improvements` each new best row of `scores`, which start at `first_index`."""
    for evaluation_count, row_scores in enumerate(map(tuple, scores.tolist()), first_index + 1):
        if not improvements or row_scores < improvements[-1][1]:
            improvements.append((evaluation_count, row_scores))

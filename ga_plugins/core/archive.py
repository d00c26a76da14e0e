"""The archive: the non-dominated individuals among all that a run has evaluated."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ga_plugins.core import fronts
from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import EvaluatedIndividual, EvaluationRecord, Scores, stack_scores
from ga_plugins.core.thinning import Thinning, thin_by_spacing
from ga_plugins.genomes.base import convert_to_list

MAX_FAST_FRONT_OBJECTIVES = 3
"""Up to this count of objectives, the front of many scores is cheap to compute."""


class MergedArchive:
    """The front of an `archive` and of new `records`.

    `dropped_scores` are those of individuals that earlier trimming removed. Most rows of the front
    are soon removed too, so an `EvaluatedIndividual` is created only for a row that is requested.
    """

    def __init__(
        self,
        archive: list[EvaluatedIndividual],
        dropped_scores: Scores | None,
        records: Sequence[EvaluationRecord],
    ) -> None:
        self._archive = archive
        self._dropped_scores = dropped_scores
        # Sorting makes the result independent of the order in which workers finish.
        self._records = sorted(records, key=lambda record: record.first_index)
        score_blocks = [record.result.scores for record in self._records]
        self._block_ends = list(accumulate(map(len, score_blocks), initial=len(archive)))
        """The end row of the archive, and then of each record, in the concatenated scores."""
        if archive:
            score_blocks.insert(0, stack_scores(archive))
        if dropped_scores is not None and _has_fast_front(dropped_scores):
            score_blocks.append(dropped_scores)
        all_scores = np.concatenate(score_blocks or [np.empty((0, fronts.BI_OBJECTIVE_COLUMNS))])
        front_rows = fronts.find_front(all_scores) if records else np.arange(len(archive))
        self._front_rows = front_rows[front_rows < self._block_ends[-1]]
        self._front_scores = all_scores.take(self._front_rows, axis=0)

    def get_individuals(self, indices: Indices | slice = slice(None)) -> list[EvaluatedIndividual]:
        """Return the individuals at `indices` of the front, by default all."""
        rows = self._front_rows[indices]
        block_indices = np.searchsorted(self._block_ends, rows, "right").tolist()
        score_rows = zip(*self._front_scores[indices].T.tolist(), strict=True)
        individuals = []
        for row, block_index, scores in zip(rows.tolist(), block_indices, score_rows, strict=True):
            if block_index == 0:
                individuals.append(self._archive[row])
                continue
            record = self._records[block_index - 1]
            record_row = row - self._block_ends[block_index - 1]
            # An array row is not converted to a list, as most individuals are soon dominated.
            genes = record.genes[record_row]
            if type(genes) is np.ndarray:
                genes = genes.copy()
            detail = record.result.get_detail(record_row)
            individuals.append(
                EvaluatedIndividual(genes, scores, detail, record.first_index + record_row)
            )
        return individuals

    def trim_archive(self, max_size: int) -> tuple[list[EvaluatedIndividual], Scores | None]:
        """Return about `max_size` individuals, and the scores of all that were ever removed."""
        scores = self._front_scores
        if len(scores) <= max_size:
            return self.get_individuals(), self._dropped_scores
        is_retained = np.zeros(len(scores), bool)
        if scores.shape[1] == fronts.BI_OBJECTIVE_COLUMNS:
            is_retained[thin_by_spacing(scores[:, 1:], max_size)] = True
        else:
            # The newest tend to be the best, and an even selection would cost more than the search.
            indices = [individual.evaluation_index for individual in self.get_individuals()]
            is_retained[np.argsort(indices)[-max_size:]] = True
            is_retained[scores.argmin(axis=0)] = True
        dropped_scores = scores[~is_retained]
        if self._dropped_scores is not None:
            dropped_scores = np.concatenate([self._dropped_scores, dropped_scores])
        if _has_fast_front(scores):
            dropped_scores = dropped_scores.take(fronts.find_front(dropped_scores), axis=0)
        return self.get_individuals(is_retained.nonzero()[0]), dropped_scores

    def select_front(self, max_size: int, thin_front: Thinning) -> list[EvaluatedIndividual]:
        """Return up to `max_size` individuals that no evaluated individual dominates."""
        scores, dropped_scores = self._front_scores, self._dropped_scores
        rows = np.arange(len(scores))
        if len(rows) and dropped_scores is not None and not _has_fast_front(dropped_scores):
            dropped_costs = dropped_scores[dropped_scores[:, 0] <= scores[0, 0], 1:]
            rows = rows[~fronts.find_dominated(scores[:, 1:], dropped_costs)]
        selected_rows = rows[thin_front(scores[rows, 1:], max_size)]
        return [
            EvaluatedIndividual(
                convert_to_list(individual.genes),
                individual.scores,
                individual.detail,
                individual.evaluation_index,
            )
            for individual in self.get_individuals(selected_rows)
        ]


def _has_fast_front(scores: Scores) -> bool:
    return bool(scores.shape[1] - 1 <= MAX_FAST_FRONT_OBJECTIVES)

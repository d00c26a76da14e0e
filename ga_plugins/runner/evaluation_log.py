"""The evaluations that a run retains, for its user and to avoid repeating them on resume."""

from itertools import count, takewhile
from time import perf_counter

import numpy as np

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual, EvaluationRecord
from ga_plugins.genomes.base import Batch, convert_to_list
from ga_plugins.storage.checkpointer import CHECKPOINT_INTERVAL_SECONDS, Checkpointer

MAX_LISTED_CHEAP_EVALUATIONS = 20_000
MAX_RETAINED_GENES = 1_000_000  # later evaluations are listed with scores, but without a solution
MAX_RETAINED_FAILURE_GENES = MAX_RETAINED_GENES // 4  # in failures beyond that limit
MAX_BUFFERED_DETAILS = 20  # evaluations with constraints or info, which may be large
MERGE_ROW_LIMIT = 50  # a record with fewer rows is merged into the preceding one


class EvaluationLog:
    """Buffer the evaluations of `plan`, and write them through `checkpointer` if there is one."""

    def __init__(self, plan: Plan, checkpointer: Checkpointer | None) -> None:
        self.genome = plan.genome
        self.checkpointer = checkpointer
        self.keeps_all_evaluations = bool(plan.settings.cache)
        """Whether all evaluations are listed, even if the fitness is cheap."""
        self.records: list[EvaluationRecord] = []
        """All retained records or, in a saved run, those that are not yet written."""
        self.saved_evaluations: dict[int, tuple[bytes, BatchResult, int]] = {}
        """The digest, batch result and row of each evaluation that a resume replays, by index."""
        self._replays_residuals = plan.fitness.residuals and not (
            isinstance(plan.algorithm, Algorithm) or plan.settings.improve
        )
        """Whether a replay requires the residuals. Only expensive evaluations save them."""
        self._max_solution_count = MAX_RETAINED_GENES // plan.genome.size
        self._remaining_failure_count = max(MAX_RETAINED_FAILURE_GENES // plan.genome.size, 1)
        self._generation_records: list[EvaluationRecord] = []
        """The records of the incomplete generation whose digests are not yet computed."""
        self._buffer_start_time = perf_counter()
        self._detail_count = 0
        """How many evaluations in `records` have details."""

    def add_record(
        self, record: EvaluationRecord, is_expensive: bool, new_best: EvaluatedIndividual | None
    ) -> None:
        """Retain `record`. If `is_expensive`, write it immediately, along with any `new_best`."""
        first_index, result, batch, keys = record[:4]
        checkpointer = self.checkpointer
        if result.residuals and not (checkpointer and is_expensive and self._replays_residuals):
            result = result.drop_residuals()
            record = record._replace(result=result)
        if result.details and not self.keeps_all_evaluations:
            self.keeps_all_evaluations = bool(result.details[0].info)
        is_listed = (
            is_expensive or self.keeps_all_evaluations or first_index < MAX_LISTED_CHEAP_EVALUATIONS
        )
        solution_count = max(self._max_solution_count - first_index, 0)
        if not (solution_count or is_listed or checkpointer or result.failures):
            return
        genes = batch[:solution_count]
        failure_records = []
        if len(genes) < len(batch):
            if isinstance(genes, np.ndarray):
                genes = genes.copy()  # a view would keep all rows in memory
            failure_records = self._extract_failures(record)
        if checkpointer and (is_expensive or (is_listed and result.details)):
            # With digests, `take_records` need not write the details a second time.
            keys = keys or self.genome.compute_keys(batch)
        if checkpointer and is_expensive:
            new_record = EvaluationRecord(first_index, result, genes, keys)
            checkpointer.log_records([*self.take_records(), new_record, *failure_records], new_best)
            return
        if is_listed or (keys and checkpointer):
            self.records.append(EvaluationRecord(first_index, result, genes, keys, is_listed))
            self._detail_count += len(result.details or ())
        self.records += failure_records
        if checkpointer:
            if not keys:
                self._generation_records.append(record)
            if perf_counter() - self._buffer_start_time > CHECKPOINT_INTERVAL_SECONDS:
                checkpointer.log_records(self.take_records())
            elif self._detail_count > MAX_BUFFERED_DETAILS:
                checkpointer.log_records(self._take_retained_records())

    def _extract_failures(self, record: EvaluationRecord) -> list[EvaluationRecord]:
        """Return a record with genes for each failure in `record`, up to the remaining count."""
        rows = list(record.result.failures)[: self._remaining_failure_count]
        self._remaining_failure_count -= len(rows)
        return [
            EvaluationRecord(
                record.first_index + row, record.result[row : row + 1], record.genes[row : row + 1]
            )
            for row in rows
        ]

    def complete_generation(self) -> None:
        """Discard the generation's buffer, as the population now holds those scores."""
        self._generation_records = []
        self._buffer_start_time = perf_counter()

    def take_records(self) -> list[EvaluationRecord]:
        """Remove and return all unwritten records, including those of the current generation."""
        records = self._take_retained_records()
        for record in _merge_records(self._generation_records):
            keys = self.genome.compute_keys(record.genes)
            records.append(
                EvaluationRecord(record.first_index, record.result, [], keys, is_listed=False)
            )
        self.complete_generation()
        return records

    def _take_retained_records(self) -> list[EvaluationRecord]:
        records = _merge_records(self.records)
        self.records = []
        self._detail_count = 0
        return records

    def load_saved_evaluations(self, record: EvaluationRecord, min_index: int) -> None:
        """Store the evaluations of `record` from `min_index` on, replacing any older ones."""
        lacks_residuals = self._replays_residuals and not record.result.residuals
        for row, key in enumerate(record.keys or ()):
            if lacks_residuals and np.isfinite(record.result.scores[row]).all():
                continue
            if record.first_index + row >= min_index:
                self.saved_evaluations[record.first_index + row] = key, record.result, row

    def pop_saved_result(self, first_index: int, keys: list[bytes]) -> BatchResult | None:
        """Remove and return the saved results from `first_index` on, if all `keys` match."""
        indices = range(first_index, first_index + len(keys))
        for index, key in zip(indices, keys, strict=True):
            if index not in self.saved_evaluations or self.saved_evaluations[index][0] != key:
                return None
        entries = map(self.saved_evaluations.pop, indices)
        return BatchResult.concatenate([result[row : row + 1] for _, result, row in entries])

    def discard_saved_evaluations(self, first_index: int, evaluation_count: int) -> None:
        """Discard `evaluation_count` saved evaluations, from `first_index` on."""
        if self.saved_evaluations:
            for index in range(first_index, first_index + evaluation_count):
                self.saved_evaluations.pop(index, None)

    def get_saved_sequence(self, first_index: int) -> list[tuple[bytes, BatchResult]]:
        """Return the digests and results that are saved from `first_index` up to the first gap."""
        indices = takewhile(self.saved_evaluations.__contains__, count(first_index))
        entries = (self.saved_evaluations[index] for index in indices)
        return [(key, result[row : row + 1]) for key, result, row in entries]


def _merge_records(records: list[EvaluationRecord]) -> list[EvaluationRecord]:
    """Merge small consecutive `records` with the same layout, which is much faster to write."""
    groups: list[list[EvaluationRecord]] = []
    previous_end_index = previous_layout = None
    for record in records:
        row_count = len(record.result.scores)
        has_all_genes = len(record.genes) == row_count
        layout = record.is_listed, not record.keys, has_all_genes
        if (
            record.first_index == previous_end_index
            and layout == previous_layout
            and row_count < MERGE_ROW_LIMIT
            and (has_all_genes or not len(record.genes))
        ):
            groups[-1].append(record)
        else:
            groups.append([record])
        previous_end_index = record.first_index + row_count
        previous_layout = layout
    return [group[0] if len(group) == 1 else _concatenate_records(group) for group in groups]


def _concatenate_records(records: list[EvaluationRecord]) -> EvaluationRecord:
    batch: Batch = [genes for record in records for genes in convert_to_list(record.genes)]
    keys = [key for record in records for key in record.keys or ()]
    result = BatchResult.concatenate([record.result for record in records])
    return EvaluationRecord(records[0].first_index, result, batch, keys, records[0].is_listed)

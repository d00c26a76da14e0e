"""Build a run again from its measurements, after a score or the space of a `Search` has changed.

The best solution, the front, the history and the optimizer all depend on the old scores and genes,
so none of them is patched. The new optimizer receives the measurements as earlier data.
"""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.islands import Islands
from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.history import History
from ga_plugins.core.result import get_listing_order
from ga_plugins.core.scores import EvaluatedIndividual, EvaluationRecord
from ga_plugins.exceptions import InputError, truncate_repr
from ga_plugins.genomes.base import Genes, convert_to_list
from ga_plugins.runner.optimizer_restart import restore_noise_test_count
from ga_plugins.runner.requests import EARLIER_DATA
from ga_plugins.runner.run import Run


def split_records(records: Iterable[EvaluationRecord]) -> dict[int, EvaluationRecord]:
    """Return a record for each row of `records` that has its solution, by index in listing order.

    A measurement outside the current space has its solution in `values`, and no genes.
    """
    measurements = {}
    for record in records:
        for row in range(len(record.values or record.genes)):
            rows, index = slice(row, row + 1), record.first_index + row
            measurements[index] = EvaluationRecord(
                index,
                record.result[rows].drop_residuals(),
                convert_to_list(record.genes[rows]),
                values=record.values and record.values[rows],
            )
    return {index: measurements[index] for index in sorted(measurements, key=get_listing_order)}


def rebuild_run(
    plan: Plan, records: Sequence[EvaluationRecord], pending: Mapping[int, Genes], history: History
) -> Run:
    """Return an unsaved run of `plan` that has made `records`, each of one row, and has `pending`.

    Its generations end at the same evaluation counts as those of the old `history`.
    """
    _validate_algorithm(plan, records, pending)
    run = Run(plan, is_manual=True)
    run.streams.seed_search()
    state, driver, columns = run.state, run.driver, history.columns
    generation_ends = deque(history.values[columns.index("evaluations") :: len(columns)])
    individuals: list[EvaluatedIndividual] = []
    for record in records:
        individuals += _count_record(run, record)
        while generation_ends and generation_ends[0] <= state.evaluation_count:
            generation_ends.popleft()
            if individuals:
                driver.add_individuals(individuals)
            if individuals or state.generation >= 0:
                run.complete_generation()
            individuals = []
    if individuals:
        driver.add_individuals(individuals)
    run.pending_candidates = dict(pending)
    state.is_asynchronous = bool(pending) or not driver.adapter
    if state.evaluation_count and not driver.adapter:
        driver.state.evaluation_counts[EARLIER_DATA] = state.evaluation_count
    batch = [*(genes for record in records for genes in record.genes), *pending.values()]
    restore_noise_test_count(run, batch)
    return run


def _count_record(run: Run, record: EvaluationRecord) -> list[EvaluatedIndividual]:
    """Count `record` in `run`, and return its individual unless it is outside the space."""
    index, result, batch = record[:3]
    if index < 0:
        run.state.added_count += 1
    if len(batch):
        run.record_evaluations(index, batch, result, is_new=False)
        return [EvaluatedIndividual.from_batch(batch, result, 0, index)]
    if index >= 0:
        run.state.evaluation_count += 1
        run.state.failure_count += len(result.failures)
        run.update_context()
    return []


def _validate_algorithm(
    plan: Plan, records: Sequence[EvaluationRecord], pending: Mapping[int, Genes]
) -> None:
    """A generational algorithm restarts from a whole population, and between generations."""
    algorithm = plan.algorithm
    if not isinstance(algorithm, Algorithm) or not (records or pending):
        return
    if isinstance(algorithm, Islands):
        raise InputError(
            "A corrected score or a changed space requires an algorithm with one population, "
            f"got {algorithm.name!r}."
        )
    restart = f"Algorithm {algorithm.name!r} restarts from the best measurements after a change"
    if pending and not algorithm.supports_pending:
        raise InputError(
            f"{restart}, so it requires that no candidate is pending, got the pending ids "
            f"{truncate_repr(list(pending), 80)}. Tell their scores first."
        )
    if (count := sum(len(record.genes) for record in records)) < plan.size:
        raise InputError(
            f"{restart}, so it requires population={plan.size} of them inside the space, "
            f"got {count}."
        )

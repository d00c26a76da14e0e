"""Schedule checkpoints so that a crash loses little work and saving takes little time."""

from collections.abc import Callable, Sequence
from time import perf_counter

from msgspec.structs import replace

from ga_plugins.core.history import History
from ga_plugins.core.result import Result
from ga_plugins.core.scores import EvaluatedIndividual, EvaluationRecord
from ga_plugins.core.state import RunState
from ga_plugins.storage.codec import dump_result
from ga_plugins.storage.schema import Entries
from ga_plugins.storage.store import RunStore

CHECKPOINT_INTERVAL_SECONDS = 2.0  # of cheap evaluations, which a crash may lose
MAX_CHECKPOINT_INTERVAL_SECONDS = 5 * CHECKPOINT_INTERVAL_SECONDS
POSTPONEMENT_SECONDS = 2 * CHECKPOINT_INTERVAL_SECONDS
INTERVAL_TO_DURATION_RATIO = 50  # so that slow checkpoints take about 2% of the run's time
SNAPSHOT_INTERVAL_SECONDS = 0.02  # after which the snapshot of a cheap run is stale


class Checkpointer:
    """Write a run to `store`. `compute_fingerprint` is called when the first scores are saved."""

    def __init__(
        self, store: RunStore, compute_fingerprint: Callable[[], dict[str, object]] | None = None
    ) -> None:
        self.store = store
        self.get_snapshot: Callable[[], RunState | None] = lambda: None
        """Return the run's state after a recent generation."""
        self.compute_fingerprint = compute_fingerprint
        """The function that computes the fingerprint, or None once that is saved."""
        self._snapshot_expiry_time = 0.0
        self._next_checkpoint_time = 0.0

    def postpone_checkpoint(self) -> None:
        """Delay the first checkpoint, which is otherwise due immediately."""
        self._next_checkpoint_time = perf_counter() + POSTPONEMENT_SECONDS

    @property
    def is_snapshot_stale(self) -> bool:
        return perf_counter() >= self._snapshot_expiry_time

    @property
    def is_checkpoint_due(self) -> bool:
        return perf_counter() >= self._next_checkpoint_time

    def set_snapshot(self, get_snapshot: Callable[[], RunState]) -> None:
        """Use `get_snapshot` for the state of the next checkpoint."""
        self.get_snapshot = get_snapshot
        self._snapshot_expiry_time = perf_counter() + SNAPSHOT_INTERVAL_SECONDS

    def log_records(
        self, records: Sequence[EvaluationRecord], new_best: EvaluatedIndividual | None = None
    ) -> None:
        """Append `records`, and the individual `new_best` if there is one, to the journal."""
        if compute_fingerprint := self.compute_fingerprint:
            self.compute_fingerprint = None
            self.store.write_entries(Entries(fingerprint=compute_fingerprint()))
        for record in records:
            self.store.log_record(record)
        if new_best:
            self.store.log_best(new_best)

    def write_checkpoint(
        self,
        entries: Entries,
        history: History,
        result: Result,
        records: Sequence[EvaluationRecord],
        start_time: float,
        has_problem_changed: bool = False,
    ) -> None:
        """Save `entries`, `result`, `records`, and `history` up to the generation of the state.

        `start_time` is when the caller began to prepare the checkpoint: a slow one delays the
        next. With `has_problem_changed`, all saved evaluations are marked stale.
        """
        entries = replace(entries, result=dump_result(result))
        if result.evaluations and (compute_fingerprint := self.compute_fingerprint):
            self.compute_fingerprint = None
            entries.fingerprint = compute_fingerprint()
        saved_history = history.truncate_to(entries.state.generation) if entries.state else None
        self.store.write_checkpoint(entries, saved_history, records, has_problem_changed)
        end_time = perf_counter()
        interval = INTERVAL_TO_DURATION_RATIO * (end_time - start_time)
        interval = max(CHECKPOINT_INTERVAL_SECONDS, min(interval, MAX_CHECKPOINT_INTERVAL_SECONDS))
        self._next_checkpoint_time = end_time + interval

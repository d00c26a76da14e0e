"""The fingerprint of a saved run, which the first evaluations complete."""

from ga_plugins.plugins.evaluation_inputs import InputFileTracker
from ga_plugins.plugins.fingerprint import (
    add_evaluation_files,
    compute_fingerprint,
    drop_modified_elements,
    drop_modified_entries,
)
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.runner.evaluation.evaluator import Evaluator
from ga_plugins.storage.checkpointer import Checkpointer
from ga_plugins.storage.schema import Entries
from ga_plugins.storage.store import RunStore
from ga_plugins.utils.file_accesses import FileAccesses


class FingerprintRecorder:
    """Compute the fingerprint of `problem` before any evaluation, and update it after the first.

    Only evaluations show which files the fitness reads, and which files and variables it writes.
    """

    def __init__(self, problem: LoadedProblem) -> None:
        self._problem = problem
        self._files = InputFileTracker()
        self._fingerprint = compute_fingerprint(problem)
        self._has_dropped_outputs = False
        self._checkpointer: Checkpointer | None = None

    def observe_evaluator(self, evaluator: Evaluator) -> None:
        """Record the files that the first evaluations of `evaluator` access."""
        evaluator.on_file_accesses = self._add_accesses

    def attach_checkpointer(self, checkpointer: Checkpointer) -> None:
        """Let `checkpointer` save the fingerprint with the next scores, and after each update."""
        self._checkpointer = checkpointer
        checkpointer.compute_fingerprint = self._complete_fingerprint

    def _add_accesses(self, accesses: FileAccesses) -> None:
        if self._files.add_accesses(accesses) and self._checkpointer:
            self._checkpointer.compute_fingerprint = self._complete_fingerprint

    def _complete_fingerprint(self) -> dict[str, object]:
        if not self._has_dropped_outputs:
            self._fingerprint = drop_modified_entries(self._fingerprint, self._problem)
            self._has_dropped_outputs = True
        return add_evaluation_files(self._fingerprint, self._problem, self._files.digests)


def drop_written_elements(store: RunStore, problem: LoadedProblem) -> None:
    """Remove from the fingerprint in `store` the array elements that the run of `problem` wrote.

    The first evaluation may have assigned an element the value that it already had.
    """
    saved = store.read_fingerprint()
    if saved and (fingerprint := drop_modified_elements(saved, problem)) != saved:
        store.write_entries(Entries(fingerprint=fingerprint))

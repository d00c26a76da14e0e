"""The runs of a tuning. A resume replays the search, and reuses each run that is saved here."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ga_plugins.exceptions import note
from ga_plugins.experiments.records import Settings, Trial
from ga_plugins.experiments.storage.conversion import deserialize_run, serialize_run
from ga_plugins.experiments.storage.manifest import PendingEntries
from ga_plugins.experiments.storage.schema import TuningPhase, TuningTrialSchema
from ga_plugins.experiments.storage.store import TuningStore
from ga_plugins.experiments.trials import Task
from ga_plugins.plugins.loaded_problem import LoadedProblem


class RunRequest(NamedTuple):
    task: Task
    """Its `variant` is the position in the sequence of the tuning's runs."""
    tuned_settings: Settings
    """Those that replace the starting settings, in JSON's types."""
    run_settings: Settings


type Executor = Callable[[Sequence[RunRequest]], Iterator[Trial]]


class TrialLog:
    """Save each run with its settings, and never return one for other settings."""

    def __init__(
        self, store: TuningStore, problems: list[LoadedProblem], execute: Executor
    ) -> None:
        self._store = store
        self._execute = execute
        self._pending = PendingEntries(problems)
        self._saved: dict[Task, list[TuningTrialSchema]] = {}
        self._next_id = 0
        self._has_diverged = False
        for saved in store.read_runs():
            task = Task(saved.run.instance_index, saved.run.variant_index, saved.run.run_index)
            self._saved.setdefault(task, []).append(saved)
            self._next_id = max(self._next_id, saved.trial_id + 1)

    def get_trials(self, requests: Sequence[RunRequest], phase: TuningPhase) -> list[Trial]:
        """Return a trial for each of `requests`, executing and saving those that are missing."""
        trials = {
            request.task: deserialize_run(saved.run)
            for request in requests
            if (saved := self._find_saved_run(request.task, request.tuned_settings))
        }
        unmatched = [request for request in requests if request.task not in trials]
        trials |= self._recover_format_2(unmatched, phase)
        missing = {request.task: request for request in requests if request.task not in trials}
        if missing.keys() & self._saved.keys() and not self._has_diverged:
            self._has_diverged = True
            note(
                "The search proposes other settings than when this tuning was saved. "
                "The saved runs are kept, but only those with the proposed settings count."
            )
        for trial in self._execute(list(missing.values())):
            task = Task(trial.instance_index, trial.variant_index, trial.run_index)
            trials[task] = trial
            self._append_trial(trial, missing[task], phase)
        return [trials[request.task] for request in requests]

    def _find_saved_run(self, task: Task, settings: Settings | None) -> TuningTrialSchema | None:
        saved_runs = self._saved.get(task, [])
        return next((saved for saved in saved_runs if saved.settings == settings), None)

    def _append_trial(self, trial: Trial, request: RunRequest, phase: TuningPhase) -> None:
        saved = TuningTrialSchema(
            trial_id=self._next_id,
            phase=phase,
            settings=request.tuned_settings,
            run=serialize_run(trial),
        )
        self._store.save(self._pending.pop_entries(), [saved])
        self._next_id += 1

    def _recover_format_2(
        self, requests: Sequence[RunRequest], phase: TuningPhase
    ) -> dict[Task, Trial]:
        """Match `requests` by position with runs of format 2, which saved no settings.

        One of them is repeated, to verify that the search still proposes what it did then.
        """
        matches = [
            (request, saved)
            for request in requests
            if (saved := self._find_saved_run(request.task, None))
        ]
        if not matches or self._has_diverged:
            return {}
        if phase != "baseline":
            request, saved = matches[0]
            [trial] = self._execute([request])
            if _summarize_run(trial) != _summarize_run(deserialize_run(saved.run)):
                self._append_trial(trial, request, phase)
                return {request.task: trial}
        self._store.save(
            runs=[
                TuningTrialSchema(
                    trial_id=saved.trial_id,
                    phase=phase,
                    settings=request.tuned_settings,
                    run=saved.run,
                )
                for request, saved in matches
            ]
        )
        return {request.task: deserialize_run(saved.run) for request, saved in matches}


def _summarize_run(trial: Trial) -> tuple[object, ...]:
    """Return the fields of `trial` that its settings and seed determine."""
    best_index = trial.verification_solution[2] if trial.verification_solution else None
    fitness = None if trial.is_noisy else trial.fitness  # a noisy one is a later estimate
    return (
        trial.evaluation_count,
        trial.generation_count,
        trial.hitting_time,
        best_index,
        fitness,
        trial.fronts,
    )

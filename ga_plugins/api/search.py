"""`Search`: ask for candidates, and tell their scores whenever they are known."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self, Unpack, overload

import msgspec

from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.keywords import OpenSearchKeywords, SearchKeywords, list_keywords
from ga_plugins.api.resume_run import SavedRun
from ga_plugins.api.run import create_manifest, prepare_run
from ga_plugins.api.search_changes import convert_measurements, require_all_measurements
from ga_plugins.api.search_problem import (
    Direction,
    create_problem,
    describe_search,
    find_object_settings,
    format_missing_functions,
    is_space,
    reject_direction,
    restore_problem,
)
from ga_plugins.api.validation import encode_start_value
from ga_plugins.core.history import History
from ga_plugins.core.result import Result
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual, EvaluationRecord, Failure
from ga_plugins.exceptions import InputError, truncate_repr
from ga_plugins.genomes.base import Genes
from ga_plugins.plugins.fingerprint import compute_fingerprint
from ga_plugins.plugins.loading import PathLike
from ga_plugins.runner.dispatcher import Dispatcher
from ga_plugins.runner.evaluation.return_values import InvalidScoreError
from ga_plugins.runner.evaluation.scorer import Scorer
from ga_plugins.runner.rebuild import rebuild_run, split_records
from ga_plugins.runner.restore import restore_run
from ga_plugins.runner.run import Run
from ga_plugins.settings import SEARCH_SETTINGS
from ga_plugins.storage.checkpointer import Checkpointer
from ga_plugins.storage.codec import Codec
from ga_plugins.storage.evaluations_csv import EvaluationsCsv
from ga_plugins.storage.exports import export_result, export_settings
from ga_plugins.storage.schema import Entries
from ga_plugins.storage.store import RunStore
from ga_plugins.utils import rng

EXECUTOR_SETTINGS = ("workers", "cluster", "timeout", "retries", "asynchronous")
LOCK_TIMEOUT_SECONDS = 30


class Candidate(NamedTuple):
    """A solution to evaluate, as `value`, and the `id` under which to tell its score."""

    id: int
    value: Any


class Search:
    """A search whose candidates the caller evaluates, in any order and at any time.

    `space` is as for `minimize`, with a `direction`: "min", "max", or several as for `Pareto`.
    Alternatively, `space` is a problem as for `run`. `settings` are as for `minimize`. With `out`,
    each call is saved before it returns, and `Search.open` continues from there in any process.
    """

    @overload
    def __init__(
        self, space: object, direction: Direction | None = None, **settings: Unpack[SearchKeywords]
    ) -> None: ...

    # A problem that is given by name or as a class also takes its own parameters.
    @overload
    def __init__(
        self, space: PathLike | type, direction: None = None, **settings: object
    ) -> None: ...

    @list_keywords(SearchKeywords, has_parameters=True)
    def __init__(self, space: object, direction: Direction | None = None, **settings: Any) -> None:
        """Start a search of `space` in `direction`, with `settings`."""
        for name in EXECUTOR_SETTINGS:
            if name in settings:
                raise InputError(
                    f"A Search has no use for {name}, because the caller runs the evaluations, "
                    f"got {name}={truncate_repr(settings[name])}."
                )
        output_path = settings.get("out")
        if isinstance(output_path, str | Path) and RunStore.has_commit(Path(output_path)):
            raise InputError(
                f"{output_path} already contains a search. "
                f"Continue it with Search.open({str(output_path)!r}, space)."
            )
        problem = create_problem(space, direction, settings)
        object_settings = find_object_settings(settings)
        config = settings.pop("config", None)
        extensions = settings.pop("extensions", None) or ()
        save = bool(settings.pop("save", False))
        loaded_problem, plan, directory = prepare_run(problem, config, extensions, save, settings)
        self._initialize_state(plan, directory)
        if directory:
            search_manifest = describe_search(plan.fitness, object_settings)
            manifest = create_manifest(loaded_problem, plan, directory, search_manifest)
            with RunStore.create(directory) as store:
                fingerprint = compute_fingerprint(loaded_problem)
                store.write_entries(Entries(manifest=manifest, fingerprint=fingerprint))
                export_settings(store, manifest)

    @overload
    @classmethod
    def open(
        cls,
        path: PathLike,
        space: object = None,
        direction: Direction | None = None,
        *,
        allow_changes: bool = False,
        **settings: Unpack[OpenSearchKeywords],
    ) -> Self: ...

    @overload
    @classmethod
    def open(
        cls,
        path: PathLike,
        space: PathLike | type,
        direction: None = None,
        *,
        allow_changes: bool = False,
        **settings: object,
    ) -> Self: ...

    @classmethod
    @list_keywords(OpenSearchKeywords, has_parameters=True)
    def open(
        cls,
        path: PathLike,
        space: object = None,
        direction: Direction | None = None,
        *,
        allow_changes: bool = False,
        **settings: Any,
    ) -> Self:
        """Continue the search saved in the directory `path`.

        The directory contains no code, so pass the `space` or the problem again, and any function
        among the `settings`, such as `violation` or `mutation`. Every other option is restored.
        A larger budget extends the search, and `noisy=True` declares it noisy from now on.
        `direction` is optional, and must equal the saved one. With `allow_changes`, `space` may
        have other bounds or options, and every measurement is kept.
        """
        with RunStore.open(Path(path), write=True, timeout_seconds=LOCK_TIMEOUT_SECONDS) as store:
            search_manifest = store.read_manifest().search
            noisy_problem = None
            if search_manifest and is_space(space):
                if settings.get("noisy") is True and not search_manifest.options.get("noisy"):
                    noisy_options = search_manifest.options | {"noisy": True}
                    noisy_manifest = msgspec.structs.replace(search_manifest, options=noisy_options)
                    noisy_problem = restore_problem(
                        space, direction, noisy_manifest, dict(settings)
                    )
                    del settings["noisy"]
                problem = restore_problem(space, direction, search_manifest, settings)
            else:
                reject_direction(direction)
                problem = space
            extensions = settings.pop("extensions", ())
            object_settings = search_manifest.object_settings if search_manifest else []
            missing_names = [name for name in object_settings if name not in settings]
            try:
                saved_run = SavedRun(store, problem, extensions, settings)
                if missing_names or not allow_changes:
                    saved_run.require_unchanged()
            except InputError as error:
                # Only now is a missing function an error, as a built-in one is found by name.
                if not missing_names:
                    raise
                raise InputError(f"{format_missing_functions(missing_names)} {error}") from None
            has_changed = saved_run.problem_changes or any(
                name in SEARCH_SETTINGS for name in saved_run.changed_settings
            )
            space_version = search_manifest.space_version if search_manifest else 0
            if has_changed:
                with rng.preserve_random_state():
                    records, pending = convert_measurements(saved_run)
                space_version += 1
            if noisy_problem:
                saved_run = SavedRun(store, noisy_problem, extensions, settings)
            manifest = msgspec.structs.replace(
                saved_run.new_manifest,
                search=describe_search(saved_run.plan.fitness, object_settings, space_version),
                migrated_from=saved_run.saved_manifest.migrated_from,
            )
            search = cls.__new__(cls)
            search._initialize_state(saved_run.plan, Path(path), space_version)
            entries = Entries(manifest=manifest)
            if has_changed or noisy_problem:
                entries.fingerprint = compute_fingerprint(saved_run.problem)
            if has_changed:
                history = store.read_history(manifest.history_columns)
                with rng.preserve_random_state():
                    search._rebuild_dispatcher(store, records, pending, history, entries)
            elif noisy_problem:
                store.write_entries(entries)
        search._run_operation(
            lambda dispatcher: search._save_state(dispatcher, Entries(manifest=manifest))
        )
        return search

    def _initialize_state(self, plan: Plan, directory: Path | None, space_version: int = 0) -> None:
        if plan.settings.improve:
            raise InputError(
                "A Search cannot run the problem's local search, so it requires improve=0, "
                f"got improve={plan.settings.improve}."
            )
        self._plan = replace(plan, settings=replace(plan.settings, on_error="skip"))
        self._directory = directory
        self._space_version = space_version
        self._absolute_directory = directory.absolute() if directory else None
        self._dispatcher: Dispatcher | None = None
        self._store_revision: object = None
        self._evaluations_csv = EvaluationsCsv(lists_all=True)
        self._global_random_states: rng.RandomStates | None = None
        # A suspended algorithm is bound to one thread, while callers may be on any thread.
        self._executor = ThreadPoolExecutor(max_workers=1)

    def ask(self, n: int | None = None) -> list[Candidate]:
        """Return up to `n` new candidates, or by default the algorithm's next batch.

        The list is empty once the search is done, or while the algorithm waits for `pending` ones.
        """
        if n is not None and (not hasattr(n, "__index__") or n < 0):
            raise InputError(f"n must be an integer >= 0 or None, got {truncate_repr(n)}.")

        def ask_dispatcher(dispatcher: Dispatcher) -> list[Candidate]:
            initial_evaluation_count = dispatcher.state.evaluation_count
            initial_stop_reason = dispatcher.stop_reason
            required_count = 1 if n is None else n
            feasible: dict[int, Genes] = {}
            has_evaluated = False
            while len(feasible) < required_count:
                proposals = dispatcher.ask(None if n is None else n - len(feasible))
                feasible |= self._reject_infeasible(dispatcher, dict(proposals))
                has_evaluated = dispatcher.state.evaluation_count != initial_evaluation_count
                if not has_evaluated or not proposals:
                    break
            if has_evaluated or dispatcher.stop_reason != initial_stop_reason:
                self._save_progress(dispatcher)
            elif feasible and dispatcher.state.is_asynchronous:
                self._save_state(dispatcher)
            return self._create_candidates(feasible)

        return self._run_operation(ask_dispatcher)

    def _reject_infeasible(
        self, dispatcher: Dispatcher, pending: Mapping[int, Genes]
    ) -> dict[int, Genes]:
        """With `feasible_only`, tell each of `pending` that violates a constraint. Return the rest.

        As in a run, such a candidate counts as an evaluation.
        """
        fitness = self._plan.fitness
        if not fitness.feasible_only:
            return dict(pending)
        scorer = Scorer(self._plan.problem, dispatcher.run.streams)
        placeholder_scores = [0.0] * fitness.objective_count
        feasible = {}
        for candidate_id, genes in list(pending.items()):
            try:
                result = scorer.convert_told_score(genes, placeholder_scores)
            except InvalidScoreError as error:
                result = BatchResult.from_failure(Failure(str(error)), fitness.objective_count)
            except Exception as error:
                error.add_note(f"To skip this candidate, call tell({candidate_id}, None).")
                raise
            violation = result.scores[0, 0]
            if violation > 0:
                dispatcher.tell(candidate_id, result)
            else:
                feasible[candidate_id] = genes
        return feasible

    def tell(self, id: int, score: object, value: object = None) -> None:
        """Report the `score` of candidate `id`: a number, an `Evaluation`, or None on failure.

        `value` is the solution that was really evaluated, if it differed from the candidate.
        """
        if isinstance(id, Candidate):
            raise InputError(
                "id must be an integer, got a Candidate. Call tell(candidate.id, score)."
            )

        def tell_dispatcher(dispatcher: Dispatcher) -> None:
            pending = dispatcher.pending
            is_integer = hasattr(id, "__index__")
            if isinstance(id, bool) or not is_integer or id not in pending:
                was_issued = is_integer and 0 <= id < dispatcher.issued_count
                cause = "has been told already" if was_issued else "is unknown"
                raise InputError(
                    f"The id {truncate_repr(id, 80)} {cause}. "
                    f"The pending ids are {truncate_repr(list(pending), 80)}."
                )
            genome = self._plan.genome
            genes = pending[id] if value is None else encode_start_value(value, genome, "value")
            result = self._convert_score(dispatcher, genes, score)
            if genome.compute_keys([genes]) != genome.compute_keys([pending[id]]):
                dispatcher.replace_candidate(int(id), genes)
            dispatcher.tell(int(id), result)
            self._save_progress(dispatcher)

        self._run_operation(tell_dispatcher)

    def update_score(self, id: int, score: object) -> None:
        """Replace the score that was told for candidate `id` with `score`, given as for `tell`.

        The result and the history are computed again, and the search goes on from all measurements.
        """

        def update_dispatcher(dispatcher: Dispatcher) -> None:
            run, pending = dispatcher.run, dispatcher.pending
            is_integer = hasattr(id, "__index__") and not isinstance(id, bool)
            if not (is_integer and 0 <= id < dispatcher.issued_count) or id in pending:
                cause = "pending" if is_integer and id in pending else "unknown"
                raise InputError(
                    "update_score requires the id of a candidate whose score has been told, "
                    f"got the {cause} id {truncate_repr(id, 80)}."
                )
            store = run.checkpointer.store if run.checkpointer else None
            measurements = split_records(store.iter_records() if store else run.log.records)
            require_all_measurements(measurements, run.state.evaluation_count)
            record = measurements[id]
            if not len(record.genes):
                raise InputError(
                    "update_score requires a candidate inside the current space, got the id "
                    f"{id} of {truncate_repr(record.values, 80)}."
                )
            result = self._convert_score(dispatcher, record.genes[0], score)
            measurements[id] = record._replace(result=result.drop_residuals())
            records = list(measurements.values())
            self._dispatcher = self._rebuild_dispatcher(store, records, pending, run.history)
            self._dispatcher.run.start_time = run.start_time
            run.driver.close()
            self._notify_finish(self._dispatcher)

        self._run_operation(update_dispatcher)

    def _rebuild_dispatcher(
        self,
        store: RunStore | None,
        records: list[EvaluationRecord],
        pending: Mapping[int, Genes],
        history: History,
        entries: Entries | None = None,
    ) -> Dispatcher:
        """Return a dispatcher with only `records` and `pending`, in the generations of `history`.

        It replaces the contents of any `store`, in one transaction with `entries`.
        """
        genome = self._plan.genome
        run = rebuild_run(self._plan, records, pending, history)
        if store:
            if saved_result := store.read_result():
                run.start_time -= saved_result.seconds
            store.codec = Codec(genome)
            store.replace_records(
                record._replace(keys=genome.compute_keys(record.genes))
                if len(record.genes)
                else record
                for record in records
            )
            run.checkpointer = run.log.checkpointer = Checkpointer(store)
        else:
            run.log.records = records
        dispatcher = Dispatcher(run)
        run.take_snapshot()
        self._evaluations_csv = EvaluationsCsv(lists_all=True)
        self._save_state(dispatcher, entries)
        return dispatcher

    def add(self, value: object, score: object) -> None:
        """Add the solution `value` with its known `score`. It does not count against the budget."""

        def add_to_dispatcher(dispatcher: Dispatcher) -> None:
            genes = encode_start_value(value, self._plan.genome, "value")
            dispatcher.add(genes, self._convert_score(dispatcher, genes, score))
            self._save_state(dispatcher)

        self._run_operation(add_to_dispatcher)

    @property
    def pending(self) -> list[Candidate]:
        """The candidates that `ask` has returned and whose scores have not been told."""

        def get_pending(dispatcher: Dispatcher) -> list[Candidate]:
            pending = dispatcher.pending
            pending_count = len(pending)
            feasible = self._reject_infeasible(dispatcher, pending)
            if len(feasible) < pending_count:  # An earlier process ended before it tested them.
                self._save_progress(dispatcher)
            return self._create_candidates(feasible)

        return self._run_operation(get_pending)

    @property
    def done(self) -> bool:
        """Whether a stop rule is met."""
        return self._run_operation(lambda dispatcher: dispatcher.stop_reason is not None)

    @property
    def result(self) -> Result:
        """The result of the evaluations told so far."""
        result, _ = self._run_operation(self._create_result)
        return result

    def __repr__(self) -> str:
        return f"<Search, {len(self.pending)} pending: {self.result!r}>"

    def _create_candidates(self, genes_by_id: Mapping[int, Genes]) -> list[Candidate]:
        return [
            Candidate(candidate_id, self._plan.genome.decode(genes))
            for candidate_id, genes in genes_by_id.items()
        ]

    def _convert_score(self, dispatcher: Dispatcher, genes: Genes, score: object) -> BatchResult:
        if score is None:
            objective_count = self._plan.fitness.objective_count
            return BatchResult.from_failure(Failure("was told as failed"), objective_count)
        scorer = Scorer(self._plan.problem, dispatcher.run.streams)
        try:
            return scorer.convert_told_score(genes, score)
        except InvalidScoreError as error:
            reason = str(error).replace("returned", "is", 1)
            raise InputError(f"The score {reason}. For a failed evaluation, tell None.") from None

    def _create_result(self, dispatcher: Dispatcher) -> tuple[Result, list[EvaluatedIndividual]]:
        run = dispatcher.run
        result, best_individuals = run.create_result(dispatcher.stop_reason or "unfinished")
        run.add_summary(result, best_individuals)
        result.directory = self._directory
        return result, best_individuals

    def _save_state(self, dispatcher: Dispatcher, entries: Entries | None = None) -> None:
        """Write a checkpoint with any `entries`, and the exports, if there is a directory."""
        run = dispatcher.run
        if not run.checkpointer:
            return
        run.statistics.merge_archive()
        result, best_individuals = self._create_result(dispatcher)
        run.save_result(result, best_individuals, entries)
        store = run.checkpointer.store
        is_constrained = run.state.is_constrained
        export_result(store, result, run.history, is_constrained, True, self._evaluations_csv)
        if entries and entries.manifest:
            export_settings(store, entries.manifest)

    def _save_progress(self, dispatcher: Dispatcher) -> None:
        """Save after new evaluations, and call `ga_finish` if they were the last."""
        self._save_state(dispatcher)
        self._notify_finish(dispatcher)

    def _notify_finish(self, dispatcher: Dispatcher) -> None:
        on_finish = self._plan.problem.on_finish
        if on_finish and dispatcher.stop_reason and not dispatcher.pending:
            result, _ = self._create_result(dispatcher)
            on_finish(result)

    def _run_operation[T](self, operation: Callable[[Dispatcher], T]) -> T:
        """Call `operation` with the current dispatcher, on the thread of the search."""
        return self._executor.submit(self._run_with_lock, operation).result()

    def _run_with_lock[T](self, operation: Callable[[Dispatcher], T]) -> T:
        """Lock the directory only during `operation`, so that several processes can share it."""
        store_context: AbstractContextManager[RunStore | None] = nullcontext()
        if self._absolute_directory:
            store_context = RunStore.open(
                self._absolute_directory,
                write=True,
                timeout_seconds=LOCK_TIMEOUT_SECONDS,
                skip_integrity_check=self._store_revision,
            )
        with rng.preserve_random_state(), store_context as store:
            dispatcher = self._load_dispatcher(store)
            try:
                return_value = operation(dispatcher)
            except BaseException as error:
                if store and not isinstance(error, InputError):
                    self._store_revision = None  # The next call reloads the saved state.
                raise
            finally:
                self._global_random_states = rng.capture_random_state()
            self._store_revision = store.get_revision() if store else None
            return return_value

    def _load_dispatcher(self, store: RunStore | None) -> Dispatcher:
        """Return the cached dispatcher, or restore one if `store` has changed since."""
        if (
            self._dispatcher
            and self._global_random_states
            and (not store or store.get_revision() == self._store_revision)
        ):
            rng.restore_random_state(self._global_random_states)
            if store and (checkpointer := self._dispatcher.run.checkpointer):
                store.codec = Codec(self._plan.genome)
                checkpointer.store = store
            return self._dispatcher
        search_manifest = store.read_manifest().search if store else None
        if search_manifest and search_manifest.space_version != self._space_version:
            raise InputError(
                f"The search in {self._directory} was changed with allow_changes=True after this "
                "Search was opened. Call Search.open again with the new space."
            )
        run = Run(self._plan, Checkpointer(store) if store else None, is_manual=True)
        run.streams.seed_search()
        if store:
            restore_run(run, store)
        self._dispatcher = Dispatcher(run)
        self._evaluations_csv = EvaluationsCsv(lists_all=True)
        return self._dispatcher

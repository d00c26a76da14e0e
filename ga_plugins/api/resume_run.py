"""Open or resume a saved run."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.fingerprint_recorder import FingerprintRecorder, drop_written_elements
from ga_plugins.api.planning import reject_ignored_settings, resolve_plan
from ga_plugins.api.run import create_manifest, execute_run
from ga_plugins.core.result import Result
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.exceptions import InputError, note, spell
from ga_plugins.genomes.base import convert_to_list
from ga_plugins.plugins.fingerprint import describe_changes, is_legacy_fingerprint
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.plugins.loading import PathLike, load_problem
from ga_plugins.runner.change_detection import find_score_change
from ga_plugins.runner.evaluation.evaluator import Evaluator
from ga_plugins.runner.restore import needs_dispatcher, restart_run, restore_run
from ga_plugins.runner.result_builder import attach_solutions
from ga_plugins.runner.run import Run
from ga_plugins.settings import (
    BUDGET_SETTINGS,
    SEARCH_SETTINGS,
    STOP_SETTINGS,
    drop_overridden_settings,
)
from ga_plugins.storage.checkpointer import Checkpointer
from ga_plugins.storage.codec import Codec
from ga_plugins.storage.exports import export_result, export_settings
from ga_plugins.storage.provenance import Provenance, relocate_paths
from ga_plugins.storage.reading import (
    create_evaluation_loader,
    get_population_genes,
    read_saved_result,
)
from ga_plugins.storage.schema import Entries, RunManifest
from ga_plugins.storage.store import RunStore

IMMUTABLE_SETTINGS = ("algorithm", "population", "engine", "seed", "cache")
UNFINISHED_STOP_REASONS = ("unfinished", "interrupted", "failed")
MANUAL_SEARCH_MESSAGE = (
    "This search is evaluated by ask and tell. Continue it with Search.open(path, space)."
)
# The index in `History.values` of the best fitness of generation 0.
INITIAL_BEST_INDEX = 2


class _AlreadyFinished(Exception):
    """The problem turned out to be unchanged, and the run has no budget left."""


def open_run(path: PathLike) -> Result:
    """Return the result of the run saved in the directory `path`, finished or not.

    No code of the problem is run, so solutions have JSON types.
    """
    with RunStore.open(Path(path)) as store:
        return read_saved_result(store)


def resume_run(
    path: Path,
    problem: object,
    allow_changes: bool,
    extensions: object,
    progress: bool | None,
    settings: Mapping[str, object],
) -> Result:
    """Continue the run saved in `path`.

    `problem`, `allow_changes`, `extensions`, `progress` and `settings` are as for `resume`.
    """
    with RunStore.open(path, write=True) as store:
        saved_run = SavedRun(store, problem, extensions, settings)
        if not allow_changes:
            saved_run.require_unchanged()
            if saved_run.is_finished() and not saved_run.has_unverified_code():
                return _report_finished_run(saved_run)
        checkpointer = Checkpointer(store)
        run = Run(saved_run.plan, checkpointer)
        uses_dispatcher = not saved_run.problem_changes and needs_dispatcher(saved_run.plan, store)
        on_start = partial(_load_saved_state, run, checkpointer, saved_run, allow_changes)
        try:
            result = execute_run(run, progress, on_start, uses_dispatcher)
        except _AlreadyFinished:
            return _report_finished_run(saved_run)
        drop_written_elements(store, saved_run.problem)
        return result


def _load_saved_state(
    run: Run,
    checkpointer: Checkpointer,
    saved_run: SavedRun,
    allow_changes: bool,
    evaluator: Evaluator,
) -> None:
    """Restore `run` from `saved_run`, or restart it there if the problem has changed."""
    store = saved_run.store
    is_legacy = is_legacy_fingerprint(saved_run.fingerprint)
    recorder = None
    if allow_changes or is_legacy:
        recorder = FingerprintRecorder(saved_run.problem)
        recorder.observe_evaluator(evaluator)
    has_changed = bool(saved_run.problem_changes)
    if not has_changed and (score_change := _detect_score_change(run, store, evaluator)):
        if not allow_changes:
            saved_run.require_unchanged(score_change)
        has_changed = True

    if has_changed:
        restart_run(run, store, evaluator)
    elif saved_run.is_finished():
        raise _AlreadyFinished
    else:
        restore_run(run, store)

    entries = Entries(manifest=saved_run.new_manifest)
    if recorder and (has_changed or is_legacy):
        recorder.attach_checkpointer(checkpointer)
        entries.fingerprint = None
    result, best_individuals = run.create_result("unfinished")
    if not has_changed:
        best_individuals = store.read_best_individuals()
    run.save_result(result, best_individuals, entries, has_changed)
    export_settings(store, saved_run.new_manifest)
    checkpointer.postpone_checkpoint()


def _report_finished_run(saved_run: SavedRun) -> Result:
    result = saved_run.restore_result()
    advice = "; a larger budget extends it" if result.stop_reason in BUDGET_SETTINGS else ""
    note(f"This run is already finished ({result.stop_reason}){advice}.")
    return result


def _detect_score_change(run: Run, store: RunStore, evaluator: Evaluator) -> str | None:
    """Re-evaluate one of the best individuals in `store`, and describe a change of its score."""
    store.codec = Codec(run.plan.genome)
    history_values = store.read_history(run.history.columns).values
    score_scale = 0.0
    if history_values and math.isfinite(history_values[INITIAL_BEST_INDEX]):
        score_scale = abs(history_values[INITIAL_BEST_INDEX])
    # A negative index marks a solution from `Search.add`, which the fitness never evaluated.
    individuals = [
        individual
        for individual in store.read_best_individuals()
        if individual.evaluation_index >= 0 or not store.read_manifest().search
    ]
    if not individuals:
        return None
    # A change may leave the extremes of a front unaffected, so use its middle.
    return find_score_change(run, evaluator, individuals[len(individuals) // 2], score_scale)


class SavedRun:
    """The run in `store`, compared with the current `problem`, `extensions` and `settings`."""

    def __init__(
        self, store: RunStore, problem: object, extensions: object, settings: Mapping[str, object]
    ) -> None:
        self.store = store
        manifest = store.read_manifest()
        provenance = manifest.provenance
        fingerprint = store.read_fingerprint() or {}
        self.fingerprint = relocate_paths(fingerprint, provenance, store.directory)
        self.saved_manifest = relocate_paths(manifest, provenance, store.directory)
        self.is_format_1 = manifest.migrated_from == 1
        self.problem, self.plan = _restore_plan(self.saved_manifest, problem, extensions, settings)
        self.new_manifest = create_manifest(
            self.problem, self.plan, store.directory, self.saved_manifest.search
        )
        self._validate_immutable_settings()
        self.changed_settings = self._find_changed_settings(settings)
        """The names of the settings and parameters that differ from the saved ones."""
        self.problem_changes = describe_changes(self.fingerprint, self.problem, self.is_format_1)
        """A phrase for each change that may invalidate the saved scores."""
        self.problem_changes += [
            f"the parameter {name}"
            for name in self.changed_settings
            if name in self.problem.options
        ]

    def _validate_immutable_settings(self) -> None:
        for name in IMMUTABLE_SETTINGS:
            saved_value = self.saved_manifest.settings[name]
            new_value = self.new_manifest.settings[name]
            if saved_value != new_value:
                raise InputError(
                    f"Cannot change {name} on resume: the saved value is {saved_value!r}, "
                    f"got {new_value!r}."
                )

    def _find_changed_settings(self, user_settings: Mapping[str, object]) -> list[str]:
        ignored_names = set(self.plan.ignored_settings)
        if "start" not in user_settings:
            ignored_names.add("start")  # Decoding the saved value again may round differently.
        return [
            name
            for name, value in self.new_manifest.settings.items()
            if name not in ignored_names and self.saved_manifest.settings.get(name, value) != value
        ]

    def require_unchanged(self, *other_changes: str) -> None:
        """Raise if the problem or a search setting has changed, or if there are `other_changes`."""
        setting_changes = [
            f"the setting {name}"
            for name in self.changed_settings
            if name in SEARCH_SETTINGS and name not in self.problem.options
        ]
        changes = [*self.problem_changes, *setting_changes, *other_changes]
        if not changes:
            return
        advice = "Revert the change"
        if self.saved_manifest.search:
            advice += ", or keep the measurements with Search.open(..., allow_changes=True)"
        else:
            advice += f", or continue from the saved population with {spell('allow_changes', True)}"
        raise InputError(
            f"Since this run was saved, this has changed: {', '.join(changes)}. {advice}."
        )

    def has_unverified_code(self) -> bool:
        """Return whether the problem is in a script, whose code formats 1 and 2 did not digest."""
        is_in_script = self.problem.source.reference is None
        return is_in_script and is_legacy_fingerprint(self.fingerprint)

    def is_finished(self) -> bool:
        """Return whether the run has stopped, and the current stop rules do not extend it."""
        result = self.store.read_result()
        if not result or self.problem_changes or result.stop_reason in UNFINISHED_STOP_REASONS:
            return False
        if set(self.changed_settings).isdisjoint(STOP_SETTINGS):
            return True
        settings = self.plan.settings
        usage_and_budgets = [
            (result.generation_count, settings.generations),
            (result.evaluation_count, settings.evaluations),
            (result.seconds, settings.seconds),
        ]
        if any(budget is not None and usage >= budget for usage, budget in usage_and_budgets):
            return True
        has_same_goal = settings.stop_fitness == result.settings["stop_fitness"]
        return result.stop_reason == "fitness" and has_same_goal

    def restore_result(self) -> Result:
        """Return the saved result with decoded solutions. Rewrite any lost exports."""
        store = self.store
        genome = self.plan.genome
        result = read_saved_result(store)
        state = store.read_state()
        history = store.read_history(self.saved_manifest.history_columns)
        is_constrained = bool(state and state.is_constrained)
        export_result(store, result, history, is_constrained, store.lists_all_evaluations())
        store.codec = Codec(genome)
        best_individuals = store.read_best_individuals()
        if self.is_format_1:
            best_individuals = self._encode_best_solutions(result)
        attach_solutions(result, self.problem, best_individuals)
        population_genes = convert_to_list(get_population_genes(state))
        result.list_loaders["population"] = lambda: [
            genome.decode(genome.load(genes)) for genes in population_genes
        ]
        result.list_loaders["evaluated"] = create_evaluation_loader(store.path, result, genome)
        return result

    def _encode_best_solutions(self, result: Result) -> list[EvaluatedIndividual]:
        """Recover the best individuals of format 1, which saved solutions but no genes."""
        solutions = [row["value"] for row in result.front] if result.front else [result.best]
        encode = self.plan.genome.encode
        with suppress(ValueError, TypeError):
            return [EvaluatedIndividual(encode(solution), ()) for solution in solutions]
        return []


def resolve_saved_sources(
    provenance: Provenance, problem: object, extensions: object, settings: Mapping[str, object]
) -> tuple[Any, Any]:
    """Return `problem` and `extensions`, each taken from `provenance` if it was not passed.

    `settings` are the user's keywords, which must not include `out`.
    """
    if "out" in settings:
        raise InputError(
            f"Cannot change {spell('out')} on resume, got {settings['out']!r}. "
            "Results stay in the directory that they were saved to."
        )
    if problem is None:
        problem = provenance.problem
    extensions = extensions or provenance.extensions
    if problem is None or (isinstance(extensions, list) and None in extensions):
        raise InputError(
            "The problem or an extension was defined in a script or a notebook. Pass it again, as "
            "in resume(path, problem=MyProblem) or minimize(f, space, out=path, resume=True)."
        )
    if isinstance(problem, str) and problem.endswith(".py") and not os.path.exists(problem):
        raise InputError(
            f"The problem file {problem} does not exist. Pass its path as {spell('problem')}."
        )
    return problem, extensions


def _restore_plan(
    manifest: RunManifest, problem: object, extensions: object, user_settings: Mapping[str, object]
) -> tuple[LoadedProblem, Plan]:
    provenance = manifest.provenance
    if problem is None and provenance.problem is None and manifest.search:
        raise InputError(MANUAL_SEARCH_MESSAGE)
    problem, extensions = resolve_saved_sources(provenance, problem, extensions, user_settings)
    saved_settings = drop_overridden_settings(manifest.settings, user_settings)
    if not isinstance(problem, str | os.PathLike | type):
        # An instance has its own parameter values, which are later compared with the saved ones.
        for name in getattr(problem, "__dataclass_fields__", {}):
            saved_settings.pop(name, None)
    loaded_problem, (user_layer, saved_layer) = load_problem(
        problem, [user_settings, saved_settings], extensions, record_files=True
    )
    if loaded_problem.improve and manifest.migrated_from == 1:
        saved_layer["improve"] = 0  # Format 1 predates local search.
    # Not strict, because the algorithm may always have ignored a saved setting.
    plan = resolve_plan(loaded_problem, user_layer, saved_layer, strict=False)
    ignored_names = [name for name in plan.ignored_settings if name in user_settings]
    reject_ignored_settings(plan.settings.algorithm, ignored_names)
    return loaded_problem, plan

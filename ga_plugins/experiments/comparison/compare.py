"""The entry points that start, resume and open a comparison."""

import json
from pathlib import Path

from msgspec.structs import replace

from ga_plugins.api.keywords import RunKeywords, list_keywords
from ga_plugins.exceptions import InputError, Interrupted, RunError, note, spell
from ga_plugins.experiments.analysis.verdict import list_exclusions
from ga_plugins.experiments.comparison import schedule
from ga_plugins.experiments.comparison.experiment import Experiment, plan_experiment
from ga_plugins.experiments.comparison.result import Comparison
from ga_plugins.experiments.records import Design, Settings, Trial
from ga_plugins.experiments.request import EXECUTION_SETTINGS, pop_execution_settings, read_request
from ga_plugins.experiments.storage.conversion import serialize_design, serialize_run
from ga_plugins.experiments.storage.manifest import (
    NO_FINGERPRINTS,
    PendingEntries,
    ResolvedExperiment,
    check_resume,
    create_manifest,
    restore_request,
)
from ga_plugins.experiments.storage.store import ComparisonStore
from ga_plugins.plugins.loading import PathLike, locate_problem
from ga_plugins.runner import display
from ga_plugins.settings import pop_extensions
from ga_plugins.storage.database import create_output_directory, translate_write_errors
from ga_plugins.utils.files import write_csv, write_text
from ga_plugins.utils.values import format_value
lazy from ga_plugins.experiments.reports.comparison import render_page

CURVE_COLUMNS = ["instance", "variant", "seed", "evaluations", "value"]


@list_keywords(RunKeywords, has_parameters=True)
def compare(
    problem: object,
    runs: int | None = None,
    race: bool | None = None,
    *,
    config: PathLike | None = None,
    extensions: object = (),
    progress: bool | None = None,
    save: bool = False,
    **settings: object,
) -> Comparison:
    """Run each variant on `problem` `runs` times (30) with equal seeds and budgets, and rank them.

    `config`, `extensions`, `progress`, `save` and `settings` are as for `run`. A list for a search
    setting is an axis, and "all" expands to every compatible operator. A list for a parameter of
    the problem defines instances. `variants` is a list of dicts, each with a name and search
    settings. A `race` eliminates beaten variants early. `generations`, `stagnation`,
    `local_searches` and `asynchronous` are rejected, as the runs would get unequal budgets.
    """
    request, out, save = read_request({**settings, "runs": runs, "race": race}, config, save)
    extensions = pop_extensions(request, extensions)
    execution_settings = pop_execution_settings(request)
    experiment = plan_experiment(
        locate_problem(problem, save), request, extensions, record_files=save
    )
    design = experiment.design
    if exclusions := list_exclusions(design):
        lines = [format_value(f"  {names}: {reason}") for names, reason in exclusions]
        note("\n".join(["Left out:", *lines]))
    if not save:
        return _execute_experiment(experiment, None, execution_settings, progress)
    directory = create_output_directory(out, f"compare-{design.problem_name}")
    manifest = create_manifest(
        _resolve_experiment(experiment), design.settings, execution_settings, directory
    )
    with ComparisonStore.create(directory) as store:
        store.save([manifest, serialize_design(design), NO_FINGERPRINTS])
        return _execute_experiment(experiment, store, execution_settings, progress)


def resume_comparison(
    directory: Path,
    problem: object,
    allow_changes: bool,
    extensions: object,
    progress: bool | None,
    settings: Settings,
) -> Comparison:
    """Execute the missing runs of the comparison in `directory`.

    The other parameters are those of `resume`. Only `workers` and `cluster` may change. A problem,
    extensions or operators that existed only in Python must be passed again.
    """
    with ComparisonStore.open(directory, write=True) as store:
        design = store.read_design()
        manifest = store.read_manifest()
        trials = store.read_trials()
        if settings.keys() <= set(EXECUTION_SETTINGS) and _is_finished(design, trials):
            note("This comparison is already finished.")
            return _finalize_comparison(design, trials, store)
        problem, extensions, request = restore_request(manifest, problem, extensions, settings)
        execution_settings = pop_execution_settings(request)
        source = locate_problem(problem, record_files=True)
        current = plan_experiment(
            source, request, extensions, record_files=True, saved_design=design
        )
        changed_names = check_resume(
            store.kind, manifest, store.read_fingerprints(), trials, _resolve_experiment(current)
        )
        if changes := ", ".join(changed_names):
            if not allow_changes:
                raise InputError(
                    f"Since this comparison was saved, this has changed: {changes}. Revert the "
                    f"change, or mix old and new runs with {spell('allow_changes', True)}."
                )
            description = f"{changes}, after {len(trials)} runs"
            design = replace(design, accepted_changes=[*design.accepted_changes, description])
        experiment = Experiment(design, current.problems, current.run_settings, current.plans)
        return _execute_experiment(experiment, store, execution_settings, progress)


def open_comparison(path: PathLike) -> Comparison:
    """Return the finished comparison in `path`. This imports no problem and executes nothing."""
    with ComparisonStore.open(Path(path)) as store:
        design = store.read_design()
        trials = store.read_trials()
        if not _is_finished(design, trials):
            raise store.create_unfinished_error()
    return Comparison(design, trials, Path(path))


def _is_finished(design: Design, trials: list[Trial]) -> bool:
    tasks, _ = schedule.find_outstanding_runs(design, trials)
    return not tasks


def _resolve_experiment(experiment: Experiment) -> ResolvedExperiment:
    experiment_settings = {"runs": experiment.design.run_count, "race": experiment.design.is_race}
    return ResolvedExperiment(experiment.problems, experiment.plans, experiment_settings)


def _execute_experiment(
    experiment: Experiment,
    store: ComparisonStore | None,
    execution_settings: Settings,
    progress: bool | None,
) -> Comparison:
    """Execute the runs of `experiment` that `store` lacks, and save each one to it."""
    design = experiment.design
    trials = store.read_trials() if store else []
    pending = PendingEntries(experiment.problems, [serialize_design(design)]) if store else None
    has_reported_failure = False

    def record_trial(trial: Trial) -> None:
        nonlocal has_reported_failure
        if trial.error and not has_reported_failure:
            has_reported_failure = True
            name = format_value(design.variants[trial.variant_index].name)
            details = trial.traceback or trial.error
            note(f"A run of {name} failed. Failed runs rank last.\n{details}")
        if store and pending:
            store.save(pending.pop_entries(), [serialize_run(trial)])

    show_progress = display.is_in_notebook() if progress is None else progress
    preloaded_modules = ["scipy.stats"]
    if store:
        preloaded_modules.append("ga_plugins.experiments.reports.comparison")
    try:
        schedule.execute_outstanding_runs(
            experiment, trials, record_trial, execution_settings, show_progress, preloaded_modules
        )
        return _finalize_comparison(design, trials, store)
    except KeyboardInterrupt:
        note(f"Interrupted. {store.describe_resume()}" if store else "Interrupted.")
        raise Interrupted from None
    except RunError as error:
        if store and error.result is None:
            raise RunError(f"{error}\n{store.describe_resume()}") from None
        raise


def _finalize_comparison(
    design: Design, trials: list[Trial], store: ComparisonStore | None
) -> Comparison:
    """Rank the `trials` of `design` and export them beside `store`. Raise if all of them failed."""
    comparison = Comparison(design, trials, store.directory if store else None)
    if store:
        _export_comparison(comparison, store)
    if all(trial.error for trial in trials):
        error = RunError(f"All {len(trials)} runs failed.")
        error.result = comparison
        raise error
    return comparison


def _export_comparison(comparison: Comparison, store: ComparisonStore) -> None:
    run_rows = comparison.runs
    with translate_write_errors(store.directory):
        write_text(store.path / "result.json", json.dumps(comparison.as_dict(), indent=2))
        write_text(store.path / "settings.toml", comparison.config)
        write_csv(store.path / "runs.csv", list(run_rows[0]), map(dict.values, run_rows))
        write_csv(store.path / "curves.csv", CURVE_COLUMNS, map(dict.values, comparison.curves))
        write_text(store.path / "report.html", render_page(comparison))

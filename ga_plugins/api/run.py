"""`run`, and the steps of starting a run that `resume` and `Search` share with it."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.fingerprint_recorder import FingerprintRecorder, drop_written_elements
from ga_plugins.api.keywords import RunKeywords, copy_static_signature, declare_run, list_keywords
from ga_plugins.api.planning import resolve_plan
from ga_plugins.core.history import History
from ga_plugins.core.result import Result
from ga_plugins.exceptions import note
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.plugins.loading import PathLike, load_problem
from ga_plugins.runner import display
from ga_plugins.runner.asynchronous import AsynchronousRunner
from ga_plugins.runner.evaluation.evaluator import Evaluator
from ga_plugins.runner.run import Run
from ga_plugins.runner.synchronous import SynchronousRunner
from ga_plugins.settings import pop_extensions, read_config
from ga_plugins.storage.checkpointer import Checkpointer
from ga_plugins.storage.codec import Codec
from ga_plugins.storage.database import create_output_directory
from ga_plugins.storage.exports import export_settings
from ga_plugins.storage.provenance import create_provenance
from ga_plugins.storage.schema import Entries, RunManifest, SearchManifest
from ga_plugins.storage.store import RunStore
from ga_plugins.utils.values import convert_to_json

# A population with more genes than this is too slow to checkpoint at the very start of a run.
MAX_GENES_FOR_IMMEDIATE_CHECKPOINT = 20_000


@copy_static_signature(declare_run)
@list_keywords(RunKeywords, has_parameters=True)
def run(
    problem: object,
    *,
    config: PathLike | None = None,
    extensions: object = (),
    progress: bool | None = None,
    save: bool = False,
    **settings: object,
) -> Result:
    """Optimize `problem`: a name, a file, `module:Class`, or a class, instance or module.

    `settings` are settings and parameters of the problem. They override those in the TOML file
    `config`. `extensions` are further plugins. The run is saved to `out` or, with `save`, to a new
    directory under ga-runs/. `progress` shows a status line, and is on by default in a notebook.
    """
    loaded_problem, plan, directory = prepare_run(problem, config, extensions, save, settings)
    if plan.mutation and plan.mutation.spec.name == "mutInversion" and not plan.has_crossover:
        note("DEAP's mutInversion never moves the last gene. mutReorder does.")
    if directory is None:
        return _execute_new_run(Run(plan), progress)
    with RunStore.create(directory) as store:
        checkpointer = _initialize_store(store, loaded_problem, plan)
        if plan.size * plan.genome.size > MAX_GENES_FOR_IMMEDIATE_CHECKPOINT:
            checkpointer.postpone_checkpoint()
        recorder = FingerprintRecorder(loaded_problem)
        recorder.attach_checkpointer(checkpointer)
        result = _execute_new_run(Run(plan, checkpointer), progress, recorder.observe_evaluator)
        drop_written_elements(store, loaded_problem)
        return result


def prepare_run(
    problem: object,
    config: PathLike | None,
    extensions: object,
    save: bool,
    settings: dict[str, object],
) -> tuple[LoadedProblem, Plan, Path | None]:
    """Return the loaded `problem`, its plan, and its new output directory if it is to be saved.

    `config`, `extensions`, `save` and `settings` are as for `run`.
    """
    layers = [settings]
    if config:
        config_settings = read_config(config)
        extensions = pop_extensions(config_settings, extensions)
        layers.append(config_settings)
    output_paths = [path for layer in layers if (path := layer.pop("out", None)) is not None]
    # out=False stands for --no-save, which overrides an `out` in the config file.
    if output_paths and output_paths[0] is not False:
        settings["out"] = output_paths[0]
        save = True
    loaded_problem, layers = load_problem(problem, layers, extensions, record_files=save)
    plan = resolve_plan(loaded_problem, *layers)
    if not save:
        return loaded_problem, plan, None
    plan.problem.require_serializable_genes()  # Fail before the first evaluation.
    return loaded_problem, plan, create_output_directory(plan.settings.out, loaded_problem.name)


def create_manifest(
    problem: LoadedProblem, plan: Plan, directory: Path, search: SearchManifest | None = None
) -> RunManifest:
    """Return what is needed to restore `problem` and `plan` from `directory`.

    `search` describes a `Search`, and is None for any other run.
    """
    extension_references = [extension.reference for extension in problem.extensions]
    return RunManifest(
        provenance=create_provenance(problem.source.reference, extension_references, directory),
        settings=plan.describe() | convert_to_json(problem.get_absolute_paths()),
        history_columns=History.from_fitness(plan.fitness).columns,
        has_plot=problem.plot is not None,
        optimizer_version=plan.algorithm.state_version,
        search=search,
    )


def _initialize_store(store: RunStore, problem: LoadedProblem, plan: Plan) -> Checkpointer:
    manifest = create_manifest(problem, plan, store.directory)
    store.codec = Codec(plan.genome)
    store.write_entries(Entries(manifest=manifest))
    export_settings(store, manifest)
    return Checkpointer(store)


def _execute_new_run(
    new_run: Run, progress: bool | None, on_start: Callable[[Evaluator], None] | None = None
) -> Result:
    plan = new_run.plan
    is_classic = "selection" in plan.algorithm.uses or "mutation" in plan.algorithm.uses
    if is_classic and plan.settings.engine == "deap" and not plan.find_array_engine_obstacle():
        new_run.generation_callbacks.append(partial(display.suggest_array_engine, new_run))
    return execute_run(new_run, progress, on_start)


def execute_run(
    current_run: Run,
    progress: bool | None,
    on_start: Callable[[Evaluator], None] | None = None,
    needs_dispatcher: bool = False,
) -> Result:
    """Execute `current_run` until it stops, with a status line according to `progress`.

    `on_start` is called once the evaluator is open. `needs_dispatcher` selects the asynchronous
    runner whatever the settings are.
    """
    is_asynchronous = current_run.plan.settings.asynchronous or needs_dispatcher
    runner_class = AsynchronousRunner if is_asynchronous else SynchronousRunner
    if progress is None:
        progress = display.is_in_notebook()
    format_status = partial(display.format_status, current_run)
    with display.show_live_text(format_status) if progress else nullcontext():
        return runner_class(current_run).execute_run(on_start)

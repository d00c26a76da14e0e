"""The entry points that start and resume a tuning.

A tuning is deterministic for a given seed, so a resume replays it and executes only missing runs.
"""

from pathlib import Path

from ga_plugins.api.keywords import RunKeywords, list_keywords
from ga_plugins.exceptions import InputError, note, spell
from ga_plugins.experiments.instances import get_object_parameters
from ga_plugins.experiments.records import Settings
from ga_plugins.experiments.request import generate_seed, read_request
from ga_plugins.experiments.storage.conversion import deserialize_run
from ga_plugins.experiments.storage.manifest import (
    NO_FINGERPRINTS,
    check_resume,
    create_manifest,
    restore_request,
)
from ga_plugins.experiments.storage.store import TuningStore
from ga_plugins.experiments.tuning.result import Tuning, export_result, read_tuning
from ga_plugins.experiments.tuning.search_space import format_range
from ga_plugins.experiments.tuning.tuner import Tuner
from ga_plugins.operators.registry import ROLES
from ga_plugins.plugins.loaded_problem import get_parameters
from ga_plugins.plugins.loading import PathLike, locate_problem
from ga_plugins.settings import pop_extensions, read_config
from ga_plugins.storage.database import create_output_directory
from ga_plugins.utils.values import convert_to_json

DEFAULT_BUDGET = 500


@list_keywords(RunKeywords, has_parameters=True)
def tune(
    problem: object,
    budget: int | None = None,
    *,
    config: PathLike | None = None,
    extensions: object = (),
    progress: bool | None = None,
    save: bool = False,
    **settings: object,
) -> Tuning:
    """Find the best settings for `problem` in `budget` runs (500), and test them on fresh seeds.

    `config`, `extensions`, `progress`, `save` and `settings` are as for `compare`. A search setting
    may be a `Real`, an `Int`, a `Choice` or a list. If none is, the operators, their parameters,
    the rates and the population are all tuned. The budget of a run must be in `evaluations`.
    """
    source = locate_problem(problem, record_files=True)
    if "budget" in get_parameters(source) and config and "budget" in read_config(config):
        raise InputError(
            f"In {config}, budget could be the number of runs or the parameter of {source.name}. "
            f"Give the runs as {spell('budget')}, and the parameter as the field's default."
        )
    request, out, save = read_request({**settings, "budget": budget}, config, save)
    extensions = pop_extensions(request, extensions)
    request = {"seed": generate_seed(), "budget": DEFAULT_BUDGET} | request
    tuner = Tuner(source, request, extensions, record_files=save)
    if not save:
        return tuner.execute_tuning(None, progress)
    directory = create_output_directory(out, f"tune-{tuner.problem_name}")
    saved_request = get_object_parameters(tuner.problems[0]) | {
        name: format_range(value) for name, value in request.items() if name != "cluster"
    }
    manifest = create_manifest(tuner.experiment, saved_request, tuner.execution_settings, directory)
    with TuningStore.create(directory) as store:
        store.save([manifest, NO_FINGERPRINTS])
        return tuner.execute_tuning(store, progress)


def resume_tuning(
    directory: Path, problem: object, extensions: object, progress: bool | None, settings: Settings
) -> Tuning:
    """Continue the tuning in `directory`. The other parameters are those of `resume`."""
    with TuningStore.open(directory, write=True) as store:
        manifest = store.read_manifest()
        fingerprints = store.read_fingerprints()
        problem, extensions, request = restore_request(manifest, problem, extensions, settings)
        tuner = Tuner(
            problem, request, extensions, record_files=True, saved_ranges=manifest.search_space
        )
        trials = [deserialize_run(saved.run) for saved in store.read_runs()]
        changed_names = check_resume(store.kind, manifest, fingerprints, trials, tuner.experiment)
        if changes := ", ".join(changed_names):
            raise InputError(f"Since this tuning was saved, this has changed: {changes}.")
        # A saved result has only the names of functions. Replaying the search restores them.
        has_functions = any(
            convert_to_json(settings[role]) != settings[role] for role in ROLES if role in settings
        )
        if (tuning := read_tuning(store)) and not has_functions:
            note("This tuning is already finished.")
            export_result(tuning, store)
            return tuning
        return tuner.execute_tuning(store, progress)

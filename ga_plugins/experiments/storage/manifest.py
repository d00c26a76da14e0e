"""The manifest that comparisons and tunings share, and the checks made when either is resumed."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.resume_run import resolve_saved_sources
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.exceptions import InputError
from ga_plugins.experiments.records import Settings, Trial
from ga_plugins.experiments.storage.schema import (
    FingerprintsSchema,
    ManifestSchema,
    ProblemSourceSchema,
    RangeSchema,
    Schema,
)
from ga_plugins.plugins.fingerprint import (
    compute_fingerprint,
    describe_changes,
    drop_modified_entries,
)
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.runner.change_detection import find_score_change
from ga_plugins.runner.evaluation.evaluator import Evaluator
from ga_plugins.runner.run import Run
from ga_plugins.settings import CLASSIC_SETTINGS, drop_overridden_settings
from ga_plugins.storage.provenance import create_provenance
from ga_plugins.utils import rng
from ga_plugins.utils.values import convert_to_json, format_value

NO_FINGERPRINTS = FingerprintsSchema(by_instance=[], is_from_format_1=False)


@dataclass(frozen=True)
class ResolvedExperiment:
    """A comparison or a tuning, set up from the current code and data."""

    problems: list[LoadedProblem]
    plans: list[list[Plan]]
    """By instance and variant. The only variant of a tuning is its starting settings."""
    experiment_settings: Settings
    search_space: dict[str, RangeSchema] = field(default_factory=dict)

    def get_resolved_settings(self) -> list[Settings]:
        return [
            plan.describe() | convert_to_json(problem.get_absolute_paths())
            for problem, plans in zip(self.problems, self.plans, strict=True)
            for plan in plans
        ]


def create_manifest(
    experiment: ResolvedExperiment,
    request: Settings,
    execution_settings: Mapping[str, object],
    output_directory: Path,
) -> ManifestSchema:
    """Describe `experiment`, which the keywords `request` repeat.

    `execution_settings` holds `workers` or `cluster`. A cluster is saved only as an address.
    """
    first_problem = experiment.problems[0]
    paths = {}
    for name, first_path in first_problem.get_absolute_paths().items():
        values = [problem.get_absolute_paths()[name] for problem in experiment.problems]
        is_varied = any(value != first_path for value in values)
        paths[name] = list(dict.fromkeys(values)) if is_varied else first_path
    execution = {
        name: value for name, value in execution_settings.items() if isinstance(value, int | str)
    }
    extensions = [extension.reference for extension in first_problem.extensions]
    source = ProblemSourceSchema(
        provenance=create_provenance(first_problem.source.reference, extensions, output_directory),
        default_parameter_names=[
            name for name in first_problem.options if name not in first_problem.user_parameters
        ],
    )
    return ManifestSchema(
        problems=[source],
        request=convert_to_json(request | paths | execution),
        experiment_settings=experiment.experiment_settings,
        resolved_settings=experiment.get_resolved_settings(),
        search_space=experiment.search_space,
    )


def restore_request(
    manifest: ManifestSchema, problem: object, extensions: object, settings: Settings
) -> tuple[object, object, Settings]:
    """Return `problem`, `extensions` and `settings`, completed from `manifest`."""
    source = manifest.problems[0]
    problem, extensions = resolve_saved_sources(source.provenance, problem, extensions, settings)
    request = manifest.request
    if not isinstance(problem, str | os.PathLike | type):
        # A problem object has its own parameters, which are then compared with the saved ones.
        request = {
            name: value
            for name, value in request.items()
            if name not in source.default_parameter_names
        }
    return problem, extensions, drop_overridden_settings(request, settings) | settings


def check_resume(
    kind: str,
    manifest: ManifestSchema,
    fingerprints: FingerprintsSchema,
    trials: Sequence[Trial],
    experiment: ResolvedExperiment,
) -> list[str]:
    """Compare `experiment` with the saved `manifest`, `fingerprints` and `trials`.

    Raise `InputError` if a setting differs, naming the `kind` of experiment. Otherwise return the
    names of whatever has changed in the problem.
    """
    _require_same_settings(kind, manifest, experiment)
    changed_names = {
        name
        for saved, problem in zip(fingerprints.by_instance, experiment.problems, strict=False)
        for name in describe_changes(saved, problem, fingerprints.is_from_format_1)
    }
    return sorted(changed_names) or _find_changed_scores(experiment, trials)


def _require_same_settings(
    kind: str, manifest: ManifestSchema, experiment: ResolvedExperiment
) -> None:
    resolved_settings = experiment.get_resolved_settings()
    if len(manifest.resolved_settings) != len(resolved_settings):
        raise InputError(
            f"Cannot change the variants or instances on resume: the saved {kind} has "
            f"{len(manifest.resolved_settings)} combinations, got {len(resolved_settings)}."
        )
    pairs = [
        (manifest.experiment_settings, experiment.experiment_settings),
        *zip(manifest.resolved_settings, resolved_settings, strict=True),
    ]
    for saved, current in pairs:
        for name, saved_value in saved.items():
            value = current.get(name)
            is_unused = name in CLASSIC_SETTINGS and value is None
            if value != saved_value and not is_unused:
                raise InputError(
                    f"Cannot change {name} on resume: the saved value is "
                    f"{format_value(saved_value)}, got {format_value(value)}. "
                    f"Start a new {kind} for other settings."
                )
    for name in manifest.search_space | experiment.search_space:
        if manifest.search_space.get(name) != experiment.search_space.get(name):
            raise InputError(f"Cannot change the range of {name} when resuming a {kind}.")


def _find_changed_scores(experiment: ResolvedExperiment, trials: Iterable[Trial]) -> list[str]:
    """Re-evaluate one saved solution of each instance, outside the budget of any run."""
    differences = []
    last_trials = {trial.instance_index: trial for trial in trials if trial.verification_solution}
    for trial in last_trials.values():
        assert trial.verification_solution
        genes, scores, evaluation_index = trial.verification_solution
        run = Run(experiment.plans[trial.instance_index][0])
        evaluator = Evaluator(run.plan, run.streams)
        individual = EvaluatedIndividual(
            run.plan.genome.load(genes), scores, number=evaluation_index
        )
        scale = abs(trial.curve[0][1]) if trial.curve else 0.0
        with (
            rng.preserve_random_state(),
            evaluator.open_workers(),
            chdir(run.plan.problem.working_directory or os.curdir),
        ):
            differences.append(find_score_change(run, evaluator, individual, scale))
    return list(filter(None, differences))


class PendingEntries:
    """The entries to save together with the next run: the fingerprints, and any others.

    Only a run shows which files the fitness writes, and those are not its inputs.
    """

    def __init__(self, problems: list[LoadedProblem], other_entries: Sequence[Schema] = ()) -> None:
        references = [str(extension.reference) for extension in problems[0].extensions]
        modules = [reference.partition(".py:")[0].removesuffix(".py") for reference in references]
        files = [f"{module}.py" for module in modules if os.path.isabs(module)]
        self._initial = [(compute_fingerprint(problem, files), problem) for problem in problems]
        self._other_entries = other_entries

    def pop_entries(self) -> list[Schema]:
        """Return the entries at the first call, and none afterwards."""
        if not self._initial:
            return []
        by_instance = [
            drop_modified_entries(initial, problem) for initial, problem in self._initial
        ]
        self._initial = []
        fingerprints = FingerprintsSchema(by_instance=by_instance, is_from_format_1=False)
        return [fingerprints, *self._other_entries]

"""Planning of a comparison. Every variant is validated on every instance before the first run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

from msgspec import Meta

from ga_plugins import exceptions
from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.planning import create_operator_registry, resolve_plan
from ga_plugins.exceptions import InputError, PluginError, spell
from ga_plugins.experiments.comparison.axes import (
    VARIANTS_AXIS,
    Level,
    combine_levels,
    create_levels,
    create_variant_levels,
    merge_level_settings,
    partition_settings,
)
from ga_plugins.experiments.comparison.run_command import format_run_command
from ga_plugins.experiments.instances import (
    LoadedInstance,
    describe_instance,
    get_object_parameters,
    load_instances,
)
from ga_plugins.experiments.records import Design, Settings, Variant
from ga_plugins.experiments.request import generate_seed, require_equal_budgets
from ga_plugins.operators.registry import OperatorRegistry
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.plugins.loaded_problem import LoadedProblem, get_parameters
from ga_plugins.settings import CLASSIC_SETTINGS
from ga_plugins.utils.values import convert_to_json, convert_value

DEFAULT_RUN_COUNT = 30
RunCount = Annotated[int, Meta(ge=1, le=10_000)]


@dataclass(frozen=True)
class Experiment:
    """A design, with the problems and plans that are needed to execute it."""

    design: Design
    problems: list[LoadedProblem]  # by instance
    run_settings: list[list[Settings]]  # by instance, and then by variant
    plans: list[list[Plan]]  # likewise


class _PlannedVariant(NamedTuple):
    levels: list[Level]  # excluding those that its algorithm ignores
    plans: list[Plan]  # by instance


def plan_experiment(
    source: PluginSource,
    request: Settings,
    extensions: object,
    record_files: bool,
    saved_design: Design | None = None,
) -> Experiment:
    """Plan a comparison on the problem `source` with `extensions`.

    `request` holds the keywords of `compare` that affect its result. If `record_files` is true,
    record the files that the problem reads. `saved_design` is that of the comparison being resumed.
    """
    settings = dict(request)
    parameter_options = get_parameters(source)
    run_count = convert_value(settings.pop("runs", DEFAULT_RUN_COUNT), RunCount, "runs")
    is_race = convert_value(settings.pop("race", False), bool, "race")
    named_variants = settings.pop(VARIANTS_AXIS, None)
    require_equal_budgets(settings)
    if "seconds" in settings and "evaluations" in settings:
        raise InputError(f"Give {spell('seconds')} or {spell('evaluations')}, not both.")
    shared_settings, axes, varied_parameters = partition_settings(settings, parameter_options)
    if not axes and named_variants is None:
        if "mutation" in shared_settings:
            raise _create_no_axis_error()
        axes["mutation"] = ["all"]
    if is_race and varied_parameters:
        names = ", ".join(varied_parameters)
        raise InputError(f"A race requires one instance, got several values for {names}.")

    seed = shared_settings.setdefault("seed", generate_seed())
    instances = load_instances(source, shared_settings, varied_parameters, extensions, record_files)
    first_problem = instances[0].problem

    exclusion_reasons: dict[str, str] = {}
    registry = _create_registry(first_problem, saved_design)
    axis_levels = [] if named_variants is None else [create_variant_levels(named_variants, axes)]
    for axis, values in axes.items():
        axis_levels.append(create_levels(axis, values, registry, exclusion_reasons))
    variants = _plan_variants(combine_levels(axis_levels, "variants"), instances, exclusion_reasons)
    plans = [[variant.plans[index] for variant in variants] for index in range(len(instances))]
    run_settings = [
        [
            _merge_settings(instance.base_settings, levels, variant_plans[index].ignored_settings)
            for levels, variant_plans in variants
        ]
        for index, instance in enumerate(instances)
    ]

    object_parameters = get_object_parameters(first_problem)
    shared_parameters = object_parameters | {
        name: value for name, value in shared_settings.items() if name in parameter_options
    }
    saved_settings = object_parameters | shared_settings | varied_parameters | axes
    saved_settings |= {"runs": run_count, "race": is_race, "seed": seed}
    if named_variants is not None:
        saved_settings[VARIANTS_AXIS] = [
            {"name": level.label, **level.settings} for level in axis_levels[0]
        ]
    design = Design(
        problem_name=source.name,
        variants=_describe_variants(
            variants, first_problem, shared_parameters | instances[0].parameters, run_settings[0]
        ),
        instances=list(map(describe_instance, instances, variants[0].plans, strict=True)),
        run_count=run_count,
        seed=seed,
        is_race=is_race,
        settings=convert_to_json(saved_settings),
        axes=list(axes),
        exclusion_reasons=exclusion_reasons,
        parameters={
            name: convert_to_json(getattr(value, "name", value))  # a path is shown by its name
            for name, value in shared_parameters.items()
            if name not in varied_parameters
        },
        cpu_seconds_budget=shared_settings.get("seconds"),
        extensions=[extension.reference for extension in first_problem.extensions],
    )
    return Experiment(design, [instance.problem for instance in instances], run_settings, plans)


def _create_no_axis_error() -> InputError:
    example = "population=[50, 200]"
    if exceptions.is_command_line:
        example = "--population 50 --population 200"
    return InputError(
        "There is nothing to compare. Give several values for a search setting, as in "
        f"{example}, or {spell('crossover', 'all')}."
    )


def _create_registry(problem: LoadedProblem, saved_design: Design | None) -> OperatorRegistry:
    """Return the operators of `problem`, without those added since `saved_design` was saved."""
    registry = create_operator_registry(problem)[0]
    if saved_design:
        variant_settings = [variant.settings for variant in saved_design.variants]
        saved_text = str([variant_settings, saved_design.exclusion_reasons])
        registry.specs = [
            spec
            for spec in registry.specs
            if not spec.is_added_after_format_1 or spec.name in saved_text
        ]
    return registry


def _merge_settings(
    base_settings: Settings, levels: Sequence[Level], ignored_names: Sequence[str] = ()
) -> Settings:
    """Return the settings of `levels` over `base_settings`, without `ignored_names`."""
    level_settings = merge_level_settings(levels)
    # The first operand sets the key order, so the levels come first in the variant's command.
    settings = level_settings | base_settings | level_settings
    return {name: value for name, value in settings.items() if name not in ignored_names}


def _plan_variants(
    combinations: list[tuple[Level, ...]],
    instances: list[LoadedInstance],
    exclusion_reasons: dict[str, str],
) -> list[_PlannedVariant]:
    """Plan the `combinations` that are valid on all `instances`.

    Add the others to `exclusion_reasons`, or raise if an explicit level is never valid.
    """
    variants: list[_PlannedVariant] = []
    failures: list[tuple[tuple[Level, ...], InputError]] = []
    valid_level_ids: set[int] = set()
    variant_keys: set[tuple[int, ...]] = set()
    for levels in combinations:
        try:
            plans = [_resolve_variant_plan(instance, levels) for instance in instances]
        except PluginError:
            raise
        except InputError as error:
            failures.append((levels, error))
            continue
        valid_level_ids.update(map(id, levels))
        # An algorithm that ignores an axis runs once, not once for each of its levels.
        used_levels = [level for level in levels if level.axis not in plans[0].ignored_settings]
        if (key := tuple(map(id, used_levels))) not in variant_keys:
            variant_keys.add(key)
            variants.append(_PlannedVariant(used_levels, plans))

    for levels, failure in failures:
        if not variants:
            raise failure
        if any(level.is_explicit and id(level) not in valid_level_ids for level in levels):
            raise InputError(f"Variant {_join_labels(levels)!r}: {failure}")
        reason, _, _ = str(failure).partition(" These ")  # without the list of alternatives
        exclusion_reasons[_join_labels(levels)] = reason.rstrip(".")

    _require_used_settings(variants, instances[0].base_settings)
    if len(variants) < 2:
        valid = f"only {_join_labels(variants[0].levels)} is valid" if variants else "none is valid"
        reasons = "".join(f" {_join_labels(levels)}: {failure}" for levels, failure in failures)
        raise InputError(f"A comparison requires at least two variants, but {valid}.{reasons}")
    return variants


def _resolve_variant_plan(instance: LoadedInstance, levels: Sequence[Level]) -> Plan:
    settings = _merge_settings(instance.base_settings, levels)
    return resolve_plan(instance.problem, settings, strict=False, classic=True)


def _require_used_settings(variants: list[_PlannedVariant], base_settings: Settings) -> None:
    """Raise `InputError` if all `variants` ignore one of their levels or of `base_settings`."""
    unused_names = {name for variant in variants for name in variant.plans[0].ignored_settings}
    for levels, plans in variants:
        unused_names -= _merge_settings(base_settings, levels, plans[0].ignored_settings).keys()
    if unused_names:
        raise InputError(f"No variant's algorithm uses {', '.join(sorted(unused_names))}.")


def _join_labels(levels: Sequence[Level]) -> str:
    return " + ".join(level.label for level in levels)


def _describe_variants(
    variants: list[_PlannedVariant],
    problem: LoadedProblem,
    parameters: Settings,
    run_settings: list[Settings],
) -> list[Variant]:
    """Return the records of `variants`, with unique names.

    `problem`, `parameters` and the variants' `run_settings` are those of the first instance.
    """
    records = []
    name_counts = Counter[str]()
    for (levels, plans), settings in zip(variants, run_settings, strict=True):
        name = _join_labels(levels)
        name_counts[name] += 1
        if name_counts[name] > 1:  # two lambdas, or one value given twice
            name = f"{name} ({name_counts[name]})"
        command_settings = parameters | settings
        if settings.keys().isdisjoint(CLASSIC_SETTINGS):  # `run` would default to auto
            command_settings["algorithm"] = plans[0].settings.algorithm
        command = format_run_command(problem, command_settings)
        records.append(Variant(name, convert_to_json(merge_level_settings(levels)), command))
    return records

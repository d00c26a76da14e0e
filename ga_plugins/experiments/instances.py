"""Loading and describing the instances of a comparison or a tuning."""

from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.layers import DEFAULT_EVALUATIONS
from ga_plugins.core.fronts import MAX_OBJECTIVES
from ga_plugins.exceptions import InputError
from ga_plugins.experiments.comparison.axes import ValueLists, expand_instances
from ga_plugins.experiments.records import Instance, Settings
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.plugins.loading import load_problem
from ga_plugins.utils.values import convert_to_json


class LoadedInstance(NamedTuple):
    """An instance with its loaded problem."""

    name: str
    parameters: Settings  # excluding those that all instances share
    problem: LoadedProblem
    base_settings: Settings  # those that all runs on this instance share


def load_instances(
    source: PluginSource,
    shared_settings: Settings,
    varied_parameters: ValueLists,
    extensions: object,
    record_files: bool,
) -> list[LoadedInstance]:
    """Load `source` with `shared_settings` and `extensions` for each of `varied_parameters`.

    If `record_files` is true, record the files that each problem reads, for its fingerprint.
    """
    instances = []
    for index, (name, parameters) in enumerate(expand_instances(varied_parameters)):
        problem, (_, settings) = load_problem(
            source, [parameters, shared_settings], extensions, record_files
        )
        base_settings = _create_base_settings(problem, settings, index)
        instances.append(LoadedInstance(name, parameters, problem, base_settings))
    return instances


def describe_instance(instance: LoadedInstance, plan: Plan) -> Instance:
    """Return the record of `instance`, given the `plan` of any variant on it."""
    if plan.fitness.objective_count > MAX_OBJECTIVES:
        raise InputError(
            f"Fronts are compared by hypervolume, which supports up to {MAX_OBJECTIVES} "
            f"objectives, got {plan.fitness.objective_count}."
        )
    return Instance(
        name=instance.name,
        parameters=convert_to_json(instance.parameters),
        evaluation_budget=plan.settings.evaluations or 0,
        directions=plan.fitness.directions,
        first_seed=plan.settings.seed or 0,
        goal=plan.settings.stop_fitness,
        reference_point=plan.fitness.reference,
        gene_count=plan.genome.size,
        targets=list(plan.problem.defaults.get("compare_targets", [])),
    )


def get_object_parameters(problem: LoadedProblem) -> Settings:
    """Return the non-default parameters of `problem` if it was passed as an object."""
    target = problem.source.target
    if isinstance(target, type):
        return {}
    return {
        name: getattr(target, name)
        for name, option in problem.options.items()
        if convert_to_json(getattr(target, name)) != convert_to_json(option.default)
    }


def _create_base_settings(
    problem: LoadedProblem, user_settings: Settings, instance_index: int
) -> Settings:
    """Complete `user_settings` with the defaults of `problem` and the seed of `instance_index`."""
    settings: Settings = {}
    # A problem may disable its local search here, where it would mask the operators' effects.
    if (improve := problem.defaults.get("compare_improve")) is not None:
        settings["improve"] = improve
    settings |= user_settings
    if "seconds" not in user_settings:
        budgets = [
            user_settings.get("evaluations"),
            problem.defaults.get("compare_evaluations"),
            problem.stop.evaluations,
            problem.defaults.get("evaluations"),
            DEFAULT_EVALUATIONS,
        ]
        settings["evaluations"] = next(budget for budget in budgets if budget is not None)
    settings["seed"] = _derive_first_seed(user_settings["seed"], instance_index)
    return settings


def _derive_first_seed(seed: int, instance_index: int) -> int:
    """Hash `seed` and `instance_index` to 31 bits, so that consecutive ones share no runs."""
    return int(np.random.SeedSequence([seed, instance_index]).generate_state(1)[0]) // 2

"""From layers of settings to one plan: option, config file, problem, algorithm, genome."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from ga_plugins.algorithms.islands import Islands
from ga_plugins.algorithms.method import Environment, SearchMethod
from ga_plugins.algorithms.plan import DEFAULT_POPULATION, Plan
from ga_plugins.algorithms.portfolio.auto import Auto
from ga_plugins.api.layers import RATE_SETTINGS, Layer, LayerStack, is_disabled
from ga_plugins.api.validation import encode_start_value, validate_plan
from ga_plugins.exceptions import InputError, PluginError, format_unknown_name, spell, truncate_repr
from ga_plugins.genomes.toolbox import ToolboxGenome
from ga_plugins.operators.binding import STEP_SIZE_PARAMETERS, BoundOperator
from ga_plugins.operators.registry import ROLES, OperatorRegistry
from ga_plugins.operators.specs import Operator, format_label, parse_label
from ga_plugins.operators.toolbox_registry import ToolboxRegistry
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.settings import CLASSIC_SETTINGS, Settings, parse_settings
from ga_plugins.utils.options import build_instance, get_options
lazy from ga_plugins.runner.executors.cluster import count_threads

SEED_LIMIT = 2**31
EMPTY_CLUSTER_BATCH_SIZE = 8
BASE_SETTINGS: Layer = {
    "population": DEFAULT_POPULATION,
    "selection": "selTournament",
    "crossover": "none",
    "mutation": "none",
    "cxpb": 0.9,
    "mutpb": 0.5,
    "engine": "deap",
    "workers": 1,
    "retries": 0,
    "on_error": "stop",
    "cache": False,
}


def create_operator_registry(problem: LoadedProblem) -> tuple[OperatorRegistry, Operator | None]:
    """Return the operators that are available to `problem`, and its own mutation if it has one."""
    specs = problem.manager.available_operators
    genome, objective_count = problem.genome, problem.fitness.objective_count
    registry = (
        ToolboxRegistry(specs, genome, objective_count)
        if isinstance(genome, ToolboxGenome)
        else OperatorRegistry(specs, genome, objective_count)
    )
    for role in ROLES:  # A saved run finds these functions by name.
        if problem.defaults.get(role):
            registry.register_operator(role, problem.defaults[role])
    return registry, problem.mutation and registry.register_problem_mutation(problem.mutation)


def resolve_plan(
    problem: LoadedProblem,
    *user_layers: Mapping[str, object],
    strict: bool = True,
    classic: bool = False,
) -> Plan:
    """Return the plan for `problem` and the `user_layers` of settings, highest first.

    Unless `strict`, a setting that the algorithm ignores is only listed in the plan. With
    `classic`, the default algorithm is a classic one and not `auto`.
    """
    _reject_multi_objective_goal(
        problem, [*user_layers, problem.stop.to_settings(), problem.defaults]
    )
    stack = LayerStack([parse_settings(layer) for layer in user_layers])
    registry, problem_mutation = create_operator_registry(problem)
    algorithm, label = _add_default_layers(stack, problem, registry, problem_mutation, classic)

    settings = stack.merge_layers()
    settings.setdefault("improve", 1.0 if problem.improve else None)
    settings |= stack.resolve_budgets(bool(settings["improve"])) | {"algorithm": label}
    if settings.get("seed") is None:
        settings["seed"] = secrets.randbelow(SEED_LIMIT)
    unused = [name for name in CLASSIC_SETTINGS if name not in {*algorithm.uses, "algorithm"}]
    ignored = list(filter(stack.is_from_user, unused))
    if strict:
        reject_ignored_settings(label, ignored)
    if "mutation" in algorithm.uses:
        settings |= stack.resolve_variation(algorithm, settings["population"])
    settings |= dict.fromkeys(unused)
    operators = _bind_operators(stack, settings, algorithm, registry)
    settings |= {role: operator.label for role, operator in operators.items() if operator}
    start = [encode_start_value(solution, problem.genome) for solution in settings.get("start", [])]
    settings["start"] = [problem.genome.decode(genes) for genes in start] or None
    plan = Plan(
        problem,
        Settings(**settings),
        registry,
        **operators,
        start=start,
        ignored_settings=ignored,
        algorithm=algorithm,
    )
    validate_plan(plan)
    return plan


def _add_default_layers(
    stack: LayerStack,
    problem: LoadedProblem,
    registry: OperatorRegistry,
    problem_mutation: Operator | None,
    is_classic: bool,
) -> tuple[SearchMethod, str]:
    """Add the problem's, algorithm's and genome's layers. Return the algorithm and its label."""
    genome, objective_count = problem.genome, problem.fitness.objective_count
    defaults = {
        name: value
        for name, value in problem.defaults.items()
        if not name.startswith(("compare_", "classic"))
    }
    problem_layer = _read_problem_layer(problem, defaults) | _read_problem_layer(
        problem, problem.stop.to_settings()
    )
    stack.layers.append(problem_layer)
    is_classic = is_classic or "algorithm" in genome.defaults() or _has_classic_setting(stack)
    if problem_mutation:  # It does not select a classic algorithm, as `auto` uses it too.
        problem_layer.setdefault("mutation", problem_mutation)

    genome_layer = {"algorithm": "simple:elites=1", **genome.defaults()}
    classic_layer = _read_problem_layer(problem, problem.defaults.get("classic", {}))
    classic_label = classic_layer.get(
        "algorithm", "nsga2" if objective_count > 1 else genome_layer["algorithm"]
    )
    label = stack.get_value("algorithm")
    if label is None:
        is_auto_overridden = any(method.name == Auto.name for method in problem.manager.algorithms)
        label = classic_label if is_classic or is_auto_overridden else Auto.name
    algorithm, label = _create_method(problem, stack, str(classic_label), label)
    if not isinstance(algorithm, Auto):
        problem_layer |= classic_layer

    operators = {role: genome_layer.pop(role) for role in RATE_SETTINGS if role in genome_layer}
    for role, operator in operators.items():
        if not is_disabled(operator) and registry.find_incompatibility(
            role, registry.register_operator(role, operator).name
        ):
            operators[role] = "none"  # Such as a crossover for a permutation of one item.
    # The genome's rates and selection suit only the algorithm that it prefers.
    running_name = algorithm.inner.name if isinstance(algorithm, Islands) else algorithm.name
    if running_name != parse_label(str(genome_layer["algorithm"]))[0]:
        genome_layer = {"population": genome_layer.get("population", DEFAULT_POPULATION)}
    stack.layers += [
        algorithm.defaults(genome, objective_count),
        genome_layer | operators,
        BASE_SETTINGS,
    ]
    return algorithm, label


def _has_classic_setting(stack: LayerStack) -> bool:
    """Return whether a layer asks for something that only a classic algorithm has."""
    generations = stack.resolve_budgets(has_local_search=True).get("generations")
    return generations is not None or any(
        stack.get_value(name) is not None for name in CLASSIC_SETTINGS
    )


def _read_problem_layer(problem: LoadedProblem, settings: Mapping[str, object]) -> Layer:
    try:
        return parse_settings(settings)
    except InputError as error:
        raise PluginError(f"{problem.name}, in ga_defaults or ga_termination: {error}") from None


def _create_method(
    problem: LoadedProblem, stack: LayerStack, classic_label: str, label: object
) -> tuple[SearchMethod, str]:
    """Build the algorithm that `label` names, and return it with its complete label."""
    if not isinstance(label, str):
        raise InputError(
            f"Give the algorithm by name, as in 'simple:elites=1', got {truncate_repr(label)}."
        )
    name, parameters = parse_label(label)
    classes = problem.manager.available_algorithms
    if name not in classes:
        raise InputError(format_unknown_name("algorithm", name, classes))
    if len(classes[name]) > 1:
        raise PluginError(f"Two plugins offer an algorithm named {name!r}. Rename one.")
    [method_class] = classes[name]
    method: SearchMethod = build_instance(method_class, parameters, name)
    environment = Environment(
        create_method=lambda inner_label: _create_method(problem, stack, "simple", inner_label)[0],
        default_classic_label=classic_label,
        count_workers=partial(_count_workers, stack),
    )
    resolved = method.resolve_parameters(environment)
    # The label holds the completed parameters, so that a resumed run keeps them.
    values = {key: getattr(method, key) for key in get_options(method_class)}
    shown = {
        key: value
        for key, value in values.items()
        if value not in (0, None, "") or key in parameters
    }
    return resolved, format_label(name, shown)


def _count_workers(stack: LayerStack) -> int:
    if (cluster := stack.get_value("cluster")) is not None:
        return count_threads(cluster) or EMPTY_CLUSTER_BATCH_SIZE
    return int(stack.get_value("workers") or 1)


def _bind_operators(
    stack: LayerStack, settings: Layer, algorithm: SearchMethod, registry: OperatorRegistry
) -> dict[str, BoundOperator | None]:
    operators: dict[str, BoundOperator | None] = {}
    for role in ("selection", *RATE_SETTINGS):
        is_used = settings[role] is not None and not is_disabled(settings[role])
        operators[role] = registry.bind_operator(role, settings[role]) if is_used else None
    selection, crossover, mutation = operators.values()
    if selection and selection.spec.culls and not algorithm.culls(settings["population"]):
        operators["selection"] = _find_selection_with_pressure(stack, algorithm, registry)
    if crossover and mutation and crossover.spec.adaptive and crossover.spec.is_builtin:
        step_sizes = {name: mutation.parameters.get(name) for name in STEP_SIZE_PARAMETERS}
        operators["crossover"] = replace(crossover, parameters=crossover.parameters | step_sizes)
    return operators


def _find_selection_with_pressure(
    stack: LayerStack, algorithm: SearchMethod, registry: OperatorRegistry
) -> BoundOperator:
    """A selection that picks nobody twice has no effect in an algorithm that picks everyone."""
    selections = (
        registry.bind_operator("selection", layer["selection"])
        for layer in stack.layers
        if "selection" in layer
    )
    if stack.is_from_user("selection"):
        raise InputError(
            f"The selection {next(selections).spec.name} does not fit {algorithm.name}: asked for "
            "as many as it is offered, it selects nothing. Use it with mu-plus-lambda."
        )
    return next(selection for selection in selections if not selection.spec.culls)


def reject_ignored_settings(algorithm_label: str, ignored_settings: list[str]) -> None:
    """Raise `InputError` if there are `ignored_settings`, which the algorithm does not read."""
    if not ignored_settings:
        return
    names = ", ".join(map(spell, ignored_settings))
    message = f"The algorithm {algorithm_label} has no use for {names}."
    if parse_label(algorithm_label)[0] == Auto.name:
        message += (
            " It chooses its own operators, rates and population. "
            f"Omit {spell('algorithm')} to run a classic algorithm with these settings."
        )
        if "mutation" in ignored_settings:
            message += " To make auto use a mutation, return it from the hook ga_mutation."
    raise InputError(message)


def _reject_multi_objective_goal(
    problem: LoadedProblem, layers: Iterable[Mapping[str, object]]
) -> None:
    objective_count = problem.fitness.objective_count
    for layer in layers:
        goal = layer.get("stop_fitness")
        if objective_count > 1 and goal is not None and str(goal) != "null":
            raise InputError(
                f"{spell('stop_fitness')} requires one objective, but the problem has "
                f"{objective_count} objectives, got {truncate_repr(goal)}. "
                "Use Stop(when=) for a goal on a front."
            )

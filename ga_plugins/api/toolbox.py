"""`toolbox`: a problem as a DEAP toolbox, for a user's own evolution loop."""

from collections.abc import Callable
from copy import deepcopy
from functools import cached_property, lru_cache
from typing import Any

from ga_plugins.algorithms.engines.toolbox import create_toolbox
from ga_plugins.api.planning import resolve_plan
from ga_plugins.core.problem import Problem
from ga_plugins.exceptions import EvaluationError, InputError
from ga_plugins.genomes.base import Genes
from ga_plugins.genomes.toolbox import ToolboxGenome
from ga_plugins.plugins.loading import load_problem
from ga_plugins.runner.evaluation.scorer import Scorer
from ga_plugins.runner.executors.serialization import deserialize_object, serialize_object
from ga_plugins.utils import rng

TOOLBOX_SETTINGS = ("selection", "crossover", "mutation", "start")


def toolbox(problem: object, *, extensions: object = (), **settings: object) -> Any:
    """Return a DEAP toolbox for `problem` and `extensions`, with the same guards as a run.

    `settings` are `selection`, `crossover`, `mutation`, `start` and the problem's parameters. The
    toolbox has `population(n)`, `individual`, `evaluate`, `mate`, `mutate`, `select` and `clone`,
    and `value(individual)` for the decoded solution. It uses `random`, which the caller seeds.
    """
    loaded_problem, [user_layer] = load_problem(problem, [settings], extensions)
    if isinstance(loaded_problem.genome, ToolboxGenome):
        raise InputError("problem must be a plugin, got a DEAP toolbox, which needs no conversion.")
    for name in user_layer:
        if name not in TOOLBOX_SETTINGS:
            raise InputError(
                f"A toolbox has no use for {name}, which your own loop controls. "
                f"Its settings are {', '.join(TOOLBOX_SETTINGS)}."
            )
    # The user's loop may select survivors, and mu-plus-lambda accepts every selection operator.
    may_select_survivors = "selection" in settings or loaded_problem.fitness.objective_count > 1
    algorithm = "mu-plus-lambda" if may_select_survivors else "simple"
    plan = resolve_plan(loaded_problem, user_layer, {"algorithm": algorithm})
    deap_toolbox = create_toolbox(plan)
    clone_genes_and_fitness = deap_toolbox.clone

    def clone_individual(individual: object) -> object:
        clone = clone_genes_and_fitness(individual)
        attributes = {name: value for name, value in vars(individual).items() if name != "fitness"}
        vars(clone).update(deepcopy(attributes))
        return clone

    deap_toolbox.register("evaluate", _ToolboxEvaluator(loaded_problem).evaluate_individual)
    deap_toolbox.register("clone", clone_individual)
    deap_toolbox.register("value", plan.genome.decode)
    return deap_toolbox


class _ToolboxEvaluator:
    """Implement `toolbox.evaluate`. It is picklable, even with a lambda, for a pool's `map`."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._scorer = Scorer(problem, rng.RandomStreams(0))

    def evaluate_individual(self, individual: Genes) -> tuple[float, ...]:
        """Repair `individual`, and return its violation, if constrained, and its objectives."""
        problem = self._problem
        if problem.needs_repair and (fault := problem.repair_genes(individual)):
            raise InputError(f"The individual is invalid, even after its repair: {fault}.")
        result = self._scorer.score_unseeded([individual])
        if result.failures:
            solution = problem.genome.decode(individual)
            raise EvaluationError.from_failure(solution, *result.failures[0])
        fitness = problem.fitness
        if result.has_constraints and not fitness.is_constrained:
            raise InputError(
                "DEAP fixes the fitness weights before the first evaluation, so a toolbox cannot "
                "take constraints from an Evaluation. Pass them as violation= or equality=."
            )
        violation, *objectives = (result.scores[0] * (1.0, *fitness.signs)).tolist()
        return (violation, *objectives) if fitness.is_constrained else tuple(objectives)

    @cached_property
    def _serialized_loader(self) -> bytes:
        return serialize_object(self._problem.get_loader())

    def __reduce__(self) -> tuple[Callable[[bytes], _ToolboxEvaluator], tuple[bytes]]:
        return _deserialize_evaluator, (self._serialized_loader,)


@lru_cache(maxsize=1)
def _deserialize_evaluator(serialized_loader: bytes) -> _ToolboxEvaluator:
    with rng.preserve_random_state():
        return _ToolboxEvaluator(deserialize_object(serialized_loader)())

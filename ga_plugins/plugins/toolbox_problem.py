"""The problem plugin that a DEAP toolbox becomes."""

import inspect
from collections.abc import Mapping
from functools import partial
from operator import attrgetter
from types import ModuleType

from deap import base, creator, tools

from ga_plugins.algorithms.generate_update import GenerateUpdate
from ga_plugins.algorithms.method import SearchMethod
from ga_plugins.core.fitness import Fitness, Maximize, Minimize, Pareto
from ga_plugins.genomes.toolbox import ToolboxGenome
from ga_plugins.operators.specs import OperatorSpec
from ga_plugins.operators.toolbox_registry import iter_toolbox_operators
from ga_plugins.plugins.hooks import hookimpl
from ga_plugins.runner.executors.reducers import Reduction

SURVIVOR_SELECTIONS = (tools.selBest, tools.selNSGA2, tools.selNSGA3, tools.selSPEA2)
"""Under eaSimple they return the whole population, so the search has no selection pressure."""


class ToolboxProblem:
    """The hooks for `toolbox`, which is the `attribute` of `module` if it was loaded by name."""

    def __init__(self, toolbox: base.Toolbox, module: ModuleType | None, attribute: str) -> None:
        self._toolbox, self._module, self._attribute = toolbox, module, attribute
        self._genome = ToolboxGenome(toolbox)

    @hookimpl
    def ga_individual(self) -> ToolboxGenome:
        return self._genome

    @hookimpl
    def ga_fitness(self) -> Fitness:
        genome = self._genome
        evaluate = getattr(self._toolbox, "evaluate", None)
        function = partial(ToolboxGenome.evaluate_individual, genome, evaluate)
        if len(genome.weights) > 1:
            return Pareto(function, ["max" if weight > 0 else "min" for weight in genome.weights])
        return Maximize(function) if genome.weights[0] > 0 else Minimize(function)

    @hookimpl
    def ga_defaults(self) -> Mapping[str, object]:
        select = getattr(self._toolbox, "select", None)
        algorithm = "simple"
        if self._genome.has_strategy:
            algorithm = GenerateUpdate.name
        elif getattr(select, "func", select) in SURVIVOR_SELECTIONS:
            algorithm = "mu-plus-lambda"
        return {"algorithm": algorithm, **self._genome.get_operator_names()}

    @hookimpl
    def ga_operators(self) -> list[OperatorSpec]:
        return list(iter_toolbox_operators(self._toolbox))

    @hookimpl
    def ga_algorithms(self) -> list[type[SearchMethod]]:
        return [GenerateUpdate] if self._genome.has_strategy else []

    def __reduce__(self) -> Reduction:
        if self._module:
            return load_toolbox_problem, (self._module, self._attribute)
        # The toolbox's functions may refer to any class as an attribute of `creator`.
        classes = {
            name: value
            for name, value in vars(creator).items()
            if isinstance(value, creator.MetaCreator)
        }
        return _restore_problem, (self._toolbox, classes)


def load_toolbox_problem(module: ModuleType, attribute: str) -> ToolboxProblem:
    """Return the plugin for the toolbox that is `attribute` of `module`."""
    return _create_problem_class(module)(attrgetter(attribute)(module), module, attribute)


def create_toolbox_problem(toolbox: base.Toolbox) -> ToolboxProblem:
    """Return the plugin for `toolbox`, which the caller holds in memory."""
    evaluate = getattr(toolbox, "evaluate", None)
    module = inspect.getmodule(getattr(evaluate, "func", evaluate))
    return _create_problem_class(module)(toolbox, None, "")


def _create_problem_class(module: ModuleType | None) -> type[ToolboxProblem]:
    """Return a subclass in `module`, because a plugin's module locates its code and data files."""
    members = {"__module__": module.__name__ if module else __name__, "__doc__": "A DEAP toolbox."}
    return type(ToolboxProblem.__name__, (ToolboxProblem,), members)


def _restore_problem(toolbox: base.Toolbox, classes: Mapping[str, type]) -> ToolboxProblem:
    vars(creator).update(classes)
    return create_toolbox_problem(toolbox)

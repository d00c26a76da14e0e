"""The hook specifications."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ga_plugins.algorithms.method import SearchMethod
    from ga_plugins.core.fitness import Fitness
    from ga_plugins.core.result import Result
    from ga_plugins.core.stop import Stop
    from ga_plugins.genomes.base import Genome
    from ga_plugins.operators.registry import OperatorRequest
    from ga_plugins.operators.specs import OperatorSpec
    from ga_plugins.runner.progress import Progress

hookimpl = pluggy.HookimplMarker("ga_plugins")
hookspec = pluggy.HookspecMarker("ga_plugins")


class ProblemHooks:
    """Only the run's one problem implements these."""

    @hookspec(firstresult=True)
    def ga_individual(self) -> Genome | None:
        """Return the genome, which defines the genes of an individual."""

    @hookspec(firstresult=True)
    def ga_fitness(self) -> Fitness | None:
        """Return `Minimize(f)`, `Maximize(f)` or `Pareto(f, directions)`."""

    @hookspec(firstresult=True)
    def ga_mutation(self) -> OperatorRequest | None:
        """Return an `Operator`, a `Mutation`, or a DEAP-style function of one individual.

        A list offers several of those. For `Mixed`, a dict gives one for each part that it names.
        """

    @hookspec(firstresult=True)
    def ga_termination(self) -> Stop | None:
        """Return a `Stop`."""

    @hookspec(firstresult=True)
    def ga_defaults(self) -> Mapping[str, object] | None:
        """Return the problem's default settings."""

    @hookspec(firstresult=True)
    def ga_repair(self, genes: object) -> object:
        """Repair `genes` before each evaluation, in place or by returning them."""

    @hookspec(firstresult=True)
    def ga_improve(self, genes: object, score: Callable[[object], object]) -> object:
        """Run a local search from `genes`, and return their replacement. `score` uses budget."""

    @hookspec(firstresult=True)
    def ga_validate(self, settings: Mapping[str, object]) -> None:
        """Raise `InputError` if the problem cannot run with the resolved `settings`."""

    @hookspec(firstresult=True)
    def ga_summary(self, best: object, memory: dict[str, object]) -> Mapping[str, object] | None:
        """Return named metrics of the solution `best`. For `Pareto`, `best` is the front."""

    @hookspec(firstresult=True)
    def ga_plot(self, best: object, axes: Axes) -> None:
        """Draw the solution `best` on the matplotlib `axes`."""


class ExtensionHooks:
    """Extensions implement these, and a problem may."""

    @hookspec
    def ga_operators(self) -> Iterable[OperatorSpec] | None:
        """Return `Crossover`, `Mutation` and `Selection` entries."""

    @hookspec
    def ga_algorithms(self) -> Iterable[type[SearchMethod]] | None:
        """Return subclasses of `Algorithm` or `Optimizer`."""

    @hookspec
    def ga_metrics(self, progress: Progress) -> Mapping[str, float] | None:
        """Return named metrics of `progress`, for the history and the reports."""

    @hookspec
    def ga_generation(self, progress: Progress) -> None:
        """Observe `progress` after each generation."""

    @hookspec
    def ga_finish(self, result: Result) -> None:
        """Observe the final `result`."""


PROBLEM_HOOKS = [name for name in vars(ProblemHooks) if name.startswith("ga_")]
EXTENSION_HOOKS = [name for name in vars(ExtensionHooks) if name.startswith("ga_")]

"""Everything that a run needs, checked before the first evaluation."""

from dataclasses import dataclass, replace
from typing import Self

from ga_plugins.algorithms.method import SearchMethod
from ga_plugins.core.fitness import Fitness
from ga_plugins.core.problem import Problem
from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.registry import OperatorRegistry
from ga_plugins.settings import Settings
from ga_plugins.utils.values import convert_to_json

DEFAULT_POPULATION = 100


@dataclass(frozen=True)
class Plan:
    """A problem and its resolved settings. One plan can serve many runs."""

    problem: Problem
    settings: Settings
    """The operators and the algorithm are given here by their labels."""
    operator_registry: OperatorRegistry
    selection: BoundOperator | None
    crossover: BoundOperator | None
    mutation: BoundOperator | None
    start: list[Genes]
    ignored_settings: list[str]
    """The settings that the user gave and the algorithm has no use for."""
    algorithm: SearchMethod
    """Each run takes a copy."""

    @property
    def genome(self) -> Genome:
        return self.problem.genome

    @property
    def fitness(self) -> Fitness:
        return self.problem.fitness

    @property
    def size(self) -> int:
        return self.settings.population or DEFAULT_POPULATION

    @property
    def has_mutation(self) -> bool:
        return bool(self.mutation and self.settings.mutpb != 0 and not self.mutation.is_no_op)

    @property
    def has_crossover(self) -> bool:
        return bool(self.crossover and self.settings.cxpb and not self.crossover.is_no_op)

    def replace_seed(self, seed: int) -> Self:
        return replace(self, settings=replace(self.settings, seed=seed))

    def describe(self) -> dict[str, object]:
        """Return every setting and parameter in JSON's types, as `run` would accept them."""
        settings = vars(self.settings) | {"out": None}  # A directory serves one run
        cluster = settings["cluster"]
        settings["cluster"] = getattr(getattr(cluster, "scheduler", None), "address", cluster)
        description: dict[str, object] = convert_to_json(settings | dict(self.problem.parameters))
        return description

    def find_array_engine_obstacle(self) -> str | None:
        """Return why the array engine cannot run this plan, or None if it can."""
        if not isinstance(self.genome, Vector):
            return f"{type(self.genome).__name__} is not a fixed number of numeric genes"
        if self.algorithm.deap_only:
            return f"{self.algorithm.name} stays on the deap engine: {self.algorithm.deap_only}"
        for operator in (self.crossover, self.mutation):
            if operator and operator.spec.adaptive:
                return f"{operator.spec.name} keeps step sizes beside the genes"
        return None

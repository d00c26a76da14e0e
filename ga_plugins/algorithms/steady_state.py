"""A steady-state genetic algorithm, which can go on before a generation has ended."""

from collections.abc import Sized
from dataclasses import dataclass

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.algorithms.plan import Plan
from ga_plugins.genomes.base import Genome


@dataclass
class SteadyState(Algorithm):
    """A few `children` at a time compete with the worst individuals."""

    name = "steady-state"
    supports_pending = True
    children: int = 10

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return {} if objectives == 1 else {"selection": "selTournamentDCD"}

    def count_children(self, population: int) -> int:
        return self.children

    def check(self, plan: Plan) -> None:
        self.require(self.children >= 1, "at least 1 child", f"children={self.children}")

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        children = engine.breed(population, self.children)
        return engine.best(engine.score(engine.join(children, population)), engine.size)

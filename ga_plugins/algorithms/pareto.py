"""Multi-objective algorithms, which differ in their parent and survivor selections."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import ClassVar

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.algorithms.plan import Plan
from ga_plugins.genomes.base import Genome


@dataclass
class NSGA2(Algorithm):
    """Select survivors by non-dominated rank, then by crowding distance."""

    name = "nsga2"
    uses_only_engine_rng = True
    parent_selection: ClassVar[str] = "selTournamentDCD"

    @property
    def survivor_selection(self) -> str:
        return "selNSGA2:nd=log"

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        settings = {
            "population": 100,
            "selection": self.parent_selection,
            "cxpb": 0.9,
            "mutpb": 1.0,
        }
        if genome.kind == "reals" and getattr(genome, "bounded", False):
            settings["crossover"] = "cxSimulatedBinaryBounded"
            settings["mutation"] = "mutPolynomialBounded"
        return settings

    def check(self, plan: Plan) -> None:
        objective_count = plan.fitness.objective_count
        self.require(
            objective_count > 1,
            f"a Pareto fitness of several objectives, got objectives={objective_count}",
        )
        plan.operator_registry.bind_operator("selection", self.survivor_selection)

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        children = engine.breed(population, engine.size)
        combined_population = engine.score(engine.join(population, children))
        return engine.select(combined_population, engine.size, self.survivor_selection)


@dataclass
class NSGA3(NSGA2):
    """Select survivors by rank, then by reference directions of `p` divisions (0: automatic)."""

    name = "nsga3"
    parent_selection = "selRandom"
    p: int = 0

    @property
    def survivor_selection(self) -> str:
        return f"selNSGA3:p={self.p}"


@dataclass
class SPEA2(NSGA2):
    """Select survivors by strength, then by the distance to their neighbours."""

    name = "spea2"

    @property
    def survivor_selection(self) -> str:
        return "selSPEA2"

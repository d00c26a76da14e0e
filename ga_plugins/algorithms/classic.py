"""DEAP's three loops, one generation per step. Each makes the same random draws as DEAP's."""

from collections.abc import Sized
from dataclasses import dataclass

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.algorithms.plan import Plan
from ga_plugins.genomes.base import Genome

DEFAULT_OFFSPRING_PER_PARENT = 4  # of mu-comma-lambda


@dataclass
class Simple(Algorithm):
    """eaSimple: select, cross and mutate a whole new population, keeping `elites` unchanged."""

    name = "simple"
    uses_only_engine_rng = True
    elites: int = 0

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return {} if objectives == 1 else {"selection": "selTournamentDCD"}

    def check(self, plan: Plan) -> None:
        self.require(
            0 <= self.elites < plan.size,
            f"0 <= elites < population, got elites={self.elites}, population={plan.size}",
        )

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        children = engine.breed(population, engine.size - self.elites)
        if self.elites:
            children = engine.join(engine.best(population, self.elites), children)
        return engine.score(children)


@dataclass
class MuPlusLambda(Algorithm):
    """eaMuPlusLambda: select from the parents and their `offspring` (0: as many as parents)."""

    name = "mu-plus-lambda"
    has_exclusive_variation = uses_only_engine_rng = True
    offspring: int = 0

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        selection = "selBest" if objectives == 1 else "selNSGA2:nd=log"
        return {"selection": selection, "cxpb": 0.5, "mutpb": 0.5}

    def count_children(self, population: int) -> int:
        return self.offspring or population

    def culls(self, population: int) -> bool:
        return True

    def check(self, plan: Plan) -> None:
        self.require(self.offspring >= 0, f"offspring >= 0, got offspring={self.offspring}")

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        children = engine.vary_or(population, self.count_children(engine.size))
        return engine.select(engine.score(engine.join(population, children)), engine.size)


@dataclass
class MuCommaLambda(MuPlusLambda):
    """eaMuCommaLambda: select from the `offspring` alone (0: four per parent)."""

    name = "mu-comma-lambda"

    def count_children(self, population: int) -> int:
        return self.offspring or DEFAULT_OFFSPRING_PER_PARENT * population

    def culls(self, population: int) -> bool:
        return self.count_children(population) > population

    def check(self, plan: Plan) -> None:
        self.require(
            self.count_children(plan.size) >= plan.size,
            f"offspring >= population, got offspring={self.offspring}, population={plan.size}",
        )

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        children = engine.vary_or(population, self.count_children(engine.size))
        return engine.select(engine.score(children), engine.size)

"""The single-objective algorithms of the parrot and weasel problems, usable on any problem."""

from collections.abc import Sized
from dataclasses import dataclass

import numpy as np

from ga_plugins.algorithms.base import VARIATION, Algorithm
from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.algorithms.plan import Plan
from ga_plugins.genomes.base import Genome

MUTATION_ONLY_SETTINGS = {"crossover": "none", "mutpb": 1.0}


@dataclass
class Truncation(Algorithm):
    """Keep the best fraction `retain` and others with probability `lucky`; refill with mutants."""

    name = "truncation"
    uses = VARIATION
    uses_only_engine_rng = True
    retain: float = 0.2
    lucky: float = 0.2

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return dict(MUTATION_ONLY_SETTINGS)

    def _count_retained(self, population_size: int) -> int:
        return max(1, round(self.retain * population_size))

    def check(self, plan: Plan) -> None:
        objective_count = plan.fitness.objective_count
        self.require(objective_count == 1, f"one objective, got objectives={objective_count}")
        self.require(0 < self.retain < 1, f"0 < retain < 1, got retain={self.retain}")
        self.require(0 <= self.lucky < 1, f"0 <= lucky < 1, got lucky={self.lucky}")
        self.require(
            self._count_retained(plan.size) < plan.size,
            f"population > retained count, got retain={self.retain}, population={plan.size}",
        )

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        size, rng = engine.size, engine.rng
        is_survivor = rng.random(size) < self.lucky
        is_survivor[: self._count_retained(size)] = True
        survivors = engine.take(engine.best(population, size), np.flatnonzero(is_survivor))
        if child_count := size - len(survivors):
            parents = engine.take(survivors, rng.integers(len(survivors), size=child_count))
            return engine.score(engine.join(survivors, engine.vary(parents)))
        return engine.score(survivors)


@dataclass
class Brood(Algorithm):
    """Start from one individual, create `children` per parent, and keep only the best children."""

    name = "brood"
    uses = VARIATION
    uses_only_engine_rng = True
    children: int = 100

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return {**MUTATION_ONLY_SETTINGS, "population": 10}

    def count_children(self, population: int) -> int:
        return population * self.children

    def check(self, plan: Plan) -> None:
        objective_count = plan.fitness.objective_count
        self.require(objective_count == 1, f"one objective, got objectives={objective_count}")
        self.require(self.children >= 2, f"children >= 2, got children={self.children}")
        self.require(
            plan.has_mutation or len(plan.start) > 1,
            f"a mutation or at least 2 start solutions, got no mutation and {len(plan.start)}",
        )

    def start[P: Sized](self, engine: Engine[P]) -> P:
        return engine.score(engine.first(1))

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        parents = engine.take(population, np.arange(len(population)).repeat(self.children))
        children = engine.score(engine.vary(parents))
        return engine.best(children, min(engine.size, len(children)))

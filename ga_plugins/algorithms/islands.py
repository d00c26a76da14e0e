"""`islands`: several populations that evolve separately, and send their best around a ring."""

from collections.abc import Sized
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np
from deap import tools

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.algorithms.method import Environment, SearchMethod
from ga_plugins.algorithms.plan import Plan
from ga_plugins.genomes.base import Genome
from ga_plugins.operators.ranking import compute_selection_costs
from ga_plugins.operators.selection.nsga2 import select_nsga2_rows
from ga_plugins.operators.selection.ordering import select_best_rows

MIN_ISLANDS, MAX_ISLANDS = 2, 1000


@dataclass
class Islands(Algorithm):
    """`count` populations of an `algorithm`, which trade `migrants` `every` few generations."""

    name = "islands"
    count: int = 4
    every: int = 10
    migrants: int = 2
    algorithm: str = ""

    def resolve_parameters(self, environment: Environment) -> SearchMethod:
        inner = environment.create_method(self.algorithm or environment.default_classic_label)
        is_generational = isinstance(inner, Algorithm) and not isinstance(inner, Islands)
        self.require(is_generational, "a population algorithm", inner.name)
        assert isinstance(inner, Algorithm)
        self.require(
            MIN_ISLANDS <= self.count <= MAX_ISLANDS,
            f"a count of {MIN_ISLANDS} to {MAX_ISLANDS:,}",
            f"count={self.count}",
        )
        self.inner = inner
        self._island_algorithms = [deepcopy(inner) for _ in range(self.count)]
        self.uses, self.deap_only = inner.uses, inner.deap_only
        self.has_exclusive_variation = inner.has_exclusive_variation
        return self

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return self.inner.defaults(genome, objectives)

    def culls(self, population: int) -> bool:
        return self.inner.culls(population)

    def count_children(self, population: int) -> int:
        return self.count * self.inner.count_children(population)

    def check(self, plan: Plan) -> None:
        self.inner.check(plan)
        self.require(
            self.every >= 1, "migrations at least 1 generation apart", f"every={self.every}"
        )
        self.require(
            0 <= self.migrants <= plan.size,
            f"0 to {plan.size} migrants",
            f"migrants={self.migrants}",
        )

    def start[P: Sized](self, engine: Engine[P]) -> P:
        islands = [
            engine.score_unscored(algorithm.start(engine)) for algorithm in self._island_algorithms
        ]
        return self._join_islands(engine, islands, age=0)

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        groups, age = self._split_indices(len(population)), self.state.get("age", 0)
        if age and age % self.every == 0:
            self._exchange_migrants(engine, population, groups)
        islands = []
        states = self.state.get("islands", [{}] * self.count)
        for algorithm, state, group in zip(self._island_algorithms, states, groups, strict=True):
            algorithm.state = state
            island = engine.take(population, np.array(group))
            if not algorithm.converged:
                island = engine.score_unscored(algorithm.step(engine, island))
            islands.append(island)
        self.converged = all(algorithm.converged for algorithm in self._island_algorithms)
        return self._join_islands(engine, islands, age + 1)

    def _split_indices(self, population_size: int) -> list[list[int]]:
        """Return the indices of each island's individuals."""
        sizes = self.state.get("sizes", [])
        if sum(sizes) == population_size:
            return [list(range(*bounds)) for bounds in pairwise(accumulate(sizes, initial=0))]
        # Earlier data has joined the population, or the problem has changed.
        indices = np.resize(np.arange(population_size), max(population_size, self.count))
        return [indices[island :: self.count].tolist() for island in range(self.count)]

    def _join_islands[P: Sized](self, engine: Engine[P], islands: list[P], age: int) -> P:
        states = [algorithm.state for algorithm in self._island_algorithms]
        self.state = {"age": age, "sizes": list(map(len, islands)), "islands": states}
        return reduce(engine.join, islands)

    def _exchange_migrants[P: Sized](
        self, engine: Engine[P], population: P, groups: list[list[int]]
    ) -> None:
        """The best of each island replace the worst of the next. DEAP moves their indices."""
        costs = compute_selection_costs(engine.get_score_rows(population), engine.is_constrained)
        select_rows = select_best_rows if costs.shape[1] == 1 else select_nsga2_rows

        def select_best(group: list[int], count: int) -> list[int]:
            if not count:
                return []
            return [group[row] for row in select_rows(costs[group], count, engine.rng)]

        def select_worst(group: list[int], count: int) -> list[int]:
            return sorted(set(group) - set(select_best(group, len(group) - count)))

        tools.migRing(groups, min(self.migrants, *map(len, groups)), select_best, select_worst)

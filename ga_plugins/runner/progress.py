"""The view of a run that observers and stop rules receive."""

from collections.abc import Sized
from functools import cached_property
from typing import Any

from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.core.result import Row
from ga_plugins.core.state import RunState


class Progress:
    """A snapshot of a run. It returns copies, so modifying them does not affect the search."""

    def __init__[P: Sized](
        self, state: RunState, engine: Engine[P], population: P, seconds: float
    ) -> None:
        self._engine, self._population = engine, population
        self._best = best = state.best
        self.problem: str = engine.plan.problem.name
        self.generation: int = max(state.generation, 0)
        self.evaluations: int = state.evaluation_count
        self.failures: int = state.failure_count
        self.seconds: float = seconds
        self.stagnation: int = self.generation - state.last_improved_generation
        """Generations since the last improvement."""
        self.fitness: float | None = (
            engine.fitness.convert_to_objectives(best.scores) if best else None
        )
        """The best score so far. With several objectives it is None, as is `best`."""
        self.feasible: bool = best is not None and best.violation == 0
        self.memory: Row = state.memory
        """The observers' own data, in JSON's types. They are saved, and passed to `ga_summary`."""

    @cached_property
    def best(self) -> Any:
        """The best solution so far."""
        return self._engine.genome.decode(self._best.genes) if self._best else None

    @cached_property
    def settings(self) -> Row:
        """Every setting and parameter, resolved."""
        return self._engine.plan.describe()

    @cached_property
    def population(self) -> list[Any]:
        """The solutions of this generation."""
        return list(map(self._engine.genome.decode, self._engine.genes(self._population)))

    @cached_property
    def scores(self) -> list[Any]:
        """The fitness of each solution in `population`."""
        rows = self._engine.get_score_rows(self._population).tolist()
        return list(map(self._engine.fitness.convert_to_objectives, rows))

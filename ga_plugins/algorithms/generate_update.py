"""`generate-update`: DEAP's eaGenerateUpdate, for a toolbox with a strategy."""

from collections.abc import Callable, Sized
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.algorithms.plan import Plan
from ga_plugins.genomes.toolbox import ToolboxGenome, get_strategy, get_strategy_state
from ga_plugins.operators.ranking import compute_selection_costs
from ga_plugins.utils import rng


@dataclass
class GenerateUpdate(Algorithm):
    """eaGenerateUpdate: call `generate` and `update` on a copy of the toolbox's strategy."""

    name = "generate-update"
    uses = frozenset()

    def __post_init__(self) -> None:
        self._methods: tuple[Callable[..., Any], Callable[..., Any]] | None = None

    def check(self, plan: Plan) -> None:
        assert isinstance(plan.genome, ToolboxGenome)
        toolbox = plan.genome.toolbox
        strategy = get_strategy(toolbox.generate)
        self.require(
            hasattr(strategy, "__dict__") and strategy is get_strategy(toolbox.update),
            "generate and update to be methods of one object, whose attributes it can save",
            f"generate={toolbox.generate!r} and update={toolbox.update!r}",
        )
        self.require(not plan.start, "no start solutions", f"{len(plan.start)}")

    def start[P: Sized](self, engine: Engine[P]) -> P:
        # DEAP's loop has no generation 0, so this individual must not advance the generators.
        with rng.preserve_random_state():
            population = engine.first(1)
        return engine.score(population)

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        genome = engine.genome
        assert isinstance(genome, ToolboxGenome)
        if self._methods is None:
            self._methods = deepcopy((genome.toolbox.generate, genome.toolbox.update))
            if self.state:
                saved_attributes = genome.codec.load_value(self.state["strategy"])
                vars(get_strategy(self._methods[0])).update(saved_attributes)
        generate, update = self._methods
        individuals = generate()
        indices_by_id = {id(individual): index for index, individual in enumerate(individuals)}
        children = engine.score(engine.adopt(list(map(genome.convert_to_genes, individuals))))
        costs = compute_selection_costs(engine.get_score_rows(children), engine.is_constrained)
        for individual, values in zip(individuals, costs * engine.fitness.signs, strict=True):
            individual.fitness.values = tuple(values.tolist())
        update(individuals)
        self.state = {"strategy": genome.codec.dump_value(get_strategy_state(generate))}
        # `update` may sort its argument, which DEAP's loop returns.
        if len(individuals) == len(children) and set(map(id, individuals)) == set(indices_by_id):
            return engine.take(children, np.array([indices_by_id[id(x)] for x in individuals]))
        return children

"""`cma`: DEAP's CMA-ES, with bounds and a stop rule added."""

import math
from collections.abc import Sized
from dataclasses import dataclass
from typing import Literal

import numpy as np
from deap import cma

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.engines.base import Engine
from ga_plugins.algorithms.method import Environment, SearchMethod
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.cma_es import MIN_POPULATION, RestartingCMA
from ga_plugins.algorithms.portfolio.cma_strategies import (
    STRATEGY_FIELDS,
    fold_into_bounds,
    get_default_population,
    unfold_from_bounds,
)
from ga_plugins.genomes.base import Genome, Individual
from ga_plugins.genomes.reals import Reals
from ga_plugins.operators.ranking import compute_selection_costs

MAX_GENES = 2000
DEFAULT_SIGMA = 0.25
COST_TOLERANCE = 1e-13
MIN_STEP, MAX_STEP, MAX_AXIS_RATIO, DIVERGENT_STEP = 1e-13, 1e100, 1e7, 1000
BASE_FLAT_GENERATION_LIMIT = 10


@dataclass
class CMA(Algorithm):
    """CMA-ES for reals. `sigma` is the widest gene's first step (0: a quarter of its range).

    With `restarts=ipop` it starts again, with twice the population, whenever it has converged.
    Its first step is then a fifth of the range, unless `sigma` is given.
    """

    name = "cma"
    uses = frozenset({"population"})
    sigma: float = 0.0
    restarts: Literal["ipop"] | None = None

    def __post_init__(self) -> None:
        self._strategy: cma.Strategy | None = None

    def resolve_parameters(self, environment: Environment) -> SearchMethod:
        return RestartingCMA(self.sigma) if self.restarts else self

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return {"population": get_default_population(genome.size)}

    def check(self, plan: Plan) -> None:
        genome, objective_count = plan.genome, plan.fitness.objective_count
        self.require(isinstance(genome, Reals), "Reals", type(genome).__name__)
        assert isinstance(genome, Reals)
        self.require(objective_count == 1, "one objective", f"{objective_count} objectives")
        self.require(genome.size <= MAX_GENES, f"at most {MAX_GENES} genes", str(genome.size))
        self.require(np.any(genome.scale_ranges(1.0)), "a gene whose range is not 0")
        self.require(
            plan.size >= MIN_POPULATION,
            f"a population of at least {MIN_POPULATION}",
            f"population={plan.size}",
        )
        self.require(self.sigma >= 0, "a positive sigma", f"sigma={self.sigma}")

    def start[P: Sized](self, engine: Engine[P]) -> P:
        return engine.score(engine.first(1))

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        genome = engine.genome
        assert isinstance(genome, Reals)
        # The search runs in units of each gene's range, over the genes that are free to move.
        low = np.broadcast_to(genome.low, genome.n)
        width = np.broadcast_to(genome.scale_ranges(1.0), genome.n)
        is_free = width > 0
        if self._strategy is None:
            [best_genes] = engine.genes(engine.best(population, 1))
            mean = (np.array(best_genes) - low)[is_free] / width[is_free]
            mean = unfold_from_bounds(mean) if genome.bounded else mean
            sigma = self.sigma / width.max() or DEFAULT_SIGMA
            self._strategy = cma.Strategy(mean, sigma, lambda_=engine.size)
        strategy = self._strategy
        # Each step starts from the saved form of the state, so that a resumed run rounds alike.
        for name in self.state.keys() & STRATEGY_FIELDS:
            setattr(strategy, name, self.state[name].copy())

        samples = strategy.generate(Individual)
        genes = np.tile(low, (len(samples), 1))
        genes[:, is_free] += width[is_free] * (
            fold_into_bounds(samples) if genome.bounded else samples
        )
        genome.clip_rows(genes)
        children = engine.score(engine.adopt(genes))
        scores = engine.get_score_rows(children)
        costs = compute_selection_costs(scores, engine.is_constrained)[:, 0]
        for sample, cost in zip(samples, costs.tolist(), strict=True):
            sample.fitness = -cost
        with np.errstate(all="ignore"):
            strategy.update(samples)

        # Near a minimum that is not 0, rounding keeps the costs from ever being quite equal.
        is_flat = math.isclose(costs.min(), costs.max(), rel_tol=COST_TOLERANCE)
        flat_generation_count = self.state.get("flat", 0) + 1 if is_flat else 0
        self.state = {
            name: np.array(getattr(strategy, name), order="C") for name in STRATEGY_FIELDS
        }
        self.state |= {"flat": np.array(flat_generation_count), "bounded": genome.bounded}
        return children

    def _get_step_length(self) -> float:
        return float(self.state["sigma"] * self.state["diagD"].max())

    @property
    def converged(self) -> bool:  # type: ignore[override]
        """Whether the steps or the costs no longer differ, or the next update would overflow."""
        if not self.state:
            return False
        axes = self.state["diagD"]
        if not (
            MIN_STEP < self._get_step_length() < MAX_STEP
            and axes.max() < MAX_AXIS_RATIO * axes.min()
        ):
            return True
        return bool(self.state["flat"] >= BASE_FLAT_GENERATION_LIMIT + len(axes))

    @property
    def convergence_reason(self) -> str:  # type: ignore[override]
        """Steps far longer than the initial range follow a slope that has no end."""
        has_converged = self._get_step_length() < DIVERGENT_STEP or self.state.get("bounded")
        return "converged" if has_converged else "diverged"

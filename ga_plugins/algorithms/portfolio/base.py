"""What the built-in optimizers share."""

import math
from dataclasses import dataclass
from functools import cached_property

from ga_plugins.algorithms.optimizer import Context, Optimizer
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.algorithms.portfolio.variation import Variation
from ga_plugins.core.scores import EvaluatedIndividual


class BuiltinOptimizer(Optimizer):
    """An optimizer that starts from the best evaluated solution, and restarts when it converges."""

    is_self_contained = True
    initial_sample_size = 1
    state_version = 2

    def setup(self, context: Context) -> None:
        self.context, self.rng = context, context.rng

    @property
    def best(self) -> EvaluatedIndividual:
        """The best individual of the run. The initial sample ensures that there is one."""
        return self.context.elite[0]

    @property
    def restart_count(self) -> int:
        """How often it has converged or stalled."""
        return int(self.state.restart_count)

    def estimate_candidate_seconds(self) -> float:
        """Return a deterministic estimate of its CPU time for a candidate, unless negligible."""
        return 0.0

    @cached_property
    def cube(self) -> UnitCube:
        return UnitCube(self.context.genome)

    @cached_property
    def variation(self) -> Variation:
        return Variation.from_problem(self.context)

    def require_single_objective(self, plan: Plan) -> None:
        count = plan.fitness.objective_count
        self.require(count == 1, "one objective", f"{count} objectives")

    def require_numeric_genes(self, plan: Plan) -> UnitCube:
        """Require one objective and genes that are numbers, and return their unit cube."""
        self.require_single_objective(plan)
        cube = UnitCube(plan.genome)
        self.require(cube.dimension, "genes that are numbers", repr(plan.genome))
        return cube

    def require_population(self, plan: Plan, minimum: int) -> None:
        requirement = f"a population of at least {minimum}"
        self.require(plan.size >= minimum, requirement, f"population={plan.size}")


@dataclass
class MutationOptimizer(BuiltinOptimizer):
    """Varies one solution by the mutation setting, or, if `adaptive`, by moves that it learns."""

    adaptive: bool = False

    def __post_init__(self) -> None:
        self.uses = frozenset() if self.adaptive else frozenset({"mutation"})

    def check(self, plan: Plan) -> None:
        self.require_single_objective(plan)

    @cached_property
    def variation(self) -> Variation:
        if self.adaptive:
            return Variation.from_problem(self.context)
        return Variation(self.context, self.context.plan.mutation, is_custom=True)


def get_scores(individual: EvaluatedIndividual) -> tuple[float, ...]:
    """The sort key: the violation, then the costs."""
    return individual.scores


def get_feasible_cost(individual: EvaluatedIndividual) -> float:
    """Return the cost, or infinity where a constraint is violated."""
    return math.inf if individual.scores[0] else individual.scores[1]


def get_inequalities(individual: EvaluatedIndividual, tolerance: float) -> dict[str, float]:
    """Return each constraint as an amount that must be at most 0.

    An equality gives two, which allow it `tolerance` in either direction.
    """
    amounts = dict(individual.detail.violation)
    for name, amount in individual.detail.equality.items():
        amounts[f"{name}+"], amounts[f"{name}-"] = amount - tolerance, -amount - tolerance
    return amounts

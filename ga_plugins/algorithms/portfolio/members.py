"""The members of `auto`: which problems each is worth trying on, and its prior weight there.

The priors only start the allocation. `allocation.py` adjusts them by each member's progress.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from ga_plugins.algorithms.optimizer import Context
from ga_plugins.algorithms.portfolio.annealing import Annealing
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.coordinate_search import CoordinateSearch
from ga_plugins.algorithms.portfolio.differential_evolution import DifferentialEvolution
from ga_plugins.algorithms.portfolio.gaussian_process import GaussianProcess
from ga_plugins.algorithms.portfolio.hill_climbing import OnePlusOne
from ga_plugins.algorithms.portfolio.least_squares import LeastSquares
from ga_plugins.algorithms.portfolio.linkage import Linkage
from ga_plugins.algorithms.portfolio.mixed_cma import CatCMA
from ga_plugins.algorithms.portfolio.noisy_es import NoisyES
from ga_plugins.algorithms.portfolio.pareto_ga import ParetoGA
from ga_plugins.algorithms.portfolio.quadratic_cma import QuadraticCMA
from ga_plugins.algorithms.portfolio.reevaluation import Race
from ga_plugins.algorithms.portfolio.restarting_ga import RestartingGA
from ga_plugins.algorithms.portfolio.slsqp import SLSQP
from ga_plugins.algorithms.portfolio.surrogate import Surrogate
from ga_plugins.algorithms.portfolio.trust_region import TrustRegion
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.algorithms.portfolio.variation import Variation

GLOBAL_MODEL_SECONDS, GLOBAL_MODEL_EXPONENT = 5.0, 5
FULL_MODEL_BUDGET, MAX_MODEL_BUDGET, MODEL_BUDGET_PER_GENE = 200, 600, 70
SECONDS_PER_CUBED_GENE, SECONDS_PER_EVALUATION = 0.002, 4e-6
MIN_LOCAL_MODEL_LIMIT, MAX_LOCAL_MODEL_LIMIT, FULL_LOCAL_MODEL_BUDGET = 0.2, 2.0, 3000
MIN_NOISE_RELEVANCE = 0.2
FINAL_FRACTION, MAX_FINAL_FRACTION, MIN_FINAL_COUNT = 0.08, 0.3, 24
LOOKAHEAD_FACTOR = 10
"""A member is judged by whether it can warm up within this many times the evaluations so far."""


class Traits(NamedTuple):
    """What is known of a problem."""

    budget: int
    gene_count: int
    real_fraction: float
    ordered_fraction: float
    """If `is_numeric`, the fractions of the genes that are reals, and reals or integers."""
    is_numeric: bool
    """Whether every gene is a number or a choice."""
    has_custom_mutation: bool
    """If so, only the members that vary by that mutation may run."""
    has_mutation: bool
    has_local_search: bool
    is_multi_objective: bool
    is_constrained: bool
    is_noisy: bool
    is_rugged: bool = False
    """Whether the search has found unusually few improvements, as local optima are dense."""


def get_global_model_seconds(traits: Traits) -> float:
    """Return the estimated CPU time that a model of the whole search space may use.

    A small budget suggests an expensive fitness. The allowance falls slowly with the budget until
    the cheap members can make up for the model, and then steeply.
    """
    useful_budget: float = MODEL_BUDGET_PER_GENE * traits.gene_count
    if traits.is_numeric:  # The cheap members do well on bits and choices from the start.
        useful_budget *= traits.ordered_fraction
    if traits.is_multi_objective:
        useful_budget = MAX_MODEL_BUDGET
    useful_budget = min(max(useful_budget, FULL_MODEL_BUDGET), MAX_MODEL_BUDGET)
    return (
        GLOBAL_MODEL_SECONDS
        * min(FULL_MODEL_BUDGET / traits.budget, 1)
        * min(useful_budget / traits.budget, 1) ** GLOBAL_MODEL_EXPONENT
    )


def get_local_model_seconds(traits: Traits) -> float:
    """Return the estimated CPU time that a quadratic model may use."""
    limit = MAX_LOCAL_MODEL_LIMIT * min(FULL_LOCAL_MODEL_BUDGET / traits.budget, 1) ** 2
    base_seconds = min(
        SECONDS_PER_CUBED_GENE * traits.gene_count**3, max(limit, MIN_LOCAL_MODEL_LIMIT)
    )
    return get_global_model_seconds(traits) + base_seconds + SECONDS_PER_EVALUATION * traits.budget


def measure_traits(context: Context, cube: UnitCube, variation: Variation) -> Traits:
    dimension = cube.dimension
    return Traits(
        budget=context.budget,
        gene_count=dimension or context.genome.size,
        real_fraction=cube.real_count / dimension if dimension else 0.0,
        ordered_fraction=1 - cube.unordered_count / dimension if dimension else 0.0,
        is_numeric=dimension > 0,
        has_custom_mutation=variation.is_custom,
        has_mutation=variation.mutate is not None,
        has_local_search=bool(context.plan.settings.improve),
        is_multi_objective=context.objective_count > 1,
        is_constrained=context.is_constrained,
        is_noisy=context.is_noisy,
    )


class Member(NamedTuple):
    """One optimizer of `auto`. It is left out where its own `check` refuses the problem."""

    optimizer_class: type[BuiltinOptimizer]
    get_weight: Callable[[Traits], float]
    warm_up_per_gene: float = 0.0
    """The evaluations for each gene before it pays. With fewer to spend, its weight falls."""
    factory: Callable[[Traits], BuiltinOptimizer] | None = None
    noise_factor: float = 0.03
    """Multiplies its weight under noise that matters."""
    final_factor: float = 1.0
    """Multiplies its weight in the last part of the budget."""
    needs_noise: bool = False
    uses_mutation: bool = False
    suits_local_search: bool = False
    get_time_limit: Callable[[Traits], float] | None = None
    """Returns the estimated CPU time, in seconds, after which it is dropped."""
    failure_limit: float = math.inf
    """It is dropped after so many consecutive restarts without an improvement."""

    def create_optimizer(self, traits: Traits) -> BuiltinOptimizer:
        return self.factory(traits) if self.factory else self.optimizer_class()

    def is_applicable(self, traits: Traits) -> bool:
        if traits.has_custom_mutation or not (traits.has_mutation or traits.is_numeric):
            return self.uses_mutation and traits.has_mutation
        return self.suits_local_search or not traits.has_local_search

    def compute_prior(self, traits: Traits, evaluation_count: int, noise_relevance: float) -> float:
        """Return its weight before any progress. `noise_relevance` runs from 0 to 1."""
        if self.needs_noise:
            factor = max(noise_relevance, MIN_NOISE_RELEVANCE) if traits.is_noisy else 0.0
        else:
            factor = 1 + noise_relevance * (self.noise_factor - 1)
        if traits.budget - evaluation_count <= _count_final_evaluations(traits.budget):
            factor *= self.final_factor
        if self.warm_up_per_gene and not traits.has_local_search:
            horizon = min(traits.budget, LOOKAHEAD_FACTOR * (evaluation_count + 1))
            factor /= 1 + (self.warm_up_per_gene * traits.gene_count / horizon) ** 2
        return factor * self.get_weight(traits)


def _count_final_evaluations(budget: int) -> float:
    return max(FINAL_FRACTION * budget, min(MAX_FINAL_FRACTION * budget, MIN_FINAL_COUNT))


def _create_differential_evolution(traits: Traits) -> BuiltinOptimizer:
    return DifferentialEvolution(min(max(5 * traits.gene_count, 20), 60))


def _create_ga(traits: Traits) -> BuiltinOptimizer:
    if traits.has_local_search:
        return RestartingGA(10)
    return RestartingGA(30, starts_from_elite=False)


def _weigh_de(traits: Traits) -> float:
    if traits.has_local_search:
        return 3 * traits.real_fraction
    return traits.ordered_fraction * (1.5 if traits.is_constrained else 0.1)


def _weigh_ga(traits: Traits) -> float:
    if traits.has_custom_mutation or traits.has_local_search:
        return 0.5
    if traits.is_rugged or traits.is_noisy:
        return (5 if traits.is_rugged else 2) * (1 - traits.real_fraction)
    return (0.4 if traits.is_numeric else 0.15) * (1 - traits.real_fraction)


def _weigh_climbing(traits: Traits) -> float:
    return 1.0 if traits.has_custom_mutation else 1 - traits.real_fraction


# The weights were chosen on the generated families of tests/benchmarks/answers/families.
MEMBERS = (
    Member(
        LeastSquares, lambda traits: (10 if traits.is_constrained else 150) * traits.real_fraction
    ),
    Member(
        GaussianProcess, lambda traits: 30, noise_factor=1, get_time_limit=get_global_model_seconds
    ),
    Member(
        Surrogate,
        lambda traits: 0.5 * traits.ordered_fraction,
        noise_factor=1,
        get_time_limit=get_global_model_seconds,
    ),
    Member(
        TrustRegion,
        lambda traits: 0 if traits.is_constrained else 1.0 * traits.real_fraction**2,
        warm_up_per_gene=3,
        get_time_limit=get_local_model_seconds,
    ),
    Member(
        SLSQP,
        lambda traits: (3 if traits.is_constrained else 0.7) * traits.real_fraction,
        warm_up_per_gene=10,
    ),
    Member(
        CoordinateSearch,
        lambda traits: 0 if traits.is_constrained or traits.real_fraction < 1 else 2.5,
        warm_up_per_gene=10,
        factory=lambda traits: CoordinateSearch(tests_separability=True),
        failure_limit=1,
    ),
    Member(
        QuadraticCMA,
        lambda traits: (0.3 if traits.is_constrained else 3) * traits.real_fraction**2,
        warm_up_per_gene=10,
        factory=lambda traits: QuadraticCMA(model_seconds=get_local_model_seconds(traits)),
        noise_factor=0.1,
    ),
    Member(
        NoisyES,
        lambda traits: 4 * traits.real_fraction,
        warm_up_per_gene=10,
        needs_noise=True,
    ),
    Member(
        CatCMA,
        lambda traits: 2 * traits.ordered_fraction**0.5,
        warm_up_per_gene=30,
        noise_factor=1,
    ),
    Member(
        DifferentialEvolution,
        _weigh_de,
        warm_up_per_gene=100,
        factory=_create_differential_evolution,
        noise_factor=0.5,
        suits_local_search=True,
    ),
    Member(
        Annealing,
        lambda traits: 0 if traits.has_local_search else 2 * _weigh_climbing(traits) ** 3,
        factory=lambda traits: Annealing(adaptive=True),
        uses_mutation=True,
    ),
    Member(Linkage, lambda traits: 0.5 * (1 - traits.real_fraction), warm_up_per_gene=30),
    Member(
        OnePlusOne,
        lambda traits: (1 if traits.has_local_search else 0.1) * _weigh_climbing(traits),
        factory=lambda traits: OnePlusOne(adaptive=True),
        uses_mutation=True,
        suits_local_search=True,
    ),
    Member(
        RestartingGA,
        _weigh_ga,
        warm_up_per_gene=10,
        factory=_create_ga,
        noise_factor=1,
        uses_mutation=True,
        suits_local_search=True,
    ),
    Member(
        ParetoGA,
        lambda traits: 4,
        noise_factor=1,
        uses_mutation=True,
        suits_local_search=True,
    ),
    Member(
        Race,
        lambda traits: (
            0.4
            if traits.is_constrained or traits.is_multi_objective or traits.real_fraction < 1
            else 0.03
        ),
        final_factor=10_000,
        needs_noise=True,
        uses_mutation=True,
        suits_local_search=True,
    ),
)

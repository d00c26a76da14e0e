"""Selections that sample by weight: in proportion to the score, or linear in the rank."""

from operator import attrgetter

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import Scores
from ga_plugins.genomes.base import Individual
from ga_plugins.operators.draws import Floats
from ga_plugins.operators.selection.ordering import compute_sort_keys
from ga_plugins.operators.specs import Selection
from ga_plugins.utils.rng import bind_random, get_random


def _invert_cdf(weights: Floats, quantiles: Floats) -> Indices:
    """Return the row at each of `quantiles` in [0, 1], for probabilities in ratio to `weights`."""
    cumulative_weights = weights.cumsum()
    # Rounding may put a quantile at the total, which belongs to the last positive weight.
    boundaries = cumulative_weights[: cumulative_weights.argmax()]
    indices: Indices = boundaries.searchsorted(quantiles * cumulative_weights[-1], side="right")
    return indices


def select_roulette(individuals: list[Individual], k: int) -> list[Individual]:
    """Select `k` of `individuals`, with probabilities in proportion to the score."""
    selected: list[Individual] = []
    while len(selected) < k:  # DEAP may return fewer, because of rounding
        selected += bind_random(tools.selRoulette)(individuals, k - len(selected))
    return selected


def select_roulette_rows(weights: Floats, k: int, rng: Generator) -> Indices:
    """Draw `k` rows from `rng`, with probabilities in proportion to `weights`."""
    return _invert_cdf(weights, rng.random(k))


ROULETTE = Selection(
    "selRoulette", select_roulette, array=select_roulette_rows, proportional=True, is_builtin=True
)


def select_stochastic_universal(individuals: list[Individual], k: int) -> list[Individual]:
    """Select `k` of `individuals` in proportion to the score, at evenly spaced quantiles."""
    selected: list[Individual] = bind_random(tools.selStochasticUniversalSampling)(individuals, k)
    get_random().shuffle(selected)  # DEAP returns them sorted, which would pair duplicates
    return selected


def select_stochastic_universal_rows(weights: Floats, k: int, rng: Generator) -> Indices:
    """Select `k` rows in proportion to `weights`, at evenly spaced quantiles drawn from `rng`."""
    # The order determines which rows are selected together, and DEAP's is best first.
    order = (-weights).argsort(kind="stable")
    quantiles = (np.arange(k) + rng.random()) / k
    return rng.permutation(order[_invert_cdf(weights[order], quantiles)])


STOCHASTIC_UNIVERSAL = Selection(
    "selStochasticUniversalSampling",
    select_stochastic_universal,
    array=select_stochastic_universal_rows,
    proportional=True,
    is_builtin=True,
)


def select_by_rank(
    individuals: list[Individual], k: int, pressure: float = 2.0
) -> list[Individual]:
    """Select `k` of `individuals` by linear ranking, the best at `pressure` x the mean rate."""
    generator = get_random()
    count = len(individuals)
    if count == 1:
        return individuals * k
    # Shuffling before the stable sort breaks ties at random.
    ranked = sorted(generator.sample(individuals, count), key=attrgetter("fitness.wvalues"))
    weights = [2 - pressure + 2 * (pressure - 1) * rank / (count - 1) for rank in range(count)]
    return generator.choices(ranked, weights, k=k)


def select_by_rank_rows(costs: Scores, k: int, rng: Generator, pressure: float) -> Indices:
    """Apply `select_by_rank` with `k` and `pressure` to the rows of `costs`, drawing from `rng`."""
    order = rng.permutation(len(costs))  # breaks ties at random
    order = order[compute_sort_keys(costs)[order].argsort(kind="stable")]
    return order[select_roulette_rows(np.linspace(pressure, 2.0 - pressure, len(order)), k, rng)]


RANK = Selection("selRank", select_by_rank, array=select_by_rank_rows, is_builtin=True)

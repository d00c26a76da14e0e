"""Wrap a DEAP-style selection so that it sees only finite, unconstrained scores."""

from collections.abc import Callable, Sequence

import numpy as np

from ga_plugins.core.fitness import Fitness
from ga_plugins.core.scores import LARGE_COST, Scores
from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Genes, Individual
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.ranking import (
    DeapFitness,
    compute_selection_costs,
    compute_selection_probabilities,
    extract_scores,
    get_fitness_weights,
)
from ga_plugins.operators.specs import Selection

type Select = Callable[[list[Individual], int], list[Individual]]

CROWDING_SELECTIONS = {"selNSGA2", "selTournamentDCD"}  # they need proxies only for extreme scores


class ProxyFitness(DeapFitness):
    """The fitness of a proxy individual. It stores `values`, which selections read in loops."""

    values: Sequence[float] = ()
    index: int
    """The index in the population of the individual that the proxy represents."""


def guard_selection(
    operator: BoundOperator[Selection], fitness: Fitness, is_constrained: bool
) -> Select:
    """Wrap `operator` for the scores of `fitness`, which have a violation if `is_constrained`."""
    spec = operator.spec
    can_skip_proxies = spec.is_builtin and not is_constrained
    if can_skip_proxies and fitness.objective_count == 1 and not spec.proportional:
        return operator.function
    accepts_raw_scores = can_skip_proxies and spec.name in CROWDING_SELECTIONS

    def select_individuals(individuals: list[Individual], k: int) -> list[Individual]:
        scores = extract_scores(individuals, fitness.objective_count)
        if accepts_raw_scores and np.abs(scores).max() <= LARGE_COST:
            selected: list[Individual] = operator.function(individuals, k)
            return selected
        indices = select_indices(operator, fitness, is_constrained, individuals, scores, k)
        return [individuals[index] for index in indices]

    return select_individuals


def select_indices(
    operator: BoundOperator[Selection],
    fitness: Fitness,
    is_constrained: bool,
    population: Sequence[Genes],
    scores: Scores,
    k: int,
) -> list[int]:
    """Run `operator` on proxies of `population`, and return the `k` selected indices.

    `scores` are the rows that `fitness` produced. Their violations count if `is_constrained`.
    """
    spec = operator.spec
    weights: tuple[float, ...]
    if spec.proportional:
        weights = (1.0,)
        weighted_values = compute_selection_probabilities(scores, fitness, is_constrained)[:, None]
    else:
        weights = get_fitness_weights(fitness, is_constrained=False)
        weighted_values = -compute_selection_costs(scores, is_constrained)
    # Only one built-in selection reads the genes, so the others need no copy of them.
    reads_genes = not spec.is_builtin or spec.name == "selDoubleTournament"
    wvalue_tuples = zip(*weighted_values.T.tolist(), strict=True)
    value_tuples = zip(*(weighted_values * weights).T.tolist(), strict=True)
    rows = zip(population, wvalue_tuples, value_tuples, strict=True)
    proxies_by_id: dict[int, Individual] = {}
    proxies = []
    for index, (genes, wvalues, values) in enumerate(rows):
        # An object that occurs twice has one proxy, as DEAP's crowding distance depends on that.
        if (proxy := proxies_by_id.get(genes_id := id(genes))) is None:
            proxy = proxies_by_id[genes_id] = Individual(genes if reads_genes else ())
            proxy.fitness = proxy_fitness = ProxyFitness(weights, wvalues)
            proxy_fitness.values = values
            proxy_fitness.index = index
        proxies.append(proxy)
    selected = operator.function(proxies, k)
    try:
        indices = [proxy.fitness.index for proxy in selected]
    except AttributeError, TypeError:
        indices = []
    if len(indices) != k:
        raise PluginError(
            f"The selection {spec.name} must return {k} of the individuals that it received, "
            f"got {truncate_repr(selected, 80)}."
        )
    return indices

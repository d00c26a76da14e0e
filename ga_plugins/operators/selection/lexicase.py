"""Lexicase selections, which filter the population by one objective at a time."""

from collections.abc import Callable
from functools import partial

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import Scores
from ga_plugins.operators.specs import Selection

MAX_BLOCK_ELEMENTS = 200_000  # the selections computed at once, times the population size

_create_spec = partial(Selection, objectives="several", is_builtin=True)


def _select_with_tolerance(
    costs: Scores, k: int, rng: Generator, get_tolerance: Callable[[Scores], Scores | float]
) -> Indices:
    """Select `k` rows of `costs`, each by filtering on the cases in an order drawn from `rng`.

    A row passes a case if it is within `get_tolerance(case_costs)` of the best remaining row.
    """
    costs_by_case = costs.T.copy()
    selected = [np.empty(0, np.intp)]
    block_size = MAX_BLOCK_ELEMENTS // len(costs) + 1
    for start in range(0, k, block_size):
        count = min(block_size, k - start)
        case_orders = rng.random((count, len(costs_by_case))).argsort(axis=1)
        is_remaining = np.ones((count, len(costs)), bool)
        undecided = np.arange(count)
        for cases in case_orders.T:
            case_costs = np.where(is_remaining[undecided], costs_by_case[cases[undecided]], np.inf)
            passes = case_costs <= case_costs.min(axis=1, keepdims=True) + get_tolerance(case_costs)
            is_remaining[undecided] = passes
            undecided = undecided[passes.sum(axis=1) > 1]
            if not len(undecided):
                break
        selection_indices, finalists = is_remaining.nonzero()
        finalist_counts = np.bincount(selection_indices)
        offsets = (rng.random(count) * finalist_counts).astype(np.intp)
        selected.append(finalists[finalist_counts.cumsum() - 1 - offsets])
    return np.concatenate(selected)


def select_lexicase_rows(costs: Scores, k: int, rng: Generator) -> Indices:
    """Select `k` rows of `costs` with no tolerance, drawing from `rng`."""
    return _select_with_tolerance(costs, k, rng, lambda case_costs: 0.0)


LEXICASE = _create_spec("selLexicase", tools.selLexicase, array=select_lexicase_rows)


def select_epsilon_lexicase_rows(costs: Scores, k: int, rng: Generator, epsilon: float) -> Indices:
    """Select `k` rows of `costs` with the tolerance `epsilon`, drawing from `rng`."""
    return _select_with_tolerance(costs, k, rng, lambda case_costs: epsilon)


EPSILON = _create_spec(
    "selEpsilonLexicase",
    tools.selEpsilonLexicase,
    array=select_epsilon_lexicase_rows,
    defaults={"epsilon": 0.01},
)


def _compute_medians(values: Scores) -> Scores:
    """Return the median of the finite numbers in each row of `values`."""
    counts = np.isfinite(values).sum(axis=1, keepdims=True)
    middle_columns = np.hstack([(counts - 1) // 2, counts // 2])
    middle_values = np.take_along_axis(np.sort(values), middle_columns, axis=1)
    return np.asarray(middle_values.mean(axis=1, keepdims=True))


def _compute_median_deviations(values: Scores) -> Scores:
    """Return the median absolute deviation of each row of `values`."""
    return _compute_medians(np.abs(values - _compute_medians(values)))


def select_automatic_epsilon_lexicase_rows(costs: Scores, k: int, rng: Generator) -> Indices:
    """Select `k` rows of `costs` within the median absolute deviation, drawing from `rng`."""
    return _select_with_tolerance(costs, k, rng, _compute_median_deviations)


AUTOMATIC_EPSILON = _create_spec(
    "selAutomaticEpsilonLexicase",
    tools.selAutomaticEpsilonLexicase,
    array=select_automatic_epsilon_lexicase_rows,
)

"""The outputs that `gaussian-process` models: the costs, the constraints and the failures."""

import numpy as np

from ga_plugins.algorithms.portfolio.base import get_inequalities
from ga_plugins.core.fronts import rank_fronts
from ga_plugins.core.scores import EvaluatedIndividual, Scores, compress_costs
from ga_plugins.genomes.base import Rows

PENALTY_RATIO = 1e6
MAX_CONSTRAINT_MODELS = 6
MARGIN_PER_VIOLATION = 0.2
FIRST_OBJECTIVE = "objective 0"


def mask_penalties(values: Rows) -> Rows:
    """Return `values` with NaN for the infinite ones, and for those that dwarf all lower ones."""
    values = np.where(np.isfinite(values), compress_costs(values), np.nan)
    levels = np.unique(values[~np.isnan(values)])
    magnitudes = np.maximum.accumulate(np.maximum(np.abs(levels), 1))
    penalties = levels[1:][levels[1:] > PENALTY_RATIO * magnitudes[:-1]]
    return np.where(values < penalties.min(initial=np.inf), values, np.nan)


def collect_constraints(
    individuals: list[EvaluatedIndividual], tolerance: float
) -> dict[str, Rows]:
    """Return the amounts of each constraint that one of `individuals` violates, NaN if unknown.

    `tolerance` is that of the equalities. Beyond `MAX_CONSTRAINT_MODELS`, the constraints that are
    violated least often are merged into their maximum.
    """
    rows = [get_inequalities(individual, tolerance) for individual in individuals]
    names = dict.fromkeys(name for row in rows for name, amount in row.items() if amount > 0)
    columns = {
        f"constraint {name}": np.array([row.get(name, np.nan) for row in rows]) for name in names
    }
    if len(columns) > MAX_CONSTRAINT_MODELS:
        ranked = sorted(columns, key=lambda name: -np.count_nonzero(columns[name] > 0))
        merged = [columns.pop(name) for name in ranked[MAX_CONSTRAINT_MODELS - 1 :]]
        columns["other constraints"] = np.fmax.reduce(merged)
    is_evaluated = np.array([individual.violation < np.inf for individual in individuals])
    return {name: _complete_amounts(amounts, is_evaluated) for name, amounts in columns.items()}


def _complete_amounts(amounts: Rows, is_evaluated: Rows) -> Rows:
    """Give a margin to a constraint whose `amounts` are 0 or absent wherever it is satisfied."""
    is_satisfied = (amounts == 0) | (np.isnan(amounts) & is_evaluated)
    amounts = np.where(np.isfinite(amounts), compress_costs(amounts), np.nan)
    violations = amounts[amounts > 0]
    if (amounts < 0).any() or not len(violations):
        return amounts
    return np.where(is_satisfied, -MARGIN_PER_VIOLATION * np.median(violations), amounts)


def rank_rows(scores: Scores) -> Rows:
    """Return the indices of the rows of `scores` by violation, then by cost or Pareto rank."""
    costs = scores[:, 1:]
    ranks = costs[:, 0] if costs.shape[1] == 1 else rank_fronts(np.nan_to_num(costs))
    return np.lexsort([ranks, scores[:, 0]])


class Observations:
    """The `points` of the evaluations with their outputs, in which NaN is an unknown value."""

    def __init__(self, points: Rows, scores: Scores, constraints: dict[str, Rows]) -> None:
        self.points, self.scores = points, scores
        self.order = rank_rows(scores)
        self.objectives = {
            f"objective {index}": mask_penalties(costs)
            for index, costs in enumerate(scores[:, 1:].T)
        }
        self.has_cost = ~np.isnan(list(self.objectives.values())).any(axis=0)
        self.is_feasible = self.has_cost & (scores[:, 0] == 0)
        self.constraints = dict(constraints)
        is_explained = np.any([amounts > 0 for amounts in constraints.values()], axis=0)
        if (is_failure := ~self.is_feasible & ~is_explained).any():
            self.constraints["failure"] = np.where(is_failure, 1.0, -1.0)

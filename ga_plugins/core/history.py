"""The history of a run: one row of statistics for each generation."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.core.fitness import Fitness
from ga_plugins.core.result import Row
from ga_plugins.core.scores import EvaluatedIndividual, Scores, find_best_row

type MetricSeries = list[tuple[int, Row]]
COUNT_COLUMNS = ("generation", "evaluations")


@dataclass
class History:
    """An append-only table, so that a checkpoint writes only the new rows."""

    columns: list[str]
    values: array[float] = field(default_factory=lambda: array("d"))
    """The rows, flattened."""
    metrics: MetricSeries = field(default_factory=list)
    """Pairs of a generation and what `ga_metrics` returned for it."""
    diagnostics: MetricSeries = field(default_factory=list)
    """Diversity, duplicates and the operators' success rates, for a sample of the generations."""

    @classmethod
    def from_fitness(cls, fitness: Fitness) -> History:
        """Create an empty history with the columns for `fitness`."""
        score_columns = ["best", "mean", "best_so_far"]
        if fitness.objective_count > 1:
            score_columns = [f"best_{index + 1}" for index in range(fitness.objective_count)]
        return cls([*COUNT_COLUMNS, *score_columns, "violation"])

    def truncate_to(self, generation: int) -> History:
        """Return a copy that ends with `generation`."""
        return History(
            self.columns,
            self.values[: (generation + 1) * len(self.columns)],
            [entry for entry in self.metrics if entry[0] <= generation],
            [entry for entry in self.diagnostics if entry[0] <= generation],
        )

    def build_table(self, is_constrained: bool) -> tuple[list[str], list[tuple[float | None, ...]]]:
        """Return the header and the rows, with the violation only if `is_constrained`.

        A value that is missing or infinite is None.
        """
        # Adding 0.0 converts -0.0 to 0.0.
        column_values = np.array(self.values).reshape(-1, len(self.columns)).T + 0.0
        cells = column_values.astype(object)
        cells[~np.isfinite(column_values)] = None
        cells[: len(COUNT_COLUMNS)] = column_values[: len(COUNT_COLUMNS)].astype(int)
        names = self.columns if is_constrained else self.columns[:-1]
        columns = dict(zip(names, cells.tolist(), strict=False))
        for generation, metrics in self.metrics:
            for name, value in metrics.items():
                column_name = f"{name}_metric" if name in self.columns else name
                if column_name not in columns:
                    columns[column_name] = [None] * column_values.shape[1]
                columns[column_name][generation] = value if math.isfinite(value) else None
        return list(columns), list(zip(*columns.values(), strict=True))

    def get_diagnostic_rows(self) -> list[Row]:
        """Return a dictionary for each generation that has diagnostics."""
        return [{"generation": generation, **values} for generation, values in self.diagnostics]

    def get_rows(self, is_constrained: bool) -> list[Row]:
        """Return a dictionary for each generation, with the violation only if `is_constrained`."""
        header, rows = self.build_table(is_constrained)
        return [dict(zip(header, row, strict=True)) for row in rows]


@np.errstate(over="ignore", invalid="ignore")
def compute_generation_statistics(
    scores: Scores, fitness: Fitness, best: EvaluatedIndividual | None, is_all_feasible: bool
) -> Sequence[float]:
    """Return the history's values after `COUNT_COLUMNS`, for a population with `scores`.

    They are in the directions of `fitness`. `best` is the best individual so far, and
    `is_all_feasible` enables a faster computation.
    """
    if is_all_feasible and fitness.objective_count > 1:
        # Reducing along the short axis of a tall array is slow.
        return [*(scores.T[1:].copy().min(axis=1) * fitness.signs).tolist(), 0.0]
    if is_all_feasible and best:
        costs, sign = scores[:, 1], fitness.signs[0]
        if math.isfinite(total_cost := float(np.add.reduce(costs))):
            min_cost = costs.item(costs.argmin())
            return sign * min_cost, sign * total_cost / len(costs), sign * best.scores[1], 0.0
    violation = float(scores[:, 0].min())
    costs = scores[(scores[:, 0] == 0) & np.isfinite(scores).all(axis=1), 1:]
    if fitness.objective_count > 1:
        return [*(costs.min(axis=0, initial=math.inf) * fitness.signs).tolist(), violation]
    generation_best = fitness.convert_to_objectives(scores[find_best_row(scores)].tolist())
    mean = fitness.signs[0] * _compute_mean(costs) if len(costs) else math.nan
    best_so_far = fitness.convert_to_objectives(best.scores) if best else math.nan
    return generation_best, mean, best_so_far, violation


def _compute_mean(costs: Scores) -> float:
    """Return the mean of finite `costs`, even if their sum overflows."""
    mean = float(costs.mean())
    return mean if math.isfinite(mean) else float((costs / len(costs)).sum())

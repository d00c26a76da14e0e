"""What a run returns."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.figure import Figure

from ga_plugins.core.scores import EvaluationRecord
from ga_plugins.exceptions import InputError, format_unknown_name
from ga_plugins.genomes.base import Genes, convert_to_list
from ga_plugins.utils.values import convert_to_json, format_value
lazy from ga_plugins.reports.run import plot_result, render_notebook_html

Row = dict[str, Any]
LAZY_ATTRIBUTES = ("history", "population", "evaluated", "diagnostics")
MAX_REPR_LENGTH = 200  # of a solution or of the violated constraints
MIN_COST_RANGE = 1e-300  # prevents a division by zero
MIN_KNEE_GAIN = 0.02  # by which a knee's total normalised cost is below that of every extreme


@dataclass(repr=False, eq=False)
class Result:
    """The attributes up to `directory` are the keys of `--json` and of a saved result.json."""

    problem: str
    settings: Row
    """Every setting and parameter, resolved. `run(problem, **settings)` repeats the run."""
    directions: list[str]
    objectives: list[str]
    best: Any
    """The best solution that was evaluated. With several objectives it is None: see `front`."""
    fitness: float | None
    feasible: bool
    violation: float | None
    constraints: dict[str, float]
    violated: dict[str, float]
    info: Row
    front: list[Row] | None
    hypervolume: float | None
    estimated: bool
    """Whether the hypervolume is an estimate."""
    reference: list[float] | None
    noisy: bool
    """Whether `fitness` is the mean of re-evaluations, and not the best score that was seen."""
    generations: int
    evaluations: int
    rescored: int
    """Evaluations outside the budget: for a noisy fitness's mean, or after a change."""
    failures: int
    failed: list[Row]
    """The first failures, each distinct `value` and `reason` once, with its `count`."""
    stop_reason: str
    method: str | None
    """A one-line description of what `auto` did."""
    seconds: float
    summary: Row
    directory: Path | None
    list_loaders: dict[str, Callable[[], list[Any]]] = field(default_factory=dict)
    """For each of `LAZY_ATTRIBUTES`, the function that builds it on first access."""
    draw_solution: Callable[[object], None] | None = None
    """Draws the best solution on matplotlib axes, if the problem is loaded and has `ga_plot`."""

    @cached_property
    def history(self) -> list[Row]:
        """A row per generation, from generation 0."""
        return self.list_loaders["history"]()

    @cached_property
    def population(self) -> list[Any]:
        """The solutions of the last complete generation."""
        return self.list_loaders["population"]()

    @cached_property
    def evaluated(self) -> list[Row]:
        """A flat row for each evaluation that was kept."""
        return self.list_loaders["evaluated"]()

    @cached_property
    def diagnostics(self) -> list[Row]:
        """Diversity, duplicates and operator success rates, for a sample of the generations."""
        return self.list_loaders["diagnostics"]()

    def rows(self) -> list[Row]:
        """Return a flat row for each solution of the front, or for the best solution.

        It has a column for each parameter, objective, constraint and `info` key.
        """
        if self.front is not None:
            entries = self.front
        elif self.fitness is not None:
            details = {"constraints": self.constraints, "info": self.info}
            entries = [{"value": self.best, "fitness": self.fitness, **details}]
        else:
            entries = []
        return [
            _build_flat_row(
                entry["value"],
                dict(zip(self.objectives, np.ravel(entry["fitness"]).tolist(), strict=True)),
                entry.get("constraints", {}),
                entry.get("info", {}),
            )
            for entry in entries
        ]

    def pick(self, **weights: float) -> Row:
        """Return one of `rows()`: the knee of the front, or the best compromise for `weights`.

        Each objective is scaled to its range on the front. One that is not named has weight 0.
        """
        for name in weights.keys() - set(self.objectives):
            raise InputError(format_unknown_name("objective", name, self.objectives))
        if weights and not (min(weights.values()) >= 0 and max(weights.values()) > 0):
            raise InputError(f"Weights cannot be negative, and one must be above 0, got {weights}.")
        if not (rows := self.rows()):
            raise InputError("There is nothing to pick from: no evaluation succeeded.")
        if len(rows) == 1:
            return rows[0]
        costs = np.array([[row[name] for name in self.objectives] for row in rows])
        costs *= np.where(np.equal(self.directions, "min"), 1, -1)
        costs = (costs - costs.min(axis=0)) / np.maximum(np.ptp(costs, axis=0), MIN_COST_RANGE)
        total_costs = costs.sum(axis=1)
        extreme_rows = costs.argmin(axis=0)
        if not weights and total_costs.min() < total_costs[extreme_rows].min() - MIN_KNEE_GAIN:
            return rows[int(total_costs.argmin())]
        # The weighted Chebyshev distance also selects the middle of a front that has no knee.
        default_weight = 0.0 if weights else 1.0
        weighted_costs = costs * [weights.get(name, default_weight) for name in self.objectives]
        return rows[int(np.lexsort((total_costs, weighted_costs.max(axis=1)))[0])]

    def plot(self) -> Figure:
        """Return a matplotlib figure of the convergence, and of the front or best solution."""
        return plot_result(self)

    def _repr_html_(self) -> str:
        return render_notebook_html(self)

    def as_dict(self) -> Row:
        """Return the result in JSON's types."""
        return {name: convert_to_json(getattr(self, name)) for name in JSON_KEYS}

    def __getstate__(self) -> Row:
        lazy_values = {name: getattr(self, name) for name in LAZY_ATTRIBUTES}
        return vars(self) | lazy_values | {"list_loaders": {}, "draw_solution": None}

    def __repr__(self) -> str:
        if self.front is not None:
            outcome = f"front of {len(self.front)}, hypervolume={format_value(self.hypervolume)}"
        else:
            best_text = format_value(self.best)[:MAX_REPR_LENGTH]
            outcome = f"best={best_text}, fitness={format_value(self.fitness)}"
        if self.violation:
            outcome += f", infeasible: {format_value(self.violated)[:MAX_REPR_LENGTH]}"
        return (
            f"Result({self.problem}: {outcome}, generations={self.generations}, "
            f"evaluations={self.evaluations}, stop_reason={self.stop_reason!r})"
        )


JSON_KEYS = [
    attribute.name
    for attribute in fields(Result)
    if attribute.name not in ("list_loaders", "draw_solution")
]


def _build_flat_row(solution: object, scores: Row, constraints: Row, info: Row) -> Row:
    """Merge `solution`, `scores`, `constraints` and `info`. A duplicate name gets a suffix."""
    parameters = solution if isinstance(solution, Mapping) else {"value": solution}
    row = {f"{name}_value" if name in scores else name: value for name, value in parameters.items()}
    row |= scores
    for suffix, group in (("constraint", constraints), ("info", info)):
        row |= {f"{name}_{suffix}" if name in row else name: value for name, value in group.items()}
    return row


def get_run_column_name(name: str, user_columns: Container[str]) -> str:
    """Return `name` for a column that the run adds, prefixed if it is in `user_columns`."""
    while name in user_columns:
        name = f"run_{name}"
    return name


class ListedEvaluation(NamedTuple):
    """One evaluation as the user sees it. A failure has None for its scores and violation."""

    evaluation_index: int
    solution: object
    scores: Row
    violation: float | None
    constraints: Row
    info: Row
    seconds: float
    failure: str | None


def get_listing_order(evaluation_index: int) -> tuple[bool, int]:
    """Return the sort key of `evaluation_index`. Added data, from -1 down, comes first."""
    return evaluation_index >= 0, abs(evaluation_index)


def iterate_evaluations(
    records: Iterable[EvaluationRecord], result: Result, decode: Callable[[Genes], object] | None
) -> Iterator[ListedEvaluation]:
    """Yield each listed evaluation of `records`, which must be in listing order, once.

    `result` provides the objectives. Without `decode`, the saved solutions are used.
    """
    signs = np.where(np.equal(result.directions, "min"), 1.0, -1.0)
    next_index = 0
    for record in records:
        if not record.is_listed:
            continue
        batch_result = record.result
        solutions: Sequence[object] = record.values or convert_to_list(record.genes)
        if decode and len(record.genes):
            solutions = list(map(decode, convert_to_list(record.genes)))
        for row, scores in enumerate((batch_result.scores[:, 1:] * signs + 0.0).tolist()):
            if 0 <= (index := record.first_index + row) < next_index:
                continue
            next_index = index + 1
            failure, detail = batch_result.failures.get(row), batch_result.get_detail(row)
            yield ListedEvaluation(
                evaluation_index=index,
                solution=solutions[row] if row < len(solutions) else None,
                scores=dict.fromkeys(result.objectives)
                if failure
                else dict(zip(result.objectives, scores, strict=True)),
                violation=None if failure else batch_result.scores.item(row, 0),
                constraints=detail.violation | detail.equality,
                info=detail.info,
                seconds=batch_result.seconds / len(batch_result),
                failure=failure.reason if failure else None,
            )


class PartialRow(dict[str, Any]):
    """A flat row whose solution lacks some parameters, such as the inactive parts of `Mixed`."""

    absent_columns: set[str]
    """These hold None, which is also a valid option of a `Choice`."""


def build_evaluation_rows(
    records: Iterable[EvaluationRecord], result: Result, decode: Callable[[Genes], object] | None
) -> list[Row]:
    """Return a flat row for each evaluation in `records`, all with the same columns.

    The parameters come first, followed by the objectives, which `result` provides. Without
    `decode`, the saved solutions are used.
    """
    sorted_records = sorted(records, key=lambda record: get_listing_order(record.first_index))
    evaluations = list(iterate_evaluations(sorted_records, result, decode))
    has_parameters = any(isinstance(evaluation.solution, Mapping) for evaluation in evaluations)
    parameter_sets = [
        evaluation.solution if isinstance(evaluation.solution, Mapping) else {}
        for evaluation in evaluations
    ]
    empty_parameters = dict.fromkeys(name for parameters in parameter_sets for name in parameters)
    rows = [
        _build_flat_row(
            {**empty_parameters, **parameters} if has_parameters else evaluation.solution,
            evaluation.scores,
            evaluation.constraints,
            evaluation.info,
        )
        for evaluation, parameters in zip(evaluations, parameter_sets, strict=True)
    ]
    empty_row = dict.fromkeys(name for row in rows for name in row)
    rows = [empty_row | row for row in rows]
    for index, parameters in enumerate(parameter_sets):
        if len(parameters) < len(empty_parameters):
            rows[index] = partial_row = PartialRow(rows[index])
            partial_row.absent_columns = {
                column
                for column, name in zip(empty_row, empty_parameters, strict=False)
                if name not in parameters
            }
    if result.constraints or any(evaluation.violation for evaluation in evaluations):
        column = get_run_column_name("violation", empty_row)
        for row, evaluation in zip(rows, evaluations, strict=True):
            row[column] = evaluation.violation
    if result.failures:
        column = get_run_column_name("failure", empty_row)
        for row, evaluation in zip(rows, evaluations, strict=True):
            row[column] = evaluation.failure
    return rows

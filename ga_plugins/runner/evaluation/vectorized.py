"""The call of a vectorized fitness on one block of rows, and the validation of its result."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from ga_plugins.core.fitness import Evaluation, Fitness
from ga_plugins.core.scores import BatchResult, EvaluationDetail, Failure, Residuals, Scores
from ga_plugins.exceptions import InputError, PluginError, truncate_repr
from ga_plugins.genomes.base import Rows
from ga_plugins.runner.evaluation.return_values import (
    DEFAULT_CONSTRAINT_NAMES,
    MAX_REPR_LENGTH,
    NUMERIC_DTYPE_KINDS,
    ErrorHandler,
    InvalidScoreError,
    UndefinedScoreError,
    compute_sum_of_squares,
    copy_info,
    create_failure,
    merge_constraints,
    parse_costs,
    reject_boolean_constraint,
    sort_named_objectives,
)
from ga_plugins.runner.evaluation.signals import received_signals

type ColumnGroups = dict[str, dict[str, Any]]
"""For each field of `EvaluationDetail`, the columns by name. A column is an array or a list."""
type RowDecoder = Callable[[Rows], Rows]
type RowSelection = slice | NDArray[np.intp]

ALL_ROWS = slice(None)


class ColumnarDetails(Sequence[EvaluationDetail]):
    """The details of `row_count` rows, each created from `groups` only when it is read."""

    def __init__(self, groups: ColumnGroups, row_count: int) -> None:
        self._groups = groups
        self._row_count = row_count

    def __len__(self) -> int:
        return self._row_count

    @overload
    def __getitem__(self, index: int) -> EvaluationDetail: ...

    @overload
    def __getitem__(self, index: slice) -> ColumnarDetails: ...

    def __getitem__(self, index: int | slice) -> EvaluationDetail | ColumnarDetails:
        selected_rows = range(self._row_count)[index]  # raises IndexError as a list would
        if isinstance(selected_rows, range):
            groups = {
                kind: {name: column[index] for name, column in columns.items()}
                for kind, columns in self._groups.items()
            }
            return ColumnarDetails(groups, len(selected_rows))
        return EvaluationDetail._make(
            {name: _convert_to_builtin(column[index]) for name, column in columns.items()}
            for columns in self._groups.values()
        )


def _convert_to_builtin(item: object) -> object:
    return item.tolist() if isinstance(item, np.ndarray | np.generic) else item


def score_block(
    fitness: Fitness, genes: Rows, decode_rows: RowDecoder, on_suppressed: ErrorHandler
) -> BatchResult:
    """Call `fitness` on `decode_rows(genes)`. If it raises, call it on each row separately.

    An error on an infeasible row is no failure, and is passed to `on_suppressed`.
    """
    try:
        return _evaluate_block(fitness, genes, decode_rows, on_suppressed)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        if received_signals:
            raise KeyboardInterrupt from None
        failed_row = BatchResult.from_failure(create_failure(error), fitness.objective_count)
    if len(genes) == 1:
        return failed_row
    row_results = BatchResult.concatenate(
        [score_block(fitness, row[None], decode_rows, on_suppressed) for row in genes]
    )
    if row_results.failures or not np.isfinite(row_results.scores).all():
        return row_results
    # No single row reproduces the error, so every row of the block fails.
    return BatchResult.concatenate([failed_row] * len(genes))


def _evaluate_block(
    fitness: Fitness, genes: Rows, decode_rows: RowDecoder, on_suppressed: ErrorHandler
) -> BatchResult:
    row_count = len(genes)
    scores = np.zeros((row_count, 1 + fitness.objective_count))
    groups: ColumnGroups = {"violation": {}, "equality": {}, "info": {}}
    rows: RowSelection = ALL_ROWS
    residuals = None
    if fitness.is_constrained:
        for kind in DEFAULT_CONSTRAINT_NAMES:
            if function := getattr(fitness, kind):
                columns = _parse_constraint_columns(function(decode_rows(genes)), row_count, kind)
                merge_constraints(groups[kind], columns)
        scores[:, 0] = _sum_violations(groups, fitness, row_count)
        if row_count == 1 and scores[0, 0] > 0 and not fitness.feasible_only:
            try:
                residuals = _call_fitness(fitness, decode_rows(genes), rows, scores, groups)
                return _create_result(fitness, scores, groups, residuals, on_suppressed)
            except InputError:
                raise
            except (Exception, SystemExit) as error:  # it may be undefined on an infeasible row
                on_suppressed(error)
                rows = np.arange(0)
        if fitness.feasible_only:
            rows = np.flatnonzero(scores[:, 0] == 0)
        scores[:, 1:] = np.inf
    if len(solutions := decode_rows(genes[rows])):  # a copy, which the fitness may modify
        residuals = _call_fitness(fitness, solutions, rows, scores, groups)
    return _create_result(fitness, scores, groups, residuals, on_suppressed)


def _call_fitness(
    fitness: Fitness, solutions: Rows, rows: RowSelection, scores: Scores, groups: ColumnGroups
) -> list[Residuals | None] | None:
    """Call `fitness` on `solutions`, and write its outputs to `rows` of `scores` and `groups`.

    With `residuals=True`, return the residuals of each row of `scores`.
    """
    solution_count = len(solutions)
    return_value = fitness.function(solutions)
    if isinstance(return_value, Evaluation):
        _unpack_evaluation(return_value, solution_count, rows, len(scores), groups)
        scores[:, 0] = _sum_violations(groups, fitness, len(scores))
        return_value = return_value.fitness
    if fitness.residuals:
        matrix = _parse_residual_rows(return_value, solution_count)
        scores[rows, 1] = compute_sum_of_squares(matrix)
        vectors_by_row = dict(zip(np.arange(len(scores))[rows].tolist(), matrix, strict=True))
        return list(map(vectors_by_row.get, range(len(scores))))
    return_value = sort_named_objectives(return_value, fitness)
    objectives = _convert_to_matrix(
        return_value, solution_count, fitness.objective_count, "fitness"
    )
    for objective_index, sign in enumerate(fitness.signs):  # NumPy is slow along a short axis
        column = objectives[:, objective_index]
        scores[rows, objective_index + 1] = column if sign > 0 else column * sign
    return None


def _parse_residual_rows(return_value: object, row_count: int) -> Residuals:
    """Return a copy of `return_value` as a matrix, with the residuals of each of `row_count`."""
    if isinstance(return_value, np.ndarray) and return_value.ndim > 1 and return_value.size:
        return_value = return_value.reshape(len(return_value), -1)
    matrix = _convert_to_matrix(return_value, row_count, None, "fitness")
    is_flat = not isinstance(return_value, tuple) and np.asarray(return_value).ndim == 1
    if is_flat or not matrix.size:
        raise PluginError(
            "With residuals=True, the vectorized fitness must return a row of residuals for each "
            f"of its {row_count} rows, got {truncate_repr(return_value, MAX_REPR_LENGTH)}."
        )
    return matrix.astype(float, order="C")


def _create_result(
    fitness: Fitness,
    scores: Scores,
    groups: ColumnGroups,
    residuals: list[Residuals | None] | None,
    on_suppressed: ErrorHandler,
) -> BatchResult:
    """Combine `scores`, `groups` and `residuals`. Undefined feasible rows become failures."""
    details = ColumnarDetails(groups, len(scores)) if any(groups.values()) else None
    result = BatchResult(scores, details, residuals=residuals)
    if not scores.item(scores.argmin()) > -math.inf:  # argmin selects a NaN if there is one
        for row in np.flatnonzero(~(scores > -math.inf).all(axis=1)).tolist():
            violation, *costs = scores[row].tolist()
            scores[row, 1:] = np.inf
            if violation > 0:
                on_suppressed(UndefinedScoreError("returned NaN or an infinity"))
            else:
                scores[row, 0] = np.inf
                result.failures[row] = _describe_undefined_row(violation, costs, fitness)
    return result


def _describe_undefined_row(violation: float, costs: list[float], fitness: Fitness) -> Failure:
    try:
        parse_costs(np.multiply(costs, fitness.signs), fitness)
    except InvalidScoreError as error:
        return create_failure(error)
    return Failure(f"had the violation {violation}, which is not a number")


def _sum_violations(groups: ColumnGroups, fitness: Fitness, row_count: int) -> Scores:
    excesses = [np.abs(column) - fitness.tolerance for column in groups["equality"].values()]
    total = np.zeros(row_count)
    with np.errstate(over="ignore"):  # penalties near the largest float add up to infinity
        for column in [*groups["violation"].values(), *excesses]:
            total += np.maximum(column, 0)
    return total


def _unpack_evaluation(
    evaluation: Evaluation,
    row_count: int,
    rows: RowSelection,
    block_size: int,
    groups: ColumnGroups,
) -> None:
    """Add the columns of `evaluation` to `groups`.

    They cover `row_count` rows, at the indices `rows` in a block of `block_size` rows.
    """
    for kind in DEFAULT_CONSTRAINT_NAMES:
        if (constraint := getattr(evaluation, kind)) is None:
            continue
        if isinstance(constraint, list) and all(
            isinstance(item, np.ndarray) for item in constraint
        ):
            constraint = tuple(constraint)
        for name, values in _parse_constraint_columns(constraint, row_count, kind).items():
            column = values
            if row_count < block_size:
                column = np.zeros(block_size)
                column[rows] = values
            merge_constraints(groups[kind], {name: column})
    for name, output in copy_info(evaluation).items():
        items: Any = output
        if isinstance(output, str) or not hasattr(output, "__len__"):
            items = [output] * row_count
        if len(items) != row_count:
            raise PluginError(
                f"The vectorized info {name!r} needs an item for each row: "
                f"expected {row_count}, got {len(items)}."
            )
        info_column = list(items)
        if row_count < block_size:
            items_by_row = dict(zip(np.arange(block_size)[rows].tolist(), info_column, strict=True))
            info_column = [items_by_row.get(row) for row in range(block_size)]
        groups["info"][name] = info_column


def _parse_constraint_columns(return_value: object, row_count: int, kind: str) -> dict[str, Scores]:
    """Convert `return_value`, constraints of this `kind`, to named columns of `row_count` rows."""
    if not isinstance(return_value, Mapping):
        return_value = {DEFAULT_CONSTRAINT_NAMES[kind]: return_value}
    columns: dict[str, Scores] = {}
    for name, item in return_value.items():
        if _contains_boolean(item):
            reject_boolean_constraint(kind, item)
        matrix = _convert_to_matrix(item, row_count, None, kind).astype(float)
        for index, column in enumerate(matrix.T, 1):
            columns[f"{name}_{index}" if matrix.shape[1] > 1 else str(name)] = column
    return columns


def _contains_boolean(item: object) -> bool:
    if isinstance(item, list | tuple):
        return any(map(_contains_boolean, item))
    return isinstance(item, bool) or getattr(item, "dtype", None) == np.bool_


def _convert_to_matrix(
    return_value: object, row_count: int, column_count: int | None, function_name: str
) -> Rows:
    """Convert `return_value` of `function_name`, an array or a tuple of columns, to a 2-D array.

    It must have `row_count` rows, and `column_count` columns unless that is None.
    """
    try:
        if isinstance(return_value, tuple):
            matrix = np.column_stack(return_value)
        else:
            matrix = np.asarray(return_value)
    except ValueError:
        matrix = np.empty(0)
    actual_shape = matrix.shape
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    has_valid_shape = (
        matrix.ndim == 2 and len(matrix) == row_count and column_count in (None, matrix.shape[1])
    )
    if not has_valid_shape or matrix.dtype.kind not in NUMERIC_DTYPE_KINDS:
        expected_shape = (row_count,) if column_count in (1, None) else (row_count, column_count)
        raise PluginError(
            f"The vectorized {function_name} received {row_count} rows and must return numbers of "
            f"shape {expected_shape}, got {matrix.dtype} of shape {actual_shape}. "
            "Return multiple columns as a tuple."
        )
    return matrix

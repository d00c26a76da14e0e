"""Report sections for a run over named parts: the best solutions, and each part's importance."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, takewhile
from numbers import Real

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ga_plugins.core.result import PartialRow, Result, Row, get_run_column_name
from ga_plugins.reports.blocks import Heading, Table
from ga_plugins.reports.importance import (
    INACTIVE,
    encode_categories,
    estimate_importances,
    is_numeric_column,
)
from ga_plugins.reports.plotting import (
    COLOURS,
    PANELS_PER_ROW,
    create_figure,
    escape_figure_text,
    set_axis_scale,
    style_axes,
)
from ga_plugins.utils.values import format_value

_MAX_DISTINCT_SOLUTIONS = 10
_DISTINCT_DIGITS = 3  # Solutions that agree to this many significant digits are duplicates.
_MAX_CELL_LENGTH = 80
_MAX_SHOWN_PARTS = 24
_MAX_SAMPLE_SIZE = 2000  # The sample is the first evaluations, which are the most evenly spread.
_PANEL_HEIGHT_INCHES = 2.5
_MAX_VECTOR_MARKERS = 500
_MAX_TICK_LABEL_LENGTH = 12
_MAX_HORIZONTAL_LABELS = 3
_JITTER_WIDTH = 0.5
_JITTER_STEP = 0.618  # Multiples of the golden ratio are evenly distributed modulo 1.


def create_blocks(result: Result) -> Iterator[Heading | Table | Figure | str]:
    """Yield the sections on the parts of `result`, or nothing if its solution has no parts."""
    if not isinstance(result.best, dict) or not result.evaluated:
        return
    objective = result.objectives[0]
    part_names = list(takewhile(objective.__ne__, result.evaluated[0]))
    rows = [
        row
        for row in result.evaluated
        if row[objective] is not None and np.isfinite(row[objective])
        if any(row.get(name) is not None for name in part_names)
    ]
    if len(rows) < 2:
        return
    yield from _create_best_solution_blocks(result, rows, part_names)
    yield from _create_importance_blocks(result, rows[:_MAX_SAMPLE_SIZE], part_names)


def _get_value(row: Row, column: str) -> object:
    """Return the value of `row` in `column`, or `INACTIVE` if its solution lacks that part."""
    return INACTIVE if isinstance(row, PartialRow) and column in row.absent_columns else row[column]


def _get_cost_sign(result: Result) -> int:
    """Return the factor that converts the fitness of `result` to a cost."""
    return 1 if result.directions == ["min"] else -1


def _create_best_solution_blocks(
    result: Result, rows: Sequence[Row], part_names: Sequence[str]
) -> Iterator[Heading | Table | str]:
    objective = result.objectives[0]
    sign = _get_cost_sign(result)
    yield Heading("The best distinct solutions")
    taken_names = {objective, *part_names}
    columns = (f"{name}_constraint" if name in taken_names else name for name in result.constraints)
    constraint_names = [name for name in columns if name in rows[0]]
    if constraint_names:
        yield "A constraint is satisfied at 0 or below, and an equality near 0."

    user_columns = {objective, *part_names, *result.constraints, *result.info}
    violation_column = get_run_column_name("violation", user_columns)
    ranked_rows = sorted(
        rows, key=lambda row: (row.get(violation_column) or 0, sign * row[objective])
    )
    distinct_rows: dict[str, Row] = {}
    for row in ranked_rows:
        rounded_solution = format_value([row[name] for name in part_names], _DISTINCT_DIGITS)
        distinct_rows.setdefault(rounded_solution, row)
        if len(distinct_rows) == _MAX_DISTINCT_SOLUTIONS:
            break
    header = [objective, *part_names, *constraint_names]
    cells = [
        [_convert_to_cell(_get_value(row, name)) for name in header]
        for row in distinct_rows.values()
    ]
    yield Table(header, cells)


def _convert_to_cell(value: object) -> Real | str:
    if value is INACTIVE:
        return ""
    if isinstance(value, Real | str):
        return value
    return format_value(value, 4)[:_MAX_CELL_LENGTH]


def _is_scalar_column(values: Sequence[object]) -> bool:
    """Return whether the part with `values` is ever active, and is no list or dict."""
    first_value = next((value for value in values if value is not INACTIVE), INACTIVE)
    return first_value is not INACTIVE and not isinstance(first_value, list | dict)


def _create_importance_blocks(
    result: Result, rows: Sequence[Row], part_names: Sequence[str]
) -> Iterator[Heading | Table | Figure | str]:
    values_by_part = {name: [_get_value(row, name) for row in rows] for name in part_names}
    scalar_names = [name for name, values in values_by_part.items() if _is_scalar_column(values)]
    if not scalar_names:
        return
    objective = result.objectives[0]
    scores = np.array([row[objective] for row in rows])
    columns = [values_by_part[name] for name in scalar_names]
    importances = estimate_importances(columns, _get_cost_sign(result) * scores)
    shown_indices = np.argsort(-importances, kind="stable")[:_MAX_SHOWN_PARTS]

    yield Heading("Importance of each part")
    yield (
        "A part's importance is its fraction of the variance in fitness, under an additive model. "
        f"It is estimated from the first {len(rows):,} evaluations, which the scatter plots show."
    )
    yield Table(
        ["Part", "Importance"],
        [[scalar_names[index], f"{importances[index]:.0%}"] for index in shown_indices],
    )
    shown_columns = {scalar_names[index]: columns[index] for index in shown_indices}
    yield _plot_scores_by_part(shown_columns, scores, objective)


def _plot_scores_by_part(
    columns: Mapping[str, Sequence[object]], scores: NDArray[np.float64], objective: str
) -> Figure:
    """Plot `scores`, labelled `objective`, against each of the `columns`."""
    row_count = math.ceil(len(columns) / PANELS_PER_ROW)
    column_count = min(len(columns), PANELS_PER_ROW)
    figure = create_figure(_PANEL_HEIGHT_INCHES * row_count)
    for index, (name, column) in enumerate(columns.items()):
        is_active = [value is not INACTIVE for value in column]
        values = list(compress(column, is_active))
        axes = figure.add_subplot(row_count, column_count, index + 1)
        if is_numeric_column(values):
            positions = _set_up_numeric_axis(axes, values)
        else:
            positions = _set_up_categorical_axis(axes, values)
        axes.plot(
            positions,
            scores[is_active],
            "o",
            color=COLOURS[0],
            markersize=2.5,
            alpha=0.4,
            markeredgewidth=0,
            rasterized=len(positions) > _MAX_VECTOR_MARKERS,
        )
        is_leftmost = index % PANELS_PER_ROW == 0
        style_axes(axes, name, objective if is_leftmost else "")
        set_axis_scale(axes, "y", scores)
    return escape_figure_text(figure)


def _set_up_numeric_axis(axes: Axes, values: Sequence[object]) -> NDArray[np.float64]:
    """Scale the x axis of `axes` for the numeric `values`, and return their positions."""
    positions = np.array(values, float)
    set_axis_scale(axes, "x", positions)
    tick_count_option = "numticks" if axes.get_xscale() == "log" else "nbins"
    axes.xaxis.get_major_locator().set_params(**{tick_count_option: 4})
    return positions


def _set_up_categorical_axis(axes: Axes, values: Sequence[object]) -> NDArray[np.float64]:
    """Label the x axis of `axes` with the distinct `values`, and return jittered positions."""
    labels, label_indices = encode_categories(values)
    axes.set_xticks(
        range(len(labels)),
        [label[:_MAX_TICK_LABEL_LENGTH] for label in labels],
        rotation=45 if len(labels) > _MAX_HORIZONTAL_LABELS else 0,
    )
    jitter = np.arange(len(values)) * _JITTER_STEP % 1 * _JITTER_WIDTH
    return np.asarray(label_indices + jitter - _JITTER_WIDTH / 2, float)

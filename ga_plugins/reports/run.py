"""The report of one run."""

import traceback
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ga_plugins.core.result import Result
from ga_plugins.exceptions import note
from ga_plugins.reports import part_importance, time_series
from ga_plugins.reports.blocks import Code, CollapsedTable, Heading, LeadParagraph, Table
from ga_plugins.reports.markup import TextBlock
from ga_plugins.reports.page import Block, html_page, render_html_fragment
from ga_plugins.reports.plotting import (
    COLOURS,
    DASH_PATTERNS,
    create_figure,
    escape_figure_text,
    format_count_axis,
    get_zorder,
    set_axis_scale,
    style_axes,
)
from ga_plugins.settings import format_toml
from ga_plugins.utils.values import format_value

_FIGURE_HEIGHT_INCHES = 4.2
_MAX_CURVE_POINTS = 2000
_MAX_PARALLEL_LINES = 500
_MAX_CONSTRAINT_ROWS = 50
_MAX_TEXT_LENGTH = 20_000
_MAX_INFO_LENGTH = 500
_MAX_CONSTRAINT_LIST_LENGTH = 300
_MAX_CELL_LENGTH = 200
_RESULT_DIGITS = 10
_FRONT_DIGITS = 4
# One shorter than the colour cycle, so that lines of the same colour differ in their dashes.
_DASH_CYCLE_LENGTH = len(COLOURS) - 1


def render_page(result: Result) -> str:
    """Render the complete HTML report of `result`."""
    return html_page(f"Run of {result.problem}", create_blocks(result))


def render_notebook_html(result: Result) -> str:
    """Render the overview of `result` for a notebook's output cell."""
    return render_html_fragment(_create_overview_blocks(result))


def create_text_blocks(result: Result) -> list[TextBlock]:
    """Return the report of `result` without figures, for Markdown and LaTeX."""
    blocks: list[TextBlock] = [
        _create_lead_paragraph(result),
        _create_summary_table(result),
        *_create_best_solution_blocks(result),
    ]
    if result.front:
        blocks.append(_create_front_table(result))
    return blocks


def create_blocks(result: Result) -> Iterator[Block]:
    """Yield all blocks of the report of `result`."""
    yield from _create_overview_blocks(result)
    if result.front:
        title = f"The {len(result.front)} solutions on the front"
        yield CollapsedTable(title, _create_front_table(result))
    yield from part_importance.create_blocks(result)
    yield from time_series.create_run_blocks(result)
    if result.failed:
        yield Heading("Failed evaluations")
        yield _create_failure_table(result)
    yield Heading("Reproduce it")
    yield "The settings, as a file for the --config option of ga-plugins run:"
    yield Code(format_toml(result.settings | {"out": None}))


def plot_result(result: Result) -> Figure:
    """Plot the convergence of `result`, and its front and its `ga_plot` panel if it has them."""
    panel_plotters = [_plot_convergence]
    if result.front:
        panel_plotters.append(_plot_front)
    if result.draw_solution:
        panel_plotters.append(_plot_solution)
    figure = create_figure(_FIGURE_HEIGHT_INCHES)
    for index, plot_panel in enumerate(panel_plotters):
        plot_panel(figure.add_subplot(1, len(panel_plotters), index + 1), result)
    return escape_figure_text(figure)


def _create_overview_blocks(result: Result) -> list[Block]:
    return [
        _create_lead_paragraph(result),
        _create_summary_table(result),
        plot_result(result),
        *_create_best_solution_blocks(result),
    ]


def _create_lead_paragraph(result: Result) -> LeadParagraph:
    if result.front:
        outcome = f"a front of {len(result.front)} solutions"
    elif result.fitness is not None:
        outcome = f"a fitness of {format_value(result.fitness, _RESULT_DIGITS)}"
        if result.noisy:
            outcome += " (the mean of re-evaluations)"
    else:
        return LeadParagraph(f"No solution was found in {result.evaluations:,} evaluations.")
    if result.feasible:
        return LeadParagraph(f"Found {outcome} in {result.evaluations:,} evaluations.")

    violation = format_value(result.violation)
    text = f"No feasible solution was found. The minimum violation is {violation}."
    if result.violated:
        names = _truncate_text(", ".join(result.violated), _MAX_CONSTRAINT_LIST_LENGTH)
        text += f" The best solution violates {names}."
    return LeadParagraph(text)


def _create_summary_table(result: Result) -> Table:
    entries: dict[str, object] = dict(result.summary)
    if result.reference:
        entries["reference point"] = result.reference
    if result.method:
        entries["search"] = result.method
    entries["stop reason"] = result.stop_reason
    entries["generations"] = f"{result.generations:,}"
    if result.failures:
        entries["failed evaluations"] = f"{result.failures:,}"
    entries["seconds"] = f"{result.seconds:.2f}"
    entries["seed"] = result.settings["seed"]
    rows = [[name, _truncate_text(_format_summary_value(value))] for name, value in entries.items()]
    return Table(["", ""], rows)


def _format_summary_value(value: object) -> str:
    """Format `value` on one line, or on a line per item if it is a list of strings."""
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return "\n".join(map(format_value, value))
    return format_value(value)


def _create_best_solution_blocks(result: Result) -> list[Heading | Code | Table]:
    if result.fitness is None:
        return []
    solution = result.best
    is_matrix = isinstance(solution, list) and solution and isinstance(solution[0], list)
    solution_rows = solution if is_matrix else [solution]
    text = "\n".join(format_value(row, _RESULT_DIGITS) for row in solution_rows)
    blocks: list[Heading | Code | Table] = [Heading("Best solution"), Code(_truncate_text(text))]
    if result.constraints:
        blocks.append(_create_constraint_table(result))
    if result.info:
        info_rows = [
            [name, _truncate_text(format_value(value), _MAX_INFO_LENGTH)]
            for name, value in result.info.items()
        ]
        blocks.append(Table(["Other output", "Value"], info_rows))
    return blocks


def _create_constraint_table(result: Result) -> Table:
    """Tabulate the constraints of the best solution in `result`, violated ones first."""
    names = sorted(result.constraints, key=lambda name: name not in result.violated)
    rows = [[name, result.constraints[name], name not in result.violated] for name in names]
    return Table(["Constraint", "Value", "Satisfied"], rows[:_MAX_CONSTRAINT_ROWS])


def _create_failure_table(result: Result) -> Table:
    rows = [
        [failure["count"], format_value(failure["value"])[:_MAX_CELL_LENGTH], failure["reason"]]
        for failure in result.failed
    ]
    return Table(["Count", "Solution", "Reason"], rows)


def _create_front_table(result: Result) -> Table:
    front_rows = result.rows()
    other_columns = [name for name in front_rows[0] if name not in result.objectives]
    header = _format_objective_labels(result)
    header += ["Solution" if name == "value" else name for name in other_columns]
    table_rows = []
    for row in front_rows:
        objective_cells = [row.get(name) for name in result.objectives]
        other_cells = [
            _truncate_text(format_value(row.get(name), _FRONT_DIGITS), _MAX_CELL_LENGTH)
            for name in other_columns
        ]
        table_rows.append([*objective_cells, *other_cells])
    return Table(header, table_rows)


def _truncate_text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    return text if len(text) <= max_length else f"{text[:max_length]}…"


def _format_objective_labels(result: Result) -> list[str]:
    return [
        f"{name.replace('fitness_', 'objective ')} ({direction})"
        for name, direction in zip(result.objectives, result.directions, strict=True)
    ]


def _plot_convergence(axes: Axes, result: Result) -> None:
    """Plot on `axes` the fitness history of `result`, or its violation if it was never feasible."""
    history = result.history
    stride = len(history) // _MAX_CURVE_POINTS + 1
    rows = history[:-1:stride] + history[-1:]
    feasible_rows = [row for row in rows if not row.get("violation")]
    if rows and not feasible_rows:
        y_label = "violation"
        labels_by_column = {"violation": "minimum violation"}
    elif len(result.directions) > 1:
        y_label = "best in the generation"
        labels_by_column = {
            f"best_{index + 1}": label
            for index, label in enumerate(_format_objective_labels(result))
        }
    else:
        y_label = f"fitness ({'lower' if result.directions == ['min'] else 'higher'} is better)"
        labels_by_column = {
            "best_so_far": "best so far",
            "best": "generation's best",
            "mean": "mean",
        }

    rows = feasible_rows or rows
    evaluation_counts = [row["evaluations"] for row in rows]
    curves = np.array([[row[column] for row in rows] for column in labels_by_column], float)
    for index, label in enumerate(labels_by_column.values()):
        axes.plot(
            evaluation_counts,
            curves[index],
            label=label,
            color=COLOURS[index % len(COLOURS)],
            linestyle=DASH_PATTERNS[index % _DASH_CYCLE_LENGTH],
            zorder=get_zorder(index),
            marker="o" if len(rows) == 1 else None,
        )
    style_axes(axes, "evaluations", y_label)
    format_count_axis(axes.xaxis, max_intervals=4)
    set_axis_scale(axes, "y", curves.ravel())
    axes.legend(frameon=False, fontsize=9)


def _plot_front(axes: Axes, result: Result) -> None:
    objective_values = np.array([member["fitness"] for member in result.front or []], float)
    labels = _format_objective_labels(result)
    if len(labels) == 2:
        axes.plot(*objective_values.T, "o", color=COLOURS[0], markersize=4)
        style_axes(axes, *labels)
    else:
        _plot_parallel_coordinates(axes, objective_values, labels)


def _plot_parallel_coordinates(
    axes: Axes, objective_values: NDArray[np.float64], labels: list[str]
) -> None:
    """Plot on `axes` each row of `objective_values` as a line across the objectives' `labels`."""
    minima = objective_values.min(axis=0)
    maxima = objective_values.max(axis=0)
    normalized_values = (objective_values - minima) / np.where(maxima > minima, maxima - minima, 1)
    stride = len(normalized_values) // _MAX_PARALLEL_LINES + 1
    axes.plot(normalized_values[::stride].T, color=COLOURS[0], alpha=0.3, linewidth=0.8)
    style_axes(axes, "objective", "normalized to the front's range")
    tick_labels = [
        f"{label.removeprefix('objective ')}\n{minimum:.3g} to {maximum:.3g}"
        for label, minimum, maximum in zip(labels, minima, maxima, strict=True)
    ]
    axes.set_xticks(range(len(labels)), tick_labels, fontsize=8)


def _plot_solution(axes: Axes, result: Result) -> None:
    assert result.draw_solution
    try:
        result.draw_solution(axes)
    except Exception:  # An error in the problem's hook must not abort the report.
        note(f"{result.problem}: ga_plot failed.\n{traceback.format_exc()}")
        axes.clear()
        axes.set_axis_off()
        axes.text(0.5, 0.5, "The problem's ga_plot failed.", ha="center")

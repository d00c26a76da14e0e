"""Plot the diagnostics and metrics of a run, or of each variant, against the evaluation count."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from ga_plugins.core.result import Result, Row
from ga_plugins.reports.blocks import Heading
from ga_plugins.reports.collapse import find_collapse_evaluation
from ga_plugins.reports.plotting import (
    PANELS_PER_ROW,
    create_figure,
    escape_figure_text,
    format_count_axis,
    get_line_style,
    style_axes,
)

DIAGNOSTICS_CAPTION = (
    "Diversity is how much two individuals differ. Duplicates are evaluations of a solution that "
    "the generation already had. The other panels show how often a child is better than its "
    "parent, and how often it is equal."
)

_BUILTIN_HISTORY_COLUMNS = ("generation", "evaluations", "best", "mean", "best_so_far", "violation")
# The panel titles, by the key or the key prefix in a row of diagnostics.
_POPULATION_TITLES = {"diversity": "diversity", "repeats": "duplicates"}
_VARIATION_TITLES = {
    "crossover": "crossover only",
    "mutation": "mutation only",
    "both": "crossover and mutation",
}
_CHILD_OUTCOMES = ("better", "equal")
_DIAGNOSTIC_TITLES = (
    *_POPULATION_TITLES.values(),
    *(f"{title}: {outcome}" for title in _VARIATION_TITLES.values() for outcome in _CHILD_OUTCOMES),
)
_METRIC_PREFIX = " "  # It keeps a metric distinct from a diagnostic of the same name.
_MAX_PANELS = 20
_MAX_METRIC_SAMPLES = 500
_COARSE_BIN_COUNT = 12
_PANEL_HEIGHT_INCHES = 2.3
_LEGEND_ENTRY_HEIGHT_INCHES = 0.2


class _Sample(NamedTuple):
    """One point of a time series, with its weight in a bin's mean."""

    evaluation_count: float
    value: float
    weight: float = 1


def create_run_blocks(result: Result) -> Iterator[Heading | Figure | str]:
    """Yield the section on the diagnostics and metrics of `result`, if it has any."""
    series_figure = plot_time_series({"": [*result.diagnostics, *_extract_metric_rows(result)]})
    if series_figure is None:
        return
    yield Heading("Over time")
    if result.stop_reason != "fitness":
        collapse_evaluation = find_collapse_evaluation(result.diagnostics, result.evaluations)
        if collapse_evaluation:
            yield (
                f"The population collapsed early: from evaluation {collapse_evaluation:,} on, it "
                "had under 5% of its initial diversity. A larger population or a lower selection "
                "pressure delays that."
            )
    if result.diagnostics:
        yield DIAGNOSTICS_CAPTION
    yield series_figure


def _extract_metric_rows(result: Result) -> list[Row]:
    """Return the `ga_metrics` columns of evenly spaced history rows of `result`."""
    builtin_columns = {
        *_BUILTIN_HISTORY_COLUMNS,
        *(f"best_{index + 1}" for index in range(len(result.directions))),
    }
    stride = len(result.history) // _MAX_METRIC_SAMPLES + 1
    return [
        {
            "evaluations": row["evaluations"],
            "metrics": {name: value for name, value in row.items() if name not in builtin_columns},
        }
        for row in result.history[::stride]
    ]


def _iter_samples(row: Row) -> Iterator[tuple[str, _Sample]]:
    """Yield the panel title and the sample of each quantity in `row`."""
    for key, title in _POPULATION_TITLES.items():
        if key in row:
            yield title, _Sample(row["evaluations"], row[key])
    for variation, title in _VARIATION_TITLES.items():
        if child_count := row.get(f"{variation}_children"):
            for outcome in _CHILD_OUTCOMES:
                fraction = row[f"{variation}_{outcome}"] / child_count
                yield f"{title}: {outcome}", _Sample(row["evaluations"], fraction, child_count)
    for name, value in row.get("metrics", {}).items():
        if value is not None:
            yield f"{_METRIC_PREFIX}{name}", _Sample(row["evaluations"], value)


def _group_samples(rows: Sequence[Row]) -> dict[str, list[_Sample]]:
    """Return the samples in `rows` by panel title."""
    samples_by_title: dict[str, list[_Sample]] = {}
    for row in rows:
        for title, sample in _iter_samples(row):
            samples_by_title.setdefault(title, []).append(sample)
    return samples_by_title


def _average_samples(
    samples: Sequence[_Sample], bin_count: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the weighted mean evaluation count and value of `samples` in each occupied bin.

    The `bin_count` bins have equal widths on a square-root scale, so early ones are narrower.
    """
    evaluation_counts, values, weights = np.array(samples, float).T
    positions = np.sqrt(evaluation_counts / max(evaluation_counts.max(), 1))
    _, bin_indices = np.unique((positions * bin_count).astype(int), return_inverse=True)
    bin_weights = np.bincount(bin_indices, weights)
    mean_counts = np.bincount(bin_indices, weights * evaluation_counts) / bin_weights
    mean_values = np.bincount(bin_indices, weights * values) / bin_weights
    return mean_counts, mean_values


def plot_time_series(rows_by_variant: Mapping[str, Sequence[Row]]) -> Figure | None:
    """Plot `rows_by_variant` with a panel per quantity and a line per variant.

    Return None if the rows contain no diagnostics and no metrics.
    """
    series_by_variant = {name: _group_samples(rows) for name, rows in rows_by_variant.items()}
    all_titles = dict.fromkeys(title for series in series_by_variant.values() for title in series)
    diagnostic_titles = [title for title in _DIAGNOSTIC_TITLES if title in all_titles]
    metric_titles = [title for title in all_titles if title not in _DIAGNOSTIC_TITLES]
    titles = [*diagnostic_titles, *metric_titles][:_MAX_PANELS]
    if not titles:
        return None

    is_comparison = len(rows_by_variant) > 1
    row_count = math.ceil(len(titles) / PANELS_PER_ROW)
    column_count = min(len(titles), PANELS_PER_ROW)
    height = _PANEL_HEIGHT_INCHES * row_count
    if is_comparison:
        height += _LEGEND_ENTRY_HEIGHT_INCHES * len(rows_by_variant)
    series_figure = create_figure(height)

    legend_handles: dict[str, Line2D] = {}
    for index, title in enumerate(titles):
        axes = series_figure.add_subplot(row_count, column_count, index + 1)
        is_diagnostic = title in _DIAGNOSTIC_TITLES
        bin_count = _COARSE_BIN_COUNT if is_diagnostic or is_comparison else _MAX_METRIC_SAMPLES
        for rank, (name, series) in enumerate(series_by_variant.items()):
            if title in series:
                evaluation_counts, values = _average_samples(series[title], bin_count)
                marker = "o" if len(values) == 1 else ""
                lines = axes.plot(evaluation_counts, values, marker=marker, **get_line_style(rank))
                legend_handles[name] = lines[0]
        is_bottom_panel = index >= len(titles) - PANELS_PER_ROW
        style_axes(axes, "evaluations" if is_bottom_panel else "")
        axes.set_title(title.strip(), loc="left", fontsize=10)
        format_count_axis(axes.xaxis, max_intervals=3)
        if is_diagnostic:
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter(PercentFormatter(1))

    if is_comparison:
        names = [name for name in rows_by_variant if name in legend_handles]
        handles = [legend_handles[name] for name in names]
        series_figure.legend(handles, names, loc="outside lower left", frameon=False, fontsize=9)
    return escape_figure_text(series_figure)

"""The figures of a comparison. Variants are numbered by rank in all of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import PercentFormatter

from ga_plugins.experiments.analysis.effects import AxisEffects
from ga_plugins.experiments.analysis.ranking import Ranking
from ga_plugins.experiments.analysis.statistics import NEUTRAL_A12, compute_quartiles
from ga_plugins.experiments.analysis.suites import get_best_at
from ga_plugins.experiments.analysis.trial_statistics import (
    compute_median_fitness,
    compute_median_hitting_time,
    get_final_fitnesses,
)
from ga_plugins.experiments.records import Trial
from ga_plugins.experiments.reports import layout
from ga_plugins.reports.blocks import format_cell
from ga_plugins.reports.plotting import (
    COLOURS,
    create_figure,
    escape_figure_text,
    format_count_axis,
    get_line_style,
    set_axis_scale,
    style_axes,
)

MARKER_COLOR = "#202124"
BETTER_COLOR = COLOURS[0]
WORSE_COLOR = COLOURS[4]
CONVERGENCE_STEP_COUNT = 160
# The first steps are the largest, and would compress the range in which the variants differ.
UNSCALED_STEP_FRACTION = 1 / 16
Y_MARGIN_DIVISOR = 20
GOLDEN_RATIO_STEP = 0.618  # gives an even, deterministic jitter
JITTER_HEIGHT = 0.5  # in rows


class _RunPanel(NamedTuple):
    """One strip plot. Its lists have an element for each variant, best first."""

    label: str
    samples: list[list[float]]
    medians: list[float]  # over all runs, and NaN if the median run is in the other panel


def plot_overview(rankings: Sequence[Ranking]) -> Figure:
    """Plot the convergence and every run for each of `rankings`."""
    convergence_height = 4.8 if layout.has_long_labels(rankings[0]) else 3.4
    heights = [convergence_height, layout.compute_panel_height(rankings[0].variant_count)]
    figure = create_figure(sum(heights) * len(rankings))
    subfigures = figure.subfigures(
        len(heights) * len(rankings), height_ratios=heights * len(rankings), squeeze=False
    )
    for ranking, (upper, lower) in zip(rankings, subfigures.reshape(-1, 2), strict=True):
        assert ranking.instance
        axes = upper.subplots()
        _draw_convergence(axes, ranking)
        title = f"{ranking.design.title} {ranking.instance.name}".strip()
        axes.set_title(format_cell(title), loc="left")
        _draw_runs(lower, ranking)
    return escape_figure_text(figure)


def plot_convergence(ranking: Ranking) -> Figure:
    """Plot the median best-so-far fitness of each variant of `ranking`, with its quartiles."""
    figure = layout.create_legend_figure(ranking, height=3.8)
    _draw_convergence(figure.subplots(), ranking)
    return figure


def plot_runs(ranking: Ranking) -> Figure:
    """Plot every run of `ranking` as a dot."""
    figure = create_figure(layout.compute_panel_height(ranking.variant_count))
    _draw_runs(figure, ranking)
    return figure


def plot_hitting_time_ecdf(ranking: Ranking, target: float | None = None) -> Figure:
    """Plot the ECDF of the hitting times of `ranking`, for `target` or else for the goal."""
    assert ranking.instance
    figure = layout.create_legend_figure(ranking, height=3.2)
    axes = figure.subplots()
    max_count = _get_max_evaluation_count(ranking)
    lines = []
    for rank_index, variant_index in enumerate(ranking.order):
        trials = ranking.trials_by_variant[variant_index]
        times = [_find_hitting_time(trial, target, ranking.instance.sign) for trial in trials]
        steps = [0, *sorted(filter(None, times))]
        fractions = np.arange(len(steps)) / len(trials)
        style = get_line_style(rank_index)
        lines += axes.step([*steps, max_count], [*fractions, fractions[-1]], where="post", **style)
    style_axes(axes, "evaluations", "fraction of runs")
    axes.set(xlim=(0, max_count * 1.01), ylim=(-0.02, 1.02))
    format_count_axis(axes.xaxis)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    layout.add_legend(axes, ranking, lines)
    return figure


def plot_effects(effects: AxisEffects) -> Figure:
    """Plot a bar for the mean A12 of each level in `effects`, and a dot for each variant."""
    heights = [layout.compute_panel_height(len(levels)) for levels in effects.values()]
    figure = create_figure(sum(heights) - 0.3 * (len(heights) - 1))  # the x axis is shared
    panels = figure.subplots(len(heights), height_ratios=heights, sharex=True, squeeze=False)[:, 0]
    for axes, (axis, a12_by_level) in zip(panels, effects.items(), strict=True):
        samples = list(a12_by_level.values())
        means = np.array([np.mean(sample) for sample in samples])
        colors = [BETTER_COLOR if mean > NEUTRAL_A12 else WORSE_COLOR for mean in means]
        widths = means - NEUTRAL_A12
        axes.barh(range(len(means)), widths, 0.6, left=NEUTRAL_A12, color=colors, alpha=0.7)
        dots = [(a12, row_index) for row_index, sample in enumerate(samples) for a12 in sample]
        axes.plot(*zip(*dots, strict=True), "o", color=MARKER_COLOR, markersize=3)
        axes.axvline(NEUTRAL_A12, color=MARKER_COLOR, linewidth=0.8)
        style_axes(axes, "")
        layout.set_row_labels(axes, [layout.truncate_label(level) for level in a12_by_level])
        axes.set_title(axis, loc="left", fontsize=10, fontweight="bold")
    panels[-1].set(xlim=(-0.02, 1.02), xlabel="A12 against the other values of the axis")
    panels[-1].xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _find_hitting_time(trial: Trial, target: float | None, sign: int) -> int | None:
    """Return when `trial` reached `target`, or the goal if that is None. `sign` gives costs."""
    if target is None or trial.error:
        return trial.hitting_time
    return next((index for index, fitness in trial.curve if sign * fitness <= sign * target), None)


def _draw_convergence(axes: Axes, ranking: Ranking) -> None:
    instance = ranking.instance
    assert instance
    max_count = _get_max_evaluation_count(ranking)
    counts = np.unique(np.linspace(0, max_count, CONVERGENCE_STEP_COUNT + 1)[1:].round())
    worst_fitness = instance.sign * math.inf
    lines = []
    drawn_curves = []
    for rank_index, variant_index in enumerate(ranking.order):
        trials = ranking.trials_by_variant[variant_index]
        curves = np.array([get_best_at(counts, trial, worst_fitness) for trial in trials])
        # A noisy final fitness is a mean of re-evaluations, and not the last point of the curve.
        curves[:, -1] = get_final_fitnesses(trials, instance.is_maximized)
        lower, median, upper = compute_quartiles(curves)
        lines += axes.step(counts, median, where="post", **get_line_style(rank_index))
        drawn_curves.append(median)
        if rank_index < len(COLOURS):
            axes.fill_between(
                counts,
                lower,
                upper,
                step="post",
                color=COLOURS[rank_index],
                alpha=0.15,
                linewidth=0,
            )
            drawn_curves += [lower, upper]
    style_axes(axes, "evaluations", f"{instance.metric_name} so far")
    axes.set_xlim(0, max_count)
    format_count_axis(axes.xaxis)
    fitnesses = np.array(drawn_curves)[:, int(len(counts) * UNSCALED_STEP_FRACTION) :]
    fitnesses = fitnesses[np.isfinite(fitnesses)]
    set_axis_scale(axes, "y", fitnesses)
    if len(fitnesses) and np.ptp(fitnesses) and axes.get_yscale() == "linear":
        margin = np.ptp(fitnesses) / Y_MARGIN_DIVISOR
        axes.set_ylim(fitnesses.min() - margin, fitnesses.max() + margin)
    layout.add_legend(axes, ranking, lines)


def _draw_runs(figure: FigureBase, ranking: Ranking) -> None:
    """Draw the hitting times of the hits of `ranking` and the fitness of its misses on `figure`."""
    instance = ranking.instance
    assert instance
    trial_groups = [ranking.trials_by_variant[index] for index in ranking.order]
    hitting_times = [
        [float(trial.hitting_time) for trial in trials if trial.hitting_time]
        for trials in trial_groups
    ]
    miss_fitnesses = [_list_miss_fitnesses(trials) for trials in trial_groups]
    panels = []
    if any(hitting_times):
        medians = [compute_median_hitting_time(trials) for trials in trial_groups]
        panels.append(_RunPanel("evaluations to the goal", hitting_times, medians))
    if any(miss_fitnesses) or not panels:
        direction = "higher" if instance.is_maximized else "lower"
        qualifier = "of misses" if panels else f"({direction} is better)"
        medians = [_compute_miss_median(trials, instance.is_maximized) for trials in trial_groups]
        panels.append(_RunPanel(f"{instance.metric_name} {qualifier}", miss_fitnesses, medians))
    panel_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, panel in zip(panel_axes, panels, strict=True):
        _draw_run_panel(axes, panel)

    labels = layout.format_variant_labels(ranking)
    for row_index, trials in enumerate(trial_groups):
        hit_count = len(hitting_times[row_index])
        remarks = []
        if len(panels) > 1:
            remarks.append(f"{hit_count} of {len(trials)} hit")
        if missing_count := len(trials) - hit_count - len(miss_fitnesses[row_index]):
            remarks.append(f"{missing_count} without a solution")
        if remarks:
            labels[row_index] += f" ({', '.join(remarks)})"
    layout.set_row_labels(panel_axes[0], labels)


def _draw_run_panel(axes: Axes, panel: _RunPanel) -> None:
    for row_index, sample in enumerate(panel.samples):
        unit_offsets = (np.arange(len(sample)) * GOLDEN_RATIO_STEP + 0.5) % 1
        jitter = (unit_offsets - 0.5) * JITTER_HEIGHT
        axes.plot(
            sample,
            row_index + jitter,
            "o",
            alpha=0.7,
            color=get_line_style(row_index)["color"],
            markeredgewidth=0,
            markersize=4.5,
        )
    row_indices = range(len(panel.medians))
    axes.plot(panel.medians, row_indices, "|", color=MARKER_COLOR, markersize=14, mew=1.5)
    style_axes(axes, panel.label)
    set_axis_scale(axes, "x", np.array([value for sample in panel.samples for value in sample]))
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")


def _list_miss_fitnesses(trials: Sequence[Trial]) -> list[float]:
    fitnesses = (trial.feasible_fitness for trial in trials if not trial.hitting_time)
    return [fitness for fitness in fitnesses if fitness is not None]


def _compute_miss_median(trials: Sequence[Trial], is_maximized: bool) -> float:
    """Return the median fitness of `trials` under `is_maximized`, or NaN if the median is a hit."""
    if math.isnan(compute_median_hitting_time(trials)):
        return compute_median_fitness(trials, is_maximized)
    return math.nan


def _get_max_evaluation_count(ranking: Ranking) -> int:
    return max(1, *(trial.evaluation_count for trial in ranking.all_trials))

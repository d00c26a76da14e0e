"""The figures that aggregate many instances."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ga_plugins.experiments.analysis.ranking import Ranking
from ga_plugins.experiments.analysis.statistics import Floats
from ga_plugins.experiments.analysis.suites import compute_ecdf, compute_final_ecdf
from ga_plugins.experiments.analysis.trial_statistics import compute_ert, count_hits
from ga_plugins.experiments.reports import layout
from ga_plugins.reports.plotting import (
    escape_figure_text,
    get_line_style,
    set_axis_scale,
    style_axes,
)

ECDF_STEP_COUNT = 80
ECDF_LABEL = "fraction of targets reached"


def plot_ecdf(overall: Ranking, rankings: Sequence[Ranking]) -> Figure:
    """Plot the ECDF over the instances' `rankings`, with the variants in the `overall` order."""
    max_count = max(2, *(trial.evaluation_count for trial in overall.all_trials))
    evaluation_counts = np.unique(np.geomspace(1, max_count, ECDF_STEP_COUNT).round())
    ecdf = compute_ecdf(rankings, evaluation_counts)
    figure = layout.create_legend_figure(overall, height=3.8)
    axes = figure.subplots()
    lines = []
    for rank_index, variant_index in enumerate(overall.order):
        style = get_line_style(rank_index)
        lines += axes.step(evaluation_counts, ecdf[variant_index], where="post", **style)
    style_axes(axes, "evaluations", ECDF_LABEL)
    axes.set(xscale="log", ylim=(0, 1.02), xlim=(1, evaluation_counts[-1]))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    layout.add_legend(axes, overall, lines)
    return escape_figure_text(figure)


def plot_scaling(overall: Ranking, rankings: Sequence[Ranking]) -> Figure | None:
    """Plot the ERT against the gene counts of `rankings`, or return None if there is only one.

    If most runs of `overall` missed the goal, plot the fraction of targets reached instead.
    """
    rankings_by_size: dict[int, list[Ranking]] = {}
    for ranking in rankings:
        assert ranking.instance
        rankings_by_size.setdefault(ranking.instance.gene_count, []).append(ranking)
    sizes = sorted(rankings_by_size)
    if len(sizes) < 2:
        return None
    shows_ert = count_hits(overall.all_trials) > len(overall.all_trials) / 2
    compute_column = _compute_variant_erts if shows_ert else compute_final_ecdf
    values = np.column_stack([compute_column(rankings_by_size[size]) for size in sizes])
    figure = layout.create_legend_figure(overall, height=3.4)
    axes = figure.subplots()
    lines = []
    for rank_index, variant_index in enumerate(overall.order):
        style = get_line_style(rank_index)
        lines += axes.plot(sizes, values[variant_index], marker="o", markersize=4, **style)
    style_axes(axes, "genes", "ERT (evaluations)" if shows_ert else ECDF_LABEL)
    axes.set_xscale("log")
    axes.set_xticks(sizes, list(map(str, sizes)))
    axes.minorticks_off()
    if shows_ert:
        set_axis_scale(axes, "y", values.ravel())
    else:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    layout.add_legend(axes, overall, lines)
    return figure


def _compute_variant_erts(rankings: Sequence[Ranking]) -> Floats:
    """Return each variant's ERT over all `rankings`, or NaN for one without a hit."""
    erts = []
    for index in range(rankings[0].variant_count):
        trials = [trial for ranking in rankings for trial in ranking.trials_by_variant[index]]
        erts.append(compute_ert(trials) or np.nan)
    return np.array(erts)

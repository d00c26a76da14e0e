"""The sections of a comparison's report."""

from collections.abc import Iterator
from dataclasses import replace

from matplotlib.figure import Figure

from ga_plugins.experiments.analysis.effects import compute_axis_effects
from ga_plugins.experiments.analysis.ranking import Ranking
from ga_plugins.experiments.analysis.suites import MIN_AGGREGATED_INSTANCES
from ga_plugins.experiments.analysis.verdict import format_verdict, list_exclusions
from ga_plugins.experiments.comparison.result import Comparison
from ga_plugins.experiments.reports import figures, layout, suites, tables
from ga_plugins.reports import time_series
from ga_plugins.reports.blocks import Code, CollapsedTable, Heading, Table, format_cell
from ga_plugins.reports.page import Block, html_page, render_html_fragment

MAX_DIAGNOSED_VARIANTS = 6


def render_page(comparison: Comparison) -> str:
    """Return the report of `comparison` as a self-contained HTML page."""
    return html_page(f"Comparison on {comparison.design.title}", create_blocks(comparison))


def render_notebook_html(comparison: Comparison) -> str:
    """Return the summary and the main figure of `comparison` as an HTML fragment."""
    summary_blocks = tables.create_summary_blocks(comparison.overall, comparison.rankings)
    return render_html_fragment([*summary_blocks, plot_comparison(comparison)])


def plot_comparison(comparison: Comparison) -> Figure:
    """Plot each instance of `comparison`, or the ECDF if there are many."""
    if len(comparison.rankings) >= MIN_AGGREGATED_INSTANCES:
        return suites.plot_ecdf(comparison.overall, comparison.rankings)
    order = comparison.overall.order
    rankings = [replace(ranking, order_override=order) for ranking in comparison.rankings]
    return figures.plot_overview(rankings)


def create_blocks(comparison: Comparison) -> Iterator[Block]:
    """Yield the blocks of the report of `comparison`, in order."""
    overall = comparison.overall
    yield from tables.create_summary_blocks(overall, comparison.rankings)
    if overall.instance is not None:
        yield from _create_figure_blocks(overall)
    else:
        yield from _create_suite_blocks(comparison)
    yield from _create_diagnostic_blocks(overall)
    yield from _create_pair_blocks(overall)
    yield from _create_effect_blocks(overall)
    yield from _create_instance_blocks(comparison)
    yield from _create_failure_blocks(comparison)
    if exclusions := list_exclusions(comparison.design):
        yield Heading("Left out")
        yield Table(["Excluded", "Reason"], exclusions)
    yield Heading("Reproduce it")
    if comparison.command:
        yield "One run of the leader:"
        yield Code(comparison.command)
    yield "The whole comparison, as a file for the --config option of ga-plugins compare:"
    yield Code(comparison.config)


def _create_figure_blocks(ranking: Ranking) -> Iterator[Block]:
    yield Heading("Convergence")
    yield "A line is the median of the runs. Bands reach from the first to the third quartile."
    if any(trial.is_noisy for trial in ranking.all_trials):
        yield (
            "The fitness is noisy, so the lines show the best single scores. The last point is "
            "the median of the re-evaluated results, as in the table."
        )
    yield figures.plot_convergence(ranking)
    yield Heading("Every run")
    yield "Each dot is a run, and each bar the median of all the variant's runs."
    yield figures.plot_runs(ranking)
    leader_median = ranking.build_variant_rows()[0]["median"]
    if ranking.has_hits:
        yield Heading("ECDF of hitting times")
        yield "A line is the fraction of a variant's runs that have reached the goal."
        yield figures.plot_hitting_time_ecdf(ranking)
    elif leader_median is not None:
        yield Heading("ECDF of hitting times")
        yield (
            "No run reached a declared goal, so a line is the fraction of a variant's runs that "
            f"have reached the leader's median, {format_cell(leader_median)}."
        )
        yield figures.plot_hitting_time_ecdf(ranking, leader_median)


def _create_suite_blocks(comparison: Comparison) -> Iterator[Block]:
    yield Heading("ECDF")
    yield (
        "A line is the fraction of targets reached, and each problem has equal weight. Unless a "
        "problem declares its targets, they lead from the median initial fitness to its goal, on "
        "a logarithmic scale of the distance to the goal. Without a goal, they are twenty equal "
        "steps to the best fitness that any run found."
    )
    yield suites.plot_ecdf(comparison.overall, comparison.rankings)
    if figure := suites.plot_scaling(comparison.overall, comparison.rankings):
        yield Heading("Scaling with the dimension")
        yield figure


def _create_diagnostic_blocks(ranking: Ranking) -> Iterator[Block]:
    labels = layout.format_variant_labels(ranking)[:MAX_DIAGNOSED_VARIANTS]
    rows_by_label = {
        label: [row for trial in ranking.trials_by_variant[index] for row in trial.diagnostics]
        for label, index in zip(labels, ranking.order, strict=False)
    }
    if figure := time_series.plot_time_series(rows_by_label):
        yield Heading("Diagnostics")
        yield (
            f"{time_series.DIAGNOSTICS_CAPTION} "
            "The lines pool the first runs of the leading variants."
        )
        yield figure


def _create_pair_blocks(ranking: Ranking) -> Iterator[Block]:
    yield Heading("Pairwise tests")
    yield (
        "The probability in percent that a run of the row's variant beats a run of the column's "
        "(A12). Blue favours the row and orange the column. Underlined pairs are significantly "
        "different."
    )
    yield tables.create_a12_matrix(ranking)
    if ranking.variant_count > tables.MAX_MATRIX_VARIANTS:
        yield f"These are the first {tables.MAX_MATRIX_VARIANTS} variants. The list has every pair."
    if ranking.design.is_race:
        yield "An eliminated variant has only its early runs here."
    yield CollapsedTable(
        "Every pair, with the adjusted p-value that decides it", tables.create_pair_table(ranking)
    )


def _create_effect_blocks(ranking: Ranking) -> Iterator[Block]:
    if effects := compute_axis_effects(ranking):
        yield Heading("Effect of each axis")
        yield (
            "A dot is one variant, against those that differ from it on this axis alone. A bar is "
            "the mean of its dots. Dots far apart show an interaction with the other axes."
        )
        yield figures.plot_effects(effects)


def _create_instance_blocks(comparison: Comparison) -> Iterator[Block]:
    instance_rankings = zip(comparison.design.instances, comparison.rankings, strict=True)
    if len(comparison.rankings) >= MIN_AGGREGATED_INSTANCES:
        yield Heading("Each instance")
        for instance, ranking in instance_rankings:
            caption = f"{instance.name}. {format_verdict(ranking)}"
            yield CollapsedTable(caption, tables.create_ranking_table(ranking))
    elif len(comparison.rankings) > 1:
        for instance, ranking in instance_rankings:
            yield Heading(instance.name)
            yield from tables.create_summary_blocks(ranking)
            yield "In the figures, variants keep the numbers and colours of their overall rank."
            reordered = replace(ranking, order_override=comparison.overall.order)
            yield figures.plot_convergence(reordered)
            yield figures.plot_runs(reordered)
            if ranking.has_hits:
                yield figures.plot_hitting_time_ecdf(reordered)
            yield CollapsedTable("Every pair on this instance", tables.create_pair_table(ranking))


def _create_failure_blocks(comparison: Comparison) -> Iterator[Block]:
    rows = [
        [run["instance"], run["variant"], str(run["seed"]), run["error"]]
        for run in comparison.runs
        if run["error"]
    ]
    if rows:
        yield Heading("Failed runs")
        table = Table(["Instance", "Variant", "Seed", "Error"], rows)
        yield CollapsedTable(f"{len(rows)} runs", table)

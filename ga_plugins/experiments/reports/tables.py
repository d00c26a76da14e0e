"""The tables of a comparison, for the terminal, the HTML page and the exports."""

from collections.abc import Iterable, Sequence
from string import ascii_letters

import numpy as np

from ga_plugins.experiments.analysis import suites
from ga_plugins.experiments.analysis.ranking import Ranking, group_by_problem
from ga_plugins.experiments.analysis.statistics import format_p_value
from ga_plugins.experiments.analysis.verdict import format_verdict, list_warnings
from ga_plugins.experiments.comparison.result import Comparison
from ga_plugins.experiments.records import Design, Row
from ga_plugins.reports.blocks import Code, Heading, LeadParagraph, Matrix, Table, format_cell

MAX_SUITE_COLUMNS = 10
MAX_MATRIX_VARIANTS = 24  # more would overflow the page
MIN_DUPLICATE_FRACTION = 0.005  # a smaller one rounds to 0%
MIN_MEDIAN_DIGITS = 5
MAX_MEDIAN_DIGITS = 12
SUITE_HEADER = [
    "Rank",
    "Variant",
    "Group",
    "Mean rank",
    "Mean A12",
    "Wins",
    "Ties",
    "Losses",
    "ECDF",
]

type Columns = dict[str, Sequence[object]]


def create_text_blocks(
    comparison: Comparison,
) -> list[LeadParagraph | Table | str | Heading | Code]:
    """Return the report of `comparison` without its figures."""
    blocks: list[LeadParagraph | Table | str | Heading | Code] = [
        Heading(f"Comparison on {comparison.design.title}"),
        *create_summary_blocks(comparison.overall, comparison.rankings),
    ]
    if 1 < len(comparison.rankings) < suites.MIN_AGGREGATED_INSTANCES:
        for instance, ranking in zip(comparison.design.instances, comparison.rankings, strict=True):
            blocks += [Heading(instance.name), *create_summary_blocks(ranking)]
    if comparison.command:
        blocks += ["One run of the leader:", Code(comparison.command)]
    return blocks


def create_summary_blocks(
    ranking: Ranking, instance_rankings: Sequence[Ranking] = ()
) -> list[LeadParagraph | Table | str]:
    """Return the verdict, warnings and tables of `ranking`, which combines `instance_rankings`."""
    blocks: list[LeadParagraph | Table | str] = [LeadParagraph(format_verdict(ranking))]
    blocks += list_warnings(ranking)
    if ranking.instance is None or len(ranking.design.instances) == 1:
        blocks.append(f"{format_scope(ranking.design)}.")
    blocks += create_verdict_tables(ranking, instance_rankings)
    return blocks


def create_verdict_tables(
    ranking: Ranking, instance_rankings: Sequence[Ranking]
) -> list[Table | str]:
    """Return the tables and captions of `ranking`. Many `instance_rankings` are aggregated."""
    if len(instance_rankings) < suites.MIN_AGGREGATED_INSTANCES:
        return [create_ranking_table(ranking), _format_caption(ranking)]
    return [
        _create_suite_table(ranking, instance_rankings),
        "* could be best. Variants that share a letter are not significantly different. Wins, ties "
        "and losses are against each other variant on each instance. ECDF: the fraction of targets "
        "reached within the budget.",
        _create_problem_table(ranking, instance_rankings),
        "The rank of each variant on each problem. "
        "* could be best on all its instances, where not every variant could.",
    ]


def _create_suite_table(overall: Ranking, rankings: Sequence[Ranking]) -> Table:
    """Return a row for each variant, in the `overall` order, that aggregates `rankings`."""
    mean_ranks = np.mean(list(suites.compute_problem_ranks(rankings).values()), axis=0)
    outcome_counts = suites.count_outcomes(rankings)
    groups = suites.find_significance_groups(overall)
    final_ecdf = suites.compute_final_ecdf(rankings)
    rows = [
        [
            _format_rank(rank, overall.is_unbeaten[index]),
            overall.get_variant_name(index),
            _format_group_letters(groups, index),
            f"{mean_ranks[index]:.2f}",
            f"{overall.mean_a12[index]:.2f}",
            *outcome_counts[index].tolist(),
            f"{final_ecdf[index]:.0%}",
        ]
        for rank, index in enumerate(overall.order, 1)
    ]
    return Table(SUITE_HEADER, rows, _list_unbeaten_rows(overall))


def _create_problem_table(overall: Ranking, rankings: Sequence[Ranking]) -> Table:
    """Return the rank of each leading variant of `overall` on each problem of `rankings`."""
    ranks = suites.compute_problem_ranks(rankings)
    variant_indices = overall.order[:MAX_SUITE_COLUMNS]
    rows = []
    for problem_name, group in group_by_problem(rankings).items():
        is_unbeaten = np.all([ranking.is_unbeaten for ranking in group], axis=0)
        is_marked = is_unbeaten & ~is_unbeaten.all()
        cells = [_format_rank(ranks[problem_name][i], is_marked[i]) for i in variant_indices]
        rows.append([problem_name, *cells])
    header = ["Problem", *(f"No. {rank}" for rank in range(1, len(variant_indices) + 1))]
    return Table(header, rows)


def _format_rank(rank: float, is_marked: bool) -> str:
    return f"{rank:g}{'*' if is_marked else ' '}"


def _format_group_letters(groups: list[list[int]], variant_index: int) -> str:
    return "".join(
        ascii_letters[group_index % len(ascii_letters)]
        for group_index, group in enumerate(groups)
        if variant_index in group
    )


def _list_unbeaten_rows(ranking: Ranking) -> list[int]:
    return [row for row, index in enumerate(ranking.order) if ranking.is_unbeaten[index]]


def format_scope(design: Design) -> str:
    """Return the variants, runs, budget and seed of `design` in one line."""
    scope = f"{len(design.variants)} variants"
    if len(design.instances) > 1:
        scope += f" on {len(design.instances)} instances"
    runs = "1 run" if design.run_count == 1 else f"{design.run_count} runs"
    if design.is_race:
        runs = f"a race of up to {runs}"
    return f"{scope}, {runs} each, {_format_budget(design)} a run, seed {design.seed}"


def _format_budget(design: Design) -> str:
    if design.cpu_seconds_budget:
        return f"{design.cpu_seconds_budget:g} s of CPU time"
    budgets = {instance.evaluation_budget for instance in design.instances}
    if len(budgets) == 1:
        return f"{min(budgets):,} evaluations"
    return f"{min(budgets):,} to {max(budgets):,} evaluations"


def create_ranking_table(ranking: Ranking) -> Table:
    """Return the variants of `ranking`, best first, without the columns that carry no data."""
    rows = ranking.build_variant_rows()
    columns: Columns = {
        "Rank": [_format_rank(row["rank"], row["could_be_best"]) for row in rows],
        "Variant": [row["name"] for row in rows],
    }
    if ranking.design.is_race:
        columns["Runs"] = [row["runs"] for row in rows]
    columns |= _create_result_columns(ranking, rows)
    columns |= _create_cost_columns(ranking, rows)
    cells = [list(row) for row in zip(*columns.values(), strict=True)]
    return Table(list(columns), cells, _list_unbeaten_rows(ranking))


def _create_result_columns(ranking: Ranking, rows: list[Row]) -> Columns:
    columns: Columns = {}
    if ranking.instance is None:
        columns["Mean A12"] = [f"{row['a12']:.2f}" for row in rows]
    else:
        if any(row["hits"] < row["runs"] for row in rows):
            digit_count = _choose_digit_count([row["median"] for row in rows])
            columns["Median"] = [format_cell(row["median"], digit_count) for row in rows]
            columns["Quartiles"] = [
                f"{format_cell(row['q1'], digit_count)} to {format_cell(row['q3'], digit_count)}"
                for row in rows
            ]
        if ranking.instance.goal is not None:
            columns["Hits (95%)"] = [
                f"{row['hits']} ({100 * row['hits_low']:.0f}-{row['hits_high']:.0%})"
                for row in rows
            ]
            if ranking.has_hits:
                columns["ERT"] = _round_column(row["expected_evaluations"] for row in rows)
    if any(row["infeasible"] for row in rows):
        columns["Infeasible"] = [row["infeasible"] for row in rows]
    if any(row["failed"] for row in rows):
        columns["Failed"] = [row["failed"] for row in rows]
    return columns


def _create_cost_columns(ranking: Ranking, rows: list[Row]) -> Columns:
    columns: Columns = {}
    if ranking.design.cpu_seconds_budget:
        columns["Evaluations"] = _round_column(
            float(np.mean([trial.evaluation_count for trial in ranking.trials_by_variant[index]]))
            for index in ranking.order
        )
    if ranking.instance is not None and any(row["generations"] for row in rows):
        columns["Generations"] = _round_column(row["generations"] for row in rows)
    if any((row["repeats"] or 0) >= MIN_DUPLICATE_FRACTION for row in rows):
        columns["Duplicates"] = [
            None if row["repeats"] is None else f"{row['repeats']:.0%}" for row in rows
        ]
    columns["Seconds"] = [f"{row['seconds']:.{3 if row['seconds'] < 1 else 1}f}" for row in rows]
    return columns


def _format_caption(ranking: Ranking) -> str:
    """Return the text that explains the table of `ranking`."""
    instance = ranking.instance
    sentences = ["* could be best."]
    if instance is None:
        sentences.append(
            "Mean A12: the probability of beating another variant's run on the same instance."
        )
        return " ".join(sentences)
    if instance.goal is not None:
        goal = format_cell(instance.goal, 10)
        sentences.append(f"Hits reached {goal} and rank first, the sooner the better.")
        if ranking.has_hits:
            sentences.append("ERT: the expected running time, in evaluations per hit.")
    direction = "Higher" if instance.is_maximized else "Lower"
    sentences.append(f"{direction} {instance.metric_name.removeprefix('best ')} is better.")
    return " ".join(sentences)


def create_a12_matrix(ranking: Ranking) -> Matrix:
    """Return the A12 and the significance of each pair of the leading variants of `ranking`."""
    order = ranking.order[:MAX_MATRIX_VARIANTS]
    return Matrix(
        [ranking.get_variant_name(index) for index in order],
        ranking.tests.a12[order][:, order].tolist(),
        ranking.is_significant[order][:, order].tolist(),
    )


def create_pair_table(ranking: Ranking) -> Table:
    """Return the test result of each pair of variants of `ranking`."""
    rows = [
        [
            pair["first"],
            pair["second"],
            f"{pair['a12']:.2f}",
            format_p_value(pair["p_value"]),
            pair["separated"],
        ]
        for pair in ranking.build_pair_rows()
    ]
    return Table(["Variant", "Against", "A12", "Adjusted p", "Significant"], rows)


def _choose_digit_count(medians: list[float | None]) -> int:
    """Return the fewest significant digits that distinguish the first two distinct `medians`."""
    best_medians = list(dict.fromkeys(medians))[:2]
    for digit_count in range(MIN_MEDIAN_DIGITS, MAX_MEDIAN_DIGITS + 1):
        if len({format_cell(median, digit_count) for median in best_medians}) == len(best_medians):
            return digit_count
    return MIN_MEDIAN_DIGITS


def _round_column(values: Iterable[float | None]) -> list[int | None]:
    return [None if value is None else round(value) for value in values]

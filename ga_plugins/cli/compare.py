"""The `compare` command."""

import shutil
import sys
import textwrap

import click

import ga_plugins
from ga_plugins.cli import flags
from ga_plugins.cli.options import OptionValues, SettingsCommand, convert_to_keywords
from ga_plugins.cli.output import print_json, print_table, redirect_plugin_output
from ga_plugins.exceptions import RunError
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.reports.blocks import Table, format_cell
from ga_plugins.utils.values import format_value
lazy from ga_plugins.experiments.analysis.suites import MIN_AGGREGATED_INSTANCES
lazy from ga_plugins.experiments.analysis.verdict import format_verdict, list_warnings
lazy from ga_plugins.experiments.comparison.result import Comparison
lazy from ga_plugins.experiments.reports.tables import create_verdict_tables, format_scope


@click.command(cls=SettingsCommand)
@click.argument("problem")
@click.option("--runs", type=int, metavar="N", help="Runs of each variant.  [default: 30]")
@click.option(
    "--race/--no-race", default=None, help="Eliminate significantly worse variants early."
)
@flags.config_option
@flags.extension_option
@flags.no_save_option
@flags.json_option
def compare(
    problem: PluginSource,
    option_values: OptionValues,
    runs: int | None,
    race: bool | None,
    config: str | None,
    extensions: tuple[str, ...],
    no_save: bool,
    as_json: bool,
) -> None:
    """Compare variants of a search on PROBLEM, with the same seeds and budget for each.

    A repeated search setting is an axis, and the variants are all combinations of the axes.
    `--crossover all` means every compatible crossover; likewise for mutation and selection. With no
    axis, the mutations are compared. A repeated parameter, or a range such as 1..24, defines
    problem instances. `--seconds` is the CPU time of each run.
    """
    settings = convert_to_keywords(option_values, no_save)
    try:
        with redirect_plugin_output():
            comparison = ga_plugins.compare(
                problem,
                runs,
                race,
                config=config,
                extensions=extensions,
                progress=sys.stderr.isatty(),
                save=True,
                **settings,
            )
    except RunError as error:
        if isinstance(error.result, Comparison):
            print_comparison(error.result, as_json)
        raise
    print_comparison(comparison, as_json)


def print_comparison(comparison: Comparison, as_json: bool) -> None:
    """Print `comparison` as text or, with `as_json`, as one JSON object."""
    if as_json:
        print_json(comparison.as_dict())
        return
    _print_paragraph(f"{comparison.design.title}: {format_scope(comparison.design)}")
    instance_count = len(comparison.rankings)
    rankings = list(comparison.rankings) if instance_count < MIN_AGGREGATED_INSTANCES else []
    if instance_count > 1:
        rankings.append(comparison.overall)
    for ranking in rankings:
        click.echo()
        if len(rankings) > 1:
            heading = ranking.instance.name if ranking.instance else "Over all instances"
            _print_paragraph(heading, bold=True)
        for block in create_verdict_tables(ranking, comparison.rankings):
            if isinstance(block, Table):
                print_table(block)
            else:
                _print_paragraph(str(block), dim=True)
                click.echo()
        _print_paragraph(format_verdict(ranking), bold=ranking is comparison.overall)
        for warning in list_warnings(ranking):
            _print_paragraph(warning)
    if comparison.command:
        click.echo(f"\nTo run the best variant:\n{format_cell(comparison.command)}")
    if comparison.directory:
        click.echo(f"\nReport: {format_value(str(comparison.directory / 'report.html'))}")


def _print_paragraph(text: str, *, bold: bool | None = None, dim: bool | None = None) -> None:
    """Print `text` wrapped to the width of a terminal, or on one line to a pipe."""
    text = format_value(text)
    if sys.stdout.isatty():
        width = shutil.get_terminal_size().columns
        text = textwrap.fill(text, width, break_long_words=False, break_on_hyphens=False)
    click.secho(text, bold=bold, dim=dim)

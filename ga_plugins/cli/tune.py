"""The `tune` command."""

import sys

import click

import ga_plugins
from ga_plugins.cli import flags
from ga_plugins.cli.options import OptionValues, SettingsCommand, convert_to_keywords
from ga_plugins.cli.output import print_json, print_table, redirect_plugin_output
from ga_plugins.exceptions import format_command_line
from ga_plugins.plugins.discovery import PluginSource
lazy from ga_plugins.experiments.reports.tuning import tabulate_tuning
lazy from ga_plugins.experiments.tuning.result import Tuning


@click.command(cls=SettingsCommand)
@click.argument("problem")
@click.option("--budget", type=int, metavar="RUNS", help="Total number of runs.  [default: 500]")
@flags.config_option
@flags.extension_option
@flags.no_save_option
@flags.json_option
def tune(
    problem: PluginSource,
    option_values: OptionValues,
    budget: int | None,
    config: str | None,
    extensions: tuple[str, ...],
    no_save: bool,
    as_json: bool,
) -> None:
    """Find the best settings for PROBLEM, and test them against the initial settings.

    A range is written 0..1 or 10..500:log, for a setting or for an operator's parameter. A repeated
    option is a categorical choice. With no range or choice, every applicable setting is tuned.
    """
    settings = convert_to_keywords(option_values, no_save)
    with redirect_plugin_output():
        tuning = ga_plugins.tune(
            problem,
            budget,
            config=config,
            extensions=extensions,
            progress=sys.stderr.isatty(),
            save=True,
            **settings,
        )
    print_tuning(tuning, as_json)


def print_tuning(tuning: Tuning, as_json: bool) -> None:
    """Print `tuning` as text or, with `as_json`, as one JSON object."""
    if as_json:
        print_json(tuning.as_dict())
        return
    print_table(tabulate_tuning(tuning.starting, tuning.candidate))
    click.echo(f"\n{tuning.verdict}\n{tuning.runs:,} runs, seed {tuning.seed}.")
    if tuning.directory and tuning.improved:
        option = format_command_line(["--config", str(tuning.directory / "settings.toml")])
        click.echo(f"To use them, add to a run: {option}")

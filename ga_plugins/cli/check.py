"""The `check` command."""

import click

from ga_plugins.cli import EXIT_RUN_ERROR, flags
from ga_plugins.cli.options import (
    OptionValues,
    SettingsCommand,
    convert_to_keywords,
    reject_repeated_options,
)
from ga_plugins.cli.output import print_json, redirect_plugin_output
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.plugins.loaded_problem import get_parameters
from ga_plugins.testing.problem import run_checks


@click.command(cls=SettingsCommand)
@click.argument("problem")
@flags.config_option
@flags.extension_option
@flags.json_option
def check(
    problem: PluginSource,
    option_values: OptionValues,
    config: str | None,
    extensions: tuple[str, ...],
    as_json: bool,
) -> None:
    """Check the hooks and operators of PROBLEM, or of an extension, on samples."""
    reject_repeated_options(option_values, get_parameters(problem))
    with redirect_plugin_output():
        settings = convert_to_keywords(option_values)
        outcomes = run_checks(problem, config=config, extensions=extensions, **settings)
    faults = {check_name: fault for check_name, fault in outcomes.items() if fault}
    if as_json:
        print_json({"problem": problem.name, "faults": faults})
    else:
        for check_name, fault in outcomes.items():
            click.echo(f"FAULT  {check_name}: {fault}" if fault else f"ok     {check_name}")
    if faults:
        raise click.exceptions.Exit(EXIT_RUN_ERROR)

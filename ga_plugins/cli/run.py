"""The `run` and `resume` commands."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

import ga_plugins
from ga_plugins.cli import flags
from ga_plugins.cli.options import (
    OptionValues,
    SettingsCommand,
    convert_to_keywords,
    reject_repeated_options,
)
from ga_plugins.cli.output import print_result, redirect_plugin_output
from ga_plugins.core.result import Result
from ga_plugins.exceptions import EvaluationError, Interrupted, RunError, format_resume_command
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.plugins.loaded_problem import get_parameters
lazy from ga_plugins.cli.compare import print_comparison
lazy from ga_plugins.cli.tune import print_tuning


@click.command(cls=SettingsCommand)
@click.argument("problem")
@flags.config_option
@flags.extension_option
@flags.no_save_option
@flags.json_option
def run(
    problem: PluginSource,
    option_values: OptionValues,
    config: str | None,
    extensions: tuple[str, ...],
    no_save: bool,
    as_json: bool,
) -> None:
    """Optimize PROBLEM: an installed name, a .py file or module:Class.

    `ga-plugins run PROBLEM --help` also shows the problem's parameters.
    """
    reject_repeated_options(option_values, get_parameters(problem))
    settings = convert_to_keywords(option_values, no_save)
    with _report_partial_result(as_json), redirect_plugin_output():
        result = ga_plugins.run(
            problem,
            config=config,
            extensions=extensions,
            progress=sys.stderr.isatty(),
            save=not no_save,
            **settings,
        )
    print_result(result, as_json)


@click.command(cls=SettingsCommand)
@click.argument("directory", metavar="DIR")
@click.option(
    "--problem", "moved_problem", metavar="PROBLEM", help="The problem's new path, if it has moved."
)
@click.option("--allow-changes", is_flag=True, help="Continue although the problem has changed.")
@flags.extension_option
@flags.json_option
def resume(
    directory: str,
    option_values: OptionValues,
    moved_problem: str | None,
    allow_changes: bool,
    extensions: tuple[str, ...],
    as_json: bool,
) -> None:
    """Continue the run, comparison or tuning in DIR. A larger budget extends a finished run."""
    reject_repeated_options(option_values, {})
    settings = convert_to_keywords(option_values)
    with _report_partial_result(as_json), redirect_plugin_output():
        result = ga_plugins.resume(
            directory,
            moved_problem,
            allow_changes,
            extensions=extensions,
            progress=sys.stderr.isatty(),
            **settings,
        )
    if isinstance(result, Result):
        print_result(result, as_json)
    elif isinstance(result, ga_plugins.Comparison):
        print_comparison(result, as_json)
    else:
        print_tuning(result, as_json)


@contextmanager
def _report_partial_result(as_json: bool) -> Iterator[None]:
    """If a run is interrupted or fails, print its partial result and how to continue it."""
    try:
        yield
    except (Interrupted, RunError) as error:
        if not isinstance(error.result, Result):
            raise
        print_result(error.result, as_json)
        advice = _format_resume_advice(error, error.result.directory)
        if isinstance(error, RunError):
            raise RunError(f"{error}\n{advice}".rstrip()) from None
        click.echo(advice or "Interrupted.", err=True)
        raise


def _format_resume_advice(error: Interrupted | RunError, directory: Path | None) -> str:
    is_skippable = isinstance(error, EvaluationError)
    if not directory:
        return "To rank failed solutions last, add --on-error skip." if is_skippable else ""
    command = format_resume_command(directory)
    if not is_skippable:
        return f"To go on: {command}"
    return (
        f"To retry the evaluation: {command}\n"
        f"To rank failed solutions last: {command} --on-error skip\n"
        f"After fixing the code: {command} --allow-changes"
    )

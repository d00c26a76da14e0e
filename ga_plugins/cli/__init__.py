"""The command line. The module of a command is imported only when that command is invoked."""

import signal
import sys
from importlib import import_module
from types import TracebackType
from typing import NamedTuple
lazy import traceback

import click

from ga_plugins import exceptions
from ga_plugins.exceptions import InputError, PluginError, RunError, format_unknown_name
lazy from ga_plugins.plugins.discovery import (
    get_entry_points,
    get_single_entry_point,
    read_summary_line,
)

EXIT_RUN_ERROR = 1
EXIT_INPUT_ERROR = 2
EXIT_INTERRUPTED = 130
FRAMEWORK_PACKAGES = frozenset({"ga_plugins", "click", "pluggy", "deap", *sys.stdlib_module_names})
# The modules that are loaded from the user's files have names with this prefix.
USER_MODULE_PREFIX = "ga_plugins.utils.modules."


class BuiltinCommand(NamedTuple):
    """Where a command is defined in this package, and its line in the help."""

    module_name: str
    function_name: str
    summary: str


BUILTIN_COMMANDS = {
    "run": BuiltinCommand("run", "run", "Optimize a problem."),
    "resume": BuiltinCommand("run", "resume", "Continue a saved run, comparison or tuning."),
    "compare": BuiltinCommand("compare", "compare", "Compare operators or settings on a problem."),
    "tune": BuiltinCommand("tune", "tune", "Find the best settings for a problem."),
    "report": BuiltinCommand(
        "report", "report", "Write the report of a saved run, comparison or tuning."
    ),
    "list": BuiltinCommand(
        "list_command", "list_components", "List the problems, operators, algorithms or extensions."
    ),
    "new": BuiltinCommand("new", "create_package", "Create a plugin package."),
    "check": BuiltinCommand("check", "check", "Check a plugin's hooks and operators on samples."),
}


class CommandGroup(click.Group):
    """Load built-in and plugin commands on demand, and convert errors to exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys([*BUILTIN_COMMANDS, *get_entry_points("commands")]))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if builtin := BUILTIN_COMMANDS.get(cmd_name):
            module = import_module(f"ga_plugins.cli.{builtin.module_name}")
            command = getattr(module, builtin.function_name)
        elif entry_points := get_entry_points("commands").get(cmd_name):
            command = get_single_entry_point(entry_points).load()
        else:
            raise InputError(format_unknown_name("command", cmd_name, self.list_commands(ctx)))
        if not isinstance(command, click.Command):
            raise PluginError(
                f"The entry point of the command {cmd_name!r} must be a click command, "
                f"got {type(command).__name__}."
            )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        summaries = {name: command.summary for name, command in BUILTIN_COMMANDS.items()}
        for name, entry_points in get_entry_points("commands").items():
            summaries.setdefault(name, read_summary_line(entry_points[0]))
        with formatter.section("Commands"):
            formatter.write_dl(list(summaries.items()))

    def invoke(self, ctx: click.Context) -> object:
        exceptions.is_command_line = True
        ctx.call_on_close(lambda: setattr(exceptions, "is_command_line", False))
        try:
            return super().invoke(ctx)
        except click.ClickException, click.exceptions.Exit, BrokenPipeError:
            raise
        except KeyboardInterrupt:
            ctx.exit(EXIT_INTERRUPTED)
        except InputError as error:
            location = _format_plugin_location(error) if isinstance(error, PluginError) else ""
            click.echo(f"Error: {error}{location}", err=True)
            ctx.exit(EXIT_INPUT_ERROR)
        except RunError as error:
            has_traceback = "Traceback (most recent call last)" in str(error)
            click.echo(error if has_traceback else f"Error: {error}", err=True)
            ctx.exit(EXIT_RUN_ERROR)
        except Exception as error:
            traceback.print_exception(type(error), error, _trim_traceback(error))
            ctx.exit(EXIT_RUN_ERROR)


def _is_framework_frame(entry: TracebackType) -> bool:
    module_name = entry.tb_frame.f_globals.get("__name__", "")
    if module_name.startswith(USER_MODULE_PREFIX):
        return False
    return module_name.partition(".")[0] in FRAMEWORK_PACKAGES


def _trim_traceback(error: BaseException) -> TracebackType | None:
    """Return the traceback of `error` from the first plugin frame, or all of it if it has none."""
    entry = error.__traceback__
    while entry and _is_framework_frame(entry):
        entry = entry.tb_next
    if entry or isinstance(error, SyntaxError):  # A SyntaxError includes its own location.
        return entry
    return error.__traceback__


def _format_plugin_location(error: PluginError) -> str:
    """Return the file and line of the innermost plugin frame of `error`, or "" if it has none."""
    location = ""
    entry = error.__traceback__
    while entry:
        if not _is_framework_frame(entry):
            location = f"\n  at {entry.tb_frame.f_code.co_filename}, line {entry.tb_lineno}"
        entry = entry.tb_next
    return location


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ga-plugins")
def commands() -> None:
    """Genetic algorithms on DEAP, with problems as plugins. Try: ga-plugins run parrot"""


def main() -> None:
    """Run the command line."""
    # On SIGTERM, as from a job scheduler, save and stop as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        # Windows would otherwise write to a pipe or a file in its legacy code page.
        encoding = "utf-8" if sys.platform == "win32" else None
        stream.reconfigure(encoding=encoding, errors="backslashreplace")  # type: ignore[union-attr]
    commands(prog_name="ga-plugins", windows_expand_args=False)

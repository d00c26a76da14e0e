"""Settings and a problem's parameters as command-line options."""

import dataclasses
import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from ga_plugins.cli.output import redirect_plugin_output
from ga_plugins.exceptions import InputError, format_unknown_name
from ga_plugins.settings import SEARCH_SETTINGS, SETTINGS, STOP_SETTINGS
from ga_plugins.utils.options import Option
lazy from ga_plugins.plugins.discovery import PluginSource, find_plugin, get_entry_points
lazy from ga_plugins.plugins.loaded_problem import get_parameters
lazy from ga_plugins.plugins.loading import locate_problem

type OptionValues = Mapping[str, list[str | bool]]
"""The values that the user passed, by the name of the setting or parameter."""

METAVARS = {int: "N", float: "X", Path: "PATH"}
# Keys in `click.Context.meta`.
OPTIONS_KEY = "ga_plugins.options"
SOURCE_KEY = "ga_plugins.source"


class SettingOption(click.Option):
    """A repeatable click option for the setting or parameter `option`, in a help `section`."""

    def __init__(self, option: Option, section: str) -> None:
        self.option = option
        self.section = section
        help_text = _format_help(option)
        # click lowercases a name, and rejects one that is not an identifier.
        name = f"option_{option.name.encode().hex()}"
        if option.base_type is bool:
            flags = f"{option.flag}/--no-{option.flag.removeprefix('--')}"
            super().__init__([flags, name], multiple=True, default=(), help=help_text)
        else:
            metavar = "|".join(option.choices) or METAVARS.get(option.base_type, "TEXT")
            super().__init__([option.flag, name], multiple=True, metavar=metavar, help=help_text)


def _format_help(option: Option) -> str:
    default = option.default
    if default is dataclasses.MISSING:
        return f"{option.help}  [required]"
    is_number = type(default) in (int, float)  # 0 is shown, although it equals False.
    if is_number or default not in (None, (), [], "", False):
        return f"{option.help}  [default: {getattr(default, 'value', default)}]"
    return option.help


class SettingsCommand(click.Command):
    """A command with an option for each setting.

    Its callback receives these options as `option_values`. If it has an argument `problem`, the
    callback receives that as a `PluginSource`, and the problem's parameters are options too.
    """

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        setting_options = ctx.meta[OPTIONS_KEY] = _create_setting_options({})
        source = None
        if (problem_name := self._find_problem_argument(ctx, args)) is not None:
            source = ctx.meta[SOURCE_KEY] = self._locate_plugin(problem_name)
            parameters = get_parameters(source)
            section = f"Parameters of {source.name}"
            setting_options = ctx.meta[OPTIONS_KEY] = [
                *(SettingOption(parameter, section) for parameter in parameters.values()),
                *_create_setting_options(parameters),
            ]
        try:
            remaining_args = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            flags = [flag for param in self.get_params(ctx) for flag in param.opts if "--" in flag]
            raise InputError(format_unknown_name("option", error.option_name, flags)) from None
        option_values = {}
        for setting_option in setting_options:
            if values := ctx.params.pop(str(setting_option.name)):
                option_values[setting_option.option.name] = list(values)
        ctx.params["option_values"] = option_values
        if source and isinstance(ctx.params.get("problem"), str):
            ctx.params["problem"] = source
        return remaining_args

    def _locate_plugin(self, name: str) -> PluginSource:
        """Import the problem `name`. For `check`, it may also be an installed extension."""
        with redirect_plugin_output():
            if (
                self.name == "check"
                and name not in get_entry_points("problems")
                and name in get_entry_points("extensions")
            ):
                return find_plugin(name, "extensions")
            return locate_problem(name, record_files=True)

    def _find_problem_argument(self, ctx: click.Context, args: list[str]) -> str | None:
        """Return the first positional argument, without knowing the options that it adds."""
        if not any(
            isinstance(param, click.Argument) and param.name == "problem" for param in self.params
        ):
            return None
        boolean_flags = {
            flag
            for param in self.get_params(ctx)
            if isinstance(param, click.Option) and param.is_flag
            for flag in param.opts + param.secondary_opts
        }
        tokens = iter(args)
        for token in tokens:
            if not token.startswith("-"):
                return token
            if token not in boolean_flags and "=" not in token:
                next(tokens, None)  # Skip the option's value.
        return None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*ctx.meta.get(OPTIONS_KEY, []), *super().get_params(ctx)]

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        source = ctx.meta.get(SOURCE_KEY)
        if source and (docstring := inspect.cleandoc(source.target.__doc__ or "")):
            formatter.write_paragraph()
            with formatter.indentation():
                formatter.write_text(docstring)
        else:
            super().format_help_text(ctx, formatter)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                title = param.section if isinstance(param, SettingOption) else "Options"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def _create_setting_options(parameters: Mapping[str, Option]) -> list[SettingOption]:
    """Return an option for each setting that none of the problem's `parameters` shadows."""
    return [
        SettingOption(option, _get_help_section(name))
        for name, option in SETTINGS.items()
        if name not in parameters
    ]


def _get_help_section(setting_name: str) -> str:
    if setting_name in SEARCH_SETTINGS:
        return "Search"
    if setting_name in STOP_SETTINGS:
        return "Stop"
    return "Run"


def convert_to_keywords(option_values: OptionValues, no_save: bool = False) -> dict[str, Any]:
    """Return `option_values` and `no_save` as Python keywords. A repeated option is a list."""
    if no_save and "out" in option_values:
        raise InputError("--out and --no-save are mutually exclusive, got both.")
    keywords = {
        name: values if len(values) > 1 else values[0] for name, values in option_values.items()
    }
    if no_save:
        keywords["out"] = False
    return keywords


def reject_repeated_options(option_values: OptionValues, parameters: Mapping[str, Option]) -> None:
    """Raise if `option_values` repeats a setting, or one of `parameters`, that is not a list."""
    options = {**SETTINGS, **parameters}
    for name, values in option_values.items():
        if len(values) > 1 and not options[name].is_list:
            raise InputError(
                f"A run takes one {options[name].flag}, got {len(values)} values. "
                "To try several, use compare."
            )

"""The `ga-plugins run` command that reproduces one run of a variant."""

import json
from collections.abc import Mapping
from pathlib import Path

from ga_plugins.exceptions import format_command_line
from ga_plugins.operators.registry import ROLES
from ga_plugins.operators.specs import Operator
from ga_plugins.plugins.discovery import PluginSource
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.utils.values import convert_to_json


def format_run_command(problem: LoadedProblem, settings: Mapping[str, object]) -> str | None:
    """Return the command that runs `problem` with `settings`.

    Return None if the problem, an extension or a setting exists only as a Python object.
    """
    has_references = all(source.reference for source in [problem.source, *problem.extensions])
    has_part_objects = any(isinstance(settings.get(role), Mapping) for role in ROLES)
    if not has_references or has_part_objects or not all(map(_has_text_form, settings.values())):
        return None
    arguments = ["ga-plugins", "run", _format_reference(problem.source)]
    for extension in problem.extensions:
        arguments += ["--extension", _format_reference(extension)]
    for name, value in convert_to_json(settings).items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            arguments.append(f"--{option}" if value else f"--no-{option}")
        elif value is not None:
            for item in value if isinstance(value, list) else [value]:
                arguments += [f"--{option}", _format_argument(name, item)]
    return format_command_line(arguments)


def _has_text_form(value: object) -> bool:
    """Return whether `value` can be passed as a command-line argument."""
    if isinstance(value, Operator):
        return isinstance(value.what, str)
    if callable(value):
        return False
    return isinstance(value, str) or "<" not in str(convert_to_json(value))  # a default repr


def _format_argument(name: str, value: object) -> str:
    if name == "start" and not isinstance(value, str):
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _format_reference(source: PluginSource) -> str:
    path = Path(str(source.reference))
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)

"""Exception types, and helpers that format error messages."""

import logging
import re
import shlex
import sys
from collections.abc import Iterable
from typing import Any
lazy from difflib import get_close_matches

SIMILARITY_CUTOFF = 0.7
SAME_PREFIX_SIMILARITY_CUTOFF = 0.45
PREFIX_LENGTH = 2
MAX_SOLUTION_REPR_LENGTH = 2000
ELLIPSIS = "..."

# If logging is not configured, Python prints warnings to standard error.
note = logging.getLogger("ga_plugins").warning

is_command_line = False
"""Whether messages use the syntax of the command line, and not that of Python."""


def spell(name: str, value: object = None) -> str:
    """Format the setting `name` with `value` as `--on-error skip` or as `on_error='skip'`."""
    if not is_command_line:
        return name if value is None else f"{name}={value!r}"
    flag = "--" + name.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {value}"


def format_resume_command(directory: object, **settings: object) -> str:
    """Return the command or the call that resumes the run in `directory` with `settings`."""
    options = [spell(name, value) for name, value in settings.items()]
    if is_command_line:
        return " ".join([format_command_line(["ga-plugins", "resume", str(directory)]), *options])
    return f"resume({', '.join([repr(str(directory)), *options])})"


def format_command_line(arguments: Iterable[str]) -> str:
    """Join `arguments` into one line, quoted for this system's shell."""
    if sys.platform != "win32":
        return shlex.join(arguments)
    return " ".join(
        argument if re.fullmatch(r"[\w.:\\/+-]+", argument) else _quote_for_cmd(argument)
        for argument in arguments
    )


def _quote_for_cmd(argument: str) -> str:
    """Quote `argument`. A percent sign stays outside the quotes, or cmd.exe would expand it."""
    # Double each quote, and the backslashes that precede a quote or the end.
    pieces = [
        re.sub(r"(\\+)(?=\"|$)", r"\1\1", piece).replace('"', '""') for piece in argument.split("%")
    ]
    return "^%".join(f'"{piece}"' for piece in pieces)


class InputError(ValueError):
    """An invalid setting, parameter or file. The command line prints it and exits with 2."""


class PluginError(InputError):
    """A plugin violates the contract of a hook."""


class UnsupportedProblemError(InputError):
    """An algorithm or an engine does not support this problem or these settings."""


class RunError(RuntimeError):
    """A run could not continue. `result` is the partial result, if the run had started."""

    result: Any = None


class EvaluationError(RunError):
    """The fitness failed on a solution."""

    @classmethod
    def from_failure(cls, value: object, reason: str, traceback: str) -> EvaluationError:
        """Create the error for the solution `value`, from the `reason` and the `traceback`."""
        return cls(
            f"{traceback}The fitness {reason}\n"
            f"The value was {truncate_repr(value, MAX_SOLUTION_REPR_LENGTH)}"
        )


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run. `result` is the partial result."""

    result: Any = None


def format_unknown_name(category: str, name: object, choices: Iterable[str]) -> str:
    """Return the message for a `name` of a `category` that is not among `choices`."""
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    lowercase_name = str(name).lower()
    # A weak match counts only between names with the same prefix, such as popsize and population.
    prefix = lowercase_name.lstrip("-")[:PREFIX_LENGTH]
    same_prefix_choices = [
        choice for choice in choices_by_lowercase if choice.lstrip("-")[:PREFIX_LENGTH] == prefix
    ]
    matches = get_close_matches(lowercase_name, choices_by_lowercase, 1, SIMILARITY_CUTOFF)
    if not matches:
        matches = get_close_matches(
            lowercase_name, same_prefix_choices, 1, SAME_PREFIX_SIMILARITY_CUTOFF
        )
    hint = f" Did you mean {choices_by_lowercase[matches[0]]!r}?" if matches else ""
    choice_list = (
        f"Choose from: {', '.join(choices_by_lowercase.values())}."
        if choices_by_lowercase
        else "There are none."
    )
    return f"Unknown {category} {name!r}.{hint} {choice_list}"


def truncate_repr(value: object, width: int = 200) -> str:
    """Return the repr of `value`, truncated to `width` characters."""
    text = repr(value)
    return text if len(text) <= width else f"{text[: width - len(ELLIPSIS)]}{ELLIPSIS}"

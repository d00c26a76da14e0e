"""Parse user input, and convert values to JSON types or to display text."""

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Any

lazy import msgspec
lazy from deap.gp import PrimitiveTree

from ga_plugins.exceptions import InputError, truncate_repr

MAX_FIXED_POINT = 1e15  # a larger float is formatted in scientific notation


def convert_value(value: object, target_type: object, name: str) -> Any:
    """Convert `value`, text or a Python object, to `target_type`. An error cites `name`."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif getattr(value, "ndim", None) == 0 and hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    try:
        converted = msgspec.convert(value, target_type, strict=False, dec_hook=_decode_custom_type)
    except msgspec.ValidationError as error:
        reason = str(error).replace(" | null", "").replace("`", "")
        raise InputError(f"{name} cannot be {truncate_repr(value)}. {reason}.") from None
    except TypeError:  # a type that only Python callers can pass, such as a function
        return value
    if isinstance(converted, float) and not math.isfinite(converted):
        raise InputError(f"{name} must be a finite number, got {value!r}.")
    return converted


def parse_number(text: str) -> Any:
    """Parse `text`, such as .5, 007 or 10_000, as a number. Return other text unchanged."""
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return text


def _decode_custom_type(target_type: type, value: object) -> object:
    if target_type is Path and isinstance(value, str | os.PathLike):
        return Path(value).expanduser()
    return value


def _is_deap_tree(value: object) -> bool:
    """Return whether `value` is a list of nodes, which only its text makes readable."""
    return isinstance(value, list) and type(value) is not list and isinstance(value, PrimitiveTree)


def convert_to_json(value: Any) -> Any:
    """Return `value` in JSON types. Another object, or a non-finite float, becomes text."""
    if type(value) is str:  # the most common case, and the checks below are slow
        return value
    if isinstance(value, Enum):
        return convert_to_json(value.value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(float(value))
    if isinstance(value, str | os.PathLike):
        return str(value)
    if isinstance(value, Mapping):
        return {str(key): convert_to_json(item) for key, item in value.items()}
    if _is_deap_tree(value):
        return str(value)
    if isinstance(value, list | tuple | range):
        # Integers and finite floats, for which item - item is 0, skip the recursive call.
        return [
            item
            if type(item) is int or (type(item) is float and item - item == 0)
            else convert_to_json(item)
            for item in value
        ]
    if isinstance(value, set | frozenset):
        return sorted(map(convert_to_json, value), key=repr)
    if hasattr(value, "__name__"):
        return value.__name__
    if hasattr(value, "tolist"):
        converted = value.tolist()
        if type(converted) is type(value):  # no Python type holds NumPy's extended precision
            converted = complex(value) if value.dtype.kind == "c" else float(value)
        return convert_to_json(converted)
    # The default repr contains a memory address, which differs between processes.
    return f"<{type(value).__name__}>" if " at 0x" in repr(value) else repr(value)


def format_value(value: object, digits: int = 6) -> str:
    """Format `value` on one line, with `digits` significant digits and no control characters."""
    if isinstance(value, float):
        is_fixed_point = value.is_integer() or abs(value) >= 10**digits
        if is_fixed_point and abs(value) < MAX_FIXED_POINT:
            return f"{value:.0f}"
        return f"{value:.{digits}g}"
    if isinstance(value, Mapping):
        return ", ".join(
            f"{format_value(key)}={format_value(item, digits)}" for key, item in value.items()
        )
    if isinstance(value, list | tuple) and not _is_deap_tree(value):
        return f"[{', '.join(format_value(item, digits) for item in value)}]"
    if isinstance(value, str):
        return "".join(
            character if character.isprintable() else ascii(character)[1:-1] for character in value
        )
    json_value = convert_to_json(value)
    return str(value) if json_value is value else format_value(json_value, digits)

"""Parse one cell of a table in any locale."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

MAX_NUMBER_LENGTH = 100

_MISSING_MARKERS = frozenset(
    ["", "?", "na", "n/a", "#n/a", "<na>", "#nv", "nan", "null", "none", ".", "-", "--", "–", "—"]
)

# NFKC would do most of this, but it also turns 10² into 102.
_ASCII_TRANSLATION = {
    **{code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)},  # full-width forms
    **dict.fromkeys(map(ord, "−–‒‐‑"), "-"),
    **dict.fromkeys(map(ord, "\u00a0\u2007\u2009\u202f'’٬"), " "),  # between thousands
    **dict.fromkeys(map(ord, "\u200b\u200e\u200f\u061c\ufeff\0"), None),  # invisible
    ord("٫"): ".",
    ord("٪"): "%",
}
_CURRENCY = r"[A-Z]{0,3}[$£¥￥¢\u20a0-\u20c0฿]|USD|EUR|GBP|CHF|JPY|CNY|INR|kr\.?|Rs\.?|Rp|zł"
_NUMBER_PARTS = re.compile(
    rf"""(?P<before>[-+(]?\ *(?P<prefix>%|{_CURRENCY})?\ *[-+(]?\ *)
    (?P<digits>[.,]?\d(?:[\d., ]*\d)?\.?)(?P<exponent>[eEdD][-+]?\d+)?
    (?P<after>\ *[-)]?\ *(?P<suffix>[^-+()\d\s.,:][^-+()\d\s]{{0,7}})?[-)]?)""",
    re.VERBOSE,
)
_SIMPLE_NUMBER = re.compile(r"-?\d+(\.(?!\d{3}$)\d+)?")  # the fast path for most cells
_ANGLE = re.compile(
    r"""(?P<before>[-+−NSEW]?)\ *(?P<degrees>\d+(?:[.,]\d+)?)\ *[°º]
    (?:\ *(?P<minutes>[0-5]?\d(?:[.,]\d+)?)\ *['′’]
    (?:\ *(?P<seconds>[0-5]?\d(?:[.,]\d+)?)\ *(?:["″”]|['′’]{2}))?)?
    \ *(?P<after>[NSEW]?)""",
    re.VERBOSE | re.IGNORECASE,
)
# How spreadsheets write a failed formula to a text file, in any language: #DIV/0!, #WERT!, Err:502.
_FORMULA_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/]*[!?]|Err:\d{3}|#{3,}|#VALUE|#REF|#NUM")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


def _compile_number_pattern(decimal_mark: str, group_separator: str) -> re.Pattern[str]:
    """Return the pattern of an unsigned number with `decimal_mark` and `group_separator`."""
    digit_groups = rf"(?:[{group_separator}]\d{{2,3}})*[{group_separator}]\d{{3}}"
    integer_part = rf"\d*|(?!0)\d{{1,3}}(?:(?: \d{{3}})+|{digit_groups})"
    return re.compile(rf"(?:{integer_part})(?:[{decimal_mark}]\d*)?")


_DECIMAL_POINT_PATTERN, _DECIMAL_COMMA_PATTERN = (
    _compile_number_pattern(".", ","),
    _compile_number_pattern(",", "."),
)


class Number(NamedTuple):
    """A cell's value under each decimal mark, or None where that mark is impossible."""

    with_decimal_point: float | None
    with_decimal_comma: float | None
    unit: str


@dataclass(frozen=True, slots=True)
class NumericCell:
    """A workbook cell that stores a number, to which no decimal mark applies."""

    value: float

    def __str__(self) -> str:
        return repr(self.value).removesuffix(".0")


@dataclass(frozen=True, slots=True)
class ErrorCell:
    """A workbook cell whose formula failed or has no saved result."""

    description: str

    def __str__(self) -> str:
        return self.description


type Cell = str | NumericCell | ErrorCell


class Row(NamedTuple):
    line: int
    cells: Sequence[Cell]


def is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cell.lower() in _MISSING_MARKERS


def is_error(cell: Cell) -> bool:
    if isinstance(cell, str):
        return _FORMULA_ERROR.fullmatch(cell) is not None
    return isinstance(cell, ErrorCell)


def is_numeric(cell: Cell) -> bool:
    """Return whether `cell` holds a number, or a formula error in place of one."""
    return parse_number(cell) is not None or is_error(cell)


def is_text(cell: Cell) -> bool:
    return not is_missing(cell) and not is_numeric(cell)


def is_currency(unit: str) -> bool:
    return re.fullmatch(_CURRENCY, unit) is not None


@lru_cache(maxsize=4096)
def parse_number(cell: Cell) -> Number | None:
    """Return the finite number in `cell` with its unit, or None. 12% is 0.12, and (5) is -5."""
    if isinstance(cell, NumericCell):
        return Number(cell.value, cell.value, "")
    if isinstance(cell, ErrorCell) or len(cell) > MAX_NUMBER_LENGTH:
        return None
    if simple_match := _SIMPLE_NUMBER.fullmatch(cell):
        return Number(float(cell), None if simple_match[1] else float(cell), "")
    if angle := _ANGLE.fullmatch(cell):
        return _convert_angle(angle)
    parts = _NUMBER_PARTS.fullmatch(cell.translate(_ASCII_TRANSLATION).strip())
    if parts is None or (parts["prefix"] and parts["suffix"]):
        return None
    sign = _SIGNS.get(
        "".join(character for character in parts["before"] + parts["after"] if character in "-+()")
    )
    if sign is None:
        return None
    unit = parts["prefix"] or parts["suffix"] or ""
    if unit.isalpha() and parts["after"].startswith("-"):
        return None  # a date such as 1-Jan
    exponent = int((parts["exponent"] or "e0")[1:])
    if unit == "%":
        exponent -= 2

    def parse_digits(pattern: re.Pattern[str], group_separator: str) -> float | None:
        if not pattern.fullmatch(parts["digits"]) or (
            parts["exponent"] and group_separator in parts[0]
        ):
            return None
        digits = parts["digits"].replace(group_separator, "").replace(" ", "").replace(",", ".")
        number = float(f"{sign}{digits}e{exponent}")
        return number if math.isfinite(number) else None

    with_decimal_point, with_decimal_comma = (
        parse_digits(_DECIMAL_POINT_PATTERN, ","),
        parse_digits(_DECIMAL_COMMA_PATTERN, "."),
    )
    return (
        None
        if with_decimal_point is None and with_decimal_comma is None
        else Number(with_decimal_point, with_decimal_comma, unit)
    )


def _convert_angle(angle: re.Match[str]) -> Number | None:
    """Convert `angle`, such as 33°52'S, to degrees. South and west are negative."""
    if angle["before"] and angle["after"]:
        return None
    degrees = sum(
        float((angle[part] or "0").replace(",", ".")) / divisor
        for part, divisor in (("degrees", 1), ("minutes", 60), ("seconds", 3600))
    )
    if (angle["before"] or angle["after"]).upper() in ("-", "−", "S", "W"):
        degrees = -degrees
    return Number(degrees, degrees, "°")

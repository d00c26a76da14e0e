"""The format-independent blocks of which a report consists."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

_CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_NUMERIC_CELL_PATTERN = re.compile(r"–|(< ?)?-?(\d|inf\b).*")
_SCIENTIFIC_NOTATION_THRESHOLD = 1e12


@dataclass(frozen=True)
class Heading:
    """A section heading that shows `text`."""

    text: str


@dataclass(frozen=True)
class Table:
    """A table with a `header` and `rows`. The row indices in `strong` are highlighted."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    strong: Collection[int] = ()

    def format_cells(self) -> list[list[str]]:
        """Return the rows with every cell formatted as text."""
        return [[format_cell(value) for value in row] for row in self.rows]

    def find_numeric_columns(self) -> list[bool]:
        """Return for each column whether it is numeric, and therefore right-aligned."""
        rows = self.format_cells()
        return [
            all(_NUMERIC_CELL_PATTERN.fullmatch(row[column]) for row in rows if row[column])
            for column in range(len(self.header))
        ]


@dataclass(frozen=True)
class LeadParagraph:
    """A highlighted paragraph whose `text` states the main result."""

    text: str


@dataclass(frozen=True)
class Code:
    """Preformatted `text`, whose whitespace is preserved."""

    text: str


@dataclass(frozen=True)
class CollapsedTable:
    """A long `table` that stays collapsed until the reader clicks its `title`."""

    title: str
    table: Table


@dataclass(frozen=True)
class Matrix:
    """A pairwise comparison of `names`.

    For each pair, `effect_sizes` holds a value from 0 to 1, and `is_significant` holds whether
    the two are significantly different.
    """

    names: Sequence[str]
    effect_sizes: Sequence[Sequence[float]]
    is_significant: Sequence[Sequence[bool]]


def format_cell(value: object, digits: int = 5) -> str:
    """Format `value` for display.

    Round a float to `digits` significant digits, and escape the control characters in text.
    """
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        return _format_float(float(value), digits)
    return _CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], str(value))


def _format_float(value: float, digits: int) -> str:
    """Round `value` to `digits` significant digits, or to an integer if that has more."""
    if math.isfinite(value) and 10 ** (digits - 1) <= abs(value) < _SCIENTIFIC_NOTATION_THRESHOLD:
        return f"{value:,.0f}"
    return f"{value:,.{digits}g}"

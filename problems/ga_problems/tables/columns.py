"""Parse a column of cells as numbers, with the decimal mark that the cells determine."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError
from ga_problems.tables.cells import Cell, Number, is_currency, is_error, is_missing, parse_number

MAX_REPORTED_CELLS = 10
MAX_QUOTED_LENGTH = 40  # of a cell in an error message


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: tuple[Cell, ...]
    lines: list[int]
    letter: str | None = None  # in a workbook

    @cached_property
    def texts(self) -> list[str]:
        return [str(cell) for cell in self.cells]

    def format_location(self, row_index: int) -> str:
        """Return "on line 3" or, in a workbook, "in cell C3" for the cell at `row_index`."""
        line = self.lines[row_index]
        return f"in cell {self.letter}{line}" if self.letter else f"on line {line}"

    @cached_property
    def numbers(self) -> dict[Cell, Number]:
        """The parsed numbers by cell, for the cells that have the column's unit."""
        numbers = {cell: number for cell in set(self.cells) if (number := parse_number(cell))}
        unit_counts = Counter(numbers[cell].unit for cell in self.cells if cell in numbers)
        units_by_frequency = [unit for unit, _ in unit_counts.most_common()]
        allowed_units = units_by_frequency[:1]
        # Accounting formats omit the currency on some rows. 5 among 5% or 5 kg is ambiguous.
        currency = next(filter(is_currency, units_by_frequency), None)
        if currency and units_by_frequency[0] in (currency, ""):
            allowed_units = [currency, ""]
        return {
            cell: number
            for cell, number in numbers.items()
            if number.unit in allowed_units or number.with_decimal_point == 0
        }

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half of the non-missing cells are numbers or formula errors."""
        numeric_count = sum(cell in self.numbers or is_error(cell) for cell in self.cells)
        return numeric_count > 0 and 2 * numeric_count >= sum(
            not is_missing(cell) for cell in self.cells
        )

    @property
    def unit(self) -> str:
        return max(
            (number.unit for number in self.numbers.values() if number.with_decimal_point != 0),
            default="",
        )

    @cached_property
    def decimal_mark(self) -> str | None:
        """The decimal mark that the cells of this column determine, or None."""
        numbers = [self.numbers[cell] for cell in self.cells if cell in self.numbers]
        point_count = sum(number.with_decimal_comma is None for number in numbers)
        comma_count = sum(number.with_decimal_point is None for number in numbers)
        if point_count == comma_count == 0:
            return None
        return "." if point_count >= comma_count else ","

    def parse_values(self, table_marks: set[str], separator: str | None) -> NDArray[np.float64]:
        """Return the numbers, with NaN for a missing cell.

        `table_marks` are the decimal marks of all columns, and `separator` is the file's.
        """
        if self.decimal_mark:
            decimal_mark = self.decimal_mark
        elif len(table_marks) == 1:
            (decimal_mark,) = table_marks
        else:
            decimal_mark = self._get_default_mark(separator)
        values_by_cell = {
            cell: number.with_decimal_point if decimal_mark == "." else number.with_decimal_comma
            for cell, number in self.numbers.items()
        }
        values = np.array([values_by_cell.get(cell) for cell in self.cells], dtype=float)
        nan_indices = np.flatnonzero(np.isnan(values)).tolist()
        invalid_indices = [i for i in nan_indices if not is_missing(self.cells[i])]
        if invalid_indices:
            raise InputError(self._describe_invalid_cells(invalid_indices))
        return values

    def _describe_invalid_cells(self, row_indices: list[int]) -> str:
        descriptions = ", ".join(
            f"{self.texts[index][:MAX_QUOTED_LENGTH]!r} {self.format_location(index)}"
            for index in row_indices[:MAX_REPORTED_CELLS]
        )
        if len(row_indices) > MAX_REPORTED_CELLS:
            descriptions += f" and {len(row_indices) - MAX_REPORTED_CELLS} more"
        if any(is_error(self.cells[index]) for index in row_indices):
            advice = "Correct the formulas, then recalculate and save the file in a spreadsheet."
        else:
            advice = "Write each as a number with the same decimal mark and unit as the others."
        return f"column {self.name!r} must hold numbers, got {descriptions}. {advice}"

    def _get_default_mark(self, separator: str | None) -> str:
        """Return a point, or raise if a cell such as 1.234 is ambiguous with `separator`."""
        for index, cell in enumerate(self.cells):
            number = self.numbers.get(cell)
            if number is None or number.with_decimal_point == number.with_decimal_comma:
                continue
            # Spreadsheets with a decimal comma separate by neither commas nor spaces.
            if "," not in str(cell) and separator in (",", " ", "  "):
                continue
            small, large = sorted(
                [number.with_decimal_point or 0, number.with_decimal_comma or 0], key=abs
            )
            raise InputError(
                f"{cell!r} {self.format_location(index)}, column {self.name!r}, may mean {small:g} "
                f"or {large:g}, and no other cell settles it. Save the table without thousands "
                "separators or, if these are decimals, add a 0 after the last digit of this one."
            )
        return "."

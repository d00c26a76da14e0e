"""Read a text file or a workbook into named columns."""

import os
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError, read_text
from ga_problems.tables.cells import Row
from ga_problems.tables.columns import Column
from ga_problems.tables.layout import Table, find_table, is_row_index, split_rows
from ga_problems.tables.workbook import format_column_letter, is_workbook, read_sheet

MAX_TABLE_BYTES = 20_000_000


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """The columns of a file, the rows that are not data, and notes for the user."""

    columns: list[Column]
    separator: str | None  # None in a workbook
    header: Row | None
    skipped_rows: list[Row]
    notes: list[str]

    @cached_property
    def decimal_marks(self) -> set[str]:
        return {
            column.decimal_mark
            for column in self.columns
            if column.is_numeric and column.decimal_mark
        }

    def parse_column(self, column: Column) -> NDArray[np.float64]:
        """Return the numbers in `column`, with NaN for a missing cell."""
        return column.parse_values(self.decimal_marks, self.separator)


@dataclass(frozen=True)
class RawTable:
    """The non-empty rows of a file, before the header and the data rows are detected."""

    rows: list[Row]
    separator: str | None  # None in a workbook
    notes: list[str]


def read_table(path: str | os.PathLike[str]) -> ParsedTable:
    """Read the table at `path`."""
    raw_table = read_raw_table(path)
    try:
        return parse_table(raw_table)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_raw_table(path: str | os.PathLike[str]) -> RawTable:
    """Split the text file or workbook at `path` into rows of cells."""
    text = None if is_workbook(path) else read_text(path, MAX_TABLE_BYTES)
    try:
        if text is None:
            rows, notes = read_sheet(path)
            return RawTable(rows, None, notes)
        return RawTable(*split_rows(text), notes=[])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_table(raw_table: RawTable, verify_totals: bool = False) -> ParsedTable:
    """Return the columns of `raw_table`. `verify_totals` is as in `find_total_lines`."""
    table = find_table(raw_table.rows, raw_table.separator, verify_totals)
    notes = [*raw_table.notes, *table.notes]
    columns = _build_columns(table, notes)
    return ParsedTable(columns, table.separator, table.header, table.skipped_rows, notes)


def normalize_name(name: str) -> str:
    """Return `name` in the form in which column names are compared."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


def split_words(name: str) -> set[str]:
    """Return the lower-case words of `name`, which may be in camel case or snake case."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return set(re.findall(r"[^\W\d_]+", normalize_name(spaced_name)))


def _build_columns(table: Table, notes: list[str]) -> list[Column]:
    """Return the columns of `table` that have a name or data, and append to `notes`."""
    columns: dict[str, Column] = {}
    lines = [row.line for row in table.rows]
    grid = zip(*(row.cells for row in table.rows), strict=True)
    for column_number, (name, cells) in enumerate(zip(table.names, grid, strict=True), 1):
        if not any(cells) and not (name and table.header):
            continue
        if not name and not columns and is_row_index([str(cell) for cell in cells]):
            notes.append(
                f"Left out column {column_number}: it has no name and only numbers the rows."
            )
            continue
        name = name or str(column_number)
        while normalize_name(name) in columns:
            name = f"{name} ({column_number})"
        letter = format_column_letter(column_number - 1) if table.separator is None else None
        columns[normalize_name(name)] = Column(name, cells, lines, letter)
    if not columns:
        raise InputError("found no columns of numbers.")
    return list(columns.values())

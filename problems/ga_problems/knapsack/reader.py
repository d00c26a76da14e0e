"""Read knapsack files: a line `count capacity` above the items, or a table with a header."""

import os
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError, note, read_text, spell
from ga_problems.tables import Column, ParsedTable, read_table
from ga_problems.tables.cells import Row, parse_number
from ga_problems.tables.columns import MAX_QUOTED_LENGTH
from ga_problems.tables.reader import split_words
from ga_problems.tables.workbook import is_workbook

FirstColumn = Literal["value", "weight"]

MAX_KNAPSACK_BYTES = 10_000_000
MAX_ITEMS = 100_000
MAX_AMOUNT = 1e15  # of a value, a weight or the capacity

_VALUE_WORDS = "v p value values profit profits wert valeur valor valore ценность стоимость 价值"
_WEIGHT_WORDS = "w wt weight weights gewicht poids peso вес 重量"
_CAPACITY_WORDS = "capacity kapazität capacité capacidad вместимость 容量"


@dataclass(frozen=True, eq=False)
class Items:
    values: NDArray[np.float64]
    weights: NDArray[np.float64]
    capacity: float


def read_knapsack(
    path: str | os.PathLike[str], first: FirstColumn | None = None, capacity: float | None = None
) -> Items:
    """Read the items at `path`.

    `first` names the first column of a file without a header. `capacity` replaces the file's.
    """
    if capacity is not None and not 0 <= capacity <= MAX_AMOUNT:
        raise InputError(f"{spell('capacity')} must be from 0 to {MAX_AMOUNT:g}, got {capacity:g}.")
    text = "" if is_workbook(path) else read_text(path, MAX_KNAPSACK_BYTES).removeprefix("\ufeff")
    rows = _split_rows(text)
    table = read_table(path) if is_workbook(path) or _is_table(rows) else None
    try:
        if table is not None:
            return _parse_table(table, first, capacity)
        return _parse_listing(rows, ";" if ";" in text else " ", first, capacity)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _split_rows(text: str) -> list[Row]:
    """Return the non-empty rows of `text` without comments. A header may be a comment."""
    rows = []
    for line_number, line in enumerate(text.rstrip("\x1a").split("\n"), 1):
        content, _, comment = line.partition("#")
        cells, comment_cells = _split_cells(content), _split_cells(comment)
        if not cells and len(comment_cells) == 2 and _get_first_column(Row(0, comment_cells)):
            cells = comment_cells
        if cells:
            rows.append(Row(line_number, cells))
    return rows


def _split_cells(line: str) -> list[str]:
    # A comma separates only where nothing else does, so 1,5 is never two numbers by mistake.
    line = line.strip().strip(";,|").strip()
    for separator in (r'[;|\t]|(?<=")\s*,|,\s*(?=")', r"\s+,\s*|,?\s+", ","):
        if len(cells := re.split(separator, line)) > 1:
            break
    return [text for cell in cells if (text := cell.strip().strip('"'))]


def _contains_word(text: object, words: str) -> bool:
    return not split_words(str(text)).isdisjoint(words.split())


def _is_numeric_row(row: Row) -> bool:
    return all((number := parse_number(cell)) and not number.unit for cell in row.cells)


def _get_first_column(row: Row) -> FirstColumn | None:
    """Return which column comes first if `row` is a header that names both, and else None."""
    value_index, weight_index = (
        next((i for i, cell in enumerate(row.cells) if _contains_word(cell, words)), None)
        for words in (_VALUE_WORDS, _WEIGHT_WORDS)
    )
    if value_index is None or weight_index is None or value_index == weight_index:
        return None
    return "value" if value_index < weight_index else "weight"


def _is_table(rows: list[Row]) -> bool:
    """Return whether `rows` have a header that no line with the item count accompanies."""
    for index, row in enumerate(rows[:-1]):
        if _is_numeric_row(row):
            return False
        if _get_first_column(row):
            return not (_is_numeric_row(rows[index + 1]) and len(rows[index + 1].cells) == 1)
    return False


def _parse_table(table: ParsedTable, first: FirstColumn | None, capacity: float | None) -> Items:
    values, weights, capacities = (
        [
            column
            for column in table.columns
            if column.is_numeric and _contains_word(column.name, words)
        ]
        for words in (_VALUE_WORDS, _WEIGHT_WORDS, _CAPACITY_WORDS)
    )
    if len(values) != 1 or len(weights) != 1 or values == weights:
        names = ", ".join(column.name for column in table.columns)
        raise InputError(
            f"expected one column of numbers named value and one named weight, got: {names}."
        )
    is_value_first = table.columns.index(values[0]) < table.columns.index(weights[0])
    _require_same_order("value" if is_value_first else "weight", first)
    if capacity is None:
        capacity = _find_capacity(table, capacities)
    if [column.texts[0] for column in table.columns] == [
        str(len(values[0].cells) - 1),
        f"{capacity:.15g}",
    ]:
        raise InputError(
            f"line {values[0].lines[0]} may be an item, or the number of items and the capacity. "
            "If it is an item, move it down. Otherwise move it above the header."
        )
    for message in table.notes:
        note(message)
    return _build_items(table, values[0], weights[0], capacity)


def _find_capacity(table: ParsedTable, capacity_columns: list[Column]) -> float:
    """Return the one capacity in `capacity_columns` or in a labelled line outside `table`."""
    columns = list(capacity_columns)
    for row in table.skipped_rows:
        line = " ".join(map(str, row.cells)).strip()
        match = re.fullmatch(r"(\w+)[ :=]+(\d[\d.,]*)", line)
        if match and _contains_word(match[1], _CAPACITY_WORDS):
            cell = row.cells[1] if row.cells[1:] and parse_number(row.cells[1]) else match[2]
            columns.append(Column("capacity", (cell,), [row.line]))
    capacities = {
        entry for column in columns for entry in table.parse_column(column).tolist() if entry >= 0
    }
    if len(capacities) != 1 or max(capacities) > MAX_AMOUNT:
        raise InputError(
            f"the rows below its header are items, and it states no single capacity. Give "
            f"{spell('capacity')}, or put a line such as `capacity 10` above the header. A "
            "line `count capacity` also belongs above the header."
        )
    return float(capacities.pop())


def _parse_listing(
    rows: list[Row], separator: str, first: FirstColumn | None, capacity: float | None
) -> Items:
    """Parse `rows` of `value weight` below the item count and the capacity, if these are there."""
    for row in rows:
        if header_order := _get_first_column(row):
            _require_same_order(header_order, first)
            first = header_order
    rows = [row for row in rows if not _get_first_column(row)]
    start = next((i for i, row in enumerate(rows) if not _is_title(row)), 0)
    titles, rows = rows[:start], rows[start:]
    if not rows:
        raise InputError("the file must start with the number of items and the capacity.")
    # Some files give the count and the capacity a line each.
    size_row_count = 2 if len(rows[0].cells) == 1 else 1
    size_rows, item_rows = rows[:size_row_count], rows[size_row_count:]
    size_cells = [(row.line, cell) for row in size_rows for cell in row.cells]
    if len(size_cells) != 2:
        raise InputError("the file must start with the number of items and the capacity.")
    size_column = Column(
        "count and capacity",
        tuple(entry for _, entry in size_cells),
        [line for line, _ in size_cells],
    )
    has_solution = bool(item_rows) and _is_solution(item_rows[-1], len(item_rows) - 1, size_column)
    if has_solution:
        item_rows.pop()
    table = _build_table(item_rows, size_column, separator)
    count, stated_capacity = _parse_amounts(table, size_column).tolist()

    may_be_item = size_row_count == 1 and not has_solution
    if may_be_item and capacity is not None and count != len(item_rows):
        if first is None:
            raise _make_order_error("it has no header")
        table = _build_table(rows, size_column, separator)
    elif count != len(item_rows):
        raise InputError(
            f"line {rows[0].line} announces {count:g} items, but {len(item_rows)} lines follow. If "
            f"that line is an item, give {spell('capacity')}."
        )
    elif may_be_item and (capacity not in (None, stated_capacity) or _has_unknown_header(titles)):
        raise InputError(
            f"line {rows[0].line} may be an item, or the number of items and the capacity. If it "
            f"is an item, put the line `value weight` or `weight value` above it and give "
            f"{spell('capacity')}. Otherwise put its two numbers on a line each."
        )
    elif size_row_count == 2 and first is None and count and item_rows[0].line > rows[1].line + 1:
        raise _make_order_error("this layout is published both ways")
    values, weights = table.columns[:2]
    if first == "weight":
        values, weights = weights, values
    return _build_items(table, values, weights, stated_capacity if capacity is None else capacity)


def _is_title(row: Row) -> bool:
    return parse_number(row.cells[0]) is None or _contains_word(row.cells[-1], "item items")


def _is_solution(row: Row, item_count: int, size_column: Column) -> bool:
    """Return whether `row` is a known solution for the `item_count` items of `size_column`."""
    is_announced = size_column.texts[0] == str(item_count)
    return is_announced and len(row.cells) == item_count and set(row.cells) <= {"0", "1"}


def _has_unknown_header(titles: list[Row]) -> bool:
    """Return whether the last of `titles` may name two columns of items."""
    if not titles or len(titles[-1].cells) != 2:
        return False
    title_words = f"{_CAPACITY_WORDS} n count items knapsack instance problem"
    return not any(
        _contains_word(entry, title_words) or parse_number(entry) for entry in titles[-1].cells
    )


def _build_table(item_rows: list[Row], size_column: Column, separator: str) -> ParsedTable:
    """Return the two columns of `item_rows`. `size_column` is evidence of the decimal mark."""
    for row in item_rows:
        if len(row.cells) != 2:
            raise InputError(f"line {row.line} must be an item's value and its weight.")
    lines = [row.line for row in item_rows]
    columns = [Column(str(i + 1), tuple(row.cells[i] for row in item_rows), lines) for i in (0, 1)]
    return ParsedTable([*columns, size_column], separator, None, [], [])


def _build_items(table: ParsedTable, values: Column, weights: Column, capacity: float) -> Items:
    if not 1 <= len(values.cells) <= MAX_ITEMS:
        raise InputError(f"expected 1 to {MAX_ITEMS:,} items, got {len(values.cells):,}.")
    return Items(_parse_amounts(table, values), _parse_amounts(table, weights), float(capacity))


def _parse_amounts(table: ParsedTable, column: Column) -> NDArray[np.float64]:
    amounts = table.parse_column(column)
    for index in np.flatnonzero(~((amounts >= 0) & (amounts <= MAX_AMOUNT))).tolist():
        raise InputError(
            f"expected a number from 0 to {MAX_AMOUNT:g}, got "
            f"{column.texts[index][:MAX_QUOTED_LENGTH]!r} "
            f"{column.format_location(index)}."
        )
    return amounts


def _require_same_order(header_order: FirstColumn, first: FirstColumn | None) -> None:
    if first not in (None, header_order):
        raise InputError(f"its header puts the {header_order} first, not the {first}.")


def _make_order_error(reason: str) -> InputError:
    return InputError(
        f"the order of its columns is unclear, as {reason}. Say which comes first with "
        f"{spell('first', 'weight')} or {spell('first', 'value')}, or put the line `weight value` "
        "or `value weight` above the items."
    )

"""Expand a triangular distance matrix, whose rows differ in length, to a square table."""

from typing import NamedTuple

from ga_plugins import InputError
from ga_problems.tables import Column, ParsedTable
from ga_problems.tables.cells import Cell, Row, is_missing, is_numeric, is_text
from ga_problems.tables.layout import format_line_numbers, is_row_index
from ga_problems.tables.reader import RawTable, normalize_name
from ga_problems.tables.workbook import format_column_letter
from ga_problems.tsp.cities import MIN_CITIES
from ga_problems.tsp.distance_matrix import is_zero_or_missing

MIN_TRIANGLE_ROWS = 2  # three cities without the diagonal


class _DistanceRow(NamedTuple):
    line: int
    label: str | None
    distances: list[Cell]


def expand_triangle(raw_table: RawTable) -> ParsedTable | None:
    """Return the square table of the triangle in `raw_table`, or None if it has no triangle.

    A triangle without its diagonal is an error, since a row of it could also start with the
    number of a city.
    """
    rows = [row for row in map(_parse_row, raw_table.rows) if row is not None]
    triangle = _find_triangle(rows)
    if triangle is None and rows and _is_count_or_header(rows[0], len(rows) - 1):
        triangle = _find_triangle(rows[1:])
    if triangle is None:
        return None
    is_lower = len(triangle[0].distances) == 1
    for row in triangle:
        diagonal_cell = row.distances[-1 if is_lower else 0]
        if not is_zero_or_missing(diagonal_cell):
            raise InputError(
                f"{format_line_numbers([row.line for row in triangle])} form a triangle. A "
                "triangular distance matrix needs one row for each city, with 0 on its diagonal, "
                f"got {str(diagonal_cell)!r} on line {row.line}. Include the diagonal, so that "
                f"each row's distances {'end' if is_lower else 'start'} with 0."
            )
    if len(triangle) < MIN_CITIES:
        raise InputError(f"expected at least {MIN_CITIES} cities, got {len(triangle)}.")
    header = _find_header(raw_table, triangle)
    if header is not None and not _matches_rows(header, triangle):
        raise InputError(
            "a triangular distance matrix needs one row for each city, in the order of the header, "
            f"got {len(triangle)} rows below {', '.join(_get_names(header))} on line {header.line}."
        )
    return _build_square_table(raw_table, header, triangle, is_lower)


def _parse_row(row: Row) -> _DistanceRow | None:
    """Split `row` into an optional label and distances. Return None if it has no distances."""
    cells = list(row.cells)
    while not cells[-1]:
        cells.pop()
    label = str(cells.pop(0)) if is_text(cells[0]) else None
    if cells and cells[0] and (any(map(is_numeric, cells)) or all(map(is_missing, cells))):
        return _DistanceRow(row.line, label, cells)
    return None


def _is_count_or_header(row: _DistanceRow, city_count: int) -> bool:
    """Return whether `row` states `city_count`, or numbers that many columns."""
    texts = [str(cell) for cell in row.distances]
    return texts == [str(city_count)] or (len(texts) == city_count and is_row_index(texts))


def _find_triangle(rows: list[_DistanceRow]) -> list[_DistanceRow] | None:
    """Return `rows` if their lengths count up from 1 or down to 1, apart from city numbers."""
    if len(rows) < MIN_TRIANGLE_ROWS:
        return None
    has_city_numbers = is_row_index([str(row.distances[0]) for row in rows])
    if has_city_numbers and all(len(row.distances) > 1 for row in rows):
        rows = [_DistanceRow(row.line, str(row.distances[0]), row.distances[1:]) for row in rows]
    lengths = [len(row.distances) for row in rows]
    expected_lengths = list(range(1, len(rows) + 1))
    return rows if expected_lengths in (lengths, lengths[::-1]) else None


def _build_square_table(
    raw_table: RawTable, header: Row | None, triangle: list[_DistanceRow], is_lower: bool
) -> ParsedTable:
    """Pad `triangle`, the lower one of `raw_table` if `is_lower`, with missing cells.

    The columns are named by the row labels, or else by `header`, or else by number.
    """
    city_count = len(triangle)
    lines = [row.line for row in triangle]
    labels = [row.label for row in triangle if row.label is not None]
    # In a workbook, the distances start in the second column if the rows have labels.
    first_column_index = 1 if labels else 0
    if len(labels) < city_count and header is not None:
        labels = _get_names(header)
    if len(set(labels)) < city_count:
        labels = [str(number) for number in range(1, city_count + 1)]

    square_rows = []
    for row in triangle:
        padding = [""] * (city_count - len(row.distances))
        square_rows.append([*row.distances, *padding] if is_lower else [*padding, *row.distances])
    columns = []
    for index, cells in enumerate(zip(*square_rows, strict=True)):
        has_letter = raw_table.separator is None and is_lower
        letter = format_column_letter(first_column_index + index) if has_letter else None
        columns.append(Column(labels[index], cells, lines, letter))

    table_lines = {*lines, header.line} if header else set(lines)
    skipped_rows = [row for row in raw_table.rows if row.line not in table_lines]
    notes = list(raw_table.notes)
    if skipped_rows:
        skipped_lines = format_line_numbers([row.line for row in skipped_rows])
        notes.append(f"Left out {skipped_lines}: titles, totals or other text.")
    return ParsedTable(columns, raw_table.separator, header, skipped_rows, notes)


def _find_header(raw_table: RawTable, triangle: list[_DistanceRow]) -> Row | None:
    """Return the row of `raw_table` above `triangle` if it names columns, and None for a title."""
    preceding_rows = [row for row in raw_table.rows if row.line < triangle[0].line]
    if not preceding_rows:
        return None
    names = _get_names(preceding_rows[-1])
    if row_labels := {normalize_name(row.label) for row in triangle if row.label}:
        is_header = len(row_labels.intersection(map(normalize_name, names))) > 1
    elif raw_table.separator in (" ", "  "):  # a title also splits into several cells
        is_header = len(names) == len(triangle)
    else:
        is_header = len(names) >= len(triangle)
    return preceding_rows[-1] if is_header else None


def _matches_rows(header: Row, triangle: list[_DistanceRow]) -> bool:
    """Return whether `header` names the cities of `triangle` in order, after a corner cell."""
    names = [normalize_name(name) for name in _get_names(header)]
    if row_labels := [normalize_name(row.label) for row in triangle if row.label]:
        return row_labels in (names, names[1:])
    return len(names) == len(triangle)


def _get_names(header: Row) -> list[str]:
    return [str(cell) for cell in header.cells if cell]

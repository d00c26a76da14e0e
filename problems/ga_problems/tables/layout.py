"""Detect the separator, the header and the data rows of a table."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ga_plugins import InputError
from ga_problems.tables.cells import Cell, Row, is_missing, is_numeric, is_text, parse_number
from ga_problems.tables.totals import find_total_lines

MAX_CELLS = 2_000_000
SAMPLE_ROW_COUNT = 300  # the separator and the header are detected from this many rows
SAMPLE_LINE_COUNT = 4 * SAMPLE_ROW_COUNT  # allows for empty lines and multi-line cells
MAX_REPORTED_RANGES = 20

# Columns aligned with spaces: first with single spaces allowed inside a cell, then without.
_WHITESPACE_PATTERNS = {
    "  ": re.compile(r'"[^"]*"|[^ \t]+(?: [^ \t]+)*'),
    " ": re.compile(r'"[^"]*"|[^ \t]+'),
}
_DIGIT = re.compile(r"\d")
_SEPARATORS = ["\t", ";", "|", ",", *_WHITESPACE_PATTERNS]


@dataclass(frozen=True)
class Table:
    """Rows of equal length and the column names. An unnamed column has an empty name."""

    names: list[str]
    rows: list[Row]
    separator: str | None  # None in a workbook
    notes: list[str]
    header: Row | None
    skipped_rows: list[Row]


def format_line_numbers(lines: Sequence[int]) -> str:
    """Format `lines` for a message, such as "lines 2, 5-7"."""
    spans: list[list[int]] = []
    for line in lines:
        if spans and line == spans[-1][-1] + 1:
            spans[-1][1:] = [line]
        else:
            spans.append([line])
    ranges = ", ".join("-".join(map(str, span)) for span in spans[:MAX_REPORTED_RANGES])
    suffix = f" and others ({len(lines)} in all)" if len(spans) > MAX_REPORTED_RANGES else ""
    return f"{'lines' if len(lines) > 1 else 'line'} {ranges}{suffix}"


def split_rows(text: str) -> tuple[list[Row], str]:
    """Return the non-empty rows of `text`, and the separator of their cells."""
    lines, separators = _apply_declared_layout(text)
    separator = max(separators, key=lambda candidate: _score_separator(lines, candidate))
    sample = list(islice(_iter_rows(lines, separator), SAMPLE_ROW_COUNT))
    min_row_count = sum(1 for line in lines if _DIGIT.search(line)) - SAMPLE_ROW_COUNT
    if sample and _find_modal_width(sample) * min_row_count > MAX_CELLS:
        raise _create_size_error()  # before parsing the whole file
    return list(_iter_rows(lines, separator)), separator


def find_table(rows: list[Row], separator: str | None, verify_totals: bool) -> Table:
    """Return the table in `rows`, without its titles, totals and footers.

    `separator` is None for a workbook. `verify_totals` is as in `find_total_lines`.
    """
    numeric_indices = _find_numeric_columns(rows[:SAMPLE_ROW_COUNT])
    if not numeric_indices:
        raise InputError("found no rows of numbers with two or more columns.")
    header = _find_header(rows[:SAMPLE_ROW_COUNT], numeric_indices)
    body = _select_data_rows(
        [row for row in rows if not header or row.line > header.line], numeric_indices
    )
    total_lines = find_total_lines(body, numeric_indices, verify_totals)
    rows_below_header = [row for row in body if row.line not in total_lines]
    body = _remove_preamble(rows_below_header, numeric_indices, header)
    if header and body and separator in _WHITESPACE_PATTERNS:
        is_above_row_count = len(body) < len(rows_below_header)
        header = None if is_above_row_count else _align_header(header, body)
    if not body:
        raise InputError("found no rows of numbers, other than totals.")
    width = len(header.cells) if header else _find_modal_width(body)
    if width * len(body) > MAX_CELLS:
        raise _create_size_error()
    if separator is not None:
        for row in rows:
            _check_quotes(row, width, separator)

    notes = []
    if header is None:
        notes.append(f"Found no header: line {body[0].line} is data, and columns go by number.")
    elif any(parse_number(name) for name in header.cells):
        notes.append(f"Took line {header.line} as the header, although it holds numbers.")
    table_lines = {row.line for row in body} | {header.line if header else 0}
    if skipped_rows := [row for row in rows if row.line not in table_lines]:
        skipped_lines = format_line_numbers([row.line for row in skipped_rows])
        notes.append(f"Left out {skipped_lines}: titles, totals or other text.")
    if short_lines := [row.line for row in body if len(row.cells) < width]:
        notes.append(
            f"Took the last cells of {format_line_numbers(short_lines)}, which are absent, "
            "as empty."
        )
    names = [str(name) for name in (header.cells if header else range(1, width + 1))]
    names = [" ".join(name.removeprefix("# ").split()) for name in names]
    body = [_resize_row(row, width, separator) for row in body]
    return Table(names, body, separator, notes, header, skipped_rows)


def _remove_preamble(
    body: list[Row], numeric_indices: tuple[int, ...], header: Row | None
) -> list[Row]:
    """Remove a leading row count from `body` and, without a `header`, titles with numbers."""
    for index, row in enumerate(body):
        filled_cells = [str(cell) for cell in row.cells if cell]
        remaining_count = len(body) - index - 1
        is_row_count = remaining_count > 0 and filled_cells == [str(remaining_count)]
        is_title = (
            header is None
            and any(map(is_text, _get_cells(row, numeric_indices)))
            and len(row.cells) != len(body[-1].cells)
        )
        if not is_row_count and not is_title:
            return body[index:]
    return []


def _align_header(header: Row, body: list[Row]) -> Row | None:
    """Match a space-separated `header` to the columns of `body`. Return None if it is a title."""
    width = _find_modal_width(body)
    if len(header.cells) == width or any(len(row.cells) == len(header.cells) for row in body):
        return header
    labels = [str(row.cells[0]) for row in body]
    if len(header.cells) == width - 1 and (is_row_index(labels) or all(map(is_text, labels))):
        return Row(header.line, ["", *header.cells])  # R and pandas do not name the row labels
    return None


def is_row_index(texts: Sequence[str]) -> bool:
    """Return whether `texts` are consecutive integers that start at 0 or 1."""
    return any(
        all(text == str(index) for index, text in enumerate(texts, start)) for start in (0, 1)
    )


def _create_size_error() -> InputError:
    return InputError(f"the table has more than the limit of {MAX_CELLS:,} cells.")


def _apply_declared_layout(text: str) -> tuple[list[str], list[str]]:
    """Return the lines of `text` and the candidate separators, obeying a sep= or NIST header."""
    lines = text.removeprefix("\ufeff").rstrip("\x1a").split("\n")
    if declaration := re.fullmatch(r'"?sep=([^"])"?[ ,;\t]*', lines[0], re.IGNORECASE):
        return ["", *lines[1:]], [declaration[1]]
    data_line_indices = [index for index, line in enumerate(lines) if line.startswith("Data:")]
    if data_line_indices and "NIST/ITL" in lines[0]:
        start = data_line_indices[-1]
        return [""] * start + [lines[start].removeprefix("Data:"), *lines[start + 1 :]], [" "]
    return lines, _SEPARATORS


def _iter_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """Yield the non-empty rows of `lines`, split at `separator`."""
    if separator in _WHITESPACE_PATTERNS:
        for line_number, line in enumerate(lines, 1):
            if cells := _WHITESPACE_PATTERNS[separator].findall(line.strip().removeprefix("#")):
                # A comment may be the header, as NumPy writes it, but is never data.
                if line.lstrip().startswith("#") and any(map(parse_number, cells)):
                    cells = [line]
                yield Row(line_number, [cell.strip('" ') for cell in cells])
        return
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                yield Row(line_number, cells)
            line_number = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"line {line_number} has an oversized cell, or an unterminated quote."
        ) from None


def _score_separator(lines: list[str], separator: str) -> int:
    """Count the digits that `separator` puts in numeric cells of `lines`, doubled by a header."""
    rows = list(islice(_iter_rows(lines[:SAMPLE_LINE_COUNT], separator), SAMPLE_ROW_COUNT))
    numeric_indices = _find_numeric_columns(rows)
    if not numeric_indices:
        return 0
    width = _find_modal_width(
        [row for row in rows if len(row.cells) > 1 and _has_all_numbers(row, numeric_indices)]
    )
    cells = (cell for row in rows if len(row.cells) == width for cell in row.cells)
    digit_count = sum(sum(map(str.isdecimal, str(cell))) for cell in cells if parse_number(cell))
    header = _find_header(rows, numeric_indices)
    return digit_count * (2 if header and len(header.cells) == width else 1)


def _find_modal_width(rows: list[Row]) -> int:
    return Counter(len(row.cells) for row in rows).most_common(1)[0][0]


def _find_numeric_columns(rows: list[Row]) -> tuple[int, ...]:
    """Return the column indices at which `rows` typically have numbers."""
    patterns = Counter(
        tuple(index for index, cell in enumerate(row.cells) if is_numeric(cell))
        for row in rows
        if len(row.cells) > 1
    )
    return max(patterns, key=lambda indices: patterns[indices] * len(indices), default=())


def _get_cells(row: Row, column_indices: tuple[int, ...]) -> list[Cell]:
    """Return the cells of `row` at `column_indices`, with an empty string for an absent one."""
    return [row.cells[index] if index < len(row.cells) else "" for index in column_indices]


def _has_all_numbers(row: Row, numeric_indices: tuple[int, ...]) -> bool:
    return all(map(is_numeric, _get_cells(row, numeric_indices)))


def _find_header(rows: list[Row], numeric_indices: tuple[int, ...]) -> Row | None:
    """Return the one of `rows` above the data that names the most of `numeric_indices`."""
    first_data_index = next(
        index for index, row in enumerate(rows) if _has_all_numbers(row, numeric_indices)
    )
    candidates = [
        row
        for row in rows[:first_data_index]
        if len(row.cells) > 1
        and any(map(is_text, _get_cells(row, numeric_indices)))
        and 2 * sum(map(bool, _get_cells(row, numeric_indices))) >= len(numeric_indices)
        and sum(map(bool, row.cells)) >= min(2, len(numeric_indices))
    ]

    def rank_header(row: Row) -> tuple[bool, int, int]:
        # Ties go to the first row of the last block: metadata precedes it, and units follow.
        has_data_width = len(row.cells) == len(rows[first_data_index].cells)
        words = {cell for cell in row.cells if cell and not is_numeric(cell)}
        return has_data_width, len(words), row.line - rows.index(row)

    return max(candidates, key=rank_header, default=None)


def _select_data_rows(rows: list[Row], numeric_indices: tuple[int, ...]) -> list[Row]:
    """Return the `rows` with data at `numeric_indices`. Invalid rows stay, to be reported later."""
    complete_indices = [
        index for index, row in enumerate(rows) if _has_all_numbers(row, numeric_indices)
    ]
    if not complete_indices:
        return []
    # A footer follows an empty line, and has text in the numeric columns.
    gap_indices = (
        index
        for index in range(complete_indices[-1] + 1, len(rows))
        if rows[index].line > rows[index - 1].line + 1
    )
    footer_index = next(gap_indices, len(rows))
    body = []
    for index, row in enumerate(rows):
        cells = _get_cells(row, numeric_indices)
        if not any(map(is_numeric, cells)):
            is_blank = all(map(is_missing, row.cells))  # such as a row of dashes for no units
            lacks_values = len(row.cells) > max(numeric_indices) and all(map(is_missing, cells))
            if lacks_values and any(cells) and not is_blank:
                body.append(row)
        elif index < footer_index or 2 * sum(map(is_text, cells)) < sum(map(bool, cells)):
            body.append(row)
    return body


def _check_quotes(row: Row, width: int, separator: str) -> None:
    """Raise if a quoted cell of `row` contains a row of `width` cells split by `separator`."""
    for cell in map(str, row.cells):
        if "\n" in cell and any(
            line.count(separator) >= width - 1 for line in cell.split("\n")[1:]
        ):
            raise InputError(
                f"line {row.line} opens a quote that spans the following rows. Close it."
            )


def _resize_row(row: Row, width: int, separator: str | None) -> Row:
    """Pad or trim the trailing empty cells of `row` to `width`, if `separator` allows that."""
    if len(row.cells) == width:
        return row
    if separator in _WHITESPACE_PATTERNS:
        advice = "Write ? for an empty cell, and quote a text that holds spaces."
    elif any(row.cells[width:]):
        advice = f"Name every column, and quote a cell that holds {separator!r}."
    else:
        return Row(row.line, [*row.cells, *[""] * width][:width])
    raise InputError(f"line {row.line} has {len(row.cells)} cells, not {width}. {advice}")

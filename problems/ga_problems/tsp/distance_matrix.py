"""Read cities from a square table of distances."""

import numpy as np

from ga_plugins import InputError
from ga_problems.tables import Column, ParsedTable
from ga_problems.tables.cells import Cell, is_missing, parse_number
from ga_problems.tables.layout import is_row_index
from ga_problems.tables.reader import normalize_name
from ga_problems.tsp.cities import MAX_MAGNITUDE, MIN_CITIES, Cities, Floats


def parse_distance_matrix(table: ParsedTable) -> Cities | None:
    """Return the cities of `table`, or None if it is not a distance matrix.

    A matrix is square. Its rows and columns have the same labels, or its diagonal is 0 or empty.
    """
    columns, has_names = table.columns, table.header is not None
    if not has_names and _has_numeric_header(columns):
        columns = [
            Column(column.texts[0], column.cells[1:], column.lines[1:], column.letter)
            for column in columns
        ]
        has_names = True
    city_count = len(columns[0].cells)
    if has_names and (matched_columns := _match_row_labels(columns)):
        row_labels, columns = matched_columns[0].texts, matched_columns[1:]
    elif len(columns) in (city_count, city_count + 1) and _has_empty_diagonal(
        columns[-city_count:]
    ):
        row_labels = columns[0].texts if len(columns) > city_count else []
        columns = columns[-city_count:]
    else:
        return None
    if city_count < MIN_CITIES:
        return None
    labels = row_labels or [column.name for column in columns]
    return build_cities(table, columns, labels if row_labels or has_names else [])


def build_cities(table: ParsedTable, columns: list[Column], labels: list[str]) -> Cities:
    """Return the cities of the square `columns` of `table`, numbered unless `labels` are unique."""
    names: list[int] | list[str] = labels
    if len(set(labels)) < len(columns):
        names = list(range(1, len(columns) + 1))
    elif is_row_index(labels):
        names = [int(label) for label in labels]
    return Cities(names, "EXPLICIT", None, _parse_distances(table, columns))


def _match_row_labels(columns: list[Column]) -> list[Column]:
    """Return the one of `columns` whose cells name the others, then those in the order of the rows.

    Return an empty list if there is none.
    """
    columns_by_name = {normalize_name(column.name): column for column in columns}
    for label_column in columns:
        if label_column.is_numeric and label_column is not columns[0]:
            continue
        keys = [normalize_name(label) for label in label_column.texts]
        matched_keys = columns_by_name.keys() & keys
        unmatched_columns = [
            column
            for key, column in columns_by_name.items()
            if key not in matched_keys and column.is_numeric and column is not label_column
        ]
        if len(matched_keys) == len(keys) and not unmatched_columns:
            return [label_column, *(columns_by_name[key] for key in keys)]
        if len(matched_keys) > 1 and not label_column.is_numeric:
            column_count = len(matched_keys) + len(unmatched_columns)
            names = [column.name for column in unmatched_columns] or sorted(
                set(keys) - matched_keys
            )
            raise InputError(
                "a distance matrix needs one row and one column for each city, with 0 on its "
                f"diagonal, got {len(keys)} rows and {column_count} columns. "
                f"Unmatched or duplicate labels: {', '.join(names or matched_keys)}."
            )
    return []


def _has_numeric_header(columns: list[Column]) -> bool:
    """Return whether the first row of `columns` holds the numbers of the cities."""
    first_row = [column.texts[0] for column in columns]
    if first_row[1:] == columns[0].texts[1:]:
        return not _has_empty_diagonal(columns) or (
            is_row_index(first_row[1:]) and not first_row[0]
        )
    return len(columns[0].cells) == len(columns) + 1 and is_row_index(first_row)


def is_zero_or_missing(cell: Cell) -> bool:
    number = parse_number(cell)
    if number is None:
        return is_missing(cell)
    return not (number.with_decimal_point or number.with_decimal_comma)


def _has_empty_diagonal(columns: list[Column]) -> bool:
    return all(is_zero_or_missing(column.cells[index]) for index, column in enumerate(columns))


def _parse_distances(table: ParsedTable, columns: list[Column]) -> Floats:
    """Return the matrix in `columns` of `table`. A missing distance equals the reverse one."""
    matrix = np.column_stack([table.parse_column(column) for column in columns])
    np.fill_diagonal(matrix, 0)
    if not np.triu(matrix).any() or not np.tril(matrix).any():  # one triangle is filled with 0
        matrix = matrix + matrix.T
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    for row_index, column_index in np.argwhere(~((matrix >= 0) & (matrix <= MAX_MAGNITUDE))):
        column = columns[column_index]
        raise InputError(
            f"a distance must be from 0 to {MAX_MAGNITUDE:g}, got {column.texts[row_index]!r} "
            f"{column.format_location(row_index)}, column {column.name!r}."
        )
    return matrix

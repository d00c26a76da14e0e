"""Distinguish the totals of a table from data rows that have a label such as Total."""

import re

import numpy as np
from numpy.typing import NDArray

from ga_problems.tables.cells import Row, is_numeric, parse_number

RELATIVE_TOLERANCE = 0.005  # a spreadsheet exports the rounded numbers that it displays

_LABEL = re.compile(
    r"((grand |sub-?)?tota(l|ls|le|al)|sum|summe|gesamt|somme|suma|razem|итого|всего|合计|总计|合計"
    r"|합계|(?P<mean>mean|average|mittelwert|moyenne)) ?:?",
    re.IGNORECASE,
)


def find_total_lines(
    rows: list[Row], numeric_indices: tuple[int, ...], verify_totals: bool
) -> set[int]:
    """Return the line numbers of the totals in `rows`, with numbers at `numeric_indices`.

    A labelled row is a total if it lacks a number, or if it aggregates all data rows or those
    since the previous label. Unless `verify_totals` is true, one matching column is enough, and
    every labelled row below the last data row is a total.
    """
    labels = {
        index: label
        for index, row in enumerate(rows)
        if (label := _LABEL.fullmatch(str(next(filter(None, row.cells)))))
    }
    if not labels:
        return set()
    values = np.array([_parse_row(row, numeric_indices) for row in rows])
    data_indices = [index for index in range(len(rows)) if index not in labels]
    all_data = values[data_indices]
    overall_sum, overall_mean = (
        _aggregate_rows(all_data, is_mean=False),
        _aggregate_rows(all_data, is_mean=True),
    )
    total_lines, group_start = set(), 0
    for index, label in labels.items():
        row, is_mean = rows[index], label["mean"] is not None
        candidates = [
            overall_mean if is_mean else overall_sum,
            _aggregate_rows(values[group_start:index], is_mean),
        ]
        group_start = index + 1
        # The axes are the candidate, the column and the decimal mark.
        matches = np.isclose(candidates, values[index], rtol=RELATIVE_TOLERANCE, atol=0).any(axis=2)
        if verify_totals:
            is_total = matches.all(axis=1).any()
        else:
            is_total = matches.any() or not data_indices or index > data_indices[-1]
        is_complete = all(i < len(row.cells) and is_numeric(row.cells[i]) for i in numeric_indices)
        if is_total or not is_complete:
            total_lines.add(row.line)
    return total_lines


def _parse_row(row: Row, numeric_indices: tuple[int, ...]) -> NDArray[np.float64]:
    """Return the value of `row` at `numeric_indices` under each decimal mark, or NaN."""
    numbers = [parse_number(row.cells[i]) if i < len(row.cells) else None for i in numeric_indices]
    return np.array(
        [
            (number.with_decimal_point, number.with_decimal_comma) if number else (None, None)
            for number in numbers
        ],
        dtype=float,
    )


def _aggregate_rows(values: NDArray[np.float64], is_mean: bool) -> NDArray[np.float64]:
    """Return the sum or the mean of the rows of `values`, or NaN if fewer than two have a value."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    with np.errstate(all="ignore"):
        sums = np.nansum(values, axis=0)
        return np.where(counts > 1, sums / counts if is_mean else sums, np.nan)

"""Select the input columns and the output column of a table."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError, spell
from ga_problems.tables.cells import is_missing
from ga_problems.tables.columns import Column
from ga_problems.tables.layout import format_line_numbers
from ga_problems.tables.reader import ParsedTable, normalize_name, read_table

MIN_ROWS_WITH_TOTAL = 5  # with fewer rows, the last may equal the sum by chance
TOTAL_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Dataset:
    """Examples to learn from (`x`, `y`), and the inputs of the rows to predict (`unknown`)."""

    inputs: list[str]
    output: str
    x: NDArray[np.float64]
    y: NDArray[np.float64]
    unknown: NDArray[np.float64]
    notes: list[str]


def read_dataset(
    path: str | os.PathLike[str], output: str | None = None, inputs: Sequence[str] | None = None
) -> Dataset:
    """Read the columns named `output` and `inputs` from the table at `path`.

    By default, the last column is the output and the other numeric columns are the inputs.
    """
    table = read_table(path)
    try:
        return _build_dataset(table, output, inputs)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _build_dataset(table: ParsedTable, output: str | None, inputs: Sequence[str] | None) -> Dataset:
    columns, notes = table.columns, list(table.notes)
    lines = columns[0].lines
    output_column = _select_column(columns, output)
    if inputs:
        input_columns = [_select_column(columns, name) for name in inputs]
        if duplicates := [
            column.name
            for column, count in Counter([output_column, *input_columns]).items()
            if count > 1
        ]:
            raise InputError(f"column {duplicates[0]!r} is used twice among the inputs and output.")
    else:
        input_columns = [
            column for column in columns if column.is_numeric and column is not output_column
        ]
        notes += [
            f"Left out the empty column {column.name!r}."
            for column in columns
            if not any(column.cells)
        ]
        if text_columns := [
            column for column in columns if any(column.cells) and not column.is_numeric
        ]:
            notes.append(f"Left out the columns of text: {_join_names(text_columns)}.")
    if not input_columns:
        raise InputError(f"there is no column of numbers to predict {output_column.name!r} from.")

    values = np.column_stack(list(map(table.parse_column, [*input_columns, output_column])))
    for column in [*input_columns, output_column]:
        if column.unit == "%":
            notes.append(f"Read the percentages of {column.name!r} as fractions: 50% is 0.5.")
        elif column.unit:
            notes.append(f"Read {column.name!r} as numbers in {column.unit!r}.")
    if _is_last_row_total(values):
        notes.append(f"Left out line {lines[-1]}: it is the total of the rows above.")
        values = values[:-1]
    input_rows, outputs = values[:, :-1], values[:, -1]
    has_inputs, has_output = ~np.isnan(input_rows).any(axis=1), ~np.isnan(outputs)
    if not has_inputs.all():
        incomplete_lines = format_line_numbers(
            [lines[index] for index in np.flatnonzero(~has_inputs)]
        )
        notes.append(f"Left out {incomplete_lines}: an input is missing.")
    is_example = has_inputs & has_output
    if not is_example.any():
        raise InputError(
            f"no row has a number in each of {_join_names([*input_columns, output_column])}."
        )
    names = [column.name for column in input_columns]
    return Dataset(
        names,
        output_column.name,
        input_rows[is_example],
        outputs[is_example],
        input_rows[has_inputs & ~has_output],
        notes,
    )


def _join_names(columns: Sequence[Column]) -> str:
    return ", ".join(column.name for column in columns) or "none"


def _select_column(columns: list[Column], name: str | None) -> Column:
    """Return the numeric one of `columns` called `name`, or the last one if `name` is None."""
    columns_by_name = {normalize_name(column.name): column for column in columns}
    column = columns[-1] if name is None else columns_by_name.get(normalize_name(name))
    numeric_columns = [candidate for candidate in columns if candidate.is_numeric]
    choices = f"The columns of numbers are: {_join_names(numeric_columns)}."
    if column is None:
        close_matches = get_close_matches(
            normalize_name(str(name)), columns_by_name, n=1, cutoff=0.5
        )
        hint = f" Did you mean {columns_by_name[close_matches[0]].name!r}?" if close_matches else ""
        raise InputError(f"there is no column {name!r}.{hint} {choices}")
    if not column.is_numeric:
        content = "no numbers" if all(map(is_missing, column.cells)) else "text"
        if name is None:
            raise InputError(
                f"the last column, {column.name!r}, holds {content}, so name the one to predict "
                f"with {spell('output')}. {choices}"
            )
        raise InputError(f"column {column.name!r} holds {content}. {choices}")
    return column


def _is_last_row_total(values: NDArray[np.float64]) -> bool:
    """Return whether the last row of `values` is the sum of the others, whatever its label."""
    is_present = ~np.isnan(values[-1])
    if len(values) < MIN_ROWS_WITH_TOTAL or np.count_nonzero(values[-1, is_present]) < 2:
        return False
    with np.errstate(all="ignore"):
        sums = np.nansum(values[:-1, is_present], axis=0)
        return bool(np.allclose(sums, values[-1, is_present], rtol=TOTAL_TOLERANCE, atol=0))

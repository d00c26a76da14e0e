"""Read the cells of a workbook with their types."""

import math
import os
from string import ascii_uppercase
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

lazy from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from ga_plugins import InputError
from ga_problems.tables.cells import Cell, ErrorCell, NumericCell, Row, is_missing, is_numeric
from ga_problems.tables.formulas import find_uncalculated_cells
from ga_problems.tables.layout import MAX_CELLS

XML_SUFFIXES = (".xlsx", ".xlsm")
SUFFIXES = (*XML_SUFFIXES, ".xlsb", ".xls", ".ods")
MAX_WORKBOOK_BYTES = 30_000_000
UNCALCULATED = ErrorCell("formula without a saved result")


def is_workbook(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(SUFFIXES)


def format_column_letter(column_index: int) -> str:
    """Return the spreadsheet name of the zero-based `column_index`: A, B, ..., Z, AA."""
    prefix, remainder = divmod(column_index, len(ascii_uppercase))
    return (format_column_letter(prefix - 1) if prefix else "") + ascii_uppercase[remainder]


def read_sheet(path: str | os.PathLike[str]) -> tuple[list[Row], list[str]]:
    """Return the non-empty rows of the first visible sheet with a table at `path`, and notes."""
    try:
        if os.path.getsize(path) > MAX_WORKBOOK_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_WORKBOOK_BYTES / 1e6:g} MB.")
        with CalamineWorkbook.from_path(os.fspath(path)) as workbook:
            for sheet in workbook.sheets_metadata:
                if sheet.visible != SheetVisibleEnum.Visible:
                    continue
                rows = _read_rows(path, workbook, sheet.name)
                if sum(1 for row in rows if len(list(filter(is_numeric, row.cells))) > 1) > 1:
                    has_other_sheets = len(workbook.sheet_names) > 1
                    return rows, [f"Read the sheet {sheet.name!r}."] if has_other_sheets else []
    except (OSError, CalamineError, BadZipFile, ParseError, KeyError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read the workbook: {reason}.") from None
    raise InputError("no visible sheet has two or more rows with two or more numbers.")


def _read_rows(
    path: str | os.PathLike[str], workbook: CalamineWorkbook, sheet_name: str
) -> list[Row]:
    """Return the non-empty rows of the sheet `sheet_name` of `workbook`, which is at `path`."""
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    is_xml = os.fspath(path).lower().endswith(XML_SUFFIXES)
    uncalculated = find_uncalculated_cells(path, sheet_name) if is_xml else []
    positions = [sheet.end or (0, 0), *uncalculated]
    height, width = (max(indices) + 1 for indices in zip(*positions, strict=True))
    if height * width > MAX_CELLS:
        raise InputError(f"sheet {sheet_name!r} has more than the limit of {MAX_CELLS:,} cells.")
    grid: list[list[Cell]] = [[""] * width for _ in range(height)]
    stored_rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for index, cells in enumerate([_convert_cell(value) for value in row] for row in stored_rows):
        grid[index][: len(cells)] = cells
    for row_index, column_index in uncalculated:
        grid[row_index][column_index] = UNCALCULATED
    return [Row(line, cells) for line, cells in enumerate(grid, 1) if any(cells)]


def _convert_cell(value: object) -> Cell:
    if isinstance(value, CellError):
        # #N/A is how a spreadsheet declares a missing value.
        return value.value if is_missing(value.value) else ErrorCell(value.value)
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return NumericCell(float(value))
    return str(value).strip()

"""Find the formulas of an .xlsx file that no spreadsheet has calculated.

calamine reads only saved results, so it cannot tell such a formula from an empty cell.
"""

import os
import posixpath
import re
from string import ascii_uppercase
from xml.etree import ElementTree
from zipfile import ZipFile

_CELL_REFERENCE = re.compile(r"([A-Z]+)([1-9]\d*)")


def find_uncalculated_cells(path: str | os.PathLike[str], sheet_name: str) -> list[tuple[int, int]]:
    """Return the zero-based row and column of each such formula in `sheet_name` at `path`."""
    positions = []
    with ZipFile(path) as archive:
        workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        # XlsxWriter saves 0 for every formula, and sets this flag to have it replaced.
        has_placeholders = any(
            element.get("fullCalcOnLoad") in ("1", "true")
            for element in workbook.iterfind("{*}calcPr")
        )
        with archive.open(_find_sheet_path(archive, workbook, sheet_name)) as sheet:
            for _, element in ElementTree.iterparse(sheet):
                if not element.tag.endswith("}row"):
                    continue
                for cell in element.iterfind("{*}c[{*}f]"):
                    reference = _CELL_REFERENCE.fullmatch(cell.get("r", ""))
                    if reference and not _has_result(cell, has_placeholders):
                        positions.append((int(reference[2]) - 1, _parse_letters(reference[1])))
                element.clear()
    return positions


def _find_sheet_path(archive: ZipFile, workbook: ElementTree.Element, sheet_name: str) -> str:
    """Return the member of `archive` that holds the sheet `sheet_name` of `workbook`."""
    relationship_ids = {
        sheet.get("name"): value
        for sheet in workbook.iterfind("{*}sheets/{*}sheet")
        for attribute, value in sheet.items()
        if attribute.endswith("}id")
    }
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {element.get("Id"): element.get("Target", "") for element in relationships}
    target = posixpath.join("/xl", targets[relationship_ids[sheet_name]])
    return posixpath.normpath(target).removeprefix("/")


def _has_result(cell: ElementTree.Element, has_placeholders: bool) -> bool:
    """Return whether the formula in `cell` has a saved result, which may be an empty string."""
    saved_value = cell.findtext("{*}v")
    if has_placeholders and saved_value == "0":
        return False
    return bool(saved_value) or (saved_value == "" and cell.get("t") == "str")


def _parse_letters(letters: str) -> int:
    """Return the zero-based index of the column named `letters`."""
    column_number = 0
    for letter in letters:
        column_number = column_number * len(ascii_uppercase) + ascii_uppercase.index(letter) + 1
    return column_number - 1

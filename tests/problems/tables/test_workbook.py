import re
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pytest
from ga_problems.tables import read_dataset

from ga_plugins import InputError

HEADER = ["a", "b", "y"]


def write_workbook(rows, hidden_rows=None):
    workbook = openpyxl.Workbook()
    sheet = workbook.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    if hidden_rows:
        for row in hidden_rows:
            workbook.worksheets[0].append(row)
        workbook.active = sheet
        workbook.worksheets[0].sheet_state = "hidden"
    workbook.save("book.xlsx")
    return "book.xlsx"


def replace_xml(path, old, new):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(old, new, content))


def test_a_workbook_reads_like_its_table():
    rows = [["Prices"], [], HEADER, [1.234, 0, 5], [3, 4.5, 6], [7, 8, None], [0, 0, "#N/A"]]
    dataset = read_dataset(write_workbook(rows))
    assert (dataset.x.tolist(), dataset.unknown.tolist()) == (
        [[1.234, 0], [3, 4.5]],
        [[7, 8], [0, 0]],
    )


def test_numeric_cells_ignore_the_decimal_mark_of_text_cells():
    rows = [HEADER, [2.125, "0,5 m", 1], [3.875, "1,5 m", 2], ["1.250", "2,5 m", 3]]
    assert read_dataset(write_workbook(rows)).x.tolist() == [
        [2.125, 0.5],
        [3.875, 1.5],
        [1250, 2.5],
    ]


def test_numbers_stored_as_text_are_read():
    dataset = read_dataset(write_workbook([HEADER, ["1", " 2.5", "6"], ["3", "4", "11"]]))
    assert (dataset.x.tolist(), dataset.y.tolist()) == ([[1, 2.5], [3, 4]], [6, 11])


def test_hidden_sheets_are_skipped():
    path = write_workbook([HEADER, [1, 2, 3], [4, 5, 6]], hidden_rows=[[7, 7], [8, 8], [9, 9]])
    assert read_dataset(path).y.tolist() == [3, 6]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2, 3], [4, 5, "#DIV/0!"], [6, 7, 8]], "'#DIV/0!' in cell C3"),
        ([["#REF!", 2, 3], ["#REF!", 5, 6]], "'#REF!' in cell A2, '#REF!' in cell A3"),
        ([[1, 2, "=A2+B2"], [4, 5, "=A3+B3"]], "saved result' in cell C2, 'formula"),
        ([[1, "=2*A2", 3], [4, "=2*A3", 6]], "saved result' in cell B2"),
        ([[1, 2, 3], [4, 5, 9], [6, 7, "=A4+B4"]], "saved result' in cell C4"),
        ([["1.125", 2.5, 3], [4, 5, 6]], "'1.125' in cell A2, column 'a', may mean"),
    ],
)
def test_invalid_cells_are_named(rows, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_dataset(write_workbook([HEADER, *rows]))


def test_a_saved_zero_is_a_result_unless_the_workbook_requests_recalculation():
    path = write_workbook([HEADER, [1, 1, "=A2-B2"], [4, 4, "=A3-B3"]])
    replace_xml(path, rb"<v ?/>|<v></v>", b"<v>0</v>")
    with pytest.raises(InputError, match="saved result' in cell C2"):
        read_dataset(path)
    replace_xml(path, rb'fullCalcOnLoad="1"', b"")
    assert read_dataset(path).y.tolist() == [0, 0]


def test_a_file_that_is_no_workbook_is_refused():
    Path("book.xlsx").write_text("a,b\n1,2")
    with pytest.raises(InputError, match="cannot read the workbook"):
        read_dataset("book.xlsx")

import re
from pathlib import Path

import openpyxl
import pytest
from ga_problems.tsp.coordinates import read_city_table

from ga_plugins import InputError

DISTANCES = [
    [0, 2, 7, 4, 8],
    [2, 0, 6, 3, 9],
    [7, 6, 0, 5, 11],
    [4, 3, 5, 0, 12],
    [8, 9, 11, 12, 0],
]
LABELS = list("ABCDE")


def read_cities(text):
    Path("distances.txt").write_text(text)
    return read_city_table("distances.txt")


def format_triangle(side, labelling, separator, has_diagonal):
    lines = []
    if labelling in ("header", "both"):
        lines.append(["", *LABELS] if labelling == "both" else LABELS)
    for index, distances in enumerate(DISTANCES):
        diagonal = [0] if has_diagonal else []
        cells = (
            distances[:index] + diagonal if side == "lower" else diagonal + distances[index + 1 :]
        )
        lines.append([LABELS[index], *cells] if labelling in ("rows", "both") else cells)
    return "".join(separator.join(map(str, cells)) + "\n" for cells in lines)


@pytest.mark.parametrize("separator", [" ", "   ", ",", ";", "\t"])
@pytest.mark.parametrize("labelling", ["none", "header", "rows", "both"])
@pytest.mark.parametrize("side", ["lower", "upper"])
class TestRaggedTriangle:
    def test_it_is_read_with_its_diagonal(self, side, labelling, separator):
        cities = read_cities(format_triangle(side, labelling, separator, has_diagonal=True))
        assert cities.matrix.tolist() == DISTANCES
        assert cities.labels == ([1, 2, 3, 4, 5] if labelling == "none" else LABELS)

    def test_a_missing_diagonal_is_named(self, side, labelling, separator):
        with pytest.raises(InputError, match=r"form a triangle.*Include the diagonal"):
            read_cities(format_triangle(side, labelling, separator, has_diagonal=False))


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("3\n0\n2.5 0\n7 6 0\n", [1, 2, 3]),
        ("1 2 3\n0 2.5 7\n0 6\n0\n", [1, 2, 3]),
        ("0 0\n1 2.5 0\n2 7 6 0\n", [0, 1, 2]),
        ("Distances\n\nkm;A;B;C\nA;-\nB;2,5;-\nC;7;6;-\nSource: an atlas\n", ["A", "B", "C"]),
    ],
)
def test_counts_city_numbers_and_titles_are_not_distances(text, labels):
    cities = read_cities(text)
    assert cities.matrix.tolist() == [[0, 2.5, 7], [2.5, 0, 6], [7, 6, 0]]
    assert cities.labels == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n2 0\n7 x 0\n", "'x' on line 3"),
        ("A,B,C,D\n0\n2,0\n7,6,0\n", "got 3 rows below A, B, C, D on line 1"),
        ("A B C D\nA 0\nB 2 0\nC 7 6 0\n", "got 3 rows below A, B, C, D on line 1"),
        (",C,A,B\nA,0\nB,2,0\nC,7,6,0\n", "in the order of the header"),
        ("0\n2 0\n-7 6 0\n", "a distance must be from 0"),
        ("0\n2 0\n", "at least 3 cities, got 2"),
    ],
)
def test_invalid_triangles_are_rejected(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_cities(text)


def test_an_invalid_cell_of_a_workbook_is_located():
    workbook = openpyxl.Workbook()
    for row in [["A", 0], ["B", 2, 0], ["C", 7, "#REF!", 0]]:
        workbook.active.append(row)
    workbook.save("distances.xlsx")
    with pytest.raises(InputError, match="'#REF!' in cell C3"):
        read_city_table("distances.xlsx")

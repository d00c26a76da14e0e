"""Apply the hemisphere letters of latitudes and longitudes as signs."""

import re
from dataclasses import replace

import numpy as np

from ga_plugins import InputError
from ga_problems.tables import Column, ParsedTable
from ga_problems.tables.reader import split_words
from ga_problems.tsp.cities import Floats

# The sign of each hemisphere, for the latitude and the longitude. O is east in German and west in
# French and Spanish, so it has no sign.
_SIGNS: tuple[dict[str, int | None], ...] = (
    {"n": 1, "north": 1, "nord": 1, "s": -1, "south": -1, "süd": -1, "sud": -1},
    {"e": 1, "east": 1, "ost": 1, "est": 1, "w": -1, "west": -1, "ouest": -1, "o": None},
)
_HEADER_WORDS = frozenset(
    ["ns", "ew", "n", "e", "hemisphere", "hem", "dir", "direction", "ref", "lat", "lon"]
)
_SUFFIXED_NUMBER = re.compile(r"(?P<number>[-\d.,]+) *(?P<hemisphere>[^\W\d]+)")


def split_hemisphere_suffixes(column: Column) -> tuple[Column, list[str]]:
    """Return `column` without suffixes such as the W of 9.14 W, and the suffix of each cell."""
    cells, suffixes = list(column.cells), [""] * len(column.cells)
    for index, text in enumerate(column.texts):
        match = _SUFFIXED_NUMBER.fullmatch(text)
        if match and any(match["hemisphere"].lower() in signs for signs in _SIGNS):
            cells[index], suffixes[index] = match["number"], match["hemisphere"]
    return replace(column, cells=tuple(cells)), suffixes


def parse_degrees(table: ParsedTable, axes: list[Column]) -> Floats:
    """Return signed degrees for `axes`, the latitude and longitude columns of `table`."""
    hemisphere_columns = [_find_hemisphere_column(table, signs) for signs in _SIGNS]
    coordinates = []
    for axis, signs, hemisphere_column in zip(axes, _SIGNS, hemisphere_columns, strict=True):
        number_column, hemispheres = split_hemisphere_suffixes(axis)
        if hemisphere_column is not None:
            if not all(hemisphere_columns):
                _require_hemisphere_header(hemisphere_column, signs)
            hemispheres = [
                suffix or column_text
                for suffix, column_text in zip(hemispheres, hemisphere_column.texts, strict=True)
            ]
        degrees = table.parse_column(number_column)
        for index, hemisphere in enumerate(hemispheres):
            if not hemisphere:
                continue
            sign = signs.get(hemisphere.lower())
            if sign is None or (sign > 0 and degrees[index] < 0):
                raise InputError(
                    f"the sign of {degrees[index]:g} {hemisphere} {axis.format_location(index)}, "
                    f"column {axis.name!r}, is ambiguous. Write N or S for a latitude and E or W "
                    "for a longitude, or write signed degrees without a hemisphere."
                )
            degrees[index] = sign * abs(degrees[index])
        coordinates.append(degrees)
    return np.column_stack(coordinates)


def _find_hemisphere_column(table: ParsedTable, signs: dict[str, int | None]) -> Column | None:
    """Return the column of `table` whose filled cells are all keys of `signs`."""
    for column in table.columns:
        if any(column.cells) and all(text.lower() in signs for text in column.texts if text):
            return column
    return None


def _require_hemisphere_header(column: Column, signs: dict[str, int | None]) -> None:
    """Refuse a `column` of North and South that may name regions and would change `signs`."""
    changes_sign = any(signs[text.lower()] != 1 for text in column.texts if text)
    if changes_sign and not split_words(column.name) & _HEADER_WORDS:
        raise InputError(
            f"column {column.name!r} may hold hemispheres or regions. Name it hemisphere if it "
            "gives the signs of the coordinates, and otherwise remove it."
        )

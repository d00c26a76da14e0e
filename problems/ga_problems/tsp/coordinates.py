"""Read cities from a table of coordinates or distances."""

import os
from typing import Literal

import numpy as np

from ga_plugins import InputError, note, spell
from ga_problems.tables import Column, ParsedTable
from ga_problems.tables.cells import is_text, parse_number
from ga_problems.tables.reader import parse_table, read_raw_table, split_words
from ga_problems.tsp.cities import MAX_CITIES, MAX_MAGNITUDE, MIN_CITIES, Cities, Floats
from ga_problems.tsp.distance_matrix import build_cities, parse_distance_matrix
from ga_problems.tsp.hemispheres import parse_degrees, split_hemisphere_suffixes
from ga_problems.tsp.triangle import expand_triangle

Metric = Literal["plane", "lat-lon", "lon-lat"]

DEGREE_LIMITS = (90, 360)  # of a latitude and a longitude

_GEOGRAPHIC_WORDS = (
    "lat latitude latitud latitudine breite breitengrad breedtegraad breddegrad szerokość enlem "
    "широта 纬度 緯度 위도",
    "lon lng long longitude longitud longitudine länge laenge längengrad lengtegraad längdgrad "
    "długość boylam долгота 经度 經度 経度 경도",
)
_PLANAR_WORDS = ("x xcoord xpos easting", "y ycoord ypos northing")
# A two-word title above two space-separated columns has the form of a header.
_TITLE_WORDS = frozenset(
    ["cities", "towns", "points", "places", "stops", "coordinates", "tsp", "tour", "problem"]
)


def read_city_table(path: str | os.PathLike[str], metric: Metric | None = None) -> Cities:
    """Read coordinates or a distance matrix from `path`. `metric` overrides the header."""
    raw_table = read_raw_table(path)
    try:
        if not metric and (table := expand_triangle(raw_table)):
            cities = build_cities(table, table.columns, [column.name for column in table.columns])
        else:
            table = parse_table(raw_table, verify_totals=True)
            cities = _parse_cities(table, metric)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for message in table.notes:
        note(message)
    return cities


def _parse_cities(table: ParsedTable, metric: Metric | None) -> Cities:
    columns = [
        column for column in table.columns if split_hemisphere_suffixes(column)[0].is_numeric
    ]
    geographic_axes = _find_named_axes(columns, _GEOGRAPHIC_WORDS)
    planar_axes = _find_named_axes(columns, _PLANAR_WORDS)
    if not (metric or geographic_axes or planar_axes) and (cities := parse_distance_matrix(table)):
        return cities
    _require_no_skipped_city(table)
    if metric == "plane":
        axes = planar_axes or geographic_axes or _find_unnamed_axes(columns)
    else:
        axes = geographic_axes or planar_axes or _find_unnamed_axes(columns)
    if metric in ("lat-lon", "lon-lat"):
        axes = sorted(axes, key=columns.index, reverse=metric == "lon-lat")
        if geographic_axes and axes != geographic_axes:
            raise InputError(f"{spell('metric', metric)} contradicts the order in the header.")
    is_geographic = metric != "plane" if metric else geographic_axes is not None
    if is_geographic:
        points = parse_degrees(table, axes)
    else:
        if not metric:
            _require_planar(table, axes, is_named=planar_axes is not None)
        points = np.column_stack([table.parse_column(axis) for axis in axes])
    _validate_points(points, axes, DEGREE_LIMITS if is_geographic else (MAX_MAGNITUDE,) * 2)
    names = _find_city_names(table.columns, axes)
    return Cities(names, "SPHERE" if is_geographic else "EXACT", np.asfortranarray(points))


def _find_named_axes(columns: list[Column], words: tuple[str, str]) -> list[Column] | None:
    """Return the two of `columns` whose names contain one of each axis's `words`, if unique."""
    first, second = (
        [column for column in columns if split_words(column.name) & set(axis_words.split())]
        for axis_words in words
    )
    return first + second if len(first) == len(second) == 1 and first != second else None


def _find_unnamed_axes(columns: list[Column]) -> list[Column]:
    """Return the two numeric `columns` that remain after a column of consecutive city numbers."""
    if len(columns) == 3 and _is_integer_column(columns[0]):
        numbers = [int(text) for text in columns[0].texts]
        if numbers == list(range(numbers[0], numbers[0] + len(numbers))):
            return columns[1:]
    if len(columns) != 2:
        raise InputError(
            f"expected 2 columns of coordinates, got {len(columns)} columns of numbers. Name the "
            "coordinates x and y, or latitude and longitude. A distance matrix needs one row and "
            "one column for each city, and 0 on its diagonal."
        )
    return columns


def _require_planar(table: ParsedTable, axes: list[Column], is_named: bool) -> None:
    """Ask for the metric if `axes` may hold degrees. `is_named` says that they are x and y."""
    stripped_axes, suffixes = zip(*map(split_hemisphere_suffixes, axes), strict=True)
    magnitudes = np.abs([table.parse_column(axis) for axis in stripped_axes])
    magnitudes = np.nan_to_num(magnitudes)
    is_in_degree_range = bool((np.sort(magnitudes.max(axis=1)) <= DEGREE_LIMITS).all())
    if any(axis.unit == "°" for axis in axes) or any(map(any, suffixes)):
        is_ambiguous = True
    elif is_named:
        is_ambiguous = False
    elif table.header and not any(_is_title_word(axis.name) for axis in axes):
        is_ambiguous = is_in_degree_range
    else:  # without a header, integers and points in the unit square are planar
        is_ambiguous = is_in_degree_range and bool((magnitudes % 1).any() and magnitudes.max() > 1)
    if is_ambiguous:
        raise InputError(
            f"columns {axes[0].name!r} and {axes[1].name!r} may hold degrees or planar "
            f"coordinates. Give {spell('metric', 'plane')}, {spell('metric', 'lat-lon')} if the "
            f"latitude comes first, or {spell('metric', 'lon-lat')}."
        )


def _is_title_word(name: str) -> bool:
    return name.lower().rstrip(":") in _TITLE_WORDS or parse_number(name) is not None


def _require_no_skipped_city(table: ParsedTable) -> None:
    """Refuse a row between the cities of `table` that has a name and no coordinates."""
    lines = table.columns[0].lines
    if all(column.is_numeric or not any(column.cells) for column in table.columns):
        return
    for row in table.skipped_rows:
        is_repeated_header = table.header is not None and row.cells == table.header.cells
        is_label_only = len(row.cells) > 1 and not any(map(parse_number, row.cells))
        if lines[0] < row.line < lines[-1] and is_label_only and not is_repeated_header:
            for name in filter(is_text, row.cells):
                raise InputError(
                    f"{str(name)!r} on line {row.line} has no coordinates. Add them, or remove "
                    "the line."
                )


def _validate_points(points: Floats, axes: list[Column], limits: tuple[float, ...]) -> None:
    if not MIN_CITIES <= len(points) <= MAX_CITIES:
        raise InputError(f"expected {MIN_CITIES} to {MAX_CITIES:,} cities, got {len(points):,}.")
    for row_index, axis_index in np.argwhere(~(np.abs(points) <= limits)):
        axis = axes[axis_index]
        raise InputError(
            f"column {axis.name!r} must hold a coordinate within ±{limits[axis_index]:g}, got "
            f"{axis.texts[row_index]!r} {axis.format_location(row_index)}."
        )


def _find_city_names(columns: list[Column], axes: list[Column]) -> list[int] | list[str]:
    """Return the unique labels in one of `columns` other than `axes`, or numbers from 1."""
    city_count = len(axes[0].cells)
    candidates = [
        column
        for column in columns
        if column not in axes and all(column.cells) and len(set(column.texts)) == city_count
    ]
    for column in candidates:
        if not column.is_numeric:
            return column.texts
    if columns[0] in candidates and _is_integer_column(columns[0]):
        return [int(text) for text in columns[0].texts]
    return list(range(1, city_count + 1))


def _is_integer_column(column: Column) -> bool:
    return all(text.isdecimal() for text in column.texts)

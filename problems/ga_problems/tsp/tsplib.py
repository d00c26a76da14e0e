"""Read TSPLIB files, with TSPLIB's integer distances."""

import os
import re

import numpy as np

from ga_plugins import InputError, read_text
from ga_problems.tables.workbook import is_workbook
from ga_problems.tsp.cities import (
    MAX_CITIES,
    MAX_MAGNITUDE,
    MIN_CITIES,
    TSPLIB_METRICS,
    Cities,
    Floats,
)

MAX_TSPLIB_BYTES = 50_000_000
MAX_VALUE_LENGTH = 40  # of a header entry
MAX_QUOTED_LINE_LENGTH = 60  # in an error message
RESOLUTION_SAMPLE_SIZE = 30  # cities whose nearest distance is checked

# The triangle that each layout fills row by row, as (upper, with the diagonal). In a symmetric
# matrix, one triangle by columns is the other by rows.
_TRIANGLES = {
    "UPPER_ROW": (True, False),
    "LOWER_COL": (True, False),
    "UPPER_DIAG_ROW": (True, True),
    "LOWER_DIAG_COL": (True, True),
    "LOWER_ROW": (False, False),
    "UPPER_COL": (False, False),
    "LOWER_DIAG_ROW": (False, True),
    "UPPER_DIAG_COL": (False, True),
}


def is_tsplib(path: str | os.PathLike[str]) -> bool:
    """Return whether the file at `path` has TSPLIB's keywords, whatever its extension."""
    if is_workbook(path):
        return False
    keyword_pattern = r"^\s*(EDGE_WEIGHT_|NODE_COORD_SECTION)"
    return bool(
        re.search(keyword_pattern, read_text(path, MAX_TSPLIB_BYTES), re.IGNORECASE | re.MULTILINE)
    )


def read_tsplib(path: str | os.PathLike[str]) -> Cities:
    """Read the `.tsp` or `.atsp` file at `path`."""
    text = read_text(path, MAX_TSPLIB_BYTES)
    try:
        return _build_cities(*_split_sections(text))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


type Section = list[tuple[int, str]]  # pairs of a line number and a line


def _split_sections(text: str) -> tuple[dict[str, str], dict[str, Section]]:
    """Return the header entries and the data sections of `text`."""
    header: dict[str, str] = {}
    sections: dict[str, Section] = {}
    section: Section | None = None
    lines = text.removeprefix("\ufeff").replace("−", "-").split("\n")
    for line_number, line in enumerate(lines, 1):
        entry = re.match(r"\s*([A-Za-z_]{3,})\s*(:?)(.*)", line)
        key = entry[1].upper() if entry else ""
        if key == "EOF":
            break
        if key in sections or (key in header and key != "COMMENT"):
            raise InputError(f"line {line_number} gives {key} a second time.")
        if entry and key.endswith("_SECTION"):
            section = sections[key] = [(line_number, entry[3])] if entry[3].strip() else []
        elif entry and (entry[2] or section is None):
            header[key] = entry[3].strip().upper()
        elif section is not None and line.strip():
            section.append((line_number, line))
    return header, sections


def _build_cities(header: dict[str, str], sections: dict[str, Section]) -> Cities:
    """Return the cities that `header` and `sections` specify."""

    def get_entry(key: str) -> str:
        if not header.get(key):
            raise InputError(f"there is no {key} line, which a TSPLIB file needs.")
        return header[key].split()[0][:MAX_VALUE_LENGTH]

    def get_section(key: str) -> Section:
        if key not in sections:
            raise InputError(f"there is no {key}, which {metric} distances need.")
        return sections[key]

    problem_type = get_entry("TYPE") if header.get("TYPE") else "TSP"
    if problem_type not in ("TSP", "ATSP"):
        raise InputError(f"TYPE is {problem_type}, and must be TSP or ATSP.")
    if "FIXED_EDGES_SECTION" in sections:
        raise InputError("fixed edges are not supported. Remove the FIXED_EDGES_SECTION.")
    dimension = get_entry("DIMENSION")
    if not dimension.isdecimal() or not MIN_CITIES <= int(dimension) <= MAX_CITIES:
        raise InputError(
            f"DIMENSION is {dimension}, and must be from {MIN_CITIES} to {MAX_CITIES:,} cities."
        )
    city_count, metric = int(dimension), get_entry("EDGE_WEIGHT_TYPE")
    if metric in TSPLIB_METRICS:
        labels, points = _parse_points(get_section("NODE_COORD_SECTION"), city_count)
        return _validate_resolution(Cities(labels, metric, points))
    if metric != "EXPLICIT":
        raise InputError(
            f"EDGE_WEIGHT_TYPE {metric} is none of {', '.join(TSPLIB_METRICS)}, EXPLICIT."
        )
    matrix = _parse_matrix(
        get_section("EDGE_WEIGHT_SECTION"), get_entry("EDGE_WEIGHT_FORMAT"), city_count
    )
    if problem_type == "TSP" and (is_asymmetric := matrix != matrix.T).any():
        origin, destination = divmod(int(is_asymmetric.argmax()), city_count)
        raise InputError(
            f"the distance from city {origin + 1} to {destination + 1} differs from the "
            "reverse distance. If that is intended, write TYPE: ATSP."
        )
    display_section = sections.get("DISPLAY_DATA_SECTION") or sections.get("NODE_COORD_SECTION")
    if display_section:
        labels, points = _parse_points(display_section, city_count)
        return Cities(sorted(labels), metric, points[np.argsort(labels)], matrix)
    return Cities(list(range(1, city_count + 1)), metric, None, matrix)


def _validate_resolution(cities: Cities) -> Cities:
    """Return `cities`, or raise if rounding to integers erases most nearest distances."""
    assert cities.points is not None
    points = cities.points
    sample = np.arange(0, len(points), len(points) // RESOLUTION_SAMPLE_SIZE + 1)
    unresolved_count = 0
    for city in sample:
        if len(other_cities := np.flatnonzero((points != points[city]).any(axis=1))):
            distances = cities.compute_distances(np.array([city]), other_cities)
            is_within_one_unit = distances.max() <= 1 and np.ptp(points, axis=0).max() < 1
            if distances.min() == 0 or is_within_one_unit:
                unresolved_count += 1
    if unresolved_count > len(sample) / 2:
        raise InputError(
            f"{cities.metric} rounds each distance to an integer, and most of these cities are "
            "too close together for that. Multiply the coordinates by 1,000, or give them as a "
            "table with the columns x and y, or latitude and longitude."
        )
    return cities


def _parse_numbers(line_number: int, line: str) -> Floats:
    """Return the numbers in `line`. `line_number` is for the error message."""
    try:
        values = np.array(line.split(), dtype=float)
        if (np.abs(values) <= MAX_MAGNITUDE).all():
            return values
    except ValueError:
        pass
    raise InputError(
        f"line {line_number} must hold only numbers up to {MAX_MAGNITUDE:g}, with decimal points "
        f"and spaces between them: {line.strip()[:MAX_QUOTED_LINE_LENGTH]!r}"
    )


def _parse_points(section: Section, city_count: int) -> tuple[list[int], Floats]:
    """Return the labels and the coordinates of the `city_count` cities in `section`."""
    points: dict[int, Floats] = {}
    for line_number, line in section:
        values = _parse_numbers(line_number, line)
        if len(values) != 3 or values[0] % 1:
            raise InputError(f"line {line_number} must be a city's number and its two coordinates.")
        if int(values[0]) in points:
            raise InputError(f"line {line_number} gives city {int(values[0])} a second time.")
        points[int(values[0])] = values[1:]
    if len(points) != city_count:
        raise InputError(f"DIMENSION is {city_count}, but {len(points)} cities have coordinates.")
    return list(points), np.array(list(points.values()), order="F")


def _parse_matrix(section: Section, layout: str, city_count: int) -> Floats:
    """Return the distances between `city_count` cities, which `section` lists in `layout`."""
    if layout == "FULL_MATRIX":
        expected_count = city_count * city_count
    elif layout in _TRIANGLES:
        is_upper, has_diagonal = _TRIANGLES[layout]
        expected_count = city_count * (city_count + (1 if has_diagonal else -1)) // 2
    else:
        choices = ", ".join(["FULL_MATRIX", *_TRIANGLES])
        raise InputError(f"EDGE_WEIGHT_FORMAT {layout} is none of {choices}.")
    values = np.concatenate([np.empty(0), *(_parse_numbers(*line) for line in section)])
    if len(values) != expected_count:
        raise InputError(
            f"{layout} needs {expected_count:,} distances for {city_count} cities, "
            f"but has {len(values):,}."
        )
    if layout == "FULL_MATRIX":
        return values.reshape(city_count, city_count)
    mask = np.tri(city_count, k=0 if has_diagonal else -1, dtype=bool)
    mask = mask.T if is_upper else mask
    matrix = np.zeros((city_count, city_count))
    matrix[mask] = matrix.T[mask] = values
    return matrix

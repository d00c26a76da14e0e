import itertools
import json
import math
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from ga_problems.tsp import cities as cities_module
from ga_problems.tsp.tsplib import Cities, read_tsplib

from ga_plugins import InputError

SQUARE = """NAME: square
TYPE: TSP
DIMENSION: 4
EDGE_WEIGHT_TYPE: EUC_2D
NODE_COORD_SECTION
10 0 0
20 2.5 0
30 2.5 -1.2
40 0 -1.2
EOF
"""


def read_tsplib_text(text):
    Path("cities.tsp").write_bytes(text.encode())
    return read_tsplib("cities.tsp")


def format_explicit_file(layout, count, values):
    return (
        f"DIMENSION: {count}\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
        f"EDGE_WEIGHT_SECTION\n{' '.join(map(str, values))}\n"
    )


@pytest.mark.parametrize("table_cities", [0, cities_module.MAX_TABLE_CITIES])
@pytest.mark.parametrize(
    "name", ["a280", "att48", "bayg29", "bays29", "berlin52", "pr1002", "ulysses16"]
)
def test_published_tours_score_their_optimum(data, monkeypatch, name, table_cities):
    monkeypatch.setattr(cities_module, "MAX_TABLE_CITIES", table_cities)
    cities = read_tsplib(data / "tsplib" / f"{name}.tsp")
    text = (data / "tsplib" / f"{name}.opt.tour").read_text()
    tour = [
        cities.labels.index(int(n)) for n in text.split("TOUR_SECTION")[1].split("-1")[0].split()
    ]
    tours = np.array([np.roll(tour, shift) for shift in range(70)], dtype=np.int16)
    optimum = json.loads((data / "optima.json").read_text())[f"{name}.tsp"]
    assert cities.compute_tour_lengths(tours).tolist() == [optimum] * 70


@pytest.mark.parametrize(("name", "optimum"), [("burma14", 3323), ("gr17", 2085)])
def test_dynamic_programming_finds_the_published_optimum(data, name, optimum):
    cities = read_tsplib(data / "tsplib" / f"{name}.tsp")
    n = len(cities.labels) - 1
    distance = cities.compute_distances(*np.indices((n + 1, n + 1)))
    shortest = np.full((2**n, n), np.inf)  # from the last city, through a set, to one of it
    shortest[1 << np.arange(n), np.arange(n)] = distance[n, :n]
    sizes = np.bitwise_count(np.arange(2**n))
    for size, end in itertools.product(range(2, n + 1), range(n)):
        sets = np.flatnonzero((sizes == size) & (np.arange(2**n) >> end & 1 == 1))
        shortest[sets, end] = (shortest[sets ^ 1 << end] + distance[:n, end]).min(axis=1)
    assert (shortest[-1] + distance[:n, n]).min() == optimum


@pytest.mark.parametrize(
    ("metric", "perimeter", "crossing_length"),
    [("EUC_2D", 8, 12), ("CEIL_2D", 10, 12), ("MAN_2D", 8, 14), ("MAX_2D", 8, 12), ("ATT", 4, 4)],
)
def test_rounding(metric, perimeter, crossing_length):
    cities = read_tsplib_text(SQUARE.replace("EUC_2D", metric))
    assert cities.labels == [10, 20, 30, 40]
    assert cities.compute_tour_lengths(np.array([[0, 1, 2, 3], [0, 1, 3, 2]])).tolist() == [
        perimeter,
        crossing_length,
    ]


@pytest.mark.parametrize("order", ["ROW", "COL"])
@pytest.mark.parametrize("part", ["UPPER", "LOWER", "UPPER_DIAG", "LOWER_DIAG"])
def test_every_triangle(part, order):
    matrix = [[(i != j) * (2**i + 2**j) for j in range(5)] for i in range(5)]
    pairs = [(i, j) if order == "ROW" else (j, i) for i in range(5) for j in range(5)]
    values = [
        matrix[i][j]
        for i, j in pairs
        if ("DIAG" in part if i == j else (i < j) == part.startswith("UPPER"))
    ]
    assert (
        read_tsplib_text(format_explicit_file(f"{part}_{order}", 5, values)).matrix.tolist()
        == matrix
    )


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SQUARE.replace("\n", "\r\n\r\n"),
        SQUARE.lower().replace(": ", " : ").replace("eof", ""),
        SQUARE.replace(" ", "\t").replace("-", "−").replace("2.5", "2.5e+00"),
        "COMMENT: a\nCOMMENT: b\n" + SQUARE.replace("TSP", "TSP (Someone)") + "notes",
    ],
)
def test_other_spellings(text):
    assert read_tsplib_text(text).points.tolist() == [[0, 0], [2.5, 0], [2.5, -1.2], [0, -1.2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SQUARE.replace(": 4", ": 1000000000"), "from 3 to 100,000 cities"),
        (format_explicit_file("FULL_MATRIX", 100_000, [1]), "needs 10,000,000,000 distances"),
        (SQUARE.replace(": 4", ": 5"), "DIMENSION is 5, but 4 cities"),
        (SQUARE.replace("TSP", "HCP"), "TYPE is HCP"),
        (SQUARE.replace("EUC_2D", "XRAY1"), "XRAY1 is none of EUC_2D"),
        (SQUARE.replace("20 ", "10 "), "line 7 gives city 10 a second time"),
        (SQUARE.replace("2.5 0", "2,5 0"), "line 7 must hold only numbers"),
        (SQUARE.replace("2.5 0", "nan 0"), "line 7 must hold only numbers"),
        (SQUARE.replace("2.5 0", "2.5"), "line 7 must be a city's number"),
        (SQUARE.replace("EOF", "FIXED_EDGES_SECTION\n10 20\n-1"), "fixed edges"),
        (SQUARE.replace("EOF", SQUARE), "gives NAME a second time"),
        (SQUARE.split("NODE")[0], "no NODE_COORD_SECTION"),
        (
            format_explicit_file("FULL_MATRIX", 3, [0, 1, 2, 1, 0, 3, 2, 4, 0]),
            "from city 2 to 3 differs",
        ),
        (format_explicit_file("SPIRAL", 3, [1]), "SPIRAL is none of FULL_MATRIX"),
        ("x,y\n1,2\n", "no DIMENSION line"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_tsplib_text(text)


def test_ten_thousand_cities_need_no_table_of_distances():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 1000, (10_000, 2))
    tours = np.array([rng.permutation(10_000) for _ in range(100)])
    tracemalloc.start()
    lengths = Cities(list(range(10_000)), "EUC_2D", points).compute_tour_lengths(tours)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    path = points[tours[-1]]
    assert lengths[-1] == sum(int(math.dist(path[i - 1], path[i]) + 0.5) for i in range(10_000))

"""However a file is damaged, its reader gives finite numbers or an InputError."""

import random
from pathlib import Path

import numpy as np
import pytest
from ga_problems.corpus.books import read_sentences
from ga_problems.knapsack.reader import read_knapsack
from ga_problems.tables import read_dataset
from ga_problems.tsp.coordinates import read_city_table
from ga_problems.tsp.tsplib import read_tsplib

from ga_plugins import InputError

CORRUPTIONS = [
    *',;\t|"\n .-+(%€?#e09:\0\x0c\u2028²٣İ',
    "",
    "1e999",
    "nan",
    "9" * 5000,
    "1.234",
    "\n\n",
]
TSPLIB_HEADER = "DIMENSION: 3\nEDGE_WEIGHT_TYPE: "


def read_table_inputs(path):
    return read_dataset(path).x


def measure_tsplib_tour(path):
    return read_tsplib(path).compute_tour_lengths(np.array([[0, 1, 2]]))


def measure_city_table(path):
    return read_city_table(path).compute_tour_lengths(np.array([[0, 1, 2]]))


@pytest.mark.parametrize(
    ("read_file", "text"),
    [
        (read_table_inputs, 'Title\nn;a;y\n"p";1.200,5;2\nq;3;?\nr;4;5\nTotal;8;7\n'),
        (read_table_inputs, "a   b\n1   2.5\n3   4\n"),
        (
            measure_tsplib_tour,
            TSPLIB_HEADER + "GEO\nNODE_COORD_SECTION\n1 0 0\n2 10.5 3\n3 4 -5\nEOF\n",
        ),
        (
            measure_tsplib_tour,
            TSPLIB_HEADER + "EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n1 2 3\n",
        ),
        (measure_city_table, "n,lat,lon\na,1 N,2°30'W\nTotal,3 S,4°E\nc,5 N,6°E\n"),
        (measure_city_table, ";1;2;3\n1;0;4;5\n2;4;0;3\n3;5;3;0\n"),
        (lambda path: read_knapsack(path).weights, "capacity 9\nvalue,weight\n4,5\n6.5,7\n"),
        (lambda path: read_knapsack(path).weights, "2 10\n4 5\n6.5 7\n0 1\n"),
        (lambda path: len(read_sentences(path)), "“It is a long way,” said Mr. Grey.\n\nIs it?"),
    ],
)
def test_random_damage(read_file, text):
    rng = random.Random(0)
    accepted_count = 0
    for _ in range(200):
        damaged = text
        for _ in range(rng.randint(1, 4)):
            index = rng.randrange(len(damaged))
            damaged = (
                damaged[:index] + rng.choice(CORRUPTIONS) + damaged[index + rng.randint(0, 2) :]
            )
        Path("file").write_text(damaged, encoding="utf-8")
        try:
            assert np.isfinite(read_file("file")).all()
        except InputError:
            continue
        accepted_count += 1
    assert accepted_count > 0

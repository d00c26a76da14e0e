import json
import re
from pathlib import Path

import numpy as np
import pytest
from ga_problems.knapsack.reader import read_knapsack

from ga_plugins import InputError

CLEAN = "3 10\n4 5\n6.5 7\n1 0\n"


def read_items_text(text, **options):
    Path("items").write_bytes(text.encode())
    return read_knapsack("items", **options)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + "0 1 1\n",
        "3\n10\n4 5\n6.5 7\n1 0",
        "3\n10\n\nWeight;Value\n5 4\n7 6.5\n0 1",
        "\ufeff# mine\r\n" + CLEAN.replace("\n", " \r\n"),
        "My small instance\n\n" + CLEAN,
        "count capacity\n" + CLEAN,
        "3 items\n" + CLEAN,
        "# value weight\n3\n10\n4 5\n6.5 7\n1 0",
        "3;10\n;\n4;5\n6,5;7\n1;0\n",
        '"3","10"\n"4","5"\n"6,5","7"\n"1","0"\n',
        "Capacity: 10\nWeight (kg),Value\n5,4\n7,6.5\n0,1\n",
        "item,profit,weight,capacity\ntin cup,4,5,10\nrope,6.5,7,\nmap,1,0,\n",
        *(CLEAN.replace(" ", separator) for separator in ["\t", ",", ", ", " ,", ";", "\u00a0"]),
    ],
)
def test_every_form_reads_the_same(text):
    items = read_items_text(text)
    assert (items.values.tolist(), items.weights.tolist()) == ([4, 6.5, 1], [5, 7, 0])
    assert items.capacity == 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3\n10\n\n4 5\n6.5 7\n1 0", "order of its columns is unclear"),
        ("", "must start with the number of items"),
        ("1000000000 5\n1 2\n", "announces 1e+09 items, but 1 lines"),
        (CLEAN + "2 2\n", "announces 3 items, but 4 lines"),
        (CLEAN.replace("1 0\n", ""), "announces 3 items, but 2 lines"),
        (CLEAN.replace("1 0\n", "0 1 1\n"), "line 4 must be an item's value and its weight"),
        (CLEAN.replace("6.5", "6,500"), "may mean 6.5 or 6500"),
        ("weights,values\n3,30\n5,12\n7,20\n4,9\n", "Give capacity"),
        ("massa;prezzo\n3;30\n5;12\n7;20\n4;9\n", "line 2 may be an item"),
        ("4 5\n6.5 7\n1 0\n", "If that line is an item, give capacity"),
        (CLEAN.replace("6.5", "-6"), "got '-6' on line 3"),
        (CLEAN.replace("6.5", "1e999"), "got '1e999' on line 3"),
    ],
)
def test_errors_name_the_cause(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_items_text(text)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("weights,values\n2,8\n5,12\n7,20\n", None),
        ("Packliste\n\nName;Wert;Gewicht\nZelt;8,0;2\nSeil;12;5\nTopf;20;7\nSumme;40;14", None),
        ("8 2\n12 5\n20 7\n", "value"),
        ("3\n99\n8 2\n12 5\n20 7\n", None),
    ],
)
def test_capacity_parameter(text, first):
    items = read_items_text(text, first=first, capacity=9)
    assert (items.values.tolist(), items.weights.tolist()) == ([8, 12, 20], [2, 5, 7])
    assert items.capacity == 9


@pytest.mark.parametrize(
    ("text", "capacity", "message"),
    [
        ("8 2\n12 5\n20 7\n", 9, "order of its columns is unclear"),
        ("2 8\n5 12\n7 20\n", 9, "line 1 may be an item"),
        ("value weight\n" + CLEAN, 10, "line 2 may be an item"),
        (CLEAN, -1, "capacity must be from 0 to 1e+15, got -1"),
    ],
)
def test_capacity_parameter_errors(text, capacity, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_items_text(text, capacity=capacity)


def test_public_files_have_their_published_optimum(data):
    optima = json.loads((data / "optima.json").read_text())
    paths = list((data / "knapsack").iterdir())
    assert len(paths) >= 10
    for path in paths:
        items = read_knapsack(path)
        weights, values = np.zeros(1), np.zeros(1)  # of the packings that none dominates
        for value, weight in zip(items.values, items.weights, strict=True):
            weights, values = np.r_[weights, weights + weight], np.r_[values, values + value]
            order = np.lexsort([-values, weights])
            weights, values = weights[order], values[order]
            is_nondominated = np.r_[True, values[1:] > np.maximum.accumulate(values)[:-1]]
            is_retained = is_nondominated & (weights <= items.capacity)
            weights, values = weights[is_retained], values[is_retained]
        assert values.max() == pytest.approx(optima[path.name], abs=1e-4)

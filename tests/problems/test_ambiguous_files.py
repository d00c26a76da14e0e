"""Files with more than one interpretation are rejected."""

from pathlib import Path

import pytest
from helpers import run_cli

from ga_plugins import InputError, run


def test_the_order_of_a_knapsacks_columns_is_never_guessed():
    Path("items").write_text("4\n10\n\n6 3\n5 9\n4 8\n9 1\n")
    assert "--first weight" in run_cli("run", "knapsack", "--file", "items", status=2).stderr
    assert run("knapsack", file="items", first="weight").fitness == 17


def test_distances_that_round_to_zero_are_rejected():
    coordinates = "".join(f"{n} 52.5{n} 13.4{n * n % 7}\n" for n in range(1, 6))
    Path("park.tsp").write_text(
        f"DIMENSION: 5\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n{coordinates}"
    )
    with pytest.raises(InputError, match="rounds each distance"):
        run("tsp", file="park.tsp")

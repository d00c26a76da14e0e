"""`parrot --hidden N`."""

from pathlib import Path

import numpy as np
import pytest

from ga_plugins import InputError, resume, run

XOR_INPUTS = [[0, 0], [0, 1], [1, 0], [1, 1]]


@pytest.fixture
def xor_file():
    Path("xor.csv").write_text("a,b,xor\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    return "xor.csv"


@pytest.mark.parametrize("seed", range(5))
def test_two_hidden_neurons_learn_xor(xor_file, seed):
    result = run(
        "parrot", data=xor_file, hidden=2, predict=XOR_INPUTS, stop_fitness=1e-8, seed=seed
    )
    assert result.summary["predictions"] == pytest.approx([0, 1, 1, 0], abs=1e-3)


@pytest.mark.parametrize(
    "settings",
    [{"loss": "absolute"}, {"algorithm": "auto"}, {"algorithm": "truncation", "generations": 200}],
)
def test_xor_is_learned_without_least_squares(xor_file, settings):
    result = run("parrot", data=xor_file, hidden=3, stop_fitness=0.01, seed=1, **settings)
    assert result.summary["rmse"] < 0.1


def test_a_curve_is_predicted_by_weights_in_the_tables_units():
    rows = [f"{x},7,{300 + (x - 1010) ** 2}" for x in range(1000, 1021)]
    Path("curve.csv").write_text("\n".join(["x,constant,y", *rows, "1004.5,7,?"]))
    run("parrot", data="curve.csv", hidden=3, evaluations=100, out="run", seed=1)
    summary = resume("run", evaluations=400).summary
    assert summary["predictions"] == pytest.approx([300 + 5.5**2], abs=1)
    weights = summary["hidden_weights"]
    sums = np.dot([1004.5, 7], [weights["x"], weights["constant"]]) + summary["hidden_biases"]
    output = np.tanh(sums) @ summary["output_weights"] + summary["intercept"]
    assert summary["predictions"] == pytest.approx([output])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden": -1}, "hidden must be at least 0, got -1"),
        ({"hidden": 2, "intercept": False}, "always has an intercept"),
    ],
)
def test_invalid_parameters_of_a_network_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        run("parrot", **settings)

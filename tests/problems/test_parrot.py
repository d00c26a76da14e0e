from pathlib import Path

import numpy as np
import pytest
from helpers import run_cli_json

from ga_plugins import InputError, run


def test_every_seed_predicts_13():
    predictions = [
        run("parrot", seed=seed, engine="array").summary["predictions"] for seed in range(40)
    ]
    assert np.abs(np.array(predictions) - 13).max() < 0.05


def test_300_generations_repeat_the_original():
    results = [run("parrot", seed=seed, engine="array", generations=300) for seed in range(120)]
    errors = np.abs([result.summary["predictions"][0] - 13 for result in results])
    assert {result.generations for result in results} == {300}
    assert np.mean(errors > 0.5) == pytest.approx(0.17, abs=0.09)
    assert np.median(errors) == pytest.approx(0.029, abs=0.015)


@pytest.mark.parametrize(
    ("weights", "loss", "intelligence"),
    [
        ([0.5, 0.3, 1.2], "absolute", 0.05076),
        ([0.5, 0.3, 1.2], "squared", 9.157),
        ([0.8, 0.7, 0.1], "absolute", 0.20408),
        ([0.8, 0.7, 0.1], "squared", 35.646),
        ([1, 0.5, 0], "absolute", np.inf),
    ],
)
def test_both_definitions_of_intelligence(weights, loss, intelligence):
    summary = run("parrot", loss=loss, start=[weights], evaluations=1).summary
    assert summary["intelligence"] == pytest.approx(intelligence, rel=1e-4)


@pytest.mark.parametrize(
    ("file", "settings", "rmse"),
    [
        ("winequality-red.csv", {}, 0.645575),
        ("candy-data.csv", {}, 9.918633),
        (
            "penguins.csv",
            {"output": "body_mass_g", "inputs": "bill_length_mm,bill_depth_mm,flipper_length_mm"},
            391.097417,
        ),
    ],
)
def test_real_tables_come_close_to_least_squares(data, file, settings, rmse):
    summary = run("parrot", data=data / "tables" / file, seed=1, **settings).summary
    assert summary["rmse"] == pytest.approx(rmse, rel=1e-4)


def test_longleys_certified_weights(data):
    summary = run("parrot", data=data / "tables" / "Longley.dat", output="y", seed=1).summary
    assert summary["intercept"] == pytest.approx(-3482258.63459582, rel=1e-3)
    assert list(summary["weights"].values())[-1] == pytest.approx(1829.15146461355, rel=1e-3)


@pytest.mark.parametrize("intercept", [True, False])
def test_weights_are_in_the_tables_units(intercept):
    rng = np.random.default_rng(0)
    x = rng.normal([2000, 0.001], [5, 0.0002], (50, 2))
    y = x @ [3, -9000] + 70 + rng.normal(size=50)
    rows = [f"n{i},{a},{b},{c}" for i, ((a, b), c) in enumerate(zip(x, y, strict=True))]
    Path("t.csv").write_text("\n".join(["name,year,dose,y", *rows, "open,2010,0.002,?"]))
    flag = "--intercept" if intercept else "--no-intercept"
    result = run_cli_json(
        "run", "parrot", "--data", "t.csv", flag, "--predict", "1990,0", "--seed", 1
    )
    expected_weights = np.linalg.lstsq(np.column_stack([x, np.full(50, intercept)]), y)[0]
    summary = result["summary"]
    assert summary["weights"] == pytest.approx(
        {"year": expected_weights[0], "dose": expected_weights[1]}, rel=1e-3
    )
    assert result["best"][:2] == list(summary["weights"].values())
    expected = np.array([[2010, 0.002, intercept], [1990, 0, intercept]]) @ expected_weights
    assert summary["predictions"] == pytest.approx(expected, abs=0.02)
    assert result["fitness"] == pytest.approx(50 * summary["rmse"] ** 2)


def test_constant_and_duplicate_columns_do_not_change_predictions(caplog):
    Path("t.csv").write_text("a,b,c,y\n" + "".join(f"{i},{i},0.1,{2 * i + 1}\n" for i in range(9)))
    summary = run("parrot", data="t.csv", predict=[20, 20, 0.1], seed=1).summary
    assert summary["predictions"] == pytest.approx([41], abs=0.01)
    assert "Other weights would fit as well" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"predict": "1,2"}, "x1, x2, x3"),
        ({"output": "y"}, "give data"),
        ({"step": 0}, "above 0"),
    ],
)
def test_invalid_parameters_are_rejected(settings, message):
    with pytest.raises(InputError, match=message):
        run("parrot", **settings)

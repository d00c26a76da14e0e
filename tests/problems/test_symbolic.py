from pathlib import Path

import numpy as np
import pytest
from ga_problems.symbolic import Symbolic
from matplotlib.figure import Figure

import ga_plugins as ga


def test_the_example_is_recovered_as_a_formula_that_holds_elsewhere():
    runs = (ga.run("symbolic", seed=seed) for seed in range(3))
    formula = next(run.best for run in runs if run.fitness < 1e-8)
    assert eval(str(formula), {"x": 3.0}) == pytest.approx(81 + 27 + 9 + 3)


def test_a_row_without_an_output_is_predicted(caplog):
    rows = "".join(f"r;{w};{h};{w * h + w}\n" for w in (1, 2, 5) for h in (3, 4, 9))
    Path("t.csv").write_text(f"id;the width;height;area\n{rows}r;10;6;?\n")
    result = ga.run("symbolic", data="t.csv", seed=0)
    assert result.summary["predictions"] == pytest.approx([70])
    assert caplog.text.count("columns of text: id") == 1
    axes = Figure().subplots()
    result.draw_solution(axes)
    np.testing.assert_allclose(*axes.collections[0].get_offsets().T)


@pytest.mark.parametrize("text", ["x / x", "log(x)", "exp(exp(exp(exp(exp(x)))))"])
def test_a_formula_that_is_undefined_on_a_row_drops_that_term(text):
    problem = Symbolic(functions=("log", "exp"))
    tree = problem.ga_individual()
    assert tree.decode(tree.encode(text)) == tree.decode(tree.encode("x"))


@pytest.mark.parametrize(
    ("settings", "message"), [({"functions": "tan"}, "sin, cos"), ({"output": "y"}, "give data")]
)
def test_invalid_parameters_are_rejected(settings, message):
    with pytest.raises(ga.InputError, match=message):
        ga.run("symbolic", **settings)


def test_constants_and_scale_are_fitted():
    rows = "".join(f"{hours},{420 + 37.5 * hours}\n" for hours in range(1, 9))
    Path("line.csv").write_text(f"hours,price\n{rows}")
    assert ga.run("symbolic", data="line.csv").best == "420.0 + 37.5 * hours"
    throws = np.random.default_rng(0).uniform([5, 0], [30, 3], (40, 2)).tolist()
    Path("ball.csv").write_text(
        "v,t,h\n" + "".join(f"{v},{t},{v * t - 4.905 * t * t}\n" for v, t in throws)
    )
    results = [
        ga.run("symbolic", data="ball.csv", seed=seed, out=f"run{seed}") for seed in range(3)
    ]
    assert [result.stop_reason for result in results] == ["fitness"] * 3
    assert ga.resume("run0").best(50.0, 7.0) == pytest.approx(350 - 4.905 * 49)


@pytest.mark.parametrize("factor", [1e-200, 1e27, 1.234567e27, 1e200])
def test_the_magnitude_of_the_output_does_not_matter(factor):
    inputs = np.linspace(0.7, 31.3, 12).tolist()
    Path("t.csv").write_text("x,y\n" + "".join(f"{x},{factor * x * x}\n" for x in inputs))
    result = ga.run("symbolic", data="t.csv", seed=0)
    assert result.stop_reason == "fitness"
    assert result.best(100.0) / factor == pytest.approx(10_000)


def test_it_is_never_worse_than_a_linear_fit(data):
    result = ga.run("symbolic", data=data / "tables" / "winequality-red.csv", evaluations=1)
    assert result.fitness <= 0.645576

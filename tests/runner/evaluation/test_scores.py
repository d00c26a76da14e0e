"""The types that a score and a constraint value may have."""

import math

import numpy as np
import pytest
from helpers import ENGINES, write_plugin

import ga_plugins as ga
from ga_plugins import Bits, InputError, Reals, minimize, run

SEARCH_SETTINGS = [{}, *({"engine": engine, "population": 20} for engine in ENGINES)]


@pytest.mark.parametrize(
    "convert_boolean",
    [bool, np.bool_, lambda x: [0.5, bool(x)], lambda x: {"kilos": np.array([x])}],
)
def test_a_boolean_violation_is_rejected(convert_boolean):
    with pytest.raises(InputError, match="weight - limit"):
        ga.maximize(sum, Bits(8), violation=lambda x: convert_boolean(sum(x) <= 3))


@pytest.mark.parametrize("settings", SEARCH_SETTINGS)
def test_a_fitness_may_fail_on_an_infeasible_solution(settings):
    result = minimize(
        lambda x: math.sqrt(x[0] - 0.5),
        Reals(1, 0, 1),
        violation=lambda x: 0.5 - x[0],
        evaluations=3000,
        seed=1,
        **settings,
    )
    assert result.best == pytest.approx([0.5], abs=1e-3) and not result.failures


def test_any_kind_of_number_is_a_score():
    class Amount:
        def __float__(self):
            return 11.0

    for score in ((np.array(11),), Amount()):
        assert minimize(lambda x, score=score: score, Bits(1)).fitness == 11
    source = """
    from dataclasses import dataclass

    @dataclass
    class P:
        span: tuple[float, float | None] = (1.0, None)
        ga_individual = hookimpl(lambda self: Bits(2))
        ga_fitness = hookimpl(lambda self: Minimize(sum))
    """
    assert run(write_plugin("p.py", source), out="run").settings["span"] == [1.0, None]

"""The front, its reference point and its hypervolume."""

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, record_calls

from ga_plugins import Pareto, Reals, run


@pytest.mark.parametrize("settings", [{}, {"population": 100}, {"algorithm": "nsga3"}])
def test_no_evaluated_solution_dominates_the_front(settings):
    function, log = record_calls(lambda x: (x[0], compute_sphere(x[1:]) - x[0]))
    fitness = Pareto(function, ["min"] * 2)
    result = run(create_problem(Reals(5, 0, 1), fitness), evaluations=199, **settings)
    scores = np.array([score for _, score in log])
    for entry in result.front:
        is_never_worse = (scores <= entry["fitness"]).all(axis=1)
        assert not (is_never_worse & (scores < entry["fitness"]).any(axis=1)).any()


def test_the_reference_comes_from_feasible_solutions():
    fitness = Pareto(lambda x: (x[0], 1 / x[0]), ["min"] * 2, violation=lambda x: 0.5 - x[0])
    for settings in ({}, {"population": 100}):
        result = run(create_problem(Reals(1, 1e-9, 1), fitness), evaluations=500, **settings)
        assert result.reference[1] < 2.2


def test_a_hypervolume_that_would_take_too_long_is_estimated():
    result = run("dtlz", objectives=8, population=330, algorithm="nsga3", evaluations=3300, seed=1)
    assert result.estimated and "hypervolume (estimated)" in result.summary

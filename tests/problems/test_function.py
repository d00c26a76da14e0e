import numpy as np
import pytest
from deap import benchmarks
from ga_problems.function import FUNCTIONS, TOLERANCE

import ga_plugins as ga


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("dimensions", [2, 30])
def test_scores_equal_deaps_and_the_optimum_meets_the_goal(name, dimensions):
    function, bound = FUNCTIONS[name]
    genes = np.random.default_rng(0).uniform(-bound, bound, (20, dimensions))
    assert function(genes) == pytest.approx(
        [getattr(benchmarks, name)(row)[0] for row in genes], rel=1e-12
    )
    optimum = np.full(
        (1, dimensions), {"rosenbrock": 1, "schwefel": 420.968746}.get(name, 0.0), float
    )
    assert abs(function(optimum)[0]) < TOLERANCE


@pytest.mark.parametrize(
    ("name", "start", "median"), [("sphere", 1, 1647), ("rosenbrock", 0, 6245)]
)
def test_cma_needs_the_known_evaluations(name, start, median):
    settings = {"algorithm": "cma:sigma=0.5", "population": 10, "stop_fitness": 1e-10}
    runs = [
        ga.run("function", name=name, start=[[start] * 10], seed=seed, **settings)
        for seed in range(11)
    ]
    assert np.median([run.fitness for run in runs]) <= 1e-10
    assert np.median([run.evaluations for run in runs]) == pytest.approx(median, rel=0.1)


def test_rosenbrock_of_one_variable_is_refused():
    with pytest.raises(ga.InputError, match="at least 2"):
        ga.run("function", name="rosenbrock", dimensions=1)

"""`stagnation` is a stop rule, and does not choose the algorithm."""

import pytest
from helpers import compute_sphere, create_problem, get_outcome

from ga_plugins import Bits, Minimize, Reals, Stop, minimize, run


def test_a_run_that_still_improves_is_unchanged():
    settings = {"evaluations": 100, "seed": 0}
    expected = minimize(compute_sphere, Reals(5, -5, 4), **settings)
    assert get_outcome(
        minimize(compute_sphere, Reals(5, -5, 4), stagnation=10, **settings)
    ) == get_outcome(expected)


@pytest.mark.parametrize(
    ("hooks", "settings"), [({}, {"stagnation": 10}), ({"termination": Stop(stagnation=10)}, {})]
)
def test_auto_stops_early_on_stagnation(hooks, settings):
    result = run(create_problem(Bits(30), Minimize(sum), **hooks), seed=1, **settings)
    assert result.settings["algorithm"].startswith("auto")
    assert (result.stop_reason, result.fitness) == ("stagnation", 0)
    assert result.evaluations < 1000

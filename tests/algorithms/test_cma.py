"""CMA-ES stops on an unbounded objective."""

from ga_plugins import Reals, minimize


def test_an_unbounded_linear_objective_diverges():
    result = minimize(
        lambda solution: solution[0] - 2 * solution[1] + solution[2],
        Reals(3, -1, 1, bounded=False),
        algorithm="cma",
    )
    assert result.stop_reason == "diverged"

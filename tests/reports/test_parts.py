import pytest

import ga_plugins as ga
from ga_plugins.reports import part_importance


@pytest.mark.parametrize("lower_limit", [None, 0.5])
def test_a_part_named_violation_does_not_change_the_ranking_of_solutions(lower_limit):
    def evaluate(solution):
        violation = None if lower_limit is None else {"limit": lower_limit - solution["size"]}
        return ga.Evaluation(solution["size"], violation=violation)

    space = {"size": ga.Real(0, 1), "violation": ga.Real(0, 1)}
    result = ga.minimize(evaluate, space, algorithm="random", evaluations=40, seed=1)

    table = next(
        block for block in part_importance.create_blocks(result) if isinstance(block, ga.Table)
    )

    sizes = [row["size"] for row in result.evaluated]
    expected = sorted(size for size in sizes if size >= (lower_limit or 0))[:10]
    assert [row[0] for row in table.rows] == expected

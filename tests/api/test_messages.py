"""Error messages name the actual cause."""

import pytest
from helpers import (
    compute_sphere,
    create_problem,
)

import ga_plugins as ga
from ga_plugins import (
    Bits,
    InputError,
    Maximize,
    minimize,
    resume,
    run,
)


def test_goal_beyond_float_precision_is_rejected():
    with pytest.raises(InputError, match="64-bit"):
        run(create_problem(Bits(64), Maximize(sum), termination=ga.Stop(fitness=2**64 - 1)))


def test_messages_name_the_actual_cause():
    with pytest.raises(InputError, match="no function or input named 'p'"):
        run("symbolic", start=["-p + q"])
    with pytest.raises(InputError) as error:
        minimize(compute_sphere, [(0, 1)], bounds=[(0, 1)])
    assert "mean 'seconds'" not in str(error.value)
    assert resume(run("weasel", generations=1, out="run"), generations=2).generations == 2

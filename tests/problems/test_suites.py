import itertools

import ioh
import pytest
from ga_problems.suites import BBOB, PBO

import ga_plugins as ga


@pytest.mark.parametrize("function", range(1, 26))
def test_pbo_goals_match_brute_force(function):
    lengths = [4, 9] if function in (21, 23) else range(4, 11)
    for length, instance in itertools.product(lengths, [1, 2, 51, 101]):
        problem = PBO(function, instance, length)
        goal = problem.ga_termination().fitness
        if function in (18, 23, 25) or (function == 24 and length % 5):
            assert goal is None
            continue
        oracle = ioh.get_problem(function, instance, length, ioh.ProblemClass.PBO)
        maximum = max(oracle([list(bits) for bits in itertools.product([0, 1], repeat=length)]))
        assert maximum - 1e-8 < goal <= maximum


def test_the_goal_of_four_queens_matches_brute_force():
    problem = PBO(23, 2, 16)
    maximum = max(
        problem.ioh_problem([list(bits) for bits in itertools.product([0, 1], repeat=16)])
    )
    assert maximum - 1e-8 < problem.ga_termination().fitness <= maximum


def test_a_transformed_instance_stops_only_at_its_maximum():
    result = ga.run("pbo", function=22, instance=2, length=8, seed=0)
    maximum = max(
        PBO(22, 2, 8).ioh_problem([list(bits) for bits in itertools.product([0, 1], repeat=8)])
    )
    assert (result.stop_reason, result.fitness) == ("fitness", maximum)


@pytest.mark.parametrize("function", range(1, 25))
def test_bbob_goals_are_attained_at_the_published_minimizer(function):
    problem = BBOB(function, instance=2, dimensions=3)
    minimum = problem.ioh_problem(problem.ioh_problem.optimum.x)
    assert minimum <= problem.ga_termination().fitness < minimum + 2e-8

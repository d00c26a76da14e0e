"""Selections and fronts on penalties near the largest float, and on hundreds of objectives."""

import sys

import moocore
import numpy as np
import pytest
from helpers import ENGINES, create_problem, record_calls

from ga_plugins import Minimize, Pareto, Reals, run
from ga_plugins.core import fronts
from ga_plugins.core.scores import compress_costs

pytestmark = pytest.mark.filterwarnings("error")
PENALTY = sys.float_info.max
SPACE = Reals(3, -1, 1)
PARETO_CONFIGURATIONS = [
    (name, engine) for name in ("nsga2", "nsga3", "spea2") for engine in ENGINES
]


def is_dominated(scores, all_scores):
    return any(all(np.less_equal(other, scores)) and other != scores for other in all_scores)


def test_compression_keeps_the_order_and_ordinary_costs():
    costs = np.array([-PENALTY, -1e200, -1e100, 0, 1e-300, 3.5, 1e100, 1e101, PENALTY, np.inf])
    compressed = compress_costs(costs)
    assert (np.diff(compressed) > 0).all()
    assert compressed[2:7].tolist() == costs[2:7].tolist()
    assert np.isfinite(np.square(compressed[:-1]).sum()) and compressed[-1] == np.inf


def test_a_row_of_penalties_is_finite_and_can_be_on_the_front():
    scores = np.array([[0, PENALTY, PENALTY, -PENALTY], [0, 1, 1, PENALTY], [0, 2, 2, np.inf]])
    assert fronts.find_front(scores).tolist() == [1, 0]


def test_the_reference_point_ignores_penalties():
    scores = np.array([[0, 0, 10], [0, 10, 0], [0, PENALTY, PENALTY]])
    assert fronts.compute_reference_point(scores, Pareto(sum, ["min", "min"])) == [11, 11]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("selection", ["selRoulette", "selStochasticUniversalSampling"])
def test_roulette_selection_selects_against_a_penalty(engine, selection):
    fitness = Minimize(
        lambda solution: PENALTY if solution[0] > 0 else solution[1],
        violation=lambda solution: solution[2] - 0.9,
    )
    settings = {"selection": selection, "engine": engine, "population": 40, "seed": 1}
    result = run(create_problem(SPACE, fitness), generations=6, **settings)
    assert sum(genes[0] > 0 for genes in result.population) < 8


@pytest.mark.parametrize(("algorithm", "engine"), PARETO_CONFIGURATIONS)
@pytest.mark.parametrize("objective_count", [2, 3])
def test_a_penalty_stays_off_the_front(algorithm, engine, objective_count):
    def compute_objectives(solution):
        return ([PENALTY] * 3 if solution[0] > -0.5 else [solution[1], -solution[1], solution[2]])[
            :objective_count
        ]

    plugin = create_problem(SPACE, Pareto(compute_objectives, ["min"] * objective_count))
    result = run(plugin, algorithm=algorithm, engine=engine, population=12, generations=4, seed=1)
    assert len(result.front) > 1 and all(member["value"][0] <= -0.5 for member in result.front)


def test_ranks_of_300_objectives_equal_those_of_their_distinct_columns():
    costs = np.random.default_rng(1).integers(5, size=(60, 3)).astype(float)
    assert fronts.rank_fronts(np.tile(costs, 100)).tolist() == moocore.pareto_rank(costs).tolist()


@pytest.mark.parametrize(("algorithm", "engine"), [*PARETO_CONFIGURATIONS, ("auto", "deap")])
def test_300_objectives_give_a_non_dominated_front(algorithm, engine):
    function, log = record_calls(
        lambda solution: (
            [round(solution[0], 1), -round(solution[0], 1)] + [round(solution[1])] * 298
        )
    )
    settings = {"evaluations": 150} if algorithm == "auto" else {"population": 8, "generations": 2}
    plugin = create_problem(SPACE, Pareto(function, ["min"] * 300))
    result = run(plugin, algorithm=algorithm, engine=engine, seed=1, **settings)
    all_scores = [scores for _, scores in log]
    assert result.front
    assert not any(is_dominated(function(member["value"]), all_scores) for member in result.front)

"""`front`: its survivor selection, its model, its operators and the thinning of its result."""

import itertools
import math

import moocore
import numpy as np
import pytest
from helpers import create_problem, get_outcome

import ga_plugins as ga
from ga_plugins.algorithms.portfolio.pareto_model import KernelModel
from ga_plugins.algorithms.portfolio.pareto_rewards import compute_rewards
from ga_plugins.algorithms.portfolio.pareto_survival import compute_margins, select_survivors
from ga_plugins.core.thinning import thin_by_hypervolume

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def run_front(genome, function, evaluations, **options):
    problem = create_problem(genome, ga.Pareto(function, ["min", "min"]))
    return ga.run(problem, algorithm="front", evaluations=evaluations, seed=1, **options)


def compute_hypervolume(result, reference):
    return moocore.hypervolume([member["fitness"] for member in result.front], ref=reference)


def sample_spherical_front(count, objective_count):
    points = np.abs(np.random.default_rng(0).normal(size=(count, objective_count)))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return points[points[:, 0].argsort()]


def select_greedily(costs, count, reference):
    rows = np.arange(len(costs))
    while len(rows) > count:
        rows = np.delete(rows, moocore.hv_contributions(costs[rows], ref=reference).argmin())
    return rows


def test_bi_objective_survivors_equal_greedy_removal_by_hypervolume():
    costs = np.random.default_rng(1).permutation(sample_spherical_front(60, 2))
    rows = select_survivors(np.column_stack([np.zeros(60), costs]), 15)
    assert rows == select_greedily(costs, 15, [1e9, 1e9]).tolist()


def test_a_violation_within_the_tolerance_counts_as_feasible():
    scores = np.array([[0, 2, 2], [0.5, 1, 1], [2, 0, 0]])
    assert [select_survivors(scores, 1, tolerance) for tolerance in (0, 1, 2)] == [[0], [1], [2]]


def test_margins_equal_the_additive_epsilon_indicator():
    costs, front_costs = np.random.default_rng(0).random((2, 10, 3))
    expected = [(front_costs - row).max(axis=1).min() for row in costs]
    assert compute_margins(costs, front_costs) == pytest.approx(expected)


def test_a_child_is_rewarded_for_dominating_and_not_for_filling_a_small_gap():
    population = np.array([[0, 0, 1], [0, 0.5, 0.5], [0, 1, 0]])
    children = np.array([[0, 0.4, 0.4], [0, 0.25, 0.75], [0, 0.6, 0.6], [1, 0, 0], [np.inf] * 3])
    assert compute_rewards(children, population, 0.3, 0) == pytest.approx([0.1, 0, 0, 0, 0])


def test_the_model_predicts_a_rotated_quadratic():
    rng = np.random.default_rng(0)
    points = rng.random((120, 4))
    values = np.square(points @ rng.normal(size=(4, 4))).sum(axis=1, keepdims=True)
    model = KernelModel(points[:100], values[:100], is_whitened=True)
    assert model.predict_values(points[100:]) == pytest.approx(
        values[100:], abs=0.01 * values.std()
    )


@pytest.mark.parametrize("objective_count", [2, 3, 4])
def test_thinning_keeps_the_hypervolume_of_exact_greedy_selection(objective_count):
    costs, reference = sample_spherical_front(150, objective_count), [1.1] * objective_count
    rows = thin_by_hypervolume(costs, 20)
    expected = moocore.hypervolume(costs[select_greedily(costs, 20, reference)], ref=reference)
    assert len(set(rows.tolist())) == 20
    assert moocore.hypervolume(costs[rows], ref=reference) > 0.99 * expected


def test_thinning_keeps_a_row_of_an_isolated_cluster():
    costs = sample_spherical_front(600, 3)
    cluster = np.array([[-1e-9 * index, 0.9 + 1e-9 * index, 0.1] for index in range(4)])[::-1]
    costs = np.vstack([cluster, costs[costs[:, 0] > 0.5]])
    assert thin_by_hypervolume(costs, 20)[0] < len(cluster)


def test_it_approaches_a_convex_front_in_400_evaluations():
    def evaluate(x):
        return x[0], 1 - math.sqrt(x[0]) + sum((gene - 0.3) ** 2 for gene in x[1:])

    assert compute_hypervolume(run_front(ga.Reals(8, 0, 1), evaluate, 400), [1, 1]) > 0.95 * 2 / 3


def test_it_crosses_an_infeasible_region():
    def evaluate(x):
        distance = sum(abs(gene - 0.9) for gene in x[1:])
        violation = min(distance - 0.1, 1.5 - distance)
        return ga.Evaluation((x[0] + distance, 1 - x[0] + distance), violation=[violation])

    assert compute_hypervolume(run_front(ga.Reals(8, 0, 1), evaluate, 1500), [1, 1]) > 0.45


def test_it_finds_the_exact_front_of_a_knapsack():
    profits = np.random.default_rng(0).integers(1, 100, (2, 14))

    def evaluate(bits):
        return ga.Evaluation(tuple((-profits @ bits).tolist()), violation=[sum(bits) - 6])

    subsets = np.array(list(itertools.combinations(range(14), 6)))
    expected = moocore.filter_dominated(-profits[:, subsets].sum(axis=2).T).tolist()
    front = run_front(ga.Bits(14), evaluate, 600).front
    assert sorted(list(member["fitness"]) for member in front) == sorted(expected)


def test_it_finds_the_optimal_order_for_each_objective():
    weights = np.random.default_rng(0).random((2, 12))
    result = run_front(ga.Permutation(12), lambda x: tuple(weights[:, x] @ np.arange(12)), 600)
    expected = np.sort(weights)[:, ::-1] @ np.arange(12)
    minima = np.min([member["fitness"] for member in result.front], axis=0)
    assert minima == pytest.approx(expected, rel=0.01)


def evaluate_segment(x):
    distance = sum(abs(gene - 0.5) for gene in x[1:])
    return abs(x[0]) + distance, abs(1 - x[0]) + distance


@pytest.mark.parametrize(
    ("genome", "function"),
    [
        (ga.Reals(1, 0, 1), evaluate_segment),
        (ga.Reals(3, [0, 0.5, 0], [1, 0.5, 1]), evaluate_segment),
        (ga.Reals(3, 0, 1, bounded=False), evaluate_segment),
        (ga.Reals(3, 0, 1), lambda x: (1e308, 1e308) if x[1] > 0.6 else evaluate_segment(x)),
        (ga.Reals(3, 0, 1), lambda x: (math.inf, 0) if x[1] > 0.6 else evaluate_segment(x)),
        (ga.Reals(3, 0, 1), lambda x: (1, 1) if x[1] < 0.4 else evaluate_segment(x)),
    ],
    ids=["one gene", "constant gene", "unbounded", "penalty", "infinity", "plateau"],
)
def test_it_finds_the_front_of_a_degenerate_problem(genome, function):
    assert compute_hypervolume(run_front(genome, function, 500), [1, 1]) > 0.45


@pytest.mark.parametrize(
    ("genome", "get_numbers"),
    [
        (ga.Reals(4, 0, 3), list),
        (ga.Permutation(9), list),
        (
            ga.Mixed(a=ga.Real(0, 3), b=ga.Int(0, 9), c=ga.Choice([0, 1, 2])),
            lambda solution: list(solution.values()),
        ),
    ],
)
def test_it_resumes_exactly_with_constraints(genome, get_numbers):
    def evaluate(solution):
        x = get_numbers(solution)
        costs = np.dot(x, range(len(x))), np.abs(np.diff(x) - 1).sum()
        return ga.Evaluation(costs, violation=[2 - x[1]])

    call_indices = itertools.count()

    def evaluate_or_interrupt(solution):
        if next(call_indices) in {70, 200}:
            raise KeyboardInterrupt
        return evaluate(solution)

    problem = create_problem(genome, ga.Pareto(evaluate_or_interrupt, ["min", "min"]))
    with pytest.raises(ga.Interrupted):
        ga.run(problem, algorithm="front", evaluations=300, seed=1, out="run")
    with pytest.raises(ga.Interrupted):
        ga.resume("run", problem)
    assert get_outcome(ga.resume("run", problem)) == get_outcome(run_front(genome, evaluate, 300))

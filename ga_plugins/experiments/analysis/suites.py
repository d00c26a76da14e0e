"""Aggregates over many instances: ranks, win counts, significance groups and the ECDF."""

import math
from collections.abc import Sequence

import numpy as np
lazy from scipy.stats import rankdata

from ga_plugins.experiments.analysis.ranking import A12_DECIMALS, Ranking, group_by_problem
from ga_plugins.experiments.analysis.statistics import Floats
from ga_plugins.experiments.records import Trial

MIN_AGGREGATED_INSTANCES = 4  # from this many instances on, reports aggregate them
TARGET_COUNT = 20  # on a linear scale, and the minimum on a logarithmic one
TARGETS_PER_DECADE = 5  # as in COCO's bbob suite


def compute_problem_ranks(rankings: Sequence[Ranking]) -> dict[str, Floats]:
    """Return each variant's rank on each problem of `rankings`. Ties get their average rank."""
    ranks = {}
    for problem_name, group in group_by_problem(rankings).items():
        mean_a12 = np.mean([ranking.mean_a12 for ranking in group], axis=0)
        ranks[problem_name] = rankdata(-mean_a12.round(A12_DECIMALS))
    return ranks


def count_outcomes(rankings: Sequence[Ranking]) -> Floats:
    """Return each variant's wins, ties and losses against the others, summed over `rankings`."""
    win_matrix = np.count_nonzero([ranking.beats for ranking in rankings], axis=0)
    win_counts = win_matrix.sum(axis=1)
    loss_counts = win_matrix.sum(axis=0)
    test_count = len(rankings) * (len(win_matrix) - 1)
    return np.column_stack([win_counts, test_count - win_counts - loss_counts, loss_counts])


def find_significance_groups(overall: Ranking) -> list[list[int]]:
    """Return the maximal slices of the order of `overall` that have no significant difference."""
    order = overall.order
    is_significant = overall.is_significant
    groups: list[list[int]] = []
    end = 0
    for start in range(len(order)):
        previous_end = end
        while end < len(order) and not is_significant[order[end], order[start:end]].any():
            end += 1
        if end > previous_end:
            groups.append(order[start:end])
    return groups


def compute_targets(ranking: Ranking) -> Floats:
    """Return the fitness targets of the instance of `ranking`.

    Unless it declares them, they lead from the median initial fitness to the goal, or to the best
    fitness of any run if there is no goal.
    """
    instance = ranking.instance
    assert instance
    curves = [trial.curve for trial in ranking.all_trials if trial.curve]
    if instance.targets or not curves:
        return np.array(instance.targets or [np.nan])
    initial_fitness = float(np.median([curve[0][1] for curve in curves]))
    if instance.goal is None:
        final_fitnesses = [curve[-1][1] for curve in curves]
        best_fitness = max(final_fitnesses) if instance.is_maximized else min(final_fitnesses)
        return np.linspace(best_fitness, initial_fitness, TARGET_COUNT, endpoint=False)
    sign = instance.sign
    errors = [sign * (fitness - instance.goal) for curve in curves for _, fitness in curve]
    initial_error = sign * (initial_fitness - instance.goal)
    smallest_error = min((error for error in errors if error > 0), default=math.inf)
    if smallest_error >= initial_error:
        return np.array([instance.goal])
    decade_count = math.log10(initial_error) - math.log10(smallest_error)
    step_count = max(TARGET_COUNT, math.ceil(TARGETS_PER_DECADE * decade_count))
    # Both ends are omitted, as rounding would decide whether the run with that error reaches them.
    distances = np.geomspace(smallest_error, initial_error, step_count + 1)[1:-1]
    return np.array([instance.goal, *(instance.goal + sign * distances)])


def compute_ecdf(rankings: Sequence[Ranking], evaluation_counts: Floats) -> Floats:
    """Return each variant's fraction of targets reached at each of `evaluation_counts`.

    Each problem of `rankings` has equal weight.
    """
    ecdf_by_problem = [
        np.mean([_compute_instance_ecdf(ranking, evaluation_counts) for ranking in group], axis=0)
        for group in group_by_problem(rankings).values()
    ]
    return np.asarray(np.mean(ecdf_by_problem, axis=0))


def compute_final_ecdf(rankings: Sequence[Ranking]) -> Floats:
    """Return each variant's fraction of targets reached at the end of the runs of `rankings`."""
    return compute_ecdf(rankings, np.array([np.inf]))[:, 0]


def _compute_instance_ecdf(ranking: Ranking, evaluation_counts: Floats) -> Floats:
    assert ranking.instance
    sign = ranking.instance.sign
    target_costs = sign * compute_targets(ranking)
    ecdf_by_variant = []
    for trials in ranking.trials_by_variant:
        curves = [get_best_at(evaluation_counts, trial, sign * np.inf) for trial in trials]
        is_reached = sign * np.array(curves)[:, :, None] <= target_costs  # by run, count and target
        ecdf_by_variant.append(is_reached.mean(axis=(0, 2)))
    return np.array(ecdf_by_variant)


def get_best_at(evaluation_counts: Floats, trial: Trial, worst_fitness: float) -> Floats:
    """Return the best fitness of `trial` at each of `evaluation_counts`, or `worst_fitness`."""
    curve = [] if trial.error else trial.curve
    evaluation_indices, fitnesses = np.array([(0, worst_fitness), *curve]).T
    steps = np.searchsorted(evaluation_indices, evaluation_counts, side="right") - 1
    return np.asarray(fitnesses[steps])

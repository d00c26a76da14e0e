"""The sort order of trials, and summary statistics of a variant's trials."""

import math
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ga_plugins.experiments.analysis.statistics import Floats, compute_quartiles
from ga_plugins.experiments.records import Trial

SIGNIFICANT_DIGITS = 13  # beyond these, a sum depends on the order of its terms


class Outcome(IntEnum):
    """How a run ended, best first."""

    HIT = 0
    MISS = 1
    FAILURE = 2


def get_sort_key(trial: Trial, is_maximized: bool, is_timed: bool = False) -> tuple[float, ...]:
    """Return a key that sorts better trials first.

    A `trial` that reached the goal sorts by its hitting time, or by its seconds if `is_timed`.
    A miss sorts by violation and then by fitness, descending if `is_maximized`.
    """
    if trial.error is not None:
        return (Outcome.FAILURE,)
    if trial.hitting_time is not None:
        return (Outcome.HIT, trial.seconds if is_timed else trial.hitting_time)
    if trial.fitness is None:
        return (Outcome.MISS, trial.violation, math.inf)
    cost = -trial.fitness if is_maximized else trial.fitness
    return (Outcome.MISS, trial.violation, round_fitness(cost))


def round_fitness(fitness: float) -> float:
    """Round `fitness` so that floating-point error does not break a tie."""
    return float(f"{fitness:.{SIGNIFICANT_DIGITS}g}")


def get_final_fitnesses(trials: Sequence[Trial], is_maximized: bool) -> Floats:
    """Return the fitness of each of `trials`.

    A failed or infeasible one has the worst: -inf if `is_maximized`, and otherwise inf.
    """
    worst_fitness = -math.inf if is_maximized else math.inf
    fitnesses = (trial.feasible_fitness for trial in trials)
    return np.array([worst_fitness if fitness is None else fitness for fitness in fitnesses])


def compute_median_fitness(trials: Sequence[Trial], is_maximized: bool) -> float:
    """Return the median of `get_final_fitnesses(trials, is_maximized)`, or NaN if infinite."""
    _, median, _ = compute_quartiles(get_final_fitnesses(trials, is_maximized))
    return float(median)


def compute_median_hitting_time(trials: Sequence[Trial]) -> float:
    """Return the median hitting time of `trials`, or NaN if it depends on a miss."""
    _, median, _ = compute_quartiles(np.array([trial.hitting_time or math.inf for trial in trials]))
    return float(median)


def count_hits(trials: Sequence[Trial]) -> int:
    """Return how many of `trials` reached the goal."""
    return sum(1 for trial in trials if trial.hitting_time is not None)


def count_infeasible_trials(trials: Sequence[Trial]) -> int:
    """Return how many of `trials` found no feasible solution."""
    return sum(1 for trial in trials if trial.violation > 0)


def compute_ert(trials: Sequence[Trial]) -> float | None:
    """Return the expected running time: the evaluations of `trials` per hit, or None if no hit."""
    if not (hit_count := count_hits(trials)):
        return None
    return sum(trial.hitting_time or trial.evaluation_count for trial in trials) / hit_count

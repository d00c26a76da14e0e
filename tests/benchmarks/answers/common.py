"""Helpers that several suites share."""

import math
import random

import numpy as np

CALIBRATION_STEP_COUNT = 100
FINAL_TEMPERATURE_FRACTION = 0.05


class BudgetExhausted(Exception):
    """An objective function raises this to stop a peer solver that has no evaluation limit.

    ga-plugins stops by itself, but may re-evaluate a solution afterwards to detect noise. The
    metrics ignore evaluations beyond the budget.
    """


class AnnealingSchedule:
    """Cool geometrically over `budget` steps, from a multiple of the median early cost change.

    The multiple is `temperature_factor`. With 0, no worse candidate is ever accepted.
    """

    def __init__(self, temperature_factor, budget):
        self.temperature_factor = temperature_factor
        self.budget = budget
        self.sorted_changes = [1e-9]

    def accept_change(self, cost_change, step):
        """Return whether to accept the candidate of `step`, which adds `cost_change`."""
        if step < CALIBRATION_STEP_COUNT and cost_change:
            self.sorted_changes = sorted([*self.sorted_changes, abs(cost_change)])
        if cost_change <= 0:
            return True
        if not self.temperature_factor:
            return False
        median_change = self.sorted_changes[len(self.sorted_changes) // 2]
        cooling = FINAL_TEMPERATURE_FRACTION ** (step / self.budget)
        temperature = self.temperature_factor * median_change * cooling
        return random.random() < math.exp(-cost_change / temperature)


def average_problem_means(metrics_by_problem):
    """Average the runs of each problem in `metrics_by_problem`, and then the problems."""
    return np.mean([np.mean(rows, axis=0) for rows in metrics_by_problem.values()], axis=0)


def compute_geometric_mean(rows):
    """Return the geometric mean of each column of `rows`."""
    return np.exp(np.log(rows).mean(axis=0))

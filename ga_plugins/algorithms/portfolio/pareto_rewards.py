"""How `front` measures the success of its operators."""

import numpy as np

from ga_plugins.algorithms.portfolio.pareto_survival import normalize_costs
from ga_plugins.core.scores import LARGE_COST
from ga_plugins.genomes.base import Rows

PRIOR_CHILD_COUNT = 3
MAX_REWARD = 0.2


def compute_success_shares(rewards: Rows, counts: Rows) -> Rows:
    """Return shares with a sum of 1, in proportion to `rewards` for each of `counts`.

    An entry with a low count is close to the mean.
    """
    if not rewards.any():
        return np.full(len(rewards), 1 / len(rewards))
    prior_reward = PRIOR_CHILD_COUNT / counts.sum()
    means = (rewards / rewards.sum() + prior_reward) / (counts + PRIOR_CHILD_COUNT)
    return np.asarray(means / means.sum())


def compute_rewards(
    scores: Rows, population_scores: Rows, min_margin: float, tolerance: float
) -> Rows:
    """Return how much each row of `scores` improves on `population_scores`.

    That is its distance from a row that it dominates, or its margin in excess of `min_margin`.
    A row with a violation of at most `tolerance` counts as feasible.
    """
    is_feasible = population_scores[:, 0] <= tolerance
    if not is_feasible.any():
        return np.where(scores[:, 0] < population_scores[:, 0].min(), MAX_REWARD, 0.0)
    front_costs = np.clip(population_scores[is_feasible, 1:], -LARGE_COST, LARGE_COST)
    costs = normalize_costs(np.concatenate([scores[:, 1:], front_costs]), front_costs).T.copy()
    gains = costs[:, None, len(scores) :] - costs[:, : len(scores), None]
    margins = gains.max(axis=0).min(axis=1)
    advances = np.where(gains.min(axis=0) >= 0, gains.mean(axis=0), 0).max(axis=1)
    rewards = np.maximum(np.minimum(advances, margins), margins - min_margin)
    return np.where(scores[:, 0] <= tolerance, np.clip(rewards, 0, MAX_REWARD), 0.0)

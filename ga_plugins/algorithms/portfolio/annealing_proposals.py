"""Choosing the annealer's moves: by the success of their kind, and by their predicted loss."""

import math
import sys
from bisect import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from random import Random

import numpy as np

from ga_plugins.algorithms.portfolio.annealing_moves import Draw, MoveKind
from ga_plugins.genomes.base import Genes, Rows

MAX_PROPOSALS = 12
"""How many moves it may draw to find one whose predicted loss is acceptable."""
ERROR_LEARNING_RATE = 0.03
NOISE_VARIANCE, MIN_VARIANCE = 0.05, 0.05
"""The variances of an observation and of a well-known feature, relative to an unknown feature."""
REWARD_LEARNING_RATE, INITIAL_REWARD, REWARD_FLOOR_FRACTION = 0.01, 0.2, 0.2
REWARD_EXPONENT = 4
WEIGHT_UPDATE_INTERVAL = 32
SKIP_PROBABILITY = 0.1
"""A sweep over the genes skips some, because a strict one can cycle on a plateau."""
COST_ROW = 0

type Move = tuple[int, Sequence[int], Sequence[int], float, int]
"""The index of a move's kind, the features that it adds and removes, the loss in temperatures up to
which it is accepted, and how many moves were considered, which is 0 if nothing changed."""


@dataclass
class ProposalState:
    rewards: list[float]
    """This and the next three lists have an entry for each kind of move."""
    errors: list[float]
    """The mean absolute error of the predicted losses."""
    counters: list[int]
    cumulative_weights: list[float]
    tables: dict[str, Rows] = field(default_factory=dict)
    """By name: the estimated cost of each feature, and the variance of that estimate."""
    reward_count: int = 0


class Proposer:
    """Draws moves, and learns from their results."""

    def __init__(self, kinds: list[MoveKind], state: ProposalState | None = None) -> None:
        self.kinds, count = kinds, len(kinds)
        self.state = state or ProposalState(
            [INITIAL_REWARD] * count,
            [0.0] * count,
            [0] * count,
            list(accumulate(kind.prior for kind in kinds)),
            {
                kind.table: np.repeat([[0.0], [1.0]], kind.feature_count, axis=1)
                for kind in kinds
                if kind.table
            },
        )
        # A memoryview reads and writes one element several times faster than its array.
        self._tables = [
            [row.data.cast("B").cast("d") for row in self.state.tables.get(kind.table, ())]
            for kind in kinds
        ]

    def apply_move(self, genes: Genes, free_loss: float, temperature: float, draw: Draw) -> Move:
        """Change `genes` by a move that is predicted to be accepted, or else the most promising.

        A move is accepted if it loses at most `free_loss` plus its threshold times `temperature`.
        """
        state, weights = self.state, self.state.cumulative_weights
        index = bisect(weights, draw() * weights[-1], hi=len(weights) - 1)
        propose, apply, _, _, _, error_margin, block = self.kinds[index]
        block_genes = genes if block is None else genes[block]
        table, first_counter = self._tables[index], state.counters[index]
        free_loss -= error_margin * state.errors[index] * math.log(1 - draw())
        chosen, chosen_excess, chosen_threshold, considered_count = None, math.inf, 0.0, 0
        for counter in range(first_counter, first_counter + MAX_PROPOSALS):
            if not (proposal := propose(block_genes, counter, draw)):
                continue
            considered_count += 1
            threshold = -math.log(1 - draw())
            excess = -free_loss - threshold * temperature
            if table:
                costs = table[COST_ROW]
                for feature in proposal[0]:
                    excess += costs[feature]
                for feature in proposal[1]:
                    excess -= costs[feature]
            if excess < chosen_excess:
                chosen, chosen_excess, chosen_threshold = proposal, excess, threshold
                if excess <= 0:
                    break
        state.counters[index] = counter + (2 if draw() < SKIP_PROBABILITY else 1)
        if not chosen:
            return index, (), (), 0.0, 0
        added, removed, arguments = chosen
        apply(block_genes, *arguments)
        return index, added, removed, chosen_threshold, considered_count

    def apply_random_move(self, genes: Genes, random: Random) -> None:
        """Change `genes` by a move of any kind, whatever its predicted loss."""
        kind = random.choice(self.kinds)
        block_genes = genes if kind.block is None else genes[kind.block]
        if proposal := kind.propose(block_genes, random.randrange(sys.maxsize), random.random):
            kind.apply(block_genes, *proposal[2])

    def learn_loss(
        self, index: int, added: Sequence[int], removed: Sequence[int], loss: float
    ) -> None:
        """Fit the costs of the features to the `loss` of a move, by a diagonal Kalman filter."""
        if not self._tables[index]:
            return
        costs, variances = self._tables[index]
        error, total_variance = loss, NOISE_VARIANCE
        for feature in added:
            error -= costs[feature]
            total_variance += variances[feature]
        for feature in removed:
            error += costs[feature]
            total_variance += variances[feature]
        errors = self.state.errors
        errors[index] += ERROR_LEARNING_RATE * (abs(error) - errors[index])
        for features, step in (added, error), (removed, -error):
            for feature in features:
                variance = variances[feature]
                gain = variance / total_variance
                costs[feature] += gain * step
                variances[feature] = variance - gain * (variance - MIN_VARIANCE)

    def learn_reward(self, index: int, reward: float) -> None:
        """Record the `reward` of a move of the kind `index`."""
        state, rewards = self.state, self.state.rewards
        rewards[index] += REWARD_LEARNING_RATE * (reward - rewards[index])
        state.reward_count += 1
        if state.reward_count % WEIGHT_UPDATE_INTERVAL == 0:
            state.cumulative_weights = list(accumulate(self._compute_weights()))

    def _compute_weights(self) -> Iterator[float]:
        """The kinds of one block compete for its share. No block can stand in for another."""
        pairs = zip(self.kinds, self.state.rewards, strict=True)
        for _, group in groupby(pairs, key=lambda pair: pair[0].block):
            kinds, rewards = zip(*group, strict=True)
            best_reward = max(rewards) or 1.0
            weights = [
                kind.prior * (reward / best_reward + REWARD_FLOOR_FRACTION) ** REWARD_EXPONENT
                for kind, reward in zip(kinds, rewards, strict=True)
            ]
            scale = sum(kind.prior for kind in kinds) / sum(weights)
            yield from (scale * weight for weight in weights)

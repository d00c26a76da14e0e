"""`one-plus-one`: hill climbing that learns which moves succeed."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.portfolio.base import MutationOptimizer
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Rows
from ga_plugins.utils.rng import get_random

VIOLATION_COLUMN, COST_COLUMN = 0, 1
COMPOUND_MOVE = -1
ROUNDING = 1e-14

# What is known of one gene soon goes stale, so its weight has a higher floor than a kind of move.
FAST_LEARNING_RATE = 0.1
GENE_WEIGHT_FLOOR, KIND_WEIGHT_FLOOR = 0.15, 0.002
INITIAL_WEIGHT_IN_FLOORS, NEUTRAL_WEIGHT_IN_FLOORS, MAX_NEUTRAL_WEIGHT = 10, 60, 0.9
SELF_INVERSE_LEARNING_RATE = 0.5
"""A move that learns faster than this is a bit flip, which would undo itself."""

STALL_LIMIT_PER_GENE, MIN_STALL_LIMIT = 4, 30
RATE_DECAY = 0.97
IMPROVEMENT_HISTORY_LENGTH = 16
COMPOUND_PROBABILITY, STALLED_COMPOUND_PROBABILITY = 0.05, 0.55
COMPOUND_PARETO_SHAPE, MAX_COMPOUND_MOVES = 1.5, 30

# Where few children are accepted, asking for several at once wastes little and saves much time.
ACCEPTED_PER_BATCH, MIN_ACCEPTANCE_RATE, STALLS_PER_BATCH_SLOT = 0.15, 0.005, 1000
MAX_BATCH_SIZE, MAX_BATCH_GENES = 50, 100_000


@dataclass
class HillClimbingState:
    move_weights: Rows
    current: EvaluatedIndividual | None = None
    acceptance_rate: float = 0.5
    duplicate_rate: float = 0.0
    stall_count: int = 0
    improvement_count: int = 0
    restart_count: int = 0
    recent_improvements: list[list[float]] = field(default_factory=list)
    """For each: the column of the scores that improved, and by how much."""
    pending_moves: dict[int, list[int]] = field(default_factory=dict)
    """By request, the move behind each candidate."""


class AcceptedChild(NamedTuple):
    individual: EvaluatedIndividual
    move: int
    column: int
    loss: float


@dataclass
class OnePlusOne(MutationOptimizer):
    """Accepts a mutant that is no worse. If `adaptive`, it learns its own moves, as in auto."""

    name = "one-plus-one"
    supports_pending = True

    def setup(self, context: Context) -> None:
        super().setup(context)
        genome = context.genome
        self._moves = self.variation.create_moves()
        self._gene_counts = np.array(self._moves.gene_counts, float)
        is_per_gene = np.array(self._moves.learning_rates) > FAST_LEARNING_RATE
        self._weight_floors = np.where(is_per_gene, GENE_WEIGHT_FLOOR, KIND_WEIGHT_FLOOR)
        self._stall_limit = max(STALL_LIMIT_PER_GENE * genome.size, MIN_STALL_LIMIT)
        self._max_batch_size = min(MAX_BATCH_SIZE, 1 + MAX_BATCH_GENES // genome.size)
        self.state: HillClimbingState = HillClimbingState(
            INITIAL_WEIGHT_IN_FLOORS * self._weight_floors
        )

    def ask(self, count: int) -> Batch:
        state, context, random = self.state, self.context, get_random()
        parent = self._select_parent()
        if not (context.is_batched or context.plan.settings.improve):
            lookahead = max(
                ACCEPTED_PER_BATCH / (state.acceptance_rate + MIN_ACCEPTANCE_RATE),
                state.stall_count / STALLS_PER_BATCH_SLOT,
            )
            count = max(count, min(int(lookahead), self._max_batch_size))
        weights = self._gene_counts
        if not self._is_stalled():  # Once it has stalled, a move that did harm may be the way out.
            weights = weights * (state.move_weights + self._weight_floors)
        cumulative_weights = weights.cumsum()
        total_weight, apply_move = cumulative_weights.item(-1), self._moves.apply_move
        compound_probability = self._get_compound_probability()
        children, moves = [], []
        for _ in range(count):
            child = self.variation.copy_genes(parent)
            move = int(cumulative_weights.searchsorted(random.random() * total_weight))
            apply_move(child, move)
            if random.random() < compound_probability:
                move = COMPOUND_MOVE
                extra_count = int(random.paretovariate(COMPOUND_PARETO_SHAPE))
                for _ in range(min(extra_count, MAX_COMPOUND_MOVES)):
                    apply_move(child, random.randrange(len(weights)))
            children.append(child)
            moves.append(move)
        state.pending_moves[context.request_id] = moves
        return children

    def _select_parent(self) -> EvaluatedIndividual:
        state, best = self.state, self.best
        if state.current is None or best.scores < state.current.scores:
            state.current = best
        return state.current

    def _is_stalled(self) -> bool:
        return self.state.stall_count > self._stall_limit

    def _get_compound_probability(self) -> float:
        """Return the probability of several moves in one child, which grows as single ones fail."""
        if self.variation.is_custom:
            return self.state.duplicate_rate
        base = STALLED_COMPOUND_PROBABILITY if self._is_stalled() else COMPOUND_PROBABILITY
        return base + self.state.duplicate_rate

    def _compute_acceptance(self, column: int, loss: float) -> float:
        """Return the probability of accepting a child that is worse by `loss` in `column`."""
        return 0.0

    def tell(self, results: Results) -> None:
        state = self.state
        assert state.current
        parent_scores, draw = state.current.scores, get_random().random
        weights, learning_rates = state.move_weights, self._moves.learning_rates
        chosen, accepted_count = None, 0
        for child, move in zip(results, state.pending_moves.pop(results.request_id), strict=True):
            scores = child.scores
            column = COST_COLUMN if scores[0] == parent_scores[0] else VIOLATION_COLUMN
            loss = 0.0 if scores == parent_scores else scores[column] - parent_scores[column]
            if abs(loss) < ROUNDING * abs(scores[column]):  # The same sum in another order.
                loss = 0.0
            probability = 1.0 if loss <= 0 else self._compute_acceptance(column, loss)
            if loss > 0 and column == VIOLATION_COLUMN and not parent_scores[0]:
                probability = 0.0  # A feasible parent is never given up for an infeasible child.
            if probability and draw() < probability:
                accepted_count += 1
                if chosen is None or scores < chosen.individual.scores:
                    chosen = AcceptedChild(child, move, column, loss)
            if move != COMPOUND_MOVE:
                reward = probability if loss else self._get_neutral_reward(move)
                weights[move] += learning_rates[move] * (reward - weights.item(move))
        count = len(results)
        rate_weight = 1 - RATE_DECAY**count
        state.acceptance_rate += rate_weight * (accepted_count / count - state.acceptance_rate)
        state.duplicate_rate += rate_weight * (1 - results.new_count / count - state.duplicate_rate)
        previous_stall_count = state.stall_count
        state.stall_count += count
        if chosen:
            self._accept_child(chosen)
        self._finish_round(
            results.new_count, previous_stall_count < self._stall_limit <= state.stall_count
        )

    def _get_neutral_reward(self, move: int) -> float:
        return min(NEUTRAL_WEIGHT_IN_FLOORS * self._weight_floors.item(move), MAX_NEUTRAL_WEIGHT)

    def _accept_child(self, child: AcceptedChild) -> None:
        state = self.state
        state.current, move, column, loss = child
        if not -math.inf < loss < 0:
            return
        state.improvement_count += 1
        state.stall_count = 0
        state.recent_improvements.append([column, -loss])
        del state.recent_improvements[:-IMPROVEMENT_HISTORY_LENGTH]
        if move != COMPOUND_MOVE and self._moves.learning_rates[move] > SELF_INVERSE_LEARNING_RATE:
            state.move_weights[move] = self._compute_acceptance(column, -loss)

    def _finish_round(self, new_count: int, has_just_stalled: bool) -> None:
        if has_just_stalled:
            self.state.restart_count += 1

"""`annealing`: simulated annealing that adapts its temperature, its penalty and its moves."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ga_plugins.algorithms.optimizer import Context, Results, StateData, dump_fields, load_fields
from ga_plugins.algorithms.portfolio.annealing_moves import (
    create_move_kinds,
    wrap_mutation,
    wrap_steps,
)
from ga_plugins.algorithms.portfolio.annealing_proposals import Move, Proposer
from ga_plugins.algorithms.portfolio.base import MutationOptimizer
from ga_plugins.core.scores import LARGE_COST, EvaluatedIndividual
from ga_plugins.genomes.base import Batch, convert_to_list
from ga_plugins.utils.rng import get_random

ROUNDING = 1e-14
MAX_CLIMBING_FRACTION, STALL_LIMIT_PER_GENE, MIN_STALL_LIMIT = 0.05, 2, 20
RESTART_STALL_LIMITS = 20
"""It restarts after so many times the stall limit without a step down."""

CALIBRATION_PROGRESS, POLISHING_PROGRESS, FINAL_TEMPERATURE_RATIO = 0.25, 0.96, 0.15
"""It steers the temperature, then cools linearly, and at last climbs from the best solution."""
REFERENCE_ACCEPTANCE, REFERENCE_EVALUATIONS_PER_GENE, MAX_ACCEPTANCE = 0.012, 100, 0.06
"""The target for the rate at which worse moves are accepted grows with the root of the budget."""
TEMPERATURE_GAIN, INITIAL_TEMPERATURE_FACTOR = 0.15, 0.15

FEASIBLE_FRACTION, PENALTY_GAIN, MAX_PENALTY_FACTOR = 0.3, 0.01, 1e6
UNSOLVED_PENALTY_ERROR = 2.0
"""The penalty rises faster until the run has a feasible solution."""
SCALE_LEARNING_RATE = 0.02
NEUTRAL_REWARD, MAX_REWARD = 0.08, 2.0

RATE_DECAY, DUPLICATE_RATE_EXPONENT = 0.97, 6
COMPOUND_PARETO_SHAPE, MAX_COMPOUND_MOVES = 1.5, 30
# Where few children are accepted, asking for several at once wastes little and saves much time.
# A large budget means a cheap fitness, so the expected count of accepted children grows with it.
MIN_ACCEPTED_PER_BATCH, BUDGET_PER_ACCEPTED_CHILD, MIN_ACCEPTANCE_RATE = 0.15, 40_000, 0.005
MAX_BATCH_SIZE, MAX_BATCH_GENES = 50, 100_000


@dataclass
class AnnealingState:
    current: EvaluatedIndividual | None = None
    cooling_start: int = 0
    """The run's evaluation count when it began to cool, or 0 while it climbs."""
    progress: float = 0.0
    """The fraction of the cooling that had passed at the last `ask`."""
    initial_temperature: float = 0.0
    cost_scale: float = 0.0
    violation_scale: float = 0.0
    """The typical change that a move makes to the cost, and to the violation."""
    step_scale: float = 0.0
    """The typical change that an accepted move makes to the penalized cost."""
    penalty_factor: float = 1.0
    acceptance_rate: float = 0.5
    duplicate_rate: float = 0.0
    stall_count: int = 0
    restart_count: int = 0
    pending: dict[int, list[Any]] = field(default_factory=dict)
    """By request: the parent's cost, and what `Proposer.apply_move` returned for each child."""


@dataclass
class Annealing(MutationOptimizer):
    """Simulated annealing that sets its own temperature and penalty, and cools over the budget.

    If `adaptive`, it learns its own moves, as in auto.
    """

    name = "annealing"
    supports_pending = True
    state_version = 3

    @cached_property
    def _proposer(self) -> Proposer:
        if self.variation.steps:
            return Proposer(wrap_steps(self.variation.steps))
        if self.variation.is_custom:
            return Proposer(wrap_mutation(self.variation.mutate))
        return Proposer(create_move_kinds(self.context.genome, self.context.plan.operator_registry))

    def setup(self, context: Context) -> None:
        super().setup(context)
        gene_count = context.genome.size
        self._stall_limit = max(STALL_LIMIT_PER_GENE * gene_count, MIN_STALL_LIMIT)
        self._max_batch_size = min(MAX_BATCH_SIZE, 1 + MAX_BATCH_GENES // gene_count)
        self.state: AnnealingState = AnnealingState()

    def ask(self, count: int) -> Batch:
        state, context, random = self.state, self.context, get_random()
        parent = self._select_parent()
        if not (context.is_batched or context.plan.settings.improve):
            accepted = max(
                min(context.budget / BUDGET_PER_ACCEPTED_CHILD, 1), MIN_ACCEPTED_PER_BATCH
            )
            lookahead = accepted / (state.acceptance_rate + MIN_ACCEPTANCE_RATE)
            count = max(count, min(int(lookahead), self._max_batch_size))
        violation, cost = parent.scores
        cost_weight, violation_weight = self._compute_weights()
        temperature = self._compute_temperature() / cost_weight
        free_loss = violation_weight * violation / cost_weight
        compound_probability = state.duplicate_rate**DUPLICATE_RATE_EXPONENT
        proposer, copy_genes, draw = self._proposer, self.variation.copy_genes, random.random
        children, moves = [], []
        for _ in range(count):
            child = copy_genes(parent)
            move = proposer.apply_move(child, free_loss, temperature, draw)
            if draw() < compound_probability:
                kind, _, _, threshold, _ = move
                move = kind, (), (), threshold, 1
                extra_count = int(random.paretovariate(COMPOUND_PARETO_SHAPE))
                for _ in range(min(extra_count, MAX_COMPOUND_MOVES)):
                    proposer.apply_random_move(child, random)
            children.append(child)
            moves.append(move)
        state.pending[context.request_id] = [cost, moves]
        return children

    def _select_parent(self) -> EvaluatedIndividual:
        """Advance the progress. Outside the cooling, take over a better solution of the run."""
        state, context = self.state, self.context
        if state.cooling_start:
            elapsed = context.evaluation_count - state.cooling_start
            state.progress = elapsed / (elapsed + context.remaining_budget)
        is_cooling = state.cooling_start and state.progress < POLISHING_PROGRESS
        if state.current is None or (not is_cooling and self.best.scores < state.current.scores):
            state.current = self.best
        return state.current

    def _compute_temperature(self) -> float:
        state = self.state
        if state.progress < CALIBRATION_PROGRESS:
            return state.initial_temperature
        if state.progress >= POLISHING_PROGRESS:
            return 0.0
        cooling = (state.progress - CALIBRATION_PROGRESS) / (1 - CALIBRATION_PROGRESS)
        return state.initial_temperature * (1 - (1 - FINAL_TEMPERATURE_RATIO) * cooling)

    def _compute_weights(self) -> tuple[float, float]:
        """Return the weights of the cost and the violation in the penalized cost.

        The weight of the cost falls as the other rises, so that the temperature stays in scale.
        """
        state = self.state
        if not state.violation_scale:
            return 1.0, 1.0
        cost_weight = 1 / (1 + state.penalty_factor)
        ratio = (state.cost_scale or state.violation_scale) / state.violation_scale
        return cost_weight, (1 - cost_weight) * ratio

    def tell(self, results: Results) -> None:
        state, proposer = self.state, self._proposer
        assert state.current
        parent_cost, moves = state.pending.pop(results.request_id)
        scores, weights = state.current.scores, self._compute_weights()
        temperature, chosen_loss = self._compute_temperature(), math.inf
        accepted_count = uphill_count = accepted_uphill_count = 0
        parent = state.current
        move: Move
        for child, move in zip(results, moves, strict=True):
            kind, added, removed, threshold, considered_count = move
            if (added or removed) and abs(change := child.scores[1] - parent_cost) < LARGE_COST:
                proposer.learn_loss(kind, added, removed, change)
            loss, reward = self._measure_loss(scores, child.scores, weights), 0.0
            if considered_count:  # The moves that were screened out count as rejected.
                uphill_count += considered_count if 0 < loss < math.inf else considered_count - 1
            if considered_count and loss <= threshold * temperature:
                accepted_count += 1
                accepted_uphill_count += 1 if loss > 0 else 0
                if loss or not self._is_ineffective_step(parent, child):
                    reward = self._measure_reward(loss)
                if loss < chosen_loss:
                    state.current, chosen_loss = child, loss
            proposer.learn_reward(kind, reward)
        count = len(moves)
        rate_weight = 1 - RATE_DECAY**count
        state.acceptance_rate += rate_weight * (accepted_count / count - state.acceptance_rate)
        state.duplicate_rate += rate_weight * (1 - results.new_count / count - state.duplicate_rate)
        state.stall_count = 0 if chosen_loss < 0 else state.stall_count + count
        if state.violation_scale:
            self._adapt_penalty(count)
        self._adapt_temperature(uphill_count, accepted_uphill_count)

    def _is_ineffective_step(self, parent: EvaluatedIndividual, child: EvaluatedIndividual) -> bool:
        """Return whether one of the user's several mutations has left `child` equal to `parent`."""
        if not self.variation.steps:
            return False
        batch = [convert_to_list(parent.genes), convert_to_list(child.genes)]
        parent_key, child_key = self.context.genome.compute_keys(batch)
        return parent_key == child_key

    def _measure_loss(
        self, old: tuple[float, ...], new: tuple[float, ...], weights: tuple[float, float]
    ) -> float:
        """Return the change in the penalized cost. It is infinite to or from a failure."""
        state, cost_step, violation_step = self.state, new[1] - old[1], new[0] - old[0]
        if not abs(cost_step) + abs(violation_step) < LARGE_COST:
            return -math.inf if new <= old else math.inf
        if abs(cost_step) < ROUNDING * abs(new[1]):  # The same sum in another order.
            cost_step = 0.0
        if not state.cooling_start or (violation_step and not state.violation_scale):
            self._measure_scales(cost_step, violation_step)
        return weights[0] * cost_step + weights[1] * violation_step

    def _measure_reward(self, loss: float) -> float:
        """Reward an accepted move by how far it has moved the penalized cost, either way."""
        if not 0 < abs(loss) < math.inf:
            return NEUTRAL_REWARD
        self.state.step_scale = _update_scale(self.state.step_scale, loss)
        return min(abs(loss) / self.state.step_scale, MAX_REWARD)

    def _measure_scales(self, cost_step: float, violation_step: float) -> None:
        state = self.state
        if cost_step:
            state.cost_scale = _update_scale(state.cost_scale, cost_step)
        if violation_step:
            state.violation_scale = _update_scale(state.violation_scale, violation_step)

    def _adapt_penalty(self, count: int) -> None:
        """Steer the penalty so that the current solution is feasible for part of the time."""
        state = self.state
        assert state.current
        error = FEASIBLE_FRACTION if state.current.scores[0] else FEASIBLE_FRACTION - 1
        if self.best.scores[0]:
            error = UNSOLVED_PENALTY_ERROR
        factor = state.penalty_factor * math.exp(min(PENALTY_GAIN * count * error, 1))
        state.penalty_factor = min(max(factor, 1 / MAX_PENALTY_FACTOR), MAX_PENALTY_FACTOR)

    def _adapt_temperature(self, uphill_count: int, accepted_uphill_count: int) -> None:
        state, context = self.state, self.context
        if state.stall_count > RESTART_STALL_LIMITS * self._stall_limit:
            state.restart_count += 1
            state.stall_count, state.cooling_start, state.progress = 0, 0, 0.0
            state.initial_temperature = 0.0
        elif not state.cooling_start:
            is_late = context.evaluation_count > MAX_CLIMBING_FRACTION * context.budget
            scale = state.step_scale or state.cost_scale or state.violation_scale
            if scale and (is_late or state.stall_count > self._stall_limit):
                state.initial_temperature = INITIAL_TEMPERATURE_FACTOR * scale
                state.cooling_start = context.evaluation_count
        elif state.progress < CALIBRATION_PROGRESS:
            sweeps = context.budget / context.genome.size / REFERENCE_EVALUATIONS_PER_GENE
            target = min(REFERENCE_ACCEPTANCE * math.sqrt(sweeps), MAX_ACCEPTANCE)
            step = TEMPERATURE_GAIN * (target * uphill_count - accepted_uphill_count)
            state.initial_temperature *= math.exp(min(max(step, -1), 1))

    def dump_state(self) -> StateData:
        return super().dump_state() | {"proposals": dump_fields(self._proposer.state)}

    def load_state(self, data: StateData) -> None:
        data, proposer = dict(data), self._proposer
        load_fields(proposer.state, data.pop("proposals"), self.name)
        super().load_state(data)
        self._proposer = Proposer(proposer.kinds, proposer.state)


def _update_scale(scale: float, step: float) -> float:
    """Return the moving average `scale` of the sizes of steps after `step`. It starts at 0."""
    return scale + SCALE_LEARNING_RATE * (abs(step) - scale) if scale else abs(step)

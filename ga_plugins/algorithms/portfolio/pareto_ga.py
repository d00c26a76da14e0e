"""`front`: a genetic algorithm for several objectives, which adapts its choice of operators."""

import math
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.pareto_model import (
    MAX_FEATURE_COUNT,
    ModelSearch,
    count_features,
)
from ga_plugins.algorithms.portfolio.pareto_positions import PositionCube
from ga_plugins.algorithms.portfolio.pareto_rewards import compute_rewards, compute_success_shares
from ga_plugins.algorithms.portfolio.pareto_survival import (
    filter_promising,
    normalize_costs,
    select_survivors,
)
from ga_plugins.algorithms.portfolio.pareto_variation import GENE_JUMP, FrontVariation, Mating
from ga_plugins.core.scores import LARGE_COST, EvaluatedIndividual, stack_scores
from ga_plugins.genomes.base import Batch, Genome, Rows
from ga_plugins.genomes.permutation import Permutation
from ga_plugins.utils.rng import get_random

INITIAL_SAMPLE_SIZE = 20
DEFAULT_POPULATION, MIN_POPULATION, MAX_POPULATION = 100, 2, 2000
INITIAL_SIZE_PER_OBJECTIVE, MIN_GENERATION_COUNT, GROWTH_FRACTION = 6, 20, 0.9
MAX_INITIAL_GENERATION_COUNT, MAX_BATCH_COUNT = 300, 400
NEIGHBOUR_COUNT = 5
EXTREME_PARENT_PROBABILITY = 0.15

MODEL, MOVES = "model", "moves"
FEASIBLE, RELAXED, POPULATIONS = "feasible", "relaxed", "populations"
HISTORY_SIZE, MIN_MODEL_BATCH_SIZE = 400, 6
INITIAL_MODEL_CANDIDATES, MODEL_CANDIDATE_GROWTH = 300, 700
"""The limit on the children of the model at the start, and its increase. It bounds the CPU time."""
MAX_FULL_MODEL_BUDGET = 5000
"""A larger budget suggests a cheap fitness, so the increase is lower in proportion."""
OPERATOR_MEMORY, MOVE_MEMORY = 300, 3000
"""The weight of an outcome falls by a factor of e in this many children."""
EXPLORATION_PROBABILITY, MUTATION_PROBABILITY = 0.2, 0.12
MODEL_PROBABILITY, MIN_MODEL_SHARE_RATIO = 0.6, 0.7
"""The model is preferred unless its share is below this ratio of the operators' mean share."""
MIN_MARGIN_FRACTION = 0.6
"""Of the population's spacing. Early in a run, a child earns nothing by filling a gap."""
UNCONSTRAINED_FRACTION, RELAXED_FRACTION, TOLERANCE_EXPONENT = 0.4, 0.8, 2
MIN_RELAXED_PROBABILITY, MAX_RELAXED_PROBABILITY = 0.2, 0.5


@dataclass
class ParetoGAState:
    population: list[EvaluatedIndividual] = field(default_factory=list)
    relaxed_population: list[EvaluatedIndividual] = field(default_factory=list)
    """The best individuals if a violation of up to a decreasing tolerance is allowed."""
    initial_tolerance: float = 0.0
    newcomers: list[EvaluatedIndividual] = field(default_factory=list)
    history: list[EvaluatedIndividual] = field(default_factory=list)
    """The latest evaluations, to which the model is fitted."""
    model_candidate_count: int = 0
    pending_choices: dict[int, list[str]] = field(default_factory=dict)
    """By request, the names of the population and the operator that made the batch."""
    pending_moves: dict[int, list[int]] = field(default_factory=dict)
    outcomes: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    """The discounted reward and count of children: of each population, and of its operators."""
    move_rewards: Rows = field(default_factory=lambda: np.zeros(0))
    move_counts: Rows = field(default_factory=lambda: np.zeros(0))
    restart_count: int = 0


class ParetoGA(BuiltinOptimizer):
    """For several objectives: a growing population, and operators chosen by their success.

    Survival is by rank, then by hypervolume with two objectives, and with more by the shift-based
    density of Li, Yang and Liu (2014). With constraints, a second population ignores them at first,
    as in CCMO (Tian et al., 2021), and then approaches the feasible region from outside.
    """

    name = "front"
    uses = frozenset({"population"})
    supports_pending = True
    initial_sample_size = INITIAL_SAMPLE_SIZE
    state_version = 3

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        return {"population": DEFAULT_POPULATION}

    def check(self, plan: Plan) -> None:
        self.require(plan.fitness.objective_count > 1, "a Pareto fitness of several objectives")
        self.require(
            MIN_POPULATION <= plan.size <= MAX_POPULATION,
            f"a population of {MIN_POPULATION} to {MAX_POPULATION:,}",
            f"population={plan.size}",
        )

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: ParetoGAState = ParetoGAState()
        genome = context.genome
        self._cube = cube = PositionCube(genome) if isinstance(genome, Permutation) else self.cube
        self._variation = FrontVariation(context, cube, self.variation)
        self._operator_names = list(self._variation.operators)
        self._model_search = None
        if self.variation.is_custom and not self.variation.steps:
            return
        if self.variation.steps or not self.cube.dimension:
            self._operator_names.append(MOVES)
            move_count = len(self._variation.moves.gene_counts)
            self.state.move_rewards, self.state.move_counts = np.zeros((2, move_count))
        if not self.variation.is_custom and 0 < count_features(cube) <= MAX_FEATURE_COUNT:
            self._model_search = ModelSearch(cube, self.rng, context.plan.fitness.tolerance)

    def _get_progress(self) -> float:
        return min(self.context.evaluation_count / self.context.budget, 1)

    def _get_population_size(self) -> int:
        context = self.context
        limit, minimum = context.plan.size, INITIAL_SIZE_PER_OBJECTIVE * context.objective_count
        initial = min(max(minimum, context.budget // MAX_INITIAL_GENERATION_COUNT), limit)
        final = min(max(minimum, context.budget // MIN_GENERATION_COUNT), limit)
        growth = min(self._get_progress() / GROWTH_FRACTION, 1)
        return int(initial + (final - initial) * growth**2)

    def observe(self, results: Results) -> None:
        state = self.state
        state.newcomers += results
        if self._model_search:
            state.history += results
            del state.history[:-HISTORY_SIZE]
        if len(state.newcomers) > MAX_POPULATION:
            self._update_populations()

    def _select_individuals(
        self, individuals: list[EvaluatedIndividual], tolerance: float = 0.0
    ) -> list[EvaluatedIndividual]:
        """Return the survivors. Of equal scores the last is preferred, to move along plateaus."""
        size = self._get_population_size()
        distinct = list({individual.scores: individual for individual in individuals}.values())
        if len(distinct) < size:
            distinct = individuals[::-1]
        return [distinct[row] for row in select_survivors(stack_scores(distinct), size, tolerance)]

    def get_population(self) -> list[EvaluatedIndividual]:
        if self.state.population and not self.state.newcomers:
            return list(self.state.population)
        individuals = [*self.state.population, *self.state.newcomers]
        return self._select_individuals(individuals or self.context.elite)

    def _update_populations(self) -> None:
        state, progress = self.state, self._get_progress()
        relaxed = [*(state.relaxed_population or state.population), *state.newcomers]
        state.population, state.newcomers = self.get_population(), []
        state.relaxed_population = []
        if not self.context.is_constrained or progress >= RELAXED_FRACTION:
            return
        if progress >= UNCONSTRAINED_FRACTION:
            relaxed = filter_promising(relaxed, state.population)
        if not relaxed:
            return
        state.relaxed_population = self._select_individuals(relaxed, self._get_tolerance(RELAXED))
        if progress < UNCONSTRAINED_FRACTION:
            violations = [individual.violation for individual in state.relaxed_population]
            state.initial_tolerance = min(max(violations), LARGE_COST)

    def _estimate_shares(self, group: str, names: list[str]) -> Rows:
        """Return a share for each of `names`, by the recent mean reward of its children."""
        totals = self.state.outcomes.get(group, {})
        rewards, counts = np.array([totals.get(name, [0.0, 0.0]) for name in names]).T
        return compute_success_shares(rewards, counts)

    def _record_rewards(self, group: str, name: str, rewards: Rows) -> None:
        totals = self.state.outcomes.setdefault(group, {})
        decay = math.exp(-len(rewards) / OPERATOR_MEMORY)
        for key, (reward, count) in totals.items():
            totals[key] = [decay * reward, decay * count]
        reward, count = totals.get(name, [0.0, 0.0])
        totals[name] = [reward + float(rewards.sum()), count + len(rewards)]

    def _get_individuals(self, population_name: str) -> list[EvaluatedIndividual]:
        state = self.state
        is_relaxed = population_name == RELAXED and state.relaxed_population
        return state.relaxed_population if is_relaxed else state.population

    def _get_tolerance(self, population_name: str) -> float:
        """Return the violation up to which the population treats an individual as feasible."""
        progress = self._get_progress()
        if population_name == FEASIBLE or progress >= RELAXED_FRACTION:
            return 0.0
        if progress < UNCONSTRAINED_FRACTION:
            return LARGE_COST
        remainder = (RELAXED_FRACTION - progress) / (RELAXED_FRACTION - UNCONSTRAINED_FRACTION)
        return self.state.initial_tolerance * remainder**TOLERANCE_EXPONENT

    def _choose_population(self) -> str:
        state = self.state
        if not state.relaxed_population:
            return FEASIBLE
        probability = MAX_RELAXED_PROBABILITY
        if not state.population[0].violation and self._get_progress() >= UNCONSTRAINED_FRACTION:
            share = self._estimate_shares(POPULATIONS, [RELAXED, FEASIBLE])[0]
            probability = min(max(share, MIN_RELAXED_PROBABILITY), MAX_RELAXED_PROBABILITY)
        return RELAXED if self.rng.random() < probability else FEASIBLE

    def _choose_operator(self, population_name: str) -> str:
        names, random = self._operator_names, get_random()
        if not self.variation.is_custom and random.random() < MUTATION_PROBABILITY:
            return MOVES if MOVES in names else GENE_JUMP
        growth = MODEL_CANDIDATE_GROWTH * self._get_progress()
        growth *= min(MAX_FULL_MODEL_BUDGET / self.context.budget, 1)
        has_allowance = self.state.model_candidate_count < INITIAL_MODEL_CANDIDATES + growth
        is_predictable = self._get_tolerance(population_name) in {0, LARGE_COST}
        if self._model_search and has_allowance and is_predictable:
            names = [*names, MODEL]
        shares = self._estimate_shares(population_name, names)
        is_model_useful = MODEL in names and shares[-1] >= MIN_MODEL_SHARE_RATIO * shares.mean()
        if is_model_useful and random.random() < MODEL_PROBABILITY:
            return MODEL
        if random.random() < EXPLORATION_PROBABILITY:
            return random.choice(names)
        return random.choices(names, (shares**2).tolist())[0]

    def _select_mating(self, pool: list[EvaluatedIndividual], count: int) -> Mating:
        rng = self.rng
        costs = np.clip(stack_scores(pool)[:, 1:], -LARGE_COST, LARGE_COST)
        parents = rng.integers(len(pool), size=count)
        extremes = costs.argmin(axis=0)[rng.integers(costs.shape[1], size=count)]
        parents = np.where(rng.random(count) < EXTREME_PARENT_PROBABILITY, extremes, parents)
        costs = normalize_costs(costs, costs)
        distances = np.square(costs).sum(axis=1) - 2 * costs[parents] @ costs.T
        distances[np.arange(count), parents] = np.inf
        neighbour_count = min(NEIGHBOUR_COUNT, max(len(pool) - 1, 1))
        neighbours = distances.argpartition(neighbour_count - 1, axis=1)[:, :neighbour_count]
        return Mating(pool, parents, rng.permuted(neighbours, axis=1))

    def ask(self, count: int) -> Batch:
        state, request_id = self.state, self.context.request_id
        size = self._get_population_size() // 2 + 1
        if len(state.newcomers) >= min(size, MIN_MODEL_BATCH_SIZE) or not state.population:
            self._update_populations()
        size = max(size, min(self.context.budget // MAX_BATCH_COUNT, self.context.plan.size))
        population_name = self._choose_population()
        pool = self._get_individuals(population_name)
        operator_name = self._choose_operator(population_name)
        mating = self._select_mating(pool, max(count, size))
        state.pending_choices[request_id] = [population_name, operator_name]
        if operator_name == MODEL:
            return self._ask_model(
                population_name, mating, max(count, size // 4, MIN_MODEL_BATCH_SIZE)
            )
        if operator_name == MOVES:
            moves = state.pending_moves[request_id] = self._choose_moves(len(mating.parents))
            return self._variation.apply_moves(mating, moves)
        return self._variation.operators[operator_name](mating)

    def _ask_model(self, population_name: str, mating: Mating, count: int) -> Batch:
        assert self._model_search
        state, pivot = self.state, mating.pool[mating.parents[0]]
        state.model_candidate_count += count
        points = self._model_search.propose_points(
            mating.pool, state.history, pivot, count, is_constrained=population_name == FEASIBLE
        )
        if points is None:
            return self._variation.operators["crossover"](mating)
        return self._cube.decode(points)

    def _choose_moves(self, count: int) -> list[int]:
        shares = compute_success_shares(self.state.move_rewards, self.state.move_counts)
        weights = shares**2 / np.square(shares).sum() + EXPLORATION_PROBABILITY / len(shares)
        return get_random().choices(range(len(weights)), weights.tolist(), k=count)

    def _compute_rewards(self, results: Results, population_name: str) -> Rows:
        population = self._get_individuals(population_name)
        spacing = len(population) ** (-1 / (self.context.objective_count - 1))
        min_margin = MIN_MARGIN_FRACTION * spacing * (1 - self._get_progress() ** 2)
        tolerance = self._get_tolerance(population_name)
        return compute_rewards(
            results.result.scores, stack_scores(population), min_margin, tolerance
        )

    def tell(self, results: Results) -> None:
        state = self.state
        population_name, operator_name = state.pending_choices.pop(results.request_id)
        rewards = self._compute_rewards(results, population_name)
        self._record_rewards(population_name, operator_name, rewards)
        if state.relaxed_population:
            is_relaxed = population_name == RELAXED
            feasible_rewards = self._compute_rewards(results, FEASIBLE) if is_relaxed else rewards
            self._record_rewards(POPULATIONS, population_name, feasible_rewards)
        if moves := state.pending_moves.pop(results.request_id, [])[: len(results)]:
            decay = math.exp(-len(results) / MOVE_MEMORY)
            state.move_rewards *= decay
            state.move_counts *= decay
            np.add.at(state.move_rewards, moves, np.sign(rewards))
            np.add.at(state.move_counts, moves, 1)

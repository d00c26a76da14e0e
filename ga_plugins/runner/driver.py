"""Driving an `Optimizer`: when it is asked, what it is told, and where its generations end."""

import math
from collections.abc import Mapping, Sequence, Sized
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import attrgetter

import numpy as np

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.engines.factory import create_engine
from ga_plugins.algorithms.generational import GenerationalAdapter, suspend_for_scores
from ga_plugins.algorithms.guarded import GuardedOptimizer, guard_optimizer
from ga_plugins.algorithms.optimizer import (
    Context,
    Optimizer,
    OutdatedStateError,
    Results,
    StateData,
    dump_fields,
    load_fields,
)
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.pareto_survival import select_survivors
from ga_plugins.algorithms.portfolio.random_search import sample_initial_batch, sample_random_batch
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual, stack_scores
from ga_plugins.core.state import SearchState
from ga_plugins.genomes.base import Batch, Genes, convert_to_list
from ga_plugins.runner.cache import EvaluationCache
from ga_plugins.runner.noise import MAX_NOISE_TESTS, NoiseEstimator
from ga_plugins.runner.requests import EARLIER_DATA, Request, RequestTracker, Ticket
from ga_plugins.utils import rng

ELITE_SIZE = 20
DEFAULT_PLANNED_BUDGET, TIMED_PLANNED_BUDGET, PLANNED_BUDGET_GROWTH = 20_000, 2000, 4
GENERATION_GROWTH, MAX_GENERATION_SIZE = 0.05, 200
# An optimizer that mostly asks for duplicates gives way to random samples.
DUPLICATES_PER_EVALUATION, BASE_DUPLICATE_LIMIT = 5, 2000
# So many consecutive duplicates would have found the last solution of a space that is nearly full.
ATTEMPTS_PER_SOLUTION, BASE_ATTEMPT_LIMIT, MAX_RANDOM_BATCH_SIZE = 20, 3000, 500
MAX_DISCRETE_NOISE_TESTS, MAX_DISCRETE_SCORES, DISCRETE_SAMPLE_SIZE = 20, 6, 200
INITIAL_SAMPLE, RANDOM_SAMPLE, NOISE_TEST = "start", "random", "noise test"


@dataclass
class DriverState:
    """What is saved beside the state of an optimizer that is not generational."""

    initial_budget: int = 0
    """The planned budget when `setup` was called."""
    planned_budget: int = 0
    next_request_id: int = 0
    generation_start: int = 0
    """The count of evaluations at which the current generation began."""
    has_overlap: bool = False
    """Whether candidates were taken in this generation while others were pending."""
    has_initial_sample: bool = False
    noise_test_count: int = 0
    tested_scores: list[float] = field(default_factory=list)
    """The earlier scores of the solution in the last noise test."""
    noise_level: float = 0.0
    duplicate_count: int = 0
    consecutive_duplicate_count: int = 0
    evaluation_counts: dict[str, int] = field(default_factory=dict)
    best_source: str = ""
    stop_reason: str | None = None
    elite: list[EvaluatedIndividual] = field(default_factory=list)
    unobserved: list[EvaluatedIndividual] = field(default_factory=list)
    """Results that `observe` has yet to receive."""
    front: list[EvaluatedIndividual] = field(default_factory=list)
    """For several objectives and an optimizer with no population: the last one, and newcomers."""


class OptimizerDriver:
    """Ask an optimizer until enough candidates are queued, and tell it their results.

    For an optimizer that is not generational, it also makes the initial sample, keeps the elite,
    and ends a generation each time that the evaluations have grown by 5%.
    """

    def __init__(self, plan: Plan, noise: NoiseEstimator) -> None:
        self._plan, self._noise = plan, noise
        self.engine = engine = create_engine(plan, suspend_for_scores)
        self.context = Context(engine, plan.genome, engine.rng, plan.fitness.objective_count)
        self._create_optimizer()
        self.cache: EvaluationCache | None = None
        if (plan.settings.cache or not self.adapter) and not plan.fitness.noisy:
            self.cache = EvaluationCache(noise.compare_scores)
        self.tracker = RequestTracker(
            plan.problem, self.cache, self._observe_results, self._tell_results
        )
        self.uses_global_random = engine.uses_global_random or not (
            self.adapter and self.adapter.algorithm.uses_only_engine_rng
        )
        self.random = (
            rng.GLOBAL_RANDOM if self.adapter else rng.SearchRandom(plan.settings.seed or 0)
        )
        self.state = DriverState()
        self._is_set_up = False
        self._population: Sized | None = None
        self._saved_requests: list[StateData] = []
        self._has_tested_goal = False
        self._next_test_count = 0.0
        goal = plan.settings.stop_fitness
        self._goal_scores = (0.0, -math.inf if goal is None else plan.fitness.signs[0] * goal)

    def _create_optimizer(self) -> None:
        method = deepcopy(self._plan.algorithm)
        self.adapter = GenerationalAdapter(method) if isinstance(method, Algorithm) else None
        optimizer = self.adapter or method
        assert isinstance(optimizer, Optimizer)
        self.optimizer = guard_optimizer(optimizer)

    def _set_up_optimizer(self) -> None:
        """Call `setup` as if the run were new, so that a resumed optimizer is built the same."""
        if not self._is_set_up:
            self._is_set_up = True
            self._plan_budget()
            self.state.initial_budget = self.context.budget
            with rng.use_random(self.random):
                self.optimizer.setup(self.context)
            self._is_observer = self.optimizer.is_observer and not self.adapter
            has_population = type(self.optimizer).get_population is not Optimizer.get_population
            self._tracks_front = self.context.objective_count > 1 and not has_population

    def _plan_budget(self) -> None:
        """Without a budget in evaluations, plan for a few, and then for ever more."""
        settings, state, count = self._plan.settings, self.state, self.context.evaluation_count
        if count >= state.planned_budget:
            default = TIMED_PLANNED_BUDGET if settings.seconds else DEFAULT_PLANNED_BUDGET
            state.planned_budget = max(PLANNED_BUDGET_GROWTH * count, default)
            if settings.evaluations and settings.evaluations > count:
                state.planned_budget = settings.evaluations
        self.context.budget = state.planned_budget

    @property
    def population(self) -> Sized:
        """The last complete generation in the engine's form, which is empty before the first."""
        population = self.adapter.population if self.adapter else self._population
        return () if population is None else population

    @property
    def stop_reason(self) -> str | None:
        """Why the optimizer cannot go on, if it cannot."""
        if self.adapter and self.adapter.algorithm.converged:
            return self.adapter.algorithm.convergence_reason
        return self.state.stop_reason

    @property
    def is_stepping(self) -> bool:
        """Whether its state is complete only between generations, so that a resume must replay."""
        return self.adapter is not None and not self.adapter.has_abandoned_steps

    @property
    def is_in_step(self) -> bool:
        """Whether an `Algorithm` is suspended in the middle of a generation."""
        return self.adapter is not None and self.adapter.is_in_step

    def has_completed_generation(self, pending_count: int = 0) -> bool:
        """Return whether a generation is ready for `finish_generation`.

        It waits for the `pending_count` other candidates of its last batch, unless batches overlap.
        """
        if self.adapter:
            return self.adapter.is_generation_complete
        state, count = self.state, self.context.evaluation_count
        if pending_count and not state.has_overlap:
            return False
        if not state.elite or count == state.generation_start:
            return bool(state.elite and state.stop_reason)
        if self._is_at_goal():
            return not self._needs_goal_test()
        size = min(int(GENERATION_GROWTH * state.generation_start) + 1, MAX_GENERATION_SIZE)
        settings = self._plan.settings
        end = min(state.generation_start + size, settings.evaluations or math.inf)
        return count >= end or bool(settings.improve or state.stop_reason)

    def finish_generation(self) -> None:
        """Begin the next generation, and update `population`."""
        if self.adapter:
            self.adapter.is_generation_complete = False
        else:
            state = self.state
            state.generation_start, state.has_overlap = self.context.evaluation_count, False
            if state.front:
                rows = select_survivors(stack_scores(state.front), self._plan.size)
                state.front = [state.front[row] for row in rows]
            with rng.use_random(self.random):
                self._flush_observations()
            individuals = self.optimizer.get_population() or state.front or state.elite
            self._population = self.engine.create_population(individuals)

    def _is_at_goal(self) -> bool:
        return self.state.elite[0].scores <= self._goal_scores and not self.context.is_noisy

    def _needs_goal_test(self) -> bool:
        """One lucky score must not end the run, so the best solution is evaluated once more."""
        return (
            not self._has_tested_goal
            and self.optimizer.tests_noise
            and self._noise.is_undecided
            and self.state.noise_test_count < MAX_NOISE_TESTS
            and self.context.evaluation_count < (self._plan.settings.evaluations or math.inf)
        )

    def settle_tickets(self, tickets: list[Ticket], batch: Batch, result: BatchResult) -> None:
        """Take the `result` of `batch`, the candidates of `tickets`, and tell the optimizer."""
        with rng.use_random(self.random):
            self.tracker.settle_tickets(tickets, batch, result)

    def take_tickets(self, count: int | None, limit: float, pending_count: int = 0) -> list[Ticket]:
        """Return tickets for `count` candidates, or for what the optimizer asks for next.

        There are at most `limit`. There are none if a generation has ended without a further
        evaluation, if the optimizer waits for its `pending_count` candidates, or if it has stopped.
        """
        self._set_up_optimizer()
        with rng.use_random(self.random):
            tickets = self._fill_and_take(count, limit, pending_count)
        if tickets and pending_count:
            self.state.has_overlap = True
        return tickets

    def _fill_and_take(self, count: int | None, limit: float, pending_count: int) -> list[Ticket]:
        tracker, target = self.tracker, count or self.optimizer.batch_size
        issued_count = self.context.evaluation_count + pending_count
        tests_noise = self.optimizer.tests_noise and bool(self.state.elite)
        if tests_noise and self._is_at_goal() and self._needs_goal_test():
            self._has_tested_goal = True
            self._open_noise_test()
            return tracker.take_tickets(1)
        if tests_noise and issued_count + target >= self._next_test_count:
            self._schedule_noise_test(issued_count + target)
        while (missing_count := target - tracker.queued_count) > 0:
            if not self._open_next_request(missing_count):
                break
        batch_size = min(tracker.queued_count, count or limit, limit)
        if tests_noise and issued_count + batch_size >= self._next_test_count:
            self._schedule_noise_test(issued_count + batch_size)
        return tracker.take_tickets(min(count or limit, limit))

    def _schedule_noise_test(self, issued_count: float) -> None:
        """Open a test if one is due once `issued_count` candidates have been handed out."""
        state = self.state
        due_count = self._noise.get_next_test_time(state.noise_test_count, state.planned_budget)
        if self._needs_discrete_noise_test():
            due_count = 0
        # Look again soon in any case, as ties may appear or the budget may grow.
        self._next_test_count = min(
            due_count, issued_count - issued_count % ELITE_SIZE + ELITE_SIZE
        )
        if issued_count < due_count or not math.isfinite(sum(state.elite[0].scores)):
            return
        if all(request.source != NOISE_TEST for request in self.tracker.open_requests.values()):
            self._open_noise_test()

    def _needs_discrete_noise_test(self) -> bool:
        """Return whether the scores take so few values that an equal repeat proves little."""
        state, elite = self.state, self.state.elite
        if (
            not (self._noise.is_undecided and self.cache)
            or state.noise_test_count >= MAX_DISCRETE_NOISE_TESTS
        ):
            return False
        if len(elite) < ELITE_SIZE or elite[0].scores != elite[-1].scores:
            return False
        distinct_scores = set()
        for scores in islice(self.cache.scores.values(), DISCRETE_SAMPLE_SIZE):
            distinct_scores.add(tuple(scores))
        return 1 < len(distinct_scores) <= MAX_DISCRETE_SCORES

    def _open_noise_test(self) -> None:
        state = self.state
        # Under discrete noise the best is any of many lucky ties, so they are tested in turn.
        ties = [
            individual for individual in state.elite if individual.scores == state.elite[0].scores
        ]
        individual = ties[state.noise_test_count % len(ties)]
        state.noise_test_count += 1
        state.tested_scores = list(individual.scores)
        genes = self._plan.genome.copy(convert_to_list(individual.genes))
        self._open_request([genes], NOISE_TEST)

    def _open_next_request(self, count: int) -> bool:
        """Open a request for about `count` candidates, and return whether to try for more."""
        state, context, optimizer = self.state, self.context, self.optimizer
        is_waiting = bool(self.tracker.open_requests)
        if state.stop_reason or (is_waiting and not optimizer.supports_pending):
            return False
        context.request_id = state.next_request_id
        if self.adapter:
            return not self.adapter.is_generation_complete and self._ask_optimizer(count)
        self._flush_observations()
        if context.evaluation_count >= context.budget:
            self._plan_budget()
        if not state.has_initial_sample:
            state.has_initial_sample = True
            size = optimizer.initial_sample_size - len(state.elite)
            if optimizer.initial_sample_size and not (self._plan.start or state.elite):
                size = max(size, count)
            if len(batch := sample_initial_batch(context, size)):
                self._open_request(batch, INITIAL_SAMPLE)
            return True
        if isinstance(
            optimizer, GuardedOptimizer
        ):  # Random samples must not be credited to a plugin.
            if state.consecutive_duplicate_count > BASE_DUPLICATE_LIMIT and state.elite:
                state.stop_reason = None if is_waiting else "converged"
                return False
            state.duplicate_count = 0
        has_success = bool(state.elite) and state.elite[0].scores[0] < math.inf
        duplicate_limit = (
            DUPLICATES_PER_EVALUATION * context.evaluation_count + BASE_DUPLICATE_LIMIT
        )
        if (
            has_success or not optimizer.initial_sample_size
        ) and state.duplicate_count < duplicate_limit:
            return self._ask_optimizer(count)
        return self._sample_randomly(count)

    def _ask_optimizer(self, count: int) -> bool:
        if len(batch := self.optimizer.ask(count)):
            self._open_request(batch, self.optimizer.member_name or self.optimizer.name, True)
            return True
        if self.tracker.open_requests or self.is_stepping:
            return False
        if not (self.adapter or self.state.elite):
            return self._sample_randomly(count)
        self.state.stop_reason = "exhausted" if self.adapter else "converged"
        return False

    def _sample_randomly(self, count: int) -> bool:
        state = self.state
        count = max(count, min(state.consecutive_duplicate_count, MAX_RANDOM_BATCH_SIZE))
        self._open_request(sample_random_batch(self.context, count), RANDOM_SAMPLE)
        return not self._check_exhaustion()

    def _check_exhaustion(self) -> bool:
        """Return whether every solution is known, and stop the search if none is pending."""
        known_count = len(self.cache.scores) if self.cache else 0
        attempt_limit = ATTEMPTS_PER_SOLUTION * known_count + BASE_ATTEMPT_LIMIT
        if self.state.consecutive_duplicate_count <= attempt_limit:
            return False
        if not self.tracker.open_requests:
            self.state.stop_reason = "exhausted"
        return True

    def _open_request(self, batch: Batch, source: str, is_from_optimizer: bool = False) -> None:
        state, is_noise_test = self.state, source == NOISE_TEST
        allows_duplicates = is_noise_test or self.context.is_noisy
        request = Request(
            state.next_request_id, batch, source, is_from_optimizer, allows_duplicates
        )
        state.next_request_id += 1
        self.tracker.open_request(request, is_urgent=is_noise_test)
        state.duplicate_count += len(batch) - request.new_count
        if request.new_count:
            state.consecutive_duplicate_count = 0
        else:
            state.consecutive_duplicate_count += len(batch)

    def _observe_results(self, request: Request, results: Results) -> None:
        if self.adapter:
            if not request.is_from_optimizer:
                self.adapter.observe(results)
                self.adapter.is_generation_complete = True
            return
        counts = self.state.evaluation_counts
        counts[request.source] = counts.get(request.source, 0) + len(results)
        if request.source == NOISE_TEST and self.context.is_noisy and not self.state.noise_level:
            differences = np.subtract(results[0].scores, self.state.tested_scores)
            self.context.noise_level = self.state.noise_level = float(np.abs(differences).max())
        if request.source != NOISE_TEST or self.context.is_noisy:
            request.has_new_best |= self._share_results(results, request.source)

    def _share_results(self, results: Results, source: str) -> bool:
        """Update the elite and the optimizer, and return whether there is a new best individual."""
        state, individuals = self.state, results.individuals
        elite = state.elite
        if self._tracks_front:
            state.front += individuals
        if len(elite) >= ELITE_SIZE:
            worst_scores = elite[-1].scores
            individuals = [x for x in individuals if x.scores < worst_scores]
        if individuals:
            merged = sorted([*elite, *individuals], key=attrgetter("scores"))
            self.context.elite = state.elite = merged[:ELITE_SIZE]
        if has_new_best := not elite or state.elite[0] is not elite[0]:
            state.best_source = source
        if self._is_observer:
            state.unobserved += results.individuals
        return has_new_best

    def _flush_observations(self) -> None:
        """Call `observe` with the best result first, so that the order of arrival has no effect."""
        if individuals := self.state.unobserved:
            self.state.unobserved = []
            individuals.sort(key=attrgetter("scores"))
            self.optimizer.observe(Results.from_individuals(individuals))

    def _tell_results(self, request: Request, results: Results) -> None:
        if not (self.adapter or self.state.elite):  # Every candidate was invalid or in the cache.
            self._share_results(results, request.source)
        self._flush_observations()
        if request.is_from_optimizer:
            self.optimizer.tell(results)

    def add_individuals(self, individuals: Sequence[EvaluatedIndividual]) -> None:
        """Give the optimizer `individuals` that it has not asked for, such as earlier data."""
        self._set_up_optimizer()
        results = Results.from_individuals(list(individuals))
        with rng.use_random(self.random):
            if self.adapter:
                self.adapter.observe(results)
            else:
                self._share_results(results, EARLIER_DATA)

    def replace_population(self, batch: Batch, result: BatchResult) -> None:
        """Start the optimizer from `batch`, whose scores are `result`."""
        population = self.engine.adopt(batch, result.scores.copy())
        if self.adapter:
            self.adapter.population = population
        else:
            self._population = population
            self.add_individuals(Results(batch, result))

    def recommend_genes(self) -> list[Genes]:
        """Return the valid solutions that the optimizer trusts more than the luckiest one."""
        if not self._is_set_up:
            return []
        problem = self._plan.problem
        with rng.use_random(self.random):
            self._flush_observations()
            batch = [problem.genome.copy(genes) for genes in self.optimizer.recommend()]
            return [genes for genes in batch if not problem.repair_genes(genes)]

    def describe_method(self) -> str | None:
        """If several methods have made evaluations, return a line on what each cost."""
        state, context = self.state, self.context
        has_fallen_back = RANDOM_SAMPLE in state.evaluation_counts.keys() - {self.optimizer.name}
        if not (state.evaluation_counts and (self.optimizer.member_name or has_fallen_back)):
            return None
        counts = ", ".join(f"{name} {count:,}" for name, count in state.evaluation_counts.items())
        line = (
            f"{'Children' if self._plan.settings.improve else 'Evaluations'} by method: {counts}."
        )
        if context.objective_count == 1 and not context.is_noisy:
            line += f" The best came from {state.best_source}."
        return line

    def close(self) -> None:
        """Drop the generation that is under way."""
        if self.adapter:
            self.adapter.close()

    def take_snapshot(self) -> SearchState:
        """Return the state of the search. The population stays in the engine's form."""
        self._set_up_optimizer()
        with rng.use_random(self.random):  # It may bind its operators on first use.
            data = self.optimizer.dump_state()
        if not self.adapter:
            requests = self.tracker.dump_requests() or self._saved_requests
            data = {"optimizer": data, "driver": dump_fields(self.state), "requests": requests}
        return SearchState(
            self.population or None,
            data,
            dict(self.engine.rng.bit_generator.state),
            rng.capture_random_state() if self.uses_global_random else None,
            None if self.adapter else self.random.getstate(),
        )

    def dump_snapshot(self, snapshot: SearchState) -> SearchState:
        """Return `snapshot` with its population as plain data."""
        if snapshot.population is None:
            return snapshot
        return replace(snapshot, population=self.engine.dump_population(snapshot.population))

    def load_snapshot(self, snapshot: SearchState) -> bool:
        """Restore a dumped `snapshot`, and return whether the optimizer continues from its state.

        If not, it is new and must be given the evaluations. `reopen_requests` must be called next.
        """
        population = snapshot.population and self.engine.load_population(snapshot.population)
        is_restored = True
        if self.adapter:
            self._set_up_optimizer()
            self.adapter.population = population
            self.adapter.load_state(snapshot.optimizer_state)
        else:
            self._population = population
            is_restored = bool(snapshot.optimizer_state) and self._load_optimizer(
                snapshot.optimizer_state
            )
            if not is_restored:
                self._restart_optimizer()
        self.engine.rng.bit_generator.state = snapshot.rng
        if snapshot.global_random_states:
            rng.restore_random_state(snapshot.global_random_states)
        if snapshot.private_random and not self.adapter:
            rng.set_random_state(self.random, snapshot.private_random)
        return is_restored

    def _load_optimizer(self, data: StateData) -> bool:
        context = self.context
        progress = context.evaluation_count, context.is_noisy, context.is_constrained
        fitness = self._plan.fitness
        context.evaluation_count, context.is_noisy = 0, bool(fitness.noisy)
        context.is_constrained = fitness.is_constrained
        self.state.planned_budget = data["driver"]["initial_budget"]
        self._set_up_optimizer()
        context.evaluation_count, context.is_noisy, context.is_constrained = progress
        load_fields(self.state, data["driver"], self.optimizer.name)
        context.noise_level = self.state.noise_level
        context.elite, context.budget = self.state.elite, self.state.planned_budget
        try:
            with rng.use_random(self.random):
                self.optimizer.load_state(data["optimizer"])
        except OutdatedStateError:
            return False
        self._saved_requests = data["requests"]
        return True

    def _restart_optimizer(self) -> None:
        self._create_optimizer()
        self._is_set_up, self.context.elite = False, []
        self.state = DriverState(
            generation_start=self.context.evaluation_count,
            noise_test_count=self.state.noise_test_count,
        )

    def reopen_requests(self, pending: Mapping[int, Genes]) -> dict[int, Ticket]:
        """Reopen the saved requests once the cache is filled. Return the tickets of `pending`."""
        self._set_up_optimizer()
        saved, self._saved_requests = self._saved_requests, []
        with rng.use_random(self.random):
            return self.tracker.load_requests(saved, pending)

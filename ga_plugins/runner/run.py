"""One run of a plan: it owns the state, and records each evaluation and each generation."""

import math
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from time import perf_counter

import numpy as np

from ga_plugins.algorithms.plan import Plan
from ga_plugins.core import fronts
from ga_plugins.core.history import History, compute_generation_statistics
from ga_plugins.core.result import Result, build_evaluation_rows
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual, EvaluationRecord, Scores
from ga_plugins.core.state import RunState
from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Batch, Genes
from ga_plugins.runner.diagnostics import Diagnostics
from ga_plugins.runner.driver import OptimizerDriver
from ga_plugins.runner.evaluation.signals import received_signals
from ga_plugins.runner.evaluation_log import EvaluationLog
from ga_plugins.runner.noise import NoiseEstimator
from ga_plugins.runner.progress import Progress
from ga_plugins.runner.result_builder import build_result
from ga_plugins.runner.statistics import RunStatistics
from ga_plugins.runner.stop_rules import find_exhausted_budget, measure_front_progress
from ga_plugins.storage.checkpointer import SNAPSHOT_INTERVAL_SECONDS, Checkpointer
from ga_plugins.storage.codec import Codec
from ga_plugins.storage.exports import export_result
from ga_plugins.storage.reading import create_evaluation_loader
from ga_plugins.storage.schema import Entries
from ga_plugins.utils.rng import RandomStreams
from ga_plugins.utils.values import convert_to_json

MIN_REFERENCE_COUNT, REFERENCE_POPULATION_DIVISOR = 2, 10
"""The default reference point waits for this many feasible individuals, and for this fraction."""


class BudgetExhausted(Exception):
    """A budget ran out within a generation. The argument is the stop reason."""


class Run:
    """What the synchronous runner, the asynchronous runner and `Search` have in common."""

    def __init__(
        self,
        plan: Plan,
        checkpointer: Checkpointer | None = None,
        records_improvements: bool = False,
        is_manual: bool = False,
    ) -> None:
        """`records_improvements` lists each new best. If `is_manual`, the user tells the scores."""
        self.plan, self.checkpointer, self.is_manual = plan, checkpointer, is_manual
        self.state = RunState(is_constrained=plan.fitness.is_constrained)
        self.noise = NoiseEstimator(plan, self.state, self._get_score_scale)
        self.driver = driver = OptimizerDriver(plan, self.noise)
        self.streams = RandomStreams(
            plan.settings.seed or 0,
            driver.uses_global_random,
            has_private_generator=not driver.adapter,
        )
        self.statistics = RunStatistics(plan, self.state, records_improvements)
        self.log = EvaluationLog(plan, checkpointer)
        self.history = History.from_fitness(plan.fitness)
        self.diagnostics = Diagnostics(driver.engine, driver.cache)
        self.has_diagnostics = driver.adapter is not None
        self.generation_callbacks: list[Callable[[], None]] = []
        """Called after every generation. They must not draw random numbers."""
        self.pending_candidates: dict[int, Genes] = {}
        """By index, the candidates that were handed out and that no snapshot has a result of."""
        self.added_individuals: list[EvaluatedIndividual] = []
        """Earlier data that waits for the end of a generation."""
        self.is_expensive = True
        """Whether each evaluation is worth saving on its own."""
        self.budget: float = plan.settings.evaluations or math.inf
        self.clock: Callable[[], float] = perf_counter
        self.start_time = perf_counter()
        self._generation_start = 0
        self._has_loaded_measurements = False
        self.update_context()

    @property
    def seconds(self) -> float:
        return self.clock() - self.start_time

    @property
    def is_noisy(self) -> bool:
        return self.noise.is_noisy

    def _get_score_scale(self) -> float:
        """Return the magnitude of the first generation's best score, or 0 if there is none."""
        if not self.history.values:
            return 0.0
        first_best = self.history.values[self.history.columns.index("evaluations") + 1]
        return abs(first_best) if math.isfinite(first_best) else 0.0

    def get_progress(self) -> Progress:
        return Progress(self.state, self.driver.engine, self.driver.population, self.seconds)

    def restore_state(self, state: RunState) -> bool:
        """Adopt the saved `state`, and return whether the optimizer continues from its own."""
        vars(self.state).update(vars(state), search=None)
        self._generation_start = state.evaluation_count
        self.update_context()
        return self.driver.load_snapshot(state.search) if state.search else True

    def update_context(self) -> None:
        """Let the optimizer and the engine know what the evaluations have shown."""
        state, context, engine = self.state, self.driver.context, self.driver.engine
        context.is_noisy = self.noise.is_noisy
        context.is_constrained = engine.is_constrained = state.is_constrained
        context.evaluation_count = engine.evaluation_count = state.evaluation_count
        engine.generation = state.generation

    def record_evaluations(
        self,
        first_index: int,
        batch: Batch,
        result: BatchResult,
        keys: list[bytes] | None = None,
        is_new: bool = True,
    ) -> None:
        """Count the `result` of `batch`, and save it if it `is_new`.

        A negative `first_index` marks earlier data, which does not count against the budget.
        """
        state, previous_best = self.state, self.state.best
        if first_index >= 0:
            self.statistics.count_evaluations(first_index, batch, result)
        else:
            self.statistics.update_best(first_index, batch, result)
        if self.diagnostics.sampled_results is not None:
            self.diagnostics.sampled_results.append((batch, result.scores))
        if cache := self.driver.cache:
            keys = keys or self.plan.genome.compute_keys(batch)
            cache.add_results(keys, result)
        if self.is_manual:
            self._load_measurements()
            self.noise.add_measurements([EvaluationRecord(first_index, result, batch)])
        self.update_context()
        if is_new:
            # A resumed run evaluates this individual again, to see whether the problem has changed.
            witness = None if state.best is previous_best else state.best
            if self.statistics.is_multi_objective and state.generation < 0 and not result.failures:
                witness = EvaluatedIndividual.from_batch(batch, result, 0, first_index)
            record = EvaluationRecord(first_index, result, batch, keys)
            self.log.add_record(record, self.is_expensive, witness)

    def _load_measurements(self) -> None:
        if self.checkpointer and not self._has_loaded_measurements:
            self._has_loaded_measurements = True
            self.noise.add_measurements(self.checkpointer.store.iter_records())

    def flush_added_individuals(self) -> None:
        """Give the optimizer the earlier data that has been waiting."""
        if individuals := self.added_individuals:
            self.driver.add_individuals(individuals)
            self.state.added_count += len(individuals)
            self.added_individuals = []

    def complete_generation(self) -> None:
        """Record the generation that the optimizer has made, and notify the observers."""
        state, driver, problem = self.state, self.driver, self.plan.problem
        self.flush_added_individuals()
        driver.finish_generation()
        scores = driver.engine.get_score_rows(driver.population)
        driver.engine.generation = state.generation = state.generation + 1
        is_idle = state.evaluation_count == self._generation_start
        state.idle_generation_count = state.idle_generation_count + 1 if is_idle else 0
        self._track_improvement(scores)
        self._generation_start = state.evaluation_count
        is_all_feasible = not (state.is_constrained or state.failure_count or problem.needs_repair)
        statistics = compute_generation_statistics(
            scores, problem.fitness, state.best, is_all_feasible
        )
        self.history.values.extend((state.generation, state.evaluation_count, *statistics))
        if self.has_diagnostics:
            self.diagnostics.complete_generation(
                state.generation, state.evaluation_count, driver.population
            )
        if problem.metrics:
            self._record_metrics(
                self.streams.call_isolated(problem.metrics, self.get_progress())[0]
            )
        if problem.on_generation:
            self.streams.call_isolated(problem.on_generation, self.get_progress())
        for callback in self.generation_callbacks:
            callback()
        if received_signals:
            raise KeyboardInterrupt
        if self.checkpointer:
            self._save_generation(self.checkpointer)

    def _track_improvement(self, scores: Scores) -> None:
        state, plan = self.state, self.plan
        progress = state.best.scores if state.best else None
        if self.statistics.is_multi_objective:
            self.statistics.trim_archive(self._generation_start)
            if state.reference_point is None:
                required_count = max(MIN_REFERENCE_COUNT, plan.size // REFERENCE_POPULATION_DIVISOR)
                if plan.fitness.reference or np.count_nonzero(scores[:, 0] == 0) >= required_count:
                    state.reference_point = fronts.compute_reference_point(scores, plan.fitness)
            progress = measure_front_progress(plan, state, scores)
        if progress and (
            state.best_generation_scores is None or progress < state.best_generation_scores
        ):
            state.best_generation_scores, state.last_improved_generation = (
                progress,
                state.generation,
            )

    def _record_metrics(self, hook_results: list[dict[object, float | None]]) -> None:
        for metrics in hook_results:
            try:
                values = {
                    str(name): float(value) for name, value in metrics.items() if value is not None
                }
            except AttributeError, TypeError, ValueError:
                raise PluginError(
                    f"ga_metrics must return named numbers, got {truncate_repr(metrics)}."
                ) from None
            self.history.metrics.append((self.state.generation, values))

    def _save_generation(self, checkpointer: Checkpointer) -> None:
        """Take a snapshot, unless repeating a few cheap generations after a kill costs less."""
        state, plan = self.state, self.plan
        self.log.complete_generation()
        generation_size = plan.size + plan.algorithm.count_children(plan.size)
        is_near_end = (
            self.budget - state.evaluation_count <= generation_size
            or self.seconds + SNAPSHOT_INTERVAL_SECONDS >= (plan.settings.seconds or math.inf)
        )
        is_costly_to_repeat = state.memory or self.is_expensive or plan.settings.improve
        if checkpointer.is_snapshot_stale or is_near_end or is_costly_to_repeat:
            self.take_snapshot()
            if checkpointer.is_checkpoint_due:
                self.write_checkpoint()

    def write_checkpoint(self) -> None:
        if self.checkpointer:
            self.statistics.merge_archive()
            self.save_result(*self.create_result("unfinished"))

    def take_snapshot(self) -> None:
        """Keep the current state for the next checkpoint."""
        if self.checkpointer:
            snapshot, get_archive = copy(self.state), self.statistics.defer_archive()
            snapshot.search = self.driver.take_snapshot()
            self.checkpointer.set_snapshot(lambda: replace(snapshot, archive=get_archive()))

    def is_at_goal(self, individual: EvaluatedIndividual | None) -> bool:
        goal, sign = self.plan.settings.stop_fitness, self.plan.fitness.signs[0]
        return (
            goal is not None and individual is not None and individual.scores <= (0.0, sign * goal)
        )

    def find_stop_reason(self) -> str | None:
        """Check every stop rule but the goal, which a runner may have to confirm."""
        should_stop = self.plan.problem.stop.when
        if should_stop and self.streams.call_isolated(should_stop, self.get_progress())[0]:
            return "when"
        return self.driver.stop_reason or find_exhausted_budget(
            self.plan, self.state, self.history, self.seconds
        )

    def check_time_budget(self) -> None:
        """Raise `BudgetExhausted` if the time is up and there is a result to return."""
        seconds = self.plan.settings.seconds
        if seconds and self.seconds > seconds and self.state.evaluation_count:
            raise BudgetExhausted("seconds")

    def get_best_individuals(self) -> list[EvaluatedIndividual]:
        """Return the front, or the best individual if there is one."""
        if self.statistics.is_multi_objective:
            return self.statistics.get_front()
        return [self.state.best] if self.state.best else []

    def create_result(
        self,
        stop_reason: str,
        means: list[EvaluatedIndividual] | None = None,
        reevaluation_count: int = 0,
    ) -> tuple[Result, list[EvaluatedIndividual]]:
        """Return the result so far, and the individuals that it shows.

        For a noisy fitness these are `means`, which took `reevaluation_count` further calls.
        """
        plan, state, driver = self.plan, self.state, self.driver
        if self.is_manual:
            self._load_measurements()
            means = self.noise.estimate_from_measurements() if self.is_noisy else None
        individuals = self.get_best_individuals() if means is None else means
        final_state = replace(
            state, reevaluation_count=state.reevaluation_count + reevaluation_count
        )
        result = build_result(
            plan, final_state, individuals, stop_reason, self.seconds, means is not None
        )
        result.method = driver.describe_method()
        # The loaders refer to the data, and not to the run.
        history, diagnostics, records = self.history, self.diagnostics, self.log.records[:]
        population, get_genes, decode = driver.population, driver.engine.genes, plan.genome.decode
        generation, is_constrained = state.generation, state.is_constrained
        result.list_loaders = {
            "history": lambda: history.truncate_to(generation).get_rows(is_constrained),
            "population": lambda: list(map(decode, get_genes(population) if population else [])),
            "evaluated": lambda: build_evaluation_rows(records, result, decode),
            "diagnostics": lambda: diagnostics.append_to_history(history).get_diagnostic_rows(),
        }
        if self.checkpointer:
            store = self.checkpointer.store
            result.directory = store.directory
            result.list_loaders["evaluated"] = create_evaluation_loader(
                store.path, result, plan.genome
            )
        return result, individuals

    def add_summary(self, result: Result, individuals: list[EvaluatedIndividual]) -> None:
        """Add what the problem's `ga_summary` says of `individuals` to `result`."""
        if individuals and (summarize := self.plan.problem.summary):
            best = result.front or self.plan.genome.decode(individuals[0].genes)
            result.summary |= summarize(best=best, memory=self.state.memory)

    def save_result(
        self,
        result: Result,
        individuals: list[EvaluatedIndividual],
        extra_entries: Entries | None = None,
        has_problem_changed: bool = False,
    ) -> None:
        """Write a checkpoint: the last snapshot, the evaluations since, and any `extra_entries`."""
        assert self.checkpointer
        start_time, genome, codec = perf_counter(), self.plan.genome, Codec(self.plan.genome)
        snapshot = self.checkpointer.get_snapshot()
        entries = copy(extra_entries) if extra_entries else Entries()
        entries.best_individuals = list(map(codec.dump_individual, individuals))
        entries.pending_candidates = codec.dump_candidates(self.pending_candidates)
        entries.lists_all_evaluations = self._lists_all_evaluations()
        if snapshot and snapshot.search:
            if (population := snapshot.search.population) and not genome.is_value_equal_to_genes:
                # With the solutions saved, reading the run does not need the problem.
                solutions = list(map(genome.decode, self.driver.engine.genes(population)))
                entries.population_solutions = convert_to_json(solutions)
            snapshot = replace(snapshot, search=self.driver.dump_snapshot(snapshot.search))
            entries.state = codec.dump_state(snapshot, self.plan.algorithm.state_version)
        records = self.log.take_records()
        self.diagnostics.append_to_history(self.history)
        self.checkpointer.write_checkpoint(
            entries, self.history, result, records, start_time, has_problem_changed
        )

    def _lists_all_evaluations(self) -> bool:
        return bool(self.is_expensive or self.log.keeps_all_evaluations)

    def export_files(self, result: Result) -> None:
        """Write the files of a saved run that people read."""
        if self.checkpointer:
            store, is_constrained = self.checkpointer.store, self.state.is_constrained
            export_result(
                store, result, self.history, is_constrained, self._lists_all_evaluations()
            )

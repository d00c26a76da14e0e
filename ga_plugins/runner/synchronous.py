"""The default runner: it evaluates each batch completely before it asks for the next."""

import math
import os
from collections.abc import Callable, Iterable
from contextlib import chdir, closing

import numpy as np

from ga_plugins.algorithms.optimizer import Results
from ga_plugins.core.result import Result
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual
from ga_plugins.exceptions import Interrupted, RunError, note
from ga_plugins.genomes.base import Batch, convert_to_list, overwrite_genes
from ga_plugins.runner.evaluation.evaluator import Evaluator, PartialResult
from ga_plugins.runner.evaluation.signals import record_signals
from ga_plugins.runner.local_search_budget import run_local_searches
from ga_plugins.runner.noise import MAX_NOISE_TESTS, REEVALUATION_COUNT
from ga_plugins.runner.run import BudgetExhausted, Run
from ga_plugins.utils import rng

MIN_FAILURE_LIMIT, MAX_FAILURE_LIMIT = 50, 500
FAILURE_LIMIT_FRACTION = 0.1
"""A run with no success ends after this fraction of its budget, within the limits above."""
MAX_CONFIRMATION_FRACTION = 0.1
"""Confirming that a noisy fitness has reached its goal adds at most this to the evaluations."""


class SynchronousRunner:
    """Evaluate the candidates of a `Run` until a stop rule is met, and save the result."""

    def __init__(self, run: Run) -> None:
        self.run, self.state = run, run.state
        self.evaluator = Evaluator(run.plan, run.streams)
        failure_limit = FAILURE_LIMIT_FRACTION * (run.plan.settings.evaluations or 0)
        self.failure_limit = int(min(max(failure_limit, MIN_FAILURE_LIMIT), MAX_FAILURE_LIMIT))
        self._has_started = False
        self._confirmed_best: EvaluatedIndividual | None = None
        self._noise_test_count = 0
        self._sample_size = run.noise.sample_size if run.driver.cache is None else 0

    def execute_run(self, begin: Callable[[Evaluator], None] | None = None) -> Result:
        """Run until a stop rule is met. `begin` may first restore a saved run, or refuse to."""
        run, problem = self.run, self.run.plan.problem
        with rng.preserve_random_state(), record_signals(), chdir(os.getcwd()), closing(run.driver):
            try:
                with self.evaluator.open_workers():
                    os.chdir(problem.working_directory or os.curdir)
                    run.streams.seed_search()
                    if begin:
                        begin(self.evaluator)
                    self._has_started = True
                    result, individuals = self._create_final_result(self.run_search())
            except KeyboardInterrupt:
                raise self._attach_partial_result(Interrupted(), "interrupted") from None
            except RunError as error:
                raise self._attach_partial_result(error, "failed") from None
            except Exception as error:  # An operator or a stop rule failed. Keep the evaluations.
                self._attach_partial_result(RunError(str(error)), "failed")
                raise
            try:
                self._save_result(result, individuals)
            except RunError as error:
                error.result = result
                raise
        if problem.on_finish:
            with rng.preserve_random_state():
                problem.on_finish(result)
        return result

    def _create_final_result(self, stop_reason: str) -> tuple[Result, list[EvaluatedIndividual]]:
        run, state = self.run, self.state
        self.require_success(1)
        if state.suppressed_error and not state.has_finite_score:
            raise RunError(
                f"{state.suppressed_error}\nNone of the {state.evaluation_count:,} evaluations "
                "met the constraints or returned a finite score."
            )
        run.plan.operator_registry.warn_of_ineffective_mutations()
        self._detect_noise()
        individuals = run.get_best_individuals()
        call_index, call_count = state.reevaluation_count + self._noise_test_count, 0
        if stop_reason == "fitness" and self._confirmed_best:
            means = [self._confirmed_best]
        elif not (run.is_noisy and individuals):
            means = None
        elif run.statistics.is_multi_objective:
            means, call_count = run.noise.estimate_front(self.evaluator, individuals, call_index)
        else:
            best, call_count = run.noise.estimate_best(
                self.evaluator, individuals[0], run.driver.recommend_genes(), call_index
            )
            means = [best]
        return run.create_result(stop_reason, means, self._noise_test_count + call_count)

    def _detect_noise(self) -> None:
        """Test for noise outside the budget, once, unless the optimizer pays for it."""
        run = self.run
        if run.noise.is_undecided and not (
            self._noise_test_count or run.driver.optimizer.tests_noise
        ):
            self._noise_test_count = run.noise.detect_noise(
                self.evaluator, run.get_best_individuals()
            )
            run.update_context()

    def _save_result(self, result: Result, individuals: list[EvaluatedIndividual]) -> None:
        try:
            self.run.add_summary(result, individuals)
        finally:  # A fault in the summary must not cost the result.
            if self.run.checkpointer and self._has_started:
                self.run.save_result(result, individuals)
                self.run.export_files(result)

    def _attach_partial_result(
        self, error: RunError | Interrupted, stop_reason: str
    ) -> BaseException:
        result, individuals = self.run.create_result(stop_reason)
        error.result = result
        try:
            self._save_result(result, individuals)
        except Exception as saving_error:  # The first error is the one to raise.
            if str(saving_error) != str(error):
                note(f"{type(saving_error).__name__}: {saving_error}")
        return error

    def run_search(self) -> str:
        """Make generations until a stop rule is met, and return the stop reason."""
        run, state = self.run, self.state
        run.driver.reopen_requests({})
        try:
            while state.generation < 0 or not (stop_reason := self._find_stop_reason()):
                self._run_generation()
                if state.failure_count:
                    self.require_success(self.failure_limit)
                run.complete_generation()
        except BudgetExhausted as exhaustion:
            return "fitness" if self._is_at_goal() else str(exhaustion.args[0])
        run.take_snapshot()
        return stop_reason

    def _run_generation(self) -> None:
        run, driver = self.run, self.run.driver
        tracker, has_local_search = driver.tracker, bool(run.plan.settings.improve)
        evaluate = self._improve_and_evaluate if has_local_search else self._evaluate_batch
        if driver.adapter and not (driver.cache or run.plan.problem.needs_repair):
            # Every candidate is evaluated as it is, so there is nothing to track.
            while not driver.adapter.is_generation_complete:
                if len(batch := driver.adapter.ask(1)):
                    result = evaluate(batch, None)
                    driver.adapter.tell(Results(batch, result, driver.context.request_id))
        while not driver.has_completed_generation():
            # An `Algorithm` cannot use part of a batch, so the budget ends the run within it.
            limit = math.inf if driver.adapter else max(run.budget - self.state.evaluation_count, 1)
            if tickets := driver.take_tickets(None, limit):
                batch, keys = tracker.gather_candidates(tickets)
                driver.settle_tickets(tickets, batch, evaluate(batch, keys))
            elif not driver.has_completed_generation():
                raise BudgetExhausted(driver.stop_reason)

    def _find_stop_reason(self) -> str | None:
        return "fitness" if self._is_at_goal() else self.run.find_stop_reason()

    def _is_at_goal(self) -> bool:
        """Under noise one lucky score does not count, so re-evaluations must confirm the goal."""
        run, state = self.run, self.state
        if not (state.best and run.is_at_goal(state.best)):
            return False
        self._detect_noise()
        if not run.is_noisy:
            return True
        state.reevaluation_count += self._noise_test_count
        self._noise_test_count = 0
        allowance = MAX_NOISE_TESTS + MAX_CONFIRMATION_FRACTION * state.evaluation_count
        if state.reevaluation_count <= allowance:
            state.best, upper_bound = run.noise.estimate_mean(
                self.evaluator, state.best, state.reevaluation_count
            )
            state.reevaluation_count += REEVALUATION_COUNT
            self._confirmed_best = state.best if run.is_at_goal(upper_bound) else None
        return self._confirmed_best is not None

    def require_success(self, evaluation_count: int) -> None:
        """Raise `RunError` if there are `evaluation_count` evaluations and all have failed."""
        state = self.state
        if (
            state.first_failures
            and state.failure_count == state.evaluation_count >= evaluation_count
        ):
            reason, traceback = state.first_failures[0][1]
            raise RunError(
                f"{traceback}All {state.failure_count} evaluations failed. The first {reason}"
            )

    def _improve_and_evaluate(self, batch: Batch, keys: list[bytes] | None) -> BatchResult:
        """Give a fraction of `batch` the problem's local search, which changes it in place."""
        run = self.run
        is_improved = run.driver.engine.rng.random(len(batch)) < (run.plan.settings.improve or 0)
        improved_rows, plain_rows = (
            np.flatnonzero(is_improved).tolist(),
            np.flatnonzero(~is_improved).tolist(),
        )
        if not improved_rows:
            return self._evaluate_batch(batch, keys)
        parts = []
        if plain_rows:
            plain = (
                batch[plain_rows]
                if isinstance(batch, np.ndarray)
                else [batch[row] for row in plain_rows]
            )
            parts.append(self._evaluate_batch(plain, keys and [keys[row] for row in plain_rows]))
        children = [convert_to_list(batch[row]) for row in improved_rows]
        searches = run_local_searches(run, self.evaluator, children)
        for row, search in zip(improved_rows, searches, strict=True):
            index = search.selected_index
            overwrite_genes(batch[row], run.plan.genome.copy(search.batch[index]))
            parts.append(search.result[index : index + 1])
        result, order = BatchResult.concatenate(parts), np.argsort([*plain_rows, *improved_rows])
        return BatchResult(
            result.scores[order], result.details and [result.details[row] for row in order]
        )

    def _evaluate_batch(self, batch: Batch, keys: list[bytes] | None) -> BatchResult:
        """Evaluate and record `batch`, or raise `BudgetExhausted` after the part that fits."""
        run, first_index, size = self.run, self.state.evaluation_count, len(batch)
        if size > run.budget - first_index:
            batch = batch[: max(int(run.budget - first_index), 0)]
        parts: dict[int, BatchResult] = {}
        for index, genes, result in (
            self._start_evaluations(first_index, batch, parts) if len(batch) else ()
        ):
            run.is_expensive = self.evaluator.is_slow
            offset = index - first_index
            run.record_evaluations(
                index, genes, result, keys and keys[offset : offset + len(genes)]
            )
            parts[index] = result
            if index < self._sample_size:
                run.noise.add_to_sample(genes, result)
            if self.state.evaluation_count < first_index + len(batch):
                run.check_time_budget()
        if len(batch) < size:
            raise BudgetExhausted("evaluations")
        if len(parts) == 1:
            return parts[first_index]
        return BatchResult.concatenate([parts[index] for index in sorted(parts)])

    def _start_evaluations(
        self, first_index: int, batch: Batch, replayed_parts: dict[int, BatchResult]
    ) -> Iterable[PartialResult]:
        """Evaluate `batch`, except what an earlier process did. That goes into `replayed_parts`."""
        run, evaluator = self.run, self.evaluator
        run.check_time_budget()
        if not run.log.saved_evaluations:
            return evaluator.evaluate_batch(first_index, batch)
        rows_per_call = evaluator.scorer.rows_per_call
        for start in range(0, len(batch), rows_per_call):
            index, genes = first_index + start, batch[start : start + rows_per_call]
            keys = run.plan.genome.compute_keys(genes)
            if result := run.log.pop_saved_result(index, keys):
                run.record_evaluations(index, genes, result, keys, is_new=False)
                replayed_parts[index] = result
            else:
                evaluator.submit_batch(index, genes)
        run.log.discard_saved_evaluations(first_index, len(batch))
        return evaluator.iter_results()

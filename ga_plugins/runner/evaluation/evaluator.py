"""Evaluation of batches in this process or on workers, with retries and timeouts."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.problem import Problem
from ga_plugins.core.scores import BatchResult, Failure
from ga_plugins.exceptions import EvaluationError
from ga_plugins.genomes.base import Batch, convert_to_list
from ga_plugins.runner.evaluation.local_search import (
    LocalSearchResult,
    LocalSearchTask,
    run_local_search,
)
from ga_plugins.runner.evaluation.scorer import Scorer
from ga_plugins.runner.executors.factory import open_pool
from ga_plugins.runner.executors.pool import Pool, WorkerFailure
from ga_plugins.utils.file_accesses import FileAccesses, call_with_recording
from ga_plugins.utils.rng import RandomStreams, preserve_random_state

SLOW_EVALUATION_SECONDS = 0.001
"""The mean duration from which each evaluation is seeded, saved and sent individually."""
TARGET_JOB_SECONDS = 0.05
"""The duration of one job of fast evaluations."""
TIMER_RESOLUTION_SECONDS = 1e-9
PENDING_SEARCHES_PER_WORKER = 2
"""Results are saved in order, so a killed run loses every search after the oldest pending one."""
RECORDED_EVALUATION_COUNT = 100
"""The number of initial evaluations whose file accesses are recorded."""

type PartialResult = tuple[int, Batch, BatchResult]
"""Consecutive evaluations, as `(first_index, batch, result)`."""


class BatchTask(NamedTuple):
    """The arguments of `Scorer.__call__` for a worker, with the genes serialized."""

    rows: Batch
    first_index: int
    attempt: int
    is_slow: bool


class RecordedTask(NamedTuple):
    """A task whose file accesses the worker returns with its result."""

    task: BatchTask | LocalSearchTask


type WorkerTask = BatchTask | LocalSearchTask | RecordedTask


class RecordedResult(NamedTuple):
    """The result of a `RecordedTask`."""

    result: BatchResult | LocalSearchResult
    accesses: FileAccesses


class Job(NamedTuple):
    """Rows that are waiting for evaluation."""

    first_index: int
    batch: Batch
    attempt: int = 0
    isolates_rows: bool = False
    """Whether each row is sent separately, to identify the row that terminates its worker."""


class Evaluator:
    """Evaluate batches of the problem in `plan`, with seeds from `streams`."""

    def __init__(self, plan: Plan, streams: RandomStreams) -> None:
        self.problem = plan.problem
        self.settings = plan.settings
        self.scorer = Scorer(plan.problem, streams)
        self.retries = plan.settings.retries or 0
        self.skips_failures = plan.settings.on_error == "skip"
        self.pool: Pool | None = None
        self.is_slow = True
        self.on_file_accesses: Callable[[FileAccesses], None] | None = None
        """Receives the file accesses of the first `RECORDED_EVALUATION_COUNT` evaluations."""
        self._queue: deque[Job] = deque()
        self._last_batch_size = 0
        self._total_seconds = 0.0
        self._timed_count = 0

    @contextmanager
    def open_workers(self) -> Iterator[None]:
        """Start the workers that the settings require. A timeout requires at least one."""
        settings = self.settings
        worker_count = settings.workers or 1
        if worker_count > 1 or settings.timeout or settings.cluster is not None:
            create_function = partial(
                create_worker_function, self.problem.get_loader(), self.scorer.streams
            )
            self.pool = open_pool(create_function, worker_count, settings.cluster)
        try:
            yield
        finally:
            if self.pool:
                self.pool.close()

    def evaluate_batch(self, first_index: int, batch: Batch) -> Iterable[PartialResult]:
        """Evaluate `batch`, indexed from `first_index`, and return its parts as they finish."""
        if (
            self.pool
            or self.is_slow
            or (self.on_file_accesses and self._timed_count < RECORDED_EVALUATION_COUNT)
            or len(batch) * self._total_seconds > TARGET_JOB_SECONDS * self._timed_count
        ):
            self.submit_batch(first_index, batch)
            return self.iter_results()
        result = self.scorer(batch, first_index)  # a fast fitness bypasses the queue
        self._record_duration(result)
        if result.failures:
            return chain(self._handle_result(Job(first_index, batch), result), self.iter_results())
        return [(first_index, batch, result)]

    def evaluate_outside_budget(self, batch: Batch, first_index: int) -> BatchResult:
        """Discard all pending jobs, and evaluate `batch` with the streams from `first_index`."""
        self._queue.clear()
        if self.pool:
            self.pool.discard_pending_tasks()
        partial_results = sorted(self.evaluate_batch(first_index, batch), key=itemgetter(0))
        return BatchResult.concatenate([result for _, _, result in partial_results])

    def submit_batch(self, first_index: int, batch: Batch) -> None:
        """Enqueue `batch`, indexed from `first_index`, for `iter_results`."""
        self._queue.append(Job(first_index, batch))
        self._last_batch_size = len(batch)

    def iter_results(self) -> Iterator[PartialResult]:
        """Evaluate the submitted batches. The caller may submit more during the iteration."""
        queue, pool = self._queue, self.pool
        outcome: BatchResult | WorkerFailure
        while queue or (pool and pool.busy_count):
            if pool:
                with _isolate_random_state(pool):
                    self._fill_pool(pool)
                    job, outcome = self._collect_result(pool)
            else:
                job = self._pop_job()
                outcome = self._run_in_process(self._score_job, job)
            if isinstance(outcome, WorkerFailure):
                if len(job.batch) > 1:
                    queue.appendleft(job._replace(isolates_rows=True))
                    continue
                outcome = self._convert_worker_failure(outcome)
            self._record_duration(outcome)
            yield from self._handle_result(job, outcome)

    def run_local_searches(self, tasks: Iterable[LocalSearchTask]) -> Iterator[LocalSearchResult]:
        """Run `tasks`, and yield their results in the same order."""
        if self.pool:
            searches = self._run_searches_on_workers(self.pool, iter(tasks))
        else:
            run_search = partial(run_local_search, self.problem, self.scorer)
            searches = (self._run_in_process(run_search, task) for task in tasks)
        for search in searches:
            self._record_duration(search.result)
            yield search

    def _run_searches_on_workers(
        self, pool: Pool, tasks: Iterator[LocalSearchTask]
    ) -> Iterator[LocalSearchResult]:
        genome = self.problem.genome
        outcomes: dict[int, LocalSearchResult | WorkerFailure] = {}
        pending_tasks: deque[LocalSearchTask] = deque()
        while True:
            while len(pending_tasks) < PENDING_SEARCHES_PER_WORKER * pool.worker_count:
                if (task := next(tasks, None)) is None:
                    break
                pending_tasks.append(task)
                serialized_task = task._replace(genes=genome.dump(task.genes))
                pool.submit_task(
                    task.search_index, self._wrap_task(serialized_task), self.settings.timeout
                )
            if not pending_tasks:
                return
            task = pending_tasks.popleft()
            with _isolate_random_state(pool):
                while task.search_index not in outcomes:
                    outcomes.update([self._collect_result(pool)])
            outcome = outcomes.pop(task.search_index)
            if not isinstance(outcome, WorkerFailure):
                yield outcome._replace(batch=list(map(genome.load, outcome.batch)))
            elif self.skips_failures:
                yield LocalSearchResult([task.genes], self._convert_worker_failure(outcome), 0)
            else:
                raise EvaluationError.from_failure(genome.decode(task.genes), outcome.reason, "")

    def _score_job(self, job: Job) -> BatchResult:
        return self.scorer(job.batch, job.first_index, job.attempt, self.is_slow)

    def _run_in_process[T, R](self, function: Callable[[T], R], task: T) -> R:
        """Return `function(task)`, and report its file accesses during the first evaluations."""
        if not self.on_file_accesses or self._timed_count >= RECORDED_EVALUATION_COUNT:
            return function(task)
        result, accesses = call_with_recording(function, task)
        self.on_file_accesses(accesses)
        return result

    def _wrap_task(self, task: BatchTask | LocalSearchTask) -> WorkerTask:
        is_recorded = self.on_file_accesses and self._timed_count < RECORDED_EVALUATION_COUNT
        return RecordedTask(task) if is_recorded else task

    def _collect_result(self, pool: Pool) -> tuple[Any, Any]:
        """Return `pool.collect_result()`, and report the file accesses of a `RecordedTask`."""
        tag, outcome = pool.collect_result()
        if self.on_file_accesses and isinstance(outcome, RecordedResult):
            self.on_file_accesses(outcome.accesses)
            return tag, outcome.result
        return tag, outcome

    def _fill_pool(self, pool: Pool) -> None:
        """Submit jobs from the queue until every worker of `pool` is busy."""
        timeout = self.settings.timeout
        while self._queue and pool.busy_count < pool.worker_count:
            job = self._pop_job()
            rows = job.batch
            if not isinstance(rows, np.ndarray):
                rows = list(map(self.problem.genome.dump, rows))
            task = BatchTask(rows, job.first_index, job.attempt, self.is_slow)
            pool.submit_task(job, self._wrap_task(task), timeout * len(rows) if timeout else None)

    def _convert_worker_failure(self, failure: WorkerFailure) -> BatchResult:
        objective_count = self.problem.fitness.objective_count
        return BatchResult.from_failure(Failure(failure.reason), objective_count, failure.seconds)

    def _record_duration(self, result: BatchResult) -> None:
        self._total_seconds += result.seconds
        self._timed_count += len(result.scores)
        self.is_slow = self._total_seconds >= SLOW_EVALUATION_SECONDS * self._timed_count

    def _pop_job(self) -> Job:
        """Dequeue the rows for complete calls of the fitness, or for one call if it is slow."""
        job = self._queue.popleft()
        row_count = self.scorer.rows_per_call
        if job.isolates_rows:
            row_count = 1
        elif not (self.is_slow or self.settings.timeout):
            total_seconds = self._total_seconds + TIMER_RESOLUTION_SECONDS
            target_row_count = TARGET_JOB_SECONDS * self._timed_count / total_seconds
            if self.pool:
                rows_per_worker = self._last_batch_size / self.pool.worker_count
                target_row_count = min(target_row_count, rows_per_worker)
            row_count *= math.ceil(target_row_count / row_count)
        if row_count >= len(job.batch):
            return job
        self._requeue_remainder(job, row_count)
        return job._replace(batch=job.batch[:row_count])

    def _requeue_remainder(self, job: Job, start: int) -> None:
        remainder = job._replace(first_index=job.first_index + start, batch=job.batch[start:])
        self._queue.appendleft(remainder)

    def _handle_result(self, job: Job, result: BatchResult) -> Iterator[PartialResult]:
        """Yield the final rows of `result`, and requeue the other rows of `job`."""
        first_index, batch = job.first_index, job.batch
        evaluated_count = len(result)
        if evaluated_count < len(batch):
            self._requeue_remainder(job, evaluated_count)
        can_retry = job.attempt < self.retries
        failed_rows = sorted(result.failures)
        if not failed_rows or (self.skips_failures and not can_retry):
            yield first_index, batch[:evaluated_count], result
            return
        start = 0
        for stop in [*failed_rows, evaluated_count]:
            if start < stop:
                yield first_index + start, batch[start:stop], result[start:stop]
            start = stop + 1
        if not can_retry:
            solution = self.problem.genome.decode(convert_to_list(batch[failed_rows[0]]))
            raise EvaluationError.from_failure(solution, *result.failures[failed_rows[0]])
        for row in reversed(failed_rows):
            self._queue.appendleft(Job(first_index + row, batch[row : row + 1], job.attempt + 1))


def _isolate_random_state(pool: Pool) -> AbstractContextManager[None]:
    return preserve_random_state() if pool.uses_global_random else nullcontext()


def create_worker_function(
    load_problem: Callable[[], Problem], streams: RandomStreams
) -> Callable[[WorkerTask], BatchResult | LocalSearchResult | RecordedResult]:
    """Call `load_problem` in a worker, and return a function that runs tasks with `streams`."""
    problem = load_problem()
    scorer = Scorer(problem, streams)
    genome = problem.genome

    def run_task(task: BatchTask | LocalSearchTask) -> BatchResult | LocalSearchResult:
        if isinstance(task, LocalSearchTask):
            search = run_local_search(problem, scorer, task._replace(genes=genome.load(task.genes)))
            return search._replace(batch=list(map(genome.dump, search.batch)))
        rows, first_index, attempt, is_slow = task
        batch = rows if isinstance(rows, np.ndarray) else list(map(genome.load, rows))
        return scorer(batch, first_index, attempt, is_slow)

    def handle_task(task: WorkerTask) -> BatchResult | LocalSearchResult | RecordedResult:
        if isinstance(task, RecordedTask):
            return RecordedResult(*call_with_recording(run_task, task.task))
        return run_task(task)

    return handle_task

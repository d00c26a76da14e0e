"""Execution of one run of a comparison or a tuning, in this process or on a worker."""

import math
import os
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.planning import resolve_plan
from ga_plugins.core.result import Result
from ga_plugins.exceptions import PluginError, RunError
from ga_plugins.experiments.records import (
    MAX_VIOLATION,
    Front,
    Row,
    Settings,
    Trial,
    VerificationSolution,
)
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.plugins.loading import load_problem
from ga_plugins.runner.executors.pool import WorkerFailure
from ga_plugins.runner.run import Run
from ga_plugins.runner.synchronous import SynchronousRunner

TIMED_SNAPSHOT_GROWTH = 1.3
FRONT_SNAPSHOT_COUNT = 20  # over the budget of a run
RUNS_PER_DIAGNOSED_RUN = 10
MAX_DIAGNOSED_RUNS = 5  # of each variant on each instance
MAX_METRIC_ROWS = 50
MAX_VERIFICATION_GENES = 100  # a larger solution is recorded only in a variant's first run
SOLUTION_LINE_PREFIX = "The value was"  # the last line of an `EvaluationError`


class Task(NamedTuple):
    """The indices that identify one run."""

    instance: int
    variant: int
    run: int


class TrialRunner:
    """Execute tasks. Pickling omits the problems, which each worker loads once."""

    def __init__(
        self,
        problems: list[LoadedProblem],
        run_settings: Sequence[Sequence[Settings]] = (),
        run_count: int = 0,
    ) -> None:
        """Prepare `run_count` runs for each of `run_settings`, indexed by instance and variant.

        `problems` holds the loaded problem of each instance.
        """
        self._source = problems[0].source
        self._extensions = problems[0].extensions
        self._parameters = [problem.user_parameters for problem in problems]
        self._consistency_digests = [problem.get_consistency_digests() for problem in problems]
        self._run_settings = run_settings
        self._diagnosed_run_count = min(
            MAX_DIAGNOSED_RUNS, math.ceil(run_count / RUNS_PER_DIAGNOSED_RUN)
        )
        self._problems = dict(enumerate(problems))
        self._plans: dict[tuple[int, int], Plan] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_problems": {}, "_plans": {}}

    def __call__(self, task: Task) -> Trial:
        """Execute `task` with the settings of its variant."""
        key = task.instance, task.variant
        if key not in self._plans:
            settings = self._run_settings[task.instance][task.variant]
            self._plans[key] = self._resolve_plan(task.instance, settings)
        has_diagnostics = task.run < self._diagnosed_run_count
        return _execute_trial(task, self._plans[key], has_diagnostics)

    def execute_job(self, job: tuple[Task, Settings]) -> Trial:
        """Execute the task of `job` with the settings of `job`, and keep only its final result."""
        task, settings = job
        plan = self._resolve_plan(task.instance, settings)
        trial = _execute_trial(task, plan, has_diagnostics=False)
        return replace(trial, curve=[], fronts=trial.fronts[-1:])

    def _resolve_plan(self, instance_index: int, settings: Settings) -> Plan:
        if instance_index not in self._problems:
            parameters = self._parameters[instance_index]
            problem, _ = load_problem(self._source, [parameters], self._extensions)
            self._problems[instance_index] = problem
            problem.require_consistency(self._consistency_digests[instance_index])
        return resolve_plan(self._problems[instance_index], settings, classic=True)


def create_crashed_trial(task: Task, failure: WorkerFailure) -> Trial:
    """Return the record of `task`, whose worker ended with `failure`."""
    error = f"The run {failure.reason}."
    return Trial(*task, evaluation_count=0, seconds=failure.seconds, error=error)


def _execute_trial(task: Task, plan: Plan, has_diagnostics: bool) -> Trial:
    """Run `plan` with the seed of `task`, and record diagnostics if `has_diagnostics`."""
    plan = plan.replace_seed((plan.settings.seed or 0) + task.run)
    run = Run(plan, records_improvements=True)
    run.has_diagnostics &= has_diagnostics
    if plan.settings.seconds:
        run.clock = _get_cpu_time
        run.start_time = _get_cpu_time()
    recorder = _FrontRecorder(run)
    if plan.fitness.objective_count > 1:
        run.generation_callbacks.append(recorder.record_front)
    try:
        result = SynchronousRunner(run).execute_run()
    except Exception as error:
        return _create_failed_trial(task, run, error)

    improvements = [
        (evaluation_index, plan.fitness.convert_to_objectives(scores))
        for evaluation_index, scores in run.statistics.improvements or []
        if scores[0] == 0  # the violation
    ]
    fitness = math.nan if result.fitness is None else result.fitness
    if result.front and result.feasible:
        recorder.fronts[result.evaluations] = [row["fitness"] for row in result.front]
    has_verification = task.run == 0 or plan.genome.size <= MAX_VERIFICATION_GENES
    return Trial(
        *task,
        evaluation_count=result.evaluations,
        seconds=result.seconds,
        stop_reason=result.stop_reason,
        fitness=fitness if math.isfinite(fitness) else None,
        violation=min(result.violation or 0.0, MAX_VIOLATION),
        hitting_time=_find_hitting_time(plan, result, improvements),
        failure_count=result.failures,
        curve=[(index, score) for index, score in improvements if math.isfinite(score)],
        fronts=[
            (evaluation_count, finite_front)
            for evaluation_count, front in recorder.fronts.items()
            if (finite_front := _drop_infinite_points(front))
        ],
        verification_solution=_dump_verification_solution(run) if has_verification else None,
        is_noisy=result.noisy,
        generation_count=result.generations,
        duplicate_fraction=_compute_duplicate_fraction(run) if has_diagnostics else None,
        diagnostics=[*result.diagnostics, *_sample_metrics(run)] if has_diagnostics else [],
    )


def _create_failed_trial(task: Task, run: Run, error: Exception) -> Trial:
    """Return the record of `task`, whose `run` raised `error`."""
    text = str(error) if isinstance(error, RunError) else "".join(traceback.format_exception(error))
    text = text.strip()
    lines = [line for line in text.splitlines() if not line.startswith(SOLUTION_LINE_PREFIX)]
    return Trial(*task, run.state.evaluation_count, run.seconds, error=lines[-1], traceback=text)


def _find_hitting_time(
    plan: Plan, result: Result, improvements: Sequence[tuple[int, float]]
) -> int | None:
    """Return the index of the first of `improvements` at the goal of `plan`, or None.

    The fitness of `result` must be at the goal too. If it is noisy, that is a mean of
    re-evaluations, so that one outlier does not count as a hit.
    """
    goal = plan.settings.stop_fitness
    if goal is None or result.fitness is None or not result.feasible:
        return None
    sign = plan.fitness.signs[0]
    if sign * result.fitness <= sign * goal:
        return next((index for index, score in improvements if sign * score <= sign * goal), None)
    return None


def _drop_infinite_points(front: Front) -> Front:
    """Return the finite points of `front`. JSON has no infinity, and it adds no hypervolume."""
    return [point for point in front if all(map(math.isfinite, point))]


def _get_cpu_time() -> float:
    """Return the CPU seconds of this process and its finished subprocesses, such as a simulator."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def _compute_duplicate_fraction(run: Run) -> float | None:
    """Return the fraction of duplicates among the evaluations whose genes `run` has logged."""
    with suppress(PluginError):  # the genes cannot be dumped
        keys = [
            key
            for record in run.log.records
            if len(record.genes)
            for key in run.plan.genome.compute_keys(record.genes)
        ]
        return 1 - len(set(keys)) / max(len(keys), 1)
    return None


def _sample_metrics(run: Run) -> list[Row]:
    """Return the finite `ga_metrics` values of evenly spaced generations of `run`."""
    history = run.history
    stride = len(history.metrics) // MAX_METRIC_ROWS + 1
    rows = []
    for generation, metrics in history.metrics[::stride]:
        finite_metrics = {name: value for name, value in metrics.items() if math.isfinite(value)}
        evaluation_count = history.values[generation * len(history.columns) + 1]
        rows.append({"evaluations": evaluation_count, "metrics": finite_metrics})
    return rows


def _dump_verification_solution(run: Run) -> VerificationSolution | None:
    """Return the best individual of `run` in serializable form, or None if it has no such form."""
    for individual in run.get_best_individuals()[:1]:
        if all(map(math.isfinite, individual.scores)):
            with suppress(PluginError):  # the genes cannot be dumped
                genes = run.plan.genome.dump(individual.genes)
                return genes, list(individual.scores), individual.evaluation_index
    return None


class _FrontRecorder:
    """Record the feasible front at intervals, for hypervolumes once the reference is known."""

    def __init__(self, run: Run) -> None:
        self.fronts: dict[int, Front] = {}  # by evaluation count
        self._run = run
        self._next_evaluation_count = 0.0

    def record_front(self) -> None:
        run = self._run
        if run.state.evaluation_count < self._next_evaluation_count:
            return
        if run.plan.settings.evaluations:
            self._next_evaluation_count += run.budget / FRONT_SNAPSHOT_COUNT
        else:
            self._next_evaluation_count = TIMED_SNAPSHOT_GROWTH * run.state.evaluation_count
        run.statistics.merge_archive()
        individuals = run.statistics.get_front()
        if individuals and individuals[0].scores[0] == 0:  # the violation
            self.fronts[run.state.evaluation_count] = [
                run.plan.fitness.convert_to_objectives(individual.scores)
                for individual in individuals
            ]

"""Planning and execution of a tuning."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Annotated

from msgspec import Meta

from ga_plugins.api.layers import RATE_SETTINGS
from ga_plugins.api.planning import resolve_plan
from ga_plugins.exceptions import InputError, Interrupted, PluginError, RunError, note, spell
from ga_plugins.experiments.analysis.statistics import format_p_value
from ga_plugins.experiments.comparison.axes import partition_settings
from ga_plugins.experiments.instances import describe_instance, load_instances
from ga_plugins.experiments.records import Settings, Trial
from ga_plugins.experiments.request import pop_execution_settings, require_equal_budgets
from ga_plugins.experiments.storage.manifest import ResolvedExperiment
from ga_plugins.experiments.storage.schema import RangeSchema, TuningPhase
from ga_plugins.experiments.storage.store import TuningStore
from ga_plugins.experiments.trials import Task, TrialRunner, create_crashed_trial
from ga_plugins.experiments.tuning.race import Confirmation, Job, Medians, Race
from ga_plugins.experiments.tuning.result import Tuning, export_result, serialize_result
from ga_plugins.experiments.tuning.search_space import SearchSpace, serialize_range
from ga_plugins.experiments.tuning.trial_log import Executor, RunRequest, TrialLog
from ga_plugins.plugins.loaded_problem import get_parameters
from ga_plugins.plugins.loading import locate_problem
from ga_plugins.runner import display
from ga_plugins.runner.executors.factory import open_pool
from ga_plugins.runner.executors.pool import Pool, WorkerFailure, count_cores
from ga_plugins.settings import SEARCH_SETTINGS, split_parameters
from ga_plugins.utils.values import convert_to_json, convert_value, format_value

Budget = Annotated[int, Meta(ge=30, le=100_000)]
MIN_RUNS_PER_INSTANCE = 10
INSTANCE_INDEPENDENT_SETTINGS = ("algorithm", "improve")  # others' defaults vary by instance
RECOMMENDED_SETTINGS = (*SEARCH_SETTINGS, "engine", "cache")


class Tuner:
    """A validated tuning that is ready to execute."""

    def __init__(
        self,
        problem: object,
        request: Settings,
        extensions: object,
        record_files: bool,
        saved_ranges: Mapping[str, RangeSchema] = frozendict(),
    ) -> None:
        """Load `problem` with `extensions`, and validate the keywords of `tune` in `request`.

        If `record_files` is true, record the files that the problem reads. `saved_ranges` is the
        search space of the tuning being resumed.
        """
        settings = dict(request)
        source = locate_problem(problem, record_files)
        self.problem_name = source.name
        self.execution_settings = pop_execution_settings(settings)
        self._budget = convert_value(settings.pop("budget"), Budget, spell("budget"))
        require_equal_budgets(settings, extra_forbidden_names=["seconds"])
        parameter_options = get_parameters(source)
        parameters, search_settings = split_parameters(settings, parameter_options)
        self._space = SearchSpace(search_settings)
        self._space.restore_steps(saved_ranges)
        shared_settings, _, varied_parameters = partition_settings(
            parameters | self._space.fixed_settings, parameter_options
        )
        instances = load_instances(
            source, shared_settings, varied_parameters, extensions, record_files
        )
        min_budget = MIN_RUNS_PER_INSTANCE * len(instances)
        if self._budget < min_budget:
            raise InputError(
                f"{spell('budget')} must be at least {min_budget} for {len(instances)} instances, "
                f"got {self._budget}."
            )
        self._seed: int = shared_settings["seed"]
        self._instances = instances
        self.problems = [instance.problem for instance in instances]
        self._plans = [
            resolve_plan(instance.problem, instance.base_settings, classic=True)
            for instance in instances
        ]
        self._space.add_default_dimensions(self._plans[0])
        self._instance_records = list(map(describe_instance, instances, self._plans, strict=True))
        self._last_error: InputError | None = None
        self._trials: list[Trial] = []
        self.experiment = ResolvedExperiment(
            problems=self.problems,
            plans=[[plan] for plan in self._plans],
            experiment_settings={"budget": self._budget},
            search_space={
                name: serialize_range(dimension)
                for name, dimension in self._space.dimensions.items()
            },
        )

    def execute_tuning(self, store: TuningStore | None, progress: bool | None) -> Tuning:
        """Execute the runs that `store` lacks and save the result. `progress` shows a status."""
        try:
            confirmation = self._run_race(store, progress)
        except KeyboardInterrupt:
            note(f"Interrupted. {store.describe_resume()}" if store else "Interrupted.")
            raise Interrupted from None
        if not confirmation.settings and self._last_error:
            raise self._last_error
        candidate = self._expand_settings(confirmation.settings)
        starting = self._expand_settings({})
        defaults = self._plans[0].describe()
        candidate_defaults = {name: defaults[name] for name in candidate}
        tuning = Tuning(
            problem=self.problem_name,
            settings=candidate if confirmation.is_improved else starting,
            improved=confirmation.is_improved,
            runs=len(self._trials),
            verdict=_format_verdict(confirmation),
            candidate=candidate,
            starting=_omit_inactive(candidate_defaults | starting, defaults),
            a12=confirmation.a12,
            p=confirmation.p_value,
            seed=self._seed,
            directory=store.directory if store else None,
            extensions=[extension.reference for extension in self.problems[0].extensions],
        )
        if store:
            store.save([serialize_result(tuning)])
            export_result(tuning, store)
        return tuning

    def _run_race(self, store: TuningStore | None, progress: bool | None) -> Confirmation:
        runner = TrialRunner(self.problems)
        worker_count = self.execution_settings.get("workers") or count_cores()
        cluster = self.execution_settings.get("cluster")
        show_progress = display.is_in_notebook() if progress is None else progress
        with ExitStack() as stack:
            pool = None
            if worker_count > 1 or cluster is not None:
                pool = open_pool(partial(_get_worker_function, runner), worker_count, cluster)
                stack.enter_context(closing(pool))
            if show_progress:
                stack.enter_context(display.show_live_text(self._format_status))
            execute = partial(_execute_runs, runner, pool)
            log = TrialLog(store, self.problems, execute) if store else None
            race: Race = Race(
                self._instance_records, lambda jobs: self._run_jobs(jobs, race.phase, execute, log)
            )
            return race.tune_settings(self._space, self._budget, self._seed, self._is_valid)

    def _format_status(self) -> str:
        return f"{len(self._trials):,} of {self._budget:,} runs"

    def _is_valid(self, tuned_settings: Settings) -> bool:
        return self._get_effective_settings(tuned_settings) is not None

    def _get_effective_settings(self, tuned_settings: Settings) -> Settings | None:
        """Return the fixed and `tuned_settings` that the algorithm uses, or None if invalid."""
        try:
            for instance in self._instances:
                run_settings = instance.base_settings | tuned_settings
                plan = resolve_plan(instance.problem, run_settings, strict=False, classic=True)
        except PluginError:
            raise
        except InputError as error:
            self._last_error = error
            return None
        settings = self._space.fixed_settings | tuned_settings
        return {
            name: value for name, value in settings.items() if name not in plan.ignored_settings
        }

    def _expand_settings(self, tuned_settings: Settings) -> Settings:
        """Add the defaults to `tuned_settings`, so that `run` resolves the same algorithm."""
        settings = self._get_effective_settings(tuned_settings) or {}
        instance = self._instances[0]
        run_settings = instance.base_settings | settings
        plan = resolve_plan(instance.problem, run_settings, strict=False, classic=True)
        resolved_settings = plan.describe()
        default_names = (
            SEARCH_SETTINGS if len(self.problems) == 1 else INSTANCE_INDEPENDENT_SETTINGS
        )
        defaults = {
            name: value
            for name, value in resolved_settings.items()
            if name in default_names and value is not None
        }
        explicit = {name: value for name, value in settings.items() if name in RECOMMENDED_SETTINGS}
        return _omit_inactive(defaults | explicit, resolved_settings)

    def _run_jobs(
        self, jobs: Sequence[Job], phase: TuningPhase, execute: Executor, log: TrialLog | None
    ) -> list[Trial]:
        """Return a trial for each of the `jobs` of `phase`, from `log` or else from `execute`."""
        first_index = len(self._trials)
        requests = [self._create_request(job, index) for index, job in enumerate(jobs, first_index)]
        trials = log.get_trials(requests, phase) if log else execute(requests)
        self._trials += sorted(trials, key=lambda trial: trial.variant_index)
        if all(trial.error for trial in self._trials):
            details = self._trials[0].traceback or self._trials[0].error
            raise RunError(f"The starting settings fail.\n{details}")
        return self._trials[first_index:]

    def _create_request(self, job: Job, sequence_index: int) -> RunRequest:
        """Return the request for `job`. Its variant index is `sequence_index`."""
        tuned_settings, round_index = job
        run_index, instance_index = divmod(round_index, len(self._instances))
        effective_settings = self._get_effective_settings(tuned_settings) or {}
        unused_names = (self._space.fixed_settings | tuned_settings).keys() - effective_settings
        settings = self._instances[instance_index].base_settings | tuned_settings
        run_settings = {name: value for name, value in settings.items() if name not in unused_names}
        task = Task(instance_index, sequence_index, run_index)
        return RunRequest(task, convert_to_json(tuned_settings), run_settings)


def _get_worker_function(runner: TrialRunner) -> Callable[[tuple[Task, Settings]], Trial]:
    return runner.execute_job


def _execute_runs(
    runner: TrialRunner, pool: Pool | None, requests: Sequence[RunRequest]
) -> Iterator[Trial]:
    """Yield the trial of each of `requests` as it finishes, from `pool` or else from `runner`."""
    pending_jobs = deque((request.task, request.run_settings) for request in requests)
    if pool is None:
        yield from map(runner.execute_job, pending_jobs)
        return
    while pending_jobs or pool.busy_count:
        while pending_jobs and pool.busy_count < pool.worker_count:
            task, settings = pending_jobs.popleft()
            pool.submit_task(task, (task, settings))
        task, result = pool.collect_result()
        yield create_crashed_trial(task, result) if isinstance(result, WorkerFailure) else result


def _omit_inactive(settings: Settings, resolved_settings: Settings) -> Settings:
    """Return `settings` without those that have no effect under `resolved_settings`.

    These are the unused ones, the rate of an absent operator, and an operator whose rate is 0.
    """
    inactive_names = {name for name in settings if resolved_settings[name] is None}
    for operator_name, rate_name in RATE_SETTINGS.items():
        if str(resolved_settings[operator_name]).lower() == "none" and operator_name in settings:
            inactive_names.add(rate_name)
        elif resolved_settings[rate_name] == 0 and rate_name in settings:
            inactive_names.add(operator_name)
    return {name: value for name, value in settings.items() if name not in inactive_names}


def _describe_medians(medians: Medians) -> str:
    if not math.isnan(medians.hitting_time):
        return f"the goal after {medians.hitting_time:,.10g} evaluations"
    if math.isnan(medians.fitness):
        return "no feasible solution"
    return f"a fitness of {format_value(medians.fitness)}"


def _format_verdict(confirmation: Confirmation) -> str:
    evidence = (
        f"beat the starting settings {confirmation.a12:.0%} of the time on "
        f"{confirmation.round_count} fresh seeds (p = {format_p_value(confirmation.p_value)})"
    )
    if confirmation.medians:
        tuned, starting = map(_describe_medians, confirmation.medians)
        evidence += f". Their median run reached {tuned}, against {starting}"
    if confirmation.is_improved:
        return f"Improved: the tuned settings {evidence}."
    return (
        f"No gain is confirmed, so the starting settings stay. The best that were found {evidence}."
    )

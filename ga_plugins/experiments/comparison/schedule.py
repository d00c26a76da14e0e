"""Scheduling and execution of a comparison's runs: all of them, or those that a race needs."""

from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from importlib import import_module
from threading import Thread
from time import perf_counter

from ga_plugins.experiments.analysis.ranking import get_test_schedule, rank_instance
from ga_plugins.experiments.comparison.experiment import Experiment
from ga_plugins.experiments.records import Design, Settings, Trial
from ga_plugins.experiments.trials import Task, TrialRunner, create_crashed_trial
from ga_plugins.runner import display
from ga_plugins.runner.executors.factory import spread
from ga_plugins.runner.executors.pool import count_cores


def find_outstanding_runs(design: Design, trials: list[Trial]) -> tuple[list[Task], int]:
    """Return the next tasks of `design` that `trials` lack, and the most runs that can follow."""
    finished = {(trial.instance_index, trial.variant_index, trial.run_index) for trial in trials}
    active_indices = list(range(len(design.variants)))
    for run_count in get_test_schedule(design):
        # Ordered by run index, so that the elapsed time predicts the remaining time.
        tasks = [
            task
            for run_index in range(run_count)
            for instance_index in range(len(design.instances))
            for variant_index in active_indices
            if (task := Task(instance_index, variant_index, run_index)) not in finished
        ]
        if tasks:
            return tasks, (design.run_count - run_count) * len(active_indices)
        if run_count < design.run_count:
            stage_trials = [trial for trial in trials if trial.run_index < run_count]
            is_unbeaten = rank_instance(design, 0, stage_trials).is_unbeaten
            active_indices = [index for index in active_indices if is_unbeaten[index]]
            if len(active_indices) == 1:
                break
    return [], 0


def execute_outstanding_runs(
    experiment: Experiment,
    trials: list[Trial],
    on_trial: Callable[[Trial], None],
    execution_settings: Settings,
    show_progress: bool,
    preloaded_modules: Sequence[str],
) -> None:
    """Execute the runs of `experiment` that `trials` lack, and append them to `trials`.

    `on_trial` receives each one as it finishes. `execution_settings` holds `workers` or `cluster`,
    and `show_progress` enables the status line. If workers execute the runs, this process imports
    `preloaded_modules` meanwhile.
    """
    runner = TrialRunner(experiment.problems, experiment.run_settings, experiment.design.run_count)
    workers = execution_settings.get("workers")
    cluster = execution_settings.get("cluster")
    uses_workers = cluster is not None or (workers or count_cores()) > 1
    importer = Thread(target=_import_modules, args=[preloaded_modules], daemon=True)
    start_time = perf_counter()
    initial_count = len(trials)
    total_count = 0

    def format_status() -> str:
        status = f"{len(trials):,} of {total_count:,} runs"
        fraction = (len(trials) - initial_count) / max(total_count - initial_count, 1)
        if not fraction:
            return status
        remaining_time = display.format_remaining_time(perf_counter() - start_time, fraction)
        return f"{status}, {remaining_time} left"

    with display.show_live_text(format_status) if show_progress else nullcontext():
        while True:
            tasks, max_later_count = find_outstanding_runs(experiment.design, trials)
            if not tasks:
                break
            total_count = len(trials) + len(tasks) + max_later_count
            with closing(spread(runner, tasks, workers, cluster, create_crashed_trial)) as results:
                for _, trial in results:
                    on_trial(trial)
                    trials.append(trial)
                    if uses_workers and importer.ident is None:
                        importer.start()
            if importer.ident is not None:
                importer.join()


def _import_modules(names: Sequence[str]) -> None:
    for name in names:
        import_module(name)

"""Creation of a pool, and the parallel map over one."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from functools import partial

from ga_plugins.exceptions import InputError, RunError
from ga_plugins.runner.executors.pool import Pool, WorkerFailure, count_cores
lazy from ga_plugins.runner.executors.cluster import ClusterPool
lazy from ga_plugins.runner.executors.local import LocalPool
lazy from ga_plugins.runner.executors.serialization import serialize_object

MAX_WORKER_COUNT = 512


def open_pool(create_function: Callable[[], object], workers: int, cluster: object = None) -> Pool:
    """Return a pool on `cluster`, or of `workers` local processes if `cluster` is None.

    Each process calls `create_function` once, and applies the returned function to its tasks.
    """
    setup = serialize_object(create_function)
    return LocalPool(setup, workers) if cluster is None else ClusterPool(setup, cluster)


def spread[T, R](
    function: Callable[[T], R],
    tasks: Iterable[T],
    workers: int | None = None,
    cluster: object = None,
    lost: Callable[[T, WorkerFailure], R] | None = None,
) -> Generator[tuple[T, R]]:
    """Yield `(task, function(task))` for each of `tasks`, in the order of completion.

    The tasks run on `cluster`, or else in `workers` processes, by default one per core. A task
    that terminates its worker raises RunError, unless `lost(task, failure)` supplies its result.
    """
    if workers is not None and not 1 <= workers <= MAX_WORKER_COUNT:
        raise InputError(f"workers must be from 1 to {MAX_WORKER_COUNT}, got {workers}.")
    workers = workers or count_cores()
    if workers == 1 and cluster is None:
        yield from ((task, function(task)) for task in tasks)
        return
    remaining_tasks = iter(tasks)
    with closing(open_pool(partial(_get_argument, function), workers, cluster)) as pool:
        while True:
            idle_count = pool.worker_count - pool.busy_count
            for _, task in zip(range(idle_count), remaining_tasks, strict=False):
                pool.submit_task(task, task)
            if not pool.busy_count:
                return
            task, result = pool.collect_result()
            if isinstance(result, WorkerFailure):
                if lost is None:
                    raise RunError(f"A task {result.reason}.")
                result = lost(task, result)
            yield task, result


def _get_argument[T](argument: T) -> T:
    return argument

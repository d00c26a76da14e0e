"""Workers on a Dask cluster.

Dask only transports the tasks. Each Dask thread forwards them to a `WorkerProcess`, so timeouts,
crashes and seeds behave as they do locally, and a crash never terminates a Dask worker.
"""

import math
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Any

lazy import distributed

from ga_plugins.exceptions import InputError, RunError, note
from ga_plugins.runner.executors.pool import Pool, TaskFuture, WorkerFailure

TIMEOUT_SECONDS = 10.0
"""The timeout for connecting to the scheduler, and the delay before reporting no workers."""
CLOSE_TIMEOUT_SECONDS = 2
HEALTH_CHECK_INTERVAL_SECONDS = 1
TASKS_PER_THREAD = 2  # one task runs while the next is in transit


def _connect_client(cluster: object) -> tuple[distributed.Client, bool]:
    """Return `(client, owns_client)` for `cluster`, a client or a scheduler address."""
    try:
        client_type = distributed.Client
    except ImportError:
        raise InputError(
            "The cluster setting requires Dask. "
            "Install the `cluster` extra, or run `pip install distributed`."
        ) from None
    if isinstance(cluster, client_type):
        return cluster, False
    try:
        return client_type(cluster, timeout=TIMEOUT_SECONDS, set_as_default=False), True
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {cluster}: {error}") from None


def count_threads(cluster: object) -> int:
    """Return the total thread count of the workers of `cluster`."""
    client, owns_client = _connect_client(cluster)
    try:
        return sum(client.nthreads().values())
    finally:
        if owns_client:
            client.close(timeout=CLOSE_TIMEOUT_SECONDS)


class ClusterPool(Pool):
    """A pool on `cluster` whose processes are initialized with the message `setup`."""

    uses_global_random = True

    def __init__(self, setup: bytes, cluster: object) -> None:
        super().__init__()
        self._client, self._owns_client = _connect_client(cluster)
        self._pool_id = uuid.uuid4().hex
        # Unlike scattered data, a task's result can be recomputed if its worker dies.
        self._setup_future = self._client.submit(bytes, setup, pure=False)
        self._futures: set[TaskFuture] = set()
        self._relay_function = _create_relay_function()
        self._last_worker_time = self._last_check_time = time.monotonic()
        self._update_worker_count()

    def _update_worker_count(self) -> None:
        try:
            thread_count = sum(self._client.nthreads().values())
        except Exception as error:
            raise RunError(f"Lost the connection to the Dask scheduler: {error}") from None
        self.worker_count = TASKS_PER_THREAD * max(thread_count, 1)
        self._last_check_time = time.monotonic()
        if thread_count:
            self._last_worker_time = self._last_check_time
        elif self._last_check_time - self._last_worker_time > TIMEOUT_SECONDS:
            note("The Dask cluster has no worker. Waiting for one; Ctrl-C stops and saves.")
            self._last_worker_time = math.inf  # report each period without workers only once

    def _check_health(self) -> None:
        if time.monotonic() - self._last_check_time > HEALTH_CHECK_INTERVAL_SECONDS:
            self._update_worker_count()

    def _start_task(self, task: bytes, timeout: float | None) -> TaskFuture:
        self._check_health()
        # Without pure=False, Dask would merge equal tasks of a noisy fitness.
        future: TaskFuture = self._client.submit(
            self._relay_function, self._pool_id, self._setup_future, task, timeout, pure=False
        )
        self._futures.add(future)
        return future

    def _get_result(self, future: TaskFuture) -> object:
        self._futures.discard(future)
        try:
            while True:
                # Dask recomputes a result that was lost with its worker, once it has a worker.
                with suppress(TimeoutError):
                    return future.result(timeout=TIMEOUT_SECONDS / 2)
                self._update_worker_count()
        except InputError, RunError:
            raise
        except distributed.KilledWorker:
            return WorkerFailure("crashed each Dask worker that it was assigned to", 0.0)
        except Exception as error:
            raise RunError(f"The Dask cluster failed: {error!r}") from None

    def close(self) -> None:
        with suppress(Exception):  # the pool may be closing because the cluster has failed
            if self._client.status == "running":
                self._client.cancel([*self._futures, self._setup_future])
                self._client.run(
                    self._relay_function,
                    self._pool_id,
                    on_error="ignore",
                    callback_timeout=CLOSE_TIMEOUT_SECONDS,
                )
        if self._owns_client:
            self._client.close(timeout=CLOSE_TIMEOUT_SECONDS)


def _create_relay_function() -> Callable[..., object]:
    # A function that a Dask worker cannot unpickle would hang the cluster. A nested function is
    # pickled by value, and the import in its body fails as an ordinary task error.
    def ga_plugins_task(pool_id: str, *task_arguments: Any) -> object:
        from ga_plugins.runner.executors import dask_relay

        if task_arguments:
            return dask_relay.run_task(pool_id, *task_arguments)
        dask_relay.close_processes(pool_id)
        return None

    return ga_plugins_task

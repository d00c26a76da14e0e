"""The base class of local pools and cluster pools."""

import os
import pickle
from abc import ABC, abstractmethod
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple
lazy from concurrent.futures import Future

POLL_INTERVAL_SECONDS = 0.25

type TaskFuture = Future[object]
"""A standard future, or a Dask future, which has the same methods."""


class WorkerFailure(NamedTuple):
    """The result of a task that terminated its process or exceeded its timeout."""

    reason: str
    seconds: float


class Pool(ABC):
    """Apply one function, which each worker creates once, to many tasks."""

    worker_count: int
    """The number of pending tasks that keeps every worker busy."""
    uses_global_random = False
    """Whether the pool's threads draw from `random` while they transport tasks."""

    def __init__(self) -> None:
        self.busy_count = 0
        self._completed: SimpleQueue[tuple[object, TaskFuture]] = SimpleQueue()

    def submit_task(self, tag: object, task: object, timeout: float | None = None) -> None:
        """Start `task` with `timeout` in seconds. `collect_result` identifies it by `tag`."""
        self.busy_count += 1
        completed = self._completed  # `discard_pending_tasks` replaces the attribute
        future = self._start_task(pickle.dumps(task), timeout)
        future.add_done_callback(lambda future: completed.put((tag, future)))

    def collect_result(self) -> tuple[Any, Any]:
        """Wait for the next task to finish, and return its tag and result or `WorkerFailure`."""
        while True:
            try:
                tag, future = self._completed.get(timeout=POLL_INTERVAL_SECONDS)
            except Empty:
                self._check_health()
            else:
                self.busy_count -= 1
                return tag, self._get_result(future)

    def discard_pending_tasks(self) -> None:
        """Ignore the results of all tasks that have been submitted so far."""
        self.busy_count = 0
        self._completed = SimpleQueue()

    def _check_health(self) -> None:  # noqa: B027
        """Raise RunError if the pending tasks can no longer finish."""

    def _get_result(self, future: TaskFuture) -> object:
        return future.result()

    @abstractmethod
    def _start_task(self, task: bytes, timeout: float | None) -> TaskFuture:
        """Start the pickled `task` with `timeout` in seconds, and return its future."""

    @abstractmethod
    def close(self) -> None:
        """Terminate the worker processes immediately."""


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1

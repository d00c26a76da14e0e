"""The code that runs on a Dask worker, and forwards each task to a `WorkerProcess`."""

import threading
import time
from typing import NamedTuple

from ga_plugins.runner.executors.process import WorkerProcess

IDLE_TIMEOUT_SECONDS = 600.0
"""A process that is idle for longer is assumed to belong to a killed run, and is closed."""


class _ProcessStatus(NamedTuple):
    pool_id: str
    idle_since: float | None
    """None while the process runs a task."""


_lock = threading.Lock()
_statuses: dict[WorkerProcess, _ProcessStatus] = {}


def run_task(pool_id: str, setup: bytes, task: bytes, timeout: float | None) -> object:
    """Run `task` with `timeout` in an idle process of `pool_id`, or in a new one from `setup`."""
    with _lock:
        process = _find_idle_process(pool_id) or WorkerProcess(setup)
        _statuses[process] = _ProcessStatus(pool_id, None)
        for other_process, (_, idle_since) in list(_statuses.items()):
            if idle_since is not None and time.monotonic() - idle_since > IDLE_TIMEOUT_SECONDS:
                other_process.close()
                del _statuses[other_process]
    try:
        return process.run_task(task, timeout)
    finally:
        with _lock:
            if process in _statuses:
                _statuses[process] = _ProcessStatus(pool_id, time.monotonic())


def _find_idle_process(pool_id: str) -> WorkerProcess | None:
    for process, status in _statuses.items():
        if status.pool_id == pool_id and status.idle_since is not None:
            return process
    return None


def close_processes(pool_id: str) -> None:
    """Terminate all processes of `pool_id` on this Dask worker."""
    with _lock:
        for process, status in list(_statuses.items()):
            if status.pool_id == pool_id:
                process.close()
                del _statuses[process]

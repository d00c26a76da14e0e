"""Workers on the local machine."""

from concurrent.futures import ThreadPoolExecutor
from queue import LifoQueue

from ga_plugins.exceptions import InputError
from ga_plugins.runner.executors import worker_main
from ga_plugins.runner.executors.pool import Pool, TaskFuture
from ga_plugins.runner.executors.process import WorkerProcess


class LocalPool(Pool):
    """A pool of `worker_count` processes that are initialized with the message `setup`.

    One thread waits for each process, so a crash or a timeout affects only one task.
    """

    def __init__(self, setup: bytes, worker_count: int) -> None:
        if worker_main.is_loading:
            raise InputError(
                "The problem's file starts workers when it is imported, so each worker would "
                'start more. Put that call under `if __name__ == "__main__":`.'
            )
        super().__init__()
        self.worker_count = worker_count
        self._processes = [WorkerProcess(setup) for _ in range(worker_count)]
        self._idle_processes: LifoQueue[WorkerProcess] = LifoQueue()
        for process in self._processes:
            self._idle_processes.put(process)
        self._thread_pool = ThreadPoolExecutor(worker_count)

    def _start_task(self, task: bytes, timeout: float | None) -> TaskFuture:
        return self._thread_pool.submit(self._run_task, task, timeout)

    def _run_task(self, task: bytes, timeout: float | None) -> object:
        process = self._idle_processes.get()
        try:
            return process.run_task(task, timeout)
        finally:
            self._idle_processes.put(process)

    def close(self) -> None:
        for process in self._processes:
            process.close()
        self._thread_pool.shutdown(cancel_futures=True)

"""The parent's handle on one worker process.

The worker is a plain subprocess. The spawn method of multiprocessing would run the user's script
again, leave a resource tracker running, and refuse to start inside a Dask worker.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from time import perf_counter

from ga_plugins.exceptions import InputError, RunError
from ga_plugins.runner.executors import worker_main
from ga_plugins.runner.executors.pool import WorkerFailure
from ga_plugins.runner.executors.worker_main import Status, receive_message, send_message

THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "BLIS_NUM_THREADS",
)
IMPORT_ROOT = str(Path(__file__).parents[3])
"""The directory that contains the package, for a worker whose sys.path lacks it."""


class WorkerProcess:
    """Run one task at a time, in a process that is initialized with the message `setup`.

    The process starts with the first task, and restarts after a crash or a timeout.
    """

    def __init__(self, setup: bytes) -> None:
        self._setup = setup
        self._child: subprocess.Popen[bytes] | None = None
        self._sentinel_fd: int | None = None
        """The write end of a pipe. On Linux, closing it kills the child's process group."""
        self._is_closed = False
        self._lock = threading.Lock()

    def run_task(self, task: bytes, timeout: float | None) -> object:
        """Return the result of the pickled `task`, or a `WorkerFailure`.

        `timeout` is in seconds, and excludes the start of the process.
        """
        child = self._child
        if child is None or child.poll() is not None:
            child = self._start_child()
            setup_result = self._exchange_messages(child, self._setup, None)
            if isinstance(setup_result, WorkerFailure):
                raise RunError(f"A worker {setup_result.reason} while it loaded the problem.")
        return self._exchange_messages(child, task, timeout)

    def _start_child(self) -> subprocess.Popen[bytes]:
        self._terminate_child()
        # The thread pools of numerical libraries would oversubscribe the cores.
        environment = dict.fromkeys(THREAD_COUNT_VARIABLES, "1") | dict(os.environ)
        code = (
            f"import sys; sys.path.append({IMPORT_ROOT!r}); "
            f"import {worker_main.__name__} as worker; worker.main()"
        )
        with self._lock:
            if self._is_closed:
                raise RunError("Cannot run a task: the pool is closed.")
            read_fd, self._sentinel_fd = os.pipe()
            try:
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-c", code, str(read_fd)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=environment,
                    pass_fds=[read_fd] if sys.platform == "linux" else [],
                    # A new process group receives no Ctrl-C, and can be killed as a whole.
                    start_new_session=True,
                )
            finally:
                os.close(read_fd)
            return self._child

    def _exchange_messages(
        self, child: subprocess.Popen[bytes], request: bytes, timeout: float | None
    ) -> object:
        assert child.stdin and child.stdout
        start_time = perf_counter()
        timer = threading.Timer(timeout, _kill_process_group, [child]) if timeout else None
        if timer:
            timer.start()
        try:
            send_message(child.stdin, request)
            status, payload = pickle.loads(receive_message(child.stdout))
        except EOFError, OSError, ValueError:
            seconds = perf_counter() - start_time
            self._terminate_child()
            if timeout and seconds >= timeout:
                return WorkerFailure(f"timed out after {timeout:g} s", seconds)
            exit_code = child.returncode
            cause = signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
            return WorkerFailure(f"crashed its process ({cause})", seconds)
        finally:
            if timer:
                timer.cancel()
                timer.join()
        if timeout and perf_counter() - start_time >= timeout:
            self._terminate_child()  # the timer may have fired after the response was sent
        if status is Status.INPUT_ERROR:
            raise InputError(payload)
        if status is Status.ERROR:
            raise RunError(f"A worker failed.\n{payload}")
        return payload

    def _terminate_child(self) -> None:
        with self._lock:
            child, self._child = self._child, None
            sentinel_fd, self._sentinel_fd = self._sentinel_fd, None
            if child:
                _kill_process_group(child)
                child.wait()
                for pipe in filter(None, (child.stdin, child.stdout)):
                    with suppress(OSError):
                        pipe.close()
            if sentinel_fd is not None:
                os.close(sentinel_fd)

    def close(self) -> None:
        """Terminate the process, and reject further tasks."""
        self._is_closed = True
        self._terminate_child()


def _kill_process_group(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":  # its job object terminates the processes that it started
            child.kill()
        else:
            os.killpg(child.pid, signal.SIGKILL)

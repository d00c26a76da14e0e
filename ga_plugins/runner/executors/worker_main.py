"""The entry point of a worker process, which creates one function and applies it to each task."""

import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from enum import Enum, auto
from queue import SimpleQueue
from typing import IO
lazy import ctypes
lazy import fcntl

from ga_plugins.exceptions import InputError
from ga_plugins.runner.executors.serialization import deserialize_object

HEADER_BYTES = 8
STDIN_FD, STDOUT_FD, STDERR_FD = 0, 1, 2

# From the Windows API. JOBOBJECT_EXTENDED_LIMIT_INFORMATION is viewed as 32-bit words.
JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000
LIMIT_INFORMATION_WORD_COUNT = 36
LIMIT_FLAGS_WORD_INDEX = 4
CURRENT_PROCESS_HANDLE = -1

is_loading = False
"""Whether this process is a worker that is importing the user's code."""


class Status(Enum):
    """The first item of a response. The second is the result, or the text of the error."""

    OK = auto()
    INPUT_ERROR = auto()
    ERROR = auto()


def send_message(pipe: IO[bytes], message: bytes) -> None:
    """Write `message` to `pipe`, prefixed with its length."""
    pipe.write(len(message).to_bytes(HEADER_BYTES) + message)
    pipe.flush()


def receive_message(pipe: IO[bytes]) -> bytes:
    """Read one message from `pipe`. Raise EOFError if the other end is closed."""
    size = int.from_bytes(pipe.read(HEADER_BYTES))
    message = pipe.read(size)
    if not size or len(message) < size:
        raise EOFError
    return message


def main() -> None:
    # Redirect the standard streams, so that the user's code cannot corrupt the messages.
    request_pipe = os.fdopen(os.dup(STDIN_FD), "rb")
    response_pipe = os.fdopen(os.dup(STDOUT_FD), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN_FD)
    os.dup2(STDERR_FD, STDOUT_FD)
    sys.stdout = sys.stderr
    if sys.platform == "linux":
        _kill_group_on_close(int(sys.argv[1]))
    if sys.platform == "win32":
        _join_job_object()
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(request_pipe, requests), daemon=True).start()

    function: Callable[[object], object]

    def load_function(request: bytes) -> None:
        global is_loading
        nonlocal function
        is_loading = True
        function = deserialize_object(request)()
        is_loading = False

    def run_task(request: bytes) -> object:
        return function(pickle.loads(request))

    send_message(response_pipe, _create_response(load_function, requests.get()))
    while True:
        send_message(response_pipe, _create_response(run_task, requests.get()))


def _create_response(handler: Callable[[bytes], object], request: bytes) -> bytes:
    """Pickle `handler(request)`. An exception is sent as text, as it may not be picklable."""
    try:
        return pickle.dumps((Status.OK, handler(request)))
    except InputError as error:
        return pickle.dumps((Status.INPUT_ERROR, str(error)))
    except BaseException:
        return pickle.dumps((Status.ERROR, traceback.format_exc()))


def _read_requests(pipe: IO[bytes], requests: SimpleQueue[bytes]) -> None:
    try:
        while True:
            requests.put(receive_message(pipe))
    except EOFError:  # the parent has exited
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)


def _kill_group_on_close(sentinel_fd: int) -> None:
    """Make the kernel kill this process group when the other end of `sentinel_fd` closes.

    The reader thread cannot do that while the fitness runs C code that holds the GIL.
    """
    fcntl.fcntl(sentinel_fd, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(sentinel_fd, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(sentinel_fd, fcntl.F_SETFL, os.O_ASYNC)


def _join_job_object() -> None:
    """Join a new Windows job object, which terminates all its processes when this one exits."""
    kernel32 = vars(ctypes)["WinDLL"]("kernel32")
    kernel32.CreateJobObjectW.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel32.CreateJobObjectW(None, None))
    limits = (ctypes.c_uint32 * LIMIT_INFORMATION_WORD_COUNT)()
    limits[LIMIT_FLAGS_WORD_INDEX] = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
    kernel32.SetInformationJobObject(
        job, JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, limits, ctypes.sizeof(limits)
    )
    kernel32.AssignProcessToJobObject(job, ctypes.c_void_p(CURRENT_PROCESS_HANDLE))

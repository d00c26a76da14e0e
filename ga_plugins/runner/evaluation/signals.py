"""Signal handling that stops a run even if a bare `except:` in the fitness catches Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

received_signals: list[int] = []
"""Each caller of user code checks this list after the call."""


def _handle_signal(signal_number: int, frame: object) -> None:
    received_signals.append(signal_number)
    raise KeyboardInterrupt


@contextmanager
def record_signals() -> Iterator[None]:
    """Replace Python's default handler for SIGINT and SIGTERM, but no handler of the caller."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    replaced_signals = [
        signal_number
        for signal_number in (signal.SIGINT, signal.SIGTERM)
        if is_main_thread and signal.getsignal(signal_number) is signal.default_int_handler
    ]
    for signal_number in replaced_signals:
        signal.signal(signal_number, _handle_signal)
    try:
        yield
    finally:
        for signal_number in replaced_signals:
            signal.signal(signal_number, signal.default_int_handler)
            received_signals.clear()

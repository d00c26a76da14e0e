"""Live progress on a terminal or in a notebook, and the hint that a run could be faster."""

import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

from ga_plugins.exceptions import note, spell
from ga_plugins.runner.run import Run
from ga_plugins.utils.values import format_value

SUGGESTION_DELAY_SECONDS = 3.0
TERMINAL_REFRESHES_PER_SECOND = 8
NOTEBOOK_REFRESH_SECONDS = 0.25
MAX_DISPLAYED_GENES = 200
MAX_SOLUTION_LENGTH = 300
_has_suggested_array_engine = False


def is_in_notebook() -> bool:
    """Return whether this process is a Jupyter kernel."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@contextmanager
def show_live_text(get_text: Callable[[], str]) -> Iterator[None]:
    """Display the result of `get_text`, which a background thread polls, during the block."""
    if is_in_notebook():
        yield from _show_in_notebook(get_text)
        return
    with Live(
        console=Console(stderr=True, force_jupyter=False),
        get_renderable=lambda: Text(get_text(), no_wrap=True, overflow="ellipsis"),
        refresh_per_second=TERMINAL_REFRESHES_PER_SECOND,
        transient=True,
    ):
        yield


def _show_in_notebook(get_text: Callable[[], str]) -> Iterator[None]:
    display = sys.modules["IPython"].display.display
    handle = display({"text/plain": get_text()}, raw=True, display_id=True)
    stop_event = threading.Event()

    def refresh_display() -> None:
        while not stop_event.wait(NOTEBOOK_REFRESH_SECONDS):
            handle.update({"text/plain": get_text()}, raw=True)

    thread = threading.Thread(target=refresh_display, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
        handle.update({"text/plain": ""}, raw=True)


def format_status(run: Run) -> str:
    """Return the counts, the remaining time and the best solution of `run` as text."""
    progress = run.get_progress()
    segments = [f"generation {progress.generation:,}", f"{progress.evaluations:,} evaluations"]
    if progress.failures:
        segments.append(f"{progress.failures:,} failed")
    settings = run.plan.settings
    budgets = [
        (progress.generation, settings.generations),
        (progress.evaluations, settings.evaluations),
        (progress.seconds, settings.seconds),
        (run.state.local_search_count, settings.local_searches),
    ]
    if used_fraction := max(used / budget if budget else 0.0 for used, budget in budgets):
        segments.append(f"up to {format_remaining_time(progress.seconds, used_fraction)} left")
    status = " | ".join(segments)
    if progress.fitness is None:
        return status
    fitness_text = format_value(progress.fitness) + ("" if progress.feasible else " (infeasible)")
    solution = progress.best
    if isinstance(solution, list):
        solution = solution[:MAX_DISPLAYED_GENES]
    return f"{status}\nbest {fitness_text}: {format_value(solution)[:MAX_SOLUTION_LENGTH]}"


def format_remaining_time(elapsed_seconds: float, used_fraction: float) -> str:
    """Extrapolate the remaining time, as H:MM:SS, from `elapsed_seconds` for `used_fraction`."""
    remaining_seconds = max(elapsed_seconds * (1 - used_fraction) / used_fraction, 0.0)
    total_minutes, seconds = divmod(math.ceil(remaining_seconds), 60)
    hours, minutes = divmod(total_minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}"


def suggest_array_engine(run: Run) -> None:
    """Suggest the array engine, once in a process, if `run` is long and its fitness is cheap."""
    global _has_suggested_array_engine
    if _has_suggested_array_engine:
        return
    if run.seconds > SUGGESTION_DELAY_SECONDS and not run.is_expensive:
        _has_suggested_array_engine = True
        note(
            f"This run could use the array engine, which is much faster: {spell('engine', 'array')}"
        )

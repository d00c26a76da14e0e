"""Large `info` and many constraints take little memory, and under twice their size on disk."""

import time
import tracemalloc
from collections import deque
from pathlib import Path

import numpy as np
import pytest
from helpers import read_lines

from ga_plugins import Evaluation, minimize, open_run
from ga_plugins.storage import store

BOUNDS = [(0, 1)] * 2
FLOAT_BYTES = 8


def get_directory_size(directory):
    return sum(path.stat().st_size for path in Path(directory).iterdir())


def read_last_evaluation(directory):
    """Return the last genes and details. `evaluated` would load those of all evaluations."""
    with store.RunStore.open(Path(directory)) as run_store:
        [record] = deque(run_store.iter_records(), maxlen=1)
    return record.genes[-1], record.result.details[-1]


@pytest.mark.parametrize(("algorithm", "delay"), [("random", 0), ("steady-state", 0.002)])
def test_large_info_is_kept_and_is_not_held_in_memory(algorithm, delay, monkeypatch):
    monkeypatch.setattr(store, "MAX_JOURNAL_BYTES", 1_000_000)
    evaluation_count, float_count = 400, 10_000

    def compute_fitness(x):
        time.sleep(delay)
        return Evaluation(x[0], info={"trace": np.full(float_count, x[1] / 3), "peak": x[1]})

    settings = {"algorithm": algorithm, "seed": 1}
    minimize(
        compute_fitness, BOUNDS, evaluations=30, out="warm-up", **settings
    )  # imports take memory too
    tracemalloc.start()
    try:
        minimize(compute_fitness, BOUNDS, evaluations=evaluation_count, out="run", **settings)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    data_bytes = evaluation_count * float_count * FLOAT_BYTES
    assert get_directory_size("run") < 1.5 * data_bytes
    assert peak_bytes < data_bytes / 2
    assert read_lines("run/evaluations.csv")[0] == "evaluation,value,fitness,seconds,failure,peak"
    genes, detail = read_last_evaluation("run")
    assert detail.info["trace"].tolist() == [genes[1] / 3] * float_count


@pytest.mark.parametrize("delay", [0, 0.002])
def test_many_constraints_take_under_twice_their_size_on_disk(delay):
    evaluation_count, constraint_count = 200, 1000

    def compute_fitness(x):
        time.sleep(delay)
        return Evaluation(x[0], violation=-np.arange(constraint_count) / 7 - x[1])

    minimize(compute_fitness, BOUNDS, evaluations=evaluation_count, algorithm="simple", out="run")
    assert get_directory_size("run") < 1.5 * evaluation_count * constraint_count * FLOAT_BYTES
    last_row = open_run("run").evaluated[-1]
    assert last_row["constraint_1000"] == -999 / 7 - last_row["value"][1]

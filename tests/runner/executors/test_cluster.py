"""A real Dask scheduler and workers, as processes bound to 127.0.0.1."""

import json
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from helpers import get_outcome, read_lines, run_cli_json, wait_until, write_fitness_plugin

from ga_plugins import InputError, compare, run
from ga_plugins.runner.executors import cluster as cluster_module

distributed = pytest.importorskip("distributed")
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
BODY = """
    print(x, file=open("calls", "a"))
    time.sleep(0.005)
    if x == [7, 7]: os._exit(1)
    if x == [8, 8]: time.sleep(60)
    return sum(x) + random.random()
"""
SETTINGS = {"seed": 1, "population": 20, "generations": 8}


@pytest.fixture
def cluster():
    """Yield the scheduler's address, its two workers, and a function that adds a worker."""

    def start_dask(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS]
        processes.append(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        return processes[-1]

    processes = []
    try:
        start_dask("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        wait_until(lambda: read_lines("scheduler.json")[-1:] == ["}"])
        address = json.loads(Path("scheduler.json").read_text())["address"]
        workers = [start_dask("worker", address, "--nthreads", "2", "--no-nanny") for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, workers, lambda: start_dask("worker", address, "--no-nanny")
    finally:
        for process in processes:
            process.kill()
            process.wait()


def kill_after_calls(call_count, *workers):
    def kill_workers():
        wait_until(lambda: len(read_lines("calls")) >= call_count)
        for worker in workers:
            worker.kill()

    Path("calls").unlink(missing_ok=True)
    threading.Thread(target=kill_workers, daemon=True).start()


def test_a_cluster_gives_the_serial_result_despite_worker_failures(cluster, monkeypatch, caplog):
    address, (first, second), add_worker = cluster
    file = write_fitness_plugin("p.py", "Ints(2, 10, 999)", BODY)
    serial = get_outcome(run(file, **SETTINGS))
    with distributed.Client(address, set_as_default=False) as client:
        assert get_outcome(run(file, cluster=client, **SETTINGS)) == serial

    failing_file = write_fitness_plugin("q.py", "Ints(2, 0, 9)", BODY)
    start_settings = {"start": [[7, 7], [8, 8], [1, 1]], "population": 3, "generations": 0}
    result = run(failing_file, cluster=address, timeout=1, on_error="skip", **start_settings)
    assert [failure["reason"].split()[0] for failure in result.failed] == ["crashed", "timed"]

    Path("book.txt").write_text(" ".join(f"It was {'very ' * n}cold." for n in range(1, 20)))
    corpus = ["corpus", "book.txt", "--seed", 1, "--no-save"]
    assert run_cli_json(*corpus, "--cluster", address) == run_cli_json(*corpus, "--workers", 1)

    comparison_settings = {"target": "abcdefgh", "runs": 4, "seed": 1, "engine": "array"}
    executors = [{"cluster": address}, {"workers": 1}]
    cluster_curves, local_curves = (
        compare("weasel", **comparison_settings, **executor).curves for executor in executors
    )
    assert cluster_curves == local_curves

    kill_after_calls(50, first)
    assert get_outcome(run(file, cluster=address, **SETTINGS)) == serial
    assert first.poll() is not None

    def replace_the_last_worker():
        wait_until(lambda: "waiting" in caplog.text.lower())
        add_worker()

    monkeypatch.setattr(cluster_module, "TIMEOUT_SECONDS", 1.0)
    kill_after_calls(50, second)
    threading.Thread(target=replace_the_last_worker, daemon=True).start()
    assert get_outcome(run(file, cluster=address, **SETTINGS)) == serial
    assert second.poll() is not None


def test_an_invalid_address_is_rejected():
    with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
        run("weasel", cluster="nonsense://127.0.0.1")

"""Time every contender on every workload, interleaved so that all run under the same load."""

import json
import statistics
import subprocess
import sys
from collections import namedtuple
from contextlib import ExitStack
from pathlib import Path

from environments import InstallationError, ensure_environment
from tables import format_with_target, print_table
from workloads import WORKLOADS

PLAIN_DEAP = "Plain DEAP"
TUNED_DEAP = "Tuned DEAP"
DEAP_ENGINE = "`deap` engine"
ARRAY_ENGINE = "`array` engine"
# The module and the options of each contender that runs in the project's own environment.
LOCAL_CONTENDERS = {
    PLAIN_DEAP: ("on_deap", {"is_tuned": False}),
    TUNED_DEAP: ("on_deap", {"is_tuned": True}),
    DEAP_ENGINE: ("on_ga_plugins", {"engine": "deap"}),
    ARRAY_ENGINE: ("on_ga_plugins", {"engine": "array"}),
}
# The requirements and the Python version of each peer library.
PEERS = {
    "pymoo": (["pymoo==0.6.2"], None),
    "PyGAD": (["pygad==3.9.2"], None),
    "geatpy": (["geatpy==2.7.0", "numpy<1.24"], "3.10"),
    "pygmo": (["pygmo==2.20.0"], None),
    "evosax": (["evosax==0.3.2"], None),
}
SHORT_RUN_SECONDS = 0.3
SHORT_RUN_ROUND_FACTOR = 4  # A short run is timed this many times as often.
AMORTIZATION_GENERATIONS = 200  # The start-up time is divided among this many generations.
# The minimum speed-ups, in the order that `compute_speedups` returns.
WORKLOAD_TARGETS = (2, 2, 1)
MEAN_TARGETS = (5, 5, 2)

ChildTime = namedtuple("ChildTime", "without_startup with_startup")


def build_commands():
    """Return the command that starts each contender's timing process."""
    script_path = Path(__file__).with_name("stopwatch.py")
    commands = {
        name: [sys.executable, script_path, module_name, json.dumps(options)]
        for name, (module_name, options) in LOCAL_CONTENDERS.items()
    }
    for name, (requirements, python_version) in PEERS.items():
        try:
            python = ensure_environment(requirements, python_version)
        except InstallationError as error:
            print(f"Skipping {name}, which could not be installed: {error}\n")
        else:
            commands[name] = [python, script_path, f"on_{name.lower()}"]
    return commands


def request_timing(name, process, workload):
    """Have the `process` of contender `name` time `workload`. Return None if it is unsupported."""
    print(WORKLOADS.index(workload), file=process.stdin, flush=True)
    response = process.stdout.readline()
    if not response:
        sys.exit(f"{name} failed on {workload}")
    return json.loads(response)


def compute_child_time(name, workload, timings):
    """Return the microseconds per child from the `timings` of contender `name` on `workload`."""
    score_change = timings[0]["long_run_score"] - timings[0]["short_run_score"]
    improvement = score_change if workload.problem == "onemax" else -score_change
    if improvement < 0:
        sys.exit(f"{name} is misconfigured: its score on {workload} worsened by {-improvement}")
    short_run_seconds = min(timing["short_run_seconds"] for timing in timings)
    long_run_seconds = min(timing["long_run_seconds"] for timing in timings)
    generation_seconds = (long_run_seconds - short_run_seconds) / (timings[0]["generations"] - 1)
    total_seconds = short_run_seconds + (AMORTIZATION_GENERATIONS - 1) * generation_seconds
    return ChildTime(
        without_startup=1e6 * generation_seconds / workload.population_size,
        with_startup=1e6 * total_seconds / AMORTIZATION_GENERATIONS / workload.population_size,
    )


def is_short_run(timing):
    return timing is not None and timing["long_run_seconds"] < SHORT_RUN_SECONDS


def measure_workload(workload, processes, round_count):
    """Return the `ChildTime` on `workload` of each of `processes`, over `round_count` rounds."""
    print(f"Timing {workload}", file=sys.stderr)
    timings_by_name = {name: [] for name in processes}
    for round_index in range(SHORT_RUN_ROUND_FACTOR * round_count):
        for name, timings in timings_by_name.items():
            if round_index < round_count or is_short_run(timings[0]):
                timings.append(request_timing(name, processes[name], workload))
    return {
        name: compute_child_time(name, workload, timings)
        for name, timings in timings_by_name.items()
        if timings[0] is not None
    }


def measure_workloads(workloads, round_count):
    pipe_options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(subprocess.Popen(command, **pipe_options))
            for name, command in build_commands().items()
        }
        return {
            workload: measure_workload(workload, processes, round_count) for workload in workloads
        }


def compute_speedups(times):
    """Return the fastest peer in `times`, and the three speed-ups of the table's columns."""
    peers = times.keys() - {DEAP_ENGINE, ARRAY_ENGINE}
    fastest_peer = min(peers, key=lambda name: times[name].without_startup)
    peer_time_with_startup = min(times[name].with_startup for name in peers)
    deap_time = min(times[PLAIN_DEAP].without_startup, times[TUNED_DEAP].without_startup)
    return fastest_peer, [
        times[fastest_peer].without_startup / times[ARRAY_ENGINE].without_startup,
        peer_time_with_startup / times[ARRAY_ENGINE].with_startup,
        deap_time / times[DEAP_ENGINE].without_startup,
    ]


def report_peers(workloads, round_count):
    times_by_workload = measure_workloads(workloads, round_count)
    names = [PLAIN_DEAP, TUNED_DEAP, *PEERS, DEAP_ENGINE, ARRAY_ENGINE]
    print_table(
        "Microseconds of CPU time per child",
        ["Workload (genes x population)", *names],
        [
            [workload, *(times[name].without_startup if name in times else "" for name in names)]
            for workload, times in times_by_workload.items()
        ],
    )
    rows = []
    all_speedups = []
    for workload, times in times_by_workload.items():
        fastest_peer, speedups = compute_speedups(times)
        all_speedups.append(speedups)
        cells = map(format_with_target, speedups, WORKLOAD_TARGETS, strict=True)
        rows.append([workload, fastest_peer, *cells])
    means = map(statistics.geometric_mean, zip(*all_speedups, strict=True))
    print_table(
        "Speed-up",
        ["Workload", "Fastest peer", "`array` against it", "With start-up", "`deap` against DEAP"],
        [*rows, ["Geometric mean", "", *map(format_with_target, means, MEAN_TARGETS, strict=True)]],
    )

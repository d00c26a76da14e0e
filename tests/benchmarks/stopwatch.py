"""Time one contender in its own environment, which may have Python 3.10.

For each workload index on stdin, print a line of JSON: the timing, or null if it is unsupported.
"""

import argparse
import contextlib
import importlib
import json
import sys
import time
from collections import namedtuple

from workloads import WORKLOADS

TARGET_RUN_SECONDS = 0.1
CALIBRATION_FACTOR = 4
MIN_TIMED_GENERATIONS = 8  # With fewer, the noise of the start-up time dominates.

TimedRun = namedtuple("TimedRun", "cpu_seconds best_score")


def time_run(evolve, generations):
    start_time = time.process_time()
    best_score = evolve(generations)
    return TimedRun(time.process_time() - start_time, float(best_score))


def calibrate_generations(evolve):
    """Return a generation count for which `evolve` takes the target time or its start-up time."""
    evolve(1)  # Warm up imports, caches and JIT compilation.
    startup_seconds = time_run(evolve, 1).cpu_seconds
    generations = 2
    while True:
        loop_seconds = time_run(evolve, generations).cpu_seconds - startup_seconds
        if loop_seconds >= TARGET_RUN_SECONDS / CALIBRATION_FACTOR:
            break
        generations *= CALIBRATION_FACTOR
    target_seconds = max(TARGET_RUN_SECONDS, startup_seconds)
    return 1 + max(MIN_TIMED_GENERATIONS, round((generations - 1) * target_seconds / loop_seconds))


def measure_timing(evolve, generations):
    """Time `evolve` for one generation and for `generations`."""
    short_run = time_run(evolve, 1)
    long_run = time_run(evolve, generations)
    return {
        "generations": generations,
        "short_run_seconds": short_run.cpu_seconds,
        "long_run_seconds": long_run.cpu_seconds,
        "short_run_score": short_run.best_score,
        "long_run_score": long_run.best_score,
    }


def serve_requests(module_name, options):
    contender = importlib.import_module(f"contenders.{module_name}")
    current_workload = None
    for line in sys.stdin:
        workload = WORKLOADS[int(line)]
        with contextlib.redirect_stdout(sys.stderr):
            if workload != current_workload:
                current_workload = workload
                evolve = contender.prepare_run(workload, **options)
                generations = calibrate_generations(evolve) if evolve else None
            timing = measure_timing(evolve, generations) if evolve else None
        print(json.dumps(timing), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", help="a module in the contenders package")
    parser.add_argument("options", nargs="?", type=json.loads, default={}, help="a JSON object")
    arguments = parser.parse_args()
    serve_requests(arguments.module, arguments.options)


if __name__ == "__main__":
    main()

"""Time ga-plugins and its peers, and print the tables of docs/reference/performance.md."""

import argparse
import os
import platform
from importlib.metadata import version

# Limit every contender to one thread. This must precede the NumPy import; the peers inherit it.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import race
import scaling
from workloads import PROBLEM_TITLES, WORKLOADS

PARTS = ("peers", "growth", "saving")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="run only this part")
    parser.add_argument(
        "--problem", choices=PROBLEM_TITLES, help="restrict the peers and saving parts to it"
    )
    parser.add_argument("--rounds", type=int, default=2, help="the minimum timings per cell (2)")
    arguments = parser.parse_args()
    parts = arguments.part or PARTS
    workloads = [
        workload for workload in WORKLOADS if arguments.problem in (None, workload.problem)
    ]

    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    packages = ", ".join(f"{name} {version(name)}" for name in ("ga-plugins", "deap", "numpy"))
    print(platform.system(), platform.machine(), "Python", platform.python_version())
    print(packages, end="\n\n")
    if "peers" in parts:
        race.report_peers(workloads, arguments.rounds)
    if "growth" in parts:
        scaling.report_growth(arguments.rounds)
    if "saving" in parts:
        scaling.report_saving(workloads, arguments.rounds)


if __name__ == "__main__":
    main()

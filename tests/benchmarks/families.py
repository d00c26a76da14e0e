"""Compare solvers on the generated families, on which the optimizers are tuned.

    python tests/benchmarks/families.py "reals/*" --solvers auto cma:restarts=ipop@0.5 --seeds 5

A solver is the label of an algorithm or the name of a rival, with an optional factor for its budget
after @. Each cell has the median loss, the mean rank among the solvers, and the CPU time.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from answers.families import collect_entries
from answers.measurement import measure_solver
from scipy.stats import rankdata

LOSS_FLOOR = 1e-8
"""Distances from a known optimum that are below this are ties."""


def measure_family(family, seed, solver):
    problem = collect_entries("FAMILIES")[family](seed)
    label, _, factor = solver.partition("@")
    budget = round(problem.budget * float(factor or 1))
    measurement = measure_solver(problem, label, budget, seed, collect_entries("RIVALS"))
    if measurement and problem.optimum is not None:
        return measurement._replace(loss=max(measurement.loss, LOSS_FLOOR))
    return measurement


def format_cells(rows):
    """`rows` has, for each seed, a measurement of each solver or None."""
    losses = np.array([[cell.loss if cell else np.nan for cell in row] for row in rows])
    ranks = rankdata(losses, axis=1, nan_policy="omit")
    for column, cells in enumerate(zip(*rows, strict=True)):
        if not (cells := list(filter(None, cells))):
            yield "-"
            continue
        microseconds = 1e6 * np.mean([cell.cpu_seconds / cell.evaluation_count for cell in cells])
        median = np.median([cell.loss for cell in cells])
        yield f"{median:.4g} r{np.nanmean(ranks[:, column]):.1f} {microseconds:.0f}us"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--solvers", nargs="+", default=["auto"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--each", action="store_true", help="show every run")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print(f"{'':28}", *(f"{solver[-26:]:>26}" for solver in options.solvers))
    with ProcessPoolExecutor(options.processes) as pool:
        futures = {
            family: [
                [pool.submit(measure_family, family, seed, solver) for solver in options.solvers]
                for seed in seeds
            ]
            for family in collect_entries("FAMILIES")
            if any(fnmatch(family, pattern) for pattern in options.patterns)
        }
        for family, future_rows in futures.items():
            rows = [[future.result() for future in row] for row in future_rows]
            print(f"{family:28}", *(f"{cell:>26}" for cell in format_cells(rows)), flush=True)
            for seed, row in zip(seeds, rows, strict=True) if options.each else ():
                cells = (f"{cell.loss:26.6g}" if cell else f"{'-':>26}" for cell in row)
                print(f"{seed:28}", *cells, row[0].method if row[0] else "")


if __name__ == "__main__":
    main()

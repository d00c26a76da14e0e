"""Report `auto` beside other libraries on the held-out problems.

    pip install ioh cma cmaes pymoo optuna scikit-learn
    python tests/benchmarks/held_out.py

Run it only to report. A problem that leads to a change in an optimizer is a tuning problem, and
must leave this set. Each budget is a run of its own.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
from answers.applications import PROBLEMS
from answers.families import collect_entries
from answers.families.constraints import HELD_OUT_NUMBERS, create_cec_problem
from answers.measurement import measure_solver

FULL_BUDGET, HALF_BUDGET = "auto", "auto@0.5"
TIE_TOLERANCE = 1e-4
"""Medians that differ by less than this fraction are tied."""
CEC_BUDGET, CEC_TOLERANCE = 10_000, 1e-4


@cache
def build_problem(name):
    return PROBLEMS[name]()


def measure_loss(name, solver, seed):
    """Return the loss of one run, or None if `solver` does not support the problem."""
    problem = build_problem(name)
    label, _, factor = solver.partition("@")
    budget = round(problem.budget * float(factor or 1))
    measurement = measure_solver(problem, label, budget, seed, collect_entries("RIVALS"))
    return measurement and measurement.loss


def is_cec_solved(number, seed):
    problem = create_cec_problem(number, seed, CEC_BUDGET)
    return measure_solver(problem, FULL_BUDGET, CEC_BUDGET, seed, {}).loss <= CEC_TOLERANCE


def compare_medians(ours, theirs):
    if np.isclose(ours, theirs, rtol=TIE_TOLERANCE):
        return "tied"
    return "ahead" if ours < theirs else "behind"


def format_row(name, losses):
    """Return a row of a Markdown table. `losses` has each solver's list, by seed."""
    medians = {solver: np.median(x) for solver, x in losses.items() if None not in x}
    full, half = medians.pop(FULL_BUDGET), medians.pop(HALF_BUDGET)
    rival = min(medians, key=medians.get)
    cells = [f"{x:.5g} ({compare_medians(x, medians[rival])})" for x in (full, half)]
    cells += [f"{medians[rival]:.5g}", rival]
    return f"| {name} | {build_problem(name).budget:,} | {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    solvers = [FULL_BUDGET, HALF_BUDGET, "random", *collect_entries("RIVALS")]
    with ProcessPoolExecutor() as pool:
        for name in PROBLEMS:
            futures = {
                solver: [pool.submit(measure_loss, name, solver, seed) for seed in seeds]
                for solver in solvers
            }
            losses = {solver: [x.result() for x in runs] for solver, runs in futures.items()}
            print(format_row(name, losses), flush=True)
        for number in HELD_OUT_NUMBERS:
            solved_count = sum(pool.map(partial(is_cec_solved, number), seeds))
            print(f"CEC 2006 g{number}: {solved_count} of {len(seeds)} runs solved", flush=True)


if __name__ == "__main__":
    main()

"""Compare solution quality with that of other libraries. The results are machine-independent.

    pip install ioh cma pymoo optuna scikit-learn
    python tests/benchmarks/quality.py [SUITE ...] [--ours] [--tuning] [--each]

Choose defaults with --tuning, which uses other problems or instances than the reported ones.
"""

import argparse
import importlib
import os
import time
import warnings
from collections import namedtuple
from concurrent.futures import ProcessPoolExecutor
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
SUITE_NAMES = ["reals", "constraints", "few", "bits", "orders", "fronts"]

Measurement = namedtuple("Measurement", "problem_name metrics evaluation_count cpu_seconds")


def import_suite(suite_name):
    return importlib.import_module(f"answers.{suite_name}")


def measure_case(suite_name, solver_name, case):
    warnings.simplefilter("ignore")
    suite = import_suite(suite_name)
    start_time = time.process_time()
    metrics, evaluation_count = suite.measure(solver_name, *case)
    return Measurement(case[0], metrics, evaluation_count, time.process_time() - start_time)


def print_row(title, cells):
    texts = (cell if isinstance(cell, str) else f"{cell:.4g}" for cell in cells)
    print(f"{title:32}" + "".join(f"{text:>14}" for text in texts), flush=True)


def select_solvers(suite, arguments):
    solver_names = list(suite.SOLVERS)
    if arguments.ours:
        solver_names = [name for name in solver_names if name == "auto"]
    if arguments.peers:
        solver_names = [name for name in solver_names if name != "auto"]
    return solver_names


def report_suite(suite_name, arguments):
    suite = import_suite(suite_name)
    case_options = {"gene_count": arguments.genes} if arguments.genes else {}
    cases = suite.list_cases(arguments.tuning, **case_options)
    print_row(suite_name, [*suite.COLUMNS, "CPU µs/eval"])
    for solver_name in select_solvers(suite, arguments):
        with ProcessPoolExecutor() as pool:
            measurements = list(pool.map(partial(measure_case, suite_name, solver_name), cases))
        metrics_by_problem = {}
        for measurement in measurements:
            metrics_by_problem.setdefault(measurement.problem_name, []).append(measurement.metrics)
        cpu_seconds = sum(measurement.cpu_seconds for measurement in measurements)
        evaluation_count = sum(measurement.evaluation_count for measurement in measurements)
        microseconds = f"{1e6 * cpu_seconds / evaluation_count:.0f}"
        print_row(f"  {solver_name}", [*suite.summarize_metrics(metrics_by_problem), microseconds])
        if arguments.each:
            for problem_name, rows in metrics_by_problem.items():
                print_row(f"    {problem_name}", suite.summarize_metrics({problem_name: rows}))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=SUITE_NAMES, help=", ".join(SUITE_NAMES))
    parser.add_argument("--ours", action="store_true", help="run only auto")
    parser.add_argument("--peers", action="store_true", help="run every solver except auto")
    parser.add_argument("--tuning", action="store_true", help="use the tuning problems")
    parser.add_argument("--each", action="store_true", help="print a row per problem")
    parser.add_argument("--genes", type=int, help="the gene count of the reals suite")
    arguments = parser.parse_args()
    for suite_name in arguments.suites:
        report_suite(suite_name, arguments)


if __name__ == "__main__":
    main()

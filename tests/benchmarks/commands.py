"""Time each command and Python function on both engines, with a small and a large input."""

import argparse
import contextlib
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import batched, product
from pathlib import Path

import ga_plugins
from ga_plugins import testing

COMMAND = [sys.executable, "-m", "ga_plugins"]
ENGINES = ("deap", "array")
STARTUP_REPETITIONS = 9
FEATURE_NAMES = "abcdefghijkl"
TARGET_NAME = "m"
RUN_EVALUATIONS = 20_000
SAVED_EVALUATIONS = 5000
RESUMED_EVALUATIONS = 10_000


def time_call(function, *arguments, **keywords):
    """Return the wall-clock seconds of calling `function` with `arguments` and `keywords`."""
    start_time = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start_time


def time_process(*command, repetitions=1):
    """Return the minimum wall-clock seconds of `command` over `repetitions` runs."""
    run_command = partial(subprocess.run, command, check=True, capture_output=True)
    return min(time_call(run_command) for _ in range(repetitions))


def write_dataset(row_count):
    """Write a regression dataset with `row_count` rows as CSV, and return its file name."""
    rng = random.Random(row_count)
    feature_rows = [[rng.gauss(0, 1) for _ in FEATURE_NAMES] for _ in range(row_count)]
    rows = [[*features, sum(features) + rng.random()] for features in feature_rows]
    lines = [",".join(map(str, row)) for row in [[*FEATURE_NAMES, TARGET_NAME], *rows]]
    file_name = f"{row_count}.csv"
    Path(file_name).write_text("\n".join(lines))
    return file_name


def format_options(settings):
    return [f"--{name}={value}" for name, value in settings.items()]


def print_row(name, command_seconds, python_seconds):
    """Print the row `name`. Both lists of seconds have a (small, large) pair per engine."""
    pairs = batched(command_seconds + python_seconds, 2, strict=True)
    cells = [f"{small:.2f} / {large:.2f}" for small, large in pairs]
    print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


def report_startup():
    time_startup = partial(time_process, repetitions=STARTUP_REPETITIONS)
    deap_seconds = time_startup(sys.executable, "-c", "import deap.tools")
    print(f"| Whole process | s | Times `import deap.tools`, {deap_seconds:.3f} s |\n|---|---|---|")
    for arguments in ("--help", "list problems", "run weasel --seed 1", "run parrot --seed 1"):
        seconds = time_startup(*COMMAND, *arguments.split())
        print(f"| `{arguments}` | {seconds:.3f} | {seconds / deap_seconds:.1f} |")


def report_problem_command(command_name, function, problem, cases):
    """Time `command_name` and its Python `function` on `problem`, for the settings in `cases`."""
    grid = [{"engine": engine, **case} for engine in ENGINES for case in cases]
    print_row(
        f"{command_name} {problem}",
        [time_process(*COMMAND, command_name, problem, *format_options(case)) for case in grid],
        [time_call(function, problem, **case) for case in grid],
    )


def create_saved_runs():
    """Save a small and a large run per engine, and return their directories."""
    directories = []
    for engine, length in product(ENGINES, (100, 1000)):
        directory = tempfile.mkdtemp(dir=".")
        settings = {"engine": engine, "evaluations": SAVED_EVALUATIONS, "out": directory}
        ga_plugins.run("leadingones", length=length, **settings)
        directories.append(directory)
    return directories


def report_saved_run_command(command_name, options, function):
    """Time `command_name` with `options`, and its Python `function`, on saved runs."""
    print_row(
        command_name,
        [time_process(*COMMAND, command_name, path, *options) for path in create_saved_runs()],
        [time_call(function, path) for path in create_saved_runs()],
    )


def plot_saved_run(directory):
    ga_plugins.open_run(directory).plot().savefig("plot.png")


def report_input_sizes():
    sized_problems = [
        ("weasel", "target", ["small words", "so long a text " * 19]),
        ("parrot", "data", [write_dataset(50), write_dataset(16_000)]),
        ("onemax", "length", [20, 1000]),
        ("function", "dimensions", [3, 300]),
        ("tsp", "cities", [12, 1000]),
        ("knapsack", "items", [12, 1000]),
    ]
    print("\n| Seconds, small / large | Command, deap | array | Python, deap | array |")
    print("|---|---|---|---|---|")
    for problem, parameter, values in sized_problems:
        budget = {} if problem in ("weasel", "parrot") else {"evaluations": RUN_EVALUATIONS}
        cases = [{parameter: value, "seed": 1} | budget for value in values]
        report_problem_command("run", ga_plugins.run, problem, cases)
    zdt_cases = [{"population": size, "generations": 50} for size in (20, 1000)]
    report_problem_command("run", ga_plugins.run, "zdt", zdt_cases)

    budget = {"evaluations": RESUMED_EVALUATIONS}
    report_saved_run_command("resume", format_options(budget), partial(ga_plugins.resume, **budget))
    report_saved_run_command("report", [], plot_saved_run)
    report_problem_command("check", testing.check, "tsp", [{"cities": 12}, {"cities": 1000}])


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        report_startup()
        report_input_sizes()


if __name__ == "__main__":
    main()

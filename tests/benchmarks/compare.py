"""Time `ga-plugins compare` against a serial plain DEAP script that performs the same runs.

    python tests/benchmarks/compare.py berlin52.tsp [--runs 30] [--repeats 3]

Every time covers a whole process, from its start to its exit.
"""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import namedtuple
from itertools import product
from pathlib import Path

lazy from deap import algorithms, base, creator, tools

CROSSOVERS = ["cxOrdered", "cxPartialyMatched"]
MUTATIONS = ["mutInversion", "mutShuffleIndexes"]
EVALUATIONS = 30_000
POPULATION_SIZE = 100
TOURNAMENT_SIZE = 3
CXPB = 0.7
MUTPB = 0.2
TARGET_SPEEDUPS = {"deap": 4, "array": 15}

Timing = namedtuple("Timing", "median_seconds mean_cpu_seconds output")


def read_distances(tsplib_path):
    text = Path(tsplib_path).read_text()
    lines = text.split("NODE_COORD_SECTION")[1].split("EOF")[0].splitlines()
    cities = [tuple(map(float, line.split()[1:])) for line in lines if line.strip()]
    return [[int(math.dist(start, end) + 0.5) for end in cities] for start in cities]


def run_plain_deap(tsplib_path, seeds):
    """Solve `tsplib_path` for `seeds` like DEAP's TSP example, and print the medians."""
    distances = read_distances(tsplib_path)
    city_count = len(distances)
    tour_lengths = []

    def evaluate_tour(tour):
        length = distances[tour[-1]][tour[0]]
        for start, end in zip(tour, tour[1:]):  # noqa: B905, RUF007
            length += distances[start][end]
        tour_lengths.append(length)
        return (length,)

    creator.create("Fitness", base.Fitness, weights=(-1.0,))
    creator.create("Individual", list, fitness=creator.Fitness)
    variants = []
    for crossover, mutation in product(CROSSOVERS, MUTATIONS):
        toolbox = base.Toolbox()
        toolbox.register("evaluate", evaluate_tour)
        toolbox.register("select", tools.selTournament, tournsize=TOURNAMENT_SIZE)
        toolbox.register("mate", getattr(tools, crossover))
        options = {"indpb": 1 / city_count} if mutation == "mutShuffleIndexes" else {}
        toolbox.register("mutate", getattr(tools, mutation), **options)
        best_lengths = []
        for seed in seeds:
            random.seed(seed)
            tour_lengths.clear()
            population = [
                creator.Individual(random.sample(range(city_count), city_count))
                for _ in range(POPULATION_SIZE)
            ]
            while len(tour_lengths) < EVALUATIONS:
                algorithms.eaSimple(population, toolbox, CXPB, MUTPB, ngen=1, verbose=False)
            best_lengths.append(min(tour_lengths[:EVALUATIONS]))
        median = statistics.median(best_lengths)
        variants.append({"name": f"{crossover} + {mutation}", "median": median})
    print(json.dumps({"variants": variants}))


def get_child_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def time_python(arguments, repetitions):
    """Run Python with `arguments` `repetitions` times. Return its times and its JSON output."""
    durations = []
    initial_cpu_seconds = get_child_cpu_seconds()
    for _ in range(repetitions):
        with tempfile.TemporaryDirectory() as directory:
            start_time = time.perf_counter()
            output = subprocess.check_output([sys.executable, *arguments], cwd=directory)
            durations.append(time.perf_counter() - start_time)
    mean_cpu_seconds = (get_child_cpu_seconds() - initial_cpu_seconds) / repetitions
    return Timing(statistics.median(durations), mean_cpu_seconds, json.loads(output))


def print_row(title, timing, speedup="", target=""):
    variants = sorted(timing.output["variants"], key=lambda variant: variant["name"])
    medians = ", ".join(f"{variant['median']:g}" for variant in variants)
    times = f"{timing.median_seconds:.1f} | {timing.mean_cpu_seconds:.1f}"
    print(f"| {title} | {times} | {speedup} | {target} | {medians} |")


def report_speedups(tsplib_path, run_count, repetitions):
    runs_option = f"--runs={run_count}"
    command = [
        *["-m", "ga_plugins", "compare", "tsp", "--file", tsplib_path, runs_option, "--json"],
        *(f"--crossover={name}" for name in CROSSOVERS),
        *(f"--mutation={name}" for name in MUTATIONS),
        *["--algorithm=simple", f"--population={POPULATION_SIZE}"],
        f"--selection=selTournament:tournsize={TOURNAMENT_SIZE}",
        *[f"--cxpb={CXPB}", f"--mutpb={MUTPB}", f"--evaluations={EVALUATIONS}", "--seed=1"],
    ]
    timings = {
        engine: time_python([*command, f"--engine={engine}"], repetitions)
        for engine in TARGET_SPEEDUPS
    }
    # The script uses the same seeds, so its medians must equal those of the deap engine.
    first_seed = timings["deap"].output["command"].split("--seed ")[1].split()[0]
    script_path = str(Path(__file__).resolve())
    baseline = time_python([script_path, tsplib_path, runs_option, "--plain", first_seed], 1)

    print("| | Seconds | CPU | Speed-up | Target | Median tours |\n|---|--:|--:|--:|--:|---|")
    print_row("Plain DEAP, serial", baseline)
    for engine, timing in timings.items():
        speedup = baseline.median_seconds / timing.median_seconds
        print_row(f"`--engine {engine}`", timing, f"{speedup:.1f}x", f"{TARGET_SPEEDUPS[engine]}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=lambda text: str(Path(text).resolve()), help="a TSPLIB file")
    parser.add_argument("--runs", type=int, default=30, help="the runs per variant")
    parser.add_argument("--repeats", type=int, default=3, help="the timings per ga-plugins command")
    parser.add_argument("--plain", type=int, metavar="SEED", help="run only the plain DEAP script")
    arguments = parser.parse_args()
    if arguments.plain is None:
        report_speedups(arguments.file, arguments.runs, arguments.repeats)
    else:
        run_plain_deap(arguments.file, range(arguments.plain, arguments.plain + arguments.runs))


if __name__ == "__main__":
    main()

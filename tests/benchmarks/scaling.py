"""Measure how time and memory grow with the size of a run, and the overhead of saving."""

import tempfile
import time
import tracemalloc
from collections import Counter, namedtuple
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

from contenders.on_ga_plugins import prepare_run
from stopwatch import time_run
from tables import format_with_target, print_table
from workloads import Workload

from ga_plugins.runner.run import Run
from ga_plugins.runner.synchronous import SynchronousRunner
from ga_plugins.storage.checkpointer import Checkpointer

ENGINES = ("array", "deap")
SMALL_WORKLOADS = [Workload(name, 100, 200) for name in ("onemax", "rosenbrock", "tsp", "zdt1")]
GENERATIONS = {"array": 50, "deap": 4}
SCALE_FACTOR = 10
MAX_TIME_RATIO = 12
SHORT_RUN_GENERATIONS = 200
LONG_RUN_GENERATIONS = 1000
SAVED_RUN_SECONDS = 2
MAX_SAVING_PERCENT = 5
# The category, the class and the name of each method that `profile_run` times.
PROFILED_METHODS = [
    ("loop", SynchronousRunner, "run_search"),
    ("storage", Checkpointer, "log_records"),
    ("storage", Run, "_save_generation"),
]

# The seconds outside the loop, in the loop's calls to storage, and in the rest of the loop.
Profile = namedtuple("Profile", "outside_loop storage search")


def measure_growth(workload, engine, round_count):
    """Return the time ratios of `workload` on `engine` with each of its three sizes scaled up."""
    generations = GENERATIONS[engine]
    larger_population = replace(workload, population_size=SCALE_FACTOR * workload.population_size)
    longer_genome = replace(workload, gene_count=SCALE_FACTOR * workload.gene_count)
    runs = [
        (prepare_run(workload, engine), generations),
        (prepare_run(larger_population, engine), generations),
        (prepare_run(longer_genome, engine), generations),
        (prepare_run(workload, engine), SCALE_FACTOR * generations),
    ]
    rounds = [[time_run(*run).cpu_seconds for run in runs] for _ in range(round_count + 1)]
    baseline_seconds, *scaled_seconds = map(min, zip(*rounds, strict=True))
    return [
        format_with_target(seconds / baseline_seconds, maximum=MAX_TIME_RATIO)
        for seconds in scaled_seconds
    ]


def measure_peak_bytes(evolve, generations):
    tracemalloc.start()
    evolve(generations)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak_bytes


def measure_memory(workload, engine):
    """Return a row with the peak kilobytes of `workload` on `engine`, and its bytes/generation."""
    if engine == "deap":
        # The peak must occur in the loop and not in the set-up, and tracing lists is slow.
        workload = replace(workload, gene_count=10, population_size=20)
    evolve = prepare_run(workload, engine)
    evolve(1)
    short_run_bytes = measure_peak_bytes(evolve, SHORT_RUN_GENERATIONS)
    long_run_bytes = measure_peak_bytes(evolve, LONG_RUN_GENERATIONS)
    added_generations = LONG_RUN_GENERATIONS - SHORT_RUN_GENERATIONS
    bytes_per_generation = (long_run_bytes - short_run_bytes) / added_generations
    return [workload, engine, round(short_run_bytes / 1000), round(bytes_per_generation)]


def profile_run(evolve, generations, output_directory=None):
    """Return the `Profile` of calling `evolve` for `generations`, saved to `output_directory`.

    The difference between a saved and an unsaved run would be smaller than the timing noise.
    """
    seconds = Counter()

    def wrap_with_timer(category, function):
        def call_function(*arguments, **keywords):
            start_time = time.perf_counter()
            return_value = function(*arguments, **keywords)
            seconds[category] += time.perf_counter() - start_time
            return return_value

        return call_function

    with ExitStack() as stack:
        for category, owner, method_name in PROFILED_METHODS:
            wrapper = wrap_with_timer(category, getattr(owner, method_name))
            stack.enter_context(patch.object(owner, method_name, wrapper))
        wrap_with_timer("total", evolve)(generations, out=output_directory)
    return Profile(
        outside_loop=seconds["total"] - seconds["loop"],
        storage=seconds["storage"],
        search=seconds["loop"] - seconds["storage"],
    )


def measure_saving(workload, engine, round_count):
    evolve = prepare_run(workload, engine)
    probe_generations = 2 * GENERATIONS[engine]
    probe_seconds = profile_run(evolve, probe_generations).search - profile_run(evolve, 0).search
    generations = round(SAVED_RUN_SECONDS * probe_generations / probe_seconds)
    unsaved_seconds = min(profile_run(evolve, 0).outside_loop for _ in range(round_count))
    samples = []
    for _ in range(round_count):
        with tempfile.TemporaryDirectory() as directory:
            profile = profile_run(evolve, generations, Path(directory, "run"))
        samples.append((profile.outside_loop - unsaved_seconds + profile.storage, profile.search))
    saving_seconds, search_seconds = min(samples)
    return [
        f"{search_seconds:.1f}",
        round(1000 * saving_seconds),
        format_with_target(100 * saving_seconds / search_seconds, maximum=MAX_SAVING_PERCENT),
    ]


def report_growth(round_count):
    cases = list(product(SMALL_WORKLOADS, ENGINES))
    print_table(
        f"Time at {SCALE_FACTOR} times the size, divided by the time of the small run",
        ["Small run", "Engine", "Population", "Genes", "Generations"],
        [[*case, *measure_growth(*case, round_count)] for case in cases],
    )
    print_table(
        f"Memory from {SHORT_RUN_GENERATIONS} to {LONG_RUN_GENERATIONS} generations",
        ["Run", "Engine", f"Peak at {SHORT_RUN_GENERATIONS} (kB)", "Bytes per further generation"],
        [measure_memory(*case) for case in cases],
    )


def report_saving(workloads, round_count):
    print_table(
        "Overhead of saving",
        ["Workload", "Engine", "Run (s)", "Saving (ms)", "Overhead (%)"],
        [[*case, *measure_saving(*case, round_count)] for case in product(workloads, ENGINES)],
    )

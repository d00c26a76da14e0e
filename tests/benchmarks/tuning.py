"""Compare `tune` with irace, which gets twice the runs. Validate each result on 40 new seeds."""

import argparse
import logging
import subprocess
import sys
from collections import namedtuple

import numpy as np

import ga_plugins as ga

TUNE_RUN_COUNT = 300
IRACE_RUN_COUNT = 2 * TUNE_RUN_COUNT
TUNER_SEEDS = range(1, 5)
VALIDATION_SEEDS = range(40)
RANGES = {"population": ga.Int(4, 200, log=True), "cxpb": ga.Real(0, 1), "mutpb": ga.Real(0.01, 1)}
SELECTION_TEMPLATE = "selTournament:tournsize={}"
FIXED_SETTINGS = {"engine": "array", "evaluations": 2000}
INITIAL_SETTINGS = {"algorithm": "simple:elites=1"}

# Multiplying the fitness by `cost_sign` gives a cost.
Problem = namedtuple("Problem", "parameters cost_sign crossovers mutations")
PROBLEMS = {
    "tsp": Problem(
        {"cities": 30},
        1,
        ["cxOrdered", "cxPMX", "cxCycle"],
        ["mutInversion", "mutSwap", "mutScramble"],
    ),
    "function": Problem(
        {"name": "rastrigin", "dimensions": 10},
        1,
        ["cxBlend", "cxUniform", "cxSimulatedBinary"],
        ["mutGaussian", "mutPolynomialBounded", "mutNonUniform"],
    ),
    "leadingones": Problem(
        {"length": 100},
        -1,
        ["cxUniform", "cxOnePoint", "cxTwoPoint"],
        ["mutFlipBit", "mutFlipOne", "mutHeavyTailed"],
    ),
}
# The script prints RUN or BEST, the values of these settings, and a seed. RUN then reads a cost.
IRACE_SETTING_NAMES = ("population", "cxpb", "mutpb", "selection", "crossover", "mutation")
IRACE_SCRIPT = """
input <- file("stdin", "r")
names <- c("n", "c", "m", "t", "x", "u")
send_message <- function(kind, values, seed) cat("\\n", kind, unlist(values[names]), seed, "\\n")
runner <- function(experiment, scenario) {{
  send_message("RUN", experiment$configuration, experiment$seed); flush(stdout())
  list(cost = as.numeric(readLines(input, 1)))
}}
parameters <- irace::readParameters(text = 'n "" i,log (4, 200)\\nc "" r (0, 1)\\nm "" r (0.01, 1)
t "" i,log (2, 20)\\nx "" c ({crossovers})\\nu "" c ({mutations})')
best <- irace::irace(list(parameters = parameters, targetRunner = runner, instances = 1,
  maxExperiments = {run_count}, seed = {seed}, logFile = "", quiet = TRUE))
send_message("BEST", best[1, ], 0)
"""


def measure_cost(problem_name, settings, seed):
    problem = PROBLEMS[problem_name]
    result = ga.run(problem_name, **problem.parameters, **FIXED_SETTINGS | settings, seed=seed)
    return problem.cost_sign * result.fitness


def run_irace(problem_name, seed, rscript_path):
    problem = PROBLEMS[problem_name]
    script = IRACE_SCRIPT.format(
        crossovers=",".join(problem.crossovers),
        mutations=",".join(problem.mutations),
        run_count=IRACE_RUN_COUNT,
        seed=seed,
    )
    pipe_options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([rscript_path, "-e", script], **pipe_options) as process:
        for line in process.stdout:
            match line.split():
                case ["RUN" | "BEST" as kind, *values, run_seed]:
                    settings = dict(zip(IRACE_SETTING_NAMES, values, strict=True))
                    settings["selection"] = SELECTION_TEMPLATE.format(settings["selection"])
                    if kind == "BEST":
                        return settings
                    cost = measure_cost(problem_name, settings, int(run_seed))
                    print(cost, file=process.stdin, flush=True)
    sys.exit(f"irace returned no configuration, and exited with status {process.returncode}")


def run_tune(problem_name, seed):
    problem = PROBLEMS[problem_name]
    tuning = ga.tune(
        problem_name,
        TUNE_RUN_COUNT,
        **problem.parameters,
        **FIXED_SETTINGS,
        **RANGES,
        crossover=problem.crossovers,
        mutation=problem.mutations,
        selection=SELECTION_TEMPLATE.format("2..20:log"),
        seed=seed,
        workers=1,
    )
    return tuning.settings


def report_configurations(problem_name, title, configurations):
    mean_costs = [
        np.mean([measure_cost(problem_name, settings, seed) for seed in VALIDATION_SEEDS])
        for settings in configurations
    ]
    summary = f"{np.mean(mean_costs):10.5g}  each: {np.round(mean_costs, 2)}"
    print(f"{problem_name:12}{title:7}{summary}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rscript", help="the path of an Rscript with irace (conda-forge: r-irace)")
    rscript_path = parser.parse_args().rscript
    logging.disable()
    for name in PROBLEMS:
        report_configurations(name, "start", [INITIAL_SETTINGS])
        irace_configurations = [run_irace(name, seed, rscript_path) for seed in TUNER_SEEDS]
        report_configurations(name, "irace", irace_configurations)
        report_configurations(name, "tune", [run_tune(name, seed) for seed in TUNER_SEEDS])


if __name__ == "__main__":
    main()

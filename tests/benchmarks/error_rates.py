"""Estimate how often a comparison declares a winner, from its analysis of synthetic scores."""

import argparse
from collections import namedtuple

import numpy as np

from ga_plugins.experiments.comparison.result import Comparison
from ga_plugins.experiments.comparison.schedule import find_outstanding_runs
from ga_plugins.experiments.records import Design, Instance, Trial, Variant

RUN_COUNT = 30
REPETITIONS = 2000

# Each variant's scores are normal with unit variance, and are clipped at `min_score` to cause ties.
Scenario = namedtuple("Scenario", "means min_score", defaults=[-np.inf])
SCENARIOS = {
    "2 identical": Scenario([0, 0]),
    "8 identical": Scenario([0] * 8),
    "2 identical, 84% of runs tied at the optimum": Scenario([0, 0], min_score=1),
    "8, each 0.5 sd worse than the last": Scenario(np.arange(8) / 2),
    "8, one best by 1 sd": Scenario([0] + [1] * 7),
    "8, one best by 2 sd": Scenario([0] + [2] * 7),
}


def create_trials(design, scores):
    """Create the trials that `design` schedules, with the results in `scores[run][variant]`."""
    trials = []
    while tasks := find_outstanding_runs(design, trials)[0]:
        for task in tasks:
            trials.append(Trial(*task, 1, 0, "evaluations", scores[task.run][task.variant]))
    return trials


def simulate_comparisons(scenario_name, is_racing, repetitions):
    """Simulate `repetitions` comparisons of `scenario_name`, with racing if `is_racing`.

    Return the fraction of comparisons that declare a winner, the fraction that retain the best
    variant, and the fraction of runs that racing skips.
    """
    means, min_score = SCENARIOS[scenario_name]
    rng = np.random.default_rng(0)
    variants = [Variant(str(index), {}) for index in range(len(means))]
    instances = [Instance("", {}, 1, ["min"], 0)]
    design = Design("synthetic", variants, instances, RUN_COUNT, 0, is_racing)
    outcomes = []
    for _ in range(repetitions):
        scores = np.maximum(rng.normal(means, 1, (RUN_COUNT, len(means))), min_score)
        trials = create_trials(design, scores.tolist())
        comparison = Comparison(design, trials)
        has_winner = comparison.winner is not None
        retains_best = "0" in comparison.could_be_best
        skipped_fraction = 1 - len(trials) / scores.size
        outcomes.append([has_winner, retains_best, skipped_fraction])
    return np.mean(outcomes, axis=0)


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    for name in SCENARIOS:
        winner_rate, _, _ = simulate_comparisons(name, is_racing=False, repetitions=REPETITIONS)
        racing_rates = simulate_comparisons(name, is_racing=True, repetitions=REPETITIONS)
        cells = [f"{rate:.1%}" for rate in (winner_rate, *racing_rates)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

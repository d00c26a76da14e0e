"""Count the calls that `auto` and SciPy's restarted `least_squares` need to calibrate a model.

Run `python tests/benchmarks/calibration.py [SEED_COUNT]`. The goal is a ratio of at most 1.5.
Each seed has other measurement errors. A calibration is complete when its sum of squares is within
0.1% of that of a descent from the true parameters.
"""

import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.integrate import odeint
from scipy.optimize import least_squares

import ga_plugins as ga

BUDGET = 3000
GOAL_TOLERANCE = 1e-3
RELATIVE_NOISE = 0.02
DEFAULT_SEED_COUNT = 15
TIMES = np.linspace(0, 10, 25)


def simulate_predation(x):
    def compute_slopes(y, time):
        return y[0] * (x[0] - x[1] * y[1]), y[1] * (x[3] * y[0] - x[2])

    return odeint(compute_slopes, [10, 5], TIMES)


def simulate_epidemic(x):
    def compute_slopes(y, time):
        infections = x[0] * y[0] * y[2]
        return -infections, infections - x[1] * y[1], x[1] * y[1] - x[2] * y[2]

    return odeint(compute_slopes, [1 - x[3], 0, x[3]], 6 * TIMES)[:, 2]


def simulate_reactions(x):
    def compute_slopes(y, time):
        first, second = x[0] * y[0] - x[1] * y[1], x[2] * y[1] / (x[3] + abs(y[1]))
        return -first, first - second, second - x[4] * y[2]

    return odeint(compute_slopes, [1, 0, 0], TIMES)


def simulate_oscillator(x):
    return x[0] * np.exp(-x[1] * TIMES) * np.cos(x[2] * TIMES + x[3])


def simulate_peaks(x):
    heights, centres, widths = np.reshape(x, (3, -1, 1))
    return (heights * np.exp(-(((TIMES - centres) / widths) ** 2))).sum(axis=0)


class Model(NamedTuple):
    simulate: Callable
    true_parameters: list[float]
    bounds: list[tuple[float, float]]


MODELS = {
    "predation": Model(simulate_predation, [1.1, 0.4, 0.4, 0.1], [(0.02, 2)] * 4),
    "epidemic": Model(simulate_epidemic, [0.9, 0.3, 0.2, 0.01], [(0.05, 3)] * 3 + [(1e-4, 0.1)]),
    "reactions": Model(simulate_reactions, [1.2, 0.3, 0.5, 0.4, 0.15], [(0.01, 5)] * 5),
    "oscillator": Model(simulate_oscillator, [2, 0.2, 4, 1], [(0, 5), (0, 2), (0, 7), (-3, 3)]),
    "peaks": Model(
        simulate_peaks,
        [1, 2, 1.5, 2, 5, 7.5, 0.8, 1, 0.7],
        [(0, 4)] * 3 + [(0, 10)] * 3 + [(0.2, 3)] * 3,
    ),
}


class SearchEnded(Exception):
    """SciPy has reached the goal or the budget."""


def count_scipy_calls(compute_residuals, bounds, goal, rng):
    call_count = 0

    def count_call(x):
        nonlocal call_count
        call_count += 1
        residuals = compute_residuals(x)
        if residuals @ residuals <= goal or call_count == BUDGET:
            raise SearchEnded
        return residuals

    low, high = np.transpose(bounds)
    with suppress(SearchEnded):
        while True:
            with suppress(ValueError):  # The residuals at the start are not finite.
                least_squares(count_call, rng.uniform(low, high), bounds=(low, high))
    return call_count


def count_calls(model, seed):
    """Return the calls of `auto` and of SciPy on the instance `seed` of `model`."""
    rng = np.random.default_rng([seed, 1])
    exact = model.simulate(model.true_parameters).ravel()
    measured = exact + RELATIVE_NOISE * exact.std() * rng.normal(size=exact.shape)

    def compute_residuals(x):
        return model.simulate(x).ravel() - measured

    fit = least_squares(compute_residuals, model.true_parameters, bounds=np.transpose(model.bounds))
    goal = 2 * fit.cost * (1 + GOAL_TOLERANCE)
    result = ga.minimize(
        compute_residuals,
        model.bounds,
        residuals=True,
        evaluations=BUDGET,
        stop_fitness=goal,
        on_error="skip",
        seed=seed,
    )
    return result.evaluations, count_scipy_calls(compute_residuals, model.bounds, goal, rng)


def print_table(seed_count):
    print("| Model | Mean calls of auto | Of SciPy | Ratio | Ratio of the medians |")
    print("|---|---|---|---|---|")
    for name, model in MODELS.items():
        counts = np.array([count_calls(model, seed) for seed in range(seed_count)])
        means, medians = counts.mean(axis=0), np.median(counts, axis=0)
        ratios = f"{means[0] / means[1]:.2f} | {medians[0] / medians[1]:.2f}"
        print(f"| {name} | {means[0]:.0f} | {means[1]:.0f} | {ratios} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_table(int(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_SEED_COUNT)

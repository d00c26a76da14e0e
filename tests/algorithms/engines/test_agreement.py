"""Whole runs on the two engines agree in distribution."""

import numpy as np
import pytest
from helpers import create_problem
from scipy import stats

from ga_plugins import Bits, Ints, Maximize, Minimize, Pareto, Permutation, Reals, Text, run
from ga_plugins.algorithms.engines.array_engine import ArrayEngine

RUN_COUNT = 50
# The runs are seeded. At this level, a change of seed is unlikely to cause a false positive.
SIGNIFICANCE_LEVEL = 1e-4


def sum_genes(genes):
    return genes.sum(axis=1)


def sum_squares(genes):
    return (genes * genes).sum(axis=1)


def sum_adjacent_differences(order):
    return np.abs(np.diff(order)).sum(axis=1)


def compute_objectives(genes):
    return genes[:, 0], (1 + sum_genes(genes[:, 1:])) * (2 - genes[:, 0])


def flip_first_zero(bits):
    bits[bits.index(0) if 0 in bits else 0] ^= 1


BITS = create_problem(Bits(40), Maximize(sum_genes, vectorized=True))
INTS = create_problem(Ints(8, -20, 20), Minimize(sum_squares, vectorized=True))
REALS = create_problem(Reals(8, -1, 4), Minimize(sum_squares, vectorized=True))
TEXT = create_problem(Text(20), Minimize(sum_genes, vectorized=True))
ORDER = create_problem(Permutation(14), Minimize(sum_adjacent_differences, vectorized=True))
FRONT = create_problem(Reals(6, 0, 1), Pareto(compute_objectives, ["min", "min"], vectorized=True))
CONSTRAINED = create_problem(
    Reals(6, -3, 3),
    Minimize(sum_squares, vectorized=True, violation=lambda genes: 5 - sum_genes(genes)),
)
CASES = {
    "simple": (BITS, {"algorithm": "simple:elites=0", "crossover": "cxTwoPoint"}),
    "elites": (ORDER, {"algorithm": "simple:elites=2", "cxpb": 0.4, "mutpb": 0.6}),
    "roulette": (INTS, {"algorithm": "simple:elites=0", "selection": "selRoulette"}),
    "constraint": (CONSTRAINED, {"algorithm": "simple:elites=1"}),
    "row by row": (BITS, {"algorithm": "simple:elites=0", "mutation": flip_first_zero}),
    "mu-plus-lambda": (REALS, {"algorithm": "mu-plus-lambda", "cxpb": 0.3, "mutpb": 0.4}),
    "mu-comma-lambda": (INTS, {"algorithm": "mu-comma-lambda:offspring=30"}),
    "truncation": (REALS, {"algorithm": "truncation", "mutation": "mutGaussian"}),
    "brood": (TEXT, {"algorithm": "brood:children=3"}),
    "nsga2": (FRONT, {"algorithm": "nsga2"}),
}


def iter_run_metrics(case, engine):
    """Yield the last history row and the distinct solution count of each run of `case`."""
    plugin, settings = CASES[case]
    # Some algorithms make the same draws on both engines, so each engine uses distinct seeds.
    for seed in range(RUN_COUNT) if engine == "deap" else range(RUN_COUNT, 2 * RUN_COUNT):
        result = run(plugin, engine=engine, population=15, generations=8, seed=seed, **settings)
        metrics = [np.inf if metric is None else metric for metric in result.history[-1].values()]
        yield [*metrics, len(set(map(tuple, result.population)))]


def compute_min_p_value(case):
    """Return the lowest p-value over the metrics of `case`, comparing the engines."""
    array_metrics, deap_metrics = (
        np.array(list(iter_run_metrics(case, engine))) for engine in ("array", "deap")
    )
    is_variable = (np.vstack((array_metrics, deap_metrics)) != array_metrics[0]).any(axis=0)
    return stats.mannwhitneyu(
        array_metrics[:, is_variable], deap_metrics[:, is_variable]
    ).pvalue.min()


@pytest.mark.parametrize("case", CASES)
def test_runs_agree(case):
    assert compute_min_p_value(case) > SIGNIFICANCE_LEVEL


def test_an_engine_that_mutates_too_rarely_is_detected(monkeypatch):
    original_init = ArrayEngine.__init__

    def init_with_low_mutpb(engine, *arguments):
        original_init(engine, *arguments)
        engine.mutpb *= 0.75

    monkeypatch.setattr(ArrayEngine, "__init__", init_with_low_mutpb)
    assert compute_min_p_value("elites") < SIGNIFICANCE_LEVEL

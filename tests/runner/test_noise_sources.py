"""Noise is detected whichever random generator produces it."""

import os
import random
from functools import partial

import numpy as np
import pytest
from helpers import ENGINES, compute_sphere, record_calls

from ga_plugins import Bits, Reals, minimize

SETTINGS = [{}, *({"engine": engine, "population": 20} for engine in ENGINES)]


@pytest.mark.parametrize("settings", SETTINGS)
def test_undeclared_noise_is_averaged_and_no_other_fitness_is(settings):
    genome, settings = Reals(3, -1, 1), settings | {"evaluations": 2000, "seed": 1}
    result = minimize(lambda x: compute_sphere(x) + random.gauss(0, 1), genome, **settings)
    assert result.noisy and abs(result.fitness - compute_sphere(result.best)) < 1
    assert (
        minimize(
            lambda x: compute_sphere(x) + random.gauss(0, 1), genome, noisy=False, **settings
        ).fitness
        < -2
    )
    function, log = record_calls(compute_sphere)
    result = minimize(function, genome, **settings)
    assert not result.noisy and len(log) == 2000 + result.rescored <= 2003


GLOBAL_GENERATOR = np.random.default_rng(0)


def compute_noisy_sum(x, generator=GLOBAL_GENERATOR):
    return sum(x) + 10 * generator.random() - 5


def compute_with_global_generator(x):
    return compute_noisy_sum(x, GLOBAL_GENERATOR)


class Simulator:
    def __init__(self):
        self.generator = random.Random(0)

    def __call__(self, x):
        return compute_noisy_sum(x, self.generator)

    def reseed_and_evaluate(self, x):
        self.generator.seed(3)
        return self(x)


@pytest.mark.parametrize(
    "function",
    [
        compute_noisy_sum,
        compute_with_global_generator,
        partial(compute_noisy_sum, generator=np.random.RandomState(0)),
        Simulator(),
        Simulator().__call__,
    ],
)
def test_noise_from_a_user_generator_is_detected(function):
    result = minimize(function, Bits(30), evaluations=1000, seed=1)
    assert result.noisy and abs(result.fitness - sum(result.best)) < 3.5  # the extreme is near 5


def test_a_generator_that_adds_no_noise_costs_no_call():
    for deterministic_function in (
        Simulator().reseed_and_evaluate,
        lambda x: sum(x) + (GLOBAL_GENERATOR is None),
    ):
        result = minimize(deterministic_function, Bits(30), evaluations=300, seed=1)
        assert not result.noisy and result.rescored == 0


def test_noise_from_the_operating_system_is_detected_on_bits():
    result = minimize(
        lambda x: sum(x) + os.urandom(1)[0] / 25, Bits(12), population=20, evaluations=900
    )
    assert result.noisy

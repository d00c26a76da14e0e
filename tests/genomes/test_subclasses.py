"""A subclass of a built-in genome changes a search only as far as its methods do."""

import random

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, record_calls

from ga_plugins import (
    Bits,
    InputError,
    Int,
    Minimize,
    Mixed,
    Permutation,
    PluginError,
    Real,
    Reals,
    hookimpl,
    minimize,
    run,
)

SEARCHES = [
    {},
    {"algorithm": "simple", "population": 10},
    {"algorithm": "simple", "population": 10, "engine": "array"},
]
METHOD_NAMES = ["sample", "repair", "fault", "defaults", "decode", "encode", "copy", "dump"]

pytestmark = pytest.mark.usefixtures("short_model_time")


def create_delegating_subclass(base):
    """Return a subclass of `base` whose methods only call those of `base`."""

    def create_delegate(name):
        return lambda self, *arguments: getattr(base, name)(self, *arguments)

    return type(base.__name__, (base,), {name: create_delegate(name) for name in METHOD_NAMES})


def compute_rosenbrock(x):
    x = np.asarray(x)
    return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


def record_evaluations(genome, function=compute_rosenbrock, **settings):
    function, log = record_calls(function)
    minimize(function, genome, evaluations=150, seed=1, **settings)
    return log


@pytest.mark.parametrize("settings", SEARCHES)
@pytest.mark.parametrize(
    ("base", "arguments"),
    [(Reals, (5, -2, 2)), (Bits, (20,)), (Permutation, ([1, 1, 2, 2, 3, 3, 4],))],
)
def test_a_subclass_with_no_effect_evaluates_what_its_base_does(base, arguments, settings):
    subclass = create_delegating_subclass(base)
    expected = record_evaluations(base(*arguments), **settings)
    assert record_evaluations(subclass(*arguments), **settings) == expected


@pytest.mark.parametrize("settings", SEARCHES[:2])
def test_subclasses_with_no_effect_in_a_mixed_genome(settings):
    def record_mixed(mixed_type, reals_type):
        genome = mixed_type(n=Int(0, 9), rate=Real(0, 1), x=reals_type(2, -1, 1))
        return record_evaluations(genome, lambda x: x["n"] + compute_sphere(x["x"]), **settings)

    subclasses = map(create_delegating_subclass, (Mixed, Reals))
    assert record_mixed(*subclasses) == record_mixed(Mixed, Reals)


def test_defaults_that_name_no_mutation_keep_the_optimizers_of_auto():
    class LargePopulationReals(Reals):
        def defaults(self):
            return {"population": 500}

    assert record_evaluations(LargePopulationReals(5, -2, 2)) == record_evaluations(Reals(5, -2, 2))


def test_auto_uses_a_mutation_in_defaults_as_it_uses_ga_mutation():
    def round_gene(genes):
        genes[random.randrange(3)] = float(random.randint(-20, 20))

    class Rounded(Reals):
        def defaults(self):
            return super().defaults() | {"mutation": round_gene}

    function, expected = record_calls(compute_rosenbrock)
    subject = create_problem(Reals(3, -20, 20), Minimize(function), mutation=round_gene)
    run(subject, evaluations=150, seed=1)
    assert record_evaluations(Rounded(3, -20, 20)) == expected
    assert record_evaluations(Reals(3, -20, 20)) != expected


def test_defaults_can_turn_an_operator_off():
    class BitsWithoutCrossover(Bits):
        def defaults(self):
            return super().defaults() | {"crossover": "none"}

    assert minimize(sum, BitsWithoutCrossover(8), generations=1).settings["cxpb"] == 0


@pytest.mark.parametrize("settings", SEARCHES)
def test_a_custom_sample_creates_the_initial_individuals(settings):
    class CornerSampledReals(Reals):
        def sample(self):
            return [random.uniform(1.9, 2) for _ in range(self.n)]

    assert (
        np.min(
            [genes for genes, _ in record_evaluations(CornerSampledReals(5, -2, 2), **settings)[:3]]
        )
        > 1.9
    )


@pytest.mark.parametrize("settings", SEARCHES)
def test_a_fault_that_no_random_sample_has_is_still_enforced(settings):
    class BitsWithMinimumSum(Bits):
        def fault(self, genes):
            return super().fault(genes) if sum(genes) >= 3 else "it needs 3 ones"

    assert BitsWithMinimumSum(30).probe_uniform_sampling()
    assert minimize(sum, BitsWithMinimumSum(30), evaluations=1000, seed=1, **settings).fitness == 3


def test_a_subclass_with_no_effect_rejects_what_its_base_does():
    genome = create_delegating_subclass(Reals)(2, 0, 1)
    with pytest.raises(InputError, match="outside"):
        minimize(sum, genome, start=[[0, 5]])

    class Truncating(create_problem(genome, Minimize(sum))):
        @hookimpl
        def ga_repair(self, genes):
            return genes[:1]

    with pytest.raises(PluginError, match="1 genes, not 2"):
        run(Truncating, evaluations=10)

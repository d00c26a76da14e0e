"""The array form of a crossover or mutation has the same distribution as its function."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from deap import tools
from helpers import compare_distributions
from scipy import stats

from ga_plugins.operators import rows
from ga_plugins.operators.builtin import BUILTIN_OPERATORS
from ga_plugins.operators.crossover import permutations, positional
from ga_plugins.operators.crossover.permutations import cross_cycles, cross_partially_mapped

ARRAY_FORMS = {spec.name: spec.array for spec in BUILTIN_OPERATORS if spec.array}
SAMPLE_COUNT = 12_000
# The tests are seeded. At this level, a change of seed is unlikely to cause a false positive.
SIGNIFICANCE_LEVEL = 1e-5

FIRST_GENES, SECOND_GENES = [0, 1, 2, 3, 4], [5, 6, 7, 8, 9]
TOUR, OTHER_TOUR = [3, 0, 5, 1, 4, 2], [1, 5, 2, 3, 0, 4]
FIRST_REALS, SECOND_REALS = [0.1, 0.9, 0.5, 0.0], [0.7, 0.2, 0.5, 1.0]
LOW, UP = [0.0, -1.0, 0.4, 0.0], [0.8, 3.0, 2.0, 1.0]


@pytest.fixture(autouse=True)
def seed_random():
    random.seed(1)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def convert_lists_to_arrays(parameters):
    return {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in parameters.items()
    }


def compute_min_p_value(actual, expected):
    """Return the lowest p-value over the genes and their pairwise sums and differences."""
    size = actual.shape[1]
    axes = np.eye(size)
    pairs = [(axes[i], axes[j]) for i in range(size) for j in range(i)]
    projections = np.array([*axes, *(u + v for u, v in pairs), *(u - v for u, v in pairs)]).T
    actual, expected = (
        np.round(np.asarray(sample) @ projections, 9) for sample in (actual, expected)
    )
    return stats.ks_2samp(actual, expected, method="asymp").pvalue.min()


def get_oracle(name):
    """Return DEAP's function `name`, or the built-in function if DEAP has none."""
    return (
        getattr(tools, name, None) or {spec.name: spec.function for spec in BUILTIN_OPERATORS}[name]
    )


def sample_crossover(name, rng, first_parent, second_parent, dtype, parameters):
    """Return samples of both children, from the array form `name` and from its oracle."""
    first_rows, second_rows = (
        np.tile(np.array(parent, dtype), (SAMPLE_COUNT, 1))
        for parent in (first_parent, second_parent)
    )
    ARRAY_FORMS[name](first_rows, second_rows, rng, **convert_lists_to_arrays(parameters))
    pairs = (
        get_oracle(name)(first_parent[:], second_parent[:], **parameters)
        for _ in range(SAMPLE_COUNT)
    )
    return np.hstack((first_rows, second_rows)), [first + second for first, second in pairs]


def sample_mutation(name, rng, parent, dtype, parameters, **array_parameters):
    genes = np.tile(np.array(parent, dtype), (2 * SAMPLE_COUNT, 1))
    ARRAY_FORMS[name](
        genes,
        np.arange(1, len(genes), 2),
        rng,
        **convert_lists_to_arrays(parameters | array_parameters),
    )
    assert (genes[::2] == parent).all(), "a row that was not selected has changed"
    return genes[1::2], [get_oracle(name)(parent[:], **parameters)[0] for _ in range(SAMPLE_COUNT)]


DISCRETE_CROSSOVERS = [
    ("cxOnePoint", FIRST_GENES, SECOND_GENES, np.int8, {}),
    ("cxOnePoint", [0, 1], [2, 3], np.float64, {}),
    ("cxTwoPoint", FIRST_GENES, SECOND_GENES, np.int16, {}),
    ("cxTwoPoint", [0, 1], [2, 3], np.int64, {}),
    ("cxUniform", FIRST_GENES, SECOND_GENES, np.float64, {"indpb": 0.5}),
    ("cxUniform", FIRST_GENES, SECOND_GENES, np.int32, {"indpb": 0.2}),
    ("cxOrdered", TOUR, OTHER_TOUR, np.int8, {}),
    ("cxOrdered", [0, 1], [1, 0], np.int32, {}),
    ("cxPartialyMatched", TOUR, OTHER_TOUR, np.int16, {}),
    ("cxUniformPartialyMatched", TOUR, OTHER_TOUR, np.int16, {"indpb": 0.3}),
    ("cxPositionBased", TOUR, OTHER_TOUR, np.int16, {"indpb": 0.4}),
    ("cxOrderBased", TOUR, OTHER_TOUR, np.int16, {"indpb": 0.5}),
    ("cxPMX", TOUR, OTHER_TOUR, np.int16, {}),
    ("cxEdgeRecombination", TOUR, OTHER_TOUR, np.int16, {}),
    ("cxEdgeRecombination", [0, 1], [1, 0], np.int16, {}),
]
REAL_CROSSOVERS = [
    ("cxArithmetic", {}),
    ("cxBlend", {"alpha": 0.5}),
    ("cxSimulatedBinary", {"eta": 2.0}),
    ("cxSimulatedBinaryBounded", {"eta": 1.0, "low": 0.0, "up": 1.0}),
    ("cxSimulatedBinaryBounded", {"eta": 0.5, "low": LOW, "up": UP}),
    ("cxSimulatedBinaryBounded", {"eta": 20.0, "low": -1.0, "up": UP}),
]
DISCRETE_MUTATIONS = [
    ("mutFlipBit", [0, 1, 1, 0, 1], np.int8, {"indpb": 0.2}),
    ("mutFlipBit", [0, 1, 1, 0, 1], np.int8, {"indpb": 0.5}),
    ("mutFlipBit", [0, 1], np.int8, {"indpb": 1.0}),
    ("mutFlipBit", [0, 1], np.int8, {"indpb": 0.0}),
    ("mutUniformInt", [0, 1, 2], np.int8, {"low": 0, "up": 3, "indpb": 0.2}),
    ("mutUniformInt", [0, 1, 2], np.int64, {"low": [-2, 1, 0], "up": [0, 1, 3], "indpb": 0.7}),
    ("mutShuffleIndexes", FIRST_GENES, np.int16, {"indpb": 0.2}),
    ("mutShuffleIndexes", FIRST_GENES[:4], np.int8, {"indpb": 0.9}),
    ("mutFlipOne", [0, 1, 1, 0, 1], np.int8, {}),
    ("mutStep", [-3, 1, 6], np.int64, {"low": -3, "up": 6, "indpb": 0.2}),
    ("mutStep", [0, 1, 2], np.int64, {"low": [-9, 1, 0], "up": [0, 1, 7], "indpb": 0.9}),
    ("mutInsertion", TOUR, np.int16, {}),
    ("mutDisplacement", TOUR, np.int16, {}),
    ("mutScramble", TOUR[:4], np.int16, {}),
    ("mutHeavyTailed", [0, 1, 1, 0, 1, 0], np.int8, {"beta": 1.5}),
    ("mutSwap", TOUR, np.int16, {}),
    ("mutReorder", TOUR, np.int16, {}),
    ("mutInversion", TOUR, np.int8, {}),
    ("mutInversion", [1, 0], np.int32, {}),
]
REAL_MUTATIONS = [
    ("mutNonUniform", {"low": LOW, "up": UP, "indpb": 0.5, "spent": lambda: 0.3, "b": 2.0}),
    ("mutGaussian", {"mu": 0.1, "sigma": 0.5, "indpb": 0.2}),
    ("mutGaussian", {"mu": LOW, "sigma": UP, "indpb": 0.8}),
    ("mutPolynomialBounded", {"eta": 20.0, "low": 0.0, "up": 1.0, "indpb": 0.2}),
    ("mutPolynomialBounded", {"eta": 1.0, "low": LOW, "up": UP, "indpb": 1.0}),
]


@pytest.mark.parametrize(
    ("name", "first_parent", "second_parent", "dtype", "parameters"), DISCRETE_CROSSOVERS
)
def test_discrete_crossover(rng, name, first_parent, second_parent, dtype, parameters):
    assert (
        compare_distributions(
            *sample_crossover(name, rng, first_parent, second_parent, dtype, parameters)
        )
        > SIGNIFICANCE_LEVEL
    )


@pytest.mark.parametrize(("name", "parameters"), REAL_CROSSOVERS)
def test_real_crossover(rng, name, parameters):
    assert (
        compute_min_p_value(
            *sample_crossover(name, rng, FIRST_REALS, SECOND_REALS, np.float64, parameters)
        )
        > SIGNIFICANCE_LEVEL
    )


@pytest.mark.parametrize(("name", "parent", "dtype", "parameters"), DISCRETE_MUTATIONS)
def test_discrete_mutation(rng, name, parent, dtype, parameters):
    assert (
        compare_distributions(*sample_mutation(name, rng, parent, dtype, parameters))
        > SIGNIFICANCE_LEVEL
    )


@pytest.mark.parametrize(("name", "parameters"), REAL_MUTATIONS)
def test_real_mutation(rng, name, parameters):
    assert (
        compute_min_p_value(*sample_mutation(name, rng, FIRST_REALS, np.float64, parameters))
        > SIGNIFICANCE_LEVEL
    )


@pytest.mark.parametrize("length", [2, 5, 16, 33])
def test_cycle_crossover_is_exact(rng, length):
    first_rows, second_rows = rng.permuted(
        np.tile(np.arange(length, dtype=np.int16), (2, 200, 1)), axis=2
    )
    expected = list(map(cross_cycles, first_rows.tolist(), second_rows.tolist(), strict=True))
    ARRAY_FORMS["cxCycle"](first_rows, second_rows, rng)
    assert list(zip(first_rows.tolist(), second_rows.tolist(), strict=True)) == expected


def test_gaussian_clips_to_the_bounds(rng):
    parameters = {"mu": 0.0, "sigma": 1.0, "indpb": 0.6}
    actual, expected = sample_mutation(
        "mutGaussian", rng, FIRST_REALS, np.float64, parameters, low=LOW, up=UP
    )
    assert compute_min_p_value(actual, np.clip(expected, LOW, UP)) > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize(
    ("name", "module", "first_parent", "second_parent"),
    [
        ("cxOnePoint", positional, FIRST_GENES, SECOND_GENES),
        ("cxTwoPoint", rows, FIRST_GENES, SECOND_GENES),
        ("cxPartialyMatched", rows, TOUR, OTHER_TOUR),
    ],
)
def test_an_off_by_one_cut_is_detected(rng, monkeypatch, name, module, first_parent, second_parent):
    create_mask = rows.create_prefix_mask
    monkeypatch.setattr(
        module,
        "create_prefix_mask",
        lambda cuts, length: create_mask(np.maximum(cuts - 1, 0), length),
    )
    assert (
        compare_distributions(
            *sample_crossover(name, rng, first_parent, second_parent, np.int8, {})
        )
        < 1e-50
    )


def test_a_wrong_spread_is_detected(rng, monkeypatch):
    array_form = ARRAY_FORMS["cxSimulatedBinary"]
    monkeypatch.setitem(
        ARRAY_FORMS, "cxSimulatedBinary", lambda *args, eta: array_form(*args, eta=eta + 1)
    )
    assert (
        compute_min_p_value(
            *sample_crossover(
                "cxSimulatedBinary", rng, FIRST_REALS, SECOND_REALS, np.float64, {"eta": 2.0}
            )
        )
        < SIGNIFICANCE_LEVEL
    )


@pytest.mark.parametrize(("length", "dtype"), [(127, np.int8), (700, np.int16), (40_000, np.int32)])
def test_long_distinct_rows_stay_permutations(rng, length, dtype):
    identity = np.arange(length, dtype=dtype)
    genes = rng.permuted(np.tile(identity, (2 * (50_000 // length + 1), 1)), axis=1)
    first_rows, second_rows = np.split(genes, 2)
    ARRAY_FORMS["cxOrdered"](first_rows, second_rows, rng)
    ARRAY_FORMS["cxPartialyMatched"](first_rows, second_rows, rng)
    ARRAY_FORMS["cxUniformPartialyMatched"](first_rows, second_rows, rng, indpb=0.1)
    ARRAY_FORMS["mutInversion"](genes, np.arange(len(genes)), rng)
    ARRAY_FORMS["mutShuffleIndexes"](genes, np.arange(len(genes)), rng, indpb=0.1)
    ARRAY_FORMS["cxCycle"](first_rows, second_rows, rng)
    ARRAY_FORMS["mutReorder"](genes, np.arange(len(genes)), rng)
    assert (np.sort(genes) == identity).all()


def test_an_empty_row_selection_changes_nothing(rng):
    for name, first_parent, _, dtype, parameters in DISCRETE_CROSSOVERS:
        ARRAY_FORMS[name](*np.empty((2, 0, len(first_parent)), dtype), rng, **parameters)
    cases = DISCRETE_MUTATIONS + [
        (name, FIRST_REALS, float, parameters) for name, parameters in REAL_MUTATIONS
    ]
    for name, parent, dtype, parameters in cases:
        genes = np.array([parent], dtype)
        ARRAY_FORMS[name](genes, np.arange(0), rng, **convert_lists_to_arrays(parameters))
        assert genes.tolist() == [parent]


def test_pmx_gives_the_textbook_children(monkeypatch):
    generator = SimpleNamespace(sample=lambda *_: [3, 6])
    monkeypatch.setattr(permutations, "get_random", lambda: generator)
    children = cross_partially_mapped(
        [9, 8, 4, 5, 6, 7, 1, 3, 2, 10], [8, 7, 1, 2, 3, 10, 9, 5, 4, 6]
    )
    assert children == (
        [9, 8, 4, 2, 3, 10, 1, 6, 5, 7],
        [8, 10, 1, 5, 6, 7, 9, 2, 4, 3],
    )  # the example of Goldberg and Lingle

"""`Int(step=)`, `Choice(ordered=True)` and `Reals(log=True)`."""

import numpy as np
import pytest
from helpers import ENGINES, create_problem

import ga_plugins as ga
from ga_plugins import Choice, InputError, Int, Minimize, Mixed, PluginError, Reals, Search
from ga_plugins.testing import check

LOWS, HIGHS, OPTIMUM = [1e-8, 1e-3], [1, 1e4], [1e-6, 10]


def compute_log_distance(values):
    assert np.all(np.less_equal(LOWS, values) & np.less_equal(values, HIGHS))
    return np.square(np.log10(np.divide(values, OPTIMUM))).sum(axis=-1)


def test_an_int_with_a_step_takes_each_multiple():
    space = {"size": Int(-5, 28, step=8)}
    result = ga.minimize(lambda x: x["size"], space, algorithm="simple", generations=1, seed=1)
    assert result.best == {"size": -5}
    genome = Mixed(**space)
    assert [genome.decode([[gene]])["size"] for gene in range(5)] == [-5, 3, 11, 19, 27]
    assert genome.fault([[5]]) == "size is outside -5..28"


def test_a_search_keeps_steps_and_ordered_options():
    space = {"size": Int(10, 30, step=10), "level": Choice(["low", "high"], ordered=True)}
    search = Search(space, "min", evaluations=20, noisy=False, out="lab", seed=1)
    search.add({"size": 20, "level": "low"}, 1)
    with pytest.raises(InputError, match="25 is not low=10 plus a multiple of step=10"):
        search.add({"size": 25, "level": "low"}, 1)
    search.ask(5)
    actual = {tuple(candidate.value.values()) for candidate in Search.open("lab", space).pending}
    assert actual == {(10, "low"), (30, "low"), (10, "high"), (20, "high"), (30, "high")}


def test_an_ordered_choice_is_searched_like_its_index():
    labels = [f"size {index}" for index in range(50)]
    settings = {"algorithm": "simple", "generations": 5, "population": 6, "seed": 1}
    expected = ga.minimize(lambda x: abs(x["size"] - 31), {"size": Int(0, 49)}, **settings)
    space = {"size": Choice(labels, ordered=True)}
    actual = ga.minimize(lambda x: abs(labels.index(x["size"]) - 31), space, **settings)
    assert actual.population == [{"size": labels[x["size"]]} for x in expected.population]


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"algorithm": "cma"}, *({"algorithm": "simple", "engine": x} for x in ENGINES)]
)
def test_logarithmic_reals_find_a_small_optimum(settings, vectorized):
    genome = Reals(2, LOWS, HIGHS, log=True)
    problem = create_problem(genome, Minimize(compute_log_distance, vectorized=vectorized))
    ga.run(problem, evaluations=1000, out="run", seed=1, **settings)
    result = ga.resume("run", problem, evaluations=1500)
    assert result.best == pytest.approx(OPTIMUM, rel=0.2)
    assert result.fitness == compute_log_distance(result.best)
    saved_result = ga.open_run("run")
    assert (saved_result.best, saved_result.population) == (result.best, result.population)


def test_logarithmic_reals_reproduce_a_value_and_identify_its_aliases():
    genome = Reals((2, 2), LOWS, HIGHS, log=True)
    value = [[1e-8, 1e4], [0.003, 7.0]]
    genes = genome.encode(value)
    assert genome.fault(genes) is None
    assert genome.decode(genes) == genome.decode_rows(np.array([genes]))[0].tolist() == value
    alias = [*genes[:3], np.nextafter(genes[3], 0).item()]
    assert len(set(genome.compute_keys([genes, alias]))) == 1
    assert len(set(Mixed(rates=genome).compute_keys([[genes], [alias]]))) == 1
    assert genome.fault(genome.encode([[0, 1], [1, 1]])) == "element 0 is outside 1e-08..1.0"


def test_check_accepts_logarithmic_reals():
    genome = Reals(2, LOWS, HIGHS, log=True)
    assert check(create_problem(genome, Minimize(compute_log_distance))) is None


def test_the_description_has_only_the_arguments_that_are_used():
    parts = [Int(1, 9, step=1), Int(1, 9, step=2), Choice([1]), Choice([1], ordered=True)]
    assert list(map(repr, [*parts, Reals(2, 1, 9), Reals(2, 1, 9, log=True)])) == [
        "Int(low=1, high=9)",
        "Int(low=1, high=9, step=2)",
        "Choice([1])",
        "Choice([1], ordered=True)",
        "Reals(2, 1.0, 9.0)",
        "Reals(2, 1.0, 9.0, log=True)",
    ]


@pytest.mark.parametrize(
    ("create_part", "message"),
    [
        (lambda: Int(1, 9, step=0), "integer step of at least 1, got 0"),
        (lambda: Int(1, 9, step=1.5), "integer step of at least 1, got 1.5"),
        (lambda: Int(1, 9, log=True, step=2), "requires step=1, got step=2"),
        (lambda: Reals(2, [1, 0], 9, log=True), r"low above 0, got \[1.0, 0.0\]"),
        (lambda: Reals(2, 1, 9, bounded=False, log=True), "requires bounded=True"),
    ],
)
def test_invalid_arguments_are_rejected(create_part, message):
    with pytest.raises(PluginError, match=message):
        create_part()


def test_tune_rejects_an_int_with_a_step():
    with pytest.raises(InputError, match="tune requires step=1"):
        ga.tune("onemax", population=Int(10, 50, step=10))

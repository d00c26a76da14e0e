"""The ZDT and DTLZ problems."""

import dataclasses
import math

import moocore
import numpy as np
import pytest
from deap import benchmarks
from ga_problems.dtlz import DTLZ
from ga_problems.zdt import ZDT

import ga_plugins as ga


def sample_genes(problem):
    return problem.ga_individual().sample_rows(20, np.random.default_rng(0))


def get_front_objectives(result):
    return np.array([individual["fitness"] for individual in result.front])


@pytest.mark.parametrize("number", [1, 2, 3, 4, 6])
def test_zdt_matches_deap(number):
    genes, deap_function = sample_genes(ZDT(number)), getattr(benchmarks, f"zdt{number}")
    np.testing.assert_allclose(
        np.transpose(ZDT(number).compute_objectives(genes)), list(map(deap_function, genes))
    )


@pytest.mark.parametrize("objectives", [2, 3, 5])
@pytest.mark.parametrize("number", [1, 2, 3, 4, 7])
def test_dtlz_matches_deap(number, objectives):
    problem, deap_function = DTLZ(number, objectives), getattr(benchmarks, f"dtlz{number}")
    genes, alpha = sample_genes(problem), [100] if number == 4 else []
    np.testing.assert_allclose(
        problem.compute_objectives(genes),
        [deap_function(row, objectives, *alpha) for row in genes.tolist()],
    )


@pytest.mark.parametrize(("number", "term"), [(5, lambda x: (x - 0.5) ** 2), (6, lambda x: x**0.1)])
def test_dtlz5_and_6_equal_their_definition(number, term):
    x = sample_genes(DTLZ(number))
    for row, scores in zip(x, DTLZ(number).compute_objectives(x), strict=True):
        g = sum(map(term, row[2:]))
        a, b = row[0] * math.pi / 2, math.pi / (4 * (1 + g)) * (1 + 2 * g * row[1])
        on_sphere = [math.cos(a) * math.cos(b), math.cos(a) * math.sin(b), math.sin(a)]
        assert scores / (1 + g) == pytest.approx(on_sphere)


@pytest.mark.parametrize("engine", ["deap", "array"])
@pytest.mark.parametrize(
    ("number", "hypervolume", "igd"), [(1, 0.870, 0.0049), (2, 0.536, 0.0049), (3, 1.327, 0.0055)]
)
def test_nsga2_reaches_the_known_fronts(number, hypervolume, igd, engine):
    result = ga.run("zdt", number=number, algorithm="nsga2", seed=0, engine=engine)
    assert (result.evaluations, result.reference) == (25_000, [1.1, 1.1])
    assert result.hypervolume == pytest.approx(hypervolume, abs=0.002)
    x = np.linspace(0, 1, 2000)
    y = {1: 1 - x**0.5, 2: 1 - x**2, 3: 1 - x**0.5 - x * np.sin(10 * np.pi * x)}[number]
    true_front = moocore.filter_dominated(np.column_stack([x, y]))
    assert (
        0.7 * igd < moocore.igd(get_front_objectives(result), true_front) < igd
    )  # the published IGD of a final population


@dataclasses.dataclass(frozen=True)
class Shifted(DTLZ):
    def compute_objectives(self, genes):
        return super().compute_objectives(genes) + np.array([1, 0, 0])


def test_nsga3_does_as_well_with_one_added_to_an_objective():
    true_front = np.abs(np.random.default_rng(0).normal(size=(1000, 3)))
    true_front /= np.linalg.norm(true_front, axis=1, keepdims=True)
    settings = {"algorithm": "nsga3", "population": 92, "evaluations": 10_000, "seed": 0}
    unshifted_igd = moocore.igd(get_front_objectives(ga.run(DTLZ, **settings)), true_front)
    shifted_igd = moocore.igd(
        get_front_objectives(ga.run(Shifted, **settings)) - [1, 0, 0], true_front
    )
    assert unshifted_igd < 0.06
    assert shifted_igd == pytest.approx(unshifted_igd, rel=0.05)


@pytest.mark.parametrize(
    ("problem", "settings"),
    [("zdt", {"number": 5}), ("zdt", {"dimensions": 1}), ("dtlz", {"number": 8})],
)
def test_invalid_parameters_are_rejected(problem, settings):
    with pytest.raises(ga.InputError, match=problem.upper()):
        ga.run(problem, **settings)

"""With a vectorized fitness the deap engine packs its individuals. Its results are unchanged."""

import numpy as np
import pytest
from helpers import create_problem, get_outcome

import ga_plugins as ga
from ga_plugins.algorithms.engines import factory
from ga_plugins.algorithms.engines.packed_engine import PackedEngine
from ga_plugins.operators.binding import find_incompatibility
from ga_plugins.operators.builtin import BUILTIN_OPERATORS

GENOMES = [
    ga.Bits(9),
    ga.Ints(7, -300, 300),
    ga.Reals(6, -1, [1, 2, 3, 1, 2, -1]),
    ga.Text(8),
    ga.Permutation(9),
    ga.Subset(10, (2, 5)),
]
SINGLE_OBJECTIVE = ga.Minimize(
    lambda genes: np.sin(genes * np.arange(genes.shape[1])).sum(axis=1), vectorized=True
)
TWO_OBJECTIVES = ga.Pareto(
    lambda genes: (genes[:, 0], SINGLE_OBJECTIVE.function(genes)), ["max", "min"], vectorized=True
)
CASES = [
    (genome, fitness, {spec.role: spec.name})
    for spec in BUILTIN_OPERATORS
    for genome in (GENOMES[2:3] if spec.role == "selection" else GENOMES)
    for fitness in [
        TWO_OBJECTIVES if getattr(spec, "objectives", "") == "several" else SINGLE_OBJECTIVE
    ]
    if not (
        find_incompatibility(spec, genome, fitness.objective_count)
        or getattr(spec, "adaptive", False)
    )
]


def run_packed_and_unpacked(monkeypatch, plugin, **settings):
    settings = {"population": 12, "generations": 6, "seed": 1} | settings
    calls = []
    evaluate_individuals = PackedEngine._evaluate_individuals

    def record_evaluation(engine, individuals):
        calls.append(len(individuals))
        return evaluate_individuals(engine, individuals)

    monkeypatch.setattr(PackedEngine, "_evaluate_individuals", record_evaluation)
    packed = ga.run(plugin, **settings)
    monkeypatch.setattr(factory, "can_pack", lambda plan: False)
    assert calls
    results = (packed, ga.run(plugin, **settings))
    return [get_outcome(result) | {"diagnostics": result.diagnostics} for result in results]


@pytest.mark.parametrize(("genome", "fitness", "settings"), CASES)
def test_every_operator_gives_the_same_result_as_on_lists(monkeypatch, genome, fitness, settings):
    plugin = create_problem(genome, fitness)
    packed, unpacked = run_packed_and_unpacked(
        monkeypatch, plugin, algorithm="mu-plus-lambda", **settings
    )
    assert packed == unpacked


class SortingProblem(create_problem(ga.Ints(6, 0, 50), SINGLE_OBJECTIVE)):
    @ga.hookimpl
    def ga_repair(self, genes):
        genes.sort()

    @ga.hookimpl
    def ga_improve(self, genes, score):
        return min(genes, [0, *genes[1:]], key=score)


@pytest.mark.parametrize("cache", [False, True])
def test_genes_changed_by_hooks_stay_in_the_population(monkeypatch, cache):
    packed, unpacked = run_packed_and_unpacked(
        monkeypatch, SortingProblem, improve=0.5, cache=cache
    )
    assert packed == unpacked and all(
        solution == sorted(solution) for solution in packed["population"]
    )

"""A run warns of a mutation that never changes a gene."""

import operator
import random

import pytest
from helpers import compute_sphere, create_problem

from ga_plugins import Genome, Minimize, Mixed, Mutation, Operator, Real, Reals, Tree, run

CONFIGURATIONS = [{}, {"algorithm": "simple"}, {"algorithm": "simple", "engine": "array"}]


def mutate_copy(individual):
    individual.copy().clear()


def collect_warnings(caplog, genome, function, mutation, **settings):
    run(
        create_problem(genome, Minimize(function), mutation=mutation),
        evaluations=500,
        seed=1,
        **settings,
    )
    return [message.partition(" in ")[0] for message in caplog.messages if "never" in message]


@pytest.mark.parametrize("settings", CONFIGURATIONS)
@pytest.mark.parametrize(
    "mutation",
    [
        mutate_copy,
        Operator(lambda genes, rng: genes + 0, vectorized=True),
        Mutation("mutCopy", mutate_copy, array=lambda genes, rows, rng: None),
    ],
)
def test_a_mutation_without_effect_is_reported_once(caplog, mutation, settings):
    name = getattr(mutation, "name", "mutate_copy")
    warnings = collect_warnings(caplog, Reals(4, -1, 1), compute_sphere, mutation, **settings)
    assert warnings == [f"The mutation {name} never changed a gene"]


def test_the_rounding_of_a_logarithmic_part_is_no_change(caplog):
    genome = Mixed(x=Real(1e-3, 1, log=True), y=Real(0, 1))
    warnings = collect_warnings(caplog, genome, lambda solution: solution["x"], mutate_copy)
    assert warnings == ["The mutation mutate_copy never changed a gene"]


def test_a_builtin_mutation_of_constants_is_reported_on_a_tree_without_any(caplog):
    tree = Tree([operator.add, operator.mul])
    warnings = collect_warnings(caplog, tree, lambda formula: formula(2), "mutEphemeral")
    assert warnings == ["The mutation mutEphemeral never changed a gene"]


@pytest.mark.parametrize("settings", CONFIGURATIONS)
def test_a_mutation_that_rarely_changes_a_gene_is_not_reported(caplog, settings):
    def mutate_on_call_50(genes):
        calls.append(None)
        if len(calls) == 50:
            genes[0] /= 2

    calls = []
    assert (
        collect_warnings(caplog, Reals(4, -1, 1), compute_sphere, mutate_on_call_50, **settings)
        == []
    )
    assert len(calls) >= 50


def test_a_change_inside_a_gene_is_a_change(caplog):
    class Pairs(Genome):
        def sample(self):
            return [[random.random(), random.random()]]

    def halve_gene(genes):
        genes[0][0] /= 2

    assert collect_warnings(caplog, Pairs(), lambda pairs: pairs[0][0], halve_gene) == []

import pytest

from ga_plugins.core.scores import EvaluatedIndividual, EvaluationDetail


def create_individual():
    detail = EvaluationDetail({"weight": 0.5}, {"balance": -0.25}, {"note": 1})
    return EvaluatedIndividual([1, 2], [0.75, 3.0, -4.0], detail, 7)


def test_individual_exposes_costs_violation_and_constraints():
    individual = create_individual()
    assert individual.costs == (3.0, -4.0)
    assert individual.violation == 0.75
    assert individual.constraints == {"weight": 0.5, "balance": -0.25}


@pytest.mark.parametrize("name", ["costs", "violation", "constraints"])
def test_properties_of_an_individual_are_read_only(name):
    with pytest.raises(AttributeError, match="no setter"):
        setattr(create_individual(), name, 0)


def test_modifying_the_returned_constraints_does_not_affect_the_individual():
    individual = EvaluatedIndividual([1], [0.0, 1.0])
    individual.constraints["weight"] = 1.0
    assert individual.constraints == {}


def test_repr_of_an_individual_shows_genes_and_scores():
    assert repr(create_individual()) == (
        "EvaluatedIndividual(genes=[1, 2], costs=(3.0, -4.0), violation=0.75, evaluation_index=7)"
    )

"""`check` tries a problem in a worker, and an algorithm on every genome that it supports."""

import os

import pytest

from ga_plugins import Bits, Minimize, Mixed, Optimizer, Permutation, hookimpl
from ga_plugins.testing.extension import NOT_REPRODUCIBLE
from ga_plugins.testing.problem import run_checks


class Sampling(Optimizer):
    """Return random samples."""

    name = "sampling"

    def setup(self, context):
        self.genome = context.genome

    def ask(self, count):
        return [self.genome.sample() for _ in range(count)]

    def tell(self, results):
        pass


class SmallProblem:
    @hookimpl
    def ga_individual(self):
        return Bits(10)

    @hookimpl
    def ga_fitness(self):
        return Minimize(sum)


def create_extension(optimizer_class):
    class Extension:
        @hookimpl
        def ga_algorithms(self):
            return [optimizer_class]

    return Extension


def test_a_correct_problem_passes_in_another_process():
    faults = run_checks("onemax")
    assert "in another process" in faults
    assert set(faults.values()) == {None}


@pytest.mark.parametrize("genome_class", [Permutation, Mixed])
def test_an_optimizer_is_tried_on_the_only_genome_that_it_supports(genome_class):
    class Broken(Sampling):
        def check(self, plan):
            self.require(isinstance(plan.genome, genome_class), genome_class.__name__)

        def tell(self, results):
            raise ZeroDivisionError

    faults = run_checks(create_extension(Broken))
    check_name = f"algorithm sampling on {genome_class.__name__}, deap engine"
    assert "ZeroDivisionError" in faults[check_name]


def test_the_named_algorithm_is_tried_on_the_problem():
    class Invalid(Sampling):
        def ask(self, count):
            return [[0]]

    class Unseeded(Sampling):
        def ask(self, count):
            return [[byte % 2 for byte in os.urandom(self.genome.size)]]

    def find_fault(optimizer_class):
        extension = create_extension(optimizer_class)
        return run_checks(SmallProblem, extensions=extension, algorithm="sampling")[
            "algorithm sampling"
        ]

    assert find_fault(Sampling) is None
    assert "invalid" in find_fault(Invalid)
    assert find_fault(Unseeded) == NOT_REPRODUCIBLE

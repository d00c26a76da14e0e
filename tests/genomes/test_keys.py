"""Two individuals have the same key exactly if they decode to the same solution."""

import itertools
import math
import random
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import record_calls

from ga_plugins import (
    Choice,
    Choices,
    Genome,
    Int,
    Mixed,
    Permutation,
    PluginError,
    Real,
    Simplex,
    Subset,
    minimize,
)

Step = namedtuple("Step", ["length"])

pytestmark = pytest.mark.usefixtures("short_model_time")


@dataclass
class Move:
    length: int


def create_local_gene(length):
    return lambda: length


FUNCTION_GENES = [create_local_gene(length) for length in range(3)]
GENE_FACTORIES = {
    "named tuple": Step,
    "dataclass": Move,
    "array": lambda length: np.array([length, 0]),
    "nested": lambda length: {"moves": [Move(length)]},
    "function": FUNCTION_GENES.__getitem__,
    "longdouble": np.longdouble,
}


class Pair(Genome):
    kind = "sequence"

    def __init__(self, create_gene):
        self.create_gene = create_gene

    def sample(self):
        return [self.create_gene(random.randrange(3)) for _ in range(2)]

    def fault(self, genes):
        return None if len(genes) == 2 else "it needs 2 genes"


@pytest.mark.parametrize(
    ("genome", "expected_count"),
    [
        (Subset(["a", "b", "a", "a"], 2), 3),  # ab, ba and aa
        (Subset([0.5, 0.5, 0.5], (0, 3)), 4),
        (Permutation([(0, 1), (0, 1), None, None]), 6),
        (Choices([[8], [8], [9]], 2), 4),
        (Choices([1, True, 1.0], 1), 3),
        (Mixed(a=Choice(["x", "y", "x"]), b=Int(1, 3, log=True)), 6),
        (Mixed(a=Choice([len, len, sum]), b=Real(0, 1, step=0.5)), 6),
        (Mixed(a=Real(1e16, 1e16 + 4, step=0.5)), 3),
        (Mixed(outer=Mixed(inner=Subset("aab", 1))), 2),
    ],
    ids=repr,
)
def test_auto_evaluates_each_distinct_solution_once(genome, expected_count):
    function, log = record_calls(lambda value: 0)
    result = minimize(function, genome, evaluations=100, noisy=False, seed=1)
    assert result.stop_reason == "exhausted"
    assert len(log) == len({repr(value) for value, _ in log}) == expected_count


@pytest.mark.parametrize(
    ("space", "function"),
    [
        ({"rate": Real(1e-4, 1, log=True)}, lambda x: (math.log10(x["rate"]) + 2) ** 2),
        (Simplex(3), lambda x: (x[0] - 0.2) ** 2 + (x[1] - 0.7) ** 2),
    ],
)
def test_a_converged_search_evaluates_no_duplicates(space, function):
    function, log = record_calls(function)
    minimize(function, space, evaluations=1000, noisy=False, seed=1)
    assert len({repr(value) for value, _ in log}) == len(log) == 1000


def test_simplex_keys_follow_the_decoded_fractions():
    genome = Simplex(4)
    batch = [[scale * x for x in (0.1, 0.2, 0.3, 0.7)] for scale in np.linspace(0.1, 1, 200)]
    values, keys = [tuple(genome.decode(genes)) for genes in batch], genome.compute_keys(batch)
    assert len(set(keys)) == len(set(values)) == len(set(zip(keys, values, strict=True)))


def test_equal_labels_stay_distinct_where_the_fitness_can_distinguish_them():
    class Indexed(Choices):
        def decode(self, genes):
            return list(genes)

    settings = {"evaluations": 50, "noisy": False, "seed": 1}
    assert minimize(sum, Indexed("aaa", 1), **settings).evaluations == 3
    result = minimize(lambda rows: -rows[:, 0], Choices("aaa", 1), vectorized=True, **settings)
    assert (result.evaluations, result.fitness) == (3, -2)


@pytest.mark.parametrize("create_gene", GENE_FACTORIES.values(), ids=GENE_FACTORIES)
def test_genes_that_cannot_be_saved_have_keys(create_gene):
    genome = Pair(create_gene)
    batch = [[create_gene(a), create_gene(b)] for a, b in itertools.product(range(3), repeat=2)]
    assert len(set(genome.compute_keys(batch))) == 9
    assert genome.compute_keys(batch) == genome.compute_keys(
        [genome.copy(genes) for genes in batch]
    )


@pytest.mark.parametrize("settings", [{}, {"algorithm": "simple", "cache": True}])
@pytest.mark.parametrize("create_gene", [Step, Move])
def test_genes_that_cannot_be_saved_run_alone_and_as_a_part(create_gene, settings):
    def sum_lengths(moves):
        return sum(move.length for move in moves)

    settings = settings | {"evaluations": 200, "stop_fitness": 0, "seed": 1}
    expected = [create_gene(0)] * 2
    assert minimize(sum_lengths, Pair(create_gene), **settings).best == expected
    space = {"moves": Pair(create_gene), "offset": Int(0, 1)}
    result = minimize(lambda x: sum_lengths(x["moves"]) + x["offset"], space, **settings)
    assert result.best == {"moves": expected, "offset": 0}


@pytest.mark.parametrize("settings", [{"out": "run"}, {"save": True}, {"workers": 2}])
def test_genes_that_cannot_be_saved_are_rejected_before_the_first_evaluation(settings):
    function, log = record_calls(len)
    with pytest.raises(PluginError, match="type Move cannot be saved"):
        minimize(function, Pair(Move), evaluations=20, **settings)
    assert log == []

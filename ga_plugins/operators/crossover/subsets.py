"""The crossover for subsets, which preserves the size of each parent."""

from numpy.random import Generator

from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import get_random


def cross_subsets(first: Genes, second: Genes) -> tuple[Genes, Genes]:
    """Keep the items common to `first` and `second`, and redistribute the others at random."""
    indices = [
        index
        for index, (first_bit, second_bit) in enumerate(zip(first, second, strict=True))
        if first_bit != second_bit
    ]
    bits = get_random().sample([first[index] for index in indices], len(indices))
    for index, bit in zip(indices, bits, strict=True):
        first[index], second[index] = bit, 1 - bit
    return first, second


def cross_subsets_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Apply `cross_subsets` to the rows of `first` and `second`, drawing from `rng`."""
    rows, columns = (first != second).nonzero()
    bits = first[rows, columns][(rows + rng.random(len(rows))).argsort()]
    first[rows, columns], second[rows, columns] = bits, 1 - bits


SUBSET = Crossover(
    "cxSubset",
    cross_subsets,
    array=cross_subsets_rows,
    fits=["subset"],
    is_builtin=True,
    is_added_after_format_1=True,
)

"""The crossover for `ListOf`, which keeps both lengths within the genome's range."""

from ga_plugins.genomes.base import Genes
from ga_plugins.genomes.list_of import ListOf
from ga_plugins.operators.draws import FAIR_PROBABILITY
from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import get_random


def cross_lists(first: Genes, second: Genes, genome: ListOf) -> tuple[Genes, Genes]:
    """Exchange the tails of `first` and `second`, at cuts whose lengths `genome` allows.

    Half of the time both cuts are at one index, so that each element keeps its position.
    """
    generator = get_random()
    if generator.random() < FAIR_PROBABILITY:
        first_cut = second_cut = generator.randint(0, min(len(first), len(second)))
    else:
        # The children have len(second) + offset and len(first) - offset elements.
        min_offset = max(genome.min_length - len(second), len(first) - genome.max_length)
        max_offset = min(genome.max_length - len(second), len(first) - genome.min_length)
        first_cut = generator.randint(0, len(first))
        second_cut = generator.randint(
            max(first_cut - max_offset, 0), min(first_cut - min_offset, len(second))
        )
    first[first_cut:], second[second_cut:] = second[second_cut:], first[first_cut:]
    return first, second


LIST = Crossover(
    "cxList",
    cross_lists,
    fits=["list"],
    min_size=0,
    is_builtin=True,
    is_added_after_format_1=True,
)

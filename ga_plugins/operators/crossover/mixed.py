"""The crossover for `Mixed`, which delegates to one crossover per block."""

from collections.abc import Sequence

from ga_plugins.genomes.base import Genes
from ga_plugins.operators.draws import FAIR_PROBABILITY
from ga_plugins.operators.guards import Vary
from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import get_random


def cross_parts(
    first: Genes, second: Genes, **parameters: Sequence[Vary | None]
) -> tuple[Genes, Genes]:
    """Cross each block of `first` and `second` with its entry in `parameters["blocks"]`.

    `blocks` is not a named argument, because users could then set it.
    """
    generator = get_random()
    for index, crossover in enumerate(parameters["blocks"]):
        if crossover:
            crossover(first[index], second[index])
        elif generator.random() < FAIR_PROBABILITY:  # a block without a crossover is swapped whole
            first[index], second[index] = second[index], first[index]
    return first, second


MIXED = Crossover("cxMixed", cross_parts, fits=["mixed"], is_builtin=True)

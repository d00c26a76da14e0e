"""The mutation for `Mixed`, which delegates to one mutation per block."""

from collections.abc import Sequence

from ga_plugins.genomes.base import Genes
from ga_plugins.operators.guards import Vary
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random


def mutate_parts(
    individual: Genes, **parameters: Sequence[tuple[Vary | None, float]]
) -> tuple[Genes]:
    """Mutate at least one block of `individual`.

    `parameters["blocks"]` has the mutation and the probability of each block. It is not a named
    argument, because users could then set it.
    """
    generator = get_random()
    blocks = parameters["blocks"]
    probabilities = [probability for _, probability in blocks]
    indices = [
        index for index, probability in enumerate(probabilities) if generator.random() < probability
    ]
    for index in indices or generator.choices(range(len(blocks)), probabilities):
        if mutation := blocks[index][0]:
            mutation(individual[index])
    return (individual,)


MIXED = Mutation("mutMixed", mutate_parts, fits=["mixed"], is_builtin=True)

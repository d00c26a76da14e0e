"""The mutation for subsets, which keeps the size within the genome's range."""

from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.genomes.subset import Subset
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random

RESIZE_PROBABILITY = 0.25  # of adding an item, and likewise of removing one


def mutate_subset(individual: Genes, genome: Subset) -> tuple[Genes]:
    """Replace an item of `individual`, or add or remove one if `genome` allows that size."""
    generator = get_random()
    excluded = [index for index, bit in enumerate(individual) if bit == 0]
    included = [index for index, bit in enumerate(individual) if bit == 1]
    draw = generator.random()
    if len(included) < genome.max_size and (draw < RESIZE_PROBABILITY or not included):
        individual[generator.choice(excluded)] = 1
    elif len(included) > genome.min_size and (draw > 1 - RESIZE_PROBABILITY or not excluded):
        individual[generator.choice(included)] = 0
    elif excluded and included:
        individual[generator.choice(excluded)] = 1
        individual[generator.choice(included)] = 0
    return (individual,)


def mutate_subset_rows(genes: Rows, rows: Indices, rng: Generator, genome: Subset) -> None:
    """Apply `mutate_subset` for `genome` to `rows` of `genes`, drawing from `rng`."""
    bits = genes[rows]
    draws = rng.random(len(rows))
    sizes = bits.sum(axis=1)
    sort_keys = bits + rng.random(bits.shape)  # the minimum is a random 0, the maximum a random 1
    grows = (sizes < genome.max_size) & ((draws < RESIZE_PROBABILITY) | (sizes == 0))
    shrinks = (sizes > genome.min_size) & ((draws > 1 - RESIZE_PROBABILITY) | (sizes == genome.n))
    replaces = ~grows & ~shrinks & (sizes > 0) & (sizes < genome.n)
    adds_item, removes_item = grows | replaces, shrinks | replaces
    genes[rows[adds_item], sort_keys.argmin(axis=1)[adds_item]] = 1
    genes[rows[removes_item], sort_keys.argmax(axis=1)[removes_item]] = 0


SUBSET = Mutation(
    "mutSubset",
    mutate_subset,
    array=mutate_subset_rows,
    fits=["subset"],
    is_builtin=True,
    is_added_after_format_1=True,
)

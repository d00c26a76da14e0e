"""The crossover for `Partition`, which keeps whole groups."""

from itertools import count

from ga_plugins.genomes.base import Genes
from ga_plugins.genomes.partition import Groups, Partition
from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import get_random


def cross_partitions(first: Genes, second: Genes, genome: Partition) -> tuple[Genes, Genes]:
    """Give each child whole groups of one of `first` and `second`, and the rest as in the other.

    The group counts stay within the range of `genome`.
    """
    first[:], second[:] = _create_child(first, second, genome), _create_child(second, first, genome)
    return first, second


def _create_child(donor: Groups, receiver: Groups, genome: Partition) -> Groups:
    """Return some groups of `donor`, and those of `receiver` without the items that they hold."""
    generator = get_random()
    donated_count = generator.randint(1, max(len(donor) - 1, 1))
    donated_indices = generator.sample(range(len(donor)), donated_count)
    child = {index: donor[index][:] for index in donated_indices}
    donated_items = {item for group in child.values() for item in group}
    remainders = {
        index: remainder
        for index, group in enumerate(receiver)
        if (remainder := [item for item in group if item not in donated_items])
    }

    def get_size(index: int) -> int:
        return len(remainders[index])

    while donated_count + len(remainders) > max(len(donor), len(receiver)):
        smallest, second_smallest = sorted(remainders, key=get_size)[:2]
        remainders[second_smallest] += remainders.pop(smallest)
    while donated_count + len(remainders) < genome.min_groups:
        largest = remainders[max(remainders, key=get_size)]
        middle = len(largest) // 2
        remainders[max(remainders) + 1] = largest[middle:]
        del largest[middle:]

    # A group keeps its index where it can, because the index may stand for a vehicle or a machine.
    displaced = [remainders.pop(index) for index in donated_indices if index in remainders]
    child |= remainders
    free_indices = (index for index in count() if index not in child)
    child |= dict(zip(free_indices, displaced, strict=False))
    return [child[index] for index in sorted(child)]


PARTITION = Crossover(
    "cxPartition",
    cross_partitions,
    fits=["partition"],
    is_builtin=True,
    is_added_after_format_1=True,
)

"""The mutations for `Partition`. Each exchanges two segments, one of which may be empty."""

from collections.abc import Callable, Sequence
from functools import partial

from ga_plugins.genomes.base import Genes
from ga_plugins.genomes.partition import Groups, Partition
from ga_plugins.operators.draws import FAIR_PROBABILITY
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random

MAX_SEGMENT_LENGTH = 3
MAX_DRAW_ATTEMPTS = 30
FORWARD, BACKWARD = 1, -1

type Draw = Callable[[], float]
type Exchange = tuple[int, int, int, int, int, int, int]
"""The group, start and stop of two segments in ascending order, and the step that copies both.

The group index after the last one is a new group."""
type DrawExchange = Callable[[Groups, Partition, int, Draw], Exchange | None]
"""Takes groups, their genome, the offset of an item to move, and a random source.

An offset counts through the concatenated groups. None means that the draw is no valid change."""


def exchange_segments(groups: Groups, *exchange: int) -> None:
    """Apply `exchange` to `groups` in place, and remove a group that becomes empty."""
    first_index, first_start, first_stop, second_index, second_start, second_stop, step = exchange
    if second_index == len(groups):
        groups.append([])
    first, second = groups[first_index], groups[second_index]
    first_segment, second_segment = first[first_start:first_stop], second[second_start:second_stop]
    second[second_start:second_stop] = first_segment[::step]
    first[first_start:first_stop] = second_segment[::step]
    if not (first and second):
        groups.remove([])


def _locate_item(groups: Groups, offset: int) -> tuple[int, int]:
    """Return the index of the group that holds the item at `offset`, and its index there."""
    group_index = 0
    while offset >= len(groups[group_index]):
        offset -= len(groups[group_index])
        group_index += 1
    return group_index, offset


def _draw_gap(groups: Groups, genome: Partition, draw: Draw) -> tuple[int, int]:
    """Return a group index and an index at which to insert. The group may be a new one."""
    gap_count = genome.n + min(len(groups) + 1, genome.max_groups)
    offset = int(draw() * gap_count)
    for group_index, group in enumerate(groups):
        if offset <= len(group):
            return group_index, offset
        offset -= len(group) + 1
    return len(groups), 0


def _draw_segment(
    groups: Groups, genome: Partition, offset: int, draw: Draw
) -> tuple[int, int, int]:
    """Return the group, start and stop of a short segment at `offset`. One item is most likely."""
    group_index, start = _locate_item(groups, offset)
    length = 1 + int(draw() ** 3 * MAX_SEGMENT_LENGTH)
    return group_index, start, min(start + length, len(groups[group_index]))


def _draw_step(draw: Draw) -> int:
    return FORWARD if draw() < FAIR_PROBABILITY else BACKWARD


def _create_exchange(
    groups: Groups,
    genome: Partition,
    first: tuple[int, int, int],
    second: tuple[int, int, int],
    step: int,
) -> Exchange | None:
    """Return the exchange of the segments `first` and `second`, or None if `genome` forbids it."""
    if second < first:
        first, second = second, first
    first_index, first_start, first_stop = first
    second_index, second_start, second_stop = second
    if first_index == second_index:
        is_in_place = first_start == first_stop or second_start == second_stop
        is_valid = first_stop < second_start if is_in_place else first_stop <= second_start
        return (*first, *second, step) if is_valid and genome.ordered else None
    growth = (second_stop - second_start) - (first_stop - first_start)
    if second_index == len(groups):
        is_valid = 0 < -growth < len(groups[first_index])
    else:
        empties_group = growth in (-len(groups[first_index]), len(groups[second_index]))
        is_valid = not empties_group or len(groups) > genome.min_groups
    return (*first, *second, step) if is_valid else None


def draw_relocation(groups: Groups, genome: Partition, offset: int, draw: Draw) -> Exchange | None:
    """Move a short segment to any gap."""
    segment = _draw_segment(groups, genome, offset, draw)
    group_index, gap = _draw_gap(groups, genome, draw)
    return _create_exchange(groups, genome, segment, (group_index, gap, gap), _draw_step(draw))


def draw_swap(groups: Groups, genome: Partition, offset: int, draw: Draw) -> Exchange | None:
    """Exchange two short segments."""
    first = _draw_segment(groups, genome, offset, draw)
    second = _draw_segment(groups, genome, int(draw() * genome.n), draw)
    return _create_exchange(groups, genome, first, second, _draw_step(draw))


def draw_reversal(groups: Groups, genome: Partition, offset: int, draw: Draw) -> Exchange | None:
    """Reverse a segment within one group, as 2-opt does."""
    group_index, first = _locate_item(groups, offset)
    second = int(draw() * len(groups[group_index]))
    if first == second:
        return None
    start, stop = min(first, second), max(first, second) + 1
    return group_index, start, stop, group_index, stop, stop, BACKWARD


def draw_tail_swap(groups: Groups, genome: Partition, offset: int, draw: Draw) -> Exchange | None:
    """Cut two groups and reconnect them, as 2-opt* does. This may also merge or split groups."""
    first_index, first_cut = _locate_item(groups, offset)
    second_index, second_cut = _draw_gap(groups, genome, draw)
    if first_index == second_index:
        return None
    step = _draw_step(draw)
    tail = first_index, first_cut, len(groups[first_index])
    if step == FORWARD and second_index < len(groups):
        other = second_index, second_cut, len(groups[second_index])
    else:
        other = second_index, 0, second_cut
    return _create_exchange(groups, genome, tail, other, step)


def list_exchange_draws(genome: Partition) -> list[DrawExchange]:
    """Return the kinds of exchange that can change a solution of `genome`."""
    draws: list[DrawExchange] = [draw_relocation, draw_swap]
    if genome.max_groups > 1:
        draws.append(draw_tail_swap)
    if genome.ordered:
        draws.append(draw_reversal)
    return draws


def apply_random_exchange(groups: Groups, genome: Partition, draws: Sequence[DrawExchange]) -> None:
    """Change `groups` by one of `draws`, unless `genome` allows none."""
    generator = get_random()
    for _ in range(MAX_DRAW_ATTEMPTS):
        draw_exchange, offset = generator.choice(draws), generator.randrange(genome.n)
        if exchange := draw_exchange(groups, genome, offset, generator.random):
            exchange_segments(groups, *exchange)
            return


def mutate_partition(individual: Genes, genome: Partition) -> tuple[Genes]:
    """Relocate, exchange or reverse a segment of `individual`, within `genome`."""
    apply_random_exchange(individual, genome, list_exchange_draws(genome))
    return (individual,)


def relocate_items(individual: Genes, genome: Partition) -> tuple[Genes]:
    """Move a few adjacent items of `individual`, within `genome`."""
    apply_random_exchange(individual, genome, [draw_relocation])
    return (individual,)


def exchange_items(individual: Genes, genome: Partition) -> tuple[Genes]:
    """Exchange a few adjacent items of `individual` for others, within `genome`."""
    apply_random_exchange(individual, genome, [draw_swap])
    return (individual,)


_create_spec = partial(Mutation, fits=("partition",), is_builtin=True, is_added_after_format_1=True)

PARTITION = _create_spec("mutPartition", mutate_partition)
RELOCATE = _create_spec("mutRelocate", relocate_items)
EXCHANGE = _create_spec("mutExchange", exchange_items)

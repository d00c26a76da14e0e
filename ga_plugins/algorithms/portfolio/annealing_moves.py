"""The kinds of move that the annealer makes, with the features of a solution that each changes.

A *feature* is a fact about a solution, such as two items that are adjacent or the value of a gene.
It is identified by an index. The annealer learns a cost for each, to predict the loss of a move.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from ga_plugins.algorithms.portfolio.moves import create_list_steps, create_moves
from ga_plugins.algorithms.portfolio.partition_edges import find_changed_edges
from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.genomes.list_of import ListOf
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.partition import Partition
from ga_plugins.genomes.permutation import Permutation
from ga_plugins.genomes.subset import Subset
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import MutationStep
from ga_plugins.operators.draws import FAIR_PROBABILITY
from ga_plugins.operators.mutation import partitions
from ga_plugins.operators.registry import OperatorRegistry

MAX_FEATURES = 2**16
"""A run evaluates too few moves to learn more features than this."""
MAX_ENUMERATED_VALUES, MAX_ENUMERATED_INTEGERS = 100, 12
MAX_SEGMENT_LENGTH = 3
MIN_NEAR_DISTANCE, NEAR_DISTANCE_DIVISOR = 3, 5
MIN_ORDER_LENGTH = 5
EXCHANGE_PRIOR, ADJACENCY_PRIOR, POSITION_PRIOR = 0.3, 0.1, 0.15
ROUTE_EDGE_PRIOR, ROUTE_ARC_PRIOR, ROUTE_POSITION_PRIOR = 0.17, 0.06, 0.05
ADJACENCY_ERROR_MARGIN, VALUE_ERROR_MARGIN = 0.5, 10.0
"""The cost of a value changes with the other genes, so only a nearly exact prediction is used."""

type Draw = Callable[[], float]
type Proposal = tuple[Sequence[int], Sequence[int], tuple[int, ...]]
"""The features that a move adds, those that it removes, and the arguments that apply it."""
type Propose = Callable[[Genes, int, Draw], Proposal | None]
"""Takes genes, a counter that sweeps over them, and a random source. None is no change."""


class MoveKind(NamedTuple):
    propose: Propose
    apply: Callable[..., object]
    """Change genes in place, given the arguments of a proposal."""
    prior: float
    """Its initial weight, which is the count of genes that it stands for."""
    table: str = ""
    """The name of the table that its features index, or empty if it has none."""
    feature_count: int = 0
    error_margin: float = VALUE_ERROR_MARGIN
    """By how many mean errors, on average, a predicted loss is reduced before it is judged."""
    block: int | None = None
    """For a `Mixed` genome, the index of the block that it changes."""


def wrap_mutation(mutate: Callable[[Genes], object] | None) -> list[MoveKind]:
    """Return `mutate` as the only kind of move."""
    return [MoveKind(lambda *_: ((), (), ()), lambda genes: mutate and mutate(genes), 1.0)]


def wrap_steps(steps: Sequence[MutationStep], gene_count: int = 1) -> list[MoveKind]:
    """Return a kind of move for each of `steps`, which together stand for `gene_count` genes."""
    return [
        MoveKind(lambda *_: ((), (), ()), step.mutate, step.weight * gene_count, block=step.block)
        for step in steps
    ]


def create_move_kinds(genome: Genome, registry: OperatorRegistry) -> list[MoveKind]:
    """Return the kinds of move that suit `genome`."""
    if isinstance(genome, Mixed):
        return [
            kind._replace(block=index, table=kind.table and f"{index} {kind.table}")
            for index, block in enumerate(genome.blocks)
            for kind in _create_block_kinds(block, registry)
        ]
    kinds = []
    if isinstance(genome, Permutation) and genome.n >= MIN_ORDER_LENGTH:
        kinds = OrderMoves(genome).list_kinds()
    elif isinstance(genome, Partition):
        kinds = _create_partition_kinds(genome)
    elif isinstance(genome, ListOf):
        kinds = wrap_steps(create_list_steps(genome, registry), genome.size)
    elif isinstance(genome, Subset):
        kinds = _create_subset_kinds(genome)
    elif isinstance(genome, Vector) and genome.kind in ("bits", "text", "ints"):
        kinds = _create_value_kinds(genome)
    kinds = [
        kind if kind.feature_count <= MAX_FEATURES else kind._replace(table="", feature_count=0)
        for kind in kinds
    ]
    return kinds or [_create_featureless_kind(genome, registry)]


def _create_block_kinds(block: Genome, registry: OperatorRegistry) -> list[MoveKind]:
    """A kind has one block index, so a nested `Mixed` is a single kind."""
    if isinstance(block, Mixed):
        return [_create_featureless_kind(block, registry)]
    return create_move_kinds(block, registry)


def _create_featureless_kind(genome: Genome, registry: OperatorRegistry) -> MoveKind:
    moves = create_moves(genome, registry)
    move_count = len(moves.gene_counts)
    return MoveKind(
        lambda _, counter, __: ((), (), (counter % move_count,)), moves.apply_move, genome.size
    )


def _create_value_kinds(genome: Vector) -> list[MoveKind]:
    """Change the value of one gene, or exchange the values of two."""
    bounds = list(genome.iter_bounds())
    counts = [high - low + 1 for low, high in bounds]
    limit = MAX_ENUMERATED_INTEGERS if genome.kind == "ints" else MAX_ENUMERATED_VALUES
    if max(counts) > limit:
        return []
    *starts, feature_count = accumulate(counts, initial=0)
    bases = [start - low for start, (low, _) in zip(starts, bounds, strict=True)]
    length = genome.n

    def propose_change(genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        sweep, index = divmod(counter, length)
        old, low, count = genes[index], bounds[index][0], counts[index]
        if count == 1:
            return None
        new = low + (old - low + 1 + (sweep + index) % (count - 1)) % count
        return (bases[index] + new,), (bases[index] + old,), (index, new)

    def propose_exchange(genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        first, second = counter % length, int(draw() * length)
        a, b = genes[first], genes[second]
        if a == b or bounds[first] != bounds[second]:
            return None
        i, j = bases[first], bases[second]
        return (i + b, j + a), (i + a, j + b), (first, second)

    return [
        MoveKind(propose_change, list.__setitem__, length, "values", feature_count),
        MoveKind(propose_exchange, _swap_genes, EXCHANGE_PRIOR * length, "values", feature_count),
    ]


def _create_subset_kinds(genome: Subset) -> list[MoveKind]:
    """Exchange an item, and add or remove one if the size may vary."""
    length = genome.n

    def propose_exchange(genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        first = counter % length
        bit = genes[first]
        if (other_count := genes.count(1 - bit)) == 0:
            return None
        second = -1
        if other_count**2 < length:  # Skipping to a random one is cheaper than rejection.
            for _ in range(1 + int(draw() * other_count)):
                second = genes.index(1 - bit, second + 1)
        while second < 0 or genes[second] == bit:
            second = int(draw() * length)
        added, removed = (second, first) if bit else (first, second)
        return (added,), (removed,), (first, second)

    def propose_resize(genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        index, size = counter % length, sum(genes)
        if genes[index]:
            return ((), (index,), (index, 0)) if size > genome.min_size else None
        return ((index,), (), (index, 1)) if size < genome.max_size else None

    kinds = [MoveKind(propose_exchange, _swap_genes, length, "items", length)]
    if genome.min_size < genome.max_size:
        kinds.append(MoveKind(propose_resize, list.__setitem__, length, "items", length))
    return kinds


def _create_partition_kinds(genome: Partition) -> list[MoveKind]:
    """Exchange segments of groups. In routes, the features are pairs of adjacent items."""
    item_count, draws = genome.n, partitions.list_exchange_draws(genome)

    def create_kind(draw_exchange: partitions.DrawExchange, prior: float, table: str) -> MoveKind:
        is_directed = table == "arcs"

        def propose(genes: Genes, counter: int, draw: Draw) -> Proposal | None:
            if not (exchange := draw_exchange(genes, genome, counter % item_count, draw)):
                return None
            if not table:
                return (), (), exchange
            if is_directed:
                exchange = (*exchange[:-1], partitions.FORWARD)
            added, removed = find_changed_edges(genes, exchange, item_count, is_directed)
            return (added, removed, exchange) if added else None

        return MoveKind(
            propose,
            partitions.exchange_segments,
            prior * item_count,
            table,
            (item_count + 1) ** 2 if table else 0,
            ADJACENCY_ERROR_MARGIN,
        )

    if not genome.ordered:
        return [create_kind(draw, 1 / len(draws), "") for draw in draws]
    return [
        *(create_kind(draw, ROUTE_EDGE_PRIOR, "edges") for draw in draws),
        *(create_kind(draw, ROUTE_POSITION_PRIOR, "") for draw in draws),
        create_kind(partitions.draw_relocation, ROUTE_ARC_PRIOR, "arcs"),
    ]


class OrderMoves:
    """Moves in a permutation. Their features are pairs of adjacent items.

    The order counts as a cycle, and equal items have the same adjacency features.
    """

    def __init__(self, genome: Permutation) -> None:
        self._length, indices = genome.n, genome.canonical_indices
        canonical = list(range(genome.n)) if indices is None else indices.tolist()
        ranks = {index: rank for rank, index in enumerate(dict.fromkeys(canonical))}
        self._items, self._item_count = [ranks[index] for index in canonical], len(ranks)

    def list_kinds(self) -> list[MoveKind]:
        length, pair_count = self._length, self._item_count**2
        near = max(MIN_NEAR_DISTANCE, length // NEAR_DISTANCE_DIVISOR)
        adjacency_moves: list[tuple[Propose, Callable[..., None], str]] = [
            (self._propose_reversal, _reverse_segment, "edges"),
            (self._propose_relocation, _relocate_segment, "edges"),
            (self._propose_edge_swap, _swap_genes, "edges"),
            (self._propose_rotation, _rotate_segment, "arcs"),
        ]
        prior = ADJACENCY_PRIOR * length
        return [
            MoveKind(propose, apply, prior, table, pair_count, ADJACENCY_ERROR_MARGIN)
            for propose, apply, table in adjacency_moves
        ] + [
            MoveKind(partial(self._propose_pair, max_distance), apply, POSITION_PRIOR * length)
            for apply in (_swap_genes, _insert_gene)
            for max_distance in (near, length)
        ]

    def _get_edge(self, first_gene: int, second_gene: int) -> int:
        first, second = self._items[first_gene], self._items[second_gene]
        count = self._item_count
        return first * count + second if first < second else second * count + first

    def _propose_reversal(self, genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        length, get_edge = self._length, self._get_edge
        start, stop = counter % length, int(draw() * (length + 1))
        if start > stop:
            start, stop = stop, start
        if not 1 < stop - start < length - 1:
            return None
        a, b, c, d = genes[start - 1], genes[start], genes[stop - 1], genes[stop - length]
        return (get_edge(a, c), get_edge(b, d)), (get_edge(a, b), get_edge(c, d)), (start, stop)

    def _propose_relocation(self, genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        """Move a short segment, which may be reversed, to before the index `target`."""
        length, get_edge = self._length, self._get_edge
        start, target = counter % length, int(draw() * length)
        stop = start + 1 + int(draw() ** 2 * MAX_SEGMENT_LENGTH)
        if stop > length or (target - start) % length <= stop - start:
            return None
        a, b, c, d = genes[start - 1], genes[start], genes[stop - 1], genes[stop - length]
        e, f = genes[target - 1], genes[target]
        removed = get_edge(a, b), get_edge(c, d), get_edge(e, f)
        if (step := 1 if draw() < FAIR_PROBABILITY else -1) < 0:
            b, c = c, b
        added = get_edge(a, d), get_edge(e, b), get_edge(c, f)
        return added, removed, (start, stop, target, step)

    def _propose_edge_swap(self, genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        length, get_edge = self._length, self._get_edge
        first = counter % length
        second = (first + 2 + int(draw() * (length - 3))) % length
        a, b, c = genes[first - 1], genes[first], genes[first + 1 - length]
        d, e, f = genes[second - 1], genes[second], genes[second + 1 - length]
        if self._items[b] == self._items[e]:
            return None
        added = get_edge(a, e), get_edge(e, c), get_edge(d, b), get_edge(b, f)
        removed = get_edge(a, b), get_edge(b, c), get_edge(d, e), get_edge(e, f)
        return added, removed, (first, second)

    def _propose_rotation(self, genes: Genes, counter: int, draw: Draw) -> Proposal | None:
        """Exchange two adjacent segments, which keeps the direction of each."""
        length, items, count = self._length, self._items, self._item_count
        cuts = counter % length, int(draw() * (length + 1)), int(draw() * (length + 1))
        start, middle, stop = sorted(cuts)
        if not start < middle < stop or stop - start == length:
            return None
        a, b = items[genes[start - 1]] * count, items[genes[start]]
        c, d = items[genes[middle - 1]] * count, items[genes[middle]]
        e, f = items[genes[stop - 1]] * count, items[genes[stop - length]]
        return (a + d, e + b, c + f), (a + b, c + d, e + f), (start, middle, stop)

    def _propose_pair(
        self, max_distance: int, genes: Genes, counter: int, draw: Draw
    ) -> Proposal | None:
        """Choose the indices of two different items, at most `max_distance` apart."""
        first = counter % self._length
        low, high = max(first - max_distance, 0), min(first + max_distance, self._length - 1)
        second = low + int(draw() * (high - low + 1))
        is_different = self._items[genes[first]] != self._items[genes[second]]
        return ((), (), (first, second)) if is_different else None


def _swap_genes(genes: Genes, first: int, second: int) -> None:
    genes[first], genes[second] = genes[second], genes[first]


def _insert_gene(genes: Genes, source: int, target: int) -> None:
    genes.insert(target, genes.pop(source))


def _reverse_segment(genes: Genes, start: int, stop: int) -> None:
    genes[start:stop] = genes[start:stop][::-1]


def _rotate_segment(genes: Genes, start: int, middle: int, stop: int) -> None:
    genes[start:stop] = genes[middle:stop] + genes[start:middle]


def _relocate_segment(genes: Genes, start: int, stop: int, target: int, step: int) -> None:
    segment = genes[start:stop][::step]
    del genes[start:stop]
    index = target if target < start else target - len(segment)
    genes[index:index] = segment

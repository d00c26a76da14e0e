"""The moves of a local search, by index, so that it can learn which of them succeed."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from ga_plugins.algorithms.portfolio.unit_cube import NUMERIC_KINDS
from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.genomes.list_of import ListOf
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.partition import Partition
from ga_plugins.genomes.scalar_genome import ScalarGenome
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import MutationStep
from ga_plugins.operators.guards import guard_variation
from ga_plugins.operators.mutation.integers import mutate_integer_step
from ga_plugins.operators.mutation.lists import CHANGE_PROBABILITY, change_element, change_structure
from ga_plugins.operators.mutation.partitions import apply_random_exchange, list_exchange_draws
from ga_plugins.operators.registry import OperatorRegistry
from ga_plugins.utils.rng import get_random

SWAP, INSERT, REVERSE = REORDER_KINDS = range(3)
DISTANCE_WEIGHTS = (0.05, 0.15, 0.8)
"""The initial weights of short, medium and unlimited distances in a permutation."""
SHORT_DISTANCE, MIN_MEDIUM_DISTANCE, MEDIUM_DISTANCE_DIVISOR = 4, 8, 5
MAX_REAL_STEP, MIN_REAL_STEP_RATIO = 0.5, 1e-5

MUTATION_LEARNING_RATE, REORDER_LEARNING_RATE = 0.02, 0.005
BIT_LEARNING_RATE, NUMBER_LEARNING_RATE = 0.8, 0.25


class MoveSet(NamedTuple):
    """Moves that are identified by their indices."""

    apply_move: Callable[[Genes, int], object]
    """Apply the move with an index to genes, in place."""
    learning_rates: list[float]
    """For each move, the weight of its last outcome against the earlier ones."""
    gene_counts: list[float]
    """For each move, how many genes it stands for."""


def wrap_mutation(mutate: Callable[[Genes], object] | None, gene_count: int) -> MoveSet:
    """Return a set whose only move is `mutate`."""
    return MoveSet(
        lambda genes, _: mutate and mutate(genes), [MUTATION_LEARNING_RATE], [gene_count]
    )


def wrap_steps(steps: Sequence[MutationStep], gene_count: int) -> MoveSet:
    """Return a set with a move for each of `steps`, which together stand for `gene_count` genes."""

    def apply_step(genes: Genes, move: int) -> None:
        mutate, _, block = steps[move]
        mutate(genes if block is None else genes[block])

    gene_counts = [step.weight * gene_count for step in steps]
    return MoveSet(apply_step, [MUTATION_LEARNING_RATE] * len(steps), gene_counts)


def create_moves(genome: Genome, registry: OperatorRegistry) -> MoveSet:
    """Return the finest moves that `genome` allows, or else its default mutation."""
    if isinstance(genome, Mixed):
        return _combine_moves([create_moves(block, registry) for block in genome.blocks])
    if isinstance(genome, ScalarGenome):
        return create_moves(genome.vector, registry)
    if isinstance(genome, ListOf) and not genome.has_custom_mutation:
        return wrap_steps(create_list_steps(genome, registry), genome.size)
    if isinstance(genome, Partition) and not genome.has_custom_mutation:
        draws = list_exchange_draws(genome)
        steps = [
            MutationStep(
                partial(apply_random_exchange, genome=genome, draws=[draw]), 1 / len(draws)
            )
            for draw in draws
        ]
        return wrap_steps(steps, genome.size)
    if isinstance(genome, Vector) and not genome.has_custom_mutation:
        if genome.kind == "permutation" and genome.n > 1:
            gene_counts = [
                genome.n * weight / len(REORDER_KINDS)
                for _ in REORDER_KINDS
                for weight in DISTANCE_WEIGHTS
            ]
            return MoveSet(_reorder_genes, [REORDER_LEARNING_RATE] * len(gene_counts), gene_counts)
        if genome.kind in NUMERIC_KINDS:
            return _create_gene_moves(genome)
    mutation = registry.bind_if_compatible(
        "mutation", genome.get_default_operator("mutation"), genome
    )
    return wrap_mutation(guard_variation(mutation, genome) if mutation else None, genome.size)


def create_list_steps(genome: ListOf, registry: OperatorRegistry) -> list[MutationStep]:
    """Return a step that changes an element of `genome`, and one that changes its structure.

    Moving an element is no separate step: where the order has no effect it would always succeed.
    """
    moves = create_moves(genome.element, registry)
    cumulative_weights = list(accumulate(moves.gene_counts))

    def mutate_element(genes: Genes) -> None:
        [move] = get_random().choices(
            range(len(cumulative_weights)), cum_weights=cumulative_weights
        )
        moves.apply_move(genes, move)

    weights = {change_element: CHANGE_PROBABILITY, change_structure: 1 - CHANGE_PROBABILITY}
    return [
        MutationStep(partial(change, genome=genome, mutate_element=mutate_element), weight)
        for change, weight in weights.items()
    ]


def _combine_moves(blocks: list[MoveSet]) -> MoveSet:
    owners = [
        (block_index, move)
        for block_index, block in enumerate(blocks)
        for move in range(len(block.learning_rates))
    ]

    def apply_move(genes: Genes, move: int) -> None:
        block_index, block_move = owners[move]
        blocks[block_index].apply_move(genes[block_index], block_move)

    return MoveSet(
        apply_move,
        [rate for block in blocks for rate in block.learning_rates],
        [count for block in blocks for count in block.gene_counts],
    )


def _create_gene_moves(genome: Vector) -> MoveSet:
    bounds = list(genome.iter_bounds())
    apply_move = partial(_replace_option, bounds)
    if genome.kind == "ints":
        apply_move = partial(_step_integer, bounds)
    elif genome.kind == "reals":
        apply_move = partial(_step_real, genome.bounded, bounds)
    learning_rate = BIT_LEARNING_RATE if genome.kind == "bits" else NUMBER_LEARNING_RATE
    return MoveSet(apply_move, [learning_rate] * genome.n, [1] * genome.n)


def _replace_option(bounds: list[tuple[int, int]], genes: Genes, index: int) -> None:
    low, high = bounds[index]
    offset = 1 + int(get_random().random() * (high - low))
    genes[index] = low + (genes[index] - low + offset) % (high - low + 1)


def _step_integer(bounds: list[tuple[int, int]], genes: Genes, index: int) -> None:
    [[genes[index]]] = mutate_integer_step([genes[index]], *bounds[index], 1.0)


def _step_real(
    is_bounded: bool, bounds: list[tuple[float, float]], genes: Genes, index: int
) -> None:
    low, high = bounds[index]
    random = get_random()
    sigma = (high - low) * MAX_REAL_STEP * MIN_REAL_STEP_RATIO ** (random.random() ** 2)
    gene = genes[index] + random.gauss(0, sigma)
    genes[index] = min(max(gene, low), high) if is_bounded else gene


def _reorder_genes(genes: Genes, move: int) -> None:
    """Swap two genes, move one, or reverse a segment, over one of three ranges of distance."""
    kind, distance_class = divmod(move, len(DISTANCE_WEIGHTS))
    length, draw = len(genes), get_random().random
    limits = SHORT_DISTANCE, max(MIN_MEDIUM_DISTANCE, length // MEDIUM_DISTANCE_DIVISOR), length
    first = int(draw() * length)
    distance = 1 + int(draw() * min(length - 1, limits[distance_class]))
    second = (first + (distance if draw() < 0.5 else -distance)) % length
    if kind == SWAP:
        genes[first], genes[second] = genes[second], genes[first]
    elif kind == INSERT:
        genes.insert(second, genes.pop(first))
    else:
        start, stop = min(first, second), max(first, second) + 1
        genes[start:stop] = genes[start:stop][::-1]

"""Mutations that reorder genes, for permutations and sequences."""

from functools import partial

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.operators.draws import draw_distinct_pairs, draw_gene_indices, draw_integers
from ga_plugins.operators.gene_parameters import ONE_GENE_RATE
from ga_plugins.operators.rows import create_segment_mask, swap_sequentially
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random

# `reorder_segment` draws a move below MOVE_COUNT. Those below ROTATE_RIGHT reverse the segment, and
# those above ROTATE_LEFT swap its ends.
MOVE_COUNT = 8
ROTATE_RIGHT = 4
ROTATE_LEFT = 5

_create_spec = partial(Mutation, fits=("permutation", "sequence"), min_size=2, is_builtin=True)


def shuffle_indexes_rows(genes: Rows, rows: Indices, rng: Generator, indpb: float) -> None:
    """With probability `indpb`, swap each gene in `rows` of `genes` with one drawn from `rng`."""
    length = genes.shape[1]
    indices = np.unique(draw_gene_indices(rng, rows, length, indpb)[0])
    columns = indices % length
    target_columns = draw_integers(rng, length - 1, len(indices))
    target_columns += target_columns >= columns  # skip the source column
    swap_sequentially(genes, indices, indices - columns + target_columns)


SHUFFLE_INDEXES = _create_spec(
    "mutShuffleIndexes", tools.mutShuffleIndexes, array=shuffle_indexes_rows, defaults=ONE_GENE_RATE
)


def _reverse_segments(genes: Rows, first_cuts: Indices, second_cuts: Indices) -> None:
    """Reverse `genes` between the flat indices `first_cuts` and `second_cuts`, in either order."""
    swap_counts = np.abs(first_cuts - second_cuts) >> 1
    starts = np.minimum(first_cuts, second_cuts)
    left = (starts + swap_counts - swap_counts.cumsum()).repeat(swap_counts)
    left += np.arange(len(left))
    right = (first_cuts + second_cuts - 1).repeat(swap_counts) - left
    flat_genes = genes.ravel()
    flat_genes[left], flat_genes[right] = flat_genes[right], flat_genes[left]


def invert_segment_rows(genes: Rows, rows: Indices, rng: Generator) -> None:
    """Reverse a segment drawn from `rng` in each of `rows` of `genes`."""
    length = genes.shape[1]
    # As in DEAP, the higher cut is exclusive, so the last gene never moves.
    first_cuts, second_cuts = draw_integers(rng, length, (2, len(rows))) + rows * length
    _reverse_segments(genes, first_cuts, second_cuts)


INVERSION = _create_spec("mutInversion", tools.mutInversion, array=invert_segment_rows, min_size=3)


def swap_genes(individual: Genes) -> tuple[Genes]:
    """Swap two genes of `individual`."""
    left, right = get_random().sample(range(len(individual)), 2)
    individual[left], individual[right] = individual[right], individual[left]
    return (individual,)


def swap_genes_rows(genes: Rows, rows: Indices, rng: Generator) -> None:
    """Apply `swap_genes` to `rows` of `genes`, drawing from `rng`."""
    length = genes.shape[1]
    pairs = draw_distinct_pairs(rng, length, len(rows)) + rows * length
    flat_genes = genes.ravel()
    flat_genes[pairs] = flat_genes[pairs[::-1]]


SWAP = _create_spec("mutSwap", swap_genes, array=swap_genes_rows)


def reorder_segment(individual: Genes) -> tuple[Genes]:
    """Reverse a segment of `individual` (1/2), rotate it by one (1/4), or swap its ends (1/4)."""
    generator = get_random()
    start, last = sorted(generator.sample(range(len(individual)), 2))
    move = generator.randrange(MOVE_COUNT)
    if move < ROTATE_RIGHT:
        individual[start : last + 1] = individual[start : last + 1][::-1]
    elif move == ROTATE_RIGHT:
        individual.insert(start, individual.pop(last))
    elif move == ROTATE_LEFT:
        individual.insert(last, individual.pop(start))
    else:
        individual[start], individual[last] = individual[last], individual[start]
    return (individual,)


def reorder_segment_rows(genes: Rows, rows: Indices, rng: Generator) -> None:
    """Apply `reorder_segment` to `rows` of `genes`, drawing from `rng`."""
    length = genes.shape[1]
    first_indices, second_indices = draw_distinct_pairs(rng, length, len(rows)) + rows * length
    starts = np.minimum(first_indices, second_indices)
    ends = np.maximum(first_indices, second_indices) + 1
    _reverse_segments(genes, starts, ends)
    # A second reversal without one end rotates the segment. One without both swaps the ends.
    moves = draw_integers(rng, MOVE_COUNT, len(rows))
    starts[moves != ROTATE_LEFT] += 1
    ends[moves != ROTATE_RIGHT] -= 1
    repeated = (moves >= ROTATE_RIGHT).nonzero()[0]
    _reverse_segments(genes, starts[repeated], ends[repeated])


REORDER = _create_spec("mutReorder", reorder_segment, array=reorder_segment_rows)


def _swap_adjacent_segments(
    genes: Rows, rows: Indices, starts: Indices, middles: Indices, ends: Indices
) -> None:
    """In `rows` of `genes`, swap the segments [`starts`, `middles`) and [`middles`, `ends`)."""
    columns = np.arange(genes.shape[1])
    starts, middles, ends = starts[:, None], middles[:, None], ends[:, None]
    rotated_columns = starts + (columns + middles - 2 * starts) % (ends - starts)
    source_columns = np.where((starts <= columns) & (columns < ends), rotated_columns, columns)
    genes[rows] = genes[rows[:, None], source_columns]


def move_gene(individual: Genes) -> tuple[Genes]:
    """Move one gene of `individual` to another index."""
    source, target = get_random().sample(range(len(individual)), 2)
    individual.insert(target, individual.pop(source))
    return (individual,)


def move_gene_rows(genes: Rows, rows: Indices, rng: Generator) -> None:
    """Apply `move_gene` to `rows` of `genes`, drawing from `rng`."""
    sources, targets = draw_distinct_pairs(rng, genes.shape[1], len(rows))
    starts, ends = np.minimum(sources, targets), np.maximum(sources, targets) + 1
    middles = np.where(sources < targets, sources + 1, sources)
    _swap_adjacent_segments(genes, rows, starts, middles, ends)


INSERTION = _create_spec(
    "mutInsertion", move_gene, array=move_gene_rows, is_added_after_format_1=True
)


def move_segment(individual: Genes) -> tuple[Genes]:
    """Move a segment of `individual` to another index."""
    start, middle, end = sorted(get_random().sample(range(len(individual) + 1), 3))
    individual[start:end] = individual[middle:end] + individual[start:middle]
    return (individual,)


def move_segment_rows(genes: Rows, rows: Indices, rng: Generator) -> None:
    """Apply `move_segment` to `rows` of `genes`, drawing from `rng`."""
    cut_pairs = np.sort(draw_distinct_pairs(rng, genes.shape[1] + 1, len(rows)), axis=0)
    third_cuts = draw_integers(rng, genes.shape[1] - 1, len(rows))
    for cuts in cut_pairs:
        third_cuts[third_cuts >= cuts] += 1
    _swap_adjacent_segments(genes, rows, *np.sort([*cut_pairs, third_cuts], axis=0))


DISPLACEMENT = _create_spec(
    "mutDisplacement", move_segment, array=move_segment_rows, is_added_after_format_1=True
)


def shuffle_segment(individual: Genes) -> tuple[Genes]:
    """Shuffle a segment of `individual`."""
    generator = get_random()
    start, last = sorted(generator.sample(range(len(individual)), 2))
    segment = individual[start : last + 1]
    for index, gene in enumerate(generator.sample(segment, len(segment)), start):
        individual[index] = gene
    return (individual,)


def shuffle_segment_rows(genes: Rows, rows: Indices, rng: Generator) -> None:
    """Apply `shuffle_segment` to `rows` of `genes`, drawing from `rng`."""
    cuts = np.sort(draw_distinct_pairs(rng, genes.shape[1], len(rows)), axis=0)
    cuts[1] += 1
    row_offsets, columns = create_segment_mask(cuts, genes.shape[1]).nonzero()
    shuffled_columns = columns[(row_offsets + rng.random(len(row_offsets))).argsort()]
    genes[rows[row_offsets], columns] = genes[rows[row_offsets], shuffled_columns]


SCRAMBLE = _create_spec(
    "mutScramble", shuffle_segment, array=shuffle_segment_rows, is_added_after_format_1=True
)

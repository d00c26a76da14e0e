"""Crossovers for permutations of 0..length-1 that preserve order or position."""

from functools import partial

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.operators.draws import Mask, draw_distinct_pairs, draw_mask
from ga_plugins.operators.rows import (
    compute_gene_slots,
    create_prefix_mask,
    create_segment_mask,
    cross_in_blocks,
    rotate_rows,
    swap_masked_genes,
    swap_sequentially,
)
from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import get_random

_create_spec = partial(Crossover, fits=("permutation",), min_size=2, is_builtin=True)


@cross_in_blocks
def cross_ordered_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Apply DEAP's ordered crossover to the rows of `first` and `second`, drawing from `rng`."""
    count, length = first.shape
    ends = draw_distinct_pairs(rng, length, count)
    shifts = np.maximum(ends, ends[::-1]).ravel() + 1  # each end twice, once for each parent
    # Rotated to start after the segment, a child is its remaining genes, then its mate's segment.
    parents = rotate_rows(np.concatenate((first, second)), shifts)
    is_outside = create_prefix_mask(length - 1 - np.abs(ends - ends[::-1]).ravel(), length)
    slots = compute_gene_slots(parents)
    is_free = np.ones(parents.size, np.bool_)
    is_free[slots[~is_outside]] = False
    is_retained = np.concatenate((is_free[first.size :], is_free[: first.size])).take(slots)
    children = np.concatenate((parents[count:], parents[:count]))
    children[is_outside] = parents.compress(is_retained.ravel())
    children = rotate_rows(children, length - shifts)
    first[:], second[:] = children[:count], children[count:]


ORDERED = _create_spec("cxOrdered", tools.cxOrdered, array=cross_ordered_rows)


def _match_columns(first: Rows, second: Rows, mask: Mask) -> None:
    """For each column in `mask` in order, swap its two genes within `first` and within `second`.

    Each swap relabels two genes identically in both rows. The column in which a row holds its
    mate's gene therefore never changes, and all swaps can be computed in advance.
    """
    size = first.size
    parents = np.concatenate((first, second))
    slots = compute_gene_slots(parents).ravel()
    index_by_slot = np.empty(parents.size, np.intp)
    index_by_slot[slots] = np.arange(parents.size)
    indices = (mask & (first != second)).ravel().nonzero()[0]  # equal genes do not move
    mate_slots = np.concatenate((slots[indices + size] - size, slots[indices] + size))
    swap_sequentially(parents, np.concatenate((indices, indices + size)), index_by_slot[mate_slots])
    first[:], second[:] = parents[: len(first)], parents[len(first) :]


def cross_partially_matched_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Match the columns of `first` and `second` in a segment drawn from `rng`."""
    count, length = first.shape
    cuts = draw_distinct_pairs(rng, length + 1, count)
    _match_columns(first, second, create_segment_mask(cuts, length))


PARTIALLY_MATCHED = _create_spec(
    "cxPartialyMatched", tools.cxPartialyMatched, array=cross_partially_matched_rows
)


def cross_uniform_partially_matched_rows(
    first: Rows, second: Rows, rng: Generator, indpb: float
) -> None:
    """Match each column of `first` and `second` with probability `indpb`, drawing from `rng`."""
    _match_columns(first, second, draw_mask(rng, indpb, first.shape))


UNIFORM_PARTIALLY_MATCHED = _create_spec(
    "cxUniformPartialyMatched",
    tools.cxUniformPartialyMatched,
    array=cross_uniform_partially_matched_rows,
    defaults={"indpb": 0.3},
)


def cross_partially_mapped(first: Genes, second: Genes) -> tuple[Genes, Genes]:
    """Swap a segment of `first` and `second`, and remap the other genes (Goldberg and Lingle)."""
    start, end = sorted(get_random().sample(range(len(first) + 1), 2))

    def create_child(parent: Genes, mate: Genes) -> Genes:
        replacements = dict(zip(mate[start:end], parent[start:end], strict=True))

        def resolve_gene(gene: int) -> int:
            while gene in replacements:
                gene = replacements[gene]
            return gene

        return [
            *map(resolve_gene, parent[:start]),
            *mate[start:end],
            *map(resolve_gene, parent[end:]),
        ]

    first[:], second[:] = create_child(first, second), create_child(second, first)
    return first, second


@cross_in_blocks
def cross_partially_mapped_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Apply `cross_partially_mapped` to the rows of `first` and `second`, drawing from `rng`."""
    count, length = first.shape
    in_segment = create_segment_mask(draw_distinct_pairs(rng, length + 1, count), length)
    children = []
    for parent, mate in ((first, second), (second, first)):
        slots = compute_gene_slots(parent)
        replacements = np.arange(parent.size)
        replacements[compute_gene_slots(mate)[in_segment]] = slots[in_segment]
        for _ in range(length.bit_length()):  # pointer jumping: each pass doubles the distance
            replacements = replacements[replacements]
        children.append(np.where(in_segment, mate, replacements[slots] - slots + parent))
    first[:], second[:] = children


PARTIALLY_MAPPED = _create_spec(
    "cxPMX", cross_partially_mapped, array=cross_partially_mapped_rows, is_added_after_format_1=True
)


def cross_cycles(first: Genes, second: Genes) -> tuple[Genes, Genes]:
    """Swap every second cycle of `first` and `second`, so each gene keeps a parent's position."""
    index_by_gene = {gene: index for index, gene in enumerate(first)}
    is_visited = [False] * len(first)
    should_swap = False
    for start in range(len(first)):
        if is_visited[start] or first[start] == second[start]:
            continue
        index = start
        while not is_visited[index]:
            is_visited[index] = True
            next_index = index_by_gene[second[index]]
            if should_swap:
                first[index], second[index] = second[index], first[index]
            index = next_index
        should_swap = not should_swap
    return first, second


@cross_in_blocks
def cross_cycles_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Apply `cross_cycles` to the rows of `first` and `second`. `rng` is unused."""
    indices = np.arange(first.size)
    index_by_slot = np.empty_like(indices)
    index_by_slot[compute_gene_slots(first).ravel()] = indices
    successors = index_by_slot[compute_gene_slots(second).ravel()]
    cycle_starts = indices
    # Pointer jumping: each pass doubles the part of the cycle that is searched for its minimum.
    for _ in range(first.shape[1].bit_length()):
        cycle_starts = np.minimum(cycle_starts, cycle_starts[successors])
        successors = successors[successors]
    is_cycle_start = (cycle_starts == indices).reshape(first.shape) & (first != second)
    cycle_ordinals = is_cycle_start.cumsum(axis=1).take(cycle_starts).reshape(first.shape)
    swap_masked_genes(first, second, cycle_ordinals % 2 == 0)


CYCLE = _create_spec("cxCycle", cross_cycles, array=cross_cycles_rows)


def _find_masked_genes(parent: Rows, mate: Rows, mask: Mask) -> Mask:
    """Return which genes of `parent` occur in the row of `mate` where `mask` is true."""
    is_masked = np.zeros(parent.size, np.bool_)
    is_masked[compute_gene_slots(mate)[mask]] = True
    return is_masked[compute_gene_slots(parent)]


def cross_position_based(first: Genes, second: Genes, indpb: float) -> tuple[Genes, Genes]:
    """Fix each position of `first` and `second` with probability `indpb` (Syswerda).

    The other genes take the order that they have in the mate.
    """
    generator = get_random()
    mask = [generator.random() < indpb for _ in first]

    def create_child(parent: Genes, mate: Genes) -> Genes:
        fixed_genes = {gene for gene, is_fixed in zip(parent, mask, strict=True) if is_fixed}
        free_genes = (gene for gene in mate if gene not in fixed_genes)
        return [
            gene if is_fixed else next(free_genes)
            for gene, is_fixed in zip(parent, mask, strict=True)
        ]

    first[:], second[:] = create_child(first, second), create_child(second, first)
    return first, second


@cross_in_blocks
def cross_position_based_rows(first: Rows, second: Rows, rng: Generator, indpb: float) -> None:
    """Apply `cross_position_based` with `indpb` to `first` and `second`, drawing from `rng`."""
    is_free = ~draw_mask(rng, indpb, first.shape)
    genes_for_first = second[_find_masked_genes(second, first, is_free)]
    genes_for_second = first[_find_masked_genes(first, second, is_free)]
    first[is_free], second[is_free] = genes_for_first, genes_for_second


POSITION_BASED = _create_spec(
    "cxPositionBased",
    cross_position_based,
    array=cross_position_based_rows,
    defaults={"indpb": 0.5},
    is_added_after_format_1=True,
)


def cross_order_based(first: Genes, second: Genes, indpb: float) -> tuple[Genes, Genes]:
    """Select each position of `first` and `second` with probability `indpb` (Syswerda).

    The genes that the mate has at those positions take the order that they have in the mate.
    """
    generator = get_random()
    mask = [generator.random() < indpb for _ in first]

    def create_child(parent: Genes, mate: Genes) -> Genes:
        moved_genes = [gene for gene, is_moved in zip(mate, mask, strict=True) if is_moved]
        moved_set, replacements = set(moved_genes), iter(moved_genes)
        return [next(replacements) if gene in moved_set else gene for gene in parent]

    first[:], second[:] = create_child(first, second), create_child(second, first)
    return first, second


@cross_in_blocks
def cross_order_based_rows(first: Rows, second: Rows, rng: Generator, indpb: float) -> None:
    """Apply `cross_order_based` with `indpb` to `first` and `second`, drawing from `rng`."""
    mask = draw_mask(rng, indpb, first.shape)
    first_mask = _find_masked_genes(first, second, mask)
    second_mask = _find_masked_genes(second, first, mask)
    first[first_mask], second[second_mask] = second[mask], first[mask]


ORDER_BASED = _create_spec(
    "cxOrderBased",
    cross_order_based,
    array=cross_order_based_rows,
    defaults={"indpb": 0.5},
    is_added_after_format_1=True,
)

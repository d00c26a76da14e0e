"""Vectorized moves of genes within and between the rows of an array."""

from collections.abc import Callable
from functools import lru_cache, wraps

import numpy as np
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Rows
from ga_plugins.operators.draws import Mask

BLOCK_BYTES = 200_000


def cross_in_blocks(crossover: Callable[..., None]) -> Callable[..., None]:
    """Apply `crossover` to blocks of rows, so that its temporary arrays fit in the CPU cache."""

    @wraps(crossover)
    def cross_blocks(first: Rows, second: Rows, rng: Generator, **parameters: object) -> None:
        block_size = BLOCK_BYTES // (first.shape[1] * first.itemsize) + 1
        if 0 < len(first) <= block_size:
            return crossover(first, second, rng, **parameters)
        for start in range(0, len(first), block_size):
            block = slice(start, start + block_size)
            crossover(first[block], second[block], rng, **parameters)

    return cross_blocks


def _extract_windows(source: Rows, starts: Indices, length: int) -> Rows:
    """Return a row of `length` items of `source` for each flat index in `starts`."""
    # In a view of overlapping records, each row is fetched by one memory copy.
    item_size = source.itemsize
    record_count = source.size - length + 1
    records = np.ndarray(record_count, f"V{length * item_size}", source, 0, (item_size,))
    return records[starts].view(source.dtype).reshape(-1, length)


@lru_cache(maxsize=16)
def _create_mask_template(length: int) -> Mask:
    """Return `length` true values followed by `length` false values."""
    return np.arange(2 * length) < length


def create_prefix_mask(cuts: Indices, length: int) -> Mask:
    """Return a row of `length` columns for each of `cuts`, true in the columns before the cut."""
    return _extract_windows(_create_mask_template(length), length - cuts, length)


def create_segment_mask(cuts: Indices, length: int) -> Mask:
    """Return a row of `length` columns for each column of `cuts`, true between its two cuts."""
    masks = create_prefix_mask(cuts.ravel(), length)
    return masks[: cuts.shape[1]] ^ masks[cuts.shape[1] :]


def rotate_rows(genes: Rows, shifts: Indices) -> Rows:
    """Return each row of `genes` rotated left by its entry in `shifts`, from 0 to its length."""
    length = genes.shape[1]
    doubled = np.concatenate((genes, genes), axis=1)
    return _extract_windows(doubled, np.arange(0, doubled.size, 2 * length) + shifts, length)


def compute_gene_slots(genes: Rows) -> Indices:
    """Return `row * length + gene` for the permutations `genes`: an index into a flat table."""
    # Adding in the narrowest type and then widening is faster than a mixed-type addition.
    starts = np.arange(0, genes.size, genes.shape[1], dtype=np.min_scalar_type(-genes.size))
    slots: Rows = genes + starts[:, None]
    return slots.astype(np.intp)


def swap_masked_genes(first: Rows, second: Rows, mask: Mask) -> None:
    """Swap the genes of `first` and `second` where `mask` is true, with a branch-free XOR."""
    if first.dtype.kind == "f":
        first, second = first.view(np.int64), second.view(np.int64)
    difference = first ^ second
    difference *= mask.view(np.int8)
    first ^= difference
    second ^= difference


def swap_sequentially(genes: Rows, sources: Indices, targets: Indices) -> None:
    """Swap `genes` at the sorted flat indices `sources` and at `targets`, in order within a row."""
    rows = sources // genes.shape[1]
    rounds = np.arange(len(rows)) - rows.searchsorted(rows)
    order = rounds.argsort()
    sources, targets = sources[order], targets[order]
    flat_genes = genes.ravel()
    start = 0
    for end in np.bincount(rounds).cumsum().tolist():
        left, right = sources[start:end], targets[start:end]
        flat_genes[left], flat_genes[right] = flat_genes[right], flat_genes[left]
        start = end

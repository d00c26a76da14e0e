"""Random draws for the array forms, each in as few NumPy calls as possible.

A generation of a small run takes tens of microseconds, so the overhead of a call is significant.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ga_plugins.core.fronts import Indices

type Floats = NDArray[np.float64]
type Mask = NDArray[np.bool]

FAIR_PROBABILITY = 0.5
BITS_PER_WORD = 32
MAX_SPARSE_PROBABILITY = 0.25  # above it, one draw per gene is faster than one per selected gene


def draw_integers(rng: Generator, limit: float | Floats, shape: int | tuple[int, ...]) -> Indices:
    """Draw `shape` uniform integers in [0, `limit`), at a third of the cost of `rng.integers`."""
    draws = rng.random(shape)
    draws *= limit
    return draws.astype(np.intp)


def draw_distinct_pairs(rng: Generator, limit: int, count: int) -> Indices:
    """Draw a 2 x `count` array from `rng`, with two distinct integers below `limit` per column."""
    pairs = draw_integers(rng, np.array([[limit], [limit - 1.0]]), (2, count))
    second = pairs[1]
    second += second >= pairs[0]  # skip the value of the first
    return pairs


def draw_mask(rng: Generator, probability: float, shape: tuple[int, ...]) -> Mask:
    """Draw a mask of `shape` from `rng`, in which each entry is true with `probability`."""
    if probability != FAIR_PROBABILITY:
        return rng.random(shape) < probability
    size = math.prod(shape)
    words = (rng.random(size // BITS_PER_WORD + 1) * 2.0**BITS_PER_WORD).astype(np.uint32)
    return np.unpackbits(words.view(np.uint8), count=size).view(np.bool_).reshape(shape)


def draw_gene_indices(
    rng: Generator, rows: Indices, length: int, probability: float
) -> tuple[Indices, Indices]:
    """Select each of the `length` genes of `rows` with `probability`, drawing from `rng`.

    Return the flat indices and the columns of the selected genes. A Poisson-distributed count of
    uniform draws selects each gene independently, at a cost proportional to that count. An index
    may occur twice, but an indexed assignment still changes the gene once, because NumPy reads all
    old values before it writes.
    """
    gene_count = len(rows) * length
    if probability < MAX_SPARSE_PROBABILITY:
        draw_count = rng.poisson(-gene_count * math.log1p(-probability))
        offsets = draw_integers(rng, gene_count, draw_count)
    else:
        offsets = draw_mask(rng, probability, (gene_count,)).nonzero()[0]
    row_offsets, columns = np.divmod(offsets, length)
    return rows[row_offsets] * length + columns, columns

"""Mutations for bit strings."""

from functools import lru_cache

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.operators.draws import Floats, draw_gene_indices, draw_integers
from ga_plugins.operators.gene_parameters import ONE_GENE_RATE
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random

KINDS = ("bits",)


def flip_bits_rows(genes: Rows, rows: Indices, rng: Generator, indpb: float) -> None:
    """Flip each bit in `rows` of `genes` with probability `indpb`, drawing from `rng`."""
    indices, _ = draw_gene_indices(rng, rows, genes.shape[1], indpb)
    genes.ravel()[indices] ^= 1


FLIP_BIT = Mutation(
    "mutFlipBit",
    tools.mutFlipBit,
    array=flip_bits_rows,
    fits=KINDS,
    defaults=ONE_GENE_RATE,
    is_builtin=True,
)


def flip_one_bit(individual: Genes) -> tuple[Genes]:
    """Flip exactly one bit of `individual`."""
    individual[get_random().randrange(len(individual))] ^= 1
    return (individual,)


def flip_one_bit_rows(genes: Rows, rows: Indices, rng: Generator) -> None:
    """Apply `flip_one_bit` to `rows` of `genes`, drawing from `rng`."""
    length = genes.shape[1]
    genes.ravel()[rows * length + draw_integers(rng, length, len(rows))] ^= 1


FLIP_ONE = Mutation(
    "mutFlipOne", flip_one_bit, array=flip_one_bit_rows, fits=KINDS, is_builtin=True
)


@lru_cache(maxsize=8)
def _compute_flip_count_cdf(length: int, beta: float) -> Floats:
    """Return the CDF of a power law with exponent `beta` on the integers 1..`length`/2."""
    cumulative_weights = (np.arange(1.0, max(length // 2, 1) + 1) ** -beta).cumsum()
    return np.asarray(cumulative_weights / cumulative_weights[-1])


def mutate_heavy_tailed(individual: Genes, beta: float = 1.5) -> tuple[Genes]:
    """Flip each of the n bits of `individual` with probability k/n (Doerr et al., the fast GA).

    k follows a power law with exponent `beta`.
    """
    generator = get_random()
    cdf = _compute_flip_count_cdf(len(individual), beta)
    probability = (int(cdf.searchsorted(generator.random())) + 1) / len(individual)
    for index in range(len(individual)):
        if generator.random() < probability:
            individual[index] ^= 1
    return (individual,)


def mutate_heavy_tailed_rows(genes: Rows, rows: Indices, rng: Generator, beta: float) -> None:
    """Apply `mutate_heavy_tailed` with `beta` to `rows` of `genes`, drawing from `rng`."""
    length = genes.shape[1]
    flip_counts = _compute_flip_count_cdf(length, beta).searchsorted(rng.random((len(rows), 1))) + 1
    genes[rows] ^= rng.random((len(rows), length), np.float32) < flip_counts / length


HEAVY_TAILED = Mutation(
    "mutHeavyTailed",
    mutate_heavy_tailed,
    array=mutate_heavy_tailed_rows,
    fits=KINDS,
    is_builtin=True,
    is_added_after_format_1=True,
)

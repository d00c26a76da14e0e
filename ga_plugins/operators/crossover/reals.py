"""Crossovers for real genes."""

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.operators.draws import FAIR_PROBABILITY, draw_mask
from ga_plugins.operators.gene_parameters import PerGene, clip_values, get_column_values
from ga_plugins.operators.rows import cross_in_blocks
from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import get_random

KINDS = ("reals",)
CHILD_SIGNS = np.array([[1.0], [-1.0]])
MIN_GENE_DISTANCE = 1e-14  # as in DEAP, bounded SBX does not cross genes that are closer


def _interpolate_genes(first: Rows, second: Rows, fractions: Rows) -> None:
    """Move `first` and `second` towards each other by `fractions`, which is overwritten."""
    fractions *= second - first
    first += fractions
    second -= fractions


@cross_in_blocks
def cross_blend_rows(first: Rows, second: Rows, rng: Generator, alpha: float) -> None:
    """Blend `first` and `second` with weights from `rng` in [-`alpha`, 1 + `alpha`]."""
    _interpolate_genes(first, second, rng.uniform(-alpha, 1.0 + alpha, first.shape))


BLEND = Crossover(
    "cxBlend",
    tools.cxBlend,
    array=cross_blend_rows,
    fits=KINDS,
    defaults={"alpha": 0.5},
    escapes=True,
    is_builtin=True,
)


def _compute_spread(draws: Rows, eta: float) -> Rows:
    """Return SBX's spread factor for uniform `draws` in [0, 2] and the distribution index `eta`."""
    ratios: Rows = np.minimum(draws, 1.0) / np.minimum(2.0 - draws, 1.0)
    return ratios ** (1.0 / (eta + 1.0))


@cross_in_blocks
def cross_simulated_binary_rows(first: Rows, second: Rows, rng: Generator, eta: float) -> None:
    """Apply SBX with the distribution index `eta` to `first` and `second`, drawing from `rng`."""
    spread = _compute_spread(2.0 * rng.random(first.shape), eta)
    _interpolate_genes(first, second, 0.5 - 0.5 * spread)


SIMULATED_BINARY = Crossover(
    "cxSimulatedBinary",
    tools.cxSimulatedBinary,
    array=cross_simulated_binary_rows,
    fits=KINDS,
    defaults={"eta": 2.0},
    escapes=True,
    is_builtin=True,
)


@cross_in_blocks
def cross_simulated_binary_bounded_rows(
    first: Rows, second: Rows, rng: Generator, eta: float, low: PerGene, up: PerGene
) -> None:
    """Apply SBX with index `eta` to `first` and `second` in [`low`, `up`], drawing from `rng`."""
    length = first.shape[1]
    first, second = first.ravel(), second.ravel()
    is_selected = draw_mask(rng, FAIR_PROBABILITY, first.shape)
    indices = (is_selected & (np.abs(first - second) > MIN_GENE_DISTANCE)).nonzero()[0]
    if isinstance(low, np.ndarray) or isinstance(up, np.ndarray):
        columns = indices % length
        low, up = get_column_values(low, columns), get_column_values(up, columns)
    first_genes, second_genes = first[indices], second[indices]
    midpoints = 0.5 * (first_genes + second_genes)
    radii = 0.5 * np.abs(first_genes - second_genes)
    # Both children use one draw. Its sign selects the child that moves up, and each child scales
    # its magnitude so that it cannot exceed the bound on that side.
    draws = rng.uniform(-1.0, 1.0, len(indices))
    signs = np.copysign(1.0, draws) * CHILD_SIGNS
    bound_distances = np.maximum((up - midpoints) * signs, (low - midpoints) * signs)
    scales = 2.0 - (radii / np.maximum(bound_distances, radii)) ** (eta + 1.0)
    children = _compute_spread(scales * np.abs(draws), eta) * signs * radii + midpoints
    first[indices], second[indices] = clip_values(children, low, up)


SIMULATED_BINARY_BOUNDED = Crossover(
    "cxSimulatedBinaryBounded",
    tools.cxSimulatedBinaryBounded,
    array=cross_simulated_binary_bounded_rows,
    fits=KINDS,
    defaults={"eta": 20.0},
    is_builtin=True,
)


def cross_arithmetic(first: Genes, second: Genes) -> tuple[Genes, Genes]:
    """Replace `first` and `second` with weighted means, using one random weight for all genes."""
    weight = get_random().random()
    for index, (first_gene, second_gene) in enumerate(zip(first, second, strict=True)):
        first[index] = first_gene + weight * (second_gene - first_gene)
        second[index] = second_gene + weight * (first_gene - second_gene)
    return first, second


def cross_arithmetic_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Apply `cross_arithmetic` to the rows of `first` and `second`, drawing from `rng`."""
    shifts = rng.random((len(first), 1)) * (second - first)
    first += shifts
    second -= shifts


ARITHMETIC = Crossover(
    "cxArithmetic",
    cross_arithmetic,
    array=cross_arithmetic_rows,
    fits=KINDS,
    escapes=True,
    is_builtin=True,
    is_added_after_format_1=True,
)
ES_BLEND = Crossover(
    "cxESBlend",
    tools.cxESBlend,
    fits=KINDS,
    defaults={"alpha": 0.1},
    escapes=True,
    adaptive=True,
    is_builtin=True,
)
ES_TWO_POINT = Crossover(
    "cxESTwoPoint", tools.cxESTwoPoint, fits=KINDS, min_size=2, adaptive=True, is_builtin=True
)

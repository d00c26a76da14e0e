"""Crossovers that exchange genes by position, whatever their type."""

from deap import tools
from numpy.random import Generator

from ga_plugins.genomes.base import Rows
from ga_plugins.operators.draws import draw_distinct_pairs, draw_integers, draw_mask
from ga_plugins.operators.rows import (
    create_prefix_mask,
    create_segment_mask,
    cross_in_blocks,
    swap_masked_genes,
)
from ga_plugins.operators.specs import Crossover

KINDS = ("bits", "ints", "reals", "text", "sequence")


@cross_in_blocks
def cross_one_point_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Swap the genes of `first` and `second` after one cut point drawn from `rng`."""
    count, length = first.shape
    cuts = draw_integers(rng, length - 1, count) + 1
    swap_masked_genes(first, second, ~create_prefix_mask(cuts, length))


ONE_POINT = Crossover(
    "cxOnePoint",
    tools.cxOnePoint,
    array=cross_one_point_rows,
    fits=KINDS,
    min_size=2,
    is_builtin=True,
)


@cross_in_blocks
def cross_two_point_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Swap the genes of `first` and `second` between two cut points drawn from `rng`."""
    count, length = first.shape
    # DEAP cuts at 1..length, so the first gene never moves.
    cuts = draw_distinct_pairs(rng, length, count) + 1
    swap_masked_genes(first, second, create_segment_mask(cuts, length))


TWO_POINT = Crossover(
    "cxTwoPoint",
    tools.cxTwoPoint,
    array=cross_two_point_rows,
    fits=KINDS,
    min_size=2,
    is_builtin=True,
)


@cross_in_blocks
def cross_uniform_rows(first: Rows, second: Rows, rng: Generator, indpb: float) -> None:
    """Swap each gene of `first` and `second` with probability `indpb`, drawing from `rng`."""
    swap_masked_genes(first, second, draw_mask(rng, indpb, first.shape))


UNIFORM = Crossover(
    "cxUniform",
    tools.cxUniform,
    array=cross_uniform_rows,
    fits=KINDS,
    defaults={"indpb": 0.5},
    is_builtin=True,
)
MESSY_ONE_POINT = Crossover(
    "cxMessyOnePoint", tools.cxMessyOnePoint, fits=["sequence"], is_builtin=True
)

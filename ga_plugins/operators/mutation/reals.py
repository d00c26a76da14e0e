"""Mutations for real genes."""

from collections.abc import Callable

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.genomes.reals import Reals
from ga_plugins.operators.draws import FAIR_PROBABILITY, draw_gene_indices
from ga_plugins.operators.gene_parameters import (
    ONE_GENE_RATE,
    PerGene,
    PerGeneList,
    clip_values,
    get_column_values,
    iter_gene_values,
)
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random

KINDS = ("reals",)
DEFAULT_SIGMA_FRACTION = 0.1  # of each gene's range


def _compute_default_sigma(genome: Reals) -> object:
    return genome.scale_ranges(DEFAULT_SIGMA_FRACTION)


def mutate_gaussian_rows(
    genes: Rows,
    rows: Indices,
    rng: Generator,
    mu: PerGene,
    sigma: PerGene,
    indpb: float,
    low: PerGene | None = None,
    up: PerGene | None = None,
) -> None:
    """With probability `indpb`, add N(`mu`, `sigma`) from `rng` to each gene in `rows` of `genes`.

    The mutated genes are clipped to [`low`, `up`] unless those are None.
    """
    indices, columns = draw_gene_indices(rng, rows, genes.shape[1], indpb)
    flat_genes = genes.ravel()
    steps = rng.normal(
        get_column_values(mu, columns), get_column_values(sigma, columns), len(indices)
    )
    values = flat_genes[indices] + steps
    if low is not None and up is not None:
        clip_values(values, get_column_values(low, columns), get_column_values(up, columns))
    flat_genes[indices] = values


GAUSSIAN = Mutation(
    "mutGaussian",
    tools.mutGaussian,
    array=mutate_gaussian_rows,
    fits=KINDS,
    defaults={"mu": 0.0, "sigma": _compute_default_sigma, **ONE_GENE_RATE},
    escapes=True,
    is_builtin=True,
)


def mutate_polynomial_bounded_rows(
    genes: Rows, rows: Indices, rng: Generator, eta: float, low: PerGene, up: PerGene, indpb: float
) -> None:
    """With probability `indpb`, move each gene in `rows` of `genes` within [`low`, `up`].

    The step is drawn from `rng`, and follows a polynomial distribution with index `eta`.
    """
    indices, columns = draw_gene_indices(rng, rows, genes.shape[1], indpb)
    low, up = get_column_values(low, columns), get_column_values(up, columns)
    flat_genes = genes.ravel()
    values = flat_genes[indices]
    # The formula is symmetric: a draw's sign selects the direction, and its magnitude the step.
    draws = rng.random(len(indices)) - 0.5
    widths = up - low
    opposite_distances = np.where(draws < 0.0, up - values, values - low) / widths
    quantiles = 2.0 * np.abs(draws) * (1.0 - opposite_distances ** (eta + 1.0))
    steps = 1.0 - (1.0 - quantiles) ** (1.0 / (eta + 1.0))
    flat_genes[indices] = clip_values(values + np.copysign(steps, draws) * widths, low, up)


POLYNOMIAL_BOUNDED = Mutation(
    "mutPolynomialBounded",
    tools.mutPolynomialBounded,
    array=mutate_polynomial_bounded_rows,
    fits=KINDS,
    defaults={"eta": 20.0, **ONE_GENE_RATE},
    is_builtin=True,
)


def mutate_non_uniform(
    individual: Genes,
    low: PerGeneList[float],
    up: PerGeneList[float],
    indpb: float,
    spent: Callable[[], float],
    b: float = 5.0,
) -> tuple[Genes]:
    """With probability `indpb`, move each gene of `individual` towards `low` or `up` (Michalewicz).

    `spent` returns the used fraction of the budget. The steps decay with it, by the exponent `b`.
    """
    generator = get_random()
    exponent = (1 - spent()) ** b
    bounds = zip(range(len(individual)), iter_gene_values(low), iter_gene_values(up), strict=False)
    for index, minimum, maximum in bounds:
        if generator.random() < indpb:
            bound = maximum if generator.random() < FAIR_PROBABILITY else minimum
            step = (bound - individual[index]) * (1 - generator.random() ** exponent)
            individual[index] = min(max(individual[index] + step, minimum), maximum)
    return (individual,)


def mutate_non_uniform_rows(
    genes: Rows,
    rows: Indices,
    rng: Generator,
    low: PerGene,
    up: PerGene,
    indpb: float,
    spent: Callable[[], float],
    b: float,
) -> None:
    """Apply `mutate_non_uniform` (`low`, `up`, `indpb`, `spent`, `b`) to `rows` of `genes`."""
    indices, columns = draw_gene_indices(rng, rows, genes.shape[1], indpb)
    low, up = get_column_values(low, columns), get_column_values(up, columns)
    flat_genes = genes.ravel()
    values = flat_genes[indices]
    direction_draws, step_draws = rng.random((2, len(indices)))
    bounds = np.where(direction_draws < FAIR_PROBABILITY, up, low)
    exponent = (1 - spent()) ** b
    steps = (bounds - values) * (1 - step_draws**exponent)
    flat_genes[indices] = np.clip(values + steps, low, up)


NON_UNIFORM = Mutation(
    "mutNonUniform",
    mutate_non_uniform,
    array=mutate_non_uniform_rows,
    fits=KINDS,
    defaults=ONE_GENE_RATE,
    is_builtin=True,
    is_added_after_format_1=True,
)
ES_LOG_NORMAL = Mutation(
    "mutESLogNormal",
    tools.mutESLogNormal,
    fits=KINDS,
    defaults={"c": 1.0, "indpb": 1.0, "first": None, "least": None},
    escapes=True,
    adaptive=True,
    is_builtin=True,
)

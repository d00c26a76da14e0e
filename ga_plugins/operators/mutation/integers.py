"""Mutations for integer genes."""

import numpy as np
from deap import tools
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.operators.draws import FAIR_PROBABILITY, draw_gene_indices
from ga_plugins.operators.gene_parameters import (
    ONE_GENE_RATE,
    PerGeneList,
    get_column_values,
    iter_gene_values,
)
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random


def mutate_uniform_integer_rows(
    genes: Rows, rows: Indices, rng: Generator, low: int | Rows, up: int | Rows, indpb: float
) -> None:
    """With probability `indpb`, redraw each gene in `rows` of `genes` from `rng` in `low`..`up`."""
    indices, columns = draw_gene_indices(rng, rows, genes.shape[1], indpb)
    low, up = get_column_values(low, columns), get_column_values(up, columns)
    genes.ravel()[indices] = rng.integers(low, up, len(indices), endpoint=True)


UNIFORM = Mutation(
    "mutUniformInt",
    tools.mutUniformInt,
    array=mutate_uniform_integer_rows,
    fits=["ints", "text"],
    defaults=ONE_GENE_RATE,
    is_builtin=True,
)


def mutate_integer_step(
    individual: Genes, low: PerGeneList[int], up: PerGeneList[int], indpb: float
) -> tuple[Genes]:
    """With probability `indpb`, move each gene of `individual` log-uniformly in `low`..`up`."""
    generator = get_random()
    bounds = zip(range(len(individual)), iter_gene_values(low), iter_gene_values(up), strict=False)
    for index, minimum, maximum in bounds:
        if generator.random() < indpb:
            gene = individual[index]
            is_upward = gene == minimum or (
                gene < maximum and generator.random() < FAIR_PROBABILITY
            )
            max_step = maximum - gene if is_upward else gene - minimum
            step = min(int((max_step + 1) ** generator.random()), max_step)
            individual[index] = gene + step if is_upward else gene - step
    return (individual,)


def mutate_integer_step_rows(
    genes: Rows, rows: Indices, rng: Generator, low: int | Rows, up: int | Rows, indpb: float
) -> None:
    """Apply `mutate_integer_step` (`low`, `up`, `indpb`) to `rows` of `genes`, using `rng`."""
    indices, columns = draw_gene_indices(rng, rows, genes.shape[1], indpb)
    flat_genes = genes.ravel()
    values = flat_genes[indices]
    max_down = values - get_column_values(low, columns)
    max_up = get_column_values(up, columns) - values
    direction_draws, step_draws = rng.random((2, len(indices)))
    is_upward = (max_down == 0) | ((max_up > 0) & (direction_draws < FAIR_PROBABILITY))
    max_steps = np.where(is_upward, max_up, max_down)
    steps = np.minimum(((max_steps + 1.0) ** step_draws).astype(np.int64), max_steps)
    flat_genes[indices] = values + np.where(is_upward, steps, -steps)


STEP = Mutation(
    "mutStep",
    mutate_integer_step,
    array=mutate_integer_step_rows,
    fits=["ints"],
    defaults=ONE_GENE_RATE,
    is_builtin=True,
)

"""Operator parameters that are either one number or one number per gene, such as the bounds."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Rows

type PerGene = float | Rows
"""The parameter as an array form receives it."""
type PerGeneList[T] = T | list[T]
"""The parameter as a DEAP-style function receives it."""

ONE_GENE_RATE = {"indpb": lambda genome: 1 / genome.size}
"""The default that mutates one gene per individual on average."""


def get_column_values[T: float](parameter: T | Rows, columns: Indices) -> T | Rows:
    """Return the value of `parameter` for each of `columns`."""
    return parameter[columns] if isinstance(parameter, np.ndarray) else parameter


def iter_gene_values[T](parameter: PerGeneList[T]) -> Iterable[T]:
    """Iterate over the value of `parameter` for each gene. A scalar repeats indefinitely."""
    return parameter if isinstance(parameter, list) else repeat(parameter)


def clip_values(values: Rows, low: PerGene, up: PerGene) -> Rows:
    """Clip `values` to [`low`, `up`] in place, with less overhead than `np.clip`."""
    np.maximum(values, low, out=values)
    np.minimum(values, up, out=values)
    return values

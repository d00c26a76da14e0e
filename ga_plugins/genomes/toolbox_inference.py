"""Infer the built-in genome whose operators are safe on the individuals of a DEAP toolbox."""

import math
from array import array
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import FunctionType, MethodType
from typing import Any

import numpy as np
from deap import base, gp, tools

from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.genomes.bits import Bits
from ga_plugins.genomes.ints import Ints
from ga_plugins.genomes.permutation import Permutation
from ga_plugins.genomes.reals import Reals
from ga_plugins.genomes.toolbox_codec import DeapIndividual
from ga_plugins.genomes.tree import MAX_DEPTH, Tree

DEFAULT_MAX_DEPTH = 17  # Koza's limit, which DEAP's examples use
MAX_SEARCHED_LENGTH = 64
UNBOUNDED_MUTATIONS = (tools.mutGaussian, tools.mutESLogNormal)


class UnknownGenome(Genome):
    """Individuals that may have an invariant which only the toolbox's operators preserve."""

    def sample(self) -> Genes:
        raise NotImplementedError("Only the toolbox creates individuals.")


class FixedLengthList(UnknownGenome):
    """Independent genes with unknown domains, which can only be exchanged at equal indices."""

    kind = "sequence"


def get_items(individual: DeapIndividual) -> Genes:
    """Return the items of `individual` as a list, with NumPy's numbers as built-in ones."""
    if isinstance(individual, array | np.ndarray):
        return list(individual.tolist())
    return [item.item() if isinstance(item, np.generic) else item for item in individual]


def infer_genome(
    toolbox: base.Toolbox, samples: Sequence[DeapIndividual], psets: Sequence[gp.PrimitiveSetTyped]
) -> Genome:
    """Return the genome that describes `samples`, the initial individuals of `toolbox`.

    Bounds are taken only from the arguments of its operators, because samples do not show them.
    """
    if isinstance(samples[0], gp.PrimitiveTree):
        max_depth = max(DEFAULT_MAX_DEPTH, *(sample.height for sample in samples))
        return Tree(psets[0], max_depth=min(max_depth, MAX_DEPTH))
    if not isinstance(samples[0], list | array | np.ndarray):
        return UnknownGenome()
    rows = list(map(get_items, samples))
    gene_count = len(rows[0])
    item_types = {type(item) for row in rows for item in row}
    is_flat = item_types <= {bool, int, float, str}
    if not is_flat or not gene_count or any(len(row) != gene_count for row in rows):
        return UnknownGenome()
    is_varied = any(row != rows[0] for row in rows)
    item_counts = Counter(rows[0])
    if is_varied and all(Counter(row) == item_counts for row in rows):
        is_index_list = item_types == {int} and sorted(rows[0]) == list(range(gene_count))
        return Permutation(gene_count if is_index_list else sorted(rows[0], key=repr))
    can_sum = is_varied and str not in item_types
    if can_sum and all(math.isclose(sum(row), sum(rows[0])) for row in rows):
        return UnknownGenome()
    if genome := _infer_numeric_genome(toolbox, rows, item_types):
        return genome
    has_distinct_items = gene_count > 1 and all(len(set(row)) == gene_count for row in rows)
    return UnknownGenome() if has_distinct_items and float not in item_types else FixedLengthList()


def _infer_numeric_genome(
    toolbox: base.Toolbox, rows: list[Genes], item_types: set[type]
) -> Genome | None:
    gene_count = len(rows[0])
    mutate, mate = getattr(toolbox, "mutate", None), getattr(toolbox, "mate", None)
    mutation_function = getattr(mutate, "func", mutate)
    arguments = getattr(mate, "keywords", {}) | getattr(mutate, "keywords", {})
    if len(item_types) > 1 or str in item_types:
        return None
    if "low" in arguments and "up" in arguments:
        low, high = np.asarray(arguments["low"]), np.asarray(arguments["up"])
        has_gene_bounds = {low.shape, high.shape} <= {(), (gene_count,)}
        if not has_gene_bounds or not np.all((low <= rows) & (rows <= high)):
            return None
        if mutation_function is tools.mutPolynomialBounded and item_types == {float}:
            return Reals(gene_count, low.tolist(), high.tolist())
        if mutation_function is not tools.mutUniformInt or item_types != {int}:
            return None
        if np.any(low != 0) or np.any(high != 1):
            return Ints(gene_count, low.tolist(), high.tolist())
    if mutation_function in UNBOUNDED_MUTATIONS:
        if item_types != {float}:
            return None
        return Reals(gene_count, np.min(rows, 0).tolist(), np.max(rows, 0).tolist(), bounded=False)
    values = {item for row in rows for item in row}
    is_binary = values == {0, 1} or (values <= {0, 1} and mutation_function is tools.mutFlipBit)
    return Bits(gene_count) if is_binary and item_types != {float} else None


def find_primitive_sets(toolbox: base.Toolbox) -> list[gp.PrimitiveSetTyped]:
    """Return the primitive sets that `toolbox` refers to, beginning with its initializer's."""
    psets = []
    visited: dict[int, object] = {}
    for root in (getattr(toolbox, "individual", None), toolbox):
        queue = deque([root])
        while queue:
            if id(value := queue.popleft()) not in visited:
                visited[id(value)] = value
                if isinstance(value, gp.PrimitiveSetTyped):
                    psets.append(value)
                queue.extend(_iter_references(value))
    return psets


def _iter_references(value: Any) -> Iterator[object]:
    if isinstance(value, partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, base.Toolbox):
        yield from vars(value).values()
    elif isinstance(value, MethodType):
        yield from (value.__func__, getattr(value.__self__, "__dict__", None))
    elif isinstance(value, FunctionType):
        yield from (value.__globals__.get(name) for name in value.__code__.co_names)
        yield from (value.__defaults__, value.__kwdefaults__)
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                yield cell.cell_contents
    elif isinstance(value, list | tuple | dict) and len(value) <= MAX_SEARCHED_LENGTH:
        yield from value.values() if isinstance(value, dict) else value

"""Adapt a crossover or a mutation to arrays: through its array form, or else row by row."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import partial

import numpy as np

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Genes, Individual, Rows
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.guards import (
    Vary,
    guard_variation,
    mutate_rows,
    needs_clipping,
    validate_rows,
)
from ga_plugins.operators.specs import Variation

PER_GENE_PARAMETERS = {"low", "up", "mu", "sigma"}


def bind_row_crossover(
    operator: BoundOperator[Variation] | None, genome: Vector, rng: np.random.Generator
) -> Callable[[Rows, Rows], None]:
    """Return `operator` as an in-place crossover of two arrays of `genome`, drawing from `rng`."""
    if operator is None:
        return lambda first, second: None
    if not _can_use_array_form(operator.spec, genome):
        return partial(_vary_each_row, guard_variation(operator, genome), genome)
    array_form = _bind_array_form(operator, genome)
    repair_rows = _create_row_repair(operator, genome, is_self_clipping=False)

    def cross_rows(first: Rows, second: Rows) -> None:
        array_form(first, second, rng)
        if repair_rows:
            repair_rows(first)
            repair_rows(second)

    def cross_and_revert(first: Rows, second: Rows) -> None:
        first_parents, second_parents = first.copy(), second.copy()
        cross_rows(first, second)
        genome.revert_invalid_rows(first, first_parents)
        genome.revert_invalid_rows(second, second_parents)

    return cross_and_revert if genome.needs_fault_check else cross_rows


def bind_row_mutation(
    operator: BoundOperator[Variation] | None, genome: Vector, rng: np.random.Generator
) -> Callable[[Rows, Indices], None]:
    """Return `operator` as an in-place mutation of selected rows of `genome`, using `rng`."""
    if operator is None:
        return lambda genes, rows: None
    if _can_use_array_form(operator.spec, genome):
        return _bind_array_mutation(operator, genome, rng)
    mutate_all_rows: Callable[[Rows], None]
    if operator.spec.vectorized:
        mutate_all_rows = partial(mutate_rows, operator, genome, rng=rng)
    else:
        mutate_all_rows = partial(_vary_each_row, guard_variation(operator, genome), genome)

    def mutate_selected_rows(genes: Rows, rows: Indices) -> None:
        if len(rows) == len(genes):
            mutate_all_rows(genes)
        else:
            selected_genes = genes.take(rows, axis=0)
            mutate_all_rows(selected_genes)
            genes[rows] = selected_genes

    return mutate_selected_rows


def _bind_array_mutation(
    operator: BoundOperator[Variation], genome: Vector, rng: np.random.Generator
) -> Callable[[Rows, Indices], None]:
    """Return the array form of `operator` with `rng`, guarded for `genome`."""
    array_form = _bind_array_form(operator, genome)
    repair_rows = _create_row_repair(operator, genome, is_self_clipping=operator.spec.escapes)

    def mutate_and_repair(genes: Rows, rows: Indices) -> None:
        array_form(genes, rows, rng)
        if repair_rows:
            repair_rows(genes)

    def mutate_and_record(genes: Rows, rows: Indices) -> None:
        parents = None if operator.record.has_changed_genes else genes.copy()
        mutate_and_repair(genes, rows)
        if parents is not None:
            operator.record.add_observation(len(rows), not np.array_equal(genes, parents))

    def mutate_and_revert(genes: Rows, rows: Indices) -> None:
        parents = genes[rows]
        mutate_and_repair(genes, rows)
        children = genes[rows]
        genome.revert_invalid_rows(children, parents)
        genes[rows] = children

    if genome.needs_fault_check:
        return mutate_and_revert
    return mutate_and_repair if operator.spec.is_builtin else mutate_and_record


def _can_use_array_form(spec: Variation, genome: Vector) -> bool:
    """Return whether `spec` has an array form whose children can be validated for `genome`."""
    return bool(spec.array) and (spec.is_builtin or not genome.needs_fault_check)


def _bind_array_form(operator: BoundOperator[Variation], genome: Vector) -> Callable[..., None]:
    """Return the array form of `operator` with its parameters and the bounds of `genome`."""
    array_form = operator.spec.array
    assert array_form is not None
    parameters = dict(operator.parameters)
    signature = inspect.signature(array_form, annotation_format=Format.FORWARDREF)
    if "low" in signature.parameters and "low" not in parameters:
        # The array form clips only the genes that it changes, which is faster than clipping all.
        parameters["low"] = genome.low if genome.bounded else None
        parameters["up"] = genome.high if genome.bounded else None
    for name in parameters.keys() & PER_GENE_PARAMETERS:
        if isinstance(parameters[name], list):
            parameters[name] = np.array(parameters[name])
    return partial(array_form, **parameters)


def _create_row_repair(
    operator: BoundOperator[Variation], genome: Vector, is_self_clipping: bool
) -> Callable[[Rows], None] | None:
    """Return the function that makes the children of `operator` valid for `genome`, if any.

    `is_self_clipping` states that a built-in array form already keeps to the bounds.
    """
    if not operator.spec.is_builtin:
        return partial(validate_rows, spec=operator.spec, genome=genome)
    return genome.clip_rows if needs_clipping(operator, genome) and not is_self_clipping else None


def _vary_each_row(vary: Vary, genome: Vector, *arrays: Rows) -> None:
    """Call `vary` on row i of each of `arrays`, as individuals of `genome`, for every i."""
    populations: list[list[Genes]] = [list(map(Individual, array.tolist())) for array in arrays]
    for individuals in zip(*populations, strict=True):
        vary(*individuals)
    for array, population in zip(arrays, populations, strict=True):
        array[...] = genome.pack_genes(population)

"""Wrap crossovers and mutations so that their children are valid, or an error is raised."""

import math
import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Genes, Genome, Individual, Rows, overwrite_genes
from ga_plugins.genomes.reals import Reals
from ga_plugins.genomes.vector import Vector
from ga_plugins.operators.binding import (
    STEP_SIZE_PARAMETERS,
    BoundOperator,
    MutationRecord,
    needs_bounds,
)
from ga_plugins.operators.specs import Variation
from ga_plugins.utils.rng import get_random

type Vary = Callable[..., Sequence[Genes]]
"""A crossover of two individuals or a mutation of one, which returns the children."""

SLICING_CROSSOVERS = {"cxOnePoint", "cxTwoPoint"}  # they do not index individual genes
# The genomes whose genes are nested lists, or differ from what a user's operator receives.
STRUCTURED_KINDS = {"mixed", "list", "partition", "scalar"}
RANGE_PER_INITIAL_STEP = 10
MIN_STEP_FRACTION = 1e-12  # of a gene's range
MAX_UNBOUNDED_STEP = 1e100
SEED_BITS = 64


def guard_variation(operator: BoundOperator[Variation], genome: Genome) -> Vary:
    """Wrap `operator` so that it changes individuals in place and keeps them valid for `genome`."""
    if operator.spec.is_guarded:
        return operator.function
    function = _guard_children(operator, genome)
    spec = operator.spec
    # For a built-in mutation of a vector, `BoundOperator.is_no_op` already decides this.
    is_predictable = spec.is_builtin and genome.kind != "tree"
    if spec.role != "mutation" or spec.vectorized or is_predictable:
        return function
    return _record_changes(function, operator.record, genome)


def _record_changes(mutate: Vary, record: MutationRecord, genome: Genome) -> Vary:
    """Wrap `mutate` so that `record` tracks whether it changes an individual of `genome`."""

    def compute_digest(individual: Genes) -> object:
        try:  # the round trip rounds the genes of a logarithmic part, as the mutation's own does
            return genome.compute_keys([genome.receive_genes(genome.expose_genes(individual))])
        except PluginError:  # genes that cannot be dumped cannot be compared, and count as changed
            return object()

    def mutate_and_record(individual: Genes) -> Sequence[Genes]:
        if record.has_changed_genes:
            return mutate(individual)
        parent_digest = compute_digest(individual)
        children = mutate(individual)
        record.add_observation(1, compute_digest(individual) != parent_digest)
        return children

    return mutate_and_record


def _guard_children(operator: BoundOperator[Variation], genome: Genome) -> Vary:
    """Apply the wrappers that `operator` requires on `genome`."""
    spec = operator.spec
    function: Vary = operator.function
    if spec.vectorized:
        assert isinstance(genome, Vector)
        return _adapt_vectorized_mutation(operator, genome)
    if spec.adaptive:
        assert isinstance(genome, Reals)
        initial_step, min_step = map(operator.parameters.get, STEP_SIZE_PARAMETERS)
        function = _guard_step_sizes(function, genome, initial_step, min_step)
    if not spec.is_builtin:
        if genome.kind in STRUCTURED_KINDS:
            function = _adapt_to_exposed_genes(function, genome)
        return _validate_children(function, spec, genome)
    if isinstance(genome, Vector):
        if spec.role == "crossover" and not (spec.adaptive or spec.name in SLICING_CROSSOVERS):
            function = _adapt_to_plain_lists(function, genome)
        if needs_clipping(operator, genome):
            function = _clip_children(function, genome)
    # The operators that are written for a structured genome keep it valid.
    is_specific = genome.kind in STRUCTURED_KINDS and genome.kind in spec.kinds
    if (isinstance(genome, Vector) or is_specific) and not genome.needs_fault_check:
        return function
    return _revert_invalid_children(function, spec.min_size, genome)


def needs_clipping(operator: BoundOperator[Variation], genome: Vector) -> bool:
    """Return whether the children of the built-in `operator` can exceed the bounds of `genome`."""
    has_widened_bound = needs_bounds(operator.spec) and operator.parameters["up"] != genome.high
    return bool(genome.bounded and (operator.spec.escapes or has_widened_bound))


def _adapt_to_plain_lists(crossover: Vary, genome: Vector) -> Vary:
    """Run `crossover` on list copies, which index faster than an individual of `genome` does."""
    pack_into = struct.Struct(f"{genome.n}{genome.dtype.char}").pack_into

    def cross_lists(first: Genes, second: Genes) -> Sequence[Genes]:
        if isinstance(first, array):
            first_child, second_child = crossover(first.tolist(), second.tolist())
            pack_into(first, 0, *first_child)
            pack_into(second, 0, *second_child)
        else:
            first[:], second[:] = crossover(first[:], second[:])
        return first, second

    return cross_lists


def _clip_children(function: Vary, genome: Vector) -> Vary:
    """Wrap `function` so that its children are clipped to the bounds of `genome`."""

    def vary_and_clip(*individuals: Genes) -> Sequence[Genes]:
        for child in function(*individuals):
            genome.clip_genes(child)
        return individuals

    return vary_and_clip


def _guard_step_sizes(
    function: Vary, genome: Reals, initial_step: float | None, min_step: float | None
) -> Vary:
    """Wrap `function` so that step sizes start at `initial_step` and stay above `min_step`.

    Both default to a fraction of each gene's range in `genome`. The step sizes also stay finite.
    """
    widths = np.broadcast_to(genome.scale_ranges(1.0), genome.n).tolist()
    initial_steps = [initial_step or width / RANGE_PER_INITIAL_STEP for width in widths]
    min_steps = [min_step or width * MIN_STEP_FRACTION for width in widths]
    max_steps = widths if genome.bounded else [MAX_UNBOUNDED_STEP] * genome.n

    def vary_with_step_sizes(*individuals: Individual) -> Sequence[Genes]:
        for individual in individuals:
            if not hasattr(individual, "strategy"):
                individual.strategy = initial_steps.copy()
        function(*individuals)
        for child in individuals:
            child.strategy = [
                max(min(abs(step), maximum), minimum)
                for step, minimum, maximum in zip(child.strategy, min_steps, max_steps, strict=True)
            ]
        return individuals

    return vary_with_step_sizes


def _revert_invalid_children(function: Vary, min_size: int, genome: Genome) -> Vary:
    """Wrap `function` so that a child that is invalid for `genome` reverts to its parent.

    Individuals with fewer than `min_size` genes are not varied.
    """
    copy_genes: Callable[[Genes], Genes] = genome.copy if genome.kind in STRUCTURED_KINDS else list

    def vary_or_revert(*individuals: Genes) -> Sequence[Genes]:
        if min(map(len, individuals)) >= min_size:
            parents = list(map(copy_genes, individuals))
            for child, parent in zip(function(*individuals), parents, strict=True):
                genome.repair(child)
                if genome.oversized(child) or genome.fault(child):
                    overwrite_genes(child, parent)
        return individuals

    return vary_or_revert


def _adapt_to_exposed_genes(function: Callable[..., Any], genome: Genome) -> Vary:
    """Wrap a user's `function` so that it receives genes in the form that `genome` exposes."""

    def vary_exposed_genes(*individuals: Genes) -> Sequence[Genes]:
        exposed_parents = list(map(genome.expose_genes, individuals))
        return_value = function(*exposed_parents)
        if genome.kind == "mixed":
            is_bare_child = isinstance(return_value, Mapping)
            return_value = return_value or None
        else:
            is_bare_child = len(individuals) == 1 and not _is_child_sequence(
                return_value, exposed_parents[0]
            )
        if return_value is None:
            return_value, is_bare_child = exposed_parents, False
        children = [return_value] if is_bare_child else return_value
        try:
            return tuple(map(genome.receive_genes, children))
        except (TypeError, ValueError) as error:
            raise PluginError(
                f"An operator returned {truncate_repr(return_value)}: {error}."
            ) from None

    return vary_exposed_genes


def _is_child_sequence(return_value: object, individual: Genes) -> bool:
    """Return whether a mutation's `return_value` wraps the child of `individual`."""
    if isinstance(return_value, tuple):
        return len(return_value) == 1
    return (
        isinstance(return_value, list) and len(return_value) == 1 and return_value[0] is individual
    )


def _validate_children(
    function: Callable[..., Sequence[Genes] | None], spec: Variation, genome: Genome
) -> Vary:
    """Wrap the user's `function` of `spec`, and validate its children against `genome`.

    It may return its children as lists or arrays, a single child without a tuple, or None.
    """

    def vary_and_validate(*individuals: Genes) -> Sequence[Genes]:
        parents = [individual[:] for individual in individuals]
        children: Sequence[Sequence[object]] | None = function(*individuals)
        if children is None:
            children = individuals
        elif len(individuals) == 1 and not _is_child_sequence(children, individuals[0]):
            children = (children,)
        try:
            child_genes = [
                child.tolist() if isinstance(child, np.ndarray) else list(child)
                for child in children
            ]
        except TypeError:
            child_genes = []
        if len(child_genes) != len(individuals):
            expected = "its individual" if len(individuals) == 1 else "two children"
            raise PluginError(
                f"The {spec.role} {spec.name} must return {expected}, "
                f"got {truncate_repr(children)}."
            )
        for individual, genes, parent in zip(individuals, child_genes, parents, strict=True):
            overwrite_genes(individual, parent if genome.oversized(genes) else genes)
            _repair_or_raise(individual, spec, genome)
        return individuals

    return vary_and_validate


def _repair_or_raise(genes: Genes, spec: Variation, genome: Genome) -> None:
    """Repair `genes`, a child of `spec`, and raise `PluginError` if `genome` still rejects them."""
    fault = genome.fault(genes)
    if fault and _is_repairable(genes, genome):
        if isinstance(genome, Vector):
            genome.clip_genes(genes)
        genome.repair(genes)
        fault = genome.fault(genes)
    if fault:
        raise PluginError(
            f"The {spec.role} {spec.name} made an invalid child: {fault}. "
            f"Its genes are {truncate_repr(genes, 120)}."
        )


def _is_repairable(genes: Genes, genome: Genome) -> bool:
    """Return whether `genome` may repair `genes`. Clipping would hide a NaN, and fail on text."""
    if not isinstance(genome, Reals):
        return True
    return all(isinstance(gene, genome.gene_type) and not math.isnan(gene) for gene in genes)


def mutate_rows(
    operator: BoundOperator[Variation], genome: Vector, genes: Rows, rng: np.random.Generator
) -> None:
    """Apply the vectorized `operator` with `rng` to `genes`, and validate them against `genome`."""
    parents = None if operator.record.has_changed_genes else genes.copy()
    return_value = operator.spec.function(genes, rng, **operator.parameters)
    children = genes if return_value is None else np.asarray(return_value)
    valid_dtype_kinds = "biuf" if genome.kind == "reals" else "biu"
    if children.shape != genes.shape or children.dtype.kind not in valid_dtype_kinds:
        raise PluginError(
            f"The mutation {operator.spec.name} must return {genes.dtype} genes of shape "
            f"{genes.shape}, got {children.dtype} of shape {children.shape}."
        )
    if children is genes:
        validate_rows(genes, operator.spec, genome)
    else:
        children = children.astype(np.float64 if genome.kind == "reals" else np.int64)
        validate_rows(children, operator.spec, genome)
        genes[...] = children
    if parents is not None:
        operator.record.add_observation(len(genes), not np.array_equal(genes, parents))


def validate_rows(rows: Rows, spec: Variation, genome: Vector) -> None:
    """Clip `rows`, the children of a user's `spec`, and raise if `genome` still rejects one."""
    genome.clip_rows(rows)
    if not genome.has_valid_rows(rows):
        for genes in rows.tolist():
            _repair_or_raise(genes, spec, genome)


def _adapt_vectorized_mutation(operator: BoundOperator[Variation], genome: Vector) -> Vary:
    """Wrap the vectorized `operator` as a mutation of one individual of `genome`."""

    def mutate_individual(individual: Genes) -> Sequence[Genes]:
        rows = genome.pack_genes([individual])
        rng = np.random.default_rng(get_random().getrandbits(SEED_BITS))
        mutate_rows(operator, genome, rows, rng)
        individual[:] = rows[0].tolist()
        return (individual,)

    return mutate_individual

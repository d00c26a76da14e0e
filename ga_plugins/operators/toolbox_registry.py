"""The operators of a DEAP toolbox, and the adaptation of all others to its individuals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from deap import base

from ga_plugins.exceptions import InputError, PluginError, note, truncate_repr
from ga_plugins.genomes.base import Genes, Genome, Individual
from ga_plugins.genomes.toolbox import OPERATOR_ALIASES, ToolboxGenome
from ga_plugins.genomes.toolbox_codec import DeapIndividual
from ga_plugins.genomes.toolbox_inference import FixedLengthList, UnknownGenome
from ga_plugins.operators.binding import BoundOperator
from ga_plugins.operators.guards import guard_variation
from ga_plugins.operators.registry import ROLES, OperatorRegistry
from ga_plugins.operators.specs import OperatorSpec, Selection, Variation
from ga_plugins.utils.values import convert_to_json

POSITIONAL_CROSSOVERS = ("cxOnePoint", "cxTwoPoint", "cxUniform")
COMPOSITE_MUTATION = "mutOneOf"


def iter_toolbox_operators(toolbox: base.Toolbox) -> Iterator[OperatorSpec]:
    """Yield `mate`, `mutate` and `select` of `toolbox`. Their numeric keywords are parameters."""
    for role, alias in OPERATOR_ALIASES.items():
        if function := getattr(toolbox, alias, None):
            keywords = getattr(function, "keywords", {})
            defaults = {key: item for key, item in keywords.items() if type(item) in (int, float)}
            # The signature of a decorated function does not show the registered arguments.
            spec = ROLES[role](alias, partial(_call_function, function), defaults=defaults)
            yield replace(spec, objectives="any") if isinstance(spec, Selection) else spec


def _call_function(
    function: Callable[..., object], /, *arguments: object, **keywords: object
) -> Any:
    return function(*arguments, **keywords)


class ToolboxRegistry(OperatorRegistry):
    """Bind `specs` for the genome that is inferred for `genome`, and adapt them to its genes."""

    def __init__(
        self, specs: list[OperatorSpec], genome: ToolboxGenome, objective_count: int
    ) -> None:
        super().__init__(specs, genome.inferred_genome, objective_count)
        self._toolbox_genome = genome
        self._checks_permutations = genome.inferred_genome.kind == "permutation"

    def _resolve_genome(self, genome: Genome | None) -> Genome | None:
        return None if genome is self._toolbox_genome else genome

    def find_incompatibility(
        self, role: str, name: str, genome: Genome | None = None
    ) -> str | None:
        reason = super().find_incompatibility(role, name, self._resolve_genome(genome))
        spec = next((spec for spec in self.specs if (spec.role, spec.name) == (role, name)), None)
        if not isinstance(spec, Variation) or not spec.fits:
            return reason
        if isinstance(self.genome, UnknownGenome):
            is_safe = isinstance(self.genome, FixedLengthList) and name in POSITIONAL_CROSSOVERS
            if not is_safe:
                return "the toolbox does not show that it would keep the individuals valid"
        if spec.adaptive and not reason and "strategy" not in self._toolbox_genome.attribute_names:
            return "the individuals of the toolbox have no attribute strategy"
        return reason

    def bind_operator(self, role: str, request: Any, genome: Genome | None = None) -> BoundOperator:
        if self.register_operator(role, request).name == COMPOSITE_MUTATION:
            raise InputError(f"A toolbox takes one mutation, got {truncate_repr(request)}.")
        operator = super().bind_operator(role, request, self._resolve_genome(genome))
        spec = operator.spec
        if isinstance(spec, Selection):
            if spec.is_builtin and not spec.fits:  # It reads only the fitness.
                return operator
            return replace(operator, spec=replace(spec, function=partial(self._select, operator)))
        takes_genes = spec.fits or spec.vectorized
        vary = self._vary_inferred_genes if takes_genes else self._vary_individuals
        adapted_spec = replace(
            spec, function=partial(vary, operator), min_size=1, adaptive=False, vectorized=False
        )
        return replace(operator, spec=adapted_spec)

    def _create_individual(self, genes: Genes) -> DeapIndividual:
        """Return the individual of `genes`, with their fitness if they have one."""
        genome = self._toolbox_genome
        individual = genome.decode(genes)
        fitness = getattr(genes, "fitness", None)
        if fitness is not None and fitness.wvalues:
            individual.fitness.values = fitness.values[-len(genome.weights) :]  # no violation
        return individual

    def _select(
        self, operator: BoundOperator, population: list[Individual], k: int, /, **parameters: object
    ) -> list[Individual]:
        # An object that occurs twice stays one object, as DEAP's crowding distance depends on that.
        genes_by_id = {id(genes): genes for genes in population}
        individuals = {key: self._create_individual(genes) for key, genes in genes_by_id.items()}
        origins = {id(individual): genes_by_id[key] for key, individual in individuals.items()}
        selected = operator.function([individuals[id(genes)] for genes in population], k)
        if selected is None or not all(id(individual) in origins for individual in selected):
            raise PluginError(
                f"The selection {operator.spec.name} must return individuals that it received, "
                f"and not copies, got {truncate_repr(selected, 80)}."
            )
        return [origins[id(individual)] for individual in selected]

    def _vary_individuals(
        self, operator: BoundOperator, /, *parents: Genes, **parameters: object
    ) -> Sequence[Genes]:
        """Apply `operator` to `parents` as DEAP individuals, and check the children."""
        genome, spec = self._toolbox_genome, operator.spec
        individuals = list(map(self._create_individual, parents))
        return_value = operator.function(*individuals)
        children = individuals if return_value is None else return_value
        if genome.is_individual(children):
            children = [children]
        is_valid = isinstance(children, list | tuple) and all(map(genome.is_individual, children))
        if not is_valid or len(children) != len(parents):
            raise PluginError(
                f"The {spec.role} {spec.name} must return a tuple of {len(parents)} "
                f"{genome.individual_class.__name__}, got {truncate_repr(return_value)}."
            )
        for genes, child in zip(parents, children, strict=True):
            genes[:] = genome.convert_to_genes(child)
            if self._checks_permutations:
                self._check_permutation(child, spec)
        return parents

    def _check_permutation(self, child: DeapIndividual, spec: OperatorSpec) -> None:
        """Warn once of a `child` that is no permutation. The fitness may penalize it on purpose."""
        try:
            self._toolbox_genome.convert_to_inferred_genes(child)
        except ValueError as error:
            self._checks_permutations = False
            note(
                f"The initial individuals are permutations, but the {spec.role} {spec.name} made "
                f"a child that is not: {error}."
            )

    def _vary_inferred_genes(
        self, operator: BoundOperator, /, *parents: Genes, **parameters: object
    ) -> Sequence[Genes]:
        """Apply `operator` with `parameters` and its guards to the items of `parents`."""
        genome, spec = self._toolbox_genome, operator.spec
        individuals = list(map(genome.decode, parents))
        children = [self._convert_parent(individual, spec) for individual in individuals]
        operator = replace(operator, parameters=operator.parameters | parameters)
        guard_variation(operator, self.genome)(*children)
        for genes, individual, child in zip(parents, individuals, children, strict=True):
            if spec.adaptive:
                for index, step_size in enumerate(child.strategy):
                    individual.strategy[index] = step_size
            items = list(child) if genome.kind == "tree" else self.genome.decode(child)
            genes[:] = genome.convert_to_genes(genome.replace_items(individual, items))
        return parents

    def _convert_parent(self, individual: DeapIndividual, spec: Variation) -> Any:
        try:
            genes: Any = self._toolbox_genome.convert_to_inferred_genes(individual)
        except ValueError as error:
            raise PluginError(
                f"The {spec.role} {spec.name} requires individuals that fit {self.genome!r}, but "
                f"the toolbox made {truncate_repr(convert_to_json(individual), 80)}: {error}."
            ) from None
        if spec.adaptive:
            genes.strategy = list(individual.strategy)
        return genes

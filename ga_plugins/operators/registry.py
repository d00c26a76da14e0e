"""The operators that are available for one problem, by role and name."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from deap import gp, tools

from ga_plugins.exceptions import InputError, PluginError, format_unknown_name, note, truncate_repr
from ga_plugins.genomes.base import Genome
from ga_plugins.genomes.list_of import ListOf
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.operators.binding import (
    BoundOperator,
    FixedDefault,
    MutationRecord,
    bind_parameters,
    find_incompatibility,
    get_keyword_arguments,
)
from ga_plugins.operators.composite import (
    ONE_OF,
    PartBinder,
    bind_default,
    bind_one_of,
    join_operators,
    split_mutations,
)
from ga_plugins.operators.crossover.mixed import MIXED as MIXED_CROSSOVER
from ga_plugins.operators.guards import guard_variation
from ga_plugins.operators.mutation.lists import LIST as LIST_MUTATION
from ga_plugins.operators.mutation.mixed import MIXED as MIXED_MUTATION
from ga_plugins.operators.specs import (
    Crossover,
    Mutation,
    Operator,
    OperatorSpec,
    Selection,
    Variation,
    format_label,
)

type SingleRequest = str | Callable[..., object] | Operator | OperatorSpec
type OperatorRequest = SingleRequest | Mapping[str, OperatorRequest] | Sequence[OperatorRequest]
"""One operator, an operator for each named part of `Mixed`, or a list of mutations."""

ROLES: dict[str, type[OperatorSpec]] = {
    "crossover": Crossover,
    "mutation": Mutation,
    "selection": Selection,
}
ALIASES = {"cxTwoPoints": "cxTwoPoint", "cxESTwoPoints": "cxESTwoPoint"}
MIXED_OPERATORS = {"crossover": MIXED_CROSSOVER, "mutation": MIXED_MUTATION}
NAME_CONFLICT_PREFIX = "own_"  # it is part of the labels in saved runs
MIN_UNCHANGED_COUNT = 20  # individuals, below which a mutation without effect is not reported


class OperatorRegistry:
    """Look up operators in `specs`, and bind them for `genome` and `objective_count`."""

    def __init__(self, specs: list[OperatorSpec], genome: Genome, objective_count: int) -> None:
        self.specs = specs
        self.genome = genome
        self.objective_count = objective_count
        self._mutation_records: dict[str, MutationRecord] = {}
        self._problem_mutation: Operator | None = None
        self._part_operators: set[tuple[str, str]] = set()  # the role and name of each

    def warn_of_ineffective_mutations(self) -> None:
        """Log a warning for each mutation that was applied and has not changed any gene."""
        for name, record in self._mutation_records.items():
            if not record.has_changed_genes and record.unchanged_count >= MIN_UNCHANGED_COUNT:
                note(
                    f"The mutation {name} never changed a gene in {record.unchanged_count:,} "
                    "individuals. It must modify its argument in place, or return the child."
                )

    def register_problem_mutation(self, request: OperatorRequest) -> Operator:
        """Register `request`, the result of `ga_mutation`. `mutOneOf` then names a list."""
        self._problem_mutation = operator = self.register_operator("mutation", request)
        if operator.name == ONE_OF.name and operator.parameters:
            self.specs = [*self.specs, ONE_OF]
        return operator

    def list_problem_labels(self, role: str) -> list[str]:
        """Return the labels of the problem's composite operators for `role` that no name covers."""
        operator = self._problem_mutation
        if role != "mutation" or operator is None:
            return []
        if operator.name == ONE_OF.name:
            entries = split_mutations(self, operator).values()
            return list(dict.fromkeys(repr(entry) for entry in entries if entry.parameters))
        return [repr(operator)] if operator.name == MIXED_MUTATION.name else []

    def register_operator(
        self, role: str, request: OperatorRequest, is_for_part: bool = False
    ) -> Operator:
        """Return `request` as a named `Operator`. Register its new functions and specs for `role`.

        With `is_for_part`, they are registered as unsuitable for the whole genome.
        """
        if isinstance(request, Mapping) and request and role in MIXED_OPERATORS:
            operators = {
                str(name): self.register_operator(role, entry, is_for_part=True)
                for name, entry in request.items()
            }
            return join_operators(MIXED_OPERATORS[role].name, operators)
        if isinstance(request, list | tuple) and request and role == "mutation":
            operators = {
                str(position): self.register_operator(role, entry, is_for_part)
                for position, entry in enumerate(request, start=1)
            }
            return join_operators(ONE_OF.name, operators)
        if isinstance(request, Mapping | Sequence) and not isinstance(request, str):
            raise InputError(
                f"The {role} cannot be {truncate_repr(request)}. A dict of parts must be a "
                "crossover or a mutation, a list must be of mutations, and neither may be empty."
            )
        previous_specs = self.specs[:]
        operator = self._register_single_operator(role, request)
        if is_for_part and self.specs[-1] not in previous_specs and not self.specs[-1].fits:
            self._part_operators.add((role, operator.name))
        return operator

    def _register_single_operator(self, role: str, request: SingleRequest) -> Operator:
        if isinstance(request, OperatorSpec):
            if request not in self.specs:
                self._remove_overridable_specs(request.name)
                self.specs.append(request)
            return Operator(request.name)
        operator = request if isinstance(request, Operator) else Operator(request)
        name, function = operator.name, operator.what
        if isinstance(function, str):
            return operator
        is_deap_function = function in (getattr(tools, name, None), getattr(gp, name, None))
        # A built-in spec cannot take a callable parameter, such as mutUniform's `expr`.
        if is_deap_function and not any(map(callable, operator.parameters.values())):
            return Operator(name, **operator.parameters)
        for spec in self.specs:
            if spec.function == function and spec.role == role:
                return Operator(spec.name, **operator.parameters)
        self._remove_overridable_specs(name)
        while name == "none" or name in self.list_names(role):
            name = NAME_CONFLICT_PREFIX + name
        defaults = {key: FixedDefault(value) for key, value in operator.parameters.items()}
        if not operator.vectorized:
            self.specs.append(ROLES[role](name, function, defaults=defaults))
        elif role == "mutation":
            self.specs.append(Mutation(name, function, defaults=defaults, vectorized=True))
        else:
            raise InputError(
                f"Only a mutation can be vectorized, got vectorized=True for the {role} {name}. "
                "Give it an array form instead."
            )
        return Operator(name)

    def _remove_overridable_specs(self, name: str) -> None:
        self.specs = [
            spec for spec in self.specs if not (spec.is_added_after_format_1 and spec.name == name)
        ]

    def list_names(self, role: str) -> list[str]:
        """Return the distinct names of the operators for `role`."""
        return list(dict.fromkeys(spec.name for spec in self.specs if spec.role == role))

    def list_compatible_names(self, role: str, genome: Genome | None = None) -> list[str]:
        """Return the names of the operators for `role` that support `genome`, or the problem's."""
        return [
            name
            for name in self.list_names(role)
            if not self.find_incompatibility(role, name, genome)
        ]

    def find_incompatibility(
        self, role: str, name: str, genome: Genome | None = None
    ) -> str | None:
        """Return why the operator `name` for `role` does not support `genome`, or None.

        `genome` defaults to the problem's.
        """
        genome = genome or self.genome
        spec = self.find_spec(role, name, genome)
        if genome is self.genome and (role, name) in self._part_operators:
            return "it is for one part of the genome"
        reason = find_incompatibility(spec, genome, self.objective_count)
        if reason and isinstance(genome, Mixed) and isinstance(spec, Variation):
            if spec.adaptive:
                return "step sizes need a genome of Reals alone"
            if spec.is_builtin and "spent" in get_keyword_arguments(spec):
                return "it needs a genome of Reals alone"
            if all(self.find_incompatibility(role, name, block) for block in genome.blocks):
                return "it fits none of the parts"
            return None
        return reason

    def bind_operator(
        self, role: str, request: OperatorRequest, genome: Genome | None = None
    ) -> BoundOperator:
        """Bind `request` for `role` on `genome`, or raise an error that lists compatible names."""
        genome = genome or self.genome
        operator = self.register_operator(role, request)
        name = ALIASES.get(operator.name, operator.name)
        if reason := self.find_incompatibility(role, name, genome):
            if operator.parameters and self.find_spec(role, name, genome) is MIXED_OPERATORS.get(
                role
            ):
                raise InputError(
                    f"A {role} for each part requires a Mixed genome, "
                    f"got {truncate_repr(genome)} and {operator!r}."
                )
            raise InputError(
                f"The {role} {name} does not fit this problem: {reason}. "
                f"These fit: {', '.join(self.list_compatible_names(role, genome)) or 'none'}."
            )
        spec = self.find_spec(role, name, genome)
        if spec is ONE_OF:
            if not operator.parameters and ONE_OF in self.specs and self._problem_mutation:
                operator = self._problem_mutation
            return bind_one_of(self, operator, genome)
        is_mixed_operator = spec is MIXED_OPERATORS.get(role)
        if is_mixed_operator or find_incompatibility(spec, genome, self.objective_count):
            assert isinstance(genome, Mixed)
            if is_mixed_operator and operator.parameters:
                return PartBinder(
                    self, MIXED_OPERATORS[role], operator.parameters, genome
                ).bind_parts()
            return self._bind_per_block(role, name, operator.parameters, genome)
        bound_operator = bind_parameters(spec, operator.parameters, genome)
        if spec is LIST_MUTATION:
            assert isinstance(genome, ListOf)
            bound_operator.parameters["mutate_element"] = bind_default(self, role, genome.element)
        if role == "mutation":
            record = self._mutation_records.setdefault(name, bound_operator.record)
            return replace(bound_operator, record=record)
        return bound_operator

    def bind_if_compatible(
        self, role: str, request: Any, genome: Genome | None = None
    ) -> BoundOperator | None:
        """Bind `request` for `role` on `genome`. Return None if it is absent or incompatible."""
        if request is None or request == "none":
            return None
        if self.find_incompatibility(role, self.register_operator(role, request).name, genome):
            return None
        return self.bind_operator(role, request, genome)

    def _bind_per_block(
        self, role: str, name: str, parameters: Mapping[str, object], genome: Mixed
    ) -> BoundOperator[Variation]:
        """Bind `name` with `parameters` for `role` on each compatible block of `genome`.

        Every other block uses its default operator.
        """
        spec = MIXED_OPERATORS[role]
        request = Operator(name)
        request.parameters |= parameters
        blocks: list[object] = []
        for block, part_names in zip(genome.blocks, genome.names, strict=True):
            operator = self.bind_if_compatible(role, request, block)
            if operator is None:
                operator = self.bind_if_compatible(role, block.defaults().get(role), block)
            function = guard_variation(operator, block) if operator else None
            probability = len(part_names) / len(genome.parts)
            blocks.append(function if role == "crossover" else (function, probability))
        return BoundOperator(spec, {"blocks": blocks}, format_label(name, parameters))

    def find_spec(self, role: str, name: str, genome: Genome) -> OperatorSpec:
        """Return the spec `name` for `role`, preferring one that supports `genome`."""
        matches = [spec for spec in self.specs if spec.name == name and spec.role == role]
        if not matches and (role, name) == (ONE_OF.role, ONE_OF.name):
            return ONE_OF  # It is listed only for a problem with a list of mutations.
        if not matches:
            valid_names = self.list_compatible_names(role, genome) or self.list_names(role)
            raise InputError(format_unknown_name(role, name, valid_names))
        if len(matches) > 1 and not all(spec.is_builtin for spec in matches):
            raise PluginError(f"Two plugins offer a {role} named {name!r}. Rename one.")
        # DEAP has one cxOnePoint for lists, and another for trees.
        for spec in matches:
            if not find_incompatibility(spec, genome, self.objective_count):
                return spec
        return matches[0]

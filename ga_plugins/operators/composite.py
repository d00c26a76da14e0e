"""Operators that consist of others: one of several mutations, and an operator for each part.

A composite request is an `Operator` with flat parameters, so that its label can be saved and read
like any other: `mutMixed:order=mutSwap,rate=mutGaussian,rate.sigma=0.1`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ga_plugins.exceptions import InputError, format_unknown_name
from ga_plugins.genomes.base import Genes, Genome, Individual
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.scalar_genome import ScalarGenome
from ga_plugins.operators.binding import BoundOperator, MutationStep, needs_bounds
from ga_plugins.operators.guards import Vary, guard_variation
from ga_plugins.operators.specs import Mutation, Operator, OperatorSpec, Variation
from ga_plugins.utils.rng import get_random

if TYPE_CHECKING:
    from ga_plugins.operators.registry import OperatorRegistry

KEY_SEPARATOR = "."
LABEL_DELIMITERS = frozenset(",=[]")


def apply_one_mutation(individual: Genes, **parameters: Sequence[Vary]) -> Sequence[Genes]:
    """Apply a random one of the guarded `parameters["mutations"]` to `individual`.

    `mutations` is not a named argument, because users could then set it.
    """
    return get_random().choice(parameters["mutations"])(individual)


# It is not marked as built-in, so that the engines treat it like the user's functions in it.
ONE_OF = Mutation("mutOneOf", apply_one_mutation, is_guarded=True)


def join_operators(name: str, operators: Mapping[str, Operator]) -> Operator:
    """Return the composite operator `name` of the named `operators`, by key."""
    composite = Operator(name)
    for key, operator in operators.items():
        if not LABEL_DELIMITERS.isdisjoint(key) or key != key.strip():
            raise InputError(
                "A part with an operator of its own requires a name without a comma, =, a square "
                f"bracket or outer spaces, got {key!r}."
            )
        composite.parameters[key] = operator.name
        for parameter, value in operator.parameters.items():
            composite.parameters[f"{key}{KEY_SEPARATOR}{parameter}"] = value
    return composite


def _split_operators(
    registry: OperatorRegistry, role: str, parameters: Mapping[str, Any], keys: Collection[str]
) -> dict[str, Operator]:
    """Return the operator in `parameters` for each of `keys` that has one, named by `registry`."""
    operators = {
        key: _copy_operator(registry.register_operator(role, parameters[key]))
        for key in keys
        if key in parameters
    }
    for parameter, value in parameters.items():
        if parameter not in operators:
            owners = [key for key in operators if parameter.startswith(key + KEY_SEPARATOR)]
            if not owners:
                raise InputError(format_unknown_name(f"part for a {role}:", parameter, keys))
            key = max(owners, key=len)
            operators[key].parameters[parameter.removeprefix(key + KEY_SEPARATOR)] = value
    return operators


def _copy_operator(operator: Operator) -> Operator:
    """Return a copy of the named `operator`, whose parameters may be changed."""
    copy = Operator(operator.name)
    copy.parameters |= operator.parameters
    return copy


def _join_labels(name: str, labels: Mapping[str, str]) -> str:
    """Return the label of the composite operator `name`, given the `labels` in it by key."""
    return repr(join_operators(name, {key: Operator(label) for key, label in labels.items()}))


def bind_guarded(
    registry: OperatorRegistry, role: str, request: Operator, genome: Genome
) -> tuple[BoundOperator, Vary]:
    """Bind the named `request` for `role` on `genome`, and return it with its guarded function."""
    if isinstance(genome, ScalarGenome):
        spec = registry.find_spec(role, request.name, genome.vector)
        genome = genome.vector if _requires_vector(spec) else genome
    operator = registry.bind_operator(role, request, genome)
    return operator, guard_variation(operator, genome)


def _requires_vector(spec: OperatorSpec) -> bool:
    """Return whether `spec` is written for genes, and so cannot take the value of a scalar."""
    is_vectorized = isinstance(spec, Variation) and spec.vectorized
    return bool(spec.fits) or is_vectorized or needs_bounds(spec)


def bind_default(registry: OperatorRegistry, role: str, genome: Genome) -> Vary | None:
    """Return the guarded default operator of `genome` for `role` in `registry`, if it has one."""
    if isinstance(genome, ScalarGenome):
        genome = genome.vector
    request: Any = genome.get_default_operator(role)
    if request is None or request == "none":
        return None
    request = registry.register_operator(role, request, is_for_part=True)
    operator = registry.bind_if_compatible(role, request, genome)
    return guard_variation(operator, genome) if operator else None


def _bind_component(
    registry: OperatorRegistry, role: str, request: Operator, genome: Genome
) -> tuple[BoundOperator, Vary]:
    """Call `bind_guarded`, and reject a `request` that works only as the run's one operator."""
    operator, function = bind_guarded(registry, role, request, genome)
    if operator.spec.adaptive or (operator.spec.is_builtin and "spent" in operator.parameters):
        raise InputError(
            f"The {role} {request.name} adapts its step sizes during the run, so it must be the "
            f"only {role} of a genome of Reals. Use it alone, or choose another."
        )
    return operator, function


def split_mutations(registry: OperatorRegistry, request: Operator) -> dict[str, Operator]:
    """Return the mutations of the `mutOneOf` `request` by key, as `registry` names them."""
    keys = [key for key in request.parameters if KEY_SEPARATOR not in key]
    return _split_operators(registry, "mutation", request.parameters, keys)


def bind_one_of(registry: OperatorRegistry, request: Operator, genome: Genome) -> BoundOperator:
    """Bind the `mutOneOf` `request` on `genome`, with the mutations of `registry`."""
    labels, functions = {}, []
    for key, mutation in split_mutations(registry, request).items():
        operator, function = _bind_component(registry, "mutation", mutation, genome)
        labels[key] = operator.label
        functions.append(function)
    if not functions:
        raise InputError(f"{ONE_OF.name} requires ga_mutation to return a list of mutations.")
    steps = [MutationStep(function, 1 / len(functions)) for function in functions]
    label = _join_labels(ONE_OF.name, labels)
    return BoundOperator(ONE_OF, {"mutations": functions}, label, steps=steps)


class PartBinder:
    """Binds `spec`, which is `cxMixed` or `mutMixed`, with operators for parts of `genome`.

    `parameters` name those operators in `registry`. Every other part uses its default.
    """

    def __init__(
        self,
        registry: OperatorRegistry,
        spec: Variation,
        parameters: Mapping[str, Any],
        genome: Mixed,
    ) -> None:
        self._registry, self._spec, self._genome = registry, spec, genome
        self._requests = _split_operators(registry, spec.role, parameters, genome.parts)
        self._disabled_names = {
            name for name, request in self._requests.items() if request.name.lower() == "none"
        }
        self._operators: dict[str, BoundOperator] = {}

    def bind_parts(self) -> BoundOperator[Variation]:
        """Return the operator for the whole genome."""
        genome, spec = self._genome, self._spec
        enabled_count = len(genome.parts) - len(self._disabled_names)
        if not enabled_count:
            raise InputError(
                f"The {spec.role} must vary at least one part, got none for each of "
                f"{', '.join(genome.parts)}."
            )
        functions, probabilities, steps = [], [], []
        for index, (block, names) in enumerate(zip(genome.blocks, genome.names, strict=True)):
            function = self._bind_block(block, names)
            probability = len(set(names) - self._disabled_names) / enabled_count
            functions.append(function)
            probabilities.append(probability)
            if function and probability and spec.role == "mutation":
                block_steps = [MutationStep(function, 1.0)]
                operator = self._operators.get(names[0])
                if operator and operator.spec is ONE_OF and genome.parts[names[0]] is block:
                    block_steps = list(operator.steps)
                steps += [
                    MutationStep(step.mutate, step.weight * probability, index)
                    for step in block_steps
                ]
        labels = dict.fromkeys(self._requests, "none")
        labels |= {name: operator.label for name, operator in self._operators.items()}
        parameters = self._create_parameters(functions, probabilities)
        return BoundOperator(spec, parameters, _join_labels(spec.name, labels), steps=steps)

    def _create_parameters(
        self, functions: list[Vary | None], probabilities: list[float]
    ) -> dict[str, object]:
        if self._spec.role == "crossover":
            return {"blocks": functions}
        return {"blocks": list(zip(functions, probabilities, strict=True))}

    def _bind_block(self, block: Genome, names: list[str]) -> Vary | None:
        """Return the function that varies `block`, which holds the parts `names`."""
        parts = [self._genome.parts[name] for name in names]
        scalars = [ScalarGenome(part) for part in parts if not isinstance(part, Genome)]
        if not scalars or self._requests.keys().isdisjoint(names):
            return self._bind_part(names[0], block)
        enabled_count = max(len(set(names) - self._disabled_names), 1)
        parameters = self._create_parameters(
            list(map(self._bind_part, names, scalars, strict=True)),
            [0.0 if name in self._disabled_names else 1 / enabled_count for name in names],
        )

        def vary_each_gene(*individuals: Genes) -> Sequence[Genes]:
            nested = [[Individual([gene]) for gene in genes] for genes in individuals]
            self._spec.function(*nested, **parameters)
            for genes, nested_genes in zip(individuals, nested, strict=True):
                genes[:] = [gene for [gene] in nested_genes]
            return individuals

        return vary_each_gene

    def _bind_part(self, name: str, genome: Genome) -> Vary | None:
        role = self._spec.role
        if name not in self._requests:
            return bind_default(self._registry, role, genome)
        if name in self._disabled_names:
            return lambda *individuals: individuals
        try:
            operator, function = _bind_component(self._registry, role, self._requests[name], genome)
        except InputError as error:
            raise type(error)(f"For the part {name!r}: {error}") from None
        self._operators[name] = operator
        return function

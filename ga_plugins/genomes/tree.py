"""Genetic programming, on deap.gp."""

import inspect
import operator
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np
from deap import gp

from ga_plugins.exceptions import PluginError
from ga_plugins.genomes.base import Condition, Genes, Genome
from ga_plugins.genomes.formula import Formula, Node, SerializedNode, parse_formula
from ga_plugins.genomes.gene_serialization import convert_to_ordered_list
from ga_plugins.utils.rng import bind_random, get_random

MAX_DEPTH = 90
MIN_INITIAL_DEPTH = 1
MAX_INITIAL_DEPTH = 4
MAX_GROW_ATTEMPTS = 1000
TYPICAL_NODE_COUNT = 100
CONSTANT_DIGITS = 4  # keeps a printed formula readable
CONSTANT_NAME = "<constant>"  # part of the saved format
LAMBDA_NAME = "<lambda>"
INFIX_SYMBOLS: dict[object, str] = {
    **dict.fromkeys((operator.add, np.add), "+"),
    **dict.fromkeys((operator.sub, np.subtract), "-"),
    **dict.fromkeys((operator.mul, np.multiply), "*"),
    **dict.fromkeys((operator.truediv, np.divide), "/"),
}

type Function = Callable[..., object]
type Functions = Iterable[Function] | Mapping[str, Function]
type Constants = tuple[float, float] | Callable[[], object] | None


class Tree(Genome, builtin=True):
    """An expression of `functions` over `inputs`. The solution is a `Formula`.

    `functions` is a list, a dict by name ("+", "-", "*" and "/" print infix) or a DEAP primitive
    set, which then supplies the inputs and constants too. `constants` is a (low, high) range, or
    a function that draws one with `random`. `max_depth` limits the depth of the tree.
    """

    kind = "tree"

    def __init__(
        self,
        functions: Functions | gp.PrimitiveSetTyped,
        inputs: Sequence[str] = ("x",),
        constants: Constants = None,
        max_depth: int = 10,
        *,
        when: Condition | None = None,
    ) -> None:
        super().__init__(when=when)
        if not 1 <= max_depth <= MAX_DEPTH:
            raise PluginError(f"Tree's max_depth must be from 1 to {MAX_DEPTH}, got {max_depth}.")
        # These attributes are in the saved fingerprints of problems that hold a subclass.
        self.max_depth = max_depth
        self._too_deep = f"it is deeper than {max_depth}"
        self._constants = constants if isinstance(constants, tuple | list) else None
        if isinstance(functions, gp.PrimitiveSetTyped):
            self.pset = functions
        else:
            input_names = [inputs] if isinstance(inputs, str) else list(inputs)
            self.pset = _create_primitive_set(functions, input_names, constants)
        if not self.pset.prims_count or not self.pset.terms_count:
            raise PluginError("Tree requires at least one function, and an input or a constant.")
        # An argument's node keeps its first name when the argument is renamed.
        self._names = {id(node): name for name, node in self.pset.mapping.items()}

    def generate_subtree(
        self, method: Callable[..., Genes], low: int, high: int, type_: type | None = None
    ) -> Genes:
        """Return a random subtree with a depth from `low` to `high` and the return type `type_`.

        `method` is one of DEAP's generators, such as `genFull`.
        """
        high = min(high, self.max_depth)
        for _ in range(MAX_GROW_ATTEMPTS):
            try:
                return bind_random(method)(self.pset, min(low, high), high, type_)
            except IndexError as error:  # a typed set lacks a function or terminal of some type
                last_error = error
        raise PluginError(f"Tree cannot grow a tree from its primitive set. {last_error}")

    def sample(self) -> Genes:
        return self.generate_subtree(gp.genHalfAndHalf, MIN_INITIAL_DEPTH, MAX_INITIAL_DEPTH)

    def decode(self, genes: Genes) -> Formula:
        return Formula(genes, self.pset)

    def encode(self, value: object) -> Genes:
        if isinstance(value, Formula | gp.PrimitiveTree):
            return self.load(self.dump(list(value)))
        return self.load(parse_formula(str(value)))

    def oversized(self, genes: Genes) -> bool:
        return self.fault(genes) == self._too_deep

    def fault(self, genes: Genes) -> str | None:
        pending_arguments = [(0, self.pset.ret)]
        for node in genes:
            if not pending_arguments or not isinstance(node, gp.Primitive | gp.Terminal):
                return "it is not a single complete tree"
            depth, expected_type = pending_arguments.pop()
            if depth > self.max_depth:
                return self._too_deep
            if node.ret is not expected_type and not issubclass(node.ret, expected_type):
                return f"{node.name} returns {node.ret.__name__}, expected {expected_type.__name__}"
            if node.arity:
                pending_arguments += [
                    (depth + 1, argument_type) for argument_type in reversed(node.args)
                ]
        return "a function lacks an argument" if pending_arguments else None

    def dump(self, genes: Genes) -> list[SerializedNode]:
        return [self._names.get(id(node)) or self._dump_unnamed_node(node) for node in genes]

    def _dump_unnamed_node(self, node: Node) -> SerializedNode:
        if isinstance(type(node), gp.MetaEphemeral):
            return [node.name, node.value]
        if isinstance(node, gp.Primitive):
            return str(node.name)
        return node.value if node.conv_fct is str else [None, node.value]

    def load(self, data: Iterable[SerializedNode]) -> Genes:
        return [self._load_node(entry) for entry in data]

    def _load_node(self, entry: SerializedNode) -> Node:
        mapping = self.pset.mapping
        name = entry if isinstance(entry, str) else entry[0]
        value = None if isinstance(entry, str) else entry[1]
        if name is None:  # a literal constant in a formula
            if str(value) in mapping:
                return mapping[str(value)]
            ephemeral_names = [
                key for key, node in mapping.items() if isinstance(node, gp.MetaEphemeral)
            ]
            if len(ephemeral_names) != 1:
                return gp.Terminal(value, False, object if self.pset.ret is object else type(value))
            name = ephemeral_names[0]
        if name not in mapping:
            raise ValueError(f"the tree has no function or input named {name!r}")
        if isinstance(entry, str):
            return mapping[name]
        constant = object.__new__(mapping[name])  # calling the class would draw a new value
        constant.value = value
        return constant

    def copy(self, genes: Genes) -> gp.PrimitiveTree:
        return gp.PrimitiveTree(genes)

    def defaults(self) -> dict[str, object]:
        return {
            "crossover": "cxOnePoint",
            "mutation": "mutUniform",
            "population": 300,
            "mutpb": 0.2,
        }

    @property
    def size(self) -> int:
        return TYPICAL_NODE_COUNT

    def __repr__(self) -> str:
        names = ", ".join(self.pset.mapping)
        return f"Tree({names}, constants={self._constants}, max_depth={self.max_depth})"


def _name_functions(functions: Functions) -> Mapping[str, Function]:
    """Return `functions` by their infix symbol or name."""
    if isinstance(functions, Mapping):
        return functions
    function_list = convert_to_ordered_list(functions, "Tree's functions")
    names = [
        INFIX_SYMBOLS.get(function) or str(getattr(function, "__name__", LAMBDA_NAME))
        for function in function_list
    ]
    if len(set(names)) < len(names) or LAMBDA_NAME in names:
        raise PluginError(
            f"Tree's functions must each have a unique name, got {names}. "
            'Pass a dict, such as {"name": function}.'
        )
    return dict(zip(names, function_list, strict=True))


def _create_primitive_set(
    functions: Functions, inputs: list[str], constants: Constants
) -> gp.PrimitiveSet:
    functions_by_name = _name_functions(functions)
    names = [*functions_by_name, *inputs]
    if len(set(names)) < len(names) or CONSTANT_NAME in names:
        raise PluginError(f"Tree's functions and inputs must have distinct names, got {names}.")
    pset = gp.PrimitiveSet("main", len(inputs), prefix="<input>")
    pset.renameArguments(**{f"<input>{index}": name for index, name in enumerate(inputs)})
    for name, function in functions_by_name.items():
        pset.addPrimitive(function, _infer_arity(name, function), name=name)
    if constants is not None:
        sampler = (
            partial(constants) if callable(constants) else partial(_sample_constant, *constants)
        )
        pset.addEphemeralConstant(CONSTANT_NAME, sampler)
    return pset


def _sample_constant(low: float, high: float) -> float:
    return float(f"{get_random().uniform(low, high):.{CONSTANT_DIGITS}g}")


def _infer_arity(name: str, function: Function) -> int:
    """Return the count of required positional parameters of `function`, which is called `name`."""
    if isinstance(function, np.ufunc):
        return function.nin
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
    except TypeError, ValueError:  # some built-in functions have no signature
        signature = inspect.Signature()
    required_parameters = [
        parameter
        for parameter in signature.parameters.values()
        if parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL
    ]
    if not required_parameters:
        raise PluginError(
            f"Tree cannot determine how many arguments {name} takes. "
            f'Wrap it, as in {{"{name}": lambda a, b: {name}(a, b)}}.'
        )
    return len(required_parameters)

"""The solution of a `Tree`: a formula that is printable and callable."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Any, Self

from deap import gp

# Primitives with these names are written between their two arguments.
PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2}
SYMBOLS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
LOWEST_PRECEDENCE = 0  # always in parentheses as an operand
ATOM_PRECEDENCE = 3  # never in parentheses

type Node = gp.Primitive | gp.Terminal
type CompiledNode = Callable[[Sequence[object]], object]
type SerializedNode = str | Sequence[Any]
"""A name, or `[name, value]` for a constant. The name of a literal constant is None."""


class Formula(Sequence[Node]):
    """An expression that you can call with one argument per input. `str(formula)` is its text.

    Like DEAP's `PrimitiveTree`, it is a sequence of nodes in prefix order. It is read-only.
    """

    def __init__(self, nodes: Iterable[Node], pset: gp.PrimitiveSetTyped) -> None:
        self.nodes = gp.PrimitiveTree(nodes)
        self.pset = pset

    def __reduce__(self) -> tuple[object, ...]:
        return Formula, (list(self.nodes), self.pset)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, index: int | slice) -> Node | list[Node]:
        return self.nodes[index]

    def __iter__(self) -> Iterator[Node]:
        yield from self.nodes

    def __repr__(self) -> str:
        return self._text

    def __eq__(self, other: object) -> bool:
        """Compare with `other` by text, which is also what a saved result contains."""
        return self._text == str(other) if isinstance(other, Formula | str) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._text)

    @cached_property
    def _text(self) -> str:
        return _fold_tree(self.nodes, _format_node)[0]

    @property
    def size(self) -> int:
        """The number of nodes, which is also `len(formula)`."""
        return len(self.nodes)

    @property
    def height(self) -> int:
        """The depth of the deepest node. The root has depth 0."""
        return int(self.nodes.height)

    @property
    def depth(self) -> int:
        """The same as `height`: the number that the tree's `max_depth` limits."""
        return self.height

    @property
    def root(self) -> Node:
        """The first node."""
        return self.nodes.root

    def searchSubtree(self, begin: int) -> slice:
        """Return the slice of the subtree whose root has the index `begin`, as in DEAP."""
        subtree: slice = self.nodes.searchSubtree(begin)
        return subtree

    def __call__(self, *inputs: object) -> Any:
        if len(inputs) != len(self.pset.arguments):
            raise TypeError(
                f"the formula takes the inputs {self.pset.arguments}, got {len(inputs)} arguments"
            )
        return self._function(inputs)

    @cached_property
    def _function(self) -> CompiledNode:
        # Closures, not gp.compile: nothing is evaluated as text, so an input may have any name.
        return _fold_tree(self.nodes, self._compile_node)

    def _compile_node(self, node: Node, children: list[CompiledNode]) -> CompiledNode:
        context = self.pset.context
        input_names = self.pset.arguments
        if isinstance(node, gp.Terminal):
            value = node.value
            if node.conv_fct is str:  # a name, not a constant
                if value in input_names:
                    return itemgetter(input_names.index(value))
                value = context[value]
            return lambda inputs: value
        function = context[node.name]
        if len(children) == 2:
            left, right = children
            return lambda inputs: function(left(inputs), right(inputs))
        return lambda inputs: function(*[child(inputs) for child in children])


def _fold_tree[T](nodes: Sequence[Node], combine: Callable[[Node, list[T]], T]) -> T:
    """Reduce `nodes`, in prefix order, bottom-up with `combine(node, child_results)`."""
    stack: list[T] = []
    for node in reversed(nodes):
        stack.append(combine(node, [stack.pop() for _ in range(node.arity)]))
    return stack[0]


def _format_node(node: Node, children: list[tuple[str, int]]) -> tuple[str, int]:
    """Return the text and the precedence of `node`, from those of its `children`."""
    if isinstance(node, gp.Terminal):
        text = node.format()
        needs_parentheses = text.startswith("-") or " " in text
        return text, LOWEST_PRECEDENCE if needs_parentheses else ATOM_PRECEDENCE
    precedence = PRECEDENCE.get(node.name)
    if precedence is None or len(children) != 2:
        return f"{node.name}({', '.join(text for text, _ in children)})", ATOM_PRECEDENCE
    (left, left_precedence), (right, right_precedence) = children
    left = left if left_precedence >= precedence else f"({left})"
    right = right if right_precedence > precedence else f"({right})"
    return f"{left} {node.name} {right}", precedence


def parse_formula(text: str) -> list[SerializedNode]:
    """Return the nodes of the formula `text` in prefix order, as `Tree.load` accepts them."""
    try:
        return _serialize_expression(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError, ValueError, RecursionError:
        raise ValueError("it is not a formula of names, numbers, calls and + - * /") from None


def _serialize_expression(expression: ast.expr) -> list[SerializedNode]:
    match expression:
        case ast.Name(id=name):
            return [name]
        case ast.BinOp(left=left, op=operator, right=right) if type(operator) in SYMBOLS:
            symbol = SYMBOLS[type(operator)]
            return [symbol, *_serialize_expression(left), *_serialize_expression(right)]
        case ast.Call(func=ast.Name(id=name), args=arguments):
            return [name, *chain.from_iterable(map(_serialize_expression, arguments))]
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _serialize_expression(operand)
        case ast.UnaryOp(op=ast.USub(), operand=operand) if type(operand) is not ast.Constant:
            return ["-", [None, 0], *_serialize_expression(operand)]  # -x as 0 - x
    return [[None, ast.literal_eval(expression)]]

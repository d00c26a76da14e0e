"""Digests of source code that ignore comments, layout and the version of Python."""

import ast
import copy
import linecache
import re
import warnings
from collections.abc import Collection, Iterator
from functools import lru_cache
from types import CodeType

from ga_plugins.plugins.bytecode import compute_bytecode_digest
from ga_plugins.plugins.fingerprint_schema import compute_digest
from ga_plugins.plugins.grammar import NODE_FIELDS

SYNTAX_METHOD = "syntax"
_MAIN_GUARD = "__name__ == '__main__'"

type _FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def compute_module_digest(tree: ast.Module) -> str:
    """Return a digest of the statements that run when the module `tree` is imported."""
    statements: list[ast.stmt] = []
    for statement in tree.body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) == _MAIN_GUARD:
            statements += statement.orelse
        else:
            statements.append(statement)
    return compute_digest(ascii(_normalize_node(statements)))


def compute_source_digest(code: CodeType) -> str | None:
    """Return a digest of the source of `code`, or None if no source compiles to `code` today."""
    linecache.checkcache(code.co_filename)
    try:
        nodes, compiled = _parse_source("".join(linecache.getlines(code.co_filename)))
    except SyntaxError, ValueError:
        return None
    candidates = [nested for nested in compiled if nested.co_firstlineno == code.co_firstlineno]
    if compute_bytecode_digest(code) not in map(compute_bytecode_digest, candidates):
        return None
    # The nodes are in breadth-first order, so the last match is the innermost.
    for node in reversed(nodes):
        if _is_definition(node, code):
            parameters = [child.arg for child in ast.walk(node.args) if isinstance(child, ast.arg)]
            return compute_digest(ascii((parameters, _normalize_node(node.body))))
    return None


@lru_cache(maxsize=8)
def _parse_source(source: str) -> tuple[list[_FunctionNode], list[CodeType]]:
    with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
        tree = ast.parse(source)
        module_code = compile(tree, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    node_types = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda
    nodes = [node for node in ast.walk(tree) if isinstance(node, node_types)]
    return nodes, list(_iter_nested_code(module_code))


def _iter_nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from _iter_nested_code(constant)


def _is_definition(node: _FunctionNode, code: CodeType) -> bool:
    if not isinstance(node, ast.Lambda):
        first_line = min(child.lineno for child in [node, *node.decorator_list])
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if (code.co_name, code.co_firstlineno) != ("<lambda>", node.lineno):
        return False
    # Several lambdas can share a line. Some instruction spans the whole body of the right one.
    body = node.body
    span = body.lineno, body.end_lineno, body.col_offset, body.end_col_offset
    return span in code.co_positions()


def _normalize_node(node: object) -> object:
    """Convert `node` to nested tuples of the fields in `NODE_FIELDS`, without docstrings."""
    if isinstance(node, ast.Constant):
        return "Constant", ascii(node.value)
    if isinstance(node, list):
        return [_normalize_node(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    node_type = type(node).__name__
    return node_type, [
        (name, _normalize_node(value))
        for name, value in sorted(ast.iter_fields(node))
        if name in NODE_FIELDS.get(node_type, ()) or _contains_source(value)
    ]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def compute_legacy_digests(tree: ast.AST, is_format_1: bool) -> list[str]:
    """Return each digest that format 1 or 2 may have saved for `tree`, under any Python."""
    if is_format_1:
        return [
            compute_digest(ast.unparse(tree)),
            compute_digest(_unparse_with_reused_quotes(tree)),
        ]
    # Under Python 3.15, format 2 included `is_lazy`.
    return [compute_digest(repr(_normalize_format_2(tree, extra))) for extra in ((), ("is_lazy",))]


def _normalize_format_2(node: object, extra_fields: Collection[str]) -> object:
    """Convert `node` as format 2 did, with the fields in `NODE_FIELDS` and `extra_fields`."""
    if isinstance(node, ast.Constant):
        return ascii(node.value) if node.value != "" else None
    if isinstance(node, list):
        items = [_normalize_format_2(item, extra_fields) for item in node]
        return [item for item in items if item is not None]
    if not isinstance(node, ast.AST):
        return node
    node_type = type(node).__name__
    fields = [
        (name, _normalize_format_2(value, extra_fields))
        for name, value in sorted(ast.iter_fields(node))
        if name in NODE_FIELDS.get(node_type, ()) or name in extra_fields or _contains_source(value)
    ]
    return node_type, [field for field in fields if field[1] not in (None, [])]


def _contains_source(value: object) -> bool:
    """Return whether a field holds nodes that were parsed from text, and so is not a default."""
    items = value if isinstance(value, list) else [value]
    return any(hasattr(item, "lineno") for item in items)


def _unparse_with_reused_quotes(tree: ast.AST) -> str:
    """Unparse `tree` as Python 3.12 and 3.13 did: an f-string's quotes ignore those inside it."""
    tree = copy.deepcopy(tree)
    literals: list[str] = []

    class LiteralMasker(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            is_string = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
            if not is_string and not isinstance(node, ast.JoinedStr):
                return self.generic_visit(node)
            literals.append(_unparse_with_reused_quotes(node))
            return ast.Name(f"__masked_literal_{len(literals) - 1}__")

    for node in ast.walk(tree):
        if isinstance(node, ast.FormattedValue):
            node.value = LiteralMasker().visit(node.value)  # type: ignore[assignment]
    return re.sub(
        r"__masked_literal_(\d+)__", lambda match: literals[int(match[1])], ast.unparse(tree)
    )

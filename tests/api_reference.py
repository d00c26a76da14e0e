"""Write docs/reference/api.md from the docstrings of the public names."""

import ast
import inspect
import textwrap
from pathlib import Path

import ga_plugins

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "api.md"
HEADING = "# API reference\n\nImport each name from `ga_plugins`. The texts are their docstrings.\n"
# Public names that are neither classes nor functions, and so have no docstring in the source.
OBJECT_ENTRIES = {
    "hookimpl": "## `hookimpl`\n\nMarks a function or a method as a [hook](hooks.md).\n",
    "note": (
        "## `note(message)`\n\nShows a message to the user, on standard error. "
        "It is a warning of the logger `ga_plugins`.\n"
    ),
}
# A member that is not listed here is internal.
PUBLIC_MEMBERS = {
    "Algorithm": "uses state state_version converged deap_only defaults check require start step",
    "Comparison": "config instances runs curves at plot as_dict",
    "Context": "rng budget request_id best plan",
    "Engine": "first adopt score select best breed vary vary_or take join genes scores",
    "Genome": "kind size sample decode encode fault oversized repair dump load defaults",
    "Optimizer": (
        "uses state state_version initial_sample_size supports_pending defaults check require "
        "setup ask tell observe recommend"
    ),
    "Plan": "settings describe",
    "Progress": "best settings population scores",
    "Result": "history population evaluated diagnostics rows pick plot as_dict",
    "Search": "open ask tell update_score add pending done result",
}
FRAMEWORK_BUILT_CLASSES = {"Comparison", "Engine", "Progress", "Results"}


def format_signature(node, name):
    arguments = node.args
    named = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    for argument in filter(None, [*named, arguments.vararg, arguments.kwarg]):
        argument.annotation = None
    text = ast.unparse(arguments).removeprefix("self").removeprefix("cls")
    return f"{name}({text.removeprefix(', /').removeprefix(', ')})"


def parse_definition(definition):
    return ast.parse(textwrap.dedent(inspect.getsource(definition))).body[0]


def find_documented_members(public_class):
    """Return the title and the text of each member with a docstring, inherited ones included."""
    members = {}
    owners = [owner for owner in public_class.__mro__ if owner.__module__.startswith("ga_plugins")]
    for owner in reversed(owners):
        body = parse_definition(owner).body
        for node, next_node in zip(body, [*body[1:], None], strict=False):
            if isinstance(node, ast.FunctionDef) and (text := ast.get_docstring(node)):
                is_property = any("property" in ast.unparse(x) for x in node.decorator_list)
                title = node.name if is_property else format_signature(node, node.name)
                members[node.name] = title, text
            elif isinstance(node, ast.AnnAssign | ast.Assign) and isinstance(next_node, ast.Expr):
                target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
                members[target.id] = target.id, next_node.value.value
    return members


def format_entry(name):
    if name in OBJECT_ENTRIES:
        return OBJECT_ENTRIES[name]
    definition = getattr(ga_plugins, name)
    node, title, lines = parse_definition(definition), name, []
    if not inspect.isclass(definition):
        title = format_signature(node, name)
    elif name not in FRAMEWORK_BUILT_CLASSES:
        for method in node.body:
            # The last definition is the implementation, and any others are overloads.
            if isinstance(method, ast.FunctionDef) and method.name == "__init__":
                title = format_signature(method, name)
    if name in PUBLIC_MEMBERS:
        members = find_documented_members(definition)
        for member_title, text in map(members.__getitem__, PUBLIC_MEMBERS[name].split()):
            lines.append(f"- `{member_title}`: {' '.join(text.split())}\n")
    return f"## `{title}`\n\n{ast.get_docstring(node) or ''}\n\n{''.join(lines)}".rstrip() + "\n"


def render_page():
    return "\n".join([HEADING, *map(format_entry, sorted(ga_plugins.__all__, key=str.lower))])


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")

"""Imports point one way, in the order of docs/internals/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import ga_plugins

ROOT = Path(__file__).parents[1]
# A result draws itself. The report is imported lazily, when a figure is asked for.
DISPLAY_IMPORTS = {
    ("ga_plugins.core.result", "ga_plugins.reports.run"),
    ("ga_plugins.experiments.comparison.result", "ga_plugins.experiments.reports.comparison"),
}


def iter_imported_names(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def get_module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def is_type_checking_block(node):
    return isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"


def build_import_graph(includes_annotations):
    """Lazy imports and those within functions count too."""
    paths = {get_module_name(path): path for path in (ROOT / "ga_plugins").rglob("*.py")}
    graph = {}
    for module, path in paths.items():
        tree = ast.parse(path.read_bytes())
        if not includes_annotations:
            tree.body = [node for node in tree.body if not is_type_checking_block(node)]
        names = set(iter_imported_names(ast.walk(tree)))
        assert not any(name.startswith("ga_problems") for name in names)
        modules = {name if name in paths else name.rpartition(".")[0] for name in names}
        graph[module] = {x for x in modules & paths.keys() if (module, x) not in DISPLAY_IMPORTS}
    return graph


def test_the_imports_have_no_cycle():
    graph = build_import_graph(includes_annotations=False)
    assert len(list(TopologicalSorter(graph).static_order())) == len(graph)


def test_each_layer_imports_only_from_those_above_it():
    page = (ROOT / "docs/internals/architecture.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*?) \|", page.partition("## Layers")[2].partition("\n## ")[0], re.M)
    levels = {name: level for level, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)}
    for module, imported_modules in build_import_graph(includes_annotations=True).items():
        if module in ("ga_plugins", "ga_plugins.__main__"):
            continue
        for imported in imported_modules - {"ga_plugins"}:
            level, imported_level = (levels[name.split(".")[1]] for name in (module, imported))
            assert imported_level <= level, f"{module} imports {imported}"


def test_the_bundled_problems_use_only_public_names():
    public = {f"ga_plugins.{name}" for name in ga_plugins.__all__ if getattr(ga_plugins, name)}
    for path in (ROOT / "problems").rglob("*.py"):
        names = iter_imported_names(ast.walk(ast.parse(path.read_bytes())))
        assert {name for name in names if name.startswith("ga_plugins")} <= public, path

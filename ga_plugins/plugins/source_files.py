"""The source files of a problem: its own, and the user's files that it imports."""

import ast
import importlib.util
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ga_plugins.utils.modules import get_system_directories


def parse_source_files(first_path: Path) -> dict[Path, ast.Module]:
    """Parse `first_path`, and the files that it imports from outside any installation."""
    trees: dict[Path, ast.Module] = {}
    pending = [first_path.resolve()]
    while pending:
        if (path := pending.pop()) in trees:
            continue
        with suppress(OSError, SyntaxError, ValueError):
            trees[path] = ast.parse(path.read_bytes())
            imported = _find_imported_files(trees[path], path)
            pending += [
                file for file in imported if not str(file).startswith(get_system_directories())
            ]
    return trees


def _find_imported_files(tree: ast.AST, path: Path) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, level = [alias.name for alias in node.names], 0
        elif isinstance(node, ast.ImportFrom):
            base, level = node.module or "", node.level
            names = [base, *(f"{base}.{alias.name}" for alias in node.names)]
        else:
            continue
        for parts in (name.strip(".").split(".") for name in names):
            root = path.parents[level - 1] if level else find_import_root(parts[0])
            stem = root.joinpath(*parts) if root else None
            for file in (stem / "__init__.py", Path(f"{stem}.py")) if stem else ():
                if file.is_file():
                    yield file.resolve()


def find_import_root(name: str) -> Path | None:
    """Return the directory from which the top-level module `name` would be imported."""
    with suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations:
            return Path(next(iter(spec.submodule_search_locations))).parent
        if spec and spec.has_location and spec.origin:
            return Path(spec.origin).parent
    return None

"""The data files of a problem: those that it opens while it loads, and those in its parameters."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ga_plugins.plugins.fingerprint_schema import DIGEST_LENGTH
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.utils.file_accesses import record_file_accesses
from ga_plugins.utils.modules import get_system_directories


@contextmanager
def record_opened_files(opened_paths: set[str]) -> Iterator[None]:
    """Add to `opened_paths` each file that is opened for reading within the context."""
    with record_file_accesses() as accesses:
        yield
    opened_paths |= accesses.read_paths


def find_data_files(problem: LoadedProblem) -> set[Path]:
    """Return the files that `problem` has opened, and those that its parameters name."""
    opened_paths = {path for path in problem.source.opened_paths if _is_data_file(path)}
    parameter_paths = _find_existing_paths(problem.parameters.values(), problem.origin)
    return set(map(Path, opened_paths | parameter_paths))


def compute_file_digest(path: Path) -> str | None:
    """Return a digest of the content of `path`, or None if it cannot be read."""
    try:
        with path.open("rb") as content:
            return hashlib.file_digest(content, "sha256").hexdigest()[:DIGEST_LENGTH]
    except OSError:
        return None


def get_project_directory(problem: LoadedProblem) -> Path | None:
    """Return the directory of the problem's file, unless that is installed or bundled."""
    file = getattr(problem.module, "__file__", None)
    module_name = getattr(problem.module, "__name__", "")
    if (
        not file
        or file.startswith(get_system_directories())
        or module_name.startswith("ga_problems.")
    ):
        return None
    return Path(file).resolve().parent


def format_path(path: Path, project_directory: Path | None) -> str:
    """Return `path` relative to `project_directory` if it is inside, so that both can move."""
    if project_directory and path.is_relative_to(project_directory):
        return path.relative_to(project_directory).as_posix()
    return str(path)


def _find_existing_paths(values: Iterable[object], origin: str) -> set[str]:
    """Return the files that `values` or their items name, relative to the directory `origin`."""
    paths = [
        os.path.join(origin, item)
        for value in values
        for item in (value if isinstance(value, list | tuple) else [value])
        if isinstance(item, str | os.PathLike)
    ]
    return {os.path.abspath(path) for path in paths if os.path.isfile(path)}


def _is_data_file(path: str) -> bool:
    is_code = path.endswith((".py", ".pyc", ".so")) or "-info" + os.sep in path
    return not is_code and not path.startswith(get_system_directories()) and os.path.isfile(path)

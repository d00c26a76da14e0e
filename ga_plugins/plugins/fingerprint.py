"""Digests of the dependencies of a problem's scores, so that a resume can report changes."""

import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ga_plugins.exceptions import InputError
from ga_plugins.plugins.array_digests import ELEMENT_SEPARATOR
from ga_plugins.plugins.data_files import (
    compute_file_digest,
    find_data_files,
    format_path,
    get_project_directory,
)
from ga_plugins.plugins.fingerprint_schema import (
    Change,
    Dependency,
    Fingerprint,
    Kind,
    compute_digest,
)
from ga_plugins.plugins.introspection import DependencyCollector
from ga_plugins.plugins.legacy_fingerprint import find_legacy_changes
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.plugins.source_files import parse_source_files
from ga_plugins.plugins.syntax import SYNTAX_METHOD, compute_module_digest
from ga_plugins.plugins.value_digests import VALUE_METHOD


def compute_fingerprint(problem: LoadedProblem, extra_files: Iterable[str] = ()) -> dict[str, Any]:
    """Return the `Fingerprint` of `problem` as JSON data. Include `extra_files` in it."""
    return _encode_fingerprint(_find_dependencies(problem, extra_files))


def is_legacy_fingerprint(saved: Mapping[str, object]) -> bool:
    """Return whether `saved` is empty, or of format 1 or 2."""
    return "version" not in saved


def find_changes(
    saved: Mapping[str, object], problem: LoadedProblem, is_format_1: bool
) -> list[Change]:
    """Return what differs between the fingerprint `saved` and `problem`."""
    if is_legacy_fingerprint(saved):
        return find_legacy_changes(saved, problem, is_format_1) if saved else []
    changed = _find_changed_dependencies(_decode_fingerprint(saved), problem)
    return list(dict.fromkeys(Change(entry.kind, entry.name) for entry in changed))


def describe_changes(
    saved: Mapping[str, object], problem: LoadedProblem, is_format_1: bool = False
) -> list[str]:
    """Return `find_changes(saved, problem, is_format_1)` as phrases for a message."""
    changes = find_changes(saved, problem, is_format_1)
    return list(dict.fromkeys(change.describe() for change in changes))


def drop_modified_entries(initial: Mapping[str, object], problem: LoadedProblem) -> dict[str, Any]:
    """Return the fingerprint `initial` without the logs or counters that `problem` has modified."""
    dependencies = _decode_fingerprint(initial)
    changed = _find_changed_dependencies(dependencies, problem)
    outputs = {(entry.kind, entry.key) for entry in changed if entry.kind is not Kind.MODULE}
    return _encode_fingerprint(
        [entry for entry in dependencies if (entry.kind, entry.key) not in outputs]
    )


def drop_modified_elements(saved: Mapping[str, object], problem: LoadedProblem) -> dict[str, Any]:
    """Return the fingerprint `saved` without the array elements that `problem` has modified."""
    dependencies = _decode_fingerprint(saved)
    keys = {entry.key for entry in dependencies}
    # An array that still has a digest of its own is not modified.
    elements = [
        entry
        for entry in dependencies
        if entry.kind is Kind.VARIABLE and entry.key.partition(ELEMENT_SEPARATOR)[0] not in keys
    ]
    changed = _find_changed_dependencies(elements, problem) if elements else []
    return _encode_fingerprint([entry for entry in dependencies if entry not in changed])


def add_evaluation_files(
    fingerprint: Mapping[str, object], problem: LoadedProblem, digests: Mapping[Path, str]
) -> dict[str, Any]:
    """Return `fingerprint` with the `digests` of the files that the fitness of `problem` uses."""
    project_directory = get_project_directory(problem)
    files = [
        _create_dependency(Kind.EVALUATION_FILE, format_path(path, project_directory), digest)
        for path, digest in sorted(digests.items())
    ]
    return _encode_fingerprint([*_decode_fingerprint(fingerprint), *files])


def _encode_fingerprint(dependencies: list[Dependency]) -> dict[str, Any]:
    encoded: dict[str, Any] = msgspec.to_builtins(Fingerprint(3, dependencies))
    return encoded


def _decode_fingerprint(saved: Mapping[str, object]) -> list[Dependency]:
    try:
        return msgspec.convert(saved, Fingerprint).dependencies
    except msgspec.ValidationError as error:
        raise InputError(
            f"The saved fingerprint is damaged, or from a later version of ga-plugins: {error}."
        ) from None


def _find_changed_dependencies(saved: list[Dependency], problem: LoadedProblem) -> list[Dependency]:
    saved_files = [entry.key for entry in saved if entry.kind is Kind.FILE]
    current = {(entry.kind, entry.key): entry for entry in _find_dependencies(problem, saved_files)}

    def is_changed(dependency: Dependency) -> bool:
        if dependency.kind is Kind.EVALUATION_FILE:
            return _is_evaluation_file_changed(dependency, problem)
        if counterpart := current.get((dependency.kind, dependency.key)):
            return dependency.differs_from(counterpart)
        # Code or a variable only disappears when what referred to it changes, which is reported.
        return dependency.kind is Kind.FILE

    return list(filter(is_changed, saved))


def _is_evaluation_file_changed(dependency: Dependency, problem: LoadedProblem) -> bool:
    path = Path(get_project_directory(problem) or problem.origin, dependency.key)
    if not path.parent.exists() and path.is_relative_to(tempfile.gettempdir()):
        return False  # A script creates a new temporary directory in each process.
    return compute_file_digest(path) != dependency.digests.get(VALUE_METHOD)


def _find_dependencies(problem: LoadedProblem, extra_files: Iterable[str]) -> list[Dependency]:
    project_directory = get_project_directory(problem)
    dependencies = [
        _create_dependency(Kind.GENOME, "", compute_digest(repr(problem.genome))),
        _create_dependency(Kind.OBJECTIVES, "", problem.describe_objectives()),
        _create_dependency(Kind.OPTION, "tolerance", repr(float(problem.fitness.tolerance))),
        _create_dependency(Kind.OPTION, "feasible_only", repr(bool(problem.fitness.feasible_only))),
        *_find_code_and_variables(problem, project_directory),
    ]
    paths = find_data_files(problem)
    paths |= {Path(project_directory or problem.origin, name) for name in extra_files}
    for path in sorted({path.resolve() for path in paths}):
        if digest := compute_file_digest(path):
            name = format_path(path, project_directory)
            dependencies.append(_create_dependency(Kind.FILE, name, digest))
    return dependencies


def _find_code_and_variables(
    problem: LoadedProblem, project_directory: Path | None
) -> list[Dependency]:
    file = getattr(problem.module, "__file__", None)
    if not problem.source.reference or not file:
        # A script or a notebook changes around its problem, so only what the scores use counts.
        return DependencyCollector(problem.get_scoring_roots()).get_dependencies()
    if project_directory is None:
        # An installed problem may be upgraded. Reevaluating the best solution detects a change.
        return []
    dependencies = [
        _create_dependency(
            Kind.MODULE,
            format_path(path, project_directory),
            compute_module_digest(tree),
            SYNTAX_METHOD,
        )
        for path, tree in parse_source_files(Path(file)).items()
    ]
    if problem.is_loaded_from_file:
        collector = DependencyCollector(problem.get_scoring_roots())
        dependencies += [*collector.get_collections(), *collector.get_environment_variables()]
    return dependencies


def _create_dependency(
    kind: Kind, name: str, digest: str, method: str = VALUE_METHOD
) -> Dependency:
    return Dependency(kind, name, name, {method: digest})

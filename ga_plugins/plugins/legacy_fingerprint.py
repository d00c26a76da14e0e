"""Comparing a problem with a fingerprint of format 1 or 2, which maps names to digests."""

from collections.abc import Mapping
from pathlib import Path

from ga_plugins.operators.specs import Operator, OperatorSpec
from ga_plugins.plugins.data_files import compute_file_digest, format_path, get_project_directory
from ga_plugins.plugins.discovery import get_hook_names
from ga_plugins.plugins.fingerprint_schema import Change, Kind, compute_digest
from ga_plugins.plugins.legacy_variables import LegacyVariables
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.plugins.source_files import parse_source_files
from ga_plugins.plugins.syntax import compute_legacy_digests

_KEY_PREFIXES = {
    "the genome": Kind.GENOME,
    "the objectives": Kind.OBJECTIVES,
    "the code in ": Kind.MODULE,
    "the variable ": Kind.VARIABLE,
    "the file ": Kind.FILE,
}


def find_legacy_changes(
    saved: Mapping[str, object], problem: LoadedProblem, is_format_1: bool
) -> list[Change]:
    """Return the entries of `saved` that `problem` no longer matches."""
    project_directory = get_project_directory(problem)
    variables = _find_variables(problem)
    current = _compute_digests(problem, variables, project_directory, is_format_1)
    # Code that has moved is not compared. Format 1 found more variables than format 2.
    optional_kinds = {Kind.MODULE}
    if is_format_1 or variables.has_framework_subclass:
        optional_kinds.add(Kind.VARIABLE)
    changes = []
    for key, saved_digest in saved.items():
        if (entry := _parse_key(key)) is None:
            continue
        if entry.kind is Kind.FILE:
            path = Path(project_directory or problem.origin, entry.name)
            is_changed = compute_file_digest(path) != saved_digest
        elif entry.kind is Kind.VARIABLE and entry.name in variables.incomparable_names:
            is_changed = False
        elif entry in current:
            is_changed = saved_digest not in current[entry]
        else:
            is_changed = entry.kind not in optional_kinds
        if is_changed:
            changes.append(entry)
    return changes


def _parse_key(key: str) -> Change | None:
    for prefix, kind in _KEY_PREFIXES.items():
        if key.startswith(prefix):
            return Change(kind, key.removeprefix(prefix))
    return None


def _compute_digests(
    problem: LoadedProblem,
    variables: LegacyVariables,
    project_directory: Path | None,
    is_format_1: bool,
) -> dict[Change, list[str]]:
    """Return, for each entry other than a data file, the digests that mean no change."""
    digests = {
        Change(Kind.GENOME, ""): [compute_digest(repr(problem.genome))],
        Change(Kind.OBJECTIVES, ""): [problem.describe_objectives()],
    }
    for name, digest in (variables.scalar_digests | variables.collection_digests).items():
        digests[Change(Kind.VARIABLE, name)] = [digest]
    source_files = set(variables.source_files)
    if project_directory and problem.module:
        source_files.add(Path(str(problem.module.__file__)))
    for first_path in source_files:
        for path, tree in parse_source_files(first_path).items():
            entry = Change(Kind.MODULE, format_path(path, project_directory))
            digests[entry] = compute_legacy_digests(tree, is_format_1)
    return digests


def _find_variables(problem: LoadedProblem) -> LegacyVariables:
    fitness = problem.fitness
    mutation = problem.mutation
    if isinstance(mutation, Operator):
        mutation = mutation.what
    if isinstance(mutation, OperatorSpec):
        mutation = mutation.function
    roots = [getattr(problem.plugin, hook) for hook in get_hook_names(problem.plugin)]
    roots += filter(callable, [fitness.function, fitness.violation, fitness.equality, mutation])
    return LegacyVariables([*roots, problem.plugin], problem.module)

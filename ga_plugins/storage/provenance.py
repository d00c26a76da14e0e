"""The part of a manifest that runs, comparisons and tunings share: where their code came from."""

import platform
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from ga_plugins.storage.relocation import find_project_root, relocate_data

RECORDED_PACKAGES = ("ga-plugins", "deap", "numpy", "pluggy", "scipy")


class ProjectLocation(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """The working directory at the time of saving, and the output directory relative to it."""

    root: str
    output_directory: str


class Provenance(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A reference to a problem or an extension is None if a script or a notebook defined it."""

    problem: str | None
    extensions: list[str | None]
    project: ProjectLocation | None
    versions: dict[str, str]


@cache
def get_package_versions() -> dict[str, str]:
    """Return the versions of Python and of the packages that affect results."""
    packages = {name: version(name) for name in RECORDED_PACKAGES}
    return {"python": platform.python_version(), **packages}


def create_provenance(
    problem: str | None, extensions: Iterable[str | None], output_directory: Path
) -> Provenance:
    """Describe the references `problem` and `extensions` of work saved in `output_directory`."""
    return Provenance(
        problem=problem,
        extensions=list(extensions),
        project=_locate_project(output_directory),
        versions=get_package_versions(),
    )


def _locate_project(output_directory: Path) -> ProjectLocation | None:
    """Return the working directory as the project, if it contains `output_directory`."""
    root, directory = Path.cwd().resolve(), output_directory.resolve()
    if not directory.is_relative_to(root) or root == root.parent:
        return None
    return ProjectLocation(root=str(root), output_directory=directory.relative_to(root).as_posix())


def migrate_provenance(manifest: dict[str, Any]) -> Provenance:
    """Read the provenance from a `manifest` of format 1 or 2."""
    return Provenance(
        problem=manifest["problem"],
        extensions=manifest["extensions"],
        project=_migrate_anchor(manifest["anchor"]),
        versions=manifest["versions"],
    )


def _migrate_anchor(paths: dict[str, str] | None) -> ProjectLocation | None:
    return ProjectLocation(root=paths["root"], output_directory=paths["within"]) if paths else None


def relocate_paths[T](data: T, provenance: Provenance, output_directory: Path) -> T:
    """Return `data`, a schema or JSON data, with its paths in the project's current location.

    `provenance` holds the old location, and `output_directory` determines the current one.
    """
    if (project := provenance.project) is None:
        return data
    new_root = find_project_root(output_directory, project.output_directory)
    builtins = msgspec.to_builtins(data)
    if new_root is not None:
        builtins = relocate_data(builtins, project.root, new_root)
    return msgspec.convert(builtins, type(data))

"""Classify the files that a fitness accesses during its calls as inputs or outputs."""

import inspect
import os
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ga_plugins.plugins.data_files import compute_file_digest
from ga_plugins.plugins.source_files import parse_source_files
from ga_plugins.utils.file_accesses import FileAccesses
from ga_plugins.utils.modules import get_system_directories

_SYSTEM_PROGRAM_DIRECTORIES = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin")
_SQLITE_LOG_SUFFIX = "-wal"


class _FileVersion(NamedTuple):
    modification_time_ns: int
    size: int


class InputFileTracker:
    """The user's files that were accessed, and were not modified since the tracker's creation."""

    def __init__(self) -> None:
        self.digests: dict[Path, str] = {}
        """The digest of each input file."""
        self._versions: dict[Path, _FileVersion] = {}
        self._output_paths: set[Path] = set()
        self._start_time_ns = time.time_ns()
        program_directories = [
            *_SYSTEM_PROGRAM_DIRECTORIES,
            sysconfig.get_path("scripts"),
            os.path.dirname(os.path.realpath(sys.executable)),
        ]
        self._excluded_directories = (
            *get_system_directories(),
            *(os.path.join(directory, "") for directory in program_directories),
        )

    def add_accesses(self, accesses: FileAccesses) -> bool:
        """Update `digests` with `accesses`, and return whether its set of files has changed."""
        previous_paths = set(self.digests)
        self._output_paths.update(map(Path, accesses.written_paths))
        for path in self._iter_user_files(accesses):
            if path not in self._output_paths and (version := _read_version(path)):
                self._versions.setdefault(path, version)
        for path in list(self._versions):
            if path in self._output_paths or self._is_modified(path):
                self._output_paths.add(path)
                del self._versions[path]
                self.digests.pop(path, None)
            elif path not in self.digests and (digest := compute_file_digest(path)):
                self.digests[path] = digest
        return self.digests.keys() != previous_paths

    def _iter_user_files(self, accesses: FileAccesses) -> Iterator[Path]:
        for path in filter(self._is_user_file, accesses.read_paths):
            if Path(path) not in self._versions and not _is_imported_code(path):
                yield Path(path)
        for path in filter(self._is_user_file, accesses.command_paths):
            if path.endswith(".py") and Path(path) not in self._versions:
                yield from parse_source_files(Path(path))
            yield Path(path)

    def _is_user_file(self, path: str) -> bool:
        return not path.startswith(self._excluded_directories) and os.path.isfile(path)

    def _is_modified(self, path: Path) -> bool:
        """Detect a write by another process or a C library, which raises no audit event."""
        version = self._versions[path]
        # SQLite may keep a transaction in its write-ahead log until the connection is closed.
        log_version = _read_version(Path(f"{path}{_SQLITE_LOG_SUFFIX}"))
        return (
            _read_version(path) != version
            or self._start_time_ns < version.modification_time_ns <= time.time_ns()
            or (log_version is not None and log_version.size > 0)
        )


def _read_version(path: Path) -> _FileVersion | None:
    with suppress(OSError):
        status = path.stat()
        return _FileVersion(status.st_mtime_ns, status.st_size)
    return None


def _is_imported_code(path: str) -> bool:
    """Return whether `path` belongs to a module, whose code is compared without its comments."""
    if path.endswith(".pyc") or "-info" + os.sep in path:
        return True
    if not path.endswith(".py"):
        return False
    # `getattr` would execute a lazily loaded module.
    files = [
        inspect.getattr_static(module, "__file__", None) for module in list(sys.modules.values())
    ]
    return any(isinstance(file, str) and os.path.abspath(file) == path for file in files)

"""A lockable directory with one SQLite file, which holds data and never code."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import ClassVar, Self

import msgspec
lazy import filelock

from ga_plugins.exceptions import InputError, RunError
from ga_plugins.utils.files import new_folder

LOCK_FILE = ".lock"
LOCK_TIMEOUT_SECONDS = 0.2
BUSY_TIMEOUT_SECONDS = 60
CORRUPTION_ERROR_NAMES = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class CorruptDatabaseError(sqlite3.DatabaseError):
    """The saved data fails an integrity check or cannot be decoded."""

    def __str__(self) -> str:
        return f"it is damaged ({self.args[0]})"


class NothingSavedError(InputError):
    """The process that created a directory ended before its first commit."""


@contextmanager
def lock_directory(
    directory: Path, timeout_seconds: float = LOCK_TIMEOUT_SECONDS
) -> Iterator[None]:
    """Hold the write lock of `directory`, waiting for it for up to `timeout_seconds`."""
    file_lock = filelock.FileLock(directory.absolute() / LOCK_FILE, timeout=timeout_seconds)
    try:
        file_lock.acquire()
    except filelock.Timeout:
        raise InputError(f"Another process is writing to {directory}.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error}.") from None
    try:
        yield
    finally:
        file_lock.release()


def is_locked(directory: Path) -> bool:
    """Return whether a process is writing to `directory`."""
    if not (lock_file := directory / LOCK_FILE).exists():
        return False
    try:
        with filelock.FileLock(lock_file, blocking=False):
            return False
    except filelock.Timeout:
        return True
    except OSError:  # a read-only directory
        return False


def sync_directory(directory: Path) -> None:
    """Make the file names in `directory` durable. Windows has no such call."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def is_unused(directory: Path) -> bool:
    """Return whether `directory` holds at most what a process leaves before its first commit."""
    return directory.is_dir() and all(
        path.name == LOCK_FILE
        or path.suffix == ".db-journal"
        or (path.suffix == ".db" and _is_empty_database(path))
        for path in list(directory.iterdir())
    )


def _is_empty_database(path: Path) -> bool:
    """Return whether `path` has no tables. Reading rolls back an interrupted transaction."""
    try:
        with closing(open_connection(path, write=False)) as connection:
            return connection.execute("SELECT * FROM sqlite_schema").fetchone() is None
    except sqlite3.Error:  # a damaged file is never overwritten
        return False


def create_output_directory(out: str | os.PathLike[str] | None, name: str) -> Path:
    """Return `out` if nothing was saved there, or else create a directory named after `name`."""
    if out is not None and is_unused(Path(out)):
        return Path(out)
    return new_folder(out, name)


@contextmanager
def translate_write_errors(directory: Path) -> Iterator[None]:
    """Convert an I/O error, such as a full disk, to a RunError that names `directory`."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise RunError(
            f"Cannot save to {directory}: {error}. What was saved before is intact."
        ) from None


def open_connection(path: Path, write: bool) -> sqlite3.Connection:
    """Connect to the database at `path`, with durable commits if `write` is true.

    A rollback journal with synced commits survives a power failure, and works on a network drive.
    """
    connection = sqlite3.connect(path, timeout=BUSY_TIMEOUT_SECONDS)
    connection.execute("PRAGMA trusted_schema=OFF")
    if write:
        connection.execute("PRAGMA synchronous=EXTRA")
        connection.execute("PRAGMA journal_mode=DELETE")
    return connection


class Database:
    """The base of the stores. Writing requires the directory's lock, and reading does not."""

    kind: ClassVar[str]
    """What the database holds, such as "run". It is the stem of the file name."""
    version: ClassVar[int] = 2
    """The format that this class writes. Each subclass numbers its own formats."""
    tables: ClassVar[str]
    """The SQL statements that create the tables."""

    def __init__(self, directory: Path, connection: sqlite3.Connection) -> None:
        self.directory = directory
        """The path for messages. I/O uses `path`, as the working directory may change."""
        self.path = directory.absolute()
        self._db = connection

    @classmethod
    def get_file_path(cls, directory: Path) -> Path:
        """Return the path of this class's database in `directory`."""
        return directory / f"{cls.kind}.db"

    @classmethod
    def has_commit(cls, directory: Path) -> bool:
        """Return whether `directory` has this class's database, with anything saved in it."""
        return cls.get_file_path(directory).exists() and not is_unused(directory)

    @classmethod
    @contextmanager
    def create(cls, directory: Path) -> Iterator[Self]:
        """Create a database in `directory`. Its tables are committed with the first write."""
        with lock_directory(directory), ExitStack() as stack:
            if not all(map(_is_empty_database, directory.glob("*.db"))):
                raise InputError(f"{directory} holds results already, and is never overwritten.")
            with translate_write_errors(directory):
                for path in [*directory.glob("*.db"), *directory.glob("*.db-journal")]:
                    path.unlink()
                sync_directory(directory.absolute().parent)
                connection = open_connection(cls.get_file_path(directory), write=True)
                store = stack.enter_context(closing(cls(directory, connection)))
                store._db.executescript(f"BEGIN; PRAGMA user_version = {cls.version}; {cls.tables}")
            yield store

    @classmethod
    @contextmanager
    def open(
        cls,
        directory: Path,
        write: bool = False,
        timeout_seconds: float = LOCK_TIMEOUT_SECONDS,
        skip_integrity_check: object = None,
    ) -> Iterator[Self]:
        """Open the database in `directory`, or raise InputError.

        With `write`, wait up to `timeout_seconds` for the lock.
        With `skip_integrity_check`, skip the integrity
        check, because this process has just used the file.
        """
        if not (file := cls.get_file_path(directory)).is_file():
            hint = "".join(f" It holds a {path.stem}." for path in directory.glob("*.db"))
            cause = (
                f"it has no {file.name}.{hint}"
                if directory.is_dir()
                else "there is no such directory."
            )
            raise InputError(f"{directory} is not a saved {cls.kind}: {cause}")
        with ExitStack() as stack:
            if write:
                stack.enter_context(lock_directory(directory, timeout_seconds))
            try:
                store = stack.enter_context(closing(cls(directory, open_connection(file, write))))
                version = store._db.execute("PRAGMA user_version").fetchone()[0]
                if version == 0 and is_unused(directory):
                    raise NothingSavedError(
                        f"Nothing was saved in {directory}: the {cls.kind} ended before its first "
                        "commit. Start it again, with the same output directory if you like."
                    )
                if version < 1:
                    raise CorruptDatabaseError("it has no format number")
                if version > cls.version:
                    raise sqlite3.DatabaseError(f"a later release saved it (format {version})")
                if not skip_integrity_check:
                    store._verify_integrity(version)
                store._prepare_format(version, write)
                yield store
            except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
                is_corrupt = (
                    isinstance(error, msgspec.DecodeError)
                    or getattr(error, "sqlite_errorname", "") in CORRUPTION_ERROR_NAMES
                )
                reason = CorruptDatabaseError(error) if is_corrupt else error
                raise InputError(f"Cannot open the {cls.kind} in {directory}: {reason}.") from None

    def _verify_integrity(self, version: int) -> None:
        """Raise CorruptDatabaseError if the file, of format `version`, is corrupt."""
        if (check_result := self._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise CorruptDatabaseError(check_result.splitlines()[-1])

    def _prepare_format(self, version: int, write: bool) -> None:
        """Prepare to read, and with `write` to modify, a file of format `version`."""

    def close(self) -> None:
        self._db.close()

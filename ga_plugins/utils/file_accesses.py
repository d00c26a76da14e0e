"""Record the files that code opens or passes to another program, through an audit hook."""

import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR

type _Argument = str | bytes | os.PathLike[str]


@dataclass(eq=False)
class FileAccesses:
    """Absolute paths, which need not exist."""

    read_paths: set[str] = field(default_factory=set)
    written_paths: set[str] = field(default_factory=set)
    command_paths: set[str] = field(default_factory=set)
    """Each program that was started, and each token of its arguments as a path."""


_active_recordings: list[FileAccesses] = []


@contextmanager
def record_file_accesses() -> Iterator[FileAccesses]:
    """Yield a `FileAccesses` that receives the accesses of all threads within the context."""
    _install_audit_hook()
    accesses = FileAccesses()
    _active_recordings.append(accesses)
    try:
        yield accesses
    finally:
        _active_recordings.remove(accesses)


def call_with_recording[T, R](function: Callable[[T], R], argument: T) -> tuple[R, FileAccesses]:
    """Return `function(argument)` and its file accesses."""
    with record_file_accesses() as accesses:
        return function(argument), accesses


@cache
def _install_audit_hook() -> None:
    sys.addaudithook(_handle_audit_event)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _active_recordings:
        return
    match event, arguments:
        case "open", (path, _, flags):
            _record_path(path, is_written=bool(flags & _WRITE_FLAGS))
        case "sqlite3.connect" | "ctypes.dlopen", (path,):
            _record_path(path, is_written=False)
        case "subprocess.Popen", (program, command, directory, _):
            command = [command] if isinstance(command, str) else command
            _record_command([program or command[0], *command], directory or os.curdir)
        case "os.system", (command,):
            _record_command([command], os.curdir)


def _record_path(path: object, is_written: bool) -> None:
    if isinstance(path, str | bytes | os.PathLike):
        absolute_path = os.path.abspath(os.fsdecode(path))
        for accesses in tuple(_active_recordings):
            (accesses.written_paths if is_written else accesses.read_paths).add(absolute_path)


def _record_command(command: list[_Argument], directory: _Argument) -> None:
    tokens = set(_iter_tokens(command))
    tokens.add(shutil.which(os.fsdecode(command[0])) or "")
    paths = {os.path.abspath(os.path.join(os.fsdecode(directory), token)) for token in tokens}
    for accesses in tuple(_active_recordings):
        accesses.command_paths |= paths


def _iter_tokens(command: Iterable[_Argument]) -> Iterator[str]:
    """Yield each argument of `command`, its shell tokens, and the value of each `--name=value`."""
    for argument in map(os.fsdecode, command):
        yield argument
        yield argument.partition("=")[2]
        lexer = shlex.shlex(argument, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        with suppress(ValueError):  # An argument with an unbalanced quote is no shell command.
            for token in lexer:
                yield token
                yield token.partition("=")[2]

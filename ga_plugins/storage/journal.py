"""An append-only log of the evaluations since the last checkpoint.

Appending to a file takes microseconds and survives SIGKILL. A database commit for each evaluation
would add a tenth to the time of a fitness that takes a millisecond.
"""

import os
import struct
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from ga_plugins.storage.database import sync_directory

LINE_HEADER = struct.Struct("<III")  # the checkpoint's serial number, the length and the CRC-32
SYNC_DELAY_SECONDS = 1.0  # after which a line also survives a power failure


class Journal:
    """The file at `path`, which holds binary lines with checksums."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file: FileIO | None = None
        self._sync_timer: threading.Timer | None = None
        self._valid_size = 0
        self._is_name_durable = False

    def read_lines(self, serial_number: int) -> Iterator[bytes]:
        """Yield the lines of the checkpoint `serial_number`, up to the first incomplete one."""
        data = self.path.read_bytes() if self.path.exists() else b""
        self._valid_size = 0
        while self._valid_size + LINE_HEADER.size <= len(data):
            line_serial_number, length, checksum = LINE_HEADER.unpack_from(data, self._valid_size)
            start = self._valid_size + LINE_HEADER.size
            line = data[start : start + length]
            if line_serial_number != serial_number or not line or zlib.crc32(line) != checksum:
                return
            self._valid_size += LINE_HEADER.size + length
            yield line

    def append_line(self, serial_number: int, line: bytes) -> None:
        """Append `line` for the checkpoint `serial_number`, and schedule a sync."""
        if self._file is None:
            self._file = FileIO(self.path, "ab")
            self._file.truncate(self._valid_size)
        data = memoryview(LINE_HEADER.pack(serial_number, len(line), zlib.crc32(line)) + line)
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            self._file.truncate(self._valid_size)
            raise
        self._valid_size += LINE_HEADER.size + len(line)
        if self._sync_timer is None:
            self._sync_timer = threading.Timer(SYNC_DELAY_SECONDS, self._sync_on_timer)
            self._sync_timer.daemon = True
            self._sync_timer.start()

    def _sync_on_timer(self) -> None:
        self._sync_timer = None
        with suppress(OSError, ValueError):  # it was closed meanwhile, which syncs it
            self._sync_file()

    def _sync_file(self) -> None:
        if file := self._file:
            os.fsync(file.fileno())
            if not self._is_name_durable:
                sync_directory(self.path.parent)
                self._is_name_durable = True

    def close(self) -> None:
        """Sync and close the file."""
        if timer := self._sync_timer:
            timer.cancel()
        if self._file:
            self._sync_file()
            self._file.close()
        self._file = self._sync_timer = None

    def clear(self) -> None:
        """Delete the file after a checkpoint. If that fails, its serial number marks it stale."""
        file, self._file = self._file, None  # it needs no sync
        self.close()
        if file:
            file.close()
        self._valid_size, self._is_name_durable = 0, False
        with suppress(OSError):
            self.path.unlink()

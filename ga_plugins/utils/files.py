"""Read text files, write files atomically and create output directories."""

import csv
import io
import os
import re
import time
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

lazy from chardet import detect

from ga_plugins.exceptions import InputError, format_resume_command

MAX_FILE_BYTES = 200_000_000
BYTES_PER_MEGABYTE = 1_000_000
DEFAULT_OUTPUT_ROOT = Path("ga-runs")
# The encodings of editors and spreadsheets. Windows-1250 is omitted, because the detector then
# misreads short Windows-1252 files, such as a table of prices in £.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "koi8-r"),
    *("gb18030", "big5", "cp932", "cp949"),
)


def read_text(path: str | os.PathLike[str], limit: int = MAX_FILE_BYTES) -> str:
    """Decode the file at `path`, of at most `limit` bytes, and normalize its newlines."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit / BYTES_PER_MEGABYTE:g} MB.")
    encoding = detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not a text file.")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InputError(
            f"Cannot decode {path} as {encoding}: {error.reason} at byte {error.start}. "
            "Save it as UTF-8."
        ) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: Path, text: str) -> None:
    """Replace the file at `path` with `text` atomically, so that no partial file is left."""
    temporary_path = path.with_name(f".{path.name}.part")
    temporary_path.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")
    temporary_path.replace(path)


def write_csv(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], formatted_rows: str = ""
) -> None:
    """Write `header` and `rows` to `path`, with any spreadsheet formula escaped.

    `formatted_rows` is CSV text of numbers that is appended unchanged.
    """
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(escape_formula, header))
    writer.writerows(map(escape_formula, row) for row in rows)
    write_text(path, text.getvalue() + formatted_rows)


def escape_formula(value: object) -> object:
    """Prefix an apostrophe if a spreadsheet would evaluate `value` as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def new_folder(out: str | os.PathLike[str] | None, name: str) -> Path:
    """Create and return the output directory `out`, which must be new or empty.

    If `out` is None, create a directory under ga-runs/ that is named after `name` and the time.
    """
    try:
        if out is None:
            return _create_timestamped_directory(name)
        return _create_empty_directory(Path(out))
    except OSError as error:
        raise InputError(
            f"Cannot create the directory {error.filename}: {error.strerror}."
        ) from None


def _create_empty_directory(directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()):
        message = (
            f"{directory} is not empty, and results are never overwritten. "
            "Choose another directory."
        )
        if any(directory.glob("*.db")):
            message += f" To resume its run: {format_resume_command(directory)}"
        raise InputError(message)
    return directory


def _create_timestamped_directory(name: str) -> Path:
    stem = re.sub(r"\W+", "-", name).strip("-") + time.strftime("-%Y%m%d-%H%M%S")
    DEFAULT_OUTPUT_ROOT.mkdir(exist_ok=True)
    directory = DEFAULT_OUTPUT_ROOT / stem
    suffixes = count(2)
    while True:
        try:
            directory.mkdir()
        except FileExistsError:
            directory = DEFAULT_OUTPUT_ROOT / f"{stem}-{next(suffixes)}"
        else:
            return directory

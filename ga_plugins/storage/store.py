"""A saved run's database and journal. docs/internals/format.md describes them."""

import json
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from ga_plugins.core.history import History
from ga_plugins.core.result import get_listing_order
from ga_plugins.core.scores import EvaluatedIndividual, EvaluationRecord
from ga_plugins.genomes.base import Genes
from ga_plugins.storage import format1, format2
from ga_plugins.storage.codec import Codec, dump_metrics, load_metrics
from ga_plugins.storage.database import (
    CorruptDatabaseError,
    Database,
    open_connection,
    sync_directory,
    translate_write_errors,
)
from ga_plugins.storage.journal import Journal
from ga_plugins.storage.schema import (
    CheckpointHeader,
    Entries,
    JournalLine,
    NewBest,
    NewCandidates,
    RunManifest,
    SavedCandidate,
    SavedHistory,
    SavedIndividual,
    SavedRecord,
    SavedResult,
    SavedState,
)
from ga_plugins.storage.serialization import decode, decode_extension, encode

MAX_PIECE_BYTES = 50_000_000  # bytes in a row, well below SQLite's limit
MAX_JOURNAL_BYTES = 8_000_000
"""The journal's evaluations are held in memory too, and move to the database beyond this size."""
JSON_ENTRIES = ("manifest", "fingerprint")
JOURNAL_DECODER: msgspec.msgpack.Decoder[JournalLine] = msgspec.msgpack.Decoder(
    JournalLine, ext_hook=decode_extension
)


class EncodedRecord(NamedTuple):
    first_index: int
    end_index: int
    data: bytes
    has_residuals: bool = False


class RecordLocation(NamedTuple):
    first_index: int
    row_id: int
    """It increases with each record. A journal record has the id that it will get in the table."""


class RunStore(Database):
    """Read and write the saved run in `directory`."""

    kind = "run"
    version = 3
    tables = """
        CREATE TABLE state (name TEXT, piece INTEGER, data BLOB, checksum INTEGER);
        CREATE TABLE history (data BLOB, checksum INTEGER);
        CREATE TABLE evaluations (
            first_index INTEGER, end_index INTEGER, is_stale INTEGER, data BLOB, checksum INTEGER
        );
    """

    def __init__(self, directory: Path, connection: sqlite3.Connection) -> None:
        super().__init__(directory, connection)
        self.codec = Codec()
        self.journal = Journal(self.path / "run.journal")
        self._header = CheckpointHeader()
        self._residual_rows: dict[int, EncodedRecord] = {}
        """By row id and without their data, the records that it has inserted with residuals."""
        self._reset_journal_cache()

    def _reset_journal_cache(self) -> None:
        self._journal_records: list[EncodedRecord] = []
        self._journal_bytes = 0
        self._journal_best: SavedIndividual | None = None
        self._journal_candidates: list[SavedCandidate] = []

    def _verify_integrity(self, version: int) -> None:
        super()._verify_integrity(version)
        for table in ("state", "history", "evaluations") if version > 1 else ():
            for data, checksum in self._db.execute(f"SELECT data, checksum FROM {table}"):
                if not isinstance(data, bytes) or zlib.crc32(data) != checksum:
                    raise CorruptDatabaseError(f"a checksum fails in the table {table}")

    def _prepare_format(self, version: int, write: bool) -> None:
        if version < self.version:
            self._migrate_database(version, write)
        if (header := self._read_entry("header", CheckpointHeader)) is None:
            raise CorruptDatabaseError("it has no header")
        self._header = header
        for data in self.journal.read_lines(header.serial_number):
            self._cache_line(JOURNAL_DECODER.decode(data), data)

    def _migrate_database(self, version: int, write: bool) -> None:
        """Convert the run in a temporary database, with which a writer then replaces the file."""
        with closing(self._db) as source:
            self._db = sqlite3.connect("")
            self._db.executescript(f"PRAGMA user_version = {self.version}; {self.tables}")
            try:
                self._copy_old_run(source, version)
            except (ValueError, EOFError, LookupError, TypeError, AttributeError) as error:
                raise CorruptDatabaseError(error) from None
        if write:
            temporary_path, file = self.path / ".run.part", self.get_file_path(self.path)
            with translate_write_errors(self.directory):
                temporary_path.unlink(missing_ok=True)
                with (
                    closing(self._db),
                    closing(open_connection(temporary_path, write=True)) as copy,
                ):
                    self._db.backup(copy)
                os.replace(temporary_path, file)
                sync_directory(self.path)
            self._db = open_connection(file, write=True)
            self.journal.clear()

    def _copy_old_run(self, source: sqlite3.Connection, version: int) -> None:
        run = format1.read_run(source) if version == 1 else format2.read_run(source, self.journal)
        # With a new serial number, the lines of the old journal are not read again.
        header = CheckpointHeader(serial_number=run.serial_number + 1)
        with self._db:
            for chunk in run.history:
                header = self._insert_history(chunk, header)
            for record, is_stale in run.records:
                self._insert_record(_encode_record(record), is_stale)
            self._write_entries(replace(run.entries, header=header))

    def _read_entry[T](self, name: str, schema: type[T]) -> T | None:
        query = "SELECT data FROM state WHERE name = ? ORDER BY piece"
        if not (data := b"".join(piece for (piece,) in self._db.execute(query, (name,)))):
            return None
        if name not in JSON_ENTRIES:
            return decode(data, schema)
        try:  # Unlike msgspec, json accepts the lone surrogates that a file name can have.
            value = json.loads(data)
        except ValueError as error:
            raise CorruptDatabaseError(error) from None
        return None if value is None else msgspec.convert(value, schema)

    def read_manifest(self) -> RunManifest:
        if (manifest := self._read_entry("manifest", RunManifest)) is None:
            raise CorruptDatabaseError("it has no manifest")
        return manifest

    def read_fingerprint(self) -> dict[str, object] | None:
        return self._read_entry("fingerprint", dict[str, object])

    def read_result(self) -> SavedResult | None:
        return self._read_entry("result", SavedResult)

    def read_state(self) -> SavedState | None:
        return self._read_entry("state", SavedState)

    def read_population_solutions(self) -> list[object] | None:
        """Return the decoded population, or None if it equals the genes."""
        return self._read_entry("population_solutions", list[object])

    def lists_all_evaluations(self) -> bool:
        """Return whether evaluations.csv has every evaluation, and not only the failures."""
        return bool(self._read_entry("lists_all_evaluations", bool))

    def read_best_individuals(self) -> list[EvaluatedIndividual]:
        """Return the result's individuals, or a better one from the journal."""
        return list(map(self.codec.load_individual, self._read_best_individuals()))

    def _read_best_individuals(self) -> list[SavedIndividual]:
        if self._journal_best:
            return [self._journal_best]
        return self._read_entry("best_individuals", list[SavedIndividual]) or []

    def read_pending_candidates(self) -> dict[int, Genes]:
        """Return what was pending at the checkpoint or was issued since, by index."""
        return self.codec.load_candidates(self._read_pending_candidates())

    def read_pending_solutions(self) -> dict[int, object]:
        """Return the solutions of `read_pending_candidates`, or None where none was saved."""
        return {item.evaluation_index: item.solution for item in self._read_pending_candidates()}

    def _read_pending_candidates(self) -> list[SavedCandidate]:
        saved = self._read_entry("pending_candidates", list[SavedCandidate]) or []
        return saved + self._journal_candidates

    def read_history(self, columns: list[str]) -> History:
        """Return the saved history, which has `columns`."""
        history = History(columns)
        for (data,) in self._db.execute("SELECT data FROM history ORDER BY rowid"):
            chunk = decode(data, SavedHistory)
            history.values.frombytes(chunk.values.astype(float).tobytes())
            history.metrics += load_metrics(chunk.metrics)
            history.diagnostics += load_metrics(chunk.diagnostics)
        return history

    def iter_records(self, min_index: int | None = None) -> Iterator[EvaluationRecord]:
        """Yield the records that are not stale, oldest first.

        A record that ends before the evaluation `min_index` may be skipped.
        """
        query = "SELECT data FROM evaluations WHERE NOT is_stale AND (:i IS NULL OR end_index > :i)"
        for (data,) in self._db.execute(f"{query} ORDER BY rowid", {"i": min_index}):
            yield self.codec.load_record(decode(data, SavedRecord))
        for record in self._journal_records:
            yield self.codec.load_record(decode(record.data, SavedRecord))

    def locate_records(self, include_stale: bool) -> list[RecordLocation]:
        """Return the locations of the records in listing order, the newer first at equal indices.

        With `include_stale`, include the records from before the problem changed.
        """
        query = "SELECT first_index, rowid FROM evaluations WHERE is_stale <= ?"
        locations = list(map(RecordLocation._make, self._db.execute(query, (include_stale,))))
        for row_id, record in enumerate(self._journal_records, self._get_last_row_id() + 1):
            locations.append(RecordLocation(record.first_index, row_id))
        return sorted(
            locations,
            key=lambda location: (get_listing_order(location.first_index), -location.row_id),
        )

    def read_records(
        self, locations: Iterable[RecordLocation], codec: Codec
    ) -> Iterator[EvaluationRecord]:
        """Yield the records at `locations`, one at a time, converted by `codec`."""
        query, last_row_id = "SELECT data FROM evaluations WHERE rowid = ?", self._get_last_row_id()
        for location in locations:
            if location.row_id > last_row_id:
                data = self._journal_records[location.row_id - last_row_id - 1].data
            else:
                (data,) = self._db.execute(query, (location.row_id,)).fetchone()
            yield codec.load_record(decode(data, SavedRecord))

    def _get_last_row_id(self) -> int:
        return int(self._db.execute("SELECT max(rowid) FROM evaluations").fetchone()[0] or 0)

    def log_record(self, record: EvaluationRecord) -> None:
        """Append `record` to the journal."""
        self._append_line(self.codec.dump_record(record))
        if self._journal_bytes > MAX_JOURNAL_BYTES:
            self._flush_journal()

    def log_best(self, individual: EvaluatedIndividual) -> None:
        """Append the new best `individual` to the journal."""
        self._append_line(NewBest(individual=self.codec.dump_individual(individual)))

    def log_candidates(self, candidates: Mapping[int, Genes]) -> None:
        """Append the issued `candidates`, which are genes by evaluation index, to the journal."""
        self._append_line(NewCandidates(candidates=self.codec.dump_candidates(candidates)))

    def _append_line(self, line: JournalLine) -> None:
        self._cache_line(line, data := encode(line))
        try:
            self.journal.append_line(self._header.serial_number, data)
        except OSError:
            with translate_write_errors(self.directory):
                raise

    def _cache_line(self, line: JournalLine, data: bytes) -> None:
        match line:
            case SavedRecord():
                end_index = line.first_index + len(line.scores)
                record = EncodedRecord(line.first_index, end_index, data, bool(line.residuals))
                self._journal_records.append(record)
                self._journal_bytes += len(data)
            case NewBest():
                self._journal_best = line.individual
            case NewCandidates():
                self._journal_candidates += line.candidates

    def _flush_journal(self) -> None:
        """Move the journal's contents to the database, and leave the saved state as it is."""
        entries = Entries(
            best_individuals=self._read_best_individuals(),
            pending_candidates=self._read_pending_candidates(),
        )
        self.write_checkpoint(entries)

    def renumber_records(self, min_index: int, get_new_index: Callable[[int], int]) -> None:
        """Move each record from `min_index` on to `get_new_index(first_index)`."""
        self._flush_journal()
        query = "SELECT rowid FROM evaluations WHERE first_index >= ? AND NOT is_stale"
        with translate_write_errors(self.directory), self._db as db:
            for (row_id,) in db.execute(query, (min_index,)).fetchall():
                row = db.execute("SELECT data FROM evaluations WHERE rowid = ?", (row_id,))
                record = decode(row.fetchone()[0], SavedRecord)
                record.first_index = get_new_index(record.first_index)
                db.execute("DELETE FROM evaluations WHERE rowid = ?", (row_id,))
                self._insert_record(_encode_record(record))

    def replace_records(self, records: Iterable[EvaluationRecord]) -> None:
        """Replace all evaluations with `records`, and delete the history.

        Nothing is committed before the next `write_checkpoint`, so the change is atomic.
        """
        with translate_write_errors(self.directory):
            self._db.execute("DELETE FROM evaluations")
            self._db.execute("DELETE FROM history")
            for record in records:
                self._insert_record(_encode_record(self.codec.dump_record(record)))
        self._header = CheckpointHeader(serial_number=self._header.serial_number)
        self._residual_rows = {}
        self._reset_journal_cache()

    def write_entries(self, entries: Entries) -> None:
        """Write `entries` in one transaction, without starting a new checkpoint."""
        with translate_write_errors(self.directory), self._db:
            self._write_entries(replace(entries, header=self._header))

    def write_checkpoint(
        self,
        entries: Entries,
        history: History | None = None,
        records: Iterable[EvaluationRecord] = (),
        has_problem_changed: bool = False,
    ) -> None:
        """Write `entries`, the new rows of `history`, `records` and the journal atomically.

        With `has_problem_changed`, all evaluations are marked stale and are never replayed.
        """
        header = replace(self._header, serial_number=self._header.serial_number + 1)
        with translate_write_errors(self.directory), self._db as db:
            if history and len(history.values) > header.history_value_count:
                chunk = SavedHistory(
                    values=np.array(history.values[header.history_value_count :]),
                    metrics=dump_metrics(history.metrics[header.metrics_count :]),
                    diagnostics=dump_metrics(history.diagnostics[header.diagnostics_count :]),
                )
                header = self._insert_history(chunk, header)
            self._write_entries(replace(entries, header=header))
            for encoded in self._journal_records:
                self._insert_record(encoded)
                if encoded.has_residuals:
                    self._residual_rows[self._get_last_row_id()] = encoded._replace(data=b"")
            self._drop_counted_residuals(entries)
            for record in records:
                self._insert_record(_encode_record(self.codec.dump_record(record)))
            if has_problem_changed:
                db.execute("UPDATE evaluations SET is_stale = 1")
        self._header = header
        self._reset_journal_cache()
        self.journal.clear()

    def _drop_counted_residuals(self, entries: Entries) -> None:
        """Remove the residuals from the records that the state in `entries` has counted."""
        for row_id, location in list(self._residual_rows.items()):
            if not _is_counted(location, entries):
                continue
            del self._residual_rows[row_id]
            query = "SELECT data FROM evaluations WHERE rowid = ?"
            for (data,) in self._db.execute(query, (row_id,)).fetchall():
                record = replace(decode(data, SavedRecord), residuals=None)
                update = "UPDATE evaluations SET data = ?, checksum = ? WHERE rowid = ?"
                self._db.execute(update, (*_add_checksum(encode(record)), row_id))

    def _write_entries(self, entries: Entries) -> None:
        for name, value in msgspec.structs.asdict(entries).items():
            if value is UNSET:
                continue
            if name in JSON_ENTRIES:
                data = memoryview(json.dumps(msgspec.to_builtins(value)).encode())
            else:
                data = memoryview(encode(value))
            self._db.execute("DELETE FROM state WHERE name = ?", (name,))
            for start in range(0, len(data), MAX_PIECE_BYTES):
                row = (
                    name,
                    start // MAX_PIECE_BYTES,
                    *_add_checksum(data[start : start + MAX_PIECE_BYTES]),
                )
                self._db.execute("INSERT INTO state VALUES (?, ?, ?, ?)", row)

    def _insert_history(self, chunk: SavedHistory, header: CheckpointHeader) -> CheckpointHeader:
        """Insert `chunk`, and return `header` with its counts increased."""
        self._db.execute("INSERT INTO history VALUES (?, ?)", _add_checksum(encode(chunk)))
        return replace(
            header,
            history_value_count=header.history_value_count + len(chunk.values),
            metrics_count=header.metrics_count + len(chunk.metrics),
            diagnostics_count=header.diagnostics_count + len(chunk.diagnostics),
        )

    def _insert_record(self, record: EncodedRecord, is_stale: bool = False) -> None:
        row = record.first_index, record.end_index, is_stale, *_add_checksum(record.data)
        self._db.execute("INSERT INTO evaluations VALUES (?, ?, ?, ?, ?)", row)

    def get_revision(self) -> tuple[int, int]:
        """Return a value that changes with each checkpoint and each line of the journal."""
        path = self.journal.path
        return self._header.serial_number, path.stat().st_size if path.exists() else 0

    def close(self) -> None:
        try:
            self.journal.close()
        finally:
            super().close()


def _encode_record(record: SavedRecord) -> EncodedRecord:
    return EncodedRecord(
        record.first_index, record.first_index + len(record.scores), encode(record)
    )


def _is_counted(record: EncodedRecord, entries: Entries) -> bool:
    """Return whether `entries` have a state from which a resume would not replay `record`."""
    if not (state := entries.state):
        return False
    if state.is_asynchronous:
        pending_indices = [item.evaluation_index for item in entries.pending_candidates or ()]
        return record.first_index not in pending_indices
    return record.end_index <= state.evaluation_count


def _add_checksum(data: bytes | memoryview) -> tuple[bytes | memoryview, int]:
    return data, zlib.crc32(data)

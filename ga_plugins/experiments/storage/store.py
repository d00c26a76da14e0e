"""The databases of comparisons and tunings. docs/internals/format.md describes them."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import ClassVar, override

import msgspec

from ga_plugins.exceptions import InputError, format_resume_command
from ga_plugins.experiments.records import Design, Trial
from ga_plugins.experiments.storage import migration
from ga_plugins.experiments.storage.conversion import deserialize_design, deserialize_run
from ga_plugins.experiments.storage.migration import JsonObject
from ga_plugins.experiments.storage.schema import (
    FORMAT_VERSION,
    DesignSchema,
    FingerprintsSchema,
    ManifestSchema,
    RunSchema,
    Schema,
    TuningResultSchema,
    TuningTrialSchema,
)
from ga_plugins.genomes.base import encode_json
from ga_plugins.storage import database
from ga_plugins.storage.provenance import relocate_paths

ENTRY_NAMES: frozendict[type[Schema], str] = frozendict(
    {
        ManifestSchema: "manifest",
        FingerprintsSchema: "fingerprints",
        DesignSchema: "design",
        TuningResultSchema: "result",
    }
)
STATE_TABLE = "CREATE TABLE state (name TEXT PRIMARY KEY, data TEXT)"


class ExperimentStore[RunT: Schema](database.Database):
    """A table of named entries and a table of runs, both as JSON text.

    A file in an earlier format is migrated in memory, and rewritten only by the first `save`.
    """

    version = FORMAT_VERSION
    runs_table: ClassVar[str]
    run_schema: type[RunT]
    _is_outdated = False

    @override
    def _prepare_format(self, version: int, write: bool) -> None:
        self._is_outdated = version < FORMAT_VERSION

    def _migrate_entries(self, entries: JsonObject) -> JsonObject:
        raise NotImplementedError

    def _migrate_run(self, run: JsonObject) -> JsonObject:
        raise NotImplementedError

    def _write_run(self, run: RunT) -> None:
        raise NotImplementedError

    def save(self, entries: Iterable[Schema] = (), runs: Iterable[RunT] = ()) -> None:
        """Write `entries` and `runs` in one transaction. An entry replaces that of its type."""
        with database.translate_write_errors(self.directory), self._db:
            if self._is_outdated:
                self._upgrade_file()
            self._write_entries({ENTRY_NAMES[type(entry)]: entry for entry in entries})
            for run in runs:
                self._write_run(run)
        self._is_outdated = False

    def _upgrade_file(self) -> None:
        entries, runs = self._read_entries(), self.read_runs()
        self._db.execute("BEGIN")
        self._db.execute("DROP TABLE runs")
        self._db.execute(self.runs_table)
        self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        self._write_entries(entries)
        for run in runs:
            self._write_run(run)

    def _write_entries(self, entries: Mapping[str, object]) -> None:
        rows = [(name, encode_json(entry).decode()) for name, entry in entries.items()]
        self._db.executemany("REPLACE INTO state VALUES (?, ?)", rows)

    def _read_entries(self) -> JsonObject:
        rows = self._db.execute("SELECT name, data FROM state").fetchall()
        entries = {name: msgspec.json.decode(data) for name, data in rows}
        with _translate_schema_errors():
            return self._migrate_entries(entries) if self._is_outdated else entries

    def _read_entry[EntryT: Schema](self, schema: type[EntryT]) -> EntryT:
        with _translate_schema_errors():
            return msgspec.convert(self._read_entries()[ENTRY_NAMES[schema]], schema)

    def read_runs(self) -> list[RunT]:
        """Return every saved run."""
        texts = [data for (data,) in self._db.execute("SELECT data FROM runs")]
        if not self._is_outdated:
            return list(map(msgspec.json.Decoder(self.run_schema).decode, texts))
        with _translate_schema_errors():
            runs = (self._migrate_run(msgspec.json.decode(text)) for text in texts)
            return [msgspec.convert(run, self.run_schema) for run in runs]

    def read_manifest(self) -> ManifestSchema:
        """Return the manifest, with its paths in the project's present location."""
        return self._read_relocated(ManifestSchema)

    def read_fingerprints(self) -> FingerprintsSchema:
        """Return the fingerprints, with their paths in the project's present location."""
        return self._read_relocated(FingerprintsSchema)

    def _read_relocated[EntryT: Schema](self, schema: type[EntryT]) -> EntryT:
        provenance = self._read_entry(ManifestSchema).problems[0].provenance
        return relocate_paths(self._read_entry(schema), provenance, self.directory)

    def read_extensions(self) -> list[str | None]:
        """Return the references of the extensions."""
        return self.read_manifest().problems[0].provenance.extensions

    def describe_resume(self) -> str:
        """Return the count of saved runs and the command that continues the experiment."""
        command = format_resume_command(self.directory)
        return f"{self._count_runs()} runs are saved. To go on: {command}"

    def create_unfinished_error(self) -> InputError:
        """Return the error for reading the result of an experiment that has none yet."""
        if database.is_locked(self.path):
            return InputError(
                f"This {self.kind} is not finished: it is still running, and has saved "
                f"{self._count_runs()} runs. Try again when it ends."
            )
        return InputError(f"This {self.kind} is not finished. {self.describe_resume()}")

    def _count_runs(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM runs").fetchone()[0])


class ComparisonStore(ExperimentStore[RunSchema]):
    kind = "comparison"
    run_schema = RunSchema
    runs_table = """
        CREATE TABLE runs (
            instance INTEGER, variant INTEGER, run INTEGER, data TEXT,
            PRIMARY KEY (instance, variant, run)
        )
    """
    tables = f"{STATE_TABLE}; {runs_table};"

    @override
    def _migrate_entries(self, entries: JsonObject) -> JsonObject:
        return migration.migrate_comparison_entries(entries)

    @override
    def _migrate_run(self, run: JsonObject) -> JsonObject:
        return migration.migrate_run(run)

    @override
    def _write_run(self, run: RunSchema) -> None:
        row = run.instance_index, run.variant_index, run.run_index, encode_json(run).decode()
        self._db.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", row)

    def read_design(self) -> Design:
        return deserialize_design(self._read_entry(DesignSchema), self.read_extensions())

    def read_trials(self) -> list[Trial]:
        return list(map(deserialize_run, self.read_runs()))


class TuningStore(ExperimentStore[TuningTrialSchema]):
    kind = "tuning"
    run_schema = TuningTrialSchema
    runs_table = "CREATE TABLE runs (trial_id INTEGER PRIMARY KEY, data TEXT)"
    tables = f"{STATE_TABLE}; {runs_table};"

    @override
    def _migrate_entries(self, entries: JsonObject) -> JsonObject:
        migrated = migration.migrate_tuning_entries(entries)
        if (result_file := Path(self.path, "result.json")).exists():
            result = msgspec.json.decode(result_file.read_bytes())
            migrated["result"] = migration.migrate_tuning_result(result)
        return migrated

    @override
    def _migrate_run(self, run: JsonObject) -> JsonObject:
        return migration.migrate_tuning_trial(run)

    @override
    def _write_run(self, run: TuningTrialSchema) -> None:
        self._db.execute(
            "REPLACE INTO runs VALUES (?, ?)", (run.trial_id, encode_json(run).decode())
        )

    def read_result(self) -> TuningResultSchema | None:
        """Return the result, or None if the tuning is not finished."""
        has_result = ENTRY_NAMES[TuningResultSchema] in self._read_entries()
        return self._read_entry(TuningResultSchema) if has_result else None


@contextmanager
def _translate_schema_errors() -> Iterator[None]:
    """Convert the errors from reading data of the wrong shape to `CorruptDatabaseError`."""
    try:
        yield
    except KeyError as error:
        raise database.CorruptDatabaseError(f"missing required field {error}") from None
    except (AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise database.CorruptDatabaseError(error) from None

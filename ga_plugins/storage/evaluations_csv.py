"""Write evaluations.csv one record at a time, so that memory does not grow with the run's data."""

import csv
import json
from _csv import Writer
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO, NamedTuple

import msgspec

from ga_plugins.core.result import (
    ListedEvaluation,
    Result,
    get_listing_order,
    get_run_column_name,
    iterate_evaluations,
)
from ga_plugins.core.scores import EvaluationRecord
from ga_plugins.storage.codec import Codec
from ga_plugins.storage.serialization import encode
from ga_plugins.storage.store import RecordLocation, RunStore
from ga_plugins.utils.files import escape_formula
from ga_plugins.utils.values import convert_to_json

NUMBER_BYTES = 8
# As text, numbers take more than twice their size. Data beyond both limits stays in the database.
MAX_ROW_BYTES = 800
MAX_TOTAL_BYTES = 1_000_000


class Columns(NamedTuple):
    """The names of the user's data that the file holds."""

    parameters: list[str]
    objectives: list[str]
    constraints: list[str]
    info: list[str]
    has_violation: bool

    def create_header(self) -> list[str]:
        """Return the column names. A run's column is renamed if the user has the same name."""
        used_names = set(self.objectives)

        def reserve_names(names: list[str], suffix: str) -> Iterator[str]:
            for name in names:
                while name in used_names:
                    name = f"{name}_{suffix}"
                used_names.add(name)
                yield name

        user_columns = [
            *reserve_names(self.parameters, "value"),
            *reserve_names(self.constraints, "constraint"),
            *reserve_names(self.info, "info"),
        ]
        leading_columns = ["evaluation", "value"]
        if self.has_violation:
            leading_columns.append("violation")
        return [
            *(get_run_column_name(name, used_names) for name in leading_columns),
            *self.objectives,
            *(get_run_column_name(name, used_names) for name in ("seconds", "failure")),
            *user_columns,
        ]

    def create_row(self, evaluation: ListedEvaluation) -> list[object]:
        """Return the cells of `evaluation`, in the order of the header."""
        parameters = evaluation.solution if isinstance(evaluation.solution, dict) else {}
        return [
            evaluation.evaluation_index + 1 if evaluation.evaluation_index >= 0 else None,
            format_cell(evaluation.solution),
            *([evaluation.violation] if self.has_violation else []),
            *evaluation.scores.values(),
            evaluation.seconds,
            evaluation.failure,
            *(format_cell(parameters.get(name)) for name in self.parameters),
            *map(evaluation.constraints.get, self.constraints),
            *(format_cell(evaluation.info.get(name)) for name in self.info),
        ]


@dataclass
class ColumnSizes:
    """The names that occur in some evaluations, with the bytes of data under each."""

    parameters: dict[str, None] = field(default_factory=dict)
    constraints: Counter[str] = field(default_factory=Counter)
    """For each name, the count of its numbers."""
    info: Counter[str] = field(default_factory=Counter)
    row_count: int = 0

    def add_record(self, record: EvaluationRecord, rows: Iterable[int]) -> None:
        """Add the names and sizes of `rows` of `record`."""
        for solution in record.values or ():
            if isinstance(solution, dict):
                self.parameters |= dict.fromkeys(solution)
        for row in rows if record.result.details else ():
            detail = record.result.get_detail(row)
            self.row_count += 1
            self.constraints.update([*detail.violation, *detail.equality])
            for name, value in detail.info.items():
                self.info[name] += NUMBER_BYTES if type(value) is float else len(encode(value))

    def select_columns(self, objectives: list[str], has_violation: bool) -> Columns:
        """Return the columns for `objectives`, `has_violation` and the data within the size limit.

        The limit applies to each `info` entry, to the other entries together, and to the
        constraints together.
        """
        limit = max(MAX_TOTAL_BYTES, MAX_ROW_BYTES * self.row_count)
        info = [name for name, size in self.info.items() if size <= limit]
        constraint_bytes = NUMBER_BYTES * self.constraints.total()
        return Columns(
            parameters=list(self.parameters),
            objectives=objectives,
            constraints=list(self.constraints) if constraint_bytes <= limit else [],
            info=info if sum(self.info[name] for name in info) <= limit else [],
            has_violation=has_violation,
        )


class EvaluationsCsv:
    """Writes the file. A later call rewrites only the rows from the first new one on.

    With `lists_all` the file has each listed evaluation, and otherwise only the failures.
    """

    def __init__(self, lists_all: bool) -> None:
        self._lists_all = lists_all
        self._sizes = ColumnSizes()
        self._last_row_id = 0
        self._columns: Columns | None = None
        self._indices: list[int] = []
        self._offsets: list[int] = []
        """The byte offset of the row of each of `_indices`, and then the file size."""

    def update_file(
        self, path: Path, store: RunStore, result: Result, is_constrained: bool
    ) -> None:
        """Update the file at `path` from `store`.

        `result` provides the objectives, and `is_constrained` adds the violation column.
        """
        locations = store.locate_records(include_stale=True)
        new_locations = [location for location in locations if location.row_id > self._last_row_id]
        for record in self._read_records(store, new_locations):
            rows = range(len(record.result)) if self._lists_all else record.result.failures
            self._sizes.add_record(record, rows)
        self._last_row_id = max((location.row_id for location in locations), default=0)
        columns = self._sizes.select_columns(result.objectives, is_constrained)
        is_intact = (
            columns == self._columns and path.exists() and path.stat().st_size == self._offsets[-1]
        )
        if is_intact and not new_locations:
            return
        self._columns = None  # so that the call after a failed one starts again
        if is_intact and (
            unchanged_row_count := self._count_rows_before(new_locations[0].first_index)
        ):
            del self._indices[unchanged_row_count:], self._offsets[unchanged_row_count + 1 :]
            records = self._read_records(store, locations[locations.index(new_locations[0]) :])
            with path.open("r+b") as file:
                file.seek(self._offsets[-1])
                self._write_rows(file, columns, iterate_evaluations(records, result, None))
                file.truncate()
        else:
            temporary_path = path.with_name(f".{path.name}.part")
            with temporary_path.open("wb") as file:
                header = map(escape_formula, columns.create_header())
                self._indices, self._offsets = [], [_create_writer(file).writerow(header)]
                records = self._read_records(store, locations)
                self._write_rows(file, columns, iterate_evaluations(records, result, None))
            temporary_path.replace(path)
        self._columns = columns

    def _count_rows_before(self, index: int) -> int:
        return bisect_left(self._indices, get_listing_order(index), key=get_listing_order)

    def _read_records(
        self, store: RunStore, locations: list[RecordLocation]
    ) -> Iterator[EvaluationRecord]:
        # Without a genome, because stale genes may not fit the current one.
        for record in store.read_records(locations, Codec()):
            if record.is_listed and (self._lists_all or record.result.failures):
                yield record

    def _write_rows(
        self, file: BinaryIO, columns: Columns, evaluations: Iterable[ListedEvaluation]
    ) -> None:
        writer = _create_writer(file)
        for evaluation in evaluations:
            if self._lists_all or evaluation.failure:
                size = writer.writerow(map(escape_formula, columns.create_row(evaluation)))
                self._indices.append(evaluation.evaluation_index)
                self._offsets.append(self._offsets[-1] + size)


def _create_writer(file: BinaryIO) -> Writer:
    """Return a writer whose `writerow` returns the count of bytes."""
    return csv.writer(
        SimpleNamespace(write=lambda text: file.write(text.encode(errors="backslashreplace")))
    )


def format_cell(value: object) -> object:
    """Return `value` as a number or text. A list or a dict becomes JSON."""
    if value is None or isinstance(value, str | int | float):
        return value
    if not isinstance(converted := convert_to_json(value), list | dict):
        return converted
    try:  # msgspec writes floats ten times as fast as json, but refuses a lone surrogate
        return msgspec.json.format(msgspec.json.encode(converted), indent=0).decode()
    except UnicodeEncodeError:
        return json.dumps(converted)

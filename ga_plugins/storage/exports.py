"""Export the human-readable files of a saved run. Each can be rebuilt from the database."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from ga_plugins.core.history import History
from ga_plugins.core.result import Result, Row
from ga_plugins.exceptions import note
from ga_plugins.settings import add_extensions, format_toml
from ga_plugins.storage.database import translate_write_errors
from ga_plugins.storage.evaluations_csv import EvaluationsCsv, format_cell
from ga_plugins.storage.schema import RunManifest
from ga_plugins.storage.store import RunStore
from ga_plugins.utils.files import write_csv, write_text


def export_settings(store: RunStore, manifest: RunManifest) -> None:
    """Write settings.toml and versions.json from `manifest` to the directory of `store`."""
    settings = add_extensions(manifest.settings, manifest.provenance.extensions)
    with _guard_export(store, "settings.toml") as path:
        write_text(path, format_toml(settings))
    with _guard_export(store, "versions.json") as path:
        write_text(path, json.dumps(manifest.provenance.versions, indent=2))


def export_result(
    store: RunStore,
    result: Result,
    history: History,
    is_constrained: bool,
    lists_all_evaluations: bool,
    evaluations_csv: EvaluationsCsv | None = None,
) -> None:
    """Write `result`, `history`, the front and the evaluations to the directory of `store`.

    `is_constrained` adds the violation columns. Without `lists_all_evaluations`, evaluations.csv
    has only the failures. A caller that exports repeatedly passes its `evaluations_csv`, which
    then writes only new rows.
    """
    with _guard_export(store, "result.json") as path:
        write_text(path, json.dumps(result.as_dict(), indent=2))
    header, rows = history.build_table(is_constrained)
    with _guard_export(store, "history.csv") as path:
        write_csv(path, header, [], _format_numeric_rows(rows))
    if result.front:
        with _guard_export(store, "front.csv") as path:
            write_csv(path, *_build_table(result.rows()))
    if lists_all_evaluations or result.failures:
        evaluations_csv = evaluations_csv or EvaluationsCsv(lists_all_evaluations)
        with _guard_export(store, "evaluations.csv") as path:
            evaluations_csv.update_file(path, store, result, is_constrained)


@contextmanager
def _guard_export(store: RunStore, file_name: str) -> Iterator[Path]:
    """Yield the path of `file_name` in `store`, and handle errors in writing to it."""
    with translate_write_errors(store.directory):
        try:
            yield store.path / file_name
        except PermissionError:  # on Windows, while a spreadsheet has it open
            note(
                f"{store.directory / file_name} is in use, and was not updated. "
                "Resuming writes it again."
            )


def _format_numeric_rows(rows: Sequence[Sequence[float | None]]) -> str:
    """Return `rows` as CSV text. A JSON encoder writes floats ten times as fast as `csv`."""
    if not rows:
        return ""
    text = msgspec.json.encode(rows).decode().removeprefix("[[").removesuffix("]]")
    return text.replace("],[", "\r\n").replace("null", "") + "\r\n"


def _build_table(rows: list[Row]) -> tuple[list[str], Iterable[list[object]]]:
    """Return the union of the keys of `rows`, and the cells of each row in that order."""
    header = list(dict.fromkeys(name for row in rows for name in row))
    return header, ([format_cell(row.get(name)) for name in header] for row in rows)

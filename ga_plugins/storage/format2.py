"""Read a run or a search of format 2 into the schemas of format 3. The old keys are literals."""

import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec

from ga_plugins.core.history import MetricSeries
from ga_plugins.core.scores import Scores
from ga_plugins.storage.codec import dump_metrics, encode_individual
from ga_plugins.storage.details import create_detail
from ga_plugins.storage.journal import Journal
from ga_plugins.storage.migration import (
    DIGEST_VERSION,
    MigratedRun,
    has_finite_score,
    migrate_manifest,
    migrate_optimizer,
    migrate_population,
    migrate_result,
)
from ga_plugins.storage.schema import (
    Entries,
    JsonObject,
    SavedCandidate,
    SavedDetail,
    SavedFailedIndividual,
    SavedFailure,
    SavedHistory,
    SavedIndividual,
    SavedRecord,
    SavedSearchState,
    SavedState,
    SearchManifest,
)
from ga_plugins.storage.serialization import decode_extension

JSON_ENTRIES = ("manifest", "fingerprint", "result", "values")
INDIVIDUAL_EXTENSION = 2


def read_run(connection: sqlite3.Connection, journal: Journal) -> MigratedRun:
    """Return the contents of the format 2 database on `connection`, and of its `journal`."""

    def read_entry(name: str) -> Any:
        query = "SELECT data FROM state WHERE name = ? ORDER BY piece"
        if not (data := b"".join(piece for (piece,) in connection.execute(query, (name,)))):
            return None
        return msgspec.json.decode(data) if name in JSON_ENTRIES else _decode_message(data)

    old_manifest, fingerprint = read_entry("manifest"), read_entry("fingerprint")
    manifest = migrate_manifest(old_manifest, 2)
    if search_options := old_manifest.get("by_hand"):
        manifest.search = _migrate_search_manifest(search_options["direction"], fingerprint or {})

    serial_number = read_entry("serial")
    best_individuals, pending = read_entry("found") or [], read_entry("handed") or []
    journal_records = []
    for line in journal.read_lines(serial_number):
        match _decode_message(line):
            case ["found", individuals]:
                best_individuals = individuals[-1:]
            case ["handed", individuals]:
                pending += individuals
            case record:
                journal_records.append(record)

    entries = Entries(
        manifest=manifest,
        fingerprint=fingerprint,
        best_individuals=best_individuals,
        pending_candidates=[
            SavedCandidate(evaluation_index=item.evaluation_index, genes=item.genes)
            for item in pending
        ],
        lists_all_evaluations=bool(read_entry("every")),
    )
    if result := read_entry("result"):
        entries.result = migrate_result(result)
    if state := read_entry("state"):
        entries.state = _migrate_state(state)
        entries.state.has_finite_score = has_finite_score(entries.state)
    if (solutions := read_entry("values")) is not None:
        entries.population_solutions = solutions
    chunks = connection.execute("SELECT data FROM history ORDER BY rowid")
    history = [_migrate_history(*_decode_message(data)) for (data,) in chunks]
    return MigratedRun(entries, history, _read_records(connection, journal_records), serial_number)


def _decode_message(data: bytes | memoryview) -> Any:
    return msgspec.msgpack.decode(data, ext_hook=_decode_extension)


def _decode_extension(code: int, data: memoryview) -> object:
    if code != INDIVIDUAL_EXTENSION:
        return decode_extension(code, data)  # an array, whose layout has not changed
    genes, scores, detail, index = _decode_message(data)
    return SavedIndividual(
        genes=genes, scores=scores, evaluation_index=index, detail=_migrate_detail(detail)
    )


def _migrate_search_manifest(
    direction: list[str] | dict[str, str] | None, fingerprint: JsonObject
) -> SearchManifest:
    """Format 2 saved no options of the fitness, but its fingerprint shows `noisy=True`."""
    manifest = SearchManifest()
    if isinstance(direction, dict):
        manifest.objective_names, manifest.directions = list(direction), list(direction.values())
    else:
        manifest.directions = direction
    if "noisy" in fingerprint.get("the objectives", "").split(", "):
        manifest.options = {"noisy": True}
    return manifest


def _migrate_detail(
    detail: tuple[dict[str, float], dict[str, float], bytes] | None,
) -> SavedDetail | None:
    if not detail:
        return None
    inequalities, equalities, info = detail
    return create_detail(inequalities, equalities, msgspec.json.decode(info) if info else {})


def _migrate_failure(failure: list[str]) -> SavedFailure:
    reason, traceback = failure
    return SavedFailure(reason=reason, traceback=traceback)


def _migrate_history(
    values: Scores, metrics: MetricSeries, diagnostics: MetricSeries
) -> SavedHistory:
    return SavedHistory(
        values=values,
        metrics=dump_metrics(metrics),
        diagnostics=dump_metrics(diagnostics),
    )


def _read_records(
    connection: sqlite3.Connection, journal_records: list[JsonObject]
) -> Iterator[tuple[SavedRecord, bool]]:
    for data, is_stale in connection.execute("SELECT data, stale FROM evaluations ORDER BY rowid"):
        for record in _decode_message(data):
            yield _migrate_record(record), bool(is_stale)
    for record in journal_records:
        yield _migrate_record(record), False


def _migrate_record(record: JsonObject) -> SavedRecord:
    return SavedRecord(
        first_index=record["number"],
        scores=record["scores"],
        seconds=record["seconds"],
        details=list(map(_migrate_detail, record["details"])) if record["details"] else None,
        failures={row: _migrate_failure(failure) for row, failure in record["failures"].items()},
        digests=record["keys"],
        digest_version=DIGEST_VERSION,
        genes=record["genes"],
        solutions=record["values"],
        is_listed=bool(record["listed"]),
    )


def _migrate_state(state: JsonObject) -> SavedState:
    """A key that the run was saved without has the default that it had in format 2."""
    search = state["search"]
    return SavedState(
        generation=state["generation"],
        evaluation_count=state["evaluations"],
        failure_count=state["failures"],
        reevaluation_count=state.get("rescored", 0),
        added_count=state.get("added", 0),
        local_search_count=state.get("local_searches", 0),
        max_local_search_evaluations=state.get("longest_search", 0),
        idle_generation_count=state.get("idle", 0),
        stagnation_scores=state.get("record"),
        last_improved_generation=state.get("improved", 0),
        is_constrained=bool(state.get("constrained")),
        is_noisy=bool(state.get("noisy")),
        is_asynchronous=bool(state.get("overlapping")),
        best=state.get("best"),
        archive=state.get("archive", []),
        dropped_scores=state.get("dropped"),
        reference_point=state.get("reference"),
        failed_individuals=[
            SavedFailedIndividual(individual=individual, failure=_migrate_failure(failure))
            for individual, failure in state["failed"]
        ],
        plugin_memory=msgspec.json.decode(state["memory"]),
        search=SavedSearchState(
            population=migrate_population(search["population"]) if search["population"] else None,
            optimizer=migrate_optimizer(_encode_individuals(search["algorithm"])),
            engine_rng_state=msgspec.json.decode(search["rng"]),
            global_rng_states=search["globals"],
        ),
    )


def _encode_individuals(data: object) -> object:
    """Return an optimizer's `data` with each individual in it as an extension value."""
    match data:
        case SavedIndividual():
            return encode_individual(data)
        case list():
            return [_encode_individuals(item) for item in data]
        case dict():
            return {key: _encode_individuals(item) for key, item in data.items()}
    return data

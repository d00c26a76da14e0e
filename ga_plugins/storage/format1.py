"""Read a run of format 1 into the schemas of format 3. The old keys are literals."""

import io
import sqlite3
from collections.abc import Callable, Iterator

import msgspec
import numpy as np

from ga_plugins.core.scores import Scores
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
    SavedFailedIndividual,
    SavedFailure,
    SavedHistory,
    SavedIndividual,
    SavedRecord,
    SavedSearchState,
    SavedState,
)

NON_SCORE_COLUMNS = ("generation", "evaluations", "violation")


def read_run(connection: sqlite3.Connection) -> MigratedRun:
    """Return the contents of the format 1 database on `connection`."""
    old_entries = {
        name: msgspec.json.decode(data) if isinstance(data, str) else np.load(io.BytesIO(data))
        for name, data in connection.execute("SELECT * FROM state")
    }
    columns = old_entries["manifest"]["columns"]
    is_constrained = "violation" in columns
    score_columns = [name for name in columns if name not in NON_SCORE_COLUMNS]
    objective_count = 1 if "mean" in columns else len(score_columns)

    def add_violation(scores: Scores) -> Scores:
        """Return `scores` with a violation column, which only constrained problems saved."""
        if is_constrained:
            return np.reshape(scores, (-1, objective_count + 1))
        return np.insert(np.reshape(scores, (-1, objective_count)), 0, 0.0, axis=1)

    chunks = connection.execute("SELECT figures FROM history ORDER BY first")
    table = np.frombuffer(b"".join(chunk for (chunk,) in chunks), "<f8").reshape(-1, len(columns))
    if not is_constrained:
        table = np.insert(table, len(columns), 0.0, axis=1)
        columns = [*columns, "violation"]

    entries = Entries(
        manifest=migrate_manifest(old_entries["manifest"] | {"columns": columns}, 1),
        fingerprint=old_entries.get("fingerprint"),
    )
    if old_entries.get("values") is not None:
        entries.population_solutions = old_entries["values"]
    if "result" in old_entries:
        names = [f"fitness_{index + 1}" for index in range(objective_count)]
        entries.result = migrate_result(
            old_entries["result"] | {"objectives": names if objective_count > 1 else ["fitness"]}
        )
    if "counts" in old_entries:
        entries.state = state = _migrate_state(old_entries, add_violation, objective_count)
        state.is_constrained = is_constrained
        state.has_finite_score = has_finite_score(state)
        entries.best_individuals = [state.best] if state.best else state.archive[:1]
    records = _read_records(connection, add_violation, objective_count)
    return MigratedRun(entries, [SavedHistory(values=table.ravel())], records)


def _read_records(
    connection: sqlite3.Connection, add_violation: Callable[[Scores], Scores], objective_count: int
) -> Iterator[tuple[SavedRecord, bool]]:
    rows = connection.execute("SELECT * FROM evaluations")
    for index, digest, scores, seconds, reason, traceback, solution in rows:
        record = SavedRecord(
            first_index=index,
            scores=add_violation(np.frombuffer(scores, "<f8")),
            seconds=seconds,
            digests=digest or b"",
            digest_version=DIGEST_VERSION,
            solutions=[msgspec.json.decode(solution)] if solution else None,
            is_listed=bool(solution),
        )
        if reason:
            record.scores = np.full((1, 1 + objective_count), np.inf)
            record.failures = {0: SavedFailure(reason=reason, traceback=traceback or "")}
        yield record, False


def _migrate_state(
    old_entries: JsonObject, add_violation: Callable[[Scores], Scores], objective_count: int
) -> SavedState:
    def get_group(prefix: str) -> JsonObject:
        items = ((name.partition("."), value) for name, value in old_entries.items())
        return {name: value for (group, _, name), value in items if group == prefix}

    counts = old_entries["counts"]
    population = get_group("population") | {
        "scores": add_violation(old_entries["population.scores"])
    }
    state = SavedState(
        generation=counts["generation"],
        evaluation_count=counts["evaluations"],
        failure_count=counts["failures"],
        reevaluation_count=counts["rescored"],
        idle_generation_count=counts["idle"],
        last_improved_generation=counts["improved"],
        reference_point=counts["reference"],
        plugin_memory=old_entries["memory"],
        failed_individuals=[
            SavedFailedIndividual(
                individual=SavedIndividual(
                    genes=genes, scores=[np.inf] * (1 + objective_count), evaluation_index=index
                ),
                failure=SavedFailure(reason=reason, traceback="".join(traceback)),
            )
            for index, genes, reason, *traceback in old_entries["failed"]
        ],
        search=SavedSearchState(
            population=migrate_population(population),
            optimizer=migrate_optimizer(get_group("algorithm")),
            engine_rng_state=old_entries["rng"],
            global_rng_states=old_entries["globals"],
        ),
    )
    if best := old_entries["best"]:
        state.stagnation_scores = scores = add_violation(old_entries["best.scores"])[0].tolist()
        state.best = SavedIndividual(
            genes=best["genes"], scores=scores, evaluation_index=best["number"]
        )
    if objective_count > 1:
        front = get_group("archive") or get_group("population")
        all_genes = front["genes"]
        all_genes = all_genes.tolist() if isinstance(all_genes, np.ndarray) else all_genes
        state.archive = [
            SavedIndividual(genes=genes, scores=row.tolist(), evaluation_index=0)
            for genes, row in zip(all_genes, add_violation(front["scores"]), strict=True)
        ]
        if old_entries["record"] is not None:  # the violation, if any, the hypervolume and the sum
            state.stagnation_scores = [0.0, *old_entries["record"].tolist()][-3:]
    return state

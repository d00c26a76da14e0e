"""What the migrations from formats 1 and 2 share. The keys of those formats are literals here."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from ga_plugins.storage import serialization
from ga_plugins.storage.provenance import migrate_provenance
from ga_plugins.storage.schema import (
    Entries,
    JsonObject,
    RunManifest,
    SavedHistory,
    SavedOptimizer,
    SavedPopulation,
    SavedRecord,
    SavedResult,
    SavedState,
)

OPTIMIZER_VERSION = 1
"""The version of every optimizer's state in formats 1 and 2."""
DIGEST_VERSION = 1


@dataclass
class MigratedRun:
    """A run of an earlier format, journal included, in the schemas of format 3."""

    entries: Entries
    history: list[SavedHistory]
    records: Iterable[tuple[SavedRecord, bool]]
    """Oldest first, each with whether it is stale."""
    serial_number: int = 0
    """The number that the lines of the old journal carry."""


def migrate_manifest(manifest: JsonObject, format_number: int) -> RunManifest:
    """Convert a `manifest` of the format `format_number`."""
    return RunManifest(
        provenance=migrate_provenance(manifest),
        settings=manifest["settings"],
        history_columns=manifest["columns"],
        has_plot=manifest["plots"],
        optimizer_version=OPTIMIZER_VERSION,
        migrated_from=manifest.get("format", format_number),
    )


def migrate_result(result: JsonObject) -> SavedResult:
    """Convert a `result` of format 1 or 2."""
    return SavedResult(
        problem=result["problem"],
        settings=result["settings"],
        directions=result["directions"],
        objective_names=result["objectives"],
        best_solution=result["best"],
        fitness=_parse_float(result["fitness"]),
        is_feasible=result["feasible"],
        violation=_parse_float(result["violation"]),
        constraints=result.get("constraints", {}),
        violated_constraints=result.get("violated", {}),
        info=result.get("info", {}),
        front=result["front"],
        hypervolume=_parse_float(result["hypervolume"]),
        is_hypervolume_estimated=result.get("estimated", False),
        reference_point=result["reference"] and list(map(float, result["reference"])),
        is_noisy=result["noisy"],
        generation_count=result["generations"],
        evaluation_count=result["evaluations"],
        reevaluation_count=result["rescored"],
        failure_count=result["failures"],
        failures=result["failed"],
        stop_reason=result["stop_reason"],
        method=result.get("method"),
        seconds=result["seconds"],
        summary=result["summary"],
    )


def _parse_float(value: float | str | None) -> float | None:
    """Return `value` as a float. JSON holds an infinity as text."""
    return None if value is None else float(value)


def migrate_population(population: JsonObject) -> SavedPopulation:
    """Convert a `population` of format 1 or 2."""
    return SavedPopulation(
        genes=population["genes"],
        scores=population["scores"],
        alias_indices=population.get("same_as"),
        step_sizes=population.get("steps"),
    )


def migrate_optimizer(data: object) -> SavedOptimizer:
    """Wrap an optimizer's `data` of format 1 or 2 with its version."""
    return SavedOptimizer(version=OPTIMIZER_VERSION, data=msgspec.Raw(serialization.encode(data)))


def has_finite_score(state: SavedState) -> bool:
    """Return whether `state` shows that the fitness has returned a score. It was not saved."""
    individuals = [state.best] if state.best else state.archive
    costs = [individual.scores[1] for individual in individuals]
    if state.search.population:
        costs += state.search.population.scores[:, 1].tolist()
    return any(map(math.isfinite, costs))

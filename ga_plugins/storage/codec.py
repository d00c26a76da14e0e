"""Explicit conversions between the in-memory classes and the schemas of format 3."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ga_plugins.core.history import MetricSeries
from ga_plugins.core.result import Result
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual, EvaluationRecord, Failure
from ga_plugins.core.state import RunState, SearchState
from ga_plugins.genomes.base import Genes, Genome, convert_to_list
from ga_plugins.genomes.vector import Vector
from ga_plugins.storage import serialization
from ga_plugins.storage.details import dump_detail, load_detail
from ga_plugins.storage.schema import (
    SavedCandidate,
    SavedFailedIndividual,
    SavedFailure,
    SavedIndividual,
    SavedMetrics,
    SavedOptimizer,
    SavedPopulation,
    SavedRecord,
    SavedResult,
    SavedSearchState,
    SavedState,
)
from ga_plugins.storage.serialization import Extension, escape_surrogates
from ga_plugins.utils.values import convert_to_json

DIGEST_BYTES = 16
DIGEST_VERSION = 2
"""Increment it when `Genome.compute_keys` changes. Older digests are then computed again."""
POPULATION_FIELDS = {
    "genes": "genes",
    "scores": "scores",
    "same_as": "alias_indices",
    "steps": "step_sizes",
}
"""For each key of `Engine.dump_population`, the field of `SavedPopulation`."""


class Codec:
    """The conversions that involve genes. Without a `genome`, genes stay in their dumped form."""

    def __init__(self, genome: Genome | None = None) -> None:
        self.genome = genome

    def _dump_genes(self, genes: Genes) -> object:
        return self.genome.dump(convert_to_list(genes)) if self.genome else convert_to_list(genes)

    def _load_genes(self, data: Any) -> Genes:
        return self.genome.load(data) if self.genome else data

    def dump_individual(self, individual: EvaluatedIndividual) -> SavedIndividual:
        """Return the saved form of `individual`."""
        return SavedIndividual(
            genes=self._dump_genes(individual.genes),
            scores=list(individual.scores),
            evaluation_index=individual.evaluation_index,
            detail=dump_detail(individual.detail),
        )

    def load_individual(self, saved: SavedIndividual) -> EvaluatedIndividual:
        """Return the individual that `saved` holds."""
        return EvaluatedIndividual(
            genes=self._load_genes(saved.genes),
            scores=saved.scores,
            detail=load_detail(saved.detail),
            number=saved.evaluation_index,
        )

    def dump_candidates(self, candidates: Mapping[int, Genes]) -> list[SavedCandidate]:
        """Return the saved form of `candidates`, which are genes by evaluation index."""
        genome = self.genome
        return [
            SavedCandidate(
                evaluation_index=index,
                genes=self._dump_genes(genes),
                solution=convert_to_json(genome.decode(genes)) if genome else None,
            )
            for index, genes in candidates.items()
        ]

    def load_candidates(self, saved: Iterable[SavedCandidate]) -> dict[int, Genes]:
        """Return the genes of the `saved` candidates by evaluation index."""
        return {item.evaluation_index: self._load_genes(item.genes) for item in saved}

    def dump_record(self, record: EvaluationRecord) -> SavedRecord:
        """Return the saved form of `record`.

        Solutions are saved beside the genes where they differ, so reading requires no problem.
        """
        result, genome = record.result, self.genome
        saved = SavedRecord(
            first_index=record.first_index,
            scores=result.scores,
            seconds=result.seconds,
            details=list(map(dump_detail, result.details)) if result.details else None,
            failures={row: _dump_failure(failure) for row, failure in result.failures.items()},
            digests=b"".join(record.keys or ()),
            digest_version=DIGEST_VERSION,
            genes=record.genes,
            solutions=record.values,
            is_listed=record.is_listed,
            residuals=result.residuals,
        )
        if genome and len(record.genes):
            if not genome.is_value_equal_to_genes:
                saved.solutions = convert_to_json(
                    list(map(genome.decode, convert_to_list(record.genes)))
                )
            if isinstance(genome, Vector):
                saved.genes = genome.pack_genes(record.genes)
            else:
                saved.genes = list(map(genome.dump, record.genes))
        return saved

    def load_record(self, saved: SavedRecord) -> EvaluationRecord:
        """Return the record that `saved` holds, with any outdated digests recomputed."""
        genes, digests = saved.genes, saved.digests
        if not isinstance(genes, np.ndarray):
            genes = list(map(self._load_genes, genes))
        offsets = range(0, len(digests), DIGEST_BYTES)
        keys = [digests[offset : offset + DIGEST_BYTES] for offset in offsets]
        is_outdated = saved.digest_version != DIGEST_VERSION
        if self.genome and is_outdated and len(genes) == len(saved.scores):
            keys = self.genome.compute_keys(genes)
        return EvaluationRecord(
            first_index=saved.first_index,
            result=BatchResult(
                scores=saved.scores,
                details=list(map(load_detail, saved.details)) if saved.details else None,
                failures={row: _load_failure(failure) for row, failure in saved.failures.items()},
                seconds=saved.seconds,
                residuals=saved.residuals,
            ),
            genes=genes,
            keys=keys,
            is_listed=saved.is_listed,
            values=saved.solutions,
        )

    def dump_state(self, state: RunState, optimizer_version: int) -> SavedState:
        """Return the saved form of `state`, whose optimizer has `optimizer_version`.

        `state` is a snapshot whose population is in the form of `Engine.dump_population`.
        """
        assert state.search
        stagnation_scores = state.best_generation_scores
        return SavedState(
            generation=state.generation,
            evaluation_count=state.evaluation_count,
            failure_count=state.failure_count,
            reevaluation_count=state.reevaluation_count,
            added_count=state.added_count,
            local_search_count=state.local_search_count,
            max_local_search_evaluations=state.max_local_search_evaluations,
            idle_generation_count=state.idle_generation_count,
            stagnation_scores=None if stagnation_scores is None else list(stagnation_scores),
            last_improved_generation=state.last_improved_generation,
            is_constrained=bool(state.is_constrained),
            is_noisy=bool(state.is_noisy),
            has_finite_score=bool(state.has_finite_score),
            suppressed_error=state.suppressed_error and escape_surrogates(state.suppressed_error),
            is_asynchronous=state.is_asynchronous,
            best=self.dump_individual(state.best) if state.best else None,
            archive=list(map(self.dump_individual, state.archive)),
            dropped_scores=state.dropped_scores,
            reference_point=state.reference_point,
            failed_individuals=[
                SavedFailedIndividual(
                    individual=self.dump_individual(individual), failure=_dump_failure(failure)
                )
                for individual, failure in state.first_failures
            ],
            plugin_memory=convert_to_json(state.memory),
            search=self._dump_search(state.search, optimizer_version),
        )

    def load_state(self, saved: SavedState, optimizer_version: int | None) -> RunState:
        """Return the state in `saved`. Optimizer data of another `optimizer_version` is omitted."""
        stagnation_scores = saved.stagnation_scores
        return RunState(
            generation=saved.generation,
            evaluation_count=saved.evaluation_count,
            failure_count=saved.failure_count,
            reevaluation_count=saved.reevaluation_count,
            added_count=saved.added_count,
            local_search_count=saved.local_search_count,
            max_local_search_evaluations=saved.max_local_search_evaluations,
            idle_generation_count=saved.idle_generation_count,
            best_generation_scores=None if stagnation_scores is None else tuple(stagnation_scores),
            last_improved_generation=saved.last_improved_generation,
            is_constrained=saved.is_constrained,
            is_noisy=saved.is_noisy,
            has_finite_score=saved.has_finite_score,
            suppressed_error=saved.suppressed_error,
            is_asynchronous=saved.is_asynchronous,
            best=self.load_individual(saved.best) if saved.best else None,
            archive=list(map(self.load_individual, saved.archive)),
            dropped_scores=saved.dropped_scores,
            reference_point=saved.reference_point,
            first_failures=[
                (self.load_individual(item.individual), _load_failure(item.failure))
                for item in saved.failed_individuals
            ],
            memory=saved.plugin_memory,
            search=self._load_search(saved.search, optimizer_version),
        )

    def _dump_search(self, search: SearchState, optimizer_version: int) -> SavedSearchState:
        optimizer_data = serialization.encode(search.optimizer_state, self._encode_extension)
        return SavedSearchState(
            population=_dump_population(search.population) if search.population else None,
            optimizer=SavedOptimizer(version=optimizer_version, data=msgspec.Raw(optimizer_data)),
            engine_rng_state=serialization.escape_unsupported(search.rng),  # type: ignore[arg-type]
            global_rng_states=search.global_random_states,
            private_rng_state=search.private_random,
        )

    def _load_search(self, saved: SavedSearchState, optimizer_version: int | None) -> SearchState:
        optimizer_state = {}
        if saved.optimizer.version == optimizer_version:
            optimizer_state = msgspec.msgpack.decode(
                saved.optimizer.data, ext_hook=self._decode_extension
            )
        return SearchState(
            population=_load_population(saved.population) if saved.population else None,
            optimizer_state=optimizer_state,
            rng=saved.engine_rng_state,
            global_random_states=saved.global_rng_states,
            private_random=saved.private_rng_state,
        )

    def _encode_extension(self, value: object) -> object:
        if isinstance(value, EvaluatedIndividual):
            return encode_individual(self.dump_individual(value))
        return serialization.encode_extension(value)

    def _decode_extension(self, code: int, data: memoryview) -> object:
        if code == Extension.INDIVIDUAL:
            return self.load_individual(serialization.decode(data, SavedIndividual))
        return serialization.decode_extension(code, data)


def encode_individual(individual: SavedIndividual) -> msgspec.msgpack.Ext:
    """Return `individual` in the form that it has inside an optimizer's data."""
    return msgspec.msgpack.Ext(Extension.INDIVIDUAL.value, serialization.encode(individual))


def _dump_population(population: Mapping[str, Any]) -> SavedPopulation:
    return SavedPopulation(**{POPULATION_FIELDS[key]: value for key, value in population.items()})


def _load_population(saved: SavedPopulation) -> dict[str, object]:
    return {key: getattr(saved, field) for key, field in POPULATION_FIELDS.items()}


def _dump_failure(failure: Failure) -> SavedFailure:
    return SavedFailure(
        reason=escape_surrogates(failure.reason), traceback=escape_surrogates(failure.traceback)
    )


def _load_failure(saved: SavedFailure) -> Failure:
    return Failure(reason=saved.reason, traceback=saved.traceback)


def dump_metrics(metrics: MetricSeries) -> list[SavedMetrics]:
    """Return the saved form of `metrics`."""
    return [SavedMetrics(generation=generation, values=values) for generation, values in metrics]


def load_metrics(saved: Iterable[SavedMetrics]) -> MetricSeries:
    """Return the series that `saved` holds."""
    return [(item.generation, item.values) for item in saved]


def dump_result(result: Result) -> SavedResult:
    """Return the saved form of `result`, without its lazy attributes."""
    return SavedResult(
        problem=escape_surrogates(result.problem),
        settings=convert_to_json(result.settings),
        directions=result.directions,
        objective_names=[escape_surrogates(str(name)) for name in result.objectives],
        best_solution=convert_to_json(result.best),
        fitness=result.fitness,
        is_feasible=bool(result.feasible),
        violation=result.violation,
        constraints=convert_to_json(result.constraints),
        violated_constraints=convert_to_json(result.violated),
        info=convert_to_json(result.info),
        front=convert_to_json(result.front),
        hypervolume=result.hypervolume,
        is_hypervolume_estimated=result.estimated,
        reference_point=result.reference,
        is_noisy=result.noisy,
        generation_count=result.generations,
        evaluation_count=result.evaluations,
        reevaluation_count=result.rescored,
        failure_count=result.failures,
        failures=convert_to_json(result.failed),
        stop_reason=result.stop_reason,
        method=result.method,
        seconds=result.seconds,
        summary=convert_to_json(result.summary),
    )


def load_result(saved: SavedResult, directory: Path) -> Result:
    """Return the result that `saved` holds, for a run in `directory`."""
    return Result(
        problem=saved.problem,
        settings=saved.settings,
        directions=saved.directions,
        objectives=saved.objective_names,
        best=saved.best_solution,
        fitness=saved.fitness,
        feasible=saved.is_feasible,
        violation=saved.violation,
        constraints=saved.constraints,
        violated=saved.violated_constraints,
        info=saved.info,
        front=saved.front,
        hypervolume=saved.hypervolume,
        estimated=saved.is_hypervolume_estimated,
        reference=saved.reference_point,
        noisy=saved.is_noisy,
        generations=saved.generation_count,
        evaluations=saved.evaluation_count,
        rescored=saved.reevaluation_count,
        failures=saved.failure_count,
        failed=saved.failures,
        stop_reason=saved.stop_reason,
        method=saved.method,
        seconds=saved.seconds,
        summary=saved.summary,
        directory=directory,
    )

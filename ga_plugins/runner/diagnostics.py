"""Why a search goes as it does: diversity, duplicates, and how children compare with parents.

A sampled generation only keeps references. Its statistics are computed when they are needed.
"""

import math
from collections import Counter
from collections.abc import Sized
from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.engines.base import Engine, VariationRecord
from ga_plugins.core.history import History, MetricSeries
from ga_plugins.core.scores import Scores
from ga_plugins.genomes.base import Batch
from ga_plugins.genomes.reals import Reals
from ga_plugins.genomes.vector import Vector
from ga_plugins.runner.cache import EvaluationCache

MAX_RETAINED_GENES = 3_000_000
LARGE_GENERATION_GENES = 200_000
SIGNIFICANT_BITS, LARGE_GENERATION_SIGNIFICANT_BITS = 3, 1
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE, SAMPLE_GENES = 2, 100, 10_000
MAX_VARIATION_RECORDS = 20
MIN_RANGE = 1e-300


def is_sampled(generation: int, gene_count: int) -> bool:
    """Sample four generations each time that their count doubles, or one if they are large."""
    is_large = gene_count >= LARGE_GENERATION_GENES
    bit_count = LARGE_GENERATION_SIGNIFICANT_BITS if is_large else SIGNIFICANT_BITS
    interval = 1 << max(generation.bit_length() - bit_count, 0)
    return generation % interval == 0


class SampledGeneration(NamedTuple):
    generation: int
    evaluation_count: int
    parents: Sized
    population: Sized
    variation_records: list[VariationRecord]
    results: list[tuple[Batch, Scores]]


class Diagnostics:
    """Collect the diagnostics of the generations that an `engine` makes."""

    def __init__(self, engine: Engine[Sized], cache: EvaluationCache | None) -> None:
        self._engine, self._cached_scores = engine, cache.scores if cache else {}
        self._sample_size = min(
            MAX_SAMPLE_SIZE, MIN_SAMPLE_SIZE + SAMPLE_GENES // engine.genome.size
        )
        self._series: MetricSeries = []
        self._unmeasured: list[SampledGeneration] = []
        self._parents: Sized = ()
        self.sampled_results: list[tuple[Batch, Scores]] | None = None
        """This generation's evaluations, if it is sampled."""

    def complete_generation(
        self, generation: int, evaluation_count: int, population: Sized
    ) -> None:
        """Keep `population` if `generation` is sampled, and prepare for the next."""
        engine = self._engine
        if self.sampled_results is not None or generation == 0:
            records, results = engine.variation_records or [], self.sampled_results or []
            self._unmeasured.append(
                SampledGeneration(
                    generation, evaluation_count, self._parents, population, records, results
                )
            )
            if len(self._unmeasured) * len(population) * engine.genome.size > MAX_RETAINED_GENES:
                self._measure_generations()
        if is_sampled(generation + 1, engine.size * engine.genome.size):
            engine.variation_records, self.sampled_results = [], []
        else:
            engine.variation_records = self.sampled_results = None
        self._parents = population

    def append_to_history(self, history: History) -> History:
        """Move the diagnostics so far into `history`, and return it."""
        self._measure_generations()
        history.diagnostics += self._series
        self._series = []
        return history

    def _measure_generations(self) -> None:
        self._series += [
            (sample.generation, self._measure_generation(sample)) for sample in self._unmeasured
        ]
        self._unmeasured = []

    def _sample_genes(self, population: Sized) -> Batch:
        indices = np.arange(0, len(population), math.ceil(len(population) / self._sample_size))
        return self._engine.genes(self._engine.take(population, indices))

    def _measure_generation(self, sample: SampledGeneration) -> dict[str, float]:
        compute_keys, limit = self._engine.genome.compute_keys, self._sample_size
        statistics = {
            "evaluations": sample.evaluation_count,
            "diversity": self._measure_diversity(self._sample_genes(sample.population)),
        }
        scores_by_key: dict[bytes, list[float]] = {}
        count = 0
        for batch, scores in sample.results:
            if count < limit:
                scores_by_key |= zip(
                    compute_keys(batch[:limit]), scores[:limit].tolist(), strict=True
                )
                count += min(len(batch), limit)
        if count:
            new_keys = scores_by_key.keys() - set(compute_keys(self._sample_genes(sample.parents)))
            statistics["repeats"] = 1 - len(new_keys) / count
        return statistics | self._count_outcomes(sample.variation_records, scores_by_key)

    def _count_outcomes(
        self, records: list[VariationRecord], scores_by_key: dict[bytes, list[float]]
    ) -> dict[str, int]:
        """Count each operator's children, and those that are better than or equal to the parent."""
        counts, limit = Counter[str](), self._sample_size
        for children, parent_scores, crossed, mutated in records[:MAX_VARIATION_RECORDS]:
            keys = self._engine.genome.compute_keys(children[:limit])
            for key, parent, is_crossed, is_mutated in zip(
                keys, parent_scores[:limit].tolist(), crossed, mutated, strict=False
            ):
                child = scores_by_key.get(key) or self._cached_scores.get(key)
                if not child or not (is_crossed or is_mutated) or math.isnan(parent[0]):
                    continue
                name = "mutation" if not is_crossed else "both" if is_mutated else "crossover"
                counts[f"{name}_children"] += 1
                counts[f"{name}_better"] += 1 if _is_better(child, parent) else 0
                counts[f"{name}_equal"] += 1 if child == parent else 0
        return dict(counts)

    def _measure_diversity(self, batch: Batch) -> float:
        """Return the mean distance of two individuals: in gene ranges, or in genes that differ."""
        genome = self._engine.genome
        if not isinstance(genome, Vector):
            return (len(set(genome.compute_keys(batch))) - 1) / max(len(batch) - 1, 1)
        rows = genome.pack_genes(batch)
        partners = np.roll(rows, len(rows) // 2, axis=0)
        if isinstance(genome, Reals):
            ranges = np.maximum(genome.scale_ranges(1.0), MIN_RANGE)
            return float((np.abs(rows - partners) / ranges).mean())
        return float((rows != partners).mean())


def _is_better(child: list[float], parent: list[float]) -> bool:
    """Compare two rows of scores: by violation, and then by Pareto dominance."""
    if child[0] != parent[0]:
        return child[0] < parent[0]
    return child != parent and all(a <= b for a, b in zip(child, parent, strict=True))

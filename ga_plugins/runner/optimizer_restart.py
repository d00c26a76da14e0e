"""Restart an optimizer whose saved state has another version, from the saved evaluations.

An unchanged optimizer asks again for what was evaluated after the checkpoint. This one will not,
so those evaluations are counted here and absorbed, and the pending candidates stay pending.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.optimizer import Results
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual
from ga_plugins.genomes.base import Genes, convert_to_list
from ga_plugins.runner.noise import MAX_NOISE_TESTS
from ga_plugins.runner.run import Run
from ga_plugins.storage.store import RunStore

MAX_SHARED_EVALUATIONS = 1000


class SavedEvaluation(NamedTuple):
    """A long run keeps no genes, and a cheap one may keep no key."""

    result: BatchResult
    genes: Genes | None
    key: bytes | None


def restart_optimizer(run: Run, store: RunStore, since: int) -> None:
    """Go on from the restored `run`. No evaluation before index `since` is left to be counted."""
    state = run.state
    if not run.driver.adapter:
        _share_counted_evaluations(run, store, since)
    evaluations = _read_uncounted_evaluations(run, store, since)
    if not run.pending_candidates:
        evaluations = _close_gaps(evaluations, store, since)
    individuals = []
    for index, (result, genes, key) in evaluations.items():
        run.pending_candidates.pop(index, None)
        if genes is not None:
            run.record_evaluations(index, [genes], result, is_new=False)
            individuals.append(EvaluatedIndividual.from_batch([genes], result, 0, index))
            continue
        state.evaluation_count += 1
        state.failure_count += len(result.failures)
        if key and run.driver.cache:
            run.driver.cache.add_results([key], result)
    run.log.saved_evaluations.clear()
    if not state.is_asynchronous:  # what the last complete step handed out has been counted
        run.pending_candidates = {
            index: genes for index, genes in run.pending_candidates.items() if index >= since
        }
    state.is_asynchronous |= bool(run.pending_candidates)
    run.update_context()
    if individuals:
        run.driver.add_individuals(individuals)
        run.complete_generation()
    run.take_snapshot()


def _share_counted_evaluations(run: Run, store: RunStore, since: int) -> None:
    """Give the new optimizer the saved population, and the first evaluations before `since`."""
    driver, genome = run.driver, run.plan.genome
    individuals: list[EvaluatedIndividual] = []
    for record in store.iter_records():
        if len(individuals) >= MAX_SHARED_EVALUATIONS:
            break
        if record.first_index >= -run.state.added_count:
            row_count = min(len(record.genes), max(since - record.first_index, 0))
            individuals += Results(record.genes[:row_count], record.result[:row_count])
    restore_noise_test_count(run, [individual.genes for individual in individuals])
    if population := driver.population:
        scores = driver.engine.get_score_rows(population)
        known_keys = set(genome.compute_keys([x.genes for x in individuals]) if individuals else ())
        members = Results(driver.engine.genes(population), BatchResult(scores))
        keys = genome.compute_keys(members.batch)
        individuals += [x for x, key in zip(members, keys, strict=True) if key not in known_keys]
    if individuals:
        driver.add_individuals(individuals)


def restore_noise_test_count(run: Run, batch: list[Genes]) -> None:
    """Count each repeat in `batch` as a noise test of `run`, so that it is not made again."""
    keys = run.plan.genome.compute_keys(batch) if batch else []
    run.driver.state.noise_test_count = min(len(keys) - len(set(keys)), MAX_NOISE_TESTS)


def _read_uncounted_evaluations(
    run: Run, store: RunStore, since: int
) -> dict[int, SavedEvaluation]:
    """Return the evaluations that the saved state does not count, in the order of their indices."""
    scores: dict[int, BatchResult] = {}
    keys: dict[int, bytes] = {}
    genes = dict(run.pending_candidates)
    for individual in store.read_best_individuals():  # these have genes even where no record has
        if individual.evaluation_index >= since and not run.is_noisy:
            scores[individual.evaluation_index] = BatchResult(
                np.array([individual.scores]), [individual.detail]
            )
            genes[individual.evaluation_index] = individual.genes
    for record in store.iter_records(since):
        genes.update(enumerate(convert_to_list(record.genes), record.first_index))
        keys.update(enumerate(record.keys or (), record.first_index))
        for row in range(len(record.result)):
            scores[record.first_index + row] = record.result[row : row + 1]
    return {
        index: SavedEvaluation(scores[index], genes.get(index), keys.get(index))
        for index in sorted(scores)
        if index >= since and (index in run.pending_candidates or not run.state.is_asynchronous)
    }


def _close_gaps(
    evaluations: dict[int, SavedEvaluation], store: RunStore, since: int
) -> dict[int, SavedEvaluation]:
    """Index `evaluations` consecutively. One that a worker never finished has left a gap."""
    indices = list(evaluations)
    if indices and indices[-1] != since + len(indices) - 1:
        store.renumber_records(since, lambda index: since + bisect_left(indices, index))
    return dict(enumerate(evaluations.values(), since))

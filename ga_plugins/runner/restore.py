"""Restoring a saved run: as it was, or for a problem that has changed."""

from dataclasses import replace

from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.core.state import RunState
from ga_plugins.exceptions import InputError
from ga_plugins.genomes.base import Genes, convert_to_list
from ga_plugins.runner.evaluation.evaluator import Evaluator
from ga_plugins.runner.noise import REEVALUATION_BASE_INDEX
from ga_plugins.runner.optimizer_restart import restart_optimizer
from ga_plugins.runner.run import Run
from ga_plugins.storage.codec import Codec
from ga_plugins.storage.schema import SavedState
from ga_plugins.storage.store import RunStore


def restore_run(run: Run, store: RunStore) -> None:
    """Load the last checkpoint of `store` into `run`, with the later evaluations to replay."""
    store.codec = Codec(run.plan.genome)
    _restore_clock_and_history(run, store)
    saved = store.read_state()
    is_outdated = _is_optimizer_outdated(run.plan, store, saved)
    if saved:
        is_outdated |= not run.restore_state(
            store.codec.load_state(saved, run.plan.algorithm.state_version)
        )
        run.take_snapshot()
    state, cache = run.state, run.driver.cache
    run.log.keeps_all_evaluations |= store.lists_all_evaluations()
    run.pending_candidates = store.read_pending_candidates()
    needs_all_records = cache or state.is_asynchronous or store.read_manifest().search
    first_replayed_index = state.evaluation_count
    if state.is_asynchronous:  # Results come in any order, so only pending ones can be replayed.
        first_replayed_index = min(run.pending_candidates, default=state.evaluation_count)
    for record in store.iter_records(None if needs_all_records else state.evaluation_count):
        run.log.load_saved_evaluations(record, first_replayed_index)
        index, result = record.first_index, record.result
        if index < -state.added_count:
            run.record_evaluations(index, record.genes, result, is_new=False)
            run.added_individuals.append(
                EvaluatedIndividual.from_batch(record.genes, result, 0, index)
            )
        elif cache and record.keys and index not in run.pending_candidates:
            counted_rows = (
                len(result) if state.is_asynchronous else max(state.evaluation_count - index, 0)
            )
            cache.add_results(record.keys[:counted_rows], result)
    if is_outdated:
        restart_optimizer(run, store, first_replayed_index)


def needs_dispatcher(plan: Plan, store: RunStore) -> bool:
    """Return whether the run in `store` can go on only by handing candidates out one by one."""
    saved = store.read_state()
    if saved and saved.is_asynchronous:
        return True
    return _is_optimizer_outdated(plan, store, saved) and bool(store.read_pending_candidates())


def _is_optimizer_outdated(plan: Plan, store: RunStore, saved: SavedState | None) -> bool:
    version = saved.search.optimizer.version if saved else store.read_manifest().optimizer_version
    return version != plan.algorithm.state_version


def _restore_clock_and_history(run: Run, store: RunStore) -> None:
    if result := store.read_result():
        run.start_time -= result.seconds
    run.history = store.read_history(run.history.columns)


def restart_run(run: Run, store: RunStore, evaluator: Evaluator) -> None:
    """Continue a changed problem from the saved genes that are still valid, scored again."""
    store.codec = Codec()  # The genes may not fit today's genome.
    saved, best_individuals = store.read_state(), store.read_best_individuals()
    _restore_clock_and_history(run, store)
    store.codec = Codec(run.plan.genome)
    if not saved or not saved.search.population:
        return
    old_state = Codec().load_state(saved, optimizer_version=None)
    assert old_state.search
    dumped_genes = list(convert_to_list(saved.search.population.genes))
    if best_individuals and best_individuals[0].genes not in dumped_genes:
        dumped_genes[-1] = best_individuals[0].genes
    problem = run.plan.problem
    batch = [genes for data in dumped_genes if (genes := _load_valid_genes(run, data)) is not None]
    if not batch:
        raise InputError(f"No saved individual fits today's {problem.genome!r}. Start a new run.")
    batch += [problem.sample_genes() for _ in range(len(dumped_genes) - len(batch))]
    result = evaluator.evaluate_outside_budget(
        batch, REEVALUATION_BASE_INDEX + old_state.reevaluation_count
    )
    run.restore_state(
        RunState(
            generation=old_state.generation,
            evaluation_count=old_state.evaluation_count,
            local_search_count=old_state.local_search_count,
            memory=old_state.memory,
            reevaluation_count=old_state.reevaluation_count + len(batch),
            last_improved_generation=old_state.generation,
            search=replace(old_state.search, population=None),
        )
    )
    run.statistics.update_best(-len(batch), batch, result)
    run.state.is_constrained |= problem.fitness.is_constrained
    run.update_context()
    run.driver.replace_population(batch, result)
    run.take_snapshot()


def _load_valid_genes(run: Run, data: object) -> Genes | None:
    genome = run.plan.genome
    try:
        genes: Genes = genome.copy(genome.load(data))
        return None if run.plan.problem.repair_genes(genes) else genes
    except ValueError, TypeError, IndexError:
        return None

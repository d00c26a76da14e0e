"""Divide the evaluation budget among a generation's local searches."""

import math
import time
from collections.abc import Iterator

from ga_plugins.genomes.base import Genes
from ga_plugins.runner.evaluation.evaluator import Evaluator
from ga_plugins.runner.evaluation.local_search import LocalSearchResult, LocalSearchTask
from ga_plugins.runner.run import BudgetExhausted, Run

BUDGET_SAFETY_FACTOR = 2
"""A parallel search gets at least this multiple of the longest search's evaluations."""


def run_local_searches(
    run: Run, evaluator: Evaluator, children: list[Genes]
) -> Iterator[LocalSearchResult]:
    """Yield the result of a local search by `evaluator` from each of `children`.

    Searches run in parallel only as far as the budget of `run` suffices for all of them. Each has
    its own evaluation limit, so the count is exact and independent of the worker count.
    """
    state, time_limit = run.state, run.plan.settings.seconds
    while children:
        remaining_budget = run.budget - state.evaluation_count
        if remaining_budget <= 0:
            raise BudgetExhausted("evaluations")
        task_count = 1
        if reserved_budget := BUDGET_SAFETY_FACTOR * state.max_local_search_evaluations:
            task_count = max(int(min(remaining_budget / reserved_budget, len(children))), 1)
        task_limit = math.inf if remaining_budget == math.inf else remaining_budget // task_count
        deadline = time.time() + time_limit - run.seconds if time_limit else math.inf
        tasks = [
            LocalSearchTask(
                genes, index, task_limit, deadline, evaluator.retries, evaluator.skips_failures, []
            )
            for index, genes in enumerate(children[:task_count], state.local_search_count)
        ]
        children = children[task_count:]
        while tasks and (saved_evaluations := run.log.get_saved_sequence(state.evaluation_count)):
            task = tasks.pop(0)._replace(saved_evaluations=saved_evaluations)
            [search] = evaluator.run_local_searches([task])
            _record_search(run, evaluator, search)
            yield search
        for search in evaluator.run_local_searches(tasks):
            _record_search(run, evaluator, search)
            yield search


def _record_search(run: Run, evaluator: Evaluator, search: LocalSearchResult) -> None:
    """Count the evaluations of `search` in `run`, and raise if it failed or ended the budget."""
    state, batch = run.state, search.batch
    first_index = state.evaluation_count
    run.is_expensive = evaluator.is_slow
    run.log.discard_saved_evaluations(first_index, len(batch))
    replayed_rows = slice(0, search.replayed_count)
    new_rows = slice(search.replayed_count, None)
    for rows, is_new in ((replayed_rows, False), (new_rows, True)):
        if batch[rows]:
            start_index = first_index + rows.start
            run.record_evaluations(start_index, batch[rows], search.result[rows], is_new=is_new)
    if search.error:
        raise search.error
    if search.is_truncated and state.evaluation_count >= run.budget:
        raise BudgetExhausted("evaluations")
    run.check_time_budget()
    state.local_search_count += 1
    state.max_local_search_evaluations = max(state.max_local_search_evaluations, len(batch))

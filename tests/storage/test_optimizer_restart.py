"""An optimizer whose saved state is outdated restarts, and loses or repeats no evaluation."""

from pathlib import Path

import numpy as np
import pytest
from helpers import compute_sphere, create_problem

from ga_plugins import Interrupted, Minimize, Pareto, Reals, Search, open_run, resume, run
from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.core.scores import BatchResult, EvaluationRecord
from ga_plugins.runner import evaluation_log
from ga_plugins.storage.store import RunStore

BOUNDS = [(-1, 1)] * 3


@pytest.fixture
def upgrade_optimizers(monkeypatch):
    def set_state_version():
        for algorithm_class in (Algorithm, BuiltinOptimizer):
            monkeypatch.setattr(algorithm_class, "state_version", 99)

    return set_state_version


def interrupt_run(call_count, objective_count=1, **settings):
    """Return the problem of a run that was interrupted after `call_count` calls, and its calls."""
    calls = []

    def compute_fitness(x):
        calls.append(tuple(x))
        if len(calls) == call_count + 1:
            raise KeyboardInterrupt
        return compute_sphere(x) if objective_count == 1 else (compute_sphere(x), x[0])

    options = {"noisy": False}
    fitness = (
        Minimize(compute_fitness, **options)
        if objective_count == 1
        else Pareto(compute_fitness, ["min", "min"], **options)
    )
    problem_class = create_problem(Reals(3, -1, 1), fitness)
    with pytest.raises(Interrupted):
        run(problem_class, evaluations=150, seed=1, cache=True, out="run", **settings)
    return problem_class, calls


@pytest.mark.parametrize(
    ("objective_count", "settings"),
    [
        (1, {}),
        (2, {}),
        (1, {"algorithm": "de"}),
        (1, {"algorithm": "cma"}),
        (1, {"algorithm": "simple", "population": 20, "engine": "array"}),
        (2, {"algorithm": "nsga2", "population": 20}),
    ],
)
@pytest.mark.parametrize("call_count", [5, 93])
def test_a_run_keeps_each_evaluation(upgrade_optimizers, call_count, objective_count, settings):
    problem_class, calls = interrupt_run(call_count, objective_count, **settings)
    saved = open_run("run")
    saved_rows, initial_call_count = saved.evaluated, len(calls)
    upgrade_optimizers()
    result = resume("run", problem_class)
    rows = open_run("run").evaluated
    assert rows[: saved.evaluations] == saved_rows
    assert result.evaluations == len(rows) == len({tuple(row["value"]) for row in rows}) == 150
    verification_calls = 1 if saved.evaluations else 0
    assert len(calls) - initial_call_count == 150 - saved.evaluations + verification_calls
    if objective_count == 1:
        assert result.fitness == min(row["fitness"] for row in rows)


def test_evaluations_whose_genes_were_not_kept_are_counted(upgrade_optimizers, monkeypatch):
    monkeypatch.setattr(evaluation_log, "MAX_RETAINED_GENES", 30)
    problem_class, calls = interrupt_run(93)
    saved, initial_call_count = open_run("run"), len(calls)
    upgrade_optimizers()
    result = resume("run", problem_class)
    assert result.evaluations == len(result.evaluated) == 150 and result.fitness <= saved.fitness
    assert len(calls) - initial_call_count == 150 - saved.evaluations + 1


def test_a_gap_from_an_unfinished_worker_is_closed(upgrade_optimizers):
    problem_class = create_problem(Reals(3, -1, 1), Minimize(compute_sphere, noisy=False))
    run(problem_class, evaluations=30, seed=1, out="run")
    with RunStore.open(Path("run"), write=True) as store:
        for index, gene in ((31, 0.25), (34, 0.5)):
            genes = np.full((1, 3), gene)
            batch_result = BatchResult(np.array([[0.0, compute_sphere(genes[0])]]))
            store.log_record(
                EvaluationRecord(index, batch_result, genes, Reals(3, -1, 1).compute_keys(genes))
            )
    upgrade_optimizers()
    rows = resume("run", problem_class, evaluations=40).evaluated
    assert len(rows) == 40
    assert [list(row["value"]) for row in rows[30:32]] == [[0.25] * 3, [0.5] * 3]


@pytest.mark.parametrize(
    "settings", [{}, {"algorithm": "simple", "population": 6}, {"algorithm": "de", "population": 6}]
)
@pytest.mark.parametrize("round_count", [0, 2])
def test_pending_candidates_still_accept_scores(upgrade_optimizers, settings, round_count):
    search = Search(BOUNDS, "min", evaluations=30, seed=1, noisy=False, out="lab", **settings)
    reported_scores = {}

    def tell_scores(candidates):
        for candidate in candidates:
            assert candidate.id not in reported_scores
            reported_scores[candidate.id] = compute_sphere(candidate.value)
            search.tell(candidate.id, reported_scores[candidate.id])

    for _ in range(round_count):
        tell_scores(search.ask())
    tell_scores(search.ask(3)[1:2])
    expected = [(candidate.id, list(candidate.value)) for candidate in search.pending]
    assert expected
    upgrade_optimizers()
    for _ in range(2):
        search = Search.open("lab", BOUNDS)
        assert [(candidate.id, list(candidate.value)) for candidate in search.pending] == expected
        assert search.result.evaluations == len(reported_scores)
    while candidates := search.pending or search.ask():
        tell_scores(candidates)
    assert search.done
    assert [row["fitness"] for row in open_run("lab").evaluated] == [
        reported_scores[index] for index in range(30)
    ]

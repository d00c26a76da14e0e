"""A search whose experiment changes: another value, a corrected score, or another space."""

import csv
from pathlib import Path

import pytest

from ga_plugins import Choice, InputError, Int, Real, Search, open_run
from ga_plugins.storage.store import RunStore

AUTO = "auto:exclude=gaussian-process"
SPACE = {"heat": Real(150, 250, step=5), "flour": Choice(["wheat", "rye"])}
WIDER_SPACE = {"heat": Real(100, 300, step=5), "flour": Choice(["spelt", "rye", "wheat"])}
BOUNDS = [(0, 1), (0, 1)]


def score_loaf(loaf):
    return abs(loaf["heat"] - 280) + ["spelt", "rye", "wheat"].index(loaf["flour"])


def tell_scores(search, function, count):
    for _ in range(count):
        candidate = (search.pending or search.ask(1))[0]
        search.tell(candidate.id, function(candidate.value))


def read_csv_scores():
    lines = Path("lab/evaluations.csv").read_text().splitlines()
    return [float(row["fitness"]) for row in csv.DictReader(lines)]


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": AUTO},
        {"algorithm": "simple", "population": 4, "engine": "deap"},
        {"algorithm": "simple", "population": 4, "engine": "array", "cache": True},
    ],
    ids=["auto", "deap", "array"],
)
def test_the_score_belongs_to_the_value_that_was_really_run(settings):
    search = Search(BOUNDS, "min", out="lab", evaluations=20, seed=1, **settings)
    for index in range(4):
        [candidate] = search.ask(1)
        search.tell(candidate.id, index, value=[0.5, index / 4])
        search = Search.open("lab", BOUNDS)
    expected = [[0.5, index / 4] for index in range(4)]
    assert [row["value"] for row in open_run("lab").evaluated] == expected
    assert [list(value) for value in search.result.population] == expected
    assert list(search.result.best) == expected[0]


def test_an_invalid_value_or_score_leaves_the_candidate_pending():
    search = Search(SPACE, "min", algorithm=AUTO, seed=1)
    [candidate] = search.ask(1)
    with pytest.raises(InputError, match=r"heat is outside 150\.0\.\.250\.0"):
        search.tell(candidate.id, 1, value={"heat": 300, "flour": "rye"})
    with pytest.raises(InputError, match="not a number"):
        search.tell(candidate.id, "1", value={"heat": 150, "flour": "rye"})
    assert search.pending == [candidate]


@pytest.mark.parametrize(
    ("algorithm", "out"),
    [(AUTO, "lab"), ("simple", "lab")]
    + [(name, None) for name in (AUTO, "steady-state", "mu-plus-lambda", "cma", "de")],
)
def test_a_corrected_score_leaves_no_trace(algorithm, out):
    settings = {} if algorithm == AUTO else {"population": 4}
    count = 10 if algorithm == "steady-state" else 6
    search = Search(BOUNDS, "min", algorithm=algorithm, out=out, evaluations=99, seed=1, **settings)
    search.add([1, 1], 2)
    tell_scores(search, lambda value: -100, 1)
    tell_scores(search, sum, count)
    before = search.result
    search.update_score(0, sum(before.evaluated[1]["value"]))
    for result in (search.result, open_run(out)) if out else (search.result,):
        scores = [row["fitness"] for row in result.evaluated]
        assert scores == [sum(row["value"]) for row in before.evaluated]
        assert result.fitness == min(scores) <= min(row["best_so_far"] for row in result.history)
        assert (result.evaluations, result.generations) == (count + 1, before.generations)
    if out:
        assert read_csv_scores() == scores
        search = Search.open(out, BOUNDS)
    tell_scores(search, sum, count)
    result = search.result
    assert not result.noisy and len(result.evaluated) == 2 * count + 2
    assert result.fitness == sum(result.best) == min(row["fitness"] for row in result.evaluated)


def test_a_correction_reopens_a_finished_search_and_keeps_pending_candidates():
    search = Search(SPACE, "min", algorithm=AUTO, stop_fitness=0, seed=1)
    first, second, third = search.ask(3)
    search.tell(third.id, None)
    search.tell(second.id, 0)
    assert search.done
    search.update_score(second.id, 5)
    search.update_score(third.id, 4)
    assert not search.done and search.pending == [first]
    assert (search.result.best, search.result.failures) == (third.value, 0)
    for candidate_id, cause in [(first.id, "pending"), (3, "unknown"), (-1, "unknown")]:
        with pytest.raises(InputError, match=f"got the {cause} id {candidate_id}"):
            search.update_score(candidate_id, 1)
    assert search.ask(1)[0].id == 3


def test_a_correction_restores_the_solutions_that_the_wrong_score_dominated():
    search = Search(BOUNDS, ["min", "min"], seed=1)
    for candidate, score in zip(search.ask(3), [(1, 3), (3, 1), (0, 0)], strict=True):
        search.tell(candidate.id, score)
    search.update_score(2, (4, 4))
    assert sorted(entry["fitness"] for entry in search.result.front) == [[1, 3], [3, 1]]


def test_a_classic_algorithm_requires_a_complete_population():
    search = Search(BOUNDS, "min", algorithm="simple", population=4, seed=1)
    tell_scores(search, sum, 2)
    with pytest.raises(InputError, match="population=4 of them inside the space, got 2"):
        search.update_score(0, 1)
    search.ask(1)
    with pytest.raises(InputError, match=r"got the pending ids \[2\]"):
        search.update_score(0, 1)


def test_islands_refuse_a_correction():
    search = Search(BOUNDS, "min", algorithm="islands", population=4, seed=1)
    tell_scores(search, sum, 16)
    with pytest.raises(InputError, match="one population, got 'islands'"):
        search.update_score(0, 1)


def test_a_wider_space_keeps_measurements_and_pending_candidates():
    old_search = Search(SPACE, "min", algorithm=AUTO, out="lab", evaluations=40, seed=1)
    old_search.add({"heat": 150, "flour": "rye"}, 131)
    tell_scores(old_search, score_loaf, 4)
    pending, rows = old_search.ask(2), old_search.result.evaluated
    with pytest.raises(InputError, match=r"the genome.*allow_changes=True"):
        Search.open("lab", WIDER_SPACE)
    Search.open("lab", WIDER_SPACE, allow_changes=True)
    search = Search.open("lab", WIDER_SPACE)
    assert (search.pending, search.result.evaluated) == (pending, rows)
    with pytest.raises(InputError, match=r"Call Search\.open again"):
        old_search.tell(pending[0].id, 1)
    tell_scores(search, score_loaf, 10)
    assert search.result.best["heat"] > 250
    assert read_csv_scores() == list(map(score_loaf, search.result.evaluated))


@pytest.mark.parametrize(
    "settings", [{"algorithm": AUTO}, {"algorithm": "simple", "population": 2}]
)
def test_a_measurement_outside_the_space_stays_listed_and_can_return(settings):
    search = Search({"n": Int(0, 9)}, "min", out="lab", seed=1, **settings)
    for n in (1, 2, 7, 8):
        search.tell(search.ask(1)[0].id, n, value={"n": n})
    search = Search.open("lab", {"n": Int(5, 9)}, allow_changes=True)
    search.update_score(3, 6)
    assert (search.result.best, search.result.evaluations) == ({"n": 8}, 4)
    assert [row["fitness"] for row in search.result.evaluated] == read_csv_scores() == [1, 2, 7, 6]
    [candidate] = search.ask(1)
    assert candidate.id == 4 and candidate.value["n"] >= 5
    search.tell(candidate.id, None)
    assert Search.open("lab", {"n": Int(0, 9)}, allow_changes=True).result.best == {"n": 1}


def test_a_refused_or_failed_change_leaves_the_search_as_it_was(monkeypatch):
    def violation(x):
        return x[0] - 0.9

    search = Search(BOUNDS, "min", algorithm=AUTO, violation=violation, out="lab", seed=1)
    search.add([0, 0], 0)
    candidate, _ = search.ask(2)
    for bounds, function, message in [
        ([(0, 1)] * 3, violation, "No saved measurement"),
        ([(0, 1e-9)] * 2, violation, "pending candidate 1"),
        (BOUNDS, lambda x: x[0] - 0.5, "cannot change the constraints"),
    ]:
        with pytest.raises(InputError, match=message):
            Search.open("lab", bounds, violation=function, allow_changes=True)
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(RunStore, "_write_entries", None)
        Search.open("lab", [(0, 2)] * 2, violation=violation, allow_changes=True)
    assert Search.open("lab", BOUNDS, violation=violation).result.fitness == 0
    search = Search.open("lab", [(0, 2)] * 2, violation=violation, allow_changes=True, noisy=True)
    assert list(search.pending[0].value) == list(candidate.value) and search.result.noisy

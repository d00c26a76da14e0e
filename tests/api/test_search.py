"""Ask and tell: a `Search` gives the result of a run, and saves every call."""

import csv
import json
import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ENGINES, compute_sphere, create_problem, get_outcome, record_calls

from ga_plugins import Evaluation, InputError, Minimize, Pareto, Real, Reals, Search, open_run, run

SINGLE_OBJECTIVE_ALGORITHMS = """
    simple:elites=1 mu-plus-lambda mu-comma-lambda truncation brood:children=5 cma steady-state
    islands:count=2,every=2 auto de annealing one-plus-one ga random
    slsqp surrogate coordinates cma:restarts=ipop"""
MULTI_OBJECTIVE_ALGORITHMS = "nsga2 nsga3 spea2 front auto"
OPTIMIZER_PATTERN = "auto|de|anneal|one|ga|random|slsqp|surr|coord|cma:|front"
CASES = [
    (name, objective_count, engine)
    for objective_count, names in enumerate(
        (SINGLE_OBJECTIVE_ALGORITHMS, MULTI_OBJECTIVE_ALGORITHMS), 1
    )
    for name in names.split()
    for engine in ENGINES
    if engine == "deap" or name == "auto" or not re.match(OPTIMIZER_PATTERN, name)
]
REOPEN_INTERVAL = 23
NO_REEVALUATIONS = {"rescored": 0}  # a search makes no call outside its budget


def run_ask_and_tell(sample_problem, function, **settings):
    search = Search(sample_problem, out="lab", **settings)
    rng = random.Random(0)
    tell_count = 0
    while not search.done:
        search.ask()
        for candidate in rng.sample(pending := search.pending, len(pending)):
            search.tell(candidate.id, function(candidate.value))
            tell_count += 1
            if tell_count % REOPEN_INTERVAL == 0:
                search = Search.open(
                    "lab", sample_problem, extensions=settings.get("extensions", ())
                )
    return search.result


@pytest.mark.parametrize(("algorithm", "objective_count", "engine"), CASES)
@pytest.mark.usefixtures("short_model_time")
def test_shuffled_and_reopened_search_matches_a_run(algorithm, objective_count, engine):
    def function(x):
        return (
            compute_sphere(x)
            if objective_count == 1
            else (compute_sphere(x), compute_sphere([x[0] - 1, *x[1:]]))
        )

    sample_problem = create_problem(
        Reals(3, -1, 2),
        Minimize(function) if objective_count == 1 else Pareto(function, ["min"] * 2),
    )
    settings = {"algorithm": algorithm, "engine": engine, "evaluations": 60, "seed": 1}
    if not re.match("auto|anneal|one|random|slsqp|surr|coord", algorithm):
        settings["population"] = 8
    expected = get_outcome(run(sample_problem, **settings)) | NO_REEVALUATIONS
    assert get_outcome(run_ask_and_tell(sample_problem, function, **settings)) == expected


def test_the_manuals_algorithm_runs_under_each_runner_that_it_supports():
    page = (Path(__file__).parents[2] / "docs/tasks/extensions.md").read_text(encoding="utf-8")
    Path("steady.py").write_text(re.search(r"(# steady.py.*?)```", page, re.S)[1])
    sample_problem = create_problem(Reals(3, -1, 2), Minimize(compute_sphere))
    settings = {
        "algorithm": "steady-state",
        "extensions": ["steady.py"],
        "evaluations": 200,
        "seed": 1,
    }
    expected = get_outcome(run(sample_problem, **settings))
    assert (
        get_outcome(run_ask_and_tell(sample_problem, compute_sphere, **settings))
        == expected | NO_REEVALUATIONS
    )
    assert get_outcome(run(sample_problem, workers=2, **settings)) == expected
    assert get_outcome(run(sample_problem, **settings | {"extensions": []})) != expected
    with pytest.raises(InputError, match="waits for a whole generation"):
        run(sample_problem, asynchronous=True, **settings)


def test_a_tell_is_saved_before_it_returns():
    script = """
import os
from ga_plugins import Search
search = Search([(0, 1)] * 2, "max", evaluations=30, out="lab")
search.add([0.5, 0.5], 7)
first, second, third = search.ask(3)
search.tell(second.id, 9)
search.tell(first.id, None)
os._exit(0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    search = Search.open("lab", [(0, 1)] * 2)
    assert [candidate.id for candidate in search.pending] == [2]
    assert (search.result.fitness, search.result.evaluations, search.result.failures) == (9, 2, 1)
    assert [row["fitness"] for row in search.result.evaluated] == [7, None, 9]
    for candidate_id, cause in ((1, "told already"), (99, "unknown"), ("x", "unknown")):
        with pytest.raises(InputError, match=cause):
            search.tell(candidate_id, 1)
    with pytest.raises(InputError, match="tell None"):
        search.tell(2, float("nan"))
    with pytest.raises(InputError, match="has changed"):
        Search.open("lab", [(0, 2)] * 2)


def test_earlier_data_guides_the_search_and_is_not_asked_again():
    search = Search({"x": Real(0, 100)}, "min", evaluations=4, seed=1, out="lab")
    for x in range(0, 101, 10):
        search.add({"x": x}, Evaluation((x - 43) ** 2, info={"day": 0}))
    while not search.done:
        for candidate in search.ask():
            search.tell(candidate.id, (candidate.value["x"] - 43) ** 2)
    assert open_run("lab").fitness < 1 and len(open_run("lab").evaluated) == 15


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_noisy_search_reports_the_mean_of_reevaluations_and_not_its_best_sample(is_saved):
    errors = []
    for seed in range(6):
        noise, out = random.Random(seed), f"lab{seed}" if is_saved else None
        search = Search([(-1, 1)] * 2, "min", evaluations=60, noisy=True, seed=seed, out=out)
        while candidates := search.ask(6):
            for candidate in candidates:
                search.tell(candidate.id, compute_sphere(candidate.value) + noise.gauss(0, 1))
        assert search.result.noisy
        errors.append(search.result.fitness - compute_sphere(search.result.best))
    assert abs(sum(errors) / 6) < 0.8  # the minimum of 60 scores is about 2.3 too low


def test_a_report_shows_what_has_been_told_so_far():
    search = Search([(0, 1)], "max", out="lab")
    first, *_ = search.ask(3)
    search.tell(first.id, 7)
    assert open_run("lab").fitness == 7
    with pytest.raises(InputError, match=r"Search.open\('lab'"):
        Search([(0, 1)], "max", out="lab")


def compute_excess(fractions):
    return sum(fractions) - 1


@pytest.mark.parametrize("count", [None, 1, 4])
@pytest.mark.parametrize("algorithm", ["auto", "simple", "steady-state"])
def test_feasible_only_returns_no_infeasible_candidate(algorithm, count):
    options = {"violation": compute_excess, "feasible_only": True, "algorithm": algorithm}
    search = Search([(0, 0.6)] * 4, "max", evaluations=60, seed=1, **options)
    solutions = []
    while candidates := search.ask(count):
        for candidate in candidates:
            solutions.append(candidate.value)
            search.tell(candidate.id, compute_sphere(candidate.value))
    assert search.done and search.result.evaluations == 60
    assert len(solutions) > 5 and max(map(compute_excess, solutions)) <= 0


def test_feasible_only_evaluates_the_same_solutions_as_a_run():
    def create_constrained_problem(function):
        fitness = Minimize(function, violation=compute_excess, feasible_only=True, noisy=False)
        return create_problem(Reals(4, 0, 0.6), fitness)

    (run_function, run_calls), (manual_function, manual_calls) = (
        record_calls(compute_sphere),
        record_calls(compute_sphere),
    )
    settings = {"evaluations": 40, "seed": 1, "algorithm": "simple", "population": 8}
    expected = get_outcome(run(create_constrained_problem(run_function), **settings))
    assert (
        get_outcome(
            run_ask_and_tell(
                create_constrained_problem(compute_sphere), manual_function, **settings
            )
        )
        == expected
    )
    assert sorted(manual_calls) == sorted(run_calls)


@pytest.mark.parametrize("score", ["7.5", Evaluation("7.5"), Evaluation("7.5", violation=0.2)])
def test_a_score_that_is_not_a_number_is_rejected_and_stays_pending(score):
    search = Search([(0, 1)], "max", out="lab")
    [candidate] = search.ask(1)
    with pytest.raises(InputError, match=r"'7\.5'.*number"):
        search.tell(candidate.id, score)
    assert [pending.id for pending in Search.open("lab", [(0, 1)]).pending] == [candidate.id]
    assert search.result.evaluations == 0


def test_a_single_objective_can_have_a_name():
    search = Search([(0, 1)], {"yield": "max"}, out="lab")
    first, second = search.ask(2)
    search.tell(first.id, 3)
    Search.open("lab", [(0, 1)]).tell(second.id, {"yield": 5})
    assert (search.result.objectives, search.result.rows()[0]["yield"]) == (["yield"], 5)


def compute_sum_residual(value):
    return sum(value) - 1


def test_the_options_of_the_fitness_are_restored():
    bounds = [(0, 1)] * 2
    options = {"tolerance": 0.1, "reference": {"a": 9, "b": 8}, "noisy": True}
    Search(bounds, {"a": "min", "b": "min"}, equality=compute_sum_residual, out="lab", **options)
    with pytest.raises(InputError, match=r"Search.open\(path, space, equality=\.\.\.\)"):
        Search.open("lab", bounds)
    for name, value in {"tolerance": 0.2, "reference": [1, 1], "noisy": False}.items():
        with pytest.raises(InputError, match=f"Cannot change {name}"):
            Search.open("lab", bounds, equality=compute_sum_residual, **{name: value})
    Search.open("lab", bounds, equality=compute_sum_residual, **options)
    search = Search.open("lab", bounds, equality=compute_sum_residual)
    search.add([0.5, 0.55], (1, 2))
    result = search.result
    assert (result.feasible, result.reference, result.noisy) == (True, [9, 8], True)


def keep_genes(genes):
    return (genes,)


def test_an_operator_that_must_be_passed_again_is_named():
    Search([(0, 1)], "min", mutation=keep_genes, out="lab").ask(1)
    with pytest.raises(InputError, match=r"Search.open\(path, space, mutation=\.\.\.\)"):
        Search.open("lab", [(0, 1)])
    assert len(Search.open("lab", [(0, 1)], mutation=keep_genes).pending) == 1


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_exports_match_the_state_after_every_call():
    space = {"seconds": Real(0, 1), "failure": Real(0, 1)}
    search = Search(space, "min", evaluations=6, seed=1, out="lab")

    def assert_exports_match():
        result, exported = search.result, json.loads(Path("lab/result.json").read_text())
        assert exported | {"seconds": 0} == result.as_dict() | {"seconds": 0}
        rows = read_csv("lab/evaluations.csv")
        for name in ("seconds", "failure", "fitness"):
            assert [float(row[name]) for row in rows] == [row[name] for row in result.evaluated]
        assert all(row["run_failure"] == "" and row["run_seconds"] for row in rows)

    while candidates := search.ask(3):
        for candidate in reversed(candidates):
            info = {"note": "late"} if candidate.id == 4 else {}
            search.tell(candidate.id, Evaluation(candidate.value["seconds"], info=info))
            assert_exports_match()
    for score in (-1, -2):
        search.add({"seconds": 0.5, "failure": -score / 4}, score)
        assert_exports_match()
    assert (open_run("lab").stop_reason, open_run("lab").fitness) == ("evaluations", -2)
    search = Search.open("lab", space, evaluations=9)
    assert_exports_match()
    assert "evaluations = 9" in Path("lab/settings.toml").read_text()


def test_two_scores_for_one_solution_give_their_mean():
    search = Search([(0, 1)], "min", out="lab")
    for score in (5, 9):
        search.add([0.5], score)
    for result in (search.result, open_run("lab"), Search.open("lab", [(0, 1)]).result):
        assert (result.fitness, result.noisy) == (7, True)


@pytest.mark.parametrize("options", [{}, {"noisy": False}, {"algorithm": "steady-state"}])
def test_a_saved_search_can_be_declared_noisy(options):
    search = Search([(0, 1)], "max", evaluations=20, seed=1, out="lab", **options)
    for candidate in search.ask(4):
        search.tell(candidate.id, candidate.value[0])
    pending = search.ask(2)
    with pytest.raises(InputError, match="has changed: the genome"):
        Search.open("lab", [(0, 2)], noisy=True)
    assert not Search.open("lab", [(0, 1)]).result.noisy
    assert Search.open("lab", [(0, 1)], noisy=True).pending == pending
    search = Search.open("lab", [(0, 1)])
    while not search.done:
        for candidate in search.pending or search.ask():
            search.tell(candidate.id, candidate.value[0])
    assert (search.result.noisy, search.result.evaluations) == (True, 20)


@pytest.mark.parametrize(
    ("saved", "changed"),
    [("max", "min"), (["min", "max"], ["max", "min"]), ({"yield": "max"}, {"cost": "max"})],
)
def test_open_accepts_only_the_saved_direction(saved, changed):
    pending = Search([(0, 1)], saved, out="lab").ask(2)
    assert Search.open("lab", [(0, 1)], direction=saved).pending == pending
    with pytest.raises(InputError, match="Cannot change direction"):
        Search.open("lab", [(0, 1)], direction=changed)

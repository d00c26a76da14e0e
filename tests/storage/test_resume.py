"""A resumed run equals an uninterrupted one, and a changed problem is detected."""

import operator
import random
import shutil
import sqlite3
import sys
import time
import zlib
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import (
    ENGINES,
    compute_sphere,
    create_problem,
    get_outcome,
    read_lines,
    record_calls,
    run_cli,
    run_cli_json,
    write_fitness_plugin,
    write_plugin,
)

import ga_plugins
from ga_plugins import (
    Choice,
    Genome,
    InputError,
    Int,
    Interrupted,
    Minimize,
    Mixed,
    Operator,
    Pareto,
    Permutation,
    Real,
    Reals,
    RunError,
    Tree,
    open_run,
    resume,
    run,
)

SAMPLES = Path(__file__).parents[1] / "samples"
REAL_GENOME = Reals(4, -1, 1)
SINGLE_OBJECTIVE = Minimize(compute_sphere)
BI_OBJECTIVE = Pareto(lambda x: (x[0], compute_sphere(x)), ["max", "min"])
SINGLE_OBJECTIVE_ALGORITHMS = [
    "simple",
    "mu-plus-lambda",
    "mu-comma-lambda",
    "truncation",
    "brood:children=3",
]


def add_gaussian_noise(genes, rng):
    genes += np.random.normal(size=genes.shape) / 10


class MoveSequence(Genome):
    kind = "sequence"

    def sample(self):
        return [(random.choice("ab"), frozenset([random.randrange(9)])) for _ in range(4)]


CASES = [
    (MoveSequence(), Minimize(lambda x: len(set(x)) + sum(min(cost) for _, cost in x)), {}),
    *[
        (REAL_GENOME, SINGLE_OBJECTIVE, {"algorithm": algorithm, "engine": engine})
        for algorithm in SINGLE_OBJECTIVE_ALGORITHMS
        for engine in ENGINES
    ],
    *[
        (REAL_GENOME, BI_OBJECTIVE, {"algorithm": algorithm})
        for algorithm in ("nsga2", "nsga3", "spea2", "simple")
    ],
    (REAL_GENOME, BI_OBJECTIVE, {"engine": "array"}),
    (REAL_GENOME, BI_OBJECTIVE, {"algorithm": "mu-plus-lambda", "cxpb": 0.3, "mutpb": 0.2}),
    (REAL_GENOME, SINGLE_OBJECTIVE, {"algorithm": "cma"}),
    (REAL_GENOME, SINGLE_OBJECTIVE, {"algorithm": "mu-comma-lambda", "mutation": "mutESLogNormal"}),
    (
        REAL_GENOME,
        SINGLE_OBJECTIVE,
        {"engine": "array", "mutation": Operator(add_gaussian_noise, vectorized=True)},
    ),
    (REAL_GENOME, SINGLE_OBJECTIVE, {"stagnation": 1000, "mutation": "mutGaussian", "cache": True}),
    (
        REAL_GENOME,
        Minimize(lambda x: compute_sphere(x) + random.gauss(0, 1), noisy=True),
        {"engine": "array"},
    ),
    (REAL_GENOME, Minimize(lambda x: x[:, 0] + np.random.rand(len(x)), vectorized=5), {}),
    (REAL_GENOME, Minimize(lambda x: 1 / (x[0] > -0.5), violation=sum), {"on_error": "skip"}),
    (Permutation("abcdefg"), Minimize(lambda x: x.index("a")), {"crossover": "cxCycle"}),
    (
        Mixed(n=Int(0, 9), r=Real(0.1, 9, log=True), c=Choice([None, "a"])),
        Minimize(lambda x: x["n"] + x["r"]),
        {},
    ),
    (Tree([operator.add, operator.mul], ["x"], (-1, 1)), Minimize(lambda f: abs(f(2) - 7)), {}),
]


@pytest.mark.parametrize(("genome", "fitness", "settings"), CASES)
def test_extending_a_run_equals_a_fresh_run_of_the_larger_budget(genome, fitness, settings):
    problem_class = create_problem(genome, fitness)
    object_settings = {key: value for key, value in settings.items() if key == "mutation"}
    settings = {"population": 12, "seed": 1, **settings}
    run(problem_class, evaluations=7, out="run", **settings)
    resume("run", problem_class, evaluations=200, **object_settings)
    extended = get_outcome(resume("run", problem_class, evaluations=300, **object_settings))
    assert extended == get_outcome(run(problem_class, evaluations=300, **settings))
    assert extended == get_outcome(open_run("run"))


@pytest.mark.parametrize("engine", ENGINES)
def test_no_evaluation_is_repeated_and_a_finished_run_is_reported(engine, caplog):
    function, log = record_calls(compute_sphere)
    problem_class = create_problem(REAL_GENOME, Minimize(function, noisy=False))
    run(problem_class, evaluations=200, population=30, engine=engine, out="run")
    extended = resume("run", problem_class, evaluations=300)
    assert len(log) == 301 and "finished" not in caplog.text
    for budget in ({}, {"evaluations": 250}):
        assert get_outcome(resume("run", problem_class, **budget)) == get_outcome(extended)
    assert len(log) == 301 and caplog.text.count("already finished") == 2


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("interrupted_call", [1, 5, 31, 150])
def test_an_interrupted_run_resumes(engine, interrupted_call):
    calls = []

    def compute_fitness(x):
        calls.append(x)
        if len(calls) == interrupted_call:
            raise KeyboardInterrupt
        return compute_sphere(x)

    problem_class = create_problem(REAL_GENOME, Minimize(compute_fitness))
    settings = {"population": 30, "generations": 9, "engine": engine, "seed": 1}
    with pytest.raises(Interrupted) as raised:
        run(problem_class, out="run", **settings)
    assert raised.value.result.stop_reason == open_run("run").stop_reason == "interrupted"
    assert get_outcome(resume("run", problem_class)) == get_outcome(run(problem_class, **settings))


def test_the_lineage_survives_a_resume():
    run("weasel", lineage=True, evaluations=9500, seed=1, out="run")
    assert resume("run", evaluations=10**6).summary == run("weasel", lineage=True, seed=1).summary


def test_a_run_that_stopped_at_a_failure_resumes_with_skip():
    file = write_fitness_plugin("p.py", "Ints(1, 0, 99)", "return 1 / (x[0] % 10)")
    settings = {"generations": 5, "seed": 1}
    with pytest.raises(RunError):
        run(file, out="run", **settings)
    assert get_outcome(resume("run", on_error="skip")) == get_outcome(
        run(file, on_error="skip", **settings)
    )


@pytest.mark.parametrize(
    ("file", "old", "new", "expected_message", "best"),
    [
        ("p.py", "- goal", "- goal - 1", "the code in p.py", 7),
        ("p.py", "0, 9", "0, 4", "the genome", 4),
        ("goal.txt", "5", "2", "the file goal.txt", 3),
        ("shifts.py", "1", "-2", "the code in shifts.py", 3),
    ],
)
def test_a_change_is_named_and_rejected_unless_allowed(file, old, new, expected_message, best):
    Path("goal.txt").write_text("5")
    Path("shifts.py").write_text("SHIFT = 1")
    body = "print(x, file=open('calls', 'a'))\nreturn abs(x[0] - goal - SHIFT)"
    write_fitness_plugin("p.py", "Ints(1, 0, 9)", body)
    with open("p.py", "a") as plugin:
        plugin.write("from shifts import SHIFT\ngoal = int(open('goal.txt').read())\n")
    assert run_cli_json("run", "p.py", "--generations", 2, "--seed", 1, "--out", "run")["best"] == [
        6
    ]
    Path(file).write_text(Path(file).read_text().replace(old, new))
    call_count = len(read_lines("calls"))
    assert expected_message in run_cli("resume", "run", "--generations", 30, status=2).stderr
    assert len(read_lines("calls")) == call_count
    result = run_cli_json("resume", "run", "--generations", 30, "--allow-changes")
    assert (result["best"], result["fitness"]) == ([best], 2 if best == 4 else 0)


def test_a_comment_is_not_a_change_but_a_closure_a_parameter_and_a_table_are(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    run(write_fitness_plugin("p.py", "Bits(3)", "return sum(x)"), generations=1, out="file")
    Path("p.py").write_text("# a remark\n" + Path("p.py").read_text())
    assert resume("file", generations=2).generations == 2

    def create_target_problem(goal):
        return create_problem(REAL_GENOME, Minimize(lambda x: abs(x[0] - goal)))

    run(create_target_problem(0.5), generations=1, out="closure")
    assert resume("closure", create_target_problem(0.5), generations=2).generations == 2
    with pytest.raises(InputError, match="the variable goal"):
        resume("closure", create_target_problem(0.25), generations=3)
    with pytest.raises(InputError, match="Pass it again"):
        resume("closure")

    Path("t.csv").write_text("a,b\n1,2\n2,4\n3,7\n")
    run("parrot", data="t.csv", generations=1, out="table")
    with pytest.raises(InputError, match="the parameter step"):
        resume("table", step=0.5)
    with pytest.raises(InputError, match="Cannot change seed on resume"):
        resume("table", seed=5)
    Path("t.csv").write_text("a,b\n1,2\n2,4\n3,6\n")
    with pytest.raises(InputError, match=r"the file .*t\.csv"):
        resume("table")


def test_a_front_from_before_a_change_is_discarded():
    def create_shifted_problem(offset):
        return create_problem(REAL_GENOME, Pareto(lambda x: (x[0] + offset, x[0]), ["min", "max"]))

    run(create_shifted_problem(0), algorithm="simple", population=12, generations=2, out="run")
    resume("run", create_shifted_problem(100), allow_changes=True)
    front = resume("run", create_shifted_problem(100), generations=3).front
    assert all(entry["fitness"][0] == entry["value"][0] + 100 for entry in front)


def test_an_attribute_that_the_fitness_reads_is_part_of_the_problem():
    config = SimpleNamespace(offset=0)
    problem_class = create_problem(REAL_GENOME, Minimize(lambda x: x[0] + config.offset))
    run(problem_class, generations=1, out="run")
    config.offset = 100
    with pytest.raises(InputError, match=r"config\.offset"):
        resume("run", problem_class, generations=2)


def test_a_moved_project_resumes_on_its_own_files_with_its_own_settings():
    Path("old").mkdir()
    Path("old/goal.txt").write_text("7")
    source = """
        import dataclasses, pathlib

        def return_parents(first, second):
            return first, second

        @dataclasses.dataclass(frozen=True)
        class Capped:
            file: pathlib.Path
            cap: int | None = 5
            ga_individual = hookimpl(lambda self: Ints(1, 0, self.cap or 9))
            ga_defaults = hookimpl(lambda self: {"crossover": return_parents})

            @hookimpl
            def ga_fitness(self):
                goal = int(self.file.read_text())
                return Minimize(lambda x: abs(x[0] - goal))
    """
    write_plugin("old/p.py", source)
    options = ["--file", "goal.txt", "--cap", "none", "--mutpb", ".5", "--generations", "09"]
    options += ["--seed", 1]
    assert run_cli_json("run", "p.py", *options, "--out", "run", cwd="old")["best"] == [7]
    assert run_cli_json("run", "old/p.py", "--config", "old/run/settings.toml")["best"] == [7]
    shutil.copytree("old", "copy")
    Path("copy/goal.txt").write_text("2")
    assert "the file goal.txt" in run_cli("resume", "copy/run", status=2).stderr
    Path("old").rename("new")
    assert run_cli_json("resume", "new/run", "--generations", 12)["generations"] == 12


def test_the_output_directory_reproduces_the_run_and_lists_each_slow_evaluation():
    file = write_fitness_plugin("p.py", "Ints(2, 0, 9)", "time.sleep(0.002)\nreturn x[0] / x[1]")
    result = run(file, population=10, evaluations=35, on_error="skip", start=[[1, 0]], out="run")
    assert get_outcome(run(file, config="run/settings.toml")) == get_outcome(result)
    csv_lines = read_lines("run/evaluations.csv")
    assert len(csv_lines) == 36 and csv_lines[0] == "evaluation,value,fitness,seconds,failure"
    assert csv_lines[1].startswith('1,"[1, 0]",,0.0') and "ZeroDivisionError" in csv_lines[1]
    history = np.genfromtxt("run/history.csv", delimiter=",", names=True)
    assert history["mean"].tolist() == [row["mean"] for row in result.history]
    assert "deap" in Path("run/versions.json").read_text()


def test_text_in_a_table_of_evaluations_is_not_a_formula():
    run("weasel", target="=1+1", start=["=1+1"], cache=True, out="run")
    assert read_lines("run/evaluations.csv")[1].startswith("1,'=1+1,4.0,")


def test_nothing_is_overwritten_and_python_saves_only_when_asked():
    assert run("weasel", target="a").directory is None and not list(Path().iterdir())
    run("weasel", target="a", out="run")
    with pytest.raises(InputError, match="never overwritten"):
        run("weasel", out="run")
    assert open_run("run").best == "a"


def test_a_damaged_or_later_run_is_rejected_and_a_pickle_is_never_loaded():
    with pytest.raises(InputError, match="not a saved run"):
        open_run(".")
    run("weasel", target="a", out="run")
    np.save("objects.npy", np.array([time.time], object))
    with closing(sqlite3.connect("run/run.db")) as db, db:
        data = Path("objects.npy").read_bytes()
        db.execute("UPDATE state SET data = ?, checksum = ?", [data, zlib.crc32(data)])
    with pytest.raises(InputError, match="damaged"):
        open_run("run")
    with closing(sqlite3.connect("run/run.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="a later release"):
        open_run("run")
    Path("run/run.db").write_text("not a database, " * 100)
    with pytest.raises(InputError, match="Cannot open the run"):
        resume("run")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_saved_sample_of_each_format_opens_and_resumes(engine, version):
    shutil.copytree(SAMPLES / f"run-{version}", "sample")
    saved = open_run(f"sample/{engine}")
    assert (saved.evaluations, saved.settings["seed"], len(saved.population)) == (50, 1, 8)
    assert saved.fitness == sum(abs(i - "abcde".index(x)) for i, x in enumerate(saved.best))
    assert [row["generation"] for row in saved.history] == list(range(saved.generations + 1))
    assert "Found a fitness" in run_cli("report", f"sample/{engine}", "--format", "markdown").stdout
    extended = resume(f"sample/{engine}", evaluations=600)
    assert extended.history[: len(saved.history)] == saved.history and extended.best == list(
        "abcde"
    )


@pytest.mark.parametrize("version", [2, 3])
def test_the_saved_samples_of_auto_and_of_a_search_resume(version):
    shutil.copytree(SAMPLES / f"run-{version}", "sample")
    saved_rows = open_run("sample/auto").evaluated
    resumed = resume("sample/auto", evaluations=600)
    assert len(saved_rows) >= 40 and resumed.evaluated[: len(saved_rows)] == saved_rows
    assert len(resumed.evaluated) == resumed.evaluations
    assert len({tuple(row["value"]) for row in resumed.evaluated}) == 120  # every permutation
    assert resumed.evaluations <= 120 + 3  # auto repeats up to three, to test for noise

    search = ga_plugins.Search.open("sample/lab", [(0, 1)] * 2)
    assert [candidate.id for candidate in search.pending] == [2]
    assert (search.result.evaluations, search.result.info) == (2, {"day": 1})
    while candidates := search.pending or search.ask(3):
        for candidate in candidates:
            search.tell(candidate.id, compute_sphere(candidate.value))
    result = open_run("sample/lab")
    assert (result.evaluations, len(result.evaluated), result.evaluated[0]["day"]) == (20, 20, 1)

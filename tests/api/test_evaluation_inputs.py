"""A resume refuses a change of what the fitness reads or runs, and ignores what it writes."""

import functools
import os
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest

from ga_plugins import Bits, InputError, maximize
from ga_plugins.runner.evaluation import evaluator


def maximize_resumably(fitness, evaluations=6, **settings):
    return maximize(
        fitness, Bits(4), evaluations=evaluations, seed=1, out="run", resume=True, **settings
    )


def read_weight():
    return float(Path("input.txt").read_text())


def run_command(command, **options):
    return float(subprocess.check_output(command, **options))


def execute_source(source):
    namespace = {"np": np, "os": os}
    exec(source, namespace)
    return namespace["f"]


@pytest.mark.parametrize(
    ("file_name", "content", "read_input"),
    [
        ("input.txt", "{}", read_weight),
        ("input.txt", "{}", functools.cache(read_weight)),
        ("input.txt", "{}", lambda: float(np.loadtxt("input.txt"))),
        ("input.txt", "{}", lambda: os.system("cat<input.txt>/dev/null")),
        ("model.sh", "echo {}", lambda: run_command(["sh", "model.sh"])),
        ("model.sh", "echo {}", lambda: run_command("sh model.sh | cat", shell=True)),
        ("bin/model", "#!/bin/sh\necho {}", lambda: run_command(["./model"], cwd="bin")),
        ("model.py", "print({})", lambda: run_command([sys.executable, "-S", "model.py"])),
        ("model.py", "weight = {}", lambda: runpy.run_path("model.py")["weight"]),
    ],
)
def test_a_changed_file_is_refused_although_the_best_score_is_equal(file_name, content, read_input):
    def compute_score(x):
        return 0 * read_input() + sum(x)

    path = Path(file_name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(content.format(1))
    path.chmod(0o700)
    maximize_resumably(compute_score, 3)
    assert maximize_resumably(compute_score).evaluations == 6
    path.write_text(content.format(2))
    for evaluations in (6, 9):
        with pytest.raises(InputError, match=f"changed: the file .*{path.name}\\.\\s"):
            maximize_resumably(compute_score, evaluations)


@pytest.mark.parametrize("settings", [{}, {"workers": 2}, {"algorithm": "simple"}])
def test_a_file_is_compared_again_after_a_change_was_allowed(settings):
    fitness = execute_source(
        "from pathlib import Path\n"
        "def f(x): return sum(x) + (0 * len(Path('input.txt').read_text()) if x[0] else 0)"
    )
    Path("input.txt").write_text("1")
    maximize_resumably(fitness, 8, **settings)
    Path("input.txt").write_text("2")
    with pytest.raises(InputError, match=r"input\.txt"):
        maximize_resumably(fitness, 12, **settings)
    maximize_resumably(fitness, 12, allow_changes=True, **settings)
    Path("input.txt").write_text("3")
    with pytest.raises(InputError, match=r"input\.txt"):
        maximize_resumably(fitness, 12, **settings)


def test_a_changed_sqlite_database_is_refused_after_the_run_has_finished():
    def execute_sql(statement):
        with closing(sqlite3.connect("prices.db")) as connection, connection:
            return connection.execute(statement).fetchone()

    def compute_score(x):
        return sum(x) * execute_sql("SELECT * FROM prices")[0]

    execute_sql("CREATE TABLE prices AS SELECT 1 AS price")
    maximize_resumably(compute_score)
    execute_sql("UPDATE prices SET price = 2")
    with pytest.raises(InputError, match=r"the file .*prices\.db"):
        maximize_resumably(compute_score)


@pytest.mark.parametrize("has_old_outputs", [False, True])
def test_files_that_the_fitness_or_its_program_writes_are_no_change(has_old_outputs):
    def compute_score(x):
        Path("request.txt").write_text(str(sum(x)))
        subprocess.run(["sh", "model.sh", "request.txt", "log.txt"], check=True)
        return float(Path("response.txt").read_text())

    Path("model.sh").write_text("cat $1 > response.txt; echo done >> $2")
    output_paths = list(map(Path, ["request.txt", "response.txt", "log.txt"]))
    for path in output_paths if has_old_outputs else []:
        path.write_text("old")
    maximize_resumably(compute_score)
    for path in output_paths:
        path.unlink()
    assert maximize_resumably(compute_score, 9).evaluations == 9


def test_a_deleted_temporary_directory_is_no_change():
    for evaluations in (6, 9):
        with TemporaryDirectory() as directory:
            path = Path(directory, "input.txt")
            path.write_text("1")
            result = maximize_resumably(lambda x, path=path: float(path.read_text()), evaluations)
    assert result.evaluations == 9


def test_later_evaluations_are_not_recorded(monkeypatch):
    recorded_row_counts = []
    call_with_recording = evaluator.call_with_recording

    def count_rows(function, job):
        recorded_row_counts.append(len(job.batch))
        return call_with_recording(function, job)

    monkeypatch.setattr(evaluator, "call_with_recording", count_rows)
    maximize(sum, Bits(30), algorithm="simple", population=10, evaluations=500, out="run")
    assert 100 <= sum(recorded_row_counts) < 110


@pytest.mark.parametrize(
    ("size", "assignment"),
    [
        (5, "p[:4] = x"),
        (500, "p[:4] = x"),
        (500, "p[0] = x[0]"),
        (5, "p[:len(x)] = x"),
        (5, "for i in range(4): p[i] = x[i]"),
        (5, "np.copyto(p[:4], x)"),
    ],
)
def test_a_constant_beside_the_written_elements_of_an_array_is_compared(size, assignment):
    source = f"p = np.zeros({size})\np[4] = @@\ndef f(x):\n {assignment}\n return p[:4].sum()"
    fitness = execute_source(source.replace("@@", "1"))
    maximize_resumably(fitness)
    assert maximize_resumably(fitness, 8).evaluations == 8
    assert maximize_resumably(fitness, 10).evaluations == 10
    assert maximize_resumably(execute_source(source.replace("@@", "1")), 12).evaluations == 12
    with pytest.raises(InputError, match=r"changed: the variable p\."):
        maximize_resumably(execute_source(source.replace("@@", "2")), 12)


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return len(os.environ['GA_TOKEN'])",
        "def f(x): return len(os.environ.get('GA_TOKEN', ''))",
        "def f(x): return len(os.getenv('GA_TOKEN'))",
        "from os import environ\ndef f(x): return len(environ['GA_TOKEN'])",
        "def f(x):\n from os import getenv\n return len(getenv('GA_TOKEN', ''))",
    ],
)
def test_an_environment_variable_is_compared_and_its_value_is_not_saved(source, monkeypatch):
    monkeypatch.setenv("GA_TOKEN", "first-value")
    maximize_resumably(execute_source(source))
    assert not any(b"first-value" in path.read_bytes() for path in Path("run").iterdir())
    monkeypatch.setenv("GA_UNUSED", "1")
    assert maximize_resumably(execute_source(source), 8).evaluations == 8
    monkeypatch.setenv("GA_TOKEN", "other-value")
    with pytest.raises(InputError, match=r"changed: the environment variable GA_TOKEN\."):
        maximize_resumably(execute_source(source), 8)


@pytest.mark.parametrize(
    "statement",
    ["print(x, BUDGET)", "print(f'{x} of {BUDGET:d}', flush=True)", "print(CONFIG['budget'])"],
)
def test_a_budget_that_the_fitness_only_prints_is_no_change(statement):
    source = f"BUDGET = @@\nCONFIG = {{'budget': BUDGET}}\ndef f(x):\n {statement}\n return sum(x)"
    maximize_resumably(execute_source(source.replace("@@", "6")))
    assert maximize_resumably(execute_source(source.replace("@@", "9")), 9).evaluations == 9


@pytest.mark.parametrize(
    "statement",
    ["print(K); y = K", "print(y := K)", "print(K, file=None)", "print(x.count(K))", "print(), K"],
)
def test_a_printed_variable_with_another_use_is_compared(statement):
    source = f"K = @@\ndef f(x):\n {statement}\n return sum(x)"
    maximize_resumably(execute_source(source.replace("@@", "1")))
    with pytest.raises(InputError, match="the variable K"):
        maximize_resumably(execute_source(source.replace("@@", "2")))

"""A resume detects a changed problem, and paths do not depend on its working directory."""

import os
import sqlite3
from contextlib import closing
from functools import partial

import pytest
from helpers import (
    run_cli,
    write_fitness_plugin,
)

import ga_plugins as ga
from ga_plugins import (
    Bits,
    InputError,
    resume,
    run,
)


def test_resume_detects_any_change_of_the_scores():
    with closing(sqlite3.connect("data.connection")) as connection, connection:
        connection.execute("CREATE TABLE t AS SELECT 9 AS weight")
    body = """
    import sqlite3
    return -sum(x) * sqlite3.connect("data.connection").execute("SELECT * FROM t").fetchone()[0]
    """
    run(write_fitness_plugin("p.py", "Bits(10)", body), evaluations=50, out="file")
    with closing(sqlite3.connect("data.connection")) as connection, connection:
        connection.execute("UPDATE t SET weight = 1")
    with pytest.raises(InputError, match="has changed"):
        resume("file", evaluations=99)
    assert resume("file", evaluations=400, allow_changes=True).fitness == -10

    def compute_weighted_sum(x, weight):
        return weight * sum(x)

    ga.maximize(partial(compute_weighted_sum, weight=9), Bits(10), evaluations=50, out="script")
    with pytest.raises(InputError, match="has changed"):
        ga.maximize(
            partial(compute_weighted_sum, weight=1),
            Bits(10),
            evaluations=99,
            out="script",
            resume=True,
        )


def test_paths_are_relative_to_the_initial_working_directory():
    os.mkdir("elsewhere")
    file = write_fitness_plugin(
        "p.py",
        "os.chdir('elsewhere') or Bits(4)",
        "os.chdir('..' if os.path.exists('../p.py') else 'elsewhere')\nreturn sum(x)",
    )
    run_cli("run", file, "--out", "run")
    assert ga.open_run("run").fitness == 0 and not os.listdir("elsewhere")

"""Resume after signals to real processes, and after a full disk."""

import os
import random
import signal
import time

import pytest
from helpers import (
    ENGINES,
    get_outcome,
    posix,
    read_lines,
    run_cli,
    start_cli,
    wait_until,
    write_fitness_plugin,
)

from ga_plugins import open_run, resume, run

FITNESS_BODY = """
    print(x, file=open("calls", "a"))
    time.sleep(0.002)
    return sum(gene * gene for gene in x) + random.random()
"""


def format_options(settings):
    return [part for name, value in settings.items() for part in (f"--{name}", value)]


def count_calls():
    return len(read_lines("calls"))


def test_twenty_kills_at_random_moments_repeat_only_the_running_evaluations():
    file = write_fitness_plugin("p.py", "Reals(3, -1, 1)", FITNESS_BODY)
    settings = {"population": 12, "evaluations": 1500, "seed": 1}
    rng = random.Random(0)
    for kill_index in range(20):
        target_count = count_calls() + rng.randint(1, 40)
        process = start_cli(
            *(
                ["resume", "run"]
                if kill_index
                else ["run", file, "--out", "run", *format_options(settings)]
            )
        )
        wait_until(lambda target_count=target_count: count_calls() >= target_count)
        time.sleep(rng.random() * 0.003)
        process.kill()
        process.communicate()
    resumed = resume("run")
    assert 1500 <= count_calls() <= 1500 + 20 + 20 * 10  # a resume scores the noisy best again
    assert get_outcome(resumed) == get_outcome(run(file, **settings))
    assert len(read_lines("run/evaluations.csv")) == 1501


@pytest.mark.parametrize("engine", ENGINES)
def test_a_kill_in_the_middle_of_a_write_leaves_the_state_before_it(engine):
    file = write_fitness_plugin("p.py", "Reals(3, -1, 1)", "return sum(x)")
    settings = {"population": 3000, "generations": 4, "seed": 1, "engine": engine}
    killer_source = """
import os, sqlite3
from ga_plugins import hookimpl
from ga_plugins.storage import database

WRITES = iter(range(9))

def open_connection(*arguments, original=database.open_connection, **options):
    connection = original(*arguments, **options)
    connection.execute("PRAGMA cache_size=1")  # so that half a transaction reaches the disk
    connection.set_trace_callback(
        lambda sql: "INTO history" in sql and next(WRITES) and os.kill(os.getpid(), 9)
    )
    return connection

database.open_connection = open_connection
ga_finish = hookimpl(lambda: None)
"""
    with open("killer.py", "w") as extension:
        extension.write(killer_source)
    run_cli(
        "run",
        file,
        "--extension",
        "killer.py",
        "--out",
        "run",
        *format_options(settings),
        status=9 if os.name == "nt" else -9,
    )
    assert (open_run("run").generations, open_run("run").stop_reason) == (0, "unfinished")
    with open("killer.py", "w") as extension:
        extension.write("import ga_plugins\nga_finish = ga_plugins.hookimpl(lambda: None)")
    assert get_outcome(resume("run")) == get_outcome(run(file, **settings))


@pytest.mark.parametrize(("signal_name", "workers"), [("SIGINT", 1), ("SIGINT", 2), ("SIGTERM", 2)])
@posix
def test_a_signal_prints_the_best_so_far_and_the_resume_command(signal_name, workers):
    body = FITNESS_BODY.replace("0.002", "60 if os.path.exists('hang') else 0.002")
    file = write_fitness_plugin("p.py", "Reals(3, -1, 1)", body)
    settings = {"population": 20, "evaluations": 1000, "seed": 1}
    process = start_cli(
        "run", file, "--out", "my run", "--workers", workers, *format_options(settings)
    )
    wait_until(lambda: count_calls() >= 30)
    with open("hang", "w"):
        assert "Another process" in run_cli("resume", "my run", status=2).stderr
    process.send_signal(getattr(signal, signal_name))
    stdout, stderr = process.communicate(timeout=30)  # far less than the evaluation in flight needs
    assert process.returncode == 130 and stdout.startswith("best ")
    assert stderr == "To go on: ga-plugins resume 'my run'\n"
    os.remove("hang")
    assert get_outcome(resume("my run", workers=4)) == get_outcome(run(file, workers=4, **settings))


@posix
def test_a_full_disk_stops_the_run_and_loses_nothing():
    file = write_fitness_plugin("p.py", "Reals(3, -1, 1)", FITNESS_BODY)
    settings = {"population": 20, "evaluations": 300, "seed": 1}

    def limit_file_size():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    process = run_cli(
        "run", file, "--out", "run", *format_options(settings), status=1, preexec_fn=limit_file_size
    )
    assert "Cannot save to run" in process.stderr and "ga-plugins resume run" in process.stderr
    assert "Traceback" not in process.stderr and process.stdout.startswith("best ")
    resumed = resume("run")
    assert (
        count_calls() <= 301 + 10 + 10
    )  # the noisy best is scored again on resuming and at the end
    assert get_outcome(resumed) == get_outcome(run(file, **settings))

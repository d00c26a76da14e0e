import os
import random
import subprocess
import sys
import threading
from pathlib import Path
from random import gauss

import numpy as np
import psutil
import pytest
from helpers import (
    ENGINES,
    compute_sphere,
    create_problem,
    get_outcome,
    read_lines,
    run_cli,
    run_cli_json,
    start_cli,
    wait_until,
    write_fitness_plugin,
    write_plugin,
)

import ga_plugins
from ga_plugins import Bits, InputError, Minimize, Reals, RunError, run, spread
from ga_plugins.runner.executors.process import IMPORT_ROOT


def score_with_noise(x):
    # `gauss` is bound to the generator, and a pickled copy of that would repeat itself.
    return compute_sphere(x) + gauss(0, 1) + random.random() + np.random.normal()


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    "fitness",
    [
        Minimize(lambda x: score_with_noise(x) + gauss(0, 1)),
        Minimize(lambda genes: genes[:, 0] + np.random.rand(len(genes)), vectorized=7),
    ],
)
def test_one_seed_gives_one_result_for_any_number_of_workers(engine, fitness):
    plugin = create_problem(Reals(3, -1, 1), fitness)
    settings = {"engine": engine, "seed": 1, "population": 40, "generations": 12}
    assert get_outcome(run(plugin, **settings)) == get_outcome(run(plugin, workers=2, **settings))


def test_one_seed_gives_one_result_for_any_hash_seed():
    write_fitness_plugin(
        "p.py", "Permutation(set('abcdef'))", "return x.index('a') + random.random()"
    )
    settings = ["run", "p.py", "--seed", 1, "--generations", 4, "--no-save"]
    first = run_cli_json(*settings, env={"PYTHONHASHSEED": "1"})
    second = run_cli_json(*settings, "--workers", 2, env={"PYTHONHASHSEED": "2"})
    assert (first["best"], first["fitness"]) == (second["best"], second["fitness"])


def test_only_the_solution_that_crashes_or_times_out_fails():
    body = """
        if x == [7]: os._exit(9)
        if x == [8]: time.sleep(60)
        return (x[0] - 3) ** 2
    """
    file = write_fitness_plugin("p.py", "Ints(1, 0, 9)", body)
    initial_children = psutil.Process().children(recursive=True)
    settings = {"start": [[x] for x in range(10)], "population": 10, "generations": 0}
    result = run(file, workers=2, timeout=0.5, on_error="skip", retries=1, **settings)
    assert result.best == [3]
    assert {failure["value"][0]: failure["reason"] for failure in result.failed} == {
        7: "crashed its process (exit code 9)",
        8: "timed out after 0.5 s",
    }
    assert psutil.Process().children(recursive=True) == initial_children
    with pytest.raises(RunError, match=r"timed out.*\nThe value was \[8\]"):
        run(file, timeout=0.5, start=[[8]])


def test_a_crash_in_a_batch_of_fast_evaluations_is_traced_to_its_solution():
    body = "if x == [777]: os.kill(os.getpid(), 11)\nreturn x[0]"
    settings = {"start": [[x] for x in range(1000)], "population": 1000, "generations": 0}
    result = run(
        write_fitness_plugin("p.py", "Ints(1, 0, 999)", body),
        workers=2,
        on_error="skip",
        **settings,
    )
    assert [failure["value"] for failure in result.failed] == [[777]] and result.evaluations == 1000


def test_workers_load_the_problem_once_share_the_cache_and_use_one_thread():
    body = (
        "print(x, os.environ['OMP_NUM_THREADS'], file=open('calls', 'a'))\nprint('chat')\nreturn 1"
    )
    write_fitness_plugin(
        "p.py", "print('load', file=open('loads', 'a')) or Bits(4)", body, "noisy=False"
    )
    run_cli_json("run", "p.py", "--workers", 2, "--cache", "--generations", 50, "--seed", 1, env={})
    assert len(read_lines("loads")) == 3
    assert len(read_lines("calls")) == len(set(read_lines("calls"))) == 16
    assert all(line.endswith("] 1") for line in read_lines("calls"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux ends a worker that holds the GIL")
def test_workers_and_their_children_never_outlive_the_parent():
    body = """
        import subprocess
        child = subprocess.Popen(["sleep", "60"])
        print(os.getpid(), child.pid, file=open("pids", "a"))
        return sum(range(10**10))
    """
    parent = start_cli("run", write_fitness_plugin("p.py", "Bits(4)", body), "--workers", 2)
    wait_until(lambda: len(read_lines("pids")) == 2)
    descendants = [psutil.Process(int(pid)) for line in read_lines("pids") for pid in line.split()]
    parent.kill()
    parent.communicate(timeout=20)

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_until(lambda: not any(map(is_alive, descendants)), seconds=10)


def test_a_script_needs_no_main_guard():
    script = """
        import sys, ga_plugins
        print("started")
        goal = 3
        ga_individual = hookimpl(lambda: Ints(1, 0, 9))
        ga_fitness = hookimpl(lambda: Minimize(lambda x: abs(x[0] - goal)))
        print(ga_plugins.run(sys.modules[__name__], workers=2, generations=1, seed=1).best)
    """
    process = subprocess.run(
        [sys.executable, write_plugin("s.py", script)], capture_output=True, text=True
    )
    assert (process.stdout, process.stderr) == ("started\n[3]\n", "")


def test_a_dataclass_in_a_script_and_a_module_in_memory_reach_the_workers():
    write_fitness_plugin("edited.py", "Bits(2)", "return FACTOR")
    Path("s.py").write_text("""
from __future__ import annotations
import dataclasses, functools, pathlib, random, edited
from ga_plugins import Ints, Minimize, hookimpl, run

@dataclasses.dataclass(frozen=True)
class Near:
    file: pathlib.Path | None = None
    goal: int = 3
    noise = functools.cached_property(lambda self: random.random())
    ga_individual = hookimpl(lambda self: Ints(1, 0, 9))
    ga_fitness = hookimpl(lambda self: Minimize(lambda x: abs(x[0] - self.goal) + self.noise))

edited.FACTOR = 100
for plugin, parameters in ((Near, {"goal": "5"}), (Near(goal=4), {}), (edited, {})):
    one, two = (run(plugin, workers=n, seed=1, generations=2, **parameters) for n in (1, 2))
    assert one.history == two.history
    print(int(two.fitness), end=" ")
""")
    process = subprocess.run([sys.executable, "s.py"], capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("0 0 100 ", "")


@pytest.mark.parametrize(
    ("genome", "expected"),
    [("Permutation(list(set('abcdefghijklmn')))", "the genome"), ("Bits(3)", "the variable W")],
)
def test_a_problem_that_loads_differently_each_time_is_rejected(genome, expected):
    with open(write_fitness_plugin("p.py", genome, "return W[0]"), "a") as file:
        file.write("import numpy\nW = numpy.random.default_rng().normal(size=3)")
    assert expected in run_cli("run", "p.py", "--workers", 2, status=2, env={}).stderr
    assert expected in run_cli("check", "p.py", status=1, env={}).stdout
    run_cli("run", "p.py", "--generations", 1, "--out", "run", env={})
    assert expected in run_cli("resume", "run", "--generations", 2, status=2, env={}).stderr


def test_an_unpicklable_object_is_named():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent to a worker.*lock"):
        run(create_problem(Bits(2), Minimize(lambda x: lock.locked())), workers=2)


def test_spread_runs_tasks_in_other_processes_and_reports_their_errors():
    results = dict(spread(lambda x: (x * x, os.getpid(), Path.cwd()), range(9), workers=2))
    assert [results[x][0] for x in range(9)] == [x * x for x in range(9)]
    assert all(pid != os.getpid() and cwd == Path.cwd() for _, pid, cwd in results.values())
    with pytest.raises(RunError, match="ZeroDivisionError"):
        list(spread(lambda x: 1 / x, [0], workers=2))


def test_a_worker_imports_the_package_from_the_directory_of_its_parent():
    assert Path(IMPORT_ROOT, "ga_plugins", "__init__.py") == Path(ga_plugins.__file__)

"""`minimize`, `maximize`, and a fitness with several outputs."""

import csv
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import (
    ENGINES,
    compute_sphere,
    create_problem,
    read_lines,
    record_calls,
    run_cli,
    start_cli,
    wait_until,
    write_fitness_plugin,
)

import ga_plugins as ga
from ga_plugins import Evaluation, InputError, Pareto, Reals, maximize, minimize, resume, run

BOUNDS = [(-2, 2)] * 2


def test_function_receives_an_array_a_dict_or_the_decoded_solution():
    assert minimize(lambda x: (x - 1) @ (x - 1), BOUNDS, evaluations=300).best == pytest.approx(
        [1, 1], abs=1e-4
    )
    assert maximize(lambda x: x["n"], {"n": ga.Int(1, 9)}).best == {"n": 9}
    assert minimize(lambda x: x.index("b"), ga.Permutation(["a", "b"])).best == ["b", "a"]
    with pytest.raises(InputError, match="minimize"):
        run(compute_sphere)
    with pytest.raises(InputError) as error:
        minimize(compute_sphere, BOUNDS, algorithm="cma", mutpb=0.5)
    assert "mutpb" in str(error.value) and "--" not in str(error.value)


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize(
    "settings", [{}, {"workers": 2}, *({"engine": engine, "population": 40} for engine in ENGINES)]
)
def test_an_evaluation_names_its_constraints_and_keeps_its_outputs(vectorized, settings):
    def run_simulation(x):
        a, b = np.transpose(x)
        return Evaluation(
            a + b, violation={"disc": a * a + b * b - 2, "left": -9 - a}, info={"heat": 2 * a}
        )

    result = minimize(
        run_simulation, Reals(2, -2, 2), vectorized=vectorized, evaluations=2000, seed=1, **settings
    )
    assert result.feasible and result.fitness == pytest.approx(-2, abs=0.02)
    assert result.info == {"heat": 2 * result.best[0]}
    assert result.rows()[0].keys() == {"value", "fitness", "disc", "left", "heat"}
    assert all(row["heat"] == 2 * row["value"][0] for row in result.evaluated)


def test_an_equality_holds_within_its_tolerance_and_a_violated_constraint_is_named():
    result = minimize(
        lambda x: x**2 @ [1, 2, 3], [(0, 12)] * 3, equality=lambda x: x.sum() - 12, evaluations=999
    )
    assert (
        result.fitness == pytest.approx(864 / 11, rel=1e-4) and abs(result.best.sum() - 12) <= 1e-4
    )
    infeasible_result = minimize(
        compute_sphere, BOUNDS, violation=lambda x: {"far": 5 - x[0], "met": -1}, evaluations=300
    )
    assert not infeasible_result.feasible and infeasible_result.violated == {
        "far": pytest.approx(3)
    }


def test_feasible_only_never_evaluates_an_infeasible_solution():
    function, calls = record_calls(compute_sphere)
    minimize(function, BOUNDS, violation=lambda x: 1 - x[0], feasible_only=True, evaluations=300)
    assert calls and min(x[0] for x, _ in calls) >= 1


def test_named_objectives_appear_in_rows_pick_and_exports():
    fitness = Pareto(lambda x: {"life": x[0] ** 0.5, "mass": x[0]}, {"mass": "min", "life": "max"})
    result = run(create_problem(Reals(1, 0, 1), fitness), evaluations=2000, seed=1, out="run")
    assert result.pick()["mass"] == pytest.approx(0.25, abs=0.03)  # where sqrt(x) - x is largest
    assert result.pick(mass=9, life=1)["mass"] < result.pick(mass=1, life=9)["mass"]
    assert (
        read_lines("run/front.csv")[0] == "value,mass,life"
        and len(read_lines("run/front.csv")) == 101
    )
    assert "life (max)" in run_cli("report", "run", "--format", "markdown").stdout


def test_a_simulator_is_started_once_for_each_evaluation():
    Path("simulator.py").write_text(
        "import sys\nx = float(sys.argv[1])\nprint(x, file=open('starts', 'a'))\n"
        "print(x * x, 1 - x, 3 * x)"
    )

    def run_simulation(x):
        output = subprocess.check_output([sys.executable, "-S", "simulator.py", str(x[0])])
        mass, stress, heat = map(float, output.split())
        return Evaluation(mass, violation={"stress": stress}, info={"heat": heat})

    result = minimize(run_simulation, BOUNDS, evaluations=200, workers=2, out="run", seed=1)
    assert len(read_lines("starts")) == 200 and result.fitness == pytest.approx(1, abs=1e-3)
    rows = list(csv.DictReader(read_lines("run/evaluations.csv")))
    assert len(rows) == 200 and all(
        float(row["heat"]) == pytest.approx(3 - 3 * float(row["stress"])) for row in rows
    )


@pytest.mark.parametrize("algorithm", ["auto", "steady-state"])
@pytest.mark.usefixtures("short_model_time")
def test_asynchronous_workers_stay_busy(algorithm):
    def evaluate_with_varying_delay(x):
        start_time = time.time()
        time.sleep(0.6 if int(abs(x[0]) * 1e9) % 4 == 0 else 0.02)
        return Evaluation(
            compute_sphere(x), info={"start_time": start_time, "end_time": time.time()}
        )

    result = minimize(
        evaluate_with_varying_delay,
        [(-5, 5)] * 4,
        algorithm=algorithm,
        workers=8,
        asynchronous=True,
        evaluations=240,
        seed=1,
    )
    intervals = np.array([[row["start_time"], row["end_time"]] for row in result.evaluated])
    # Count the concurrent evaluations at each start time in the second half of the run.
    start_times = np.sort(intervals[:, 0])[120:, None]
    assert (
        len(intervals) == 240
        and np.median(
            ((intervals[:, 0] <= start_times) & (start_times < intervals[:, 1])).sum(axis=1)
        )
        >= 7
    )


@pytest.mark.parametrize("algorithm", ["auto", "steady-state"])
@pytest.mark.parametrize("stop_method", ["kill", "terminate"])
def test_an_asynchronous_run_repeats_only_the_pending_evaluations(algorithm, stop_method):
    body = "print(x, file=open('calls', 'a'))\ntime.sleep(0.005)\nreturn sum(g * g for g in x)"
    file = write_fitness_plugin("p.py", "Reals(3, -1, 1)", body, "noisy=False")
    options = ["--algorithm", algorithm, "--asynchronous", "--workers", 2, "--evaluations", 400]
    process = start_cli("run", file, "--out", "run", *options)
    wait_until(lambda: len(read_lines("calls")) > 150)
    getattr(process, stop_method)()
    process.communicate()
    result = resume("run")
    assert result.evaluations == len(result.evaluated) == 400
    assert 400 < len(read_lines("calls")) <= 400 + 2 + 1  # 2 pending, and the re-evaluated best


def test_a_notebook_gets_live_progress(monkeypatch):
    updates = []

    def display(data, **options):
        return SimpleNamespace(update=lambda data, raw: updates.append(data["text/plain"]))

    shell = SimpleNamespace(kernel=None)
    ipython = SimpleNamespace(get_ipython=lambda: shell, display=SimpleNamespace(display=display))
    monkeypatch.setitem(sys.modules, "IPython", ipython)

    def evaluate_slowly(x):
        time.sleep(0.02 * (not updates))
        return compute_sphere(x)

    minimize(evaluate_slowly, BOUNDS, evaluations=300)
    assert "evaluations" in updates[0] and updates[-1] == ""


@pytest.mark.parametrize(
    "keywords", [{"allow_changes": True}, {"save": True}, {"config": "a.toml"}]
)
def test_the_same_call_starts_and_resumes_a_run(keywords):
    Path("a.toml").write_text("seed = 1\ngenerations = 1\nstagnation = 1\n")
    keywords = {"out": "run", "resume": True, "algorithm": "random", **keywords}
    for budget in (150, 300):
        assert (
            minimize(compute_sphere, BOUNDS, evaluations=budget, **keywords).evaluations == budget
        )


def test_resume_reads_a_larger_budget_from_the_config_file():
    for budget in (10, 20):
        Path("run.toml").write_text(f"evaluations = {budget}")
        result = minimize(compute_sphere, BOUNDS, config="run.toml", out="run", resume=True)
        assert result.evaluations == budget


def test_allow_changes_requires_resume():
    with pytest.raises(InputError, match="allow_changes=True requires resume=True"):
        minimize(compute_sphere, BOUNDS, allow_changes=True)

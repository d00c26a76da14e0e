"""The output directory of a comparison, and the command line."""

import csv
import json
import shlex
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from helpers import (
    create_problem,
    posix,
    read_lines,
    run_cli,
    run_cli_json,
    start_cli,
    wait_until,
    write_fitness_plugin,
)

import ga_plugins as ga
from ga_plugins import InputError, compare, resume
from ga_plugins.experiments.comparison.compare import open_comparison

KILL_SIGNAL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows that one cannot be caught
SAMPLE = Path(__file__).parents[1] / "samples" / "comparison-1"
SETTINGS = {"cxpb": [0.5, 0.9], "runs": 6, "evaluations": 20, "population": 10, "seed": 1}
OPTIONS = "--cxpb 0.5 --cxpb 0.9 --runs 6 --evaluations 20 --population 10 --seed 1"


def get_reproducible_results(comparison):
    return [run | {"seconds": 0} for run in comparison.runs], comparison.curves


def execute_sql(directory, statement):
    with closing(sqlite3.connect(Path(directory, "comparison.db"))) as connection, connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize(
    ("signal_number", "workers"), [(KILL_SIGNAL, 2), pytest.param(signal.SIGINT, 1, marks=posix)]
)
def test_a_killed_comparison_resumes_without_repeating_finished_runs(signal_number, workers):
    body = """
    with open("calls", "a") as log:
        log.write("call\\n")
    while os.path.exists("block") and os.path.getsize("calls") > 5 * 110:
        open("blocked", "w").close()
        time.sleep(0.01)
    return sum(x)
    """
    file = write_fitness_plugin("slow.py", "Bits(30)", body, "noisy=False")
    Path("block").touch()
    process = start_cli("compare", file, *OPTIONS.split(), "--out", "saved", "--workers", workers)
    try:
        wait_until(Path("blocked").exists)
        with pytest.raises(InputError, match="Another process"):
            resume("saved")
    finally:
        process.send_signal(signal_number)
        errors = process.communicate()[1]
    if signal_number == signal.SIGINT:
        assert process.returncode == 130
        assert "ga-plugins resume saved" in errors
    with pytest.raises(InputError, match="not finished"):
        open_comparison("saved")
    [(finished_count,)] = execute_sql("saved", "SELECT count(*) FROM runs")
    assert 3 <= finished_count <= 5

    Path("block").unlink()
    Path("calls").unlink()
    resumed = resume("saved", workers=1)
    resume("saved")
    assert (
        len(read_lines("calls")) == (12 - finished_count) * 20 + 1
    )  # one saved solution is re-evaluated
    assert get_reproducible_results(resumed) == get_reproducible_results(
        compare(file, **SETTINGS, workers=1)
    )


def test_a_resume_refuses_changes_and_reports_those_allowed():
    file = write_fitness_plugin("edited.py", "Bits(30)", "return sum(x)")
    compare(file, **SETTINGS, workers=1, out="saved")
    execute_sql("saved", "DELETE FROM runs WHERE run > 3")
    with pytest.raises(
        InputError, match="Cannot change evaluations on resume: the saved value is 20"
    ):
        resume("saved", evaluations=40)
    write_fitness_plugin("edited.py", "Bits(30)", "return 2 * sum(x)")
    with pytest.raises(InputError, match=r"the code in edited\.py"):
        resume("saved")
    assert "edited.py, after 8 runs" in resume("saved", allow_changes=True).notes[0]
    assert "edited.py, after 8 runs" in open_comparison("saved").notes[0]


def test_a_race_of_python_objects_resumes_when_they_are_given_again():
    plugin = create_problem(ga.Bits(40), ga.Maximize(sum))
    mutation = ["mutFlipBit", lambda bits: ([0] * len(bits),), "mutFlipOne"]
    settings = {"mutation": mutation, "mutpb": 1, "evaluations": 100, "population": 10}
    uninterrupted = compare(plugin, race=True, **settings, workers=1, out="saved")
    assert uninterrupted.variants[-1]["dropped_after"]
    execute_sql("saved", "DELETE FROM runs WHERE run > 9 OR run = 2")
    with pytest.raises(InputError, match="Pass it again"):
        resume("saved")
    assert get_reproducible_results(
        resume("saved", plugin, mutation=mutation)
    ) == get_reproducible_results(uninterrupted)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_the_saved_sample_still_opens_and_resumes(version):
    shutil.copytree(SAMPLE.with_name(f"comparison-{version}"), "saved")
    expected = json.loads(Path("saved/result.json").read_text())
    opened = open_comparison("saved")
    assert opened.winner == expected["winner"] == "redraw_one"
    for row, saved in zip(opened.variants, expected["variants"], strict=True):
        assert row.pop("settings") == saved.pop("settings")
        assert {key: row[key] for key in saved} == pytest.approx(saved)
    execute_sql("saved", "DELETE FROM runs WHERE run = 0")
    assert len(resume("saved", allow_changes=True, workers=1).runs) == len(opened.runs)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("PRAGMA user_version = 4", "a later release"),
        ("UPDATE runs SET data = '{}'", "missing required field"),
        ("DELETE FROM state", "Cannot open"),
    ],
)
def test_a_corrupt_database_is_refused(statement, message):
    shutil.copytree(SAMPLE, "saved")
    execute_sql("saved", statement)
    with pytest.raises(InputError, match=message):
        open_comparison("saved")


def test_the_terminal_output_the_exports_and_the_run_command_agree():
    names = ["[bold]x\x1b[31m", "=1+1"]
    Path("c.toml").write_text(
        f"[[variants]]\nname = {json.dumps(names[0])}\n"
        f'[[variants]]\nname = "{names[1]}"\nalgorithm = "brood:children=2"\n'
    )
    target = "-it's <b> $HOME; 字"
    options = ["--config", "c.toml", "--runs", 6, "--evaluations", 3000, "--workers", 1]
    output = run_cli("compare", "weasel", "--target", target, *options).stdout
    assert r"[bold]x\x1b[31m" in output
    assert "\x1b" not in output

    [directory] = Path("ga-runs").iterdir()
    with (directory / "runs.csv").open() as file:
        runs = list(csv.DictReader(file))
    assert [run["variant"] for run in runs] == [names[0]] * 6 + ["'=1+1"] * 6
    result = json.loads((directory / "result.json").read_text())
    assert run_cli_json("resume", directory) == result

    [command] = [line for line in output.splitlines() if line.startswith("ga-plugins run")]
    rerun = run_cli_json(*shlex.split(command)[1:], "--no-save")
    first_run = runs[0 if result["variants"][0]["name"] == names[0] else 6]
    assert rerun["settings"]["target"] == target
    assert (rerun["fitness"], rerun["settings"]["seed"]) == (
        float(first_run["value"]),
        int(first_run["seed"]),
    )


def test_json_is_all_that_is_printed_and_no_save_saves_nothing():
    file = write_fitness_plugin("loud.py", "Bits(30)", "print('noise')\nreturn sum(x)")
    result = run_cli_json("compare", file, *OPTIONS.split(), "--no-save", "--workers", 1)
    assert [row["runs"] for row in result["variants"]] == [6, 6]
    assert result["directory"] is None
    assert not Path("ga-runs").exists()

"""The saved formats of comparisons and tunings, and resuming a tuning."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from click.testing import CliRunner
from helpers import COMMAND, posix, write_fitness_plugin

from ga_plugins import InputError, RunError, compare, open_comparison, resume, tune
from ga_plugins.cli.report import report
from ga_plugins.experiments.records import Design, Instance, Trial, Variant
from ga_plugins.experiments.storage import conversion, migration
from ga_plugins.experiments.storage.schema import RunSchema
from ga_plugins.experiments.storage.store import ComparisonStore, TuningStore
from ga_plugins.experiments.trials import TrialRunner
from ga_plugins.experiments.tuning.result import open_tuning

SAMPLES = Path(__file__).parents[1] / "samples"
FAST_SETTINGS = {"evaluations": 30, "population": 10, "seed": 1, "workers": 1}
# The settings of the saved tuning samples.
TUNING_SETTINGS = {
    "budget": 40,
    "length": 30,
    "evaluations": 120,
    "population": "4..30:log",
    "cxpb": "0..1",
    "mutation": ["mutFlipOne", "mutFlipBit:indpb=0.01..0.3:log"],
    "seed": 1,
    "workers": 1,
}
DIAGNOSTICS = [
    {"generation": 1, "evaluations": 20, "diversity": 0.5, "repeats": 0.25},
    {"evaluations": 21, "both_children": 7, "both_better": 6, "both_equal": 0},
    {"evaluations": 22, "metrics": {"size": 1.5}},
]
FORMAT_2_RUN = {
    "instance": 1,
    "variant": 2,
    "run": 3,
    "evaluations": 4,
    "seconds": 5.5,
    "stop_reason": "fitness",
    "value": 6.5,
    "violation": 7.5,
    "hit": 8,
    "error": "message",
    "trace": "traceback",
    "failures": 9,
    "curve": [[10, 11.5]],
    "fronts": [[12, [[13.5, 14.5]]]],
    "witness": [[0, 1], [15.5, 16.5], 17],
    "noisy": True,
    "generations": 18,
    "repeats": 0.125,
    "diagnostics": DIAGNOSTICS,
}
TRIAL = Trial(
    instance_index=1,
    variant_index=2,
    run_index=3,
    evaluation_count=4,
    seconds=5.5,
    stop_reason="fitness",
    fitness=6.5,
    violation=7.5,
    hitting_time=8,
    error="message",
    traceback="traceback",
    failure_count=9,
    curve=[(10, 11.5)],
    fronts=[(12, [[13.5, 14.5]])],
    verification_solution=([0, 1], [15.5, 16.5], 17),
    is_noisy=True,
    generation_count=18,
    duplicate_fraction=0.125,
    diagnostics=DIAGNOSTICS,
)


def execute_sql(statement, directory="saved"):
    [database_file] = Path(directory).glob("*.db")
    with closing(sqlite3.connect(database_file)) as connection, connection:
        return connection.execute(statement).fetchall()


def read_tuning_runs(directory="saved"):
    with TuningStore.open(Path(directory)) as store:
        return store.read_runs()


def get_result_fields(tuning):
    return tuning.as_dict() | {"directory": None}


@pytest.fixture
def executed_jobs(monkeypatch):
    jobs = []
    execute_job = TrialRunner.execute_job

    def record_job(runner, job):
        jobs.append(job)
        return execute_job(runner, job)

    monkeypatch.setattr(TrialRunner, "execute_job", record_job)
    return jobs


def test_every_field_of_a_run_survives_saving_and_migration():
    text = msgspec.json.encode(conversion.serialize_run(TRIAL))
    saved = msgspec.json.decode(text, type=RunSchema)
    assert conversion.deserialize_run(saved) == TRIAL
    assert msgspec.convert(migration.migrate_run(FORMAT_2_RUN), RunSchema) == saved


def test_every_field_of_a_design_survives_saving():
    instance = Instance("i", {"a": 1}, 2, ["min"], 3, 4.5, [5.5], 6, [7.5])
    variant = Variant("v", {"cxpb": 0.5}, "command")
    extras = {"b": 1}, ["cxpb"], {"c": "reason"}, ["change"], {"d": 2}, 10.5
    design = Design("p", [variant], [instance], 8, 9, True, *extras, extensions=["e.py"])
    assert conversion.deserialize_design(conversion.serialize_design(design), ["e.py"]) == design


@pytest.mark.parametrize("table", ["state", "runs"])
def test_an_unknown_field_is_refused(table):
    shutil.copytree(SAMPLES / "comparison-3", "saved")
    execute_sql(f"UPDATE {table} SET data = json_set(data, '$.surplus', 1)")
    with pytest.raises(InputError, match="unknown field `surplus`"):
        open_comparison("saved")


@pytest.mark.parametrize("version", [1, 2])
def test_a_resume_upgrades_a_comparison_and_keeps_its_runs(version):
    shutil.copytree(SAMPLES / f"comparison-{version}", "saved")
    before = open_comparison("saved")
    assert execute_sql("PRAGMA user_version") == [(version,)]
    execute_sql("DELETE FROM runs WHERE run = 5")
    resume("saved", allow_changes=True, workers=1)
    after = open_comparison("saved")
    assert execute_sql("PRAGMA user_version") == [(3,)]
    assert (after.runs[:5], after.runs[6:11]) == (before.runs[:5], before.runs[6:11])
    assert after.config == before.config


def test_a_failed_upgrade_leaves_the_earlier_format_whole():
    shutil.copytree(SAMPLES / "comparison-2", "saved")
    before = open_comparison("saved").runs
    with ComparisonStore.open(Path("saved"), write=True) as store, pytest.raises(RunError):
        store.save(runs=store.read_runs()[:1])  # a duplicate key
    assert execute_sql("PRAGMA user_version") == [(2,)]
    assert open_comparison("saved").runs == before


@pytest.mark.parametrize("version", [2, 3])
def test_a_finished_tuning_opens_reports_and_resumes_with_no_run(version, executed_jobs):
    shutil.copytree(SAMPLES / f"tuning-{version}/finished", "saved")
    expected = json.loads(Path("saved/result.json").read_text())
    expected |= {"directory": None, "extensions": []}
    assert get_result_fields(open_tuning(Path("saved"))) == expected
    CliRunner().invoke(report, ["saved"], catch_exceptions=False)
    assert expected["verdict"] in Path("saved/report.html").read_text(encoding="utf-8")
    assert get_result_fields(resume("saved")) == expected
    assert not executed_jobs


@pytest.mark.parametrize("version", [2, 3])
def test_an_unfinished_tuning_resumes_and_keeps_its_runs(version):
    shutil.copytree(SAMPLES / f"tuning-{version}/unfinished", "saved")
    before = [saved.run for saved in read_tuning_runs()]
    with pytest.raises(InputError, match=r"not finished\. 17 runs are saved\. To go on"):
        open_tuning(Path("saved"))
    resumed = resume("saved")
    assert [saved.run for saved in read_tuning_runs()[:17]] == before
    assert get_result_fields(resumed) == get_result_fields(tune("onemax", **TUNING_SETTINGS))
    assert open_tuning(Path("saved")) == resumed


def interrupt_tuning(run_count):
    """Leave a tuning in saved/ with its first `run_count` runs, and return its full result."""
    tuning = tune("onemax", out="saved", **TUNING_SETTINGS)
    execute_sql("DELETE FROM state WHERE name = 'result'")
    execute_sql(f"DELETE FROM runs WHERE trial_id >= {run_count}")
    return tuning


def test_a_resumed_tuning_executes_only_the_missing_runs(executed_jobs):
    expected = interrupt_tuning(17)
    executed_jobs.clear()
    assert resume("saved") == expected
    assert len(executed_jobs) == expected.runs - 17
    phases = dict.fromkeys(saved.phase for saved in read_tuning_runs())
    assert list(phases) == ["baseline", "search", "race", "confirmation"]


def test_runs_saved_without_settings_are_verified_and_then_used(executed_jobs):
    expected = interrupt_tuning(11)  # the baseline and one batch
    before = read_tuning_runs()
    execute_sql("UPDATE runs SET data = json_set(data, '$.settings', NULL, '$.phase', NULL)")
    executed_jobs.clear()
    assert resume("saved") == expected
    assert len(executed_jobs) == expected.runs - 11 + 1
    assert read_tuning_runs()[:11] == before


@pytest.mark.parametrize("settings", ["NULL", """json('{"cxpb": 0.123}')"""])
def test_a_run_of_other_settings_is_kept_but_never_counted(settings, caplog):
    expected = interrupt_tuning(40)
    edit = f"json_set(data, '$.settings', {settings}, '$.run.best_fitness', 0)"
    execute_sql(f"UPDATE runs SET data = {edit} WHERE trial_id >= 28")
    before = read_tuning_runs()
    assert resume("saved") == expected
    assert read_tuning_runs()[: len(before)] == before
    assert "proposes other settings" in caplog.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cxpb": "0..0.5"}, "Cannot change the range of cxpb"),
        ({"budget": 50}, "Cannot change budget on resume: the saved value is 40, got 50"),
        (
            {"evaluations": 99},
            "Cannot change evaluations on resume: the saved value is 120, got 99",
        ),
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_a_resumed_tuning_keeps_its_settings(version, settings, message):
    shutil.copytree(SAMPLES / f"tuning-{version}/unfinished", "saved")
    with pytest.raises(InputError, match=message):
        resume("saved", **settings)


def test_a_copied_tuning_checks_the_files_of_the_copy(monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    file = write_fitness_plugin("ones.py", "Bits(30)", "return sum(x)")
    extension = Path("extra.py")
    extension.write_text(
        "from ga_plugins import hookimpl\n@hookimpl\ndef ga_operators(): return []\n"
    )
    tune(file, 30, cxpb="0..1", extensions=[extension], out="saved", **FAST_SETTINGS)
    shutil.copytree(".", "../copy")
    monkeypatch.chdir("../copy")
    assert resume("saved").extensions == [str(extension.resolve())]
    extension.write_text(extension.read_text() + "EDITED = True\n")
    with pytest.raises(InputError, match=r"has changed: .*extra\.py"):
        resume("saved")


def test_a_running_comparison_is_not_advised_to_resume():
    shutil.copytree(SAMPLES / "comparison-3", "saved")
    execute_sql("DELETE FROM runs WHERE run > 3")
    with ComparisonStore.open(Path("saved"), write=True), pytest.raises(InputError) as error:
        open_comparison("saved")
    assert "still running, and has saved 8 runs" in str(error.value)
    assert "resume" not in str(error.value)
    with pytest.raises(InputError, match=r"8 runs are saved\. To go on: resume"):
        open_comparison("saved")


@posix
@pytest.mark.parametrize(("function", "size"), [(compare, {"runs": 2}), (tune, {"budget": 30})])
def test_a_full_disk_before_the_first_commit_leaves_the_directory_usable(function, size):
    arguments = [function.__name__, "onemax", "--cxpb", "0.1", "--cxpb", "0.9", "--out", "saved"]
    command = ["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", *COMMAND, *arguments]
    assert "Cannot save" in subprocess.run(command, capture_output=True, text=True).stderr
    with pytest.raises(InputError, match="Nothing was saved"):
        resume("saved")
    result = function("onemax", cxpb=[0.1, 0.9], out="saved", **size, **FAST_SETTINGS)
    assert resume("saved").verdict == result.verdict

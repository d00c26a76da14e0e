"""An output directory is locked while it is written, synced, and reusable if nothing was saved."""

import os
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from helpers import compute_sphere, posix

from ga_plugins import InputError, Search, minimize, open_run, resume, run
from ga_plugins.storage import database
from ga_plugins.storage.journal import Journal

BOUNDS = [(0, 1)] * 2
KILLED_BEFORE_COMMIT = """
import os, sqlite3
open("out/.lock", "w")
connection = sqlite3.connect("out/run.db")
connection.executescript(
    "PRAGMA cache_size=1; BEGIN; PRAGMA user_version=3; CREATE TABLE state (data);"
    "INSERT INTO state VALUES (zeroblob(1000000));"
)
os._exit(0)
"""


@pytest.fixture
def uncommitted_directory():
    Path("out").mkdir()
    subprocess.run([sys.executable, "-c", KILLED_BEFORE_COMMIT], check=True)
    assert Path("out/run.db").stat().st_size > 0


def test_resume_true_starts_from_scratch_after_a_kill_before_the_first_commit(
    uncommitted_directory,
):
    minimize(compute_sphere, BOUNDS, evaluations=9, out="out", resume=True)
    assert open_run("out").evaluations == 9


def test_a_search_starts_from_scratch_after_a_kill_before_the_first_commit(uncommitted_directory):
    candidates = Search(BOUNDS, "min", out="out").ask(2)
    assert [candidate.id for candidate in candidates] == [0, 1]


def test_the_advice_of_resume_works_after_a_kill_before_the_first_commit(uncommitted_directory):
    with pytest.raises(InputError, match=r"Nothing was saved in out.*Start it again"):
        resume("out")
    assert run("weasel", target="a", out="out").best == open_run("out").best == "a"


def test_a_damaged_database_is_not_overwritten():
    Path("out").mkdir()
    Path("out/run.db").write_text("not a database" * 100)
    with pytest.raises(InputError, match="never overwritten"):
        run("weasel", target="a", out="out")
    assert Path("out/run.db").read_text() == "not a database" * 100


@posix
def test_the_lock_is_held_after_the_process_copies_its_own_directory():
    Path("out").mkdir()
    probe = (
        "import fcntl; fcntl.flock(open('out/.lock'), fcntl.LOCK_EX | fcntl.LOCK_NB); print('free')"
    )
    with database.lock_directory(Path("out")):
        shutil.copytree("out", "copy")
        process = subprocess.run([sys.executable, "-c", probe], capture_output=True)
        assert b"BlockingIOError" in process.stderr
        assert database.is_locked(Path("out")) and not database.is_locked(Path("copy"))
    assert not database.is_locked(Path("out"))


def test_commits_use_the_durable_sync_level():
    synchronous_extra = 3
    with closing(database.open_connection(Path("test.db"), write=True)) as connection:
        assert connection.execute("PRAGMA synchronous").fetchone() == (synchronous_extra,)


@posix
def test_a_new_journal_is_synced_with_its_directory(monkeypatch):
    synced_inodes = []
    monkeypatch.setattr(os, "fsync", lambda fd: synced_inodes.append(os.fstat(fd).st_ino))
    journal = Journal(Path("run.journal").absolute())
    for serial_number in range(2):
        journal.append_line(serial_number, b"data")
        journal.close()
        assert synced_inodes == [journal.path.stat().st_ino, Path().stat().st_ino]
        journal.clear()
        synced_inodes.clear()

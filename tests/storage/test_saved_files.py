"""The files of a saved run: corruption, size limits and regeneration."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, get_outcome

from ga_plugins import (
    Evaluation,
    InputError,
    Minimize,
    Operator,
    Reals,
    minimize,
    open_run,
    resume,
    run,
)

PAGE_BYTES = 4096


def test_a_zeroed_block_is_rejected_or_harmless():
    settings = {"target": "a long way to go", "seed": 1}
    run("weasel", generations=3, out="original", **settings)
    expected = get_outcome(run("weasel", generations=5, **settings))
    data = Path("original/run.db").read_bytes()
    for offset in range(0, len(data), PAGE_BYTES)[:40]:
        shutil.copytree("original", directory := f"run{offset}")
        corrupt_data = data[:offset] + bytes(PAGE_BYTES) + data[offset + PAGE_BYTES :]
        Path(directory, "run.db").write_bytes(corrupt_data)
        try:
            assert get_outcome(resume(directory, generations=5)) == expected
        except InputError as error:
            assert "damaged" in str(error)


@pytest.mark.parametrize("seed", range(5))
def test_a_mutation_that_rarely_draws_resumes_exactly(seed):
    def add_gaussian_noise(genes, rng):
        genes += np.random.normal(size=genes.shape)

    problem_class = create_problem(
        Reals(3, -9, 9),
        Minimize(compute_sphere),
        mutation=Operator(add_gaussian_noise, vectorized=True),
    )
    settings = {"engine": "array", "mutpb": 0.02, "population": 10, "seed": seed}
    run(problem_class, generations=9, out="run", **settings)
    assert get_outcome(resume("run", problem_class, generations=40)) == get_outcome(
        run(problem_class, generations=40, **settings)
    )


def test_a_large_genome_keeps_every_score_and_only_the_first_solutions():
    result = minimize(
        lambda x: Evaluation(x[0], info={"a": 1}), Reals(1000, 0, 1), evaluations=3000, out="run"
    )
    assert [row["value"] is not None for row in result.evaluated] == [True] * 1000 + [False] * 2000
    assert sum(path.stat().st_size for path in Path("run").iterdir()) < 40e6


def test_resume_writes_the_files_that_are_missing():
    run("weasel", target="cat", out="run")
    expected_contents = {
        name: Path("run", name).read_text() for name in ("history.csv", "result.json")
    }
    for name in expected_contents:
        Path("run", name).unlink()
    resume("run")
    assert {name: Path("run", name).read_text() for name in expected_contents} == expected_contents


def test_an_entry_beyond_the_limit_of_a_row_is_saved_in_pieces(monkeypatch):
    monkeypatch.setattr("ga_plugins.storage.store.MAX_PIECE_BYTES", 500)
    result = run("function", population=50, generations=2, out="run")
    assert open_run("run").population == result.population


def test_the_journal_mode_works_over_a_network():
    run("weasel", target="cat", out="run")
    with closing(sqlite3.connect("run/run.db")) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)

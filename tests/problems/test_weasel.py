import csv
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from helpers import ENGINES, run_cli, run_cli_json

from ga_plugins import InputError, hookimpl, run

FOX = "the quick brown fox jumps over the lazy dog"


@pytest.mark.parametrize(("engine", "run_count"), [("array", 150), ("deap", 12)])
@pytest.mark.parametrize(
    ("parameters", "mean", "standard_deviation"), [({}, 29.1, 1.5), ({"target": FOX}, 46.1, 2.0)]
)
def test_mean_generations_match_the_published_ones(
    engine, run_count, parameters, mean, standard_deviation
):
    generation_counts = [
        run("weasel", engine=engine, seed=seed, **parameters).generations
        for seed in range(run_count)
    ]
    assert np.mean(generation_counts) == pytest.approx(
        mean, abs=3 * standard_deviation / run_count**0.5
    )


@pytest.mark.parametrize("target", ["To be, or NOT?", "浮生六記", " a ", "007", "é" * 300])
def test_the_target_is_kept_as_typed(target):
    assert run("weasel", target=target, engine="array").best == target


@pytest.mark.parametrize("engine", ENGINES)
def test_the_lineage_changes_by_at_most_one_character_a_generation(engine):
    result = run("weasel", lineage=True, engine=engine, seed=1)
    lineage = result.summary["lineage"]
    assert len(lineage) == result.generations + 1 and lineage[-1] == result.best
    assert all(sum(map(str.__ne__, a, b, strict=True)) <= 1 for a, b in pairwise(lineage))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_crossover_really_mixes_two_parents(engine):
    populations = []

    class PopulationRecorder:
        @hookimpl
        def ga_generation(self, progress):
            populations.append(progress.population)

    settings = {"start": ["a" * 10 + "x" * 10, "x" * 10 + "a" * 10], "target": "a" * 20, "seed": 1}
    run("weasel", crossover="cxUniform", engine=engine, extensions=[PopulationRecorder], **settings)
    assert max(child.count("a") for child in populations[1]) >= 14  # a mutation alone reaches 11
    with pytest.raises(InputError, match="a child has two"):
        run("weasel", crossover="cxUniform", lineage=True)


@pytest.fixture
def book():
    sentences = [f"The dog and the cat of {'the town ' * n}slept." for n in range(20)]
    Path("R&D.txt").write_text(" ".join(sentences))
    return "R&D.txt"


def test_corpus_gives_one_result_for_any_number_of_workers(book):
    serial_result = run_cli_json("corpus", book, "--seed", 1, "--workers", 1, "--out", "one")
    parallel_result = run_cli_json("corpus", book, "--seed", 1, "--workers", 2, "--out", "two")
    assert serial_result["books"] == parallel_result["books"]
    with open("two/sentences.csv") as file:
        rows = list(csv.DictReader(file))
    lengths, generation_counts = (
        [int(row[name]) for row in rows] for name in ("length", "generations")
    )
    (summary,) = serial_result["books"]
    assert (summary["sentences"], summary["alphabet"]) == (20, len(set("thedogandcfwslp ")))
    assert summary["r2"] == pytest.approx(np.corrcoef(lengths, generation_counts)[0, 1] ** 2)
    assert summary["slope"] == pytest.approx(
        np.cov(lengths, generation_counts)[0, 1] / np.var(lengths, ddof=1)
    )
    page = Path("one/report.html").read_text(encoding="utf-8")
    assert "R&amp;D.txt" in page and "R&D" not in page and "published for" in page


def test_corpus_reports_a_sentence_that_hits_the_limit_and_does_not_fit_it(book):
    process = run_cli("corpus", book, "--generations", 40, "--limit", 9, "--no-save", "--seed", 1)
    assert "9 sentences" in process.stdout
    assert "7 hit the generation limit and are not fitted: 3, 4, 5" in process.stdout


def test_corpus_on_a_novel_gives_the_published_line(data):
    book = data / "books" / "pride-and-prejudice-1342-0.txt"
    (summary,) = run_cli_json("corpus", book, "--limit", 400, "--seed", 1, "--no-save")["books"]
    assert summary["r2"] >= 0.99 and 1.10 <= summary["slope"] <= 1.20

"""Run the weasel on every sentence of a book, and regress generations on length."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ga_plugins import run, spread
from ga_problems.corpus.books import read_sentences
from ga_problems.weasel import BaseWeasel

SENTENCES_PER_TASK = 16
ENGLISH_STOP_WORDS = ("the", "and", "of")
MIN_STOP_WORD_FRACTION = 0.03  # of the words of an English book


class SentenceResult(NamedTuple):
    seed: int
    generations: int
    evaluations: int
    reached: bool


class LinearFit(NamedTuple):
    slope: float
    intercept: float
    r2: float


# Computed from Sergey Paramonov's results for two English novels.
PUBLISHED_FITS = {
    "The Catcher in the Rye": LinearFit(1.140, -2.76, 0.9958),
    "To Kill a Mockingbird": LinearFit(1.144, -3.03, 0.9965),
}


@dataclass
class Book:
    file: str
    sentences: list[str]
    alphabet: str
    is_english: bool
    results: dict[int, SentenceResult] = field(default_factory=dict)
    """The results by sentence index."""

    @classmethod
    def read(cls, file: str, limit: int | None) -> Book:
        """Read the first `limit` sentences of `file`, and the alphabet of the whole book."""
        sentences = read_sentences(file)
        text = " ".join(sentences)
        words = text.split()
        is_english = sum(map(words.count, ENGLISH_STOP_WORDS)) > MIN_STOP_WORD_FRACTION * len(words)
        alphabet = "".join(sorted(set("".join(sentences))))
        return cls(file, sentences[:limit], alphabet, is_english)

    def get_fit_data(self) -> tuple[list[int], list[int]]:
        """Return the lengths and the generation counts of the sentences that were reached."""
        reached = [(i, result) for i, result in sorted(self.results.items()) if result.reached]
        lengths = [len(self.sentences[index]) for index, _ in reached]
        return lengths, [result.generations for _, result in reached]

    def list_unreached_indices(self) -> list[int]:
        return sorted(index for index, result in self.results.items() if not result.reached)

    def fit_line(self) -> LinearFit | None:
        """Regress generations on length. Return None without two distinct lengths."""
        lengths, generations = self.get_fit_data()
        if len(set(lengths)) < 2:
            return None
        slope, intercept = np.polyfit(lengths, generations, 1)
        errors = generations - np.polyval([slope, intercept], lengths)
        variance = np.var(generations)
        r_squared = 1 - errors.var() / variance if variance else 1
        return LinearFit(float(slope), float(intercept), float(r_squared))


class SentenceBatch(NamedTuple):
    book_index: int
    first_index: int
    sentences: list[str]
    alphabet: str
    seed: int
    max_generations: int | None


def evolve_sentences(
    books: Sequence[Book],
    seed: int,
    max_generations: int | None,
    workers: int | None,
    cluster: str | None,
    report_progress: Callable[[list[str]], None],
) -> None:
    """Evolve each sentence of `books` for up to `max_generations`, and store the results.

    Each run's seed derives from `seed`. The runs are distributed over `workers` processes or a
    Dask `cluster`, and `report_progress` receives the sentences of each completed batch.
    """
    tasks = [
        SentenceBatch(
            book_index,
            first_index,
            book.sentences[first_index : first_index + SENTENCES_PER_TASK],
            book.alphabet,
            seed,
            max_generations,
        )
        for book_index, book in enumerate(books)
        for first_index in range(0, len(book.sentences), SENTENCES_PER_TASK)
    ]
    worker_count = workers if len(tasks) > 1 else 1
    for task, results in spread(_evolve_batch, tasks, worker_count, cluster):
        books[task.book_index].results.update(enumerate(results, task.first_index))
        report_progress(task.sentences)


def _evolve_batch(task: SentenceBatch) -> list[SentenceResult]:
    results = []
    for index, sentence in enumerate(task.sentences, task.first_index):
        # A sentence's seed depends on its index, and not on the worker.
        seed = int(np.random.SeedSequence([task.seed, index]).generate_state(1)[0])
        weasel = BaseWeasel(target=sentence, alphabet=task.alphabet)
        result = run(weasel, engine="array", seed=seed, generations=task.max_generations)
        results.append(
            SentenceResult(seed, result.generations, result.evaluations, result.best == sentence)
        )
    return results

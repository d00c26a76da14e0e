"""Time the corpus command on one core against a plain Python loop and a NumPy loop."""

import argparse
import json
import random
import subprocess
import sys
import time

import numpy as np
from ga_problems.corpus.experiment import Book

CHILDREN_PER_PARENT = 100
SURVIVOR_COUNT = 10
PYTHON_SENTENCE_COUNT = 10
NUMPY_SENTENCE_COUNT = 1000


def evolve_with_strings(target, alphabet):
    """Evolve `target` over `alphabet` like the original program, and return the child count."""
    survivors = ["".join(random.choice(alphabet) for _ in target)]
    child_count = 0
    while target not in survivors:
        children = []
        for parent in survivors:
            for _ in range(CHILDREN_PER_PARENT):
                index = random.randrange(len(parent))
                children.append(parent[:index] + random.choice(alphabet) + parent[index + 1 :])
        children.sort(
            key=lambda child: sum(actual == expected for actual, expected in zip(child, target)),  # noqa: B905
            reverse=True,
        )
        survivors = children[:SURVIVOR_COUNT]
        child_count += len(children)
    return child_count


def evolve_with_numpy(target, alphabet):
    """Evolve `target` over `alphabet` with non-incremental scoring, and return the child count."""
    rng = np.random.default_rng(1)
    target_genes = np.array([alphabet.index(character) for character in target], np.int8)
    length = len(target_genes)
    survivors = rng.integers(len(alphabet), size=(1, length), dtype=np.int8)
    child_count = 0
    while (survivors[0] != target_genes).any():
        children = survivors.repeat(CHILDREN_PER_PARENT, axis=0)
        row_offsets = np.arange(0, children.size, length)
        index_fractions, gene_fractions = rng.random((2, len(children)))
        mutated_indices = row_offsets + (index_fractions * length).astype(int)
        children.ravel()[mutated_indices] = gene_fractions * len(alphabet)
        mismatches = (children != target_genes).view(np.uint8).ravel()
        costs = np.add.reduceat(mismatches, row_offsets, dtype=np.min_scalar_type(length))
        survivors = children[costs.argsort(kind="stable")[:SURVIVOR_COUNT]]
        child_count += len(children)
    return child_count


def measure_microseconds_per_child(evolve, book, sentence_count):
    """Time `evolve` on about `sentence_count` sentences of `book`, stratified by length."""
    stride = max(1, len(book.sentences) // sentence_count)
    sentences = sorted(book.sentences, key=len)[stride // 2 :: stride]
    start_time = time.perf_counter()
    child_count = sum(evolve(sentence, book.alphabet) for sentence in sentences)
    return (time.perf_counter() - start_time) / child_count * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", help="a text file")
    book_path = parser.parse_args().book

    book = Book.read(book_path, None)
    random.seed(1)
    python_time = measure_microseconds_per_child(evolve_with_strings, book, PYTHON_SENTENCE_COUNT)
    numpy_time = measure_microseconds_per_child(evolve_with_numpy, book, NUMPY_SENTENCE_COUNT)

    command = [sys.executable, "-m", "ga_plugins", "corpus", book_path, "--no-save", "--json"]
    start_time = time.perf_counter()
    output = subprocess.check_output([*command, "--workers", "1", "--seed", "1"])
    seconds = time.perf_counter() - start_time
    (book_summary,) = json.loads(output)["books"]
    corpus_time = seconds / book_summary["evaluations"] * 1e6
    print(book_summary)
    print(f"corpus, whole process: {seconds:.1f} s")
    print(
        f"µs per child: corpus {corpus_time:.3f}, NumPy loop {numpy_time:.3f}, "
        f"Python loop {python_time:.2f}"
    )


if __name__ == "__main__":
    main()

"""`ga-plugins corpus`, which the weasel contributes through an entry point."""

import json
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from glob import glob

import click
lazy from rich.console import Console
lazy from rich.progress import Progress

from ga_plugins import InputError, new_folder
from ga_problems.corpus import report
from ga_problems.corpus.experiment import Book, evolve_sentences

POSITIVE_INTEGER = click.IntRange(1)


@click.command()
@click.argument("files", metavar="BOOK...", nargs=-1, required=True)
@click.option(
    "--limit", type=POSITIVE_INTEGER, metavar="N", help="Take only each book's first N sentences."
)
@click.option(
    "--generations", type=POSITIVE_INTEGER, metavar="N", help="The limit for one sentence."
)
@click.option("--seed", type=click.IntRange(0), metavar="N", help="Without one, one is drawn.")
@click.option("--workers", type=click.IntRange(1, 512), metavar="N", help="All cores by default.")
@click.option("--cluster", metavar="ADDRESS", help="Address of a Dask scheduler.")
@click.option("--out", metavar="DIR", help="Output directory. It must be new or empty.")
@click.option("--no-save", is_flag=True, help="Save nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
def corpus(
    files: Sequence[str],
    limit: int | None,
    generations: int | None,
    seed: int | None,
    workers: int | None,
    cluster: str | None,
    out: str | None,
    no_save: bool,
    as_json: bool,
) -> None:
    """Run the weasel on every sentence of plain-text books."""
    if out and no_save:
        raise InputError("Give --out or --no-save, not both.")
    if sys.platform == "win32":  # Windows shells do not expand wildcards
        files = [name for pattern in files for name in sorted(glob(pattern)) or [pattern]]
    books = [Book.read(file, limit) for file in files]
    output_directory = None if no_save else new_folder(out, "corpus")
    seed = secrets.randbelow(2**31) if seed is None else seed
    try:
        with _show_progress(books) as report_progress:
            evolve_sentences(books, seed, generations, workers, cluster, report_progress)
    finally:  # after Ctrl-C or an error too, the completed sentences are saved
        summary = {
            "books": [report.summarize_book(book) for book in books],
            "seed": seed,
            "complete": all(len(book.results) == len(book.sentences) for book in books),
            "directory": output_directory and str(output_directory),
        }
        if any(book.results for book in books):
            click.echo(
                json.dumps(summary) if as_json else f"{_format_results(books)}\nSeed {seed}."
            )
            if output_directory:
                report.save_report(books, summary, output_directory)
                click.echo(f"Report: {output_directory / 'report.html'}", err=as_json)


def _format_results(books: Sequence[Book]) -> str:
    return "\n".join("\n  ".join([book.file, *report.describe_book(book)]) + "\n" for book in books)


@contextmanager
def _show_progress(books: Sequence[Book]) -> Iterator[Callable[[list[str]], None]]:
    """Show a progress bar for `books` on a terminal, and yield the callback that advances it."""
    if not sys.stderr.isatty():
        yield lambda sentences: None
        return

    with Progress(console=Console(stderr=True), transient=True) as bar:
        total = sum(len(sentence) for book in books for sentence in book.sentences)
        task = bar.add_task("Evolving", total=total)
        yield lambda sentences: bar.advance(task, sum(map(len, sentences)))

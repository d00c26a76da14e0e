"""Write the results of the corpus experiment as JSON, CSV and HTML."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
lazy from matplotlib.figure import Figure

from ga_plugins import write_csv, write_text
from ga_problems.corpus.experiment import PUBLISHED_FITS, Book, LinearFit
lazy from ga_plugins import Heading, html_page

BLUE, ORANGE = "#0072B2", "#D55E00"
MAX_REPORTED_INDICES = 10
HISTOGRAM_BIN_COUNT = 50


def summarize_book(book: Book) -> dict[str, object]:
    """Return the statistics of `book` as JSON data."""
    fit = book.fit_line()
    return {
        "file": book.file,
        "sentences": len(book.results),
        "alphabet": len(book.alphabet),
        "unreached": len(book.list_unreached_indices()),
        "evaluations": sum(result.evaluations for result in book.results.values()),
        **(fit._asdict() if fit else dict.fromkeys(LinearFit._fields)),
    }


def describe_book(book: Book) -> list[str]:
    """Return the statistics of `book` as lines of text."""
    summary = summarize_book(book)
    fit = book.fit_line()
    generations = np.array(book.get_fit_data()[1])
    lines = [
        f"{summary['sentences']:,} sentences over an alphabet of "
        f"{summary['alphabet']:,} characters took "
        f"{summary['evaluations']:,} children.",
        _format_equation(fit)
        if fit
        else "Too few sentences of different lengths were reached for a fit.",
    ]
    if book.is_english:
        lines += [
            f"{_format_equation(fit)}, published for {title}"
            for title, fit in PUBLISHED_FITS.items()
        ]
    if len(generations):
        lines.append(
            f"{np.mean(generations < 100):.0%} took under 100 generations, "
            f"and {np.mean(generations <= 200):.0%} at most 200."
        )
    if unreached_indices := book.list_unreached_indices():
        numbers = ", ".join(str(index + 1) for index in unreached_indices[:MAX_REPORTED_INDICES])
        if len(unreached_indices) > MAX_REPORTED_INDICES:
            numbers += ", ..."
        lines.append(
            f"{len(unreached_indices):,} hit the generation limit and are not fitted: {numbers}"
        )
    return lines


def _format_equation(fit: LinearFit) -> str:
    sign = "-" if fit.intercept < 0 else "+"
    return (
        f"generations = {fit.slope:.3f} x length {sign} {abs(fit.intercept):.2f}, R² {fit.r2:.4f}"
    )


def save_report(
    books: Sequence[Book], summary: Mapping[str, object], output_directory: Path
) -> None:
    """Write the results of `books` and their `summary` to `output_directory`."""

    header = [
        "book",
        "number",
        "length",
        "generations",
        "evaluations",
        "reached",
        "seed",
        "sentence",
    ]
    rows = [
        [
            book.file,
            index + 1,
            len(book.sentences[index]),
            result.generations,
            result.evaluations,
            result.reached,
            result.seed,
            book.sentences[index],
        ]
        for book in books
        for index, result in sorted(book.results.items())
    ]
    write_csv(output_directory / "sentences.csv", header, rows)
    write_text(output_directory / "corpus.json", json.dumps(summary, indent=2))
    write_text(
        output_directory / "report.html",
        html_page("The weasel on whole books", _iter_page_blocks(books)),
    )


def _iter_page_blocks(books: Sequence[Book]) -> Iterator[Heading | str | Figure]:

    for book in books:
        yield Heading(Path(book.file).name)
        yield from describe_book(book)
        if book.get_fit_data()[0]:
            yield _plot_book(book)


def _plot_book(book: Book) -> Figure:
    """Return a histogram and a scatter plot of the generation counts of `book`."""

    lengths, generations = book.get_fit_data()
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    histogram, scatter = figure.subplots(1, 2)
    # An integer bin width gives every bin the same number of possible values.
    bin_width = max(1, max(generations) // HISTOGRAM_BIN_COUNT)
    histogram.hist(
        generations, list(range(0, max(generations) + 2 * bin_width, bin_width)), color=BLUE
    )
    histogram.set(xlabel="generations", ylabel="sentences")
    scatter.plot(lengths, generations, ".", color=BLUE, markersize=4, alpha=0.4, rasterized=True)
    scatter.set(xlabel="characters in the sentence", ylabel="generations")
    if fit := book.fit_line():
        length_range = np.array([min(lengths), max(lengths)])
        fitted_generations = fit.slope * length_range + fit.intercept
        scatter.plot(
            length_range,
            fitted_generations,
            color=ORANGE,
            linewidth=1.2,
            label=f"fit, slope {fit.slope:.3f}",
        )
        scatter.legend(frameon=False)
    for axes in (histogram, scatter):
        axes.spines[["top", "right"]].set_visible(False)
    return figure

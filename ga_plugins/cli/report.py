"""The `report` command."""

from collections.abc import Iterable
from pathlib import Path

import click

from ga_plugins.cli.output import redirect_plugin_output
from ga_plugins.exceptions import InputError
from ga_plugins.reports.blocks import Heading
from ga_plugins.utils.files import write_text
from ga_plugins.utils.values import format_value
lazy from ga_plugins.api.resume_run import open_run
lazy from ga_plugins.api.solution_plot import attach_solution_plot
lazy from ga_plugins.experiments.comparison.compare import open_comparison
lazy from ga_plugins.experiments.reports import comparison as comparison_report
lazy from ga_plugins.experiments.reports import tuning as tuning_report
lazy from ga_plugins.experiments.reports.ioh import write_ioh_files
lazy from ga_plugins.experiments.reports.tables import create_text_blocks
lazy from ga_plugins.experiments.tuning.result import open_tuning
lazy from ga_plugins.reports import run as run_report
lazy from ga_plugins.reports.markup import TextBlock, render_latex, render_markdown
lazy from ga_plugins.reports.page import html_page
lazy from ga_plugins.reports.plotting import write_pdfs

DEFAULT_OUTPUT_NAMES = {
    "html": "report.html",
    "markdown": "report.md",
    "latex": "report.tex",
    "ioh": "ioh",
    "figures": "figures",
}
MARKUP_FORMATS = ("markdown", "latex")


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "output_format",
    type=click.Choice(list(DEFAULT_OUTPUT_NAMES)),
    default="html",
    show_default=True,
)
@click.option(
    "--out", "output_path", type=click.Path(path_type=Path), help="Output path.  [default: in DIR]"
)
@click.option(
    "--problem",
    metavar="PROBLEM",
    help="The run's problem, to plot its best solution. An installed one is found automatically.",
)
@click.option(
    "--at",
    "evaluation_count",
    type=int,
    metavar="N",
    help="Rank a comparison by its results after N evaluations.",
)
def report(
    directory: Path,
    output_format: str,
    output_path: Path | None,
    problem: str | None,
    evaluation_count: int | None,
) -> None:
    """Write the report of the run, comparison or tuning saved in DIR.

    Markdown and LaTeX are printed as well. The format ioh is a directory for IOHprofiler, and
    figures is a directory with a PDF for each figure.
    """
    if output_path is None:
        output_path = directory / DEFAULT_OUTPUT_NAMES[output_format]
        if evaluation_count is not None:
            output_path = output_path.with_stem(f"{output_path.stem}-at-{evaluation_count}")
    try:
        if (directory / "comparison.db").exists():
            text = _render_comparison(directory, output_format, output_path, evaluation_count)
        elif evaluation_count is not None:
            raise InputError(f"--at is only for comparisons, but {directory} contains none.")
        elif (directory / "tuning.db").exists():
            text = _render_tuning(directory, output_format)
        else:
            with redirect_plugin_output():
                text = _render_run(directory, output_format, output_path, problem)
        if text is not None:
            write_text(output_path, text)
    except OSError as error:
        raise InputError(
            f"Cannot write {output_path}: {error.strerror}. Try another --out."
        ) from None
    is_markup = output_format in MARKUP_FORMATS
    if is_markup:
        click.echo(text, nl=False)
    click.echo(f"Wrote {format_value(str(output_path))}", err=is_markup)


def _render_comparison(
    directory: Path, output_format: str, output_path: Path, evaluation_count: int | None
) -> str | None:
    """Return the text of the report, or write the directory `output_path` and return None."""
    comparison = open_comparison(directory)
    if evaluation_count is not None:
        comparison = comparison.at(evaluation_count)
    if output_format in MARKUP_FORMATS:
        return _render_markup(output_format, create_text_blocks(comparison))
    if output_format == "html":
        return comparison_report.render_page(comparison)
    if output_format == "ioh":
        write_ioh_files(comparison.rankings, output_path)
    else:
        write_pdfs(comparison_report.create_blocks(comparison), output_path)
    return None


def _render_tuning(directory: Path, output_format: str) -> str:
    tuning = open_tuning(directory)
    if output_format in ("ioh", "figures"):
        raise InputError(
            f"--format for a tuning must be html, markdown or latex, got {output_format}."
        )
    title = f"Tuning on {tuning.problem}"
    blocks = tuning_report.create_blocks(
        tuning.verdict, tuning.starting, tuning.candidate, tuning.config
    )
    if output_format in MARKUP_FORMATS:
        return _render_markup(output_format, [Heading(title), *blocks])
    return html_page(title, blocks)


def _render_run(
    directory: Path, output_format: str, output_path: Path, problem: str | None
) -> str | None:
    """Return the text of the report, or write the directory `output_path` and return None."""
    result = open_run(directory)
    if output_format == "ioh":
        raise InputError(
            "--format ioh is only for comparisons, which record every improvement, "
            f"but {directory} contains a run."
        )
    if output_format in MARKUP_FORMATS:
        return _render_markup(output_format, run_report.create_text_blocks(result))
    attach_solution_plot(result, directory, problem)
    if output_format == "html":
        return run_report.render_page(result)
    write_pdfs(run_report.create_blocks(result), output_path)
    return None


def _render_markup(output_format: str, blocks: Iterable[TextBlock]) -> str:
    return render_markdown(blocks) if output_format == "markdown" else render_latex(blocks)

"""Print results to standard output. Everything else goes to standard error."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout

import click
lazy from rich.cells import cell_len

from ga_plugins.utils.values import convert_to_json, format_value
lazy from ga_plugins.core.result import Result
lazy from ga_plugins.reports.blocks import Table

STDOUT_DESCRIPTOR = 1
STDERR_DESCRIPTOR = 2
BEST_DIGITS = 10
SCORE_DIGITS = 4
FRONT_SOLUTION_DIGITS = 3
MAX_DETAIL_LENGTH = 300
MAX_FAILED_SOLUTION_LENGTH = 60
MAX_FAILURE_REASONS = 5
MAX_FRONT_ROWS = 10
MAX_FRONT_ROW_LENGTH = 89
ELLIPSIS = " ..."
STOP_REASON_DESCRIPTIONS = {
    "fitness": "the goal was reached",
    "generations": "the generation budget was exhausted",
    "evaluations": "the evaluation budget was exhausted",
    "seconds": "the time budget was exhausted",
    "local_searches": "the local search budget was exhausted",
    "stagnation": "the fitness had stopped improving",
    "when": "the problem's stop condition was met",
    "converged": "the search had converged",
    "diverged": "the search diverged, as the fitness appears to be unbounded",
    "exhausted": "the search found no new solution to evaluate",
    "interrupted": "it was interrupted",
    "failed": "of an error",
}


@contextmanager
def redirect_plugin_output() -> Iterator[None]:
    """Redirect what plugins and their subprocesses print to standard error."""
    sys.stdout.flush()
    saved_descriptor = os.dup(STDOUT_DESCRIPTOR)
    os.dup2(STDERR_DESCRIPTOR, STDOUT_DESCRIPTOR)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved_descriptor, STDOUT_DESCRIPTOR)
        os.close(saved_descriptor)


def print_json(data: Mapping[str, object]) -> None:
    """Print `data` as JSON on one line."""
    click.echo(json.dumps(convert_to_json(data)))


def print_table(table: Table) -> None:
    """Print `table` in aligned columns, without truncating any cell."""
    rows = [[format_value(cell) for cell in row] for row in [table.header, *table.format_cells()]]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    numeric_columns = table.find_numeric_columns()

    def format_row(row: list[str]) -> str:
        cells = []
        for cell, width, is_numeric in zip(row, widths, numeric_columns, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if is_numeric else cell + padding)
        return "  ".join(cells).rstrip()

    header, *body = rows
    click.secho(format_row(header), bold=False, underline=True)
    for row_index, row in enumerate(body):
        click.secho(format_row(row), bold=row_index in table.strong, underline=False)


def print_result(result: Result, as_json: bool) -> None:
    """Print `result` as text or, with `as_json`, as one JSON object."""
    if as_json:
        click.echo(json.dumps(result.as_dict()))
        return
    _print_fields(_collect_fields(result))
    if result.method:
        click.echo(f"\n{result.method}", nl=False)
    click.echo(
        f"\nStopped because {STOP_REASON_DESCRIPTIONS[result.stop_reason]}: "
        f"{result.generations:,} generations, {result.evaluations:,} evaluations, "
        f"{result.seconds:.2f} s, seed {result.settings['seed']}."
    )
    if result.directory:
        click.echo(f"Saved in {format_value(str(result.directory))}")


def _collect_fields(result: Result) -> dict[str, object]:
    """Return the values to print by label. A trailing space keeps a label from colliding."""
    fields: dict[str, object] = {}
    if result.front is not None:
        fields["front"] = _format_front(result)
    elif result.fitness is not None:
        suffix = " (mean of re-evaluations)" if result.noisy else ""
        fields["best"] = format_value(result.best, BEST_DIGITS)
        fields["fitness"] = format_value(result.fitness, BEST_DIGITS) + suffix
    if result.violation:
        violation = format_value(result.violation)
        fields["infeasible"] = f"no feasible solution was found; violation {violation}"
        fields["violated"] = result.violated
    elif result.constraints:
        fields["constraints"] = format_value(result.constraints, SCORE_DIGITS)[:MAX_DETAIL_LENGTH]
    if result.info:
        fields["info"] = format_value(result.info)[:MAX_DETAIL_LENGTH]
    fields |= {
        f"{name} " if name in fields else name: value for name, value in result.summary.items()
    }
    if result.reference and result.hypervolume is not None:
        fields["reference "] = result.reference
    if result.failures:
        fields["failures "] = [f"{result.failures:,}", *_format_failures(result)]
    return fields


def _print_fields(fields: Mapping[str, object]) -> None:
    """Print the labels and values of `fields` in two columns, and a list of strings as lines."""
    label_width = max(map(len, fields), default=0)
    for label, value in fields.items():
        lines = [value]
        if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
            lines = value
        for line in lines:
            click.echo(f"{format_value(label):{label_width}}  {format_value(line)}")
            label = ""


def _format_failures(result: Result) -> list[str]:
    """Return a line for each of the most common failure reasons, with an example solution."""
    counts = Counter[str]()
    examples: dict[str, object] = {}
    for failure in result.failed:
        counts[failure["reason"]] += failure["count"]
        examples.setdefault(failure["reason"], failure["value"])
    lines = []
    for reason, count in counts.most_common(MAX_FAILURE_REASONS):
        example = format_value(examples[reason])[:MAX_FAILED_SOLUTION_LENGTH]
        lines.append(f"{count:,} x {reason}, as for {example}")
    if len(counts) > MAX_FAILURE_REASONS:
        lines.append("and more, for other reasons")
    return lines


def _format_front(result: Result) -> list[str]:
    """Return a heading, and evenly spaced rows from one end of the front to the other."""
    front = result.front or []
    heading = f"{len(front)} solutions"
    if len(front) > MAX_FRONT_ROWS:
        heading += ", of which these are a sample"
        last_index = len(front) - 1
        front = [
            front[round(step * last_index / (MAX_FRONT_ROWS - 1))] for step in range(MAX_FRONT_ROWS)
        ]
    if result.objectives[0] != "fitness_1":
        heading += f", with {format_value(result.objectives)}"
    lines = [heading]
    for row in front:
        objectives = format_value(row["fitness"], SCORE_DIGITS)
        line = f"{objectives}  {format_value(row['value'], FRONT_SOLUTION_DIGITS)}"
        if len(line) > MAX_FRONT_ROW_LENGTH:
            line = line[: MAX_FRONT_ROW_LENGTH - len(ELLIPSIS)] + ELLIPSIS
        lines.append(line)
    return lines

"""Render blocks as self-contained HTML, which opens offline and runs no script."""

from collections.abc import Iterable
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ga_plugins.reports.blocks import (
    Code,
    CollapsedTable,
    Heading,
    LeadParagraph,
    Matrix,
    Table,
    format_cell,
)
from ga_plugins.reports.plotting import render_svg

__all__ = ["Block", "Code", "Heading", "Table", "html_page", "render_html_fragment"]

type Block = str | Heading | Table | Figure | LeadParagraph | Code | CollapsedTable | Matrix

# The names by which blocks.jinja selects the markup of a block.
_BLOCK_KINDS: dict[type, str] = {
    str: "paragraph",
    Heading: "heading",
    Table: "table",
    Figure: "figure",
    LeadParagraph: "lead_paragraph",
    Code: "code",
    CollapsedTable: "collapsed_table",
    Matrix: "matrix",
}
_NEUTRAL_EFFECT_SIZE = 0.5
# Both colours are light enough for black text.
_BLUE_RGB = "86,180,233"
_ORANGE_RGB = "230,159,0"


def html_page(title: str, blocks: Iterable[Block]) -> str:
    """Return a complete HTML page with the given `title` and `blocks`, to be saved as UTF-8.

    A block is a paragraph (a `str`), a `Heading(text)`, a `Table(header, rows)` or a matplotlib
    `Figure`. All text is shown literally, in figures too: none is parsed as HTML or as a formula.
    """
    return _get_environment().get_template("page.jinja").render(title=title, blocks=blocks)


def render_html_fragment(blocks: Iterable[Block]) -> str:
    """Render `blocks` and their style sheet for a notebook's output cell."""
    return _get_environment().get_template("blocks.jinja").render(title="", blocks=blocks)


def _get_block_kind(block: Block) -> str:
    for block_type, kind in _BLOCK_KINDS.items():
        if isinstance(block, block_type):
            return kind
    raise TypeError(
        "Each item of blocks must be a str, Heading, Table or matplotlib Figure, "
        f"got {type(block).__name__}."
    )


def _format_background(effect_size: float) -> str:
    """Return a CSS colour: blue for an `effect_size` above 0.5, and orange below."""
    rgb = _BLUE_RGB if effect_size > _NEUTRAL_EFFECT_SIZE else _ORANGE_RGB
    opacity = abs(effect_size / _NEUTRAL_EFFECT_SIZE - 1)
    return f"rgba({rgb},{opacity:.2f})"


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("ga_plugins.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        get_block_kind=_get_block_kind,
        format_background=_format_background,
        format_cell=format_cell,
        render_svg=render_svg,
    )
    return environment

"""The style that all figures share, and their export as SVG and PDF."""

import io
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator
from matplotlib.typing import LineStyleType
from numpy.typing import NDArray

from ga_plugins.reports.blocks import Heading

# Okabe and Ito's palette for colour-blind readers. Each colour has a dash pattern too, for print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
DASH_PATTERNS: tuple[LineStyleType, ...] = (
    "-",
    "--",
    "-.",
    ":",
    (0, (6, 1, 1, 1, 1, 1)),
    (0, (8, 3)),
)
PANELS_PER_ROW = 4

_GREY = "#9aa0a6"
_GRID_COLOUR = "#e8eaed"
_FIGURE_WIDTH_INCHES = 11.0
_TOP_LINE_ZORDER = 2.4
_GREY_LINE_ZORDER = 1.9
_DEFAULT_TICK_INTERVALS = 6
_TICK_STEPS = (1, 2, 2.5, 5, 10)
_LOG_SCALE_MIN_RATIO = 200
_MAX_FILE_STEM_LENGTH = 60
_TRUETYPE_FONT_TYPE = 42  # Publishers reject matplotlib's default, Type 3.


class NotebookFigure(Figure):
    """A figure that a notebook displays even if pyplot has not been used."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def create_figure(height: float, width: float = _FIGURE_WIDTH_INCHES) -> Figure:
    """Create a figure of `height` and `width` inches that pyplot does not manage."""
    return NotebookFigure(figsize=(width, height), layout="constrained")


def get_line_style(rank: int) -> dict[str, Any]:
    """Return the `plot` keywords for the line with the zero-based `rank`.

    Ranks beyond the palette are grey, because more colours would be indistinguishable.
    """
    if rank >= len(COLOURS):
        return {"color": _GREY, "linewidth": 0.8, "zorder": _GREY_LINE_ZORDER}
    return {"color": COLOURS[rank], "linestyle": DASH_PATTERNS[rank], "zorder": get_zorder(rank)}


def get_zorder(rank: int) -> float:
    """Return the z-order that draws the line with `rank` above those with larger ranks."""
    return _TOP_LINE_ZORDER - rank / 100


def style_axes(axes: Axes, x_label: str, y_label: str = "") -> None:
    """Apply the report style to `axes`, and set `x_label` and `y_label`."""
    axes.set(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color=_GRID_COLOUR, linewidth=0.8)


def format_count_axis(axis: Axis, max_intervals: int = _DEFAULT_TICK_INTERVALS) -> None:
    """Give `axis` integer ticks that divide it into at most `max_intervals`."""
    axis.set_major_locator(MaxNLocator(max_intervals, integer=True, steps=_TICK_STEPS))
    axis.set_major_formatter(_create_tick_formatter())


def needs_log_scale(values: NDArray[np.float64]) -> bool:
    """Return whether the finite `values` are positive and span several orders of magnitude."""
    return len(values) > 0 and bool(0 < _LOG_SCALE_MIN_RATIO * values.min() < values.max())


def set_axis_scale(axes: Axes, axis_name: str, values: NDArray[np.float64]) -> None:
    """Give the axis `axis_name` ("x" or "y") of `axes` a linear or log scale to suit `values`."""
    axis = axes.xaxis if axis_name == "x" else axes.yaxis
    if needs_log_scale(values[np.isfinite(values)]):
        axes.set(**{f"{axis_name}scale": "log"})
        axis.set_minor_locator(NullLocator())
    else:
        axis.set_major_locator(MaxNLocator(_DEFAULT_TICK_INTERVALS, steps=_TICK_STEPS))
    axis.set_major_formatter(_create_tick_formatter())


def _create_tick_formatter() -> FuncFormatter:
    """Create a formatter for labels such as 30,000, without a shared offset or exponent."""
    return FuncFormatter(lambda value, _: f"{value:,.10g}")


def escape_figure_text(figure: Figure) -> Figure:
    """Stop matplotlib from parsing dollar signs in `figure` as mathtext, and return `figure`."""
    for artist in figure.findobj(Text):
        text = artist.get_text()
        # matplotlib itself writes the tick labels of a logarithmic axis in mathtext.
        if "$" in text and not text.startswith(r"$\mathdefault{"):
            artist.set_parse_math(False)
    return figure


def write_pdfs(blocks: Iterable[object], output_directory: Path) -> None:
    """Save each figure in `blocks` to `output_directory`, named after the preceding heading."""
    output_directory.mkdir(parents=True, exist_ok=True)
    file_stem = "overview"
    figure_count = 0
    for block in blocks:
        if isinstance(block, Heading):
            slug = re.sub(r"[^a-z0-9]+", "-", block.text.lower())
            file_stem = slug[:_MAX_FILE_STEM_LENGTH].strip("-")
        elif isinstance(block, Figure):
            figure_count += 1
            path = output_directory / f"{figure_count}-{file_stem}.pdf"
            with matplotlib.rc_context({"pdf.fonttype": _TRUETYPE_FONT_TYPE}):
                escape_figure_text(block).savefig(path)


def render_svg(figure: Figure) -> str:
    """Render `figure` as an inline `<svg>` element."""
    buffer = io.StringIO()
    with (
        # Keep text as text, because the browser has fonts that matplotlib may lack.
        # The SVG backend reads these options only from rcParams.
        matplotlib.rc_context(
            {"svg.fonttype": "none", "svg.image_inline": True, "svg.hashsalt": "ga"}
        ),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        empty_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        escape_figure_text(figure).savefig(buffer, format="svg", metadata=empty_metadata)
    document = buffer.getvalue()
    return document[document.index("<svg") :]

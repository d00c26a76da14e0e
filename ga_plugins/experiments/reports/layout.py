"""The labels, legends and sizes that a comparison's figures share. Sizes are in inches."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ga_plugins.experiments.analysis.ranking import Ranking
from ga_plugins.reports.blocks import format_cell
from ga_plugins.reports.plotting import COLOURS, create_figure

MAX_LABEL_LENGTH = 110  # a longer label would leave no space for the plot
MAX_SIDE_LEGEND_LABEL_LENGTH = 45
SMALL_FONT_LABEL_LENGTH = 60
MAX_LEGEND_ROWS = 7
LEGEND_ROW_HEIGHT = 0.2
PANEL_MARGIN_HEIGHT = 0.7
MAX_TALL_ROWS = 12
TALL_ROW_HEIGHT = 0.32
SHORT_ROW_HEIGHT = 0.23


def format_variant_labels(ranking: Ranking) -> list[str]:
    """Return the rank and the name of each variant of `ranking`, best first."""
    return [
        f"{rank}. {truncate_label(ranking.get_variant_name(index))}"
        for rank, index in enumerate(ranking.order, 1)
    ]


def truncate_label(text: str) -> str:
    """Return `text` on one line of at most MAX_LABEL_LENGTH characters."""
    label = " ".join(format_cell(text).split())
    return label if len(label) <= MAX_LABEL_LENGTH else f"{label[: MAX_LABEL_LENGTH - 1]}…"


def has_long_labels(ranking: Ranking) -> bool:
    """Return whether the legend of `ranking` is too wide to stand beside the axes."""
    return max(map(len, format_variant_labels(ranking))) > MAX_SIDE_LEGEND_LABEL_LENGTH


def create_legend_figure(ranking: Ranking, height: float) -> Figure:
    """Return a figure of `height`, plus the space for a legend of `ranking` below the axes."""
    if has_long_labels(ranking):
        height += LEGEND_ROW_HEIGHT * min(ranking.variant_count, MAX_LEGEND_ROWS)
    return create_figure(height)


def add_legend(axes: Axes, ranking: Ranking, lines: list[Line2D]) -> None:
    """Label `lines` with the variants of `ranking`, beside `axes` or below if labels are long."""
    labels = format_variant_labels(ranking)
    color_count = len(COLOURS)
    if len(labels) > color_count + 1:
        labels[color_count:] = [f"{color_count + 1} to {len(labels)}"]
    axes.legend(
        lines[: len(labels)],
        labels,
        loc="upper left",
        bbox_to_anchor=(0, -0.17) if has_long_labels(ranking) else (1, 1),
        frameon=False,
        fontsize=9,
        handlelength=2.8,
    )


def set_row_labels(axes: Axes, labels: list[str]) -> None:
    """Put `labels` on the y axis of `axes`, from the top down."""
    font_size = 9 if max(map(len, labels)) < SMALL_FONT_LABEL_LENGTH else 7.5
    axes.set_yticks(range(len(labels)), labels, fontsize=font_size, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)


def compute_panel_height(row_count: int) -> float:
    """Return the height of a panel with `row_count` labelled rows."""
    row_height = TALL_ROW_HEIGHT if row_count <= MAX_TALL_ROWS else SHORT_ROW_HEIGHT
    return PANEL_MARGIN_HEIGHT + row_count * row_height

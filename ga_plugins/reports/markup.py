"""Render text blocks and tables as Markdown and LaTeX."""

import re
from collections.abc import Iterable

from ga_plugins.reports.blocks import Code, Heading, LeadParagraph, Table, format_cell

type TextBlock = str | LeadParagraph | Heading | Table | Code

_MIN_CODE_FENCE_LENGTH = 3
_MARKDOWN_SPECIAL_PATTERN = re.compile(r"[\\`*_\[\]<>|$&~#]")
_LATEX_ESCAPES = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        # Without braces, LaTeX would parse these as options of a preceding \\.
        **{character: "{" + character + "}" for character in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "–": "--",
        "\n": " ",
    }
)


def render_markdown(blocks: Iterable[TextBlock]) -> str:
    """Render `blocks` as a Markdown document."""
    return "\n\n".join(map(_render_markdown_block, blocks)) + "\n"


def render_latex(blocks: Iterable[TextBlock]) -> str:
    """Render `blocks` as a LaTeX fragment that requires the booktabs package."""
    sections = [r"% Needs \usepackage{booktabs}", *map(_render_latex_block, blocks)]
    return "\n\n".join(sections) + "\n"


def _render_markdown_block(block: TextBlock) -> str:
    match block:
        case Heading(text):
            return f"## {_escape_markdown(text)}"
        case LeadParagraph(text):
            return f"**{_escape_markdown(text)}**"
        case Code(text):
            longest_backtick_run = max(map(len, re.findall("`+", text)), default=0)
            fence = "`" * max(_MIN_CODE_FENCE_LENGTH, longest_backtick_run + 1)
            return f"{fence}\n{format_cell(text)}\n{fence}"
        case Table():
            return _render_markdown_table(block)
    return _escape_markdown(block)


def _render_markdown_table(table: Table) -> str:
    header = [_escape_markdown(name) for name in table.header]
    alignments = ["--:" if is_numeric else ":--" for is_numeric in table.find_numeric_columns()]
    rows = [[_escape_markdown(cell) for cell in row] for row in table.format_cells()]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, alignments, *rows])


def _render_latex_block(block: TextBlock) -> str:
    match block:
        case Heading(text):
            return rf"\paragraph{{{_escape_latex(text)}}}"
        case LeadParagraph(text):
            return rf"\textbf{{{_escape_latex(text)}}}"
        case Code(text):
            without_ligatures = _escape_latex(text).replace("--", "-{}-")
            return rf"\texttt{{{without_ligatures}}}"
        case Table():
            return _render_latex_table(block)
    return _escape_latex(block)


def _render_latex_table(table: Table) -> str:
    alignments = "".join("r" if is_numeric else "l" for is_numeric in table.find_numeric_columns())
    lines = [
        rf"\begin{{tabular}}{{{alignments}}}",
        r"\toprule",
        _render_latex_row(table.header),
        r"\midrule",
        *map(_render_latex_row, table.format_cells()),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines)


def _render_latex_row(cells: Iterable[str]) -> str:
    return " & ".join(map(_escape_latex, cells)) + r" \\"


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL_PATTERN.sub(r"\\\g<0>", format_cell(text)).replace("\n", " ")


def _escape_latex(text: str) -> str:
    return format_cell(text).translate(_LATEX_ESCAPES)

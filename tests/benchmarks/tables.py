"""Format Markdown tables for the documentation."""

import math


def format_cell(value):
    """Format `value`, with fewer decimals for a larger float."""
    if not isinstance(value, float):
        return str(value)
    if abs(value) >= 100:
        return f"{value:.0f}"
    if abs(value) >= 10:
        return f"{value:.1f}"
    return f"{value:.2f}"


def format_with_target(value, minimum=-math.inf, maximum=math.inf):
    """Format `value`, and add the target in case it is below `minimum` or above `maximum`."""
    if minimum <= value <= maximum:
        return format_cell(value)
    return f"**{format_cell(value)}** (target {minimum if value < minimum else maximum})"


def print_table(title, header, rows):
    print(f"{title}:\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(format_cell, row)) + " |")
    print(flush=True)

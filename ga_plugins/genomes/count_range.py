"""Parse a size that is either one count or a range of counts."""

from collections.abc import Sequence
from numbers import Integral

from ga_plugins.exceptions import PluginError, truncate_repr

type CountRange = int | Sequence[int]
"""A count, an inclusive pair (low, high), or a `range` with step 1."""


def parse_count_range(counts: object, minimum: int, maximum: int, name: str) -> tuple[int, int]:
    """Return `counts` as (low, high), within `minimum`..`maximum`. An error cites `name`."""
    bounds: list[object] = list(counts) if isinstance(counts, tuple | list) else [counts, counts]
    if isinstance(counts, range) and counts.step == 1:
        bounds = [counts.start, counts.stop - 1]
    match bounds:
        case [Integral() as low, Integral() as high] if minimum <= int(low) <= int(high) <= maximum:
            return int(low), int(high)
    raise PluginError(
        f"{name} must be a count or (low, high) with {minimum} <= low <= high <= {maximum}, "
        f"got {truncate_repr(counts)}."
    )


def format_count_range(low: int, high: int) -> str:
    """Format the range from `low` to `high` as the argument that declares it."""
    return str(low) if low == high else f"({low}, {high})"

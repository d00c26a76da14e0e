"""Convert between a positive value and its gene, the natural logarithm."""

import math

INVALID_LOG_GENE = -1e300  # encodes a value <= 0, so that the bounds check rejects it
LOG_SCALE_DIGITS = 12


def encode_logarithm(value: float) -> float:
    """Return the gene of `value`."""
    return math.log(value) if value > 0 else INVALID_LOG_GENE


def decode_logarithm(gene: float, low: float, high: float) -> float:
    """Return the value of `gene`, from `low` to `high`."""
    # Rounding undoes the error of log and exp, so a start solution is reproduced exactly.
    return min(max(float(f"{math.exp(gene):.{LOG_SCALE_DIGITS}g}"), low), high)

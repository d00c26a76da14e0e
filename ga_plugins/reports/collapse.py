"""Detect an early loss of diversity. Verdicts use this too, so it must not import matplotlib."""

from collections.abc import Sequence

from ga_plugins.core.result import Row

MIN_DIVERSITY_SAMPLES = 4
COLLAPSED_DIVERSITY_FRACTION = 0.05  # of the initial diversity
EARLY_EVALUATION_FRACTION = 0.25  # of the run's evaluations


def find_collapse_evaluation(diagnostics: Sequence[Row], evaluation_count: int) -> int | None:
    """Return the evaluation count from which the diversity in `diagnostics` stayed collapsed.

    Return None unless that was within the first quarter of the run's `evaluation_count`.
    """
    rows = [row for row in diagnostics if "diversity" in row]
    if len(rows) < MIN_DIVERSITY_SAMPLES or not rows[0]["diversity"]:
        return None
    threshold = COLLAPSED_DIVERSITY_FRACTION * rows[0]["diversity"]
    last_diverse_index = max(i for i, row in enumerate(rows) if row["diversity"] > threshold)
    if last_diverse_index == len(rows) - 1:
        return None
    collapse_count: int = rows[last_diverse_index + 1]["evaluations"]
    return collapse_count if collapse_count < evaluation_count * EARLY_EVALUATION_FRACTION else None

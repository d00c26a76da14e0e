"""The scores of the solutions that a run has evaluated, by key."""

from array import array
from collections.abc import Callable, Sequence

from ga_plugins.core.scores import NO_DETAIL, BatchResult, EvaluationDetail

type ConstraintNames = tuple[tuple[str, ...], tuple[str, ...]]


class EvaluationCache:
    """Cache scores by key. Constraints are packed and `info` is dropped, to save memory."""

    def __init__(self, on_duplicate: Callable[[Sequence[float], Sequence[float]], None]) -> None:
        """`on_duplicate` is called with the old and the new scores of a re-evaluated solution."""
        self.scores: dict[bytes, list[float]] = {}
        self._constraints: dict[bytes, tuple[ConstraintNames, array[float]]] = {}
        self._interned_names: dict[ConstraintNames, ConstraintNames] = {}
        self._on_duplicate = on_duplicate

    def add_results(self, keys: Sequence[bytes], result: BatchResult) -> None:
        """Store the first rows of `result`, one for each of `keys`."""
        for row, (key, scores) in enumerate(zip(keys, result.scores.tolist(), strict=False)):
            if key in self.scores:
                self._on_duplicate(self.scores[key], scores)
                continue
            self.scores[key] = scores
            if result.details:
                self._add_constraints(key, result.details[row])

    def _add_constraints(self, key: bytes, detail: EvaluationDetail) -> None:
        if detail.violation or detail.equality:
            names = tuple(detail.violation), tuple(detail.equality)
            values = array("d", [*detail.violation.values(), *detail.equality.values()])
            self._constraints[key] = self._interned_names.setdefault(names, names), values

    def get_detail(self, key: bytes) -> EvaluationDetail:
        """Return the constraints of the solution with `key`."""
        if key not in self._constraints:
            return NO_DETAIL
        (inequality_names, equality_names), values = self._constraints[key]
        return EvaluationDetail(
            dict(zip(inequality_names, values, strict=False)),
            dict(zip(equality_names, values[len(inequality_names) :], strict=True)),
            {},
        )

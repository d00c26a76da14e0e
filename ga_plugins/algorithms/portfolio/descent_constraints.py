"""Slopes for constraints such as `max(0, x)`, which are flat wherever they are met."""

import numpy as np

from ga_plugins.genomes.base import Rows

MIN_CLEARANCE = 2
"""A difference is valid if the constraint's boundary is this many of its steps away."""


class ClippedConstraints:
    """Continues each clipped constraint by its last valid tangent plane.

    The values are those of a descent: the cost, then each constraint.
    """

    def __init__(self, dimension: int, value_count: int) -> None:
        self._is_clipped = np.zeros(value_count, bool)
        self._was_negative = np.arange(value_count) == 0  # The cost is never clipped.
        self._gradients = np.zeros((dimension, value_count))
        self._intercepts = np.zeros(value_count)

    def extend_values(self, point: Rows, values: Rows) -> Rows:
        """Return the `values` at `point`, with an estimate of the slack for each clipped 0."""
        self._was_negative |= values < 0
        self._is_clipped = (self._is_clipped | (values == 0)) & ~self._was_negative
        if not self._is_clipped.any():
            return values
        estimates = np.minimum(self._intercepts + point @ self._gradients, 0)
        return np.where(self._is_clipped & (values == 0), estimates, values)

    def extend_jacobian(self, point: Rows, values: Rows, jacobian: Rows, steps: Rows) -> Rows:
        """Return `jacobian`, without the differences whose `steps` have crossed a clipped edge."""
        is_valid = values > MIN_CLEARANCE * np.abs(jacobian * steps[:, None]).max(axis=0)
        self._gradients = np.where(is_valid, jacobian, self._gradients)
        self._intercepts = np.where(is_valid, values - point @ jacobian, self._intercepts)
        return np.where(self._is_clipped & self._gradients.any(axis=0), self._gradients, jacobian)

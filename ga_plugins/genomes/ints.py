"""A vector of bounded integers."""

import numpy as np

from ga_plugins.genomes.base import Condition
from ga_plugins.genomes.vector import Bound, Shape, Vector


class Ints(Vector, builtin=True):
    """`n` integers from `low` to `high`, inclusive. The solution is a list."""

    kind = "ints"

    def __init__(
        self, n: Shape, low: Bound[int], high: Bound[int], *, when: Condition | None = None
    ) -> None:
        super().__init__(n, low, high, np.int64, when=when)

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxUniform", "mutation": "mutStep", "population": 30, "mutpb": 1.0}

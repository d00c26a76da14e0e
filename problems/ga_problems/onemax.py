"""OneMax, the simplest benchmark: each bit contributes independently to the fitness."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ga_plugins import Bits, Maximize, Stop, hookimpl


def count_ones(bits: NDArray[np.integer]) -> NDArray[np.integer]:
    """Return the number of ones in each row of `bits`."""
    return np.asarray(np.einsum("ij->i", bits))  # faster than sum on short rows


@dataclass(frozen=True)
class OneMax:
    """Set as many bits as possible."""

    length: Annotated[int, "The number of bits."] = 100

    @hookimpl
    def ga_individual(self) -> Bits:
        return Bits(self.length)

    @hookimpl
    def ga_fitness(self) -> Maximize:
        return Maximize(count_ones, vectorized=True)

    @hookimpl
    def ga_termination(self) -> Stop:
        return Stop(fitness=self.length, evaluations=10_000 + 500 * self.length)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"compare_evaluations": 2_000 + 100 * self.length}

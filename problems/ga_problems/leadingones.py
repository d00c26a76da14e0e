"""LeadingOnes: a bit counts only once all those before it are set."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ga_plugins import Bits, Maximize, Stop, hookimpl


def count_leading_ones(bits: NDArray[np.integer]) -> NDArray[np.integer]:
    """Return the number of ones before the first zero in each row of `bits`."""
    first_zero_indices = bits.argmin(axis=1)
    is_all_ones = bits[:, 0] > first_zero_indices  # argmin is 0 although the first bit is 1
    return np.where(is_all_ones, bits.shape[1], first_zero_indices)


@dataclass(frozen=True)
class LeadingOnes:
    """Set as many bits in a row as possible, from the first."""

    length: Annotated[int, "The number of bits."] = 100

    @hookimpl
    def ga_individual(self) -> Bits:
        return Bits(self.length)

    @hookimpl
    def ga_fitness(self) -> Maximize:
        return Maximize(count_leading_ones, vectorized=True)

    @hookimpl
    def ga_termination(self) -> Stop:
        return Stop(fitness=self.length, evaluations=10_000 + 20 * self.length**2)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"compare_evaluations": 2_000 + 8 * self.length**2}

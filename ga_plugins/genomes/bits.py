"""A vector of zeros and ones."""

from itertools import islice, repeat

import numpy as np

from ga_plugins.genomes.base import Condition, Genes
from ga_plugins.genomes.vector import Shape, Vector
from ga_plugins.utils.rng import get_random


class Bits(Vector, builtin=True):
    """`n` zeros and ones. The solution is a list."""

    kind = "bits"

    def __init__(self, n: Shape, *, when: Condition | None = None) -> None:
        super().__init__(n, 0, 1, np.int8, when=when)

    def sample(self) -> Genes:
        # The same draws as the randint(0, 1) of a DEAP script, in a fifth of the time: it draws
        # two bits and rejects the results 2 and 3.
        two_bit_draws = map(get_random().getrandbits, repeat(2))
        accepted_draws = filter((2).__gt__, two_bit_draws)
        return list(islice(accepted_draws, self.n))

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxUniform", "mutation": "mutFlipBit", "population": 30, "mutpb": 1.0}

    def __repr__(self) -> str:
        return f"Bits({self._shown})"

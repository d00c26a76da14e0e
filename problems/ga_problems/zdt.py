"""Zitzler, Deb and Thiele's problems with two objectives."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError, Pareto, Reals, Stop, hookimpl

MAX_DIMENSIONS = 1_000_000
DEFAULT_DIMENSIONS = {1: 30, 2: 30, 3: 30, 4: 10, 6: 10}

type Floats = NDArray[np.float64]


@dataclass(frozen=True)
class ZDT:
    """Minimise the two objectives of a ZDT problem."""

    number: Annotated[int, "Which problem: 1, 2, 3, 4 or 6."] = 1
    dimensions: Annotated[int | None, "Variables (30 unless given; 10 for ZDT4 and ZDT6)."] = None

    @hookimpl
    def ga_individual(self) -> Reals:
        if self.number not in DEFAULT_DIMENSIONS:
            raise InputError(f"ZDT requires number to be 1, 2, 3, 4 or 6, got {self.number}.")
        dimensions = DEFAULT_DIMENSIONS[self.number] if self.dimensions is None else self.dimensions
        if not 2 <= dimensions <= MAX_DIMENSIONS:
            raise InputError(
                f"ZDT requires 2 <= dimensions <= {MAX_DIMENSIONS:,}, got {dimensions}."
            )
        if self.number == 4:
            return Reals(dimensions, [0] + [-5] * (dimensions - 1), [1] + [5] * (dimensions - 1))
        return Reals(dimensions, 0, 1)

    @hookimpl
    def ga_fitness(self) -> Pareto:
        return Pareto(
            self.compute_objectives, ["min", "min"], vectorized=True, reference=[1.1, 1.1]
        )

    def compute_objectives(self, genes: Floats) -> tuple[Floats, Floats]:
        """Return the two objectives of each row of `genes`.

        The first variable is the position on the front. The others determine the distance term,
        which the paper calls g and which is 1 on the front.
        """
        first_objective, distance_variables = genes[:, 0], genes[:, 1:]
        if self.number == 4:
            distance = 1 + (
                distance_variables**2 + 10 - 10 * np.cos(4 * np.pi * distance_variables)
            ).sum(axis=1)
        elif self.number == 6:
            first_objective = (
                1 - np.exp(-4 * first_objective) * np.sin(6 * np.pi * first_objective) ** 6
            )
            distance = 1 + 9 * distance_variables.mean(axis=1) ** 0.25
        else:
            distance = 1 + 9 / distance_variables.shape[1] * np.einsum("ij->i", distance_variables)
        if self.number in (2, 6):
            return first_objective, distance - first_objective**2 / distance
        second_objective = distance - np.sqrt(first_objective * distance)
        if self.number == 3:
            second_objective -= first_objective * np.sin(10 * np.pi * first_objective)
        return first_objective, second_objective

    @hookimpl
    def ga_termination(self) -> Stop:
        return Stop(evaluations=25_000)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"compare_evaluations": 15_000}

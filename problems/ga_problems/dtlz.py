"""Deb, Thiele, Laumanns and Zitzler's problems with any number of objectives."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError, Pareto, Reals, Stop, hookimpl

MAX_OBJECTIVES = 15
MAX_NSGA2_OBJECTIVES = 3  # crowding distance is ineffective with more
DTLZ4_BIAS_EXPONENT = 100
DISTANCE_VARIABLE_COUNTS = {1: 5, 2: 10, 3: 10, 4: 10, 5: 10, 6: 10, 7: 20}

type Rows = NDArray[np.float64]


def _multiply_factors(leading_factors: Rows, final_factors: Rows) -> Rows:
    """Return the cumulative products of `leading_factors`, each times one of `final_factors`."""
    ones = np.ones((len(leading_factors), 1))
    products = np.cumprod(np.hstack([ones, leading_factors]), axis=1)
    return np.asarray(products * np.hstack([final_factors, ones]))[:, ::-1]


@dataclass(frozen=True)
class DTLZ:
    """Minimise the objectives of a DTLZ problem."""

    number: Annotated[int, "Which problem, from 1 to 7."] = 2
    objectives: Annotated[int, "The number of objectives."] = 3

    def __post_init__(self) -> None:
        if self.number not in DISTANCE_VARIABLE_COUNTS:
            raise InputError(f"DTLZ requires 1 <= number <= 7, got {self.number}.")
        if not 2 <= self.objectives <= MAX_OBJECTIVES:
            raise InputError(
                f"DTLZ requires 2 <= objectives <= {MAX_OBJECTIVES}, got {self.objectives}."
            )

    @hookimpl
    def ga_individual(self) -> Reals:
        return Reals(self.objectives - 1 + DISTANCE_VARIABLE_COUNTS[self.number], 0, 1)

    @hookimpl
    def ga_fitness(self) -> Pareto:
        # The reference point is 10% beyond the upper bound of the true front.
        reference_point = [0.55 if self.number == 1 else 1.1] * self.objectives
        if self.number == 7:
            reference_point[-1] = 22 * self.objectives / 10
        return Pareto(
            self.compute_objectives,
            ["min"] * self.objectives,
            vectorized=True,
            reference=reference_point,
        )

    def compute_objectives(self, genes: Rows) -> Rows:
        """Return the objectives of each row of `genes`.

        The first variables are a position on the front. The others determine the distance from
        the front, which the paper calls g.
        """
        positions, distance_variables = np.hsplit(genes, [self.objectives - 1])
        if self.number == 7:
            distance = 1 + 9 * distance_variables.mean(axis=1, keepdims=True)
            oscillation = (positions * (1 + np.sin(3 * np.pi * positions))).sum(
                axis=1, keepdims=True
            )
            return np.hstack([positions, (1 + distance) * self.objectives - oscillation])
        terms = distance_variables**0.1 if self.number == 6 else (distance_variables - 0.5) ** 2
        if self.number in (1, 3):
            terms = 100 * (1 + terms - np.cos(20 * np.pi * (distance_variables - 0.5)))
        distance = terms.sum(axis=1, keepdims=True)
        if self.number == 1:
            return (1 + distance) / 2 * _multiply_factors(positions, 1 - positions)
        angles = np.pi / 2 * (positions**DTLZ4_BIAS_EXPONENT if self.number == 4 else positions)
        if self.number in (5, 6):
            angles[:, 1:] = np.pi / (4 * (1 + distance)) * (1 + 2 * distance * positions[:, 1:])
        return (1 + distance) * _multiply_factors(np.cos(angles), np.sin(angles))

    @hookimpl
    def ga_termination(self) -> Stop:
        return Stop(evaluations=self.evaluation_budget)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        algorithm = "nsga2" if self.objectives <= MAX_NSGA2_OBJECTIVES else "nsga3"
        return {"classic": {"algorithm": algorithm}, "compare_evaluations": self.evaluation_budget}

    @property
    def evaluation_budget(self) -> int:
        """The default budget, which is larger for the slowly converging problems 1, 3 and 6."""
        return 100_000 if self.number in (1, 3, 6) else 25_000

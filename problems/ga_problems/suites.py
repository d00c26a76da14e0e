"""The BBOB and PBO suites, through ioh."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
lazy import ioh

from ga_plugins import Bits, InputError, Maximize, Minimize, Reals, Stop, hookimpl

BBOB_FUNCTION_COUNT = 24
MIN_BBOB_DIMENSIONS, MAX_BBOB_DIMENSIONS = 2, 1000
BBOB_TOLERANCE = 1e-8
MIN_PBO_LENGTH, MAX_PBO_LENGTH = 4, 10_000
PBO_TOLERANCE = 1e-9
MAX_INSTANCE = 2**31 - 1
PBO_FUNCTION_COUNT = 25
ONE_MAX, LABS, N_QUEENS, CONCATENATED_TRAP, NK_LANDSCAPE = 1, 18, 23, 24, 25
MIN_QUEENS_LENGTH = 16  # n queens do not fit on a board of 2 x 2 or 3 x 3
TRAP_BLOCK_LENGTH = 5


def _create_ioh_problem(
    suite: str, function_count: int, function: int, instance: int, size: int
) -> Any:
    """Return `instance` of `function`, one of `function_count` in `suite`, of `size` variables."""
    try:
        problem_class = getattr(ioh.ProblemClass, suite)  # triggers the lazy import
    except ImportError:
        raise InputError(f"{suite} needs the package ioh: pip install ioh") from None
    if not 1 <= function <= function_count:
        raise InputError(f"{suite} requires 1 <= function <= {function_count}, got {function}.")
    if not 1 <= instance <= MAX_INSTANCE:
        raise InputError(f"{suite} requires 1 <= instance <= {MAX_INSTANCE:,}, got {instance}.")
    try:
        return ioh.get_problem(function, instance, size, problem_class)
    except ValueError as error:
        raise InputError(
            f"{suite}'s function {function} cannot have the size {size}: {error}"
        ) from None


@dataclass(frozen=True)
class BBOB:
    """Minimise one of BBOB's 24 functions of reals."""

    function: Annotated[int, "Which function, from 1 to 24."] = 1
    instance: Annotated[int, "Which shift and rotation of it."] = 1
    dimensions: Annotated[int, "The number of reals."] = 10

    @cached_property
    def ioh_problem(self) -> Any:
        if not MIN_BBOB_DIMENSIONS <= self.dimensions <= MAX_BBOB_DIMENSIONS:
            raise InputError(
                f"BBOB requires {MIN_BBOB_DIMENSIONS} <= dimensions <= {MAX_BBOB_DIMENSIONS:,}, "
                f"got {self.dimensions}."
            )
        return _create_ioh_problem(
            "BBOB", BBOB_FUNCTION_COUNT, self.function, self.instance, self.dimensions
        )

    @hookimpl
    def ga_individual(self) -> Reals:
        return Reals(self.ioh_problem.meta_data.n_variables, -5, 5)

    @hookimpl
    def ga_fitness(self) -> Minimize:
        return Minimize(lambda solution: self.ioh_problem(solution))

    @hookimpl
    def ga_termination(self) -> Stop:
        return Stop(
            fitness=self.ioh_problem.optimum.y + BBOB_TOLERANCE, evaluations=1000 * self.dimensions
        )

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"compare_targets": (self.ioh_problem.optimum.y + np.logspace(2, -8, 51)).tolist()}

    @hookimpl
    def ga_summary(self, best: list[float]) -> dict[str, object]:
        optimum = self.ioh_problem.optimum.y
        return {
            "name": self.ioh_problem.meta_data.name,
            "above the optimum": self.ioh_problem(best) - optimum,
        }


def _has_known_optimum(function: int, length: int) -> bool:
    """Return whether ioh's formula for the optimum of PBO's `function` holds at `length` bits."""
    if function == N_QUEENS:
        return length >= MIN_QUEENS_LENGTH
    if function == CONCATENATED_TRAP:
        return length % TRAP_BLOCK_LENGTH == 0
    return function not in (LABS, NK_LANDSCAPE)


@dataclass(frozen=True)
class PBO:
    """Maximise one of the 25 functions of bits in IOHprofiler's PBO suite."""

    function: Annotated[int, "Which function, from 1 to 25."] = 1
    instance: Annotated[int, "Which transformation of it."] = 1
    length: Annotated[int, "The number of bits. Functions 21 and 23 need a square."] = 100

    @cached_property
    def ioh_problem(self) -> Any:
        if not MIN_PBO_LENGTH <= self.length <= MAX_PBO_LENGTH:
            raise InputError(
                f"PBO requires {MIN_PBO_LENGTH} <= length <= {MAX_PBO_LENGTH:,}, got {self.length}."
            )
        return _create_ioh_problem(
            "PBO", PBO_FUNCTION_COUNT, self.function, self.instance, self.length
        )

    @cached_property
    def optimum(self) -> float | None:
        """The maximum of this instance, or None if it is unknown.

        ioh's optimum is reliable only for instance 1, which is not transformed. Every other
        instance scales and shifts the values of all functions alike, so OneMax gives that map.
        """
        length: int = self.ioh_problem.meta_data.n_variables
        if not _has_known_optimum(self.function, length):
            return None

        def get_optimum(function: int, instance: int, size: int) -> float:
            return float(
                _create_ioh_problem("PBO", PBO_FUNCTION_COUNT, function, instance, size).optimum.y
            )

        onemax_optimum, double_length_optimum = (
            get_optimum(ONE_MAX, self.instance, size) for size in (length, 2 * length)
        )
        scale = (double_length_optimum - onemax_optimum) / length
        return onemax_optimum + scale * (get_optimum(self.function, 1, length) - length)

    @hookimpl
    def ga_individual(self) -> Bits:
        return Bits(self.ioh_problem.meta_data.n_variables)

    @hookimpl
    def ga_fitness(self) -> Maximize:
        return Maximize(lambda bits: self.ioh_problem(bits))

    @hookimpl
    def ga_termination(self) -> Stop:
        goal = None if self.optimum is None else self.optimum - PBO_TOLERANCE
        return Stop(fitness=goal, evaluations=100 * self.length)

    @hookimpl
    def ga_summary(self) -> dict[str, object]:
        return {"name": self.ioh_problem.meta_data.name}

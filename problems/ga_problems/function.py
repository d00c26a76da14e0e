"""The classic test functions of real numbers.

Each maps the rows of `genes` to one value per row, and has a minimum value of 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError, Minimize, Reals, Stop, hookimpl

TOLERANCE = 1e-8
SCHWEFEL_OFFSET = 418.9828872724339  # per variable, so that the minimum is 0

type Rows = NDArray[np.float64]
FunctionName = Literal["sphere", "rosenbrock", "rastrigin", "ackley", "griewank", "schwefel"]


def compute_sphere(genes: Rows) -> Rows:
    return np.asarray(np.vecdot(genes, genes))


def compute_rosenbrock(genes: Rows) -> Rows:
    # One pass over the flattened array is fastest. The terms that span two rows are discarded.
    flat_genes = genes.ravel()
    residuals = flat_genes * flat_genes
    residuals[:-1] -= flat_genes[1:]
    return 100 * compute_sphere(residuals.reshape(genes.shape)[:, :-1]) + compute_sphere(
        (genes - 1)[:, :-1]
    )


def compute_rastrigin(genes: Rows) -> Rows:
    return compute_sphere(genes) + 20 * compute_sphere(
        np.sin(np.pi * genes)
    )  # 1 - cos 2a = 2 sin² a


def compute_ackley(genes: Rows) -> Rows:
    radial_term = np.exp(-0.2 * np.sqrt(compute_sphere(genes) / genes.shape[1]))
    return np.asarray(
        20 * (1 - radial_term) + (np.e - np.exp(np.cos(2 * np.pi * genes).mean(axis=1)))
    )


def compute_griewank(genes: Rows) -> Rows:
    return np.asarray(
        compute_sphere(genes) / 4000
        + (1 - np.cos(genes / np.sqrt(np.arange(1, genes.shape[1] + 1))).prod(axis=1))
    )


def compute_schwefel(genes: Rows) -> Rows:
    return np.asarray(
        SCHWEFEL_OFFSET * genes.shape[1] - np.vecdot(genes, np.sin(np.sqrt(np.abs(genes))))
    )


# Each function with the standard bound on the magnitude of its variables.
FUNCTIONS: dict[str, tuple[Callable[[Rows], Rows], float]] = {
    "sphere": (compute_sphere, 5.12),
    "rosenbrock": (compute_rosenbrock, 2.048),
    "rastrigin": (compute_rastrigin, 5.12),
    "ackley": (compute_ackley, 32.768),
    "griewank": (compute_griewank, 600),
    "schwefel": (compute_schwefel, 500),
}


@dataclass(frozen=True)
class Function:
    """Minimise a classic test function of real numbers."""

    name: Annotated[FunctionName, "The function."] = "sphere"
    dimensions: Annotated[int, "The number of variables."] = 10

    @hookimpl
    def ga_individual(self) -> Reals:
        if self.name == "rosenbrock" and self.dimensions < 2:
            raise InputError(f"rosenbrock requires at least 2 dimensions, got {self.dimensions}.")
        bound = FUNCTIONS[self.name][1]
        return Reals(self.dimensions, -bound, bound)

    @hookimpl
    def ga_fitness(self) -> Minimize:
        return Minimize(FUNCTIONS[self.name][0], vectorized=True)

    @hookimpl
    def ga_termination(self) -> Stop:
        return Stop(fitness=TOLERANCE, evaluations=100_000)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"compare_evaluations": 20_000}

"""The record that states one benchmark problem."""

from collections.abc import Callable
from dataclasses import dataclass

from ga_plugins import Genome


@dataclass(frozen=True)
class BenchmarkProblem:
    """A minimisation problem with its evaluation budget.

    `function` takes the genome's value and returns a float, a tuple with one float per objective,
    or an `Evaluation` with constraints. `true_function` is the noise-free or high-sample value of
    a noisy problem. `reference_point` bounds the hypervolume. `optimum` is the lowest value, or the
    largest hypervolume, where it is known.
    """

    name: str
    description: str
    genome: Genome
    function: Callable
    budget: int
    objective_count: int = 1
    true_function: Callable | None = None
    reference_point: tuple[float, ...] | None = None
    is_constrained: bool = False
    optimum: float | None = None

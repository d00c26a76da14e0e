"""The design of a comparison and the records of its runs, from which all results are computed."""

from typing import Any

from msgspec import Struct

type Settings = dict[str, Any]
"""Settings and problem parameters, by their public names."""
type Row = dict[str, Any]
"""One row of a table, by column name."""
type Front = list[list[float]]
"""The objective values of each solution on a Pareto front."""
type VerificationSolution = tuple[object, list[float], int]
"""The dumped genes, the score row and the evaluation index of one evaluated solution."""

MAX_VIOLATION = 1e308  # stands for infinity, which JSON lacks
MAX_TITLE_PARAMETERS_LENGTH = 100


class Variant(Struct, frozen=True):
    """One configuration of the search."""

    name: str
    settings: Settings  # excluding those that all variants share
    command: str | None = None  # reproduces its first run


class Instance(Struct, frozen=True):
    """One assignment of the problem's parameters."""

    name: str
    parameters: Settings  # excluding those that all instances share
    evaluation_budget: int  # of each run
    directions: list[str]  # "min" or "max" for each objective
    first_seed: int  # the seed of a run is this plus its run index
    goal: float | None = None
    reference_point: list[float] | None = None  # declared by the problem, for the hypervolume
    gene_count: int = 1
    targets: list[float] = []  # the fitness targets of the ECDF, if the problem declares them

    @property
    def problem_name(self) -> str:
        """The name under which instances with the same `function` parameter are grouped."""
        if "function" in self.parameters:
            return f"function={self.parameters['function']}"
        return self.name

    @property
    def is_multi_objective(self) -> bool:
        return len(self.directions) > 1

    @property
    def is_maximized(self) -> bool:
        """Whether a higher fitness is better, as it is for a hypervolume."""
        return self.directions != ["min"]

    @property
    def sign(self) -> int:
        """The factor that converts a fitness to a cost, which is minimized."""
        return -1 if self.is_maximized else 1

    @property
    def metric_name(self) -> str:
        return "hypervolume" if self.is_multi_objective else "best fitness"


class Design(Struct, frozen=True):
    """The variants, instances and budgets of a comparison."""

    problem_name: str
    variants: list[Variant]
    instances: list[Instance]
    run_count: int  # of each variant on each instance
    seed: int
    is_race: bool = False
    settings: Settings = {}  # the keywords of `compare` that reproduce it
    axes: list[str] = []
    exclusion_reasons: dict[str, str] = {}  # by the name of an excluded operator or combination
    accepted_changes: list[str] = []  # changes to the problem that a resume allowed
    parameters: Settings = {}  # those that the user set and that all instances share
    cpu_seconds_budget: float | None = None  # of each run, instead of an evaluation budget
    is_truncated: bool = False  # whether the runs are ranked at less than their actual budget
    extensions: list[str | None] = []  # references, or None for an object passed in Python

    @property
    def problem_count(self) -> int:
        return len({instance.problem_name for instance in self.instances})

    @property
    def title(self) -> str:
        parameters = ", ".join(f"{name}={value}" for name, value in self.parameters.items())
        return f"{self.problem_name} {parameters[:MAX_TITLE_PARAMETERS_LENGTH]}".strip()


class Trial(Struct, frozen=True):
    """The record of one run of one variant on one instance."""

    instance_index: int
    variant_index: int
    run_index: int
    evaluation_count: int
    seconds: float
    stop_reason: str = "failed"
    fitness: float | None = None  # None unless the run found a finite one
    violation: float = 0.0
    hitting_time: int | None = None  # the index of the evaluation that reached the goal
    error: str | None = None  # the last line of `traceback`
    traceback: str = ""
    failure_count: int = 0  # evaluations that failed and were skipped
    # The evaluation index and the fitness of each feasible improvement.
    curve: list[tuple[int, float]] = []
    # With several objectives: the evaluation count and the feasible front, the final one last.
    fronts: list[tuple[int, Front]] = []
    # A resume re-evaluates this to detect a change of the problem.
    verification_solution: VerificationSolution | None = None
    is_noisy: bool = False
    generation_count: int | None = None
    # These two are measured only in the first runs of a variant.
    duplicate_fraction: float | None = None  # of evaluations whose solution was evaluated before
    diagnostics: list[Row] = []

    @property
    def is_feasible(self) -> bool:
        return self.error is None and self.violation == 0

    @property
    def feasible_fitness(self) -> float | None:
        """The final fitness, or None if the run failed or is infeasible."""
        return self.fitness if self.is_feasible else None

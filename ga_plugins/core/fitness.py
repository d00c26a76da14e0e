"""What `ga_fitness` returns, and what a fitness function may return."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypedDict, Unpack

from ga_plugins.exceptions import PluginError, truncate_repr

type Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Evaluation:
    """All outputs of one fitness call. A vectorized fitness fills it with arrays.

    `violation` is at most 0 where a constraint is met, and `equality` is 0. Each is a number,
    a list, or a dict by name. `info` holds any other outputs, which are saved with the score.
    """

    fitness: object
    _: KW_ONLY
    violation: object = None
    equality: object = None
    info: Mapping[str, object] | None = None


class FitnessOptions(TypedDict, total=False):
    violation: Function | None
    equality: Function | None
    tolerance: float
    feasible_only: bool
    vectorized: bool | int
    noisy: bool | None
    residuals: bool


class Fitness:
    """A function to optimise. docs/reference/fitness.md describes the options."""

    reference: list[float] | None = None

    def __init__(
        self,
        function: Function,
        directions: Sequence[str] | Mapping[str, str],
        *,
        violation: Function | None = None,
        equality: Function | None = None,
        tolerance: float = 1e-4,
        feasible_only: bool = False,
        vectorized: bool | int = False,
        noisy: bool | None = None,
        residuals: bool = False,
    ) -> None:
        if not callable(function):
            raise PluginError(
                f"{type(self).__name__} requires a callable function, "
                f"got {truncate_repr(function)}."
            )
        for name, constraint in (("violation", violation), ("equality", equality)):
            if constraint is not None and not callable(constraint):
                raise PluginError(
                    f"{name} must be a function or None, got {truncate_repr(constraint)}."
                )
        if not isinstance(vectorized, int) or vectorized < 0:
            raise PluginError(f"vectorized must be a bool or a row count >= 0, got {vectorized!r}.")
        if not isinstance(tolerance, int | float) or not tolerance >= 0:
            raise PluginError(f"tolerance must be a number >= 0, got {tolerance!r}.")
        if noisy not in (None, True, False):
            raise PluginError(f"noisy must be True, False or None, got {truncate_repr(noisy)}.")
        self.is_constrained = violation is not None or equality is not None
        """Whether it has constraint functions. An `Evaluation` may contain further constraints."""
        if feasible_only and not self.is_constrained:
            raise PluginError(
                "feasible_only=True requires a violation or equality function, got neither."
            )
        self.function = function
        self.violation = violation
        self.equality = equality
        self.tolerance = tolerance
        self.feasible_only = feasible_only
        self.vectorized = vectorized
        self.noisy = noisy
        self.has_named_objectives = isinstance(directions, Mapping)
        self.directions = list(
            directions.values() if isinstance(directions, Mapping) else directions
        )
        if not isinstance(residuals, bool):
            raise PluginError(f"residuals must be True or False, got {truncate_repr(residuals)}.")
        if residuals and self.directions != ["min"]:
            raise PluginError(
                "residuals=True minimizes a sum of squares, so it requires the single direction "
                f"'min', got {truncate_repr(self.directions)}."
            )
        self.residuals = residuals
        self.objective_count = len(self.directions)
        self.names = (
            list(directions)
            if self.has_named_objectives
            else create_objective_names(self.objective_count)
        )
        self.signs = tuple(1.0 if direction == "min" else -1.0 for direction in self.directions)
        """For each objective, the factor that converts its value to a cost. Lower is better."""

    def convert_to_objectives(self, row: Sequence[float]) -> Any:
        """Convert a `row` of scores to the value of the objective, or to a list of several."""
        # Adding 0.0 converts -0.0 to 0.0.
        values = [float(sign * cost) + 0.0 for sign, cost in zip(self.signs, row[1:], strict=True)]
        return values[0] if self.objective_count == 1 else values

    def __repr__(self) -> str:
        # This text is part of saved fingerprints.
        traits = list(self.directions)
        if self.is_constrained:
            traits.append("constrained")
        if self.noisy:
            traits.append("noisy")
        return ", ".join(traits)


def create_objective_names(objective_count: int) -> list[str]:
    """Return the default names of `objective_count` objectives."""
    if objective_count == 1:
        return ["fitness"]
    return [f"fitness_{index + 1}" for index in range(objective_count)]


class Minimize(Fitness):
    """A fitness whose lower scores are better."""

    def __init__(self, function: Function, **options: Unpack[FitnessOptions]) -> None:
        super().__init__(function, ["min"], **options)


class Maximize(Fitness):
    """A fitness whose higher scores are better."""

    def __init__(self, function: Function, **options: Unpack[FitnessOptions]) -> None:
        super().__init__(function, ["max"], **options)


class Pareto(Fitness):
    """Several objectives, each "min" or "max", as a list or as a dict by name.

    With names, the function may return a dict. `reference` is the hypervolume's reference point.
    """

    def __init__(
        self,
        function: Function,
        directions: Sequence[str] | Mapping[str, str],
        *,
        reference: Sequence[float] | Mapping[str, float] | None = None,
        **options: Unpack[FitnessOptions],
    ) -> None:
        super().__init__(function, directions, **options)
        if self.objective_count < 2 or not set(self.directions) <= {"min", "max"}:
            raise PluginError(
                'Pareto requires two or more directions, each "min" or "max", '
                f"got {truncate_repr(directions)}."
            )
        if isinstance(reference, Mapping):
            reference = [reference[name] for name in self.names if name in reference]
        if reference is not None:
            if len(reference) != self.objective_count:
                raise PluginError(
                    f"Pareto requires {self.objective_count} numbers in reference, one for each "
                    f"objective, got {truncate_repr(reference)}."
                )
            self.reference = [float(coordinate) for coordinate in reference]

"""Validation of what a fitness and its constraint functions return for one solution."""

import math
import traceback
from collections.abc import Callable, Mapping
from copy import deepcopy
from subprocess import CalledProcessError
from typing import NoReturn

import numpy as np

from ga_plugins.core.fitness import Evaluation, Fitness
from ga_plugins.core.scores import NO_DETAIL, EvaluationDetail, Failure, Residuals
from ga_plugins.exceptions import InputError, PluginError, truncate_repr
from ga_plugins.utils.values import convert_to_json

DEFAULT_CONSTRAINT_NAMES = {"violation": "constraint", "equality": "equality"}
"""For each kind of constraint, the name of a constraint that the user did not name."""
IMMUTABLE_TYPES = frozenset({float, int, bool, str, type(None)})
NUMERIC_DTYPE_KINDS = "biuf"
MAX_REPR_LENGTH = 80
MAX_STDERR_LENGTH = 300

type ErrorHandler = Callable[[BaseException], None]


class InvalidScoreError(Exception):
    """The fitness returned a value that cannot be ranked."""


class UndefinedScoreError(InvalidScoreError):
    """The fitness returned what a formula gives outside its domain, such as NaN or None."""


def create_failure(error: BaseException) -> Failure:
    """Convert `error` to a `Failure` whose traceback starts at the user's code."""
    if isinstance(error, InvalidScoreError):
        return Failure(str(error))
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    traceback_text = "".join(traceback.format_exception(type(error), error, frames))
    reason = f"raised {type(error).__name__}: {error}".rstrip(": ")
    if isinstance(error, CalledProcessError) and (stderr := (error.stderr or "").strip()):
        # The exception's message omits stderr, whose last line is usually the cause.
        last_line = stderr.splitlines()[-1]
        if isinstance(last_line, bytes):
            last_line = last_line.decode(errors="replace")
        reason += f" Last line of stderr: {last_line}"[:MAX_STDERR_LENGTH]
    return Failure(reason, traceback_text)


def evaluate_solution[S](
    fitness: Fitness,
    function: Callable[[S], object],
    get_solution: Callable[[], S],
    on_suppressed: ErrorHandler | None = None,
) -> tuple[list[float], EvaluationDetail, Residuals | None]:
    """Call `function` and the constraints of `fitness`, and return `(scores, detail, residuals)`.

    Each function receives a new solution from `get_solution`, because it may modify its argument.
    The fitness may be undefined where a constraint is violated: its exception, or its
    `UndefinedScoreError`, is then passed to `on_suppressed`. A score of a wrong type always raises.
    """
    constraints: dict[str, dict[str, float]] = {"violation": {}, "equality": {}}

    def add_constraints(source: Fitness | Evaluation, is_function: bool) -> float:
        """Add the constraint values of `source`, and return the total violation so far."""
        for kind, values in constraints.items():
            if (constraint := getattr(source, kind)) is not None:
                return_value = constraint(get_solution()) if is_function else constraint
                merge_constraints(values, _parse_constraint_values(return_value, kind))
        excesses = (abs(value) - fitness.tolerance for value in constraints["equality"].values())
        violations = (*constraints["violation"].values(), *excesses)
        return sum((value for value in violations if value > 0), 0.0)

    costs = [math.inf] * fitness.objective_count
    info: dict[str, object] = {}
    residuals: Residuals | None = None
    fitness_error: BaseException | None = None
    violation = add_constraints(fitness, is_function=True) if fitness.feasible_only else 0.0
    if not violation:
        try:
            return_value = function(get_solution())
            if isinstance(return_value, Evaluation):
                violation = add_constraints(return_value, is_function=False)
                info = copy_info(return_value)
                return_value = return_value.fitness
            if fitness.residuals:
                residuals = _parse_residuals(return_value)
                return_value = compute_sum_of_squares(residuals)
            costs = parse_costs(return_value, fitness)
        except UndefinedScoreError as error:
            fitness_error = error
        except InputError, InvalidScoreError:
            raise
        except (Exception, SystemExit) as error:
            fitness_error = error
        if fitness.is_constrained and not fitness.feasible_only:
            violation = add_constraints(fitness, is_function=True)
    if fitness_error is not None:
        if not violation:
            raise fitness_error
        if on_suppressed:
            on_suppressed(fitness_error)
    detail = EvaluationDetail(constraints["violation"], constraints["equality"], info)
    return [violation, *costs], detail if any(detail) else NO_DETAIL, residuals


def _parse_residuals(return_value: object) -> Residuals:
    """Return a flat copy of `return_value`, a sequence or an array of numbers of any shape."""
    try:
        array = np.asarray(return_value)
    except ValueError:  # nested sequences of different lengths
        array = np.empty(0)
    is_numeric = array.dtype.kind in NUMERIC_DTYPE_KINDS
    if is_numeric and array.size and (array.ndim or not np.isfinite(array)):
        residuals = array.astype(float).ravel()
        if np.isnan(residuals).any():
            raise UndefinedScoreError("returned NaN among the residuals")
        return residuals
    is_undefined = return_value is None or array.dtype.kind == "c"
    error_type = UndefinedScoreError if is_undefined else InvalidScoreError
    raise error_type(
        f"returned {truncate_repr(return_value, MAX_REPR_LENGTH)}, "
        "not the vector of numbers that residuals=True requires"
    )


@np.errstate(over="ignore")
def compute_sum_of_squares(residuals: Residuals) -> Residuals:
    """Return the sum of the squares of `residuals` along the last axis."""
    return np.asarray(np.square(residuals).sum(axis=-1))


def copy_info(evaluation: Evaluation) -> dict[str, object]:
    """Return a copy of `evaluation.info`, because a simulator may reuse its buffers."""
    if not isinstance(evaluation.info, Mapping | None):
        info_text = truncate_repr(evaluation.info, MAX_REPR_LENGTH)
        raise PluginError(f"Evaluation.info must be a dict, got {info_text}.")
    return {str(name): _copy_output(output) for name, output in (evaluation.info or {}).items()}


def _copy_output(output: object) -> object:
    if type(output) is list and IMMUTABLE_TYPES.issuperset(map(type, output)):
        return output.copy()  # an order of magnitude faster than deepcopy
    try:
        return deepcopy(output)
    except Exception:  # such as an open file: keep the form in which a run would save it
        return convert_to_json(output)


def merge_constraints[V](target: dict[str, V], additions: Mapping[str, V]) -> None:
    """Add `additions` to `target`, with an apostrophe appended to each duplicate name."""
    for name, value in additions.items():
        while name in target:
            name += "'"
        target[name] = value


def reject_boolean_constraint(kind: str, return_value: object) -> NoReturn:
    """Raise PluginError because `return_value`, a constraint of this `kind`, has a boolean."""
    difference = "weight - limit" if kind == "violation" else "total - target"
    condition = "weight <= limit" if kind == "violation" else "total == target"
    raise PluginError(
        f"The {kind} must be a number, got {truncate_repr(return_value, MAX_REPR_LENGTH)}. "
        "A truth value could mean either satisfied or violated. "
        f"Return the size of the violation: `{difference}` instead of `{condition}`. "
        "For a constraint that has no size, return `0 if ok else 1`."
    )


def _parse_constraint_values(return_value: object, kind: str) -> dict[str, float]:
    """Flatten `return_value`, a number or nested containers of numbers, to values by name."""
    values: dict[str, float] = {}

    def add_item(name: str, item: object) -> None:
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, bool):
            reject_boolean_constraint(kind, return_value)
        if isinstance(item, Mapping):
            for key, child in item.items():
                add_item(str(key) if item is return_value else f"{name}_{key}", child)
        elif isinstance(item, tuple | list):
            for index, child in enumerate(item, 1):
                add_item(f"{name}_{index}", child)
        elif (value := _convert_to_float(item)) is None or math.isnan(value):
            error_type = UndefinedScoreError if _is_numeric_or_none(item) else InvalidScoreError
            value_text = truncate_repr(return_value, MAX_REPR_LENGTH)
            raise error_type(f"had the {kind} {value_text}, which is not a number")
        else:
            merge_constraints(values, {name: value})

    add_item(DEFAULT_CONSTRAINT_NAMES[kind], return_value)
    return values


def _convert_to_float(item: object) -> float | None:
    """Return `item`, a number or a list or array of one number, as a float, or else None."""
    item = item.tolist() if hasattr(item, "tolist") else item
    if isinstance(item, list) and len(item) == 1:
        return _convert_to_float(item[0])
    try:
        return float(item) if hasattr(item, "__float__") else None
    except TypeError, ValueError, OverflowError:
        return None


def _is_numeric_or_none(item: object) -> bool:
    """Include complex numbers, because a fractional power of a negative float gives one."""
    return item is None or isinstance(item, complex) or _convert_to_float(item) is not None


def sort_named_objectives(return_value: object, fitness: Fitness) -> object:
    """Convert a dict `return_value` to a tuple in the order of `fitness.names`, if it has names."""
    if not (fitness.has_named_objectives and isinstance(return_value, Mapping)):
        return return_value
    if return_value.keys() != set(fitness.names):
        raise PluginError(
            f"The fitness must return the keys {fitness.names}, got {list(return_value)}. "
            "Return other outputs in Evaluation(..., info=)."
        )
    return tuple(return_value[name] for name in fitness.names)


def parse_costs(return_value: object, fitness: Fitness) -> list[float]:
    """Convert `return_value` to one cost per objective of `fitness`, where lower is better."""
    unwrapped = return_value.tolist() if hasattr(return_value, "tolist") else return_value
    unwrapped = sort_named_objectives(unwrapped, fitness)
    items = unwrapped if isinstance(unwrapped, tuple | list) else [unwrapped]
    objectives = list(map(_convert_to_float, items))
    objective_count = fitness.objective_count
    if None in objectives or len(objectives) != objective_count:
        expected = "a number" if objective_count == 1 else f"{objective_count} numbers"
        # A single None, NaN or infinity may represent all the objectives.
        is_placeholder = len(objectives) == 1 and (
            objectives[0] is None or not math.isfinite(objectives[0])
        )
        has_valid_shape = len(objectives) == objective_count or is_placeholder
        is_undefined = has_valid_shape and all(map(_is_numeric_or_none, items))
        error_type = UndefinedScoreError if is_undefined else InvalidScoreError
        raise error_type(f"returned {truncate_repr(return_value, MAX_REPR_LENGTH)}, not {expected}")
    costs = [
        sign * objective
        for sign, objective in zip(fitness.signs, objectives, strict=True)
        if objective is not None
    ]
    for cost in costs:
        if math.isnan(cost):
            raise UndefinedScoreError("returned NaN")
        if cost == -math.inf:
            raise UndefinedScoreError("returned an infinity that would beat every other score")
    return costs

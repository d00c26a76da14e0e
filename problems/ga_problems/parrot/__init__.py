"""The parrot: one linear neuron or a small network, whose weights evolve to fit a table."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from ga_plugins import InputError, Minimize, Operator, Reals, Stop, hookimpl, note, spell
from ga_problems.parrot.network import Network
from ga_problems.parrot.neuron import DEFAULT_DATASET, Array, Neuron
from ga_problems.tables import read_dataset

MIN_STEP_FACTOR = 1e-6  # of the random factor that scales a step when `data` is set
NETWORK_STEP_FACTOR = 40  # a hidden neuron changes little unless a weight moves by about 1
MAX_LEAST_SQUARES_WEIGHTS = 200
MIN_NETWORK_EVALUATIONS, EVALUATIONS_PER_WEIGHT = 5000, 200


@dataclass(frozen=True)
class Parrot:
    """Evolve a neuron's weights to fit a table, and predict its open rows.

    The survival rates are set with --algorithm truncation:retain=0.2,lucky=0.2.
    """

    data: Annotated[Path | None, "Your own table, in place of the original's."] = None
    output: Annotated[str | None, "The column to predict (the last by default)."] = None
    inputs: Annotated[tuple[str, ...], "The columns to predict it from, as a,b."] = ()
    predict: Annotated[
        tuple[tuple[float, ...], ...], "Inputs to predict for, as 10,6,8. Repeatable."
    ] = ()
    loss: Annotated[
        Literal["absolute", "squared"] | None,
        "The errors to add up (squared with --data or --hidden).",
    ] = None
    intercept: Annotated[bool | None, "Add a constant term (on with --data)."] = None
    step: Annotated[float, "The largest change of a weight in one mutation."] = 0.05
    hidden: Annotated[int, "The neurons of a hidden layer (0 for a single linear neuron)."] = 0

    def __post_init__(self) -> None:
        if self.step <= 0:
            raise InputError(f"step must be above 0, got {self.step:g}.")
        if self.hidden < 0:
            raise InputError(f"hidden must be at least 0, got {self.hidden}.")
        if self.hidden and self.intercept is False:
            raise InputError(
                f"A network always has an intercept, so {spell('intercept', False)} requires "
                f"hidden=0, got {self.hidden}."
            )
        if not self.data and (self.output or self.inputs):
            parameter_names = f"{spell('output')} and {spell('inputs')} choose columns of a table"
            raise InputError(f"{parameter_names}: give {spell('data')}.")

    @property
    def is_squared_loss(self) -> bool:
        return bool(self.data or self.hidden) if self.loss is None else self.loss == "squared"

    @cached_property
    def model(self) -> Neuron | Network:
        dataset = DEFAULT_DATASET
        if self.data:
            dataset = read_dataset(self.data, self.output, self.inputs or None)
            for message in dataset.notes:
                note(message)
        for row in self.predict:
            if len(row) != len(dataset.inputs) or not all(map(math.isfinite, row)):
                names = ", ".join(dataset.inputs)
                raise InputError(f"predict requires a number for each of {names}, got {list(row)}.")
        if self.hidden:
            return Network(dataset, self.hidden)
        has_user_data = self.data is not None
        has_intercept = has_user_data if self.intercept is None else self.intercept
        return Neuron(dataset, self.is_squared_loss, has_intercept, is_whitened=has_user_data)

    @hookimpl
    def ga_individual(self) -> Reals:
        return self.model.genome

    @hookimpl
    def ga_fitness(self) -> Minimize:
        model = self.model
        if isinstance(model, Neuron):
            return Minimize(model.compute_losses, vectorized=model.batch_size)
        if self.is_squared_loss:
            return Minimize(model.compute_errors, residuals=True)
        return Minimize(model.compute_absolute_loss)

    @hookimpl
    def ga_mutation(self) -> Operator:
        return Operator(self.nudge_one, vectorized=True)

    def nudge_one(self, genes: Array, rng: np.random.Generator) -> None:
        """Add a random step from `rng` to one weight in each row of `genes`."""
        row_count, weight_count = genes.shape
        weight_indices = rng.integers(weight_count, size=row_count)
        steps = rng.uniform(-self.step, self.step, row_count)
        if self.hidden:
            steps *= NETWORK_STEP_FACTOR
        if self.data:  # an almost exact linear fit also requires much smaller steps
            steps *= MIN_STEP_FACTOR ** (rng.random(row_count) ** 3)
        genes[np.arange(row_count), weight_indices] += steps

    @hookimpl
    def ga_termination(self) -> Stop:
        if self.hidden:
            evaluation_count = EVALUATIONS_PER_WEIGHT * self.model.genome.size
            return Stop(evaluations=max(evaluation_count, MIN_NETWORK_EVALUATIONS))
        return Stop(stagnation=300, generations=50_000)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        if self.hidden:
            is_small = self.model.genome.size <= MAX_LEAST_SQUARES_WEIGHTS
            uses_least_squares = self.is_squared_loss and is_small
            return {"algorithm": "least-squares" if uses_least_squares else "cma:restarts=ipop"}
        return {"algorithm": "truncation:retain=0.2,lucky=0.2", "compare_evaluations": 64_000}

    @hookimpl
    def ga_summary(self, best: list[float]) -> dict[str, object]:
        model, dataset = self.model, self.model.dataset
        errors = model.predict_outputs(best, dataset.x) - dataset.y
        # The original defines intelligence for each loss, as the reciprocal of this error.
        scaled_error = (
            np.linalg.norm(errors) / 100 if self.is_squared_loss else np.abs(errors).sum()
        )
        return {
            **model.describe_weights(best),
            "rmse": math.sqrt(np.mean(errors**2)),
            "intelligence": float(1 / scaled_error) if scaled_error else math.inf,
            "predictions": model.predict_outputs(best, [*dataset.unknown, *self.predict]).tolist(),
        }

    @hookimpl
    def ga_plot(self, best: list[float], axes: Any) -> None:
        dataset = self.model.dataset
        axes.axline((dataset.y[0], dataset.y[0]), slope=1, color="grey", linewidth=1)
        axes.plot(
            dataset.y, self.model.predict_outputs(best, dataset.x), "o", markersize=4, alpha=0.6
        )
        axes.set_xlabel(dataset.output, parse_math=False)
        axes.set_ylabel("Prediction")

"""Symbolic regression: a formula that fits a table."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ga_plugins import Formula, InputError, Minimize, Stop, Tree, hookimpl, note, spell
from ga_problems.fitting import LeastSquaresTree
from ga_problems.tables import Dataset, read_dataset

TOLERANCE = 1e-9  # the error, as a fraction of the largest output, that counts as an exact fit

# The operators are unprotected. A term that is undefined on any row is dropped.
ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
FUNCTIONS = {"sin": np.sin, "cos": np.cos, "exp": np.exp, "log": np.log, "sqrt": np.sqrt}


def predict_outputs(formula: Formula, input_rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the value of `formula` for each of `input_rows`."""
    with np.errstate(all="ignore"):
        return np.broadcast_to(formula(*input_rows.T), len(input_rows))


@dataclass(frozen=True)
class Symbolic:
    """Find a formula for a column of a table, or for points on x⁴ + x³ + x² + x."""

    data: Annotated[Path | None, "A table to learn, instead of the built-in example."] = None
    output: Annotated[str | None, "The column to predict (the last unless given)."] = None
    inputs: Annotated[tuple[str, ...], "The columns to predict it from, as a,b."] = ()
    functions: Annotated[tuple[str, ...], "Any of sin,cos,exp,log,sqrt, beside + - * /."] = ()

    @cached_property
    def dataset(self) -> Dataset:
        if self.data is None:
            if self.output or self.inputs:
                parameter_names = f"{spell('output')} and {spell('inputs')} name columns of a table"
                raise InputError(f"{parameter_names}: give {spell('data')}.")
            x = np.linspace(-1, 1, 21)
            return Dataset(["x"], "y", x[:, None], x**4 + x**3 + x**2 + x, np.empty((0, 1)), [])
        return read_dataset(self.data, self.output, self.inputs)

    @hookimpl
    def ga_individual(self) -> Tree:
        for name in sorted(set(self.functions) - FUNCTIONS.keys()):
            raise InputError(f"Unknown function {name!r}. Choose from: {', '.join(FUNCTIONS)}.")
        for message in self.dataset.notes:
            note(message)
        functions = ARITHMETIC | {name: FUNCTIONS[name] for name in self.functions}
        return LeastSquaresTree(functions, self.dataset)

    @hookimpl
    def ga_fitness(self) -> Minimize:
        return Minimize(self.compute_rmse)

    @cached_property
    def error_scale(self) -> float:
        """A power of 2 near the largest output, in units of which squared errors stay finite."""
        _, exponent = math.frexp(np.abs(self.dataset.y).max())
        return math.ldexp(0.5, exponent)

    def compute_rmse(self, formula: Formula) -> float:
        """Return the root-mean-square error of `formula`, or infinity if it is undefined."""
        with np.errstate(all="ignore"):
            errors = (formula(*self.dataset.x.T) - self.dataset.y) / self.error_scale
            error = float(np.sqrt(errors @ errors / len(errors))) * self.error_scale
        return np.inf if np.isnan(error) else error

    @hookimpl
    def ga_termination(self) -> Stop:
        # The goal is a magnitude. With all its digits, a large one would denote an exact integer.
        goal = float(f"{TOLERANCE * np.abs(self.dataset.y).max():.3g}")
        return Stop(fitness=goal, evaluations=20_000)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"selection": "selDoubleTournament", "compare_evaluations": 10_000}

    @hookimpl
    def ga_summary(self, best: Formula) -> dict[str, object]:
        summary: dict[str, object] = {"rmse": self.compute_rmse(best), "nodes": best.size}
        if len(self.dataset.unknown):
            summary["predictions"] = predict_outputs(best, self.dataset.unknown).tolist()
        return summary

    @hookimpl
    def ga_plot(self, best: Formula, axes: Any) -> None:
        axes.scatter(self.dataset.y, predict_outputs(best, self.dataset.x), s=12)
        axes.axline((self.dataset.y[0],) * 2, slope=1, color="grey", linewidth=1)
        axes.set_xlabel(self.dataset.output, parse_math=False)
        axes.set_ylabel("Prediction")

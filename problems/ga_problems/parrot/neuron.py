"""A linear neuron, with input whitening so that one step size suits any dataset."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ga_plugins import InputError, Reals, note
from ga_problems.tables import Dataset

CACHED_ERROR_COUNT = 20_000
CONSTANT_COLUMN_TOLERANCE = 1e-13
MIN_SINGULAR_VALUE = 1e-10

type Array = NDArray[np.float64]
DEFAULT_DATASET = Dataset(
    inputs=["x1", "x2", "x3"],
    output="output",
    x=np.array([[5.0, 8, 7], [2, 8, 4], [3, 0, 5], [9, 12, 13]]),
    y=np.array([9.0, 6, 3, 15]),
    unknown=np.array([[10.0, 6, 8]]),
    notes=[],
)


class Weights(Reals):
    """Genes in whitened units, which decode to weights in the units of the dataset.

    The class name is part of the fingerprint of saved runs.
    """

    def __init__(self, basis: Array, offset: Array) -> None:
        super().__init__(basis.shape[1], -1, 1, bounded=False)
        self.basis, self.offset = basis, offset

    def decode(self, genes: list[float]) -> list[float]:
        return list((self.basis @ genes + self.offset).tolist())

    def encode(self, value: Iterable[object]) -> list[float]:
        weights = np.array(list(value), float)
        if len(weights) != len(self.offset):
            raise ValueError(f"expected {len(self.offset)} weights, got {len(weights)}")
        return list(np.linalg.lstsq(self.basis, weights - self.offset)[0].tolist())


class Neuron:
    """A linear model with one weight per input, followed by an optional intercept."""

    def __init__(
        self, dataset: Dataset, is_squared_loss: bool, has_intercept: bool, is_whitened: bool
    ) -> None:
        self.dataset = dataset
        self.is_squared_loss = is_squared_loss
        self.has_intercept = has_intercept
        design_matrix = self._build_design_matrix(dataset.x)
        weight_count = design_matrix.shape[1]
        self.genome: Reals
        if is_whitened:
            basis, offset = self._compute_whitening(design_matrix)
            self.genome = Weights(basis, offset)
        else:
            basis, offset = np.eye(weight_count), np.zeros(weight_count)
            self.genome = Reals(weight_count, -1, 1, bounded=False)
        rows = np.column_stack([design_matrix @ basis, dataset.y - design_matrix @ offset])
        if is_squared_loss and len(rows) > weight_count + 1:
            # The QR factor has the same sums of squares in only weight_count + 1 rows.
            rows = np.asarray(np.linalg.qr(rows, mode="r"))
        self._inputs, self._outputs = rows[:, :-1].T.copy(), rows[:, -1].copy()
        self.batch_size = max(1, CACHED_ERROR_COUNT // len(rows))
        """The number of individuals whose errors fit in the CPU cache."""

    def _build_design_matrix(self, input_rows: ArrayLike) -> Array:
        """Return `input_rows` as a matrix, with a column of ones if there is an intercept."""
        input_rows = np.reshape(input_rows, (-1, len(self.dataset.inputs)))
        return (
            np.column_stack([input_rows, np.ones(len(input_rows))])
            if self.has_intercept
            else input_rows
        )

    def _compute_whitening(self, design_matrix: Array) -> tuple[Array, Array]:
        """Return the basis and offset that decorrelate `design_matrix` and scale it to the output.

        With correlated inputs, mutating one weight at a time would converge prematurely.
        """
        outputs, weight_count = self.dataset.y, design_matrix.shape[1]
        centring, offset = np.eye(weight_count), np.zeros(weight_count)
        if self.has_intercept:
            centring[-1, :-1] = -design_matrix[:, :-1].mean(axis=0)
            offset[-1] = outputs.mean()
        centred = design_matrix @ centring
        column_scales = np.sqrt(np.mean(centred**2, axis=0))
        is_constant = column_scales <= CONSTANT_COLUMN_TOLERANCE * np.abs(design_matrix).max(axis=0)
        column_scales[is_constant] = np.inf  # scales the column to 0
        _, singular_values, singular_vectors = np.linalg.svd(
            centred / column_scales / np.sqrt(len(outputs)), full_matrices=False
        )
        is_significant = singular_values > MIN_SINGULAR_VALUE
        if not is_significant.any():
            raise InputError("Every input is 0 in every row, so there is nothing to learn.")
        if is_significant.sum() < weight_count:
            note(
                "Some inputs are constant or follow from the others, or there are too few rows. "
                "Other weights would fit as well as those shown."
            )
        output_scale = np.sqrt(np.mean((outputs - offset[-1]) ** 2)) or 1.0
        directions = centring @ (singular_vectors[is_significant].T / column_scales[:, None])
        return directions * (output_scale / singular_values[is_significant]), offset

    def compute_losses(self, genes: Array) -> Array:
        """Return the sum of squared or absolute errors for each row of `genes`."""
        errors = genes @ self._inputs - self._outputs
        return (errors * errors if self.is_squared_loss else np.abs(errors)).sum(axis=1)

    def describe_weights(self, weights: list[float]) -> dict[str, object]:
        """Return `weights` by name."""
        return {
            "weights": dict(zip(self.dataset.inputs, weights, strict=False)),
            "intercept": weights[-1] if self.has_intercept else 0.0,
        }

    def predict_outputs(self, weights: list[float], input_rows: ArrayLike) -> Array:
        """Return the output of the neuron with `weights` for each of `input_rows`."""
        return np.asarray(self._build_design_matrix(input_rows) @ weights)

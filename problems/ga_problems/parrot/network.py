"""A network with one hidden layer of tanh neurons, and a linear output neuron."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ga_plugins import Reals
from ga_problems.parrot.neuron import CONSTANT_COLUMN_TOLERANCE, Array
from ga_problems.tables import Dataset

MAX_SCALED_WEIGHT = 4
"""Without a bound, large weights that cancel on the table's rows predict wildly between them."""


class Layers(NamedTuple):
    """The weights of a network. `hidden_weights` has a row for each hidden neuron."""

    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    intercept: float

    def predict_outputs(self, input_rows: Array) -> Array:
        """Return the output of the network for each of `input_rows`."""
        activations = np.tanh(input_rows @ self.hidden_weights.T + self.hidden_biases)
        return np.asarray(activations @ self.output_weights + self.intercept)


class Network:
    """A model of `dataset` with `hidden_count` hidden neurons.

    Its genes are the fields of `Layers` in order, for standardised inputs and outputs.
    """

    def __init__(self, dataset: Dataset, hidden_count: int) -> None:
        self.dataset, self._hidden_count = dataset, hidden_count
        input_count = len(dataset.inputs)
        self.genome = Reals(
            hidden_count * (input_count + 2) + 1, -MAX_SCALED_WEIGHT, MAX_SCALED_WEIGHT
        )
        deviations = dataset.x.std(axis=0)
        is_constant = deviations <= CONSTANT_COLUMN_TOLERANCE * np.abs(dataset.x).max(axis=0)
        # The factor keeps the weighted sums equally large for any count of inputs.
        self._input_scales = np.where(is_constant, np.inf, deviations * np.sqrt(input_count))
        self._input_means = dataset.x.mean(axis=0)
        self._output_mean, self._output_scale = float(dataset.y.mean()), float(dataset.y.std())

    def convert_to_layers(self, genes: list[float]) -> Layers:
        """Return the weights of `genes` in the units of the dataset."""
        hidden_count = self._hidden_count
        weights, biases, output_weights, [intercept] = np.split(
            np.array(genes), [-2 * hidden_count - 1, -hidden_count - 1, -1]
        )
        hidden_weights = weights.reshape(hidden_count, -1) / self._input_scales
        return Layers(
            hidden_weights,
            biases - hidden_weights @ self._input_means,
            self._output_scale * output_weights,
            float(self._output_mean + self._output_scale * intercept),
        )

    def predict_outputs(self, genes: list[float], input_rows: ArrayLike) -> Array:
        """Return the output of the network with `genes` for each of `input_rows`."""
        input_matrix = np.reshape(input_rows, (-1, len(self.dataset.inputs)))
        return self.convert_to_layers(genes).predict_outputs(input_matrix)

    def compute_errors(self, genes: list[float]) -> Array:
        """Return the error of the network with `genes` on each row of the dataset."""
        return self.predict_outputs(genes, self.dataset.x) - self.dataset.y

    def compute_absolute_loss(self, genes: list[float]) -> float:
        """Return the sum of the absolute errors of the network with `genes`."""
        return float(np.abs(self.compute_errors(genes)).sum())

    def describe_weights(self, genes: list[float]) -> dict[str, object]:
        """Return the weights of `genes` by name, in the units of the dataset."""
        layers = self.convert_to_layers(genes)
        return {
            "hidden_weights": dict(
                zip(self.dataset.inputs, layers.hidden_weights.T.tolist(), strict=True)
            ),
            "hidden_biases": layers.hidden_biases.tolist(),
            "output_weights": layers.output_weights.tolist(),
            "intercept": layers.intercept,
        }

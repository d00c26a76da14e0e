"""A permutation as coordinates, so that the numeric operators and the model of `front` apply."""

from collections.abc import Sequence

import numpy as np

from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Rows
from ga_plugins.genomes.permutation import Permutation
from ga_plugins.genomes.reals import Reals


class PositionCube(UnitCube):
    """The coordinate of an item is its relative position. Sorting decodes any coordinates."""

    def __init__(self, genome: Permutation) -> None:
        super().__init__(Reals(genome.n, 0, 1))
        self._dtype = genome.dtype

    def _compute_positions(self, permutations: Rows) -> Rows:
        return (permutations.argsort(axis=1) + 0.5) / self.dimension

    def encode(self, individuals: Sequence[EvaluatedIndividual]) -> Rows:
        return self._compute_positions(np.array([individual.genes for individual in individuals]))

    def round_coordinates(self, coordinates: Rows) -> Rows:
        return self._compute_positions(coordinates.argsort(axis=1, kind="stable"))

    def decode(self, coordinates: Rows) -> Batch:
        return coordinates.argsort(axis=1, kind="stable").astype(self._dtype)

"""The points of `gaussian-process`: their features for the model, and their valid mutants."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Genome, Rows
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.subset import Subset
from ga_plugins.genomes.vector import Vector

OPTION_FEATURE = 0.125**0.5
"""The value of a one-hot feature, so that two options are 0.5 apart, as the values of a bit are."""
BIT_OFF, BIT_ON = 0.25, 0.75
MIN_STEP_RATIO = 0.01
UNIT_STEP_PROBABILITY = 0.3
MAX_FEATURE = 1e3
"""An unbounded gene may be so far outside the box that the kernel would overflow."""


class Box(NamedTuple):
    """The lowest and the highest value of each coordinate."""

    low: Rows
    high: Rows


def create_relaxed_cube(genome: Genome) -> UnitCube:
    """Return the unit cube of `genome` in which each `Subset` is replaced by `Bits`."""
    return UnitCube(genome, relaxes_subsets=True)


def count_features(cube: UnitCube) -> Rows:
    """Return the feature count of each coordinate of `cube`. More than two options are one-hot."""
    return np.where(cube.is_unordered & (cube.width > 2), cube.width, 1).astype(int)


class SearchSpace:
    """A point is a row of coordinates in the relaxed cube of `genome`.

    The coordinates of its inactive parts are constants.
    """

    def __init__(self, genome: Genome) -> None:
        self.cube = cube = create_relaxed_cube(genome)
        feature_counts = count_features(cube)
        self.gene_indices = np.repeat(np.arange(cube.dimension), feature_counts)
        """The coordinate of each feature."""
        self._is_one_hot = feature_counts[self.gene_indices] > 1
        self._option_coordinates = np.concatenate(
            [(np.arange(count) + 0.5) / count for count in feature_counts]
        )
        blocks = genome.blocks if isinstance(genome, Mixed) else [genome]
        sizes = [
            sum(low < high for low, high in block.iter_bounds())
            for block in blocks
            if isinstance(block, Vector)
        ]
        self._subsets = [
            (block, slice(stop - block.n, stop))
            for block, stop in zip(blocks, accumulate(sizes), strict=True)
            if isinstance(block, Subset)
        ]

    def encode_points(self, individuals: Sequence[EvaluatedIndividual]) -> Rows:
        """Return the point of each of `individuals`."""
        return self.cube.reset_inactive_coordinates(self.cube.encode(individuals))

    def compute_features(self, points: Rows, box: Box) -> Rows:
        """Return the features of `points`. The ordered ones span -0.5..0.5 in `box`."""
        is_unordered = self.cube.is_unordered
        origin = np.where(is_unordered, 0.5, (box.low + box.high) / 2)
        features: Rows = (points - origin) / np.where(is_unordered, 1, box.high - box.low)
        features = features.clip(-MAX_FEATURE, MAX_FEATURE)
        if not self._is_one_hot.any():
            return features
        gaps = np.abs(points[:, self.gene_indices] - self._option_coordinates)
        is_selected = gaps * self.cube.width[self.gene_indices] < 0.5
        one_hot = np.where(is_selected, OPTION_FEATURE, 0)
        return np.where(self._is_one_hot, one_hot, features[:, self.gene_indices])

    def compute_distances(self, points: Rows, centre: Rows, weights: Rows | float = 1) -> Rows:
        """Return the distance of each of `points` from `centre`, with `weights` on the genes."""
        offsets = np.where(
            self.cube.is_unordered, np.where(points == centre, 0, BIT_ON - BIT_OFF), points - centre
        )
        return np.asarray(np.linalg.norm(offsets * weights, axis=-1))

    def get_global_box(self, centre: Rows) -> Box:
        """Return the unit cube, with its unbounded coordinates extended beyond `centre`."""
        extent = 2 * np.abs(centre - 0.5)
        radius = np.where(self.cube.is_bounded, 0.5, np.maximum(extent, 0.5))
        return Box(0.5 - radius, 0.5 + radius)

    def sample_points(self, count: int, box: Box, rng: np.random.Generator) -> Rows:
        """Return `count` random valid points in `box`."""
        points = rng.uniform(box.low, box.high, (count, self.cube.dimension))
        for subset, columns in self._subsets:
            points[:, columns] = np.where(subset.sample_rows(count, rng), BIT_ON, BIT_OFF)
        return self.cube.reset_inactive_coordinates(self.cube.round_coordinates(points))

    def mutate_points(self, parents: Rows, box: Box, rng: np.random.Generator) -> Rows:
        """Return a valid mutant in `box` of each of `parents`, with steps of many sizes."""
        cube, shape, count = self.cube, parents.shape, len(parents)
        is_changed = rng.random(shape) < rng.random((count, 1)) ** 3  # Mostly few genes.
        is_changed[np.arange(count), rng.integers(cube.dimension, size=count)] = True
        steps = (box.high - box.low) / 2 * MIN_STEP_RATIO ** rng.random((count, 1))
        has_unit_step = cube.is_integer & (rng.random(shape) < UNIT_STEP_PROBABILITY)
        steps = np.maximum(steps, np.where(has_unit_step, 1 / cube.width, 0))
        moved = np.clip(parents + steps * rng.standard_normal(shape), box.low, box.high)
        if cube.unordered_count:
            option_steps = 1 + np.floor(rng.random(shape) * (cube.width - 1))
            moved = np.where(cube.is_unordered, (parents + option_steps / cube.width) % 1, moved)
        mutants = np.where(is_changed, moved, parents)
        for subset, columns in self._subsets:
            is_selected = mutants[:, columns] > 0.5
            sizes = np.clip(is_selected.sum(axis=1), subset.min_size, subset.max_size)
            priorities = np.where(is_selected, 0, 1) + rng.random(is_selected.shape)
            ranks = priorities.argsort(axis=1).argsort(axis=1)
            mutants[:, columns] = np.where(ranks < sizes[:, None], BIT_ON, BIT_OFF)
        return cube.reset_inactive_coordinates(cube.round_coordinates(mutants))

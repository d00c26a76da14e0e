"""The variation operators of `front`, which each create one batch of children."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.optimizer import Context
from ga_plugins.algorithms.portfolio.moves import MoveSet
from ga_plugins.algorithms.portfolio.pareto_positions import PositionCube
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.algorithms.portfolio.variation import Variation
from ga_plugins.core.fronts import Indices
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Rows

GENE_JUMP = "gene jump"
MIN_GENE_STEP, MIN_GENE_JUMP, MAX_GENE_STEP = 0.001, 0.1, 0.5
MIN_DIFFERENCE_FACTOR, MAX_DIFFERENCE_FACTOR = 0.2, 0.9
MIN_LINE_FACTOR, MAX_LINE_FACTOR = -1.0, 0.6
MIN_NOISE_FACTOR = 0.1
SPARSE_GENE_COUNT = 2
SPARSE_FACTORS = (0.5, 1.0)


class Mating(NamedTuple):
    """The parents of a batch, as rows of `pool`."""

    pool: list[EvaluatedIndividual]
    parents: Indices
    neighbours: Indices
    """For each parent, other rows with similar costs, in random order."""

    def get_individuals(self, rows: Indices) -> list[EvaluatedIndividual]:
        return [self.pool[row] for row in rows.tolist()]


class FrontVariation:
    """The operators that suit a genome."""

    def __init__(self, context: Context, cube: UnitCube, variation: Variation) -> None:
        self._context, self._rng, self._cube = context, context.rng, cube
        self._variation = variation
        self.operators: dict[str, Callable[[Mating], Batch]] = {
            "crossover": self._cross_random_mates,
            "neighbour crossover": self._cross_neighbours,
        }
        if variation.is_custom:
            return
        if cube.dimension > cube.unordered_count:
            self.operators |= {
                "difference": self._add_difference,
                "line": self._sample_line,
                "centroid": self._sample_centroid,
            }
        if isinstance(cube, PositionCube):  # Its moves take the role of the other operators.
            return
        if cube.dimension:
            self.operators |= {GENE_JUMP: self._jump_one_gene, "gene copy": self._copy_genes}
        if cube.dimension > cube.unordered_count:
            self.operators |= {
                "gene step": self._step_one_gene,
                "sparse difference": self._add_sparse_difference,
                "gaussian": self._add_gaussian_noise,
            }

    @cached_property
    def moves(self) -> MoveSet:
        return self._variation.create_moves()

    def apply_moves(self, mating: Mating, moves: list[int]) -> Batch:
        """Return a copy of each parent, changed by the move with its index in `moves`."""
        children = list(map(self._variation.copy_genes, mating.get_individuals(mating.parents)))
        for genes, move in zip(children, moves, strict=True):
            self.moves.apply_move(genes, move)
        return children

    def _cross_random_mates(self, mating: Mating) -> Batch:
        return self._variation.create_children(mating.get_individuals(mating.parents))

    def _cross_neighbours(self, mating: Mating) -> Batch:
        pair_count = (len(mating.parents) + 1) // 2
        rows = np.concatenate([mating.parents[:pair_count], mating.neighbours[:pair_count, 0]])
        return self._variation.create_children(mating.get_individuals(rows))

    def _step_one_gene(self, mating: Mating) -> Batch:
        points = self._cube.encode(mating.get_individuals(mating.parents))
        return self._cube.decode(step_one_gene(points, self._cube, self._rng))

    def _jump_one_gene(self, mating: Mating) -> Batch:
        """Resample one gene or take a long step in it, to leave a local front or a plateau."""
        points, rng = self._cube.encode(mating.get_individuals(mating.parents)), self._rng
        rows = np.arange(len(points) // 2)
        points[rows, rng.integers(self._cube.dimension, size=len(rows))] = rng.random(len(rows))
        step_one_gene(points[len(rows) :], self._cube, rng, MIN_GENE_JUMP)
        return self._cube.decode(points)

    def _copy_genes(self, mating: Mating) -> Batch:
        """Copy a few of the genes in which a neighbour differs."""
        points = self._cube.encode(mating.pool)
        parents, donors = points[mating.parents], points[mating.neighbours[:, 0]]
        is_copied = self._sample_sparse_mask(parents != donors)
        return self._cube.decode(np.where(is_copied, donors, parents))

    def _sample_sparse_mask(self, is_eligible: Rows) -> Rows:
        """Return a mask with a few of the true columns of each row of `is_eligible`."""
        keys = np.where(is_eligible, self._rng.random(is_eligible.shape), 1.0)
        probabilities = SPARSE_GENE_COUNT / np.maximum(is_eligible.sum(axis=1), 1)
        return np.asarray(keys <= np.maximum(probabilities, keys.min(axis=1))[:, None])

    def _add_difference(self, mating: Mating) -> Batch:
        """Add the difference of two neighbours, which does not depend on the rotation."""
        points = self._cube.encode(mating.pool)
        differences = points[mating.neighbours[:, 0]] - points[mating.neighbours[:, -1]]
        shape = len(differences), 1
        factors = self._rng.uniform(MIN_DIFFERENCE_FACTOR, MAX_DIFFERENCE_FACTOR, shape)
        return self._decode_steps(points[mating.parents], factors * differences)

    def _add_sparse_difference(self, mating: Mating) -> Batch:
        """Add a few genes of a random difference, which can be the distance of two local optima."""
        points, rng = self._cube.encode(mating.pool), self._rng
        first, second = points[rng.integers(len(points), size=(2, len(mating.parents)))]
        steps = (first - second) * rng.choice(SPARSE_FACTORS, (len(first), 1))
        steps *= self._sample_sparse_mask(first != second)
        return self._decode_steps(points[mating.parents], steps)

    def _sample_line(self, mating: Mating) -> Batch:
        """Interpolate towards a neighbour, or extrapolate away from it."""
        points = self._cube.encode(mating.pool)
        parents, neighbours = points[mating.parents], points[mating.neighbours[:, 0]]
        factors = self._rng.uniform(MIN_LINE_FACTOR, MAX_LINE_FACTOR, (len(parents), 1))
        return self._decode_steps(parents, factors * (neighbours - parents))

    def _sample_centroid(self, mating: Mating) -> Batch:
        """Average the neighbours, which cancels their independent errors."""
        points = self._cube.encode(mating.pool)
        parents, neighbours = points[mating.parents], points[mating.neighbours]
        weights = self._rng.dirichlet(np.ones(neighbours.shape[1] + 1), len(parents))[:, 1:]
        return self._decode_steps(parents, np.vecmat(weights, neighbours - parents[:, None]))

    def _add_gaussian_noise(self, mating: Mating) -> Batch:
        """Step in any direction, by a fraction of the distance to a neighbour."""
        points, rng = self._cube.encode(mating.pool), self._rng
        parents = points[mating.parents]
        deviations = np.abs(points[mating.neighbours[:, 0]] - parents).mean(axis=1)
        deviations *= MIN_NOISE_FACTOR ** rng.random(len(parents))
        return self._decode_steps(parents, deviations[:, None] * rng.standard_normal(parents.shape))

    def _decode_steps(self, points: Rows, steps: Rows) -> Batch:
        return self._cube.decode(points + np.where(self._cube.is_unordered, 0, steps))


def step_one_gene(
    points: Rows, cube: UnitCube, rng: np.random.Generator, min_deviation: float = MIN_GENE_STEP
) -> Rows:
    """Change one coordinate in each row of `points`, in place, by a step of any scale."""
    count = len(points)
    rows, genes = np.arange(count), rng.integers(cube.dimension, size=count)
    deviations = MAX_GENE_STEP * (min_deviation / MAX_GENE_STEP) ** rng.random(count)
    steps = deviations * rng.standard_normal(count)
    if cube.real_count < cube.dimension:
        widths = cube.width[genes]
        integer_steps = np.copysign(np.ceil(np.abs(steps) * widths), steps) / widths
        steps = np.where(cube.is_integer[genes], integer_steps, steps)
        offsets = (1 + np.floor(rng.random(count) * (widths - 1))) / widths
        values = points[rows, genes]
        steps = np.where(cube.is_unordered[genes], (values + offsets) % 1 - values, steps)
    points[rows, genes] += steps
    return points

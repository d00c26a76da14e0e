"""A local model of the objectives and constraints, on which `front` improves its children."""

import numpy as np

from ga_plugins.algorithms.portfolio.base import get_inequalities
from ga_plugins.algorithms.portfolio.pareto_survival import compute_margins, normalize_costs
from ga_plugins.algorithms.portfolio.pareto_variation import step_one_gene
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.core.scores import LARGE_COST, EvaluatedIndividual, stack_scores
from ga_plugins.genomes.base import Rows

MAX_FEATURE_COUNT, MAX_CONSTRAINT_COUNT = 200, 30
SAMPLES_PER_FEATURE, MIN_SAMPLE_LIMIT, MAX_SAMPLE_LIMIT = 12, 60, 200
MIN_SAMPLE_COUNT = 10
POLYNOMIAL_OFFSET, QUADRATIC_WEIGHT, RIDGE = 16.0, 30.0, 1e-6
COVARIANCE_SHRINKAGE, MIN_VARIANCE = 0.02, 1e-24
SEARCH_STEP_COUNT, VARIANT_COUNT = 6, 18
MIN_STEP_FACTOR, MAX_STEP_FACTOR = 0.03, 0.7
VIOLATION_PENALTY = 10.0
MAX_COORDINATE = 1e30
"""An unbounded gene can diverge, and the kernel would then overflow."""


def count_features(cube: UnitCube) -> int:
    """Return the count of model inputs: one for each number, bit, or option of a choice."""
    if not cube.dimension:
        return 0
    return int(np.where(_find_choices(cube), cube.width, 1).sum())


def _find_choices(cube: UnitCube) -> Rows:
    return np.asarray(cube.is_unordered & (cube.width > 2))


class KernelModel:
    """Interpolates `values` at `features` by a quadratic plus cubic radial basis functions.

    Distances are Mahalanobis distances if `is_whitened`, so that the rotation does not matter.
    """

    def __init__(self, features: Rows, values: Rows, is_whitened: bool) -> None:
        self._centre, self._mean_values = features.mean(axis=0), values.mean(axis=0)
        offsets = features - self._centre
        variance = max(float(np.square(offsets).mean()), MIN_VARIANCE)
        self._transform = np.eye(features.shape[1]) / np.sqrt(variance)
        if is_whitened:
            variances, axes = np.linalg.eigh(offsets.T @ offsets / len(offsets))
            self._transform = axes / np.sqrt(np.abs(variances) + COVARIANCE_SHRINKAGE * variance)
        self._transform /= np.sqrt(features.shape[1])
        self._inputs = offsets @ self._transform
        self._squared_norms = np.square(self._inputs).sum(axis=1)
        kernel = self._compute_kernel(self._inputs) + RIDGE * np.eye(len(features))
        self._weights = np.linalg.solve(kernel, values - self._mean_values)

    def _compute_kernel(self, inputs: Rows) -> Rows:
        products = inputs @ self._inputs.T
        squares = -2 * products  # The operations are in place, as allocation would dominate.
        squares += self._squared_norms
        squares += np.square(inputs).sum(axis=1)[:, None]
        kernel: Rows = np.sqrt(np.abs(squares, out=squares))
        kernel *= squares
        # This is a multiple of (product + offset) ** 2, the kernel of a quadratic.
        products += POLYNOMIAL_OFFSET
        products *= products
        products *= QUADRATIC_WEIGHT
        kernel += products
        return kernel

    def predict_values(self, features: Rows) -> Rows:
        kernel = self._compute_kernel((features - self._centre) @ self._transform)
        return np.asarray(kernel @ self._weights + self._mean_values)


class ModelSearch:
    """Hill climbing on a `KernelModel` of the evaluations near a parent."""

    def __init__(self, cube: UnitCube, rng: np.random.Generator, tolerance: float) -> None:
        self._cube, self._rng, self._tolerance = cube, rng, tolerance
        is_choice = _find_choices(cube)
        option_counts = cube.width[is_choice].astype(int)
        self._number_columns = np.flatnonzero(~is_choice)
        self._option_columns = np.repeat(np.flatnonzero(is_choice), option_counts)
        self._options = np.array([option for count in option_counts for option in range(count)])
        sample_limit = SAMPLES_PER_FEATURE * count_features(cube)
        self._sample_limit = min(max(sample_limit, MIN_SAMPLE_LIMIT), MAX_SAMPLE_LIMIT)

    def _compute_features(self, points: Rows) -> Rows:
        if not len(self._options):
            return points
        options = np.floor(points * self._cube.width)[:, self._option_columns]
        return np.hstack([points[:, self._number_columns], (options == self._options) / 2])

    def _collect_constraints(self, samples: list[EvaluatedIndividual]) -> Rows:
        """Return a column for each constraint, or else the total violation, with a spread of 1."""
        rows = [get_inequalities(sample, self._tolerance) for sample in samples]
        names = rows[0].keys()
        values = np.array([[sample.violation] for sample in samples])
        if len(names) <= MAX_CONSTRAINT_COUNT and all(row.keys() == names for row in rows):
            values = np.array([[row[name] for name in names] for row in rows])
        values = np.clip(values, -LARGE_COST, LARGE_COST)
        deviations = values.std(axis=0)
        return np.asarray(values[:, deviations > 0] / deviations[deviations > 0])

    def propose_points(
        self,
        population: list[EvaluatedIndividual],
        history: list[EvaluatedIndividual],
        pivot: EvaluatedIndividual,
        count: int,
        is_constrained: bool,
    ) -> Rows | None:
        """Return `count` points near `pivot` that are predicted to improve `population`.

        The result is None if too few evaluations have succeeded, or if a gene has diverged.
        """
        cube, rng = self._cube, self._rng
        individuals = list({x.scores: x for x in [*population, *history]}.values())
        scores, points = stack_scores(individuals), cube.encode(individuals)
        rows = np.flatnonzero((np.abs(scores) < LARGE_COST).all(axis=1))
        member_count = np.searchsorted(rows, len({x.scores for x in population}))
        if (
            len(rows) < MIN_SAMPLE_COUNT
            or not member_count
            or np.abs(points).max() > MAX_COORDINATE
        ):
            return None
        members = rows[:member_count]
        distances = np.square(points - cube.encode([pivot])).sum(axis=1)
        rows = rows[distances[rows].argsort(kind="stable")[: self._sample_limit]]
        costs = normalize_costs(scores[:, 1:], scores[members, 1:])
        values = costs[rows]
        if is_constrained and scores[rows, 0].any():
            constraints = self._collect_constraints([individuals[row] for row in rows.tolist()])
            values = np.hstack([values, constraints])
        is_whitened = cube.real_count == cube.dimension and len(rows) > 2 * cube.dimension
        model = KernelModel(self._compute_features(points[rows]), values, is_whitened)
        feasible = members[scores[members, 0] == 0] if is_constrained else members
        nearest = members[distances[members].argsort(kind="stable")]
        start_count = max(np.count_nonzero(distances[members] <= distances[rows[-1]]), 1)
        starts = np.resize(rng.permutation(nearest[:start_count]), count)
        front_costs = costs[feasible if len(feasible) else members]
        return self._climb_model(model, points[starts], points[rows], front_costs)

    def _climb_model(
        self, model: KernelModel, points: Rows, samples: Rows, front_costs: Rows
    ) -> Rows:
        """Move each row of `points` to its best variant, several times."""
        count, objective_count = len(points), front_costs.shape[1]
        merits = np.full(count, -np.inf)
        offsets = VARIANT_COUNT * np.arange(count)
        for _ in range(SEARCH_STEP_COUNT):
            variants = self._create_variants(points.repeat(VARIANT_COUNT, axis=0), samples)
            values = model.predict_values(self._compute_features(variants))
            new_merits = compute_margins(values[:, :objective_count], front_costs)
            violations = np.maximum(values[:, objective_count:], 0).sum(axis=1)
            new_merits -= VIOLATION_PENALTY * violations
            best_rows = offsets + new_merits.reshape(count, -1).argmax(axis=1)
            is_better = new_merits[best_rows] > merits
            points[is_better] = variants[best_rows[is_better]]
            merits = np.maximum(merits, new_merits[best_rows])
        return points

    def _create_variants(self, points: Rows, samples: Rows) -> Rows:
        """Vary the rows of `points` in place: by a difference of `samples`, or in single genes."""
        cube, rng = self._cube, self._rng
        step_one_gene(points[::3], cube, rng)
        if cube.unordered_count == cube.dimension:
            step_one_gene(step_one_gene(points[1::3], cube, rng), cube, rng)
            donors = samples[rng.integers(len(samples), size=len(points[2::3]))]
            is_copied = rng.random(donors.shape) < rng.random((len(donors), 1))
            points[2::3] = np.where(is_copied, donors, points[2::3])
            return cube.round_coordinates(points)
        first, second = samples[rng.integers(len(samples), size=(2, len(points)))]
        factors = MAX_STEP_FACTOR * MIN_STEP_FACTOR ** rng.random((len(points), 1))
        factors[::3] = 0
        steps = np.where(cube.is_unordered, 0, factors * (first - second))
        return cube.round_coordinates(points + steps)

"""`surrogate`: many mutants of the best solution, of which a model picks the one to evaluate."""

import math
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer, get_inequalities
from ga_plugins.algorithms.portfolio.radial_basis import (
    compute_distances,
    predict_targets,
    scale_targets,
)
from ga_plugins.genomes.base import Batch, Rows

MAX_DIMENSION = 50
MAX_OBSERVATIONS, MAX_RECENT_CANDIDATES, MAX_EXCLUDED_REGIONS = 1000, 100, 30
MUTANT_COUNT = 300
WIDE_STEP, MIN_STEP, STEP_PER_SPACING, MIN_STEP_RATIO = 0.4, 1e-9, 3, 0.05
INTEGER_STEP_PROBABILITY = 0.3
MIN_WIDE_DISTANCE, MIN_DISTANCE_PER_SPACING, DUPLICATE_DISTANCE = 0.05, 0.03, 1e-7
BASE_NEIGHBOUR_COUNT, NEIGHBOURS_PER_GENE, MAX_NEIGHBOUR_COUNT = 20, 8, 150
GLOBAL_MODEL_POINT_COUNT = 120
LOCAL_SMOOTHING, GLOBAL_SMOOTHING, NOISY_SMOOTHING = 1e-8, 0.1, 0.05
MAX_EXPLORATION_WEIGHT = 0.5
WIDE_INTERVAL, GLOBAL_MODEL_INTERVAL, BEST_REGION_INTERVAL = 2, 4, 5
"""Every so many candidates: take a wide step, fit all the points, return to the best region."""
MIN_IMPROVEMENT_FRACTION, BASE_STALL_LIMIT, STALL_LIMIT_PER_GENE = 1e-3, 10, 3
EXCLUSION_RADIUS = 0.25
BASE_SECONDS, SECONDS_PER_GENE, SECONDS_PER_POINT = 1e-3, 5e-5, 5e-6
MAX_SEPARATING_OPTIONS = 3
"""With up to this many unordered genes, another option is another region."""


@dataclass
class SurrogateState:
    points: Rows
    recent_candidates: Rows
    excluded_centres: Rows
    scores: Rows = field(default_factory=lambda: np.empty((0, 2)))
    constraints: Rows = field(default_factory=lambda: np.empty((0, 0)))
    constraint_names: list[str] = field(default_factory=list)
    pending_centres: dict[int, list[Rows]] = field(default_factory=dict)
    """By request: the coordinates and the scores of the point that was mutated."""
    candidate_count: int = 0
    stall_count: int = 0
    restart_count: int = 0


class Surrogate(BuiltinOptimizer):
    """A model of the fitness picks each solution, for a budget of a few hundred evaluations.

    When it stalls, it excludes that region and continues from the best solution outside.
    """

    name = "surrogate"
    supports_pending = True

    def __init__(self, observation_limit: float = math.inf) -> None:
        """It ignores the evaluations after the first `observation_limit`."""
        self._observation_limit = observation_limit

    def check(self, plan: Plan) -> None:
        dimension = self.require_numeric_genes(plan).dimension
        self.require(dimension <= MAX_DIMENSION, f"at most {MAX_DIMENSION} genes", str(dimension))

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.initial_sample_size = 2 * self.cube.dimension + 1
        empty = np.empty((0, self.cube.dimension))
        self.state: SurrogateState = SurrogateState(empty, empty, empty)

    def estimate_candidate_seconds(self) -> float:
        """Return the approximate CPU time of one candidate."""
        point_count = len(self.state.points)
        return (
            BASE_SECONDS + SECONDS_PER_GENE * self.cube.dimension + SECONDS_PER_POINT * point_count
        )

    def observe(self, results: Results) -> None:
        state = self.state
        if self.context.evaluation_count > self._observation_limit and len(state.points):
            return
        tolerance = self.context.plan.fitness.tolerance
        inequalities = [get_inequalities(individual, tolerance) for individual in results]
        if not state.constraint_names:
            state.constraint_names = list(
                dict.fromkeys(name for row in inequalities for name in row)
            )
            state.constraints = np.full((len(state.points), len(state.constraint_names)), np.inf)
        rows = [[row.get(name, np.inf) for name in state.constraint_names] for row in inequalities]
        points = self.cube.reset_inactive_coordinates(self.cube.encode(results))
        state.points = np.vstack([state.points, points])
        state.scores = np.vstack([state.scores, results.result.scores])
        state.constraints = np.vstack([state.constraints, np.reshape(rows, (len(results), -1))])
        if len(state.points) > MAX_OBSERVATIONS:
            kept = np.lexsort(state.scores.T[::-1])[: MAX_OBSERVATIONS // 2]
            state.points, state.scores = state.points[kept], state.scores[kept]
            state.constraints = state.constraints[kept]

    def _avoids_excluded_regions(self) -> bool:
        state = self.state
        return len(state.excluded_centres) > 0 and state.candidate_count % BEST_REGION_INTERVAL > 0

    def _find_allowed_rows(self, points: Rows) -> Rows:
        """Return a mask of the `points` that are outside every excluded region."""
        cube, centres = self.cube, self.state.excluded_centres
        if cube.unordered_count <= MAX_SEPARATING_OPTIONS:
            distances = compute_distances(cube, centres, points, option_gap=cube.dimension)
        else:
            distances = compute_distances(cube, centres, points)
        return np.asarray(distances.min(axis=0) > EXCLUSION_RADIUS * cube.dimension**0.5)

    def _select_centre(self) -> int:
        order = np.lexsort(self.state.scores.T[::-1])
        if self._avoids_excluded_regions():
            return int(order[self._find_allowed_rows(self.state.points[order]).argmax()])
        return int(order[0])

    def ask(self, count: int) -> Batch:
        state, candidates, row = self.state, [], 0
        for _ in range(count):
            state.candidate_count += 1
            row = self._select_centre()
            candidates.append(self._select_mutant(state.points[row]))
            recent = state.recent_candidates[-MAX_RECENT_CANDIDATES:]
            state.recent_candidates = np.vstack([recent, candidates[-1]])
        state.pending_centres[self.context.request_id] = [state.points[row], state.scores[row]]
        return self.cube.decode(np.array(candidates))

    def tell(self, results: Results) -> None:
        state = self.state
        centre, centre_scores = state.pending_centres.pop(results.request_id)
        violation, target_cost = centre_scores.tolist()
        costs = np.sort(state.scores[np.isfinite(state.scores[:, 1]), 1])
        if len(costs) and math.isfinite(target_cost):
            target_cost -= MIN_IMPROVEMENT_FRACTION * abs(costs.item(len(costs) // 2) - target_cost)
        if min(individual.scores for individual in results) < (violation, target_cost):
            state.stall_count = 0
        else:
            state.stall_count += len(results)
        if state.stall_count > BASE_STALL_LIMIT + STALL_LIMIT_PER_GENE * self.cube.dimension:
            state.restart_count, state.stall_count = state.restart_count + 1, 0
            state.excluded_centres = np.vstack(
                [state.excluded_centres[-MAX_EXCLUDED_REGIONS:], centre]
            )

    def _create_mutants(self, centre: Rows, max_step: float) -> Rows:
        cube, rng = self.cube, self.rng
        shape = MUTANT_COUNT, cube.dimension
        is_changed = rng.random(shape) < rng.random((MUTANT_COUNT, 1)) ** 3  # Mostly few genes.
        is_changed[np.arange(MUTANT_COUNT), rng.integers(cube.dimension, size=MUTANT_COUNT)] = True
        steps = max_step * MIN_STEP_RATIO ** rng.random((MUTANT_COUNT, 1))
        # An integer would never change by a small step, so some get a step of one.
        has_unit_step = cube.is_integer & (rng.random(shape) < INTEGER_STEP_PROBABILITY)
        steps = np.maximum(steps, np.where(has_unit_step, 1 / cube.width, 0))
        moved = centre + steps * rng.standard_normal(shape)
        if cube.unordered_count:
            is_redrawn = rng.random(shape) < 1 / cube.unordered_count
            moved = np.where(
                cube.is_unordered, np.where(is_redrawn, rng.random(shape), centre), moved
            )
        mutants = cube.round_coordinates(np.where(is_changed, moved, centre))
        return cube.reset_inactive_coordinates(mutants)

    def _select_mutant(self, centre: Rows) -> Rows:
        state, cube, dimension = self.state, self.cube, self.cube.dimension
        distances = compute_distances(cube, centre[None], state.points)[0]
        nearest = distances.argsort(kind="stable")
        rows = nearest[
            : min(BASE_NEIGHBOUR_COUNT + NEIGHBOURS_PER_GENE * dimension, MAX_NEIGHBOUR_COUNT)
        ]
        spacing = float(distances[rows[min(2 * dimension, len(rows) - 1)]]) / dimension**0.5
        is_wide = state.candidate_count % WIDE_INTERVAL == 0
        local_step = min(max(STEP_PER_SPACING * spacing, MIN_STEP), WIDE_STEP)
        mutants = self._create_mutants(centre, WIDE_STEP if is_wide else local_step)
        known_points = np.vstack([state.points, state.recent_candidates])
        gaps = compute_distances(cube, mutants, known_points).min(axis=1)
        min_gap = MIN_WIDE_DISTANCE if is_wide else MIN_DISTANCE_PER_SPACING * spacing
        if cube.real_count < dimension:
            min_gap += DUPLICATE_DISTANCE
        is_allowed = gaps > min_gap
        if self._avoids_excluded_regions():
            is_allowed &= self._find_allowed_rows(mutants)
        if not is_allowed.any():
            if gaps.max() > DUPLICATE_DISTANCE:
                return np.asarray(mutants[gaps.argmax()])
            return cube.round_coordinates(self.rng.random(dimension))
        mutants, gaps, smoothing = mutants[is_allowed], gaps[is_allowed], LOCAL_SMOOTHING
        if state.candidate_count % GLOBAL_MODEL_INTERVAL == 0:  # See the trend beneath any ripples.
            rows = nearest[:: math.ceil(len(nearest) / GLOBAL_MODEL_POINT_COUNT)]
            smoothing = GLOBAL_SMOOTHING
        if self.context.is_noisy:
            smoothing = NOISY_SMOOTHING
        targets = scale_targets(np.column_stack([state.scores[rows, 1], state.constraints[rows]]))
        predictions = predict_targets(cube, state.points[rows], targets, centre, mutants, smoothing)
        costs = predictions[:, 0]
        if is_wide:  # Far from every known point, a poor prediction may be wrong.
            weight = MAX_EXPLORATION_WEIGHT * self.rng.random() * costs.std()
            costs = costs - weight * gaps / max(gaps.std(), MIN_STEP)
        violations = np.maximum(predictions[:, 1:], 0).sum(axis=1)
        return np.asarray(mutants[np.lexsort([costs, violations])[0]])

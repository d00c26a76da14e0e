"""`gaussian-process`: Bayesian optimization, for budgets of tens to hundreds of evaluations."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.acquisition_search import maximize_acquisition
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.gaussian_process_outputs import (
    FIRST_OBJECTIVE,
    MAX_CONSTRAINT_MODELS,
    Observations,
    collect_constraints,
    rank_rows,
)
from ga_plugins.algorithms.portfolio.gaussian_process_regions import (
    MAX_GLOBAL_POINTS,
    ModelState,
    Region,
    RegionBuilder,
)
from ga_plugins.algorithms.portfolio.gaussian_process_space import (
    SearchSpace,
    count_features,
    create_relaxed_cube,
)
from ga_plugins.core.fronts import find_front
from ga_plugins.core.scores import EvaluatedIndividual, stack_scores
from ga_plugins.genomes.base import Batch, Genes, Rows, convert_to_list

MAX_DIMENSION, MAX_FEATURE_COUNT, MAX_OBJECTIVE_COUNT = 100, 400, 8
MAX_INITIAL_SAMPLE_SIZE = 10
MAX_OBSERVATIONS, RETAINED_BEST_COUNT, RETAINED_EARLIEST_COUNT = 600, 200, 100
MAX_PENDING_POINTS = 64
LOCAL_INTERVAL = 2
DUPLICATE_DISTANCE = 1e-9
RELATIVE_MARGIN, MIN_MARGIN_PER_SPREAD, MAX_MARGIN_PER_SPREAD = 0.01, 1e-8, 1e-3
"""Progress is a fraction of the cost, within these fractions of the initial sample's spread."""
BASE_STALL_LIMIT, STALL_LIMIT_PER_GENE = 6, 2
EXCLUSION_RADIUS, MAX_EXCLUDED_REGIONS = 0.25, 20
OPTION_CHANGE_STALL_COUNT, OPTION_CHANGE_PROBABILITY, UNCHANGED_PENALTY = 3, 0.5, 1e9
BASE_OUTPUT_SECONDS, OUTPUT_SECONDS_PER_POINT, OUTPUT_SECONDS_PER_GENE = 6e-3, 5e-5, 2e-4


@dataclass
class GaussianProcessState(ModelState):
    individuals: list[EvaluatedIndividual] = field(default_factory=list)
    pending_points: dict[int, Rows] = field(default_factory=dict)
    """By request."""
    excluded_centres: list[Rows] = field(default_factory=list)
    target_scores: list[float] = field(default_factory=lambda: [math.inf, math.inf])
    """The violation and cost that the centre of the local model must beat to count as progress."""
    is_exhausted: bool = False
    """Whether a search of a discrete space has found only evaluated solutions."""
    candidate_count: int = 0
    stall_count: int = 0
    restart_count: int = 0


def is_new_point(point: Rows, known_points: Rows) -> bool:
    """Return whether `point` differs from each of `known_points` by more than rounding."""
    return bool((np.abs(known_points - point).max(axis=1) > DUPLICATE_DISTANCE).all())


class GaussianProcess(BuiltinOptimizer):
    """Models of the costs and constraints select the candidate with the most expected improvement.

    With one objective and no noise, a global model alternates with a local one in a trust region.
    When that stalls, it moves to the best solution outside the regions that it has searched.
    """

    name = "gaussian-process"
    supports_pending = True

    def check(self, plan: Plan) -> None:
        cube = create_relaxed_cube(plan.genome)
        self.require(
            cube.dimension, "genes that are numbers, choices or subsets", repr(plan.genome)
        )
        for count, maximum, noun in (
            (cube.dimension, MAX_DIMENSION, "genes"),
            (count_features(cube).sum(), MAX_FEATURE_COUNT, "genes and options"),
            (plan.fitness.objective_count, MAX_OBJECTIVE_COUNT, "objectives"),
        ):
            self.require(count <= maximum, f"at most {maximum} {noun}", str(count))

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.initial_sample_size = min(2 * context.genome.size + 2, MAX_INITIAL_SAMPLE_SIZE)
        self.state: GaussianProcessState = GaussianProcessState()

    @cached_property
    def space(self) -> SearchSpace:
        return SearchSpace(self.context.genome)

    def estimate_candidate_seconds(self) -> float:
        """Return the approximate CPU time of one candidate."""
        output_count = self.context.objective_count
        if self.context.elite:
            output_count += min(len(self.best.constraints), MAX_CONSTRAINT_MODELS)
        return output_count * (
            BASE_OUTPUT_SECONDS
            + OUTPUT_SECONDS_PER_POINT * min(self.state.observation_count, MAX_GLOBAL_POINTS)
            + OUTPUT_SECONDS_PER_GENE * self.context.genome.size
        )

    def observe(self, results: Results) -> None:
        state = self.state
        state.individuals += results.individuals
        state.observation_count += len(results)
        if len(state.individuals) > MAX_OBSERVATIONS:
            best_rows = rank_rows(stack_scores(state.individuals))[:RETAINED_BEST_COUNT]
            rows = np.union1d(best_rows, np.arange(RETAINED_EARLIEST_COUNT))
            state.individuals = [state.individuals[row] for row in rows.tolist()]

    def ask(self, count: int) -> Batch:
        state, space = self.state, self.space
        if state.is_exhausted or len(state.individuals) < self.initial_sample_size:
            box = space.get_global_box(np.full(space.cube.dimension, 0.5))
            points = space.sample_points(count, box, self.rng)
        else:
            points = self._select_points(count)
        state.pending_points[self.context.request_id] = points
        return space.cube.decode(points)

    def tell(self, results: Results) -> None:
        state, cube = self.state, self.space.cube
        points = state.pending_points.pop(results.request_id)
        if state.is_exhausted:
            state.restart_count += 1
            return
        # A repaired, invalid or cached candidate was not observed, and would be selected again.
        known_points = (
            self.space.encode_points(state.individuals) if state.individuals else points[:0]
        )
        for point, genes, result in zip(points, cube.decode(points), results, strict=True):
            if is_new_point(point, known_points):
                state.individuals.append(
                    EvaluatedIndividual(convert_to_list(genes), result.scores, result.detail)
                )
        state.stall_count += len(results)
        if self.context.objective_count > 1:
            front_rows = find_front(stack_scores(state.individuals)).tolist()
            front_scores = {state.individuals[row].scores for row in front_rows}
            if any(result.scores in front_scores for result in results):
                state.stall_count = 0

    def recommend(self) -> list[Genes]:
        state = self.state
        if self.context.objective_count > 1 or len(state.individuals) < self.initial_sample_size:
            return []
        data = self._collect_observations()
        if not data.is_feasible.any():
            return []
        row = RegionBuilder(self.context, self.space, state, data).find_recommended_row()
        return [convert_to_list(state.individuals[row].genes)]

    def _collect_observations(self) -> Observations:
        individuals = self.state.individuals
        constraints = collect_constraints(individuals, self.context.plan.fitness.tolerance)
        points = self.space.encode_points(individuals)
        return Observations(points, stack_scores(individuals), constraints)

    def _select_points(self, count: int) -> Rows:
        state, space, data = self.state, self.space, self._collect_observations()
        builder = RegionBuilder(self.context, space, state, data)
        centre = self._update_centre(data, builder.compute_gene_weights())
        indices = state.candidate_count + np.arange(count)
        state.candidate_count += count
        is_local = (indices % LOCAL_INTERVAL > 0) & self._has_local_model()
        regions = [] if is_local.all() else [builder.create_global_region()]
        if is_local.any():
            regions.append(builder.create_local_region(centre))
        pending = np.vstack([data.points[:0], *state.pending_points.values()])
        new_points = pending[-MAX_PENDING_POINTS:]
        for index in range(count):
            if len(new_points) and index < MAX_PENDING_POINTS:
                for acquisition, model_box, _, _ in regions:
                    acquisition.add_pending(space.compute_features(new_points, model_box))
            known_points = pending if self.context.is_noisy else np.vstack([data.points, pending])
            if is_local[index]:
                point = self._select_point(regions[-1], known_points, [])
            else:
                point = self._select_point(regions[0], known_points, self._draw_changed_genes())
            new_points = point[None]
            pending = np.vstack([pending, new_points])
        return pending[-count:]

    def _draw_changed_genes(self) -> list[int]:
        """After a stall, sometimes return an unordered gene that must get another option.

        The model underrates an option that it has seen only with poor values of the other genes.
        """
        cube, state = self.space.cube, self.state
        has_stalled = state.restart_count > 0 or state.stall_count >= OPTION_CHANGE_STALL_COUNT
        if (
            has_stalled
            and cube.unordered_count
            and self._has_local_model()
            and self.rng.random() < OPTION_CHANGE_PROBABILITY
        ):
            return [int(self.rng.choice(np.flatnonzero(cube.is_unordered)))]
        return []

    def _select_point(self, region: Region, known_points: Rows, changed_genes: list[int]) -> Rows:
        """Return the best point in `region` that is not among `known_points`, if there is one.

        Its `changed_genes` differ from those of the first parent of `region`.
        """
        space, parent = self.space, region.parents[0]

        def compute_values(points: Rows) -> Rows:
            features = space.compute_features(points, region.model_box)
            is_unchanged = (points[:, changed_genes] == parent[changed_genes]).any(axis=1)
            penalties = np.where(is_unchanged, UNCHANGED_PENALTY, 0)
            return np.asarray(region.acquisition.compute_values(features) - penalties)

        points = maximize_acquisition(
            compute_values, space, region.search_box, region.parents, self.rng
        )
        random_points = space.sample_points(len(points), space.get_global_box(parent), self.rng)
        for point in chain(points, random_points):
            if is_new_point(point, known_points):
                return np.asarray(point)
        self.state.is_exhausted = not self.context.is_noisy
        return np.asarray(points[0])

    def _has_local_model(self) -> bool:
        context, cube = self.context, self.space.cube
        has_ordered_genes = cube.unordered_count < cube.dimension
        return context.objective_count == 1 and not context.is_noisy and has_ordered_genes

    def _update_centre(self, data: Observations, weights: Rows) -> Rows:
        """Return the best point outside the excluded regions, and exclude one that has stalled."""
        state, space = self.state, self.space
        is_allowed = np.ones(len(data.points), bool)
        for centre in state.excluded_centres:
            is_allowed &= space.compute_distances(data.points, centre, weights) > EXCLUSION_RADIUS
        row = data.order[is_allowed[data.order].argmax()]
        violation, cost = data.scores[row, :2].tolist()
        if self.context.objective_count == 1 and [violation, cost] < state.target_scores:
            if data.is_feasible[row]:
                costs = data.objectives[FIRST_OBJECTIVE]
                first_costs = costs[data.has_cost][: self.initial_sample_size]
                spread = float(np.median(np.abs(first_costs - costs[row])))
                margin = max(RELATIVE_MARGIN * abs(cost), MIN_MARGIN_PER_SPREAD * spread)
                cost -= min(margin, MAX_MARGIN_PER_SPREAD * spread)
            state.target_scores, state.stall_count = [violation, cost], 0
        relevant_gene_count = weights.sum() ** 2
        if state.stall_count <= BASE_STALL_LIMIT + STALL_LIMIT_PER_GENE * relevant_gene_count:
            return np.asarray(data.points[row])
        state.restart_count, state.stall_count = state.restart_count + 1, 0
        state.excluded_centres = [*state.excluded_centres[-MAX_EXCLUDED_REGIONS:], data.points[row]]
        state.target_scores = [math.inf, math.inf]
        return self._update_centre(data, weights)

"""The global and the local models of `gaussian-process`, and the schedule of their fits."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.optimizer import Context
from ga_plugins.algorithms.portfolio.acquisition import Acquisition
from ga_plugins.algorithms.portfolio.gaussian_process_model import (
    LENGTH_SCALES,
    Posterior,
    TrainingData,
)
from ga_plugins.algorithms.portfolio.gaussian_process_outputs import FIRST_OBJECTIVE, Observations
from ga_plugins.algorithms.portfolio.gaussian_process_space import Box, SearchSpace
from ga_plugins.core.fronts import find_front
from ga_plugins.genomes.base import Rows

MAX_GLOBAL_POINTS, BASE_LOCAL_POINTS, MAX_LOCAL_POINTS = 120, 12, 80
REFIT_GROWTH, COLD_START_INTERVAL = 0.1, 3
TRUST_RADIUS_PER_SPACING, MIN_TRUST_RADIUS = 1.5, 1e-8
PARENT_COUNT = 5
FRONT_EXTENSION_PROBABILITY = 0.4
GLOBAL_COST_KEY = f"global {FIRST_OBJECTIVE}"


@dataclass
class ModelState:
    """The dicts have a key for each model, such as `GLOBAL_COST_KEY`."""

    observation_count: int = 0
    hyperparameters: dict[str, Rows] = field(default_factory=dict)
    fit_counts: dict[str, int] = field(default_factory=dict)
    next_fits: dict[str, int] = field(default_factory=dict)
    """The `observation_count` at which the next fit is due."""


class Region(NamedTuple):
    """An `acquisition` function of the features in `model_box`, to maximise in `search_box`."""

    acquisition: Acquisition
    model_box: Box
    search_box: Box
    parents: Rows


class RegionBuilder:
    """Fits models to `data`, and keeps their hyperparameters in `state`."""

    def __init__(
        self, context: Context, space: SearchSpace, state: ModelState, data: Observations
    ) -> None:
        self._context, self._space, self._state, self._data = context, space, state, data
        self._global_box = space.get_global_box(data.points[data.order[0]])

    def compute_gene_weights(self) -> Rows:
        """Return the relevance of each gene to the cost, as a vector of length 1."""
        weights = np.ones(self._space.cube.dimension)
        if GLOBAL_COST_KEY in self._state.hyperparameters:
            weights = np.exp(-self._state.hyperparameters[GLOBAL_COST_KEY][LENGTH_SCALES])
        return np.asarray(weights / np.linalg.norm(weights))

    def find_recommended_row(self) -> int:
        """Return the feasible row with the lowest upper confidence bound. `state` is unchanged."""
        data, box = self._data, self._global_box
        features, rows = self._space.compute_features(data.points, box), self._select_global_rows()
        rows = np.union1d(rows, np.flatnonzero(data.is_feasible)[:1])
        training_data = self._create_training_data(
            features[rows], data.objectives[FIRST_OBJECTIVE][rows], math.inf
        )
        default = training_data.priors[0]
        starts = [default, self._state.hyperparameters.get(GLOBAL_COST_KEY, default)]
        model = Posterior(training_data, training_data.fit_hyperparameters(starts))
        means, deviations = model.predict_outputs(features)
        return int(np.where(data.is_feasible, means + deviations, np.inf).argmin())

    def create_global_region(self) -> Region:
        """Model the whole space."""
        data, box = self._data, self._global_box
        parent_rows = data.order[:PARENT_COUNT]
        if self._context.objective_count > 1:
            parent_rows = np.union1d(parent_rows, find_front(data.scores))
        acquisition = self._create_acquisition("global", self._select_global_rows(), box)
        return Region(acquisition, box, box, data.points[parent_rows])

    def create_local_region(self, centre: Rows) -> Region:
        """Model the neighbours of `centre`, in a trust region that shrinks with their spacing."""
        space, cube, points = self._space, self._space.cube, self._data.points
        weights = self.compute_gene_weights()
        distances = space.compute_distances(points, centre, weights)
        quadratic_term_count = math.comb(cube.dimension + 2, 2)
        point_count = min(BASE_LOCAL_POINTS + quadratic_term_count, MAX_LOCAL_POINTS)
        rows = distances.argsort(kind="stable")[:point_count]
        spacing = distances[rows[min(cube.dimension + 1, len(rows) // 2)]]
        radii = TRUST_RADIUS_PER_SPACING * spacing / (weights * math.sqrt(cube.dimension))
        min_radii = MIN_TRUST_RADIUS * np.maximum(np.abs(centre), 1)
        radii = np.maximum(radii, np.where(cube.is_integer, 1 / cube.width, min_radii))
        radii = np.where(cube.is_unordered, 1, radii)
        low, high = space.get_global_box(centre)
        search_box = Box(np.clip(centre - radii, low, high), np.clip(centre + radii, low, high))
        extents = np.maximum(np.abs(points[rows] - centre).max(axis=0), min_radii)
        extents = np.maximum(extents, (search_box.high - search_box.low) / 2)
        model_box = Box(centre - extents, centre + extents)
        acquisition = self._create_acquisition("local", rows, model_box)
        return Region(acquisition, model_box, search_box, centre[None])

    def _select_global_rows(self) -> Rows:
        """Return at most `MAX_GLOBAL_POINTS` rows: the best, the latest and an even selection."""
        row_count, part_size = len(self._data.points), MAX_GLOBAL_POINTS // 3
        if row_count <= MAX_GLOBAL_POINTS:
            return np.arange(row_count)
        rows = np.union1d(self._data.order[:part_size], np.arange(row_count - part_size, row_count))
        other_rows = np.setdiff1d(np.arange(row_count), rows)
        indices = np.linspace(0, len(other_rows) - 1, MAX_GLOBAL_POINTS - len(rows)).astype(int)
        return np.union1d(rows, other_rows[indices])

    def _create_acquisition(self, scope: str, rows: Rows, box: Box) -> Acquisition:
        """Model `rows` with their features in `box`. `scope` prefixes the keys of the models."""
        data = self._data
        features = self._space.compute_features(data.points[rows], box)

        def fit_model(name: str, values: Rows, minimum: float) -> Posterior:
            training_data = self._create_training_data(features, values[rows], minimum)
            return self._fit_model(f"{scope} {name}", training_data)

        objectives = [
            fit_model(name, costs, math.inf)
            for name, costs in data.objectives.items()
            if data.is_feasible[rows].any()
        ]
        for model in objectives:  # Another evaluation where one has failed would teach nothing.
            model.add_pending(features[~data.has_cost[rows]])
        constraints = [
            fit_model(name, amounts, 0)
            for name, amounts in data.constraints.items()
            if (amounts[rows] > 0).any()
        ]
        extends_front = self._context.rng.random() < FRONT_EXTENSION_PROBABILITY
        return Acquisition(objectives, constraints, features[data.is_feasible[rows]], extends_front)

    def _create_training_data(self, features: Rows, values: Rows, minimum: float) -> TrainingData:
        is_known = ~np.isnan(values)
        return TrainingData(
            features[is_known],
            self._space.gene_indices,
            values[is_known],
            float(values[is_known].min(initial=minimum)),
            self._context.is_noisy,
            self._context.objective_count > 1,
        )

    def _fit_model(self, key: str, data: TrainingData) -> Posterior:
        """Return the posterior of `data`, and refit the hyperparameters of `key` if that is due."""
        state = self._state
        if state.observation_count >= state.next_fits.get(key, 0):
            fit_count = state.fit_counts.get(key, 0)
            starts = [state.hyperparameters[key]] if fit_count else []
            if fit_count % COLD_START_INTERVAL == 0:
                starts.append(data.priors[0])
            state.hyperparameters[key] = data.fit_hyperparameters(starts)
            state.fit_counts[key] = fit_count + 1
            output_count = len(self._data.objectives) + len(self._data.constraints)
            interval = math.ceil(REFIT_GROWTH * math.sqrt(output_count) * len(data.values))
            state.next_fits[key] = state.observation_count + interval
        return Posterior(data, state.hyperparameters[key])

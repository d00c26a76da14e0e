"""The hypervolumes of the fronts of several runs, relative to a common reference point."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ga_plugins.core.fitness import Pareto
from ga_plugins.core.fronts import compute_hypervolume, compute_reference_point
from ga_plugins.core.scores import Scores
from ga_plugins.experiments.records import Front, Instance, Trial


def select_reference_point(trials: Sequence[Trial], instance: Instance) -> list[float] | None:
    """Return the reference point of `instance` if most `trials` dominate it.

    Otherwise return a point just beyond all final fronts, or None if there is no front.
    """
    fitness = _create_fitness(instance)
    final_scores = [
        _convert_to_scores(trial.fronts[-1][1], fitness) for trial in trials if trial.fronts
    ]
    if not final_scores:
        return None
    if instance.reference_point:
        reference_costs = np.multiply(instance.reference_point, fitness.signs)
        dominates = [(scores[:, 1:] < reference_costs).all(axis=1).any() for scores in final_scores]
        if np.count_nonzero(dominates) > len(dominates) / 2:
            return instance.reference_point
    return compute_reference_point(np.concatenate(final_scores), fitness)


def add_hypervolumes(trial: Trial, instance: Instance, reference_point: list[float]) -> Trial:
    """Return `trial`, a run on `instance`, with the hypervolume to `reference_point` as fitness."""
    fitness = _create_fitness(instance)
    curve = []
    for evaluation_count, front in trial.fronts:
        scores = _convert_to_scores(front, fitness)
        hypervolume = compute_hypervolume(scores, fitness, reference_point)
        curve.append((evaluation_count, hypervolume or 0.0))
    return replace(trial, curve=curve, fitness=curve[-1][1] if curve else None)


def _convert_to_scores(front: Front, fitness: Pareto) -> Scores:
    """Return the costs of `front` under `fitness`, after a violation column of zeros."""
    return np.insert(np.multiply(front, fitness.signs), 0, 0.0, axis=1)


def _create_fitness(instance: Instance) -> Pareto:
    """Return a stub with the directions of `instance`, so that ranking needs no problem."""
    return Pareto(tuple, instance.directions)

"""Maximising an acquisition function, by mutation and then by a gradient ascent of the reals."""

from collections.abc import Callable

import numpy as np
lazy from scipy import optimize

from ga_plugins.algorithms.portfolio.gaussian_process_space import Box, SearchSpace
from ga_plugins.genomes.base import Rows

RANDOM_POINT_COUNT, MUTANT_COUNT, PARENT_COUNT = 100, 100, 5
GENERATION_COUNT, DISCRETE_GENERATION_COUNT = 2, 4
MAX_ASCENT_EVALUATIONS, ASCENT_TOLERANCE = 20, 1e-4
DIFFERENCE_STEP, FIRST_STEP = 1e-5, 0.03
"""As fractions of the box."""


def maximize_acquisition(
    compute_values: Callable[[Rows], Rows],
    space: SearchSpace,
    box: Box,
    parents: Rows,
    rng: np.random.Generator,
) -> Rows:
    """Return valid points in `box`, highest `compute_values` first, by a search from `parents`."""
    cube = space.cube
    mutants = space.mutate_points(rng.choice(parents, 2 * MUTANT_COUNT), box, rng)
    points = np.vstack([mutants, space.sample_points(RANDOM_POINT_COUNT, box, rng)])
    values = compute_values(points)
    is_continuous = cube.real_count == cube.dimension
    for _ in range(GENERATION_COUNT if is_continuous else DISCRETE_GENERATION_COUNT):
        parents = points[np.argsort(-values, kind="stable")[:PARENT_COUNT]]
        mutants = space.mutate_points(rng.choice(parents, MUTANT_COUNT), box, rng)
        points, values = np.vstack([points, mutants]), np.append(values, compute_values(mutants))
    points = points[np.argsort(-values, kind="stable")]
    real_columns = np.flatnonzero(~cube.is_integer & cube.find_active_coordinates(points[:1])[0])
    if not len(real_columns):
        return points
    ascended = _ascend_gradient(compute_values, points[0], real_columns, box)
    return np.vstack([cube.round_coordinates(ascended), points])


def _ascend_gradient(
    compute_values: Callable[[Rows], Rows], start: Rows, columns: Rows, box: Box
) -> Rows:
    """Return `start` with its `columns` moved towards a maximum of `compute_values` in `box`."""
    directions = np.diag(FIRST_STEP * (box.high - box.low))[columns]
    step = DIFFERENCE_STEP / FIRST_STEP
    offsets = step * np.vstack([np.zeros_like(start), directions, -directions])

    def compute_loss(coefficients: Rows) -> tuple[float, Rows]:
        values = compute_values(start + coefficients @ directions + offsets)
        forward, backward = values[1:].reshape(2, -1)
        return -float(values[0]), (backward - forward) / (2 * step)

    scales = directions.sum(axis=1)
    lows, highs = (box.low - start)[columns] / scales, (box.high - start)[columns] / scales
    result = optimize.minimize(
        compute_loss,
        np.zeros(len(columns)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(lows, highs),
        options={"maxfun": MAX_ASCENT_EVALUATIONS, "ftol": ASCENT_TOLERANCE},
    )
    return np.asarray(start + result.x @ directions)

"""Estimate how much each named part of a solution affects the fitness."""

from collections.abc import Sequence
from itertools import compress
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from ga_plugins.reports.plotting import needs_log_scale
from ga_plugins.utils.values import format_value

INACTIVE = object()
"""The value of a part in a solution in which it is inactive."""

_BIN_COUNT = 8
_COST_CLIP_QUANTILE = 0.98
_RIDGE_PENALTY = 0.1


def is_numeric_column(values: Sequence[object]) -> bool:
    """Return whether all `values` are real numbers other than booleans."""
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def encode_categories(values: Sequence[object]) -> tuple[list[str], NDArray[np.intp]]:
    """Return the sorted distinct labels of `values`, and the label index of each value."""
    labels = sorted(set(map(format_value, values)))
    index_by_label = {label: index for index, label in enumerate(labels)}
    return labels, np.array([index_by_label[format_value(value)] for value in values])


def estimate_importances(
    columns: Sequence[Sequence[object]], costs: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return the fraction of the variance in `costs` that is due to each of the `columns`.

    Fit an additive model by weighted ridge regression. The bins of a column count equally,
    however often the search has sampled them. A value that is `INACTIVE` is in no bin.
    """
    encoded_columns = [_encode_one_hot(values) for values in columns]
    design_matrix = np.hstack(encoded_columns)
    clipped_costs = np.minimum(costs, np.quantile(costs, _COST_CLIP_QUANTILE))

    # Near-duplicates, which share all their bins, have the total weight of one evaluation.
    _, group_indices, group_sizes = np.unique(
        design_matrix, axis=0, return_inverse=True, return_counts=True
    )
    weights = 1 / group_sizes[group_indices.ravel()]
    centred_costs = clipped_costs - np.average(clipped_costs, weights=weights)
    gram_matrix = (design_matrix.T * weights) @ design_matrix
    penalty = _RIDGE_PENALTY * np.eye(design_matrix.shape[1])
    effects = np.linalg.solve(gram_matrix + penalty, design_matrix.T @ (weights * centred_costs))

    boundaries = np.cumsum([encoded.shape[1] for encoded in encoded_columns])[:-1]
    variances = np.array([bin_effects.var() for bin_effects in np.split(effects, boundaries)])
    return np.asarray(variances / (variances.sum() or 1))


def _encode_one_hot(values: Sequence[object]) -> NDArray[np.float64]:
    """Return an indicator row for each of `values`, with a column per category or numeric bin."""
    is_active = np.array([value is not INACTIVE for value in values])
    values = list(compress(values, is_active))
    if is_numeric_column(values) and len(set(values)) > _BIN_COUNT:
        values = _assign_bins(np.array(values, float))
    labels, label_indices = encode_categories(values)
    indicators = np.zeros((len(is_active), len(labels)))
    indicators[is_active, label_indices] = 1
    return indicators


def _assign_bins(values: NDArray[np.float64]) -> list[int]:
    """Return the bin index of each of `values`, for equal widths on a linear or log scale."""
    if needs_log_scale(values):
        values = np.log(values)
    fractions = (values - values.min()) / np.ptp(values)
    return [min(int(fraction * _BIN_COUNT), _BIN_COUNT - 1) for fraction in fractions]

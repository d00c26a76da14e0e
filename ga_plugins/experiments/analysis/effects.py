"""The main effect of each axis."""

from collections import defaultdict

from ga_plugins.experiments.analysis.ranking import Ranking
from ga_plugins.experiments.records import Settings

type AxisEffects = dict[str, dict[str, list[float]]]
"""By axis and level, the mean A12 of each variant with that level. The best level is first."""


def compute_axis_effects(ranking: Ranking) -> AxisEffects:
    """Compare each variant of `ranking` with those that differ from it on one axis only."""
    axes = ranking.design.axes
    variant_settings = [variant.settings for variant in ranking.design.variants]
    effects = {}
    for axis in axes:
        a12_by_level = defaultdict(list)
        for variant_index, settings in enumerate(variant_settings):
            neighbor_indices = [
                other_index
                for other_index, other_settings in enumerate(variant_settings)
                if _list_differences(settings, other_settings, axes) == [axis]
            ]
            if neighbor_indices:
                mean_a12 = ranking.tests.a12[variant_index, neighbor_indices].mean()
                a12_by_level[str(settings[axis])].append(float(mean_a12))
        if a12_by_level:
            effects[axis] = dict(
                sorted(a12_by_level.items(), key=lambda item: -sum(item[1]) / len(item[1]))
            )
    return effects


def _list_differences(first: Settings, second: Settings, axes: list[str]) -> list[str]:
    """Return the names on which `first` and `second` differ, except `axes` that either ignores."""
    names = [
        name for name in first | second if name not in axes or (name in first and name in second)
    ]
    return [name for name in names if first.get(name) != second.get(name)]

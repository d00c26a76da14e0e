"""The ranking of the variants, on one instance or over several."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from ga_plugins.experiments.analysis import statistics
from ga_plugins.experiments.analysis.fronts import add_hypervolumes, select_reference_point
from ga_plugins.experiments.analysis.statistics import ALPHA, Floats, Mask, PairwiseTests
from ga_plugins.experiments.analysis.trial_statistics import (
    compute_ert,
    count_hits,
    count_infeasible_trials,
    get_final_fitnesses,
    get_sort_key,
)
from ga_plugins.experiments.records import Design, Instance, Row, Settings, Trial

A12_DECIMALS = 12  # mean A12 values that agree to this many decimals are tied


@dataclass(frozen=True)
class Ranking:
    """The test results of the variants. Lists and matrices are indexed by variant."""

    design: Design
    instance: Instance | None  # None over several instances, whose runs are never pooled
    trials_by_variant: list[list[Trial]]
    tests: PairwiseTests
    adjusted_p_values: Floats  # that the row beats the column, with ALPHA as the threshold
    is_unbeaten: Mask
    winner_index: int | None
    # By variant index, the run count at which a race eliminated the variant.
    elimination_run_counts: dict[int, int] = field(default_factory=dict)
    reference_point: list[float] | None = None
    order_override: list[int] | None = None  # gives a variant the same style on each instance

    @property
    def beats(self) -> Mask:
        """Where the row is significantly better than the column."""
        return self.adjusted_p_values <= ALPHA

    @property
    def is_significant(self) -> Mask:
        """Where the row and the column are significantly different."""
        return self.beats | self.beats.T

    @property
    def variant_count(self) -> int:
        return len(self.trials_by_variant)

    @property
    def all_trials(self) -> list[Trial]:
        return [trial for trials in self.trials_by_variant for trial in trials]

    @property
    def mean_a12(self) -> Floats:
        """Each variant's mean A12 against the others."""
        totals = self.tests.a12.sum(axis=1) - statistics.NEUTRAL_A12  # without the diagonal
        return np.asarray(totals / (self.variant_count - 1))

    @property
    def order(self) -> list[int]:
        """The variant indices, best first."""
        mean_a12 = self.mean_a12.round(A12_DECIMALS)
        return self.order_override or sorted(
            range(self.variant_count),
            key=lambda i: (not self.is_unbeaten[i], -len(self.trials_by_variant[i]), -mean_a12[i]),
        )

    @property
    def unbeaten_names(self) -> list[str]:
        """The names of the variants that could be best, best first."""
        return [self.get_variant_name(index) for index in self.order if self.is_unbeaten[index]]

    @property
    def axis_winners(self) -> Settings:
        """For each axis, the level that all unbeaten variants share, if another was tested."""
        winners = {}
        for axis in self.design.axes:
            levels = [variant.settings.get(axis) for variant in self.design.variants]
            level, *other_levels = [levels[index] for index in np.flatnonzero(self.is_unbeaten)]
            is_shared = level is not None and all(other == level for other in other_levels)
            if is_shared and any(other not in (level, None) for other in levels):
                winners[axis] = level
        return winners

    @property
    def has_hits(self) -> bool:
        return any(trial.hitting_time for trial in self.all_trials)

    def get_variant_name(self, variant_index: int) -> str:
        return self.design.variants[variant_index].name

    def build_variant_rows(self) -> list[Row]:
        """Return one row for each variant, best first."""
        return [self._build_variant_row(rank, index) for rank, index in enumerate(self.order, 1)]

    def _build_variant_row(self, rank: int, variant_index: int) -> Row:
        trials = self.trials_by_variant[variant_index]
        hit_count = count_hits(trials)
        row: Row = {
            "rank": rank,
            "name": self.get_variant_name(variant_index),
            "could_be_best": bool(self.is_unbeaten[variant_index]),
            "runs": len(trials),
            "hits": hit_count,
            **dict.fromkeys(["hits_low", "hits_high"]),
            "expected_evaluations": compute_ert(trials),
            **dict.fromkeys(["q1", "median", "q3"]),
            "a12": float(self.mean_a12[variant_index]),
            "seconds": sum(trial.seconds for trial in trials) / len(trials),
            "generations": _compute_mean(trial.generation_count for trial in trials),
            "repeats": _compute_mean(trial.duplicate_fraction for trial in trials),
            "infeasible": count_infeasible_trials(trials),
            "failed": sum(1 for trial in trials if trial.error is not None),
            "dropped_after": self.elimination_run_counts.get(variant_index),
            "settings": self.design.variants[variant_index].settings,
        }
        if self.instance is None:
            return row
        fitnesses = get_final_fitnesses(trials, self.instance.is_maximized)
        quartiles = statistics.compute_quartiles(fitnesses).tolist()
        for name, quartile in zip(("q1", "median", "q3"), quartiles, strict=True):
            row[name] = None if math.isnan(quartile) else quartile
        if self.instance.goal is not None:
            interval = statistics.compute_wilson_interval(hit_count, len(trials))
            row["hits_low"], row["hits_high"] = interval
        return row

    def build_pair_rows(self) -> list[Row]:
        """Return one row for each pair of variants, with the higher-ranked variant first."""
        p_values = np.minimum(self.adjusted_p_values, self.adjusted_p_values.T)
        # The lower bound keeps Holm's method from showing a difference that the verdict rejects.
        holm_p_values = np.maximum(statistics.apply_holm_correction(self.tests.p_values), p_values)
        return [
            {
                "first": self.get_variant_name(first),
                "second": self.get_variant_name(second),
                "a12": float(self.tests.a12[first, second]),
                "p_value": float(p_values[first, second]),
                "p_holm": float(holm_p_values[first, second]),
                "separated": bool(p_values[first, second] <= ALPHA),
            }
            for first, second in combinations(self.order, 2)
        ]


def get_test_schedule(design: Design) -> dict[int, float]:
    """Map each run count at which `design` tests its variants to the significance level."""
    variant_count = len(design.variants)
    if design.is_race:
        return statistics.compute_race_schedule(design.run_count, variant_count)
    return {design.run_count: ALPHA / variant_count}


def rank_instance(design: Design, instance_index: int, all_trials: Iterable[Trial]) -> Ranking:
    """Rank the variants of `design` by those of `all_trials` that are on `instance_index`.

    A race is replayed up to the last stage that is complete.
    """
    instance = design.instances[instance_index]
    variant_count = len(design.variants)
    trials = [trial for trial in all_trials if trial.instance_index == instance_index]
    trials.sort(key=lambda trial: trial.run_index)
    reference_point = _find_reference_point(design, instance, trials)
    if reference_point:
        trials = [add_hypervolumes(trial, instance, reference_point) for trial in trials]

    is_timed = bool(design.cpu_seconds_budget)
    sort_keys = [get_sort_key(trial, instance.is_maximized, is_timed) for trial in trials]
    dense_ranks = {key: rank for rank, key in enumerate(sorted(set(sort_keys)))}
    trials_by_variant: list[list[Trial]] = [[] for _ in range(variant_count)]
    samples: list[list[int]] = [[] for _ in range(variant_count)]
    for trial, sort_key in zip(trials, sort_keys, strict=True):
        trials_by_variant[trial.variant_index].append(trial)
        samples[trial.variant_index].append(dense_ranks[sort_key])

    is_active = np.ones(variant_count, bool)
    adjusted_p_values = np.ones((variant_count, variant_count))
    elimination_run_counts: dict[int, int] = {}
    for run_count, level in get_test_schedule(design).items():
        active_indices = np.flatnonzero(is_active)
        if len(active_indices) == 1 or any(len(samples[i]) < run_count for i in active_indices):
            break
        tests = statistics.compare_runs([np.array(sample[:run_count], float) for sample in samples])
        is_tested = is_active & is_active[:, None]
        stage_p_values = np.where(is_tested, tests.adjust_p_values(level), 1)
        adjusted_p_values = np.minimum(adjusted_p_values, stage_p_values)
        beats = adjusted_p_values <= ALPHA
        is_unbeaten = statistics.find_unbeaten(beats, is_active)
        if design.is_race:
            for variant_index in np.flatnonzero(is_active & ~is_unbeaten):
                elimination_run_counts[int(variant_index)] = run_count
        is_active = is_unbeaten
    is_winner = is_active if design.is_race else statistics.find_winners(beats)
    return Ranking(
        design=design,
        instance=instance,
        trials_by_variant=trials_by_variant,
        tests=tests,
        adjusted_p_values=adjusted_p_values,
        is_unbeaten=is_active,
        winner_index=_find_single_index(is_winner),
        elimination_run_counts=elimination_run_counts,
        reference_point=reference_point,
    )


def group_by_problem(rankings: Sequence[Ranking]) -> dict[str, list[Ranking]]:
    """Group `rankings`, each of one instance, by problem name."""
    groups: dict[str, list[Ranking]] = {}
    for ranking in rankings:
        assert ranking.instance
        groups.setdefault(ranking.instance.problem_name, []).append(ranking)
    return groups


def rank_overall(rankings: Sequence[Ranking]) -> Ranking:
    """Combine the `rankings` of all instances, with equal weight for each problem."""
    if len(rankings) == 1:
        return rankings[0]
    design = rankings[0].design
    variant_count = len(design.variants)
    a12_by_problem = [
        np.mean([ranking.tests.a12 for ranking in group], axis=0)
        for group in group_by_problem(rankings).values()
    ]
    tests = statistics.compare_instances(np.array(a12_by_problem))
    adjusted_p_values = tests.adjust_p_values(ALPHA / variant_count)
    beats = adjusted_p_values <= ALPHA
    return Ranking(
        design=design,
        instance=None,
        trials_by_variant=[
            [trial for ranking in rankings for trial in ranking.trials_by_variant[variant_index]]
            for variant_index in range(variant_count)
        ],
        tests=tests,
        adjusted_p_values=adjusted_p_values,
        is_unbeaten=statistics.find_unbeaten(beats, np.ones(variant_count, bool)),
        winner_index=_find_single_index(statistics.find_winners(beats)),
    )


def _find_reference_point(
    design: Design, instance: Instance, trials: Sequence[Trial]
) -> list[float] | None:
    """Return the reference point of `instance`, from the first stage of `design` with a front.

    Later `trials` of a race must not move it, or the race's earlier decisions could change.
    """
    if not instance.is_multi_objective:
        return None
    for run_count in get_test_schedule(design):
        stage_trials = [trial for trial in trials if trial.run_index < run_count]
        if reference_point := select_reference_point(stage_trials, instance):
            return reference_point
    return None


def _compute_mean(values: Iterable[float | None]) -> float | None:
    """Return the mean of the `values` that are not None, or None if all are."""
    numbers = [value for value in values if value is not None]
    return sum(numbers) / len(numbers) if numbers else None


def _find_single_index(mask: Mask) -> int | None:
    """Return the index of the true element of `mask`, or None unless there is exactly one."""
    indices = np.flatnonzero(mask)
    return int(indices[0]) if len(indices) == 1 else None

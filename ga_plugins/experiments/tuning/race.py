"""The phases of a tuning: a baseline, a search, a race and a confirmation on fresh seeds."""

import math
from collections.abc import Callable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import binomtest, rankdata

from ga_plugins.api.search import Search
from ga_plugins.experiments.analysis import statistics
from ga_plugins.experiments.analysis.fronts import add_hypervolumes, select_reference_point
from ga_plugins.experiments.analysis.trial_statistics import (
    compute_median_fitness,
    compute_median_hitting_time,
    get_sort_key,
)
from ga_plugins.experiments.records import Instance, Settings, Trial
from ga_plugins.experiments.storage.schema import TuningPhase
from ga_plugins.experiments.tuning.search_space import SearchSpace

type Job = tuple[Settings, int]
"""Settings, and a round index, which determines the instance and the seed."""
type CostFunction = Callable[[Trial], float | None]

BATCH_SIZE = 8  # independent of the worker count, so that one seed gives one result
FEW_INSTANCES = 4  # below this count, each instance gets several baseline runs
BASELINE_RUNS_FOR_FEW_INSTANCES = 3
MIN_CONFIRMATION_ROUNDS = 6
MAX_CONFIRMATION_ROUNDS = 60
BUDGET_PER_CONFIRMATION_ROUND = 16
MIN_BUDGET_PER_CONFIRMATION_ROUND = 4
RACE_BUDGET_DIVISOR = 4  # the race gets a quarter of the runs that it shares with the search
MAX_RACE_CANDIDATES = 16
RUNS_PER_RACE_CANDIDATE = 6
# A mean cost is shrunk towards this quantile of all costs, weighted as this many runs.
PRIOR_QUANTILE = 0.3
PRIOR_WEIGHT = 2
MIN_RELATIVE_SPREAD = 0.02  # of the baseline's median gap
MIN_RELATIVE_GAP = 1e-6  # below it, only the hitting time distinguishes runs
HITTING_TIME_WEIGHT = 5


class Medians(NamedTuple):
    """The medians of some runs. Each is NaN if it depends on a run that has no such value."""

    hitting_time: float
    fitness: float


class Confirmation(NamedTuple):
    """The result of testing the best candidate against the starting settings."""

    settings: Settings
    is_improved: bool
    a12: float
    p_value: float
    round_count: int
    medians: list[Medians]  # of the tuned and the starting settings, if there is one instance


class Race:
    """Select the best settings for `instances`. `execute_jobs` returns a trial for each job."""

    def __init__(
        self, instances: list[Instance], execute_jobs: Callable[[Sequence[Job]], list[Trial]]
    ) -> None:
        self.instances = instances
        self.phase: TuningPhase = "baseline"
        self._execute_jobs = execute_jobs
        self._round_count = 0
        self._cost_functions: dict[int, CostFunction] = {}  # by instance index
        self._reference_points: dict[int, list[float] | None] = {}  # likewise

    def tune_settings(
        self, space: SearchSpace, budget: int, seed: int, is_valid: Callable[[Settings], bool]
    ) -> Confirmation:
        """Search `space` from `seed` within `budget` runs, skipping what `is_valid` rejects."""
        confirmation_rounds = min(
            max(
                budget // BUDGET_PER_CONFIRMATION_ROUND,
                MIN_CONFIRMATION_ROUNDS,
                len(self.instances),
            ),
            MAX_CONFIRMATION_ROUNDS,
            budget // MIN_BUDGET_PER_CONFIRMATION_ROUND,
        )
        self.phase = "baseline"
        baseline_run_count = self._run_baseline()
        remaining_budget = budget - baseline_run_count - 2 * confirmation_rounds
        race_budget = remaining_budget // RACE_BUDGET_DIVISOR
        self.phase = "search"
        candidates = self._search_candidates(space, remaining_budget - race_budget, seed, is_valid)
        self.phase = "race"
        best_candidate = self._select_best_candidate(candidates, race_budget)
        self.phase = "confirmation"
        return self._confirm_candidate(best_candidate, confirmation_rounds)

    def _allocate_rounds(self, count: int) -> range:
        """Return `count` round indices that no earlier run has used."""
        self._round_count += count
        return range(self._round_count - count, self._round_count)

    def _run_jobs(self, jobs: Sequence[Job]) -> list[Trial]:
        """Return a trial for each of `jobs`, with a hypervolume as the fitness of a front."""
        trials = self._execute_jobs(jobs)
        for index, instance in enumerate(self.instances):
            if instance.is_multi_objective and not self._reference_points.get(index):
                instance_trials = [trial for trial in trials if trial.instance_index == index]
                self._reference_points[index] = select_reference_point(instance_trials, instance)
        return [
            add_hypervolumes(trial, self.instances[trial.instance_index], reference_point)
            if (reference_point := self._reference_points.get(trial.instance_index))
            else trial
            for trial in trials
        ]

    def _run_baseline(self) -> int:
        """Run the starting settings to calibrate the cost functions, and return the run count."""
        run_count = len(self.instances)
        if len(self.instances) < FEW_INSTANCES:
            run_count *= BASELINE_RUNS_FOR_FEW_INSTANCES
        trials = self._run_jobs([({}, index) for index in self._allocate_rounds(run_count)])
        for index, instance in enumerate(self.instances):
            instance_trials = [trial for trial in trials if trial.instance_index == index]
            self._cost_functions[index] = _create_cost_function(instance_trials, instance)
        return len(trials)

    def _search_candidates(
        self, space: SearchSpace, budget: int, seed: int, is_valid: Callable[[Settings], bool]
    ) -> list[Settings]:
        """Return the settings in `space` that `budget` runs tried, the most promising first."""
        search = Search(
            space.dimensions,
            "min",
            evaluations=budget,
            seed=seed,
            noisy=True,
            algorithm=f"auto:batch={BATCH_SIZE}",
        )
        observations: dict[str, tuple[Settings, list[float]]] = {}
        while candidates := search.ask(BATCH_SIZE):
            settings_by_id = {
                candidate.id: settings
                for candidate in candidates
                if is_valid(settings := space.decode_settings(candidate.value))
            }
            round_indices = self._allocate_rounds(len(settings_by_id))
            trials = self._run_jobs(list(zip(settings_by_id.values(), round_indices, strict=True)))
            costs_by_id = {
                candidate_id: self._cost_functions[trial.instance_index](trial)
                for candidate_id, trial in zip(settings_by_id, trials, strict=True)
            }
            for candidate in candidates:
                cost = costs_by_id.get(candidate.id)
                search.tell(candidate.id, cost)
                if cost is not None:
                    settings = settings_by_id[candidate.id]
                    _, costs = observations.setdefault(repr(settings), (settings, []))
                    costs.append(cost)
        return _sort_by_shrunk_mean(list(observations.values()))

    def _select_best_candidate(self, candidates: list[Settings], budget: int) -> Settings:
        """Race the first `candidates` by successive halving on shared seeds, in `budget` runs."""
        candidate_count = max(min(MAX_RACE_CANDIDATES, budget // RUNS_PER_RACE_CANDIDATE), 2)
        candidates = candidates[:candidate_count] or [{}]
        rank_sums = np.zeros(len(candidates))
        stage_count = math.ceil(math.log2(len(candidates)))
        for remaining_stage_count in range(stage_count, 0, -1):
            rounds = self._allocate_rounds(budget // remaining_stage_count // len(candidates))
            jobs = [(settings, round_index) for round_index in rounds for settings in candidates]
            budget -= len(jobs)
            for round_trials in batched(self._run_jobs(jobs), len(candidates), strict=True):
                rank_sums += rankdata(self._rank_trials(round_trials)) / len(candidates)
            survivor_indices = rank_sums.argsort(kind="stable")[: math.ceil(len(candidates) / 2)]
            candidates = [candidates[index] for index in survivor_indices]
            rank_sums = rank_sums[survivor_indices]
        return candidates[0]

    def _rank_trials(self, trials: Sequence[Trial]) -> list[int]:
        """Return for each of `trials` how many of them are strictly better."""
        sort_keys = [
            get_sort_key(trial, self.instances[trial.instance_index].is_maximized)
            for trial in trials
        ]
        return list(map(sorted(sort_keys).index, sort_keys))

    def _confirm_candidate(self, candidate: Settings, round_count: int) -> Confirmation:
        """Test `candidate` against the starting settings on `round_count` unused seeds."""
        rounds = self._allocate_rounds(round_count)
        trials = self._run_jobs(
            [(settings, round_index) for round_index in rounds for settings in (candidate, {})]
        )
        medians = []
        if len(self.instances) == 1:
            a12, p_value = self._apply_rank_tests(trials)
            is_maximized = self.instances[0].is_maximized
            medians = [
                Medians(
                    compute_median_hitting_time(sample),
                    compute_median_fitness(sample, is_maximized),
                )
                for sample in (trials[::2], trials[1::2])
            ]
        else:  # runs on different instances cannot be pooled
            a12, p_value = self._apply_sign_test(trials)
        is_improved = p_value <= statistics.ALPHA
        return Confirmation(candidate, is_improved, a12, p_value, round_count, medians)

    def _apply_rank_tests(self, trials: Sequence[Trial]) -> tuple[float, float]:
        """Return the A12 and the one-sided p-value of the even `trials` against the odd ones."""
        ranks = np.array(self._rank_trials(trials), float)
        tests = statistics.compare_runs([ranks[::2], ranks[1::2]])
        a12 = float(tests.a12[0, 1])
        tail_probability = float(tests.p_values[0, 1]) / 2
        return a12, tail_probability if a12 > statistics.NEUTRAL_A12 else 1 - tail_probability

    def _apply_sign_test(self, trials: Sequence[Trial]) -> tuple[float, float]:
        """Return the A12 and the one-sided p-value of `trials`, which are consecutive pairs."""
        pair_ranks = [self._rank_trials(pair) for pair in batched(trials, 2, strict=True)]
        loss_count, win_count = np.sum(pair_ranks, axis=0).tolist()
        a12 = statistics.NEUTRAL_A12 + (win_count - loss_count) / len(trials)
        if not win_count:
            return a12, 1.0
        test = binomtest(win_count, win_count + loss_count, alternative="greater")
        return a12, float(test.pvalue)


def _sort_by_shrunk_mean(observations: list[tuple[Settings, list[float]]]) -> list[Settings]:
    """Sort the settings of `observations` by mean cost, shrunk so that one outlier counts less."""
    all_costs = [cost for _, costs in observations for cost in costs]
    prior_cost = float(np.quantile(all_costs or [0], PRIOR_QUANTILE))

    def compute_shrunk_mean(observation: tuple[Settings, list[float]]) -> float:
        _, costs = observation
        return (sum(costs) + PRIOR_WEIGHT * prior_cost) / (len(costs) + PRIOR_WEIGHT)

    return [settings for settings, _ in sorted(observations, key=compute_shrunk_mean)]


def _create_cost_function(baseline_trials: list[Trial], instance: Instance) -> CostFunction:
    """Return a function from a trial on `instance` to a cost, about 0 for `baseline_trials`."""
    sign = instance.sign
    fitnesses = (trial.feasible_fitness for trial in baseline_trials)
    baseline_costs = [sign * fitness for fitness in fitnesses if fitness is not None]
    lower_bound = None
    if instance.goal is not None:
        lower_bound = sign * instance.goal
    elif baseline_costs and min(baseline_costs) > 0:
        lower_bound = 0.0
    gaps = [cost - (lower_bound or 0) for cost in baseline_costs] or [1.0]
    median_gap = float(np.median(gaps))
    spread = max(abs(median_gap) * MIN_RELATIVE_SPREAD, float(np.ptp(gaps))) or 1.0

    def compute_cost(trial: Trial) -> float | None:
        if trial.feasible_fitness is None:
            return None
        gap = sign * trial.feasible_fitness - (lower_bound or 0)
        if lower_bound is None:
            return math.asinh((gap - median_gap) / spread)
        time_cost = 0.0
        if trial.hitting_time:
            budget_fraction = trial.hitting_time / instance.evaluation_budget
            time_cost = HITTING_TIME_WEIGHT * math.log(budget_fraction)
        if median_gap <= 0:  # the starting settings reach the goal
            return time_cost + math.log1p(max(gap, 0) / spread)
        log_gap = math.log(max(gap / median_gap, 0) + MIN_RELATIVE_GAP)
        return math.asinh((log_gap + time_cost) / min(spread / median_gap, 1))

    return compute_cost

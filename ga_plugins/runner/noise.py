"""Decide whether a fitness is noisy, and estimate the true scores of a noisy run's result.

A fitness is noisy if the user says so, or if the same genes have received scores that differ by
more than rounding.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.fronts import find_front
from ga_plugins.core.scores import (
    BatchResult,
    EvaluatedIndividual,
    EvaluationRecord,
    Scores,
    stack_scores,
)
from ga_plugins.core.state import RunState
from ga_plugins.core.thinning import thin_by_spacing
from ga_plugins.genomes.base import Batch, Genes
from ga_plugins.runner.evaluation.evaluator import Evaluator

REEVALUATION_COUNT = 10
"""Re-evaluations of one solution from which a reported mean is taken."""
REEVALUATION_BASE_INDEX = 2**50
"""Evaluations outside the budget are indexed from here, so that each has a stream of its own."""
NOISE_TEST_SCHEDULE = ((5, 0.0), (50, 0.2), (100, 1.0))
"""For each test within the budget: the smallest budget that affords it, and when it is made."""
MAX_NOISE_TESTS = len(NOISE_TEST_SCHEDULE)
EVALUATIONS_PER_NOISE_TEST = 100
FRONT_REEVALUATION_FRACTION = 0.2
SIGNIFICANT_STANDARD_ERRORS = 2.0

MAX_SAMPLED_EVALUATIONS = 2000
MAX_SAMPLED_VECTORIZED_EVALUATIONS = 200
MAX_SAMPLED_GENES = 200_000

INTEGER_ROUNDING = 1e-14
FLOAT64_ROUNDING = 1e-10
FLOAT32_ROUNDING = 1e-6
CANCELLATION_ROUNDING = 1e-13
"""Relative to the first generation's best score, for a later score that is close to 0."""


@dataclass
class Measurements:
    """The running mean and variance of the scores that one solution has received."""

    individual: EvaluatedIndividual
    """The measurement with the largest violation."""
    mean: Scores
    squared_deviations: Scores
    count: int = 1

    def add_individual(self, individual: EvaluatedIndividual) -> None:
        """Include one more measurement, by Welford's method."""
        self.count += 1
        deviation = np.subtract(individual.scores, self.mean)
        self.mean = self.mean + deviation / self.count
        self.squared_deviations += deviation * (individual.scores - self.mean)
        if individual.scores[0] > self.individual.scores[0]:
            self.individual = individual


class NoiseEstimator:
    """Watch a run's evaluations for noise, and replace its luckiest scores with means."""

    def __init__(self, plan: Plan, state: RunState, get_score_scale: Callable[[], float]) -> None:
        self._get_score_scale = get_score_scale
        self._plan, self._state = plan, state
        self._is_declared = plan.fitness.noisy is not None
        self._sample: list[tuple[Batch, BatchResult]] = []
        vectorized = plan.fitness.vectorized
        row_limit = MAX_SAMPLED_VECTORIZED_EVALUATIONS if vectorized else MAX_SAMPLED_EVALUATIONS
        self.sample_size = min(row_limit, MAX_SAMPLED_GENES // plan.genome.size)
        """How many of the first evaluations `add_to_sample` should be given."""
        if self._is_declared:
            self.sample_size = 0
        self._measurements: dict[bytes, Measurements] = {}
        self._measured_indices: set[int] = set()

    @property
    def is_noisy(self) -> bool:
        """Whether the fitness is declared noisy, or has been measured to be."""
        return bool(self._plan.fitness.noisy) if self._is_declared else self._state.is_noisy

    @property
    def is_undecided(self) -> bool:
        """Whether a test could still show that the fitness is noisy."""
        return not (self._is_declared or self._state.is_noisy)

    def get_next_test_time(self, test_count: int, budget: int) -> float:
        """Return the evaluation count at which the test after `test_count` others is due.

        The tests come after the initial sample, early in the `budget`, and with the last batch.
        """
        if test_count >= MAX_NOISE_TESTS or not self.is_undecided:
            return math.inf
        min_budget, budget_fraction = NOISE_TEST_SCHEDULE[test_count]
        return budget_fraction * budget if budget >= min_budget else math.inf

    def compare_scores(self, first: Sequence[float], second: Sequence[float]) -> None:
        """Record noise if `first` and `second`, two score rows of the same genes, differ."""
        if not self.is_undecided or list(first) == list(second):
            return
        self._state.is_noisy = exceeds_rounding(first, second, self._get_score_scale())

    def add_to_sample(self, batch: Batch, result: BatchResult) -> None:
        """Keep early evaluations, among which `detect_noise` looks for duplicates."""
        self._sample.append(
            (batch[: self.sample_size], BatchResult(result.scores[: self.sample_size]))
        )

    def detect_noise(self, evaluator: Evaluator, individuals: Sequence[EvaluatedIndividual]) -> int:
        """Re-evaluate the best of `individuals` outside the budget, and return the count of calls.

        It makes at most three calls, and stops at the first that differs.
        """
        if not (self.is_undecided and individuals):
            return 0
        individual = individuals[len(individuals) // 2]
        call_limit = min(
            1 + self._state.evaluation_count // EVALUATIONS_PER_NOISE_TEST, MAX_NOISE_TESTS
        )
        call_count = 0
        while call_count < call_limit and not self._state.is_noisy:
            result = self._reevaluate(
                evaluator, [individual.genes], self._state.reevaluation_count + call_count
            )
            self.compare_scores(individual.scores, result.scores[0].tolist())
            call_count += 1
        first_scores: dict[bytes, list[float]] = {}
        for batch, result in self._sample:
            keys = self._plan.genome.compute_keys(batch)
            for key, scores in zip(keys, result.scores.tolist(), strict=True):
                self.compare_scores(first_scores.setdefault(key, scores), scores)
        return call_count

    def _reevaluate(self, evaluator: Evaluator, batch: Batch, call_index: int) -> BatchResult:
        return evaluator.evaluate_outside_budget(batch, REEVALUATION_BASE_INDEX + call_index)

    def estimate_mean(
        self, evaluator: Evaluator, individual: EvaluatedIndividual, call_index: int
    ) -> tuple[EvaluatedIndividual, EvaluatedIndividual]:
        """Return `individual` with the mean of fresh scores, and with its upper confidence bound.

        `call_index` is the count of earlier calls outside the budget.
        """
        result = self._reevaluate(evaluator, [individual.genes] * REEVALUATION_COUNT, call_index)
        mean = self._average_scores(individual, result)
        margin = SIGNIFICANT_STANDARD_ERRORS * _compute_standard_error(result.scores)
        return mean, EvaluatedIndividual(mean.genes, (mean.violation, mean.costs[0] + margin))

    def _average_scores(
        self, individual: EvaluatedIndividual, result: BatchResult
    ) -> EvaluatedIndividual:
        """Return `individual` with the mean of each cost and constraint of `result`."""
        rows = _select_finite_rows(result.scores)
        violation, *costs = _compute_mean(rows)
        detail = result.get_detail(int(result.scores[:, 0].argmax()))
        details = [
            result.get_detail(row) for row in range(len(result)) if row not in result.failures
        ]
        if math.isfinite(violation) and (detail.violation or detail.equality):
            inequalities = _average_constraints([x.violation for x in details])
            equalities = _average_constraints([x.equality for x in details])
            excesses = [abs(value) - self._plan.fitness.tolerance for value in equalities.values()]
            violation = sum(max(value, 0.0) for value in [*inequalities.values(), *excesses])
            detail = detail._replace(violation=inequalities, equality=equalities)
        return EvaluatedIndividual(
            individual.genes, [violation, *costs], detail, individual.evaluation_index
        )

    def estimate_best(
        self,
        evaluator: Evaluator,
        best: EvaluatedIndividual,
        recommendations: Sequence[Genes],
        call_index: int,
    ) -> tuple[EvaluatedIndividual, int]:
        """Choose among the optimizer's `recommendations` and the `best` evaluated solution.

        Each is re-evaluated, and the first stands unless a later one is significantly better.
        Return the chosen solution with its mean, and the count of calls.
        """
        batch = [*recommendations, best.genes]
        candidates = list(
            dict(zip(self._plan.genome.compute_keys(batch), batch, strict=True)).values()
        )
        samples = [
            self._reevaluate(
                evaluator, [genes] * REEVALUATION_COUNT, call_index + index * REEVALUATION_COUNT
            )
            for index, genes in enumerate(candidates)
        ]
        means = [
            self._average_scores(
                EvaluatedIndividual(genes, (), best.detail, best.evaluation_index), sample
            )
            for genes, sample in zip(candidates, samples, strict=True)
        ]
        errors = [_compute_standard_error(sample.scores) for sample in samples]
        best_index = 0
        for index, challenger in enumerate(means):
            margin = SIGNIFICANT_STANDARD_ERRORS * math.hypot(errors[index], errors[best_index])
            if (challenger.violation, challenger.costs[0] + margin) < means[best_index].scores:
                best_index = index
        return means[best_index], len(candidates) * REEVALUATION_COUNT

    def estimate_front(
        self, evaluator: Evaluator, front: Sequence[EvaluatedIndividual], call_index: int
    ) -> tuple[list[EvaluatedIndividual], int]:
        """Return the front of the means of `front`'s re-evaluations, and the count of calls."""
        affordable = int(FRONT_REEVALUATION_FRACTION * self._state.evaluation_count / len(front))
        count = min(max(affordable, 1), REEVALUATION_COUNT)
        batch = [individual.genes for individual in front for _ in range(count)]
        result = self._reevaluate(evaluator, batch, call_index)
        means = [
            self._average_scores(individual, result[index * count : (index + 1) * count])
            for index, individual in enumerate(front)
        ]
        return [means[row] for row in find_front(stack_scores(means))], len(batch)

    def add_measurements(self, records: Iterable[EvaluationRecord]) -> None:
        """Group scores that the user has told by solution. One that is known is skipped."""
        for first_index, result, batch, *_ in records:
            for row, key in enumerate(self._plan.genome.compute_keys(batch) if len(batch) else ()):
                scores = result.scores[row]
                if first_index + row in self._measured_indices or not np.isfinite(scores).all():
                    continue
                self._measured_indices.add(first_index + row)
                individual = EvaluatedIndividual.from_batch(batch, result, row, first_index)
                if group := self._measurements.get(key):
                    self.compare_scores(group.individual.scores, individual.scores)
                    group.add_individual(individual)
                else:
                    self._measurements[key] = Measurements(
                        individual, scores, np.zeros(len(scores))
                    )

    def estimate_from_measurements(self) -> list[EvaluatedIndividual] | None:
        """Return the best solution or the front by its mean scores, or None if none is measured.

        No further call is possible, so solutions are ranked by an upper confidence bound. The
        bound widens with their count, as the luckiest of many is further from its true score.
        """
        if not (groups := list(self._measurements.values())):
            return None
        counts = np.array([group.count for group in groups])
        bounds = np.array([group.mean for group in groups])
        degrees_of_freedom = max(int(counts.sum()) - len(groups), 1)
        variances = sum(group.squared_deviations[1:] for group in groups) / degrees_of_freedom
        standard_errors = np.sqrt(variances / counts[:, None])
        bounds[:, 1:] += (1 + math.sqrt(2 * math.log(len(groups)))) * standard_errors
        individuals = []
        is_single_objective = self._plan.fitness.objective_count == 1
        for row in np.lexsort(bounds.T[::-1])[:1] if is_single_objective else find_front(bounds):
            individual = groups[row].individual
            individuals.append(
                EvaluatedIndividual(
                    individual.genes,
                    groups[row].mean.tolist(),
                    individual.detail,
                    individual.evaluation_index,
                )
            )
        if is_single_objective:
            return individuals
        means = stack_scores(individuals)
        rows = find_front(means)
        return [individuals[row] for row in rows[thin_by_spacing(means[rows, 1:], self._plan.size)]]


def exceeds_rounding(first: Sequence[float], second: Sequence[float], scale: float = 0.0) -> bool:
    """Whether two score rows differ by more than rounding. `scale` is a typical score."""
    for one, other in zip(first, second, strict=True):
        if not (math.isfinite(one) and math.isfinite(other)):
            continue  # A failure says nothing about the variance of the scores.
        relative, absolute = FLOAT64_ROUNDING, CANCELLATION_ROUNDING * scale
        if float(one).is_integer() and float(other).is_integer():
            relative, absolute = INTEGER_ROUNDING, 0.0
        elif _is_float32(one) and _is_float32(other):
            relative = FLOAT32_ROUNDING
        if not math.isclose(one, other, rel_tol=relative, abs_tol=absolute):
            return True
    return False


def _is_float32(score: float) -> bool:
    with np.errstate(over="ignore"):
        return float(np.float32(score)) == score


def _select_finite_rows(scores: Scores) -> Scores:
    """Return the rows of `scores` that did not fail, or all rows if every one did."""
    finite_rows: Scores = scores[np.isfinite(scores).all(axis=1)]
    return finite_rows if len(finite_rows) else scores


@np.errstate(over="ignore")
def _compute_mean(rows: Scores) -> list[float]:
    """Return the mean of each column, which is exact for a constant one."""
    return list(np.where((rows == rows[0]).all(axis=0), rows[0], rows.mean(axis=0)).tolist())


def _average_constraints(samples: list[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for sample in samples for name in sample)
    columns = {name: [[sample[name]] for sample in samples if name in sample] for name in names}
    return {name: _compute_mean(np.array(column))[0] for name, column in columns.items()}


@np.errstate(all="ignore")
def _compute_standard_error(scores: Scores) -> float:
    """Return the standard error of the mean cost of `scores`, or 0 if it is not finite."""
    costs = _select_finite_rows(scores)[:, 1]
    error = float(np.sqrt(costs.var() / max(len(costs) - 1, 1)))
    return error if math.isfinite(error) else 0.0

"""One call of `ga_improve` on one child, within an evaluation limit."""

import operator
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from ga_plugins.core.problem import Problem
from ga_plugins.core.scores import BatchResult, Failure
from ga_plugins.exceptions import EvaluationError
from ga_plugins.genomes.base import Genes
from ga_plugins.runner.evaluation.scorer import Scorer
from ga_plugins.utils.rng import preserve_random_state

FIRST_STREAM_INDEX = 2**51
"""The index of the first random stream of the first local search."""
STREAMS_PER_SEARCH = 2**32


class LocalSearchTask(NamedTuple):
    """The starting genes and the limits of one local search."""

    genes: Genes
    search_index: int
    evaluation_limit: float
    deadline: float
    retries: int
    skips_failures: bool
    saved_evaluations: list[tuple[bytes, BatchResult]]
    """The keys and results that an interrupted process saved for this search, in order."""


class LocalSearchResult(NamedTuple):
    """All evaluations of one local search. The row at `selected_index` replaces the child."""

    batch: list[Genes]
    result: BatchResult
    selected_index: int
    replayed_count: int = 0
    is_truncated: bool = False
    error: EvaluationError | None = None


class ConstrainedScore(float):
    """A fitness value. In a comparison of two instances, the smaller violation is better."""

    violation: float
    rank: tuple[float, float]

    def _compare_with(self, other: float, comparison: Callable[[Any, Any], object]) -> bool:
        if isinstance(other, ConstrainedScore):
            return bool(comparison(self.rank, other.rank))
        return bool(comparison(float(self), other))

    def __lt__(self, other: float) -> bool:
        return self._compare_with(other, operator.lt)

    def __le__(self, other: float) -> bool:
        return self._compare_with(other, operator.le)

    def __gt__(self, other: float) -> bool:
        return self._compare_with(other, operator.gt)

    def __ge__(self, other: float) -> bool:
        return self._compare_with(other, operator.ge)


class _SearchInterrupt(BaseException):
    """Terminates `ga_improve`. An `except Exception` in the hook does not catch it."""


class _LocalSearch:
    """The `score` callback of `ga_improve`, and the evaluations that it has made for `task`."""

    def __init__(self, problem: Problem, scorer: Scorer, task: LocalSearchTask) -> None:
        self.problem = problem
        self.scorer = scorer
        self.task = task
        self.stream_index = FIRST_STREAM_INDEX + task.search_index * STREAMS_PER_SEARCH
        self.batch: list[Genes] = []
        self.results: list[BatchResult] = []
        self.replayed_count = 0
        self.error: EvaluationError | None = None

    def call_hook(self) -> int:
        """Call `ga_improve`, and return the index in `batch` of the genes that it selects."""
        genome = self.problem.genome
        assert self.problem.improve
        exposed_genes = genome.expose_genes(genome.copy(self.task.genes))
        returned_genes = self.problem.improve(genes=exposed_genes, score=self.score_genes)
        genes = self._prepare_genes(exposed_genes if returned_genes is None else returned_genes)
        if genes is None:
            genes = self.task.genes
        if genes not in self.batch:
            self._evaluate_genes(genes)
        return self.batch.index(genes)

    def score_genes(self, exposed_genes: object, /) -> object:
        """Return the fitness of `exposed_genes`, or the worst fitness if they are invalid."""
        fitness = self.problem.fitness
        if (genes := self._prepare_genes(exposed_genes)) is None:
            result = BatchResult.from_failure(Failure(""), fitness.objective_count)
        else:
            result = self._evaluate_genes(genes)
        row_scores = result.scores[0].tolist()
        violation = row_scores[0]
        objectives = fitness.convert_to_objectives(row_scores)
        if fitness.objective_count > 1 or not (violation or result.details):
            return objectives
        score = ConstrainedScore(objectives)
        score.violation = violation
        score.rank = fitness.signs[0] * violation, float(score)
        return score

    def _prepare_genes(self, exposed_genes: object) -> Genes | None:
        """Return `exposed_genes` validated and repaired, or None if the repair fails."""
        problem = self.problem
        genes = problem.validate_genes(exposed_genes, "ga_improve")
        return None if problem.needs_repair and problem.repair_genes(genes) else genes

    def _evaluate_genes(self, genes: Genes) -> BatchResult:
        is_past_deadline = self.batch and time.time() > self.task.deadline
        if len(self.batch) >= self.task.evaluation_limit or self.error or is_past_deadline:
            raise _SearchInterrupt
        if (result := self._replay_evaluation(genes)) is None:
            result = self._score_with_retries(genes)
        self.batch.append(genes)
        self.results.append(result)
        return result

    def _replay_evaluation(self, genes: Genes) -> BatchResult | None:
        """Return the saved result for `genes`, if all earlier evaluations were replayed too."""
        saved_evaluations = self.task.saved_evaluations
        if len(self.batch) == self.replayed_count < len(saved_evaluations):
            key, result = saved_evaluations[self.replayed_count]
            if key == self.problem.genome.compute_keys([genes])[0]:
                self.replayed_count += 1
                return result
        return None

    def _score_with_retries(self, genes: Genes) -> BatchResult:
        evaluation_index = self.stream_index + len(self.batch) + 1
        for attempt in range(self.task.retries + 1):
            result = self.scorer([genes], evaluation_index, attempt)
            if not result.failures:
                return result
        if not self.task.skips_failures:
            solution = self.problem.genome.decode(genes)
            self.error = EvaluationError.from_failure(solution, *result.failures[0])
            raise _SearchInterrupt
        return result


def run_local_search(problem: Problem, scorer: Scorer, task: LocalSearchTask) -> LocalSearchResult:
    """Run the `ga_improve` hook of `problem` on `task`, and evaluate with `scorer`."""
    search = _LocalSearch(problem, scorer, task)
    results = search.results
    was_shared = scorer.streams.is_shared
    scorer.streams.is_shared = True
    is_truncated = False
    try:
        with preserve_random_state():
            scorer.streams.seed_evaluation(search.stream_index, 0)
            selected_index = search.call_hook()
    except _SearchInterrupt:
        is_truncated = True
        selected_index = min(
            range(len(results)), key=lambda index: results[index].scores[0].tolist(), default=0
        )
    finally:
        scorer.streams.is_shared = was_shared
    empty_result = BatchResult.from_failure(Failure(""), problem.fitness.objective_count)[:0]
    result = BatchResult.concatenate(results or [empty_result])
    return LocalSearchResult(
        search.batch, result, selected_index, search.replayed_count, is_truncated, search.error
    )

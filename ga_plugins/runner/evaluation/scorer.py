"""Calls of the user's fitness on a batch, in the main process or in a worker."""

import math
from functools import partial
from time import perf_counter

import numpy as np

from ga_plugins.core.problem import Problem
from ga_plugins.core.scores import NO_DETAIL, BatchResult, EvaluationDetail, Failure, Residuals
from ga_plugins.exceptions import InputError
from ga_plugins.genomes.base import Batch, Genes, convert_to_list
from ga_plugins.genomes.vector import Vector
from ga_plugins.runner.evaluation.return_values import create_failure, evaluate_solution
from ga_plugins.runner.evaluation.signals import received_signals
from ga_plugins.runner.evaluation.vectorized import score_block
from ga_plugins.utils.rng import (
    RandomStreams,
    has_concurrent_runs,
    read_state_snapshot,
    write_state_snapshot,
)

BLOCK_BYTES = 400_000  # a block and one or two temporary arrays fit in the CPU cache
RNG_DETECTION_ROWS = 200
FAST_PATH_TYPES = (float, int, np.float64, np.int64)


class Scorer:
    """Score batches of `problem` with seeds from `streams`, up to the first call that fails.

    A fitness that draws random numbers gets one stream per evaluation, so that the result does not
    depend on the worker. Seeding costs more than a fast fitness does, so a classic algorithm stops
    seeding after `RNG_DETECTION_ROWS` evaluations of a fast fitness that has not drawn. If that
    fitness draws later, one batch is evaluated again. A search with a private generator always
    seeds, because a draw in another thread cannot be distinguished from one in the fitness.
    """

    def __init__(self, problem: Problem, streams: RandomStreams) -> None:
        self.genome = genome = problem.genome
        self.fitness = fitness = problem.fitness
        self.streams = streams
        self.rows_per_call = 1
        """Constant during a run, because rounding and random draws may depend on it."""
        if fitness.vectorized is True:
            assert isinstance(genome, Vector)
            self.rows_per_call = max(1, BLOCK_BYTES // (genome.n * genome.wide_dtype.itemsize))
        elif fitness.vectorized:
            self.rows_per_call = fitness.vectorized
        self._always_seeds = bool(fitness.noisy) or streams.has_private_generator
        self._monitored_count = 0
        self._suppressed_error: Failure | None = None

    def __call__(
        self, batch: Batch, first_index: int, attempt: int = 0, slow: bool = False
    ) -> BatchResult:
        """Score `batch` with the streams of `first_index` and `attempt`. `slow` forces seeding."""
        if not (slow or self._always_seeds or self._monitored_count < RNG_DETECTION_ROWS):
            result, self._always_seeds = self.streams.call_isolated(self.score_unseeded, batch)
            if not self._always_seeds or has_concurrent_runs():
                return result
            # The fitness has drawn for the first time, from an unseeded stream.
        snapshot = read_state_snapshot() if self.streams.is_shared else None
        try:
            if self._always_seeds:
                return self._score_batch(batch, first_index, attempt)
            return self._score_and_detect_rng(batch, first_index, attempt)
        finally:
            if snapshot:
                write_state_snapshot(snapshot)

    def _score_and_detect_rng(self, batch: Batch, first_index: int, attempt: int) -> BatchResult:
        """Score `batch` with one stream per call, and record whether the fitness draws from it."""
        results = []
        for start in range(0, len(batch), self.rows_per_call):
            self.streams.seed_evaluation(first_index + start, attempt)
            result, rng_was_used = self.streams.call_isolated(
                self.score_unseeded, batch[start : start + self.rows_per_call]
            )
            self._always_seeds |= rng_was_used
            self._monitored_count += len(result)
            results.append(result)
            if result.failures:
                break
        return BatchResult.concatenate(results)

    def score_unseeded(self, batch: Batch) -> BatchResult:
        """Score `batch` with the current state of the global generators."""
        return self._score_batch(batch, None, 0)

    def _score_batch(self, batch: Batch, first_index: int | None, attempt: int) -> BatchResult:
        """Score `batch` with one stream per call, or without seeding if `first_index` is None."""
        start_time = perf_counter()
        if self.fitness.vectorized:
            result = self._score_blocks(batch, first_index, attempt)
        else:
            result = self._score_solutions(convert_to_list(batch), first_index, attempt)
        if received_signals:
            raise KeyboardInterrupt
        result.seconds = perf_counter() - start_time
        result.suppressed_error = self._suppressed_error
        return result

    def _record_suppressed(self, error: BaseException) -> None:
        if self._suppressed_error is None:  # formatting every traceback would be slow
            self._suppressed_error = create_failure(error)

    def _score_solutions(
        self, batch: list[Genes], first_index: int | None, attempt: int
    ) -> BatchResult:
        # The loop runs once per evaluation, so it reads only local variables where it can.
        fitness = self.fitness
        function = fitness.function
        decode = self.genome.decode
        on_suppressed = self._record_suppressed
        is_constrained = fitness.is_constrained
        returns_number = fitness.objective_count == 1 and not fitness.residuals
        sign = fitness.signs[0]
        negative_infinity = -math.inf
        column_count = 1 + fitness.objective_count
        flat_scores: list[float] = []
        details_by_row: dict[int, EvaluationDetail] = {}
        residuals_by_row: dict[int, Residuals] = {}
        failures: dict[int, Failure] = {}
        try:
            for genes in batch:
                if received_signals:
                    break
                if first_index is not None:
                    row = len(flat_scores) // column_count
                    self.streams.seed_evaluation(first_index + row, attempt)
                if is_constrained:
                    row_scores, detail, residuals = evaluate_solution(
                        fitness, function, partial(decode, genes), on_suppressed
                    )
                else:
                    return_value = function(decode(genes))
                    if (
                        returns_number
                        and type(return_value) in FAST_PATH_TYPES
                        and (cost := sign * return_value) > negative_infinity
                    ):
                        flat_scores += 0.0, cost
                        continue
                    row_scores, detail, residuals = evaluate_solution(
                        fitness, _get_argument, partial(_get_argument, return_value), on_suppressed
                    )
                if detail is not NO_DETAIL:
                    details_by_row[len(flat_scores) // column_count] = detail
                if residuals is not None:
                    residuals_by_row[len(flat_scores) // column_count] = residuals
                flat_scores += row_scores
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            failures[len(flat_scores) // column_count] = create_failure(error)
            flat_scores += [math.inf] * column_count
        scores = np.array(flat_scores).reshape(-1, column_count)
        details = None
        if details_by_row:
            details = [details_by_row.get(row, NO_DETAIL) for row in range(len(scores))]
        result = BatchResult(scores, details, failures)
        if residuals_by_row:
            result.residuals = list(map(residuals_by_row.get, range(len(scores))))
        return result

    def _score_blocks(self, batch: Batch, first_index: int | None, attempt: int) -> BatchResult:
        genome = self.genome
        assert isinstance(genome, Vector)
        if len(batch) <= self.rows_per_call and first_index is None:
            genes = genome.pack_genes(batch)
            return score_block(self.fitness, genes, genome.decode_rows, self._record_suppressed)
        results = []
        for start in range(0, len(batch), self.rows_per_call):
            if first_index is not None:
                self.streams.seed_evaluation(first_index + start, attempt)
            genes = genome.pack_genes(batch[start : start + self.rows_per_call])
            result = score_block(self.fitness, genes, genome.decode_rows, self._record_suppressed)
            results.append(result)
            if result.failures or received_signals:
                break
        return BatchResult.concatenate(results)

    def convert_told_score(self, genes: Genes, score: object) -> BatchResult:
        """Validate `score`, which `tell` received for `genes`, and evaluate the constraints."""
        genome = self.genome

        def decode_genes() -> object:
            if self.fitness.vectorized:
                assert isinstance(genome, Vector)
                return genome.decode_rows(genome.pack_genes([genes]))
            return genome.decode(genes)

        row_scores, detail, residuals = evaluate_solution(
            self.fitness, lambda _: score, decode_genes
        )
        return BatchResult(
            np.array([row_scores]),
            None if detail is NO_DETAIL else [detail],
            residuals=None if residuals is None else [residuals],
        )


def _get_argument(argument: object) -> object:
    return argument

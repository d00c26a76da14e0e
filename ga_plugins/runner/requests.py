"""Tracking each `ask` until all its candidates have scores.

A candidate is scored without an evaluation if it is invalid, is in the cache, or equals one that
is already queued or pending.
"""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ga_plugins.algorithms.optimizer import Results, StateData
from ga_plugins.core.problem import Problem
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual, Residuals
from ga_plugins.genomes.base import Batch, Genes, convert_to_list, overwrite_genes
from ga_plugins.genomes.vector import Vector
from ga_plugins.runner.cache import EvaluationCache

EARLIER_DATA = "earlier data"


@dataclass(slots=True, eq=False)
class Request:
    """One batch of candidates that is not yet completely scored."""

    request_id: int
    batch: Batch
    source: str
    """The name under which its evaluations are counted."""
    is_from_optimizer: bool
    """False for the runner's own samples and noise tests."""
    allows_duplicates: bool
    keys: list[bytes] | None = None
    individuals: list[EvaluatedIndividual | None] | None = None
    """For each row, its result. The list is made only if the rows are scored separately."""
    missing_count: int = 0
    new_count: int = 0
    has_new_best: bool = False
    residuals: dict[int, Residuals | None] = field(default_factory=dict)
    """By row, the residuals of the new evaluations among `individuals`."""


class Ticket(NamedTuple):
    """Rows of a request that need an evaluation."""

    request: Request
    rows: Sequence[int]

    @property
    def is_whole_request(self) -> bool:
        return len(self.rows) == len(self.request.batch)

    def get_batch(self) -> Batch:
        batch = self.request.batch
        if self.is_whole_request:
            return batch
        return (
            batch[list(self.rows)]
            if isinstance(batch, np.ndarray)
            else [batch[row] for row in self.rows]
        )


class RequestTracker:
    """The open requests, and the queue of their candidates that have not been handed out."""

    def __init__(
        self,
        problem: Problem,
        cache: EvaluationCache | None,
        on_evaluated: Callable[[Request, Results], None],
        on_complete: Callable[[Request, Results], None],
    ) -> None:
        """`on_evaluated` receives each new evaluation, and `on_complete` each finished request."""
        self._problem, self._genome, self._cache = problem, problem.genome, cache
        self._on_evaluated, self._on_complete = on_evaluated, on_complete
        self._needs_repair = problem.needs_repair
        self._invalid_scores = [math.inf] * (1 + problem.fitness.objective_count)
        self.open_requests: dict[int, Request] = {}
        self.queued_count = 0
        self._queue: deque[Ticket] = deque()
        self._duplicates: dict[bytes, list[tuple[Request, int]]] = {}
        """For the key of each queued or pending candidate, the rows that wait for its result."""

    def open_request(self, request: Request, is_urgent: bool = False) -> None:
        """Repair the candidates of `request`, and queue those that need an evaluation."""
        count = request.missing_count = len(request.batch)
        rows: Sequence[int] = range(count)
        if self._needs_repair:
            rows = [row for row in rows if self._repair_row(request, row)]
        if self._cache is not None:
            request.keys = self._genome.compute_keys(request.batch)
            if not request.allows_duplicates:
                rows = [row for row in rows if self._claim_row(request, row)]
        request.new_count = len(rows)
        self._enqueue_rows(request, rows, is_urgent)

    def _enqueue_rows(self, request: Request, rows: Sequence[int], is_urgent: bool = False) -> None:
        self.open_requests[request.request_id] = request
        if rows:
            self._queue.insert(0 if is_urgent else len(self._queue), Ticket(request, rows))
            self.queued_count += len(rows)
        elif not request.missing_count:
            self._complete_request(request)

    def _repair_row(self, request: Request, row: int) -> bool:
        """Repair a candidate in place, and return whether it is valid. If not, it ranks last."""
        batch = request.batch
        genes = convert_to_list(batch[row])
        if self._problem.repair_genes(genes):
            self._set_result(request, row, EvaluatedIndividual(batch[row], self._invalid_scores))
            return False
        if isinstance(batch, np.ndarray):
            batch[row] = genes
        return True

    def _claim_row(self, request: Request, row: int) -> bool:
        """Return whether a candidate needs an evaluation of its own."""
        assert request.keys and self._cache
        key = request.keys[row]
        if scores := self._cache.scores.get(key):
            individual = EvaluatedIndividual(
                request.batch[row], scores, self._cache.get_detail(key)
            )
            self._set_result(request, row, individual)
            return False
        if key in self._duplicates:
            self._duplicates[key].append((request, row))
            return False
        self._duplicates[key] = []
        return True

    def _set_result(self, request: Request, row: int, individual: EvaluatedIndividual) -> None:
        if request.individuals is None:
            request.individuals = [None] * len(request.batch)
        request.individuals[row] = individual
        request.missing_count -= 1

    def take_tickets(self, limit: float) -> list[Ticket]:
        """Remove up to `limit` candidates from the queue, and return their tickets."""
        tickets = []
        while self._queue and limit >= 1:
            request, rows = ticket = self._queue.popleft()
            if len(rows) > limit:
                ticket = Ticket(request, rows[: int(limit)])
                self._queue.appendleft(Ticket(request, rows[int(limit) :]))
            tickets.append(ticket)
            limit -= len(ticket.rows)
            self.queued_count -= len(ticket.rows)
        return tickets

    def gather_candidates(self, tickets: list[Ticket]) -> tuple[Batch, list[bytes] | None]:
        """Return the candidates of `tickets` as one batch, with their keys if those are known."""
        if len(tickets) == 1 and tickets[0].is_whole_request:
            return tickets[0].request.batch, tickets[0].request.keys
        keys = [request.keys[row] for request, rows in tickets if request.keys for row in rows]
        batches = [ticket.get_batch() for ticket in tickets]
        candidates = [genes for batch in batches for genes in batch]
        if isinstance(self._genome, Vector) and any(
            isinstance(batch, np.ndarray) for batch in batches
        ):
            return np.array(candidates, self._genome.dtype), keys or None
        return candidates, keys or None

    def replace_genes(self, ticket: Ticket, genes: Genes) -> None:
        """Overwrite the one candidate of `ticket`, and its waiting duplicates, with `genes`."""
        request, [row] = ticket
        locations = [(request, row)]
        if request.keys and not request.allows_duplicates:
            locations += self._duplicates.get(request.keys[row], ())
        for other, other_row in locations:
            overwrite_genes(other.batch[other_row], self._genome.copy(genes))

    def settle_tickets(self, tickets: list[Ticket], batch: Batch, result: BatchResult) -> None:
        """Take the `result` of the gathered `batch`, which a local search may have changed."""
        if len(tickets) == 1:
            self._settle_ticket(tickets[0], Results(batch, result))
            return
        start = 0
        for ticket in tickets:
            stop = start + len(ticket.rows)
            self._settle_ticket(ticket, Results(batch[start:stop], result[start:stop]))
            start = stop

    def _settle_ticket(self, ticket: Ticket, results: Results) -> None:
        request = ticket.request
        self._on_evaluated(request, results)
        affected_requests = [request]
        if request.keys and not request.allows_duplicates:
            for index, row in enumerate(ticket.rows):
                for other, other_row in self._duplicates.pop(request.keys[row], ()):
                    self._settle_row(other, other_row, results[index])
                    affected_requests.append(other)
        if ticket.is_whole_request and results.batch is request.batch:
            self._complete_request(request, results)
        else:
            if residuals := results.result.residuals:
                request.residuals.update(zip(ticket.rows, residuals, strict=True))
            for row, individual in zip(ticket.rows, results, strict=True):
                self._settle_row(request, row, individual)
        for other in affected_requests:
            if not other.missing_count and other.request_id in self.open_requests:
                self._complete_request(other)

    def _settle_row(self, request: Request, row: int, individual: EvaluatedIndividual) -> None:
        if self._problem.improve and request.batch[row] is not individual.genes:
            overwrite_genes(
                request.batch[row], self._genome.copy(convert_to_list(individual.genes))
            )
        self._set_result(request, row, individual)

    def _complete_request(self, request: Request, results: Results | None = None) -> None:
        del self.open_requests[request.request_id]
        if results is None:
            results = Results.from_individuals(list(filter(None, request.individuals or ())))
            if request.residuals:
                results.result.residuals = list(map(request.residuals.get, range(len(results))))
        results.request_id, results.new_count = request.request_id, request.new_count
        results.has_new_best = request.has_new_best
        self._on_complete(request, results)

    def dump_requests(self) -> list[StateData]:
        """Return the open requests as plain data. A candidate with no result has no scores."""
        return [
            {
                "request_id": request.request_id,
                "candidates": [
                    individual or EvaluatedIndividual(genes, ())
                    for genes, individual in zip(
                        request.batch,
                        request.individuals or [None] * len(request.batch),
                        strict=True,
                    )
                ],
                "source": request.source,
                "is_from_optimizer": request.is_from_optimizer,
                "allows_duplicates": request.allows_duplicates,
                "new_count": request.new_count,
                "has_new_best": request.has_new_best,
                "residuals": dict(request.residuals),
            }
            for request in self.open_requests.values()
        ]

    def load_requests(
        self, saved: list[StateData], pending: Mapping[int, Genes]
    ) -> dict[int, Ticket]:
        """Reopen the `saved` requests, and return a ticket for each of the `pending` candidates.

        A pending candidate that no saved request has is given a request of its own.
        """
        unclaimed: dict[bytes, list[int]] = {}
        for index, genes in pending.items():
            unclaimed.setdefault(self._genome.compute_keys([genes])[0], []).append(index)
        tickets = {}
        for data in saved:
            candidates = data["candidates"]
            request = Request(
                request_id=data["request_id"],
                batch=[self._genome.copy(convert_to_list(x.genes)) for x in candidates],
                source=data["source"],
                is_from_optimizer=data["is_from_optimizer"],
                allows_duplicates=data["allows_duplicates"],
                missing_count=len(candidates),
                new_count=data["new_count"],
                has_new_best=data["has_new_best"],
                residuals=dict(data.get("residuals", {})),
            )
            keys = self._genome.compute_keys(request.batch)
            request.keys = None if self._cache is None else keys
            rows = []
            for row, candidate in enumerate(candidates):
                if candidate.scores:
                    self._set_result(request, row, candidate)
                elif indices := unclaimed.get(keys[row]):
                    tickets[indices.pop(0)] = Ticket(request, [row])
                    if request.keys and not request.allows_duplicates:
                        self._duplicates.setdefault(keys[row], [])
                elif request.allows_duplicates or not request.keys or self._claim_row(request, row):
                    rows.append(row)
            self._enqueue_rows(request, rows)
        for key, indices in unclaimed.items():
            for index in indices:
                request = Request(
                    -1 - index, [pending[index]], EARLIER_DATA, False, False, missing_count=1
                )
                if self._cache is not None:
                    request.keys = [key]
                    self._duplicates.setdefault(key, [])
                self._enqueue_rows(request, [])
                tickets[index] = Ticket(request, [0])
        return dict(sorted(tickets.items()))

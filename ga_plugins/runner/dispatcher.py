"""Handing candidates out one by one, and taking their scores back in any order."""

from ga_plugins.core.scores import BatchResult, EvaluatedIndividual
from ga_plugins.genomes.base import Genes, convert_to_list
from ga_plugins.runner.driver import NOISE_TEST
from ga_plugins.runner.requests import EARLIER_DATA, Ticket
from ga_plugins.runner.run import Run


class Dispatcher:
    """A candidate's id is the index of its evaluation.

    The state of an optimizer is saved after every call. A stepping `Algorithm` can be saved only
    between generations, so a resumed run repeats its step and replays the calls made since.
    """

    def __init__(self, run: Run) -> None:
        self.run, self.state, self._driver = run, run.state, run.driver
        self.stop_reason: str | None = None
        is_asynchronous = self.state.is_asynchronous
        self._tickets = self._driver.reopen_requests(
            run.pending_candidates if is_asynchronous else {}
        )
        if is_asynchronous:
            # Of the candidates that were pending at the checkpoint or later, some have results.
            self._replay_results([x for x in run.log.saved_evaluations if x in self._tickets])
            self._update_mode()
        if not self._driver.is_stepping or self.state.generation >= 0:
            self._update_stop_reason()
        while not is_asynchronous and not self.stop_reason and self._replay_candidates():
            pass

    @property
    def pending(self) -> dict[int, Genes]:
        """The candidates that have been handed out and not yet told, by id."""
        return {index: self.run.pending_candidates[index] for index in self._tickets}

    @property
    def issued_count(self) -> int:
        """Every id below this has been handed out."""
        return self.state.evaluation_count + len(self._tickets)

    def _replay_candidates(self) -> bool:
        """Hand out and tell what an earlier process did. Return whether there was anything."""
        run, indices = self.run, []
        while (
            self.issued_count in run.pending_candidates
            or self.issued_count in run.log.saved_evaluations
        ):
            saved_genes = run.pending_candidates.get(self.issued_count)
            if not (candidates := self._issue_candidates(1)):
                break
            [index] = candidates
            if saved_genes is not None:  # What was measured counts, should this machine differ.
                self._driver.tracker.replace_genes(self._tickets[index], saved_genes)
                run.pending_candidates[index] = saved_genes
            indices.append(index)
            if not self._driver.tracker.queued_count:
                break
        self._replay_results(indices)
        return bool(indices)

    def _replay_results(self, indices: list[int]) -> None:
        run = self.run
        for index in indices:
            keys = run.plan.genome.compute_keys([run.pending_candidates[index]])
            if result := run.log.pop_saved_result(index, keys):
                self.tell(index, result, is_new=False)

    def _issue_candidates(self, count: int | None) -> dict[int, Genes]:
        run, driver = self.run, self._driver
        tickets: list[Ticket] = []
        while not (tickets or self.stop_reason) and (limit := run.budget - self.issued_count) > 0:
            tickets = driver.take_tickets(count, limit, len(self._tickets))
            if not (tickets or self._complete_generation()):
                self._update_stop_reason()
                break
        candidates = {}
        for request, rows in tickets:
            for row in rows:
                candidates[self.issued_count] = convert_to_list(request.batch[row])
                self._tickets[self.issued_count] = Ticket(request, [row])
        run.pending_candidates.update(candidates)
        return candidates

    def ask(self, count: int | None) -> list[tuple[int, Genes]]:
        """Return up to `count` candidates with their ids, or the next batch if it is None."""
        run, was_asynchronous = self.run, self.state.is_asynchronous
        candidates = self._issue_candidates(count)
        self._update_mode()
        if self.state.is_asynchronous:
            run.take_snapshot()
            if not was_asynchronous:
                run.write_checkpoint()
        if candidates and run.checkpointer:
            run.checkpointer.store.log_candidates(candidates)
        return list(candidates.items())

    def _update_mode(self) -> None:
        """Record whether a resumed run takes up the pending candidates, or replays a step."""
        if not self._driver.is_stepping:
            self.state.is_asynchronous = True
        elif not (self._tickets or self._driver.optimizer.supports_pending):
            self.state.is_asynchronous = False
        if self.state.is_asynchronous:
            self.run.pending_candidates = self.pending

    def replace_candidate(self, index: int, genes: Genes) -> None:
        """Record that `genes` were evaluated in place of the pending candidate `index`."""
        run, ticket = self.run, self._tickets[index]
        if ticket.request.source == NOISE_TEST:  # The optimizer would not see a mere repeat.
            ticket.request.source = EARLIER_DATA
        self._driver.tracker.replace_genes(ticket, genes)
        run.pending_candidates[index] = genes
        if run.checkpointer:
            run.checkpointer.store.log_candidates({index: genes})

    def tell(self, index: int, result: BatchResult, is_new: bool = True) -> None:
        """Give the `result` of the pending candidate `index`. `is_new` is False in a replay."""
        run, driver = self.run, self._driver
        batch = [run.pending_candidates[index]]
        run.record_evaluations(index, batch, result, is_new=is_new)
        ticket = self._tickets.pop(index)
        driver.settle_tickets([ticket], batch, result)
        if self.state.is_asynchronous:
            self._update_mode()
        self._complete_generation()
        if self.state.is_asynchronous:
            run.take_snapshot()
        self._update_stop_reason()

    def _complete_generation(self) -> bool:
        run = self.run
        if not self._driver.has_completed_generation(len(self._tickets)):
            return False
        run.pending_candidates = {
            index: genes
            for index, genes in run.pending_candidates.items()
            if index in self._tickets or index >= self.issued_count
        }
        run.complete_generation()
        self._update_stop_reason()
        return True

    def _update_stop_reason(self) -> None:
        run, state, driver = self.run, self.state, self._driver
        is_budget_spent = state.evaluation_count >= run.budget
        if driver.is_in_step and not is_budget_spent:
            return
        if run.is_at_goal(state.best) and not run.is_noisy:
            self.stop_reason = "fitness"
        elif state.generation >= 0 and not driver.is_in_step:
            self.stop_reason = run.find_stop_reason()
        elif is_budget_spent:
            self.stop_reason = "evaluations"

    def add(self, genes: Genes, result: BatchResult) -> None:
        """Add `genes` that were evaluated earlier. A step that is under way does not see them."""
        run, state, driver = self.run, self.state, self._driver
        index = -1 - state.added_count - len(run.added_individuals)
        run.record_evaluations(index, [genes], result)
        run.added_individuals.append(EvaluatedIndividual.from_batch([genes], result, 0, index))
        can_join = state.generation >= 0 or driver.optimizer.supports_pending or not driver.adapter
        if can_join and not driver.is_in_step:
            run.flush_added_individuals()
            run.take_snapshot()
            self._update_stop_reason()

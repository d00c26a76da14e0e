"""The runner that gives each worker a new candidate as soon as it is free."""

from ga_plugins.runner.dispatcher import Dispatcher
from ga_plugins.runner.synchronous import SynchronousRunner


class AsynchronousRunner(SynchronousRunner):
    """It shares the start and the end of a run with `SynchronousRunner`."""

    def run_search(self) -> str:
        evaluator, dispatcher = self.evaluator, Dispatcher(self.run)
        for index, genes in dispatcher.pending.items():  # An earlier process left them unfinished.
            evaluator.submit_batch(index, [genes])
        results = evaluator.iter_results()
        while not dispatcher.stop_reason:
            worker_count = evaluator.pool.worker_count if evaluator.pool else 1
            if (idle_count := worker_count - len(dispatcher.pending)) > 0:
                for index, genes in dispatcher.ask(idle_count):
                    evaluator.submit_batch(index, [genes])
            if dispatcher.pending:
                index, _, result = next(results)
                dispatcher.tell(index, result)
                self.require_success(self.failure_limit)
        return dispatcher.stop_reason

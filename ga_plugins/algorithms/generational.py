"""The adapter through which the runner drives an `Algorithm` as an `Optimizer`."""

from collections.abc import Sized
from contextvars import copy_context

from greenlet import greenlet

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.optimizer import Context, Optimizer, Results, StateData
from ga_plugins.core.scores import BatchResult
from ga_plugins.genomes.base import Batch

MAX_BREEDING_ATTEMPTS = 100
PARENT_COUNT = 2


def suspend_for_scores(batch: Batch | None) -> BatchResult:
    """Suspend `Algorithm.step` until `batch` is evaluated. None ends the generation."""
    result: BatchResult = greenlet.getcurrent().parent.switch(batch)
    return result


class GenerationalAdapter(Optimizer):
    """Run `Algorithm.step` in a greenlet, which is suspended wherever the step needs scores.

    An algorithm that `supports_pending` may be asked again in the middle of a step. The adapter
    then abandons steps: it breeds one child for each ask, and each result replaces the worst.
    """

    is_self_contained = True

    def __init__(self, algorithm: Algorithm) -> None:
        self.algorithm = algorithm
        vars(self).update(name=algorithm.name, supports_pending=algorithm.supports_pending)
        self.population: Sized | None = None
        """The last complete generation, in the engine's own form."""
        self.is_generation_complete = False
        """The runner clears it once it has recorded the generation."""
        self.is_in_step = False
        self.has_abandoned_steps = False
        self._greenlet: greenlet | None = None
        self._next_batch: Batch | None = None
        self._pending_batches: dict[int, Batch] = {}

    def setup(self, context: Context) -> None:
        self._context, self._engine = context, context.engine

    def _run_generations(self) -> None:
        algorithm, engine = self.algorithm, self._engine
        while True:
            if self.population is None:
                population = algorithm.start(engine)
            else:
                population = algorithm.step(engine, self.population)
            self.population = engine.score_unscored(population)
            suspend_for_scores(None)

    def _resume_step(self, *result: BatchResult) -> None:
        if self._greenlet is None:
            self._greenlet = greenlet(self._run_generations)
            self._greenlet.gr_context = copy_context()  # Operators see the caller's np.errstate.
        self._next_batch = self._greenlet.switch(*result)
        self.is_in_step = self._next_batch is not None
        self.is_generation_complete = not self.is_in_step

    def close(self) -> None:
        """Drop the generation that is under way."""
        if self._greenlet:
            self._greenlet.throw()
        self._greenlet, self._next_batch, self.is_in_step = None, None, False

    def _abandon_steps(self) -> None:
        self.close()
        self.has_abandoned_steps = True

    def ask(self, count: int) -> Batch:
        if self._pending_batches:
            self._abandon_steps()
        if self.has_abandoned_steps:
            batch = self._breed_child()
        else:
            if not self.is_in_step:
                self._resume_step()
            batch = [] if self._next_batch is None else self._next_batch
        if len(batch):
            self._pending_batches[self._context.request_id] = batch
        return batch

    def tell(self, results: Results) -> None:
        del self._pending_batches[results.request_id]
        if self.has_abandoned_steps:
            self.observe(results)
            self.is_generation_complete = True
        else:
            self._resume_step(results.result)

    def observe(self, results: Results) -> None:
        """Let individuals that were evaluated outside a step compete for the population."""
        if self.is_in_step:
            self._abandon_steps()
        engine, population = self._engine, self.population
        newcomers = engine.create_population(results.individuals)
        if population is None:
            self.population = engine.best(newcomers, min(len(newcomers), engine.size))
        else:
            size = max(len(population), min(len(population) + len(newcomers), engine.size))
            self.population = engine.best(engine.join(population, newcomers), size)

    def _breed_child(self) -> Batch:
        """Return one candidate that is neither pending nor in the population, if there is one."""
        engine, population = self._engine, self.population
        compute_keys = engine.genome.compute_keys
        batches = list(self._pending_batches.values())
        if population is not None:
            batches.append(engine.genes(population))
        known_keys = {key for batch in batches for key in compute_keys(batch)}
        for _ in range(MAX_BREEDING_ATTEMPTS):
            if population is None or len(population) < engine.size / 2:
                children = [engine.plan.problem.sample_genes()]
            else:
                children = engine.genes(engine.breed(population, PARENT_COUNT))
            for genes, key in zip(children, compute_keys(children), strict=True):
                if self._context.is_noisy or key not in known_keys:
                    return [genes]
        return []

    def dump_state(self) -> StateData:
        return self.algorithm.state

    def load_state(self, data: StateData) -> None:
        self.algorithm.state = data

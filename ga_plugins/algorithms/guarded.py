"""Wrappers that make any plugin's `Optimizer` safe to run and exact to resume."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ga_plugins.algorithms.optimizer import (
    Context,
    Optimizer,
    OutdatedStateError,
    Results,
    StateData,
)
from ga_plugins.core.scores import NO_DETAIL, EvaluatedIndividual, EvaluationDetail
from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Batch, Genes, convert_to_list
from ga_plugins.genomes.list_of import ListOf
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.utils import rng

SEED_LIMIT = 2**62


class Call(NamedTuple):
    """One call of the wrapped optimizer, with all that it could see."""

    method_name: str
    evaluation_count: int
    budget: int
    is_noisy: bool
    is_constrained: bool
    best: EvaluatedIndividual | None
    """None if it is the same as in the previous call."""
    request_id: int
    candidate_count: int
    """The argument of `ask`, or `Results.new_count`."""
    data: Any
    """For `ask`, a checksum of its answer. For `observe`, the individuals. For `tell`, a row for
    each candidate: its scores, its constraints, and the whole individual if its genes changed."""


class GuardedOptimizer(Optimizer):
    """Validate the genes that `inner` asks for, and give it copies of those that it is told.

    If `inner` has no `state`, its calls are recorded. It is then saved as its seed and that
    record, and restored by repeating the calls.
    """

    def __init__(self, inner: Optimizer) -> None:
        self._inner = inner
        vars(self).update(name=inner.name, supports_pending=inner.supports_pending)
        self._call_count = 0
        self._calls: list[Call] = []
        self._asked: dict[int, list[Genes]] = {}
        self._visible_best: EvaluatedIndividual | None = None
        self._last_best: EvaluatedIndividual | None = None

    def setup(self, context: Context) -> None:
        self._context = context
        self._seed = int(context.rng.integers(SEED_LIMIT))
        self._random = rng.SearchRandom(self._seed)
        self._private_context = replace(context, rng=np.random.default_rng(self._seed), elite=[])
        self._run_seeded(self._inner.setup, self._private_context)
        state = self._inner.state
        if not (state is None or (is_dataclass(state) and not isinstance(state, type))):
            raise PluginError(
                f"The state of the optimizer {self.name} must be a dataclass instance or None, "
                f"got {truncate_repr(state, 80)}."
            )
        self._is_recorded = state is None
        self.initial_sample_size = self._inner.initial_sample_size
        self.batch_size = self._inner.batch_size

    def _run_seeded(self, method: Any, *arguments: object) -> Any:
        """Call `method` with every generator in a state that depends only on the call's number."""
        seed = zlib.crc32(f"{self._seed} {self._call_count}".encode())
        self._call_count += 1
        rng.seed_globals(seed)
        self._random.seed(f"genome {seed}")
        # The optimizer may have kept `context.rng`, so the same object gets the new state.
        stream = np.random.PCG64([self._seed, self._call_count])
        self._private_context.rng.bit_generator.state = stream.state
        with rng.use_random(self._random):
            return method(*arguments)

    def _describe_call(self, method_name: str, request_id: int, count: int, data: Any) -> Call:
        context = self._context
        best = None if context.best is self._last_best else context.best
        self._last_best = context.best
        progress = (
            context.evaluation_count,
            context.budget,
            context.is_noisy,
            context.is_constrained,
        )
        return Call(method_name, *progress, best, request_id, count, data)

    def _copy_individual(self, individual: EvaluatedIndividual) -> EvaluatedIndividual:
        genes = self._context.genome.copy(convert_to_list(individual.genes))
        return EvaluatedIndividual(genes, individual.scores, individual.detail)

    def _make_call(self, call: Call) -> list[Genes]:
        """Make `call`, live or from the record, and return the candidates of an `ask`."""
        context = self._private_context
        context.evaluation_count, context.budget = call.evaluation_count, call.budget
        context.is_noisy, context.is_constrained = call.is_noisy, call.is_constrained
        context.request_id = call.request_id
        self._visible_best = call.best or self._visible_best
        if self._visible_best:  # The optimizer may have edited the last copy.
            context.elite = [self._copy_individual(self._visible_best)]
        if call.method_name == "ask":
            candidates = self._validate_candidates(
                self._run_seeded(self._inner.ask, call.candidate_count)
            )
            if candidates and self._is_recorded:
                self._asked[call.request_id] = candidates
            return candidates
        individuals = call.data
        if call.method_name == "tell" and self._is_recorded:
            individuals = [
                changed
                or EvaluatedIndividual(
                    genes,
                    scores,
                    EvaluationDetail(constraints[0], constraints[1], {})
                    if constraints
                    else NO_DETAIL,
                )
                for genes, (scores, constraints, changed) in zip(
                    self._asked.pop(call.request_id), call.data, strict=True
                )
            ]
        results = Results.from_individuals(
            list(map(self._copy_individual, individuals)), call.request_id
        )
        results.new_count = call.candidate_count
        self._run_seeded(getattr(self._inner, call.method_name), results)
        return []

    def _validate_candidates(self, candidates: object) -> list[Genes]:
        if not isinstance(candidates, Iterable):
            raise PluginError(
                f"ask() of the optimizer {self.name} must return a list of genes, got "
                f"{truncate_repr(candidates, 80)}."
            )
        return list(map(self._validate_genes, candidates))

    def _validate_genes(self, genes: object) -> Genes:
        """Accept genes as `sample` returns them, or in the form that operators receive."""
        problem = self._context.plan.problem
        if isinstance(problem.genome, Mixed | ListOf) and isinstance(genes, list):
            with suppress(ValueError, TypeError, IndexError):  # `validate_genes` names the fault.
                genes = problem.genome.expose_genes(genes)
        return problem.validate_genes(genes, f"ask() of {self.name}")

    def _compute_checksum(self, candidates: list[Genes]) -> int:
        return zlib.crc32(b"".join(self._context.genome.compute_keys(candidates)))

    def ask(self, count: int) -> Batch:
        call = self._describe_call("ask", self._context.request_id, count, None)
        candidates = self._make_call(call)
        if self._is_recorded:
            self._calls.append(call._replace(data=self._compute_checksum(candidates)))
        return list(map(self._context.genome.copy, candidates))  # Repair edits them in place.

    def tell(self, results: Results) -> None:
        data: list[Any] = results.individuals
        if self._is_recorded:
            data = [
                (
                    individual.scores,
                    individual.detail[:2] if any(individual.detail[:2]) else None,
                    None if convert_to_list(individual.genes) == genes else individual,
                )
                for individual, genes in zip(results, self._asked[results.request_id], strict=True)
            ]
        self._record_call(self._describe_call("tell", results.request_id, results.new_count, data))

    def observe(self, results: Results) -> None:
        self._record_call(self._describe_call("observe", -1, len(results), results.individuals))

    def _record_call(self, call: Call) -> None:
        self._make_call(call)
        if self._is_recorded:
            self._calls.append(call)

    @property
    def is_observer(self) -> bool:
        return self._inner.is_observer

    def recommend(self) -> list[Genes]:
        return self._validate_candidates(self._inner.recommend())

    def dump_state(self) -> StateData:
        if self._is_recorded:
            return {"calls": self._calls[:]}
        return {
            "fields": self._inner.dump_state(),
            "call_count": self._call_count,
        }

    def load_state(self, data: StateData) -> None:
        if self._is_recorded != ("calls" in data):
            raise OutdatedStateError
        if not self._is_recorded:
            self._inner.load_state(data["fields"])
            self._call_count = data["call_count"]
            return
        self._calls = [Call(*call) for call in data["calls"]]
        for call in self._calls:
            candidates = self._make_call(call)
            if call.method_name == "ask" and self._compute_checksum(candidates) != call.data:
                raise OutdatedStateError


def guard_optimizer(optimizer: Optimizer) -> Optimizer:
    """Return `optimizer` in a form that the runner, or `auto`, can rely on."""
    return optimizer if optimizer.is_self_contained else GuardedOptimizer(optimizer)

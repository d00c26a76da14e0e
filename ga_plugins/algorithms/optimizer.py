"""`Optimizer`, the ask-and-tell protocol through which the runner drives every search."""

from collections.abc import Iterator, Sequence, Sized
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar, overload

import numpy as np

from ga_plugins.algorithms.method import SearchMethod
from ga_plugins.core.scores import BatchResult, EvaluatedIndividual
from ga_plugins.exceptions import PluginError
from ga_plugins.genomes.base import Batch, Genes, Genome

if TYPE_CHECKING:
    from ga_plugins.algorithms.engines.base import Engine
    from ga_plugins.algorithms.plan import Plan

type StateData = dict[str, Any]
"""A saved state: numbers, strings, NumPy arrays and evaluated individuals, in lists and dicts."""


@dataclass(slots=True)
class Context:
    """The problem and the progress of the run. The runner keeps the attributes up to date."""

    engine: Engine[Sized]
    genome: Genome
    rng: np.random.Generator
    """The generator to draw from, so that the seed decides the run."""
    objective_count: int
    budget: int = 0
    """The count of evaluations to plan for. It grows if the run has no such limit."""
    evaluation_count: int = 0
    is_noisy: bool = False
    is_constrained: bool = False
    """Each of these two becomes true when an evaluation shows it."""
    noise_level: float = 0.0
    """The difference between the two scores that showed the noise, or 0 if it was not measured."""
    request_id: int = 0
    """During `ask`, the number that its results will carry as `results.request_id`."""
    elite: list[EvaluatedIndividual] = field(default_factory=list)
    """The best individuals of the run so far, best first, whoever asked for them."""
    is_batched: bool = False
    """Whether asks fill a batch for several workers, so that extra candidates would wait."""

    @property
    def plan(self) -> Plan:
        """The problem with its resolved settings."""
        return self.engine.plan

    @property
    def best(self) -> EvaluatedIndividual | None:
        """The best individual of the run so far, or None before the first evaluation."""
        return self.elite[0] if self.elite else None

    @property
    def remaining_budget(self) -> int:
        """The count of evaluations that are left to plan for, which is at least 1."""
        return max(self.budget - self.evaluation_count, 1)


class Results(Sequence[EvaluatedIndividual]):
    """Evaluated candidates, in order. Each has `genes`, `costs`, `violation` and `constraints`."""

    __slots__ = ("_individuals", "batch", "has_new_best", "new_count", "request_id", "result")

    def __init__(
        self,
        batch: Batch,
        result: BatchResult,
        request_id: int = -1,
        individuals: list[EvaluatedIndividual] | None = None,
    ) -> None:
        self.batch = batch
        self.result = result
        self.request_id = request_id
        """The value that `context.request_id` had during the `ask`."""
        self.new_count = len(batch)
        """How many candidates cost an evaluation. The others were duplicates."""
        self.has_new_best = False
        """Whether one of them was the best of the run when it was evaluated."""
        self._individuals = individuals

    @classmethod
    def from_individuals(
        cls, individuals: list[EvaluatedIndividual], request_id: int = -1
    ) -> Results:
        """Wrap `individuals`, which must not be empty."""
        scores = np.array([individual.scores for individual in individuals])
        result = BatchResult(scores, [individual.detail for individual in individuals])
        return cls(
            [individual.genes for individual in individuals], result, request_id, individuals
        )

    @property
    def individuals(self) -> list[EvaluatedIndividual]:
        """The individuals are built on demand, as a large generation needs only its arrays."""
        if self._individuals is None:
            rows = self.result.scores.tolist()
            if not self.result.details:
                self._individuals = list(map(EvaluatedIndividual, self.batch, rows, strict=True))
                return self._individuals
            # Optimizers keep individuals, so they must not hold on to a large `info`.
            details = [x._replace(info={}) if x.info else x for x in self.result.details]
            self._individuals = list(
                map(EvaluatedIndividual, self.batch, rows, details, strict=True)
            )
        return self._individuals

    def __len__(self) -> int:
        return len(self.batch)

    def __iter__(self) -> Iterator[EvaluatedIndividual]:
        return iter(self.individuals)

    @overload
    def __getitem__(self, index: int) -> EvaluatedIndividual: ...
    @overload
    def __getitem__(self, index: slice) -> list[EvaluatedIndividual]: ...
    def __getitem__(self, index: int | slice) -> EvaluatedIndividual | list[EvaluatedIndividual]:
        return self.individuals[index]


class Optimizer(SearchMethod):
    """A search that is asked for candidates and told their scores.

    An instance serves one run. The fields of a dataclass subclass are its parameters.
    """

    state: Any = None
    """A dataclass instance that holds all that changes during the run.

    Without one, a resumed run calls `setup` and repeats every `ask` and `tell` from the record.
    """
    initial_sample_size: int = 0
    """How many solutions the runner evaluates before the first `ask`: `start`, then random ones."""
    batch_size: int = 1
    """How many new candidates a synchronous run collects before it evaluates them."""
    tests_noise: ClassVar[bool] = False
    """Whether the runner's noise test is paid from the budget, and not made after it."""
    is_self_contained: ClassVar[bool] = False
    """Whether it returns valid genes, edits none that it is told, and has all its state in `state`.

    The runner then skips its checks, copies and records.
    """
    member_name: str | None = None
    """For an optimizer made of optimizers: the member that answered the last `ask`."""

    def setup(self, context: Context) -> None:
        """Prepare for the run that `context` describes. It is called before the first `ask`."""

    def ask(self, count: int) -> Batch:
        """Return a list of genes to evaluate, or an empty list once it has converged.

        `count` is how many the runner can use at once. It may return more or fewer.
        """
        raise PluginError(f"The optimizer {self.name} must define ask(self, count).")

    def tell(self, results: Results) -> None:
        """Receive the `results` of one `ask`, in the order of its candidates."""

    def observe(self, results: Results) -> None:
        """Receive new `results` whoever asked for them: itself, the user or a member of `auto`."""

    @property
    def is_observer(self) -> bool:
        """Whether it defines `observe`."""
        return type(self).observe is not Optimizer.observe

    def recommend(self) -> list[Genes]:
        """Under noise, return the genes that it trusts more than the luckiest, best first."""
        return []

    def get_population(self) -> list[EvaluatedIndividual] | None:
        """Return the individuals for the history and the observers, or None for the elite."""
        return None

    def dump_state(self) -> StateData:
        """Return a copy of `state` as plain data."""
        return dump_fields(self.state) if self.state else {}

    def load_state(self, data: StateData) -> None:
        """Restore `state` from `data`, after `setup`."""
        if self.state:
            load_fields(self.state, data, self.name)


class OutdatedStateError(Exception):
    """A saved state does not fit today's optimizer, which then restarts from the evaluations."""


def dump_fields(state: Any) -> StateData:
    """Return a copy of each field of the dataclass instance `state`."""
    return {item.name: _copy_data(getattr(state, item.name)) for item in fields(state)}


def load_fields(state: Any, data: StateData, owner_name: str) -> None:
    """Set each field of the dataclass instance `state` from `data`, which must have no other."""
    expected = {item.name for item in fields(state)}
    if data.keys() != expected:
        raise PluginError(
            f"The saved state of {owner_name} has the fields {sorted(data)}, expected "
            f"{sorted(expected)}. Increment its state_version to restart from the evaluations."
        )
    for name, value in data.items():
        setattr(state, name, _copy_data(value))


def _copy_data(value: object) -> object:
    """Copy lists, dicts and arrays. An array gets the layout that a saved run gives back."""
    if isinstance(value, list):
        return list(map(_copy_data, value))
    if isinstance(value, dict):
        return {key: _copy_data(item) for key, item in value.items()}
    return value.copy(order="C") if isinstance(value, np.ndarray) else value

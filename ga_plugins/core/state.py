"""The state that a run resumes from. `storage/codec.py` saves and restores each field."""

from dataclasses import dataclass, field
from typing import Any

from ga_plugins.core.scores import EvaluatedIndividual, Failure, Scores
from ga_plugins.utils.rng import RandomStates


@dataclass
class SearchState:
    """The state of a search between two generations."""

    population: Any
    """In the engine's form during the run, and in that of `dump_population` in a file."""
    optimizer_state: dict[str, object]
    rng: dict[str, object]
    global_random_states: RandomStates | None
    """The states of `random` and `numpy.random`, if the search draws from them."""
    private_random: tuple[object, ...] | None = None
    """The state of the search's `SearchRandom`, if it has one."""


@dataclass
class RunState:
    """Fields are replaced and, except `memory`, never mutated, so a shallow copy is a snapshot."""

    generation: int = -1
    """The last complete generation."""
    evaluation_count: int = 0
    failure_count: int = 0
    reevaluation_count: int = 0
    added_count: int = 0
    """The rows of earlier data that the user added, which do not count as evaluations."""
    local_search_count: int = 0
    max_local_search_evaluations: int = 0
    """The most evaluations that one local search took."""
    idle_generation_count: int = 0
    """Generations since the last evaluation."""
    best_generation_scores: tuple[float, ...] | None = None
    """The scores that a generation must beat to count as an improvement."""
    last_improved_generation: int = 0
    is_constrained: bool = False
    is_noisy: bool = False
    """Whether the same genes have received different scores."""
    has_finite_score: bool = False
    suppressed_error: str | None = None
    """The first error of the fitness on an infeasible solution, with its traceback."""
    is_asynchronous: bool = False
    """Whether candidates are issued while others are pending."""
    best: EvaluatedIndividual | None = None
    """The best individual so far, for one objective."""
    archive: list[EvaluatedIndividual] = field(default_factory=list)
    """The non-dominated individuals so far, for several objectives."""
    dropped_scores: Scores | None = None
    """The scores of individuals that were removed to limit the size of the archive."""
    reference_point: list[float] | None = None
    """The reference point of the hypervolume."""
    first_failures: list[tuple[EvaluatedIndividual, Failure]] = field(default_factory=list)
    memory: dict[str, object] = field(default_factory=dict)
    """The plugins' own data, which they see as `Progress.memory`."""
    search: SearchState | None = None
    """It is set only in a snapshot."""

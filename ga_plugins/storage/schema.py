"""Format 3 of a saved run or search. docs/internals/format.md describes where each part is stored.

The field names and defaults in this module are the format: do not rename or change one. A new
field with a default needs no new format. `codec.py` converts to and from the in-memory classes.
"""

from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET, UnsetType

from ga_plugins.storage.provenance import Provenance

type JsonObject = dict[Any, Any]
"""The user's names and data in JSON's types. A key is text, which may not be valid Unicode."""


class Schema(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The base of each saved structure. A field that has its default is not written."""


class SearchManifest(Schema, kw_only=True):
    """What `Search.open` needs to rebuild the fitness of a search over a plain space."""

    directions: list[str] | None = None
    """None for a run that was later opened as a search."""
    objective_names: list[str] | None = None
    options: dict[str, object] = {}
    """The options of the fitness that are data, by their keywords."""
    function_names: list[str] = []
    """The keywords of the options that are functions."""
    object_settings: list[str] = []
    """The settings, such as `mutation`, that were given as an object and saved as its name."""
    space_version: int = 0
    """It increases with each change of the space, so that a process with the old one notices."""


class RunManifest(Schema, kw_only=True):
    """What is needed to recreate a run's plan."""

    provenance: Provenance
    settings: dict[str, object]
    history_columns: list[str]
    has_plot: bool
    optimizer_version: int
    """The optimizer's state version, for a run that has not saved a state yet."""
    search: SearchManifest | None = None
    migrated_from: int | None = None
    """The earlier format that the settings and the fingerprint were written in."""


class SavedDetail(Schema, kw_only=True):
    """The constraints and `info` of one evaluation."""

    names: bytes
    """The names of the inequalities, equalities and `info`, as three front-coded JSON lists,
    compressed with zlib."""
    constraints: bytes = b""
    """The inequalities and then the equalities, as little-endian float64."""
    info: list[object] = []


class SavedFailure(Schema, kw_only=True):
    reason: str
    traceback: str = ""


class SavedIndividual(Schema, kw_only=True):
    """An evaluated individual. Its genes are in the form of the genome's `dump`."""

    genes: object
    scores: list[float]
    evaluation_index: int
    detail: SavedDetail | None = None


class SavedFailedIndividual(Schema, kw_only=True):
    individual: SavedIndividual
    failure: SavedFailure


class SavedCandidate(Schema, kw_only=True):
    """Genes that were issued for evaluation."""

    evaluation_index: int
    genes: object
    solution: object = None
    """The decoded genes in JSON's types, from which a changed space encodes them again."""


class SavedPopulation(Schema, kw_only=True):
    genes: Any
    """An array with a row for each individual, or a list of dumps."""
    scores: np.ndarray
    alias_indices: list[int] | None = None
    """For each individual, the first index that holds the same object."""
    step_sizes: list[object] | None = None


class SavedOptimizer(Schema, kw_only=True):
    """`data` is a dict that only an optimizer with this state version can interpret."""

    version: int
    data: msgspec.Raw


class SavedSearchState(Schema, kw_only=True):
    population: SavedPopulation | None
    optimizer: SavedOptimizer
    engine_rng_state: dict[str, object]
    global_rng_states: tuple[object, object] | None = None
    """The states of `random` and `numpy.random`, if the search draws from them."""
    private_rng_state: tuple[object, ...] | None = None
    """The state of the search's own `random.Random`, if it has one."""


class SavedState(Schema, kw_only=True):
    """A run after its last complete generation."""

    generation: int
    evaluation_count: int
    failure_count: int = 0
    reevaluation_count: int = 0
    added_count: int = 0
    local_search_count: int = 0
    max_local_search_evaluations: int = 0
    idle_generation_count: int = 0
    stagnation_scores: list[float] | None = None
    """What a generation must beat to count as an improvement."""
    last_improved_generation: int = 0
    is_constrained: bool = False
    is_noisy: bool = False
    has_finite_score: bool = False
    suppressed_error: str | None = None
    """The first error of the fitness on an infeasible solution."""
    is_asynchronous: bool = False
    """Whether candidates are issued while others are pending."""
    best: SavedIndividual | None = None
    archive: list[SavedIndividual] = []
    dropped_scores: np.ndarray | None = None
    reference_point: list[float] | None = None
    failed_individuals: list[SavedFailedIndividual] = []
    plugin_memory: JsonObject = {}
    search: SavedSearchState


class SavedResult(Schema, kw_only=True):
    """A result, with solutions in JSON's types."""

    problem: str
    settings: JsonObject
    directions: list[str]
    objective_names: list[str]
    best_solution: object
    fitness: float | None
    is_feasible: bool
    violation: float | None
    constraints: JsonObject = {}
    violated_constraints: JsonObject = {}
    info: JsonObject = {}
    front: list[JsonObject] | None
    hypervolume: float | None
    is_hypervolume_estimated: bool = False
    reference_point: list[float] | None
    is_noisy: bool
    generation_count: int
    evaluation_count: int
    reevaluation_count: int
    failure_count: int
    failures: list[JsonObject]
    stop_reason: str
    method: str | None = None
    seconds: float
    summary: JsonObject


class SavedMetrics(Schema, kw_only=True):
    generation: int
    values: JsonObject


class SavedHistory(Schema, kw_only=True):
    """What one checkpoint adds to the history."""

    values: np.ndarray
    """The rows of the manifest's `history_columns`, flattened."""
    metrics: list[SavedMetrics] = []
    diagnostics: list[SavedMetrics] = []


class SavedRecord(Schema, kw_only=True, tag="evaluations"):
    """Evaluations with consecutive indices: a row of the database, or a line of the journal."""

    first_index: int
    scores: np.ndarray
    seconds: float
    details: list[SavedDetail | None] | None = None
    failures: dict[int, SavedFailure] = {}
    digests: bytes = b""
    """The concatenated digests of the solutions, if a resumed run may need them."""
    digest_version: int = 2
    """Formats 1 and 2 have version 1, in which some equal solutions had different digests."""
    genes: Any = []
    """The genes of the first rows, as far as they are retained."""
    solutions: list[object] | None = None
    """The decoded genes in JSON's types, where they differ from the genes."""
    is_listed: bool = True
    residuals: list[np.ndarray | None] | None = None
    """They are needed only for a replay, so a checkpoint that counts the record omits them."""


class NewBest(Schema, kw_only=True, tag="best"):
    """A line of the journal: the best individual has changed."""

    individual: SavedIndividual


class NewCandidates(Schema, kw_only=True, tag="candidates"):
    """A line of the journal: candidates were issued."""

    candidates: list[SavedCandidate]


JournalLine = SavedRecord | NewBest | NewCandidates


class CheckpointHeader(Schema, kw_only=True):
    """The serial number that valid journal lines carry, and how much of the history is saved."""

    serial_number: int = 0
    history_value_count: int = 0
    metrics_count: int = 0
    diagnostics_count: int = 0


class Entries(Schema, kw_only=True):
    """Each field is a named entry of the table `state`. Writing skips those that are unset."""

    header: CheckpointHeader | UnsetType = UNSET
    manifest: RunManifest | UnsetType = UNSET
    fingerprint: dict[str, object] | UnsetType | None = UNSET
    result: SavedResult | UnsetType = UNSET
    state: SavedState | UnsetType = UNSET
    best_individuals: list[SavedIndividual] | UnsetType = UNSET
    """The result's best individual, or its front."""
    pending_candidates: list[SavedCandidate] | UnsetType = UNSET
    population_solutions: list[object] | UnsetType = UNSET
    """The decoded population, where it differs from its genes."""
    lists_all_evaluations: bool | UnsetType = UNSET

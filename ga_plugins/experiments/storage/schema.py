"""Format 3 of comparisons and tunings. docs/internals/format.md describes it.

The field names in this module are the file format: changing one requires a new format number and
a migration. The keys of a `Settings` dict are the public names of settings and parameters.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from ga_plugins.experiments.records import Settings
from ga_plugins.storage.provenance import Provenance

FORMAT_VERSION = 3

type TuningPhase = Literal["baseline", "search", "race", "confirmation"]
# The format can hold several problems. Until they can run, a file with several is refused.
ONE_PROBLEM = Meta(min_length=1, max_length=1)


class Schema(Struct, frozen=True, forbid_unknown_fields=True):
    """The base class of all saved records."""


class IntegerRangeSchema(Schema, frozen=True, tag="integer"):
    low: int
    high: int
    is_logarithmic: bool


class RealRangeSchema(Schema, frozen=True, tag="real"):
    low: float
    high: float
    is_logarithmic: bool
    step: float | None


class ChoiceSchema(Schema, frozen=True, tag="choice"):
    options: list[object]


type RangeSchema = IntegerRangeSchema | RealRangeSchema | ChoiceSchema


class ProblemSourceSchema(Schema, frozen=True):
    provenance: Provenance
    default_parameter_names: list[str]  # the parameters that no keyword or option set


class ManifestSchema(Schema, frozen=True):
    """What is needed to set an experiment up again, and to check that it is the same one."""

    problems: Annotated[list[ProblemSourceSchema], ONE_PROBLEM]
    request: Settings  # the keywords of `compare` or `tune`, with absolute paths
    experiment_settings: Settings  # `runs` and `race`, or `budget`
    resolved_settings: list[Settings]  # by instance, and then by variant
    search_space: dict[str, RangeSchema]  # empty for a comparison


class FingerprintsSchema(Schema, frozen=True):
    by_instance: list[dict[str, Any]]  # ga_plugins.plugins validates each; empty before any run
    is_from_format_1: bool


class ProblemSchema(Schema, frozen=True):
    name: str
    parameters: Settings  # those that all of its instances share


class InstanceSchema(Schema, frozen=True):
    problem_index: int
    name: str
    parameters: Settings
    evaluation_budget: int
    directions: list[str]
    first_seed: int
    fitness_goal: float | None
    reference_point: list[float] | None
    gene_count: int
    fitness_targets: list[float]


class VariantSchema(Schema, frozen=True):
    name: str
    settings: Settings
    run_command: str | None


class DesignSchema(Schema, frozen=True):
    problems: Annotated[list[ProblemSchema], ONE_PROBLEM]
    instances: list[InstanceSchema]
    variants: list[VariantSchema]
    baseline_variant_index: int | None  # reserved for tables that refer to a baseline
    run_count: int
    seed: int
    is_race: bool
    cpu_seconds_budget: float | None
    settings: Settings
    axis_names: list[str]
    exclusion_reasons: dict[str, str]
    accepted_changes: list[str]


class SolutionSchema(Schema, frozen=True):
    genes: object  # as the genome's `dump` returns them
    violation: float
    costs: list[float]
    evaluation_index: int


class FrontSchema(Schema, frozen=True):
    evaluation_count: int
    objective_values: list[list[float]]


class OffspringSchema(Schema, frozen=True):
    """How many children were sampled, and how many were better than or equal to their parent."""

    total_count: int
    better_count: int
    equal_count: int


class DiagnosticsSchema(Schema, frozen=True, omit_defaults=True):
    evaluation_count: int
    generation: int | None = None
    diversity: float | None = None
    duplicate_fraction: float | None = None
    offspring: dict[Literal["crossover", "mutation", "both"], OffspringSchema] = {}
    metrics: dict[str, float] | None = None


class RunSchema(Schema, frozen=True):
    instance_index: int
    variant_index: int  # in a tuning, the position in the sequence of its runs
    run_index: int
    evaluation_count: int
    generation_count: int | None
    failure_count: int
    elapsed_seconds: float
    stop_reason: str
    best_fitness: float | None
    violation: float
    evaluations_to_goal: int | None
    is_noisy: bool
    error_message: str | None
    traceback: str
    improvements: list[tuple[int, float]]  # the evaluation count, and the fitness
    fronts: list[FrontSchema]
    verification_solution: SolutionSchema | None  # re-evaluated on resume, to detect changes
    duplicate_fraction: float | None
    diagnostics: list[DiagnosticsSchema]


class TuningTrialSchema(Schema, frozen=True):
    """One run of a tuning. Format 2 saved neither its phase nor its settings."""

    trial_id: int
    phase: TuningPhase | None
    settings: Settings | None  # those that replace the starting settings
    run: RunSchema


class TuningResultSchema(Schema, frozen=True):
    problem_name: str
    seed: int
    run_count: int
    is_improved: bool
    verdict: str
    a12: float
    p_value: float
    recommended_settings: Settings
    candidate_settings: Settings
    starting_settings: Settings

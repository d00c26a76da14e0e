"""Convert the measurements and the pending candidates of a saved `Search` to a changed space."""

from collections.abc import Collection

from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.resume_run import SavedRun
from ga_plugins.api.validation import encode_start_value
from ga_plugins.core.scores import EvaluationRecord
from ga_plugins.exceptions import InputError, note, truncate_repr
from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.plugins.fingerprint import find_changes
from ga_plugins.plugins.fingerprint_schema import Kind
from ga_plugins.runner.evaluation.scorer import Scorer
from ga_plugins.runner.rebuild import split_records
from ga_plugins.storage.codec import Codec
from ga_plugins.utils.rng import RandomStreams


def require_all_measurements(indices: Collection[int], evaluation_count: int) -> None:
    """Raise InputError unless `indices` include each of the `evaluation_count` evaluations."""
    if (retained_count := sum(index >= 0 for index in indices)) < evaluation_count:
        raise InputError(
            f"A change requires the solution of each of the {evaluation_count:,} evaluations, but "
            f"only {retained_count:,} are retained."
        )


def convert_measurements(saved_run: SavedRun) -> tuple[list[EvaluationRecord], dict[int, Genes]]:
    """Return the measurements and the pending candidates of `saved_run`, in its new genome."""
    store, plan = saved_run.store, saved_run.plan
    changes = find_changes(saved_run.fingerprint, saved_run.problem, saved_run.is_format_1)
    for change in changes:
        if change.kind in (Kind.OBJECTIVES, Kind.OPTION):
            raise InputError(
                f"allow_changes=True keeps every score, so it cannot change {change.describe()}."
            )
    store.codec = Codec()  # The old genes may mean other solutions in the new genome.
    measurements = split_records(store.iter_records())
    saved_result = store.read_result()
    require_all_measurements(measurements, saved_result.evaluation_count if saved_result else 0)
    records = [_convert_record(record, plan.genome) for record in measurements.values()]
    outside_records = [record for record in records if not len(record.genes)]
    if records and len(outside_records) == len(records):
        raise InputError(
            f"No saved measurement, such as {truncate_repr(_get_solution(records[0]), 80)}, fits "
            f"{truncate_repr(plan.genome, 80)}. Bounds and options may change, but "
            "variables cannot be added or removed. Start a new search."
        )
    if plan.fitness.is_constrained and any(change.kind is not Kind.GENOME for change in changes):
        _require_same_constraints(plan, records)
    pending = {
        index: _encode_pending_solution(index, solution, plan.genome)
        for index, solution in store.read_pending_solutions().items()
        if index not in measurements
    }
    if outside_records:
        note(
            f"{len(outside_records):,} of the {len(records):,} measurements are outside the new "
            "space. They stay listed, but cannot be the result."
        )
    return records, pending


def _get_solution(record: EvaluationRecord) -> object:
    return (record.values or record.genes)[0]


def _convert_record(record: EvaluationRecord, genome: Genome) -> EvaluationRecord:
    solution = _get_solution(record)
    try:
        return record._replace(genes=[encode_start_value(solution, genome)], values=None)
    except InputError:
        return record._replace(genes=[], values=[solution])


def _encode_pending_solution(index: int, solution: object, genome: Genome) -> Genes:
    if solution is None:
        raise InputError(
            f"The pending candidate {index} was saved by an earlier version. "
            "Open the search once with its old space, and then with the new one."
        )
    try:
        return encode_start_value(solution, genome, f"pending candidate {index},")
    except InputError as error:
        raise InputError(f"{error} Tell its score, or None, with the old space first.") from None


def _require_same_constraints(plan: Plan, records: list[EvaluationRecord]) -> None:
    """Raise InputError if the constraint functions of `plan` contradict any of `records`."""
    scorer = Scorer(plan.problem, RandomStreams(plan.settings.seed or 0, False))
    placeholder_scores = [0.0] * plan.fitness.objective_count
    for record in records:
        if len(record.genes) and not record.result.failures:
            [genes], saved = record.genes, record.result.get_detail(0)
            current = scorer.convert_told_score(genes, placeholder_scores).get_detail(0)
            if (current.violation, current.equality) != (saved.violation, saved.equality):
                raise InputError(
                    "allow_changes=True keeps every score, so it cannot change the constraints. "
                    f"For {truncate_repr(plan.genome.decode(genes), 80)}, the saved values are "
                    f"{saved.violation | saved.equality}, "
                    f"got {current.violation | current.equality}."
                )

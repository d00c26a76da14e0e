"""Read a saved run's result, without importing its problem or executing any code."""

from collections.abc import Callable
from pathlib import Path

from ga_plugins.core.result import Result, Row, build_evaluation_rows
from ga_plugins.core.scores import EvaluationRecord
from ga_plugins.exceptions import InputError, format_resume_command
from ga_plugins.genomes.base import Batch, Genome, convert_to_list
from ga_plugins.storage.codec import Codec, load_result
from ga_plugins.storage.schema import SavedState
from ga_plugins.storage.store import RunStore
from ga_plugins.utils.values import convert_to_json


def read_saved_result(store: RunStore) -> Result:
    """Return the result in `store`, with solutions in JSON's types."""
    if (saved := store.read_result()) is None:
        raise InputError(
            f"The run in {store.directory} has not saved a result yet. "
            f"To go on: {format_resume_command(store.directory)}"
        )
    result, state = load_result(saved, store.directory), store.read_state()
    history = store.read_history(store.read_manifest().history_columns)
    is_constrained = bool(state and state.is_constrained)
    solutions = store.read_population_solutions() or get_population_genes(state)
    result.list_loaders = {
        "history": lambda: history.get_rows(is_constrained),
        "population": lambda: convert_to_list(solutions),
        "evaluated": create_evaluation_loader(store.path, result, None),
        "diagnostics": history.get_diagnostic_rows,
    }
    return result


def get_population_genes(state: SavedState | None) -> Batch:
    """Return the genes of the population in `state`, as an array or a list of dumps."""
    return state.search.population.genes if state and state.search.population else []


def create_evaluation_loader(
    path: Path, result: Result, genome: Genome | None
) -> Callable[[], list[Row]]:
    """Return a function that reads the evaluations of `result` from the run at `path`.

    Without a `genome`, the solutions are in JSON's types.
    """

    def load_rows() -> list[Row]:
        with RunStore.open(path) as store:
            records = store.read_records(store.locate_records(include_stale=False), Codec(genome))
            decode = genome.decode if genome else None
            return build_evaluation_rows(map(_prepare_for_listing, records), result, decode)

    return load_rows


def _prepare_for_listing(record: EvaluationRecord) -> EvaluationRecord:
    for detail in record.result.details or ():
        detail.info.update(convert_to_json(detail.info))
    return record._replace(result=record.result.drop_residuals())

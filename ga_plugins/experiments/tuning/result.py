"""The result of a tuning, and its conversion to and from the saved schema."""

import json
from dataclasses import dataclass
from pathlib import Path

from ga_plugins.experiments.records import Row, Settings
from ga_plugins.experiments.storage.schema import TuningResultSchema
from ga_plugins.experiments.storage.store import TuningStore
from ga_plugins.settings import add_extensions, format_toml
from ga_plugins.storage.database import translate_write_errors
from ga_plugins.utils.files import write_text
from ga_plugins.utils.values import convert_to_json


@dataclass
class Tuning:
    """The result of `tune`."""

    problem: str
    settings: Settings
    """For `run`: the tuned settings if they are `improved`, and otherwise the starting ones."""
    improved: bool
    runs: int
    verdict: str
    candidate: Settings
    """The best settings that the search found, confirmed or not."""
    starting: Settings
    """The settings that `candidate` was tested against."""
    a12: float
    p: float
    seed: int
    directory: Path | None
    extensions: list[str | None]
    """The references of the extensions, which `config` names."""

    @property
    def config(self) -> str:
        """`settings` as TOML text for `--config`."""
        return format_toml(add_extensions(convert_to_json(self.settings), self.extensions))

    def as_dict(self) -> Row:
        """Return the data that `--json` prints."""
        return dict(convert_to_json(vars(self)))


def serialize_result(tuning: Tuning) -> TuningResultSchema:
    """Convert `tuning` to its schema. An operator that is a function is saved by its name."""
    return TuningResultSchema(
        problem_name=tuning.problem,
        seed=tuning.seed,
        run_count=tuning.runs,
        is_improved=tuning.improved,
        verdict=tuning.verdict,
        a12=tuning.a12,
        p_value=tuning.p,
        recommended_settings=convert_to_json(tuning.settings),
        candidate_settings=convert_to_json(tuning.candidate),
        starting_settings=convert_to_json(tuning.starting),
    )


def export_result(tuning: Tuning, store: TuningStore) -> None:
    """Write `tuning` as result.json and settings.toml in the directory of `store`."""
    with translate_write_errors(store.directory):
        write_text(store.path / "result.json", json.dumps(tuning.as_dict(), indent=2))
        write_text(store.path / "settings.toml", tuning.config)


def read_tuning(store: TuningStore) -> Tuning | None:
    """Return the result in `store`, or None if the tuning is not finished."""
    if (saved := store.read_result()) is None:
        return None
    return Tuning(
        problem=saved.problem_name,
        seed=saved.seed,
        runs=saved.run_count,
        improved=saved.is_improved,
        verdict=saved.verdict,
        a12=saved.a12,
        p=saved.p_value,
        settings=saved.recommended_settings,
        candidate=saved.candidate_settings,
        starting=saved.starting_settings,
        directory=store.directory,
        extensions=store.read_extensions(),
    )


def open_tuning(directory: Path) -> Tuning:
    """Return the finished tuning in `directory`. This imports no problem and executes nothing."""
    with TuningStore.open(directory) as store:
        if (tuning := read_tuning(store)) is None:
            raise store.create_unfinished_error()
        return tuning

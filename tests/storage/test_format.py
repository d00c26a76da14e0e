"""Format 3 is explicit: its fields are fixed, unknown ones are refused, and any data is kept."""

import shutil
import sqlite3
import zlib
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import msgspec
import numpy as np
import pytest
from helpers import read_lines

from ga_plugins import Choice, Evaluation, InputError, Search, minimize, open_run, resume, run
from ga_plugins.core.scores import EvaluatedIndividual, EvaluationDetail, Failure
from ga_plugins.core.state import RunState, SearchState
from ga_plugins.storage import provenance, schema, serialization
from ga_plugins.storage.codec import Codec

SAMPLES = Path(__file__).parents[1] / "samples"


def test_no_field_of_the_format_is_renamed_or_removed():
    classes = vars(provenance) | vars(schema)
    for line in read_lines(SAMPLES / "format-3-fields.txt"):
        class_name, *field_names = line.split()
        assert set(field_names) <= set(classes[class_name].__struct_encode_fields__)


def convert_to_comparable(value):
    if isinstance(value, RunState | SearchState):
        return convert_to_comparable(vars(value))
    if isinstance(value, EvaluatedIndividual):
        return [getattr(value, name) for name in EvaluatedIndividual.__slots__]
    if isinstance(value, dict):
        return {key: convert_to_comparable(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [convert_to_comparable(item) for item in value]
    return value


def test_every_field_of_the_state_is_saved():
    individual = EvaluatedIndividual(
        [1, 2], [0.5, 3.0], EvaluationDetail({"a": 0.5}, {"b": 0.0}, {"c": [1]}), 7
    )
    population = {"genes": [[1, 2]], "scores": np.ones((1, 2)), "same_as": [0], "steps": [[0.1]]}
    state = RunState(
        best_generation_scores=(0.0, 1.0),
        suppressed_error="error",
        best=individual,
        archive=[individual],
        dropped_scores=np.ones((1, 2)),
        reference_point=[2.0],
        first_failures=[(individual, Failure("reason", "traceback"))],
        memory={"count": 2**70},
        search=SearchState(population, {"elite": [individual]}, {"state": 2**100}, (1, 2), (3,)),
    )
    for index, field in enumerate(fields(RunState), 1):
        if isinstance(field.default, int):
            setattr(state, field.name, True if field.default is False else index)
        assert getattr(state, field.name) is not field.default
    data = serialization.encode(Codec().dump_state(state, optimizer_version=5))
    saved = serialization.decode(data, schema.SavedState)
    assert convert_to_comparable(Codec().load_state(saved, 5)) == convert_to_comparable(state)
    assert Codec().load_state(saved, 6).search.optimizer_state == {}


@pytest.mark.parametrize("entry", ["state", "result", "header"])
def test_an_unknown_field_is_rejected(entry):
    run("weasel", target="cat", generations=1, out="run")
    with closing(sqlite3.connect("run/run.db")) as db, db:
        (data,) = db.execute("SELECT data FROM state WHERE name = ?", [entry]).fetchone()
        data = msgspec.msgpack.encode(msgspec.msgpack.decode(data) | {"surprise": 1})
        update = "UPDATE state SET data = ?, checksum = ? WHERE name = ?"
        db.execute(update, [data, zlib.crc32(data), entry])
    with pytest.raises(InputError, match="unknown field `surprise`"):
        open_run("run")


@pytest.mark.parametrize("version", [1, 2])
def test_reading_leaves_an_old_file_unchanged_and_resuming_converts_it(version):
    shutil.copytree(SAMPLES / f"run-{version}", "sample")
    file = Path("sample/deap/run.db")
    original = file.read_bytes()
    saved = open_run("sample/deap")
    rows = saved.evaluated
    assert file.read_bytes() == original
    assert resume("sample/deap", evaluations=60).evaluated[: len(rows)] == rows
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)


@pytest.mark.parametrize("option", [2**70, -(2**70), "\ud800"], ids=["large", "negative", "text"])
@pytest.mark.parametrize("algorithm", ["auto", "simple"])
def test_options_that_messagepack_cannot_hold_are_saved(option, algorithm):
    space = {"x": Choice([option, 3])}
    minimize(
        lambda solution: float(solution["x"] == 3),
        space,
        evaluations=300,
        algorithm=algorithm,
        out="run",
    )
    saved = open_run("run")
    assert saved.best == {"x": option} and {"x": option} in saved.population
    assert {row["x"] for row in saved.evaluated} == {option, 3}


def test_unusual_info_is_saved():
    info = {
        "long": np.longdouble(1.5),
        "longs": np.ones(2, np.longdouble),
        "text": ["a\ud800"],
        "key\udfff": {"large": 2**70, "array": np.arange(2, dtype=np.uint8)},
    }
    expected = info | {"longs": [1.0, 1.0], "key\udfff": {"large": 2**70, "array": [0, 1]}}
    minimize(lambda x: Evaluation(x[0], info=info), [(0, 1)], evaluations=5, out="run")
    search = Search([(0, 1)], "min", out="lab")
    search.tell(search.ask(1)[0].id, Evaluation(1, info=info))
    assert Search.open("lab", [(0, 1)]).result.info["text"] == ["a\ud800"]
    for directory in ("run", "lab"):
        saved = open_run(directory)
        assert saved.info == expected and expected.items() <= saved.evaluated[0].items()
        assert read_lines(f"{directory}/evaluations.csv")[0].endswith(r"long,longs,text,key\udfff")

"""Discovery, parameters, and the validation of plugins."""

import functools
import importlib
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import pytest
from helpers import create_problem, write_fitness_plugin, write_plugin

from ga_plugins import Bits, InputError, Maximize, Mutation, PluginError, hookimpl, run
from ga_plugins.plugins.loading import load_problem
from ga_plugins.settings import SETTINGS

ONES = create_problem(Bits(4), Maximize(sum))


@dataclass(frozen=True)
class Tunable(ONES):
    size: Annotated[int, "A size."] = 4
    mode: Literal["fast", "slow"] = "fast"
    file: Path | None = None
    names: tuple[str, ...] = ()
    rows: tuple[tuple[float, ...], ...] = ()
    flag: bool = False


def create_faulty_plugin(name, value):
    return type("Faulty", (ONES,), {name: value})


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (
            create_faulty_plugin("ga_mutaton", hookimpl(lambda self: 1)),
            "Did you mean 'ga_mutation'",
        ),
        (
            create_faulty_plugin("termination", hookimpl(lambda self: 1)),
            "Did you mean 'ga_termination'",
        ),
        (create_faulty_plugin("ga_termination", lambda self: 1), "lacks the decorator"),
        (
            create_faulty_plugin("ga_defaults", functools.cache(hookimpl(lambda self: {}))),
            "lru_cache",
        ),
        (create_faulty_plugin("ga_summary", hookimpl(lambda self, bets=None: {})), "bets=None"),
        (
            create_faulty_plugin("ga_summary", hookimpl(lambda self, **parameters: {})),
            "cannot take",
        ),
        (create_faulty_plugin("ga_termination", hookimpl(lambda self: 100)), "must return a Stop"),
        (create_faulty_plugin("ga_mutation", hookimpl(lambda self: None)), "returned None"),
        (create_faulty_plugin("ga_fitness", hookimpl(lambda self: sum)), "must return Minimize"),
        (
            create_faulty_plugin("ga_defaults", hookimpl(lambda self: {"popsize": 3})),
            "'population'",
        ),
        (type("Empty", (), {}), "lacks the hook ga_individual"),
        (dataclass(type("Clash", (ONES,), {"__annotations__": {"seed": int}})), "named 'seed'"),
    ],
)
def test_an_error_in_a_problem_is_named(plugin, message):
    with pytest.raises(PluginError, match=message):
        run(plugin)


def test_an_error_in_an_extension_is_named():
    with pytest.raises(PluginError, match="only a problem may implement ga_fitness"):
        run(Tunable, extensions=[ONES])
    observer = type("Observer", (), {"ga_finish": hookimpl(lambda self: None)})
    with pytest.raises(PluginError, match="Two plugins are named 'Observer'"):
        run(ONES, extensions=[observer, observer])
    hooks = {"ga_operators": hookimpl(lambda self: [Mutation("mutFlipOne", id)])}
    conflicting_extensions = [type(name, (), hooks) for name in ("First", "Second")]
    with pytest.raises(PluginError, match="Two plugins offer a mutation named 'mutFlipOne'"):
        run(ONES, extensions=conflicting_extensions, mutation="mutFlipOne")


def test_parameters_take_typed_text_and_python_values():
    parameters = {"size": "7", "mode": "SLOW", "file": "a.csv", "names": "a, b", "flag": "true"}
    settings = run(Tunable, generations=0, rows=["1,.5", [3, 4]], **parameters).settings
    expected = {"size": 7, "mode": "slow", "file": "a.csv", "names": ["a", "b"], "flag": True}
    assert settings.items() >= (expected | {"rows": [[1, 0.5], [3, 4]]}).items()
    settings = run(Tunable(size=9), generations=0, rows=[1, 2]).settings
    assert (settings["size"], settings["rows"]) == (9, [[1, 2]])
    with pytest.raises(InputError, match=r"size cannot be 1\.5"):
        run(Tunable, size=1.5)
    with pytest.raises(InputError, match="Choose from: fast, slow"):
        run(Tunable, mode="quick")


def test_a_setting_added_later_is_overridden_by_a_parameter(monkeypatch):
    monkeypatch.setitem(SETTINGS, "size", SETTINGS["population"])
    settings = run(Tunable, size=7, population=9, generations=0).settings
    assert (settings["size"], settings["population"]) == (7, 9)


def test_a_problem_is_found_as_a_file_a_class_in_it_or_a_module(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    Path("beside_it.py").write_text("GOAL = 3")
    write_fitness_plugin(
        "plain.py", "Ints(1, 0, 5)", "import beside_it\nreturn abs(x[0] - beside_it.GOAL)"
    )
    write_plugin("classy.py", "import plain\nclass A:\n" + "".join(
        f"    {name} = hookimpl(lambda self: plain.{name}())\n"
        for name in ("ga_individual", "ga_fitness")
    ))  # fmt: skip
    for reference in ("plain.py", Path("plain.py"), "classy.py", "classy.py:A", "classy:A"):
        assert run(reference, generations=1).best == [3]
    assert run(importlib.import_module("plain"), generations=1).best == [3]
    for reference, message in [
        ("parot", "Did you mean 'parrot'"),
        ("absent.py", "Cannot read"),
        ("classy.py:B", "Choose from: .*A"),
        ("absent:A", "no module named 'absent'"),
    ]:
        with pytest.raises(InputError, match=message):
            run(reference)


def test_a_file_gets_the_current_version_of_its_sibling_modules():
    for directory, goal in (("a", 1), ("b", 2), ("b", "3  # edited")):
        Path(directory).mkdir(exist_ok=True)
        Path(directory, "model.py").write_text(f"GOAL = {goal}")
        file = write_fitness_plugin(
            f"{directory}/p.py", "Ints(1, 0, 5)", "return abs(x[0] - model.GOAL)"
        )
        Path(file).write_text("import model\n" + Path(file).read_text())
        assert run(file, generations=5).best == [int(str(goal)[0])]


def install_package(name, entry_points):
    info = Path(f"site/{name}-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(entry_points)


def test_installed_plugins_that_are_broken_or_conflict_do_not_affect_others(
    monkeypatch, caplog, tmp_path
):
    install_package(
        "one", "[ga_plugins.problems]\ntwice = a:A\n[ga_plugins.extensions]\nbad = bad_one\n"
    )
    install_package(
        "two", "[ga_plugins.problems]\ntwice = b:B\n[ga_plugins.extensions]\nok = good_one\n"
    )
    install_package("three", "[ga_plugins.extensions]\nlate = late_one\n")
    write_plugin("site/late_one.py", "ga_operators = hookimpl(lambda: [len])")
    Path("site/bad_one.py").write_text("raise SystemExit('import failed')")
    write_plugin(
        "site/good_one.py", "@hookimpl\ndef ga_finish(result):\n    open('seen', 'w').close()"
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert run("weasel", target="ab").best == "ab"
    assert "bad is left out. SystemExit: import failed" in caplog.text and Path("seen").exists()
    assert "late is left out" in caplog.text
    with pytest.raises(PluginError, match="both register 'twice'"):
        run("twice")


ANNOTATED_PLUGIN = """
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal
from ga_plugins import Bits, Maximize, hookimpl
lazy from collections.abc import Sequence
if TYPE_CHECKING:
    from pathlib import Path
    import absent_module

type Mode = Literal["fast", "slow"]
type Size = Annotated[int, "A size."]
type Many[T] = tuple[T, ...]
type Limit = float | None
type Nested = int | list[Nested]

@dataclass
class Problem:
    mode: Mode = "fast"
    size: Size = 1
    sizes: Many[Size] = ()
    limit: Limit = 1.0
    nested: Nested = 0
    names: Sequence[str] = ()
    file: Annotated[Path | None, "A file."] = None
    table: absent_module.Table | None = None

    @hookimpl
    def ga_individual(self) -> absent_module.Genome:
        return Bits(self.size)

    @hookimpl
    def ga_fitness(self):
        return Maximize(sum)

    @hookimpl
    def ga_finish(self, result: absent_module.Result):
        pass
"""


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_parameters_may_use_type_aliases_and_names_imported_for_type_checkers(header):
    Path("p.py").write_text(header + ANNOTATED_PLUGIN)
    text_parameters = {"mode": "SLOW", "size": "3", "sizes": "1,2", "limit": "none", "names": "a,b"}
    loaded, _ = load_problem(
        "p.py", [text_parameters | {"nested": [1, [2]], "file": "a.csv", "table": len}]
    )
    expected = ("slow", 3, (1, 2), None, [1, [2]], ["a", "b"], Path("a.csv").resolve(), len)
    assert tuple(vars(loaded.plugin).values()) == expected
    assert (loaded.options["size"].help, loaded.options["file"].help) == ("A size.", "A file.")
    Path("p.py").write_text(header + ANNOTATED_PLUGIN.replace("limit: Limit", "limit: Limt"))
    with pytest.raises(PluginError, match="'Limt' is not defined"):
        run("p.py")


@pytest.mark.parametrize("failure_point", ["observer", "before yield", "after yield"])
def test_an_observer_that_fails_is_reported_once_and_the_others_continue(failure_point, caplog):
    generations = []

    class Recorder:
        @hookimpl
        def ga_generation(self, progress):
            generations.append(progress.generation)

    class Faulty:
        @hookimpl(specname="ga_generation")
        def observe(self):
            assert failure_point != "observer"

        @hookimpl(wrapper=True)
        def ga_generation(self):
            assert failure_point != "before yield"
            results = yield
            assert failure_point != "after yield"
            return results

    run(ONES, extensions=[Recorder, Faulty], generations=2)
    assert generations == ([1, 2] if failure_point == "before yield" else [0, 1, 2])
    assert caplog.text.count("Faulty failed while observing") == 1

"""The keywords that `help()` and type checkers see are those that the entry points accept."""

import inspect
import pydoc
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, get_origin, get_type_hints

import pytest

import ga_plugins
from ga_plugins import Search, maximize, minimize, run
from ga_plugins.api.keywords import (
    KEYWORD_DEFAULTS,
    KEYWORD_HELP,
    FunctionKeywords,
    RunKeywords,
    SearchKeywords,
    declare_run,
)
from ga_plugins.api.search import EXECUTOR_SETTINGS
from ga_plugins.core.fitness import FitnessOptions
from ga_plugins.settings import SETTINGS

SEARCH_SETTING_NAMES = SETTINGS.keys() - set(EXECUTOR_SETTINGS)
FITNESS_OPTION_NAMES = FitnessOptions.__optional_keys__
# Each line that mypy must reject is marked, with the error code.
TYPED_CALLS = """
import numpy as np
from ga_plugins import Int, Operator, Reals, Search, maximize, minimize, run

bounds = [(0.0, 1.0)]
minimize(sum, bounds, evaluations=5, noisy=False, out="run", resume=True).fitness
minimize(lambda x: x[0], np.zeros((2, 2)), mutation=Operator("mutGaussian", sigma=1))
maximize(lambda x: x["n"], {"n": Int(1, 9)}, engine="array", seconds=1)
run("parrot", data="x.csv", engine="array").fitness
Search(Reals(2, 0, 1), ["min", "max"], reference=[1, 0], seed=1)
Search("parrot", data="x.csv")
Search.open("lab", bounds, evaluations=9).ask()
Search.open("lab", "parrot", data="x.csv")
minimize(sum, bounds, evaluatons=5)  # call-arg
maximize(sum, bounds, evaluations="5")  # arg-type
run("parrot", engine="aray")  # arg-type
Search(bounds, "min", evaluatons=5)  # call-overload
Search(bounds, "min", workers=2)  # call-overload
Search.open("lab", bounds, evaluatons=9)  # call-overload
"""


def test_run_keywords_match_the_settings():
    keyword_types = get_type_hints(RunKeywords)
    assert keyword_types.keys() == {*SETTINGS, "config", "extensions", "progress", "save"}
    for name, option in SETTINGS.items():
        if option.base_type in (int, float, bool) or get_origin(option.base_type) is Literal:
            assert keyword_types[name] == option.base_type | None, name


def test_static_signature_of_run_matches_its_keywords():
    parameter_types = get_type_hints(declare_run)
    for name in ("problem", "parameters", "return"):
        del parameter_types[name]
    assert parameter_types == get_type_hints(RunKeywords)
    assert declare_run.__kwdefaults__ == {
        name: KEYWORD_DEFAULTS.get(name) for name in parameter_types
    }


def test_every_keyword_that_is_not_a_setting_has_a_help_text():
    names = {*FunctionKeywords.__annotations__, *SearchKeywords.__annotations__}
    assert KEYWORD_HELP.keys() == names - SETTINGS.keys()


@pytest.mark.parametrize(
    ("entry_point", "expected_settings", "expected_options"),
    [
        (minimize, SETTINGS.keys(), FITNESS_OPTION_NAMES),
        (maximize, SETTINGS.keys(), FITNESS_OPTION_NAMES),
        (run, SETTINGS.keys(), set()),
        (Search, SEARCH_SETTING_NAMES, FITNESS_OPTION_NAMES),
        (Search.open, SEARCH_SETTING_NAMES - {"out"}, FITNESS_OPTION_NAMES),
    ],
)
def test_help_lists_every_setting(entry_point, expected_settings, expected_options):
    parameter_names = inspect.signature(entry_point).parameters.keys()
    assert parameter_names & SETTINGS.keys() == expected_settings
    assert parameter_names & FITNESS_OPTION_NAMES == expected_options
    help_text = pydoc.render_doc(entry_point, renderer=pydoc.plaintext)
    for name in expected_settings:
        assert f"{name}: {SETTINGS[name].help[:30]}" in help_text


@pytest.mark.skipif(find_spec("mypy") is None, reason="mypy is not installed")
def test_mypy_rejects_only_the_invalid_calls(monkeypatch):
    project_directory = Path(ga_plugins.__file__).parents[1]
    calls_path = Path("calls.py").absolute()
    calls_path.write_text(TYPED_CALLS)
    monkeypatch.chdir(project_directory)  # for the project's mypy settings and cache
    process = subprocess.run(
        [sys.executable, "-m", "mypy", "--no-pretty", str(calls_path)],
        capture_output=True,
        text=True,
    )
    errors = re.findall(r"calls\.py:(\d+): error: .*\[([\w-]+)\]$", process.stdout, re.MULTILINE)
    expected_errors = [
        (str(line_number), line.partition("# ")[2])
        for line_number, line in enumerate(TYPED_CALLS.splitlines(), 1)
        if "# " in line
    ]
    assert errors == expected_errors, process.stdout + process.stderr

"""The settings that a comparison or a tuning returns."""

from pathlib import Path

import pytest
from helpers import write_plugin

from ga_plugins import InputError, compare, open_comparison, run, tune

FAST_SETTINGS = {"evaluations": 40, "population": 10, "seed": 1, "workers": 1}
EXTENSION = """
from ga_plugins import Crossover

def swap_first(first, second):
    first[0], second[0] = second[0], first[0]
    return first, second

@hookimpl
def ga_operators():
    return [Crossover("cxFirst", swap_first)]
"""


def test_the_config_of_a_comparison_reproduces_it_with_its_extension():
    extension = write_plugin("swap.py", EXTENSION)
    crossovers = ["cxFirst", "cxOnePoint"]
    first = compare(
        "onemax", 2, crossover=crossovers, extensions=extension, out="saved", **FAST_SETTINGS
    )
    assert compare("onemax", config="saved/settings.toml", workers=1).curves == first.curves
    assert open_comparison("saved").config == first.config


def test_the_config_of_a_tuning_runs_with_its_extension():
    extension = write_plugin("swap.py", EXTENSION)
    tune(
        "onemax",
        30,
        crossover="cxFirst",
        mutpb="0..1",
        extensions=extension,
        out="t",
        **FAST_SETTINGS,
    )
    assert run("onemax", config="t/settings.toml", generations=1).settings["crossover"] == "cxFirst"


def test_extensions_in_a_config_file_must_be_a_list_of_names():
    Path("config.toml").write_text("extensions = 3")
    with pytest.raises(InputError, match=r"extensions .* list of file names, got 3"):
        compare("onemax", config="config.toml")


@pytest.mark.parametrize(
    ("settings", "inactive"),
    [
        ({"cxpb": 0, "crossover": "cxUniform:indpb=0.1..0.9"}, "crossover"),
        ({"mutpb": 0, "mutation": "mutFlipBit:indpb=0.1..0.9"}, "mutation"),
        ({"crossover": "none", "cxpb": "0..1"}, "cxpb"),
    ],
)
@pytest.mark.parametrize("length", [20, [20, 30]])
def test_a_tuning_omits_inactive_settings(settings, inactive, length):
    tuning = tune("onemax", 30, length=length, **settings, **FAST_SETTINGS)
    assert inactive not in tuning.candidate | tuning.settings | tuning.starting
    rate_name = "mutpb" if inactive == "mutation" else "cxpb"
    assert run("onemax", generations=1, **tuning.settings).settings[rate_name] == 0

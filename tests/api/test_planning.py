"""Layers of settings resolve to one plan, and invalid settings are rejected."""

import random
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from helpers import create_problem

from ga_plugins import Bits, InputError, Maximize, Minimize, Pareto, Reals, Stop, run
from ga_plugins.api.planning import resolve_plan
from ga_plugins.plugins.loading import load_problem

ONE_MAX = create_problem(Bits(8), Maximize(sum))


def resolve_settings(sample_problem, *layers):
    loaded_problem, layers = load_problem(sample_problem, layers)
    return resolve_plan(loaded_problem, *layers).describe()


def test_precedence_is_option_then_config_then_problem_then_genome():
    sample_problem = create_problem(
        Bits(8), Maximize(sum), defaults={"population": 6, "cxpb": 0.1, "mutpb": 0.1}
    )
    Path("run.toml").write_text("cxpb = 0.2\nmutpb = 0.2\nstop-fitness = 9\ngenerations = 1")
    settings = run(sample_problem, config="run.toml", mutpb=0.3).settings
    assert [settings[name] for name in ("population", "cxpb", "mutpb")] == [6, 0.2, 0.3]
    assert settings["mutation"].startswith("mutFlip") and settings["stop_fitness"] == 9


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ([{}], [50, None, 9]),
        ([{"evaluations": 7}], [None, 7, None]),
        ([{"stagnation": 2}], [50, None, 2]),
        ([{"evaluations": 7}, {"generations": 3, "stagnation": 4}], [None, 7, None]),
        ([{"stagnation": 2}, {"generations": 3}], [3, None, 2]),
    ],
)
def test_the_highest_budget_replaces_those_below_and_the_goal_stays(layers, expected):
    rules = Stop(fitness=8, generations=50, stagnation=9)
    settings = resolve_settings(create_problem(Bits(8), Maximize(sum), termination=rules), *layers)
    assert [settings[name] for name in ("generations", "evaluations", "stagnation")] == expected
    assert settings["stop_fitness"] == 8


def test_every_run_has_a_budget_and_a_seed_that_repeats_it():
    first = run(ONE_MAX, stagnation=3)
    assert first.settings["evaluations"] == 20_000
    assert run(ONE_MAX, **first.settings).history == first.history


@pytest.mark.parametrize(
    ("defaults", "user_settings", "expected"),
    [
        ({"algorithm": "brood"}, {}, {"crossover": "none", "cxpb": 0, "selection": None}),
        ({"cxpb": 0.0}, {"crossover": "cxOnePoint"}, {"cxpb": pytest.approx(0.75, abs=0.25)}),
        ({}, {"algorithm": "mu-plus-lambda", "cxpb": "null", "mutpb": ".5"}, {"cxpb": 0.5}),
        ({"crossover": "none"}, {"cxpb": 0.4}, {"cxpb": 0.4}),
        ({}, {"crossover": "none", "cxpb": 0.4}, {"cxpb": 0}),
        ({}, {"algorithm": "mu-plus-lambda", "cxpb": 0.75}, {"mutpb": 0.25}),
        ({}, {"algorithm": "mu-plus-lambda", "mutpb": 1, "population": 1}, {"cxpb": 0}),
        ({"cxpb": 1, "mutpb": 1}, {"algorithm": "mu-plus-lambda"}, {"cxpb": 0.5, "mutpb": 0.5}),
        (
            {"algorithm": "mu-plus-lambda", "selection": "selBest"},
            {"algorithm": "simple"},
            {"selection": "selTournament:tournsize=3"},
        ),
    ],
)
def test_user_settings_override_dependent_defaults(defaults, user_settings, expected):
    settings = resolve_settings(
        create_problem(Bits(8), Maximize(sum), defaults=defaults), user_settings
    )
    assert {name: settings[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("user_settings", "message"),
    [
        ({"popsize": 10}, "Did you mean 'population'"),
        ({"sead": 1}, "Did you mean 'seed'"),
        ({"mutation": "mutFlipBit:indbp=0.1"}, "Did you mean 'indpb'"),
        ({"mutation": "mutflipbit"}, "Did you mean 'mutFlipBit'"),
        ({"algorithm": "simple:elite=1"}, "Did you mean 'elites'"),
        ({"algorithm": "mu+lambda"}, "Did you mean 'mu-plus-lambda'"),
        ({"algorithm": "brood", "selection": "selRandom"}, "no use for selection"),
        ({"algorithm": "mu-plus-lambda", "cxpb": 0.9, "mutpb": 0.5}, "at most 1"),
        ({"cxpb": 0, "mutpb": 0}, "cannot vary"),
        ({"crossover": "none", "mutation": "none"}, "cannot vary"),
        ({"population": 0}, "population cannot be 0"),
        ({"population": 10**9}, "population cannot be"),
        ({"algorithm": "brood:children=1000000000"}, "GB"),
        ({"cxpb": float("nan")}, "cxpb"),
        ({"stop_fitness": float("nan")}, "finite"),
        ({"crossover": ["cxOnePoint", "cxUniform"]}, "use compare"),
        ({"start": [[0] * 8] * 3, "population": 2}, "exceed the population"),
    ],
)
def test_an_invalid_setting_is_rejected_with_its_cause(user_settings, message):
    with pytest.raises(InputError, match=message):
        run(ONE_MAX, **user_settings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_is_read_in_windows_encodings(encoding):
    Path("run.toml").write_text('target = "naïve café"\r\nseed = 1\r\n', encoding=encoding)
    assert run("weasel", config="run.toml").best == "naïve café"


def test_corrupted_settings_run_or_get_an_input_error():
    rng = random.Random(0)
    valid_texts = {
        "mutation": "mutGaussian:sigma=[1,2],indpb=0.5",
        "selection": "selTournament:tournsize=2",
        "algorithm": "mu-plus-lambda:offspring=3",
        "start": "[0.5, 1]",
        "cxpb": "0.5",
    }
    fragments = [*":=,[]{}-. é", "null", "nan", "1e400", "true", ""]
    sample_problem = create_problem(Reals(2, 0, 1), Maximize(sum))
    success_count = 0
    for _ in range(400):
        name = rng.choice(list(valid_texts))
        index = rng.randrange(len(valid_texts[name]))
        corrupted_text = (
            valid_texts[name][:index]
            + rng.choice(fragments)
            + valid_texts[name][index + rng.randrange(3) :]
        )
        with suppress(InputError):
            assert (
                0
                <= run(
                    sample_problem, population=3, generations=1, **{name: corrupted_text}
                ).fitness
                <= 2
            )
            success_count += 1
    assert 10 < success_count < 390


def test_an_invalid_config_file_names_the_line():
    Path("run.toml").write_text("seed = 1\ncxpb = 0,5\n")
    with pytest.raises(InputError, match=r"run\.toml is not valid TOML.*line 2"):
        run(ONE_MAX, config="run.toml")


@pytest.mark.parametrize("goal", [5, [5, 5]])
def test_a_goal_with_several_objectives_is_rejected_with_the_cause(goal):
    sample_problem = create_problem(Bits(4), Pareto(lambda x: x[:2], ["min", "max"]))
    with pytest.raises(InputError, match="requires one objective, but the problem has 2"):
        run(sample_problem, stop_fitness=goal)


@pytest.mark.parametrize(
    "mutation", ["mutFlipOne", lambda genes: None, partial(lambda step, genes: None, 1)]
)
def test_auto_rejects_a_mutation_setting_and_names_the_hook(mutation):
    sample_problem = create_problem(Bits(4), Minimize(sum))
    with pytest.raises(InputError, match=r"chooses its own operators.*ga_mutation"):
        run(sample_problem, algorithm="auto", mutation=mutation)

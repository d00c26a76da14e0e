"""The commands, run as subprocesses."""

import os
import subprocess
import sys
from pathlib import Path
lazy import resource

import pytest
from helpers import (
    COMMAND,
    get_outcome,
    posix,
    run_cli,
    run_cli_json,
    write_fitness_plugin,
    write_plugin,
)

import ga_plugins
from ga_plugins import open_run, run
from ga_plugins.testing import check

SHOW_IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def test_the_command_line_matches_the_python_api_and_saves_the_run():
    options = ["--target", "[bold]\x1b", "--algorithm", "brood:children=30", "--population", 4]
    json_result = run_cli_json("run", "--seed", 5, "weasel", *options)
    result = run("weasel", target="[bold]\x1b", algorithm="brood:children=30", population=4, seed=5)
    assert (json_result["best"], json_result["evaluations"]) == (result.best, result.evaluations)
    assert Path(json_result["directory"]).parent == Path("ga-runs")
    assert get_outcome(open_run(json_result["directory"])) == get_outcome(result)
    text = run_cli("run", "weasel", *options, "--no-save")
    assert text.stdout.startswith("best     [bold]\\x1b\n") and text.stderr == ""
    assert len(list(Path("ga-runs").iterdir())) == 1


def test_json_is_alone_on_standard_output_whatever_the_plugin_prints():
    write_fitness_plugin(
        "p.py", "print('hook') or Bits(2)", "os.system('echo child')\nreturn 1e999"
    )
    assert run_cli_json("run", "p.py", "--evaluations", 2)["fitness"] == "inf"


@pytest.mark.parametrize("arguments", [["--help"], ["list", "problems"]])
def test_help_and_the_list_of_problems_import_neither_numpy_nor_deap(arguments):
    process = run_cli(*arguments, env=SHOW_IMPORTS)
    assert "weasel" in process.stdout and "click" in process.stderr
    assert "numpy" not in process.stderr and "deap" not in process.stderr


def test_a_problems_help_shows_its_parameters_and_loads_no_data():
    process = run_cli("run", "parrot", "--data", "absent.csv", "--help")
    assert "--intercept / --no-intercept" in process.stdout and "[default: 0.05]" in process.stdout


def test_the_lists_name_operators_and_algorithms():
    operators = {row["name"]: row for row in run_cli_json("list", "operators")["operators"]}
    assert operators["cxOrdered"]["fits"] == ["permutation"]
    assert "children=100" in run_cli("list", "algorithms").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rn"], "Did you mean 'run'"),
        (["run", "wesel"], "Did you mean 'weasel'"),
        (["run", "weasel", "--popsize", 10], "Did you mean '--population'"),
        (["run", "weasel", "--seed", 1, "--seed", 2], "use compare"),
        (["run", "weasel", "--target", ""], "target is empty"),
        (["run", "parrot", "--data", "absent.csv"], "absent.csv: No such file"),
        (["run", "onemax", "--population", 10**9], "population cannot be"),
        (["run", "onemax", "--population", 10**7, "--length", 10**6], "the limit is 8 GB"),
        (["run", "tsp", "--file", "huge.tsp"], "1,000,000,000|1000000000"),
        (["resume", "nowhere"], "not a saved run"),
        (["new", "no good"], "cannot name a package"),
    ],
)
@posix
def test_invalid_input_gets_one_message_within_a_memory_limit(arguments, message):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))

    Path("huge.tsp").write_text(
        "TYPE: TSP\nDIMENSION: 1000000000\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n"
    )
    process = run_cli(
        *arguments, status=2, preexec_fn=limit_memory, env={"OPENBLAS_NUM_THREADS": "1"}
    )
    assert any(part in process.stderr for part in message.split("|"))
    assert process.stderr.count("\n") == 1 and process.stdout == "" and not Path("ga-runs").exists()


def test_an_error_in_a_plugin_shows_the_plugins_own_lines():
    write_fitness_plugin("hook.py", "{}['size']", "return 0")
    error = run_cli("run", "hook.py", status=1).stderr
    assert "hook.py" in error and "KeyError" in error and "ga_plugins/" not in error
    write_fitness_plugin("genome.py", "Bits(0)", "return 0")
    assert "genome.py, line 8" in run_cli("run", "genome.py", status=2).stderr
    write_fitness_plugin("score.py", "Ints(1, 0, 1)", "return 1 / x[0]")
    error = run_cli("run", "score.py", "--seed", 1, "--out", "run", status=1).stderr
    assert "return 1 / x[0]" in error and "ga-plugins resume run --on-error skip" in error


@posix
def test_a_terminal_shows_live_progress():
    file = write_fitness_plugin("p.py", "Ints(1, 5, 5)", "time.sleep(0.005)\nreturn 42")
    controller_fd, terminal_fd = os.openpty()
    command = [*COMMAND, "run", file, "--population", "10", "--seconds", "1", "--no-save"]
    with subprocess.Popen(
        command, stderr=terminal_fd, stdout=subprocess.DEVNULL, env={"TERM": "xterm"}
    ):
        os.close(terminal_fd)
        screen = b""
        try:
            while chunk := os.read(controller_fd, 4096):
                screen += chunk
        except OSError:  # Linux raises EIO once the terminal is closed
            os.close(controller_fd)
    assert all(part in screen for part in (b"generation ", b"best 42: [5]", b"0:00:01 left"))


@pytest.mark.parametrize(
    ("body", "extra_source", "fault"),
    [
        ("return random.random()", "", "between calls"),
        ("return x.nothing", "", "AttributeError"),
        ("return 0", "ga_mutation = hookimpl(lambda: lambda x: [9] * 3)", "invalid child"),
        ("return 0", "ga_mutation = hookimpl(lambda: lambda x: x)", "never changed"),
        (
            "return 0",
            "ga_mutation = hookimpl(lambda: lambda x: [b % 2 for b in os.urandom(3)])",
            "does not follow the seed",
        ),
        (
            "return 0",
            "import ga_plugins\n"
            "ga_operators = hookimpl(lambda: [ga_plugins.Mutation('mutLong', lambda x: x + x)])",
            "mutLong made an invalid child",
        ),
        ("return 0", "ga_fitness = hookimpl(lambda: Minimize(sum, violation=any))", "truth"),
        ("return 0", "ga_summary = hookimpl(lambda best: best[7])", "IndexError"),
        ("return 0", "ga_termination = hookimpl(lambda: Stop(when=lambda p: p.gen))", "'gen'"),
    ],
)
def test_check_reports_each_kind_of_fault(body, extra_source, fault):
    with open(write_fitness_plugin("p.py", "Bits(3)", body), "a") as file:
        file.write(extra_source)
    with pytest.raises(AssertionError, match=fault):
        check("p.py")


def test_check_finds_a_fitness_that_mixes_its_rows_and_passes_a_valid_one():
    write_fitness_plugin("p.py", "Bits(9)", "return x.sum(axis=1) / x.sum()", "vectorized=True")
    assert "FAULT  fitness: " in run_cli("check", "p.py", status=1).stdout
    assert run_cli_json("check", "parrot")["faults"] == {}


def test_a_new_package_installs_and_runs_beside_a_plugin_that_fails_on_import():
    run_cli("new", "my-sum")
    Path("broken").mkdir()
    write_plugin("broken/broken.py", "import not_installed_anywhere")
    Path("broken/pyproject.toml").write_text(
        '[project]\nname = "broken"\nversion = "1"\n'
        + "".join(
            f'[project.entry-points."ga_plugins.{group}"]\nbroken = "broken"\n'
            for group in ("problems", "extensions", "commands")
        )
    )
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", "site", "./my-sum", "./broken"], check=True)
    env = {"PYTHONPATH": "site"}
    assert sum(run_cli_json("run", "my-sum", "--total", 170, "--seed", 1, env=env)["best"]) == 170
    assert "not_installed_anywhere" in run_cli("run", "broken", env=env, status=1).stderr
    assert "Find digits" in run_cli("list", env=env).stdout
    subprocess.run([sys.executable, "-m", "pytest", "-q", "my-sum"], check=True)
    assert "exists already" in run_cli("new", "my-sum", status=2).stderr


def test_check_applies_timeout_and_on_error():
    write_fitness_plugin(
        "hangs.py", "Bits(6)", "time.sleep(100 * (sum(x[:3]) == 3))\nreturn sum(x)"
    )
    assert (
        "timed out after 0.3 s" in run_cli("check", "hangs.py", "--timeout", 0.3, status=1).stdout
    )
    assert (
        "FAULT" not in run_cli("check", "hangs.py", "--timeout", 0.3, "--on-error", "skip").stdout
    )


def test_failures_are_listed_by_reason_with_the_subprocess_output():
    program = [sys.executable, "-c", "raise SystemExit('no ' + 'mesh')"]
    body = f"""
import subprocess
if x[0]:
    subprocess.run({program}, capture_output=True, check=True)
return sum(x)
"""
    output = run_cli(
        "run", write_fitness_plugin("model.py", "Bits(3)", body), "--on-error", "skip"
    ).stdout
    assert (
        "4 x raised CalledProcessError" in output
        and output.count("Last line of stderr: no mesh") == 1
    )


def test_the_list_of_operators_names_the_function_of_a_partial():
    write_plugin(
        "drawing.py",
        """
        from functools import partial
        from ga_plugins import Minimize

        def redraw(genes, draw, rate, choose=random.choice):
            genes[0] = draw()

        ga_individual = hookimpl(lambda: Bits(4))
        ga_fitness = hookimpl(lambda: Minimize(sum))

        @hookimpl
        def ga_mutation():
            return partial(redraw, draw=partial(random.randint, 0, 1), rate=0.5)
        """,
    )
    operators = run_cli_json("list", "operators", "drawing.py")["operators"]
    (parameters,) = (row["parameters"] for row in operators if row["name"] == "redraw")
    assert parameters == {"draw": "randint", "rate": 0.5, "choose": "choice"}


def test_check_applies_the_noise_rule_of_a_run():
    body = "return 1.5 + sum(x) + {} * random.random()"
    check(write_fitness_plugin("rounding.py", "Bits(3)", body.format(1e-15)))
    with pytest.raises(AssertionError, match="between calls"):
        check(write_fitness_plugin("noise.py", "Bits(3)", body.format(1e-9)))


def test_version_option_prints_the_package_version():
    assert run_cli("--version").stdout.split()[-1] == ga_plugins.__version__

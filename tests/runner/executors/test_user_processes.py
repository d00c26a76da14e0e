"""Subprocesses and signal handling in the user's fitness."""

from pathlib import Path

import pytest
from helpers import posix, read_lines, run_cli, start_cli, wait_until, write_fitness_plugin

import ga_plugins as ga


@pytest.mark.parametrize(
    "mapping",
    [
        "joblib.Parallel(2)(map(joblib.delayed(square), x))",
        "multiprocessing.get_context('spawn').Pool(1).map(square, x)",
    ],
)
def test_a_plugin_file_may_pass_its_functions_to_a_pool(mapping):
    file = write_fitness_plugin(
        "p.py", "Ints(2, 3, 3)", f"import joblib, multiprocessing\nreturn sum({mapping})"
    )
    Path(file).write_text(Path(file).read_text() + "\ndef square(x):\n    return x * x\n")
    assert "18" in run_cli("run", file, "--no-save").stdout


@posix
def test_a_bare_except_cannot_suppress_a_signal():
    body = """
    try:
        print(file=open("calls", "a"))
        time.sleep(60 * (os.path.getsize("calls") > 3))
    except:
        return -999
    return sum(x)
    """
    process = start_cli("run", write_fitness_plugin("p.py", "Bits(20)", body), "--out", "run")
    wait_until(lambda: len(read_lines("calls")) > 3)
    process.terminate()
    process.communicate(timeout=30)
    assert process.returncode == 130 and ga.open_run("run").fitness >= 0

"""What many tests share: a problem from its parts, and the command line as a process."""

import json
import subprocess
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from ga_plugins import hookimpl
from ga_plugins.utils.values import convert_to_json

COMMAND = [sys.executable, "-m", "ga_plugins"]
ENGINES = ["deap", "array"]
posix = pytest.mark.skipif(
    sys.platform == "win32", reason="needs POSIX signals, limits or terminals"
)


def create_problem(genome, fitness, **answers):
    """A problem class. `mutation=x` gives it a hook ga_mutation that returns x, and so on."""

    def hook(answer):
        return hookimpl(lambda self: answer)

    answers |= {"individual": genome, "fitness": fitness}
    return type("Sample", (), {f"ga_{name}": hook(answer) for name, answer in answers.items()})


def record_calls(function):
    """The function, and the list to which it adds each value with its score."""
    log = []

    def logging(value):
        log.append((value, function(value)))
        return log[-1][1]

    return logging, log


def compute_sphere(x):
    return sum(gene * gene for gene in x)


def write_plugin(name, text):
    """A plugin file, with the usual imports."""
    names = "Bits, Ints, Maximize, Minimize, Operator, Permutation, Reals, Stop, hookimpl"
    head = f"import os, random, time\nfrom ga_plugins import {names}\n"
    Path(name).write_text(head + textwrap.dedent(text))
    return name


def write_fitness_plugin(name, genome, body, options=""):
    """A plugin file whose fitness, to be minimised, has this body and the argument x."""
    hooks = f"""
@hookimpl
def ga_individual():
    return {genome}

@hookimpl
def ga_fitness():
    return Minimize(score, {options})
"""
    return write_plugin(
        name, f"def score(x):\n{textwrap.indent(textwrap.dedent(body), '    ')}\n{hooks}"
    )


def run_cli(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )
    assert done.returncode == status, done.stderr
    return done


def run_cli_json(*arguments, **options):
    return json.loads(run_cli(*arguments, "--json", **options).stdout)


def start_cli(*arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=pipe, stderr=pipe, encoding="utf-8"
    )


def read_lines(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.002)


def get_outcome(result):
    """All of a result that a seed decides."""
    kept = {
        k: v for k, v in result.as_dict().items() if k not in ("seconds", "directory", "settings")
    }
    return kept | {
        "history": result.history,
        "population": convert_to_json(result.population),
    }


def compare_distributions(ours, theirs):
    """The p-value of a chi-squared test on whole rows, with the rare ones pooled."""
    counts = [Counter(map(tuple, np.asarray(sample).tolist())) for sample in (ours, theirs)]
    table = np.array([[count[key] for count in counts] for key in counts[0] | counts[1]])
    rare = table.sum(axis=1) < 20
    table = np.vstack((table[~rare], table[rare].sum(axis=0)))
    return stats.chi2_contingency(table[table.any(axis=1)]).pvalue

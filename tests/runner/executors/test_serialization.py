"""A problem that uses the syntax of Python 3.15 reaches the workers."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

from ga_plugins import Bits, RunError, minimize

SCRIPT = """
lazy import absent_module
lazy import first_data
lazy import xml.dom.minidom
lazy import xml.sax.saxutils
lazy from fractions import Fraction
lazy from second_data import get_value
from dataclasses import dataclass
from typing import TYPE_CHECKING
import ga_plugins as ga
if TYPE_CHECKING:
    from collections.abc import Sequence
    from absent_module import Table

type Size = int
type Tree[T] = T | list[Tree[T]]

def score(genes: Sequence[int], unused: Tree[int] = 0) -> Size:
    if len(genes) > 5:
        absent_module.run()
    assert xml.dom.minidom.parseString and xml.sax.saxutils.escape
    return first_data.VALUE + get_value()

@dataclass
class Problem:
    size: Size = 2
    table: Table | None = None

    @ga.hookimpl
    def ga_individual(self) -> ga.Genome:
        return ga.Bits(self.size)

    @ga.hookimpl
    def ga_fitness(self) -> Table:
        return ga.Minimize(score)

    @ga.hookimpl
    def ga_summary(self, best: Sequence[int]):
        return {"half": str(Fraction(1, 2)), "alias": Tree.__name__}

if __name__ == "__main__":
    print(ga.run(Problem, size="3", workers=2, evaluations=4).fitness)
"""


def test_lazy_imports_type_aliases_and_deferred_annotations_reach_a_worker():
    for name in ("first_data.py", "second_data.py"):
        Path(name).write_text(
            "import random\nVALUE = random.random()\ndef get_value(): return VALUE"
        )
    Path("script.py").write_text(SCRIPT)
    process = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (process.stderr, process.stdout) == ("", f"{2 * random.Random(0).random()}\n")


def test_a_traceback_from_a_worker_has_the_file_the_line_and_the_source():
    def divide_by_zero(genes):
        return len(genes) / 0

    with pytest.raises(RunError) as error:
        minimize(divide_by_zero, Bits(3), workers=2, evaluations=4)
    assert f'File "{__file__}", line {divide_by_zero.__code__.co_firstlineno + 1}' in str(
        error.value
    )
    assert "return len(genes) / 0" in str(error.value)

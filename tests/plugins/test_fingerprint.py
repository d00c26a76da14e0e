"""A resume refuses every edit that can change a score, and no other."""

import ast
import importlib
import json
import linecache
import random
import subprocess
import sys
import textwrap
from pathlib import Path
from types import ModuleType
from urllib.parse import quote

import pytest
from helpers import run_cli, write_fitness_plugin

from ga_plugins import Bits, InputError, Ints, Minimize, minimize, resume, run
from ga_plugins.api.functions import create_plugin_source
from ga_plugins.plugins import fingerprint_schema
from ga_plugins.plugins.fingerprint import compute_fingerprint, describe_changes, find_changes
from ga_plugins.plugins.fingerprint_schema import Change, Kind
from ga_plugins.plugins.loading import load_problem
from ga_plugins.plugins.syntax import compute_legacy_digests, compute_module_digest

HEADER = """
import collections, dataclasses, decimal, enum, functools, math, pathlib, re, tempfile, threading
import types
import numpy as np
"""


@pytest.fixture(autouse=True)
def isolated_imports(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    yield
    sys.modules.pop("user_data", None)


def execute_script(source, has_source=True):
    """Return the namespace of `source`, run as a new process would run a script."""
    source = HEADER + textwrap.dedent(source)
    sys.modules.pop("user_data", None)
    importlib.invalidate_caches()
    linecache.clearcache()
    Path("script.py").write_text(source)
    file_name = str(Path("script.py").resolve()) if has_source else "<stdin>"
    module = sys.modules["__main__"] = ModuleType("__main__")
    exec(compile(source, file_name, "exec"), vars(module))
    return vars(module)


def load_script_problem(namespace):
    fitness = Minimize(namespace["f"], violation=namespace.get("g"))
    return load_problem(create_plugin_source("f", namespace.get("space", Bits(3)), fitness), [])[0]


def save_fingerprint(namespace):
    return json.loads(json.dumps(compute_fingerprint(load_script_problem(namespace))))


def minimize_resumably(namespace, evaluations=20, **settings):
    settings |= {"evaluations": evaluations, "seed": 1, "out": "run", "resume": True}
    return minimize(namespace["f"], Ints(2, 0, 9), **settings)


# In each script, @@ is 1 when the run is saved and 2 when it is resumed.
SCORING_EDITS = [
    ("def f(x): return 0 if x[0] < 9 else @@", "function f"),
    ("f = lambda x: x[0] + @@", "function fitness"),
    ("a, f = (lambda x: 0), (lambda x: @@)", "function fitness"),
    ("def f(x): return sum(v * @@ for v in x)", "function f"),
    ("def f(x, shift=@@): return shift", "variable shift"),
    ("def f(x, *, shift=@@): return shift", "variable shift"),
    ("def h(): return @@\ndef f(x): return h()", "function h"),
    ("@functools.cache\ndef h(): return @@\ndef f(x): return h()", "function h"),
    ("@np.vectorize\ndef h(v): return @@\ndef f(x): return h(x)", "function h"),
    ("def make(k): return lambda x: k\nf = make(@@)", "variable k"),
    ("def make(k): return lambda: k\na, b = make(0), make(@@)\nf = lambda x: a() + b()", "k"),
    ("def h(x, k): return k\nf = functools.partial(h, k=@@)", "variable k"),
    ("def h(k, x): return k\nf = functools.partial(h, @@)", "variable fitness.args[0]"),
    ("f = sum\ndef g(x): return @@", "function g"),
    ("class M:\n def a(s, x): return s.b()\n def b(s): return @@\nf = M().a", "function b"),
    ("class M:\n k = @@\n def __call__(s, x): return s.k\nf = M()", "variable fitness.k"),
    ("class M:\n @property\n def k(s): return @@\nm = M()\nf = lambda x: m.k", "function k"),
    ("class M:\n def a(s): return @@\nf = lambda x: M().a()", "function a"),
    ("class M:\n @classmethod\n def a(c): return c.k\n k = @@\nf = lambda x: M.a()", "M.k"),
    (
        "class A:\n def a(s, x): return @@\n"
        "class B(A):\n def a(s, x): return super().a(x)\nf = B().a",
        "function a",
    ),
    ("T = [abs, lambda v: @@] * 20\nf = lambda x: T[x[0]](1)", "function <lambda>"),
    ("h = [math.sin, math.cos, math.tan][@@]\nf = lambda x: h(1)", "variable h"),
    ("h = [None, abs, lambda v: v][@@]\nf = lambda x: h(1)", "variable h"),
    ("from deap import tools\nf = tools.DeltaPenalty(all, @@)(sum)", "variable fitness"),
    ("def f(x): return f.k\nf.k = @@", "variable f.k"),
    ("S = {'calls': 0, 'k': @@}\ndef f(x):\n S['calls'] += 1\n return S['k']", "S['k']"),
    ("P = {'k': @@}\ndef f(x):\n for n in 'ab': P[n] = x\n return str(P)", "P['k']"),
    ("C = {'k': @@}\nf = lambda x: C.get('k', 0)", "C['k']"),
    (
        "import ga_plugins\nclass G(ga_plugins.Bits):\n def decode(s, genes): return @@\n"
        "space, f = G(3), abs",
        "function decode",
    ),
    *(
        (f"{definition}\nf = lambda x: len(str(V))", "variable V")
        for definition in [
            "V = frozendict(k=@@)",
            "V = {'a', @@}",
            "V = frozenset({(0, @@)})",
            "V = collections.deque([@@])",
            "V = collections.defaultdict(int, {(0, 1): @@})",
            "V = types.MappingProxyType({'k': @@})",
            "V = bytearray([@@])",
            "V = range(@@)",
            "V = @@j",
            "V = @@ * 10**5000",
            "V = decimal.Decimal(@@)",
            "V = pathlib.Path('data@@.csv')",
            "V = re.compile('a{@@}')",
            "V = [[0] * 50, [@@] * 50]",
            "V = np.zeros(2).reshape(@@, -1)",
            "V = np.polynomial.Polynomial([@@])",
            "V = [types.SimpleNamespace(k=@@)] * 50",
            "V = collections.namedtuple('N', 'k')(@@)",
            "class E(enum.Enum):\n A = 1\n B = 2\nV = E(@@)",
            "@dataclasses.dataclass(slots=True)\nclass D:\n k: int\nV = D(@@)",
            "@dataclasses.dataclass(slots=True, frozen=True)\nclass D:\n k: int\nV = {D(@@)}",
            "class N: pass\nV = N()\nV.parent, V.k = V, @@",
        ]
    ),
    ("@dataclasses.dataclass(slots=True)\nclass D:\n k: int\nV = D(@@)\nf = lambda x: V.k", "V.k"),
]
HARMLESS_EDITS = [
    "BUDGET = @@\ndef f(x): return sum(x)",
    "def f(x):\n 'Version @@.'\n return sum(x)  # version @@",
    "def report(): return @@\ndef f(x): return sum(x)",
    "C = {'budget': @@, 'k': 3}\ndef f(x): return C['k'] + C.get('k', 0)",
    "import argparse\nC = argparse.Namespace(budget=@@, k=3)\ndef f(x): return C.k",
    "C = types.SimpleNamespace(budget=@@, k=3)\nf = functools.partial(lambda c, x: c.k, C)",
    "class M:\n budget = @@\n k = 3\n def a(s, x): return sum(s.k for _ in x)\nf = M().a",
    "N = @@\ndef count():\n global N\n N += 1\ndef f(x): return count() or N * 0",
    "def make(n):\n def f(x):\n  nonlocal n\n  n += 1\n return f\nf = make(@@)",
    "LOG = [0] * @@\ndef f(x): LOG.append(x); return len(LOG)",
    "N = [@@]\ndef f(x): N[0] += 1",
    "N = {'a': @@}\ndef f(x): N[str(x)] += 1",
    "C = {@@: 0}\ndef f(x):\n if x not in C: C[tuple(x)] = 1\n return C[x]",
    "def f(x, cache={@@: 0}): return cache.setdefault(x, 0)",
    "def f(x): f.calls += 1\nf.calls = @@",
    "class M:\n def a(s, x): s.n += 1; return s.n\nm = M()\nm.n = @@\nf = m.a",
    "class M:\n n = @@\n def a(s): M.n += 1\nf = lambda x: M().a()",
    "R = np.random.default_rng()\nf = lambda x: R.normal()",
    "T, L = tempfile.TemporaryDirectory(), threading.Lock()\nf = lambda x: (T.name, L)",
    "V = {object(), object()}\nf = lambda x: len(V)",
    "lazy import absent_module\nf = lambda x: x or absent_module.k",
]


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize(("source", "expected"), SCORING_EDITS)
def test_an_edit_that_can_change_a_score_is_named(source, expected, has_source):
    saved = save_fingerprint(execute_script(source.replace("@@", "1"), has_source))
    shifted = "# a comment\n" + source.replace("@@", "1")
    assert describe_changes(saved, load_script_problem(execute_script(shifted, has_source))) == []
    edited = load_script_problem(execute_script(source.replace("@@", "2"), has_source))
    assert expected in ", ".join(describe_changes(saved, edited))


@pytest.mark.parametrize("has_source", [True, False])
@pytest.mark.parametrize("source", HARMLESS_EDITS)
def test_a_budget_a_comment_a_counter_or_a_cache_is_no_change(source, has_source):
    saved = save_fingerprint(execute_script(source.replace("@@", "1"), has_source))
    edited = load_script_problem(execute_script(source.replace("@@", "2"), has_source))
    assert describe_changes(saved, edited) == []


@pytest.mark.parametrize("evaluations", [20, 40])
def test_minimize_refuses_an_edited_function_whether_or_not_it_had_finished(evaluations):
    source = "def f(x): return sum(x) if sum(x) < 18 else 100"
    minimize_resumably(execute_script(source))
    with pytest.raises(InputError, match="has changed: the function f\\."):
        minimize_resumably(execute_script(source.replace("100", "-1")), evaluations)
    assert minimize_resumably(execute_script(source), 40).evaluations == 40


def test_state_that_a_helper_modifies_is_no_change_but_the_value_beside_it_is():
    namespace = execute_script("""
        STATE = {"calls": 0, "shift": 3}
        def count(state): state["calls"] += 1
        def f(x): return count(STATE) or sum(x) + STATE["shift"]
    """)
    minimize_resumably(namespace)
    assert minimize_resumably(namespace, 30).evaluations == 30
    namespace["STATE"]["shift"] = 4
    with pytest.raises(InputError, match=r"changed: the variable STATE\['shift'\]\."):
        minimize_resumably(namespace, 40)


def test_a_function_is_compared_as_it_is_in_memory_and_not_as_its_file_is():
    namespace = execute_script("def f(x): return 1")
    Path("script.py").write_text(HEADER + "def f(x): return 22")
    saved = save_fingerprint(namespace)
    edited = load_script_problem(execute_script("def f(x): return 22"))
    assert find_changes(saved, edited, False) == [Change(Kind.FUNCTION, "f")]


@pytest.mark.parametrize("source", ["def f(x): return x[0] + @@", "_, f = lambda: 0, lambda x: @@"])
def test_under_another_python_a_function_is_compared_by_its_source(source):
    saved = save_fingerprint(execute_script(source.replace("@@", "1")))
    saved = json.loads(json.dumps(saved).replace("bytecode-", "bytecode-other"))
    assert (
        describe_changes(saved, load_script_problem(execute_script(source.replace("@@", "(1)"))))
        == []
    )
    assert (
        len(describe_changes(saved, load_script_problem(execute_script(source.replace("@@", "2")))))
        == 1
    )


IMPORT_STYLES = [
    "import user_data\nf = lambda x: user_data.get_value()",
    "lazy import user_data\nf = lambda x: user_data.get_value()",
    "lazy from user_data import get_value\nf = lambda x: get_value()",
    "def f(x):\n import user_data\n return user_data.get_value()",
    "def f(x):\n from user_data import get_value\n return get_value()",
]


@pytest.mark.parametrize("source", IMPORT_STYLES)
def test_an_imported_module_is_compared_however_it_is_imported(source):
    def minimize_with(value, budget):
        module = f"VALUE, BUDGET = {value}, {budget}\ndef get_value(): return VALUE"
        Path("user_data.py").write_text(module)
        return minimize_resumably(execute_script(source), budget)

    minimize_with(1, 20)
    assert minimize_with(1, 30).evaluations == 30
    with pytest.raises(InputError, match="the variable VALUE"):
        minimize_with(2, 30)


@pytest.mark.parametrize("source", IMPORT_STYLES[1:])
def test_a_lazily_imported_module_is_loaded_under_seed_0(source):
    Path("user_data.py").write_text("import random\nV = random.random()\nget_value = lambda: V")
    assert minimize_resumably(execute_script(source)).fitness == random.Random(0).random()


def test_a_script_resumes_under_another_hash_seed(monkeypatch):
    Path("script.py").write_text("""
import sys, ga_plugins
WORDS = {"a", "b", "c", "d"}
LENGTHS = {word: len(word) for word in WORDS}
def f(x): return sum(x) + len(WORDS) + len(LENGTHS) + (x[0] in {"p", "q", "r"})
space, budget = ga_plugins.Bits(9), int(sys.argv[1])
print(ga_plugins.minimize(f, space, evaluations=budget, out="run", resume=True).evaluations)
""")
    for budget in ("20", "30"):
        monkeypatch.setenv("PYTHONHASHSEED", budget)
        assert subprocess.check_output([sys.executable, "script.py", budget]).split() == [
            budget.encode()
        ]


def test_a_plugin_file_may_change_its_docstrings_and_its_main_block():
    file = Path(write_fitness_plugin("p.py", "Bits(9)", "'Old.'\nreturn len('') + sum(x)"))
    source = file.read_text() + "if __name__ == '__main__':\n    budget = 10\n"
    file.write_text(source)
    run(file, evaluations=10, out="run")
    file.write_text(source.replace("Old.", "New.").replace("10", "20"))
    assert resume("run", evaluations=20).evaluations == 20
    file.write_text(source.replace("len('')", "len()"))
    with pytest.raises(InputError, match=r"the code in p\.py"):
        resume("run", evaluations=30)


def test_a_report_refuses_changed_data_whatever_the_file_is_named():
    Path("zipcodes.txt").write_text("1")
    with open(write_fitness_plugin("p.py", "Bits(3)", "return sum(x)"), "a") as file:
        file.write("open('zipcodes.txt').read()\nga_plot = hookimpl(lambda best, axes: None)")
    run("p.py", evaluations=8, out="run")
    Path("zipcodes.txt").write_text("2")
    assert "the file zipcodes.txt" in run_cli("report", "run", "--problem", "p.py", status=2).stderr


LEGACY_SOURCE = "import a\nfrom b import c\nprint(f\"{c['k']}\")"


@pytest.mark.parametrize(
    ("is_format_1", "saved_digest"),
    [
        (True, "01a7f37e2566a2269dc5d9e7e05f3c2c"),  # Python 3.11
        (False, "ebf5ecc74e536541a8d1f8bad7b672c7"),  # Python 3.11
        (True, "51fc8ed4d69d212dfc8323402e8a69fc"),  # Python 3.12
        (False, "858d174ef7c29c8cab98af07903a0325"),  # Python 3.15
    ],
)
def test_a_digest_saved_under_an_earlier_python_matches_only_the_same_code(
    is_format_1, saved_digest
):
    assert saved_digest in compute_legacy_digests(ast.parse(LEGACY_SOURCE), is_format_1)
    edited = ast.parse(LEGACY_SOURCE.replace("'k'", "'j'"))
    assert saved_digest not in compute_legacy_digests(edited, is_format_1)


@pytest.mark.parametrize("default", [0, 1, "eager", ast.Load()])
def test_a_syntax_field_of_a_later_python_changes_no_digest(default):
    tree = ast.parse(LEGACY_SOURCE)
    expected = compute_module_digest(tree), compute_legacy_digests(tree, False)
    for node in [node for node in ast.walk(tree) if node._fields]:
        node._fields, node.new_field = (*node._fields, "new_field"), default
    assert (compute_module_digest(tree), compute_legacy_digests(tree, False)) == expected


def test_a_format_2_fingerprint_of_a_script_still_detects_a_changed_variable():
    saved = {"the variable K": fingerprint_schema.compute_digest("1"), "the objectives": "min"}
    for value, expected in [(1, []), (2, ["the variable K"])]:
        problem = load_script_problem(execute_script(f"K = {value}\nf = lambda x: K"))
        assert describe_changes(saved, problem) == expected


def test_a_fingerprint_of_a_later_version_is_refused():
    namespace = execute_script("f = sum")
    with pytest.raises(InputError, match="later version"):
        describe_changes(
            save_fingerprint(namespace) | {"version": 4}, load_script_problem(namespace)
        )


def test_a_plugin_file_gets_an_edited_lazy_import_when_changes_are_allowed():
    file = Path(write_fitness_plugin("p.py", "Bits(9)", "return user_data.VALUE"))
    file.write_text("lazy import user_data\n" + file.read_text())
    Path("user_data.py").write_text("import random\nVALUE = random.random()")
    assert run(file, evaluations=10, out="run").fitness == random.Random(0).random()
    Path("user_data.py").write_text("VALUE = 7")
    with pytest.raises(InputError, match=r"the code in user_data\.py"):
        resume("run")
    assert resume("run", evaluations=20, allow_changes=True).fitness == 7


SUBCLASS_SCRIPT = """
import ga_plugins
class Team(ga_plugins.Subset): pass
V = Team(@SIZE, (1, 3))
V.bonus = @BONUS
"""


def execute_subclass_script(use, size=9, bonus=1):
    source = SUBCLASS_SCRIPT.replace("@SIZE", str(size)).replace("@BONUS", str(bonus))
    return execute_script(source + use)


@pytest.mark.parametrize("use", ["f = lambda x: str(V)", "W = [V] * 50\nf = lambda x: str(W)"])
def test_a_genome_subclass_is_compared_without_the_attributes_of_its_base_class(use):
    saved = save_fingerprint(execute_subclass_script(use))
    assert "min_size" not in json.dumps(saved)
    namespace = execute_subclass_script(use)
    assert namespace["V"].wide_dtype is not None  # fills a cached property
    assert describe_changes(saved, load_script_problem(namespace)) == []
    for edit in ({"size": 8}, {"bonus": 2}):
        edited = load_script_problem(execute_subclass_script(use, **edit))
        assert len(describe_changes(saved, edited)) == 1


def test_a_format_2_fingerprint_ignores_the_renamed_attributes_of_a_genome_subclass():
    digest = fingerprint_schema.compute_digest("1")
    saved = {"the variable V.fewest": digest, "the variable V.bonus": digest}
    for bonus, expected in [(1, []), (2, ["the variable V.bonus"])]:
        namespace = execute_subclass_script("f = lambda x: V.bonus", bonus=bonus)
        assert describe_changes(saved, load_script_problem(namespace)) == expected


def test_a_format_2_fingerprint_of_a_list_of_classes_ignores_moved_modules():
    file = Path(write_fitness_plugin("p.py", "Bits(3)", "return len(USER + BUILTIN)")).resolve()
    file.write_text(file.read_text() + "class A: pass\nUSER, BUILTIN = [A], [Bits]\n")
    module_name = "ga_plugins.modules." + quote(str(file)).replace(".", "%2E")
    reprs = {"USER": f"[<class '{module_name}.A'>]", "BUILTIN": "[<class 'ga_plugins.old.Bits'>]"}
    saved = {
        f"the variable {name}": fingerprint_schema.compute_digest(text)
        for name, text in reprs.items()
    }
    assert describe_changes(saved, load_problem(file, [])[0]) == []
    file.write_text(file.read_text().replace("[A]", "[A, A]"))
    assert describe_changes(saved, load_problem(file, [])[0]) == ["the variable USER"]

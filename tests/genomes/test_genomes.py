import operator
import random
from functools import partial

import numpy as np
import pytest
from deap import gp
from helpers import create_problem, record_calls, run_cli_json, write_plugin

from ga_plugins import (
    Bits,
    Choice,
    Choices,
    InputError,
    Int,
    Ints,
    Minimize,
    Mixed,
    Permutation,
    PluginError,
    Real,
    Reals,
    Subset,
    Text,
    Tree,
    open_run,
    run,
)


@pytest.mark.parametrize(
    ("create_genome", "message"),
    [
        (lambda: Bits(0), "from 1 to"),
        (lambda: Bits(2.5), "from 1 to"),
        (lambda: Permutation(10**9), "from 1 to"),
        (lambda: Ints(2, 5, 1), "requires low <= high, got low=5, high=1"),
        (lambda: Ints(2, 0, 1.5), "must be integers"),
        (lambda: Reals(2, [0, 0, 0], 1), "3 bounds"),
        (lambda: Reals(2, 0, np.inf), "finite"),
        (lambda: Text(3, ["ab"]), "single characters"),
        (lambda: Real(0, 1, log=True), "above 0"),
        (lambda: Choice([]), "at least one"),
        (lambda: Choice("relu"), "list of options"),
        (lambda: Mixed(a=range(3)), "part 'a'"),
        (lambda: Tree([max]), "how many arguments"),
        (lambda: Tree([lambda a: a]), "unique name"),
    ],
)
def test_an_invalid_genome_fails_where_it_is_defined(create_genome, message):
    with pytest.raises(PluginError, match=message):
        create_genome()


def test_a_log_scale_samples_each_decade_equally():
    function, log = record_calls(lambda x: 0)
    genome = Mixed(n=Int(1, 12), rate=Real(1e-6, 1e-1, log=True), unit=Choice(["a", "b", None]))
    run(create_problem(genome, Minimize(function)), population=5000, generations=0, seed=1)
    assert np.mean([x["rate"] < 1e-4 for x, _ in log]) == pytest.approx(0.4, abs=0.02)
    assert {x["n"] for x, _ in log} == set(range(1, 13))
    assert {x["unit"] for x, _ in log} == {"a", "b", None}


@pytest.mark.parametrize(
    ("genome", "value", "text"),
    [
        (Bits(3), [1, 0, 1], "1,0,1"),
        (Ints(1, -9, 9), [-4], "-4"),
        (Reals(2, 0, 1), [0.25, 1.0], "[0.25, 1]"),
        (Text(3, "1[]"), "[1]", "[1]"),
        (Permutation(["a", "b", "a"]), ["b", "a", "a"], "b,a,a"),
        (Permutation([(0, 1), (2, 3)]), [(2, 3), (0, 1)], "[[2, 3], [0, 1]]"),
        (
            Mixed(r=Real(1e-6, 1, log=True), c=Choice([1, True, len]), b=Bits(2)),
            {"r": 0.001, "c": len, "b": [0, 1]},
            '{"r": 1e-3, "c": "len", "b": [0, 1]}',
        ),
        (
            Tree([operator.sub, np.sin], ["x", "y"], (-1, 1)),
            "x - (sin(y) - (-0.5))",
            "x-(sin(y)- -.5)",
        ),
    ],
)
def test_a_start_value_is_reproduced_exactly(genome, value, text):
    for start_value in (value, text):
        settings = {
            "algorithm": "simple",
            "population": 1,
            "generations": 0,
            "start": [start_value],
        }
        assert run(create_problem(genome, Minimize(len)), **settings).best == value


@pytest.mark.parametrize(
    ("genome", "value", "message"),
    [
        (Bits(3), [1, 0], "2 genes"),
        (Reals(1, 0, 1), [2], "outside"),
        (Text(2), "A!", "not in the alphabet"),
        (Permutation("abc"), ["a", "a", "b"], "repeats 'a'"),
        (Mixed(a=Int(0, 3)), {"b": 1}, "exactly the keys a"),
        (Tree([operator.add]), "x + z", "named 'z'"),
        (Tree([operator.add]), "__import__('os').getpid()", "not a formula"),
    ],
)
def test_an_invalid_start_value_is_rejected(genome, value, message):
    with pytest.raises(InputError, match=message):
        run(create_problem(genome, Minimize(len)), start=[value])


def test_a_mutation_of_mixed_parts_sees_the_dict():
    def add_layer(x):
        x["layers"] = min(x["layers"] + 1, 50)

    subject = create_problem(
        Mixed(layers=Int(1, 50), unit=Choice(["a", "b"])),
        Minimize(lambda x: -x["layers"]),
        mutation=add_layer,
    )
    assert run(subject, population=4, generations=150, seed=1).best["layers"] == 50


def test_a_formula_computes_what_deap_compiles():
    pset = gp.PrimitiveSet("main", 2)
    pset.renameArguments(ARG0="x")
    for function, arity in ((operator.mul, 2), (operator.neg, 1), (max, 3)):
        pset.addPrimitive(function, arity)
    pset.addTerminal(2.5)
    pset.addTerminal(3.0, name="three")
    genome = Tree(pset)
    random.seed(0)
    for _ in range(200):
        genes = genome.sample()
        expected = gp.compile(gp.PrimitiveTree(genes), pset)(0.3, -1.5)
        assert genome.decode(genome.load(genome.dump(genes)))(0.3, -1.5) == expected


def test_deaps_example_mutation_is_accepted_and_limited_to_max_depth():
    genome = Tree([operator.add], max_depth=4)
    subtree = partial(gp.genFull, min_=0, max_=2)
    mutation = partial(gp.mutUniform, expr=subtree, pset=genome.pset)
    subject = create_problem(genome, Minimize(lambda f: -f.size), mutation=mutation)
    assert run(subject, crossover="none", population=20, generations=60, seed=1).best.size == 31


def test_typed_trees_follow_the_seed_in_any_process():
    write_plugin(
        "typed.py",
        """
        from deap import gp
        from ga_plugins import Tree
        padding_types = [type("T", (), {}) for _ in range(int(os.environ["PADDING_COUNT"]))]
        A, B, C = (type(name, (), {}) for name in "ABC")
        pset = gp.PrimitiveSetTyped("main", [A, B, C], A)
        signatures = [([A, B, C], A), ([C, A], B), ([B, A], C)]
        for index, (argument_types, return_type) in enumerate(signatures):
            pset.addPrimitive(max, argument_types, return_type, name=f"f{index}")

        @hookimpl
        def ga_individual():
            return Tree(pset, max_depth=5)

        @hookimpl
        def ga_fitness():
            return Minimize(lambda f: abs(str(f).count("f1") - 12) + f.size / 100)
        """,
    )
    settings = ["--seed", 1, "--generations", 6, "--population", 30, "--no-save"]
    best_solutions = {
        run_cli_json("run", "typed.py", *settings, env={"PADDING_COUNT": n})["best"] for n in "037"
    }
    assert len(best_solutions) == 1


@pytest.mark.parametrize(
    "create_genome",
    [
        lambda: Choice([0, Real(0, 1)]),
        lambda: Choice([Mixed(a=Int(0, 1)), Mixed(b=Int(0, 1))]),
        lambda: Choice([{"kernel": "rbf", "gamma": [Real(0, 1)]}]),
        lambda: Choices([Choice([1]), 2], 3),
        lambda: Subset([Bits(2), 1], 1),
        lambda: Permutation([(Int(0, 1),), 1]),
    ],
)
def test_an_option_that_contains_a_part_or_a_genome_is_rejected(create_genome):
    with pytest.raises(PluginError, match="must be fixed values"):
        create_genome()


@pytest.mark.parametrize("create_part", [partial(Reals, 2), Real])
def test_a_finite_bound_that_is_too_large_is_rejected_with_the_limit(create_part):
    with pytest.raises(PluginError, match=r"between -1e\+300 and 1e\+300.*got -1e\+308"):
        create_part(-1e308, 1e308)


def test_a_formula_has_the_measures_of_a_deap_tree():
    pset = gp.PrimitiveSet("main", 1)
    pset.addPrimitive(operator.add, 2)
    pset.addPrimitive(operator.neg, 1)
    pset.addTerminal(-1.5)
    genome = Tree(pset)
    random.seed(0)
    for _ in range(50):
        expected = gp.PrimitiveTree(genome.sample())
        formula = genome.decode(expected)
        assert (len(formula), formula.height) == (len(expected), expected.height)
        assert (list(formula), formula.root) == (list(expected), expected.root)
        assert formula[formula.searchSubtree(1)] == expected[expected.searchSubtree(1)]
        assert str(formula) == str(expected)
        assert gp.compile(formula, pset)(2.0) == formula(2.0)
        assert genome.encode(expected) == list(expected)


def test_a_formula_is_saved_and_listed_as_its_text():
    subject = create_problem(Tree([operator.add]), Minimize(lambda f: abs(len(f) - 5) + f.height))
    result = run(subject, evaluations=200, seed=1, out="run")
    assert (result.fitness, len(result.best)) == (2, 5)
    assert result.as_dict()["best"] == open_run("run").best == str(result.best)
    assert result.rows()[0]["value"] == str(result.best)

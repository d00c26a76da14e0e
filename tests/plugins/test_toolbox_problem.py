"""A DEAP toolbox as a problem. The oracle is DEAP's own loop on the same toolbox and seed."""

import array
import copy
import json
import multiprocessing.dummy
import operator
import random
from collections import Counter
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from deap import algorithms, base, benchmarks, cma, creator, gp, tools
from helpers import run_cli_json

from ga_plugins import InputError, Search, compare, open_run, resume, run, tune
from ga_plugins.testing import check

pytestmark = pytest.mark.filterwarnings("ignore:A class named:RuntimeWarning")
SEED, POPULATION, OFFSPRING, GENERATIONS = 7, 12, 24, 8
RATES = {"cxpb": 0.6, "mutpb": 0.3}


def create_toolbox(container, weights, evaluate, **attributes):
    creator.create("Score", base.Fitness, weights=weights)
    creator.create("Member", container, fitness=creator.Score, **attributes)
    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=3)
    return toolbox


def create_onemax(container=list, **attributes):
    toolbox = create_toolbox(container, (1.0,), lambda bits: (sum(bits),), **attributes)
    toolbox.register("bit", random.randint, 0, 1)
    toolbox.register("individual", tools.initRepeat, creator.Member, toolbox.bit, 30)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
    return toolbox


def create_tour():
    def measure_tour(tour):
        return (sum(abs(tour[index] ** 2 - tour[index - 1] ** 2) for index in range(9)),)

    toolbox = create_toolbox(array.array, (-1.0,), measure_tour, typecode="i")
    toolbox.register("indices", random.sample, range(9), 9)
    toolbox.register("individual", tools.initIterate, creator.Member, toolbox.indices)
    toolbox.register("mate", tools.cxPartialyMatched)
    toolbox.register("mutate", tools.mutShuffleIndexes, indpb=0.2)
    return toolbox


def create_knapsack():
    generator = random.Random(1)
    values = [generator.uniform(0, 100) for _ in range(20)]

    def measure_load(items):
        total_value = 0.0
        for item in items:  # The rounding depends on the order of the set.
            total_value += values[item]
        return len(items), total_value

    def cross_sets(first, second):
        original = set(first)
        first &= second
        second ^= original
        return first, second

    def toggle_item(items):
        items ^= {random.randrange(20)}
        return (items,)

    toolbox = create_toolbox(set, (-1.0, 2.0), measure_load)
    toolbox.register("item", random.randrange, 20)
    toolbox.register("individual", tools.initRepeat, creator.Member, toolbox.item, 5)
    toolbox.register("mate", cross_sets)
    toolbox.register("mutate", toggle_item)
    toolbox.register("select", tools.selNSGA2)
    return toolbox


def create_order():
    def price_order(counts):
        return (abs(sum(len(name) * count for name, count in counts.items()) - 40),)

    def add_dish(counts):
        counts[random.choice(["tea", "soup", "salad"])] += 1
        return (counts,)

    toolbox = create_toolbox(Counter, (-1.0,), price_order)
    toolbox.register("dish", random.choice, ["tea", "soup", "salad"])
    toolbox.register("individual", tools.initRepeat, creator.Member, toolbox.dish, 2)
    toolbox.register("mate", lambda first, second: (second, first))
    toolbox.register("mutate", add_dish)
    return toolbox


def create_zdt():
    toolbox = create_toolbox(array.array, (-1.0, -1.0), benchmarks.zdt1, typecode="d")
    toolbox.register("individual", tools.initRepeat, creator.Member, random.random, 4)
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=20.0, low=0.0, up=1.0)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=20.0, low=0.0, up=1.0, indpb=0.3)
    toolbox.register("select", tools.selNSGA2)
    return toolbox


def create_kursawe():
    def clip_children(function):
        def vary_and_clip(*individuals, **parameters):
            children = function(*individuals, **parameters)
            for child in children:
                child[:] = [min(max(gene, -5.0), 5.0) for gene in child]
            return children

        return vary_and_clip

    toolbox = create_toolbox(list, (-1.0, -1.0), benchmarks.kursawe)
    toolbox.register("gene", random.uniform, -5, 5)
    toolbox.register("individual", tools.initRepeat, creator.Member, toolbox.gene, 3)
    toolbox.register("mate", tools.cxBlend, alpha=1.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=3, indpb=0.5)
    toolbox.register("select", tools.selSPEA2)
    toolbox.decorate("mate", clip_children)
    toolbox.decorate("mutate", clip_children)
    return toolbox


def create_evolution_strategy():
    def create_individual():
        individual = creator.Member(random.uniform(4, 5) for _ in range(5))
        individual.strategy = creator.Steps(random.uniform(0.5, 3) for _ in range(5))
        return individual

    toolbox = create_toolbox(array.array, (-1.0,), benchmarks.sphere, typecode="d", strategy=None)
    creator.create("Steps", array.array, typecode="f")
    toolbox.register("individual", create_individual)
    toolbox.register("mate", tools.cxESBlend, alpha=0.1)
    toolbox.register("mutate", tools.mutESLogNormal, c=1.0, indpb=0.5)
    return toolbox


def create_tree_toolbox(pset, measure_error):
    def evaluate_tree(tree):
        return (measure_error(toolbox.compile(expr=tree)),)

    toolbox = create_toolbox(gp.PrimitiveTree, (-1.0,), evaluate_tree)
    toolbox.register("compile", gp.compile, pset=pset)
    toolbox.register("expr", gp.genHalfAndHalf, pset=pset, min_=1, max_=3)
    toolbox.register("individual", tools.initIterate, creator.Member, toolbox.expr)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
    for alias in ("mate", "mutate"):
        toolbox.decorate(alias, gp.staticLimit(operator.attrgetter("height"), 4))
    return toolbox


def create_regression():
    pset = gp.PrimitiveSet("main", 1)
    pset.addPrimitive(operator.add, 2)
    pset.addPrimitive(operator.mul, 2)
    pset.addEphemeralConstant("constant", partial(random.uniform, -1, 1))
    pset.renameArguments(ARG0="x")
    toolbox = create_tree_toolbox(pset, lambda f: sum(abs(f(x) - x**3 - x) for x in range(-2, 3)))
    toolbox.register(
        "select", tools.selDoubleTournament, fitness_size=3, parsimony_size=1.4, fitness_first=True
    )
    return toolbox


def create_classifier():
    pset = gp.PrimitiveSetTyped("main", [float, float], bool)
    pset.addPrimitive(operator.and_, [bool, bool], bool)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(operator.sub, [float, float], float)
    pset.addTerminal(True, bool)
    pset.addTerminal(0.5, float)
    points = [(0.1, 0.9), (0.7, 0.2), (0.4, 0.3), (0.8, 0.9)]
    return create_tree_toolbox(pset, lambda f: sum(f(x, y) != (x > y) for x, y in points))


def register_strategy(toolbox, strategy):
    toolbox.register("generate", strategy.generate, creator.Member)
    toolbox.register("update", strategy.update)
    return toolbox


def create_cma():
    toolbox = create_toolbox(list, (-1.0,), benchmarks.rastrigin)
    return register_strategy(toolbox, cma.Strategy([5.0] * 6, sigma=5.0, lambda_=POPULATION))


def create_one_plus_lambda():
    toolbox = create_toolbox(array.array, (-1.0,), benchmarks.sphere, typecode="d")
    parent = creator.Member([3.0] * 4)
    parent.fitness.values = toolbox.evaluate(parent)
    return register_strategy(toolbox, cma.StrategyOnePlusLambda(parent, sigma=2.0, lambda_=6))


def create_multi_objective_cma():
    toolbox = create_toolbox(list, (-1.0, -1.0), benchmarks.fonseca)
    parents = [creator.Member([index / 5, -0.3, 0.1 * index]) for index in range(4)]
    for parent in parents:
        parent.fitness.values = toolbox.evaluate(parent)
    return register_strategy(toolbox, cma.StrategyMultiObjective(parents, 0.5, lambda_=4))


class BitDistribution:
    def __init__(self):
        self.probabilities = [0.5] * 20

    def generate(self, individual_class):
        return [
            individual_class(random.random() < probability for probability in self.probabilities)
            for _ in range(POPULATION)
        ]

    def update(self, population):
        pairs = zip(self.probabilities, tools.selBest(population, 1)[0], strict=True)
        self.probabilities = [0.8 * probability + 0.2 * bit for probability, bit in pairs]


def create_distribution():
    toolbox = create_toolbox(array.array, (1.0,), lambda bits: (sum(bits),), typecode="b")
    return register_strategy(toolbox, BitDistribution())


SIMPLE, PLUS, COMMA, STRATEGY = "simple", "mu-plus-lambda", "mu-comma-lambda", "generate-update"
SCRIPTS = {
    "list": (create_onemax, SIMPLE),
    "array": (partial(create_onemax, array.array, typecode="b"), SIMPLE),
    "ndarray": (partial(create_onemax, np.ndarray), SIMPLE),
    "permutation": (create_tour, SIMPLE),
    "set": (create_knapsack, PLUS),
    "counter": (create_order, PLUS),
    "bounded": (create_zdt, PLUS),
    "decorated": (create_kursawe, PLUS),
    "strategy": (create_evolution_strategy, COMMA),
    "tree": (create_regression, SIMPLE),
    "typed tree": (create_classifier, SIMPLE),
    "cma": (create_cma, STRATEGY),
    "one plus lambda": (create_one_plus_lambda, STRATEGY),
    "multi-objective cma": (create_multi_objective_cma, STRATEGY),
    "distribution": (create_distribution, STRATEGY),
}


def run_deap(toolbox, algorithm, generation_count=GENERATIONS):
    random.seed(SEED)
    np.random.seed(SEED)
    options = {"ngen": generation_count, "verbose": False}
    if algorithm == STRATEGY:
        return algorithms.eaGenerateUpdate(copy.deepcopy(toolbox), **options)[0]
    population = [toolbox.individual() for _ in range(POPULATION)]
    if algorithm == SIMPLE:
        return algorithms.eaSimple(population, toolbox, **RATES, **options)[0]
    loop = algorithms.eaMuPlusLambda if algorithm == PLUS else algorithms.eaMuCommaLambda
    return loop(population, toolbox, POPULATION, OFFSPRING, **RATES, **options)[0]


def get_settings(algorithm):
    if algorithm == STRATEGY:
        return {"seed": SEED}
    label = algorithm if algorithm == SIMPLE else f"{algorithm}:offspring={OFFSPRING}"
    return {"algorithm": label, "population": POPULATION, "seed": SEED, **RATES}


def describe_population(population):
    def describe_items(individual):
        if isinstance(individual, gp.PrimitiveTree):
            return str(individual)
        return individual if isinstance(individual, set | dict) else list(individual)

    return [
        (type(individual), describe_items(individual), getattr(individual, "strategy", None))
        for individual in population
    ]


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_run_and_a_resumed_run_end_on_the_population_of_deap(name):
    create_script, algorithm = SCRIPTS[name]
    toolbox, settings = create_script(), get_settings(algorithm)
    expected = describe_population(run_deap(toolbox, algorithm))
    result = run(toolbox, **settings, generations=GENERATIONS)
    assert describe_population(result.population) == expected
    run(toolbox, **settings, generations=3, out="saved")
    resumed = resume("saved", problem=toolbox, generations=GENERATIONS)
    assert describe_population(resumed.population) == expected


def test_a_set_is_summed_in_the_order_that_deap_has():
    toolbox = create_knapsack()
    expected = run_deap(toolbox, PLUS, 40)
    assert run(toolbox, **get_settings(PLUS), generations=40).population == expected


@pytest.mark.parametrize("name", ["strategy", "tree"])
def test_workers_with_a_timeout_end_on_the_population_of_deap(name):
    create_script, algorithm = SCRIPTS[name]
    toolbox = create_script()
    expected = describe_population(run_deap(toolbox, algorithm))
    with multiprocessing.dummy.Pool(1) as pool:
        toolbox.register("map", pool.map)
        result = run(toolbox, **get_settings(algorithm), generations=GENERATIONS, timeout=60)
    assert describe_population(result.population) == expected


SCRIPT = """
import random
from deap import base, creator, tools

creator.create("Score", base.Fitness, weights=(1.0,))
creator.create("Member", list, fitness=creator.Score)
toolbox = base.Toolbox()
toolbox.register("bit", random.randint, 0, 1)
toolbox.register("individual", tools.initRepeat, creator.Member, toolbox.bit, 30)
toolbox.register("evaluate", lambda bits: (sum(bits),))
toolbox.register("mate", tools.cxTwoPoint)
toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
toolbox.register("select", tools.selTournament, tournsize=3)
"""


def test_a_script_runs_on_the_command_line_and_resumes_unless_it_is_edited():
    Path("script.py").write_text(SCRIPT)
    options = [f"--{name}={value}" for name, value in get_settings(SIMPLE).items()]
    run_cli_json("run", "script.py:toolbox", *options, "--generations=3", "--timeout=60", "--out=a")
    result = resume("a", generations=GENERATIONS)
    assert result.population == run_deap(create_onemax(), SIMPLE)
    Path("script.py").write_text(SCRIPT.replace("sum(bits)", "sum(bits[1:])"))
    with pytest.raises(InputError, match=r"has changed.*script\.py"):
        resume("a", generations=20)
    with pytest.raises(InputError, match=r"give script\.py:toolbox"):
        run("script.py")


def test_a_resume_refuses_another_evaluate_function():
    toolbox = create_onemax()
    run(toolbox, generations=1, population=4, out="saved")
    toolbox.register("evaluate", lambda bits: (min(sum(bits), 29),))
    with pytest.raises(InputError, match="has changed"):
        resume("saved", problem=toolbox, generations=2)


def test_a_saved_tree_is_readable_without_the_script():
    result = run(create_regression(), population=6, generations=1, out="saved")
    assert open_run("saved").best == str(result.best)
    assert json.dumps(str(result.best)) in Path("saved/result.json").read_text()


def create_custom_list(create_items):
    toolbox = create_onemax()
    toolbox.register("individual", tools.initIterate, creator.Member, create_items)
    toolbox.register("mutate", lambda individual: (individual,))
    return toolbox


POSITIONAL = {"mate", "cxOnePoint", "cxTwoPoint", "cxUniform"}
REAL = POSITIONAL | {"cxBlend", "cxSimulatedBinary", "cxArithmetic"}


@pytest.mark.parametrize(
    ("create_script", "expected"),
    [
        (partial(create_onemax, np.ndarray), POSITIONAL),
        (create_kursawe, POSITIONAL),
        (create_zdt, REAL | {"cxSimulatedBinaryBounded"}),
        (create_evolution_strategy, REAL | {"cxESBlend", "cxESTwoPoint"}),
        (create_regression, {"mate", "cxOnePoint", "cxOnePointLeafBiased"}),
        (create_knapsack, {"mate"}),
        (partial(create_custom_list, lambda: random.sample(range(50), 5)), {"mate"}),
        (partial(create_custom_list, lambda: np.random.dirichlet([1] * 4)), {"mate"}),
    ],
)
def test_all_compares_only_the_crossovers_that_fit(create_script, expected):
    comparison = compare(
        create_script(), crossover="all", population=8, evaluations=24, runs=2, workers=1
    )
    assert {row["variant"] for row in comparison.runs} == expected | {"no crossover"}


def test_built_in_operators_keep_a_permutation_of_labels_valid():
    toolbox = create_custom_list(lambda: random.sample("aabbcde", 7))
    toolbox.register("evaluate", lambda letters: (letters.index("e"),))
    result = run(toolbox, crossover="cxOrdered", mutation="mutSwap", population=8, generations=9)
    assert {"".join(sorted(row["value"])) for row in result.evaluated} == {"aabbcde"}
    with pytest.raises(InputError, match="would repeat or lose items"):
        run(toolbox, crossover="cxTwoPoint")


def test_a_child_that_is_no_permutation_is_reported_once(caplog):
    toolbox = create_tour()
    toolbox.register("mate", tools.cxTwoPoint)
    run(toolbox, population=8, generations=3)
    assert caplog.text.count("crossover mate made a child that is not") == 1


def test_a_function_as_a_setting_receives_individuals_with_their_fitness():
    received = []

    def record_individual(individual):
        received.append((type(individual), individual.fitness.values == (sum(individual),)))
        return tools.mutFlipBit(individual, 0.1)

    run(create_onemax(), mutation=record_individual, cxpb=0, mutpb=1, population=4, generations=1)
    assert received == [(creator.Member, True)] * 4


def test_tune_varies_a_registered_keyword():
    settings = {"population": 6, "evaluations": 18, "workers": 1}
    tuning = tune(create_onemax(), 40, mutation="mutate:indpb=0.01..0.3", **settings)
    assert 0.01 <= float(tuning.candidate["mutation"].removeprefix("mutate:indpb=")) <= 0.3


@pytest.mark.parametrize("algorithm", ["auto", "steady-state", "islands", "annealing"])
def test_other_algorithms_improve_with_the_operators_of_the_toolbox(algorithm):
    result = run(create_onemax(), algorithm=algorithm, evaluations=600, start=[[0] * 30])
    assert isinstance(result.best, creator.Member)
    assert result.fitness == sum(result.best) > 20


def test_a_reopened_search_finds_the_best_individual_of_a_run():
    toolbox = create_evolution_strategy()
    expected = run(toolbox, population=4, evaluations=15, seed=SEED)
    Search(toolbox, population=4, evaluations=15, seed=SEED, out="saved")
    for _ in range(15):
        search = Search.open("saved", toolbox)
        [candidate] = search.ask(1)
        search.tell(candidate.id, toolbox.evaluate(candidate.value))
    assert describe_population([search.result.best]) == describe_population([expected.best])


def test_check_accepts_a_tree_toolbox_and_reports_a_mutation_without_effect():
    toolbox = create_regression()
    toolbox.register("mutate", lambda tree: (tree,))
    with pytest.raises(AssertionError, match=r"^mutation mutate: it never changed a gene\.$"):
        check(toolbox)


def reverse_and_evaluate(bits):
    bits.reverse()
    return (sum(bits),)


@pytest.mark.parametrize(
    ("alias", "function", "message"),
    [
        ("evaluate", reverse_and_evaluate, "evaluate modified"),
        ("mutate", lambda bits: (list(bits),), "must return a tuple of 1 Member"),
        ("mutate", lambda bits: bits.append(Fraction(1)), "Fraction .* cannot be saved"),
        ("select", lambda members, k: copy.deepcopy(members), "not copies"),
        ("individual", lambda: [0, 1], "must have a deap.base.Fitness"),
    ],
)
def test_an_unsupported_function_is_refused(alias, function, message):
    toolbox = create_onemax()
    toolbox.register(alias, function)
    with pytest.raises(InputError, match=message):
        run(toolbox, population=6, generations=2, mutpb=1)


def test_several_mutations_are_refused():
    with pytest.raises(InputError, match="takes one mutation"):
        run(create_onemax(), mutation="mutOneOf:1=mutate,2=mutFlipOne")


def test_a_strategy_whose_state_cannot_be_saved_is_refused():
    toolbox = create_cma()
    toolbox.register("update", lambda population: None)
    with pytest.raises(InputError, match="methods of one object"):
        run(toolbox)

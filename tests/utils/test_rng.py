"""The isolation of the search from the global generators, and of these from a run."""

import operator
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from deap import gp, tools
from helpers import ENGINES, compute_sphere, create_problem, get_outcome, record_calls

import ga_plugins as ga
from ga_plugins.operators.builtin import BUILTIN_OPERATORS
from ga_plugins.operators.guards import guard_variation
from ga_plugins.operators.registry import OperatorRegistry
from ga_plugins.utils import rng

TREE = ga.Tree([operator.add, operator.mul], constants=(-1, 1))


def count_misplaced(order):
    return sum(abs(index - item) for index, item in enumerate(order))


def score_parts(value):
    return value["x"] ** 2 + value["n"] + len(value["c"]) + count_misplaced(value["order"])


PROBLEMS = {
    "reals": (ga.Reals(4, -5, 5), lambda x: sum(abs(gene - 1) ** 0.5 for gene in x)),
    "ints": (ga.Ints(40, -9, 9), compute_sphere),
    "bits": (ga.Bits(80), sum),
    "text": (ga.Text(20, "abcdef"), lambda text: sum(map(ord, text))),
    "permutation": (ga.Permutation(20), count_misplaced),
    "subset": (ga.Subset(range(40), 8), sum),
    "tree": (TREE, lambda formula: abs(formula(1.5) - 7.77)),
    "mixed": (
        ga.Mixed(
            x=ga.Real(-1, 1), n=ga.Int(0, 9), c=ga.Choice(["a", "bb"]), order=ga.Permutation(8)
        ),
        score_parts,
    ),
}

DRAWS = [
    random.random,
    lambda: random.gauss(0, 1),  # the second of a pair, which was drawn beforehand
    lambda: random.getrandbits(32 * 624),  # regenerates all 624 words of MT19937
    lambda: random.seed(5),
    np.random.rand,
    np.random.randn,  # returns NumPy's cached Gaussian, and leaves the twister as it is
    lambda: np.random.seed(5),
    lambda: np.random.set_bit_generator(np.random.PCG64(5)),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_a_draw_is_detected_and_reverted(draw):
    with rng.preserve_random_state():
        rng.seed_globals(1)
        random.gauss(0, 1)
        np.random.randn()
        expected_state = repr(rng.capture_random_state())
        assert rng.RandomStreams(0).call_isolated(int) == (0, False)
        assert rng.RandomStreams(0).call_isolated(draw)[1]
        assert repr(rng.capture_random_state()) == expected_state


def test_an_unknown_memory_layout_is_rejected():
    probe = random.Random(0)
    with pytest.raises(ImportError, match=r"memory layout of random\.Random"):
        rng._find_offset(id(probe), 64, b"not in the state", "random.Random")


@pytest.mark.parametrize("bit_generator_type", [np.random.MT19937, np.random.PCG64])
def test_overlapping_scopes_restore_the_state_from_before_the_first(bit_generator_type):
    original = np.random.get_bit_generator()
    with ThreadPoolExecutor(1) as executor:
        np.random.set_bit_generator(bit_generator_type(3))
        np.random.randn()
        expected = repr(rng.capture_random_state())
        second_scope = rng.preserve_random_state()
        with rng.preserve_random_state():
            rng.seed_globals(1)
            executor.submit(second_scope.__enter__).result()
        rng.seed_globals(2)
        executor.submit(second_scope.__exit__, None, None, None).result()
    actual = repr(rng.capture_random_state())
    np.random.set_bit_generator(original)
    assert actual == expected


def test_a_bound_deap_function_draws_as_the_original_and_leaves_deap_unmodified():
    random.seed(4)
    expected = tools.mutShuffleIndexes(list(range(30)), 0.5)
    state = random.getstate()
    with rng.use_random(rng.SearchRandom(4)):
        assert rng.bind_random(tools.mutShuffleIndexes)(list(range(30)), 0.5) == expected
    assert random.getstate() == state
    assert tools.mutation.random is gp.random is random
    assert rng.bind_random(tools.mutShuffleIndexes) is tools.mutShuffleIndexes


@pytest.mark.parametrize("name", PROBLEMS)
def test_no_builtin_variation_or_sample_draws_from_the_global_generators(name):
    genome = PROBLEMS[name][0]
    registry = OperatorRegistry(BUILTIN_OPERATORS, genome, 1)

    def apply_operator(role, operator_name):
        function = guard_variation(registry.bind_operator(role, operator_name), genome)
        for _ in range(10):
            parent_count = 2 if role == "crossover" else 1
            function(*(genome.copy(genome.sample()) for _ in range(parent_count)))

    with rng.preserve_random_state(), rng.use_random(rng.SearchRandom(1)):
        operators_with_global_draws = [
            operator_name
            for role in ("crossover", "mutation")
            for operator_name in registry.list_compatible_names(role)
            if rng.RandomStreams(0).call_isolated(apply_operator, role, operator_name)[1]
        ]
    assert operators_with_global_draws == []


@contextmanager
def draw_in_background():
    is_done = threading.Event()

    def draw_until_done():
        while not is_done.wait(1e-4):
            random.gauss(0, 1)
            np.random.randn(1001)

    switch_interval, thread = sys.getswitchinterval(), threading.Thread(target=draw_until_done)
    sys.setswitchinterval(1e-4)
    thread.start()
    try:
        yield
    finally:
        is_done.set()
        thread.join()
        sys.setswitchinterval(switch_interval)


@pytest.mark.parametrize("name", [*PROBLEMS, "pareto"])
@pytest.mark.usefixtures("short_model_time")
def test_auto_is_unaffected_by_runs_and_draws_in_other_threads(name):
    def run_with_seed(seed):
        if name == "pareto":
            function, log = record_calls(lambda order: (count_misplaced(order), -order.index(0)))
            subject = create_problem(ga.Permutation(20), ga.Pareto(function, ["min", "min"]))
        else:
            function, log = record_calls(PROBLEMS[name][1])
            subject = create_problem(PROBLEMS[name][0], ga.Minimize(function))
        result = ga.run(subject, evaluations=300, seed=seed)
        assert len(log) == 300 and not result.noisy
        return [(str(value), score) for value, score in log]

    expected = list(map(run_with_seed, [1, 2]))
    with draw_in_background(), ThreadPoolExecutor(2) as executor:
        assert list(executor.map(run_with_seed, [1, 2])) == expected


def test_ask_and_tell_is_unaffected_by_draws_in_other_threads():
    def collect_candidates():
        search, values = ga.Search(PROBLEMS["mixed"][0], "min", seed=1), []
        for _ in range(60):
            [candidate] = search.ask(1)
            search.tell(candidate.id, score_parts(candidate.value))
            values.append(candidate.value)
        return values

    expected = collect_candidates()
    with draw_in_background():
        assert collect_candidates() == expected


@pytest.mark.parametrize("reseed", [random.seed, np.random.seed])
@pytest.mark.parametrize("first_call", [0, 300])
@pytest.mark.parametrize("name", ["reals", "mixed"])
def test_a_fitness_that_reseeds_leaves_auto_unchanged(name, first_call, reseed):
    genome, function = PROBLEMS[name]

    def reseed_and_evaluate(value):
        if len(log) >= first_call:
            reseed(42)
        return function(value)

    fitness, log = record_calls(reseed_and_evaluate)
    result = ga.run(create_problem(genome, ga.Minimize(fitness)), evaluations=400, seed=1)
    assert len(log) == 400 and not result.noisy
    expected = ga.run(create_problem(genome, ga.Minimize(function)), evaluations=400, seed=1)
    assert get_outcome(result) == get_outcome(expected)


@pytest.mark.parametrize("algorithm", ["auto", "simple"])
def test_a_fitness_that_first_draws_late_gets_the_stream_of_its_evaluation(algorithm):
    def collect_draws(first_call):
        def record_draws(bits):
            draws.append((random.random(), np.random.randn()) if len(draws) >= first_call else None)
            return sum(bits)

        draws = []
        ga.minimize(
            record_draws, ga.Bits(80), algorithm=algorithm, evaluations=600, seed=1, noisy=False
        )
        return draws

    expected_draws = collect_draws(0)
    assert len(set(expected_draws)) == 600
    assert collect_draws(400)[-200:] == expected_draws[-200:]


def test_auto_resumes_exactly_with_a_mutation_that_draws_from_the_global_generators():
    def mutate(value):
        value["x"], value["n"] = float(np.tanh(np.random.randn())), random.randrange(10)
        return value

    class Interrupter:
        @ga.hookimpl
        def ga_generation(self, progress):
            if progress.evaluations > 150 and Path("interrupt").exists():
                raise KeyboardInterrupt

    subject = create_problem(PROBLEMS["mixed"][0], ga.Minimize(score_parts), mutation=mutate)
    Path("interrupt").touch()
    with pytest.raises(KeyboardInterrupt):
        ga.run(subject, extensions=[Interrupter()], evaluations=300, seed=1, out="run")
    Path("interrupt").unlink()
    resumed = ga.resume("run", subject, extensions=[Interrupter()])
    assert get_outcome(resumed) == get_outcome(ga.run(subject, evaluations=300, seed=1))


@pytest.mark.parametrize("engine", ENGINES)
def test_an_observer_cannot_consume_the_cached_gaussian_of_an_operator(engine):
    def mutate(genes):
        genes[0] += 0.1 * np.random.randn()

    class Observer:
        @ga.hookimpl
        def ga_metrics(self, progress):
            return {"draw": np.random.randn()}

    subject = create_problem(ga.Reals(2, -1, 1), ga.Minimize(compute_sphere), mutation=mutate)
    settings = {"engine": engine, "population": 11, "generations": 10, "seed": 1}
    observed = ga.run(subject, extensions=[Observer()], **settings)
    assert observed.population == ga.run(subject, **settings).population


def test_an_abandoned_search_is_collected_without_an_error():
    script = "import ga_plugins as ga; search = ga.Search([(0, 1)], 'min'); search.ask(1)"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")

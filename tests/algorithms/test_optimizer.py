"""The `Optimizer` protocol, as a plugin uses it."""

import random
import re
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from helpers import compute_sphere, create_problem, get_outcome, record_calls

import ga_plugins as ga
from ga_plugins import InputError, Minimize, Optimizer, PluginError, Reals, hookimpl, resume, run

MANUAL = Path(__file__).parents[2] / "docs/tasks/optimizers.md"
GENOME = Reals(3, -2, 3)


@pytest.fixture
def pattern():
    source = re.search(r"(# pattern.py.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)[1]
    Path("pattern.py").write_text(source)
    return {"extensions": ["pattern.py"], "seed": 1}


def create_extension(*optimizer_classes):
    return type("Extension", (), {"ga_algorithms": hookimpl(lambda self: optimizer_classes)})


def create_interrupted_problem(interrupted_calls):
    calls = count()

    def compute_score(x):
        if next(calls) in interrupted_calls:
            raise KeyboardInterrupt
        return compute_sphere(x)

    return create_problem(GENOME, Minimize(compute_score))


class RandomWalk(Optimizer):
    """It draws from every generator, edits its results, and keeps plain attributes."""

    name = "walk"
    supports_pending = True

    def setup(self, context):
        self.genome, self.rng, self.genes, self.cost = context.genome, context.rng, None, np.inf

    def ask(self, count):
        if self.genes is None:
            return [self.genome.sample()]
        step = self.rng.normal(size=3) * random.random() * np.random.random()
        return [np.clip(self.genes + step, -2, 3)]

    def tell(self, results):
        [result] = results
        if result.costs[0] < self.cost:
            self.genes, self.cost = np.array(result.genes), result.costs[0]
        result.genes[:] = [0.0] * 3


@dataclass
class WalkState:
    genes: list = field(default_factory=lambda: [1.0] * 3)
    cost: float = np.inf


class ExplicitWalk(Optimizer):
    name = "walk"

    def setup(self, context):
        self.rng, self.state = context.rng, WalkState()

    def ask(self, count):
        return [np.clip(self.state.genes + self.rng.normal(size=3) * random.random(), -2, 3)]

    def tell(self, results):
        if results[0].costs[0] < self.state.cost:
            self.state.genes[:], self.state.cost = results[0].genes, results[0].costs[0]


def test_the_pattern_search_evaluates_what_a_plain_loop_does(pattern):
    function, log = record_calls(compute_sphere)
    start = [1.0, -0.7, 2.2]
    settings = {"algorithm": "pattern-search", "start": [start], "evaluations": 150}
    run(create_problem(GENOME, Minimize(function, noisy=False)), **pattern, **settings)
    evaluated = [solution for solution, _ in log[:5]]
    step = 0.1
    while len(evaluated) < 150:
        centre = min(evaluated, key=compute_sphere)
        poll = np.clip(centre + step * 5 * np.vstack([np.eye(3), -np.eye(3)]), -2, 3).tolist()
        evaluated += [candidate for candidate in poll if candidate not in evaluated]
        if min(map(compute_sphere, poll)) >= compute_sphere(centre):
            step /= 2
    assert evaluated[0] == start and [solution for solution, _ in log] == evaluated[:150]


@pytest.mark.parametrize("algorithm", ["pattern-search", "auto:batch=1,include=pattern-search"])
def test_it_gives_one_result_alone_on_workers_and_by_ask_and_tell(pattern, algorithm):
    sample = create_problem(GENOME, Minimize(compute_sphere, noisy=False))
    settings = pattern | {"algorithm": algorithm, "evaluations": 90}
    expected = run(sample, **settings)
    assert get_outcome(run(sample, workers=2, **settings)) == get_outcome(expected)
    search = ga.Search(sample, out="lab", **settings)
    while not search.done:
        for candidate in search.ask():
            search.tell(candidate.id, compute_sphere(candidate.value))
        if search.result.evaluations % 4 == 0:
            search = ga.Search.open("lab", sample, extensions=["pattern.py"])
    assert search.result.evaluated == expected.evaluated


@pytest.mark.parametrize("optimizer_class", [RandomWalk, ExplicitWalk])
@pytest.mark.parametrize("algorithm", ["walk", "auto:include=walk"])
def test_it_resumes_exactly_with_or_without_a_state(optimizer_class, algorithm):
    extensions = [create_extension(optimizer_class)]
    settings = {"algorithm": algorithm, "evaluations": 200, "seed": 1, "extensions": extensions}
    expected = run(create_problem(GENOME, Minimize(compute_sphere)), **settings)
    assert expected.fitness == compute_sphere(expected.best) < 0.1
    sample = create_interrupted_problem({2, 60, 130})
    with pytest.raises(ga.Interrupted):
        run(sample, out="run", **settings)
    for _ in range(2):
        with pytest.raises(ga.Interrupted):
            resume("run", sample, extensions=extensions)
    assert get_outcome(resume("run", sample, extensions=extensions)) == get_outcome(expected)


def test_a_saved_state_with_other_fields_is_refused_until_the_version_changes():
    @dataclass
    class RenamedState:
        position: list = field(default_factory=list)

    class Renamed(RandomWalk):
        def setup(self, context):
            super().setup(context)
            self.state = RenamedState()

    function, log = record_calls(compute_sphere)
    sample = create_problem(GENOME, Minimize(function, noisy=False))
    extensions = [create_extension(ExplicitWalk)]
    first = run(sample, algorithm="walk", evaluations=50, extensions=extensions, out="run")
    extensions = [create_extension(Renamed)]
    with pytest.raises(PluginError, match=r"\['cost', 'genes'\], expected \['position'\]"):
        resume("run", sample, extensions=extensions, evaluations=80)
    Renamed.state_version = 2
    log.clear()
    result = resume("run", sample, extensions=extensions, evaluations=80)
    assert len(log) == 30 + 1  # One call checks that the problem is unchanged.
    assert len(result.evaluated) == 80 and result.fitness <= first.fitness


def test_an_edited_optimizer_restarts_from_the_saved_evaluations(pattern):
    sample = create_problem(GENOME, Minimize(compute_sphere))
    first = run(sample, algorithm="pattern-search", evaluations=100, out="run", **pattern)
    source = Path("pattern.py").read_text()
    Path("pattern.py").write_text(source.replace("self.step /= 2", "self.step /= 30"))
    result = resume("run", sample, evaluations=150, allow_changes=True)
    assert result.evaluations == 150 and result.fitness <= first.fitness


def test_it_runs_asynchronously_if_it_supports_pending_candidates(pattern):
    sample = create_problem(GENOME, Minimize(compute_sphere))
    settings = {"workers": 2, "asynchronous": True, "evaluations": 120}
    result = run(sample, algorithm="walk", extensions=[create_extension(RandomWalk)], **settings)
    assert result.evaluations == 120 and result.fitness < 0.5
    with pytest.raises(InputError, match="supports pending candidates"):
        run(sample, algorithm="pattern-search", **pattern, **settings)


def test_an_empty_ask_ends_the_run_but_only_retires_a_member_of_auto(pattern):
    sample = create_problem(GENOME, Minimize(compute_sphere))
    result = run(sample, algorithm="pattern-search", **pattern)
    assert result.stop_reason == "converged" and result.fitness < 1e-20
    result = run(sample, algorithm="auto:include=pattern-search", evaluations=3000, **pattern)
    assert result.evaluations == 3000 and "pattern-search" in result.method


def test_installing_an_optimizer_does_not_change_auto(pattern):
    sample = create_problem(GENOME, Minimize(compute_sphere))
    with_plugin = run(sample, evaluations=300, **pattern)
    assert get_outcome(with_plugin) == get_outcome(run(sample, evaluations=300, seed=1))


def test_auto_leaves_out_excluded_members():
    sample = create_problem(GENOME, Minimize(compute_sphere))
    assert "slsqp" in run(sample, evaluations=800).method
    method = run(sample, algorithm="auto:exclude=slsqp+lq-cma", evaluations=800).method
    assert "slsqp" not in method and "cma" not in method


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        ("auto:exclude=slsq", "Did you mean 'slsqp'"),
        ("auto:include=simple", "requires an Optimizer"),
        ("auto:include=pattern-search", "needs Reals"),
        ("islands:algorithm=pattern-search", "a population algorithm"),
    ],
)
def test_a_member_that_does_not_fit_is_refused(pattern, algorithm, message):
    with pytest.raises(InputError, match=message):
        run("onemax", algorithm=algorithm, **pattern)


@pytest.mark.parametrize("candidates", [None, [[0.0]], [["a", "b", "c"]], [1.0, 2.0, 3.0]])
def test_invalid_candidates_are_an_error_that_names_the_optimizer(candidates):
    class Broken(Optimizer):
        name = "broken"

        def ask(self, count):
            return candidates

    with pytest.raises(PluginError, match=r"ask\(\) of (the optimizer )?broken"):
        run(
            create_problem(GENOME, Minimize(compute_sphere)),
            algorithm="broken",
            extensions=[create_extension(Broken)],
        )


def test_results_hold_negated_costs_constraints_and_repaired_genes():
    told = []

    class Recorder(Optimizer):
        name = "recorder"

        def ask(self, count):
            return [] if told else [[0.4, 0.0, 0.0], [2.0, 1.0, 0.0], [0.0, 0.0, 0.0]]

        def tell(self, results):
            told.extend((list(x.genes), x.costs, x.violation, x.constraints) for x in results)

    fitness = ga.Pareto(
        lambda x: x[:2], ["max", "min"], violation=lambda x: {"cap": x[0] - 0.5}, noisy=False
    )
    sample = create_problem(GENOME, fitness)
    sample.ga_repair = hookimpl(lambda self, genes: [float(round(gene)) for gene in genes])
    result = run(sample, algorithm="recorder", extensions=[create_extension(Recorder)])
    origin = ([0.0] * 3, (0.0, 0.0), 0.0, {"cap": -0.5})
    assert told == [origin, ([2.0, 1.0, 0.0], (-2.0, 1.0), 1.5, {"cap": 1.5}), origin]
    assert result.evaluations == 2


def test_it_may_return_samples_of_a_mixed_genome_and_edit_the_best():
    class Resampler(Optimizer):
        name = "resampler"
        initial_sample_size = 1

        def setup(self, context):
            self.context = context

        def ask(self, count):
            genes, block = self.context.best.genes, random.randrange(2)
            genes[block] = self.context.genome.sample()[block]
            return [genes]

    space = {"a": ga.Int(0, 9), "b": ga.Permutation(3)}
    settings = {"algorithm": "resampler", "extensions": [create_extension(Resampler)]}
    result = ga.minimize(lambda x: x["a"] + x["b"][0] - x["b"][2], space, **settings)
    assert result.best == {"a": 0, "b": [0, 1, 2]}
    # Only its own candidates are evaluated, so it stops long before all 60 solutions are known.
    assert result.stop_reason == "converged" and result.evaluations < 50

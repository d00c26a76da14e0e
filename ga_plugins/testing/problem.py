"""For plugin authors: check a problem's hooks and operators on sampled individuals."""

import json
import math
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, chdir, closing
from dataclasses import replace
from functools import partial
from itertools import count
from time import perf_counter
from typing import Any

import numpy as np
lazy from matplotlib.figure import Figure

from ga_plugins.algorithms.engines.toolbox import create_toolbox
from ga_plugins.algorithms.plan import Plan
from ga_plugins.api.planning import resolve_plan
from ga_plugins.api.run import execute_run
from ga_plugins.core.scores import Scores
from ga_plugins.exceptions import InputError, truncate_repr
from ga_plugins.genomes.base import Genes, encode_json
from ga_plugins.operators.binding import REQUIRED, BoundOperator, get_settable_parameters
from ga_plugins.operators.guards import guard_variation
from ga_plugins.operators.specs import Variation
from ga_plugins.plugins.discovery import get_hook_names
from ga_plugins.plugins.hooks import EXTENSION_HOOKS
from ga_plugins.plugins.loaded_problem import LoadedProblem
from ga_plugins.plugins.loading import PathLike, load_problem, locate_problem
from ga_plugins.runner.evaluation.evaluator import BatchTask, Evaluator, create_worker_function
from ga_plugins.runner.evaluation.local_search import LocalSearchTask, run_local_search
from ga_plugins.runner.executors.factory import open_pool
from ga_plugins.runner.executors.pool import WorkerFailure
from ga_plugins.runner.noise import exceeds_rounding
from ga_plugins.runner.run import Run
from ga_plugins.runner.synchronous import SynchronousRunner
from ga_plugins.settings import pop_extensions, read_config
from ga_plugins.testing.extension import (
    ALGORITHM_EVALUATION_COUNT,
    NOT_REPRODUCIBLE,
    run_check,
    run_extension_checks,
)
from ga_plugins.utils import rng

MIN_SAMPLE_COUNT = 3
MAX_SAMPLE_COUNT = 200
MAX_SAMPLED_GENES = 200_000  # A large genome gets fewer samples.
EVALUATED_SAMPLE_COUNT = 20
LINEAGE_LENGTH = 5  # How many times in a row an operator is applied to its own children.
LOCAL_SEARCH_COUNT = 3
LOCAL_SEARCH_EVALUATION_LIMIT = 300
RELATIVE_TOLERANCE = 1e-9
TIME_LIMIT_SECONDS = 5.0  # After this time, a check starts no further evaluations.
IGNORES_SEED = "does not follow the seed. Use the module `random`."


def check(problem: object, **settings: Any) -> None:
    """Raise an AssertionError that lists the faults of `problem`, which may be an extension.

    `settings` are as for `run`.
    """
    faults = run_checks(problem, **settings)
    lines = [f"{check_name}: {fault}" for check_name, fault in faults.items() if fault]
    if lines:
        raise AssertionError("\n".join(lines))


def run_checks(
    problem: object, *, config: PathLike | None = None, extensions: object = (), **settings: object
) -> dict[str, str | None]:
    """Check `problem`. Return the fault, or None, by the name of each check.

    `config`, `extensions` and `settings` are as for `run`.
    """
    source = locate_problem(problem)
    hook_names = set(get_hook_names(source.target))
    if hook_names and hook_names <= set(EXTENSION_HOOKS):
        return run_extension_checks(source)
    config_settings = read_config(config) if config else {}
    extensions = pop_extensions(config_settings, extensions)
    layers = [settings, config_settings, {"seed": 0}]
    loaded_problem, layers = load_problem(source, layers, extensions)
    plan = _resolve_plan_with_operators(loaded_problem, layers)
    faults: dict[str, str | None] = {}
    with (
        rng.preserve_random_state(),
        chdir(loaded_problem.working_directory or os.curdir),
        ExitStack() as stack,
    ):
        checker = ProblemChecker(plan)
        stack.enter_context(checker.evaluator.open_workers())
        checks = checker.list_checks()
        if any(layer.get("algorithm") for layer in layers):
            user_plan = resolve_plan(loaded_problem, *layers)
            checks[f"algorithm {user_plan.algorithm.name}"] = partial(_check_algorithm, user_plan)
        for check_name, check_function in checks.items():
            rng.seed_globals(plan.settings.seed or 0)
            faults[check_name] = run_check(check_function)
            if faults[check_name] and check_name == "genome":
                break  # Every other check would report the same fault.
    return faults


def _resolve_plan_with_operators(problem: LoadedProblem, layers: list[dict[str, object]]) -> Plan:
    """Prefer a classic plan, which has operators to check. Only `auto` works without any."""
    try:
        return resolve_plan(problem, *layers, classic=True)
    except InputError:
        return resolve_plan(problem, *layers)


def _format_solution(solution: object) -> str:
    """Return the repr of `solution` without memory addresses, which differ between copies."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(solution))


def _check_algorithm(plan: Plan) -> str | None:
    """Execute a short run of `plan` twice, and compare the solutions that both have evaluated."""
    settings = replace(
        plan.settings,
        evaluations=ALGORITHM_EVALUATION_COUNT,
        generations=None,
        seconds=TIME_LIMIT_SECONDS,
        workers=1,
        cluster=None,
    )
    first_result, second_result = (
        execute_run(Run(replace(plan, settings=settings)), progress=False) for _ in range(2)
    )
    # The time limit may end the runs after different numbers of evaluations.
    is_reproducible = all(
        _format_solution(first["value"]) == _format_solution(second["value"])
        for first, second in zip(first_result.evaluated, second_result.evaluated, strict=False)
    )
    return None if is_reproducible or first_result.noisy else NOT_REPRODUCIBLE


class ProblemChecker:
    """The checks of the problem in `plan`. Each returns a description of a fault, or None."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.genome = plan.genome
        self.toolbox = create_toolbox(plan)
        self.evaluator = Evaluator(plan, rng.RandomStreams(0, shared=True))
        self.scorer = self.evaluator.scorer
        self._first_indices = count(step=EVALUATED_SAMPLE_COUNT)
        self._evaluated_individuals: list[Genes] = []
        """The samples that `check_fitness` evaluated successfully, which later checks reuse."""
        self._score_scale = 0.0
        """The magnitude of the best sample's score, against which rounding is judged."""

    def list_checks(self) -> dict[str, Callable[[], str | None]]:
        """Return the applicable checks by name, in the order in which they must run."""
        checks: dict[str, Callable[[], str | None]] = {"genome": self.check_genome}
        for operator in self._bind_variation_operators():
            check_name = f"{operator.spec.role} {operator.spec.name}"
            checks[check_name] = partial(self.check_operator, operator)
        if self.plan.problem.needs_repair:
            checks["repair"] = self.check_repair
        checks["fitness"] = self.check_fitness
        checks["in another process"] = self.check_worker_process
        if self.plan.problem.improve:
            checks["local search"] = self.check_local_search
        checks["stop rule, summary and plot"] = self.check_final_hooks
        return checks

    def _bind_variation_operators(self) -> list[BoundOperator]:
        """Return the plan's crossover and mutation, and the compatible ones of the plugins."""
        registry = self.plan.operator_registry
        operators = {
            operator.spec: operator
            for operator in (self.plan.crossover, self.plan.mutation)
            if operator
        }
        for spec in registry.specs:
            if (
                isinstance(spec, Variation)
                and not spec.is_builtin
                and REQUIRED not in get_settable_parameters(spec).values()
                and not registry.find_incompatibility(spec.role, spec.name)
            ):
                operators.setdefault(spec, registry.bind_operator(spec.role, spec.name))
        return list(operators.values())

    def _get_sample_count(self) -> int:
        return max(MIN_SAMPLE_COUNT, min(MAX_SAMPLE_COUNT, MAX_SAMPLED_GENES // self.genome.size))

    def _get_lineage_count(self) -> int:
        return self._get_sample_count() // MIN_SAMPLE_COUNT

    def check_genome(self) -> str | None:
        """Check that samples are reproducible and valid, and survive serialization."""
        genome = self.genome
        with rng.preserve_random_state():
            first_sample = genome.dump(genome.sample())
        if first_sample != genome.dump(genome.sample()):
            return f"sample() {IGNORES_SEED}"
        for _ in range(self._get_sample_count()):
            genes = self.plan.problem.sample_genes()
            if fault := genome.fault(genes):
                return f"sample() returned invalid genes: {fault}."
            loaded_genes = genome.load(json.loads(encode_json(genome.dump(genes))))
            if _format_solution(genome.decode(loaded_genes)) != _format_solution(
                genome.decode(genes)
            ):
                solution = truncate_repr(genome.decode(genes), 80)
                return f"{solution} does not survive dump() and load()."
        return None

    def check_operator(self, operator: BoundOperator) -> str | None:
        """Check that `operator` is reproducible and changes genes.

        Its guard raises on an invalid child. Children become parents, to reach edge cases.
        """
        apply_operator = guard_variation(operator, self.genome)
        clone = self.toolbox.clone
        dump = self.genome.dump
        parent_count = 1 if operator.spec.role == "mutation" else 2
        has_changed_genes = False
        for _ in range(self._get_lineage_count()):
            parents = [self.toolbox.individual() for _ in range(parent_count)]
            for _ in range(LINEAGE_LENGTH):
                with rng.preserve_random_state():
                    expected_genes = list(map(dump, apply_operator(*map(clone, parents))))
                children = apply_operator(*map(clone, parents))
                if expected_genes != list(map(dump, children)):
                    return NOT_REPRODUCIBLE
                has_changed_genes = has_changed_genes or expected_genes != list(map(dump, parents))
                parents = list(children)
        return None if has_changed_genes else "it never changed a gene."

    def check_repair(self) -> str | None:
        """Check that the repair of children is reproducible and leaves valid genes."""
        toolbox = self.toolbox
        problem = self.plan.problem
        for _ in range(self._get_lineage_count()):
            crossover_child = toolbox.mate(toolbox.individual(), toolbox.individual())[0]
            for child in toolbox.mutate(crossover_child):
                with rng.preserve_random_state():
                    clone = toolbox.clone(child)
                    problem.repair_genes(clone)
                if fault := problem.repair_genes(child):
                    return f"it left invalid genes: {fault}."
                if self.genome.dump(clone) != self.genome.dump(child):
                    return f"it {IGNORES_SEED}"
        return None

    def _evaluate_batch(self, batch: list[Genes]) -> Scores:
        """Evaluate `batch` as a run would, so that `timeout`, `retries` and `on_error` apply."""
        return self.evaluator.evaluate_outside_budget(batch, next(self._first_indices)).scores

    def _evaluate_samples(self) -> Scores:
        """Fill `_evaluated_individuals`, and return their scores."""
        problem = self.plan.problem
        start_time = perf_counter()
        score_rows = []
        for individual in self.toolbox.population(EVALUATED_SAMPLE_COUNT):
            if problem.needs_repair and problem.repair_genes(individual):
                continue
            score_row = self._evaluate_batch([individual])[0]
            if score_row[0] < math.inf:  # A skipped failure has an infinite violation.
                score_rows.append(score_row)
                self._evaluated_individuals.append(individual)
            if perf_counter() - start_time > TIME_LIMIT_SECONDS:
                break
        return np.array(score_rows)

    def check_fitness(self) -> str | None:
        """Check that a score depends neither on the order of calls nor on the rest of the batch."""
        fitness = self.plan.fitness
        first_scores = self._evaluate_samples()
        individuals = self._evaluated_individuals
        if fitness.noisy or not individuals:
            return None
        best_cost = float(first_scores[:, 1].min())
        self._score_scale = abs(best_cost) if math.isfinite(best_cost) else 0.0
        reversed_scores = [self._evaluate_batch([genes]) for genes in reversed(individuals)]
        scores_by_cause = {
            "between calls. If that is intended, pass noisy=True": np.concatenate(
                reversed_scores[::-1]
            )
        }
        if fitness.vectorized:
            cause = "when other rows are in the batch. Reduce with axis=1"
            scores_by_cause[cause] = self._evaluate_batch(individuals)
        for cause, second_scores in scores_by_cause.items():
            for genes, first, second in zip(individuals, first_scores, second_scores, strict=True):
                if self._are_scores_different(first, second):
                    solution = truncate_repr(self.genome.decode(genes), 80)
                    change = self._format_change(first, second)
                    return f"the score of {solution} changes, {change}, {cause}."
        return None

    def _format_change(self, first: Scores, second: Scores) -> str:
        first_objectives = self.plan.fitness.convert_to_objectives(first.tolist())
        second_objectives = self.plan.fitness.convert_to_objectives(second.tolist())
        return f"from {first_objectives} to {second_objectives}"

    def _are_scores_different(self, first: Scores, second: Scores) -> bool:
        """Return whether only one of `first` and `second` failed, or they differ as noise does."""
        if (np.isfinite(first) != np.isfinite(second)).any():
            return True
        return exceeds_rounding(first.tolist(), second.tolist(), self._score_scale)

    def check_worker_process(self) -> str | None:
        """Check a score in a new process, which reloads the problem under another hash seed."""
        try:
            loader = self.plan.problem.get_loader()
            pool = open_pool(partial(create_worker_function, loader, self.scorer.streams), 1)
        except InputError:
            return None  # The problem is not serializable, which a run with workers reports.
        with closing(pool):
            if not self._evaluated_individuals:
                return None
            individual = self._evaluated_individuals[0]
            task = BatchTask([self.genome.dump(individual)], first_index=0, attempt=0, is_slow=True)
            pool.submit_task(None, task)
            _, worker_result = pool.collect_result()
            local_result = self.scorer([individual], 0, slow=True)
        if isinstance(worker_result, WorkerFailure):
            return f"the fitness {worker_result.reason}."
        is_different = self._are_scores_different(worker_result.scores[0], local_result.scores[0])
        if is_different and not self.plan.fitness.noisy:
            return "the same solution gets a different score in a worker process."
        return None

    def check_local_search(self) -> str | None:
        """Check that short local searches are reproducible, and end no worse than they start."""
        start_time = perf_counter()
        compute_keys = self.genome.compute_keys
        for search_index, child in enumerate(self._evaluated_individuals[:LOCAL_SEARCH_COUNT]):
            task = LocalSearchTask(
                child, search_index, LOCAL_SEARCH_EVALUATION_LIMIT, math.inf, 0, False, []
            )
            first_search = run_local_search(self.plan.problem, self.scorer, task)
            second_search = run_local_search(self.plan.problem, self.scorer, task)
            if first_search.error:
                raise first_search.error
            if compute_keys(first_search.batch) != compute_keys(second_search.batch):
                return f"it {IGNORES_SEED}"
            initial_scores = self._evaluate_batch([child])[0]
            final_scores = first_search.result.scores[first_search.selected_index]
            is_conclusive = not first_search.is_truncated and not self.plan.fitness.noisy
            if is_conclusive and _is_worse(final_scores, initial_scores):
                return (
                    f"it made a child worse, {self._format_change(initial_scores, final_scores)}."
                )
            if perf_counter() - start_time > TIME_LIMIT_SECONDS:
                break
        return None

    def check_final_hooks(self) -> str | None:
        """Call the stop rule, the summary and the plot, in a run of one evaluated sample."""
        if not self._evaluated_individuals:
            return None
        plan = self.plan
        settings = replace(
            plan.settings,
            generations=0,
            population=1,
            start=None,
            improve=None,
            workers=1,
            cluster=None,
            asynchronous=None,
        )
        run = Run(replace(plan, settings=settings, start=self._evaluated_individuals[:1]))
        result = SynchronousRunner(run).execute_run()
        if plan.problem.stop.when:
            plan.problem.stop.when(run.get_progress())
        if result.draw_solution:
            result.draw_solution(Figure().subplots())
        return None


def _is_worse(score_row: Scores, baseline_row: Scores) -> bool:
    """Return whether `score_row` has the violation of `baseline_row`, and only higher costs."""
    baseline_costs = baseline_row[1:]
    cost_limits = baseline_costs + RELATIVE_TOLERANCE * np.abs(baseline_costs)
    return bool(score_row[0] == baseline_row[0] and (score_row[1:] > cost_limits).all())

"""Build a run's result from its state."""

import numpy as np

from ga_plugins.algorithms.plan import Plan
from ga_plugins.core import fronts
from ga_plugins.core.problem import Problem
from ga_plugins.core.result import Result, Row
from ga_plugins.core.scores import NO_DETAIL, EvaluatedIndividual
from ga_plugins.core.state import RunState


def build_result(
    plan: Plan,
    state: RunState,
    individuals: list[EvaluatedIndividual],
    stop_reason: str,
    seconds: float,
    is_noisy: bool,
) -> Result:
    """Build the result of a run of `plan` that reached `state` and `stop_reason` in `seconds`.

    `individuals` is the front, or the best individual alone. `is_noisy` says that their scores are
    means. The caller sets the result's `list_loaders`.
    """
    fitness = plan.fitness
    is_multi_objective = fitness.objective_count > 1
    score_rows = [individual.scores for individual in individuals]
    scores = np.reshape(score_rows, (-1, 1 + fitness.objective_count))
    reference = front = best = None
    if is_multi_objective:
        reference = state.reference_point or fronts.compute_reference_point(scores, fitness)
        front = [_build_front_entry(individual, plan) for individual in individuals]
    elif individuals:
        best = individuals[0]
    hypervolume = fronts.compute_hypervolume(scores, fitness, reference)
    is_estimated = bool(hypervolume) and fronts.is_hypervolume_estimated(
        len(individuals), fitness.objective_count
    )
    summary = {}
    if hypervolume is not None:
        summary["hypervolume (estimated)" if is_estimated else "hypervolume"] = hypervolume
    violation = individuals[0].violation if individuals else None
    detail = individuals[0].detail if individuals else NO_DETAIL
    result = Result(
        problem=plan.problem.name,
        settings=plan.describe(),
        directions=fitness.directions,
        objectives=fitness.names,
        best=None,
        fitness=fitness.convert_to_objectives(best.scores) if best else None,
        feasible=violation == 0,
        violation=violation,
        constraints=best.constraints if best else {},
        violated=detail.get_violated_constraints(fitness.tolerance),
        info=dict(detail.info) if best else {},
        front=front,
        hypervolume=hypervolume,
        estimated=is_estimated,
        reference=reference,
        noisy=is_noisy,
        generations=max(state.generation, 0),
        evaluations=state.evaluation_count,
        rescored=state.reevaluation_count,
        failures=state.failure_count,
        failed=_summarize_failures(state, plan),
        stop_reason=stop_reason,
        method=None,
        seconds=seconds,
        summary=summary,
        directory=None,
    )
    attach_solutions(result, plan.problem, individuals)
    return result


def attach_solutions(
    result: Result, problem: Problem, individuals: list[EvaluatedIndividual]
) -> None:
    """Set the decoded solutions of `individuals`, and the plot hook of `problem`, on `result`."""
    decode, plot = problem.genome.decode, problem.plot
    for entry, individual in zip(result.front or (), individuals, strict=False):
        entry["value"] = decode(individual.genes)
    if individuals and result.front is None:
        result.best = decode(individuals[0].genes)
    if individuals and plot:
        result.draw_solution = lambda axes: plot(
            best=result.front or decode(individuals[0].genes), axes=axes
        )


def _build_front_entry(individual: EvaluatedIndividual, plan: Plan) -> Row:
    """Return the entry of `individual` in `Result.front`. `attach_solutions` sets its value."""
    entry = {"value": None, "fitness": plan.fitness.convert_to_objectives(individual.scores)}
    if constraints := individual.constraints:
        entry["constraints"] = constraints
    if info := individual.detail.info:
        entry["info"] = dict(info)
    return entry


def _summarize_failures(state: RunState, plan: Plan) -> list[Row]:
    """Return each distinct solution and reason among the failures in `state`, with its count."""
    rows: dict[str, Row] = {}
    failures = sorted(state.first_failures, key=lambda entry: entry[0].evaluation_index)
    for individual, failure in failures:
        solution = plan.genome.decode(individual.genes)
        key = repr((solution, failure.reason))  # a solution may be unhashable
        rows.setdefault(key, {"value": solution, "reason": failure.reason, "count": 0})
        rows[key]["count"] += 1
    return list(rows.values())

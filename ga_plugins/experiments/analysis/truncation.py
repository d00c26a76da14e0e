"""Truncation of a comparison to a smaller evaluation budget."""

from collections.abc import Sequence

from msgspec.structs import replace

from ga_plugins.exceptions import InputError
from ga_plugins.experiments.records import MAX_VIOLATION, Design, Trial


def truncate_comparison(
    design: Design, trials: Sequence[Trial], budget: int
) -> tuple[Design, list[Trial]]:
    """Return `design` and `trials` as they were after `budget` evaluations of each run."""
    if reason := _find_obstacle(design, trials, budget):
        raise InputError(f"Cannot rank this comparison at {budget:,} evaluations: {reason}.")
    instances = [
        replace(instance, evaluation_budget=min(instance.evaluation_budget, budget))
        for instance in design.instances
    ]
    truncated_design = replace(design, instances=instances, is_truncated=True)
    return truncated_design, [_truncate_trial(trial, budget) for trial in trials]


def _find_obstacle(design: Design, trials: Sequence[Trial], budget: int) -> str | None:
    """Return why `design` and `trials` cannot be truncated to `budget`, or None if they can."""
    if design.is_race:
        return "the race eliminated variants by their final results"
    if design.cpu_seconds_budget:
        return "the budget of its runs is in seconds"
    if any(trial.is_noisy for trial in trials):
        return "the fitness is noisy, and only the final solution of each run was re-evaluated"
    max_budget = max(instance.evaluation_budget for instance in design.instances)
    if not 1 <= budget <= max_budget:
        return f"the evaluation count must be from 1 to {max_budget:,}"
    return None


def _truncate_trial(trial: Trial, budget: int) -> Trial:
    if trial.evaluation_count <= budget:
        return trial
    curve = [(index, fitness) for index, fitness in trial.curve if index <= budget]
    fronts = [(count, front) for count, front in trial.fronts if count <= budget]
    fraction = budget / trial.evaluation_count
    hitting_time = trial.hitting_time
    return replace(
        trial,
        evaluation_count=budget,
        seconds=trial.seconds * fraction,
        generation_count=trial.generation_count and round(trial.generation_count * fraction),
        stop_reason="failed" if trial.error else "evaluations",
        fitness=curve[-1][1] if curve else None,
        violation=0.0 if curve or fronts else MAX_VIOLATION,  # only the final one is recorded
        hitting_time=hitting_time if hitting_time and hitting_time <= budget else None,
        duplicate_fraction=None,
        curve=curve,
        fronts=fronts,
        diagnostics=[row for row in trial.diagnostics if row["evaluations"] <= budget],
    )

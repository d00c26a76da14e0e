"""The stop rules that are checked after each generation."""

from ga_plugins.algorithms.base import Algorithm
from ga_plugins.algorithms.plan import Plan
from ga_plugins.core import fronts
from ga_plugins.core.history import History
from ga_plugins.core.scores import Scores
from ga_plugins.core.state import RunState

MIN_STAGNATION_GENERATION_SIZE = 10
MAX_IDLE_GENERATIONS, MAX_IDLE_CHILDREN = 100, 10_000


def find_exhausted_budget(
    plan: Plan, state: RunState, history: History, seconds: float
) -> str | None:
    """Return the name of the first budget of `plan` that `state` has reached after `seconds`."""
    settings = plan.settings
    if settings.generations is not None and state.generation >= settings.generations:
        return "generations"
    if settings.evaluations and state.evaluation_count >= settings.evaluations:
        return "evaluations"
    if settings.seconds and seconds > settings.seconds:
        return "seconds"
    if settings.local_searches and state.local_search_count >= settings.local_searches:
        return "local_searches"
    if settings.stagnation and _has_stagnated(plan, state, history, settings.stagnation):
        return "stagnation"
    # A budget of evaluations is never spent if every child is a copy or is in the cache.
    idle_count = state.idle_generation_count
    is_idle = idle_count > MAX_IDLE_GENERATIONS and idle_count * plan.size > MAX_IDLE_CHILDREN
    return "exhausted" if is_idle and settings.generations is None else None


def _has_stagnated(plan: Plan, state: RunState, history: History, generation_count: int) -> bool:
    """Return whether the last `generation_count` generations brought no improvement.

    An optimizer with no generations of its own begins with generations of one evaluation, so it
    also needs a minimum of evaluations for each.
    """
    if state.generation - state.last_improved_generation < generation_count:
        return False
    if isinstance(plan.algorithm, Algorithm):
        return True
    row_start = state.last_improved_generation * len(history.columns)
    last_improvement = history.values[row_start + history.columns.index("evaluations")]
    generation_size = max(MIN_STAGNATION_GENERATION_SIZE, plan.genome.size)
    return state.evaluation_count - last_improvement >= generation_count * generation_size


def measure_front_progress(plan: Plan, state: RunState, scores: Scores) -> tuple[float, ...] | None:
    """Return what a later population's `scores` must beat, if stagnation is to be detected."""
    if not (plan.settings.stagnation or plan.problem.stop.when):
        return None
    hypervolume = fronts.compute_hypervolume(scores, plan.fitness, state.reference_point) or 0.0
    minima = scores.min(axis=0).tolist()
    return minima[0], -hypervolume, sum(minima)

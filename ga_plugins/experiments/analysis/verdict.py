"""The verdict and the warnings of a ranking, as text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from operator import itemgetter

from ga_plugins.exceptions import spell
from ga_plugins.experiments.analysis.diagnostics import has_premature_convergence
from ga_plugins.experiments.analysis.ranking import Ranking
from ga_plugins.experiments.analysis.statistics import (
    ALPHA,
    compute_min_problem_count,
    compute_min_run_count,
)
from ga_plugins.experiments.analysis.trial_statistics import count_infeasible_trials, round_fitness
from ga_plugins.experiments.records import Design, Row

EXPECTED_STOP_REASONS = ("evaluations", "fitness", "failed", "seconds")
GENERATION_SIZE_SETTINGS = ("population", "algorithm", "improve")
MAX_NAME_COUNT = 4
# Beyond these ratios between two variants, a warning names the difference as a confounder.
MIN_UNIQUE_EVALUATION_RATIO = 0.85
MAX_GENERATION_COUNT_RATIO = 1.5
RUNS_PER_REPORTED_TIE = 3  # a tie is reported if it involves a third of a variant's run count


def format_verdict(ranking: Ranking) -> str:
    """State what the tests of `ranking` show. Without a winner, the axis winners come first."""
    verdict = _format_variant_verdict(ranking)
    clauses = [f"{level} wins the {axis} axis" for axis, level in ranking.axis_winners.items()]
    if not clauses or ranking.winner_index is not None:
        return verdict
    verdict = verdict.replace("No winner:", "No single variant wins:")
    return f"{', and '.join(clauses)}: every variant that could be best has that. {verdict}"


def _format_variant_verdict(ranking: Ranking) -> str:
    if all(trial.error for trial in ranking.all_trials):
        return "Every run failed, so there is no verdict."
    if ranking.winner_index is not None:
        return _format_winner(ranking)
    unbeaten_names = ranking.unbeaten_names
    if len(unbeaten_names) == 1:
        leader_index, *other_indices = ranking.order
        tied_names = [
            ranking.get_variant_name(index)
            for index in other_indices
            if not ranking.beats[leader_index, index]
        ]
        return (
            f"No winner: only {ranking.get_variant_name(leader_index)} is unbeaten, but it is not "
            f"significantly different from {_format_names(tied_names)}."
        )
    if len(unbeaten_names) < ranking.variant_count:
        subject = _format_names(unbeaten_names)
    elif insufficient_data := _describe_insufficient_data(ranking):
        return insufficient_data
    else:
        subject = f"the {ranking.variant_count} variants"
    return f"No winner: {subject} are not significantly different, and each could be best."


def _format_winner(ranking: Ranking) -> str:
    winner_name, *other_names = map(ranking.get_variant_name, ranking.order)
    if len(other_names) == 1:
        reason = f"it beats {other_names[0]}"
    elif ranking.design.is_race:
        reason = f"the other {len(other_names)} variants were beaten in the race"
    else:
        reason = f"it beats each of the other {len(other_names)} variants"
    return f"The winner is {winner_name}: {reason}."


def _describe_insufficient_data(ranking: Ranking) -> str | None:
    """Return a verdict if `ranking` has too few runs or problems for any significant result."""
    design = ranking.design
    variant_count = ranking.variant_count
    if ranking.instance is None:
        min_problem_count = compute_min_problem_count(variant_count)
        if design.problem_count >= min_problem_count:
            return None
        unit = "instances" if design.problem_count == len(design.instances) else "functions"
        return (
            f"Too few {unit} for an overall verdict: {variant_count} variants need "
            f"{min_problem_count}, so each of these {design.problem_count} has only its own."
        )
    min_run_count = compute_min_run_count(ALPHA / variant_count)
    if design.run_count >= min_run_count:
        return None
    return (
        f"Too few runs for a verdict: {variant_count} variants need at least {min_run_count} "
        f"each, not {design.run_count}."
    )


def list_warnings(ranking: Ranking) -> list[str]:
    """Return the caveats that a reader needs in order to interpret `ranking`."""
    warnings = list(_iter_run_warnings(ranking))
    if ranking.instance is None:
        return warnings
    if not ranking.design.cpu_seconds_budget:
        rows = ranking.build_variant_rows()
        warnings += _iter_duplicate_warnings(rows)
        warnings += _iter_generation_warnings(rows)
    converged_names = [
        ranking.get_variant_name(index)
        for index in ranking.order
        if has_premature_convergence(ranking.trials_by_variant[index])
    ]
    if converged_names:
        warnings.append(f"The population collapsed early under {_format_names(converged_names)}.")
    if ranking.reference_point:
        point = ", ".join(f"{coordinate:.6g}" for coordinate in ranking.reference_point)
        warnings.append(f"Every hypervolume is measured against the reference point ({point}).")
    elif ranking.instance.goal is None:
        warnings += _iter_tie_warnings(ranking, ranking.instance.is_maximized)
    return warnings


def list_exclusions(design: Design) -> list[tuple[str, str]]:
    """Return the names of what `design` excludes and the reason, grouped by reason."""
    names_by_reason = defaultdict(list)
    for name, reason in design.exclusion_reasons.items():
        names_by_reason[reason].append(name)
    return [(", ".join(names), reason) for reason, names in names_by_reason.items()]


def _iter_run_warnings(ranking: Ranking) -> Iterator[str]:
    """Yield warnings about the runs of `ranking` that failed, stopped early or differ."""
    trials = ranking.all_trials
    for change in ranking.design.accepted_changes:
        yield f"The runs are not all alike. This changed: {change}."
    if error_counts := Counter(trial.error for trial in trials if trial.error):
        yield (
            f"{error_counts.total()} of {len(trials)} runs failed and rank last. "
            f"The most common error: {error_counts.most_common(1)[0][0]}"
        )
    if failure_count := sum(trial.failure_count for trial in trials if not trial.error):
        yield f"{failure_count:,} evaluations failed and were skipped."
    if infeasible_count := count_infeasible_trials(trials):
        yield f"{infeasible_count} of {len(trials)} runs found no feasible solution."
    stop_counts = Counter(
        trial.stop_reason for trial in trials if trial.stop_reason not in EXPECTED_STOP_REASONS
    )
    if stop_counts:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in stop_counts.items())
        yield f"{stop_counts.total()} runs stopped before the budget was spent ({reasons})."
    if ranking.design.is_truncated:
        yield "The runs had a larger budget, and an algorithm that adapts to its budget used that."


def _iter_duplicate_warnings(variant_rows: Sequence[Row]) -> Iterator[str]:
    """Yield a warning if the fractions of duplicates in `variant_rows` differ widely."""
    rows = [row for row in variant_rows if row["repeats"] is not None]
    if not rows:
        return
    lowest = min(rows, key=itemgetter("repeats"))
    highest = max(rows, key=itemgetter("repeats"))
    if 1 - highest["repeats"] < MIN_UNIQUE_EVALUATION_RATIO * (1 - lowest["repeats"]):
        yield (
            f"Duplicates may decide this: {highest['name']} spends {highest['repeats']:.0%} of its "
            f"evaluations on solutions that it had already evaluated, and {lowest['name']} "
            f"{lowest['repeats']:.0%}. With {spell('cache', True)} they are free."
        )


def _iter_generation_warnings(variant_rows: Sequence[Row]) -> Iterator[str]:
    """Yield a warning if `variant_rows` of one generation size differ in their generations."""
    rows = [row for row in variant_rows if row["generations"] and not row["hits"]]
    sizes = {str([row["settings"].get(name) for name in GENERATION_SIZE_SETTINGS]) for row in rows}
    counts = [row["generations"] for row in rows]
    if len(sizes) == 1 and max(counts) > MAX_GENERATION_COUNT_RATIO * min(counts):
        yield (
            f"The same budget gives from {min(counts):,.0f} to {max(counts):,.0f} generations, "
            "because a child that no operator modifies is not evaluated."
        )


def _iter_tie_warnings(ranking: Ranking, is_maximized: bool) -> Iterator[str]:
    """Yield a warning if many runs of `ranking` tie at the best fitness under `is_maximized`."""
    sign = -1 if is_maximized else 1
    costs = [
        (sign * fitness, trial)
        for trial in ranking.all_trials
        if (fitness := trial.feasible_fitness) is not None
    ]
    best_cost = min((round_fitness(cost) for cost, _ in costs), default=None)
    tied_trials = [trial for cost, trial in costs if round_fitness(cost) == best_cost]
    variant_indices = {trial.variant_index for trial in tied_trials}
    run_indices = {trial.run_index for trial in tied_trials}
    # With one seed, variants can tie just because none improved on their initial population.
    if len(variant_indices) < 2 or len(run_indices) < 2:
        return
    if len(tied_trials) < ranking.design.run_count / RUNS_PER_REPORTED_TIE:
        return
    tied_fitnesses = [trial.fitness or 0.0 for trial in tied_trials]
    goal = min(tied_fitnesses) if is_maximized else max(tied_fitnesses)
    advice = f"add {spell('stop_fitness', goal)}"
    if len(ranking.design.instances) > 1:  # the option would set one goal for all of them
        advice = "make it this instance's goal."
    yield (
        f"{len(tied_trials)} runs tie at {goal:.10g}, which may be the optimum. To rank them by "
        f"the evaluations that they needed, {advice}"
    )


def _format_names(names: Sequence[str]) -> str:
    """Join `names` with commas and "and", abbreviating a long list."""
    if len(names) > MAX_NAME_COUNT:
        name_count = MAX_NAME_COUNT - 1
        names = [*names[:name_count], f"{len(names) - name_count} others"]
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"

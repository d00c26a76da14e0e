"""Detection of premature convergence from the diagnostics of runs."""

from collections.abc import Sequence

from ga_plugins.experiments.records import Trial
from ga_plugins.reports.collapse import find_collapse_evaluation


def has_premature_convergence(trials: Sequence[Trial]) -> bool:
    """Return whether most of the `trials` that have diagnostics converged prematurely."""
    measured_trials = [trial for trial in trials if trial.diagnostics]
    converged_trials = [trial for trial in measured_trials if _has_converged_early(trial)]
    return len(converged_trials) > len(measured_trials) / 2


def _has_converged_early(trial: Trial) -> bool:
    """Return whether `trial` collapsed early and did not improve in its second half."""
    if trial.hitting_time or not trial.curve:
        return False
    last_improvement_index, _ = trial.curve[-1]
    has_stagnated = last_improvement_index < trial.evaluation_count / 2
    return has_stagnated and bool(
        find_collapse_evaluation(trial.diagnostics, trial.evaluation_count)
    )

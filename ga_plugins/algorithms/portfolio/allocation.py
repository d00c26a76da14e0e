"""Dividing the budget of `auto` among its members, by their measured progress.

The members take turns, in proportion to their weights. A member's weight is its prior, multiplied
by a bonus for its part in the recent improvement of the best solution, and reduced each time that
it restarts without having improved it.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

MAX_BONUS = 5.0
"""The member that improves fastest gets up to this many times its prior, on top of it."""
WINDOW_FRACTION, MIN_WINDOW, WINDOW_PER_GENE = 0.15, 10, 4
"""Progress is measured over this fraction of the evaluations so far, and at least over a few."""
FULL_BONUS_CREDIT = 0.3
"""The bonus fades once the leader has less credit than this."""
SIGNIFICANT_CREDIT = 0.2
FAILURE_EXPONENT = 0.5
ROUNDING = 1e-12


@dataclass
class Account:
    """What one member has cost and achieved."""

    debt: float = 0.0
    """How many more candidates it has had than its weights entitled it to."""
    credit: float = 0.0
    recent_count: float = 0.0
    """Its improvements and its candidates, which both decay with the window."""
    attempt_credit: float = 0.0
    """The credit since its last restart."""
    restart_count: int = 0
    failure_count: int = 0
    """Consecutive restarts without a significant improvement."""
    last_turn_size: int = 1
    estimated_seconds: float = 0.0
    is_retired: bool = False


@dataclass
class Allocator:
    accounts: dict[str, Account]
    gene_count: int
    best_history: list[list[float]] = field(default_factory=list)
    """The evaluation count, violation and cost of each best solution in the window."""
    last_decay_time: int = 0

    def _get_window(self, evaluation_count: int) -> float:
        return max(
            WINDOW_FRACTION * evaluation_count, MIN_WINDOW + WINDOW_PER_GENE * self.gene_count
        )

    def record_best(
        self,
        name: str | None,
        scores: Sequence[float],
        evaluation_count: int,
        min_improvement: float,
    ) -> None:
        """Credit the member `name`, if any, with its part of the improvement in the window.

        The cost must have improved by more than `min_improvement` within the window.
        """
        history = self.best_history
        window_start = evaluation_count - self._get_window(evaluation_count)
        while len(history) > 1 and history[1][0] <= window_start:
            del history[0]
        if (
            name
            and history
            and (history[0][1] > scores[0] or history[0][2] - scores[1] > min_improvement)
        ):
            credit = _compute_credit(history[0][1:], history[-1][1:], scores)
            self.accounts[name].credit += credit
            self.accounts[name].attempt_credit += credit
        history.append([evaluation_count, *scores])

    def record_restarts(self, name: str, restart_count: int) -> None:
        """Count a failure if the member `name` has restarted without a significant improvement."""
        account = self.accounts[name]
        if restart_count > account.restart_count:
            has_succeeded = account.attempt_credit >= SIGNIFICANT_CREDIT
            account.failure_count = 0 if has_succeeded else account.failure_count + 1
            account.restart_count, account.attempt_credit = restart_count, 0.0

    def compute_weights(
        self, priors: Mapping[str, float], evaluation_count: int
    ) -> dict[str, float]:
        """Return the current weight of each member that has an entry in `priors`."""
        decay = math.exp(
            (self.last_decay_time - evaluation_count) / self._get_window(evaluation_count)
        )
        self.last_decay_time = evaluation_count
        for account in self.accounts.values():
            account.credit *= decay
            account.recent_count *= decay
        accounts = {name: self.accounts[name] for name in priors}
        rates = {name: x.credit / (x.recent_count + MIN_WINDOW) for name, x in accounts.items()}
        best_rate = max(rates.values())
        bonus = MAX_BONUS * min(max(x.credit for x in accounts.values()) / FULL_BONUS_CREDIT, 1)
        return {
            name: priors[name]
            * (1 + bonus * rates[name] / best_rate if best_rate else 1)
            / (1 + account.failure_count) ** FAILURE_EXPONENT
            for name, account in accounts.items()
        }

    def choose_member(
        self, weights: Mapping[str, float], busy_names: Collection[str]
    ) -> str | None:
        """Return the member that would be first to earn a turn as long as its last one."""
        waiting_times = {
            name: (self.accounts[name].debt + self.accounts[name].last_turn_size) / weight
            for name, weight in weights.items()
            if name not in busy_names
        }
        return min(waiting_times, key=waiting_times.__getitem__, default=None)

    def charge_turn(self, name: str, candidate_count: int, weights: Mapping[str, float]) -> None:
        """Charge the member `name` for `candidate_count`, and entitle each to its share of them."""
        total_weight = sum(weights.values())
        for other, weight in weights.items():
            self.accounts[other].debt -= candidate_count * weight / total_weight
        account = self.accounts[name]
        account.debt += candidate_count
        account.recent_count += candidate_count
        account.last_turn_size = candidate_count


def _compute_credit(
    oldest: Sequence[float], previous: Sequence[float], new: Sequence[float]
) -> float:
    """Return the fraction of the improvement from `oldest` to `new` that came after `previous`."""
    column = 0 if new[0] < previous[0] else 1
    improvement = previous[column] - new[column]
    if not improvement > ROUNDING * abs(new[column]):
        return 0.0
    if (column == 0 and new[0] == 0) or (column == 1 and oldest[0] != new[0]):
        return 1.0  # The costs before it became feasible say nothing about the scale.
    total_improvement = oldest[column] - new[column]
    return improvement / total_improvement if math.isfinite(total_improvement) else 1.0

"""What `ga_termination` returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ga_plugins.exceptions import PluginError, truncate_repr


@dataclass(frozen=True, kw_only=True)
class Stop:
    """Stop rules. The first one met ends the run.

    `fitness` is a goal, `stagnation` a number of generations without improvement, and `when`
    a function of the run's `Progress`.
    """

    fitness: float | None = None
    generations: int | None = None
    evaluations: int | None = None
    seconds: float | None = None
    local_searches: int | None = None
    stagnation: int | None = None
    when: Callable[[Any], object] | None = None

    def __post_init__(self) -> None:
        if self.when is not None and not callable(self.when):
            raise PluginError(f"Stop(when=) must be a function, got {truncate_repr(self.when)}.")

    def to_settings(self) -> dict[str, object]:
        """Return the rules, except `when`, by the names of their settings."""
        rules = {name: rule for name, rule in vars(self).items() if name != "when"}
        return {"stop_fitness": rules.pop("fitness"), **rules}

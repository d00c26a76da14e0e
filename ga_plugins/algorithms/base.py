"""`Algorithm`, the way to write a generational genetic algorithm."""

from collections.abc import Sized
from typing import TYPE_CHECKING, ClassVar

from ga_plugins.algorithms.method import SearchMethod
from ga_plugins.algorithms.optimizer import StateData
from ga_plugins.exceptions import PluginError

if TYPE_CHECKING:
    from ga_plugins.algorithms.engines.base import Engine

VARIATION = frozenset({"population", "crossover", "mutation", "cxpb", "mutpb"})


class Algorithm(SearchMethod):
    """Makes one generation from the last. The fields of a dataclass subclass are its parameters.

    An instance serves one run. Its methods must not change the population that they receive.
    """

    uses = VARIATION | {"selection"}
    uses_only_engine_rng: ClassVar[bool] = False
    """Whether it never draws from the global generators, which then need not be saved for it."""
    state: StateData = {}  # noqa: RUF012
    """Arrays and plain data that a resumed run needs. Assign a new dict, and never edit this."""
    converged = False
    """Set it to True to end the run."""
    convergence_reason = "converged"
    """The stop reason of a run that ends so."""

    def start[P: Sized](self, engine: Engine[P]) -> P:
        """Return the first population, scored by `engine`."""
        return engine.score(engine.first(engine.size))

    def step[P: Sized](self, engine: Engine[P], population: P) -> P:
        """Return the generation after `population`, made and scored by `engine`."""
        raise PluginError(f"The algorithm {self.name} must define step(self, engine, population).")

"""What `Algorithm` and `Optimizer` have in common: how they are named, configured and checked."""

from collections.abc import Callable
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from ga_plugins.exceptions import UnsupportedProblemError
from ga_plugins.genomes.base import Genome

if TYPE_CHECKING:
    from ga_plugins.algorithms.plan import Plan


class Environment(NamedTuple):
    """What a search method may need to complete its parameters."""

    create_method: Callable[[str], SearchMethod]
    """Build another method from its label, such as "simple:elites=1"."""
    default_classic_label: str
    count_workers: Callable[[], int]


class SearchMethod:
    """A value of the `algorithm` setting. The fields of a dataclass subclass are its parameters."""

    name: ClassVar[str]
    uses: frozenset[str] = frozenset()
    """The search settings that it reads. A user who gives any other gets an error."""
    supports_pending: ClassVar[bool] = False
    """Whether it can produce more candidates while earlier ones have no scores yet."""
    state_version: int = 1
    """Increment it when `state` changes. An older run then restarts from its evaluations."""
    deap_only: str | None = None
    """Why the array engine cannot run it, if it cannot."""
    has_exclusive_variation: bool = False
    """Whether a child is crossed or mutated but never both, so that cxpb + mutpb <= 1."""

    def resolve_parameters(self, environment: Environment) -> SearchMethod:
        """Complete the parameters that depend on `environment`, and return the method to run."""
        return self

    def defaults(self, genome: Genome, objectives: int) -> dict[str, object]:
        """Return its preferred settings for `genome` and a count of `objectives`.

        They override the genome's preferences, and the problem's override them.
        """
        return {}

    def culls(self, population: int) -> bool:
        """Return whether, at this `population` size, its selection discards individuals."""
        return False

    def count_children(self, population: int) -> int:
        """Return the count of children in one generation of this `population` size."""
        return population

    def check(self, plan: Plan) -> None:
        """Call `require` for each condition that `plan` must meet."""

    def require(self, condition: object, requirement: str, received: str = "") -> None:
        """Refuse the run unless `condition` holds.

        `requirement` completes "The algorithm needs ...", and `received` shows the actual values.
        """
        if not condition:
            suffix = f", got {received}" if received else ""
            raise UnsupportedProblemError(f"The algorithm {self.name} needs {requirement}{suffix}.")

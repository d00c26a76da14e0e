"""`auto`: an optimizer made of optimizers, among which it divides the budget."""

import math
import zlib
from dataclasses import dataclass, field

from ga_plugins.algorithms.guarded import guard_optimizer
from ga_plugins.algorithms.method import Environment, SearchMethod
from ga_plugins.algorithms.optimizer import (
    Context,
    Optimizer,
    Results,
    StateData,
    dump_fields,
    load_fields,
)
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.allocation import Account, Allocator
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.linkage import Linkage
from ga_plugins.algorithms.portfolio.members import MEMBERS, Member, Traits, measure_traits
from ga_plugins.algorithms.portfolio.pareto_ga import ParetoGA
from ga_plugins.algorithms.portfolio.random_search import RandomSearch
from ga_plugins.algorithms.portfolio.reevaluation import Race
from ga_plugins.algorithms.portfolio.restarting_ga import RestartingGA
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.exceptions import InputError, UnsupportedProblemError, format_unknown_name, note
from ga_plugins.genomes.base import Batch, Genes

NAME_SEPARATOR = "+"
MAX_BATCH = 100_000
INCLUDED_PRIOR = 0.5
"""The prior of the included optimizers together, relative to that of all the other members."""
DETECTION_PRIOR = 8.0
"""The prior of `linkage` while it detects interactions, relative to that of all members."""
MIN_AFFORDABLE_CANDIDATES = 30
MAX_RECOMMENDATIONS = 2
CLIMB_EVALUATIONS_PER_GENE, SHORT_CLIMB_PER_GENE, MAX_SHORT_CLIMB = 15, 0.15, 15
TURN_FRACTION, MAX_TURN_SIZE = 0.01, 50
"""A turn lasts for at least this fraction of the evaluations so far."""
NEGLIGIBLE_NOISE, DOMINANT_NOISE = 1e-9, 1e-5
"""Relative to the spread of the initial sample. In between, noise matters more and more."""
NOISE_MARGIN = 10
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE, SAMPLE_BUDGET_DIVISOR = 3, 10, 5
NOISE_DETECTION_EVALUATIONS = 100
"""Until then, members that do not run yet observe too, as noise may still call for them."""


@dataclass
class AutoState:
    pending_members: dict[int, str] = field(default_factory=dict)
    current_member: str | None = None
    turn_size: int = 0
    weights: dict[str, float] = field(default_factory=dict)
    """As of the start of the current turn."""
    best_history: list[list[float]] = field(default_factory=list)
    last_decay_time: int = 0
    initial_spread: float = 0.0
    """The difference between the median and the best cost of the initial sample."""
    improvement_count: int = 0
    restart_count: int = 0


@dataclass
class Auto(BuiltinOptimizer):
    """Chooses the optimizers itself. It asks for `batch` solutions at once (0: the workers).

    `include` adds optimizers by name and `exclude` removes members. Join several names with +.
    """

    name = "auto"
    supports_pending = tests_noise = True
    member_name = "auto"
    state_version = 3
    batch: int = 0
    include: str = ""
    exclude: str = ""

    def resolve_parameters(self, environment: Environment) -> SearchMethod:
        self.batch = self.batch_size = self.batch or environment.count_workers()
        member_names = [member.optimizer_class.name for member in MEMBERS]
        for name in _split_names(self.exclude):
            if name not in member_names:
                raise InputError(format_unknown_name("member of auto", name, member_names))
        self._included: list[Optimizer] = []
        for name in _split_names(self.include):
            method = environment.create_method(name)
            if not isinstance(method, Optimizer) or isinstance(method, Auto):
                raise InputError(
                    f"auto:include= requires an Optimizer other than auto, got {name!r}."
                )
            self._included.append(method)
        versions = [(x.optimizer_class.name, x.optimizer_class.state_version) for x in MEMBERS]
        versions += [(optimizer.name, optimizer.state_version) for optimizer in self._included]
        self.state_version = zlib.crc32(repr([Auto.state_version, versions]).encode())
        return self

    def check(self, plan: Plan) -> None:
        requirement = f"a batch of 1 to {MAX_BATCH:,}"
        self.require(1 <= self.batch <= MAX_BATCH, requirement, f"batch={self.batch}")
        for optimizer in self._included:
            requirement = "included optimizers that do not read the mutation setting"
            self.require("mutation" not in optimizer.uses, requirement, optimizer.name)
            optimizer.check(plan)

    def setup(self, context: Context) -> None:
        super().setup(context)
        context.is_batched = self.batch > 1
        if not self.variation.mutate and context.genome.size > 1:
            note("This genome has no mutation, so solutions are drawn at random. Add ga_mutation.")
        traits = self._measure_traits()
        self.initial_sample_size = _choose_sample_size(traits)
        self._members = self._create_members(traits)
        for member in self._members.values():
            member.setup(context)
        self._observers = [(name, x) for name, x in self._members.items() if x.is_observer]
        self._fallback = RandomSearch()
        self._fallback.setup(context)
        self.state: AutoState = AutoState()
        self._allocator = Allocator(
            {name: Account() for name in self._members}, context.genome.size
        )
        self._prior_inputs: object = None

    def _measure_traits(self) -> Traits:
        return measure_traits(self.context, self.cube, self.variation)

    def _create_members(self, traits: Traits) -> dict[str, Optimizer]:
        """Return, by name, the members that support the problem and that it might call for."""
        excluded_names = _split_names(self.exclude)
        possible_traits = [
            traits._replace(is_noisy=is_noisy, is_constrained=is_constrained)
            for is_noisy in (False, True)
            for is_constrained in (False, True)
        ]
        members: dict[str, Optimizer] = {}
        for member in MEMBERS:
            name = member.optimizer_class.name
            is_useful = member.is_applicable(traits) and any(
                map(member.get_weight, possible_traits)
            )
            if name in excluded_names or not is_useful:
                continue
            optimizer = member.create_optimizer(traits)
            try:
                optimizer.check(self.context.plan)
            except UnsupportedProblemError:
                continue
            members[name] = optimizer
        return members | {f"included {x.name}": guard_optimizer(x) for x in self._included}

    def _update_priors(self) -> None:
        context = self.context
        inputs = context.budget, context.is_noisy, context.is_constrained, self._is_rugged()
        if inputs != self._prior_inputs:
            self._prior_inputs, self._traits = (
                inputs,
                self._measure_traits()._replace(is_rugged=inputs[-1]),
            )
        noise_relevance = self._estimate_noise_relevance()
        accounts, priors = self._allocator.accounts, {}
        for member in MEMBERS:
            name = member.optimizer_class.name
            if name in accounts and self._is_active(member):
                priors[name] = member.compute_prior(
                    self._traits, context.evaluation_count, noise_relevance
                )
        linkage = self._members.get(Linkage.name)
        if isinstance(linkage, Linkage) and linkage.is_detecting and priors.get(Linkage.name):
            priors[Linkage.name] = DETECTION_PRIOR * sum(priors.values())
        included_prior = INCLUDED_PRIOR * (sum(priors.values()) or 1) / (len(self._included) or 1)
        priors |= {f"included {optimizer.name}": included_prior for optimizer in self._included}
        self._priors = {
            name: x for name, x in priors.items() if x and not accounts[name].is_retired
        }

    def _is_rugged(self) -> bool:
        """Return whether a climb from random solutions has had time to end, and was short."""
        context, gene_count = self.context, self.context.genome.size
        return (
            context.evaluation_count > CLIMB_EVALUATIONS_PER_GENE * gene_count
            and self.state.improvement_count
            < min(SHORT_CLIMB_PER_GENE * gene_count, MAX_SHORT_CLIMB)
            and not context.plan.start
        )

    def _is_active(self, member: Member) -> bool:
        """Return whether `member` is within its limits of failures and of estimated CPU time."""
        name = member.optimizer_class.name
        account, optimizer = self._allocator.accounts[name], self._members[name]
        assert isinstance(optimizer, BuiltinOptimizer)
        if account.failure_count >= member.failure_limit:
            return False
        if not member.get_time_limit:
            return True
        reserve = MIN_AFFORDABLE_CANDIDATES * optimizer.estimate_candidate_seconds()
        time_limit = member.get_time_limit(self._traits) / (1 + account.failure_count)
        return account.estimated_seconds + reserve < time_limit

    def _estimate_noise_relevance(self) -> float:
        """Return 0 for noise that a search can ignore, and 1 for noise that it cannot."""
        context, spread = self.context, self.state.initial_spread
        if not context.is_noisy:
            return 0.0
        if not (0 < context.noise_level < math.inf and 0 < spread < math.inf):
            return 1.0
        excess = math.log(context.noise_level / spread / NEGLIGIBLE_NOISE)
        return min(max(excess / math.log(DOMINANT_NOISE / NEGLIGIBLE_NOISE), 0), 1)

    def _choose_member(self) -> str | None:
        """Continue the current turn, or begin the next."""
        state, allocator, count = self.state, self._allocator, self.context.evaluation_count
        busy_names = [
            x for x in state.pending_members.values() if not self._members[x].supports_pending
        ]
        if name := state.current_member:
            min_turn_size = min(TURN_FRACTION * count, MAX_TURN_SIZE)
            if self.context.plan.settings.improve:  # One candidate costs many evaluations.
                min_turn_size = 0
            if (
                state.turn_size < min_turn_size
                and name not in busy_names
                and not allocator.accounts[name].is_retired
            ):
                return name
            allocator.charge_turn(name, state.turn_size, state.weights)
        self._update_priors()
        state.weights = allocator.compute_weights(self._priors, count) if self._priors else {}
        state.current_member, state.turn_size = (
            allocator.choose_member(state.weights, busy_names),
            0,
        )
        return state.current_member

    def ask(self, count: int) -> Batch:
        state = self.state
        while name := self._choose_member():
            member, account = self._members[name], self._allocator.accounts[name]
            if isinstance(member, Race):
                member.nominate_solutions(self.recommend(), self.get_population())
            if len(batch := member.ask(count)):
                state.turn_size += len(batch)
                if isinstance(member, BuiltinOptimizer):
                    account.estimated_seconds += len(batch) * member.estimate_candidate_seconds()
                state.pending_members[self.context.request_id] = name
                self.member_name = member.name
                return batch
            if name in state.pending_members.values():  # It waits for its pending candidates.
                break
            account.is_retired = True
        self.member_name = self._fallback.name
        return self._fallback.ask(count)

    def tell(self, results: Results) -> None:
        name = self.state.pending_members.pop(results.request_id, None)
        context = self.context
        if results.has_new_best and context.objective_count == 1:
            if name != RestartingGA.name:  # Its success must not end the state that favours it.
                self.state.improvement_count += 1
            min_improvement = 0.0
            if context.is_noisy:  # A lucky score is no progress.
                min_improvement = NOISE_MARGIN * context.noise_level or math.inf
            self._allocator.record_best(
                name, self.best.scores, context.evaluation_count, min_improvement
            )
        if name:
            member = self._members[name]
            member.tell(results)
            if isinstance(member, BuiltinOptimizer) and member.state:
                self._allocator.record_restarts(name, member.restart_count)

    def observe(self, results: Results) -> None:
        context, allocator = self.context, self._allocator
        if not self.state.weights and context.objective_count == 1:  # The initial sample.
            allocator.best_history = [[context.evaluation_count, *self.best.scores]]
            median = context.elite[len(context.elite) // 2]
            self.state.initial_spread = abs(median.costs[0] - self.best.costs[0])
        is_early = context.evaluation_count <= NOISE_DETECTION_EVALUATIONS or not self.state.weights
        for name, member in self._observers:
            if is_early or name in self.state.weights:
                member.observe(results)

    def recommend(self) -> list[Genes]:
        """Return those of the members with the most weight, and then the winner of the race."""
        weights = self.state.weights
        names = sorted(weights.keys() - {Race.name}, key=lambda name: (-weights[name], name))
        genes = [genes for name in names for genes in self._members[name].recommend()]
        race = self._members.get(Race.name)
        return genes[:MAX_RECOMMENDATIONS] + (race.recommend() if race else [])

    def get_population(self) -> list[EvaluatedIndividual] | None:
        front = self._members.get(ParetoGA.name)
        return front.get_population() if front else None

    def dump_state(self) -> StateData:
        allocator = self._allocator
        self.state.best_history = allocator.best_history
        self.state.last_decay_time = allocator.last_decay_time
        return {
            "schedule": super().dump_state(),
            "accounts": {name: dump_fields(x) for name, x in allocator.accounts.items()},
            "members": {name: member.dump_state() for name, member in self._members.items()},
        }

    def load_state(self, data: StateData) -> None:
        super().load_state(data["schedule"])
        self._allocator.best_history = self.state.best_history
        self._allocator.last_decay_time = self.state.last_decay_time
        for name, member in self._members.items():
            load_fields(self._allocator.accounts[name], data["accounts"][name], self.name)
            member.load_state(data["members"][name])


def _choose_sample_size(traits: Traits) -> int:
    size = traits.gene_count + MIN_SAMPLE_SIZE if traits.is_numeric else MAX_SAMPLE_SIZE
    if traits.has_local_search:
        return 2
    return max(
        min(size, 3 * MAX_SAMPLE_SIZE, traits.budget // SAMPLE_BUDGET_DIVISOR),
        min(MIN_SAMPLE_SIZE, traits.budget),
    )


def _split_names(names: str) -> list[str]:
    return [name.strip() for name in str(names).split(NAME_SEPARATOR) if name.strip()]

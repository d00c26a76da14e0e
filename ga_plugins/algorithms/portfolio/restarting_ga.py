"""`ga`: a genetic algorithm that restarts with a larger population when it stalls."""

from dataclasses import dataclass, field

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer, get_scores
from ga_plugins.algorithms.portfolio.variation import sample_candidates, select_by_tournament
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch

MIN_POPULATION, MAX_POPULATION = 3, 500
TOURNAMENT_SIZE, NOISY_TOURNAMENT_SIZE = 2, 3
STALL_LIMIT_PER_INDIVIDUAL, STALL_LIMIT_PER_GENE = 15, 2


@dataclass
class RestartingGAState:
    population_size: int
    population: list[EvaluatedIndividual] = field(default_factory=list)
    stall_count: int = 0
    restart_count: int = 0


class RestartingGA(BuiltinOptimizer):
    """A genetic algorithm without duplicates, which doubles its population when it stalls.

    Under noise the children replace their parents, so that no lucky score can last.
    """

    name = "ga"
    uses = frozenset({"population"})
    supports_pending = True

    def __init__(self, population_size: int = 0, starts_from_elite: bool = True) -> None:
        self._population_size, self._starts_from_elite = population_size, starts_from_elite

    def check(self, plan: Plan) -> None:
        self.require_single_objective(plan)

    def setup(self, context: Context) -> None:
        super().setup(context)
        size = self._population_size or max(context.plan.size, MIN_POPULATION)
        self.state: RestartingGAState = RestartingGAState(size)

    def ask(self, count: int) -> Batch:
        state, context = self.state, self.context
        size = state.population_size
        if self._starts_from_elite and not state.population and not state.restart_count:
            state.population = context.elite[:]
        if len(state.population) < size // MIN_POPULATION:
            return sample_candidates(context, max(count, size))
        if context.is_noisy:
            parents = select_by_tournament(
                state.population, max(count, size), NOISY_TOURNAMENT_SIZE
            )
        else:
            parents = select_by_tournament(state.population, max(count, size // 2), TOURNAMENT_SIZE)
        return self.variation.create_children(parents)

    def tell(self, results: Results) -> None:
        state, genome = self.state, self.context.genome
        parents, size = state.population, state.population_size
        individuals = [*results, *parents]  # The children come first, so that they win ties.
        if self.context.is_noisy:
            state.population = sorted(individuals[:size], key=get_scores)
            return
        keys = genome.compute_keys([individual.genes for individual in individuals])
        distinct = dict(zip(keys, individuals, strict=True)).values()
        state.population = survivors = sorted(distinct, key=get_scores)[:size]
        if len(parents) < len(survivors) or survivors[-1].scores < parents[-1].scores:
            state.stall_count = 0
        else:
            state.stall_count += len(results)
        if (
            state.stall_count
            > STALL_LIMIT_PER_INDIVIDUAL * size + STALL_LIMIT_PER_GENE * genome.size
        ):
            restart_count = state.restart_count + 1
            self.state = RestartingGAState(
                min(2 * size, MAX_POPULATION), restart_count=restart_count
            )

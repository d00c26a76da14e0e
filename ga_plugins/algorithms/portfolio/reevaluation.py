"""The member of `auto` that evaluates known solutions again, to rank them under noise."""

import math
from dataclasses import dataclass, field

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer, get_feasible_cost, get_scores
from ga_plugins.core.scores import EvaluatedIndividual
from ga_plugins.genomes.base import Batch, Genes, Rows, convert_to_list

MAX_CONTENDERS = 12
CONTENDERS_PER_ROUND = 4
MIN_ROUND_SIZE = 8
MIN_FEASIBLE_DRAWS = 8
CONFIDENCE_STANDARD_ERRORS = 2.0


@dataclass
class RaceState:
    contenders: list[EvaluatedIndividual] = field(default_factory=list)
    costs: list[list[float]] = field(default_factory=list)
    """For each contender, its costs since it entered the race."""
    nominee: EvaluatedIndividual | None = None
    """The best individual since the last round."""
    restart_count: int = 0


class Race(BuiltinOptimizer):
    """Race the solutions that look best, and recommend the lowest upper confidence bound.

    With several objectives it evaluates random members of the front again.
    """

    name = "re-evaluation"
    supports_pending = True

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: RaceState = RaceState()
        self._front: list[EvaluatedIndividual] | None = None

    def observe(self, results: Results) -> None:
        if self.context.is_noisy and self.context.objective_count == 1:
            best, nominee = min(results, key=get_scores), self.state.nominee
            if nominee is None or best.scores < nominee.scores:
                self.state.nominee = best

    def _index_contenders(self) -> dict[bytes, int]:
        keys = self.context.genome.compute_keys([x.genes for x in self.state.contenders])
        return {key: index for index, key in enumerate(keys)}

    def nominate_solutions(
        self, recommendations: list[Genes], front: list[EvaluatedIndividual] | None
    ) -> None:
        """Before an `ask`, receive the `recommendations` of the members, or the current `front`."""
        self._front = front
        for genes in recommendations[:1]:
            self._add_contender(genes)

    def _add_contender(self, genes: Genes) -> None:
        """Enter `genes`, in place of the worst contender if the race is full."""
        state = self.state
        [key] = self.context.genome.compute_keys([genes])
        if state.contenders and key in self._index_contenders():
            return
        if len(state.contenders) >= MAX_CONTENDERS:
            worst = int(self._compute_bounds(CONFIDENCE_STANDARD_ERRORS).argmax())
            del state.contenders[worst], state.costs[worst]
        state.contenders.append(EvaluatedIndividual(genes, ()))
        state.costs.append([])

    @np.errstate(all="ignore")
    def _compute_bounds(self, standard_errors: float) -> Rows:
        samples = [np.array(costs or [-math.inf]) for costs in self.state.costs]
        variances = [sample.var(ddof=1) for sample in samples if len(sample) > 1]
        variances = list(filter(math.isfinite, variances))
        margin = standard_errors * math.sqrt(sum(variances) / max(len(variances), 1))
        return np.array([sample.mean() + margin / math.sqrt(len(sample)) for sample in samples])

    def ask(self, count: int) -> Batch:
        if self.context.objective_count > 1:
            front = self._front or self.context.elite
            rows = self.rng.integers(len(front), size=max(count, MIN_ROUND_SIZE))
            return [self.variation.copy_genes(front[row]) for row in rows]
        self._add_contender((self.state.nominee or self.best).genes)
        order = self._compute_bounds(-CONFIDENCE_STANDARD_ERRORS).argsort(kind="stable")
        chosen = [self.state.contenders[index] for index in order[:CONTENDERS_PER_ROUND]]
        repeat_count = math.ceil(max(count, MIN_ROUND_SIZE) / CONTENDERS_PER_ROUND)
        return [self.variation.copy_genes(contender) for contender in chosen * repeat_count]

    def tell(self, results: Results) -> None:
        if not self.state.contenders:
            return
        indices = self._index_contenders()
        keys = self.context.genome.compute_keys(results.batch)
        for individual, key in zip(results, keys, strict=True):
            if key in indices:
                self.state.costs[indices[key]].append(get_feasible_cost(individual))
        self.state.nominee = None

    def recommend(self) -> list[Genes]:
        bounds = self._compute_bounds(CONFIDENCE_STANDARD_ERRORS)
        finite = np.flatnonzero(np.isfinite(bounds))
        if self.context.is_constrained and len(finite):  # A few feasible draws may be luck.
            counts = np.array([len(self.state.costs[index]) for index in finite])
            finite = finite[counts >= min(counts.max(), MIN_FEASIBLE_DRAWS)]
        if not len(finite):
            return []
        return [convert_to_list(self.state.contenders[finite[bounds[finite].argmin()]].genes)]

"""`linkage`: a search that learns which discrete genes interact, and changes them together."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, pairwise

import numpy as np

from ga_plugins.algorithms.optimizer import Context, Results, StateData, dump_fields, load_fields
from ga_plugins.algorithms.plan import Plan
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.linkage_detection import DetectionState, LinkageDetection
from ga_plugins.algorithms.portfolio.linkage_pyramid import Pyramid, PyramidState
from ga_plugins.algorithms.portfolio.variation import has_custom_mutation
from ga_plugins.core.scores import LARGE_COST
from ga_plugins.genomes.base import Batch, Genome, Rows
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.vector import Vector

DISCRETE_KINDS = ("bits", "ints", "text")
MAX_GENES, MAX_VALUES = 2000, 1000
FIRST_RESTART_CLIMBER_COUNT = 4
"""`restart_count` grows when so many climbers have finished, and then each time that doubles."""
FINISHED_PER_CLIMBER, MAX_CLIMBERS = 8, 16
"""Concurrent climbers save CPU time, and cost few evaluations once the pyramid is large."""
BASE_CANDIDATE_SECONDS, CANDIDATE_SECONDS_PER_GENE = 4e-5, 3e-7


class ValueIndices:
    """Converts between genes and rows with the index of the value of each variable gene."""

    def __init__(self, genome: Genome) -> None:
        self._is_mixed = isinstance(genome, Mixed)
        self._blocks = [block for block in _get_blocks(genome) if isinstance(block, Vector)]
        self._lows, highs = np.array([x for block in self._blocks for x in block.iter_bounds()]).T
        self._columns = np.flatnonzero(highs > self._lows)
        self._ranges = list(pairwise(accumulate([block.n for block in self._blocks], initial=0)))
        self.option_counts: Rows = (highs - self._lows + 1)[self._columns]

    def encode(self, batch: Batch) -> Rows:
        rows = [list(chain.from_iterable(genes)) for genes in batch] if self._is_mixed else batch
        return np.asarray((np.asarray(rows) - self._lows).take(self._columns, axis=1))

    def decode(self, rows: Rows) -> Batch:
        genes = np.zeros((len(rows), len(self._lows)), np.int64)
        genes[:, self._columns] = rows
        genes += self._lows
        if not self._is_mixed:
            return genes.astype(self._blocks[0].dtype)
        return [[row[start:stop] for start, stop in self._ranges] for row in genes.tolist()]


@dataclass
class LinkageState:
    base: list[int] = field(default_factory=list)
    """The value indices of the solution that the detection perturbs."""
    pending_offsets: Rows | None = None
    restart_count: int = 0


class Linkage(BuiltinOptimizer):
    """Learns which bits, integers or choices interact, and changes them together.

    If the cost is a sum of terms of a few genes each, it finds the terms and minimizes their sum.
    Otherwise, and afterwards, it runs the parameter-less population pyramid.
    """

    name = "linkage"

    def check(self, plan: Plan) -> None:
        self.require_single_objective(plan)
        genome = plan.genome
        is_discrete = all(
            isinstance(block, Vector) and block.kind in DISCRETE_KINDS
            for block in _get_blocks(genome)
        )
        self.require(is_discrete, "genes that are bits, integers or choices", repr(genome))
        self.require(genome.size <= MAX_GENES, f"at most {MAX_GENES:,} genes", f"{genome.size:,}")
        value_count = int(ValueIndices(genome).option_counts.max(initial=1))
        requirement = f"from 2 to {MAX_VALUES:,} values for its widest gene"
        self.require(1 < value_count <= MAX_VALUES, requirement, f"{value_count:,}")
        self.require(
            not has_custom_mutation(plan), "a problem without its own mutation", "a custom mutation"
        )

    def setup(self, context: Context) -> None:
        super().setup(context)
        self.state: LinkageState = LinkageState()
        self._create_searches(DetectionState(), PyramidState())

    def _create_searches(self, detection: DetectionState, pyramid: PyramidState) -> None:
        option_counts = self._indices.option_counts.tolist()
        self._detection = LinkageDetection(self.context, option_counts, detection)
        self._pyramid = Pyramid(option_counts, self.rng, pyramid)

    @cached_property
    def _indices(self) -> ValueIndices:
        return ValueIndices(self.context.genome)

    @property
    def is_detecting(self) -> bool:
        """Whether it is measuring an additive cost that it expects to solve within the budget.

        It finds no better solution until that ends, so a lack of success says nothing meanwhile.
        """
        return self._detection.state.is_active

    def estimate_candidate_seconds(self) -> float:
        return BASE_CANDIDATE_SECONDS + CANDIDATE_SECONDS_PER_GENE * self.context.genome.size

    def ask(self, count: int) -> Batch:
        state, indices = self.state, self._indices
        if not state.base:
            state.base = indices.encode([self.best.genes])[0].tolist()
            self._detection.start(self.best.scores[1])
            if not self.is_detecting or not self._is_modellable([self.best.scores[1]]):
                self._end_detection()
        if self.is_detecting:
            state.pending_offsets = self._detection.ask(count)
            return indices.decode((state.pending_offsets + state.base) % indices.option_counts)
        climber_count = self._pyramid.state.finished_count // FINISHED_PER_CLIMBER
        return indices.decode(self._pyramid.ask(max(count, min(climber_count, MAX_CLIMBERS))))

    def _is_modellable(self, costs: list[float]) -> bool:
        context = self.context
        is_finite = all(abs(cost) < LARGE_COST for cost in costs)
        return is_finite and not (context.is_constrained or context.is_noisy)

    def _end_detection(self) -> None:
        self._create_searches(DetectionState(is_active=False), self._pyramid.state)
        self._pyramid.add_climber(self._indices.encode([self.best.genes])[0])

    def tell(self, results: Results) -> None:
        state, indices = self.state, self._indices
        rows, scores = indices.encode(results.batch), results.result.scores
        offsets, state.pending_offsets = state.pending_offsets, None
        if offsets is None:
            self._pyramid.tell(rows, scores.tolist())
            finished_count = self._pyramid.state.finished_count
            state.restart_count = (finished_count // FIRST_RESTART_CLIMBER_COUNT).bit_length()
            return
        costs = scores[:, 1].tolist()
        is_unrepaired = ((offsets + state.base) % indices.option_counts == rows).all()
        if is_usable := is_unrepaired and self._is_modellable(costs):
            self._detection.tell(offsets, costs)
        if not (is_usable and self.is_detecting):
            self._end_detection()

    def dump_state(self) -> StateData:
        return super().dump_state() | {
            "detection": dump_fields(self._detection.state),
            "pyramid": dump_fields(self._pyramid.state),
        }

    def load_state(self, data: StateData) -> None:
        data, detection, pyramid = dict(data), DetectionState(), PyramidState()
        load_fields(detection, data.pop("detection"), self.name)
        load_fields(pyramid, data.pop("pyramid"), self.name)
        super().load_state(data)
        self._create_searches(detection, pyramid)


def _get_blocks(genome: Genome) -> list[Genome]:
    return genome.blocks if isinstance(genome, Mixed) else [genome]

"""The `deap` engine for a vectorized fitness: identical runs, on `array.array` individuals.

Such an individual is copied, and transferred to a NumPy array, by one memory copy. A list is
converted gene by gene, which on a long genome takes longer than DEAP's operators.
"""

from array import array
from functools import partial

import numpy as np

from ga_plugins.algorithms.engines.base import BatchEvaluator
from ga_plugins.algorithms.engines.list_engine import ListEngine, ListPopulation
from ga_plugins.algorithms.plan import Plan
from ga_plugins.core.scores import Scores
from ga_plugins.genomes.base import Genes
from ga_plugins.genomes.vector import Vector


class PackedIndividual(array[float]):
    __slots__ = ("fitness",)


def can_pack(plan: Plan) -> bool:
    """Return whether `plan` allows packed genes. A user's operators and genomes require lists."""
    specs = [operator.spec for operator in (plan.crossover, plan.mutation) if operator]
    operators_accept_arrays = all(spec.is_builtin and not spec.adaptive for spec in specs)
    return bool(
        plan.fitness.vectorized and operators_accept_arrays and plan.genome.supports_packed_genes
    )


class PackedEngine(ListEngine):
    genome: Vector

    def __init__(self, plan: Plan, evaluate_batch: BatchEvaluator) -> None:
        assert isinstance(plan.genome, Vector)
        super().__init__(plan, evaluate_batch, partial(PackedIndividual, plan.genome.dtype.char))

    def _evaluate_individuals(self, individuals: ListPopulation) -> Scores:
        original_bytes = b"".join(individuals)
        buffer = bytearray(original_bytes)
        rows = np.frombuffer(buffer, self.genome.dtype).reshape(len(individuals), -1)
        scores = self.evaluate(rows).scores
        if buffer != original_bytes:  # a repair or a local search has changed genes
            for individual, genes in zip(individuals, rows, strict=True):
                np.frombuffer(individual, self.genome.dtype)[:] = genes
        return scores

    def genes(self, population: ListPopulation) -> list[Genes]:
        return [individual.tolist() for individual in population]

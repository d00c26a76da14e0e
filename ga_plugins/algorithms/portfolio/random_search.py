"""`random`: solutions that do not depend on earlier scores."""

from ga_plugins.algorithms.optimizer import Context
from ga_plugins.algorithms.portfolio.base import BuiltinOptimizer
from ga_plugins.algorithms.portfolio.unit_cube import UnitCube
from ga_plugins.algorithms.portfolio.variation import sample_candidates
from ga_plugins.genomes.base import Batch, convert_to_list

BATCH_FRACTION, MAX_BATCH_SIZE, MAX_BATCH_GENES = 0.05, 200, 200_000


class RandomSearch(BuiltinOptimizer):
    """Random solutions, as a baseline."""

    name = "random"
    supports_pending = True

    def ask(self, count: int) -> Batch:
        return sample_random_batch(self.context, count)


def sample_random_batch(context: Context, count: int) -> Batch:
    """Return at least `count` random solutions, and more as the run gets longer."""
    limit = min(MAX_BATCH_SIZE, MAX_BATCH_GENES // context.genome.size)
    batch_size = min(int(BATCH_FRACTION * context.evaluation_count), limit)
    return sample_candidates(context, max(count, batch_size))


def sample_initial_batch(context: Context, count: int) -> Batch:
    """Return the `start` solutions and random ones, `count` in all. Numbers are spread evenly."""
    start = [context.genome.copy(genes) for genes in context.plan.start]
    if (random_count := count - len(start)) <= 0:
        return start
    cube = UnitCube(context.genome)
    if cube.dimension and context.plan.problem.samples_uniformly:
        samples = cube.decode(cube.sample_latin_hypercube(random_count, context.rng))
    else:
        samples = sample_candidates(context, random_count)
    return [*start, *convert_to_list(samples)] if start else samples

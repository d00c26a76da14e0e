"""evosax's SimpleGA in float64, with the whole loop compiled once. It supports only reals."""

import jax
import optax
from evosax.algorithms import SimpleGA
from workloads import BOUNDS, SIGMA

jax.config.update("jax_enable_x64", True)


def evaluate_rosenbrock(genes):
    head, tail = genes[:, :-1], genes[:, 1:]
    return (100.0 * (tail - head * head) ** 2 + (1.0 - head) ** 2).sum(axis=1)


def prepare_run(workload):
    if workload.problem != "rosenbrock":
        return None
    shape = (workload.population_size, workload.gene_count)
    low, high = BOUNDS["rosenbrock"]
    # Its mutation changes every gene, so sigma is scaled to give the same total variance.
    sigma = optax.constant_schedule(SIGMA * workload.gene_mutation_rate**0.5)
    algorithm = SimpleGA(workload.population_size, jax.numpy.zeros(workload.gene_count), sigma)
    params = algorithm.default_params.replace(crossover_rate=0.5)
    key = jax.random.key(1)

    def run_generation(generation, state):
        ask_key, tell_key = jax.random.split(jax.random.fold_in(key, generation))
        children, state = algorithm.ask(ask_key, state, params)
        return algorithm.tell(tell_key, children, evaluate_rosenbrock(children), state, params)[0]

    @jax.jit
    def run_compiled_loop(generations):
        initial_population = jax.random.uniform(key, shape, minval=low, maxval=high)
        state = algorithm.init(
            key, initial_population, evaluate_rosenbrock(initial_population), params
        )
        return jax.lax.fori_loop(0, generations, run_generation, state).fitness.min()

    return lambda generations: float(run_compiled_loop(generations))

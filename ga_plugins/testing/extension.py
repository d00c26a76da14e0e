"""Check an extension: use each of its operators and algorithms in short runs on sample problems."""

import operator
import random
import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple
from zlib import crc32

from ga_plugins.algorithms.optimizer import Optimizer
from ga_plugins.api.functions import create_plugin_source
from ga_plugins.api.run import run
from ga_plugins.core.fitness import Minimize, Pareto
from ga_plugins.exceptions import InputError, RunError, UnsupportedProblemError, note, spell
from ga_plugins.genomes.base import Genes, Genome
from ga_plugins.genomes.bits import Bits
from ga_plugins.genomes.ints import Ints
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.permutation import Permutation
from ga_plugins.genomes.reals import Reals
from ga_plugins.genomes.scalars import Int, Real
from ga_plugins.genomes.subset import Subset
from ga_plugins.genomes.text import Text
from ga_plugins.genomes.tree import Tree
from ga_plugins.operators.binding import REQUIRED, find_incompatibility, get_settable_parameters
from ga_plugins.operators.specs import OperatorSpec
from ga_plugins.plugins.discovery import PluginSource, get_entry_points
from ga_plugins.plugins.manager import PluginManager

NOT_REPRODUCIBLE = "it does not follow the seed. Use the module `random`, or the `rng` argument."
UNSUPPORTED = "it does not support this problem."
ENGINES = ("deap", "array")
POPULATION_SIZE = 12
GENERATION_COUNT = 15
ALGORITHM_EVALUATION_COUNT = 150
"""The budget of an algorithm, whose generations may have any size."""


class Items(Genome):
    """A list of digits whose length varies."""

    kind = "sequence"

    def sample(self) -> Genes:
        return random.choices(range(10), k=random.randint(3, 8))


SAMPLE_BITS = Bits(12)
SAMPLE_REALS = Reals(6, -2, 5)
PRIMARY_GENOMES: list[Genome] = [
    SAMPLE_BITS,
    Ints(8, -3, 9),
    SAMPLE_REALS,
    Permutation(9),
    Text(8),
    Subset(12, 4),
]
# An operator is checked on these only if it is compatible with none of the primary genomes.
FALLBACK_GENOMES: list[Genome] = [
    Items(),
    Tree([operator.add, operator.mul], ["x"], constants=(-1, 1)),
    Mixed(depth=Int(1, 9), rate=Real(0, 1)),
]


class SampleRun(NamedTuple):
    """The problem and the settings of one short run."""

    genome: Genome
    objective_count: int
    settings: Mapping[str, Any]
    engines: tuple[str, ...] = ENGINES


def run_check(check: Callable[[], str | None]) -> str | None:
    """Return the fault that `check` returns or raises, as text, or None if it passes."""
    try:
        return check()
    except (InputError, RunError) as error:
        return str(error)
    except Exception as error:
        return "".join(traceback.format_exception(error, limit=-1)).rstrip()


def run_extension_checks(source: PluginSource) -> dict[str, str | None]:
    """Check the extension `source`. Return the fault, or None, by the name of each check."""
    is_installed = source.name in get_entry_points("extensions")
    extensions = [] if is_installed else [source]
    plugin = source.target() if isinstance(source.target, type) else source.target
    manager = PluginManager()
    manager.register_plugin(plugin, source.name)
    observer_run = SampleRun(SAMPLE_BITS, 1, {"population": 10, "generations": GENERATION_COUNT})
    faults = {"observers": run_check(partial(_check_reproducibility, observer_run, extensions))}
    for subject, sample_runs in _iter_sample_runs(manager):
        subject_faults = {}
        for genome, objective_count, settings, engines in sample_runs:
            suffix = f", {objective_count} objectives" if objective_count > 1 else ""
            check_name = f"{subject}{suffix} on {type(genome).__name__}"
            for engine in engines:
                sample_run = SampleRun(genome, objective_count, {**settings, "engine": engine})
                fault = run_check(partial(_check_reproducibility, sample_run, extensions))
                if fault != UNSUPPORTED:
                    subject_faults[f"{check_name}, {engine} engine"] = fault
        if not subject_faults:
            note(
                f"The {subject} was not tried: it supports no sample problem, or has a parameter "
                f"with no default. Check one of your problems with it, using {spell('extension')}."
            )
        faults |= subject_faults
    return faults


def _iter_sample_runs(manager: PluginManager) -> Iterator[tuple[str, list[SampleRun]]]:
    """Yield the description and the sample runs of each operator and algorithm of `manager`."""
    for spec in manager.operators:
        yield f"{spec.role} {spec.name}", _create_operator_runs(spec)
    for algorithm_class in manager.algorithms:
        settings = {"algorithm": algorithm_class.name, "evaluations": ALGORITHM_EVALUATION_COUNT}
        if "population" in algorithm_class.uses:
            settings["population"] = POPULATION_SIZE
        # An optimizer creates its own genes, so the engine does not affect it.
        engines = ENGINES[:1] if issubclass(algorithm_class, Optimizer) else ENGINES
        sample_runs = [
            SampleRun(genome, objective_count, settings, engines)
            for objective_count in (1, 2)
            for genome in [*PRIMARY_GENOMES, *FALLBACK_GENOMES]
        ]
        yield f"algorithm {algorithm_class.name}", sample_runs


def _create_operator_runs(spec: OperatorSpec) -> list[SampleRun]:
    if REQUIRED in get_settable_parameters(spec).values():
        return []
    objective_count = 2 if getattr(spec, "objectives", None) == "several" else 1
    settings = {
        spec.role: spec.name,
        "population": POPULATION_SIZE,
        "generations": GENERATION_COUNT,
    }
    if spec.role == "selection":
        settings["algorithm"] = "mu-plus-lambda"  # It accepts every selection operator.
    for genomes in (PRIMARY_GENOMES, FALLBACK_GENOMES):
        sample_runs = [
            SampleRun(genome, objective_count, settings)
            for genome in genomes
            if not find_incompatibility(spec, genome, objective_count)
        ]
        if sample_runs:
            return sample_runs
    return []


def _compute_cost(solution: object) -> float:
    return float(crc32(str(solution).encode()))


def _compute_two_costs(solution: object) -> tuple[float, float]:
    return _compute_cost(solution), _compute_cost([solution])


def _check_reproducibility(sample_run: SampleRun, extensions: list[PluginSource]) -> str | None:
    """Execute `sample_run` with `extensions` twice, and compare the evaluations."""
    fitness = (
        Minimize(_compute_cost)
        if sample_run.objective_count == 1
        else Pareto(_compute_two_costs, ["min", "min"])
    )
    problem = create_plugin_source("sample", sample_run.genome, fitness)

    def record_evaluations() -> str:
        result = run(
            problem,
            extensions=extensions,
            progress=False,
            seed=0,
            **sample_run.settings,
        )
        return repr(result.evaluated)

    try:
        first_evaluations = record_evaluations()
        second_evaluations = record_evaluations()
    except UnsupportedProblemError:
        return UNSUPPORTED
    return None if first_evaluations == second_evaluations else NOT_REPRODUCIBLE

"""A problem definition that is independent of the plugin system."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ga_plugins.core.fitness import Fitness
from ga_plugins.core.stop import Stop
from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Genes, Genome, encode_json, overwrite_genes
from ga_plugins.genomes.vector import Vector
from ga_plugins.utils import rng

type Hook = Callable[..., Any] | None

MAX_SAMPLE_ATTEMPTS = 1000
MAX_GENES_REPR_LENGTH = 120


@dataclass(eq=False)
class Problem:
    """A genome, a fitness and hooks. A hook takes keywords, and is None if not implemented."""

    name: str
    genome: Genome
    fitness: Fitness
    stop: Stop = field(default_factory=Stop)
    mutation: Any = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    parameters: Mapping[str, object] = field(default_factory=dict)
    """The problem's parameters, in the form that `run` accepts."""
    working_directory: str | None = None
    """The working directory after the problem was loaded, if loading changed it."""
    repair: Hook = None
    improve: Hook = None
    metrics: Hook = None
    validate: Hook = None
    summary: Hook = None
    plot: Hook = None
    on_generation: Hook = None
    on_finish: Hook = None

    def __post_init__(self) -> None:
        if self.genome.active_when is not None:
            raise PluginError(
                f"when applies only to a part of Mixed, got when="
                f"{truncate_repr(self.genome.active_when)} on the whole genome."
            )
        if self.fitness.vectorized and isinstance(self.genome, Vector):
            self.genome = self.genome.distinguish_equal_labels()

    def require_serializable_genes(self) -> None:
        """Raise PluginError if sampled genes cannot be saved, before any evaluation is spent."""
        with rng.preserve_random_state():
            encode_json(self.genome.dump(self.genome.sample()))

    def get_loader(self) -> Callable[[], Problem]:
        """Return a serializable function that recreates this problem in another process."""
        return lambda: self

    @cached_property
    def has_custom_genome_rules(self) -> bool:
        """Whether the genome has its own repair or validity check."""
        return self.genome.needs_repair or self.genome.needs_fault_check

    @cached_property
    def samples_uniformly(self) -> bool:
        """Whether a uniform design, such as `sample_rows`, can replace calls of `sample`."""
        return self.genome.probe_uniform_sampling()

    @property
    def needs_repair(self) -> bool:
        """Whether children may be invalid despite the operators' guards."""
        return self.repair is not None or self.has_custom_genome_rules

    def sample_genes(self) -> Genes:
        """Return random genes. With custom genome rules, sample until the genes are valid."""
        genes: Genes = self.genome.sample()
        if not self.has_custom_genome_rules:
            return genes
        for _ in range(MAX_SAMPLE_ATTEMPTS):
            genes = list(self.genome.copy(genes))
            self.genome.repair(genes)
            if not (fault := self.genome.fault(genes)):
                return genes
            genes = self.genome.sample()
        raise PluginError(
            f"sample() of {self.genome!r} returned only invalid genes in "
            f"{MAX_SAMPLE_ATTEMPTS} attempts: {fault}."
        )

    def repair_genes(self, genes: Genes) -> str | None:
        """Repair `genes` in place, and return the fault that remains, if any."""
        genome = self.genome
        genome.repair(genes)
        if self.repair:
            exposed_genes = genome.expose_genes(genes)
            repaired_genes = self.repair(genes=exposed_genes)
            if repaired_genes is None:  # the hook modified its argument in place
                repaired_genes = exposed_genes
            overwrite_genes(genes, self.validate_genes(repaired_genes, "ga_repair"))
        return genome.fault(genes)

    def validate_genes(self, hook_result: object, hook_name: str) -> Genes:
        """Convert `hook_result` to genes, or raise a PluginError that names `hook_name`."""
        genome = self.genome
        try:
            genes: Genes = genome.copy(genome.receive_genes(hook_result))
            if fault := genome.fault(genes):
                genome.repair(genes)
                # Genes that violate only a custom rule are no error of the hook. They rank last.
                fault = genome.fault(genes) and genome.find_builtin_fault(genes)
        except (TypeError, ValueError) as error:
            fault = str(error)
        if fault:
            accepts_solutions = genome.is_value_equal_to_genes or genome.kind == "mixed"
            hint = "" if accepts_solutions else " The genome's encode() turns a value into genes."
            genes_repr = truncate_repr(hook_result, MAX_GENES_REPR_LENGTH)
            raise PluginError(f"{hook_name} gave invalid genes, {genes_repr}: {fault}.{hint}")
        return genes

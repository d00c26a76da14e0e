"""A list of variable length."""

from collections.abc import Callable, Iterable, Mapping

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Condition, Genes, Genome, Individual
from ga_plugins.genomes.conditions import Part, get_condition
from ga_plugins.genomes.count_range import CountRange, format_count_range, parse_count_range
from ga_plugins.genomes.mixed import Mixed
from ga_plugins.genomes.scalar_genome import ScalarGenome
from ga_plugins.genomes.scalars import Choice, Int, Real
from ga_plugins.genomes.vector import MAX_GENES
from ga_plugins.utils.rng import get_random

MAX_SAMPLE_ATTEMPTS = 1000


class ListOf(Genome, builtin=True):
    """A list of solutions of `element`. `length` is a count, or a range (low, high).

    `element` is an `Int`, a `Real`, a `Choice`, a genome, or a dict of those as for `Mixed`. The
    genes are one list for each element.
    """

    kind = "list"

    def __init__(
        self,
        element: Part | Mapping[str, Part],
        length: CountRange,
        *,
        when: Condition | None = None,
    ) -> None:
        super().__init__(when=when)
        if isinstance(element, Mapping):
            element = Mixed(**element)
        if not isinstance(element, Int | Real | Choice | Genome):
            raise PluginError(
                "ListOf's element must be an Int, a Real, a Choice, a genome or a dict of those, "
                f"got {truncate_repr(element)}."
            )
        if condition := get_condition(element):
            raise PluginError(
                f"ListOf's element must have no condition, got when={truncate_repr(condition)}. "
                "Pass when to ListOf itself."
            )
        self.element = element if isinstance(element, Genome) else ScalarGenome(element)
        self.min_length, self.max_length = parse_count_range(
            length, 0, MAX_GENES // self.element.size, "ListOf's length"
        )
        if self.max_length == 0:
            raise PluginError(f"ListOf's length must allow at least 1 element, got {length!r}.")

    def sample(self) -> Genes:
        length = get_random().randint(self.min_length, self.max_length)
        return [self.sample_element() for _ in range(length)]

    def sample_element(self) -> Genes:
        """Return the genes of a random valid element."""
        element = self.element
        for _ in range(MAX_SAMPLE_ATTEMPTS):
            genes: Genes = element.copy(element.sample())
            element.repair(genes)
            if not (fault := element.fault(genes)):
                return genes
        raise PluginError(
            f"sample() of {element!r} returned only invalid genes in "
            f"{MAX_SAMPLE_ATTEMPTS} attempts: {fault}."
        )

    def decode(self, genes: Genes) -> list[object]:
        return list(map(self.element.decode, genes))

    def encode(self, value: object) -> Genes:
        return self._convert_elements(self.element.encode, value)

    def expose_genes(self, genes: Genes) -> list[object]:
        if isinstance(self.element, ScalarGenome):
            return list(map(self.element.decode, genes))
        return list(map(self.element.expose_genes, genes))

    def receive_genes(self, exposed_genes: object) -> Genes:
        if isinstance(self.element, ScalarGenome):
            return self._convert_elements(self.element.encode, exposed_genes)
        return self._convert_elements(self.element.receive_genes, exposed_genes)

    def _convert_elements(self, convert: Callable[[object], Genes], elements: object) -> Genes:
        """Return the genes that `convert` gives for each of `elements`, as independent copies."""
        if not isinstance(elements, Iterable) or isinstance(elements, str | Mapping):
            raise ValueError("it must be a list")
        return [self.element.copy(convert(element)) for element in elements]

    def fault(self, genes: Genes) -> str | None:
        return self._find_fault(genes, self.element.fault)

    def find_builtin_fault(self, genes: Genes) -> str | None:
        return self._find_fault(genes, self.element.find_builtin_fault)

    def _find_fault(
        self, genes: Genes, find_element_fault: Callable[[Genes], str | None]
    ) -> str | None:
        if not self.min_length <= len(genes) <= self.max_length:
            expected_length = format_count_range(self.min_length, self.max_length)
            return f"it has {len(genes)} elements, not {expected_length}"
        for index, element_genes in enumerate(genes):
            if fault := find_element_fault(element_genes):
                return f"in the element at index {index}, {fault}"
        return None

    def oversized(self, genes: Genes) -> bool:
        return any(map(self.element.oversized, genes))

    def repair(self, genes: Genes) -> None:
        for element_genes in genes:
            self.element.repair(element_genes)

    def apply_builtin_repair(self, genes: Genes) -> None:
        for element_genes in genes:
            self.element.apply_builtin_repair(element_genes)

    def copy(self, genes: Genes) -> Individual:
        return Individual(map(self.element.copy, genes))

    def dump(self, genes: Genes) -> list[object]:
        return list(map(self.element.dump, genes))

    def load(self, data: Genes) -> Genes:
        return list(map(self.element.load, data))

    def get_key_data(self, genes: Genes) -> list[object]:
        if isinstance(self.element, ScalarGenome):
            return list(map(self.element.get_key_data, genes))
        return [key.hex() for key in self.element.compute_keys(genes)]

    @property
    def needs_fault_check(self) -> bool:
        return super().needs_fault_check or self.element.needs_fault_check

    @property
    def needs_repair(self) -> bool:
        return super().needs_repair or self.element.needs_repair

    @property
    def has_custom_mutation(self) -> bool:
        return super().has_custom_mutation or self.element.has_custom_mutation

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxList", "mutation": "mutList", "population": 50, "mutpb": 1.0}

    @property
    def size(self) -> int:
        return (self.min_length + self.max_length + 1) // 2 * self.element.size

    def __repr__(self) -> str:
        length = format_count_range(self.min_length, self.max_length)
        return f"ListOf({self.element!r}, length={length})"

"""One `Int`, `Real` or `Choice` as a genome, so that operators can vary it alone."""

from collections.abc import Iterable

from ga_plugins.genomes.base import Genes, Genome, Individual
from ga_plugins.genomes.scalars import Choice, Int, Real


class ScalarGenome(Genome, builtin=True):
    """The genome of `part`, with one gene. Built-in operators work on its `vector`."""

    kind = "scalar"

    def __init__(self, part: Int | Real | Choice) -> None:
        self.part = part
        self.vector = part.block_type(1, *part.get_gene_bounds())  # type: ignore[call-arg]

    def sample(self) -> Genes:
        return self.vector.sample()

    def decode(self, genes: Genes) -> object:
        [gene] = genes
        return self.part.decode(gene)

    def encode(self, value: object) -> Genes:
        return [self.part.encode(value)]  # type: ignore[arg-type]

    def fault(self, genes: Genes) -> str | None:
        return self.vector.fault(genes) and f"it is not a value of {self.part!r}"

    def repair(self, genes: Genes) -> None:
        self.vector.repair(genes)

    def copy(self, genes: Genes) -> Individual:
        return Individual(genes)

    def dump(self, genes: Genes) -> Genes:
        return genes[:]

    def load(self, data: Genes) -> Genes:
        return list(data)

    def expose_genes(self, genes: Genes) -> list[object]:
        return [self.decode(genes)]

    def receive_genes(self, exposed_genes: Iterable[object]) -> Genes:
        return [gene for value in exposed_genes for gene in self.encode(value)]

    def get_key_data(self, genes: Genes) -> object:
        [gene] = genes
        return self.part.canonicalize_gene(gene) if self.part.has_aliases else gene

    def defaults(self) -> dict[str, object]:
        return self.vector.defaults()

    @property
    def size(self) -> int:
        return 1

    def __repr__(self) -> str:
        return repr(self.part)

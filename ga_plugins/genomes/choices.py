"""A vector of categorical genes."""

from collections.abc import Iterable

from ga_plugins.exceptions import PluginError
from ga_plugins.genomes.base import Condition, Genes
from ga_plugins.genomes.ints import Ints
from ga_plugins.genomes.labels import find_label_index, read_labels
from ga_plugins.genomes.vector import Shape
from ga_plugins.utils.values import convert_to_json


class Unordered(Ints, builtin=True):
    """Indices into lists of options. They have no order, so the operators for text apply."""

    kind = "text"

    def defaults(self) -> dict[str, object]:
        return super().defaults() | {"mutation": "mutUniformInt"}


class Choices(Unordered, builtin=True):
    """One of the `options` for each element of a `shape`. A gene is an index into `options`."""

    def __init__(
        self, options: Iterable[object], shape: Shape, *, when: Condition | None = None
    ) -> None:
        self.labels = self.options = read_labels(options, "The options of Choices")
        if not self.options:
            raise PluginError(f"Choices requires at least one option, got {self.options}.")
        super().__init__(shape, 0, len(self.options) - 1, when=when)

    def decode(self, genes: Genes) -> Genes:
        return self._nest_items([self.options[gene] for gene in genes])

    def encode(self, value: Iterable[object]) -> Genes:
        return [find_label_index(option, self.options) for option in self._flatten_solution(value)]

    def __repr__(self) -> str:
        return f"Choices({convert_to_json(self.options)}, {self._shown})"

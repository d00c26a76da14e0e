"""A division of items into groups."""

from collections.abc import Iterable, Mapping
from itertools import chain, islice
from numbers import Integral

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Condition, Genes, Genome, Individual
from ga_plugins.genomes.count_range import CountRange, format_count_range, parse_count_range
from ga_plugins.genomes.labels import read_labels
from ga_plugins.genomes.permutation import Permutation
from ga_plugins.utils.rng import get_random
from ga_plugins.utils.values import convert_to_json

type Groups = list[list[int]]


class Partition(Genome, builtin=True):
    """A list of non-empty lists that holds each of the `items`, or of 0..n-1, once.

    `groups` is the count of lists, or a range (low, high). If `ordered`, the order within each
    list is searched too, as for routes. The genes are the same lists, of indices into `items`.
    """

    kind = "partition"

    def __init__(
        self,
        items: int | Iterable[object],
        groups: CountRange,
        ordered: bool = False,
        *,
        when: Condition | None = None,
    ) -> None:
        super().__init__(when=when)
        labels = read_labels(items, "Partition's items") if isinstance(items, Iterable) else None
        item_count = items if labels is None else len(labels)
        if not isinstance(item_count, Integral) or int(item_count) < 1:
            raise PluginError(
                "Partition's items must be a positive count or a non-empty list, "
                f"got {truncate_repr(items)}."
            )
        if not isinstance(ordered, bool):
            raise PluginError(
                f"Partition's ordered must be True or False, got {truncate_repr(ordered)}. "
                "Write a range of groups as a pair, (low, high)."
            )
        self.n = int(item_count)
        self.ordered = ordered
        self.min_groups, self.max_groups = parse_count_range(
            groups, 1, self.n, f"No group is empty, so with {self.n} items Partition's groups"
        )
        self._order = Permutation(labels or self.n)  # the genome of the concatenated groups

    def sample(self) -> Genes:
        generator = get_random()
        group_count = generator.randint(self.min_groups, self.max_groups)
        indices = self._order.sample()
        groups = [[index] for index in indices[:group_count]]
        for index in indices[group_count:]:
            generator.choice(groups).append(index)
        return groups

    def decode(self, genes: Genes) -> Genes:
        return [self._order.decode(group if self.ordered else sorted(group)) for group in genes]

    def encode(self, value: Iterable[Iterable[object]]) -> Genes:
        groups = _convert_to_lists(value)
        indices = iter(self._order.encode(chain.from_iterable(groups)))
        return [list(islice(indices, len(group))) for group in groups]

    def fault(self, genes: Genes) -> str | None:
        if not all(isinstance(group, list) for group in genes):
            return "it must be a list of lists"
        if not all(genes):
            return f"the group at index {genes.index([])} is empty"
        if not self.min_groups <= len(genes) <= self.max_groups:
            expected_count = format_count_range(self.min_groups, self.max_groups)
            return f"it has {len(genes)} groups, not {expected_count}"
        indices = list(chain.from_iterable(genes))
        if len(indices) != self.n:
            return f"it has {len(indices)} items, not {self.n}"
        return self._order.fault(indices)

    def repair(self, genes: Genes) -> None:
        """Remove the empty groups from `genes`."""
        genes[:] = filter(None, genes)

    def copy(self, genes: Genes) -> Individual:
        return Individual([group[:] for group in genes])

    def dump(self, genes: Genes) -> Groups:
        return [group[:] for group in genes]

    def load(self, data: Groups) -> Genes:
        return [list(group) for group in data]

    def receive_genes(self, exposed_genes: object) -> Genes:
        return _convert_to_lists(exposed_genes)

    def get_key_data(self, genes: Genes) -> Groups:
        canonical_indices = self._order.canonical_indices
        if canonical_indices is not None and not self._is_overridden("decode"):
            genes = [canonical_indices[group].tolist() for group in genes]
        return [group if self.ordered else sorted(group) for group in genes]

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxPartition", "mutation": "mutPartition", "population": 30}

    @property
    def size(self) -> int:
        return self.n

    def __repr__(self) -> str:
        items = self.n if self._order.labels is None else convert_to_json(self._order.labels)
        groups = format_count_range(self.min_groups, self.max_groups)
        return f"Partition({items}, {groups}, ordered={self.ordered})"


def _convert_to_lists(groups: object) -> Genes:
    """Return a copy of `groups` as a list of lists, or raise `ValueError`."""
    return [_convert_to_list(group) for group in _convert_to_list(groups)]


def _convert_to_list(items: object) -> Genes:
    if not isinstance(items, Iterable) or isinstance(items, str | Mapping):
        raise ValueError("it must be a list of lists")
    return list(items)

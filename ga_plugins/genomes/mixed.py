"""A genome of named parts, each of a separate type."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import floordiv, truediv
from random import Random
from typing import Any, NamedTuple

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import (
    Batch,
    Condition,
    Genes,
    Genome,
    Individual,
    compute_key,
    convert_to_list,
    encode_json,
)
from ga_plugins.genomes.choices import Unordered
from ga_plugins.genomes.conditions import Part, get_condition, resolve_conditions
from ga_plugins.genomes.ints import Ints
from ga_plugins.genomes.permutation import Permutation
from ga_plugins.genomes.reals import Reals
from ga_plugins.genomes.scalars import Choice, Int, Real
from ga_plugins.genomes.vector import Vector
from ga_plugins.utils import rng
from ga_plugins.utils.values import convert_to_json


class Location(NamedTuple):
    """The position of a part in the genes of `Mixed`."""

    block_index: int
    gene_index: int | None
    """None for a genome, which has the whole block."""


class Requirement(NamedTuple):
    """A part is active only if the gene of a `Choice` is one of `option_indices`."""

    block_index: int
    gene_index: int
    option_indices: frozenset[int]


def _validate_part(name: str, part: object) -> Part:
    if not isinstance(part, Int | Real | Choice | Genome):
        raise PluginError(
            f"The part {name!r} of Mixed must be an Int, a Real, a Choice or a genome "
            f"such as Bits, got {truncate_repr(part)}."
        )
    return part


def _is_out_of_bounds(gene: object, part: Int | Real) -> bool:
    low, high = part.get_gene_bounds()
    return isinstance(gene, int | float) and not low <= gene <= high


def _may_have_aliases(part: Part) -> bool:
    """Return whether `part` makes `Mixed.compute_keys` digest each block separately.

    Saved runs contain those digests, so the result must not change.
    """
    if not isinstance(part, Genome):
        return part.has_aliases
    has_custom_keys = type(part).compute_keys not in (Vector.compute_keys, Genome.compute_keys)
    is_logarithmic = isinstance(part, Reals) and part.is_logarithmic
    if isinstance(part, Permutation) or has_custom_keys or is_logarithmic:
        return True
    return isinstance(part, Vector) and part.canonical_indices is not None


class Mixed(Genome, builtin=True):
    """Named `parts`, each an `Int`, a `Real`, a `Choice` or a genome. The solution is a `dict`.

    The genes are one list per *block*. The scalar parts form one block for each type of gene, and
    each genome is a separate block, so that DEAP's operators apply unchanged.

    A part with `when` is active only for those options of a `Choice` that is active itself. An
    inactive part keeps its genes, but is absent from the solution and from its key.
    """

    kind = "mixed"

    def __init__(self, /, **arguments: Part | Condition) -> None:
        condition = arguments.get("when")
        if isinstance(condition, Mapping):  # otherwise "when" is the name of a part
            super().__init__(when=condition)
            del arguments["when"]
        parts = {name: _validate_part(name, part) for name, part in arguments.items()}
        if not parts:
            raise PluginError("Mixed requires at least one part, such as Mixed(depth=Int(1, 9)).")
        self.parts: dict[str, Part] = dict(parts)
        self.blocks: list[Genome] = []
        self.names: list[list[str]] = []
        scalars = {
            name: part for name, part in parts.items() if isinstance(part, Int | Real | Choice)
        }
        for block_type in (Ints, Reals, Unordered):
            if names := [name for name, part in scalars.items() if part.block_type is block_type]:
                lows, highs = zip(*(scalars[name].get_gene_bounds() for name in names), strict=True)
                self.blocks.append(block_type(len(names), lows, highs))
                self.names.append(names)
        for name, part in parts.items():
            if isinstance(part, Genome):
                self.blocks.append(part)
                self.names.append([name])
        self._choices = {name: part for name, part in parts.items() if isinstance(part, Choice)}
        self._required_options = resolve_conditions(parts)
        self._requirements = {
            self._locate_part(name): [
                Requirement(*self._locate_scalar(choice_name), option_indices)
                for choice_name, option_indices in entries.items()
            ]
            for name, entries in self._required_options.items()
        }

    def _locate_scalar(self, name: str) -> tuple[int, int]:
        block_index = next(index for index, names in enumerate(self.names) if name in names)
        return block_index, self.names[block_index].index(name)

    def _locate_part(self, name: str) -> Location:
        block_index, gene_index = self._locate_scalar(name)
        return Location(block_index, None if isinstance(self.parts[name], Genome) else gene_index)

    @property
    def requirements(self) -> Mapping[Location, list[Requirement]]:
        """For each conditional part, the requirements that must all hold for it to be active."""
        return self._requirements

    def _find_inactive_parts(self, genes: Genes) -> set[str]:
        """Return the names of the parts that are inactive in `genes`."""
        return {
            self.names[location.block_index][location.gene_index or 0]
            for location, requirements in self._requirements.items()
            if any(genes[block][gene] not in indices for block, gene, indices in requirements)
        }

    @cached_property
    def default_genes(self) -> Genes:
        """The genes for a part that has no value: a scalar's midpoint, or a genome's fixed sample.

        They are shared, so copy them before a modification.
        """
        genes: Genes = []
        with rng.preserve_random_state(), rng.use_random(Random(0)):
            rng.seed_globals()
            for block, names in zip(self.blocks, self.names, strict=True):
                if isinstance(block, Vector) and self.parts[names[0]] is not block:
                    divide = truediv if block.kind == "reals" else floordiv
                    genes.append([divide(low + high, 2) for low, high in block.iter_bounds()])
                else:
                    genes.append(block.copy(block.sample()))
                    block.repair(genes[-1])
        return genes

    def _get_default_part_genes(self, name: str) -> Any:
        """Return the gene of the scalar `name` in `default_genes`, or a copy of a genome's."""
        block_index, gene_index = self._locate_part(name)
        block_genes = self.default_genes[block_index]
        if gene_index is None:
            return self.blocks[block_index].copy(block_genes)
        return block_genes[gene_index]

    def _iter_blocks(self, genes: Genes) -> Iterable[tuple[Genome, list[str], Genes]]:
        """Iterate over `(block, part_names, block_genes)` for `genes`."""
        return zip(self.blocks, self.names, genes, strict=True)

    def sample(self) -> Genes:
        return [block.sample() for block in self.blocks]

    def decode(self, genes: Genes) -> dict[str, object]:
        solution: dict[str, object] = dict.fromkeys(self.parts)
        if self._requirements:
            for name in self._find_inactive_parts(genes):
                del solution[name]
        for block, names, block_genes in self._iter_blocks(genes):
            for name, gene in zip(
                names, self._split_block_genes(block, names, block_genes), strict=True
            ):
                if name in solution:
                    solution[name] = self.parts[name].decode(gene)
        return solution

    def _split_block_genes(self, block: Genome, names: list[str], genes: Genes) -> Genes:
        """Split the `genes` of `block` into one entry for each part in `names`."""
        return [genes] if self.parts[names[0]] is block else genes

    def encode(self, value: object) -> Genes:
        """Return the genes of the dict `value`. An entry for an inactive part is ignored."""
        if not isinstance(value, Mapping):
            raise ValueError(f"it must have exactly the keys {', '.join(self.parts)}")
        active_names = self._list_active_names(value)
        if not set(active_names) <= value.keys() <= self.parts.keys():
            raise ValueError(f"it must have exactly the keys {', '.join(active_names)}")
        genes: Genes = []
        for block, names in zip(self.blocks, self.names, strict=True):
            block_genes: Genes = [
                self.parts[name].encode(value[name])
                if name in active_names
                else self._get_default_part_genes(name)
                for name in names
            ]
            genes.append(block_genes[0] if self.parts[names[0]] is block else block_genes)
        return genes

    def _list_active_names(self, solution: Mapping[str, object]) -> list[str]:
        """Return the names of the parts whose conditions `solution` meets."""
        inactive_names: set[str] = set()
        for name, entries in self._required_options.items():
            if not all(
                choice_name in solution
                and choice_name not in inactive_names
                and self._choices[choice_name].encode(solution[choice_name]) in option_indices
                for choice_name, option_indices in entries.items()
            ):
                inactive_names.add(name)
        return [name for name in self.parts if name not in inactive_names]

    def fault(self, genes: Genes) -> str | None:
        if len(genes) != len(self.blocks):
            return f"it has {len(genes)} blocks of genes, not {len(self.blocks)}"
        for block, names, block_genes in self._iter_blocks(genes):
            if fault := block.fault(block_genes):
                if not block.find_builtin_fault(block_genes) and (
                    names[0] in self._find_inactive_parts(genes)
                ):
                    continue  # a subclass's rules do not apply to an inactive part
                for name, gene in zip(names, block_genes, strict=False):
                    if isinstance(part := self.parts[name], Int | Real) and _is_out_of_bounds(
                        gene, part
                    ):
                        return f"{name} is outside {part.low}..{part.high}"
                return f"in {', '.join(names)}, {fault}"
        return None

    def repair(self, genes: Genes) -> None:
        for block, _, block_genes in self._iter_blocks(genes):
            block.repair(block_genes)

    def dump(self, genes: Genes) -> list[object]:
        return [block.dump(block_genes) for block, _, block_genes in self._iter_blocks(genes)]

    def load(self, data: Genes) -> Genes:
        return [block.load(block_genes) for block, _, block_genes in self._iter_blocks(data)]

    def get_key_data(self, genes: Genes) -> list[object]:
        return [
            block.get_key_data(block_genes) for block, _, block_genes in self._iter_blocks(genes)
        ]

    def compute_keys(self, batch: Batch) -> list[bytes]:
        if self._requirements:
            return [self._compute_conditional_key(genes) for genes in convert_to_list(batch)]
        if not any(map(_may_have_aliases, self.parts.values())):
            return super().compute_keys(batch)
        keys_by_block = []
        for index, (block, names) in enumerate(zip(self.blocks, self.names, strict=True)):
            rows = [genes[index] for genes in batch]
            scalars = [part for name in names if not isinstance(part := self.parts[name], Genome)]
            if any(part.has_aliases for part in scalars):
                rows = [
                    [part.canonicalize_gene(gene) for part, gene in zip(scalars, row, strict=True)]
                    for row in rows
                ]
            keys_by_block.append(block.compute_keys(rows))
        return [compute_key(b"".join(keys)) for keys in zip(*keys_by_block, strict=True)]

    def _compute_conditional_key(self, genes: Genes) -> bytes:
        """Return a digest of the parts that are active in `genes`."""
        inactive_parts = self._find_inactive_parts(genes)
        key_data: list[object] = []
        for block, names, block_genes in self._iter_blocks(genes):
            part_genes = self._split_block_genes(block, names, block_genes)
            for name, gene in zip(names, part_genes, strict=True):
                if name in inactive_parts:
                    key_data.append(None)
                elif isinstance(part := self.parts[name], Genome):
                    key_data.append(part.compute_keys([gene])[0])
                else:
                    key_data.append(part.canonicalize_gene(gene))
        return compute_key(encode_json(key_data))

    def copy(self, genes: Genes) -> Individual:
        return Individual(
            [block.copy(block_genes) for block, _, block_genes in self._iter_blocks(genes)]
        )

    def expose_genes(self, genes: Genes) -> dict[str, object]:
        return self.decode(genes)

    def receive_genes(self, exposed_genes: object) -> Genes:
        return self.encode(self._add_activated_parts(exposed_genes))

    def _add_activated_parts(self, solution: object) -> object:
        """Return `solution` with a default value for each active conditional part that it lacks.

        A user's operator or hook may change a `Choice` without supplying the parts that follow.
        """
        if not isinstance(solution, Mapping):
            return solution
        values = {
            name: part._add_activated_parts(value)
            if isinstance(part := self.parts.get(name), Mixed)
            else value
            for name, value in solution.items()
        }
        for name in self._required_options:
            if name not in values:  # `encode` ignores it if it is inactive
                values[name] = self.parts[name].decode(self._get_default_part_genes(name))
        return values

    @property
    def needs_fault_check(self) -> bool:
        return super().needs_fault_check or any(block.needs_fault_check for block in self.blocks)

    @property
    def needs_repair(self) -> bool:
        return super().needs_repair or any(block.needs_repair for block in self.blocks)

    @property
    def has_custom_mutation(self) -> bool:
        return super().has_custom_mutation or any(
            block.has_custom_mutation for block in self.blocks
        )

    def probe_uniform_sampling(self) -> bool:
        blocks_are_uniform = all(block.probe_uniform_sampling() for block in self.blocks)
        return blocks_are_uniform and self._has_builtin_samples()

    def find_builtin_fault(self, genes: Genes) -> str | None:
        if len(genes) != len(self.blocks):
            return Mixed.fault(self, genes)
        if any(
            block.find_builtin_fault(block_genes)
            for block, _, block_genes in self._iter_blocks(genes)
        ):
            return Mixed.fault(self, genes)
        return None

    def apply_builtin_repair(self, genes: Genes) -> None:
        for block, _, block_genes in self._iter_blocks(genes):
            block.apply_builtin_repair(block_genes)

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxMixed", "mutation": "mutMixed", "population": 50}

    @property
    def size(self) -> int:
        return sum(block.size for block in self.blocks)

    def __repr__(self) -> str:
        return f"Mixed({', '.join(map(self._format_part, self.parts))})"

    def _format_part(self, name: str) -> str:
        part = self.parts[name]
        options_by_choice = {
            choice_name: [
                self._choices[choice_name].decode(index)
                for index in sorted(self._required_options[name][choice_name])
            ]
            for choice_name in sorted(get_condition(part) or ())
        }
        suffix = f" when {convert_to_json(options_by_choice)}" if options_by_choice else ""
        return f"{name}={part!r}{suffix}"

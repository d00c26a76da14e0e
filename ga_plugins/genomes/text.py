"""A string of fixed length over an alphabet."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Condition, Genes
from ga_plugins.genomes.gene_serialization import convert_to_ordered_list
from ga_plugins.genomes.vector import Vector


class Text(Vector, builtin=True):
    """`n` characters of an `alphabet`. The solution is a `str`, and each gene is an index."""

    kind = "text"

    def __init__(
        self,
        n: int,
        alphabet: Iterable[str] = "abcdefghijklmnopqrstuvwxyz ",
        *,
        when: Condition | None = None,
    ) -> None:
        characters = list(dict.fromkeys(convert_to_ordered_list(alphabet, "Text's alphabet")))
        if not characters or not all(
            isinstance(item, str) and len(item) == 1 for item in characters
        ):
            raise PluginError(
                f"Text's alphabet must consist of single characters, got {truncate_repr(alphabet)}."
            )
        self.labels = self.alphabet = "".join(characters)
        signed_dtype = np.min_scalar_type(-len(characters) - 1)
        super().__init__(
            self._validate_gene_count(n), 0, len(characters) - 1, signed_dtype, when=when
        )

    @cached_property
    def wide_dtype(self) -> np.dtype:
        # Characters are compared and never added, and narrow rows compare fastest.
        return self.dtype

    def decode(self, genes: Genes) -> str:
        alphabet = self.alphabet
        return "".join([alphabet[gene] for gene in genes])

    def encode(self, value: Iterable[object]) -> Genes:
        genes = []
        for character in value:
            if not isinstance(character, str) or character not in self.alphabet:
                raise ValueError(f"{character!r} is not in the alphabet")
            genes.append(self.alphabet.index(character))
        return genes

    def defaults(self) -> dict[str, object]:
        return {"crossover": "cxUniform", "mutation": "mutUniformInt", "mutpb": 1.0}

    def __repr__(self) -> str:
        return f"Text({self.n}, {self.alphabet!r})"

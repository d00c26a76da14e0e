"""The `Genome` interface, which every individual type implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from hashlib import blake2b
from random import Random
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.equality import encode_state
from ga_plugins.genomes.gene_serialization import deserialize_gene, reject_gene, serialize_gene
from ga_plugins.utils import rng

type Genes = list[Any]
type Rows = NDArray[Any]
type Batch = list[Genes] | Rows
"""The genes of several individuals: a list of them, or an array with one individual per row."""
type Condition = Mapping[str, Any]
"""For the name of each `Choice`, the options for which a part of `Mixed` is active."""

MIN_PROBE_SAMPLES = 2
MAX_PROBE_SAMPLES = 1000
MAX_PROBE_GENES = 100_000
DEFAULT_GENE_COUNT = 10
KEY_BYTES = 16
_MAX_REPR_LENGTH = 60


class Individual(list[Any]):
    """A list of genes with a fitness, as DEAP's operators require."""

    __slots__ = ("__dict__", "fitness", "strategy")
    fitness: Any
    strategy: list[float]  # the step sizes, set by a self-adaptive operator


class Scalar:
    """The base class of `Int`, `Real` and `Choice`: a part of `Mixed` that has one gene."""


class Genome(ABC):
    """An individual type. A subclass must implement only `sample`.

    Operators modify the *genes*, a list. The fitness receives the *solution* that they decode to.
    """

    kind: ClassVar[str] = "custom"
    """Selects the compatible operators. "sequence" allows those that splice or reorder a list."""

    active_when: Condition | None = None
    """The `when` argument: the condition under which it is active as a part of `Mixed`."""

    _builtin_type: ClassVar[type[Genome]]  # the nearest class with builtin=True

    def __init__(self, *, when: Condition | None = None) -> None:
        if when is not None:  # the saved fingerprint of a subclass lists its instance attributes
            self.active_when = when

    def __init_subclass__(cls, builtin: bool = False, **keywords: object) -> None:
        """Register a subclass. `builtin` declares that the engines' fast paths match it."""
        super().__init_subclass__(**keywords)
        if builtin:
            cls._builtin_type = cls

    @abstractmethod
    def sample(self) -> Genes:
        """Return random genes. Draw them with Python's `random`, so that they follow the seed."""

    def decode(self, genes: Genes) -> Any:
        """Return the solution of `genes`. It must share no mutable object with them."""
        return deepcopy(list(genes))

    def encode(self, value: Any) -> Genes:
        """Return the genes of the solution `value`, for the `start` setting."""
        return list(value)

    def fault(self, genes: Genes) -> str | None:
        """Return the reason why `genes` are invalid, or None if they are valid."""
        return None

    def oversized(self, genes: Genes) -> bool:
        """Return whether a child's `genes` exceed a size limit, so that its parent replaces it."""
        return False

    def repair(self, genes: Genes) -> None:  # noqa: B027
        """Repair `genes` in place. This is called before each evaluation."""

    def dump(self, genes: Genes) -> Any:
        """Return `genes` in JSON types, for saved runs and workers."""
        return [serialize_gene(gene, reject_gene) for gene in genes]

    def load(self, data: Any) -> Genes:
        """Return the genes that `dump` converted to `data`."""
        return [deserialize_gene(gene) for gene in data]

    def copy(self, genes: Genes) -> Any:
        """Return an independent copy of `genes`, as an individual."""
        if not isinstance(genes, list):
            raise PluginError(
                f"The genes of {self!r} must be a list, got "
                f"{truncate_repr(genes, _MAX_REPR_LENGTH)}. "
                "decode() can convert them to a set or any other type."
            )
        return Individual(deepcopy(genes[:]))

    def defaults(self) -> dict[str, Any]:
        """Return the default settings for this genome, in the format of `ga_defaults`."""
        if self.kind == "sequence":
            return {"crossover": "cxMessyOnePoint", "mutation": "mutShuffleIndexes"}
        return {}

    def expose_genes(self, genes: Genes) -> Any:
        """Return `genes` in the form that a user's operators and hooks receive."""
        return genes

    def receive_genes(self, exposed_genes: Any) -> Genes:
        """Return the genes of `exposed_genes`. This is the inverse of `expose_genes`."""
        return list(convert_to_list(exposed_genes))

    def compute_keys(self, batch: Batch) -> list[bytes]:
        """Return a digest of each individual in `batch`. Equal solutions have equal digests."""
        return [
            compute_key(encode_json(self.get_key_data(genes))) for genes in convert_to_list(batch)
        ]

    def get_key_data(self, genes: Genes) -> object:
        """Return what `compute_keys` digests: `dump(genes)`, extended to genes of any type."""
        if getattr(self.dump, "__func__", None) is Genome.dump:
            return [serialize_gene(gene, encode_state) for gene in genes]
        return self.dump(genes)

    # Capabilities. A rule in `fault` or `repair` may apply to so few genes that no probe finds it,
    # so an override is always called, by code that gives the same result if it has no effect.
    # A capability that changes the trajectory of a search is decided by a probe.

    def _is_overridden(self, method_name: str) -> bool:
        function = getattr(getattr(self, method_name), "__func__", None)
        return function is not getattr(self._builtin_type, method_name)

    @property
    def needs_fault_check(self) -> bool:
        """Whether `fault` may reject a child of a built-in operator."""
        return self._is_overridden("fault")

    @property
    def needs_repair(self) -> bool:
        """Whether `repair` may change a child of a built-in operator."""
        return self._is_overridden("repair")

    @property
    def supports_packed_genes(self) -> bool:
        """Whether genes may be an `array.array`. Overridden methods always receive lists."""
        return not (self.needs_fault_check or self.needs_repair or self._is_overridden("copy"))

    def get_default_operator(self, role: str) -> object:
        """Return the operator that `defaults` names for `role`, or else the built-in type's."""
        return self.defaults().get(role) or self._builtin_type.defaults(self).get(role)

    @property
    def has_custom_mutation(self) -> bool:
        """Whether `defaults` names another mutation, which is then the only step of a search."""
        builtin_mutation = self._builtin_type.defaults(self).get("mutation")
        return bool(self.get_default_operator("mutation") != builtin_mutation)

    def probe_uniform_sampling(self) -> bool:
        """Return whether a uniform design, such as `sample_rows`, can replace `sample`."""
        return False

    def _has_builtin_samples(self) -> bool:
        """Return whether `sample`, `repair` and `fault` yield the built-in samples of a seed."""
        if not (self._is_overridden("sample") or self.needs_repair or self.needs_fault_check):
            return True
        sample_count = max(MIN_PROBE_SAMPLES, min(MAX_PROBE_SAMPLES, MAX_PROBE_GENES // self.size))
        with rng.use_random(Random(0)):
            expected_samples = [self._builtin_type.sample(self) for _ in range(sample_count)]
        with rng.preserve_random_state(), rng.use_random(Random(0)):
            rng.seed_globals()
            for expected in expected_samples:
                genes = self.copy(self.sample())
                self.repair(genes)
                if self.fault(genes) or list(genes) != expected:
                    return False
        return True

    def find_builtin_fault(self, genes: Genes) -> str | None:
        """Return `fault(genes)` without the rules that a subclass adds."""
        return self._builtin_type.fault(self, genes)

    def apply_builtin_repair(self, genes: Genes) -> None:
        """Call `repair(genes)` without the rules that a subclass adds."""
        self._builtin_type.repair(self, genes)

    @property
    def is_value_equal_to_genes(self) -> bool:
        """Whether the solution, in JSON types, equals the list of genes."""
        return False

    @property
    def size(self) -> int:
        """The typical gene count, which determines default rates and the memory limit."""
        return DEFAULT_GENE_COUNT

    def __repr__(self) -> str:
        return type(self).__name__


Genome._builtin_type = Genome  # type: ignore[type-abstract]


def convert_to_list(genes: Genes | Rows) -> Genes:
    """Return `genes` as a list if it is a NumPy array, and otherwise unchanged."""
    return genes.tolist() if isinstance(genes, np.ndarray) else genes


def overwrite_genes(individual: Genes | Rows, genes: Genes | Rows) -> None:
    """Replace the contents of `individual` with `genes`, in place."""
    if isinstance(individual, np.ndarray):
        individual[:] = genes
    else:
        list.__setitem__(individual, slice(None), genes)  # DEAP's PrimitiveTree rejects [:]


def compute_key(data: bytes) -> bytes:
    """Return the digest of `data` that identifies an individual in caches and saved runs."""
    return blake2b(data, digest_size=KEY_BYTES).digest()


def encode_json(data: object) -> bytes:
    """Encode `data`, which may contain NumPy scalars, as JSON."""
    return msgspec.json.encode(data, enc_hook=_convert_numpy_scalar)


def _convert_numpy_scalar(value: object) -> object:
    if isinstance(value, np.floating):  # item() of a longdouble is a longdouble
        return float(value)
    if isinstance(value, np.integer | np.bool | np.str_):
        return value.item()
    raise PluginError(f"The genome's dump() must return JSON types, got {type(value).__name__}.")

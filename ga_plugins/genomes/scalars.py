"""The parts of `Mixed` that have one gene: `Int`, `Real` and `Choice`."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Integral

import numpy as np

from ga_plugins.exceptions import PluginError, truncate_repr
from ga_plugins.genomes.base import Condition, Scalar
from ga_plugins.genomes.choices import Unordered
from ga_plugins.genomes.equality import find_first_equal_indices
from ga_plugins.genomes.ints import Ints
from ga_plugins.genomes.labels import find_label_index, read_labels
from ga_plugins.genomes.log_scale import decode_logarithm, encode_logarithm
from ga_plugins.genomes.reals import Reals
from ga_plugins.genomes.vector import Vector
from ga_plugins.utils.values import convert_to_json

ROUNDING_MARGIN = 0.5  # a real gene this close to an integer rounds to it
STEP_COUNT_TOLERANCE = 1e-9
STEP_ALIGNMENT_TOLERANCE = 1e-6


def _require_log_flag(class_name: str, log: object) -> None:
    """A step that is passed as the third argument, as to `range`, must not be taken for `log`."""
    if not isinstance(log, bool | np.bool_):
        raise PluginError(
            f"{class_name} requires log to be True or False, got {truncate_repr(log)}. "
            "Pass a step by name, as step=."
        )


@dataclass
class Int(Scalar):
    """An integer from `low` to `high`. With `log`, all orders of magnitude are equally likely.

    With `step`, it is `low` plus a multiple of `step`.
    """

    low: int
    high: int
    log: bool = False
    step: int = 1
    when: Condition | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        Ints(1, self.low, self.high)  # validates the bounds
        _require_log_flag("Int", self.log)
        if self.log and self.low <= 0:
            raise PluginError(f"Int with log=True requires low above 0, got {self.low}.")
        if not isinstance(self.step, Integral) or self.step < 1:
            raise PluginError(
                f"Int requires an integer step of at least 1, got {truncate_repr(self.step)}."
            )
        if self.log and self.step > 1:
            raise PluginError(f"Int with log=True requires step=1, got step={self.step}.")

    @property
    def block_type(self) -> type[Vector]:
        return Reals if self.log else Ints

    def get_gene_bounds(self) -> tuple[float, float]:
        if self.log:
            return math.log(self.low - ROUNDING_MARGIN), math.log(self.high + ROUNDING_MARGIN)
        if self.step > 1:
            return 0, (self.high - self.low) // self.step
        return self.low, self.high

    def decode(self, gene: int) -> int:
        if self.step > 1:
            return int(self.low) + int(gene) * int(self.step)
        return min(max(round(math.exp(gene)), self.low), self.high) if self.log else gene

    def encode(self, value: int) -> float:
        if self.step > 1:
            step_count, remainder = divmod(operator.index(value) - self.low, self.step)
            if remainder:
                raise ValueError(
                    f"{value} is not low={self.low} plus a multiple of step={self.step}"
                )
            return int(step_count)
        return encode_logarithm(operator.index(value)) if self.log else value

    @property
    def has_aliases(self) -> bool:
        """Whether different genes decode to one value."""
        return self.log

    def canonicalize_gene(self, gene: int) -> object:
        """Return a number that is the same for all genes with the value of `gene`."""
        return self.decode(gene) if self.log else gene

    def __repr__(self) -> str:
        log_argument = ", log=True" if self.log else ""
        step_argument = f", step={self.step}" if self.step > 1 else ""
        return f"Int(low={self.low}, high={self.high}{log_argument}{step_argument})"


@dataclass
class Real(Scalar):
    """A float from `low` to `high`. With `log`, all orders of magnitude are equally likely.

    With `step`, it is `low` plus an integer multiple of `step`.
    """

    low: float
    high: float
    log: bool = False
    step: float | None = None
    when: Condition | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        Reals(1, self.low, self.high)  # validates the bounds
        self.low, self.high = float(self.low), float(self.high)
        _require_log_flag("Real", self.log)
        if self.log and self.low <= 0:
            raise PluginError(f"Real with log=True requires low above 0, got {self.low:g}.")
        if self.step is not None and (self.log or not self.step > 0):
            raise PluginError(f"Real with a step requires step > 0 and log=False, got {self!r}.")

    @property
    def block_type(self) -> type[Vector]:
        return Ints if self.step else Reals

    def get_gene_bounds(self) -> tuple[float, float]:
        if self.step:
            return 0, math.floor((self.high - self.low) / self.step + STEP_COUNT_TOLERANCE)
        return self.encode(self.low), self.encode(self.high)

    def decode(self, gene: float) -> float:
        if self.step:  # in decimal arithmetic, three steps of 0.1 equal 0.3
            value = Decimal(str(self.low)) + int(gene) * Decimal(str(self.step))
            return min(float(value), self.high)
        return decode_logarithm(gene, self.low, self.high) if self.log else gene

    def encode(self, value: float) -> float:
        if self.step:
            step_count = (value - self.low) / self.step
            if abs(step_count - round(step_count)) > STEP_ALIGNMENT_TOLERANCE:
                raise ValueError(
                    f"{value} is not low={self.low:g} plus a multiple of step={self.step:g}"
                )
            return round(float(step_count))
        return encode_logarithm(value) if self.log else float(value)

    @property
    def has_aliases(self) -> bool:
        """Whether different genes decode to one value."""
        if self.step:
            return self.step <= 2 * math.ulp(max(abs(self.low), abs(self.high)))
        return self.log

    def canonicalize_gene(self, gene: float) -> float:
        """Return a number that is the same for all genes with the value of `gene`."""
        value = self.decode(gene)
        return round((value - self.low) / self.step) if self.step else value

    def __repr__(self) -> str:
        step_argument = "" if self.step is None else f", step={self.step}"
        return f"Real(low={self.low}, high={self.high}, log={self.log}{step_argument})"


class Choice(Scalar):
    """One of the `options`, which may be any objects.

    With `ordered`, adjacent options are similar, and the search treats the index as an integer.
    """

    def __init__(
        self, options: Iterable[object], ordered: bool = False, *, when: Condition | None = None
    ) -> None:
        if isinstance(options, str):
            raise PluginError(f"Choice requires a list of options, got the string {options!r}.")
        self.options = read_labels(options, "Choice's options")
        if not self.options:
            raise PluginError(f"Choice requires at least one option, got {self.options}.")
        self.ordered, self.when = ordered, when
        self._canonical_indices = find_first_equal_indices(self.options)

    @property
    def block_type(self) -> type[Vector]:
        return Ints if self.ordered else Unordered

    def get_gene_bounds(self) -> tuple[float, float]:
        return 0, len(self.options) - 1

    def decode(self, gene: int) -> object:
        return self.options[gene]

    def encode(self, value: object) -> int:
        return find_label_index(value, self.options)

    def find_option_indices(self, values: Iterable[object]) -> frozenset[int]:
        """Return the index of each option that equals one of `values`, which must be options."""
        genes = {self.canonicalize_gene(self.encode(value)) for value in values}
        return frozenset(
            index for index in range(len(self.options)) if self.canonicalize_gene(index) in genes
        )

    @property
    def has_aliases(self) -> bool:
        """Whether different genes decode to one value."""
        return self._canonical_indices is not None

    def canonicalize_gene(self, gene: int) -> int:
        """Return the index of the first option that equals the one at `gene`."""
        return self._canonical_indices[gene] if self._canonical_indices else gene

    def __repr__(self) -> str:
        ordered_argument = ", ordered=True" if self.ordered else ""
        return f"Choice({convert_to_json(self.options)}{ordered_argument})"

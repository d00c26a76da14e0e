"""The 0/1 knapsack: the most valuable choice of items within a weight limit."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ga_plugins import InputError, Maximize, Operator, Stop, hookimpl, spell
from ga_problems.knapsack.packing import Packing
from ga_problems.knapsack.reader import MAX_ITEMS, FirstColumn, Items, read_knapsack

DEFAULT_ITEMS = 100
GOAL_TOLERANCE = 1e-12  # relative; a sum of floats depends on the order of its terms
MAX_EXACT_STEPS = 100_000_000  # items times capacity, up to which the optimum is computed
MAX_EXACT_CAPACITY = 5_000_000
MAX_EXACT_VALUE = 2**53  # above it, sums of floats are rounded


@dataclass(frozen=True)
class Knapsack:
    """Pack the most value within a weight limit, from random items or those of a file."""

    items: Annotated[int | None, "The number of random items (100 unless given)."] = None
    file: Annotated[Path | None, "A table of items, or `count capacity` above them."] = None
    instance: Annotated[int, "Which set of random items."] = 0
    first: Annotated[FirstColumn | None, "What the file's first column is."] = None
    capacity: Annotated[float | None, "The weight limit, if the file has none."] = None

    @cached_property
    def item_set(self) -> Items:
        if self.file is not None:
            if self.items is not None or self.instance:
                parameter_names = f"{spell('items')} and {spell('instance')} make random items"
                raise InputError(f"{parameter_names}: omit them or {spell('file')}.")
            return read_knapsack(self.file, self.first, self.capacity)
        if self.capacity is not None:
            raise InputError(f"{spell('capacity')} requires {spell('file')}.")
        item_count = DEFAULT_ITEMS if self.items is None else self.items
        if not 1 <= item_count <= MAX_ITEMS:
            raise InputError(f"items must be from 1 to {MAX_ITEMS:,}, got {item_count}.")
        if self.instance < 0:
            raise InputError(f"instance of random items must be at least 0, got {self.instance}.")
        values, weights = np.random.default_rng(self.instance).integers(1, 101, (2, item_count))
        return Items(values.astype(float), weights.astype(float), float(weights.sum() // 4))

    @cached_property
    def optimum(self) -> float | None:
        """The optimum by dynamic programming, or None if that would be slow or inexact."""
        weights, capacity = self.item_set.weights, int(self.item_set.capacity)
        max_capacity = min(MAX_EXACT_STEPS / len(weights), MAX_EXACT_CAPACITY)
        if (weights % 1).any() or capacity > max_capacity:
            return None
        best_values = np.zeros(capacity + 1)
        for value, weight in zip(self.item_set.values, weights.astype(int), strict=True):
            if weight <= capacity:
                best_values[weight:] = np.maximum(
                    best_values[weight:], best_values[: len(best_values) - weight] + value
                )
        return float(best_values[-1]) if best_values[-1] < MAX_EXACT_VALUE else None

    @hookimpl
    def ga_individual(self) -> Packing:
        return Packing(self.item_set)

    @hookimpl
    def ga_fitness(self) -> Maximize:
        return Maximize(Packing(self.item_set).compute_values, vectorized=True)

    @hookimpl
    def ga_mutation(self) -> Operator:
        return Operator(Packing(self.item_set).exchange_items, vectorized=True)

    @hookimpl
    def ga_termination(self) -> Stop:
        goal = self.optimum
        if goal and (self.item_set.values % 1).any():
            goal *= 1 - GOAL_TOLERANCE
        return Stop(fitness=goal, evaluations=100_000)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"population": 100, "compare_evaluations": 20_000}

    @hookimpl
    def ga_summary(self, best: list[int]) -> dict[str, object]:
        weight = float(self.item_set.weights @ best)
        summary: dict[str, object] = {
            "packed": sum(best),
            "weight": weight,
            "capacity": self.item_set.capacity,
        }
        return summary if self.optimum is None else summary | {"optimum": self.optimum}

    @hookimpl
    def ga_plot(self, best: list[int], axes: Any) -> None:
        for bit, label, colour in ((0, "Left", "lightgrey"), (1, "Packed", "C0")):
            is_selected = np.equal(best, bit)
            axes.scatter(
                self.item_set.weights[is_selected],
                self.item_set.values[is_selected],
                c=colour,
                label=label,
            )
        axes.set(xlabel="Weight", ylabel="Value")
        axes.legend()

"""Dawkins's weasel: evolve a random string into a target by single-character mutations."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from operator import ne
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ga_plugins import InputError, Maximize, Operator, Progress, Stop, Text, hookimpl

CHUNK_LENGTH = 255  # the most matches that a uint8 can count, which is NumPy's fastest sum


@dataclass(frozen=True)
class BaseWeasel:
    """The weasel without the `ga_generation` hook, which would slow a corpus run by 10%."""

    target: Annotated[str, "The text to reach."] = "methinks it is like a weasel"
    alphabet: Annotated[str, "The letters to draw from, beside the target's own."] = (
        "abcdefghijklmnopqrstuvwxyz "
    )

    @cached_property
    def genome(self) -> Text:
        if not self.target:
            raise InputError("The target is empty. It must have at least one character.")
        return Text(len(self.target), self.alphabet + self.target)

    @hookimpl
    def ga_individual(self) -> Text:
        return self.genome

    @hookimpl
    def ga_fitness(self) -> Maximize:
        target = np.array(self.genome.encode(self.target), self.genome.dtype)
        chunk_count = math.ceil(len(target) / CHUNK_LENGTH)

        @lru_cache(maxsize=4)
        def get_batch_layout(row_count: int) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
            """Return the target tiled to `row_count` rows, and the flat index of each chunk."""
            chunk_starts = (
                np.arange(row_count)[:, None] * len(target) + np.arange(chunk_count) * CHUNK_LENGTH
            )
            return np.tile(target, (row_count, 1)), chunk_starts.ravel()

        def count_matches(genes: NDArray[np.integer]) -> NDArray[np.float64]:
            targets, chunk_starts = get_batch_layout(len(genes))
            is_match = (genes == targets).view(np.uint8).ravel()
            match_counts: NDArray[np.float64]
            match_counts = np.add.reduceat(is_match, chunk_starts, dtype=np.uint8).astype(float)
            if chunk_count == 1:
                return match_counts
            return match_counts.reshape(-1, chunk_count) @ np.ones(chunk_count)

        return Maximize(count_matches, vectorized=True, noisy=False)

    @hookimpl
    def ga_mutation(self) -> Operator:
        return Operator(self.redraw_one, vectorized=True)

    def redraw_one(self, genes: NDArray[np.integer], rng: np.random.Generator) -> None:
        """Replace one character in each row of `genes` with a uniform draw from `rng`."""
        child_count, length = genes.shape
        # Scaled floats take a third of the time of two calls to rng.integers.
        position_draws, letter_draws = rng.random((2, child_count))
        flat_indices = np.arange(0, genes.size, length) + (position_draws * length).astype(int)
        genes.ravel()[flat_indices] = (letter_draws * len(self.genome.alphabet)).astype(genes.dtype)

    @hookimpl
    def ga_termination(self) -> Stop:
        # About ten times the expected generation count, which also grows with the alphabet.
        max_generations = 1000 + 10 * len(self.target) * (1 + len(self.genome.alphabet) // 100)
        return Stop(fitness=len(self.target), generations=max_generations)

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {"algorithm": "brood:children=100", "compare_evaluations": 1500 * len(self.target)}


@dataclass(frozen=True)
class Weasel(BaseWeasel):
    """Dawkins's weasel: evolve a random string into the target.

    Each string has 100 children (--algorithm brood:children=N), and the best 10 survive
    (--population N).
    """

    lineage: Annotated[bool, "Print the winner's line of descent."] = False

    @hookimpl
    def ga_validate(self, settings: Mapping[str, object]) -> None:
        if not self.lineage:
            return
        if settings["cxpb"]:
            raise InputError(
                f"lineage requires cxpb=0, got {settings['cxpb']}: it follows one parent, and "
                "with a crossover a child has two."
            )
        algorithm, mutation = str(settings["algorithm"]), settings["mutation"]
        if not algorithm.startswith("brood") or mutation != "redraw_one":
            raise InputError(
                "lineage requires algorithm 'brood' and mutation 'redraw_one', got "
                f"{algorithm!r} and {mutation!r}."
            )

    @hookimpl
    def ga_generation(self, progress: Progress) -> None:
        if self.lineage:
            populations = progress.memory.setdefault("survivors", [])
            populations[progress.generation :] = [progress.population]

    @hookimpl
    def ga_summary(self, best: str, memory: Mapping[str, list[list[str]]]) -> dict[str, object]:
        if not self.lineage:
            return {}
        populations = memory.get("survivors", [])
        birth_generation = next(
            (index for index, population in enumerate(populations) if best in population),
            len(populations),
        )
        lineage = [best]
        for population in reversed(populations[:birth_generation]):
            lineage.append(_find_parent(lineage[-1], population))
        return {"lineage": lineage[::-1]}


def _find_parent(child: str, population: list[str]) -> str:
    """Return the string in `population` with the smallest Hamming distance to `child`."""
    return min(population, key=lambda parent: sum(map(ne, parent, child, strict=True)))

"""The travelling salesman: the shortest round trip through all cities."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from ga_plugins import InputError, Minimize, Mutation, Permutation, Stop, hookimpl, spell
from ga_problems.tsp.cities import MAX_CITIES, MIN_CITIES, Cities
from ga_problems.tsp.coordinates import Metric, read_city_table
from ga_problems.tsp.local_search import Tour
from ga_problems.tsp.mutation import NeighbourMutation
from ga_problems.tsp.tsplib import is_tsplib, read_tsplib

DEFAULT_CITIES = 50
PERTURBATION_COUNT = 40  # in one local search
MAX_LOCAL_SEARCH_CITIES = 3_000  # above this, the local search is off by default
SQUARE_SIDE_LENGTH = 10_000  # of the square that contains the random cities


@dataclass(frozen=True)
class TSP:
    """Find the shortest round trip through random cities, or those of a file."""

    cities: Annotated[int | None, "The number of random cities (50 unless given)."] = None
    file: Annotated[Path | None, "A TSPLIB file, or a table of coordinates or distances."] = None
    instance: Annotated[int, "Which set of random cities."] = 0
    metric: Annotated[Metric | None, "What a table's two columns of coordinates hold."] = None

    @cached_property
    def map(self) -> Cities:
        if self.metric is not None and (self.file is None or is_tsplib(self.file)):
            raise InputError(
                f"{spell('metric', self.metric)} requires a table of coordinates as "
                f"{spell('file')}. Random cities and TSPLIB files have their own metric."
            )
        if self.file is not None:
            if self.cities is not None or self.instance:
                parameter_names = f"{spell('cities')} and {spell('instance')} make random cities"
                raise InputError(f"{parameter_names}: omit them or {spell('file')}.")
            if is_tsplib(self.file):
                return read_tsplib(self.file)
            return read_city_table(self.file, self.metric)
        city_count = DEFAULT_CITIES if self.cities is None else self.cities
        if not MIN_CITIES <= city_count <= MAX_CITIES:
            raise InputError(
                f"cities must be from {MIN_CITIES} to {MAX_CITIES:,}, got {city_count}."
            )
        if self.instance < 0:
            raise InputError(f"instance of random cities must be at least 0, got {self.instance}.")
        points = np.random.default_rng(self.instance).uniform(
            0, SQUARE_SIDE_LENGTH, (city_count, 2)
        )
        return Cities(list(range(1, city_count + 1)), "EUC_2D", np.asfortranarray(points))

    @hookimpl
    def ga_individual(self) -> Permutation:
        return Permutation(self.map.labels)

    @hookimpl
    def ga_fitness(self) -> Minimize:
        return Minimize(self.map.compute_tour_lengths, vectorized=True)

    @hookimpl
    def ga_mutation(self) -> Mutation:
        mutation = NeighbourMutation(self.map)
        return Mutation("join_neighbours", mutation.join_neighbours, array=mutation.mutate_rows)

    @hookimpl
    def ga_improve(self, genes: list[int], score: Callable[[list[int]], float]) -> list[int]:
        """Run an iterated local search with 2-opt and Or-opt from `genes`, guided by `score`."""
        tour = Tour(self.map, genes)
        tour.optimize_around(genes)
        best_length = score(tour.order)
        best_order, best_positions = tour.order[:], tour.positions[:]
        for _ in range(PERTURBATION_COUNT):
            tour.optimize_around(tour.swap_random_segments())
            if tour.order == best_order:
                continue
            if (length := score(tour.order)) <= best_length:
                best_length = length
                best_order, best_positions = tour.order[:], tour.positions[:]
            else:
                tour.order[:], tour.positions[:] = best_order, best_positions
        return best_order

    @hookimpl
    def ga_termination(self) -> Stop:
        city_count = len(self.map.labels)
        return Stop(
            evaluations=100_000, local_searches=min(60 + city_count, 250, 500_000 // city_count)
        )

    @hookimpl
    def ga_defaults(self) -> dict[str, object]:
        return {
            "improve": 1.0 if len(self.map.labels) <= MAX_LOCAL_SEARCH_CITIES else 0.0,
            "classic": {"population": 100, "cxpb": 0.5, "mutpb": 0.6, "improve": 0},
            "compare_evaluations": 30_000,
            "compare_improve": 0,
        }

    @hookimpl
    def ga_plot(self, best: list[int | str], axes: Any) -> None:
        indices_by_label = {label: index for index, label in enumerate(self.map.labels)}
        tour = np.array([indices_by_label[label] for label in [*best, best[0]]])
        if self.map.points is None:
            axes.bar(range(1, len(tour)), self.map.compute_distances(tour[:-1], tour[1:]))
            axes.set(xlabel="Edge of the tour", ylabel="Distance")
            return
        horizontal, vertical = self.map.points[tour].T
        if self.map.metric in ("GEO", "SPHERE"):  # the latitude comes first
            horizontal, vertical = vertical, horizontal
        axes.plot(horizontal, vertical, ".-", linewidth=1)
        axes.set_aspect("equal", adjustable="datalim")

"""The mutation of `tsp`, on one tour and on an array of them."""

import random

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ga_problems.tsp.cities import NEIGHBOUR_COUNT, Cities

MAX_SHORT_SEGMENT_LENGTH = 3
SEGMENT_KIND_COUNT = 3
UNKNOWN_NEIGHBOUR = -1


class NeighbourMutation:
    """A mutation that makes a random city adjacent to one of its nearest neighbours."""

    def __init__(self, cities: Cities) -> None:
        self._cities = cities
        city_count = len(cities.labels)
        neighbour_count = min(NEIGHBOUR_COUNT, city_count - 1)
        self._neighbours = np.full((city_count, neighbour_count), UNKNOWN_NEIGHBOUR)

    def join_neighbours(self, tour: list[int]) -> tuple[list[int]]:
        """Reverse or move a segment of `tour` in place, to link its first city to a neighbour."""

        def sample_neighbour_position(position: int) -> int:
            return tour.index(random.choice(self._cities.find_neighbours(tour[position])))

        if random.random() < 0.5:
            tour.reverse()  # the same cycle, so that either edge of the city can change
        start = random.randrange(len(tour))
        tour[:] = tour[start:] + tour[:start]
        end = sample_neighbour_position(0)
        # The segment ends at the neighbour, after a few cities, or before a neighbour of the
        # preceding city, which then closes the gap with a short edge.
        segment_lengths = [
            end,
            random.randint(1, MAX_SHORT_SEGMENT_LENGTH),
            sample_neighbour_position(-1) or 1,
        ]
        segment_length = min(random.choice(segment_lengths), end)
        tour[:end] = tour[segment_length:end] + tour[:segment_length][::-1]
        return (tour,)

    def mutate_rows(
        self, genes: NDArray[np.integer], rows: NDArray[np.integer], rng: np.random.Generator
    ) -> None:
        """Apply the array form of `join_neighbours` to the `rows` of `genes`, using `rng`."""
        row_count, city_count = len(rows), genes.shape[1]
        neighbour_count = self._neighbours.shape[1]
        limits = np.array(
            [
                2,
                city_count,
                SEGMENT_KIND_COUNT,
                MAX_SHORT_SEGMENT_LENGTH,
                neighbour_count,
                neighbour_count,
            ]
        )
        draws = (rng.random((len(limits), row_count)) * limits[:, None]).astype(np.intp)
        directions, starts, segment_kinds, extra_lengths, first_ranks, last_ranks = draws
        tours = genes[rows]
        is_reversed = directions > 0
        tours[is_reversed] = tours[is_reversed, ::-1]
        rotations = sliding_window_view(np.hstack([tours, tours]), city_count, axis=1)
        tours = rotations[np.arange(row_count), starts]

        def find_neighbour_positions(
            position: int, ranks: NDArray[np.integer]
        ) -> NDArray[np.integer]:
            cities = tours[:, position]
            for city in cities[self._neighbours[cities, 0] == UNKNOWN_NEIGHBOUR].tolist():
                self._neighbours[city] = self._cities.find_neighbours(city)
            neighbours = self._neighbours[cities, ranks].astype(genes.dtype)
            return np.asarray((tours == neighbours[:, None]).argmax(axis=1))

        ends = find_neighbour_positions(0, first_ranks)
        gap_closing_lengths = np.maximum(find_neighbour_positions(-1, last_ranks), 1)
        segment_lengths = np.choose(segment_kinds, [ends, extra_lengths + 1, gap_closing_lengths])
        segment_lengths = np.minimum(segment_lengths, ends).astype(genes.dtype)[:, None]
        ends = ends.astype(genes.dtype)[:, None]
        new_starts = ends - segment_lengths
        positions = np.arange(city_count, dtype=genes.dtype)
        is_shifted = (positions >= segment_lengths) & (positions < ends)
        is_destination = (positions >= new_starts) & (positions < ends)
        children = tours.copy()
        children[positions < new_starts] = tours[is_shifted]
        children[is_destination] = tours[:, ::-1][positions >= city_count - segment_lengths]
        genes[rows] = children

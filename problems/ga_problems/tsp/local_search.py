"""Local search on a tour with 2-opt and Or-opt moves."""

import random
from collections.abc import Iterable

from ga_problems.tsp.cities import Cities

MAX_OR_OPT_LENGTH = 3
MAX_SWAP_LENGTH = 30
MIN_RELATIVE_GAIN = 1e-9  # a smaller gain may be a rounding error


class Tour:
    """A mutable tour: `order` maps a position to a city, and `positions` is its inverse."""

    def __init__(self, cities: Cities, order: list[int]) -> None:
        self.order = order[:]
        self.city_count = len(order)
        self.positions = [0] * self.city_count
        for position, city in enumerate(order):
            self.positions[city] = position
        self._distances = cities.distance_rows
        self._find_neighbours = cities.find_neighbours
        self._is_symmetric = cities.is_symmetric
        # Reversing a segment changes its length if the distances are asymmetric.
        self._reversal_options = (False, True) if cities.is_symmetric else (False,)

    def _get_segment(self, start: int, length: int) -> list[int]:
        """Return `length` cities from position `start`, wrapping around."""
        start %= self.city_count
        return (
            self.order[start : start + length]
            + self.order[: max(start + length - self.city_count, 0)]
        )

    def _write_segment(self, start: int, cities: list[int]) -> None:
        """Store `cities` from position `start`, wrapping around."""
        order, positions = self.order, self.positions
        for index, city in enumerate(cities, start % self.city_count - self.city_count):
            order[index], positions[city] = city, index % self.city_count

    def _reverse_segment(self, first: int, last: int) -> None:
        """Reverse the positions `first` to `last`, or their complement if that is shorter."""
        length = (last - first) % self.city_count + 1
        if 2 * length > self.city_count:
            first, length = last + 1, self.city_count - length
        self._write_segment(first, self._get_segment(first, length)[::-1])

    def swap_random_segments(self) -> list[int]:
        """Swap two adjacent segments, and return the cities of the changed edges."""
        max_length = min(MAX_SWAP_LENGTH, (self.city_count - 1) // 2)
        start = random.randrange(self.city_count)
        first_length = random.randint(1, max_length)
        second_length = random.randint(1, max_length)
        total_length = first_length + second_length
        cities = self._get_segment(start - 1, total_length + 1)
        cities += self._get_segment(start + total_length, 1)
        self._write_segment(start, cities[1 + first_length : -1] + cities[1 : 1 + first_length])
        return [cities[index] for index in (0, 1, first_length, first_length + 1, -2, -1)]

    def optimize_around(self, cities: Iterable[int]) -> None:
        """Apply improving moves at `cities`, and at each city that a move affects."""
        pending_cities = dict.fromkeys(cities)
        while pending_cities:
            city = pending_cities.popitem()[0]
            affected_cities = self._try_two_opt(city) if self._is_symmetric else ()
            if affected_cities := affected_cities or self._try_or_opt(city):
                pending_cities.update(dict.fromkeys(affected_cities))

    def _try_two_opt(self, city: int) -> tuple[int, ...]:
        """Apply a 2-opt move that links `city` to a neighbour, and return the affected cities.

        Return an empty tuple if no such move shortens the tour.
        """
        order, positions = self.order, self.positions
        distances, city_count = self._distances, self.city_count
        city_distances, position = distances[city], positions[city]
        for offset in (1 - city_count, -1):  # the successor, then the predecessor
            adjacent = order[position + offset]
            removed_length = city_distances[adjacent]
            for neighbour in self._find_neighbours(city):
                if (gain := removed_length - city_distances[neighbour]) <= 0:
                    break
                partner = order[positions[neighbour] + offset]
                if (
                    gain + distances[neighbour][partner] - distances[adjacent][partner]
                    > MIN_RELATIVE_GAIN * removed_length
                ):
                    if offset == -1:
                        self._reverse_segment(position, positions[partner])
                    else:
                        self._reverse_segment(positions[adjacent], positions[neighbour])
                    return city, adjacent, neighbour, partner
        return ()

    def _try_or_opt(self, last: int) -> tuple[int, ...]:
        """Move a short segment that ends at city `last` next to one of that city's neighbours.

        Return the affected cities, or an empty tuple if no such move shortens the tour.
        """
        order, positions = self.order, self.positions
        distances, city_count = self._distances, self.city_count
        position, last_distances = positions[last], distances[last]
        successor = order[position + 1 - city_count]
        for length in range(1, min(MAX_OR_OPT_LENGTH, city_count - 3) + 1):
            first, predecessor = order[position - length + 1], order[position - length]
            removal_gain = (
                distances[predecessor][first]
                + last_distances[successor]
                - distances[predecessor][successor]
            )
            for neighbour in self._find_neighbours(last):
                if (gain := removal_gain - last_distances[neighbour]) <= 0:
                    break
                neighbour_offset = (positions[neighbour] - position) % city_count
                for is_reversed in self._reversal_options:
                    if is_reversed:  # insert the segment after the neighbour
                        skipped_count = neighbour_offset
                        partner = order[positions[neighbour] + 1 - city_count]
                    else:
                        skipped_count = neighbour_offset - 1
                        partner = order[positions[neighbour] - 1]
                    if (
                        0 < skipped_count < city_count - length
                        and gain + distances[partner][neighbour] - distances[partner][first]
                        > MIN_RELATIVE_GAIN * removal_gain
                    ):
                        self._move_segment(
                            position - length + 1, length, skipped_count, is_reversed
                        )
                        return predecessor, successor, neighbour, partner, first, last
        return ()

    def _move_segment(self, start: int, length: int, skipped_count: int, is_reversed: bool) -> None:
        """Move `length` cities from `start` past `skipped_count` others.

        Reverse the segment if `is_reversed`.
        """
        segment = self._get_segment(start, length)
        if is_reversed:
            segment.reverse()
        if 2 * skipped_count < self.city_count:
            self._write_segment(start, self._get_segment(start + length, skipped_count) + segment)
        else:
            remaining_count = self.city_count - length - skipped_count
            self._write_segment(
                start - remaining_count,
                segment + self._get_segment(start - remaining_count, remaining_count),
            )

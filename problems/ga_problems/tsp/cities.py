"""Cities, and the distances between them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MIN_CITIES = 3
MAX_CITIES = 100_000
MAX_MAGNITUDE = 1e10  # of a coordinate or a distance, so that a tour's length stays exact
MAX_TABLE_CITIES = 1_500  # above this, distances are computed as needed instead of looked up
NEIGHBOUR_COUNT = 8
BLOCK_EDGES = 32_768  # edges per block, so that a block fits in the CPU cache
MAX_LIST_CITIES = 500  # above this, rows of distances are memory views instead of lists
TSPLIB_PI = 3.141592
TSPLIB_EARTH_RADIUS_KM = 6378.388
EARTH_DIAMETER_KM = 12742.0176  # twice the mean radius

type Floats = NDArray[np.float64]


def _compute_squared_distances(origins: Floats, destinations: Floats) -> Floats:
    return np.asarray(
        np.square(origins[0] - destinations[0]) + np.square(origins[1] - destinations[1])
    )


def _convert_geo_to_radians(coordinates: Floats) -> Floats:
    """Convert `coordinates` from TSPLIB's degrees.minutes to radians."""
    degrees = np.trunc(coordinates)
    return np.asarray(TSPLIB_PI * (degrees + 5 * (coordinates - degrees) / 3) / 180)


def _compute_geo_distances(origins: Floats, destinations: Floats) -> Floats:
    """Return TSPLIB's GEO distances in kilometres from `origins` to `destinations`."""
    origins, destinations = _convert_geo_to_radians(origins), _convert_geo_to_radians(destinations)
    # q1, q2 and q3 are the terms of the TSPLIB specification.
    q1 = np.cos(origins[1] - destinations[1])
    q2 = np.cos(origins[0] - destinations[0])
    q3 = np.cos(origins[0] + destinations[0])
    cosine = np.clip(((1 + q1) * q2 - (1 - q1) * q3) / 2, -1, 1)
    return np.asarray(np.floor(TSPLIB_EARTH_RADIUS_KM * np.arccos(cosine) + 1))


def _compute_haversine_distances(origins: Floats, destinations: Floats) -> Floats:
    """Return great-circle kilometres from `origins` to `destinations`, which are in degrees."""
    origins, destinations = np.radians(origins), np.radians(destinations)
    latitude_term, longitude_term = np.sin((origins - destinations) / 2) ** 2
    haversine = latitude_term + np.cos(origins[0]) * np.cos(destinations[0]) * longitude_term
    return np.asarray(EARTH_DIAMETER_KM * np.arcsin(np.sqrt(np.minimum(haversine, 1))))


# Each takes two arrays of points, with the coordinate as the first axis.
TSPLIB_METRICS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "EUC_2D": lambda a, b: np.floor(np.sqrt(_compute_squared_distances(a, b)) + 0.5),
    "CEIL_2D": lambda a, b: np.ceil(np.sqrt(_compute_squared_distances(a, b))),
    "MAN_2D": lambda a, b: np.floor(np.abs(a - b).sum(axis=0) + 0.5),
    "MAX_2D": lambda a, b: np.floor(np.abs(a - b).max(axis=0) + 0.5),
    "ATT": lambda a, b: np.ceil(np.sqrt(_compute_squared_distances(a, b) / 10)),
    "GEO": _compute_geo_distances,
}
UNROUNDED_METRICS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "EXACT": lambda a, b: np.sqrt(_compute_squared_distances(a, b)),
    "SPHERE": _compute_haversine_distances,
}


@dataclass(frozen=True, eq=False)
class Cities:
    """Cities and the distances between them. Methods identify a city by its index in `labels`."""

    labels: list[int] | list[str]  # the numbers or names in the file
    metric: str  # a key of TSPLIB_METRICS or UNROUNDED_METRICS, or EXPLICIT with a `matrix`
    points: Floats | None = None  # a row of two coordinates for each city
    matrix: Floats | None = None

    def compute_distances(
        self, origins: NDArray[np.integer], destinations: NDArray[np.integer]
    ) -> Floats:
        """Return the distance from each of `origins` to the corresponding one of `destinations`."""
        if self.matrix is not None:
            return np.asarray(self.matrix[origins, destinations])
        assert self.points is not None
        distance_function = TSPLIB_METRICS.get(self.metric) or UNROUNDED_METRICS[self.metric]
        return distance_function(
            self.points.T.take(origins, axis=1), self.points.T.take(destinations, axis=1)
        )

    def compute_tour_lengths(self, tours: NDArray[np.integer]) -> Floats:
        """Return the length of the closed tour in each row of `tours`."""
        city_count = len(self.labels)
        block_size = max(1, BLOCK_EDGES // city_count)
        lengths = np.empty(len(tours))
        for start in range(0, len(tours), block_size):
            block = tours[start : start + block_size].astype(np.intp)
            successors = np.concatenate([block[:, 1:], block[:, :1]], axis=1)
            if city_count <= MAX_TABLE_CITIES:
                block *= city_count
                block += successors
                edge_lengths = self._flat_distances.take(block)
            else:
                edge_lengths = self.compute_distances(block, successors)
            lengths[start : start + block_size] = np.einsum("ij->i", edge_lengths)
        return lengths

    def find_neighbours(self, city: int) -> list[int]:
        """Return up to `NEIGHBOUR_COUNT` cities in ascending order of distance from `city`."""
        if city not in self._neighbour_cache:
            other_cities = np.delete(np.arange(len(self.labels)), city)
            distances = self.compute_distances(np.array([city]), other_cities)
            last_rank = min(NEIGHBOUR_COUNT, len(other_cities)) - 1
            radius = np.partition(distances, last_rank)[last_rank]
            candidates = np.flatnonzero(distances <= radius)
            nearest = candidates[distances[candidates].argsort(kind="stable")[:NEIGHBOUR_COUNT]]
            self._neighbour_cache[city] = other_cities[nearest].tolist()
        return self._neighbour_cache[city]

    @cached_property
    def is_symmetric(self) -> bool:
        return self.matrix is None or bool((self.matrix == self.matrix.T).all())

    @cached_property
    def distance_rows(self) -> Sequence[Sequence[float] | Mapping[int, float]]:
        """The distances as `distance_rows[origin][destination]`, for fast scalar lookups."""
        city_count = len(self.labels)
        if city_count > MAX_TABLE_CITIES:
            return [_LazyDistanceRow(self, city) for city in range(city_count)]
        table = self._flat_distances.reshape(city_count, city_count)
        return (
            list(table.tolist()) if city_count <= MAX_LIST_CITIES else [row.data for row in table]
        )

    @cached_property
    def _neighbour_cache(self) -> dict[int, list[int]]:
        return {}

    @cached_property
    def _flat_distances(self) -> Floats:
        indices = np.arange(len(self.labels))
        return self.compute_distances(indices[:, None], indices[None, :]).ravel()


class _LazyDistanceRow(dict[int, float]):
    """The distances from one city, each computed on first access."""

    def __init__(self, cities: Cities, city: int) -> None:
        self._cities, self._origin = cities, np.array([city])

    def __missing__(self, destination: int) -> float:
        distance = self._cities.compute_distances(self._origin, np.array([destination])).item()
        self[destination] = distance
        return distance

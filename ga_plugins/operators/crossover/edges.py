"""Edge recombination, the crossover for permutations that preserves adjacency."""

import numpy as np
from numpy.random import Generator

from ga_plugins.core.fronts import Indices
from ga_plugins.genomes.base import Genes, Rows
from ga_plugins.operators.rows import compute_gene_slots
from ga_plugins.operators.specs import Crossover
from ga_plugins.utils.rng import get_random

MAX_NEIGHBOURS = 4  # two in each parent
# The array form packs a city's priority into one integer. From the high bits to the low, it holds
# the count of unvisited neighbours, a random tie-breaker and the slot. The minimum over the
# neighbours therefore both compares them and identifies the next city.
SLOT_BITS = 32
TIE_BREAKER_BITS = 16
SLOT_MASK = (1 << SLOT_BITS) - 1
NEIGHBOUR_UNIT = 1 << (SLOT_BITS + TIE_BREAKER_BITS)
VISITED_PRIORITY = 1 << 62


def cross_edges(first: Genes, second: Genes) -> tuple[Genes, Genes]:
    """Replace `first` and `second` with tours that are built from the edges of both."""
    first[:], second[:] = _build_tour(first, second), _build_tour(second, first)
    return first, second


def _build_tour(first: Genes, second: Genes) -> Genes:
    """From `first[0]`, follow edges of `first` and `second` to the city with the fewest left."""
    generator = get_random()
    neighbours: list[list[int]] = [[] for _ in first]
    for parent in (first, second):
        for city, next_city in zip(parent, parent[1:] + parent[:1], strict=True):
            if next_city not in neighbours[city]:
                neighbours[city].append(next_city)
                neighbours[next_city].append(city)
    fallback_cities = generator.sample(first, len(first))  # for a city without unvisited neighbours
    tour, visited = [first[0]], {first[0]}
    while len(tour) < len(first):
        options = neighbours[tour[-1]]
        for option in options:
            neighbours[option].remove(tour[-1])
        if options:
            min_degree = min(len(neighbours[option]) for option in options)
            city = generator.choice(
                [option for option in options if len(neighbours[option]) == min_degree]
            )
        else:
            city = fallback_cities.pop()
            while city in visited:
                city = fallback_cities.pop()
        tour.append(city)
        visited.add(city)
    return tour


def _build_adjacency_table(parent_slots: Indices, mate_slots: Indices) -> Indices:
    """Return each slot's neighbours in `parent_slots` and `mate_slots`, padded with a sentinel."""
    sentinel = parent_slots.size
    neighbours = np.full((MAX_NEIGHBOURS, sentinel + 1), sentinel)
    for side, slots in enumerate((parent_slots, mate_slots)):
        neighbours[2 * side][slots] = np.roll(slots, 1, axis=1)
        neighbours[2 * side + 1][slots] = np.roll(slots, -1, axis=1)
    for index in range(1, MAX_NEIGHBOURS):
        is_duplicate = (neighbours[:index] == neighbours[index]).any(axis=0)
        neighbours[index][is_duplicate] = sentinel
    return neighbours


def cross_edges_rows(first: Rows, second: Rows, rng: Generator) -> None:
    """Apply `cross_edges` to all rows of `first` and `second` in lockstep, drawing from `rng`."""
    slots = compute_gene_slots(np.concatenate((first, second)))
    count, length = slots.shape
    sentinel = slots.size
    neighbours = _build_adjacency_table(slots, compute_gene_slots(np.concatenate((second, first))))
    priorities = (neighbours < sentinel).sum(axis=0) * NEIGHBOUR_UNIT + np.arange(sentinel + 1)
    neighbours = neighbours.T.copy()
    is_unvisited = np.ones((count, length), bool)
    tie_breakers = rng.integers(
        1 << TIE_BREAKER_BITS, size=(length, MAX_NEIGHBOURS, count), dtype=np.uint16
    )
    tours = np.empty((length, count), np.intp)
    tours[0] = cities = slots[:, 0]
    for step in range(1, length):
        options = neighbours.take(cities, axis=0).T.copy()
        priorities[cities] = priorities[sentinel] = VISITED_PRIORITY
        is_unvisited.ravel()[cities] = False
        priorities[options] = option_priorities = priorities.take(options) - NEIGHBOUR_UNIT
        option_priorities += tie_breakers[step].astype(np.int64) << SLOT_BITS
        best_priorities = np.minimum.reduce(option_priorities)
        cities = best_priorities & SLOT_MASK
        blocked_rows = (best_priorities > VISITED_PRIORITY // 2).nonzero()[0]
        if blocked_count := len(blocked_rows):  # continue at a random unvisited city
            unvisited = is_unvisited.take(blocked_rows, axis=0).ravel().nonzero()[0]
            unvisited = unvisited.reshape(blocked_count, -1)
            draws = rng.integers(length - step, size=blocked_count)
            next_cities = unvisited[np.arange(blocked_count), draws] % length
            cities[blocked_rows] = blocked_rows * length + next_cities
        tours[step] = cities
    first[:], second[:] = np.split(tours.T % length, 2)


EDGE_RECOMBINATION = Crossover(
    "cxEdgeRecombination",
    cross_edges,
    array=cross_edges_rows,
    fits=["permutation"],
    min_size=2,
    is_builtin=True,
)

"""The features of an exchange in an ordered `Partition`: the edges that it adds and removes.

Each group counts as a route that starts and ends at a depot, which has the index after the items.
"""

from ga_plugins.genomes.partition import Groups
from ga_plugins.operators.mutation.partitions import Exchange


def find_changed_edges(
    groups: Groups, exchange: Exchange, depot: int, is_directed: bool
) -> tuple[list[int], list[int]]:
    """Return the edges that `exchange` adds to `groups` at the ends of its segments, and removes.

    An edge is an index into a square table of the items and `depot`. Unless `is_directed`, both
    directions have one index.
    """
    first_index, first_start, first_stop, second_index, second_start, second_stop, step = exchange
    first = groups[first_index]
    second = groups[second_index] if second_index < len(groups) else []
    first_segment, second_segment = first[first_start:first_stop], second[second_start:second_stop]
    before_first = first[first_start - 1] if first_start else depot
    after_second = second[second_stop] if second_stop < len(second) else depot

    def connect_segments(previous: int, segments: list[list[int]], last: int) -> list[int]:
        edges = []
        for segment in [*segments, [last]]:
            if segment:
                if is_directed or previous < segment[0]:
                    edges.append(previous * (depot + 1) + segment[0])
                else:
                    edges.append(segment[0] * (depot + 1) + previous)
                previous = segment[-1]
        return edges

    if first_index == second_index and first_stop == second_start:
        old_segments = [first_segment, second_segment]
        new_segments = [second_segment[::step], first_segment[::step]]
        removed = connect_segments(before_first, old_segments, after_second)
        added = connect_segments(before_first, new_segments, after_second)
    else:
        after_first = first[first_stop] if first_stop < len(first) else depot
        before_second = second[second_start - 1] if second_start else depot
        removed = connect_segments(before_first, [first_segment], after_first)
        removed += connect_segments(before_second, [second_segment], after_second)
        added = connect_segments(before_first, [second_segment[::step]], after_first)
        added += connect_segments(before_second, [first_segment[::step]], after_second)
    for edge in added[:]:
        if edge in removed:
            added.remove(edge)
            removed.remove(edge)
    return added, removed

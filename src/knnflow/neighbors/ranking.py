"""Rank a shortlist in float64. This step alone decides the answer."""

from typing import NamedTuple

import numpy as np

from knnflow.neighbors.compiling import Floats, Integers, inlined, shared
from knnflow.neighbors.distances import distance, tie_limit
from knnflow.neighbors.lanes import count_bits, filled, load, store
from knnflow.neighbors.points import END, Classes, Points, add_classes

_LANES = 16
_SHORT = 192  # Up to here, comparing all pairs in vectors beats a sort that branches.


class Ranking(NamedTuple):
    """Rows and their distances from one query."""

    distances: Floats
    rows: Integers


def new_ranking(room: int) -> Ranking:
    """Space for `room` rows, and for reading whole vectors."""
    return Ranking(np.empty(room + _LANES), np.empty(room + _LANES, np.int64))


@inlined
def measure(points: Points, query: Floats, found: Ranking, size: int) -> None:
    """Fill in the distances of the first `size` rows."""
    for i in range(size):
        found.distances[i] = distance(points.metric, query, points.values[found.rows[i]])


@inlined
def has_copies(points: Points, ranked: Ranking, size: int) -> bool:
    """Whether any of the first `size` rows is repeated in the table."""
    repeated = False
    if len(points.distinct) < len(points.values):
        for i in range(size):
            repeated |= points.next_copy[ranked.rows[i]] != END
    return repeated


@inlined
def add_copies(points: Points, ranked: Ranking, size: int, wanted: int, full: Ranking) -> int:
    """List the rows, copies included, that may be among those wanted. Gives their number.

    Gives 0 if there is no room for them.
    """
    count = 0
    for i in range(size):
        if count >= wanted and ranked.distances[i] > ranked.distances[i - 1]:
            break
        row, stop = ranked.rows[i], count + wanted
        while row != END and count < stop:
            if count == len(full.rows) - _LANES:
                return 0
            full.distances[count], full.rows[count] = ranked.distances[i], row
            count, row = count + 1, points.next_copy[row]
    return count


@inlined
def count_within(
    points: Points, classes: Classes, ranked: Ranking, size: int, listed: Floats, counts: Integers
) -> None:
    """Count, by class, every row up to the end of the last listed distance's ties."""
    limit = -1.0
    for length in listed:
        limit = tie_limit(length) if length > limit else limit
    for i in range(size):
        if ranked.distances[i] <= limit:
            add_classes(counts, points.next_copy, classes, ranked.rows[i])


@shared
def sort(found: Ranking, size: int, ranked: Ranking) -> None:
    """Order the first `size` rows by distance, and equal distances by row."""
    if size <= _SHORT:
        _sort_by_counting(found, size, ranked)
    else:
        _heapsort(found, size, ranked)


@inlined
def _sort_by_counting(found: Ranking, size: int, ranked: Ranking) -> None:
    """A row's place is the number of rows that are nearer; equals then shuffle along."""
    store(found.distances, size, filled(np.inf, _LANES))
    for i in range(size):
        ranked.rows[i] = END
    for i in range(size):
        length, row, place = found.distances[i], found.rows[i], 0
        for start in range(0, size, _LANES):
            place += count_bits(load(found.distances, start, _LANES) < length)
        while ranked.rows[place] != END:
            other = ranked.rows[place]
            ranked.rows[place], row = min(row, other), max(row, other)
            place += 1
        ranked.distances[place], ranked.rows[place] = length, row


@inlined
def _heapsort(heap: Ranking, size: int, ranked: Ranking) -> None:
    for i in range(size // 2 - 1, -1, -1):
        _sink(heap, size, i, heap.distances[i], heap.rows[i])
    for i in range(size):
        ranked.distances[i], ranked.rows[i] = heap.distances[0], heap.rows[0]
        last = size - 1 - i
        _sink(heap, last, 0, heap.distances[last], heap.rows[last])


@inlined
def _sink(heap: Ranking, size: int, place: int, length: float, row: int) -> None:
    distances, rows = heap
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _before(distances[child + 1], rows[child + 1], distances[child], rows[child])
        if _before(length, row, distances[child], rows[child]):
            break
        distances[place], rows[place], place = distances[child], rows[child], child
    distances[place], rows[place] = length, row


@inlined
def _before(length: float, row: int, other_length: float, other_row: int) -> bool:
    return (length < other_length) | (length == other_length) & (row < other_row)

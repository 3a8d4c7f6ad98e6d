"""Rank a shortlist in float64. This step alone decides the answer."""

from typing import NamedTuple

import numpy as np

from knnflow.neighbors.compiling import Floats, Integers, inlined, shared
from knnflow.neighbors.distances import distance, tie_limit
from knnflow.neighbors.lanes import count_bits, filled, load, store
from knnflow.neighbors.points import END, Ballots, Points, add_ballots

_LANES = 16
_SHORT = 64  # Up to here, comparing all pairs in vectors beats any sort.
_CROWDED = 48  # With more rows in one bucket, inserting them in turn would be slow.


class Ranking(NamedTuple):
    """Rows and their distances from one query."""

    distances: Floats
    rows: Integers


class Ranker(NamedTuple):
    """Space to rank one shortlist in."""

    shortlist: Ranking
    copies: Ranking
    best: Ranking
    buckets: Integers


def new_ranker(room: int) -> Ranker:
    """Space for `room` rows, and for reading whole vectors."""
    distances, rows = np.empty((3, room + _LANES)), np.empty((3, room + _LANES), np.int64)
    shortlist, copies, best = map(Ranking, distances, rows)
    return Ranker(shortlist, copies, best, np.empty(2 * room + 2, np.int64))


@inlined
def rank(points: Points, query: Floats, ranker: Ranker, size: int, answer: Ranking) -> bool:
    """Fill `answer` from the `size` shortlisted rows and their copies, if there is room."""
    (shortlist, copies, best, buckets), wanted = ranker, len(answer.rows)
    for i in range(size):
        shortlist.distances[i] = distance(points.metric, query, points.values[shortlist.rows[i]])
    _sort(shortlist, size, wanted, best, buckets)
    if _has_copies(points, best, min(size, wanted)):
        count = _add_copies(points, best, min(size, wanted), wanted, copies)
        if not count:
            return False
        _sort(copies, count, wanted, best, buckets)
    for i in range(wanted):
        answer.distances[i], answer.rows[i] = best.distances[i], best.rows[i]
    return True


@inlined
def count_within(
    points: Points,
    ballots: Ballots,
    ranker: Ranker,
    size: int,
    listed: Floats,
    counts: Integers,
    totals: Floats,
) -> None:
    """After `rank`, add up the `listed` rows and all that tie with the last of them."""
    limit = -1.0
    for length in listed:
        limit = tie_limit(length) if length > limit else limit
    for i in range(size):
        if ranker.shortlist.distances[i] <= limit:
            add_ballots(counts, totals, points.next_copy, ballots, ranker.shortlist.rows[i])


@inlined
def _has_copies(points: Points, ranked: Ranking, size: int) -> bool:
    repeated = False
    if len(points.distinct) < len(points.values):
        for i in range(size):
            repeated |= points.next_copy[ranked.rows[i]] != END
    return repeated


@inlined
def _add_copies(points: Points, ranked: Ranking, size: int, wanted: int, copies: Ranking) -> int:
    """List every row that may be among those wanted. Gives their number, or 0 without room."""
    count = 0
    for i in range(size):
        if count >= wanted and ranked.distances[i] > ranked.distances[i - 1]:
            break
        row, stop = ranked.rows[i], count + wanted - i
        while row != END and count < stop:
            if count == len(copies.rows) - _LANES:
                return 0
            copies.distances[count], copies.rows[count] = ranked.distances[i], row
            count, row = count + 1, points.next_copy[row]
    return count


@shared
def _sort(found: Ranking, size: int, wanted: int, ranked: Ranking, buckets: Integers) -> None:
    """Rank at least the `wanted` nearest of `size` rows, and equally near rows by number."""
    if size <= _SHORT:
        _sort_by_counting(found, size, ranked)
    elif not _sort_by_buckets(found, size, ranked, buckets):
        _take_from_heap(found, size, min(size, wanted), ranked)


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
def _sort_by_buckets(found: Ranking, size: int, ranked: Ranking, starts: Integers) -> bool:
    """Deal the rows to even bands of distance, then mend the order. Fails if a band is crowded."""
    low = high = found.distances[0]
    for i in range(size):
        low, high = min(low, found.distances[i]), max(high, found.distances[i])
    scale = (2 * size - 1) / (high - low)
    if not scale < np.inf:
        return False
    for bucket in range(2 * size + 1):
        starts[bucket] = 0
    for i in range(size):
        starts[np.uint64((found.distances[i] - low) * scale + 1)] += 1
    before = 0
    for bucket in range(2 * size + 1):
        count, starts[bucket] = starts[bucket], before
        before += count
        if count > _CROWDED:
            return False
    for i in range(size):
        band = np.uint64((found.distances[i] - low) * scale + 1)
        place = np.uint64(starts[band])
        ranked.distances[place], ranked.rows[place] = found.distances[i], found.rows[i]
        starts[band] += 1
    distances, rows = ranked
    for i in range(1, size):
        length, row = distances[i], rows[i]
        while i and _before(length, row, distances[i - 1], rows[i - 1]):
            distances[i], rows[i], i = distances[i - 1], rows[i - 1], i - 1
        distances[i], rows[i] = length, row
    return True


@inlined
def _take_from_heap(heap: Ranking, size: int, wanted: int, ranked: Ranking) -> None:
    """Heapsort, stopped early. The rows taken move to the heap's end, so none is lost."""
    for i in range(size // 2 - 1, -1, -1):
        _sink(heap, size, i, heap.distances[i], heap.rows[i])
    for i in range(wanted):
        ranked.distances[i], ranked.rows[i] = heap.distances[0], heap.rows[0]
        last = size - 1 - i
        _sink(heap, last, 0, heap.distances[last], heap.rows[last])
        heap.distances[last], heap.rows[last] = ranked.distances[i], ranked.rows[i]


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

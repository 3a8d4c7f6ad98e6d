"""Rank a shortlist in float64. This step alone decides the answer.

The sorts work out every row's place before they move any, so that no store waits for its address.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnflow.neighbors.compiling import Floats, Integers, inlined
from knnflow.neighbors.distances import distance, tie_limit
from knnflow.neighbors.points import END, Ballots, Points, add_ballots
from knnflow.neighbors.simd import count_bits, filled, load, store

_VECTOR = 16
_SHORT = 64  # Up to here, comparing all pairs in vectors beats any sort.
_CROWDED = 48  # With more rows in one bucket, inserting them in turn would be slow.


class Ranking(NamedTuple):
    """Rows and their distances from one query."""

    distances: Floats
    rows: Integers


class Ranker(NamedTuple):
    """Space to rank one shortlist in."""

    shortlist: Ranking
    best: Ranking
    places: NDArray[np.uint32]  # (room,) Where each shortlisted row goes.
    buckets: Integers


def new_ranker(room: int) -> Ranker:
    """Space for `room` rows, and for reading whole vectors."""
    distances, rows = np.empty((2, room + _VECTOR)), np.empty((2, room + _VECTOR), np.int64)
    shortlist, best = map(Ranking, distances, rows)
    return Ranker(shortlist, best, np.empty(room, np.uint32), np.empty(2 * room, np.int64))


@inlined
def rank(points: Points, query: Floats, ranker: Ranker, size: int, wanted: int) -> None:
    """Move the `size` shortlisted rows to `ranker.best`: at least the `wanted` nearest in order.

    Equally near rows go by their number.
    """
    shortlist, best = ranker.shortlist, ranker.best
    for i in range(size):
        point = points.values[np.uint64(shortlist.rows[i])]
        shortlist.distances[i] = distance(points.metric, query, point)
    if size <= _SHORT:
        _sort_by_counting(ranker, size)
    elif not _sort_by_buckets(ranker, size):
        _take_from_heap(shortlist, size, min(size, wanted), best)


@inlined
def write_answer(points: Points, ranker: Ranker, size: int, answer: Ranking) -> None:
    """Fill `answer` with the ranked rows and their copies."""
    heap, best = ranker.shortlist, ranker.best
    size = min(size, len(answer.rows))
    if not _has_copies(points, best, size):
        for i in range(len(answer.rows)):
            answer.distances[i], answer.rows[i] = best.distances[i], best.rows[i]
        return
    # A heap merges the chains of copies of the rows that are at one distance.
    taken = chains = 0
    for i in range(len(answer.rows)):
        if not chains:
            length = best.distances[taken]
            while taken < size and best.distances[taken] == length:
                heap.distances[chains], heap.rows[chains] = length, best.rows[taken]
                taken, chains = taken + 1, chains + 1
        answer.distances[i], answer.rows[i] = heap.distances[0], heap.rows[0]
        row = points.next_copy[np.uint64(heap.rows[0])]
        chains -= row == END
        _sink(heap, chains, 0, heap.distances[0], heap.rows[chains] if row == END else row)


@inlined
def _has_copies(points: Points, ranked: Ranking, size: int) -> bool:
    repeated = False
    if len(points.distinct) < len(points.values):
        for i in range(size):
            repeated |= points.next_copy[np.uint64(ranked.rows[i])] != END
    return repeated


@inlined
def count_last_level(
    points: Points,
    ballots: Ballots,
    ranked: Ranking,
    size: int,
    listed: Floats,
    counts: Integers,
    totals: Floats,
) -> None:
    """Add up all rows that tie with the last of those `listed`, whether or not they are listed."""
    start = len(listed) - 1
    while start and listed[start] <= tie_limit(listed[start - 1]):  # Back to a sure start.
        start -= 1
    level = listed[start]
    for length in listed[start:]:
        level = length if length > tie_limit(level) else level
    for i in range(size):
        if level <= ranked.distances[i] <= tie_limit(level):
            add_ballots(counts, totals, points.next_copy, ballots, ranked.rows[i])


@inlined
def _sort_by_counting(ranker: Ranker, size: int) -> None:
    """A row's place is the number of rows that are nearer; equals then shuffle along."""
    found, ranked, places, _ = ranker
    store(found.distances, size, filled(np.inf, _VECTOR))
    for i in range(size):
        nearer = 0
        for start in range(0, size, _VECTOR):
            nearer += count_bits(load(found.distances, start, _VECTOR) < found.distances[i])
        places[i], ranked.rows[i] = nearer, END
    for i in range(size):
        place, row = places[i], found.rows[i]
        while ranked.rows[place] != END:
            other = ranked.rows[place]
            ranked.rows[place], row = min(row, other), max(row, other)
            place = np.uint32(place + 1)
        ranked.distances[place], ranked.rows[place] = found.distances[i], row


@inlined
def _sort_by_buckets(ranker: Ranker, size: int) -> bool:
    """Deal the rows to bands of distance, then mend the order. Fails if a band is crowded."""
    found, (distances, rows), places, starts = ranker
    low = high = found.distances[0]
    for i in range(size):
        low, high = min(low, found.distances[i]), max(high, found.distances[i])
    scale = 1 / (high - low)
    if not scale < np.inf:
        return False
    for i in range(size):  # Rows are denser further out, so there the bands are narrower.
        places[i] = np.int32(((found.distances[i] - low) * scale) ** 2 * (2 * size - 1))
        starts[2 * i] = starts[2 * i + 1] = 0
    for i in range(size):
        starts[places[i]] += 1
    before = fullest = 0
    for bucket in range(2 * size):
        count, starts[bucket] = starts[bucket], before
        before, fullest = before + count, max(fullest, count)
    if fullest > _CROWDED:
        return False
    for i in range(size):
        own = places[i]
        places[i], starts[own] = starts[own], starts[own] + 1
    for i in range(size):
        distances[places[i]], rows[places[i]] = found.distances[i], found.rows[i]
    for i in range(1, size):
        length, row = distances[i], rows[i]
        while i and _before(length, row, distances[i - 1], rows[i - 1]):
            distances[i], rows[i], i = distances[i - 1], rows[i - 1], i - 1
        distances[i], rows[i] = length, row
    return True


@inlined
def _take_from_heap(heap: Ranking, size: int, wanted: int, ranked: Ranking) -> None:
    """Heapsort, stopped early. The other rows follow in no order."""
    for i in range(size // 2 - 1, -1, -1):
        _sink(heap, size, i, heap.distances[i], heap.rows[i])
    for i in range(size):
        last = size - 1 - i
        taken = 0 if i < wanted else last
        ranked.distances[i], ranked.rows[i] = heap.distances[taken], heap.rows[taken]
        _sink(heap, last, taken, heap.distances[last], heap.rows[last])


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

"""Each query's shortlist: the rows that float32 cannot rule out of its nearest.

A score is a length in the tree's coordinates, computed in float32 and, unless it is
Manhattan's, left squared. A row stays on a list while its score is within the list's limit.

Why no neighbour is lost. Let u = 2^-24, let a and b be a query and a row of d columns, D their
true distance and L the float32 length. Rounding the coordinates moves a - b by at most
u (|a| + |b|) <= u (2 |a| + D). The differences, squares and sum of positive terms then change the
length by a factor within (1 +- u)^(d + 2), and underflow by less than d 2^-60. Hence
D / g - s <= L <= D g + s, with g = (1 + 2u)^(d + 4) and s = 4u |a| + d 2^-60. If m rows have
L <= t, the m-th nearest has D <= (t + s) g, and any row as near has L <= (t + s) g^2 + s: the
limit. The spare factors of 2 cover the tie tolerance and the rounding of the limit itself.
A box's nearest point is no further off than any row inside, so the same limit holds for boxes.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnflow.neighbors.compiling import Floats, Integers, Singles, inlined, shared
from knnflow.neighbors.distances import COSINE, MANHATTAN, SAME_DIRECTION
from knnflow.neighbors.simd import (
    Vector,
    count_bits,
    filled,
    first_bit,
    largest,
    load,
    smallest,
    store,
)
from knnflow.neighbors.tree import WIDTH, Tree, aligned, coordinate

_OVERFLOWED = -1.0  # A limit that nothing passes.
_ROUNDING = 2.0**-24
_UNDERFLOW = 2.0**-60
_FAR = 2.0**50  # A coordinate past this could overflow float32 when squared and summed.


class Shortlists(NamedTuple):
    """A tile of up to 64 queries and their lists. Elsewhere a `query` is a place in the tile."""

    wanted: int  # m: how many neighbours each query needs.
    squared: bool
    growth: float  # g^2
    queries: Singles  # (columns, 64)
    limits: Singles  # (64,)
    offered: Singles  # (64, 64) The scores of the latest leaf's rows.
    slack: Floats  # (64,) s
    sizes: Integers  # (64,)
    due: Integers  # (64,) The size at which a list is next trimmed.
    scores: Singles  # (queries, capacity)
    slots: NDArray[np.int32]  # (queries, capacity)


def new_shortlists(metric: int, columns: int, wanted: int, tile: int, room: int) -> Shortlists:
    """Lists that overflow when trimming leaves more than `room` rows."""
    capacity = room + 2 * WIDTH  # A leaf may be added after that, and whole vectors are read.
    return Shortlists(
        wanted=wanted,
        squared=metric != MANHATTAN,
        growth=(1 + 2 * _ROUNDING) ** (2 * (columns + 4)),
        queries=aligned((columns, WIDTH)),
        limits=np.empty(WIDTH, np.float32),
        offered=aligned((WIDTH, WIDTH)),
        slack=np.empty(WIDTH),
        sizes=np.empty(WIDTH, np.int64),
        due=np.empty(WIDTH, np.int64),
        scores=np.empty((tile, capacity), np.float32),
        slots=np.empty((tile, capacity), np.int32),
    )


@inlined
def open_list(lists: Shortlists, query: int, tree: Tree, metric: int, values: Floats) -> None:
    """Put a query in the tile. One too far away for float32 keeps every row."""
    norm = 0.0
    for column in range(len(values)):
        value = coordinate(tree, values[column], column)
        lists.queries[column, query] = value if abs(value) < _FAR else 0
        norm += abs(value)
    slack = 4 * _ROUNDING * norm + len(values) * _UNDERFLOW
    slack += 2 * SAME_DIRECTION * tree.scale if metric == COSINE else 0
    lists.slack[query] = slack if norm < _FAR else np.inf
    lists.limits[query], lists.sizes[query], lists.due[query] = np.inf, 0, lists.wanted


@inlined
def offer(lists: Shortlists, query: int, scores: Vector) -> bool:
    """Hold a leaf's scores for `add_rows`, and say whether any is within the limit."""
    store(lists.offered[query], 0, scores)
    return bool(smallest(scores) <= lists.limits[query])


@inlined
def add_rows(lists: Shortlists, query: int, leaf: int, occupied: int) -> None:
    """List the rows on offer that are within the limit."""
    scores, slots, offered = lists.scores[query], lists.slots[query], lists.offered[query]
    size, passed = lists.sizes[query], (load(offered, 0, WIDTH) <= lists.limits[query]) & occupied
    while passed:
        row = first_bit(passed) & 63
        scores[np.uint64(size)], slots[np.uint64(size)] = offered[row], leaf * WIDTH + row
        size, passed = size + 1, passed & passed - 1
    lists.sizes[query] = size
    if size >= lists.due[query]:
        _trim(lists, query, lists.wanted // 8)


@inlined
def close_list(lists: Shortlists, query: int, tree: Tree, rows: Integers) -> int:
    """Write out the rows on the final list and give their number, or 0 if it overflowed."""
    if lists.limits[query] == _OVERFLOWED:
        return 0
    _trim(lists, query, lists.wanted // 64 + 1)
    for i in range(lists.sizes[query]):
        rows[i] = tree.rows[np.uint32(lists.slots[query, i])]
    return int(lists.sizes[query])


@shared
def _trim(lists: Shortlists, query: int, spare: int) -> None:
    """Lower the limit until about `spare` rows more than those wanted are left."""
    scores, slots, size = lists.scores[query], lists.slots[query], lists.sizes[query]
    store(scores, size, filled(np.float32(np.nan), WIDTH))
    enough = _enough(scores, size, lists.wanted, spare)
    limit = min(lists.limits[query], np.float32(_limit(lists, query, enough)))
    kept, room = 0, len(scores) - 2 * WIDTH
    for start in range(0, size, WIDTH):
        passed = load(scores, start, WIDTH) <= limit
        while passed:
            i, place = np.uint64(start + first_bit(passed)), np.uint64(kept)
            scores[place], slots[place] = scores[i], slots[i]
            kept, passed = kept + 1, passed & passed - 1
    lists.sizes[query], lists.due[query] = kept, min(2 * kept, room + 1)
    lists.limits[query] = limit if kept <= room else _OVERFLOWED


@inlined
def _enough(scores: Singles, size: int, wanted: int, spare: int) -> float:
    """Bisect for a score that at least `wanted` rows are within, and few more."""
    peaks = filled(np.float32(0), WIDTH)
    for start in range(0, size, WIDTH):
        peaks = max(load(scores, start, WIDTH), peaks)  # Ignores the NaN after the list.
    low, high, within = np.float32(0), largest(peaks), size
    while within > wanted + spare:
        middle = (low + high) * np.float32(0.5)
        if not low < middle < high:
            break
        count = 0
        for start in range(0, size, WIDTH):
            count += count_bits(load(scores, start, WIDTH) <= middle)
        low, high, within = (low, middle, count) if count >= wanted else (middle, high, within)
    return float(high)


@inlined
def _limit(lists: Shortlists, query: int, score: float) -> float:
    length, slack = math.sqrt(np.float64(score)) if lists.squared else score, lists.slack[query]
    limit = (length + slack) * lists.growth + slack
    return float(limit * limit if lists.squared else limit)

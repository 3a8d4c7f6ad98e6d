"""Count the votes for ascending k, in one pass over each query's neighbours.

Distances that tie form a level, and count as that level's first distance. Rows nearer than the
k-th row's level have a whole vote; the rows on that level share the votes that remain. All rows
of a level add the same number to their class, so their order cannot change even the last bit.
"""

import math
from typing import NamedTuple

import numpy as np

from knnflow.neighbors.compiling import Flags, Floats, Integers, inlined, kernel
from knnflow.neighbors.distances import TIE, tie_limit
from knnflow.neighbors.lanes import (
    count_bits,
    filled,
    first_bit,
    largest,
    load,
    store,
    store_within,
    total,
)

WEIGHTS = ("uniform", "distance", "linear")
_UNIFORM, _DISTANCE, _LINEAR = range(3)

_LANES = 8


class Rules(NamedTuple):
    """Which votes to count."""

    ks: Integers
    weights: Integers  # Places in WEIGHTS.
    squared: bool
    nearest_wins: bool


class Listed(NamedTuple):
    """The rows that may vote on each query. The shapes are those of `Neighbourhood`."""

    lengths: Floats
    rows: Integers
    within: Integers
    totals: Floats
    labels: Integers
    amounts: Floats


class Count(NamedTuple):
    """One query's running count: of each class, then of each amount, padded to whole vectors."""

    levels: Floats  # (listed,)
    whole: Floats  # (weightings, classes) Sums over the rows that have a whole vote.
    sharing: Floats  # (classes,) How many rows are on the k-th row's level.
    votes: Floats  # (classes,)


def new_count(listed: int, classes: int) -> Count:
    """Space for `count_votes` to work in."""
    width = classes + -classes % _LANES
    return Count(np.empty(listed), np.empty((3, width)), np.zeros(width), np.empty(width))


@kernel
def count_votes(
    listed: Listed,
    rules: Rules,
    count: Count,
    shares: Floats,
    winners: Integers,
    tied: Flags,
) -> None:
    """Fill the last three arrays, whose shapes are those of `Votes`."""
    for query in range(len(listed.rows)):
        _start(count, listed.lengths[query], rules.squared)
        nearer = 0
        for j in range(len(rules.ks)):
            k = rules.ks[j]
            nearer = _add_whole_votes(count, listed, query, nearer, k)
            part = (k - nearer) / _count_sharing(count, listed, query, nearer)
            for i in range(len(rules.weights)):
                all_votes, to_lead = _weigh(count, rules.weights[i], k, part)
                winner, leaders = _share_out(count.votes, all_votes, to_lead, shares[i, j, query])
                if leaders > 1 and rules.nearest_wins:
                    winner = _nearer_class(count, listed, query, nearer, to_lead)
                winners[i, j, query], tied[i, j, query] = winner, leaders > 1


@inlined
def _start(count: Count, lengths: Floats, squared: bool) -> None:
    """Find the levels. Only their ratios count, so they are scaled, exactly, to square safely."""
    scale = math.ldexp(1.0, min(400 - math.frexp(lengths[-1])[1], 1000))
    level = limit = -1.0
    for i in range(len(lengths)):
        if lengths[i] > limit:
            level, limit = lengths[i] * scale, tie_limit(lengths[i])
        count.levels[i] = level * level if squared else level
    for weights in range(len(count.whole)):
        _clear(count.whole[weights])


@inlined
def _clear(counts: Floats) -> None:
    for start in range(0, len(counts), _LANES):
        store(counts, start, filled(0.0, _LANES))


@inlined
def _inverse(levels: Floats, i: int) -> float:
    """1 / distance, relative to the nearest row's, so that it is always finite."""
    return 1.0 if levels[i] == levels[0] else float(levels[0] / levels[i])


@inlined
def _cast(counts: Floats, listed: Listed, row: int, weight: float) -> None:
    """Add one row's vote."""
    counts[np.uint64(listed.labels[row])] += weight
    for column in range(listed.amounts.shape[1]):
        counts[1 + column] += weight * listed.amounts[row, column]


@inlined
def _add_whole_votes(count: Count, listed: Listed, query: int, nearer: int, k: int) -> int:
    """Carry the count on to the k-th row's level, and give the number of rows before it."""
    levels = count.levels
    while levels[nearer] < levels[k - 1]:
        row = listed.rows[query, nearer]
        _cast(count.whole[_UNIFORM], listed, row, 1.0)
        _cast(count.whole[_DISTANCE], listed, row, _inverse(levels, nearer))
        _cast(count.whole[_LINEAR], listed, row, levels[0] - levels[nearer])
        nearer += 1
    return nearer


@inlined
def _count_sharing(count: Count, listed: Listed, query: int, nearer: int) -> int:
    """Add up the rows on the level that starts at `nearer`, and give their number."""
    levels, sharing, size = count.levels, count.sharing, 0
    if levels[nearer] == levels[-1]:
        for label in range(listed.within.shape[1]):
            sharing[label] = listed.within[query, label] - count.whole[_UNIFORM, label]
            size += listed.within[query, label]
        for column in range(listed.totals.shape[1]):
            sharing[1 + column] = listed.totals[query, column] - count.whole[_UNIFORM, 1 + column]
        return size - nearer
    _clear(sharing)
    while levels[nearer + size] == levels[nearer]:
        _cast(sharing, listed, listed.rows[query, nearer + size], 1.0)
        size += 1
    return size


@inlined
def _weigh(count: Count, weights: int, k: int, part: float) -> tuple[float, float]:
    """Fill `count.votes`. Gives their total, and the least that ties with the most.

    A linear weight, edge - level, is summed as (edge - nearest) + (nearest - level), because
    the edge moves with k and the second term does not.
    """
    levels, for_each = count.levels, 0.0
    if weights == _DISTANCE:
        part *= _inverse(levels, k - 1)
    elif weights == _LINEAR:
        edge = levels[k] if k < len(levels) else levels[-1] * (k + 1) / k
        for_each = edge - levels[0]
        part *= edge - levels[k - 1] if for_each else 1  # If all tie with the edge, all are equal.
    sums = peaks = filled(0.0, _LANES)
    for start in range(0, len(count.votes), _LANES):
        whole = load(count.whole[_UNIFORM], start, _LANES) * for_each
        whole = max(whole + load(count.whole[weights], start, _LANES), 0.0)
        votes = whole + load(count.sharing, start, _LANES) * part
        store(count.votes, start, votes)
        sums, peaks = sums + votes, max(peaks, votes)
    return total(sums), largest(peaks) * (1 - TIE)


@inlined
def _share_out(votes: Floats, all_votes: float, to_lead: float, shares: Floats) -> tuple[int, int]:
    """Fill `shares`. Gives the first class that leads, and how many do."""
    first = leaders = 0
    for start in range(0, len(votes), _LANES):
        some = load(votes, start, _LANES)
        store_within(shares, start, some / all_votes)
        leading = filled(to_lead, _LANES) <= some
        first = first if leaders else start + first_bit(leading)
        leaders += count_bits(leading)
    return first, leaders


@inlined
def _nearer_class(count: Count, listed: Listed, query: int, nearer: int, to_lead: float) -> int:
    """Of the leading classes, the one with most rows on the first level where they differ."""
    rows = count.votes  # No longer needed, so it now counts the rows of the classes still in.
    for label in range(len(rows)):
        rows[label] = 0 if rows[label] >= to_lead else -np.inf
    for i in range(nearer):
        rows[listed.labels[listed.rows[query, i]]] += 1
        if count.levels[i + 1] > count.levels[i]:
            first, left = _drop_laggards(rows)
            if left == 1:
                return first
    for label in range(len(rows)):
        rows[label] += count.sharing[label]
    return _drop_laggards(rows)[0]


@inlined
def _drop_laggards(rows: Floats) -> tuple[int, int]:
    """Rule out every class that is behind. Gives the first that is left, and how many are."""
    first = left = 0
    for label in range(len(rows)):
        first = label if rows[label] > rows[first] else first
    for label in range(len(rows)):
        left += rows[label] == rows[first]
        rows[label] = rows[label] if rows[label] == rows[first] else -np.inf
    return first, left

"""Count the votes for ascending k, in one pass over each query's neighbours.

Distances that tie form a level, and count as that level's first distance. Rows nearer than the
k-th row's level have a whole vote; the rows on that level share the votes that remain. All rows
of a level add the same number to their class, so their order cannot change even the last bit.
"""

import math
from typing import NamedTuple

import numpy as np

from knnflow.neighbors.calling import reused, trusted
from knnflow.neighbors.compiling import Flags, Floats, Integers, inlined, kernel
from knnflow.neighbors.distances import TIE, tie_limit
from knnflow.neighbors.electorate import Electorate
from knnflow.neighbors.search import Found
from knnflow.neighbors.simd import (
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

_VECTOR = 8


class Rules(NamedTuple):
    """Which votes to count."""

    ks: Integers
    weights: Integers  # Places in WEIGHTS.
    by_distance: bool  # Whether "distance" is among them.
    squared: bool
    nearest_wins: bool


class Count(NamedTuple):
    """One query's running count: of each class, then of each amount, padded to whole vectors."""

    levels: Floats  # (listed,)
    labels: Integers  # (listed,)
    whole: Floats  # (weightings, classes) Sums over the rows that have a whole vote.
    sharing: Floats  # (classes,) How many rows are on the k-th row's level.
    votes: Floats  # (classes,)


@reused
def new_count(listed: int, classes: int) -> Count:
    """Space for `count_votes` to work in."""
    width = classes + -classes % _VECTOR
    levels, labels = np.empty(listed), np.empty(listed, np.int64)
    return Count(levels, labels, np.empty((3, width)), np.empty(width), np.empty(width))


@trusted
@kernel
def count_votes(
    found: Found,
    electorate: Electorate,
    rules: Rules,
    count: Count,
    shares: Floats,
    winners: Integers,
    tied: Flags,
) -> None:
    """Fill the last three arrays, whose shapes are those of `Votes`."""
    for query in range(len(found.rows)):
        _start(count, found.distances[query], rules.squared)
        rows, amounts, nearer = found.rows[query], electorate.amounts, int(np.int64(0))
        for i in range(len(rows)):
            count.labels[i] = electorate.labels[np.uint64(rows[i])]
        for j in range(len(rules.ks)):
            k = rules.ks[j]
            nearer = _add_whole_votes(count, amounts, rows, nearer, k, rules.by_distance)
            part = (k - nearer) / _count_sharing(count, amounts, found, query, nearer)
            for i in range(len(rules.weights)):
                _weigh(count, rules.weights[i], k, part)
                winner, leaders = 0, 1
                if amounts.shape[1]:
                    _average(count.votes, shares[i, j, query])
                else:
                    winner, leaders, to_lead = _share_out(count.votes, shares[i, j, query])
                    if leaders > 1 and rules.nearest_wins:
                        winner = _nearer_class(count, nearer, to_lead)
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
    for start in range(0, len(counts), _VECTOR):
        store(counts, start, filled(0.0, _VECTOR))


@inlined
def _inverse(levels: Floats, i: int) -> float:
    """1 / distance, relative to the nearest row's, so that it is always finite."""
    return 1.0 if levels[i] == levels[0] else float(levels[0] / levels[i])


@inlined
def _cast(counts: Floats, label: int, amounts: Floats, weight: float) -> None:
    """Add one row's vote."""
    counts[np.uint64(label)] += weight
    for column in range(len(amounts)):
        counts[1 + column] += weight * amounts[column]


@inlined
def _add_whole_votes(
    count: Count, amounts: Floats, rows: Integers, nearer: int, k: int, by_distance: bool
) -> int:
    """Carry the count on to the k-th row's level, and give the number of rows before it."""
    levels, whole, stop = count.levels, count.whole, k - 1
    while stop > nearer and levels[stop - 1] == levels[stop]:
        stop -= 1
    for i in range(max(nearer, 0), stop):  # `max` spares the tests for a negative index.
        label, own, slope = count.labels[i], amounts[np.uint64(rows[i])], levels[0] - levels[i]
        _cast(whole[_UNIFORM], label, own, 1.0)
        _cast(whole[_LINEAR], label, own, slope)
        if by_distance:
            _cast(whole[_DISTANCE], label, own, _inverse(levels, i))
    return stop


@inlined
def _count_sharing(count: Count, amounts: Floats, found: Found, query: int, nearer: int) -> int:
    """Add up the rows on the level that starts at `nearer`, and give their number."""
    levels, sharing, size = count.levels, count.sharing, 0
    _clear(sharing)
    if levels[nearer] == levels[-1]:  # The last level may go on beyond the list.
        for label in range(found.last_counts.shape[1]):
            sharing[label] = found.last_counts[query, label]
            size += found.last_counts[query, label]
        for column in range(found.last_totals.shape[1]):
            sharing[1 + column] = found.last_totals[query, column]
    if not size:  # The list holds the whole level.
        for i in range(nearer, len(levels)):
            if levels[i] != levels[nearer]:
                break
            _cast(sharing, count.labels[i], amounts[found.rows[query, i]], 1.0)
            size += 1
    return size


@inlined
def _weigh(count: Count, weights: int, k: int, part: float) -> None:
    """Fill `count.votes`.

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
    for start in range(0, len(count.votes), _VECTOR):
        whole = load(count.whole[_UNIFORM], start, _VECTOR) * for_each
        whole = whole + load(count.whole[weights], start, _VECTOR)
        store(count.votes, start, whole + load(count.sharing, start, _VECTOR) * part)


@inlined
def _average(votes: Floats, means: Floats) -> None:
    """The one class holds the sum of the weights."""
    for column in range(len(means)):
        means[column] = votes[1 + column] / votes[0]


@inlined
def _share_out(votes: Floats, shares: Floats) -> tuple[int, int, float]:
    """Fill `shares`. Gives the first class that leads, how many do, and the votes that it takes."""
    sums = peaks = filled(0.0, _VECTOR)
    for start in range(0, len(votes), _VECTOR):
        some = max(load(votes, start, _VECTOR), 0.0)  # Linear weights may round to below zero.
        sums, peaks = sums + some, max(peaks, some)
    all_votes, to_lead = total(sums), largest(peaks) * (1 - TIE)
    first = leaders = 0
    for start in range(0, len(votes), _VECTOR):
        some = max(load(votes, start, _VECTOR), 0.0)
        store_within(shares, start, some / all_votes)
        leading = filled(to_lead, _VECTOR) <= some
        first = first if leaders else start + first_bit(leading)
        leaders += count_bits(leading)
    return first, leaders, to_lead


@inlined
def _nearer_class(count: Count, nearer: int, to_lead: float) -> int:
    """Of the leading classes, the one with most rows on the first level where they differ."""
    rows = count.votes  # No longer needed, so it now counts the rows of the classes still in.
    for label in range(len(rows)):
        rows[label] = 0 if rows[label] >= to_lead else -np.inf
    for i in range(nearer):
        rows[count.labels[i]] += 1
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

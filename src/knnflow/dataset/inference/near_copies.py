"""Rows that come in near-copies, as repeated measurements do, where no column says so.

A copy's nearest rows end in a gap, and those before the gap share its outcome far more often than
those just after it. Among independent cases the outcome changes smoothly with distance.
"""

import math
from dataclasses import dataclass

import numpy as np

from knnflow.dataset.inference.resemblance import RankedRows
from knnflow.model.cases import Floats, Ints

_PROBES, _MOST_COPIES, _ROWS_BEYOND = 300, 60, 3
_FEWEST_ROWS, _FEWEST_PROBES, _MEASURED_VALUES = 20, 12, 20
_SHARED = 0.3
"""Copies differ in their outcome at most this much, beside the rows just after the gap."""
_SHARED_BY_EQUALS = 0.6
"""The same for equal rows, many of which are different patients even in a table with copies."""
_STILL_UNCERTAIN = 0.3
"""The rows after the gap differ at least this much, beside strangers. Else copies add nothing."""
_SURE = 4.0
_JUST_INTO_GAP, _FAR_INTO_GAP = 0.1, 0.7
"""How far into the usual gap a copy may lie: any row, and one that has its own gap behind it."""


@dataclass(frozen=True)
class Copying:
    """How copies show: up to `most` of them come before a gap from about `inner` to `outer`.

    `gap` is the largest ratio of the distances on either side that still showed copies.
    """

    gap: float
    inner: float
    outer: float
    most: int


def find_copying(ranked: RankedRows) -> Copying | None:
    """Try all rows, then the half with the clearest gaps, and so on, since few may have copies."""
    points = _points(ranked)
    if len(points) < _FEWEST_ROWS or points.shape[1] < 2:
        return None
    probes = np.arange(min(_PROBES, len(points)))
    distances, rows = _nearest_to_probes(points, probes, min(_MOST_COPIES, len(points) // 3))
    copies, gaps = _widest_gaps(distances[:, : 1 - _ROWS_BEYOND])
    beyond = np.take_along_axis(rows, copies[:, None] + np.arange(_ROWS_BEYOND), axis=1)
    others = rows[:, 0], *beyond.T, np.roll(probes, 1)
    inside, *outside, strangers = (_outcome_gaps(ranked, probes, each) for each in others)
    pairs = np.minimum(probes, rows[:, 0]) * len(points) + np.maximum(probes, rows[:, 0])
    chosen = np.argsort(gaps, kind="stable")
    while len(chosen) >= _FEWEST_PROBES:
        pair_count = len(np.unique(pairs[chosen]))
        if _share_outcomes(
            inside[chosen], np.array(outside)[:, chosen], strangers, pair_count, _SHARED
        ):
            inner, outer = (np.median(distances[chosen, copies[chosen] + n]) for n in (-1, 0))
            return Copying(gaps[chosen].max(), inner, outer, 2 * int(np.median(copies[chosen])) + 2)
        chosen = chosen[: len(chosen) // 2]
    return None


def are_pasted(ranked: RankedRows) -> bool:
    """Whether equal rows are copies, as after oversampling, though the columns are coarse."""
    order = np.argsort(ranked.keys, kind="stable")
    _, firsts, counts = np.unique(ranked.keys[order], return_index=True, return_counts=True)
    probes, distinct = np.flatnonzero(counts > 1)[:_PROBES], ranked.without_repeats()
    # Yes/no answers may fix the outcome, but a step in one measurement cannot.
    if len(probes) < _FEWEST_PROBES or not any(
        len(np.unique(c)) > _MEASURED_VALUES for c in distinct.values.T[:-1]
    ):
        return False
    nearest = _nearest_to_probes(_points(distinct), probes, _ROWS_BEYOND)[1]
    inside = _outcome_gaps(ranked, order[firsts[probes]], order[firsts[probes] + 1])
    outside = np.array([_outcome_gaps(distinct, probes, each) for each in nearest.T])
    strangers = _outcome_gaps(distinct, probes, (probes + 1) % len(distinct.rows))
    return _share_outcomes(inside, outside, strangers, len(probes), _SHARED_BY_EQUALS)


def copy_links(everyone: RankedRows, copying: Copying) -> tuple[Ints, Ints]:
    """Pairs of the table's rows that are copies of each other."""
    from knnflow.neighbors import Index  # Few tables get here, and the import is slow.

    points = _points(everyone)
    found = Index(points, "euclidean").nearest(points, min(copying.most + 2, len(points)))
    distances = found.distances[:, 1:]
    copies, gaps = _widest_gaps(distances)
    before_gap = (np.arange(distances.shape[1]) < copies[:, None]) & (gaps[:, None] <= copying.gap)
    into_gap = (distances - copying.inner) / max(copying.outer - copying.inner, 1e-12)
    is_copy = into_gap <= np.where(before_gap, _FAR_INTO_GAP, _JUST_INTO_GAP)
    one, place = np.nonzero(np.column_stack([np.ones(len(points), bool), is_copy]))
    return everyone.rows[one], everyone.rows[found.rows[one, place]]


def _share_outcomes(
    inside: Floats, outside: Floats, strangers: Floats, pairs: int, most: float
) -> bool:
    far, error = outside.mean(), outside.std() / math.sqrt(pairs)
    is_shared = inside.mean() < min(most * far, far - _SURE * error)
    return bool(is_shared and far > _STILL_UNCERTAIN * strangers.mean())


def _outcome_gaps(ranked: RankedRows, one: Ints, other: Ints) -> Floats:
    return np.asarray(np.nan_to_num(ranked.gaps(one, other, slice(-1, None))[:, 0]))


def _points(ranked: RankedRows) -> Floats:
    """Ranks crowd a column's tails together, so they are drawn out again, as log odds."""
    ranks = 0.02 + 0.96 * np.nan_to_num(ranked.values[:, :-1], nan=0.5)
    return np.log(ranks / (1 - ranks))


def _nearest_to_probes(points: Floats, probes: Ints, count: int) -> tuple[Floats, Ints]:
    centred = points.astype(np.float32)
    squares = (centred**2).sum(axis=1)
    table = (-2 * centred[probes]) @ centred.T
    table += squares
    table[np.arange(len(probes)), probes] = np.inf
    rows = np.argpartition(table, count, axis=1)[:, :count]
    squared = np.take_along_axis(table, rows, axis=1) + squares[probes, None]
    order = np.argsort(squared, axis=1, kind="stable")
    distances = np.sqrt(np.take_along_axis(squared, order, axis=1).clip(0), dtype=np.float64)
    return distances, np.take_along_axis(rows, order, axis=1)


def _widest_gaps(distances: Floats) -> tuple[Ints, Floats]:
    """For each row, how many others lie before its widest gap, and the ratio across that gap."""
    # Two copies can be near by luck, so a gap must be wide in absolute terms too.
    floor = distances[:, -1:] / 10 + 1e-12
    ratios = (distances[:, :-1] + floor) / (distances[:, 1:] + floor)
    return ratios.argmin(axis=1) + 1, ratios.min(axis=1)

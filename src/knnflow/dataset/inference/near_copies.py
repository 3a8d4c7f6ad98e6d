"""Rows that come in near-copies, as repeated measurements do, where no column says so.

A copy's nearest rows end in a gap, and those before the gap share its outcome far more often than
those just after it. Among independent cases the outcome changes smoothly with distance.
"""

import math
from dataclasses import dataclass

import numpy as np

from knnflow.dataset.inference.witnesses import Witnesses
from knnflow.model.cases import Floats, Ints

_PROBES, _MOST_COPIES, _ROWS_BEYOND = 400, 60, 3
_FEWEST_ROWS, _FEWEST_PROBES = 20, 12
_SHARED = 0.3
"""Copies differ in their outcome at most this much, beside the rows just after the gap."""
_STILL_UNCERTAIN = 0.3
"""The rows after the gap differ at least this much, beside strangers. Else copies add nothing."""
_SURE = 4.0
_WEAKEST_GAP = 0.8


@dataclass(frozen=True)
class Copying:
    """How copies show: up to `most` lie within `radius`, or before a `gap` in the distances."""

    gap: float
    radius: float
    most: int


def find_copying(witnesses: Witnesses) -> Copying | None:
    """Try all rows, then the half with the clearest gaps, and so on, since few may have copies."""
    points = _points(witnesses)
    if len(points) < _FEWEST_ROWS or points.shape[1] < 2:
        return None
    probes = np.arange(min(_PROBES, len(points)))
    distances, rows = _nearest_to_probes(points, probes, min(_MOST_COPIES, len(points) // 3))
    copies, gaps = _widest_gaps(distances[:, : 1 - _ROWS_BEYOND])
    beyond = np.take_along_axis(rows, copies[:, None] + np.arange(_ROWS_BEYOND), axis=1)
    inside, *outside, strangers = (
        np.nan_to_num(witnesses.gaps(probes, others, slice(-1, None))[:, 0])
        for others in (rows[:, 0], *beyond.T, np.roll(probes, 1))
    )
    pairs = np.minimum(probes, rows[:, 0]) * len(points) + np.maximum(probes, rows[:, 0])
    chosen = np.argsort(gaps, kind="stable")
    while len(chosen) >= _FEWEST_PROBES:
        far, near = np.array(outside)[:, chosen], inside[chosen].mean()
        error = far.std() / math.sqrt(len(np.unique(pairs[chosen])))
        is_shared = near < min(_SHARED * far.mean(), far.mean() - _SURE * error)
        if is_shared and far.mean() > _STILL_UNCERTAIN * strangers.mean():
            edges = [np.median(distances[chosen, copies[chosen] + step]) for step in (-1, 0)]
            most = 2 * int(np.median(copies[chosen])) + 2
            return Copying(
                min(gaps[chosen].max(), _WEAKEST_GAP), math.sqrt(edges[0] * edges[1]), most
            )
        chosen = chosen[: len(chosen) // 2]
    return None


def copy_links(everyone: Witnesses, copying: Copying) -> tuple[Ints, Ints]:
    """Pairs of the table's rows that are copies of each other."""
    from knnflow.neighbors import Index  # Few tables get here, and the import is slow.

    points = _points(everyone)
    found = Index(points, "euclidean").nearest(points, min(copying.most + 2, len(points)))
    distances = found.distances[:, 1:]
    copies, gaps = _widest_gaps(distances)
    before_gap = (np.arange(distances.shape[1]) < copies[:, None]) & (gaps[:, None] <= copying.gap)
    is_copy = np.where(
        before_gap, distances <= 1.5 * copying.radius, distances <= 0.8 * copying.radius
    )
    one, place = np.nonzero(np.column_stack([np.ones(len(points), bool), is_copy]))
    return everyone.rows[one], everyone.rows[found.rows[one, place]]


def _points(witnesses: Witnesses) -> Floats:
    return np.nan_to_num(witnesses.values[:, :-1], nan=0.5)


def _nearest_to_probes(points: Floats, probes: Ints, count: int) -> tuple[Floats, Ints]:
    centred = (points - 0.5).astype(np.float32)
    squares = (centred**2).sum(axis=1)
    table = (-2 * centred[probes]) @ centred.T
    table += squares
    table[probes, probes] = np.inf
    rows = np.argpartition(table, count, axis=1)[:, :count]
    distances = np.linalg.norm(points[rows] - points[probes, None], axis=2)
    order = np.argsort(distances, axis=1, kind="stable")
    return np.take_along_axis(distances, order, axis=1), np.take_along_axis(rows, order, axis=1)


def _widest_gaps(distances: Floats) -> tuple[Ints, Floats]:
    """For each row, how many others lie before its widest gap, and the ratio across that gap."""
    # Two copies can be near by luck, so a gap must be wide in absolute terms too.
    floor = distances[:, -1:] / 10 + 1e-12
    ratios = (distances[:, :-1] + floor) / (distances[:, 1:] + floor)
    return ratios.argmin(axis=1) + 1, ratios.min(axis=1)

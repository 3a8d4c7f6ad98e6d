"""Growing the trees of a random forest, on features that are whole numbers from 0 to 63."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnflow.neighbors.compiling import Floats, Integers, as_input, inlined, kernel
from knnflow.neighbors.electorate import Electorate
from knnflow.neighbors.simd import first_bit
from knnflow.neighbors.threads import run_each

BINS = 64
FEATURE, CUT, CHILD, START, SIZE = range(5)
LEAF = 0

Bins = NDArray[np.uint8]
Entries = NDArray[np.int32]

SMALLEST_LEAF = 3
_SHARE_OF_ROWS, _MOST_ROWS = 0.6, 10_000  # Drawn for each tree, without replacement.
_TRIED = 1.3  # A split tries this many features, times the root of their number.
_ODD = np.uint64(0x5851F42D4C957F2D)


class Trees(NamedTuple):
    """Trees whose nodes each hold a stretch of the tree's own list of training rows.

    A case goes to the node's CHILD if its FEATURE is at most CUT, and else to the node after that.
    """

    roots: Integers  # (trees + 1,) Where each tree's nodes start. A CHILD counts from there.
    nodes: Entries  # (nodes, 5)
    rows: Entries  # (trees, rows in a tree)


class _Table(NamedTuple):
    """The training rows. Each adds its `weight` to one of the sums that a split sets apart."""

    bins: Bins  # (rows, features)
    sums: Integers
    weights: Floats
    tried: int


class _Scratch(NamedTuple):
    """Space to grow one tree in. `sums` and `weights` are those of the node that is being split."""

    state: NDArray[np.uint64]  # (1,) Of the random numbers.
    rows: Entries  # (rows,)
    features: Integers  # (features,) In the order in which they are tried.
    sums: Integers  # (rows in a tree,)
    weights: Floats  # (rows in a tree,)
    counts: Integers  # (BINS,)
    histogram: Floats  # (BINS, sums)
    total: Floats  # (sums,)
    left: Floats  # (sums,)


def grow_trees(features: Floats, electorate: Electorate, count: int, jobs: int) -> Trees:
    """Each tree has its own seed, so the number of threads decides nothing."""
    table = _table(features, electorate)
    size = min(max(round(_SHARE_OF_ROWS * len(features)), 1), _MOST_ROWS)
    rows, outputs = np.empty((count, size), np.int32), int(table.sums.max()) + 1

    def grow(trees: Integers) -> tuple[Entries, Integers]:
        nodes = np.empty((len(trees) * (2 * size // SMALLEST_LEAF + 1), 5), np.int32)
        scratch = _Scratch(
            np.empty(1, np.uint64),
            np.empty(len(features), np.int32),
            np.empty(features.shape[1], np.int64),
            np.empty(size, np.int64),
            np.empty(size),
            np.zeros(BINS, np.int64),
            np.zeros((BINS, outputs)),
            *np.empty((2, outputs)),
        )
        sizes = np.empty(len(trees), np.int64)
        _grow(table, trees, rows, nodes, sizes, scratch)
        return nodes[: sizes.sum()], sizes

    nodes, sizes = zip(*run_each(grow, np.array_split(np.arange(count), jobs), jobs), strict=True)
    return Trees(np.cumsum(np.concatenate([[0], *sizes])), np.concatenate(nodes), rows)


def as_bins(features: Floats) -> Bins:
    return as_input(np.rint(features).astype(np.uint8), np.uint8)


def _table(features: Floats, electorate: Electorate) -> _Table:
    labels, classes, amounts = electorate
    sums, weights = labels, np.ones(len(labels))
    if classes <= 2:  # One sum then says it all.
        sums, weights = (
            np.zeros_like(labels),
            amounts[:, 0] if amounts.size else labels == labels[0],
        )
    tried = min(round(_TRIED * features.shape[1] ** 0.5), features.shape[1])
    return _Table(as_bins(features), as_input(sums, np.int64), as_input(weights, np.float64), tried)


@kernel
def _grow(
    table: _Table,
    trees: Integers,
    rows: Entries,
    nodes: Entries,
    sizes: Integers,
    scratch: _Scratch,
) -> None:
    for place in range(len(trees)):
        own, count, node = rows[trees[place]], 1, 0
        _start(scratch, trees[place], own)
        nodes[0, START], nodes[0, SIZE] = 0, len(own)
        while node < count:
            start, size = nodes[node, START], nodes[node, SIZE]
            feature, cut = _best_split(table, own[start : start + size], scratch)
            nodes[node, FEATURE], nodes[node, CUT], nodes[node, CHILD] = max(feature, 0), cut, LEAF
            if feature >= 0:
                left = partition(own[start : start + size], table.bins[:, feature], cut)
                nodes[count, START], nodes[count, SIZE] = start, left
                nodes[count + 1, START], nodes[count + 1, SIZE] = start + left, size - left
                nodes[node, CHILD], count = count, count + 2
            node += 1
        sizes[place], nodes = count, nodes[count:]


@inlined
def _below(scratch: _Scratch, limit: int) -> int:
    """A random whole number below the limit."""
    scratch.state[0] = scratch.state[0] * _ODD + np.uint64(1)
    return int(np.int64(scratch.state[0] >> np.uint64(33)) * limit >> 31)


@inlined
def _start(scratch: _Scratch, seed: int, drawn: Entries) -> None:
    """Draw a tree's rows, in their order: each with the chance that still fills the list."""
    word = np.uint64(seed + 1) * _ODD
    scratch.state[0] = (word ^ word >> np.uint64(29)) * _ODD
    for feature in range(len(scratch.features)):
        scratch.features[feature] = feature
    count = 0
    for row in range(len(scratch.rows)):
        scratch.rows[count] = row
        count += _below(scratch, len(scratch.rows) - row) < len(drawn) - count
    for place in range(len(drawn)):
        drawn[place] = scratch.rows[place]


@inlined
def _best_split(table: _Table, rows: Entries, scratch: _Scratch) -> tuple[int, int]:
    """The feature and cut that most lower the squared error, or -1 if there is no such split."""
    if len(rows) < 2 * SMALLEST_LEAF or not _gather(table, rows, scratch):
        return -1, 0
    features, best, chosen, tried = scratch.features, -1.0, (-1, 0), 0
    for place in range(min(3 * table.tried, len(features))):
        other = place + _below(scratch, len(features) - place)
        features[place], features[other] = features[other], features[place]
        gain, cut = _best_cut(table.bins[:, features[place]], rows, scratch)
        if gain > best:
            best, chosen = gain, (features[place], cut)
        tried += gain >= 0  # A feature that cannot split these rows does not count.
        if tried == table.tried:
            break
    return chosen


@inlined
def _gather(table: _Table, rows: Entries, scratch: _Scratch) -> bool:
    """Copy and add up the rows' outcomes, and say whether they differ."""
    sums, weights, total = scratch.sums, scratch.weights, scratch.total
    for output in range(len(total)):
        total[output] = 0
    differ = False
    for i in range(len(rows)):
        sums[i], weights[i] = table.sums[np.uint32(rows[i])], table.weights[np.uint32(rows[i])]
        total[np.uint64(sums[i])] += weights[i]
        differ |= (sums[i] != sums[0]) | (weights[i] != weights[0])
    return differ


@inlined
def _best_cut(bins: Bins, rows: Entries, scratch: _Scratch) -> tuple[float, int]:
    """The gain of one feature's best cut, or -1, and that cut. Leaves the histogram empty."""
    counts, histogram, total, left = scratch.counts, scratch.histogram, scratch.total, scratch.left
    occupied = 0
    for i in range(len(rows)):
        own = bins[np.uint32(rows[i])]
        counts[own] += 1
        histogram[own, np.uint64(scratch.sums[i])] += scratch.weights[i]
        occupied |= 1 << int(np.int64(own))
    for output in range(len(left)):
        left[output] = 0
    best, cut, below = -1.0, 0, 0
    while occupied:
        level, occupied = first_bit(occupied) & 63, occupied & occupied - 1
        below, counts[level], gain = below + counts[level], 0, 0.0
        for output in range(len(left)):
            left[output] += histogram[level, output]
            histogram[level, output] = 0
            gain += (left[output] * len(rows) - total[output] * below) ** 2
        above = len(rows) - below
        gain = gain / (below * above) if min(below, above) >= SMALLEST_LEAF else -1.0
        if gain > best:  # The cut lies midway to the next value that occurs.
            best, cut = gain, (level + first_bit(occupied) - 1) >> 1
    return best, cut


@inlined
def partition(rows: Entries, bins: Bins, cut: int) -> int:
    """Move the rows that are at most `cut` to the front, and give their number."""
    left = np.uint64(0)
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[left] = rows[left], row
        left += np.uint64(bins[np.uint32(row)] <= cut)
    return int(np.int64(left))

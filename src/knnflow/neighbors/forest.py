"""Neighbours in a random forest: the training rows that share a case's nodes.

In each tree, a case's neighbours are the rows of the last node on its path that still has k rows.
They share that tree's vote equally, so a row's weight grows with the trees in which it is near.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knnflow.neighbors.compiling import Floats, Integers, as_input, inlined, kernel
from knnflow.neighbors.electorate import Electorate
from knnflow.neighbors.growing import (
    CHILD,
    CUT,
    FEATURE,
    LEAF,
    SIZE,
    START,
    Bins,
    Entries,
    Trees,
    as_bins,
    partition,
)
from knnflow.neighbors.threads import run_each
from knnflow.neighbors.votes import Votes, leaders

_QUERIES_AT_ONCE = 2048  # They pass one tree after another, while each is in the processor's cache.


@dataclass(frozen=True)
class ForestNeighbourhood:
    """The votes of each query's neighbours for some `ks`, shape (ks, queries, outputs)."""

    ks: tuple[int, ...]
    shares: Floats

    def vote(self, ks: Sequence[int], weights: Sequence[str], ties: str = "first") -> Votes:
        """As `Neighbourhood.vote`. A forest weighs its rows in one way only."""
        counted = self.shares[[self.ks.index(k) for k in ks]]
        shares = np.broadcast_to(counted, (len(weights), *counted.shape))
        leading = leaders(shares)
        return Votes(shares, leading.argmax(axis=-1), leading.sum(axis=-1) > 1)


class Forest:
    """Grown trees, with the mean vote of each node's rows."""

    def __init__(self, trees: Trees, electorate: Electorate) -> None:
        self._trees = Trees(
            as_input(trees.roots, np.int64),
            as_input(trees.nodes, np.int32),
            as_input(trees.rows, np.int32),
        )
        outputs = electorate.amounts.shape[1] or electorate.classes
        self._means = np.zeros((len(trees.nodes), outputs))
        _average_nodes(self._trees, electorate.labels, electorate.amounts, self._means)

    def neighbourhood(
        self, features: Floats, ks: Sequence[int], jobs: int = 1
    ) -> ForestNeighbourhood:
        """The votes on the queries for each of the ascending `ks`."""
        bins, sizes = as_bins(features), np.array(ks, np.int64)

        def count(start: int) -> Floats:
            queries = bins[start : start + _QUERIES_AT_ONCE]
            sums = np.zeros((len(ks), len(queries), self._means.shape[1]))
            order, stack = (
                np.arange(len(queries), dtype=np.int32),
                np.empty((len(queries) + 1, 4), np.int64),
            )
            _add_votes(self._trees, self._means, queries, sizes, order, stack, sums)
            return sums

        parts = run_each(count, range(0, max(len(bins), 1), _QUERIES_AT_ONCE), jobs)
        return ForestNeighbourhood(tuple(ks), np.concatenate(parts, axis=1) / len(self._trees.rows))

    def voters(self, query: Floats, k: int, weights: str) -> tuple[Integers, Floats]:
        """The rows that vote on one query, once for each tree, and their shares."""
        trees = self._trees
        ends = np.empty(len(trees.rows), np.int64)
        _find_nodes(trees, as_bins(query), int(k), ends)
        starts, sizes = trees.nodes[ends, START], trees.nodes[ends, SIZE]
        places = np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)
        rows = trees.rows[np.repeat(np.arange(len(ends)), sizes), places]
        return rows.astype(np.int64), np.repeat(1 / (sizes * len(ends)), sizes)


@kernel
def _average_nodes(trees: Trees, labels: Integers, amounts: Floats, means: Floats) -> None:
    """Children follow their parent, so going backwards finds them done."""
    for tree in range(len(trees.rows)):
        root = trees.roots[tree]
        for place in range(trees.roots[tree + 1] - 1, root - 1, -1):
            node, mean = trees.nodes[place], means[place]
            if node[CHILD] == LEAF:
                for row in trees.rows[tree, node[START] : node[START] + node[SIZE]]:
                    for column in range(amounts.shape[1]):
                        mean[column] += amounts[row, column]
                    mean[labels[row]] += not amounts.shape[1]
            else:
                for child in range(root + node[CHILD], root + node[CHILD] + 2):
                    for column in range(len(mean)):
                        mean[column] += means[child, column] * trees.nodes[child, SIZE]
            for column in range(len(mean)):
                mean[column] /= node[SIZE]


@kernel
def _add_votes(
    trees: Trees,
    means: Floats,
    queries: Bins,
    ks: Integers,
    order: Entries,
    stack: Integers,
    sums: Floats,
) -> None:
    """Send the queries down each tree together, parting them at each node as its rows were.

    A visit is a node, a stretch of `order`, and how many of the `ks` the node is large enough for.
    """
    for root in trees.roots[:-1]:
        nodes, depth = trees.nodes[root:], _push(stack, 0, 0, 0, len(order), len(ks))
        while depth:
            depth -= 1
            node, start, stop, open_ks = (
                stack[depth, 0],
                stack[depth, 1],
                stack[depth, 2],
                stack[depth, 3],
            )
            own, mean = nodes[node], means[root + node]
            if own[CHILD] == LEAF:
                _cast(sums[:open_ks], order[start:stop], mean)
                continue
            middle = start + partition(order[start:stop], queries[:, own[FEATURE]], own[CUT])
            for side in range(2):
                first, last = (middle, stop) if side else (start, middle)
                child, going_on = own[CHILD] + side, open_ks
                while going_on and nodes[child, SIZE] < ks[going_on - 1]:
                    going_on -= 1
                _cast(sums[going_on:open_ks], order[first:last], mean)
                if going_on and first < last:
                    depth = _push(stack, depth, child, first, last, going_on)


@inlined
def _push(stack: Integers, depth: int, node: int, start: int, stop: int, open_ks: int) -> int:
    stack[depth, 0], stack[depth, 1], stack[depth, 2], stack[depth, 3] = node, start, stop, open_ks
    return depth + 1


@inlined
def _cast(sums: Floats, queries: Entries, mean: Floats) -> None:
    for j in range(len(sums)):
        for column in range(len(mean)):
            for query in queries:
                sums[j, np.uint32(query), column] += mean[column]


@kernel
def _find_nodes(trees: Trees, query: Bins, k: int, ends: Integers) -> None:
    for tree in range(len(ends)):
        nodes, node = trees.nodes[trees.roots[tree] :], 0
        while nodes[node, CHILD] != LEAF:
            child = nodes[node, CHILD] + (query[nodes[node, FEATURE]] > nodes[node, CUT])
            if nodes[child, SIZE] < k:
                break
            node = child
        ends[tree] = trees.roots[tree] + node

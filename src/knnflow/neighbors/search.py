"""The whole search: group the queries in tiles, screen in float32, rank in float64."""

from functools import partial
from typing import NamedTuple

import numpy as np

from knnflow.neighbors.compiling import Floats, Integers, inlined, kernel
from knnflow.neighbors.distances import COSINE
from knnflow.neighbors.lanes import first_lanes
from knnflow.neighbors.points import Classes, Points
from knnflow.neighbors.ranking import (
    Ranking,
    add_copies,
    count_within,
    has_copies,
    measure,
    new_ranking,
    sort,
)
from knnflow.neighbors.screening import new_stack, screen
from knnflow.neighbors.shortlists import CLOSED, Shortlists, new_shortlists, open_list, trim
from knnflow.neighbors.threads import run_each
from knnflow.neighbors.tree import WIDTH, Tree, find_leaves

_TIED_ROWS = 1024  # A first attempt has room for this many rows beyond those wanted.
_LISTED_ROWS = 2**21  # Over all the shortlists of a tile, unless one alone needs more.
_CELLS_PER_CALL = 2**33  # Compared in a fraction of a second, so that Ctrl-C is prompt.
_ROW_COST = 8192  # Listing and ranking a row takes about as long as comparing this many cells.
_CELLS_PER_THREAD = 2**26  # Less work than this does not repay starting a thread.


class Found(NamedTuple):
    """The answers of a search."""

    distances: Floats  # (queries, wanted)
    rows: Integers  # (queries, wanted)
    within: Integers  # (queries, classes) All rows as near as the last listed, or tied with it.


class _Scratch(NamedTuple):
    stack: Integers
    unsorted: Ranking
    distinct: Ranking
    with_copies: Ranking


def search(
    points: Points, tree: Tree, classes: Classes, queries: Floats, found: Found, jobs: int
) -> None:
    """Fill `found` with the answer to every query."""
    order = _in_tree_order(tree, queries)
    if points.metric == COSINE:
        order = _answer_directionless(classes, queries, order, found)
    cost = tree.blocks.size + _ROW_COST * found.rows.shape[1]
    jobs = min(jobs, 1 + len(order) * cost // _CELLS_PER_THREAD)
    step = max(1, min(_CELLS_PER_CALL // cost, len(order) // (1 if jobs == 1 else 4 * jobs)))
    step += -step % (WIDTH if len(order) >= WIDTH * jobs else -(-len(order) // jobs) or 1)
    pieces = [order[start : start + step] for start in range(0, len(order), step)]
    run_each(partial(_search_piece, points, tree, classes, queries, found), pieces, jobs)


def _in_tree_order(tree: Tree, queries: Floats) -> Integers:
    """Queries that lie close together visit the same leaves, so they should share a tile."""
    leaves = np.empty(len(queries), np.int64)
    find_leaves(tree, queries, leaves)
    return leaves.argsort()


def _answer_directionless(
    classes: Classes, queries: Floats, order: Integers, found: Found
) -> Integers:
    """A query of zeros is at cosine distance 1 from every row. Gives the other queries."""
    zeros = queries[:, -1] == 1
    if not zeros.any():
        return order
    found.distances[zeros] = 1
    found.rows[zeros] = np.arange(found.rows.shape[1])
    found.within[zeros] = np.bincount(classes.labels, minlength=found.within.shape[1])
    return order[~zeros[order]]


def _search_piece(
    points: Points, tree: Tree, classes: Classes, queries: Floats, found: Found, order: Integers
) -> None:
    """Answer the queries in `order`. Those with too many ties are tried again with more room."""
    (rows, columns), wanted = points.values.shape, found.rows.shape[1]
    room = min(2 * wanted + _TIED_ROWS, rows)
    while len(order):
        lanes = min(max(_LISTED_ROWS // room, 1), WIDTH, len(order))
        lists = new_shortlists(points.metric, columns, wanted, lanes, room)
        scratch = _Scratch(new_stack(), new_ranking(room), new_ranking(room), new_ranking(room))
        order = order[: _search_tiles(points, tree, classes, queries, found, order, lists, scratch)]
        room = min(16 * room, rows)


@kernel
def _search_tiles(
    points: Points,
    tree: Tree,
    classes: Classes,
    queries: Floats,
    found: Found,
    order: Integers,
    lists: Shortlists,
    scratch: _Scratch,
) -> int:
    """Move the queries that ran out of room to the front of `order`, and give their number."""
    unanswered = 0
    for start in range(0, len(order), len(lists.scores)):
        tile = order[start : start + len(lists.scores)]
        for lane in range(len(tile)):
            open_list(lists, lane, tree, points.metric, queries[tile[lane]])
        screen(tree, lists, first_lanes(len(tile)), scratch.stack)
        for lane in range(len(tile)):
            query = tile[lane]
            size = _shortlisted(tree, lists, lane, scratch.unsorted.rows)
            if not (size and _answer(points, classes, queries, query, size, scratch, found)):
                order[unanswered] = query
                unanswered += 1
    return unanswered


@inlined
def _shortlisted(tree: Tree, lists: Shortlists, lane: int, rows: Integers) -> int:
    """Write out the lane's final list and give its size, or 0 if it overflowed."""
    if lists.limits[lane] == CLOSED:
        return 0
    trim(lists, lane, 1)
    for i in range(lists.sizes[lane]):
        rows[i] = tree.rows[lists.slots[lane, i]]
    return int(lists.sizes[lane])


@inlined
def _answer(
    points: Points,
    classes: Classes,
    queries: Floats,
    query: int,
    size: int,
    scratch: _Scratch,
    found: Found,
) -> bool:
    """Rank the `size` shortlisted rows and their copies. Says whether there was room."""
    best = distinct = scratch.distinct
    distances, rows = found.distances[query], found.rows[query]
    measure(points, queries[query], scratch.unsorted, size)
    sort(scratch.unsorted, size, distinct)
    if has_copies(points, distinct, size):
        count = add_copies(points, distinct, size, len(rows), scratch.unsorted)
        if not count:
            return False
        best = scratch.with_copies
        sort(scratch.unsorted, count, best)
    for i in range(len(rows)):
        distances[i], rows[i] = best.distances[i], best.rows[i]
    if len(classes.labels):
        count_within(points, classes, distinct, size, distances, found.within[query])
    return True

"""The whole search: group the queries in tiles, screen in float32, rank in float64."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from knnflow.neighbors.compiling import Floats, Integers, inlined, kernel
from knnflow.neighbors.distances import COSINE
from knnflow.neighbors.lanes import first_lanes
from knnflow.neighbors.points import Ballots, Points
from knnflow.neighbors.ranking import Ranker, Ranking, count_within, new_ranker, rank
from knnflow.neighbors.screening import new_stack, screen
from knnflow.neighbors.shortlists import Shortlists, close_list, new_shortlists, open_list
from knnflow.neighbors.threads import run_each
from knnflow.neighbors.tree import WIDTH, Tree, find_leaves

_TIED_ROWS = 1024  # A first attempt has room for this many rows beyond those wanted.
_LISTED_ROWS = 2**21  # Over all the shortlists of a tile, unless one alone needs more.
_CELLS_PER_CALL = 2**33  # Compared in a fraction of a second, so that Ctrl-C is prompt.
_ROW_COST = 8192  # Listing and ranking a row takes about as long as comparing this many cells.
_CELLS_PER_THREAD = 2**28  # Less work than this does not repay starting a thread.


class Found(NamedTuple):
    """The answers of a search."""

    distances: Floats  # (queries, wanted)
    rows: Integers  # (queries, wanted)
    within: Integers  # (queries, classes) All rows as near as the last listed, or tied with it.
    totals: Floats  # (queries, amounts) The sums over those rows.


class _Task(NamedTuple):
    points: Points
    tree: Tree
    ballots: Ballots
    queries: Floats
    found: Found


def search(
    points: Points, tree: Tree, ballots: Ballots, queries: Floats, found: Found, jobs: int
) -> None:
    """Fill `found` with the answer to every query."""
    order = _in_tree_order(tree, queries)
    if points.metric == COSINE:
        order = _answer_directionless(points, ballots, queries, order, found)
    cells = len(order) * (tree.blocks.size + _ROW_COST * found.rows.shape[1])
    jobs = min(jobs, 1 + cells // _CELLS_PER_THREAD)
    task = _Task(points, tree, ballots, queries, found)
    run_each(partial(_search_piece, task), _pieces(order, cells, jobs), jobs)


def _pieces(order: Integers, cells: int, jobs: int) -> list[Integers]:
    """Several pieces for each thread, to even out the load. Whole tiles, if there are enough."""
    calls = max(1 + cells // _CELLS_PER_CALL, 1 if jobs == 1 else 4 * jobs)
    step = min(WIDTH * math.ceil(len(order) / calls / WIDTH), math.ceil(len(order) / jobs))
    return [order[start : start + step] for start in range(0, len(order), step or 1)]


def _in_tree_order(tree: Tree, queries: Floats) -> Integers:
    """Queries that lie close together visit the same leaves, so they should share a tile."""
    leaves = np.empty(len(queries), np.int64)
    find_leaves(tree, queries, leaves)
    return leaves.argsort()


def _answer_directionless(
    points: Points, ballots: Ballots, queries: Floats, order: Integers, found: Found
) -> Integers:
    """A query of zeros is at cosine distance 1 from every row. Gives the other queries."""
    zeros = queries[:, -1] == 1
    if not zeros.any():
        return order
    found.distances[zeros] = 1
    found.rows[zeros] = np.arange(found.rows.shape[1])
    found.within[zeros] = np.bincount(ballots.labels, minlength=found.within.shape[1])
    if found.totals.size:
        found.totals[zeros] = ballots.amounts[points.distinct].sum(axis=0)
    return np.compress(~zeros[order], order)


def _search_piece(task: _Task, order: Integers) -> None:
    """Answer the queries in `order`. Those with too many ties are tried again with more room."""
    (rows, columns), wanted = task.points.values.shape, task.found.rows.shape[1]
    room = min(2 * wanted + _TIED_ROWS, rows)
    while len(order):
        lanes = min(max(_LISTED_ROWS // room, 1), WIDTH, len(order))
        lists = new_shortlists(task.points.metric, columns, wanted, lanes, room)
        order = order[: _search_tiles(task, order, lists, new_stack(), new_ranker(room))]
        room = min(16 * room, rows)


@kernel
def _search_tiles(
    task: _Task, order: Integers, lists: Shortlists, stack: Integers, ranker: Ranker
) -> int:
    """Move the queries that ran out of room to the front of `order`, and give their number."""
    unanswered = 0
    for start in range(0, len(order), len(lists.scores)):
        tile = order[start : start + len(lists.scores)]
        for lane in range(len(tile)):
            open_list(lists, lane, task.tree, task.points.metric, task.queries[tile[lane]])
        screen(task.tree, lists, first_lanes(len(tile)), stack)
        for lane in range(len(tile)):
            size = close_list(lists, lane, task.tree, ranker.shortlist.rows)
            if not (size and _answer(task, tile[lane], ranker, size)):
                order[unanswered] = tile[lane]
                unanswered += 1
    return unanswered


@inlined
def _answer(task: _Task, query: int, ranker: Ranker, size: int) -> bool:
    points, _, ballots, queries, found = task
    answer = Ranking(found.distances[query], found.rows[query])
    ranked = rank(points, queries[query], ranker, size, answer)
    if ranked and len(ballots.labels):
        within, totals = found.within[query], found.totals[query]
        count_within(points, ballots, ranker, size, answer.distances, within, totals)
    return ranked

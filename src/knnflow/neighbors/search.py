"""The whole search: group the queries in tiles, screen in float32, rank in float64."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from knnflow.neighbors.calling import reused, trusted
from knnflow.neighbors.compiling import Floats, Integers, inlined, kernel
from knnflow.neighbors.distances import COSINE
from knnflow.neighbors.points import Ballots, Points
from knnflow.neighbors.ranking import (
    Ranker,
    Ranking,
    count_last_level,
    new_ranker,
    rank,
    write_answer,
)
from knnflow.neighbors.screening import new_stack, screen
from knnflow.neighbors.shortlists import Shortlists, close_list, new_shortlists, open_list
from knnflow.neighbors.simd import low_bits
from knnflow.neighbors.threads import run_each
from knnflow.neighbors.tree import WIDTH, Tree, find_leaves

_TIED_ROWS = 1024  # A first attempt has room for this many rows beyond those wanted.
_KEPT_ROOM = 2048  # A larger workspace is not kept for the next search.
_LISTED_ROWS = 2**21  # Over all the shortlists of a tile, unless one alone needs more.
_CELLS_PER_CALL = 2**33  # Compared in a fraction of a second, so that Ctrl-C is prompt.
_ROW_COST = 4096  # Listing and ranking a row takes about as long as comparing this many cells.
_CELLS_PER_THREAD = 2**25  # Less work than this does not repay starting a thread.


class Found(NamedTuple):
    """The answers of a search."""

    distances: Floats  # (queries, wanted)
    rows: Integers  # (queries, wanted)
    last_counts: Integers  # (queries, classes) All rows that tie with the last one listed.
    last_totals: Floats  # (queries, amounts) The sums over those rows.


class Task(NamedTuple):
    """What to search, for what, and where the answers go."""

    points: Points
    tree: Tree
    ballots: Ballots
    queries: Floats
    found: Found


def search(task: Task, jobs: int) -> None:
    """Fill `task.found` with the answer to every query."""
    order = _in_tree_order(task.tree, task.queries)
    if task.points.metric == COSINE:
        order = _answer_directionless(task, order)
    cells = len(order) * (task.tree.blocks.size + _ROW_COST * task.found.rows.shape[1])
    if cells < _CELLS_PER_THREAD:
        _search_piece(task, order)
    else:
        jobs = min(jobs, 1 + cells // _CELLS_PER_THREAD)
        run_each(partial(_search_piece, task), list(_pieces(order, cells, jobs)), jobs)


def _pieces(order: Integers, cells: int, jobs: int) -> Iterator[Integers]:
    """Ever smaller ones, so that the threads end together. Whole tiles, if there are enough."""
    tile, most = min(WIDTH, math.ceil(len(order) / jobs)), len(order) * _CELLS_PER_CALL / cells
    while len(order):
        size = tile * math.ceil(min(len(order) / (2 * jobs), most) / tile)
        yield order[:size]
        order = order[size:]


def _in_tree_order(tree: Tree, queries: Floats) -> Integers:
    """Queries that lie close together visit the same leaves, so they should share a tile."""
    if len(queries) <= WIDTH:
        return np.arange(len(queries), dtype=np.int64)
    leaves = np.empty(len(queries), np.int64)
    find_leaves(tree, queries, leaves)
    return leaves.argsort()


def _answer_directionless(task: Task, order: Integers) -> Integers:
    """A query of zeros is at cosine distance 1 from every row. Gives the other queries."""
    points, _, ballots, queries, found = task
    if not np.count_nonzero(queries[:, -1]):
        return order
    zeros = queries[:, -1] == 1
    found.distances[zeros] = 1
    found.rows[zeros] = np.arange(found.rows.shape[1])
    found.last_counts[zeros] = np.bincount(ballots.labels, minlength=found.last_counts.shape[1])
    if found.last_totals.size:
        found.last_totals[zeros] = ballots.amounts[points.distinct].sum(axis=0)
    return np.compress(~zeros[order], order)


def _search_piece(task: Task, order: Integers) -> None:
    """Answer the queries in `order`. Those with too many ties are tried again with more room."""
    (rows, columns), wanted = task.points.values.shape, task.found.rows.shape[1]
    room = 2 * wanted + _TIED_ROWS
    while len(order):
        workspace = _kept_workspace if room <= _KEPT_ROOM else _workspace
        scratch = workspace(task.points.metric, columns, wanted, room)
        order = order[: _search_tiles(task, order, *scratch)]
        room = min(16 * room, rows)


def _workspace(
    metric: int, columns: int, wanted: int, room: int
) -> tuple[Shortlists, Integers, Ranker]:
    tile = min(max(_LISTED_ROWS // room, 1), WIDTH)
    return new_shortlists(metric, columns, wanted, tile, room), new_stack(), new_ranker(room)


_kept_workspace = reused(_workspace)


@trusted
@kernel
def _search_tiles(
    task: Task, order: Integers, lists: Shortlists, stack: Integers, ranker: Ranker
) -> int:
    """Move the queries that ran out of room to the front of `order`, and give their number."""
    unanswered = 0
    for start in range(0, len(order), len(lists.scores)):
        tile = order[start : start + len(lists.scores)]
        for place in range(len(tile)):
            open_list(lists, place, task.tree, task.points.metric, task.queries[tile[place]])
        screen(task.tree, lists, low_bits(len(tile)), stack)
        for place in range(len(tile)):
            size = close_list(lists, place, task.tree, ranker.shortlist.rows)
            if size:
                _answer(task, tile[place], ranker, size)
            else:
                order[unanswered] = tile[place]
                unanswered += 1
    return unanswered


@inlined
def _answer(task: Task, query: int, ranker: Ranker, size: int) -> None:
    points, _, ballots, queries, found = task
    answer = Ranking(found.distances[query], found.rows[query])
    counts, totals = found.last_counts[query], found.last_totals[query]
    # Amounts are added in a fixed order, so that the tree and the other queries change no bit.
    rank(points, queries[query], ranker, size, size if len(totals) else len(answer.rows))
    write_answer(points, ranker, size, answer)
    if len(counts):
        count_last_level(points, ballots, ranker.best, size, answer.distances, counts, totals)

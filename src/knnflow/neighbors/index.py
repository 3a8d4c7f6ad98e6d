"""The searchable table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from knnflow.errors import InputError, suggestion
from knnflow.neighbors.compiling import Floats, Integers, as_input
from knnflow.neighbors.distances import COSINE, METRICS, TIE, unit_vectors
from knnflow.neighbors.electorate import Electorate
from knnflow.neighbors.points import Ballots, add_up_ballots, find_copies
from knnflow.neighbors.search import Found, Task, search
from knnflow.neighbors.tree import WIDTH, Tree, build_tree
from knnflow.neighbors.votes import Neighbourhood

if TYPE_CHECKING:
    from knnflow.config.settings import Distance, Weights

_NO_BALLOTS = Ballots(as_input(np.empty(0), np.int64), np.empty((0, 2), np.int64), np.empty((0, 0)))
_QUERIES_PER_LEVEL = 25  # Fewer queries do not repay the pass that arranges a level.


@dataclass(frozen=True)
class Neighbours:
    """Each query's nearest rows, nearest first; of equally near rows, the lower first."""

    distances: Floats  # (queries, k)
    rows: Integers  # (queries, k)


class Index:
    """Exact search among the rows of `points`, which must be finite and must not change.

    The answers are those of direct float64 arithmetic. Threads may share an index. For
    `neighbourhood`, the rows need an `electorate`: the classes or amounts that they vote with.
    """

    def __init__(
        self, points: Floats, distance: Distance, electorate: Electorate | None = None
    ) -> None:
        if distance not in METRICS:
            raise InputError(f"Unknown distance {distance!r}. {suggestion(distance, METRICS)}")
        self.distance = distance
        self.points = as_input(points, np.float64)
        if self.points.ndim != 2 or not self.points.size:
            shape = self.points.shape
            raise InputError(f"Cannot search an array of shape {shape}. Give rows and columns.")
        self._rows = find_copies(self._prepared(self.points), METRICS[distance])
        self.electorate = electorate
        self._ballots = _NO_BALLOTS
        if electorate is not None:
            if len(electorate.labels) != len(self.points):
                raise InputError(f"Each of the {len(self.points):,} rows needs one vote.")
            self._ballots = add_up_ballots(self._rows, *electorate)
        self._tree: Tree | None = None
        self._queries_seen = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points, self.distance, self.electorate)

    def nearest(self, queries: Floats, k: int, jobs: int = 1) -> Neighbours:
        """The `k` nearest rows to each of the queries, found on `jobs` threads."""
        self._check_k(k)
        distances, rows, *_ = self._search(queries, k, jobs)
        return Neighbours(distances**2 if self.distance == "sqeuclidean" else distances, rows)

    def neighbourhood(self, queries: Floats, ks: Sequence[int], jobs: int = 1) -> Neighbourhood:
        """All that is needed to vote with any number of neighbours up to the largest of `ks`."""
        k = max(ks)
        assert self.electorate is not None, "only rows with classes or amounts can vote"
        self._check_k(k)
        found = self._search(queries, k + 1, jobs, self._ballots, self.electorate.classes)
        return Neighbourhood(k, found, self.electorate, self.distance == "sqeuclidean")

    def voters(self, query: Floats, k: int, weights: Weights) -> tuple[Integers, Floats]:
        """The rows that have a vote on one query, nearest first, and their shares."""
        self._check_k(k)
        found = self._past_ties(query, k)
        # With a class for each row, the classes' shares are the rows'.
        own = np.arange(found.rows.size, dtype=np.int64)
        electorate, squared = Electorate.of_classes(own, len(own)), self.distance == "sqeuclidean"
        hood = Neighbourhood(k, found._replace(rows=own[None]), electorate, squared)
        shares = hood.vote([k], [weights], "first").shares.ravel()
        voting = shares > 0
        return found.rows[0, voting], shares[voting]

    def _past_ties(self, query: Floats, k: int) -> Found:
        """The nearest rows, on to one that does not tie with the k-th if there is any."""
        wanted = k + 1
        while True:
            found = self._search(np.asarray(query)[None], wanted, 1)
            kth, last = found.distances[0, k - 1], found.distances[0, -1]
            if wanted >= len(self.points) or last * (1 - 2 * TIE) > kth:
                return found
            wanted *= 4

    def _check_k(self, k: int) -> None:
        if not 1 <= k <= len(self.points):
            raise InputError(f"k is {k}. Choose from 1 to the {len(self.points):,} rows searched.")

    def _search(
        self,
        queries: Floats,
        wanted: int,
        jobs: int,
        ballots: Ballots = _NO_BALLOTS,
        classes: int = 0,
    ) -> Found:
        queries, (rows, columns) = as_input(queries, np.float64), self.points.shape
        if queries.shape[1:] != (columns,):
            raise InputError(f"The queries have shape {queries.shape}. Give {columns} columns.")
        shape = (len(queries), min(int(wanted), rows))
        counts = np.zeros((len(queries), classes), np.int64)
        totals = np.zeros((len(queries), ballots.amounts.shape[1]))
        found = Found(np.empty(shape), np.empty(shape, np.int64), counts, totals)
        tree = self._tree_for(len(queries), int(jobs))
        search(Task(self._rows, tree, ballots, self._prepared(queries), found), int(jobs))
        return found

    def _prepared(self, values: Floats) -> Floats:
        return unit_vectors(values) if METRICS[self.distance] == COSINE else values

    def _tree_for(self, queries: int, jobs: int) -> Tree:
        """The tree, whose rows are arranged only once enough queries have come to repay it."""
        with self._lock:
            self._queries_seen += queries
            levels = (len(self._rows.distinct) // WIDTH).bit_length()
            arranged = self._queries_seen >= _QUERIES_PER_LEVEL * levels
            if self._tree is None or self._tree.arranged != arranged:
                self._tree = None  # Free the old one first.
                self._tree = build_tree(self._rows, arranged, jobs)
            return self._tree

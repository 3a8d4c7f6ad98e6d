"""The searchable table."""

from __future__ import annotations

from dataclasses import dataclass
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from knnflow.errors import InputError, suggestion
from knnflow.neighbors.columns import moments, standardise
from knnflow.neighbors.compiling import Floats, Integers, as_input, one_compiler_at_a_time
from knnflow.neighbors.distances import COSINE, METRICS, TIE, unit_vectors
from knnflow.neighbors.points import count_classes, survey
from knnflow.neighbors.projection import project
from knnflow.neighbors.search import Found, search
from knnflow.neighbors.tree import WIDTH, Tree, plant
from knnflow.neighbors.votes import Neighbourhood, vote

if TYPE_CHECKING:
    from knnflow.config.settings import Distance, Weights

_NO_LABELS = as_input(np.empty(0), np.int64)
_QUERIES_PER_LEVEL = 25  # Fewer queries do not repay the pass that arranges a level.


@dataclass(frozen=True)
class Neighbours:
    """Each query's nearest rows, nearest first; of equally near rows, the lower first."""

    distances: Floats  # (queries, k)
    rows: Integers  # (queries, k)


class Index:
    """Exact search among the rows of `points`, which must be finite and must not change.

    The answers are those of direct float64 arithmetic. Threads may share an index.
    """

    def __init__(self, points: Floats, distance: Distance) -> None:
        if distance not in METRICS:
            raise InputError(f"Unknown distance {distance!r}. {suggestion(distance, METRICS)}")
        self.distance = distance
        self.points = as_input(points, np.float64)
        if self.points.ndim != 2 or not self.points.size:
            shape = self.points.shape
            raise InputError(f"Cannot search an array of shape {shape}. Give rows and columns.")
        self._surveyed = survey(self._prepared(self.points), METRICS[distance])
        self._tree: Tree | None = None
        self._queries_seen = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points, self.distance)

    def nearest(self, queries: Floats, k: int, jobs: int = 1) -> Neighbours:
        """The `k` nearest rows to each of the queries, found on `jobs` threads."""
        self._check_k(k)
        distances, rows, _ = self._search(queries, k, _NO_LABELS, 0, jobs)
        return Neighbours(distances**2 if self.distance == "sqeuclidean" else distances, rows)

    def neighbourhood(
        self, queries: Floats, k: int, labels: Integers, n_classes: int, jobs: int = 1
    ) -> Neighbourhood:
        """All that `vote` needs for any number of neighbours up to `k`."""
        self._check_k(k)
        labels = as_input(labels, np.int64)
        if labels.shape != self.points.shape[:1] or labels.view(np.uint64).max() >= n_classes:
            raise InputError(f"Each row needs one label, from 0 to {n_classes - 1}.")
        lengths, rows, within = self._search(queries, k + 1, labels, n_classes, jobs)
        squared = self.distance == "sqeuclidean"
        return Neighbourhood(k, lengths, rows, labels.take(rows), within, squared)

    def voters(self, query: Floats, k: int, weights: Weights) -> tuple[Integers, Floats, Floats]:
        """The rows that have a vote on one query, nearest first, with distances and shares."""
        self._check_k(k)
        lengths, rows = self._past_ties(query, k)
        # With a class for each row, the classes' shares are the rows'.
        own = np.arange(rows.size)[None]
        squared = self.distance == "sqeuclidean"
        hood = Neighbourhood(k, lengths, rows, own, np.ones_like(own), squared)
        shares = vote(hood, [k], [weights], "first").shares.ravel()
        voting = shares > 0
        return rows[0, voting], hood.distances[0, voting], shares[voting]

    def _past_ties(self, query: Floats, k: int) -> tuple[Floats, Integers]:
        """The nearest rows, on to one that does not tie with the k-th if there is any."""
        wanted = k + 1
        while True:
            lengths, rows, _ = self._search(np.asarray(query)[None], wanted, _NO_LABELS, 0, 1)
            if wanted >= len(self.points) or lengths[0, -1] * (1 - 2 * TIE) > lengths[0, k - 1]:
                return lengths, rows
            wanted *= 4

    def _check_k(self, k: int) -> None:
        if not 1 <= k <= len(self.points):
            raise InputError(f"k is {k}. Choose from 1 to the {len(self.points):,} rows searched.")

    def _search(
        self, queries: Floats, wanted: int, labels: Integers, n_classes: int, jobs: int
    ) -> Found:
        queries, (rows, columns) = as_input(queries, np.float64), self.points.shape
        if queries.shape[1:] != (columns,):
            raise InputError(f"The queries have shape {queries.shape}. Give {columns} columns.")
        shape = (len(queries), min(int(wanted), rows))
        within = np.zeros((len(queries), n_classes), np.int64)
        found = Found(np.empty(shape), np.empty(shape, np.int64), within)
        tree = self._tree_for(len(queries), int(jobs))
        classes = count_classes(self._surveyed, labels, n_classes)
        search(self._surveyed, tree, classes, self._prepared(queries), found, int(jobs))
        return found

    def _prepared(self, values: Floats) -> Floats:
        return unit_vectors(values) if METRICS[self.distance] == COSINE else values

    def _tree_for(self, queries: int, jobs: int) -> Tree:
        """The tree, whose rows are arranged only once enough queries have come to repay it."""
        with self._lock:
            self._queries_seen += queries
            levels = (len(self._surveyed.distinct) // WIDTH).bit_length()
            arranged = self._queries_seen >= _QUERIES_PER_LEVEL * levels
            if self._tree is None or self._tree.arranged != arranged:
                self._tree = None  # Free the old one first.
                self._tree = plant(self._surveyed, arranged, jobs)
            return self._tree


def compile_kernels() -> None:
    """Compile every kernel now, or load it from the cache, by a search that uses them all."""
    with one_compiler_at_a_time():
        points, labels = project(np.ones((2, 1)), np.ones((1, 1))), np.arange(2)
        standardise(points, moments(points).means, np.ones(1))
        vote(Index(points, "cosine").neighbourhood(points, 1, labels, 2), [1], ["uniform"])

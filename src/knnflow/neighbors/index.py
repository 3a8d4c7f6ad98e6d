"""Exact search by direct arithmetic."""

from dataclasses import dataclass

import numpy as np

from knnflow.neighbors.votes import TIE, Neighbourhood, vote


@dataclass(frozen=True)
class Neighbours:
    distances: np.ndarray
    rows: np.ndarray


class Index:
    def __init__(self, points, distance):
        self.distance = distance
        self._points = self._prepared(points)

    def _prepared(self, points):
        if self.distance != "cosine":
            return points
        lengths = np.linalg.norm(points, axis=-1, keepdims=True)
        return points / np.where(lengths == 0, np.nan, lengths)

    def _distances(self, query):
        gaps = self._points - self._prepared(query)
        if self.distance == "manhattan":
            return np.abs(gaps).sum(1)
        squares = (gaps * gaps).sum(1)
        if self.distance == "cosine":
            return np.nan_to_num(squares / 2, nan=1.0)
        return np.sqrt(squares) if self.distance == "euclidean" else squares

    def nearest(self, queries, k, jobs=1):
        hood = self.neighbourhood(queries, k, np.zeros(len(self._points), int), 1)
        return Neighbours(hood.distances[:, :k], hood.rows[:, :k])

    def neighbourhood(self, queries, k, labels, n_classes, jobs=1):
        shape = (len(queries), min(k + 1, len(labels)))
        distances, rows = np.empty(shape), np.empty(shape, np.int64)
        within = np.empty((len(queries), n_classes), np.int64)
        for i, query in enumerate(queries):
            found = self._distances(query)
            rows[i] = np.argsort(found, kind="stable")[: k + 1]
            distances[i] = found[rows[i]]
            reached = found <= distances[i, -1] * (1 + TIE)
            within[i] = np.bincount(labels[reached], minlength=n_classes)
        return Neighbourhood(distances, rows, labels[rows], within)

    def voters(self, query, k, weights):
        n = len(self._points)
        hood = self.neighbourhood(query[None], k, np.zeros(n, int), 1)
        found = self.nearest(query[None], int(hood.within.sum()))
        own = np.arange(found.rows.size)[None]
        each = Neighbourhood(found.distances, found.rows, own, np.ones_like(own))
        shares = vote(each, [k], [weights]).shares.ravel()
        return found.rows[0, shares > 0], found.distances[0, shares > 0], shares[shares > 0]


def compile_kernels():
    Index(np.eye(2), "euclidean").voters(np.zeros(2), 1, "uniform")

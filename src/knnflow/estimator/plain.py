"""Plain k-nearest-neighbour classification on the compiled search."""

from numbers import Integral
from typing import Any, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knnflow.config.settings import Distance, VoteTies, Weights
from knnflow.config.threads import thread_count
from knnflow.errors import InputError, suggestion
from knnflow.model.cases import Floats, Ints
from knnflow.neighbors import Index, vote

_BATCH = 20_000


class KNNClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Exact kNN on X as it is given, without scaling.

    Rows tied at the k-th distance share the remaining votes, so the order of the
    training rows decides nothing.

    Parameters
    ----------
    n_neighbors : int
    metric : "euclidean", "sqeuclidean", "manhattan" or "cosine"
    weights : "uniform", "distance" (1/distance) or "linear" (zero at the next neighbour)
    vote_ties : "nearest" gives a tied vote to the class with the nearer neighbours,
        and "first" to the first of `classes_`.
    n_jobs : threads for the search; -1 is every core.

    Examples
    --------
    >>> model = KNNClassifier(n_neighbors=1).fit([[1.0], [3.0]], ["B", "M"])
    >>> model.predict_proba([[2.0], [2.9]]).tolist()
    [[0.5, 0.5], [0.0, 1.0]]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        metric: Distance = "euclidean",
        weights: Weights = "uniform",
        vote_ties: VoteTies = "nearest",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.vote_ties = vote_ties
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep a copy of X, shape (rows, columns), with its labels y, shape (rows,)."""
        self._check_parameters()
        points, labels = validate_data(self, X, y, dtype=np.float64, order="C", copy=True)
        check_classification_targets(labels)
        self.classes_, self._codes = np.unique(labels, return_inverse=True)
        self._index = Index(points, self.metric)
        self.n_samples_fit_ = len(points)
        return self

    def kneighbors(
        self,
        X: ArrayLike | None = None,
        n_neighbors: int | None = None,
        return_distance: bool = True,
    ) -> tuple[Floats, Ints] | Ints:
        """Distances and indices of the nearest training rows, each of shape (queries, k).

        Without X, the queries are the training rows, and none is its own neighbour.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        queries = self._index.points if X is None else self._checked(X)
        found = self._index.nearest(queries, k + (X is None), thread_count(self.n_jobs))
        distances, rows = found.distances, found.rows
        if X is None:
            others = rows != np.arange(len(rows))[:, None]
            others[others.all(axis=1), -1] = False  # Copies of a row can crowd it out.
            distances, rows = distances[others].reshape(-1, k), rows[others].reshape(-1, k)
        return (distances, rows) if return_distance else rows

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The winning label for each row of X."""
        winners = self._poll(X)[1]
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the vote, shape (queries, classes)."""
        shares, winners = self._poll(X)
        # The winner of a tie gets one more bit, so that argmax agrees with `predict`.
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied].max(axis=1), 1)
        return shares

    def _poll(self, X: ArrayLike) -> tuple[Floats, Ints]:
        check_is_fitted(self)
        queries, k, jobs = self._checked(X), self.n_neighbors, thread_count(self.n_jobs)
        shares, winners = [], []
        for batch in np.array_split(queries, len(queries) // _BATCH + 1):
            hood = self._index.neighbourhood(batch, k, self._codes, len(self.classes_), jobs)
            votes = vote(hood, [k], [self.weights], self.vote_ties)
            shares.append(votes.shares[0, 0])
            winners.append(votes.winners[0, 0])
        return np.concatenate(shares), np.concatenate(winners)

    def _checked(self, X: ArrayLike) -> Floats:
        return np.asarray(validate_data(self, X, dtype=np.float64, order="C", reset=False))

    def _check_parameters(self) -> None:
        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise InputError(f"n_neighbors is {self.n_neighbors!r}. Give a whole number from 1.")
        for name, kind in (("metric", Distance), ("weights", Weights), ("vote_ties", VoteTies)):
            if (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} is {value!r}. {suggestion(str(value), get_args(kind))}")

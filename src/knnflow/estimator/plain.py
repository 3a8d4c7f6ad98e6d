"""Plain k-nearest-neighbour classification and regression on the compiled search."""

from numbers import Integral
from typing import Any, Self, TypeGuard, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knnflow.config.settings import Distance, VoteTies, Weights
from knnflow.config.threads import thread_count
from knnflow.errors import InputError, suggestion
from knnflow.model.cases import Floats, Ints
from knnflow.neighbors import Electorate, Index

_BATCH = 20_000
_AS_POINTS: dict[str, Any] = {"dtype": np.float64, "order": "C"}


class _Neighbours(BaseEstimator):  # type: ignore[misc]
    """The search that the classifier and the regressor share."""

    n_neighbors: int
    metric: Distance
    weights: Weights
    n_jobs: int | None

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
        if k < 1:
            raise InputError(f"n_neighbors is {k!r}. Give a whole number from 1.")
        queries = self._index.points if X is None else self._checked(X)
        found = self._index.nearest(queries, k + (X is None), thread_count(self.n_jobs))
        distances, rows = found.distances, found.rows
        if X is None:
            others = rows != np.arange(len(rows))[:, None]
            others[others.all(axis=1), -1] = False  # Copies of a row can crowd it out.
            distances, rows = distances[others].reshape(-1, k), rows[others].reshape(-1, k)
        return (distances, rows) if return_distance else rows

    def _keep(self, points: Floats, electorate: Electorate) -> Self:
        self._index = Index(points.copy(), self.metric, electorate)
        self.n_samples_fit_ = len(points)
        return self

    def _poll(self, X: ArrayLike, ties: VoteTies = "first") -> tuple[Floats, Ints]:
        """The shares of the vote, or the mean amounts, and the winning classes."""
        check_is_fitted(self)
        queries, ks, jobs = self._checked(X), [self.n_neighbors], thread_count(self.n_jobs)
        votes = [
            self._index.neighbourhood(batch, ks, jobs).vote(ks, [self.weights], ties)
            for batch in (queries[i : i + _BATCH] for i in range(0, len(queries), _BATCH))
        ]
        shares = np.concatenate([each.shares[0, 0] for each in votes])
        return shares, np.concatenate([each.winners[0, 0] for each in votes])

    def _checked(self, X: ArrayLike) -> Floats:
        is_ready = _is_ready(X)
        return np.asarray(
            validate_data(self, X, reset=False, skip_check_array=is_ready, **_AS_POINTS)
        )

    def _check_parameters(self) -> None:
        if not isinstance(self.n_neighbors, Integral) or self.n_neighbors < 1:
            raise InputError(f"n_neighbors is {self.n_neighbors!r}. Give a whole number from 1.")
        for name, kind in (("metric", Distance), ("weights", Weights), ("vote_ties", VoteTies)):
            if name in vars(self) and (value := getattr(self, name)) not in get_args(kind):
                raise InputError(f"{name} is {value!r}. {suggestion(str(value), get_args(kind))}")


class KNNClassifier(ClassifierMixin, _Neighbours):  # type: ignore[misc]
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
        is_ready = _is_ready(X) and _are_labels(y, len(X))
        points, labels = validate_data(self, X, y, skip_check_array=is_ready, **_AS_POINTS)
        if not is_ready:
            check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return self._keep(points, Electorate.of_classes(codes, len(self.classes_)))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The winning label for each row of X."""
        winners = self._poll(X, self.vote_ties)[1]
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the vote, shape (queries, classes)."""
        shares, winners = self._poll(X, self.vote_ties)
        # The winner of a tie gets one more bit, so that argmax agrees with `predict`.
        tied = np.flatnonzero(shares.argmax(axis=1) != winners)
        shares[tied, winners[tied]] = np.nextafter(shares[tied].max(axis=1), 1)
        return shares


class KNNRegressor(MultiOutputMixin, RegressorMixin, _Neighbours):  # type: ignore[misc]
    """The weighted mean of the exact nearest neighbours' amounts, on X as it is given.

    The parameters, and the rule for rows tied at the k-th distance, are `KNNClassifier`'s.

    Examples
    --------
    >>> model = KNNRegressor(n_neighbors=1).fit([[1.0], [3.0]], [10, 20])
    >>> model.predict([[2.0], [2.9]]).tolist()
    [15.0, 20.0]
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        metric: Distance = "euclidean",
        weights: Weights = "uniform",
        n_jobs: int | None = -1,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep a copy of X, shape (rows, columns), with y, shape (rows,) or (rows, outputs)."""
        self._check_parameters()
        points, amounts = validate_data(self, X, y, multi_output=True, y_numeric=True, **_AS_POINTS)
        self._output_shape = amounts.shape[1:]
        amounts = np.array(amounts, float).reshape(len(points), -1)
        return self._keep(points, Electorate.of_amounts(amounts))

    def predict(self, X: ArrayLike) -> Floats:
        """The amounts for each row of X, in the shape that y had."""
        means = self._poll(X)[0]
        return means.reshape(len(means), *self._output_shape)


def _is_ready(X: object) -> TypeGuard[Floats]:
    """Whether scikit-learn's checks, which outlast a small search, would leave X as it is."""
    if type(X) is not np.ndarray or X.ndim != 2 or X.dtype != np.float64:
        return False
    return bool(X.size and np.isfinite(X).all())


def _are_labels(y: object, rows: int) -> bool:
    """Whether y is a few whole numbers or words, which scikit-learn takes for classes."""
    if type(y) is not np.ndarray or y.shape != (rows,) or y.dtype.kind not in "biuU":
        return False
    return 2 * len(np.unique(y)) <= rows

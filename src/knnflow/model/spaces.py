"""Feature spaces: linear maps of the z-scores under which nearer means more alike in class.

Each learned space is a metric, a matrix G for which the squared distance between two
cases is (a - b)' G (a - b). Metrics are brought to the same total variance and added.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Floats, Ints, thinned
from knnflow.model.lazy import lazy
from knnflow.model.scatter import Scatter, shrunk_inverse, square_root, weighted_means
from knnflow.model.targets import Labels
from knnflow.neighbors.projection import project

MAX_MIXED = 96
"""Only this many of the most relevant features are mixed; a full matrix costs their cube."""

PCA_VARIANCE = 0.95

METRICS: dict[str, Callable[[Scatter], Floats]] = {
    "whitened": lambda s: s.whitening,
    "discriminant": lambda s: s.relevance + 9 * s.discriminant,
    "local": lambda s: s.local_discriminant + s.local_relevance,
    "blended": lambda s: s.local_discriminant + s.relevance + 2 * s.discriminant,
}


@dataclass(frozen=True)
class Projection:
    """The features in `mixed` are multiplied by `matrix`, and those in `plain` by `weights`."""

    mixed: Ints
    matrix: Floats
    plain: Ints
    weights: Floats

    def apply(self, scores: Floats) -> Floats:
        """Z-scores to points. A row's point does not depend on the rows beside it."""
        if not len(self.mixed):
            return scores * self.weights
        if not len(self.plain):
            return project(scores, self.matrix)
        mixed = project(scores[:, self.mixed], self.matrix)
        return np.hstack([mixed, scores[:, self.plain] * self.weights])


class Spaces:
    """Fits any space to one set of z-scores, shape (rows, features), sharing the work."""

    def __init__(self, scores: Floats, labels: Labels) -> None:
        self._scores, self._labels = scores, labels
        self._all = np.arange(scores.shape[1])

    def fit(self, space: str) -> Projection:
        """The log transform is the scaler's part, so `log-local` and `local` are fitted alike."""
        kind = space.removeprefix("log-")
        if kind == "standard":
            return self._weighted(np.ones(len(self._all)))
        if kind == "relevance":
            return self._weighted(self._relevance)
        if kind == "pca":
            return Projection(self._all, _components(self._scores), self._all[:0], np.empty(0))
        return self._mixing(square_root(METRICS[kind](self._scatter)))

    def fit_decorrelation(self) -> Projection:
        """The space in which a case that breaks the usual pattern of its columns lies far out."""
        return self._mixing(square_root(shrunk_inverse(self._scatter.total, 0.02)))

    @lazy
    def _relevance(self) -> Floats:
        """How far apart the classes lie on each feature. None is quite 0, lest all be."""
        between = (weighted_means(self._scores, self._labels) ** 2).sum(axis=0)
        return np.asarray(np.sqrt(between + 1e-12))

    @lazy
    def _mixed(self) -> Ints:
        return np.sort(np.argsort(-self._relevance, kind="stable")[:MAX_MIXED])

    @lazy
    def _scatter(self) -> Scatter:
        is_wide = len(self._mixed) < len(self._all)
        return Scatter(self._scores[:, self._mixed] if is_wide else self._scores, self._labels)

    def _weighted(self, weights: Floats) -> Projection:
        return Projection(self._all[:0], np.empty((0, 0)), self._all, weights)

    def _mixing(self, matrix: Floats) -> Projection:
        """Features left unmixed are weighted by relevance, as if they too were in a metric."""
        plain = np.setdiff1d(self._all, self._mixed, assume_unique=True)
        weights = self._relevance[plain] / np.linalg.norm(self._relevance)
        return Projection(self._mixed, matrix, plain, weights)


def takes_logs(space: str) -> bool:
    return space.startswith("log-")


def _components(scores: Floats) -> Floats:
    _, sizes, directions = np.linalg.svd(thinned(scores, 5_000), full_matrices=False)
    explained = np.cumsum(sizes**2)
    kept = directions[: np.searchsorted(explained, PCA_VARIANCE * explained[-1]) + 1]
    return np.ascontiguousarray(kept.T)

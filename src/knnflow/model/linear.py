"""The linear spaces: maps of the z-scores under which nearer means more alike in class.

Each learned space is a metric, a matrix G for which the squared distance between two
cases is (a - b)' G (a - b). Metrics are brought to the same total variance and added.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Floats, Ints, thinned
from knnflow.model.lazy import lazy
from knnflow.model.scatter import Scatter, square_root, weighted_means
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
    """A fitted linear space.

    The features in `mixed` are multiplied by `matrix`, and those in `plain` by `weights`.
    """

    mixed: Ints
    matrix: Floats
    plain: Ints
    weights: Floats

    def apply(self, scores: Floats) -> Floats:
        """Z-scores to points. A row's point does not depend on the rows beside it."""
        if not len(self.mixed):
            return _only(scores, self.plain) * self.weights
        points = project(_only(scores, self.mixed), self.matrix)
        return (
            np.hstack([points, scores[:, self.plain] * self.weights]) if len(self.plain) else points
        )


class LinearSpaces:
    """Fits any linear space to some `features` of one set of z-scores, sharing the work."""

    def __init__(self, scores: Floats, features: Ints, labels: Labels) -> None:
        self._scores, self._features, self._labels = _only(scores, features), features, labels

    def fit(self, space: str) -> Projection:
        """The log transform is the scaler's part, so `log-local` and `local` are fitted alike."""
        kind, features = space.removeprefix("log-"), self._features
        if kind in ("standard", "relevance"):
            weights = np.ones(len(features)) if kind == "standard" else self._relevance
            return Projection(features[:0], np.empty((0, 0)), features, weights)
        try:
            if kind == "pca":
                return Projection(features, _components(self._scores), features[:0], np.empty(0))
            return self._mixing(square_root(METRICS[kind](self._scatter)))
        except np.linalg.LinAlgError:  # LAPACK may give up on a matrix of very low rank.
            return self.fit("relevance")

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
        return Scatter(_only(self._scores, self._mixed), self._labels)

    def _mixing(self, matrix: Floats) -> Projection:
        """Features left unmixed are weighted by relevance, as if they too were in a metric."""
        is_plain = np.ones(len(self._features), bool)
        is_plain[self._mixed] = False
        weights = self._relevance[is_plain] / np.linalg.norm(self._relevance)
        return Projection(self._features[self._mixed], matrix, self._features[is_plain], weights)


def _only(scores: Floats, features: Ints) -> Floats:
    return scores if len(features) == scores.shape[1] else scores.take(features, axis=1)


def _components(scores: Floats) -> Floats:
    _, sizes, directions = np.linalg.svd(thinned(scores, 5_000), full_matrices=False)
    explained = np.cumsum(sizes**2)
    kept = directions[: np.searchsorted(explained, PCA_VARIANCE * explained[-1]) + 1]
    return np.ascontiguousarray(kept.T)

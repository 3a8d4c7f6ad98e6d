"""How cases scatter within and between classes, and the metrics that follow in closed form."""

import numpy as np

from knnflow.model.cases import Bools, Floats, thinned
from knnflow.model.lazy import lazy
from knnflow.model.targets import Labels
from knnflow.neighbors import Index
from knnflow.neighbors.columns import moments

_POOL, _ANCHORS = 8_000, 1_000  # Rows searched, and rows searched for, to see the local scatter.
_REACH, _PAIRS = 24, 3  # Of an anchor's nearest rows, the first few of each kind are used.
_TINY = 1e-12


class Scatter:
    """Matrices of shape (features, features) over centred `scores`, each computed once.

    Every metric is scaled so that the cases have a total variance of one under it.
    """

    def __init__(self, scores: Floats, labels: Labels) -> None:
        self._scores, self._labels = scores, labels
        self._means = weighted_means(scores, labels)
        self.total: Floats = scores.T @ scores / len(scores)
        self.between: Floats = self._means.T @ self._means
        self.within = self.total - self.between

    @lazy
    def relevance(self) -> Floats:
        """Each feature weighted by its correlation with the label."""
        return self._unit(np.diag(np.diag(self.between)))

    @lazy
    def whitening(self) -> Floats:
        """Variation within a class counts the same in every direction."""
        return self._unit(shrunk_inverse(self.within, 0.1))

    @lazy
    def discriminant(self) -> Floats:
        """Fisher's directions, which set the class means apart. Each counts the same."""
        pulls = self.whitening @ self._means.T
        overlaps = np.linalg.pinv(self._means @ pulls, rtol=1e-9, hermitian=True)
        return self._unit(pulls @ overlaps @ pulls.T)

    @lazy
    def local_discriminant(self) -> Floats:
        """The same for near neighbours, so that it follows a curved or broken boundary."""
        same, other = self._local
        inverse = shrunk_inverse(same, 0.2)
        return self._unit(inverse @ other @ inverse)

    @lazy
    def local_relevance(self) -> Floats:
        """Each feature weighted by how much more it differs across the boundary than beside it."""
        same, other = (np.diag(scatter) for scatter in self._local)
        return self._unit(np.diag(np.maximum(other / np.maximum(same, 0.05) - 1, 0) + 0.02))

    @lazy
    def _local(self) -> tuple[Floats, Floats]:
        """The scatter of the gaps to near neighbours of the same class, and of other classes."""
        pool, codes = thinned(self._scores, _POOL), thinned(self._labels.codes, _POOL)
        anchors = thinned(np.arange(len(pool)), _ANCHORS)
        points = pool * np.sqrt(np.diag(self.relevance) + 1 / pool.shape[1])
        near = Index(points, "euclidean").nearest(points[anchors], min(_REACH, len(pool))).rows
        is_same = codes[near] == codes[anchors, None]

        def gaps(eligible: Bools, prior: Floats) -> Floats:
            anchor, rank = np.nonzero(eligible & (eligible.cumsum(axis=1) <= _PAIRS))
            gap = pool[anchors[anchor]] - pool[near[anchor, rank]]
            # Where classes never meet there are no such pairs, and the prior stands alone.
            return np.asarray((gap.T @ gap + prior) / (len(gap) + 1))

        others = near != anchors[:, None]
        return gaps(is_same & others, self.within), gaps(~is_same, self.within + 4 * self.between)

    def _unit(self, metric: Floats) -> Floats:
        metric = metric + _TINY * np.eye(len(metric))
        return np.asarray(metric / max(float(np.vdot(metric, self.total)), _TINY))


def weighted_means(scores: Floats, labels: Labels) -> Floats:
    """Each class's mean times the root of its share of the rows, shape (classes, features)."""
    sums = moments(scores, labels.codes, len(labels.classes)).class_sums
    return np.asarray(sums / np.sqrt(np.maximum(labels.counts(), 1) * len(scores))[:, None])


def shrunk_inverse(scatter: Floats, shrinkage: float) -> Floats:
    """Invert after moving part of the way to a sphere, which few or collinear rows call for."""
    sphere = np.eye(len(scatter)) * max(np.trace(scatter) / len(scatter), 1e-6)
    return np.asarray(np.linalg.inv((1 - shrinkage) * scatter + shrinkage * sphere))


def square_root(metric: Floats) -> Floats:
    """The symmetric root, whose axes stay closest to the features, as Manhattan distance wants."""
    sizes, directions = np.linalg.eigh(metric)
    return np.asarray((directions * np.sqrt(np.maximum(sizes, 0))) @ directions.T)

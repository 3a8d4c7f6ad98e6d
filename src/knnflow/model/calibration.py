"""From votes to probabilities, learned on held-out votes."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Floats
from knnflow.model.ridge import softmax
from knnflow.model.targets import Labels

_FLOORS = (0.03, 0.3)
"""Of a class's frequency. No votes is not impossibility, least of all from a few neighbours."""

_SLOPE_PRIOR, _OFFSET_PRIOR = 1.0, 2.0  # Pull towards the raw vote, as from so many cases.
_MIN_SLOPE = 0.01  # More votes for a class never make it less likely.


@dataclass(frozen=True)
class Calibration:
    """The map from votes to probabilities: softmax(slope * log(votes + floors) + offsets)."""

    slope: float
    floors: Floats
    offsets: Floats

    def apply(self, shares: Floats) -> Floats:
        return softmax((self.slope * np.log(shares + self.floors) + self.offsets).T).T


def fit_calibration(shares: Floats, truth: Labels) -> Calibration:
    """The calibration under which the held-out classes are most likely."""
    counts = truth.counts()
    frequencies = (counts + 1) / (counts + 1).sum()
    # As in Platt scaling, n cases without an error are not taken for certainty.
    doubt, is_own = 1 / (counts[truth.codes] + 2), truth.matrix.T
    others = (1 - is_own) * frequencies[:, None]
    targets = is_own * (1 - doubt) + others / others.sum(axis=0) * doubt
    fits = [
        _Likelihood(np.log(shares + f * frequencies).T.copy(), targets).maximise() for f in _FLOORS
    ]
    best = int(np.argmin([loss for loss, _ in fits]))
    weights, floors = fits[best][1], _FLOORS[best] * frequencies
    if weights[0] < _MIN_SLOPE:
        return Calibration(_MIN_SLOPE, floors, (1 - _MIN_SLOPE) * np.log(frequencies))
    return Calibration(float(weights[0]), floors, weights[1:])


class _Likelihood:
    """The likelihood of a calibration's weights: the slope, followed by the offsets.

    Arrays have the shape (classes, cases).
    """

    def __init__(self, evidence: Floats, targets: Floats) -> None:
        self._evidence, self._targets = evidence, targets
        self._start = np.r_[1.0, np.zeros(len(evidence))]
        self._priors = np.r_[_SLOPE_PRIOR, np.full(len(evidence), _OFFSET_PRIOR)]

    def maximise(self) -> tuple[float, Floats]:
        """The least loss and its weights, by Newton's method, halving a step that overshoots.

        SciPy's optimisers would take longer to import than a small table takes to train.
        """
        weights, (loss, probabilities) = self._start, self._loss(self._start)
        for _ in range(50):
            step = self._newton_step(weights, probabilities)
            while (after := self._loss(weights - step))[0] > loss and np.abs(step).max() > 1e-9:
                step /= 2
            weights, (loss, probabilities) = weights - step, after
            if np.abs(step).max() < 1e-4:
                break
        return loss, weights

    def _loss(self, weights: Floats) -> tuple[float, Floats]:
        """The loss, and the probabilities behind it."""
        probabilities = softmax(weights[0] * self._evidence + weights[1:, None])
        surprise = -np.vdot(self._targets, np.log(probabilities + 1e-300))
        return float(surprise + self._priors @ (weights - self._start) ** 2 / 2), probabilities

    def _newton_step(self, weights: Floats, p: Floats) -> Floats:
        centred, errors = self._evidence - (p * self._evidence).sum(axis=0), p - self._targets
        gradient = self._priors * (weights - self._start)
        gradient[0] += np.vdot(errors, centred)
        gradient[1:] += errors.sum(axis=1)
        hessian = np.diag(self._priors)
        hessian[0, 0] += np.vdot(p, centred**2)
        hessian[0, 1:] = hessian[1:, 0] = (p * centred).sum(axis=1)
        hessian[1:, 1:] += np.diag(p.sum(axis=1)) - p @ p.T
        return np.asarray(np.linalg.solve(hessian, gradient))

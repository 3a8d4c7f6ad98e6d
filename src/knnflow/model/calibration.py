"""From votes to probabilities, learned on held-out votes."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import Floats, Ints
from knnflow.model.voter import Ballots

_SURROUNDINGS_SHARE = 0.25
_FLOOR = 0.005  # No votes is not impossibility.
_SLOPE_PRIOR, _OFFSET_PRIOR = 1.0, 2.0  # Pull towards the raw vote, as from so many cases.
_MIN_SLOPE = 0.01  # More votes for a class never make it less likely.


@dataclass(frozen=True)
class Calibration:
    """Probabilities are softmax(slope * log(votes) + offsets), with one offset for each class."""

    slope: float
    offsets: Floats

    def apply(self, ballots: Ballots) -> Floats:
        return _softmax(self.slope * _evidence(ballots) + self.offsets)


def fit_calibration(ballots: Ballots, truth: Ints) -> Calibration:
    """Maximise the penalised likelihood by Newton's method, halving a step that overshoots."""
    evidence = _evidence(ballots)
    classes = evidence.shape[1]
    # As in Platt scaling, n cases without an error are not taken for certainty.
    doubt = 1 / (np.bincount(truth, minlength=classes)[truth, None] + 2)
    targets = np.where(np.arange(classes) == truth[:, None], 1 - doubt, doubt / (classes - 1))
    problem = _Likelihood(evidence, targets)
    weights = problem.start
    for _ in range(50):
        step, loss = problem.newton_step(weights), problem.loss(weights)
        while problem.loss(weights - step) > loss and np.abs(step).max() > 1e-9:
            step /= 2
        weights = weights - step
        if np.abs(step).max() < 1e-6:
            break
    if weights[0] < _MIN_SLOPE:
        return Calibration(_MIN_SLOPE, np.log(targets.mean(axis=0)))
    return Calibration(float(weights[0]), weights[1:])


class _Likelihood:
    """The weights are the slope followed by the offsets."""

    def __init__(self, evidence: Floats, targets: Floats) -> None:
        self._evidence, self._targets = evidence, targets
        self.start = np.r_[1.0, np.zeros(evidence.shape[1])]
        self._priors = np.r_[_SLOPE_PRIOR, np.full(evidence.shape[1], _OFFSET_PRIOR)]

    def loss(self, weights: Floats) -> float:
        surprise = -np.vdot(self._targets, np.log(self._probabilities(weights) + 1e-300))
        return float(surprise + self._priors @ (weights - self.start) ** 2 / 2)

    def newton_step(self, weights: Floats) -> Floats:
        p = self._probabilities(weights)
        centred = self._evidence - (p * self._evidence).sum(axis=1, keepdims=True)
        errors = p - self._targets
        gradient = np.r_[np.vdot(errors, centred), errors.sum(axis=0)]
        hessian = np.diag(self._priors)
        hessian[0, 0] += np.vdot(p, centred**2)
        hessian[0, 1:] = hessian[1:, 0] = (p * centred).sum(axis=0)
        hessian[1:, 1:] += np.diag(p.sum(axis=0)) - p.T @ p
        return np.asarray(
            np.linalg.solve(hessian, gradient + self._priors * (weights - self.start))
        )

    def _probabilities(self, weights: Floats) -> Floats:
        return _softmax(weights[0] * self._evidence + weights[1:])


def _evidence(ballots: Ballots) -> Floats:
    votes = ballots.shares + _SURROUNDINGS_SHARE * (ballots.surroundings - ballots.shares)
    return np.log(votes + _FLOOR)


def _softmax(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))

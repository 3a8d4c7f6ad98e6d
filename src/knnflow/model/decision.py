"""From ballots to decisions: the threshold, and which cases deserve a second look."""

import math
from dataclasses import dataclass, replace

import numpy as np

from knnflow.model.calibration import Calibration, fit_calibration
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.targets import Labels
from knnflow.model.voter import Ballots

UNUSUAL_RATE = 0.01
SURE = 0.95
"""A class this probable is always plausible, or a clean table would still have cases flagged."""


@dataclass(frozen=True)
class Verdicts:
    """`probabilities` has shape (cases, classes), and the rest shape (cases,)."""

    probabilities: Floats
    predicted: Ints
    uncertain: Bools
    unusual: Bools
    tied: Bools


@dataclass(frozen=True)
class DecisionRule:
    """With a `threshold`, the `positive` class is predicted from that probability up.

    A class is plausible from its entry in `plausible` up. A case is uncertain unless
    its predicted class is the only plausible one, and unusual beyond `strange`.
    """

    calibration: Calibration | None
    positive: int | None
    threshold: float | None
    plausible: Floats
    strange: float

    def reaching(self, sensitivity: float, positives: Ballots) -> "DecisionRule":
        """With the threshold that this share of held-out positive cases reaches."""
        chances = _probabilities(positives, self.calibration)[:, self.positive]
        return replace(self, threshold=_reached_by(chances, sensitivity))

    def apply(self, ballots: Ballots) -> Verdicts:
        probabilities = _probabilities(ballots, self.calibration)
        predicted = probabilities.argmax(axis=1) if self.calibration else ballots.winners
        if self.threshold is not None:
            is_positive = np.arange(probabilities.shape[1]) == self.positive
            others = np.where(is_positive, -1, probabilities).argmax(axis=1)
            reached = probabilities[:, is_positive][:, 0] >= self.threshold
            predicted = np.where(reached, is_positive.argmax(), others)
        plausible = probabilities >= self.plausible
        settled = plausible[np.arange(len(predicted)), predicted] & (plausible.sum(axis=1) == 1)
        uncertain = ~settled | ballots.undirected
        unusual = ballots.strangeness > self.strange
        return Verdicts(probabilities, predicted, uncertain, unusual, ballots.tied)


def fit_decision_rule(
    ballots: Ballots, truth: Labels, *, calibrate: bool, confidence: float
) -> DecisionRule:
    """Learn from one held-out ballot for each case."""
    calibration = fit_calibration(ballots, truth.codes) if calibrate else None
    probabilities = _probabilities(ballots, calibration)
    own = [probabilities[truth.codes == code, code] for code in range(len(truth.classes))]
    plausible = np.array([min(_reached_by(values, confidence), SURE) for values in own])
    strange = -_reached_by(-ballots.strangeness, 1 - UNUSUAL_RATE)
    return DecisionRule(calibration, truth.positive, None, plausible, strange)


def cases_needed(share: float) -> int:
    """The fewest held-out cases that can vouch for a new one with this probability."""
    return math.ceil(share / (1 - share) - 1e-9)


def _reached_by(values: Floats, share: float) -> float:
    """The conformal bound: a new value is at least this with probability `share`.

    With fewer values than `cases_needed`, their least is the best that can be offered.
    """
    rank = max(math.floor((1 - share) * (len(values) + 1) + 1e-9), 1)
    return float(np.sort(values)[rank - 1]) if len(values) else 0.0


def _probabilities(ballots: Ballots, calibration: Calibration | None) -> Floats:
    if calibration is None:
        return ballots.shares
    return np.where(ballots.undirected[:, None], ballots.shares, calibration.apply(ballots))

"""From ballots to amounts: a calibrated mean, and a conformal interval round it."""

from dataclasses import dataclass, replace

import numpy as np

from knnflow.model.answers import AmountAnswers
from knnflow.model.cases import Floats
from knnflow.model.conformal import lower_bound
from knnflow.model.decision import Policy
from knnflow.model.panel import Ballots
from knnflow.model.targets import Amounts

_SLOPE_SD = 0.15  # How far from 1 the slope is expected to lie.
_FLOORS = (0.01, 0.1, 1.0)
"""Of the median variance. Neighbours that agree prove little, and less the fewer they are."""


@dataclass(frozen=True)
class AmountRule:
    """What turns ballots into amounts.

    The prediction is `offset + slope * mean`, and all is held within `least` and `most`.

    The interval runs from `below` to `above` times the neighbours' standard deviation, with
    `floor` added to their variance. So it is wider where they disagree, and may be lopsided.
    """

    offset: float
    slope: float
    floor: float
    below: float
    above: float
    least: float
    most: float
    confidence: float

    # An amount has no threshold, which callers may ask any rule for.
    threshold = basis = prevalence = None

    def apply(self, ballots: Ballots) -> AmountAnswers:
        predicted, spreads = (
            self._clipped(self.offset + self.slope * ballots.shares[:, 0]),
            self.spreads(ballots),
        )
        low, high = (self._clipped(predicted + side * spreads) for side in (self.below, self.above))
        return AmountAnswers({}, predicted, low, high)

    def spreads(self, ballots: Ballots) -> Floats:
        return np.sqrt(ballots.shares[:, 1] + self.floor)

    def _clipped(self, amounts: Floats) -> Floats:
        return np.minimum(np.maximum(amounts, self.least), self.most)


def fit_amount_rule(
    ballots: Ballots, truth: Amounts, training: Amounts, policy: Policy
) -> AmountRule:
    """Learn from one held-out ballot for each case of `truth`, which is part of `training`."""
    means, variances = ballots.shares.T
    usual = float(np.median(variances) or variances.mean() or training.values.var() or 1)
    offset, slope = 0.0, 1.0
    if policy.calibrate:
        # Or the few large amounts of a skewed outcome would tilt the line for all the small ones.
        offset, slope = _line(means, truth.values, usual / (variances + usual))
    least, most = float(training.values.min()), float(training.values.max())
    rule = AmountRule(offset, slope, 0, 0, 0, least, most, policy.confidence)
    misses = truth.values - rule.apply(ballots).predicted
    rules = [_covering(replace(rule, floor=f * usual), ballots, misses) for f in _FLOORS]
    return min(rules, key=lambda rule: (rule.above - rule.below) * _typical(rule.spreads(ballots)))


def _covering(rule: AmountRule, ballots: Ballots, misses: Floats) -> AmountRule:
    scaled, one_side = misses / rule.spreads(ballots), (1 + rule.confidence) / 2
    below, above = lower_bound(scaled, one_side), -lower_bound(-scaled, one_side)
    return replace(rule, below=min(below, 0), above=max(above, 0))


def _typical(spreads: Floats) -> float:
    return float(np.exp(np.log(spreads).mean()))


def _line(means: Floats, truth: Floats, weights: Floats) -> tuple[float, float]:
    """Weighted least squares. Neighbours with larger amounts never give a smaller prediction."""
    centre, level = np.average(means, weights=weights), np.average(truth, weights=weights)
    pulls = weights * (means - centre)
    spread = float(pulls @ (means - centre)) or np.inf
    fitted = float(pulls @ (truth - level)) / spread
    # One huge amount can tilt the line, but then the slope's robust variance is large too.
    variance = float(((pulls * (truth - level - fitted * (means - centre)) / spread) ** 2).sum())
    slope = max(1 + (fitted - 1) * _SLOPE_SD**2 / (_SLOPE_SD**2 + variance), 0)
    return float(level - slope * centre), float(slope)

"""From ballots to classes: probabilities, the threshold, and which decisions are close."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from knnflow.model.answers import ClassAnswers
from knnflow.model.calibration import Calibration, fit_calibration
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.conformal import lower_bound
from knnflow.model.panel import Ballots
from knnflow.model.targets import Labels

Basis = Literal["given", "frequency", "sensitivity"]

_TINY = 1e-12
_LEAST_MARGIN = 0.15  # However many are that close, 54% against 46% could go either way.


@dataclass(frozen=True)
class Policy:
    """What the user asks of a model's answers.

    `by_frequency` says whether the positive class's frequency is the threshold when none is
    given. None leaves that to the held-out cases: it is, if one half would miss most of them.
    """

    calibrate: bool
    confidence: float
    threshold: float | None = None
    min_sensitivity: float | None = None
    prevalence: float | None = None
    by_frequency: bool | None = None


@dataclass(frozen=True)
class ClassRule:
    """What turns ballots into probabilities and classes.

    With a `threshold`, the `positive` class is predicted from that probability up.

    `correction` multiplies the positive class's odds, to take them from the table's frequency to
    the `prevalence`. A case is uncertain when its log odds lie within `margin` of a different
    decision.
    """

    calibration: Calibration | None
    positive: int | None
    threshold: float | None = None
    basis: Basis | None = None
    prevalence: float | None = None
    correction: float = 1.0
    margin: float = 0.0

    def apply(self, ballots: Ballots) -> ClassAnswers:
        probabilities = self.probabilities(ballots)
        predicted = self._decide(probabilities, ballots)
        uncertain = self._is_close(probabilities, predicted) | ballots.undirected
        return ClassAnswers({"uncertain": uncertain, "tie": ballots.tied}, predicted, probabilities)

    def probabilities(self, ballots: Ballots) -> Floats:
        found = ballots.shares
        if self.calibration:
            found = np.where(ballots.undirected[:, None], found, self.calibration.apply(found))
        if self.prevalence is not None:
            found = found * np.where(np.arange(found.shape[1]) == self.positive, self.correction, 1)
            found /= found.sum(axis=1, keepdims=True)
        return found

    def leads(self, probabilities: Floats, predicted: Ints) -> Floats:
        """How far each case's log odds are from those of a different decision."""
        logs, cases = np.log(probabilities + _TINY), np.arange(len(predicted))
        own = logs[cases, predicted]
        logs[cases, predicted] = -np.inf
        if self.threshold is None or self.positive is None:
            return np.asarray(own - logs.max(axis=1))
        logs[:, self.positive] = -np.inf
        among_others = np.where(predicted == self.positive, np.inf, own - logs.max(axis=1))
        gaps = _logit(probabilities[:, self.positive]) - _logit(np.array(self.threshold))
        return np.asarray(np.minimum(np.abs(gaps), among_others))

    def _decide(self, probabilities: Floats, ballots: Ballots) -> Ints:
        if self.threshold is None or self.positive is None:
            is_raw = self.calibration is None and self.prevalence is None
            return ballots.winners if is_raw else probabilities.argmax(axis=1)
        others = probabilities.copy()
        others[:, self.positive] = -1
        reached = probabilities[:, self.positive] >= self.threshold
        return np.where(reached, self.positive, others.argmax(axis=1))

    def _is_close(self, probabilities: Floats, predicted: Ints) -> Bools:
        return self.leads(probabilities, predicted) < max(self.margin, _TINY)


def fit_class_rule(ballots: Ballots, truth: Labels, training: Labels, policy: Policy) -> ClassRule:
    """Learn from one held-out ballot for each case of `truth`, which is part of `training`."""
    calibration = fit_calibration(ballots.shares, truth) if policy.calibrate else None
    rule, weights = ClassRule(calibration, truth.positive), np.ones(len(truth))
    is_positive = truth.codes == truth.positive
    frequency = float(np.mean(training.codes == training.positive))
    if policy.prevalence is not None and 0 < frequency < 1:
        correction = math.exp(_logit(np.array(policy.prevalence)) - _logit(np.array(frequency)))
        rule = replace(rule, prevalence=policy.prevalence, correction=correction)
        weights[is_positive], frequency = correction, policy.prevalence
    if policy.threshold is not None:
        rule = replace(rule, threshold=policy.threshold, basis="given")
    elif is_positive.any():
        rule = _with_threshold(rule, ballots, is_positive, frequency, policy)
    answers = rule.apply(ballots)
    leads = rule.leads(answers.probabilities, answers.predicted)
    closest = np.quantile(leads, 1 - policy.confidence, weights=weights, method="inverted_cdf")
    # However few are close, odds of 19 to 1 are not in doubt at the usual confidence.
    sure = float(_logit(np.array((1 + policy.confidence) / 2)))
    return replace(rule, margin=min(max(float(closest), _LEAST_MARGIN), sure))


def _with_threshold(
    rule: ClassRule, ballots: Ballots, is_positive: Bools, frequency: float, policy: Policy
) -> ClassRule:
    def sensitivity(rule: ClassRule) -> float:
        return float(np.mean(rule.apply(ballots).predicted[is_positive] == rule.positive))

    is_binary, by_frequency = ballots.shares.shape[1] == 2, policy.by_frequency
    if by_frequency is None:
        by_frequency = is_binary and frequency < 0.5 and sensitivity(rule) < 0.5
    if by_frequency:
        rule = replace(rule, threshold=frequency, basis="frequency")
    if policy.min_sensitivity is None:
        return rule
    risks = rule.probabilities(ballots)[is_positive, rule.positive]
    bound = lower_bound(risks, policy.min_sensitivity)
    lowered = replace(rule, threshold=bound, basis="sensitivity")
    # A minimum never makes the model find fewer cases.
    if is_binary:
        return (
            lowered
            if bound < (rule.threshold or 0.5)
            else replace(rule, threshold=rule.threshold or 0.5)
        )
    return lowered if sensitivity(lowered) > sensitivity(rule) else rule


def _logit(probabilities: Floats) -> Floats:
    return np.asarray(np.log((probabilities + _TINY) / (1 - probabilities + _TINY)))

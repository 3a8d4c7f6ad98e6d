"""The scores of a model that predicts an amount."""

import math
from collections.abc import Mapping

import numpy as np

from knnflow.evaluation.scores import calibration, intervals
from knnflow.evaluation.scores.outcomes import AmountOutcomes
from knnflow.evaluation.scores.summary import Baseline, Estimate, Flagged, Performance, Scores
from knnflow.model.cases import Floats


def performance(outcomes: AmountOutcomes) -> Performance:
    amounts, predicted = outcomes.truth.values, outcomes.expected[:, 0]
    scores = _error_scores(outcomes, predicted) | {
        "coverage": outcomes.share(outcomes.correct),
        "mean_error": outcomes.mean(amounts - predicted),
        "calibration_slope": calibration.linear_slope(outcomes, amounts, predicted),
    }
    return Performance(
        cases=outcomes.count(np.ones(len(outcomes), bool)),
        patients=outcomes.patient_count,
        positive=None,
        scores=scores,
        classes={},
        confusion=[],
        flagged=Flagged(0, outcomes.count(outcomes.answers.flags["unusual"]), None),
        observed=outcomes.mean(amounts),
        expected=outcomes.average(predicted),
        calibration=calibration.bands(outcomes, amounts, predicted),
    )


def comparisons(ours: AmountOutcomes, rivals: Mapping[str, Floats]) -> dict[str, Baseline]:
    """Judge rivals by their predictions for the same entries, shape (entries, 1)."""
    return {name: _comparison(ours, theirs) for name, theirs in rivals.items()}


def _comparison(ours: AmountOutcomes, theirs: Floats) -> Baseline:
    own, other = (np.abs(ours.truth.values - said[:, 0]) for said in (ours.expected, theirs))
    differences, spread = {}, _squared_deviations(ours)
    if (variance := ours.average(spread)) > 0:
        gains = (other**2 - own**2) / variance
        error = ours.error_of_mean(gains - ours.average(gains) * spread / variance)
        differences["r2"] = intervals.normal(ours.average(gains), error)
    differences["mae"] = ours.mean(own - other)
    return Baseline(_error_scores(ours, theirs[:, 0]), differences)


def _error_scores(outcomes: AmountOutcomes, predicted: Floats) -> Scores:
    errors, spread = np.abs(outcomes.truth.values - predicted), _squared_deviations(outcomes)
    everyone = np.ones(len(errors))
    squared = _ratio(outcomes, errors**2, everyone)
    left = _ratio(outcomes, errors**2, spread) if np.ptp(outcomes.truth.values) else None
    return {
        "r2": left and Estimate(1 - left.value, 1 - left.high, 1 - left.low),
        "rmse": Estimate(*map(math.sqrt, (squared.value, squared.low, squared.high))),
        "mae": _ratio(outcomes, errors, everyone),
    }


def _squared_deviations(outcomes: AmountOutcomes) -> Floats:
    return (outcomes.truth.values - outcomes.average(outcomes.truth.values)) ** 2


def _ratio(outcomes: AmountOutcomes, parts: Floats, wholes: Floats) -> Estimate:
    """The ratio of two means of values that are never negative."""
    part, whole = outcomes.average(parts), outcomes.average(wholes)
    error = outcomes.error_of_mean(parts / part - wholes / whole) if part else 0.0
    return intervals.log_normal(part / whole, error)

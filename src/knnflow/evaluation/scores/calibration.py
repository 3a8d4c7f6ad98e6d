"""Whether predictions come true as often, or as large, as they say."""

import math
from dataclasses import dataclass

import numpy as np

from knnflow.evaluation.scores import intervals
from knnflow.evaluation.scores.outcomes import AnyOutcomes
from knnflow.evaluation.scores.summary import Band, Estimate
from knnflow.model.cases import Bools, Floats

_MOST_BANDS, _FEWEST_BANDS, _BAND_CASES = 10, 3, 20
_SUREST = 1e-6  # A raw vote can be 0 or 1, which has no log odds.
_NO_EVENTS_BOUND = 3.689  # The upper 95% limit of a Poisson count of zero.
_NEWTON_STEPS = 30
_MOST_LEVERAGE = 0.9


@dataclass(frozen=True)
class _LogisticFit:
    """A logistic regression. `influences`, shape (entries, terms), is each entry's pull on it."""

    coefficients: Floats
    influences: Floats


def observed_over_expected(outcomes: AnyOutcomes, events: Bools, risks: Floats) -> Estimate | None:
    observed, expected = outcomes.average(events.astype(float)), outcomes.average(risks)
    if expected <= 0:
        return None
    if observed == 0:
        return Estimate(0.0, 0.0, _NO_EVENTS_BOUND / (expected * outcomes.size(~events)))
    error = outcomes.error_of_mean(events / observed - risks / expected)
    # Half an event more keeps a few that were all foreseen from giving a narrow interval.
    return intervals.log_normal(observed / expected, math.hypot(error, 0.5 / outcomes.size(events)))


def logistic_slope(outcomes: AnyOutcomes, events: Bools, risks: Floats) -> Estimate | None:
    """The slope of the events on the risks' log odds. None when the risks sort them perfectly."""
    odds = _log_odds(risks)
    if events.all() or not events.any():
        return None
    own, rest = odds[events], odds[~events]
    if own.min() >= rest.max() or own.max() <= rest.min():
        return None
    fit = _fit_logistic(outcomes, events, (odds - odds.mean())[:, None] / odds.std())
    if fit is None:
        return None
    return intervals.normal(
        float(fit.coefficients[1] / odds.std()), outcomes.error(fit.influences[:, 1] / odds.std())
    )


def linear_slope(outcomes: AnyOutcomes, amounts: Floats, predicted: Floats) -> Estimate | None:
    if np.ptp(predicted) == 0:
        return None
    x, y = predicted - outcomes.average(predicted), amounts - outcomes.average(amounts)
    slope = outcomes.average(x * y) / outcomes.average(x * x)
    error = outcomes.error_of_mean(x * (y - slope * x)) / outcomes.average(x * x)
    return intervals.normal(slope, error)


def bands(outcomes: AnyOutcomes, observed: Floats | Bools, expected: Floats) -> list[Band]:
    """Tenths of the cases by their prediction, or fewer groups of few cases."""
    count = np.clip(outcomes.patient_count // _BAND_CASES, _FEWEST_BANDS, _MOST_BANDS)
    cuts = np.quantile(
        expected, np.arange(1, count) / count, weights=outcomes.weights, method="inverted_cdf"
    )
    places, found = cuts.searchsorted(expected), []
    for place in np.unique(places):
        inside = places == place
        some = outcomes.take(np.flatnonzero(inside))
        seen = observed[inside]
        estimate = some.share(seen > 0) if seen.dtype == bool else some.mean(seen * 1.0)
        assert estimate is not None
        found.append(Band(outcomes.count(inside), some.average(expected[inside]), estimate))
    return found


def smooth_curve(
    outcomes: AnyOutcomes, events: Bools, risks: Floats, at: Floats
) -> list[Estimate] | None:
    """The observed risk at each stated one, by a restricted cubic spline of the log odds."""
    odds = _log_odds(risks)
    knots = np.unique(np.quantile(odds, [0.05, 0.35, 0.65, 0.95]))
    if len(knots) < 3 or logistic_slope(outcomes, events, risks) is None:
        return None
    if not (fit := _fit_logistic(outcomes, events, _spline(odds, knots))):
        return None
    terms = np.column_stack([np.ones(len(at)), _spline(_log_odds(at), knots)])
    ends = [
        intervals.normal(float(row @ fit.coefficients), outcomes.error(fit.influences @ row))
        for row in terms
    ]
    return [Estimate(*_risks(np.array([e.value, e.low, e.high])).tolist()) for e in ends]


def _spline(x: Floats, knots: Floats) -> Floats:
    """Terms that bend between the knots, and are straight beyond them."""
    span = knots[-1] - knots[0]
    cubes = np.maximum((x[:, None] - knots) / span, 0) ** 3
    slopes = (cubes[:, :-1] - cubes[:, -1:]) * span / (knots[-1] - knots[:-1])
    return np.column_stack([(x - knots[0]) / span, slopes[:, :-1] - slopes[:, -1:]])


def _fit_logistic(outcomes: AnyOutcomes, events: Bools, terms: Floats) -> _LogisticFit | None:
    """Unpenalised, with an intercept first. None if it does not converge."""
    design, weights = np.column_stack([np.ones(len(terms)), terms]), outcomes.weights
    coefficients = np.zeros(design.shape[1])
    for _ in range(_NEWTON_STEPS):
        fitted = _risks(design @ coefficients)
        information = weights * fitted * (1 - fitted)
        pulls = design @ np.linalg.pinv(design.T @ (design * information[:, None]))
        influences = pulls * (weights * (events - fitted))[:, None]
        step = influences.sum(axis=0)
        coefficients += step
        if np.abs(step).max() < 1e-8:
            # The few patients who decide a sharp model's fit would else seem to fit it too well.
            leverage = outcomes.patient_totals(information * (pulls * design).sum(axis=1))
            inflation = 1 / (1 - np.minimum(leverage, _MOST_LEVERAGE))
            return _LogisticFit(coefficients, influences * inflation[:, None])
    return None


def _log_odds(risks: Floats) -> Floats:
    bounded = np.clip(risks, _SUREST, 1 - _SUREST)
    return np.log(bounded / (1 - bounded))


def _risks(log_odds: Floats) -> Floats:
    return np.asarray((1 + np.tanh(log_odds / 2)) / 2)

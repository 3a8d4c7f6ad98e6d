"""The scores of a model that predicts classes."""

import math
from collections.abc import Mapping

import numpy as np

from knnflow.evaluation.scores import calibration, intervals
from knnflow.evaluation.scores.outcomes import ClassOutcomes
from knnflow.evaluation.scores.ranking import Ranking, ranking
from knnflow.evaluation.scores.summary import (
    Baseline,
    ClassScores,
    Estimate,
    Flagged,
    Performance,
    Scores,
)
from knnflow.evaluation.search.criteria import brier_range, scored_classes
from knnflow.model.answers import NO_PREDICTION
from knnflow.model.cases import Bools, Floats, Ints


def performance(outcomes: ClassOutcomes) -> Performance:
    """Without a positive class, scores are macro averages."""
    truth, flags = outcomes.truth, outcomes.answers.flags
    classes = [_class_scores(outcomes, code) for code in range(len(truth.classes))]
    events, risks = claims(outcomes)
    unsure = flags["uncertain"] | ~outcomes.answers.answered
    has_positive = truth.positive is not None
    return Performance(
        cases=sum(scores.cases for scores in classes),
        patients=outcomes.patient_count,
        positive=None if truth.positive is None else truth.classes[truth.positive],
        scores=_scores(outcomes, classes),
        classes=dict(zip(truth.classes, classes, strict=True)),
        confusion=_confusion(outcomes),
        flagged=Flagged(
            uncertain=outcomes.count(unsure),
            unusual=outcomes.count(flags["unusual"]),
            accuracy_of_rest=outcomes.share(outcomes.correct, ~unsure),
        ),
        observed=outcomes.share(events) if has_positive else None,
        expected=outcomes.average(risks) if has_positive else None,
        calibration=calibration.bands(outcomes, events, risks),
        is_weighted=bool(np.ptp(outcomes.weights)),
    )


def comparisons(ours: ClassOutcomes, rivals: Mapping[str, Floats]) -> dict[str, Baseline]:
    """Judge rivals by their probabilities for the same entries, shape (entries, classes)."""
    own, own_errors = _ranking(ours, ours.expected), _squared_errors(ours, ours.expected)
    baselines = {}
    for name, theirs in rivals.items():
        other, errors = _ranking(ours, theirs), _squared_errors(ours, theirs)
        scores = {"roc_auc": other.area if other else None, "brier": _brier(ours, errors)}
        differences = {"roc_auc": own.lead_over(other, ours)} if own and other else {}
        differences["brier"] = ours.mean(own_errors - errors)
        if ours.truth.positive is None:
            right = theirs.argmax(axis=1) == ours.truth.codes
            scores["accuracy"] = ours.share(right)
            differences["accuracy"] = ours.mean(ours.correct * 1.0 - right)
        baselines[name] = Baseline(scores, differences)
    return baselines


def claims(outcomes: ClassOutcomes) -> tuple[Bools, Floats]:
    """What came true, and the probability that it was given.

    That is the positive class or, without one, whichever class was the most probable.
    """
    positive, codes = outcomes.truth.positive, outcomes.truth.codes
    if positive is None:
        return outcomes.expected.argmax(axis=1) == codes, outcomes.expected.max(axis=1)
    return codes == positive, outcomes.expected[:, positive]


def threshold_odds(thresholds: Floats) -> Floats:
    """What a false alarm costs in net benefit, where a find gains 1."""
    return np.asarray(thresholds / np.maximum(1 - thresholds, 1e-9))


def _scores(outcomes: ClassOutcomes, classes: list[ClassScores]) -> Scores:
    truth, scored = outcomes.truth, scored_classes(outcomes.truth)
    ranked = _ranking(outcomes, outcomes.expected)
    scores = {
        "roc_auc": ranked.area if ranked else None,
        "brier": _brier(outcomes, _squared_errors(outcomes, outcomes.expected)),
    }
    if truth.positive is not None:
        scores |= _risk_scores(outcomes)
    elif len(classes) == 2:  # The slope is the same for either class.
        second = truth.codes == 1, outcomes.expected[:, 1]
        scores |= _known(calibration_slope=calibration.logistic_slope(outcomes, *second))
    return scores | {
        "accuracy": outcomes.share(outcomes.correct),
        "precision": _average([classes[code].precision for code in scored]),
        "recall": _average([classes[code].recall for code in scored]),
        "f1": _average([_f1(outcomes, code) for code in scored], overlap=2),
        "balanced_accuracy": _average([scores.recall for scores in classes]),
    }


def _risk_scores(outcomes: ClassOutcomes) -> Scores:
    """The scores that need a positive class."""
    (events, risks), predicted = claims(outcomes), outcomes.answers.predicted
    acted = predicted == outcomes.truth.positive
    cleared = ~acted & (predicted != NO_PREDICTION)
    scores = _known(
        observed_expected=calibration.observed_over_expected(outcomes, events, risks),
        calibration_slope=calibration.logistic_slope(outcomes, events, risks),
        npv=outcomes.share(~events, cleared),
    )
    scores["sensitivity"] = outcomes.share(acted, events)
    scores["specificity"] = outcomes.share(cleared, ~events)
    if not np.isnan(outcomes.thresholds).any():
        gains = np.where(events, 1, -threshold_odds(outcomes.thresholds))
        scores["net_benefit"] = outcomes.mean(acted * gains)
    return scores


def _known(**scores: Estimate | None) -> Scores:
    """For scores that even a sound training table may not give, as a slope without any error."""
    return {name: score for name, score in scores.items() if score}


def _class_scores(outcomes: ClassOutcomes, code: int) -> ClassScores:
    members, called = outcomes.truth.codes == code, outcomes.answers.predicted == code
    precision = outcomes.share(members, called)
    if precision is None and members.any():
        precision = Estimate(0.0, 0.0, 1.0)  # A class that is never predicted is not let off.
    return ClassScores(outcomes.count(members), outcomes.share(called, members), precision)


def _f1(outcomes: ClassOutcomes, code: int) -> Estimate | None:
    """F1 is 2J / (1 + J), where J is the share found among cases that are or are called so."""
    members, called = outcomes.truth.codes == code, outcomes.answers.predicted == code
    found = outcomes.share(members & called, members | called)
    return found and Estimate(*(2 * j / (1 + j) for j in (found.value, found.low, found.high)))


def _ranking(outcomes: ClassOutcomes, probabilities: Floats) -> Ranking | None:
    return ranking(outcomes, probabilities, scored_classes(outcomes.truth))


def _squared_errors(outcomes: ClassOutcomes, probabilities: Floats) -> Floats:
    misses = probabilities - outcomes.observed
    return np.asarray(np.einsum("ij,ij->i", misses, misses) / brier_range(misses.shape[1]))


def _brier(outcomes: ClassOutcomes, errors: Floats) -> Estimate:
    """Its interval has the skew of a share with the same variance."""
    top = 2 / brier_range(len(outcomes.truth.classes))
    share, size = outcomes.average(errors) / top, outcomes.size(np.ones(len(errors), bool))
    # One more patient at the far end keeps a few lucky cases from giving a narrow interval.
    variance = (outcomes.error_of_mean(errors) / top) ** 2 + (0.5 / size) ** 2
    scaled = intervals.wilson(share, max(share * (1 - share) / variance, size))
    return Estimate(share * top, scaled.low * top, scaled.high * top)


def _average(parts: list[Estimate | None], overlap: int = 1) -> Estimate | None:
    known = [part for part in parts if part]
    return intervals.average(known, overlap) if known else None


def _confusion(outcomes: ClassOutcomes) -> list[list[int]]:
    """The mean over repeats, rounded so that the diagonal and each row still add up."""
    classes, predicted = len(outcomes.truth.classes), outcomes.answers.predicted
    cells = (outcomes.truth.codes * classes + predicted)[predicted != NO_PREDICTION]
    means = (
        np.bincount(cells, minlength=classes**2).reshape(classes, classes) / outcomes.repeat_count
    )
    right = _apportioned(np.diag(means), math.ceil(np.trace(means) - 0.5))
    rows = []
    for code, row in enumerate(means):
        wrong = _apportioned(np.delete(row, code), round(row.sum()) - int(right[code]))
        rows.append(np.insert(wrong, code, right[code]).tolist())
    return rows


def _apportioned(means: Floats, total: int) -> Ints:
    """Round down, then round up the largest remainders until the total is reached."""
    whole = np.floor(means + 1e-9).astype(np.int64)
    whole[np.argsort(whole - means, kind="stable")[: max(total - whole.sum(), 0)]] += 1
    return whole

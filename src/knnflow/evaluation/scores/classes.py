"""Scores from predictions for cases whose diagnosis is known."""

import math
from dataclasses import dataclass, fields

import numpy as np

from knnflow.evaluation.scores import intervals
from knnflow.evaluation.scores.summary import ClassScores, Estimate, Flagged, Performance, Scores
from knnflow.evaluation.search.criteria import brier_range, concordance, scored_classes
from knnflow.model.answers import NO_PREDICTION, Answers
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.targets import Labels

FOLD_DEPENDENCE = 1.5
"""Folds train on each other's rows, so their errors go together.

Without this factor, 95% intervals covered about 90% of the known answers in simulations.
"""


@dataclass(frozen=True)
class Outcomes:
    """One entry for each prediction, so a case appears once in each repeat."""

    truth: Labels
    probabilities: Floats
    predicted: Ints
    uncertain: Bools
    unusual: Bools
    patients: Ints
    folds: Ints
    repeats: Ints

    @staticmethod
    def of(answers: Answers, truth: Labels, patients: Ints) -> "Outcomes":
        """One model's answers. `truth` may list more classes, after those that the model knows."""
        known = answers.probabilities.shape[1]
        probabilities = np.zeros((len(truth.codes), len(truth.classes)))
        probabilities[:, :known] = np.nan_to_num(answers.probabilities, nan=1 / known)
        unsure = answers.flags["uncertain"] | (answers.predicted == NO_PREDICTION)
        once = np.zeros(len(truth.codes), np.int64)
        return Outcomes(
            truth,
            probabilities,
            answers.predicted,
            unsure,
            answers.flags["unusual"],
            patients,
            once,
            once,
        )

    @property
    def repeat_count(self) -> int:
        return int(self.repeats.max()) + 1

    @property
    def dependence(self) -> float:
        """By how much the variance of a score exceeds that of independent predictions."""
        return FOLD_DEPENDENCE if self.folds.any() else 1.0

    @property
    def correct(self) -> Bools:
        return np.asarray(self.predicted == self.truth.codes)

    def take(self, entries: Ints) -> "Outcomes":
        arrays = (getattr(self, field.name)[entries] for field in fields(self)[1:])
        return Outcomes(self.truth.take(entries), *arrays)


def measure(outcomes: Outcomes) -> Performance:
    """Pool all predictions. Without a positive class, scores are macro averages."""
    truth, repeats = outcomes.truth, outcomes.repeat_count
    classes = [_class_scores(outcomes, code) for code in range(len(truth.classes))]
    return Performance(
        cases=sum(scores.cases for scores in classes),
        patients=min(len(np.unique(outcomes.patients)), round(len(truth.codes) / repeats)),
        positive=None if truth.positive is None else truth.classes[truth.positive],
        scores=_scores(outcomes, classes),
        classes=dict(zip(truth.classes, classes, strict=True)),
        confusion=_confusion(outcomes),
        flagged=Flagged(
            uncertain=round(int(outcomes.uncertain.sum()) / repeats),
            unusual=round(int(outcomes.unusual.sum()) / repeats),
            accuracy_of_rest=_share(outcomes, outcomes.correct, ~outcomes.uncertain),
        ),
    )


def accuracy_gain(ours: Outcomes, theirs: Outcomes) -> Estimate:
    gains = ours.correct.astype(float) - theirs.correct
    error = intervals.standard_error(gains, ours.patients) * math.sqrt(ours.dependence)
    gain, half = float(gains.mean()), intervals.Z * error
    return Estimate(gain, gain - half, gain + half)


def _scores(outcomes: Outcomes, classes: list[ClassScores]) -> Scores:
    truth, scored = outcomes.truth, scored_classes(outcomes.truth)
    scores = {"accuracy": _share(outcomes, outcomes.correct, np.ones(len(truth.codes), bool))}
    if truth.positive is not None:
        cleared = (outcomes.predicted != truth.positive) & (outcomes.predicted != NO_PREDICTION)
        scores["sensitivity"] = classes[truth.positive].recall
        scores["specificity"] = _share(outcomes, cleared, truth.codes != truth.positive)
    return scores | {
        "precision": _average([classes[code].precision for code in scored]),
        "recall": _average([classes[code].recall for code in scored]),
        "f1": _average([_f1(outcomes, code) for code in scored], overlap=2),
        "balanced_accuracy": _average([scores.recall for scores in classes]),
        "roc_auc": _average([_roc_auc(outcomes, code) for code in scored], overlap=2),
        "brier": _brier(outcomes),
    }


def _class_scores(outcomes: Outcomes, code: int) -> ClassScores:
    members = outcomes.truth.codes == code
    precision = _share(outcomes, members, outcomes.predicted == code)
    if precision is None and members.any():
        precision = Estimate(0.0, 0.0, 1.0)  # A class that is never predicted is not let off.
    cases = round(int(members.sum()) / outcomes.repeat_count)
    return ClassScores(cases, _share(outcomes, outcomes.correct, members), precision)


def _share(outcomes: Outcomes, hits: Bools, among: Bools) -> Estimate | None:
    return (
        intervals.wilson(float(hits[among].mean()), _size(outcomes, among)) if among.any() else None
    )


def _size(outcomes: Outcomes, among: Bools) -> float:
    per_repeat = int(among.sum()) / outcomes.repeat_count
    size = min(intervals.effective_size(outcomes.patients[among]), per_repeat)
    # The excess variance comes from pairs of cases, of which very few cases have fewer.
    return size / (1 + (outcomes.dependence - 1) * max(1 - 1 / size, 0))


def _f1(outcomes: Outcomes, code: int) -> Estimate | None:
    """F1 is 2J / (1 + J), where J is the share found among cases that are or are called so."""
    involved = (outcomes.truth.codes == code) | (outcomes.predicted == code)
    found = _share(outcomes, outcomes.correct, involved)
    return found and Estimate(*(2 * j / (1 + j) for j in (found.value, found.low, found.high)))


def _roc_auc(outcomes: Outcomes, code: int) -> Estimate | None:
    """Cases are ranked within their fold, since each fold has its own model and scale."""
    members, chances = outcomes.truth.codes == code, outcomes.probabilities[:, code]
    for blocks in (outcomes.folds, outcomes.repeats):  # A tiny fold may hold one class only.
        right, pairs = concordance(chances, members, blocks)
        if pairs.any():
            sizes = _size(outcomes, members), _size(outcomes, ~members)
            return intervals.area(float(right.sum() / pairs.sum()), *sizes)
    return None


def _brier(outcomes: Outcomes) -> Estimate:
    classes = len(outcomes.truth.classes)
    misses = outcomes.probabilities - (outcomes.truth.codes[:, None] == np.arange(classes))
    errors = (misses**2).sum(axis=1) / brier_range(classes)
    return intervals.bounded_mean(
        errors, outcomes.patients, 2 / brier_range(classes), outcomes.dependence
    )


def _average(parts: list[Estimate | None], overlap: int = 1) -> Estimate | None:
    known = [part for part in parts if part]
    return intervals.average(known, overlap) if known else None


def _confusion(outcomes: Outcomes) -> list[list[int]]:
    """The mean over repeats, rounded so that the diagonal and each row still add up."""
    classes, made = len(outcomes.truth.classes), outcomes.predicted != NO_PREDICTION
    cells = (outcomes.truth.codes * classes + outcomes.predicted)[made]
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

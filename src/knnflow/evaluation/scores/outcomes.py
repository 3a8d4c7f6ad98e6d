"""Predictions beside the known outcomes, and how far means over them can be trusted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from knnflow.evaluation.scores import intervals
from knnflow.evaluation.scores.summary import Estimate
from knnflow.model.answers import AmountAnswers, Answers, ClassAnswers
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.lazy import lazy
from knnflow.model.targets import Amounts, Labels, Target

FOLD_DEPENDENCE = 1.5
"""Folds train on each other's rows, so their errors go together.

Without this factor, 95% intervals covered about 90% of the known answers in simulations.
"""

_FEWEST_PATIENTS = 100  # So ten times the usual number of rows always count.

Truth = TypeVar("Truth", bound=Target)
Said = TypeVar("Said", bound=Answers)


@dataclass(frozen=True)
class Outcomes(Generic[Truth, Said]):
    """Predictions and what was true. There is an entry for each case in each repeat.

    `thresholds` holds the risk from which each was called positive, or NaN if there is none.
    `weights` are 1 unless the cases are to count as they would at another prevalence.
    """

    truth: Truth
    answers: Said
    patients: Ints
    folds: Ints
    repeats: Ints
    thresholds: Floats
    weights: Floats

    @staticmethod
    def of(
        answers: Answers, truth: Target, patients: Ints, threshold: float | None = None
    ) -> "AnyOutcomes":
        """One model's answers. `truth` may list more classes, after those that the model knows."""
        once, ones = np.zeros(len(truth), np.int64), np.ones(len(truth))
        thresholds = ones * (np.nan if threshold is None else threshold)
        return Outcomes(truth, answers, patients, once, once, thresholds, ones)

    def __len__(self) -> int:
        return len(self.patients)

    def take(self, entries: Ints) -> Self:
        arrays = (self.patients, self.folds, self.repeats, self.thresholds, self.weights)
        parts: list[Any] = [self.truth.take(entries), self.answers.take(entries)]
        return type(self)(*parts, *(array[entries] for array in arrays))

    def at_prevalence(self, prevalence: float | None) -> Self:
        """Weighted so that the positive class is this common, as a case-control table needs."""
        truth = self.truth
        if prevalence is None or not isinstance(truth, Labels):
            return self
        return replace(self, weights=prevalence_weights(truth, prevalence)[truth.codes])

    @lazy
    def observed(self) -> Floats:
        """Shape (entries, outputs): an indicator for each class, or the amount."""
        return self.truth.matrix

    @lazy
    def expected(self) -> Floats:
        """The estimates of `observed`. A case with no answer is given the mean of the others."""
        given, answered = self.answers.expected, self.answers.answered
        expected = np.zeros(self.observed.shape)
        expected[:, : given.shape[1]] = given
        others = expected[answered] if answered.any() else self.observed
        expected[~answered] = others.mean(axis=0)
        return expected

    @property
    def correct(self) -> Bools:
        """Whether the class was called right, or the amount lay within its interval."""
        truth, answers = self.truth, self.answers
        if isinstance(truth, Labels):
            return np.asarray(answers.predicted == truth.codes)
        assert isinstance(answers, AmountAnswers)
        return (answers.low <= self.observed[:, 0]) & (self.observed[:, 0] <= answers.high)

    @lazy
    def repeat_count(self) -> int:
        return int(self.repeats.max()) + 1

    @lazy
    def dependence(self) -> float:
        """By how much the variance of a score exceeds that of independent predictions."""
        return FOLD_DEPENDENCE if self.folds.min() < self.folds.max() else 1.0

    @property
    def patient_count(self) -> int:
        return min(int(self._patient_codes.max()) + 1, self.count(np.ones(len(self), bool)))

    def count(self, among: Bools) -> int:
        """The number of these cases in one repeat."""
        return round(int(among.sum()) / self.repeat_count)

    def size(self, among: Bools) -> float:
        """How many independent cases these entries are worth (Kish's effective size)."""
        totals = np.bincount(self._patient_codes[among], self.weights[among])
        size = min(totals.sum() ** 2 / (totals @ totals), among.sum() / self.repeat_count)
        # The excess variance comes from pairs of cases, of which very few cases have fewer.
        return float(size / (1 + (self.dependence - 1) * max(1 - 1 / size, 0)))

    def share(self, hits: Bools, among: Bools | None = None) -> Estimate | None:
        among = np.ones(len(self), bool) if among is None else among
        if not among.any():
            return None
        share = np.average(hits[among], weights=self.weights[among])
        return intervals.wilson(float(share), self.size(among))

    def average(self, values: Floats) -> float:
        return float(self.weights @ values / self.weights.sum())

    def mean(self, values: Floats) -> Estimate:
        return intervals.normal(self.average(values), self.error_of_mean(values))

    def error_of_mean(self, values: Floats) -> float:
        return self.error(self.weights * (values - self.average(values)) / self.weights.sum())

    def error(self, influences: Floats) -> float:
        """The standard error of a figure that each entry moves by so much.

        Patients are the independent draws, so neither repeats nor further visits narrow it.
        """
        sums = self.by_patient(influences)
        return math.sqrt(sums @ sums * self.dependence * len(sums) / max(len(sums) - 1, 1))

    def by_patient(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self._patient_codes, values), float)

    def patient_totals(self, values: Floats) -> Floats:
        """For each entry, the sum over its patient's entries."""
        return self.by_patient(values)[self._patient_codes]

    @lazy
    def _patient_codes(self) -> Ints:
        return np.unique(self.patients, return_inverse=True)[1]


AnyOutcomes = Outcomes[Any, Any]
ClassOutcomes = Outcomes[Labels, ClassAnswers]
AmountOutcomes = Outcomes[Amounts, AmountAnswers]


def pooled(parts: Sequence[AnyOutcomes], truth: Target, repeats: Sequence[int]) -> AnyOutcomes:
    """Several models' outcomes as the folds of one. `truth` covers them all, in order."""
    sizes = [len(part) for part in parts]
    return Outcomes(
        truth=truth,
        answers=parts[0].answers.joined([part.answers for part in parts]),
        patients=np.concatenate([part.patients for part in parts]),
        folds=np.repeat(np.arange(len(parts)), sizes),
        repeats=np.repeat(repeats, sizes),
        thresholds=np.concatenate([part.thresholds for part in parts]),
        weights=np.concatenate([part.weights for part in parts]),
    )


def prevalence_weights(labels: Labels, prevalence: float) -> Floats:
    """For each class, the weight that makes the positive class this common."""
    frequency = float(np.mean(labels.codes == labels.positive))
    weights = np.ones(len(labels.classes))
    if 0 < frequency < 1:
        weights[:] = (1 - prevalence) / (1 - frequency)
        weights[labels.positive] = prevalence / frequency
    return weights


def patients_in(groups: Ints, patients: Ints) -> Ints:
    """How many patients each group of rows has, by the group's code."""
    count = groups.max() + 1
    return np.bincount(np.unique(patients * count + groups) % count, minlength=count)


def representative(patients: Ints, strata: Ints) -> Bools:
    """All rows, but only some of a patient who has so many that they would outweigh all others.

    In each stratum a patient keeps up to the usual number of rows times the square root of the
    number of patients. That many halve the effective size; more would leave next to none.
    """
    kept = np.ones(len(patients), bool)
    if len(np.unique(patients)) == len(patients):
        return kept
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        _, codes, sizes = np.unique(patients[rows], return_inverse=True, return_counts=True)
        most = math.ceil(np.median(sizes) * math.sqrt(max(len(sizes), _FEWEST_PATIENTS)))
        for code in np.flatnonzero(sizes > most):
            own = rows[codes == code]
            kept[np.delete(own, np.arange(most) * len(own) // most)] = False
    return kept

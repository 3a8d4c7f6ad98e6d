"""Scores as plain data. No numeric library is imported, since listings read these."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"

    def minus(self, other: "Estimate") -> "Estimate":
        """The difference, with the two taken as independent (Newcombe's method)."""
        change = self.value - other.value
        down = math.hypot(self.value - self.low, other.high - other.value)
        up = math.hypot(self.high - self.value, other.value - other.low)
        return Estimate(change, change - down, change + up)

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


Scores = dict[str, Estimate | None]
"""By name. A score is None when the cases cannot give it, as ROC AUC with one class."""

SCORE_TITLES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "balanced_accuracy": "Balanced accuracy",
    "roc_auc": "ROC AUC",
    "brier": "Brier score",
}


@dataclass(frozen=True)
class ClassScores:
    cases: int
    recall: Estimate | None
    precision: Estimate | None


@dataclass(frozen=True)
class Flagged:
    """How many cases carry each flag, and the accuracy of those that are not uncertain."""

    uncertain: int
    unusual: int
    accuracy_of_rest: Estimate | None


@dataclass(frozen=True)
class Performance:
    """Counts are per repeat, rounded. `confusion` has a row for each true class."""

    cases: int
    patients: int
    positive: str | None
    scores: Scores
    classes: dict[str, ClassScores]
    confusion: list[list[int]]
    flagged: Flagged

    def headline(self) -> list[str]:
        """The scores to show, without the one that is another under a second name."""
        repeated = "balanced_accuracy" if self.positive is None else "recall"
        return [name for name in SCORE_TITLES if name in self.scores and name != repeated]

    def counts(self) -> dict[str, tuple[int, int]]:
        """The scores that are a share of cases, as (so many, out of so many)."""
        table, sizes = self.confusion, [scores.cases for scores in self.classes.values()]
        counts = {"accuracy": (sum(row[place] for place, row in enumerate(table)), self.cases)}
        if self.positive is not None:
            place = list(self.classes).index(self.positive)
            found, called = table[place][place], sum(row[place] for row in table)
            counts["sensitivity"] = counts["recall"] = (found, sizes[place])
            counts["specificity"] = (
                sum(map(sum, table)) - sum(table[place]) - (called - found),
                self.cases - sizes[place],
            )
            counts["precision"] = (found, called)
        return counts


@dataclass(frozen=True)
class Baseline:
    """`our_gain` is our accuracy less the baseline's, paired by patient."""

    scores: Scores
    our_gain: Estimate
    has_higher_auc: bool

    @property
    def wins(self) -> bool:
        return self.our_gain.value < 0 or self.has_higher_auc

    @property
    def verdict(self) -> str:
        verdict = "less accurate" if self.our_gain.value > 0 else "WINS on accuracy"
        if not self.our_gain.excludes_zero:
            verdict = f"{verdict}, within noise" if self.our_gain.value else "as accurate"
        return verdict + ("; has the higher ROC AUC" if self.has_higher_auc else "")


@dataclass(frozen=True)
class Assessment:
    """All held-out figures of a run. `at_half` is without the threshold for sensitivity."""

    performance: Performance
    baselines: dict[str, Baseline]
    at_half: Scores | None
    subgroups: dict[str, Performance]


@dataclass(frozen=True)
class ScoreChange:
    """`verdict` is `better`, `worse` or `within noise`."""

    first: Estimate
    second: Estimate
    change: Estimate
    within_noise: bool
    verdict: str


def score_changes(first: Performance, second: Performance) -> dict[str, ScoreChange]:
    """With another positive class most scores mean something else, so those are left out."""
    is_alike = (first.positive or "").casefold() == (second.positive or "").casefold()
    changes = {}
    for name in second.headline() if is_alike else ("accuracy", "balanced_accuracy", "brier"):
        if (before := first.scores[name]) and (after := second.scores[name]):
            change = after.minus(before)
            direction = "better" if (change.value > 0) != (name == "brier") else "worse"
            verdict = direction if change.excludes_zero else "within noise"
            changes[name] = ScoreChange(before, after, change, not change.excludes_zero, verdict)
    return changes

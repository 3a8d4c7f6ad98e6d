"""Scores as plain data. No numeric library is imported, since listings read these."""

import html
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

Z = 1.959964
"""A 95% interval reaches this many standard errors each way."""

MIN_SHOWN_ROWS = 5
"""A class, category or subgroup of fewer rows is never named: it could point to a patient."""

_SMALLEST_SHOWN = 0.001


def figure(value: float, scale: float | None = None) -> str:
    """A number with the decimals that suit `scale`, which is its own size unless given."""
    size = abs(value) if scale is None else scale
    power = math.floor(math.log10(size)) if size > 1e-12 else 0
    return f"{value:z,.{max(min(3 - power, 3), 1 - power, 0)}f}"


def percent(chance: float) -> str:
    """A probability, which is never rounded to certainty."""
    if 0 < chance < _SMALLEST_SHOWN:
        return f"<{_SMALLEST_SHOWN:.1%}"
    if 1 - _SMALLEST_SHOWN < chance < 1:
        return f">{1 - _SMALLEST_SHOWN:.1%}"
    return f"{chance:.1%}"


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return "{} ({} to {})".format(*self.texts())

    def texts(self) -> tuple[str, ...]:
        """The value and the two ends, with the same decimals."""
        scale = max(abs(self.low), abs(self.high))
        return tuple(figure(number, scale) for number in (self.value, self.low, self.high))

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


def score_frame(scores: Scores) -> "pd.DataFrame":
    """A row for each score, with its `value` and the `low` and `high` ends of its 95% interval."""
    import pandas as pd

    rows = [vars(score) if score else {} for score in scores.values()]
    return pd.DataFrame(rows, pd.Index(list(scores), name="score"), ["value", "low", "high"], float)


def notebook_html(remarks: Iterable[str], frame: "pd.DataFrame") -> str:
    """What a notebook shows of a result."""
    paragraphs = "".join(f"<p>{html.escape(remark)}</p>" for remark in remarks)
    return paragraphs + frame.to_html(float_format=figure, na_rep="")


class Score(NamedTuple):
    """What a score is called and means, its best value, and what guessing gives."""

    title: str
    meaning: str
    ideal: float | None
    chance: float | None = None

    def verdict(self, value: float, other: float) -> str:
        """How `value` stands to `other`."""
        if self.ideal is None:
            return "higher" if value > other else "lower"
        return "better" if abs(value - self.ideal) < abs(other - self.ideal) else "worse"


SCORES = {
    "roc_auc": Score("ROC AUC", "How well cases are ranked; 0.5 is guessing", 1, 0.5),
    "brier": Score("Brier score", "Squared error of the probabilities; lower is better", 0),
    "observed_expected": Score("Observed / expected", "Above 1, the risks are too low", 1),
    "calibration_slope": Score("Calibration slope", "Below 1, predictions are too extreme", 1),
    "sensitivity": Score("Sensitivity", "Positive cases that are found", 1),
    "specificity": Score("Specificity", "Other cases that are cleared", 1),
    "precision": Score("Precision", "Calls of a class that are right (PPV)", 1),
    "npv": Score("Negative predictive value", "Cleared cases that are truly negative", 1),
    "net_benefit": Score("Net benefit", "True alarms per case, less the cost of false ones", 1),
    "accuracy": Score("Accuracy", "Cases that are called right", 1),
    "balanced_accuracy": Score("Balanced accuracy", "The mean of the classes' recalls", 1),
    "recall": Score("Recall", "Cases of a class that are found", 1),
    "f1": Score("F1", "The harmonic mean of precision and recall", 1),
    "r2": Score("R²", "Variance that is explained; 0 is guessing the mean", 1, 0),
    "rmse": Score("RMSE", "Root mean squared error, in the outcome's units", 0),
    "mae": Score("MAE", "Mean absolute error, in the outcome's units", 0),
    "mean_error": Score("Mean error", "Above 0, the predictions are too low", 0),
    "coverage": Score("Coverage", "Outcomes that lie within their prediction interval", None),
}
SCORE_TITLES = {name: score.title for name, score in SCORES.items()}

_ASPECTS_OF_RISKS = {
    "Discrimination": ("roc_auc",),
    "Calibration": ("observed_expected", "calibration_slope", "brier"),
    "Decisions": (
        *("sensitivity", "specificity", "precision", "npv", "net_benefit"),
        *("accuracy", "balanced_accuracy", "f1"),
    ),
}
_ASPECTS_OF_CLASSES = {
    "Decisions": ("accuracy", "recall", "precision", "f1"),
    "Probabilities": ("roc_auc", "brier", "calibration_slope"),
}
_ASPECTS_OF_AMOUNTS = {
    "Accuracy": ("r2", "rmse", "mae"),
    "Calibration": ("mean_error", "calibration_slope", "coverage"),
}


@dataclass(frozen=True)
class ClassScores:
    """One class's number of cases, and how well it is recognised."""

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
class Band:
    """Cases with like predictions: what was predicted on average, and what was observed."""

    cases: int
    expected: float
    observed: Estimate


@dataclass(frozen=True)
class Performance:
    """How a model did on some cases. Counts are per repeat, rounded.

    `confusion` has a row for each true class; an amount has no `classes`. `observed` and
    `expected` are the positive class's frequency and mean risk, or the amount's mean and mean
    prediction. With `is_weighted`, cases count as they would at the stated prevalence.
    """

    cases: int
    patients: int
    positive: str | None
    scores: Scores
    classes: dict[str, ClassScores]
    confusion: list[list[int]]
    flagged: Flagged
    observed: Estimate | None = None
    expected: float | None = None
    calibration: list[Band] = field(default_factory=list)
    is_weighted: bool = False

    @property
    def skill(self) -> str:
        """The name of the score that says whether the model knows anything."""
        return "roc_auc" if self.classes else "r2"

    @property
    def events(self) -> int | None:
        """The number of positive cases."""
        return None if self.positive is None else self.classes[self.positive].cases

    def aspects(self) -> dict[str, list[str]]:
        """The scores to show, under headings, led by those that suit the outcome."""
        of_classes = _ASPECTS_OF_CLASSES if self.positive is None else _ASPECTS_OF_RISKS
        return {
            aspect: [name for name in names if name in self.scores]
            for aspect, names in (of_classes if self.classes else _ASPECTS_OF_AMOUNTS).items()
        }

    def headline(self) -> list[str]:
        return [name for names in self.aspects().values() for name in names]

    def telling(self) -> tuple[str, ...]:
        """The few scores by which periods, sites and subgroups are compared, best first."""
        if not self.classes:
            return "r2", "mean_error", "rmse", "coverage"
        if self.positive is None:
            return "roc_auc", "accuracy", "recall", "brier"
        return "roc_auc", "observed_expected", "calibration_slope", "sensitivity", "specificity"

    def to_frame(self) -> "pd.DataFrame":
        """A row for each score, with its `value` and the `low` and `high` ends of its interval."""
        return score_frame(self.scores)

    def _repr_html_(self) -> str:
        return notebook_html(self._remarks(), self.to_frame())

    def _remarks(self) -> list[str]:
        return [f"Scores of {self.cases:,} cases."]

    def counts(self) -> dict[str, tuple[int, int]]:
        """The scores that are a share of cases, as (so many, out of so many)."""
        if not self.classes:
            return {}
        table, sizes = self.confusion, [scores.cases for scores in self.classes.values()]
        of_all = {"accuracy": (sum(row[place] for place, row in enumerate(table)), self.cases)}
        within: dict[str, tuple[int, int]] = {}
        if self.positive is not None:
            place = list(self.classes).index(self.positive)
            found, called = table[place][place], sum(row[place] for row in table)
            not_called = sum(map(sum, table)) - called
            cleared = not_called - (sum(table[place]) - found)
            within["sensitivity"] = within["recall"] = (found, sizes[place])
            within["specificity"] = (cleared, self.cases - sizes[place])
            of_all |= {"precision": (found, called), "npv": (cleared, not_called)}
        return within if self.is_weighted else of_all | within


@dataclass(frozen=True)
class Baseline:
    """A rival's scores on the same cases. `differences` are ours less its, paired by patient."""

    scores: Scores
    differences: dict[str, Estimate]

    def verdicts(self) -> dict[str, str]:
        """For each compared score, whether our model is `better`, `worse` or `within noise`."""
        return {
            name: SCORES[name].verdict(theirs.value + difference.value, theirs.value)
            if difference.excludes_zero
            else "within noise"
            for name, difference in self.differences.items()
            if (theirs := self.scores[name])
        }

    @property
    def verdict(self) -> str:
        """How our model stands to the rival, in a few words."""
        verdicts = self.verdicts()
        clauses = [
            word if len(titles) == len(verdicts) else f"{word} on {' and '.join(titles)}"
            for ours, word in (("worse", "WORSE"), ("better", "better"))
            if (titles := [SCORES[name].title for name in verdicts if verdicts[name] == ours])
        ]
        return "; ".join(clauses) or "no clear difference"


@dataclass(frozen=True)
class Part:
    """The scores of one period, site or subgroup. `alerts` say how it clearly differs from all."""

    label: str
    rows: int
    events: int | None
    scores: Scores
    observed: Estimate | None = None
    expected: float | None = None
    calibration: list[Band] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Validation:
    """Scores on later periods and on other sites than the model was trained on."""

    time: list[Part] = field(default_factory=list)
    site: list[Part] = field(default_factory=list)


@dataclass(frozen=True)
class Effect:
    """What a column adds to each shown output at some of its values: numbers, or categories.

    `when_missing` is empty unless the column is missing often enough to tell.
    """

    column: str
    values: list[float] | list[str]
    curves: dict[str, list[float]]
    when_missing: dict[str, float]


@dataclass(frozen=True)
class Assessment:
    """All that a run found out about its model.

    `at_half` holds the scores of calling the most probable class, when a threshold is used
    instead. `importance` is the R², or Brier skill, lost when a column is shuffled.
    """

    performance: Performance
    baselines: dict[str, Baseline]
    at_half: Scores | None
    subgroups: dict[str, list[Part]]
    validation: Validation = field(default_factory=Validation)
    importance: dict[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class ScoreChange:
    """One score on two sets of cases. `verdict` is `within noise`, or how the second stands."""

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
        if (before := first.scores.get(name)) and (after := second.scores.get(name)):
            change = after.minus(before)
            direction = SCORES[name].verdict(after.value, before.value)
            verdict = direction if change.excludes_zero else "within noise"
            changes[name] = ScoreChange(before, after, change, not change.excludes_zero, verdict)
    return changes

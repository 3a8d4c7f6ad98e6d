"""All that differs between classes and amounts in how predictions are given out."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from knnflow.evaluation.scores.summary import percent
from knnflow.model.amounts import AmountRule
from knnflow.model.answers import NO_PREDICTION, AmountAnswers, Answers, ClassAnswers
from knnflow.model.cases import Floats, Ints
from knnflow.model.panel import Neighbours
from knnflow.model.predictor import Predictor
from knnflow.model.targets import Amounts, Labels
from knnflow.prediction.wording import rounded

TEXT = pd.StringDtype(na_value=np.nan)

_PRINTED_CLASSES = 4

_COUNTED_IN_FULL = 10
"""So few voters are all counted as similar, however unequal their shares."""


@dataclass(frozen=True)
class ClassPresenter:
    """A target of classes. `values` are the classes in the type that the target's column had."""

    name: str
    labels: Labels
    values: "pd.api.extensions.ExtensionArray"
    threshold: float | None

    number_format = "0.0%"

    @cached_property
    def names(self) -> list[str]:
        return ["prediction", *(f"p_{label}" for label in self.labels.classes)]

    def columns(self, answers: Answers) -> dict[str, Any]:
        assert isinstance(answers, ClassAnswers)
        cells = self._typed(answers.predicted), *answers.probabilities.T
        return dict(zip(self.names, cells, strict=True))

    def notes(self) -> list[str]:
        """A threshold of its own would surprise someone who sees only the probabilities."""
        if self.threshold is None or (self.threshold == 0.5 and len(self.labels.classes) == 2):
            return []
        return [f"{self._positive!r} is predicted from a probability of {self.threshold:.3g}."]

    def as_text(self, answers: Answers) -> Any:
        """The predictions as the training table spelt them."""
        return np.array([*self.labels.classes, None], object)[answers.predicted.astype(np.int64)]

    def labels_shown(self, answers: Answers) -> list[str]:
        return [self.labels.classes[code] for code in answers.predicted.tolist()]

    def printed_columns(self, answers: Answers) -> dict[str, list[str]]:
        """For a terminal, which has no room for the probabilities of many classes."""
        chances = dict(zip(self.names[1:], answers.expected.T, strict=True))
        if len(chances) > _PRINTED_CLASSES:
            predicted = answers.predicted.astype(np.int64)
            chances = {"probability": answers.expected[np.arange(len(predicted)), predicted]}
        figures = {name: [f"{chance:.3f}" for chance in each] for name, each in chances.items()}
        return {"prediction": self.labels_shown(answers), **figures}

    def strata(self, answers: Answers) -> Labels:
        return Labels(self.labels.classes, answers.predicted.astype(np.int64))

    @property
    def rule(self) -> str:
        """How a case's figures become its prediction."""
        if self._positive is None or self.threshold is None:
            return "Each case is given its most probable class, so there is no threshold."
        level = percent(self.threshold)
        return f"Threshold: {self._phrase(self._positive)} is predicted from a risk of {level}."

    @property
    def figure_title(self) -> str:
        return (
            "Probability" if self._positive is None else f"Risk of {self._phrase(self._positive)}"
        )

    def figures(self, answers: Answers) -> list[str]:
        return [percent(chance) for chance in self._chances(answers)]

    def urgency(self, answers: Answers) -> Floats:
        """What a list for the ward is sorted by, highest first."""
        return self._chances(answers)

    def is_alert(self, answers: Answers) -> Any:
        return answers.predicted == self.labels.positive

    def outputs(self, answers: Answers) -> Ints:
        """For each case, the class that its explanation is about."""
        if self.labels.positive is None:
            return answers.predicted.astype(np.int64)
        return np.full(len(answers.predicted), self.labels.positive)

    def headline(self, answers: Answers, case: int, output: int) -> str:
        classes, chance = self.labels.classes, percent(answers.expected[case, output])
        predicted = f"Predicted {self._phrase(classes[answers.predicted[case]])}."
        if self._positive is None:
            return f"{predicted} Probability {chance}."
        threshold = "" if self.threshold is None else f" (threshold {percent(self.threshold)})"
        return f"{predicted} {self.figure_title}: {chance}{threshold}."

    def similar(self, voters: Neighbours, output: int) -> str:
        share = float(voters.shares[self.labels.codes[voters.rows] == output].sum())
        count, label = _similar_count(voters), self._phrase(self.labels.classes[output])
        had = round(share * count)
        sentence = f"{had:,} of {count:,} similar patients had {label}"
        if np.ptp(voters.shares) < 1e-12 or share == 0:
            return f"{sentence}."
        return f"About {sentence} (weighted vote {percent(share)})."

    def label(self, row: int) -> str:
        return self.labels.classes[int(self.labels.codes[row])]

    def vote(self, voters: Neighbours) -> dict[str, float]:
        classes = self.labels.classes
        shares = np.bincount(self.labels.codes[voters.rows], voters.shares, len(classes))
        return dict(zip(classes, shares.tolist(), strict=True))

    def pooled(self, rows: Ints, shares: Floats) -> list[tuple[str, float, int]]:
        """These voters as one entry for each class: its label, share and number of rows."""
        codes = self.labels.codes[rows]
        sums, counts = np.bincount(codes, shares), np.bincount(codes)
        return [
            (self.labels.classes[code], float(sums[code]), int(counts[code]))
            for code in np.flatnonzero(counts)
        ]

    def _typed(self, codes: Ints) -> Any:
        """pandas' nullable types are used only where a case has no prediction."""
        if NO_PREDICTION in codes:
            return self.values.take(codes, allow_fill=True)
        plain = self._plain_values[codes]
        return text_array(plain) if self.values.dtype == TEXT else plain

    def _chances(self, answers: Answers) -> Floats:
        return answers.expected[np.arange(len(answers.predicted)), self.outputs(answers)]

    def _phrase(self, label: str) -> str:
        """A label such as 1 or yes means nothing without its column's name."""
        return f"{self.name} = {label}" if self._is_coded else label

    @property
    def _positive(self) -> str | None:
        return None if self.labels.positive is None else self.labels.classes[self.labels.positive]

    @cached_property
    def _is_coded(self) -> bool:
        short = all(len(label) <= len("yes") for label in self.labels.classes)
        return short or self.values.dtype != TEXT or "true" in map(str.lower, self.labels.classes)

    @cached_property
    def _plain_values(self) -> Any:
        return self.values.to_numpy()


@dataclass(frozen=True)
class AmountPresenter:
    """A target of amounts, whose intervals are meant to hold `confidence` of the true values."""

    name: str
    amounts: Amounts
    confidence: float

    names = ("prediction", "low", "high")

    @property
    def number_format(self) -> str:
        """For a spreadsheet: enough decimals to tell a hundredth of the amounts' spread."""
        decimals = 2 - math.floor(math.log10(self.amounts.values.std()))
        return "#,##0." + "0" * decimals if decimals > 0 else "#,##0"

    def columns(self, answers: Answers) -> dict[str, Any]:
        assert isinstance(answers, AmountAnswers)
        return dict(zip(self.names, (answers.predicted, answers.low, answers.high), strict=True))

    def notes(self) -> list[str]:
        return []

    def as_text(self, answers: Answers) -> Any:
        return answers.predicted

    def labels_shown(self, answers: Answers) -> list[str]:
        return [rounded(amount) for amount in answers.predicted]

    def printed_columns(self, answers: Answers) -> dict[str, list[str]]:
        return {name: list(map(rounded, each)) for name, each in self.columns(answers).items()}

    def strata(self, answers: Answers) -> Amounts:
        return Amounts(answers.predicted.astype(float))

    @property
    def rule(self) -> str:
        level = f"{self.confidence:.0%}"
        return f"There is no threshold. The interval holds the true value for {level} of cases."

    @property
    def figure_title(self) -> str:
        return f"{self.confidence:.0%} interval"

    def figures(self, answers: Answers) -> list[str]:
        assert isinstance(answers, AmountAnswers)
        ends = zip(answers.low, answers.high, strict=True)
        return [f"{rounded(low)} to {rounded(high)}" for low, high in ends]

    def urgency(self, answers: Answers) -> Floats:
        return answers.expected[:, 0]

    def is_alert(self, answers: Answers) -> Any:
        return np.zeros(len(answers.predicted), bool)

    def outputs(self, answers: Answers) -> Ints:
        return np.zeros(len(answers.predicted), np.int64)

    def headline(self, answers: Answers, case: int, output: int) -> str:
        [interval] = self.figures(answers.take(slice(case, case + 1)))
        amount = rounded(answers.predicted[case])
        return f"Predicted {self.name}: {amount} ({self.figure_title} {interval})."

    def similar(self, voters: Neighbours, output: int) -> str:
        amounts, count = self.amounts.values[voters.rows], _similar_count(voters)
        low, high = np.quantile(amounts, [0.25, 0.75], weights=voters.shares, method="inverted_cdf")
        return (
            f"{count:,} similar patients averaged {rounded(self.vote(voters))}; "
            f"the middle half had {rounded(low)} to {rounded(high)}."
        )

    def label(self, row: int) -> float:
        return float(self.amounts.values[row])

    def vote(self, voters: Neighbours) -> float:
        return float(voters.shares @ self.amounts.values[voters.rows])

    def pooled(self, rows: Ints, shares: Floats) -> list[tuple[float, float, int]]:
        """These voters as one entry: their weighted mean, share and number of rows."""
        share = float(shares.sum())
        return (
            [(float(shares @ self.amounts.values[rows]) / share, share, len(rows))] if share else []
        )


Presenter = ClassPresenter | AmountPresenter


def presenter_for(predictor: Predictor, name: str, values: list[Any]) -> Presenter:
    """`name` is the target column's, and `values` are its classes in that column's type."""
    target = predictor.target
    if isinstance(target, Amounts):
        assert isinstance(predictor.rule, AmountRule)
        return AmountPresenter(name, target, predictor.rule.confidence)
    typed = pd.array(values, TEXT if isinstance(values[0], str) else None)
    return ClassPresenter(name, target, typed, predictor.threshold)


def text_array(texts: Any) -> Any:
    """A column of texts that recur. Making one anew takes long beside predicting one case."""
    return _one_text(texts[0]).copy() if len(texts) == 1 else pd.array(texts, TEXT)


@lru_cache(maxsize=256)
def _one_text(text: str) -> Any:
    return pd.array([text], TEXT)


def _similar_count(voters: Neighbours) -> int:
    """How many equal votes would carry as much information (Kish's effective sample size)."""
    effective = round(1 / float(voters.shares @ voters.shares))
    return max(effective, min(int(np.count_nonzero(voters.shares)), _COUNTED_IN_FULL))

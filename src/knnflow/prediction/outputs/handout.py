"""Predictions gathered for people to read: the most urgent first, under a heading."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from knnflow.errors import InputError
from knnflow.prediction.explanation import Explanation, neighbour_name
from knnflow.prediction.flags import MEANINGS, parsed
from knnflow.prediction.predictions import Predictions
from knnflow.prediction.presenters import Presenter
from knnflow.prediction.wording import as_recorded


@dataclass(frozen=True)
class Handout:
    """All of a file's predictions. `given` names each case, by its row if it has no id.

    `order` lists the cases by falling risk or amount, and those without a prediction last.
    """

    cases: Predictions
    order: list[int]
    written: str

    @staticmethod
    def of(batches: Iterable[Predictions], limit: int, kind: str) -> "Handout":
        """`kind` names what is being written, which takes at most `limit` cases."""
        parts, count = [], 0
        for batch in batches:
            parts.append(batch)
            if (count := count + len(batch)) > limit:
                raise InputError(
                    f"{kind} takes at most {limit:,} cases, and this file has more. "
                    "Write .csv or .parquet, or split the file."
                )
        cases = Predictions.joined(parts).numbered()
        order = np.argsort(-cases.presenter.urgency(cases.answers), kind="stable")
        return Handout(cases, order.tolist(), f"{datetime.now().astimezone():%Y-%m-%d %H:%M %Z}")

    @property
    def presenter(self) -> Presenter:
        return self.cases.presenter

    @property
    def title(self) -> str:
        return f"Predictions of {self.presenter.name}"

    @property
    def origin(self) -> str:
        return f"Run {self.cases.run_id}, written {self.written}"

    def counts(self) -> str:
        answers, count = self.cases.answers, len(self.cases)
        others = {
            "predicted positive": int(self.presenter.is_alert(answers).sum()),
            "without a prediction, listed last": int((~answers.answered).sum()),
        }
        parts = [f"{number:,} {what}" for what, number in others.items() if number]
        return "; ".join([f"{count:,} case{'s' * (count > 1)}", *parts]) + "."

    def legend(self) -> dict[str, str]:
        """The meaning of each flag that occurs."""
        raised = {flag for flags in set(self.cases.flags) for flag in parsed(flags)}
        return {flag: meaning for flag, meaning in MEANINGS.items() if flag in raised}


def nearest_in_words(explanation: Explanation) -> str:
    return ", ".join(
        f"{neighbour_name(each)} ({as_recorded(each['label'])})" for each in explanation.nearest
    )

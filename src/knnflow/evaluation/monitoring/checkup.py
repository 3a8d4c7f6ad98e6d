"""What a retraining learns of the live model, as plain data that holds no patient's values."""

from dataclasses import dataclass
from datetime import datetime

from knnflow.evaluation.scores.summary import Estimate, Scores, figure


@dataclass(frozen=True)
class Checkup:
    """One entry of a track record: a live run, scored on rows that it was not trained on.

    `run_id` is that run, and `recorded_by` the run whose training brought the rows.
    `expected` holds the live run's own held-out scores. `observed` is the positive class's
    frequency or the mean amount, and `predicted` is what the model said that it would be.
    """

    time: datetime
    run_id: str
    recorded_by: str
    rows: int
    scores: Scores
    expected: Scores
    observed: Estimate | None
    predicted: float | None
    alerts: list[str]


@dataclass(frozen=True)
class ChangedDecisions:
    """How many of so many `cases` the new model decides differently from the live one.

    A predicted amount counts as different when it has moved by more than `margin`.
    """

    changed: int
    cases: int
    margin: float | None = None

    def __str__(self) -> str:
        count = f"{self.changed:,} of {self.cases:,} cases ({self.changed / self.cases:.1%})"
        if self.margin is None:
            return f"The new model decides {count} differently from the one that was live."
        return f"The new model moves the prediction for {count} by more than {figure(self.margin)}."

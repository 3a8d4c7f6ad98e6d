"""The fitted model: a voter and the rule that turns its ballots into decisions."""

from dataclasses import dataclass

import numpy as np

from knnflow.model.cases import UNSEEN, Bools, Cases, Column, Floats, Ints
from knnflow.model.decision import DecisionRule
from knnflow.model.voter import Voter

NO_PREDICTION = -1


@dataclass(frozen=True)
class Answers:
    """`predicted` holds class codes. A case with NO_PREDICTION has NaN for probabilities."""

    probabilities: Floats
    predicted: Ints
    flags: dict[str, Bools]

    @staticmethod
    def joined(parts: "list[Answers]") -> "Answers":
        return Answers(
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            {name: np.concatenate([part.flags[name] for part in parts]) for name in parts[0].flags},
        )


@dataclass(frozen=True)
class Classifier:
    voter: Voter
    rule: DecisionRule

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.voter.cases.columns

    @property
    def classes(self) -> tuple[str, ...]:
        return self.voter.labels.classes

    def classify(self, cases: Cases, jobs: int = 1) -> Answers:
        """Answer for cases that have this model's columns, in its order."""
        verdicts = self.rule.apply(self.voter.consult(cases.values, jobs))
        is_category = [column.categories is not None for column in self.columns]
        unseen = (cases.values[:, is_category] == UNSEEN).sum(axis=1)
        answered = ~mostly_missing(cases.values)
        flags = {
            "uncertain": verdicts.uncertain,
            "unusual": verdicts.unusual,
            "tie": verdicts.tied,
            "imputed": np.isnan(cases.values).sum(axis=1) > 0,
            "unseen_category": unseen > 0,
        }
        return Answers(
            probabilities=np.where(answered[:, None], verdicts.probabilities, np.nan),
            predicted=np.where(answered, verdicts.predicted, NO_PREDICTION),
            flags={name: on & answered for name, on in flags.items()}
            | {"too_many_missing": ~answered},
        )


def mostly_missing(values: Floats) -> Bools:
    return np.asarray(2 * np.isnan(values).sum(axis=1) > values.shape[1])

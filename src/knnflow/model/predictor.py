"""The fitted model: a voter and the rule that turns its ballots into decisions."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from knnflow.model.answers import NO_PREDICTION, Answers, ClassAnswers
from knnflow.model.cases import UNSEEN, Bools, Cases, Column, Floats, Ints
from knnflow.model.decision import DecisionRule
from knnflow.model.recipe import Member
from knnflow.model.scatter import weighted_means
from knnflow.model.targets import Target
from knnflow.model.voter import Voter


@dataclass(frozen=True)
class Neighbours:
    """The training rows that vote on one case, largest share first. The shares add up to 1.

    `distances` are measured in the space of the heaviest member.
    """

    rows: Ints
    shares: Floats
    distances: Floats


@dataclass(frozen=True)
class Predictor:
    voter: Voter
    rule: DecisionRule

    @property
    def cases(self) -> Cases:
        """The training rows, in the sample's order and the columns that the model reads."""
        return self.voter.cases

    @property
    def target(self) -> Target:
        return self.voter.labels

    @property
    def members(self) -> tuple[Member, ...]:
        """Heaviest first."""
        return (Member(**vars(self.voter.recipe), weight=1.0),)

    def neighbours(self, cases: Cases, jobs: int = 1) -> Iterator[Neighbours]:
        recipe = self.voter.recipe
        for point in self.voter.place(cases.values):
            rows, distances, shares = self.voter.index.voters(point, recipe.k, recipe.weights)
            yield Neighbours(rows, shares, distances)

    def effects(self, cases: Cases) -> Floats:
        """What each column adds to each output, shape (cases, columns, outputs)."""
        scaler, labels = self.voter.scaler, self.voter.labels
        slopes = weighted_means(scaler.apply(self.cases.values), labels).T
        effects = np.zeros((len(cases), len(self.columns), len(labels.classes)))
        np.add.at(
            effects,
            (slice(None), scaler.encoder.owners),
            scaler.apply(cases.values)[..., None] * slopes,
        )
        return effects

    def points(self, cases: Cases) -> Floats:
        """The cases in the space of the heaviest member, shape (cases, dimensions)."""
        return self.voter.place(cases.values)

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.voter.cases.columns

    @property
    def classes(self) -> tuple[str, ...]:
        return self.voter.labels.classes

    def predict(self, cases: Cases, jobs: int = 1) -> Answers:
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
        return ClassAnswers(
            probabilities=np.where(answered[:, None], verdicts.probabilities, np.nan),
            predicted=np.where(answered, verdicts.predicted, NO_PREDICTION),
            flags={name: on & answered for name, on in flags.items()}
            | {"too_many_missing": ~answered},
        )


def mostly_missing(values: Floats) -> Bools:
    return np.asarray(2 * np.isnan(values).sum(axis=1) > values.shape[1])

"""The fitted model: a panel, and the rule that turns its ballots into answers."""

from collections.abc import Iterator
from dataclasses import dataclass

from knnflow.model.amounts import AmountRule, fit_amount_rule
from knnflow.model.answers import Answers
from knnflow.model.cases import Cases, Column, Floats, fewest_values, mostly_missing
from knnflow.model.decision import ClassRule, Policy, fit_class_rule
from knnflow.model.effects import Effects, fit_column_effects
from knnflow.model.lazy import lazy
from knnflow.model.panel import Ballots, Neighbours, Panel
from knnflow.model.recipe import Member
from knnflow.model.targets import Amounts, Labels, Target
from knnflow.model.unusual import NoveltyDetector, fit_novelty_detector

Rule = ClassRule | AmountRule


@dataclass(frozen=True)
class Predictor:
    """A model, as all other packages see it. Cases must have its `columns`, in their order."""

    panel: Panel
    rule: Rule

    @property
    def cases(self) -> Cases:
        """The training rows, in the sample's order and the columns that the model reads."""
        return self.panel.cases

    @property
    def target(self) -> Target:
        return self.panel.target

    @property
    def members(self) -> tuple[Member, ...]:
        """Heaviest first."""
        return self.panel.members

    @property
    def columns(self) -> tuple[Column, ...]:
        return self.panel.cases.columns

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty for amounts."""
        return self.target.classes if isinstance(self.target, Labels) else ()

    @property
    def threshold(self) -> float | None:
        """The risk from which a case is called positive, if the model decides that way."""
        if not isinstance(self.target, Labels) or self.target.positive is None:
            return None
        return (
            0.5 if self.rule.threshold is None and len(self.classes) == 2 else self.rule.threshold
        )

    def predict(self, cases: Cases, jobs: int = 1) -> Answers:
        """Answer with every flag. A case that lacks most of its values gets no answer."""
        answers = self.estimate(cases, jobs)
        answers.flags["unusual"] = self._novelty.is_unusual(cases.values)
        return answers.withheld(mostly_missing(cases.values, self._fewest_values))

    def estimate(self, cases: Cases, jobs: int = 1) -> Answers:
        """Answer for every case, without asking whether it is like the training rows."""
        return self.rule.apply(self.panel.vote(cases.values, jobs))

    def neighbours(self, cases: Cases) -> Iterator[Neighbours]:
        return self.panel.neighbours(cases.values)

    def effects(self, cases: Cases) -> Floats:
        """What each column adds to each output, shape (cases, columns, outputs).

        They are log odds or amounts, relative to the average training row, under an additive
        model of the training rows.
        """
        return self._effects.of(cases.values)

    def points(self, cases: Cases) -> Floats:
        """The cases in the space of the heaviest member, shape (cases, dimensions)."""
        return self.panel.points(cases.values)

    @lazy
    def _novelty(self) -> NoveltyDetector:
        return fit_novelty_detector(self.cases)

    @lazy
    def _fewest_values(self) -> int:
        return fewest_values(self.cases.values)

    @lazy
    def _effects(self) -> Effects:
        return fit_column_effects(self.cases, self.target)


def fit_rule(ballots: Ballots, truth: Target, training: Target, policy: Policy) -> Rule:
    """Learn from one held-out ballot for each case of `truth`, which is part of `training`."""
    if isinstance(truth, Labels) and isinstance(training, Labels):
        return fit_class_rule(ballots, truth, training, policy)
    assert isinstance(truth, Amounts)
    assert isinstance(training, Amounts)
    return fit_amount_rule(ballots, truth, training, policy)

"""Nested cross-validation: the whole procedure, repeated without the rows that score it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from knnflow.evaluation.folds import Fold
from knnflow.evaluation.plan import Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.alerts import few_cases, unscored_note
from knnflow.evaluation.scores.baselines import Rival, rivals_for
from knnflow.evaluation.scores.importance import Shuffled, importance, shuffle_columns
from knnflow.evaluation.scores.measuring import (
    Names,
    compare,
    measure,
    measure_subgroups,
)
from knnflow.evaluation.scores.outcomes import AnyOutcomes, Outcomes, pooled, representative
from knnflow.evaluation.scores.summary import Assessment, Baseline, Estimate, Performance, Scores
from knnflow.evaluation.search.tuning import fit_predictor
from knnflow.evaluation.workers import Workers
from knnflow.model.answers import NO_PREDICTION
from knnflow.model.cases import Bools, Floats, Ints
from knnflow.model.predictor import Predictor


@dataclass(frozen=True)
class HeldOut:
    """The outer folds' predictions, and what they show.

    `rows` gives the sample's row for each outcome, and `selected` each column's share of the
    folds that used it. `unscored` counts the rows of patients who had too many to score them all.
    """

    outcomes: AnyOutcomes
    rows: Ints
    selected: Floats
    performance: Performance
    baselines: dict[str, Baseline]
    importance: dict[str, Estimate]
    unscored: int

    @property
    def notes(self) -> list[str]:
        return [*unscored_note(self.unscored), *few_cases(self.performance)]

    def assess(self, subgroups: Mapping[str, Names] | None = None) -> Assessment:
        """`subgroups` gives, for each column, the subgroup of each of the sample's rows."""
        names = {column: each[self.rows] for column, each in (subgroups or {}).items()}
        return Assessment(
            performance=self.performance,
            baselines=self.baselines,
            at_half=_most_probable(self.outcomes),
            subgroups=measure_subgroups(self.outcomes, names, self.performance),
            importance=self.importance,
        )


@dataclass(frozen=True)
class _Trial:
    """What every outer fold is to do. `first_pass` counts the held-out rows of the first repeat."""

    plan: Plan
    rivals: dict[str, Rival]
    first_pass: int


@dataclass(frozen=True)
class _FoldResult:
    """What one outer fold found: its predictions, its rivals', and the columns that it `used`."""

    outcomes: AnyOutcomes
    used: Bools
    rivals: dict[str, Floats]
    shuffled: Shuffled | None


def cross_validate(sample: Sample, plan: Plan, workers: Workers) -> HeldOut:
    scored = representative(sample.units, sample.target.strata)
    folds = [replace(f, test=f.test[scored[f.test]]) for f in plan.outer_folds(sample)]
    folds = [fold for fold in folds if len(fold.test)]
    first_pass = sum(len(fold.test) for fold in folds if fold.repeat == 0)
    trial = _Trial(plan, rivals_for(sample), first_pass)
    results = workers.map(_try_fold, sample, folds, trial)
    outcomes, rows = pool_folds(sample, folds, [result.outcomes for result in results], plan)
    return HeldOut(
        outcomes=outcomes,
        rows=rows,
        selected=np.mean([result.used for result in results], axis=0),
        performance=measure(outcomes),
        baselines=compare(
            outcomes, {n: np.concatenate([r.rivals[n] for r in results]) for n in trial.rivals}
        ),
        importance=importance(sample, outcomes, [r.shuffled for r in results if r.shuffled]),
        unscored=int((~scored).sum()),
    )


def train_and_test(
    sample: Sample, fold: Fold, plan: Plan, jobs: int
) -> tuple[Predictor, AnyOutcomes]:
    """Follow the whole procedure on a fold's training rows, and predict its held-out rows."""
    predictor = fit_predictor(sample.take(fold.train), replace(plan, repeats=1), Workers(jobs))
    test = sample.take(fold.test)
    answers = predictor.predict(test.cases.within(predictor.columns), jobs)
    return predictor, Outcomes.of(answers, test.target, test.units, predictor.threshold)


def pool_folds(
    sample: Sample, folds: list[Fold], parts: list[AnyOutcomes], plan: Plan
) -> tuple[AnyOutcomes, Ints]:
    """The folds' outcomes as one, and the sample's row for each."""
    rows = np.concatenate([fold.test for fold in folds])
    outcomes = pooled(parts, sample.target.take(rows), [fold.repeat for fold in folds])
    return outcomes.at_prevalence(plan.policy.prevalence), rows


def _try_fold(sample: Sample, fold: Fold, trial: _Trial, jobs: int) -> _FoldResult:
    predictor, outcomes = train_and_test(sample, fold, trial.plan, jobs)
    used, share = set(predictor.columns), len(fold.test) / trial.first_pass
    return _FoldResult(
        outcomes=outcomes,
        used=np.array([column in used for column in sample.cases.columns]),
        rivals={name: rival(sample, fold, jobs) for name, rival in trial.rivals.items()},
        shuffled=None if fold.repeat else shuffle_columns(sample, fold, predictor, share, jobs),
    )


def _most_probable(outcomes: AnyOutcomes) -> Scores | None:
    """The scores of calling the most probable class, if a threshold calls others."""
    if np.isnan(outcomes.thresholds).any() or (outcomes.thresholds == 0.5).all():
        return None
    answers = outcomes.answers
    predicted = np.where(answers.answered, outcomes.expected.argmax(axis=1), NO_PREDICTION)
    halves = np.full(len(outcomes), 0.5)
    unthresholded = replace(
        outcomes, answers=replace(answers, predicted=predicted), thresholds=halves
    )
    return measure(unthresholded).scores

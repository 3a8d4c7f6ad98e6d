"""Nested cross-validation: the whole procedure, repeated without the rows that score it."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from knnflow.evaluation.folds import Fold
from knnflow.evaluation.plan import Plan
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.scores.baselines import BASELINES
from knnflow.evaluation.scores.classes import Outcomes, accuracy_gain, measure
from knnflow.evaluation.scores.summary import Assessment, Baseline, Estimate, Performance
from knnflow.evaluation.search.tuning import select_and_poll, tune
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Floats, Ints
from knnflow.model.decision import Verdicts

MIN_SUBGROUP, MAX_SUBGROUPS = 5, 20


@dataclass(frozen=True)
class HeldOut:
    """`rows` gives the sample's row for each outcome, and `selected` each column's share of folds.

    `at_half` holds the outcomes without the threshold for sensitivity, when one was set.
    """

    outcomes: Outcomes
    rows: Ints
    selected: Floats
    baselines: dict[str, Baseline]
    at_half: Outcomes | None

    def assess(self, subgroups: NDArray[np.object_] | None = None) -> Assessment:
        """`subgroups` names the subgroup of each of the sample's rows."""
        return Assessment(
            performance=measure(self.outcomes),
            baselines=self.baselines,
            at_half=measure(self.at_half).scores if self.at_half else None,
            subgroups={} if subgroups is None else self._by_subgroup(subgroups[self.rows]),
        )

    def _by_subgroup(self, names: NDArray[np.object_]) -> dict[str, Performance]:
        found, codes, sizes = np.unique(names.astype(str), return_inverse=True, return_counts=True)
        # A subgroup of a few cases has no usable score, and its name could point to a patient.
        large = np.flatnonzero(sizes >= MIN_SUBGROUP * self.outcomes.repeat_count)
        shown = np.sort(large[np.argsort(-sizes[large], kind="stable")[:MAX_SUBGROUPS]])
        return {
            str(found[code]) or "(missing)": measure(
                self.outcomes.take(np.flatnonzero(codes == code))
            )
            for code in shown
        }


@dataclass(frozen=True)
class _FoldResult:
    verdicts: Verdicts
    columns: Ints
    baselines: dict[str, Floats]


def cross_validate(sample: Sample, plan: Plan, workers: Workers) -> HeldOut:
    folds = plan.outer_folds(sample)
    results = workers.map(_try_fold, sample, folds, replace(plan, repeats=1))
    rows, sizes = np.concatenate([f.test for f in folds]), [len(f.test) for f in folds]
    verdicts = [result.verdicts for result in results]
    outcomes = Outcomes(
        truth=sample.target.take(rows),
        probabilities=np.concatenate([v.probabilities for v in verdicts]),
        predicted=np.concatenate([v.predicted for v in verdicts]),
        uncertain=np.concatenate([v.uncertain for v in verdicts]),
        unusual=np.concatenate([v.unusual for v in verdicts]),
        patients=sample.units[rows],
        folds=np.repeat(np.arange(len(folds)), sizes),
        repeats=np.repeat([fold.repeat for fold in folds], sizes),
    )
    chosen = np.concatenate([result.columns for result in results])
    selected = np.bincount(chosen, minlength=len(sample.columns)) / len(folds)
    # The baselines have no threshold for sensitivity, so they are set against ours without it.
    at_half = _most_probable(outcomes, outcomes.probabilities) if plan.min_sensitivity else None
    area = measure(outcomes).scores["roc_auc"]
    baselines = {
        name: _baseline(
            at_half or outcomes,
            area,
            np.concatenate([result.baselines[name] for result in results]),
        )
        for name in BASELINES
    }
    return HeldOut(outcomes, rows, selected, baselines, at_half)


def _try_fold(sample: Sample, fold: Fold, plan: Plan, jobs: int) -> _FoldResult:
    tuning = tune(sample.take(fold.train), plan, Workers(jobs))
    columns, ballots = select_and_poll(sample, fold, (tuning.recipe, plan.search.vote_ties), jobs)
    rivals = {name: baseline(sample, fold, jobs) for name, baseline in BASELINES.items()}
    return _FoldResult(tuning.rule.apply(ballots), columns, rivals)


def _baseline(ours: Outcomes, our_area: Estimate | None, probabilities: Floats) -> Baseline:
    theirs = _most_probable(ours, probabilities)
    scores = measure(theirs).scores
    area = scores["roc_auc"]
    has_higher_auc = bool(area and our_area and round(area.value, 3) > round(our_area.value, 3))
    return Baseline(scores, accuracy_gain(ours, theirs), has_higher_auc)


def _most_probable(outcomes: Outcomes, probabilities: Floats) -> Outcomes:
    return replace(outcomes, probabilities=probabilities, predicted=probabilities.argmax(axis=1))

"""Simple rivals, fitted on the same rows, that a model has to be measured against."""

from collections.abc import Callable

import numpy as np

from knnflow.evaluation.folds import Fold, stratified_share
from knnflow.evaluation.sample import Sample
from knnflow.model.cases import Floats
from knnflow.model.panel import fit_panel
from knnflow.model.recipe import Member, View
from knnflow.model.ridge import STEPS, fit_ridge
from knnflow.model.scaling import fit_scaler
from knnflow.model.selection import correlations, select_features
from knnflow.model.targets import Labels

Rival = Callable[[Sample, Fold, int], Floats]
"""Gives its estimates for a fold's held-out rows, shape (rows, outputs)."""

_CLASSIC_K, _CLASSIC_MINIMUM = 5, 0.6
_REGRESSION_ROWS = 20_000
_MULTINOMIAL_STEPS = 20


def mean_outcome(sample: Sample, fold: Fold, jobs: int) -> Floats:
    return np.tile(sample.target.take(fold.train).matrix.mean(axis=0), (len(fold.test), 1))


def classic_recipe(sample: Sample, fold: Fold, jobs: int) -> Floats:
    train, k = sample.take(fold.train), min(_CLASSIC_K, len(fold.train))
    classic = Member(k, "euclidean", "distance", _CLASSIC_MINIMUM, "standard", weight=1)
    panel = fit_panel(train.cases, train.target, [classic], "nearest")
    return panel.vote(sample.cases.take(fold.test).within(panel.cases.columns).values, jobs).shares


def ridge_regression(sample: Sample, fold: Fold, jobs: int) -> Floats:
    """Linear or logistic, on z-scores, categories, and an indicator for each column's gaps."""
    strata = sample.target.strata[fold.train]
    rows = fold.train[stratified_share(strata, _REGRESSION_ROWS / len(strata))]
    cases, target = sample.cases.take(rows), sample.target.take(rows)
    columns = select_features(cases, target, [View(0, "risk")]).columns
    scaler = fit_scaler(cases.only(columns), fence=True).reading(columns)
    with_gaps = columns[np.isnan(cases.values[:, columns]).any(axis=0)]

    def features(values: Floats) -> Floats:
        return np.hstack([scaler.apply(values), 2.0 * np.isnan(values[:, with_gaps])])

    # Three or more classes converge slowly, and a rival that stopped early would be too cautious.
    steps = _MULTINOMIAL_STEPS if target.outputs > 2 else STEPS
    ridge = fit_ridge(features(cases.values), target, steps=steps, jobs=jobs)
    return ridge.predict(features(sample.cases.values[fold.test]))


def rivals_for(sample: Sample) -> dict[str, Rival]:
    if not isinstance(sample.target, Labels):
        return {"mean": mean_outcome, "ridge regression": ridge_regression}
    rivals: dict[str, Rival] = {
        "majority class": mean_outcome,
        "logistic regression": ridge_regression,
    }
    # Without a column that reaches its minimum, the classic recipe is no recipe at all.
    if correlations(sample.cases, sample.target).max() >= _CLASSIC_MINIMUM:
        rivals["classic recipe"] = classic_recipe
    return rivals

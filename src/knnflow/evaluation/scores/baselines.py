"""Simple rivals, fitted on the same rows, that a model has to be measured against."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from knnflow.evaluation.folds import Fold, stratified_share
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.tuning import poll
from knnflow.model.cases import Floats
from knnflow.model.recipe import Recipe
from knnflow.model.scaling import fit_scaler
from knnflow.model.selection import select_features
from knnflow.model.targets import Labels

Rival = Callable[[Sample, Fold, int], Floats]
"""Gives its estimates for a fold's held-out rows, shape (rows, outputs)."""

CLASSIC = Recipe(
    k=5, distance="euclidean", weights="distance", min_correlation=0.6, space="standard"
)

_REGRESSION_ROWS = 20_000


def majority_class(sample: Sample, fold: Fold, jobs: int) -> Floats:
    shares = sample.target.take(fold.train).matrix.mean(axis=0)
    return np.tile(shares, (len(fold.test), 1))


def classic_recipe(sample: Sample, fold: Fold, jobs: int) -> Floats:
    recipe = replace(CLASSIC, k=min(CLASSIC.k, len(fold.train)))
    return poll(sample, fold, (recipe, "nearest"), jobs).shares


def logistic_regression(sample: Sample, fold: Fold, jobs: int) -> Floats:
    codes = sample.target.codes[fold.train]
    if len(np.unique(codes)) < 2:
        return majority_class(sample, fold, jobs)
    train = sample.take(fold.train[stratified_share(codes, _REGRESSION_ROWS / len(codes))])
    scaler = fit_scaler(train.cases)
    model = LogisticRegression(max_iter=1000).fit(
        scaler.apply(train.cases.values), train.target.codes
    )
    probabilities = np.zeros((len(fold.test), len(sample.target.classes)))
    probabilities[:, model.classes_] = model.predict_proba(
        scaler.apply(sample.cases.values[fold.test])
    )
    return probabilities


def ridge_regression(sample: Sample, fold: Fold, jobs: int) -> Floats:
    train = sample.take(fold.train)
    scaler = fit_scaler(train.cases)
    model = RidgeCV(np.logspace(-2, 5, 15)).fit(
        scaler.apply(train.cases.values), train.target.matrix
    )
    return np.reshape(model.predict(scaler.apply(sample.cases.values[fold.test])), (-1, 1))


def rivals_for(sample: Sample) -> dict[str, Rival]:
    if not isinstance(sample.target, Labels):
        return {"mean": majority_class, "ridge regression": ridge_regression}
    rivals = {"majority class": majority_class, "logistic regression": logistic_regression}
    # Without a column that reaches its minimum, the classic recipe is no recipe at all.
    strengths = select_features(sample.cases, sample.target, 0).correlations
    if strengths.max() >= CLASSIC.min_correlation:
        rivals["classic recipe"] = classic_recipe
    return rivals

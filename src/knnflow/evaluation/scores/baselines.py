"""Simple rivals, fitted on the same rows, that a model has to be measured against."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.linear_model import LogisticRegression

from knnflow.evaluation.folds import Fold, stratified_share
from knnflow.evaluation.sample import Sample
from knnflow.evaluation.search.tuning import poll
from knnflow.model.cases import Floats
from knnflow.model.recipe import Recipe
from knnflow.model.scaling import fit_scaler

CLASSIC = Recipe(
    k=5, distance="euclidean", weights="distance", min_correlation=0.6, space="standard"
)

_REGRESSION_ROWS = 20_000


def majority_class(sample: Sample, fold: Fold, jobs: int) -> Floats:
    shares = sample.target.take(fold.train).counts() / len(fold.train)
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


BASELINES: dict[str, Callable[[Sample, Fold, int], Floats]] = {
    "majority class": majority_class,
    "classic recipe": classic_recipe,
    "logistic regression": logistic_regression,
}
"""Each gives probabilities for the fold's held-out rows, shape (rows, classes)."""

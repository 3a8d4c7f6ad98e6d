"""knnflow and its rivals on the same five folds of real cohorts, for classes and for amounts."""

import time

import numpy as np
from sklearn.metrics import brier_score_loss, r2_score, roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.harness import need_tables, print_table
from benchmarks.rivals import CLASSIFIERS, REGRESSORS, THREADS
from benchmarks.tables import AMOUNTS, COHORTS, cohort
from knnflow import KNNClassifierCV, KNNRegressorCV


def held_out(build, name):
    """The outcomes, their pooled held-out predictions, and the mean seconds of a fit."""
    features, outcomes = cohort(name)
    folds = (StratifiedKFold if name in COHORTS else KFold)(5, shuffle=True, random_state=0)
    said, seconds = np.empty(len(outcomes)), 0
    for train, test in folds.split(features, outcomes):
        model, start = build(features), time.perf_counter()
        model.fit(features.iloc[train], outcomes[train])
        seconds += (time.perf_counter() - start) / 5
        new = features.iloc[test]
        said[test] = model.predict_proba(new)[:, 1] if name in COHORTS else model.predict(new)
    return outcomes, said, seconds


def brier_skill(outcomes, risks):
    return 1 - brier_score_loss(outcomes, risks) / outcomes.var()


def show(title, found, figure):
    models = list(next(iter(found.values())))
    table = np.array([[figure(*each) for each in own.values()] for own in found.values()])
    rows = [*zip(found, table, strict=True), ("Mean", table.mean(axis=0))]
    print_table([title, *models], ([name, *(f"{x:.3f}" for x in row)] for name, row in rows))


def compare(names, ours, rivals):
    models = {"knnflow": lambda features: ours(n_jobs=THREADS), **rivals}
    return {name: {m: held_out(build, name) for m, build in models.items()} for name in names}


def main():
    need_tables()
    KNNClassifierCV().fit(*cohort("whas"))  # Loading the kernels is not part of a fit.
    found = compare(COHORTS, KNNClassifierCV, CLASSIFIERS)
    show("ROC AUC", found, lambda outcomes, risks, _: roc_auc_score(outcomes, risks))
    show("Brier skill", found, lambda outcomes, risks, _: brier_skill(outcomes, risks))
    show("Seconds to fit", found, lambda *each: each[2])
    found = compare(AMOUNTS, KNNRegressorCV, REGRESSORS)
    show("R²", found, lambda outcomes, said, _: r2_score(outcomes, said))
    show("Seconds to fit", found, lambda *each: each[2])


if __name__ == "__main__":
    main()

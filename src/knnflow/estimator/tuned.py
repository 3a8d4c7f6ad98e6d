"""The pipeline's search and refit, with no Prefect and no store."""

from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knnflow.config.loading import load_settings
from knnflow.config.threads import thread_count
from knnflow.config.training import Settings
from knnflow.errors import InputError
from knnflow.estimator.frames import find_categories, with_codes
from knnflow.evaluation.folds import Fold
from knnflow.evaluation.plan import plan_search
from knnflow.evaluation.sample import Sample, arrange
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.search.tuning import refit, tune
from knnflow.evaluation.workers import Workers
from knnflow.model.answers import Answers
from knnflow.model.cases import Cases, Column, Floats
from knnflow.model.targets import Amounts, Labels, Target

_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
_SCORERS = {
    "neg_brier_score": "brier",
    "neg_root_mean_squared_error": "rmse",
    "neg_mean_absolute_error": "mae",
}
"""scikit-learn's names for the same scores."""


class _Search(BaseEstimator):  # type: ignore[misc]
    """The search that the classifier and the regressor share."""

    def __init__(
        self,
        k: Iterable[int] | None = None,
        distances: Iterable[str] | None = None,
        weights: Iterable[str] | None = None,
        min_correlations: Iterable[float] | None = None,
        spaces: Iterable[str] | None = None,
        scoring: str | None = None,
        cv: Any = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = -1,
        members: int | None = None,
    ) -> None:
        self.k = k
        self.distances = distances
        self.weights = weights
        self.min_correlations = min_correlations
        self.spaces = spaces
        self.scoring = scoring
        self.cv = cv
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.members = members

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """X has shape (rows, columns). Rows with equal `groups` stay in one fold."""
        settings, jobs = self._settings(), thread_count(self.n_jobs)
        self._categories = find_categories(X)
        values, outcomes = validate_data(self, with_codes(X, self._categories), y, **_CHECKS)
        sample = self._sample(values, self._target(outcomes), groups)
        folds = self._given_folds(sample, values, outcomes, groups)
        plan = plan_search(sample, settings, folds)
        # scikit-learn predicts the most probable class, however rare the other is.
        plan = replace(plan, policy=replace(plan.policy, by_frequency=False))
        tuning = tune(sample, plan, Workers(jobs), folds)
        self._predictor, board = refit(sample, tuning, plan, jobs), tuning.leaderboard
        places = dict(zip(sample.cases.columns, sample.columns, strict=True))
        self._columns = np.array([places[column] for column in self._predictor.columns])
        self.support_ = np.isin(np.arange(values.shape[1]), self._columns)
        self.members_ = [dict(vars(member)) for member in tuning.members]
        self.best_params_ = dict(vars(tuning.recipe))
        self.best_index_, self.best_score_ = board.best, float(board.scores[board.best])
        self.cv_results_ = _results(board)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _target(self, outcomes: NDArray[Any]) -> Target:
        raise NotImplementedError

    def _answers(self, X: ArrayLike) -> Answers:
        check_is_fitted(self)
        values = validate_data(self, with_codes(X, self._categories), reset=False, **_CHECKS)
        cases = Cases(self._predictor.columns, values.take(self._columns, axis=1))
        return self._predictor.estimate(cases, thread_count(self.n_jobs))

    def _settings(self) -> Settings:
        names = ("k", "distances", "weights", "min_correlations", "spaces", "members")
        search = {name: axis for name in names if (axis := getattr(self, name)) is not None}
        if self.scoring is not None:
            search["score"] = _SCORERS.get(self.scoring, self.scoring)
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        folds = {"count": int(self.cv), "repeats": 1} if isinstance(self.cv, Integral) else {}
        return load_settings({"search": search, "folds": folds, "seed": int(seed)})

    def _sample(self, values: Floats, target: Target, groups: ArrayLike | None) -> Sample:
        check_consistent_length(values, groups)
        names = getattr(self, "feature_names_in_", range(values.shape[1]))
        columns = tuple(
            Column(str(n), self._categories.get(place)) for place, n in enumerate(names)
        )
        patients = (
            None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        )
        return arrange(Cases(columns, values), target, patients)

    def _given_folds(
        self, sample: Sample, values: Floats, outcomes: NDArray[Any], groups: ArrayLike | None
    ) -> list[Fold] | None:
        if self.cv is None or isinstance(self.cv, Integral):
            return None
        places = np.argsort(sample.rows)
        splits = check_cv(self.cv).split(values, outcomes, groups)
        return [Fold(np.sort(places[train]), np.sort(places[test])) for train, test in splits]


class KNNClassifierCV(ClassifierMixin, _Search):  # type: ignore[misc]
    """A panel of kNN models, chosen by cross-validation, calibrated, and refitted on all rows.

    Imputing, one-hot encoding, selection, scaling and the spaces are fitted inside each
    fold. X may have missing values and, as a DataFrame, text columns.

    Parameters
    ----------
    k, distances, weights, min_correlations, spaces : the axes of the grid. None is the
        pipeline's default. `spaces=["standard"], min_correlations=[0]` is plain z-scoring.
    scoring : "brier" (the default), "accuracy", "balanced_accuracy", "f1" or "roc_auc".
        With two classes, F1 is that of `classes_[1]`; with more, a macro average.
    cv : a number of folds, or any scikit-learn splitter or list of splits. The folds of
        None or a number keep groups and duplicated rows together.
    random_state : the seed of those folds.
    n_jobs : threads; -1 is every core.
    members : the most members of the panel. With 1, the grid's winner stands alone. That is the
        default if `scoring` is an accuracy or "f1".

    Attributes
    ----------
    members_ : list of dicts with `k`, `distance`, `weights`, `min_correlation`, `space` and
        `weight`, heaviest first.
    best_params_ : the heaviest member, without its weight.
    best_score_, best_index_ : the grid's best mean score, and its place in `cv_results_`.
        Higher is better, so losses are negated. The best of many scores is optimistic: use
        `cross_val_score` for an honest figure.
    cv_results_ : dict of arrays with an entry for each candidate, as in `GridSearchCV`.
    support_ : shape (columns,), whether the model uses each column.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KNNClassifierCV(k=[3, 9], spaces=["standard"]).fit(X, y)
    >>> model.predict(X[[0, 60, 140]]).tolist()
    [0, 1, 2]
    """

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable label for each row of X."""
        predicted = np.asarray(self._answers(X).predicted, int)
        return np.asarray(self.classes_[predicted])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Calibrated probabilities, shape (rows, classes)."""
        return self._answers(X).expected

    def _target(self, outcomes: NDArray[Any]) -> Target:
        check_classification_targets(outcomes)
        self.classes_, codes = np.unique(outcomes, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class, so there is nothing to tell apart.")
        return Labels(tuple(map(str, self.classes_)), codes, 1 if len(self.classes_) == 2 else None)


class KNNRegressorCV(RegressorMixin, _Search):  # type: ignore[misc]
    """`KNNClassifierCV` for amounts, with the same parameters and attributes.

    `scoring` is "rmse" (the default), "mae" or "r2".

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True)
    >>> KNNRegressorCV().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.4
    True
    """

    def predict(self, X: ArrayLike) -> Floats:
        """The calibrated mean of the neighbours' amounts, for each row of X."""
        return self._answers(X).expected[:, 0]

    def _target(self, outcomes: NDArray[Any]) -> Target:
        amounts = np.array(outcomes, float)
        if len(amounts) > 1 and not np.ptp(amounts):
            raise InputError("y has only one value, so there is nothing to predict.")
        return Amounts(amounts)


def _results(board: Leaderboard) -> dict[str, Any]:
    params = [dict(vars(recipe)) for recipe in board.recipes]
    return {
        "params": params,
        **{f"param_{name}": np.array([each[name] for each in params]) for name in params[0]},
        **{f"split{fold}_test_score": scores for fold, scores in enumerate(board.fold_scores)},
        "mean_test_score": board.scores,
        "std_test_score": board.spreads,
        "rank_test_score": rankdata(-board.standings.round(12), method="min"),
        "mean_test_accuracy": board.accuracies,
    }

"""The pipeline's search and refit, with no Prefect and no store."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import check_cv
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from knnflow.config.loading import load_settings
from knnflow.config.threads import one_blas_thread, thread_count
from knnflow.config.training import Settings
from knnflow.errors import InputError
from knnflow.estimator.frames import find_categories, with_codes
from knnflow.evaluation.folds import Fold
from knnflow.evaluation.plan import plan_search
from knnflow.evaluation.sample import Sample, arrange
from knnflow.evaluation.search.leaderboard import Leaderboard
from knnflow.evaluation.search.tuning import tune
from knnflow.evaluation.workers import Workers
from knnflow.model.cases import Cases, Column, Floats
from knnflow.model.decision import Verdicts
from knnflow.model.targets import Labels
from knnflow.model.voter import follow_recipe

_CHECKS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class KNNClassifierCV(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Choose a kNN model by cross-validation, calibrate it, and refit it on all rows.

    Imputing, one-hot encoding, selection, scaling and the space are fitted inside each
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

    Attributes
    ----------
    best_params_ : dict with `k`, `distance`, `weights`, `min_correlation` and `space`.
    best_score_ : the winner's mean score. Higher is better, so Brier is negated. It is
        optimistic, since it chose the winner: use `cross_val_score` for an honest figure.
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

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """X has shape (rows, columns). Rows with equal `groups` stay in one fold."""
        settings = self._settings()
        self._categories = find_categories(X)
        values, target = validate_data(self, with_codes(X, self._categories), y, **_CHECKS)
        sample = self._sample(values, target, groups)
        folds = self._given_folds(sample, values, target, groups)
        with one_blas_thread():
            plan = plan_search(sample, settings, folds)
            tuning = tune(sample, plan, Workers(thread_count(self.n_jobs)), folds)
            columns, self._voter = follow_recipe(
                sample.cases, sample.target, tuning.recipe, "nearest"
            )
        self._columns, self._rule = sample.columns[columns], tuning.rule
        self.support_ = np.isin(np.arange(values.shape[1]), self._columns)
        self.best_index_ = tuning.leaderboard.best
        self.best_params_ = dict(vars(tuning.recipe))
        self.best_score_ = float(tuning.leaderboard.scores[self.best_index_])
        self.cv_results_ = _results(tuning.leaderboard)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The most probable label for each row of X."""
        predicted = self._verdicts(X).predicted
        return np.asarray(self.classes_[predicted])

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Calibrated probabilities, shape (rows, classes)."""
        return self._verdicts(X).probabilities

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _verdicts(self, X: ArrayLike) -> Verdicts:
        check_is_fitted(self)
        values = validate_data(self, with_codes(X, self._categories), reset=False, **_CHECKS)
        ballots = self._voter.consult(values[:, self._columns], thread_count(self.n_jobs))
        return self._rule.apply(ballots)

    def _settings(self) -> Settings:
        names = ("k", "distances", "weights", "min_correlations", "spaces")
        search = {name: axis for name in names if (axis := getattr(self, name)) is not None}
        if self.scoring is not None:
            search["score"] = "brier" if self.scoring == "neg_brier_score" else self.scoring
        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31))
        folds = {"count": self.cv, "repeats": 1} if isinstance(self.cv, int) else {}
        return load_settings({"search": search, "folds": folds, "seed": seed})

    def _sample(self, values: Floats, target: NDArray[Any], groups: ArrayLike | None) -> Sample:
        check_classification_targets(target)
        check_consistent_length(values, groups)
        self.classes_, codes = np.unique(target, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class, so there is nothing to tell apart.")
        labels = Labels(
            tuple(map(str, self.classes_)), codes, 1 if len(self.classes_) == 2 else None
        )
        names = getattr(self, "feature_names_in_", range(values.shape[1]))
        columns = tuple(
            Column(str(n), self._categories.get(place)) for place, n in enumerate(names)
        )
        patients = (
            None if groups is None else pd.factorize(np.asarray(groups), use_na_sentinel=False)[0]
        )
        return arrange(Cases(columns, values), labels, patients)

    def _given_folds(
        self, sample: Sample, values: Floats, target: NDArray[Any], groups: ArrayLike | None
    ) -> list[Fold] | None:
        if self.cv is None or isinstance(self.cv, int):
            return None
        places = np.argsort(sample.rows)
        splits = check_cv(self.cv, target, predictor=True).split(values, target, groups)
        return [Fold(np.sort(places[train]), np.sort(places[test])) for train, test in splits]


def _results(board: Leaderboard) -> dict[str, Any]:
    params = [dict(vars(recipe)) for recipe in board.recipes]
    return {
        "params": params,
        **{f"param_{name}": np.array([each[name] for each in params]) for name in params[0]},
        **{f"split{fold}_test_score": scores for fold, scores in enumerate(board.fold_scores)},
        "mean_test_score": board.scores,
        "std_test_score": board.spreads,
        "rank_test_score": rankdata(-board.scores.round(12), method="min"),
        "mean_test_accuracy": board.accuracies,
    }

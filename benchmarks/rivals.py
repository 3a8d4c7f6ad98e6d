"""The models that a biostatistician would try on a cohort, set up as such a person would."""

from functools import partial

import numpy as np
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from benchmarks import peers

THREADS = 2
DEPTHS, ROUNDS = (1, 2, 5), (25, 50, 100, 200, 400, 800)

encoded = partial(peers.encoded, mark_gaps=True)


def ridge():
    penalties = {"C": np.logspace(-3, 1, 7)}
    inner = StratifiedKFold(3, shuffle=True, random_state=0)  # Some tables are sorted.
    return encoded(
        GridSearchCV(LogisticRegression(max_iter=2000), penalties, scoring="neg_log_loss", cv=inner)
    )


def catboost(features, kind=CatBoostClassifier):
    words = features.select_dtypes(exclude="number").columns.tolist()
    model = kind(
        cat_features=words,
        one_hot_max_size=100,
        thread_count=THREADS,
        verbose=False,
        allow_writing_files=False,
    )
    return make_pipeline(FunctionTransformer(_with_named_gaps), model)


def _with_named_gaps(features):
    words = features.select_dtypes(exclude="number")
    return features.assign(**words.astype(object).fillna("missing"))


class TunedLightGBM(BaseEstimator):
    """Its depth and rounds are chosen in three inner folds, at a rate of 0.05."""

    def __init__(self, kind):
        self.kind = kind

    def fit(self, features, outcomes):
        is_class = self.kind is LGBMClassifier
        model = self.kind(learning_rate=0.05, n_jobs=THREADS, verbose=-1)
        folds = (StratifiedKFold if is_class else KFold)(3, shuffle=True, random_state=0)
        losses = np.zeros((len(DEPTHS), len(ROUNDS)))
        for train, test in folds.split(features, outcomes):
            for i, depth in enumerate(DEPTHS):
                tried = clone(model).set_params(max_depth=depth, n_estimators=ROUNDS[-1])
                tried.fit(features.iloc[train], outcomes[train])
                for j, rounds in enumerate(ROUNDS):
                    said = tried.booster_.predict(features.iloc[test], num_iteration=rounds)
                    losses[i, j] += (log_loss if is_class else mean_squared_error)(
                        outcomes[test], said
                    )
        i, j = np.unravel_index(losses.argmin(), losses.shape)
        self.model_ = model.set_params(max_depth=DEPTHS[i], n_estimators=ROUNDS[j])
        self.model_.fit(features, outcomes)
        return self

    def predict(self, features):
        return self.model_.predict(features)

    def predict_proba(self, features):
        return self.model_.predict_proba(features)


_FOREST = {"n_estimators": 200, "min_samples_leaf": 5, "random_state": 0, "n_jobs": THREADS}
_KNN = {"n_neighbors": [1, 3, 5, 9, 15, 25, 45], "weights": ["uniform", "distance"], "p": [1, 2]}

CLASSIFIERS = {
    "Ridge": lambda features: ridge(),
    "Forest": lambda features: encoded(RandomForestClassifier(**_FOREST)),
    "CatBoost": catboost,
    "LightGBM": lambda features: TunedLightGBM(LGBMClassifier),
}
REGRESSORS = {
    "Tuned kNN": lambda features: encoded(GridSearchCV(KNeighborsRegressor(), _KNN, cv=3)),
    "Ridge": lambda features: encoded(RidgeCV(np.logspace(-2, 4, 13))),
    "Forest": lambda features: encoded(RandomForestRegressor(**_FOREST)),
    "CatBoost": lambda features: catboost(features, CatBoostRegressor),
    "LightGBM": lambda features: TunedLightGBM(LGBMRegressor),
}

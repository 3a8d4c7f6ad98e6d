import doctest

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    PredefinedSplit,
    RepeatedStratifiedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from knnflow import InputError, KNNClassifier, KNNClassifierCV, KNNRegressor, KNNRegressorCV
from knnflow.estimator import plain, tuned
from tests.tables import blobs, clinic

PLAIN = {"spaces": ["standard"], "min_correlations": [0]}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator", [KNNClassifier(), KNNClassifierCV(), KNNRegressor(), KNNRegressorCV()], ids=repr
)
def test_scikit_learns_checks_pass(estimator):
    results = check_estimator(estimator, on_fail=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("module", [plain, tuned])
def test_the_examples_in_the_docstrings_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_plain_knn_agrees_with_scikit_learn(metric, weights):
    values, codes = blobs(classes=3)
    queries = blobs(seed=1)[0]
    ours = KNNClassifier(7, metric, weights, vote_ties="first").fit(values, codes)
    theirs = KNeighborsClassifier(7, metric=metric, weights=weights).fit(values, codes)
    assert ours.predict_proba(queries) == pytest.approx(theirs.predict_proba(queries))
    assert np.array_equal(ours.predict(queries), theirs.predict(queries))
    for given in (queries, None):
        assert np.array(ours.kneighbors(given)) == pytest.approx(np.array(theirs.kneighbors(given)))


def test_a_tied_vote_goes_to_the_nearer_class_whatever_it_is_called():
    for near, far in (("ill", "well"), ("z ill", "a well")):
        model = KNNClassifier(2).fit([[0], [3]], [near, far])
        assert model.predict([[1]]).tolist() == [near]
        assert model.classes_[model.predict_proba([[1]]).argmax()] == near


def test_the_classic_iris_recipe_gets_its_known_answer():
    held = "9 24 29 32 37 39 41 42 45 46 50 56 60 67 74 77 78 86 88 91 94 103 105 106 107 108 109"
    held += " 110 117 120 124 127 129 131 137 139 141 146"
    test = np.isin(np.arange(1, 151), list(map(int, held.split())))
    values, codes = load_iris(return_X_y=True)
    model = make_pipeline(StandardScaler(), KNNClassifier(11, vote_ties="first"))
    wrong = model.fit(values[~test, 2:], codes[~test]).predict(values[test, 2:]) != codes[test]
    assert (np.flatnonzero(test)[wrong] + 1).tolist() == [78, 107, 120]


@pytest.mark.parametrize(
    "scoring", ["accuracy", "balanced_accuracy", "f1", "roc_auc", "neg_brier_score"]
)
def test_grid_scores_agree_with_grid_search_on_the_same_folds(scoring):
    values, codes = blobs(rows=91)
    folds = RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)
    axes = {"k": [1, 7], "distances": ["manhattan", "cosine"], "weights": ["uniform", "distance"]}
    ours = KNNClassifierCV(**axes, **PLAIN, scoring=scoring, cv=folds).fit(values, codes)
    names = [f"kneighborsclassifier__{name}" for name in ("n_neighbors", "metric", "weights")]
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    theirs = GridSearchCV(
        pipeline, dict(zip(names, axes.values(), strict=True)), scoring=scoring, cv=folds
    )

    def by_recipe(results, keys):
        recipes = [tuple(params[key] for key in keys) for params in results["params"]]
        return dict(zip(recipes, results["mean_test_score"], strict=True))

    expected = by_recipe(theirs.fit(values, codes).cv_results_, names)
    assert by_recipe(ours.cv_results_, ["k", "distance", "weights"]) == pytest.approx(expected)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


def test_frames_with_text_and_gaps_work_through_scikit_learns_tools(tmp_path):
    table = clinic()
    table.loc[::9, "size"], table.loc[::11, "smoker"] = np.nan, None
    features, labels = table.drop(columns=["id", "diagnosis"]), table["diagnosis"]
    model = KNNClassifierCV(k=range(3, 12, 4), spaces=["log-blended"])
    assert cross_val_score(make_pipeline(clone(model)), features, labels, cv=3).mean() > 0.85
    joblib.dump(model.fit(features, labels), tmp_path / "model")
    new = features[:5].assign(smoker="pipe")
    assert np.array_equal(
        joblib.load(tmp_path / "model").predict_proba(new), model.predict_proba(new)
    )
    assert set(model.predict(features)) == {"B", "M"}


def test_one_stray_word_does_not_make_numbers_categories():
    table = clinic().astype({"size": object})
    table.loc[3, "size"] = "see notes"
    with pytest.raises(InputError, match="'size' holds numbers, but also «see notes»"):
        KNNClassifierCV().fit(table[["age", "size"]], table["diagnosis"])


@pytest.mark.parametrize("cv", [None, 4, np.int64(4), GroupKFold(4)])
def test_groups_stay_in_one_fold(cv):
    values, codes = blobs(rows=40, gap=0)
    patients = np.repeat(np.arange(40), 5)
    visits = values[patients] + np.random.default_rng(1).normal(0, 0.01, (200, 4))
    model = KNNClassifierCV(k=[1], **PLAIN, scoring="accuracy", cv=cv)
    assert model.fit(visits, codes[patients], groups=patients.astype(str)).best_score_ < 0.7


def test_row_order_column_order_and_workers_give_the_same_model():
    values, codes = blobs(classes=3)
    rows, columns, queries = (
        np.random.default_rng(0).permutation(120),
        [3, 1, 0, 2],
        blobs(seed=1)[0],
    )
    one = KNNClassifierCV(n_jobs=1).fit(values, codes)
    other = KNNClassifierCV(n_jobs=2).fit(values[rows][:, columns], codes[rows])
    assert one.best_params_ == other.best_params_
    assert np.array_equal(one.predict_proba(queries), other.predict_proba(queries[:, columns]))


def test_a_bad_parameter_lists_the_choices():
    with pytest.raises(InputError, match="Did you mean 'manhattan'"):
        KNNClassifier(metric="manhatan").fit(*blobs())
    with pytest.raises(InputError, match="'roc_auc'"):
        KNNClassifierCV(scoring="auc").fit(*blobs())


def test_a_gap_in_one_row_does_not_change_the_categories_of_the_others():
    values, codes = blobs(gap=0)
    table = pd.DataFrame({"x": values[:, 0], "grade": pd.Categorical(codes + 1)})
    model = KNNClassifierCV(k=np.int64(3)).fit(table, codes)
    new = pd.DataFrame({"x": pd.Series([0, 0, pd.NA], dtype=object), "grade": [1, 2, None]})
    assert model.predict(new)[:2].tolist() == [0, 1]


@pytest.mark.parametrize("cv", [KFold(3), PredefinedSplit([-1] * 120 + [0] * 30)])
def test_splits_that_lack_rows_or_classes_do_not_spoil_the_calibration(cv):
    values, codes = load_iris(return_X_y=True)
    model = KNNClassifierCV(k=[5], distances=["euclidean"], **PLAIN, cv=cv).fit(values, codes)
    assert model.predict_proba(values)[np.arange(150), codes].mean() > 0.85


def test_with_a_time_series_split_nothing_is_calibrated_on_later_rows():
    """Each patient returns at once, so only folds that look ahead could find the twin."""
    values, codes = blobs(rows=120, gap=0)
    visits = np.repeat(values, 2, axis=0) + np.random.default_rng(1).normal(0, 0.01, (240, 4))
    model = KNNClassifierCV(k=[1], **PLAIN, cv=TimeSeriesSplit(5)).fit(visits, np.repeat(codes, 2))
    assert model.predict_proba(blobs(seed=1)[0]).max() < 0.65


@pytest.mark.parametrize(
    "scoring", ["neg_root_mean_squared_error", "neg_mean_absolute_error", "r2"]
)
def test_the_regressors_grid_agrees_with_grid_search(scoring):
    values = blobs(rows=91)[0]
    amounts, folds = values @ [3, -1, 0, 0] - 20, KFold(4, shuffle=True, random_state=0)
    ours = KNNRegressorCV([1, 7], ["manhattan"], ["distance"], **PLAIN, scoring=scoring, cv=folds)
    knn = make_pipeline(
        StandardScaler(), KNeighborsRegressor(metric="manhattan", weights="distance")
    )
    theirs = GridSearchCV(
        knn, {"kneighborsregressor__n_neighbors": [1, 7]}, scoring=scoring, cv=folds
    )
    found = [m.fit(values, amounts).cv_results_["mean_test_score"] for m in (ours, theirs)]
    assert found[0] == pytest.approx(found[1])


def test_a_score_for_classes_is_refused_for_amounts():
    with pytest.raises(InputError, match="rmse, mae, r2"):
        KNNRegressorCV(scoring="f1").fit(*blobs())


def test_the_panel_blends_what_no_one_space_sees_and_one_member_is_the_grids_winner():
    random = np.random.default_rng(0)
    values = random.normal(size=(2400, 12))
    amounts = values[:, 2:].sum(axis=1) + 3 * (values[:, 0] > 0) * np.sign(values[:, 1])
    amounts += random.normal(size=len(values))
    panel, single = (KNNRegressorCV(members=n).fit(values[:1200], amounts[:1200]) for n in (4, 1))
    weights = [member.pop("weight") for member in panel.members_]
    assert 1 < len(weights) <= 4
    assert (sum(weights), weights) == (pytest.approx(1), sorted(weights, reverse=True))
    assert panel.best_params_ == panel.members_[0]
    assert single.best_params_ == single.cv_results_["params"][single.best_index_]
    new = values[1200:], amounts[1200:]
    assert panel.score(*new) > single.score(*new) + 0.005


@pytest.mark.parametrize("unit", [2.0**-45, 2.0**320])
def test_the_unit_of_an_amount_decides_nothing(unit):
    values = blobs()[0]
    amounts = values @ [3, -1, 0, 0]
    one, other = (KNNRegressorCV(cv=3).fit(values, amounts * u).predict(values) for u in (1, unit))
    assert other / unit == pytest.approx(one)


@pytest.mark.parametrize("seed", range(3))
def test_a_few_huge_amounts_do_not_tilt_every_prediction(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(600, 4))
    typical = np.exp(values @ [0.8, 0.4, 0, 0])
    amounts = typical * random.lognormal(-(1.3**2) / 2, 1.3, 600)
    amounts[0] *= 20
    said = KNNRegressorCV(cv=5).fit(values[:300], amounts[:300]).predict(values[300:])
    assert np.median(np.abs(np.log(said / typical[300:]))) < 0.6


def test_a_constant_amount_and_an_empty_split_are_refused():
    values, codes = blobs()
    with pytest.raises(InputError, match="only one value"):
        KNNRegressorCV().fit(values, np.ones(120))
    with pytest.raises(InputError, match="no test rows"):
        KNNClassifierCV(cv=[(np.arange(120), np.arange(0))]).fit(values, codes)


def test_ranking_by_the_calls_gives_the_winner_alone():
    model = KNNClassifierCV(scoring="f1", cv=3).fit(*blobs())
    assert model.members_ == [model.cv_results_["params"][model.best_index_] | {"weight": 1}]

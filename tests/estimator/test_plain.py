import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

from knnflow import KNNClassifier, KNNRegressor


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("outputs", [(), (1,), (11,)])
def test_the_regressor_agrees_with_scikit_learn(metric, weights, outputs):
    rng = np.random.default_rng(0)
    values, queries = rng.normal(size=(2, 200, 4))
    amounts = rng.normal(size=(200, *outputs))
    for k in (1, 7, 135):
        ours = KNNRegressor(k, metric, weights).fit(values, amounts)
        theirs = KNeighborsRegressor(k, metric=metric, weights=weights).fit(values, amounts)
        assert_allclose(ours.predict(queries), theirs.predict(queries), atol=1e-9, strict=True)


def test_rows_tied_at_the_kth_distance_share_the_mean():
    model = KNNRegressor(2).fit([[2], [1], [3], [3], [9]], [-10, 3, 6, 9, 1000])
    assert model.predict([[2]]) == pytest.approx([(-10 + (3 + 6 + 9) / 3) / 2])


@pytest.mark.parametrize("weights", ["uniform", "distance", "linear"])
@pytest.mark.parametrize("far", [-1e18, 1e18])
def test_a_far_rows_amount_does_not_blur_the_others(weights, far):
    model = KNNRegressor(2, weights=weights).fit([[0], [2], [8], [9]], [-0.001, 0.003, 1, far])
    assert model.predict([[1]]) == pytest.approx([0.001])


@pytest.mark.parametrize("kind", [KNNClassifier, KNNRegressor])
def test_changing_the_arrays_after_the_fit_changes_nothing(kind):
    values, target = (
        np.array([[1.0], [3.0]]),
        np.array([1.0, 2.0] if kind is KNNRegressor else [1, 2]),
    )
    model = kind(1).fit(values, target)
    values[:], target[:] = 0, 0
    assert model.predict(np.array([[1.0], [3.0]])).tolist() == [1, 2]


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        (np.array([[np.nan, 0]]), "NaN"),
        (np.array([[np.inf, 0]]), "infinity"),
        (np.ones((1, 3)), "expecting 2 features"),
        (np.ones((0, 2)), "0 sample"),
    ],
)
def test_plain_arrays_are_checked_like_any_other_table(queries, message):
    with pytest.raises(ValueError, match=message):
        KNNClassifier(1).fit(np.eye(4, 2), np.arange(4) % 2).predict(queries)


def test_a_class_for_each_row_still_draws_scikit_learns_warning():
    with pytest.warns(UserWarning, match="number of unique classes is greater than 50%"):
        KNNClassifier().fit(np.eye(30), np.arange(30))

from typing import get_args

import numpy as np
import pytest
from sklearn.decomposition import PCA

from knnflow.config.training import Space
from knnflow.model.cases import UNSEEN, Cases, Column
from knnflow.model.encoding import MAX_LEVELS, fit_encoder
from knnflow.model.scaling import fit_scaler
from knnflow.model.selection import correlations, select_features
from knnflow.model.spaces import MAX_MIXED, Spaces, takes_logs
from tests.tables import blobs, cases_of, labels_of

NAN = np.nan


def test_correlation_is_the_size_of_pearsons_r_whichever_way_a_feature_runs():
    values, codes = blobs()
    values = np.column_stack([values, -values[:, 0]])
    found = correlations(cases_of(values), labels_of(codes))
    assert found == pytest.approx([abs(np.corrcoef(column, codes)[0, 1]) for column in values.T])
    assert {0, 4} <= set(select_features(cases_of(values), labels_of(codes), 0.4).columns)


def test_the_correlation_ratio_ignores_how_classes_are_numbered():
    values, codes = blobs(classes=3)
    found = correlations(cases_of(values), labels_of(codes))
    means = np.array([values[codes == code].mean(axis=0) for code in range(3)])
    assert found == pytest.approx(means[codes].std(axis=0) / values.std(axis=0))
    assert found == pytest.approx(correlations(cases_of(values), labels_of((codes + 1) % 3)))


def test_a_minimum_that_keeps_nothing_keeps_the_strongest():
    values, codes = blobs()
    values[:, 2] += 3 * codes
    assert select_features(cases_of(values), labels_of(codes), 1.0).columns.tolist() == [2]


def test_a_constant_is_dropped_and_a_tiny_variation_kept():
    codes = np.arange(300) % 2
    cases = cases_of(np.column_stack([np.full(300, 0.1), 1 + 1e-12 * codes]))
    assert select_features(cases, labels_of(codes), 0).columns.tolist() == [1]
    scores = fit_scaler(cases).apply(cases.values)
    assert not scores[:, 0].any()
    assert scores[:, 1].std(ddof=1) == pytest.approx(1)


def test_new_cases_are_scaled_by_the_training_rows_sample_deviation():
    scaler = fit_scaler(cases_of([[1], [2], [6]]))
    assert scaler.apply(np.array([[10.0]]))[0, 0] == pytest.approx(7 / np.std([1, 2, 6], ddof=1))


def test_missing_numbers_get_the_median_and_unknown_categories_the_shares():
    columns = (Column("dose"), Column("ward", ("a", "b", "c")))
    encoder = fit_encoder(Cases(columns, np.array([[1, 0], [2, 0], [90, 0], [NAN, 1], [NAN, NAN]])))
    found = encoder.apply(np.array([[NAN, 1], [1.9, NAN], [5, UNSEEN], [5, 2]]))
    assert found.tolist() == [[2, 0, 1], [1.9, 0.75, 0.25], [5, 0.75, 0.25], [5, 0, 0]]


def test_a_column_of_categories_counts_as_one_feature_however_many_it_has():
    codes = np.arange(1000.0)[:, None] % 100
    cases = Cases((Column("code", tuple(map(str, range(100)))),), codes)
    scores = fit_scaler(cases).apply(codes)
    assert scores.shape[1] == MAX_LEVELS
    assert scores.var(axis=0, ddof=1).sum() == pytest.approx(1)


def test_only_skewed_columns_are_logged_and_any_value_stays_finite():
    random = np.random.default_rng(0)
    cases = cases_of(np.column_stack([random.normal(9, 1, 500), random.lognormal(0, 1, 500)]))
    scaler = fit_scaler(cases, log=True)
    assert scaler.logged.tolist() == [1]
    assert abs((scaler.apply(cases.values)[:, 1] ** 3).mean()) < 0.5
    assert np.isfinite(scaler.apply(np.array([[1e308, 0], [-1e308, -5]]))).all()


@pytest.mark.parametrize("space", get_args(Space))
@pytest.mark.parametrize("shape", [(60, 1), (3, 4), (40, MAX_MIXED + 30)])
def test_every_space_copes_with_copied_and_constant_columns(space, shape):
    values, codes = blobs(*shape)
    cases = cases_of(np.column_stack([values, values[:, 0], np.ones(len(values))]))
    scores = fit_scaler(cases, takes_logs(space)).apply(cases.values)
    projection = Spaces(scores, labels_of(codes)).fit(space)
    points = projection.apply(scores)
    assert np.isfinite(points).all()
    assert points.var(axis=0).sum() > 0
    assert np.array_equal(projection.apply(scores[1:2]), points[1:2])


@pytest.mark.parametrize("space", ["relevance", "discriminant", "local", "blended"])
def test_learned_spaces_give_noise_columns_less_say(space):
    values, codes = blobs(rows=400, columns=10, gap=2)
    scores = fit_scaler(cases_of(values)).apply(values)
    lengths = np.linalg.norm(Spaces(scores, labels_of(codes)).fit(space).apply(np.eye(10)), axis=1)
    assert lengths[:2].min() > 1.5 * lengths[2:].mean()
    assert lengths[:2].min() > lengths[2:].max()


def test_pca_keeps_the_distances_that_scikit_learns_does():
    values, codes = blobs(columns=3)
    values = values @ np.random.default_rng(1).normal(size=(3, 8))
    scores = fit_scaler(cases_of(values)).apply(values)
    ours = Spaces(scores, labels_of(codes)).fit("pca").apply(scores)
    assert np.abs(ours) == pytest.approx(np.abs(PCA(0.95).fit_transform(scores)))

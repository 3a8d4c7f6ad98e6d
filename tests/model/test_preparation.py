"""Selecting, encoding and scaling columns."""

import numpy as np
import pytest

from knnflow.model.cases import UNSEEN, Cases, Column
from knnflow.model.encoding import MAX_LEVELS
from knnflow.model.recipe import View
from knnflow.model.scaling import fit_scaler
from knnflow.model.selection import MAX_LEARNED, correlations, select_features
from knnflow.model.targets import Amounts
from tests.tables import blobs, cases_of, labels_of

NAN = np.nan


def selected(cases, codes, minimum):
    return select_features(cases, labels_of(codes), [View(minimum, "standard")]).columns.tolist()


def test_correlation_is_the_size_of_pearsons_r_whichever_way_a_feature_runs():
    values, codes = blobs()
    values = np.column_stack([values, -values[:, 0]])
    found = correlations(cases_of(values), labels_of(codes))
    assert found == pytest.approx([abs(np.corrcoef(column, codes)[0, 1]) for column in values.T])
    assert {0, 4} <= set(selected(cases_of(values), codes, 0.4))


def test_the_correlation_ratio_ignores_how_classes_are_numbered():
    values, codes = blobs(classes=3)
    found = correlations(cases_of(values), labels_of(codes))
    means = np.array([values[codes == code].mean(axis=0) for code in range(3)])
    assert found == pytest.approx(means[codes].std(axis=0) / values.std(axis=0))
    assert found == pytest.approx(correlations(cases_of(values), labels_of((codes + 1) % 3)))


def test_a_minimum_that_keeps_nothing_keeps_the_strongest():
    values, codes = blobs()
    values[:, 2] += 3 * codes
    assert selected(cases_of(values), codes, 1.0) == [2]


def test_a_constant_is_dropped_and_a_tiny_variation_kept():
    codes = np.arange(300) % 2
    cases = cases_of(np.column_stack([np.full(300, 0.1), 1 + 1e-12 * codes]))
    assert selected(cases, codes, 0) == [1]
    scores = fit_scaler(cases).apply(cases.values)
    assert not scores[:, 0].any()
    assert scores[:, 1].std(ddof=1) == pytest.approx(1)


def test_new_cases_are_scaled_by_the_training_rows_sample_deviation():
    scaler = fit_scaler(cases_of([[1], [2], [6]]))
    assert scaler.apply(np.array([[10.0]]))[0, 0] == pytest.approx(7 / np.std([1, 2, 6], ddof=1))


def test_missing_numbers_get_the_median_and_unknown_categories_the_shares():
    columns = (Column("dose"), Column("ward", ("a", "b", "c")))
    cases = Cases(columns, np.array([[1, 0], [2, 0], [90, 0], [NAN, 1], [NAN, NAN]]))
    encoder = fit_scaler(cases).encoder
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


def test_correlation_with_an_amount_is_the_size_of_pearsons_r():
    values = blobs()[0] + 1e6
    amounts = values @ [1, -2, 0, 0]
    expected = [abs(np.corrcoef(column, amounts)[0, 1]) for column in values.T]
    assert correlations(cases_of(values), Amounts(amounts)) == pytest.approx(expected)


def test_a_learned_space_reads_only_the_strongest_columns_of_a_wide_table():
    values, codes = blobs(columns=1000, gap=3)
    selection = select_features(cases_of(values), labels_of(codes), [View(0, "risk")])
    assert len(selection.columns) == MAX_LEARNED
    assert {0, 1} <= set(selection.columns)


def test_a_large_table_is_thinned_in_its_common_classes_only():
    labels = labels_of(np.repeat([0, 1, 2], [9000, 40, 2000]))
    counts = labels.take(labels.informative_rows(1000)).counts()
    assert counts[1] == 40
    assert 380 < counts[0] <= 480
    assert 380 < counts[2] <= 480


def test_a_blunder_does_not_hide_a_correlation_and_a_long_tail_is_no_blunder():
    values, codes = blobs()
    values[:, 1] = np.exp(1.5 * values[:, 1])
    expected = [abs(np.corrcoef(column, codes)[0, 1]) for column in values.T]
    values[5, 0] = 9999
    found = correlations(cases_of(values), labels_of(codes))
    assert found[0] == pytest.approx(expected[0], abs=0.02)
    assert found[1:] == pytest.approx(expected[1:])

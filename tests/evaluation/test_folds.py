import numpy as np
import pytest

from knnflow.errors import InputError
from knnflow.evaluation.folds import split
from knnflow.evaluation.sample import arrange
from knnflow.model.cases import Cases
from tests.tables import blobs, cases_of, labels_of, sample_of


@pytest.mark.parametrize("seed", range(5))
def test_every_row_is_held_out_once_a_repeat_and_never_beside_its_patient(seed):
    values, codes = blobs(rows=150, classes=3, seed=seed)
    groups = np.random.default_rng(seed).integers(40, size=150)
    sample = sample_of(values, codes, groups)
    folds = split(sample, 5, 2, seed)
    assert np.bincount(np.concatenate([fold.test for fold in folds])).tolist() == [2] * 150
    assert not np.array_equal(folds[0].test, folds[5].test)
    for fold in folds:
        assert len(fold.train) + len(fold.test) == 150
        assert not set(groups[sample.rows[fold.train]]) & set(groups[sample.rows[fold.test]])


def test_classes_are_spread_evenly():
    sample = sample_of(blobs(rows=103)[0], [0] * 80 + [1] * 18 + [2] * 5)
    counts = np.array([sample.target.take(fold.test).counts() for fold in split(sample, 5, 1, 0)])
    assert np.ptp(counts, axis=0).max() <= 1


def test_a_limit_caps_the_held_out_rows_but_loses_no_class():
    sample = sample_of(blobs(rows=50_000)[0], [0] * 49_995 + [1] * 3 + [2] * 2)
    folds = split(sample, 5, 1, 0, limit=100)
    held_out = np.concatenate([fold.test for fold in folds])
    assert len(held_out) < 1100
    assert sample.target.take(held_out).counts().all()
    assert {len(fold.train) for fold in folds} == {40_000}


def test_a_capped_sample_of_few_distinct_rows_holds_each_in_its_share():
    answers = np.random.default_rng(0).integers(2, size=(40_000, 3))
    sample = sample_of(answers, np.arange(40_000) % 2)
    [fold] = split(sample, 5, 1, 0, limit=800)
    assert sample.cases.values[fold.test].mean(axis=0) == pytest.approx([0.5] * 3, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_rows_and_columns_and_the_names_of_classes_decide_nothing(seed):
    random = np.random.default_rng(seed)
    values, codes = random.integers(3, size=(90, 4)).astype(float), random.integers(3, size=90)
    values[random.random(values.shape) < 0.1] = np.nan
    groups, rows, columns = random.integers(60, size=90), random.permutation(90), [2, 0, 3, 1]
    cases = cases_of(values)
    shuffled = Cases(tuple(cases.columns[c] for c in columns), values[rows][:, columns])
    one = arrange(cases, labels_of(codes), groups)
    other = arrange(shuffled, labels_of(2 - codes[rows]), 59 - groups[rows])
    assert one.cases.columns == other.cases.columns
    assert np.array_equal(one.cases.values, other.cases.values, equal_nan=True)
    assert np.array_equal(one.target.codes, 2 - other.target.codes)
    for a, b in zip(split(one, 4, 1, 0), split(other, 4, 1, 0), strict=True):
        assert np.array_equal(a.test, b.test)


def test_equal_rows_share_a_fold_only_when_chance_cannot_explain_them():
    values, codes = blobs(rows=100)
    assert sample_of([*values, *values[:7]], [*codes, *codes[:7]]).units.max() == 99
    answers = np.random.default_rng(0).integers(2, size=(100, 8))
    assert sample_of(answers[:, :3], codes).units.max() == 99
    assert sample_of([*answers, *answers], [*codes, *codes]).units.max() < 100


def test_two_patients_who_share_a_row_share_a_fold():
    values, codes = blobs(rows=40)
    values[2] = values[0]
    assert sample_of(values, codes, np.arange(40) // 2).units.max() == 18


def test_a_number_too_large_to_square_is_refused_by_column():
    with pytest.raises(InputError, match="'x1'"):
        sample_of([[0, 1], [1, -1e200]], [0, 1])

"""Noise must score chance however its patients are named, and different patients stay apart."""

import numpy as np
import pandas as pd
import pytest

from knnflow.evaluation.sample import arrange
from tests.dataset.cohorts import repeated_visits, single_visits
from tests.tables import SMALL_GRID, held_out

RANDOM = np.random.default_rng(0)
WHO = np.repeat(np.arange(40), 3)
VISITS = pd.DataFrame(
    (RANDOM.normal(50, 10, (40, 4))[WHO] + RANDOM.normal(size=(120, 4))).round(1), columns=[*"abcd"]
).assign(outcome=WHO % 2)


def sample_from(table):
    return arrange(table.cases, table.outcomes, table.groups)


def patients_in(table):
    return sample_from(table).units.max() + 1


def features_of(table):
    return [column.name for column in table.cases.columns]


def test_noise_with_repeated_patients_scores_chance(desk):
    scores = []
    for seed in range(24):
        visits = repeated_visits(seed)
        table = desk.train(visits.table.to_csv(index=False), drop=visits.drop)
        sample = sample_from(table)
        assert (set(features_of(table)), table.leaks) == (set(visits.features), ()), visits.story
        if visits.has_id:
            assert sample.units.max() == visits.patients.max(), visits.story
        scores.append(held_out(sample, SMALL_GRID).assess({}).performance.scores["roc_auc"])
    assert abs(np.mean([score.value for score in scores]) - 0.5) < 0.05
    assert sum(score.low > 0.5 for score in scores) <= 2


def test_sites_codes_and_rounded_measurements_group_nothing_and_stay_features(desk):
    for seed in range(40):
        frame = single_visits(seed)
        table = desk.train(frame.to_csv(index=False))
        assert (features_of(table), patients_in(table)) == (list(frame)[:-1], len(frame)), seed


@pytest.mark.parametrize(
    ("columns", "settings"),
    [
        ({"patient_id": WHO}, {"drop": "patient_id"}),
        ({"record_id": WHO, "sample_id": 7001 + np.arange(120)}, {}),
        ({"patient_nbr": 1001 + WHO}, {}),
        ({"FileName": [f"rec{n:03}.txt" for n in WHO]}, {}),
        ({"name": [f"phon_S{n:02}_{row % 3}" for row, n in enumerate(WHO)]}, {}),
        ({"patient_id": np.where(np.arange(120) % 3, np.nan, WHO)}, {}),
        ({"zq": np.where(np.arange(120) % 3, "", [f"k{n * n}" for n in WHO])}, {}),
        ({"zq": -1 - WHO}, {}),
        ({"account": 1001 + WHO}, {}),
        ({"Study no (anon)": 1 + WHO}, {}),
        ({"patient_id": 1.01 + WHO}, {}),
        ({"zq": WHO, "hashed": [f"{n * 7919:x}" for n in WHO]}, {}),
    ],
)
def test_a_patient_is_found_under_any_name_and_form(desk, columns, settings):
    table = desk.train(VISITS.assign(**columns).to_csv(index=False), **settings)
    assert (features_of(table), patients_in(table)) == ([*"abcd"], 40)
    batch = desk.new(table, VISITS.assign(**columns), labelled=True)
    assert list(pd.factorize(batch.groups)[0]) == list(WHO)


@pytest.mark.parametrize(
    "ids", [40_001 + WHO, 10**9 + 7919 * WHO, [f"0{1 + n % 3}-{2001 + n}" for n in WHO]]
)
def test_an_id_that_looks_like_a_date_is_still_an_id(desk, ids):
    visits = VISITS.assign(outcome=np.arange(120) % 2)
    named, unnamed = (desk.train(visits.assign(**{name: ids})) for name in ("study_id", "zq"))
    assert (named.spec.id_column, patients_in(named), patients_in(unnamed)) == ("study_id", 40, 40)


def test_kinds_of_specimen_are_no_ids(desk):
    frame = single_visits(0)
    kinds = np.resize([f"swab {letter}" for letter in "abcdefghijklmnopq"], len(frame))
    table = desk.train(frame.assign(specimen=kinds))
    assert ("specimen" in features_of(table), patients_in(table)) == (True, len(frame))


def test_a_patients_own_measurements_stay_features_and_join_no_two_patients(desk):
    own = {"age": RANDOM.integers(40, 70, 40), "birth": RANDOM.integers(2000, 4500, 40)}
    table = desk.train(VISITS.assign(zq=WHO, **{name: cells[WHO] for name, cells in own.items()}))
    assert (features_of(table), patients_in(table)) == ([*"abcd", "age", "birth"], 40)


def test_a_precise_age_ties_visits_together_where_nothing_else_does(desk):
    noisy = VISITS[[*"abcd"]] + RANDOM.normal(0, 8, (120, 4))
    table = desk.train(noisy.assign(age=RANDOM.uniform(40, 70, 40)[WHO], outcome=WHO % 2))
    assert ("age" in features_of(table), table.identifiers) == (True, {})
    assert pd.Series(table.groups).groupby(WHO).nunique().max() == 1


def test_near_copies_share_a_fold_whatever_the_order_of_rows_and_columns(desk):
    table, turned = desk.train(VISITS), desk.train(VISITS.iloc[::-1, ::-1])
    assert pd.Series(table.groups).groupby(WHO).nunique().max() == 1
    assert patients_in(table) >= 32
    assert any("nearly copy another row" in note for note in table.notes)
    assert list(pd.factorize(turned.groups[::-1])[0]) == list(pd.factorize(table.groups)[0])


def test_a_patient_column_keeps_its_role_in_an_export_too_small_to_show_it(desk):
    visits = VISITS.assign(zq=WHO % 7 * 9 + WHO)
    earlier = desk.train(visits.assign(zq=WHO))
    table = desk.retrain(earlier, visits.iloc[[0, 1, *range(3, 30, 3)]])
    assert (features_of(table), len(set(table.groups))) == ([*"abcd"], 10)


def test_pasted_rows_of_coarse_scores_share_a_fold(desk):
    scores = pd.DataFrame(RANDOM.integers(10, size=(110, 8))).add_prefix("q")
    scores = scores.assign(outcome=np.arange(110) % 2)
    assert patients_in(desk.train(pd.concat([scores, *[scores[:10]] * 9]))) == 110


def test_oversampled_rows_of_a_coarse_table_share_a_fold_and_equal_patients_do_not(desk):
    columns = {"age": RANDOM.integers(30, 90, 900), "ward": RANDOM.choice([*"abcdefgh"], 900)}
    frame = pd.DataFrame(columns).assign(
        grade=RANDOM.integers(6, size=900), outcome=RANDOM.random(900) < 0.2
    )
    assert patients_in(desk.train(frame)) == 900
    pasted = frame.query("outcome").sample(500, replace=True, random_state=0)
    assert patients_in(desk.train(pd.concat([frame, pasted]))) <= 900


def test_a_typical_set_of_symptoms_is_shared_by_different_patients(desk):
    ill = np.arange(600) % 2
    signs = RANDOM.random((600, 16)) < np.where(ill, 0.9, 0.1)[:, None]
    frame = pd.DataFrame(signs * 1).add_prefix("sign").assign(outcome=ill)
    units = sample_from(desk.train(frame)).units
    assert np.bincount(units).max() <= 4


def test_two_patients_who_share_a_nearly_empty_row_stay_two(desk):
    frame = VISITS.assign(patient_id=WHO)
    frame.loc[[0, 3], [*"abcd"]] = [33.3, np.nan, np.nan, np.nan]
    assert patients_in(desk.train(frame)) == 40


def test_real_cohorts_keep_every_column_and_patient(desk, real_tables):
    for path in sorted((real_tables / "cohorts").glob("*.csv")):
        table = desk.train(path)
        assert (features_of(table), table.leaks) == (list(table.spec.names[:-1]), ()), path.name
        assert table.groups is None or path.name == "concrete.csv"  # It lists some mixes twice.
    assert patients_in(desk.train(real_tables / "parkinsons.data", target="status")) == 32

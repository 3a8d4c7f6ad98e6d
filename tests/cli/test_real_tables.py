import pandas as pd
import pytest

from tests.tables import SMALL_GRID, accuracy, sample_of

TARGETS = {
    "breast-cancer-wisconsin.data": "11",
    "coimbra.csv": "Classification",
    "heart_failure.csv": "DEATH_EVENT",
    "iris.data": "5",
    "letter.arff": None,
    "liver patients (ILPD).csv": None,
    "optdigits.tra": "65",
    "processed.cleveland.data": "14",
    "sat.trn": "37",
    "wine.data": "1",
    "winequality-red.csv": "quality",
}


@pytest.mark.parametrize("file", TARGETS)
def test_a_public_table_trains_as_it_is(train, real_tables, file):
    assert train(real_tables / file, target=TARGETS[file]).status == "promoted"


def test_every_form_of_the_breast_cancer_table_gives_the_same_scores(train, real_tables):
    runs = [
        train("wdbc"),
        train(real_tables / "wdbc_label_last.csv", name="last"),
        train(real_tables / "wdbc_kaggle.csv", name="kaggle"),
        train(real_tables / "wdbc.data", target="2"),
    ]
    assert [run.scores for run in runs] == [runs[0].scores] * 4


def test_the_kaggle_iris_id_is_no_feature(train, real_tables):
    assert "Id" not in train(real_tables / "iris_kaggle.csv").features


def test_parkinsons_scores_lower_by_patient_and_needs_no_telling(train, real_tables):
    table = pd.read_csv(real_tables / "parkinsons.data")
    patients = table["name"].str.rsplit("_", n=1).str[0]
    found = train(table, target="status")
    grouped = train(table.assign(patient=patients), target="status", group="patient", name="told")
    assert found.patients == grouped.patients == 32
    ungrouped = sample_of(table.drop(columns=["name", "status"]), table["status"])
    assert grouped.scores["accuracy"].value < accuracy(ungrouped, SMALL_GRID) - 0.08

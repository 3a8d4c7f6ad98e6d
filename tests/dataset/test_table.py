import dataclasses
import gzip
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pandera.pandas as pandera
import pytest
from pydantic import TypeAdapter
from sklearn import datasets

from knnflow.dataset import limits
from knnflow.dataset.spec import TableSpec
from knnflow.dataset.table import Precedent, read_training_table
from knnflow.errors import InputError
from tests.dataset.conftest import labels


def test_the_built_in_tables_are_scikit_learns(desk):
    wdbc, iris = desk.train("wdbc"), desk.train("iris")
    cancer = datasets.load_breast_cancer()
    np.testing.assert_array_equal(wdbc.cases.values, cancer.data)
    assert labels(wdbc) == ["B" if benign else "M" for benign in cancer.target]
    assert wdbc.spec.names[27] == "concave points_worst"
    np.testing.assert_array_equal(iris.cases.values, datasets.load_iris().data)
    assert (iris.spec.names[0], iris.target) == ("sepal_length", "species")
    assert wdbc.leaks == iris.leaks == wdbc.notes == iris.notes == ()


def test_the_stored_schema_is_panderas_with_the_declared_ranges(desk):
    table = desk.train("iris")
    schema = pandera.DataFrameSchema.from_json(json.dumps(table.schema))
    frame = pd.DataFrame(table.cases.values, columns=table.spec.names[:4])
    frame["species"] = pd.Categorical(labels(table))
    schema.validate(frame)
    with pytest.raises(pandera.errors.SchemaError, match="petal_width"):
        schema.validate(frame.assign(petal_width=25.0))


def test_the_spec_survives_json(desk, text):
    spec = desk.train(text, rules={"AGE": {"min": 0}}, read={"missing": {"Age": 0}}).spec
    adapter = TypeAdapter(TableSpec)
    assert adapter.validate_json(adapter.dump_json(spec)) == spec
    assert (spec["age"].markers, spec["age"].rule.min) == (("0",), 0)


def test_all_problems_come_at_once_by_row_and_column(desk, clinic):
    frame = clinic.astype(object)
    frame.loc[0, "age"], frame.loc[1, "platelets"], frame.loc[2, "smoker"] = 130, "lots", "often"
    frame.loc[3, "id"], frame.loc[4, "age"] = "", -1
    rules = {
        "age": {"min": 0, "max": 120},
        "smoker": {"allowed": ["Y", "N"]},
        "id": {"required": True},
    }
    found = desk.survey(frame.to_csv(index=False), rules=rules)
    assert [problem.partition(". ")[0] for problem in found.problems] == [
        "Column 'platelets' is not a number in row 3 («lots»)",
        "Column 'age' is below the minimum 0 in row 6 («-1»)",
        "Column 'age' is above the maximum 120 in row 2 («130»)",
        "Column 'smoker' is not one of Y, N in row 4 («often»)",
        "Column 'id' is empty, though required, in row 5 («»)",
    ]
    assert (found.rows, found.classes, found.positive) == (40, {"B": 20, "M": 20}, "M")
    with pytest.raises(InputError) as error:
        desk.train(frame.to_csv(index=False), rules=rules)
    assert all(problem in str(error.value) for problem in found.problems)


def test_the_list_of_problems_is_capped(desk):
    frame = pd.DataFrame(np.where(np.arange(500) % 2, np.inf, 1.5).repeat(50).reshape(500, 50))
    with pytest.raises(InputError, match=r"(?s)and 246 more.*And 30 more problems") as error:
        desk.train(frame.assign(label=np.arange(500) % 3))
    assert len(str(error.value)) < 5000


def test_a_survey_without_a_target_still_describes_the_columns(desk, clinic):
    found = desk.survey(clinic.drop(columns="diagnosis"))
    assert [column.role for column in found.columns] == ["id", *["feature"] * 4]
    assert found.target is None
    assert "--target" in found.problems[0]


def test_the_environment_cannot_switch_validation_off():
    script = (
        "from knnflow.config.settings import TableSettings\n"
        "from knnflow.dataset.sources import fetch\n"
        "from knnflow.dataset.table import survey\n"
        "settings = TableSettings(rules={'petal_width': {'max': 1}})\n"
        "print(survey(fetch(['iris'], settings.download, None), settings).problems)"
    )
    off = {"PANDERA_VALIDATION_ENABLED": "False", "PANDERA_VALIDATION_DEPTH": "SCHEMA_ONLY"}
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | off, text=True
    )
    assert "above the maximum 1" in output


def test_notes_and_schema_quote_no_cell(desk, clinic):
    frame = clinic.assign(
        id=[f"SECRET{n // 2}" for n in range(40)], ward=["SECRET", "secret", "b", "b"] * 10
    )
    table = desk.train("SECRET export\n" + frame.to_csv(index=False) + "SECRET footer line\n")
    assert len(table.notes) >= 5
    assert "secret" not in repr((table.notes, table.schema, table.columns)).lower()


def test_sources_are_stacked_by_name_each_in_its_own_dialect(desk, clinic):
    later = clinic[25:].iloc[:, ::-1].rename(columns=str.upper).assign(printed="2024-03-01")
    table = desk.train(clinic[:25].to_parquet(), later.to_csv(index=False, sep=";", decimal=","))
    np.testing.assert_array_equal(table.cases.values, desk.train(clinic).cases.values)
    assert table.cases.columns == desk.train(clinic).cases.columns


def test_a_stacked_problem_names_its_file(desk, clinic):
    later = clinic[20:].drop(columns="smoker").assign(age=["old", *range(50, 69)])
    with pytest.raises(
        InputError, match=r"(?s)row 2 of export2\.csv.*'smoker' is not in .*export2"
    ):
        desk.train(clinic[:20].to_csv(index=False), later.to_csv(index=False))


def test_a_case_in_two_exports_counts_once(desk, clinic):
    table = desk.train(clinic[:30], clinic[10:].to_csv(index=False))
    assert table.left_out == {"repeated across exports": 20}
    np.testing.assert_array_equal(table.cases.values, desk.train(clinic).cases.values)
    assert table.groups is None


def test_a_later_export_corrects_a_label_or_a_value(desk, clinic):
    later = clinic.assign(diagnosis=["M", "B", *clinic["diagnosis"][2:]])
    later.loc[5, "age"] += 10
    table = desk.train(clinic, later.to_csv(index=False))
    assert table.left_out == {"repeated across exports": 37, "corrected by a later export": 3}
    assert "A later export corrects 3 cases, and gives 2 of them another label." in table.notes[1]
    assert (labels(table), table.groups) == (list(later["diagnosis"]), None)
    np.testing.assert_array_equal(table.cases.values, desk.train(later).cases.values)
    assert labels(desk.train(clinic, later[:1]))[-1] == "M"


def test_a_renamed_column_is_stacked_and_predicted_under_its_old_name(desk, clinic):
    later = clinic[20:].rename(columns={"age": "Age (years)"})
    with pytest.raises(InputError, match=r"'age' is not in .* read\.rename"):
        desk.train(clinic[:20], later)
    table = desk.train(clinic[:20], later, read={"rename": {"age_years": "age"}})
    np.testing.assert_array_equal(table.cases.values, desk.train(clinic).cases.values)
    for cases in (later, clinic[20:], later.to_csv(index=False)):
        np.testing.assert_array_equal(desk.new(table, cases).cases.values, table.cases.values[20:])


def test_values_on_other_rows_than_the_label_are_pointed_out(desk, clinic):
    labs = clinic[["id"]].assign(crp=np.arange(40) / 7)
    table = desk.train(pd.concat([clinic, labs]))
    assert any("'crp' lie on other rows than the label" in note for note in table.notes)


def test_forgotten_patients_leave_no_trace(desk, clinic):
    frame = clinic.assign(smoker=["MARKER", *clinic["smoker"][1:]])
    sources, settings = desk._arguments([frame], {})
    precedent = Precedent(forgotten=lambda columns: columns["id"] == "0003")
    table = read_training_table(sources, settings, lambda _: precedent)
    assert (table.left_out, len(table.cases)) == ({"forgotten": 1}, 39)
    assert "MARKER" not in repr(table)


def test_other_repeats_are_all_kept(desk, clinic):
    without_ids = clinic.drop(columns="id")
    assert len(desk.train(pd.concat([clinic, clinic])).cases) == 80
    assert len(desk.train(without_ids, without_ids.copy()).cases) == 80
    revisited = desk.train(clinic, clinic.assign(age=clinic["age"] + 1))
    assert (len(revisited.cases), len(set(revisited.groups))) == (80, 40)


@pytest.mark.parametrize(
    ("limit", "most"),
    [
        ("BYTES", 1000),
        ("LINE", 30),
        ("CELLS", 200),
        ("COLUMNS", 5),
        ("CLASSES", 1),
        ("CATEGORIES", 1),
    ],
)
def test_input_past_a_limit_is_refused(desk, text, limit, most, monkeypatch):
    monkeypatch.setattr(limits, limit, dataclasses.replace(getattr(limits, limit), most=most))
    packed = gzip.compress(text.encode())
    assert len(packed) < 1000
    with pytest.raises(InputError, match=f"more than the limit of {most:,} "):
        desk.train(packed)


@pytest.mark.parametrize(
    ("file", "target", "shape", "id_column"),
    [
        ("breast-cancer-wisconsin.data", "11", (699, 9), "1"),
        ("iris.data", "5", (150, 4), None),
        ("iris_kaggle.csv", None, (150, 4), "Id"),
        ("wine.data", "1", (178, 13), None),
        ("processed.cleveland.data", "14", (303, 13), None),
        ("coimbra.csv", "Classification", (116, 9), None),
        ("liver patients (ILPD).csv", None, (583, 10), None),
        ("heart_failure.csv", "DEATH_EVENT", (299, 12), None),
        ("parkinsons.data", "status", (195, 22), "name"),
        ("winequality-red.csv", "quality", (1599, 11), None),
        ("optdigits.tra", "65", (3823, 62), None),
        ("letter.arff", None, (20000, 16), None),
        ("sat.trn", "37", (4435, 36), None),
    ],
)
def test_public_tables_are_read_as_they_are(desk, real_tables, file, target, shape, id_column):
    table = desk.train(real_tables / file, target=target)
    assert (table.cases.values.shape, table.spec.id_column, table.leaks) == (shape, id_column, ())
    again = [batch.cases.values for batch in desk.batches(table, real_tables / file)]
    np.testing.assert_array_equal(np.vstack(again), table.cases.values)


@pytest.mark.parametrize(
    ("file", "target"),
    [("wdbc_label_last.csv", None), ("wdbc_kaggle.csv", None), ("wdbc.data", "2")],
)
def test_the_forms_of_the_breast_cancer_table_are_identical(desk, real_tables, file, target):
    table, built_in = desk.train(real_tables / file, target=target), desk.train("wdbc")
    assert table.cases.values.tobytes() == built_in.cases.values.tobytes()
    assert labels(table) == labels(built_in)

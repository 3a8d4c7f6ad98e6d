import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from knnflow.config.settings import Read
from knnflow.dataset import new_cases
from knnflow.dataset.new_cases import CaseReader, fits
from knnflow.dataset.sources import locate
from knnflow.errors import InputError
from knnflow.model.cases import UNSEEN

HEADER = "id,age,créatinine µmol,platelets,smoker\n"


@pytest.fixture
def table(desk, clinic):
    return desk.train(clinic)


def test_every_row_comes_out_in_order(desk, table):
    batch = desk.new(table, HEADER + "007,50,,2.5,no\n=1+1,51,3,4,pipe\nNA,,,,\n")
    expected = [[50, np.nan, 2.5, 0], [51, 3, 4, UNSEEN], [np.nan] * 4]
    np.testing.assert_array_equal(batch.cases.values, expected)
    assert (batch.id_column, list(batch.ids)) == ("id", ["007", "=1+1", "NA"])


def test_only_the_columns_that_the_model_uses_matter(desk, table):
    saved = desk.save("platelets,x,x,AGE,Sample ID\nbroken,1,2,50,a\n")
    [batch] = CaseReader(table.cases.columns[:1], table.spec).batches(saved, Read())
    assert (batch.cases.values.tolist(), batch.id_column) == ([[50]], "Sample ID")


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("id,age,créatinine µmol,platelet,smoker", "needed: 'platelets'. If 'platelet' is"),
        ("Age,age,créatinine µmol,platelets,smoker", "more than one column 'age'"),
    ],
)
def test_a_missing_or_repeated_name_is_refused(desk, table, header, cause):
    with pytest.raises(InputError, match=cause):
        desk.new(table, header + "\n1,2,3,4,no\n")


@pytest.mark.parametrize("trained", [["yes", "no", "no"], ["TRUE", "FALSE", "FALSE"], [1, 0, 0]])
def test_yes_and_no_may_be_spelt_otherwise_than_in_training(desk, with_column, trained):
    answers = ["Y", "yes", "TRUE", "1", "1.0", "n", "False", "0", ""]
    saved = HEADER + "".join(f"a,1,2,3,{answer}\n" for answer in answers)
    values = desk.new(with_column("smoker", trained), saved).cases.values
    np.testing.assert_array_equal(values[:, 3], [1] * 5 + [0] * 3 + [np.nan])


def test_a_case_does_not_depend_on_its_company(desk, with_column, monkeypatch):
    table = with_column("smoker", ["yes", "no", "former"])
    rows = ["a,50,1.234,7,Y\n", "b,,0.5,1e3,yes\n", "c,51,?,2,NO\n"]
    alone = [desk.new(table, HEADER + row).cases.values for row in rows]
    np.testing.assert_array_equal(
        desk.new(table, HEADER + "".join(rows)).cases.values, np.vstack(alone)
    )
    monkeypatch.setattr(new_cases, "BATCH_ROWS", 2)
    batches = desk.batches(table, "Ward 3\n" + HEADER + "".join(rows))
    assert [(len(batch.cases), len(batch.notes)) for batch in batches] == [(2, 1), (1, 0)]
    np.testing.assert_array_equal(np.vstack([b.cases.values for b in batches]), np.vstack(alone))


def test_markers_units_and_bounds_are_remembered(desk, with_column):
    read = {"missing": {"age": 0}, "bounds": True}
    table = with_column("platelets", ["5 /nL", "7 /nL", "<2 /nL"], read=read)
    batch = desk.new(table, HEADER + "a,0,<3,9 /nL,no\nb,99,4,8,no\n", missing={"AGE": 99})
    np.testing.assert_array_equal(batch.cases.values, [[np.nan, 3, 9, 0], [np.nan, 4, 8, 0]])


@pytest.mark.parametrize(("trained", "cell"), [(["5 mg", "7 mg"], "5 g"), (["5%", "7%"], "0.05")])
def test_another_unit_is_refused(desk, with_column, trained, cell):
    with pytest.raises(InputError, match="'platelets' is not a number with the unit"):
        desk.new(with_column("platelets", trained), HEADER + f"a,1,2,{cell},no\n")


def test_cases_outside_the_rules_are_marked_not_refused(desk, clinic):
    rules = {"age": {"max": 120, "required": True}, "smoker": {"allowed": ["yes", "no"]}}
    saved = HEADER + "a,50,1,2,N\nb,130,1,2,no\nc,,1,2,no\nd,50,1,2,pipe\ne,50,,2,\n"
    batch = desk.new(desk.train(clinic, rules=rules), saved)
    broken = {name: np.flatnonzero(rows).tolist() for name, rows in batch.breaches.items()}
    assert broken == {"age": [1, 2], "smoker": [3]}


def test_a_column_that_was_no_id_in_training_is_none_later(desk, clinic):
    frame = clinic.drop(columns="id").assign(site_id=np.arange(40) % 3)
    assert desk.new(desk.train(frame), frame).ids is None


def test_labels_and_patients_are_read_for_scoring(desk, table):
    rows = "07,1,2,3,no,m\n7,1,2,3,no,Atypical\n,1,2,3,no,\n,1,2,3,no,benign\n"
    batch = desk.new(table, HEADER.replace("\n", ",Diagnosis\n") + rows, labelled=True)
    assert list(batch.outcomes) == ["M", "Atypical", "", "B"]
    assert list(pd.factorize(batch.groups)[0]) == [0, 0, 1, 2]
    with pytest.raises(InputError, match="needed: 'diagnosis'"):
        desk.new(table, HEADER + "a,1,2,3,no\n", labelled=True)


@pytest.mark.parametrize("row", ["a,50,2,3,no", "a,50,2,3,no,M", "a,50,2,3,no,", "a 50 2 3 no"])
def test_a_file_without_a_header_goes_by_position(desk, table, row):
    batch = desk.new(table, row + "\n")
    assert (batch.cases.values.tolist(), list(batch.ids)) == ([[50, 2, 3, 0]], ["a"])


def test_positions_that_could_be_wrong_are_refused(desk):
    table = desk.train("B,1.5,2\nM,2.5,4\n" * 2, target="1")
    assert desk.new(table, pd.DataFrame([[7.5, 8]])).cases.values.tolist() == [[7.5, 8]]
    with pytest.raises(InputError, match="may or may not include '1'"):
        desk.new(table, "7.5,8,\n")
    with pytest.raises(InputError, match="4 columns, but the training file had 3"):
        desk.new(table, "7.5,8,9,9\n")


def test_standard_input_can_be_matched_and_then_read(desk, table, text, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    models = {
        name: (t.cases.columns, t.spec) for name, t in [("a", desk.train("iris")), ("b", table)]
    }
    cases = locate("-")
    assert fits(cases, models, Read()) == ["b"]
    np.testing.assert_array_equal(desk.new(table, cases).cases.values, table.cases.values)


def test_reading_new_cases_loads_no_heavy_library():
    script = (
        "import sys\n"
        "from knnflow.dataset.new_cases import CaseReader, Column, Read\n"
        "from knnflow.dataset.spec import ColumnSpec, TableSpec\n"
        "spec = TableSpec((ColumnSpec('x'), ColumnSpec('class', 'target')))\n"
        "[batch] = CaseReader([Column('x')], spec).batches('-', Read())\n"
        "print(batch.cases.values, {'pandera', 'sklearn', 'scipy', 'httpx'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input="x\n2\n", text=True)
    assert output == "[[2.]] set()\n"

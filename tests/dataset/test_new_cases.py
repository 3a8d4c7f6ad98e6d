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


COMPANY = {
    "age": ["50", "", "050", "5e1", "NA", "999", "50.0"],
    "créatinine µmol": ["1.234", "0.5", "?", "2,5", "1,234", "1 234", "12", "-"],
    "platelets": ["7", "1e3", "1,234", "2.5", "1.234,5", "."],
    "smoker": ["Y", "yes", "NO", "Former", "1", "0", "F", "n/a", ""],
}


def test_a_case_reads_the_same_beside_any_other_or_is_refused(desk, with_column):
    """1,234 could be read by its neighbour's mark, Y by its neighbour's N, 050 as a code."""
    table = with_column("smoker", ["yes", "no", "former"])

    def read(*rows):
        try:
            return desk.new(table, pd.DataFrame(rows).to_csv(index=False)).cases.values[0]
        except InputError:
            return None

    plain = {name: cells[0] for name, cells in COMPANY.items()} | {"créatinine µmol": "80"}
    for name, cells in COMPANY.items():
        for cell in cells:
            alone = read(plain | {name: cell})
            beside = [read(plain | {name: cell}, plain | {name: other}) for other in cells]
            assert (alone is None) == (cell == "1,234")
            for values in (values for values in beside if values is not None):
                np.testing.assert_array_equal(values, alone, err_msg=f"{name}: {cell}")


def test_batches_read_as_the_whole_does_and_give_a_note_once(desk, table, text, monkeypatch):
    monkeypatch.setattr(new_cases, "BATCH_ROWS", 30)
    batches = desk.batches(table, "Ward 3\n" + text)
    assert [(len(batch.cases), len(batch.notes)) for batch in batches] == [(30, 1), (10, 0)]
    np.testing.assert_array_equal(np.vstack([b.cases.values for b in batches]), table.cases.values)


@pytest.mark.parametrize(
    ("column", "cells", "is_plain"),
    [
        ("age", [50, 999, -9], True),
        ("age", pd.array([50, None], "Int64"), True),
        ("age", [50.5, None, "n/a", "51"], False),
        ("platelets", np.float32([99.9, 0.1]), False),
        ("smoker", [" Y", "NA", "pipe", None], True),
        ("smoker", [True, False], True),
        ("smoker", pd.Categorical([1.0, 0.0, None]), True),
        ("id", [7, 8.0, None], True),
    ],
)
def test_a_few_rows_of_a_frame_read_as_many_do(desk, clinic, column, cells, is_plain):
    trained = clinic.assign(age=[999, *clinic["age"][1:]])
    table = desk.train(trained, read={"missing": {"age": -9}})
    reader, few = CaseReader(table.cases.columns, table.spec), clinic[: len(cells)]
    few = few.assign(**{column: cells}).iloc[:, ::-1]
    [quick], [general] = (reader.batches(rows, Read()) for rows in (few, pd.concat([few] * 20)))
    assert (reader._few_rows.batch(few) is not None) == is_plain
    np.testing.assert_array_equal(quick.cases.values, general.cases.values[: len(few)])
    assert list(quick.ids) == list(general.ids[: len(few)])


@pytest.mark.parametrize(("column", "cell"), [("age", np.inf), ("smoker", "#REF!")])
def test_a_bad_cell_in_one_row_of_a_frame_is_refused(desk, table, clinic, column, cell):
    with pytest.raises(InputError, match=f"{column!r} is .* row 1"):
        desk.new(table, clinic[:1].assign(**{column: cell}))


def test_further_columns_are_read_as_written_as_subgroups_or_as_numbers(desk, table):
    saved = desk.save(HEADER[:-1] + ",Bed,sex,risk\na,1,2,3,Y,007,m,0.5\nb,1,2,3,no,NA,M,\n")
    reader = CaseReader(table.cases.columns, table.spec)
    [batch] = reader.batches(
        saved, Read(), carry=["bed"], subgroups=["sex,smoker"], numbers=["risk"]
    )
    assert list(batch.carried["Bed"]) == ["007", "NA"]
    assert [list(texts) for texts in batch.subgroups.values()] == [["M", "M"], ["yes", "no"]]
    np.testing.assert_array_equal(batch.numbers["risk"], [0.5, np.nan])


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


def test_pandas_still_has_the_quick_way_to_a_frames_cells():
    message = "FewRows needs another way to a frame's cells; until then single cases are slower."
    assert hasattr(pd.DataFrame, "_iter_column_arrays"), message

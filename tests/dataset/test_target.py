import re

import numpy as np
import pandas as pd
import pytest

from knnflow.errors import InputError
from tests.dataset.conftest import labels


@pytest.mark.parametrize(
    ("cells", "classes", "positive"),
    [
        (["M", "m", " M", "B"], ("B", "M"), "M"),
        (["1", "1.0", "1", "0"], ("0", "1"), "1"),
        (["Malignant", "benign"], ("benign", "Malignant"), "Malignant"),
        (["Y", "N"], ("N", "Y"), "Y"),
        (["TRUE", "FALSE"], ("FALSE", "TRUE"), "TRUE"),
        (["positive", "negative"], ("negative", "positive"), "positive"),
        (["1", "2"], ("1", "2"), None),
        (["M", "F"], ("F", "M"), None),
        (["ill", "well", "well"], ("ill", "well"), None),
        (["10", "2", "0", "1"], ("0", "1", "2", "10"), None),
        (["1.5", "1", "2"], ("1", "1.5", "2"), None),
        (["None", "I", "II"], ("I", "II", "None"), None),
    ],
)
def test_classes_are_sorted_and_the_positive_is_never_a_guess(
    with_column, cells, classes, positive
):
    table = with_column("diagnosis", cells)
    encoded = table.outcomes
    assert encoded.classes == classes
    assert encoded.positive == (classes.index(positive) if positive else None)
    assert labels(table)[len(cells) - 1] == cells[-1]


def test_merged_labels_are_noted(with_column):
    assert "Read the label «m» as «M»." in with_column("diagnosis", "MmMB").notes


def test_the_positive_class_is_the_one_given(with_column):
    assert with_column("diagnosis", ["0", "1"], positive="0.0").outcomes.positive == 0
    with pytest.raises(InputError, match=r"'M' is not a class\. «Choose from: 0, 1"):
        with_column("diagnosis", ["0", "1"], positive="M")


def test_rows_without_a_label_are_left_out_and_counted(with_column):
    table = with_column("diagnosis", ["B", "", "M", "?", "B", ".", "M", "NA"])
    assert table.left_out == {"no label": 20}
    assert list(table.row_numbers) == list(range(1, 41, 2))
    assert len(table.cases) == len(table.ids) == 20


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["B"] * 20 + ["M"] * 19 + ["Mx"], r"only one row: row 41 \(«Mx»\)"),
        (["B"], "constant: it has one class, «B»"),
        ([""], "empty in every row"),
        (["B", "M", "#REF!"], "spreadsheet error in row 4"),
        ([*range(30, 69), "died"], r"not a number in row 41 \(«died»\).*task=classification"),
        ([*range(30, 69), "inf"], "infinite.* row 41"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused(with_column, cells, cause):
    with pytest.raises(InputError, match=cause):
        with_column("diagnosis", cells)


@pytest.mark.parametrize(
    ("cells", "settings", "task", "note"),
    [
        (range(1, 22), {}, "regression", "as an amount.*task=classification"),
        ([f"{n / 2} days" for n in range(20)], {}, "regression", "as an amount"),
        (range(5), {}, "classification", "as classes, in no order.*task=regression"),
        (range(5), {"task": "regression"}, "regression", None),
        (range(20), {"task": "classification"}, "classification", None),
        ([f"{n:03}" for n in range(20)], {}, "classification", None),
    ],
)
def test_many_numbers_are_an_amount_and_few_are_classes(with_column, cells, settings, task, note):
    table = with_column("diagnosis", cells, **settings)
    assert table.spec.task == task
    said = [text for text in table.notes if "task=" in text]
    assert re.search(note, said[0]) if note else not said


def test_amounts_are_read_as_numbers_are(desk, with_column):
    table = with_column("diagnosis", [*(f"{n}.5" for n in range(18)), "n/a", "999"])
    assert (table.outcomes.values[:2].tolist(), table.left_out) == ([0.5, 1.5], {"no label": 4})
    new = "age,créatinine µmol,platelets,smoker,diagnosis\n1,2,3,no,7.5\n1,2,3,no,\n"
    np.testing.assert_array_equal(desk.new(table, new, labelled=True).outcomes, [7.5, np.nan])
    with pytest.raises(InputError, match="'diagnosis' is constant"):
        with_column("diagnosis", [2.5], task="regression")


def test_codes_with_leading_zeros_are_different_classes(with_column):
    assert with_column("diagnosis", ["042", "0042", "117"]).spec.classes == ("0042", "042", "117")


def test_many_numbered_classes_can_be_declared(desk):
    frame = pd.DataFrame({"x": np.arange(100) / 3, "label": np.arange(100) % 50})
    assert len(desk.train(frame, read={"categories": "label"}).spec.classes) == 50


def test_without_one_usual_name_the_candidates_are_listed(desk, clinic):
    with pytest.raises(InputError, match=r"--target. Candidates: 'status' \(2 values\), 'smoker'"):
        desk.train(clinic.rename(columns={"diagnosis": "status"}))
    with pytest.raises(InputError, match="Any of 'Outcome', 'diagnosis'"):
        desk.train(clinic.rename(columns={"smoker": "Outcome"}))

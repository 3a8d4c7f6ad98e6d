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


def test_many_numbered_classes_can_be_declared(desk):
    frame = pd.DataFrame({"x": np.arange(100) / 3, "label": np.arange(100) % 50})
    assert len(desk.train(frame, read={"categories": "label"}).spec.classes) == 50


def test_without_one_usual_name_the_candidates_are_listed(desk, clinic):
    with pytest.raises(InputError, match=r"--target. Candidates: 'status' \(2 values\), 'smoker'"):
        desk.train(clinic.rename(columns={"diagnosis": "status"}))
    with pytest.raises(InputError, match="Any of 'Outcome', 'diagnosis'"):
        desk.train(clinic.rename(columns={"smoker": "Outcome"}))

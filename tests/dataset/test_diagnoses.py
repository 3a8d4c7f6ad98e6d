import numpy as np
import pandas as pd
import pytest

from knnflow.dataset.diagnoses import encode_labels
from knnflow.errors import InputError


@pytest.mark.parametrize(
    ("labels", "classes", "positive"),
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
    with_column, labels, classes, positive
):
    table = with_column("diagnosis", labels)
    encoded = encode_labels(table, None)
    assert encoded.classes == classes
    assert encoded.positive == (classes.index(positive) if positive else None)
    assert [classes[code] for code in encoded.codes] == list(table.diagnoses)


def test_merged_labels_are_noted(with_column):
    assert "Read the label 'm' as 'M'." in with_column("diagnosis", "MmMB").notes


def test_the_positive_class_is_the_one_given(with_column):
    table = with_column("diagnosis", ["0", "1"])
    assert encode_labels(table, "0.0").positive == 0
    with pytest.raises(InputError, match=r"'M' is not a class\. Choose from: 0, 1"):
        encode_labels(table, "M")


def test_rows_without_a_label_are_left_out_and_counted(with_column):
    table = with_column("diagnosis", ["B", "", "M", "?"])
    assert table.left_out == {"no label": 20}
    assert list(table.row_numbers) == list(range(1, 41, 2))
    assert len(table.cases) == len(table.ids) == 20


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["B"] * 20 + ["M"] * 19 + ["Mx"], r"only one row: row 41 \('Mx'\)"),
        (["B"], "one class, 'B'"),
        ([""], "empty in every row"),
        (["B", "M", "#REF!"], "spreadsheet error in row 4"),
        (np.linspace(0, 1, 13), "13 different numbers.*continuous"),
        (range(30, 70), "continuous"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused(with_column, labels, cause):
    with pytest.raises(InputError, match=cause):
        with_column("diagnosis", labels)


def test_many_numbered_classes_can_be_declared(desk):
    frame = pd.DataFrame({"x": np.arange(100) / 3, "label": np.arange(100) % 50})
    assert len(set(desk.train(frame, read={"categories": "label"}).diagnoses)) == 50


def test_without_one_usual_name_the_candidates_are_listed(desk, clinic):
    with pytest.raises(InputError, match=r"--target. Candidates: 'status' \(2 values\), 'smoker'"):
        desk.train(clinic.rename(columns={"diagnosis": "status"}))
    with pytest.raises(InputError, match="Any of 'Outcome', 'diagnosis'"):
        desk.train(clinic.rename(columns={"smoker": "Outcome"}))

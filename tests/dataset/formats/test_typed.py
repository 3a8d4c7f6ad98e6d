"""Formats whose columns have types: SPSS, Stata, SAS, Parquet and DataFrames."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest

from knnflow.dataset.formats import frames
from knnflow.dataset.spec import ColumnSpec
from knnflow.errors import InputError

CASES = {
    "age": [41, 52, 63, 47, 58, 69, 44, 55],
    "crp": [3.1, 9.2, None, 8.1, 2.7, 7.5, 3.8, 9.9],
    "sex": [1, 2, 2, 1, 1, 2, 1, 2],
    "outcome": ["no", "yes"] * 4,
}
SEXES = {1: "male", 2: "female"}
LABELLED = CASES | {"sex": [SEXES[code] for code in CASES["sex"]]}
WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}


@pytest.mark.parametrize("package", WRITERS)
def test_a_statistics_file_is_known_by_its_content_and_refused_if_cut(split, tmp_path, package):
    WRITERS[package](pd.DataFrame(CASES), path := tmp_path / "export")
    assert split(path).columns == split(path.read_bytes()).columns == CASES
    with pytest.raises(InputError, match="Copy it again"):
        split(path.read_bytes()[:-150])


@pytest.mark.parametrize("package", ["sav", "dta"])
def test_value_labels_replace_codes_but_not_measurements(split, tmp_path, package):
    labels = {"sex": SEXES, "age": {41: "youngest", 69: "oldest"}}
    WRITERS[package](pd.DataFrame(CASES), path := tmp_path / "export", variable_value_labels=labels)
    read = split(path)
    assert (read.columns, read.categories) == (LABELLED, ("sex",))


@pytest.mark.parametrize(
    ("trained", "codes", "cells"),
    [
        (ColumnSpec("sex"), [1], [1]),
        (ColumnSpec("sex", type="category", categories=("1", "2")), [1], [1]),
        (ColumnSpec("sex", type="category", categories=("female", "male")), [1, 3], ["male", "3"]),
    ],
)
def test_a_code_is_read_as_in_training_whatever_its_company(split, tmp_path, trained, codes, cells):
    path, frame = tmp_path / "new.sav", pd.DataFrame({"gender": codes})
    pyreadstat.write_sav(frame, path, variable_value_labels={"gender": SEXES})
    assert split(path, [trained], rename={"gender": "sex"}).columns == {"gender": cells}


def test_declared_missing_values_are_missing(split, tmp_path):
    def with_crp(marker):
        return pd.DataFrame(CASES | {"crp": [marker if v is None else v for v in CASES["crp"]]})

    ranges = {"crp": [{"lo": 900, "hi": 999}]}
    pyreadstat.write_sav(with_crp(998), spss := tmp_path / "a.sav", missing_ranges=ranges)
    pyreadstat.write_dta(
        with_crp("a"), stata := tmp_path / "a.dta", missing_user_values={"crp": ["a"]}
    )
    assert split(spss).columns == split(stata).columns == CASES


def test_sas_takes_its_labels_from_the_catalog_beside_it(split, tmp_path):
    # pyreadstat cannot write these two files. They hold CASES and SEXES, written by ReadStat.
    with zipfile.ZipFile(Path(__file__).with_name("sas.zip")) as archive:
        archive.extractall(tmp_path)
    assert split(tmp_path / "cases.sas7bdat").columns == LABELLED
    (tmp_path / "formats.sas7bcat").unlink()
    assert split(tmp_path / "cases.sas7bdat").columns == CASES


def test_single_precision_gives_the_numbers_that_were_typed(split, tmp_path):
    random = np.random.default_rng(0)
    typed = [
        float(f"{v:.6g}") for v in random.normal(size=2000) * 10.0 ** random.integers(-9, 7, 2000)
    ]
    typed += [99.9, 0.0, 1234.567, 16_777_216.0, None]
    frame = pd.DataFrame({"lab": typed}, dtype="float32")
    frame.to_stata(stata := tmp_path / "a.dta", write_index=False)
    for table in (frame, frame.to_parquet(), stata):
        assert split(table).columns == {"lab": typed}


def test_parquet_trains_as_its_csv_does(desk, clinic):
    frame = clinic.drop(columns="id").set_axis(pd.RangeIndex(101, 141, name="id"))
    frame["heat"] = np.resize([36.6, 37.2, 99.9, 38.1], 40).astype("float32")
    frame["stay"] = pd.to_timedelta(np.arange(40) * 7 % 11, "D")
    parquet, csv = (
        desk.train(saved, read={"missing": {"heat": [99.9]}})
        for saved in (frame.to_parquet(), frame.to_csv())
    )
    np.testing.assert_array_equal(parquet.cases.values, csv.cases.values)
    np.testing.assert_array_equal(parquet.cases.values[1:3, -2:], [[37.2, 7], [np.nan, 3]])
    assert list(parquet.ids) == list(csv.ids) == [str(number) for number in frame.index]


def test_a_duration_is_a_number_of_days(split):
    frame = pd.DataFrame({"stay": pd.to_timedelta(["3 days", "36 hours", None])})
    assert split(frame.to_parquet()).columns == {"stay": ["3 days", "1.5 days", None]}


def test_a_named_index_that_counts_is_a_column(split):
    frame = pd.DataFrame(CASES, pd.RangeIndex(101, 109, name="id"))
    assert split(frame.to_parquet()).columns == {"id": list(range(101, 109))} | CASES
    assert split(frame.rename_axis(None).to_parquet()).columns == CASES


def test_damage_to_what_pandas_wrote_beside_the_table_is_reported(split):
    table = pa.table(CASES).replace_schema_metadata({"pandas": '{"index_columns": [{"na'})
    pyarrow.parquet.write_table(table, buffer := io.BytesIO())
    with pytest.raises(InputError, match="damaged"):
        split(buffer.getvalue())


def test_a_short_frame_is_split_as_a_long_one_is(split, monkeypatch):
    frame = pd.DataFrame(CASES).assign(
        mrn=2**53 + 1,
        visits=pd.array([1, None] * 4, "Int64"),
        ward=pd.array(["a", None] * 4, "string"),
        site=["x", None] * 4,
        dose=pd.array([0.5, None] * 4, "Float64"),
        smoker=True,
        seen=pd.Timestamp("2026-03-01"),
    )
    short = [split(part).columns for part in (frame, frame[["crp", "mrn"]])]
    monkeypatch.setattr(frames, "_FEW_ROWS", 0)
    assert short == [split(part).columns for part in (frame, frame[["crp", "mrn"]])]
    assert short[1]["mrn"] == [2**53 + 1] * 8

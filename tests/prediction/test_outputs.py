import io
import json
import os
import signal
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import openpyxl
import pandas as pd
import pytest

from knnflow.dataset.writing import as_csv
from knnflow.prediction.outputs import page
from tests.prediction.conftest import ward

HOSTILE = ["=cmd()", "<script>alert(1)</script>", "007", "http://example.org/&A"]


@pytest.fixture
def cases():
    cases = ward(12, seed=1).assign(bed=HOSTILE * 3)
    cases.loc[1, ["lactate", "pressure", "age", "height", "albumin"]] = np.nan
    return cases


def by_risk(model, cases):
    return model.predict(cases).sort_values("p_1", ascending=False, kind="stable")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("out.csv", pd.read_csv),
        ("OUT.TSV", lambda path: pd.read_csv(path, sep="\t")),
        ("out.json", pd.read_json),
        ("out.parquet", pd.read_parquet),
    ],
)
def test_the_suffix_decides_the_format(predict, model, cases, name, read):
    assert predict(cases, "--output", name, "--explain").status == 0
    written, expected = read(name), model.predict(cases, explain=True)
    assert list(written) == list(expected)
    assert written["id"].tolist() == cases["id"].tolist()
    for column in ("prediction", "p_1"):
        assert written[column].astype(float).tolist() == pytest.approx(
            expected[column].astype(float).tolist(), nan_ok=True
        )
    drivers = written["drivers"][0]
    drivers = json.loads(drivers) if isinstance(drivers, str) else drivers
    assert drivers[0]["column"] == expected["drivers"][0][0]["column"]


@pytest.mark.parametrize("options", [["ward.pdf"], ["ward.csv.gz"], ["ward.xlsx", "--json"]])
def test_a_suffix_that_cannot_be_honoured_is_refused(predict, cases, workplace, options):
    assert predict(cases, "--output", *options).status == 2
    assert not list(workplace.glob("ward*"))


def test_a_workbook_is_sorted_by_risk_names_its_run_and_keeps_text_as_text(predict, model, cases):
    assert predict(cases, "-o", "ward.xlsx", "--explain", "--carry", "bed").status == 0
    book, expected = openpyxl.load_workbook("ward.xlsx"), by_risk(model, cases)
    columns = {column[0].value: column[1:] for column in book["Predictions"].columns}
    assert [cell.value for cell in columns["id"]] == expected["id"].tolist()
    assert [cell.value for cell in columns["p_1"]][:-1] == pytest.approx(expected["p_1"].dropna())
    assert [(c.value, c.data_type, c.hyperlink) for c in columns["bed"]] == [
        (text, "s", None) for text in cases["bed"][expected.index]
    ]
    assert "similar patients" in columns["similar_patients"][0].value
    about = dict(book["About"].values)
    assert about["Run"] == model.run_id
    assert "Threshold" in about["Rule"]
    assert about["Written"].startswith("20")


def test_a_page_is_sorted_by_risk_names_its_run_and_keeps_text_as_text(
    predict, model, cases, workplace
):
    assert predict(cases, "-o", "ward.html", "--explain", "--carry", "bed").status == 0
    found = Page(workplace / "ward.html")
    assert not found.tags & {"script", "link", "img", "a"}
    assert set(HOSTILE) <= set(found.texts)
    beds = [place for place, text in enumerate(found.texts) if text in HOSTILE]
    assert [found.texts[place - 1] for place in beds] == by_risk(model, cases)["id"].tolist()
    for words in (model.run_id, "Threshold", "1 without a prediction", "similar patients"):
        assert words in "".join(found.texts)


def test_amounts_are_written_with_their_intervals_longest_first(cli, stay_store, cases, workplace):
    cases.to_csv("cases.csv", index=False)
    for name in ("out.csv", "out.xlsx", "out.html"):
        assert cli("predict", "cases.csv", "--store", stay_store, "-o", name).status == 0
    table = pd.read_csv("out.csv")
    assert list(table) == ["id", "prediction", "low", "high", "flags", "run_id"]
    ids = table.sort_values("prediction", ascending=False)["id"].tolist()
    assert pd.read_excel("out.xlsx", engine="openpyxl")["id"].tolist() == ids
    assert [text for text in Page(workplace / "out.html").texts if text in ids] == ids


def test_too_many_cases_for_a_page_are_refused(predict, cases, workplace, monkeypatch):
    monkeypatch.setattr(page, "_MOST_CASES", 11)
    assert "at most 11 cases" in predict(cases, "-o", "ward.html").err
    assert not (workplace / "ward.html").exists()


def test_carried_columns_come_through_as_they_were(predict, model, cases):
    printed = pd.read_csv(io.StringIO(predict(cases, "--carry", "bed").out), dtype=str)
    assert list(printed)[:3] == ["id", "bed", "prediction"]
    assert printed["bed"].tolist()[:3] == ["'=cmd()", *HOSTILE[1:3]]
    carried = model.predict(cases, carry=["died", "age"])
    pd.testing.assert_frame_equal(carried[["died", "age"]], cases[["died", "age"]])
    assert "'bedd'" in predict(cases, "--carry", "bedd").err
    assert "cannot be carried" in predict(cases.assign(flags=1), "--carry", "flags").err


@pytest.mark.skipif(os.name != "posix", reason="Windows has no SIGTERM to catch")
def test_sigterm_while_the_output_is_written_leaves_no_file(tmp_path):
    script = """
import os, pathlib, signal
from knnflow.cli.delivering import deliver

def write(batches, file):
    file.write(b"predictions" * 2_000_000)
    assert not os.listdir()  # So a kill until now leaves nothing, whatever the signal.

os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
deliver([], write, pathlib.Path("out.csv"))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, [])


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =x", "\t1"])
def test_a_formula_is_written_as_text(text):
    written = as_csv(pd.DataFrame({text: [text]}))
    assert written == f"'{text}\n'{text}\n"


@pytest.mark.parametrize("separator", [",", "\t"])
def test_csv_reads_back_as_the_table_that_was_written(separator):
    table = pd.DataFrame(
        {
            'a "b", c': ['say "no"', "a,b\tc\nd", None, "łagodny"],
            "count": [1, -2, 3, 10**15],
            "whole": [1.0, -2.0, 0.0, 3.0],
            "chance": [1 / 3, 1e-300, np.nan, 1e22],
            "is": [True, False, True, True],
        }
    )
    written = io.StringIO(as_csv(table, separator=separator))
    read = pd.read_csv(written, sep=separator)
    pd.testing.assert_frame_equal(read, table, rtol=1e-15, atol=0)


def test_a_return_inside_an_id_cannot_start_a_row():
    assert as_csv(pd.DataFrame({"id": ["a\r=1+1"]})) == 'id\n"a\n=1+1"\n'


@pytest.mark.parametrize("text", ["-1", "+2.5", "-1e-3", "++", "-", "a=b"])
def test_numbers_and_test_grades_are_left_alone(text):
    assert as_csv(pd.DataFrame({"label": [text], "p": [-0.5]})) == f"label,p\n{text},-0.5\n"

"""Delimited text and ARFF, and the archives that they come in."""

import gzip
import io
import os
import threading
import zipfile
from dataclasses import replace

import pytest

from knnflow.config.settings import Read
from knnflow.dataset import limits
from knnflow.dataset.formats import delimited, open_sheet
from knnflow.errors import InputError

TABLE = "age,outcome\n41,no\n52,yes\n"
COLUMNS = {"age": ["41", "52"], "outcome": ["no", "yes"]}


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_a_zip_gives_its_one_table(split):
    beside = {"out/": "", "__MACOSX/out/._a.csv": "x", "README.txt": "x", "codebook.pdf": "x"}
    assert split(zipped({"out/a.csv": TABLE} | beside)).columns == COLUMNS
    assert split(zipped({"a.csv.gz": gzip.compress(TABLE.encode())})).columns == COLUMNS


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (lambda: zipped({"a.csv": TABLE, "b.csv": TABLE}), "several tables: 'a.csv', 'b.csv'"),
        (lambda: zipped({}), "holds no table"),
        (lambda: zipped({"a.csv": TABLE})[:-30], "cut-off"),
        (lambda: zipped({"a.csv": TABLE * 99}), "more than the limit of 999 bytes"),
        (lambda: zipped({"a": zipped({"b": zipped({"c": TABLE})})}), "within archives"),
    ],
)
def test_any_other_zip_is_refused_with_its_cause(split, archive, cause, monkeypatch):
    monkeypatch.setattr(limits, "BYTES", replace(limits.BYTES, most=999))
    with pytest.raises(InputError, match=cause):
        split(archive())


def test_arff_is_read_in_every_form_that_weka_takes(split):
    top = "@relation r\n@attribute 'Crohn\\'s score' numeric\n@attribute class {a,'b, 5%'}\n@data\n"
    rows = ["1,'a'", '2,"a"', "3,a % checked, twice", "4\ta", "% 0,a", "5 'b, 5%'", '6 , "b, 5%"']
    read = split(top + "\n".join([*rows, "7,'b, 5%'", ",'it\\'s'"]))
    assert read.columns == {
        "Crohn's score": [*"1234567", ""],
        "class": ["a"] * 4 + ["b, 5%"] * 3 + ["it's"],
    }


@pytest.mark.parametrize(
    "text",
    [
        "age\toutcome\n1\t41\tno\n2\t52\tyes\n",
        '"age" "outcome"\n"1" 41 "no"\n"2" 52 "yes"\n',
        '"age","outcome"\n"1",41,"no"\n"2",52,"yes"\n',
    ],
)
def test_the_row_names_that_r_writes_shift_no_column(split, text):
    assert split(text).columns == {"": ["1", "2"]} | COLUMNS


def test_a_decimal_comma_in_every_row_is_not_taken_for_row_names():
    with open_sheet("export", b"id,crp,outcome\n1,3,1,no\n2,9,2,yes\n", Read(), ["id"]) as sheet:
        assert next(sheet.blocks).misfits.tolist() == [4, 4]


def test_names_that_match_are_told_apart_whatever_their_order(split):
    expected = {"b (2 of 2)": ["5"], "B (1 of 2)": ["0"], "outcome": ["no"]}
    assert split("b,B,outcome\n5,0,no\n").columns == expected
    assert split("B,outcome,b\n0,no,5\n").columns == expected
    read = split(("Complete?,outcome,Complete?\n" + "2,no,0\n" * 3) * 2)
    assert list(read.columns) == ["Complete? (1 of 2)", "outcome", "Complete? (2 of 2)"]
    assert read.columns["outcome"] == ["no"] * 6
    assert "same name" in read.notes


def test_an_empty_column_does_not_make_tabs_pass_for_spaces(split):
    columns = split("age\tcrp\toutcome\n" + "41\t3.5\t\n" * 40).columns
    assert columns == {"age": ["41"] * 40, "crp": ["3.5"] * 40, "outcome": [""] * 40}


def test_a_nul_character_is_reported_by_its_row(split):
    with pytest.raises(InputError, match="row 3 holds a NUL"):
        split(TABLE.replace("yes", "yes\0"))


def test_dropping_a_name_drops_every_column_that_has_it(desk):
    table = desk.train("done,age,done,class\n" + "y,50,n,B\nn,61,y,M\n" * 2, drop="done")
    assert [column.name for column in table.cases.columns] == ["age"]


@pytest.mark.parametrize("samples", ["1,2,3,4", "S1,S2,S3,S4", "104,87,311,250"])
def test_samples_in_columns_get_a_hint(desk, samples):
    with pytest.raises(InputError, match="samples are in columns"):
        desk.train(f"gene,{samples}\nG1,5.1,4.2,6.3,9.1\nG2,1.1,1.4,1.2,3.3\n")


@pytest.mark.parametrize(
    ("ids", "cases"),
    [
        ("AB JK MT SD", 4),
        ("Anna Bo Min Max", 4),
        ("AB JK MT Total", 3),
        ("AB JK MT Mean SD", 3),
        ("P1 P2 P3 SD", 3),
        ("1 2 3 Min Max", 3),
    ],
)
def test_a_last_case_is_told_from_a_summary_by_the_ids_above_it(split, ids, cases):
    text = "id,age,crp\n" + "".join(f"{name},50,3.5\n" for name in ids.split())
    assert split(text).columns["id"] == ids.split()[:cases]


def test_too_many_cells_are_refused_before_any_is_read(desk, monkeypatch):
    monkeypatch.setattr(limits, "CELLS", replace(limits.CELLS, most=1000))
    rows = b"age,outcome\n" + b'41,"not\nyet"\n\n' * 490
    with open_sheet("export", rows, Read(), ["age"]) as sheet:
        sheet.check_size()
        with pytest.raises(InputError, match="limit of 1,000 cells"):
            sheet.check_size(cells_before=100)
        assert sum(map(len, sheet.blocks)) == 490
    monkeypatch.delattr(delimited, "_split_regular")
    with pytest.raises(InputError, match="limit of 1,000 cells"):
        desk.train(rows + b"41,no\n" * 20)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="there are no named pipes")
def test_a_named_pipe_gives_what_is_in_it_now(split, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    for age in ("41", "77"):
        text = f"age,outcome\n{age},no\n"
        threading.Thread(target=pipe.write_text, args=(text,), daemon=True).start()
        assert split(pipe).columns["age"] == [age]

"""One table, saved in many ways, gives the same cases for training and for prediction."""

import gzip
import io
import re

import numpy as np
import openpyxl
import pytest

from knnflow.dataset.formats import delimited
from knnflow.dataset.sources import files
from knnflow.errors import InputError
from knnflow.model.names import key
from tests.dataset.conftest import labels

FEATURES = ["age", "créatinine µmol", "platelets", "smoker"]


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


def lines(change):
    return lambda frame: "\n".join(change(csv(frame).splitlines())) + "\n"


def spelt(pattern, marks, sep):
    def form(frame):
        swap = str.maketrans(",.", marks)
        numbers = frame[["créatinine µmol", "platelets"]]
        return csv(
            frame.assign(**numbers.map(lambda v: format(v, pattern).translate(swap))), sep=sep
        )

    return form


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def rows(frame):
    return [list(frame), *frame.astype(object).to_numpy().tolist()]


def half_typed(frame):
    """Every other number is text with a decimal comma, as after typing into an English Excel."""
    cells = [str(v).replace(".", ",") if row % 2 else v for row, v in frame["platelets"].items()]
    return frame.assign(platelets=cells)


def arff(frame):
    kinds = ["string", "integer", "real", "real", "{yes, no}", "{B,M}"]
    declared = [f"@ATTRIBUTE '{name}' {kind}" for name, kind in zip(frame, kinds, strict=True)]
    data = csv(frame, header=False, quotechar="'", quoting=2)
    return "\n".join(["% Clinic", "@relation clinic", *declared, "", "@data", "% cases", data])


FORMS = {
    "semicolons": lambda f: csv(f, sep=";"),
    "tabs": lambda f: csv(f, sep="\t"),
    "bars": lambda f: csv(f, sep="|"),
    "spaces": lambda f: csv(f, sep=" "),
    "aligned": lambda f: f.rename(columns=lambda n: n.replace(" ", "_")).to_string(index=False),
    "all quoted": lambda f: csv(f, quoting=1),
    "space before quotes": lambda f: csv(f, quoting=1).replace(",", ", "),
    "spaces round values": lambda f: csv(f).replace(",", " , "),
    "crlf": lambda f: csv(f, lineterminator="\r\n"),
    "cr": lambda f: csv(f, lineterminator="\r").encode(),
    "no last line end": lambda f: csv(f).rstrip(),
    "bom": lambda f: csv(f, quoting=1).encode("utf-8-sig"),
    "utf-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "windows-1252": lambda f: csv(f).encode("cp1252"),
    "gzip": lambda f: gzip.compress(csv(f).encode()),
    "title": lambda f: "Clinic export, March\n\n" + csv(f),
    "padded notes": lambda f: "Exported,2024-03-01,,,,\nRows,40,,,,\n,,,,,\n" + csv(f),
    "group names above": lambda f: ",Patient,Blood,,History,\n" + csv(f),
    "sep line": lambda f: "sep=;\n" + csv(f, sep=";"),
    "empty rows": lines(lambda ls: [*ls[:4], "", ",,,,,", "  ", *ls[4:], ",,,,,", ""]),
    "separator ends all": lines(lambda ls: [line + "," for line in ls]),
    "separator ends header": lines(lambda ls: [ls[0] + ",", *ls[1:]]),
    "separator ends rows": lines(lambda ls: [ls[0], *(line + "," for line in ls[1:])]),
    "header repeated": lines(lambda ls: [*ls[:20], ls[0].upper(), *ls[20:]]),
    "total row": lambda f: csv(f) + "Total,2200,3200.5,106000,,\n",
    "closing remark": lambda f: csv(f) + "\n(40 rows affected)\n",
    "row numbers": lambda f: csv(f, index=True),
    "row numbers saved twice": lambda f: csv(f.reset_index(names="Unnamed: 0"), index=True),
    "names in other case": lambda f: csv(f.rename(columns=lambda n: f" {n.upper()} ")),
    "columns reversed": lambda f: csv(f.iloc[:, ::-1]),
    "note over two lines": lambda f: csv(f.assign(notes='said "fine",\nwent home')),
    "decimal commas": spelt("", ".,", ";"),
    "quoted decimal commas": spelt("", ".,", ","),
    "thousands commas": spelt(",", ",.", ","),
    "thousands points": spelt(",", ".,", ";"),
    "thousands spaces": spelt(",", "\u00a0,", ";"),
    "exponents": spelt(".6E", ",.", ","),
    "12.0 for 12": lambda f: csv(f.astype({"age": float})),
    "excel": lambda f: workbook(Data=rows(f)),
    "excel with title": lambda f: workbook(Data=[["Export"], [], *([None, *r] for r in rows(f))]),
    "excel with cover": lambda f: workbook(
        About=[["Made by", "Lab"], ["For", "Ward"]], Data=rows(f)
    ),
    "excel half typed": lambda f: workbook(Data=rows(half_typed(f))),
    "parquet": lambda f: f.to_parquet(),
    "parquet with index": lambda f: f.set_axis(f.index[::-1] ** 2).to_parquet(),
    "arff": arff,
    "frame": lambda f: f,
    "frame of objects": lambda f: half_typed(f).astype(object),
    "frame with id as index": lambda f: f.set_index("id"),
    "frame of other types": lambda f: f.astype({"age": "Int16", "smoker": "category"}),
}


def expected(clinic):
    return clinic[FEATURES].assign(smoker=clinic["smoker"] == "yes").to_numpy(float)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_cases(desk, clinic, form):
    saved = desk.save(FORMS[form](clinic))
    table = desk.train(saved)
    places = {key(column.name): place for place, column in enumerate(table.cases.columns)}
    assert sorted(places) == sorted(map(key, FEATURES))
    in_order = table.cases.values[:, [places[key(name)] for name in FEATURES]]
    batch = desk.new(desk.train(clinic), saved, labelled=True)
    for values, read in ((in_order, table), (batch.cases.values, batch)):
        np.testing.assert_array_equal(values, expected(clinic))
        assert list(read.ids) == list(clinic["id"])
        assert labels(read) == list(clinic["diagnosis"])


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_single_case_is_read(desk, clinic, form):
    batch = desk.new(desk.train(clinic), FORMS[form](clinic.head(1)))
    np.testing.assert_array_equal(batch.cases.values, expected(clinic)[:1])


@pytest.mark.parametrize("form", [name for name in FORMS if not re.match("exc|par|fra", name)])
def test_the_size_of_a_block_changes_nothing(desk, clinic, form, monkeypatch):
    saved = desk.save(FORMS[form](clinic))
    whole = desk.train(saved)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 90)
    in_blocks = desk.train(saved)
    np.testing.assert_array_equal(in_blocks.cases.values, whole.cases.values)
    assert (list(in_blocks.ids), in_blocks.columns) == (list(whole.ids), whole.columns)


@pytest.mark.parametrize("top", ["", "Clinic export\n\n"])
@pytest.mark.parametrize("end", ["", ","])
def test_without_a_header_columns_are_numbered(desk, clinic, top, end):
    table = desk.train(top + csv(clinic, header=False).replace("\n", end + "\n"), target="6")
    assert table.spec.names == ("1", "2", "3", "4", "5", "6")
    assert table.spec.id_column == "1"
    np.testing.assert_array_equal(table.cases.values, expected(clinic))


@pytest.mark.parametrize("header", ["", "fever,cough,ill\n"])
def test_a_table_of_words_alone_keeps_its_first_case(desk, header):
    table = desk.train(header + "y,n,y\nn,n,n\ny,y,n\nn,y,y\n" * 3, target="ill" if header else "3")
    assert table.cases.values.shape == (12, 2)


def test_numbers_can_be_column_names(desk):
    cases = "0.5,0.7,B\n0.1,0.2,M\n" * 3
    assert desk.train("400,410,class\n" + cases).spec.names == ("400", "410", "class")
    counted = "0,1,2,3\n" + "1.5,0.7,2.5,0\n0.1,0.2,3.5,1\n" * 3
    with pytest.raises(InputError, match=r"counts up.*read\.header=1"):
        desk.train(counted, target="3")
    assert len(desk.train(counted, target="3", read={"header": 1}).cases) == 6


def test_a_units_row_is_named_and_a_setting_settles_it(desk, clinic):
    saved = lines(lambda ls: [ls[0], ",years,µmol/L,1/nL,,", *ls[1:]])(clinic)
    with pytest.raises(InputError, match=r"Row 2 .* units .*read\.first_row=3"):
        desk.train(saved)
    table = desk.train(saved, read={"first_row": 3})
    np.testing.assert_array_equal(table.cases.values, expected(clinic))
    with pytest.raises(InputError, match=r"read\.first_row=3"):
        desk.new(table, saved)


def test_two_header_rows_are_named_and_a_setting_settles_it(desk, text):
    saved = "Key,Age,Lab 1,Lab 2,Habit,Outcome\n" + text
    with pytest.raises(InputError, match=r"second header.*read\.header=2"):
        desk.train(saved)
    assert desk.train(saved, read={"header": 2}).target == "diagnosis"


@pytest.mark.parametrize("block", [90, 1 << 20])
def test_short_and_long_rows_are_reported_by_line(desk, clinic, block, monkeypatch):
    table = desk.train(clinic)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", block)
    wrong = ["9,50,80.5,yes,B", "", "9,50,80,5,2650.5,yes,"]
    saved = lines(lambda ls: [*ls[:30], *wrong, *ls[30:], "0999"])(clinic)
    with pytest.raises(InputError, match=r"31 \(5 cells\), row 33 \(7 cells\), row 45 \(1 cell\)"):
        desk.train(saved)
    with pytest.raises(InputError, match=r"row 31 \(5 cells\)"):
        desk.batches(table, saved)


@pytest.mark.parametrize("strays", [[5], [5, 6], [5, 30]])
def test_a_stray_quote_hides_no_rows(desk, clinic, strays):
    notes = ["DITTO" if row in strays else "" for row in range(len(clinic))]
    with pytest.raises(InputError, match=r"Row 7 .* opens a quote"):
        desk.train(csv(clinic.assign(notes=notes)).replace("DITTO", '"'))


def test_a_last_case_that_looks_like_a_total_is_kept(desk):
    table = desk.train("surgery,age,class\n" + "partial,50,0\nnone,61,1\n" * 4 + "total,70,1\n")
    assert len(table.cases) == 9


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "word", ["µg", "€", "Ä", "naïve", "Ødem", "m²", "año", "Größe", "a\u2013b"]
)
def test_one_accent_comes_out_right_wherever_it_is(desk, word, encoding, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
    saved = "site,class\n" + "arm,B\nleg,M\n" * 20 + f"{word},M\n"
    assert word in desk.train(saved.encode(encoding)).cases.columns[0].categories


def test_another_code_page_is_a_setting(desk):
    saved = ("возраст,class\n" + "50,B\n61,M\n" * 3).encode("cp1251")
    assert any("read.encoding" in note for note in desk.train(saved).notes)
    assert desk.train(saved, read={"encoding": "cp1251"}).spec.names[0] == "возраст"


def test_columns_that_share_a_name_can_be_dropped(desk):
    table = desk.train("done,age,done,class\n" + "y,50,n,B\nn,61,y,M\n" * 2, drop="done (2 of 2)")
    assert table.spec.names == ("done (1 of 2)", "age", "done (2 of 2)", "class")
    assert table.cases.values[:2].tolist() == [[1, 50], [0, 61]]


def test_a_choice_of_sheets_is_the_users(desk, clinic):
    saved = workbook(March=rows(clinic), April=rows(clinic.head(8)))
    with pytest.raises(InputError, match=r"'March', 'April'.*read\.sheet"):
        desk.train(saved)
    assert [len(desk.train(saved, read={"sheet": s}).cases) for s in ("april", 1)] == [8, 40]


def test_an_excel_error_is_reported_by_its_row(desk, clinic):
    cells = [["Export"], *rows(clinic)]
    cells[4][1] = "#DIV/0!"
    with pytest.raises(InputError, match=r"'age' is not a number in row 5 \(«#DIV/0!»\)"):
        desk.train(workbook(Data=cells))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"age,class\n", "no rows"),
        (b"<!DOCTYPE html><html>Sign in</html>", "web page"),
        (b'[{"age": 1}]', "JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not text"),
        (gzip.compress(b"age,class\n" * 999, mtime=0)[:-9], "cut-off gzip"),
        (b"PK\x03\x04 cut", "cut-off workbook or zip"),
        (b"PAR1\x15 cut", "cut-off Parquet"),
        (b"@relation r\n@attribute a real\n@data\n{0 1}\n", "sparse"),
    ],
)
def test_what_is_no_table_is_refused_with_its_cause(desk, content, cause):
    with pytest.raises(InputError, match=cause):
        desk.train(content)

import io
import zipfile

import openpyxl
import pytest
import xlsxwriter

from knnflow.errors import InputError


@pytest.fixture
def sheet():
    """A table that starts at B3, under a title, on the second sheet."""
    book = openpyxl.Workbook()
    book.active["A1"] = "Cover"
    sheet = book.create_sheet("R&D")
    sheet["B1"] = "Ward export"
    sheet.append([])
    sheet["B3"], sheet["C3"], sheet["D3"] = "id", "ef", "outcome"
    for row, ef in enumerate([0.62, 0.07, 0.555, 1], 4):
        sheet[f"B{row}"], sheet[f"C{row}"], sheet[f"D{row}"] = f"P{row}", ef, "yes"
    return sheet


def saved(sheet):
    sheet.parent.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_merged_cell_holds_for_each_of_its_cases(split, sheet):
    sheet["E3"] = "relapse"
    sheet["B8"], sheet["E8"], sheet["B10"] = "Total", 2, "Checked by the ward"
    for cells in ("B1:D1", "B4:B6", "D6:E7", "B8:D8", "B10:D11"):
        sheet.merge_cells(cells)
    columns = split(saved(sheet), sheet="R&D").columns
    assert columns["id"] == ["P4", "P4", "P4", "P7"]
    assert (columns["outcome"], columns["relapse"]) == (["yes"] * 4, ["", "", "yes", "yes"])


def test_hidden_rows_are_read_with_a_note(split, sheet):
    assert "hidden" not in split(saved(sheet)).notes
    for row in (1, 4, 6):
        sheet.row_dimensions[row].hidden = True
    read = split(saved(sheet))
    assert len(read.columns["id"]) == 4
    assert "hidden or filtered out in the sheet were read too: 2." in read.notes


@pytest.mark.parametrize(
    ("shown_as", "fractions"), [("0%", ("ef",)), ("0.0 %;[Red]-0.0 %", ("ef",)), ('0.00"%"', ())]
)
def test_a_column_that_shows_percentages_is_known(split, sheet, shown_as, fractions):
    for row in range(3, 12):
        sheet[f"C{row}"].number_format = sheet[f"D{row}"].number_format = shown_as
    read = split(saved(sheet))
    assert (read.columns["ef"], read.fractions) == ([0.62, 0.07, 0.555, 1], fractions)


def test_percentages_are_the_same_numbers_in_a_workbook_and_in_text(desk, clinic):
    percents = [40 + 37 * row % 61 / 2 for row in range(len(clinic))]
    fractions = clinic.assign(ef=[float(f"{percent}e-2") for percent in percents])
    text = clinic.assign(ef=[f"{percent}%" for percent in percents]).to_csv(index=False)
    fractions.to_excel(buffer := io.BytesIO(), index=False)
    sheet = openpyxl.load_workbook(buffer).active
    sheet.append(["Mean", *[None] * 5, 0.55])
    for cell in sheet["G"]:
        cell.number_format = "0%"
    book = saved(sheet)
    for training, values, forms in [
        (book, fractions["ef"].tolist(), [book, text, fractions]),
        (text, percents, [book, text]),
    ]:
        table = desk.train(training)
        assert table.cases.values[:, -1].tolist() == values
        for form in forms:
            assert desk.new(table, form).cases.values[:, -1].tolist() == values
    stacked = desk.train(book, text.replace("\n0", "\n9"))
    assert stacked.cases.values[:, -1].tolist() == fractions["ef"].tolist() * 2


def test_a_formula_without_a_result_stops_the_reading_unless_it_is_a_total(split, sheet):
    sheet["B8"], sheet["C8"] = "Total", "=SUM(C4:C7)"
    assert len(split(saved(sheet)).columns["id"]) == 4
    sheet["C5"] = "=C4/2"
    with pytest.raises(InputError, match=r"never calculated, from row 5 on\. Open it .* save it"):
        split(saved(sheet))


def test_an_opendocument_sheet_gives_the_same(split):
    def word(text, more=""):
        return (
            f'<table:table-cell office:value-type="string" {more}>'
            f"<text:p>{text}</text:p></table:table-cell>"
        )

    def row(*cells, more=""):
        return f"<table:table-row {more}>{''.join(cells)}</table:table-row>"

    both = (
        '<table:table-cell office:value-type="percentage" office:value="0.62" '
        'table:number-columns-repeated="2"/>'
    )
    rows = [
        row(*map(word, ["id", "ef", "fev", "outcome"])),
        row(word("P1", 'table:number-rows-spanned="3"'), both, word("no")),
        row(
            "<table:covered-table-cell/>",
            both,
            word("yes"),
            more='table:number-rows-repeated="2" table:visibility="filter"',
        ),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:spreadsheet><table:table table:name="A">'
            f"{''.join(rows)}</table:table></office:spreadsheet></office:document-content>",
        )
    read = split(buffer.getvalue())
    shown = [0.62] * 3
    assert list(read.columns.values()) == [["P1"] * 3, shown, shown, ["no", "yes", "yes"]]
    assert read.fractions == ("ef", "fev")
    assert "read too: 2." in read.notes


def with_formulas(results):
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["weight", "gain", "outcome"])
        for row, result in enumerate(results, 1):
            sheet.write_row(row, 0, [70 + row, None, "no"])
            sheet.write_formula(row, 1, f"=A{row + 1}-71", None, result)
    return buffer.getvalue()


def test_zeros_that_stand_in_for_results_are_not_read_as_results(split):
    assert split(with_formulas([0, 1, 2])).columns["gain"] == [0, 1, 2]
    with pytest.raises(InputError, match="never calculated"):
        split(with_formulas([0, 0, 0]))

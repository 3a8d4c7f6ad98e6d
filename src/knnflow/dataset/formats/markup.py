"""What a workbook says of its cells that calamine does not report."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, repeat
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import python_calamine as calamine

from knnflow.dataset.sources.files import Stream, format_of

_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_BUILT_IN_PERCENT_FORMATS = frozenset({"9", "10"})
# In a number format, a % that is quoted, escaped or used for padding multiplies nothing.
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row r="(\d+)"[^>]* hidden="(?:1|true)"')
_FORMULA = re.compile(
    rb'c r="[A-Z]+(\d+)"([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)'
    rb"\s*(?:<(?:\w+:)?v>([^<]*))?"
)


@dataclass(frozen=True)
class Markup:
    """One sheet's marked rows and cells. Rows and columns are counted from 0."""

    hidden_rows: set[int] = field(default_factory=set)
    uncalculated_rows: set[int] = field(default_factory=set)
    percentages: defaultdict[int, set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each column, the rows in which it shows a percentage."""
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)
    """The first and the last cell of each."""


def markup_of(stream: Stream, tab: calamine.CalamineSheet) -> Markup:
    """Of the binary kinds of workbook, .xls and .xlsb, only the merged cells are known."""
    markup = Markup()
    with suppress(calamine.MergedCellsNotSupported):
        markup.merged.extend(tab.merged_cell_ranges)
    if format_of(stream) == "zip":
        with zipfile.ZipFile(stream) as archive:
            if "xl/workbook.xml" in archive.namelist():
                _add_from_xlsx(markup, archive, tab.name)
            elif "content.xml" in archive.namelist():
                _add_from_ods(markup, archive.read("content.xml"), tab)
    return markup


def _add_from_ods(markup: Markup, content: bytes, tab: calamine.CalamineSheet) -> None:
    if not any(sign in content for sign in (b":visibility=", b'"percentage"', b"-spanned=")):
        return
    tables = ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
    table = next(table for table in tables if table.get(f"{_ODS_TABLE}name") == tab.name)
    last_row, last_column = tab.end or (0, 0)
    for row, cells in _placed(table.iter(f"{_ODS_TABLE}table-row"), "rows", last_row):
        if cells.get(f"{_ODS_TABLE}visibility", "visible") != "visible":
            markup.hidden_rows.add(row)
        for column, cell in _placed(cells, "columns", last_column):
            if cell.get(f"{_ODS_OFFICE}value-type") == "percentage":
                markup.percentages[column].add(row)
            down, across = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
            if down * across > 1:
                markup.merged.append(((row, column), (row + down - 1, column + across - 1)))


def _placed(elements: Iterable[Element], what: str, last: int) -> Iterator[tuple[int, Element]]:
    """Rows or cells with their places: OpenDocument writes a run of equal ones once."""
    runs = (repeat(element, _count(element, f"{what}-repeated")) for element in elements)
    return zip(range(last + 1), chain.from_iterable(runs), strict=False)


def _count(element: Element, what: str) -> int:
    return int(element.get(f"{_ODS_TABLE}number-{what}", 1))


def _add_from_xlsx(markup: Markup, archive: zipfile.ZipFile, title: str) -> None:
    """The sheet's XML is searched, since parsing it would take ten times as long as calamine."""
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    sheet = archive.read(_part_of(archive, book, title))
    if b" hidden=" in sheet:
        markup.hidden_rows.update(int(row) - 1 for row in _HIDDEN_ROW.findall(sheet))
    if b"f>" in sheet:
        markup.uncalculated_rows.update(int(row) - 1 for row in _uncalculated_rows(sheet, book))
    if styles := b"|".join(_percent_styles(archive)):
        for letters, row in re.findall(rb'c r="([A-Z]+)(\d+)"[^>]*? s="(?:%b)"' % styles, sheet):
            markup.percentages[_column_number(letters) - 1].add(int(row) - 1)


def _part_of(archive: zipfile.ZipFile, book: Element, title: str) -> str:
    """The name of the archive's member that holds a sheet."""
    sheet = next(s for s in book.iterfind("{*}sheets/{*}sheet") if s.get("name") == title)
    link = next(value for name, value in sheet.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(other.attrib["Target"] for other in links if other.get("Id") == link)
    return "xl/" + target.removeprefix("/").removeprefix("xl/")


def _percent_styles(archive: zipfile.ZipFile) -> list[bytes]:
    if "xl/styles.xml" not in archive.namelist():
        return []
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = _BUILT_IN_PERCENT_FORMATS | {
        own.get("numFmtId")
        for own in styles.iterfind("{*}numFmts/{*}numFmt")
        if "%" in _LITERAL.sub("", own.get("formatCode", ""))
    }
    numbered = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return [b"%d" % number for number, style in numbered if style.get("numFmtId") in formats]


def _uncalculated_rows(sheet: bytes, book: Element) -> list[bytes]:
    """A program that writes formulas leaves out their results, or puts 0 for each of them."""
    formulas = _FORMULA.findall(sheet)
    asked = (settings.get("fullCalcOnLoad") for settings in book.iterfind("{*}calcPr"))
    if {"1", "true"}.intersection(asked) and all(result == b"0" for *_, result in formulas):
        return [row for row, *_ in formulas]
    # An empty result is a true one if the formula gives text.
    return [row for row, kind, result in formulas if not result and b' t="str"' not in kind]


def _column_number(letters: bytes) -> int:
    return 26 * _column_number(letters[:-1]) + letters[-1] - ord("A") + 1 if letters else 0

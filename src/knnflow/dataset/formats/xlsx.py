"""What an .xlsx file says of its cells beyond their values, which is all that calamine reports.

The sheet's XML is searched, not parsed: a parser in Python takes ten times as long as calamine.
"""

import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

from knnflow.dataset.sources.files import Stream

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
    """The rows that are hidden or have a formula without a result, and the percentages."""

    hidden_rows: frozenset[int] = frozenset()
    uncalculated_rows: frozenset[int] = frozenset()
    percentages: dict[int, list[int]] = field(default_factory=dict)
    """The rows of such cells in each column, both counted from 0."""


def markup_of(stream: Stream, title: str) -> Markup:
    """Empty for the other kinds of workbook."""
    if not zipfile.is_zipfile(stream):
        return Markup()
    with zipfile.ZipFile(stream) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return Markup()
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        sheet = archive.read(_part_of(archive, book, title))
        styles = _percent_styles(archive)
    hidden = _HIDDEN_ROW.findall(sheet) if b" hidden=" in sheet else []
    styled = rb'c r="([A-Z]+)(\d+)"[^>]*? s="(?:%b)"' % b"|".join(styles)
    percentages: dict[int, list[int]] = {}
    for letters, row in re.findall(styled, sheet) if styles else []:
        percentages.setdefault(_column_number(letters) - 1, []).append(int(row) - 1)
    uncalculated = _uncalculated_rows(sheet, book)
    return Markup(frozenset(map(int, hidden)), frozenset(map(int, uncalculated)), percentages)


def _part_of(archive: zipfile.ZipFile, book: ElementTree.Element, title: str) -> str:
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


def _uncalculated_rows(sheet: bytes, book: ElementTree.Element) -> list[bytes]:
    """A program that writes formulas leaves out their results, or puts 0 for each of them."""
    formulas = _FORMULA.findall(sheet) if b"f>" in sheet else []
    asked = (settings.get("fullCalcOnLoad") for settings in book.iterfind("{*}calcPr"))
    if {"1", "true"}.intersection(asked) and all(result == b"0" for *_, result in formulas):
        return [row for row, *_ in formulas]
    # An empty result is a true one if the formula gives text.
    return [row for row, kind, result in formulas if not result and b' t="str"' not in kind]


def _column_number(letters: bytes) -> int:
    return 26 * _column_number(letters[:-1]) + letters[-1] - ord("A") + 1 if letters else 0

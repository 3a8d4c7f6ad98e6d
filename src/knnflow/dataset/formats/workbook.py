"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass

import python_calamine as calamine

from knnflow.config.settings import Read
from knnflow.dataset import limits
from knnflow.dataset.cells import spell
from knnflow.dataset.formats.footer import only_cases
from knnflow.dataset.formats.heading import Row, find_heading, top_rows_needed
from knnflow.dataset.formats.sheet import Sheet, block_of_rows
from knnflow.dataset.sources.files import Stream
from knnflow.errors import InputError, listing, suggestion
from knnflow.model.names import key


@dataclass(frozen=True)
class _Tab:
    sheet: calamine.CalamineSheet

    def rows(self, count: int | None = None) -> list[tuple[int, list[object]]]:
        """Errors such as #DIV/0! are kept, where they would otherwise pass for empty cells."""
        first = self.sheet.start[0] + 1 if self.sheet.start else 1
        rows: Sequence[Sequence[object]] = self.sheet.to_python(nrows=count, preserve_errors=True)
        return [(line, list(map(_value, row))) for line, row in enumerate(rows, first)]

    def top(self, count: int) -> list[Row]:
        return [Row(line, list(map(spell, cells))) for line, cells in self.rows(count)]

    def merit(self, expected: AbstractSet[str]) -> tuple[bool, bool]:
        """Whether this is a table with the wanted columns, and whether it is one of numbers."""
        rows = [row.cells for row in self.top(30) if sum(map(bool, row.cells)) > 1]
        numbers = any(isinstance(cell, float) for _, cells in self.rows(30) for cell in cells)
        named = any(key(cell) in expected for cells in rows for cell in cells)
        return len(rows) > 1 and named, len(rows) > 1 and numbers


def read_workbook(stream: Stream, read: Read, expected: AbstractSet[str], name: str) -> Sheet:
    try:
        _check_size(stream, name)
        with calamine.CalamineWorkbook.from_filelike(stream) as book:
            tab = (
                _chosen_tab(book, read.sheet, name)
                if read.sheet
                else _only_table(book, expected, name)
            )
            notes = (f"Read the sheet {tab.sheet.name!r}.",) if len(book.sheet_names) > 1 else ()
    except calamine.PasswordError:
        raise InputError(f"{name} has a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{name} is not a workbook that can be read ({error}). Save the table again, or unpack "
            "it if this is a zip archive."
        ) from None
    heading = find_heading(tab.top(top_rows_needed(read)), read, expected, name)
    block = block_of_rows((row for row in tab.rows() if row[0] >= heading.first_row), heading)
    return Sheet(heading, only_cases([block], heading), notes=notes)


def _check_size(stream: Stream, name: str) -> None:
    if zipfile.is_zipfile(stream):
        with zipfile.ZipFile(stream) as archive:
            limits.WORKBOOK_BYTES.check(sum(part.file_size for part in archive.infolist()), name)
    stream.seek(0)


def _tab(book: calamine.CalamineWorkbook, title: str) -> _Tab:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    limits.WORKBOOK_CELLS.check(sheet.height * sheet.width, f"The sheet {title!r}")
    return _Tab(sheet)


def _chosen_tab(book: calamine.CalamineWorkbook, wanted: str, name: str) -> _Tab:
    titles = book.sheet_names
    by_key = {str(place): title for place, title in enumerate(titles, 1)}
    by_key |= {key(title): title for title in titles}
    if key(wanted) not in by_key:
        raise InputError(f"{name} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
    return _tab(book, wanted if wanted in titles else by_key[key(wanted)])


def _only_table(book: calamine.CalamineWorkbook, expected: AbstractSet[str], name: str) -> _Tab:
    tabs = [_tab(book, title) for title in _visible(book.sheets_metadata)]
    tabs = [tab for tab in tabs if tab.sheet.height]
    if not tabs:
        raise InputError(f"{name} is empty. Check that the export finished.")
    merits = [tab.merit(expected) for tab in tabs]
    best = [tab for tab, merit in zip(tabs, merits, strict=True) if merit == max(merits)]
    if len(best) > 1:
        titles = listing(repr(tab.sheet.name) for tab in best)
        raise InputError(f"{name} has several tables: {titles}. Choose one with read.sheet.")
    return best[0]


def _visible(sheets: Sequence[calamine.SheetMetadata]) -> list[str]:
    wanted = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
    return [sheet.name for sheet in sheets if (sheet.typ, sheet.visible) == wanted]


def _value(cell: object) -> object:
    if isinstance(cell, calamine.CellError):
        return cell.value
    return float(cell) if type(cell) is int and abs(cell) < 2**53 else cell

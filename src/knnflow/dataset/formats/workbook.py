"""Excel and OpenDocument workbooks."""

import zipfile
from collections.abc import Sequence
from collections.abc import Set as AbstractSet
from contextlib import suppress
from decimal import Decimal
from xml.etree.ElementTree import ParseError

import python_calamine as calamine

from knnflow.config.settings import Read
from knnflow.dataset import limits
from knnflow.dataset.formats.footer import only_cases
from knnflow.dataset.formats.heading import TOP_ROWS, Row, find_heading, rows_above
from knnflow.dataset.formats.sheet import Block, Sheet, block_of_columns
from knnflow.dataset.formats.xlsx import Markup, markup_of
from knnflow.dataset.sources.files import Stream
from knnflow.dataset.values.cells import Cells, cells_of, spell
from knnflow.errors import InputError, cell, listing, suggestion
from knnflow.model.names import key

# Enough of a sheet to tell a table from a cover or a chart.
_ROWS_JUDGED = 30


class _Grid:
    """A sheet's values, from its first filled row and column on."""

    def __init__(self, tab: calamine.CalamineSheet, count: int | None = None) -> None:
        self.top, self.left = tab.start or (0, 0)
        # Errors such as #DIV/0! are kept, where they would otherwise pass for empty cells.
        rows: Sequence[Sequence[object]] = tab.to_python(nrows=count, preserve_errors=True)
        self.rows = list(map(list, rows))

    def as_text(self, count: int) -> list[Row]:
        numbered = enumerate(self.rows[:count], self.top + 1)
        return [Row(line, [spell(_value(value)) for value in row]) for line, row in numbered]

    def fill_merged(self, tab: calamine.CalamineSheet, first_row: int) -> None:
        """A merged cell's value holds for each case that it covers."""
        with suppress(calamine.MergedCellsNotSupported):
            for (top, left), (bottom, right) in tab.merged_cell_ranges:
                rows = self.rows[top - self.top : bottom - self.top + 1]
                places = range(left - self.left, min(right - self.left + 1, tab.width))
                if top < first_row - 1 or not rows or not places or places[0] < 0:
                    continue
                # A value that is alone in its row is a remark across the table.
                if sum(value != "" for value in rows[0]) > 1:
                    for row in rows:
                        row[places.start : places.stop] = [rows[0][places.start]] * len(places)

    def show_percentages(self, markup: Markup) -> None:
        """0.62 that is shown as 62% becomes that text, as in a CSV file saved from it."""
        for row, column in markup.percentages:
            row, column = row - self.top, column - self.left
            if 0 <= row < len(self.rows) and 0 <= column < len(self.rows[row]):
                value = _value(self.rows[row][column])
                if isinstance(value, float):
                    self.rows[row][column] = f"{(Decimal(str(value)) * 100).normalize():f}%"

    def block(self, first_row: int) -> Block:
        first_row = max(first_row, self.top + 1)
        columns = list(zip(*self.rows[first_row - 1 - self.top :], strict=True))
        return block_of_columns(list(map(_column, columns or [()] * len(self.rows[0]))), first_row)


def read_workbook(stream: Stream, read: Read, expected: AbstractSet[str], name: str) -> Sheet:
    try:
        with calamine.CalamineWorkbook.from_filelike(stream) as book:
            tab = (
                _chosen_tab(book, read.sheet, name)
                if read.sheet
                else _only_table(book, expected, name)
            )
            notes = [f"Read the sheet {tab.name!r}."] if len(book.sheet_names) > 1 else []
        markup = markup_of(stream, tab.name)
    except calamine.PasswordError:
        raise InputError(f"{name} has a password. Save a copy without one.") from None
    except (calamine.CalamineError, zipfile.BadZipFile, ParseError, KeyError) as error:
        raise InputError(
            f"{name} is not a workbook that can be read: {cell(error)}. Save the table again."
        ) from None
    grid = _Grid(tab)
    heading = find_heading(grid.as_text(rows_above(read) + TOP_ROWS), read, expected, name)
    grid.show_percentages(markup)
    grid.fill_merged(tab, heading.first_row)
    blocks = list(only_cases([grid.block(heading.first_row)], heading))
    lines = [line for block in blocks for line in block.lines.tolist()]
    _check_calculated(markup, heading.first_row, max(lines, default=None), name)
    if hidden := sum(line - 1 in markup.hidden_rows for line in lines):
        notes.append(
            f"Rows that are hidden or filtered out in the sheet were read too: {hidden:,}. "
            "Delete them to leave them out."
        )
    return Sheet(heading, iter(blocks), notes=tuple(notes), count_rows=lines.__len__)


def _check_calculated(markup: Markup, first: int, last: int | None, name: str) -> None:
    """A title's or a total's formula does not matter."""
    lines = [row + 1 for row, _ in markup.uncalculated if first <= row + 1 <= (last or row + 1)]
    if lines:
        raise InputError(
            f"{name} has formulas that were never calculated, from row {min(lines)} on. Open it "
            "in a spreadsheet program, let it calculate them, and save it."
        )


def _tab(book: calamine.CalamineWorkbook, title: str) -> calamine.CalamineSheet:
    try:
        tab = book.get_sheet_by_name(title, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        tab = book.get_sheet_by_name(title, load_merged_cells=False)
    limits.WORKBOOK_CELLS.check(tab.height * tab.width, f"The sheet {title!r}")
    return tab


def _chosen_tab(book: calamine.CalamineWorkbook, wanted: str, name: str) -> calamine.CalamineSheet:
    titles = book.sheet_names
    by_key = {str(place): title for place, title in enumerate(titles, 1)}
    by_key |= {key(title): title for title in titles}
    if key(wanted) not in by_key:
        raise InputError(f"{name} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
    return _tab(book, wanted if wanted in titles else by_key[key(wanted)])


def _only_table(
    book: calamine.CalamineWorkbook, expected: AbstractSet[str], name: str
) -> calamine.CalamineSheet:
    shown = calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible
    tabs = [_tab(book, s.name) for s in book.sheets_metadata if (s.typ, s.visible) == shown]
    tabs = [tab for tab in tabs if tab.height]
    if not tabs:
        raise InputError(f"{name} is empty. Check that the export finished.")
    merits = [_merit(_Grid(tab, _ROWS_JUDGED), expected) for tab in tabs]
    best = [tab for tab, merit in zip(tabs, merits, strict=True) if merit == max(merits)]
    if len(best) > 1:
        titles = listing(repr(tab.name) for tab in best)
        raise InputError(f"{name} has several tables: {titles}. Choose one with read.sheet.")
    return best[0]


def _merit(grid: _Grid, expected: AbstractSet[str]) -> tuple[bool, bool]:
    """Whether this is a table with the wanted columns, and whether it is one of numbers."""
    rows = [row for row in grid.rows if sum(value != "" for value in row) > 1]
    values = [_value(value) for row in rows for value in row] if len(rows) > 1 else []
    named = any(key(spell(value)) in expected for value in values)
    return named, any(isinstance(value, float) for value in values)


def _column(values: Sequence[object]) -> Cells:
    plain = {int, calamine.CellError}.isdisjoint(map(type, values))
    return cells_of(values if plain else list(map(_value, values)))


def _value(value: object) -> object:
    if isinstance(value, calamine.CellError):
        return value.value
    return float(value) if type(value) is int and abs(value) < 2**53 else value
